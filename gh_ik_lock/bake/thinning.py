"""Turn the dense keys of a bake into few, and measure how close every joint stays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import FCurve, Object

from ..blender.bones import with_ancestors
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
from .few import FewKeys, at_jumps
from .handles import restore_handle_types
from .joints import Joints
from .written import Keyed

MOST_ATTEMPTS = 8
#: The share of the tolerance that a fit aims at.
AIM = 0.94


def thin(
    owner: Object, wanted: PoseSamples, keyed: Sequence[Keyed], few: FewKeys, journal: Journal
) -> list[str]:
    """Returns what was measured, as a note."""
    joints = Joints(owner, wanted, few.riders)
    tolerance = max(few.tolerance, joints.rounding)
    by_limb = [own for limb in few.limbs if (own := [x for x in keyed if x.change.bone in limb])]
    shares = _shares(owner, by_limb, wanted.frames)
    groups = [
        _Limb(own, joints, AIM * tolerance * share, few)
        for own, share in zip(by_limb, shares, strict=True)
    ]
    stretches = [stretch for limb in groups for stretch in limb.stretches]
    if not (stretches or few.only_marks):
        return []
    for each in keyed:
        keep_keys(each.curve, journal)
    for limb in groups:
        limb.write()
    misses, worst = joints.misses(np.arange(len(wanted.frames)))
    if not few.only_marks:
        _tighten(joints, groups, tolerance, misses, worst)
    for each in keyed:
        restore_handle_types(each.curve, each.before, each.change.frames - each.delay)
    count = len({frame for each in stretches for frame in each.samples.frames[each.fit.rows]})
    if few.only_marks:
        return [_poses_note(owner, count, wanted.frames, misses)]
    return [_note(owner, count, wanted.frames, misses, tolerance)]


def _shares(owner: Object, limbs: list[list[Keyed]], frames: Frames) -> list[PerFrame]:
    """Each limb's share of the tolerance on each frame: misses add up from the hips to a hand."""
    bones = [{each.change.bone for each in limb} for limb in limbs]
    lines = [set(with_ancestors(owner, own - {""})) if owner.pose else own for own in bones]
    is_above = np.array([[bool(own & line) for own in bones] for line in lines], float)
    is_keyed = np.array([np.isin(frames, _frames_of(limb)) for limb in limbs])
    depths = (is_above @ is_keyed) * is_keyed if limbs else is_keyed
    return [1 / depths[below > 0].max(axis=0, initial=1) for below in is_above.T]


def _frames_of(keyed: list[Keyed]) -> Frames:
    return np.asarray(np.unique(np.concatenate([each.change.frames for each in keyed])))


def _tighten(
    joints: Joints, limbs: list["_Limb"], tolerance: float, misses: PerFrame, worst: Array
) -> None:
    """The fit knows nothing of IK, constraints and other limbs, so the measure corrects it.

    `misses` and `worst`, as `Joints.misses` gives them, are kept up to date.
    """
    for attempts_left in range(MOST_ATTEMPTS - 1, 0, -1):
        factor = AIM * tolerance / np.maximum(misses, 1e-30) * (attempts_left > 1)
        is_over = misses > tolerance
        behind = {bone: bones_behind(joints.owner, [bone]) for bone in set(worst[is_over])}
        for limb in limbs:
            moved = [bone for bone, causes in behind.items() if causes & limb.bones]
            limb.tighten(is_over & np.isin(worst, moved), factor)
        refitted = [stretch.rows for limb in limbs for stretch in limb.loose]
        if not refitted:
            return
        for limb in limbs:
            limb.write()
        rows = np.unique(np.concatenate(refitted))
        misses[rows], worst[rows] = joints.misses(rows)


def _poses_note(owner: Object, count: int, frames: Frames, misses: PerFrame) -> str:
    return Remark(
        f"Your poses: {count} keyed frames. The largest difference from the live lock is "
        f"{in_words(misses.max(), owner, unit='mm')}, near frame {frames[misses.argmax()]:.0f}"
    )


def _note(owner: Object, count: int, frames: Frames, misses: PerFrame, tolerance: float) -> str:
    on_frames = misses[frames % 1 == 0].max(initial=0)
    whole, anywhere = (in_words(each, owner, unit="mm") for each in (on_frames, misses.max()))
    if on_frames > tolerance:
        raise IKLockError(
            f"With few keys, a joint of '{owner.name}' would be {whole} off. "
            "Raise the tolerance, or bake every frame"
        )
    note = f"Few keys: {count} keyed frames, with every joint within "
    if misses.max() <= tolerance:
        return Remark(note + anywhere)
    return (
        f"{note}{whole} on whole frames. Between them, fast motion near frame "
        f"{frames[misses.argmax()]:.0f} is off by {anywhere} or more"
    )


class _Limb:
    """Curves that share their keys' frames. Each takes only those on which it changes."""

    def __init__(self, keyed: list[Keyed], joints: Joints, allowed: PerFrame, few: FewKeys) -> None:
        self.keyed, self.bones = keyed, {each.change.bone for each in keyed}
        frames = _frames_of(keyed)
        runs = _long_runs(frames)
        values, slopes = zip(*(_bare(x.curve, frames - x.delay, runs) for x in keyed), strict=True)
        table, around = np.column_stack(values), np.stack(slopes, axis=-1)
        rows = np.searchsorted(joints.wanted.frames, frames)
        channels = [(each.change, each.index) for each in keyed]
        #: For each curve, the first and the last frame of each stretch that it has keys on.
        self.ends = [
            [x.change.frames[run][[0, -1]].tolist() for run in _long_runs(x.change.frames)]
            for x in keyed
        ]

        def levers(start: int, part: slice) -> Array:
            return joints.levers(channels, rows[start + part.start : start + part.stop])

        is_end = np.isin(frames, [frame for own in self.ends for pair in own for frame in pair])
        is_whole = (frames % 1 == 0) | at_jumps(frames) | is_end
        is_marked = few.is_marked(self.bones, frames) | is_end
        is_keyed = np.isin(frames, self._keyed_already())
        self.stretches = []
        for run, outside in zip(runs, around, strict=True):
            samples = fitting.Samples(
                frames[run],
                table[run],
                partial(levers, run.start),
                allowed[rows[run]],
                is_whole[run],
            )
            shared = is_keyed[run] & is_whole[run]
            shared &= 4 * shared.sum() < is_whole[run].sum()
            also = at_jumps(frames[run]) if few.only_marks else shared
            fitter = fitting.keys_on if few.only_marks else fitting.few_keys
            wanted = np.flatnonzero(is_marked[run] | also).tolist()
            fit = partial(fitter, around=outside, wanted=wanted)
            self.stretches.append(_Stretch(rows[run], samples, fit))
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
            fresh = [
                stretch.keys(number, each.delay, first, last)
                for stretch in self.loose
                for first, last in self.ends[number]
                if stretch.samples.frames[0] <= first <= stretch.samples.frames[-1]
            ]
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

    def __init__(
        self, rows: Rows, samples: fitting.Samples, fitter: Callable[[fitting.Samples], fitting.Fit]
    ) -> None:
        self.rows, self.samples, self.fitter = rows, samples, fitter

    def refit(self) -> None:
        self.fit = self.fitter(self.samples)

    def keys(self, channel: int, delay: float, first: float, last: float) -> Keys:
        frames, values = self.samples.frames[self.fit.rows], self.samples.values[self.fit.rows]
        own = (first <= frames) & (frames <= last)
        slopes = self.fit.slopes[own, :, channel]
        return key_tables.with_slopes(frames[own] - delay, values[own, channel], slopes)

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


def _long_runs(frames: Frames) -> list[slice]:
    return [run for run in ranges.consecutive_runs(frames) if run.stop - run.start > 1]


def _bare(curve: FCurve, frames: Frames, runs: list[slice]) -> tuple[PerFrame, Array]:
    """The keys' values without modifiers, and the curve's slopes just outside each run."""
    with temporarily() as bare:
        for modifier in curve.modifiers:
            bare.set(modifier, "mute", True)
        values = evaluate(curve, frames)
    ends = frames[np.array([(run.start, run.stop - 1) for run in runs], int).reshape(-1, 2)]
    return values, key_tables.slopes_outside(read_keys(curve), ends)
