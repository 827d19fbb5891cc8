"""What a bake to few keys is asked for, and the frames on which a bone needs any."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..motion import keys as key_tables
from ..motion import ranges
from ..motion.arrays import Frames, Mask, Points
from .convert import Change

#: A smaller change of a channel is rounding: a hundredth of a millimetre, at a metre's distance.
SAME_VALUE = 1e-5
#: In frames. A bone that is unchanged for no longer than this is only passing through its old pose.
PASSING = 2


@dataclass(frozen=True)
class FewKeys:
    #: How far any joint may be off, in the scene's units.
    tolerance: float
    #: For each bone, frames that get a key wherever it changes.
    marks: Mapping[str, Collection[float]]
    #: Groups of bones that share their keys' frames. An object is the empty name.
    limbs: Sequence[Collection[str]] = (("",),)
    #: With this the marks are the only keys, and the tolerance does not apply.
    only_marks: bool = False
    #: For a bone: the joints that are not played because they ride on it, in its own space.
    riders: Mapping[str, Points] = field(default_factory=dict)

    def is_marked(self, bones: Collection[str], frames: Frames) -> Mask:
        return np.isin(frames, [frame for bone in bones for frame in self.marks.get(bone, ())])


def at_jumps(frames: Frames) -> Mask:
    """The moments on both sides of each jump."""
    jumps = np.diff(frames) <= key_tables.jump_at(np.abs(frames).max()) * 1.01
    return np.asarray(np.r_[jumps, False] | np.r_[False, jumps])


def where_changed(change: Change, mode: str, few: FewKeys) -> Change | None:
    """The change without the stretches on which it leaves the motion as it is."""
    frames = change.frames
    differs = np.abs(change.values - change.source).max(axis=1) > SAME_VALUE * change.unit
    can_end = few.is_marked([change.bone], frames) if few.only_marks else frames % 1 == 0
    is_needed = np.zeros(len(frames), bool)
    for run in ranges.consecutive_runs(frames):
        ends = np.union1d(run.start + np.flatnonzero(can_end[run]), [run.start, run.stop - 1])
        reached = None
        for changed in ranges.true_runs(differs[run]):
            first = ends[max(0, np.searchsorted(ends, run.start + changed.start) - 1)]
            last = ends[min(len(ends) - 1, np.searchsorted(ends, run.start + changed.stop))]
            if reached is not None and frames[first] - frames[reached] <= PASSING:
                first = min(first, reached)
            is_needed[first : last + 1], reached = True, last
    if not is_needed.any():
        return None
    values = np.where(differs[:, None], change.values, change.source)
    return replace(change, values=values).only_on(frames[is_needed], mode)
