"""Replace stretches of one F-curve, and leave the rest of it exactly as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
from bpy.types import FCurve, FModifierCycles

from ..blender.curves import evaluate, read_keys, write_keys
from ..blender.journal import Journal, temporarily
from ..errors import IKLockError
from ..motion import keys as key_tables
from ..motion.arrays import Frames, Keys, PerFrame
from . import repeats

SAME_VALUE = 1e-6
NEARBY = 100  # frames
#: Allowed change outside the stretches, as a share of the curve's size.
OUTSIDE_TOLERANCE = 3e-5


@dataclass(frozen=True)
class Stretch:
    """Values for consecutive frames. From its end on, the old curve is scaled and shifted."""

    frames: Frames
    values: PerFrame
    factor: float = 1.0
    offset: float = 0.0


def splice(
    curve: FCurve,
    original: Keys,
    stretches: Sequence[Stretch],
    window: tuple[int, int],
    journal: Journal,
    spare: Frames,
    *,
    is_stepped: bool,
    unit: float,
) -> bool:
    """Write the stretches over the `original` keys. True if a cycle was written out, over `window`.

    On the `spare` frames, a key that only repeats its neighbours is left out.
    """
    modifiers = [modifier for modifier in curve.modifiers if not modifier.mute]
    probes, expected = _outside(curve, stretches, window) if modifiers else (np.empty(0),) * 2
    if cyclic := bool(modifiers) and modifiers[0].type == "CYCLES" and len(original) > 1:
        repeats.write_out(curve, cast("FModifierCycles", modifiers[0]), window, journal)
    stretches = [_guarded(curve, stretches, x, unit, is_stepped) for x in range(len(stretches))]
    shown = [evaluate(curve, stretch.frames) for stretch in stretches] if modifiers else []

    with temporarily() as bare:
        for modifier in modifiers:
            bare.set(modifier, "mute", True)
        if modifiers:
            # What a modifier such as Noise adds is in the values already, and must not come twice.
            stretches = [
                replace(s, values=s.values - on + evaluate(curve, s.frames))
                for s, on in zip(stretches, shown, strict=True)
            ]
        keys = _spliced(curve, read_keys(curve) if cyclic else original, stretches, is_stepped)
    write_keys(curve, key_tables.without_repeats(keys, spare, unit))

    if modifiers and not _shows(curve, probes, expected, original):
        raise IKLockError(
            f"The modifiers on the curve {curve.data_path}[{curve.array_index}] would change "
            "its motion outside the baked frames. Bake that channel in the Graph Editor first"
        )
    return cyclic


def _shows(curve: FCurve, probes: Frames, expected: PerFrame, original: Keys) -> bool:
    size = max(1.0, float(np.abs(original["co"][:, 1]).max()))
    tolerance = OUTSIDE_TOLERANCE * size + 1e-5 * np.abs(expected)
    return bool((np.abs(evaluate(curve, probes) - expected) <= tolerance).all())


def _guarded(
    curve: FCurve, stretches: Sequence[Stretch], number: int, unit: float, is_stepped: bool
) -> Stretch:
    """The stretch, with a jump at each end that does not meet the old curve."""
    stretch = stretches[number]
    earlier = stretches[number - 1] if number else Stretch(stretch.frames, stretch.values)
    frames, values = stretch.frames, stretch.values

    def old(frame: int, by: Stretch) -> float:
        return curve.evaluate(frame) * by.factor + by.offset

    def meets(at: int, by: Stretch) -> bool:
        gap = abs(values[at] - old(frames[at], by))
        return len(frames) > 1 and gap <= SAME_VALUE * max(unit, abs(values[at]))

    step = key_tables.jump_at(np.abs(frames).max())
    if is_stepped:
        step = np.diff(frames).min(initial=1)
    before, after = frames[0] - step, frames[-1] + step
    if not meets(0, earlier):
        frames, values = np.append(before, frames), np.append(old(before, earlier), values)
    if not meets(-1, stretch):
        frames, values = np.append(frames, after), np.append(values, old(after, stretch))
    return replace(stretch, frames=frames, values=values)


def _spliced(curve: FCurve, keys: Keys, stretches: Sequence[Stretch], is_stepped: bool) -> Keys:
    sparse = (keys["interpolation"] != key_tables.LINEAR).any()
    cuts = [frame for stretch in stretches for frame in stretch.frames[[0, -1]]]
    if curve.extrapolation == "LINEAR":
        # The outermost two keys set the slope beyond them.
        cuts = [cuts[0] - 1, cuts[-1] + 1, *cuts]
    keys = key_tables.cut_at(keys, cuts, partial(evaluate, curve))

    ends = np.array([stretch.frames[-1] for stretch in stretches]) - key_tables.SAME_FRAME
    rows = [*np.searchsorted(key_tables.times(keys), ends).tolist(), len(keys)]
    for stretch, (start, stop) in zip(stretches, pairwise(rows), strict=True):
        if (stretch.factor, stretch.offset) != (1, 0):
            by = (1, stretch.factor), (0, stretch.offset)
            keys[start:stop] = key_tables.moved(keys[start:stop], *by)
    interpolation = key_tables.BEZIER if sparse else key_tables.LINEAR
    interpolation = key_tables.CONSTANT if is_stepped else interpolation
    rekey = partial(key_tables.replace, interpolation=interpolation)
    edits = (
        (x.frames[0], x.frames[-1], partial(rekey, frames=x.frames, values=x.values))
        for x in stretches
    )
    return key_tables.edited(keys, edits)


def _outside(
    curve: FCurve, stretches: Sequence[Stretch], window: tuple[int, int]
) -> tuple[Frames, PerFrame]:
    """Frames clear of the stretches, and the values that the curve must have on them."""
    # A Stepped modifier shows the first and last baked pose for the whole of their steps.
    held = max([1, *(getattr(each, "frame_step", 1) for each in curve.modifiers)])
    start, end = stretches[0].frames[0] - NEARBY, stretches[0].frames[-1] + NEARBY
    probes = np.r_[np.linspace(*window, 211)[:-1], np.linspace(start, end, 101)].round() + 0.37
    for stretch in stretches:
        probes = probes[(probes < stretch.frames[0] - held) | (probes > stretch.frames[-1] + held)]
    old = evaluate(curve, probes)
    expected = old.copy()
    for stretch in stretches:
        later = probes > stretch.frames[-1]
        expected[later] = old[later] * stretch.factor + stretch.offset
    return probes, expected
