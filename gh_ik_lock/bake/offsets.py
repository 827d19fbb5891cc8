"""Have an object's own motion go on from another place, changing its keys as little as will do.

Keys are shifted wherever that gives the motion. A cycle or a strip cannot be shifted from one frame
on, so there the object's delta transforms take the offset.
"""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ..blender import layers
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.sampling import sample_object
from ..motion import channels, fk, ranges
from ..motion.arrays import ChannelValues, Frames, Mask, Rows, WorldMatrices
from ..motion.channels import Rewinding
from .convert import SAME_PLACE, Change
from .destination import writable_clip
from .few import FewKeys
from .measure import RELATIVE_NOISE
from .objects import comes_to_rest
from .placement import Placement
from .thinning import thin
from .write import write
from .written import Written


def can_be_shifted(owner: Object) -> bool:
    for layer in layers.playing(owner):
        own = (x for x in layer.clip.curves if x.data_path in channels.WIDTHS)
        is_simple = layer.placed is None and layer.replaces and all(map(comes_to_rest, own))
        if layer.channels({""}) and not is_simple:
            return False
    return True


def shift_keys(
    owner: Object,
    frames: Frames,
    wanted: WorldMatrices,
    gaps: list[slice],
    few: FewKeys | None,
    journal: Journal,
) -> None:
    """Give it these world matrices on the `gaps`. The frames between are still to be keyed."""
    now = Placement(owner, frames)
    for change in now.changes(fk.inverted(now.outside) @ wanted):
        offsets = change.values - change.source
        if _is_nothing(np.concatenate([offsets[gap] for gap in gaps]), change).all():
            continue
        rows = np.concatenate([_unsteady(change, gap) for gap in gaps])
        written = write(owner, frames[rows], [_going_on(change, rows)], journal)
        if few is not None and len(rows) > len(gaps):
            look = Placement(owner, frames[rows]).as_samples(sample_object(owner, frames[rows]))
            asked = few if few.only_marks else replace(few, marks={})
            thin(owner, look, written.keyed, asked, journal)


def _is_nothing(offsets: ChannelValues, change: Change) -> Mask:
    noise = max(SAME_PLACE, RELATIVE_NOISE * np.abs(change.values).max() / 2)
    return np.asarray(np.abs(offsets).max(axis=1) <= noise)


def _unsteady(change: Change, gap: slice) -> Rows:
    """The gap's rows, up to the first from which its keys need only be shifted."""
    offsets = (change.values - change.source)[gap]
    differing = np.flatnonzero(~_is_nothing(offsets - offsets[-1], change))
    return np.asarray(gap.start + np.arange(differing.max(initial=-1) + 2))


def _going_on(change: Change, rows: Rows) -> Change:
    frames, source, values = change.frames[rows], change.source[rows], change.values[rows]
    ends = ((values - source)[run][-1] for run in ranges.consecutive_runs(frames))
    rewindings = tuple(Rewinding(np.ones_like(offset), offset) for offset in ends)
    return replace(change, frames=frames, source=source, values=values, rewindings=rewindings)


def key_deltas(
    owner: Object, frames: Frames, wanted: WorldMatrices, gap: slice, journal: Journal
) -> float:
    """Give it these world matrices from some frame of the last gap on, and return that frame.

    The offset comes in evenly before the gap, so that the keys there can make up for it.
    """
    now, last = Placement(owner, frames), gap.start
    for change in now.delta_changes(fk.inverted(now.outside) @ wanted, gap.start):
        if not _is_nothing((change.values - change.source)[gap], change).all():
            rows = np.arange(_unsteady(change, gap)[-1] + 1)
            if Clip.played_by(owner.animation_data) is None:
                journal.log.append(Written(owner, new_clip=writable_clip(owner, journal)))
            write(owner, frames[rows], [_going_on(change, rows)], journal)
            last = max(last, rows[-1])
    return float(frames[last])
