"""Turn the dense keys of a bake into few, and measure that every joint stays close."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import FCurve, Object

from ..blender.curves import evaluate, keep_keys, key_points, read_keys, write_keys
from ..blender.dependencies import bones_behind
from ..blender.journal import Journal, temporarily
from ..blender.paths import split_bone
from ..blender.sampling import PoseSamples
from ..blender.units import in_words
from ..errors import IKLockError, Remark
from ..motion import fitting, ranges
from ..motion import keys as key_tables
from ..motion.rotations import Array
from .handles import restore_handle_types
from .joints import Joints
from .written import Keyed

MOST_ATTEMPTS = 8
#: The share of the tolerance that a fit aims at.
AIM = 0.94


@dataclass(frozen=True)
class FewKeys:
    #: How far any joint may be off, in the scene's units.
    tolerance: float
    #: For each bone, frames that get a key in any case: where a hold starts and ends.
    marks: Mapping[str, Collection[float]]


def thin(
    owner: Object,
    wanted: PoseSamples,
    limbs: Sequence[Collection[str]],
    keyed: Sequence[Keyed],
    few: FewKeys,
    journal: Journal,
) -> list[str]:
    """The bones of each limb share their keys' frames. Returns what was measured, as a note."""
    joints = Joints(owner, wanted)
    tolerance = max(few.tolerance, joints.rounding)
    stretches = [
        _Stretch(own, run, joints, AIM * tolerance, [f for x in limb for f in few.marks.get(x, ())])
        for limb in limbs
        if (own := [each for each in keyed if each.change.bone in limb])
        for run in ranges.consecutive_runs(own[0].change.frames)
        if run.stop - run.start > 1
    ]
    if not stretches:
        return []
    for each in keyed:
        keep_keys(each.curve, journal)
    loose = stretches
    for attempt in range(1, MOST_ATTEMPTS + 1):
        for stretch in loose:
            stretch.write()
        misses, worst = joints.misses()
        # The fit knows nothing of IK, constraints and other limbs, so the measure corrects it.
        factor = AIM * tolerance / np.maximum(misses, 1e-30) * (attempt < MOST_ATTEMPTS - 1)
        is_over = misses > tolerance
        behind = {bone: bones_behind(owner, [bone]) for bone in set(worst[is_over])}
        loose = []
        for stretch in stretches:
            moved = [bone for bone, causes in behind.items() if causes & stretch.bones]
            if stretch.tighten(is_over & np.isin(worst, moved), factor):
                loose.append(stretch)
        if not loose:
            break
    for each in keyed:
        restore_handle_types(each.curve, each.before, each.change.frames - each.delay)
    return [_note(owner, stretches, wanted.frames, misses, tolerance)]


def _note(
    owner: Object, stretches: list["_Stretch"], frames: Array, misses: Array, tolerance: float
) -> str:
    on_frames = misses[frames % 1 == 0].max(initial=0)
    whole, anywhere = (in_words(each, owner, unit="mm") for each in (on_frames, misses.max()))
    if on_frames > tolerance:
        raise IKLockError(
            f"With few keys, a joint of '{owner.name}' would be {whole} off. "
            "Raise the tolerance, or bake every frame"
        )
    count = len({frame for each in stretches for frame in each.samples.frames[each.fit.rows]})
    note = f"Few keys: {count} keyed frames, with every joint within "
    if misses.max() <= tolerance:
        return Remark(note + anywhere)
    return (
        f"{note}{whole} on whole frames. Between them, fast motion near frame "
        f"{frames[misses.argmax()]:.0f} is off by {anywhere} or more"
    )


class _Stretch:
    """One limb's curves, on frames without a gap."""

    def __init__(
        self, keyed: list[Keyed], run: slice, joints: Joints, allowed: float, marks: list[float]
    ) -> None:
        self.keyed, self.bones = keyed, {each.change.bone for each in keyed}
        frames = keyed[0].change.frames[run]
        self.rows = np.searchsorted(joints.wanted.frames, frames)
        values, slopes = zip(*(_bare(x.curve, frames - x.delay) for x in keyed), strict=True)
        self.around = np.column_stack(slopes)
        levers = joints.levers([(x.change, x.index) for x in keyed], run, self.rows)
        is_whole = frames % 1 == 0
        is_whole[[0, -1]] = True
        self.samples = fitting.Samples(
            frames, np.column_stack(values), levers, np.full(len(frames), allowed), is_whole
        )
        self.wanted = [*np.flatnonzero(np.isin(frames, marks)).tolist(), *self._keyed_already()]

    def _keyed_already(self) -> list[int]:
        """Where the limb's other channels have keys, so that its poses stay whole."""
        first, ours = self.keyed[0], {each.curve for each in self.keyed}
        others = (c for c in first.clip.curves if split_bone(c.data_path)[0] in self.bones)
        times = [key_points(curve)[:, 0] + first.delay for curve in others if curve not in ours]
        is_keyed = np.isin(self.samples.frames, np.concatenate([[], *times]))
        rows = np.flatnonzero(is_keyed & self.samples.is_whole).tolist()
        return list(rows) if 4 * len(rows) < self.samples.is_whole.sum() else []

    def write(self) -> None:
        self.fit = fitting.few_keys(self.samples, self.around, self.wanted)
        frames, values = self.samples.frames[self.fit.rows], self.samples.values[self.fit.rows]
        for number, each in enumerate(self.keyed):
            fresh = key_tables.with_slopes(
                frames - each.delay, values[:, number], self.fit.slopes[..., number]
            )
            keys = read_keys(each.curve)
            for frame in key_tables.times(fresh)[[0, -1]].tolist():
                keys = key_tables.cut(keys, frame, partial(evaluate, each.curve))
            write_keys(each.curve, key_tables.laid_in(keys, fresh))

    def tighten(self, is_over: Array, factor: Array) -> bool:
        """Ask for its misses to shrink by `factor` on these frames. False if it has none there."""
        rows = np.flatnonzero(is_over[self.rows] & (self.fit.misses > 0))
        frames, wanted = self.samples.frames, (self.fit.misses * factor[self.rows])[rows]
        allowed = self.samples.allowed.copy()
        allowed[rows] = np.minimum(allowed[rows], wanted)
        # Also nearby, or the next fit would only shift the miss to the moment beside it.
        for frame in frames[rows]:
            near = np.abs(frames - frame) <= 1
            allowed[near] = np.minimum(allowed[near], wanted[near[rows]].max())
        self.samples = replace(self.samples, allowed=allowed)
        return bool(len(rows))


def _bare(curve: FCurve, frames: Array) -> tuple[Array, Array]:
    """The keys' values without modifiers, and the curve's slopes just outside these frames."""
    with temporarily() as bare:
        for modifier in curve.modifiers:
            bare.set(modifier, "mute", True)
        values = evaluate(curve, frames)
    return values, key_tables.slopes_outside(read_keys(curve), *frames[[0, -1]])
