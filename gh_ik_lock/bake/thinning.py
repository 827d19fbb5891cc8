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
from ..motion.arrays import Array, Frames, Keys, Mask, PerFrame, Rows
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
    groups = [
        _Limb(own, joints, AIM * tolerance, [f for x in limb for f in few.marks.get(x, ())])
        for limb in limbs
        if (own := [each for each in keyed if each.change.bone in limb])
    ]
    stretches = [stretch for limb in groups for stretch in limb.stretches]
    if not stretches:
        return []
    for each in keyed:
        keep_keys(each.curve, journal)
    for attempt in range(1, MOST_ATTEMPTS + 1):
        for limb in groups:
            limb.write()
        misses, worst = joints.misses()
        # The fit knows nothing of IK, constraints and other limbs, so the measure corrects it.
        factor = AIM * tolerance / np.maximum(misses, 1e-30) * (attempt < MOST_ATTEMPTS - 1)
        is_over = misses > tolerance
        behind = {bone: bones_behind(owner, [bone]) for bone in set(worst[is_over])}
        for limb in groups:
            moved = [bone for bone, causes in behind.items() if causes & limb.bones]
            limb.tighten(is_over & np.isin(worst, moved), factor)
        if not any(limb.loose for limb in groups):
            break
    for each in keyed:
        restore_handle_types(each.curve, each.before, each.change.frames - each.delay)
    return [_note(owner, stretches, wanted.frames, misses, tolerance)]


def _note(
    owner: Object, stretches: list["_Stretch"], frames: Frames, misses: PerFrame, tolerance: float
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


class _Limb:
    """Curves that share their keys' frames."""

    def __init__(
        self, keyed: list[Keyed], joints: Joints, allowed: float, marks: list[float]
    ) -> None:
        self.keyed, self.bones = keyed, {each.change.bone for each in keyed}
        frames = keyed[0].change.frames
        runs = [run for run in ranges.consecutive_runs(frames) if run.stop - run.start > 1]
        values, slopes = zip(*(_bare(x.curve, frames - x.delay, runs) for x in keyed), strict=True)
        table, around = np.column_stack(values), np.stack(slopes, axis=-1)
        rows = np.searchsorted(joints.wanted.frames, frames)
        channels = [(each.change, each.index) for each in keyed]

        def levers(start: int, part: slice) -> Array:
            own = slice(start + part.start, start + part.stop)
            return joints.levers(channels, own, rows[own])

        # Both sides of a jump can have a key too.
        jumps = np.diff(frames) <= key_tables.jump_at(np.abs(frames).max()) * 1.01
        is_whole = (frames % 1 == 0) | np.r_[jumps, False] | np.r_[False, jumps]
        is_marked, is_keyed = np.isin(frames, marks), np.isin(frames, self._keyed_already())
        self.stretches = []
        for run, outside in zip(runs, around, strict=True):
            is_whole[[run.start, run.stop - 1]] = True
            limits = np.full(run.stop - run.start, allowed)
            samples = fitting.Samples(
                frames[run], table[run], partial(levers, run.start), limits, is_whole[run]
            )
            shared = is_keyed[run] & is_whole[run]
            wanted = is_marked[run] | (shared & (4 * shared.sum() < is_whole[run].sum()))
            self.stretches.append(_Stretch(rows[run], samples, outside, np.flatnonzero(wanted)))
        #: Those that have to be fitted, or fitted again.
        self.loose = self.stretches

    def _keyed_already(self) -> Frames:
        """Where the limb's other channels have keys, so that its poses stay whole."""
        first, ours = self.keyed[0], {each.curve for each in self.keyed}
        others = (c for c in first.clip.curves if split_bone(c.data_path)[0] in self.bones)
        times = [key_points(curve)[:, 0] + first.delay for curve in others if curve not in ours]
        return np.concatenate([[], *times])

    def write(self) -> None:
        for stretch in self.loose:
            stretch.refit()
        for number, each in enumerate(self.keyed) if self.loose else ():
            fresh = [stretch.keys(number, each.delay) for stretch in self.loose]
            ends = [key_tables.times(keys)[[0, -1]].tolist() for keys in fresh]
            shape = partial(evaluate, each.curve)
            keys = key_tables.cut_at(read_keys(each.curve), np.ravel(ends).tolist(), shape)
            edits = (
                (first, last, partial(key_tables.laid_in, fresh=own))
                for (first, last), own in zip(ends, fresh, strict=True)
            )
            write_keys(each.curve, key_tables.edited(keys, edits))

    def tighten(self, is_over: Mask, factor: PerFrame) -> None:
        self.loose = [each for each in self.stretches if each.tighten(is_over, factor)]


class _Stretch:
    """One limb's curves, on frames without a gap."""

    def __init__(self, rows: Rows, samples: fitting.Samples, around: Array, wanted: Rows) -> None:
        self.rows, self.samples, self.around, self.wanted = rows, samples, around, wanted

    def refit(self) -> None:
        self.fit = fitting.few_keys(self.samples, self.around, self.wanted.tolist())

    def keys(self, channel: int, delay: float) -> Keys:
        frames, values = self.samples.frames[self.fit.rows], self.samples.values[self.fit.rows]
        slopes = self.fit.slopes[..., channel]
        return key_tables.with_slopes(frames - delay, values[:, channel], slopes)

    def tighten(self, is_over: Mask, factor: PerFrame) -> bool:
        """Ask for its misses to shrink by `factor` on these frames. False if it has none there."""
        rows = np.flatnonzero(is_over[self.rows] & (self.fit.misses > 0))
        frames, wanted = self.samples.frames, np.zeros(len(self.rows))
        wanted[rows] = (self.fit.misses * factor[self.rows])[rows]
        allowed = self.samples.allowed.copy()
        allowed[rows] = np.minimum(allowed[rows], wanted[rows])
        # Also nearby, or the next fit would only shift the miss to the moment beside it.
        starts = np.searchsorted(frames, frames[rows] - 1)
        for near in map(slice, starts, np.searchsorted(frames, frames[rows] + 1, "right")):
            allowed[near] = np.minimum(allowed[near], wanted[near].max())
        self.samples = replace(self.samples, allowed=allowed)
        return bool(len(rows))


def _bare(curve: FCurve, frames: Frames, runs: list[slice]) -> tuple[PerFrame, Array]:
    """The keys' values without modifiers, and the curve's slopes just outside each run."""
    with temporarily() as bare:
        for modifier in curve.modifiers:
            bare.set(modifier, "mute", True)
        values = evaluate(curve, frames)
    ends = frames[np.array([(run.start, run.stop - 1) for run in runs], int).reshape(-1, 2)]
    return values, key_tables.slopes_outside(read_keys(curve), ends)
