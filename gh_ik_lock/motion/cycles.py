"""A Cycles modifier's repeats, written out as keys so that one of them can differ."""

import numpy as np

from . import keys as key_tables
from .keys import Shape
from .rotations import Array

#: How long the jump takes where a repeat does not begin as the last one ended, in frames.
SEAM = 1 / 64


def unrolled(keys: Array, before: tuple[str, int], after: tuple[str, int], shape: Shape) -> Array:
    """The keys with (mode, count) repeats on each side."""
    cycle = keys.copy()
    key_tables.freeze(cycle)
    (start, first_value), (end, last_value) = cycle["co"][[0, -1]].astype(float)
    period, rise = end - start, last_value - first_value
    repeats = []
    for number in range(-before[1], after[1] + 1):
        mode = before[0] if number < 0 else after[0]
        if number and mode == "MIRROR" and number % 2:
            repeats.append(_mirrored(cycle, start + end + number * period))
            continue
        part = cycle
        if number and mode == "REPEAT" and abs(rise) > 1e-7:
            part = _opened(cycle, shape, at_start=number > 0)
        lift = rise * number if mode == "REPEAT_OFFSET" else 0.0
        repeats.append(key_tables.moved(part, (1, 1), (number * period, lift)))
    return _joined(repeats)


def _mirrored(cycle: Array, pivot_sum: float) -> Array:
    result = key_tables.moved(cycle, (-1, 1), (pivot_sum, 0))[::-1].copy()
    left = result["handle_left"].copy()
    result["handle_left"], result["handle_right"] = result["handle_right"], left
    result["interpolation"] = np.roll(result["interpolation"], -1)
    return result


def _opened(cycle: Array, shape: Shape, *, at_start: bool) -> Array:
    """The cycle less a sliver at one end, to make room for the jump."""
    frame = key_tables.times(cycle)[0] + SEAM if at_start else key_tables.times(cycle)[-1] - SEAM
    keys = key_tables.cut(cycle, frame, shape)
    at = key_tables.index_of(keys, frame)
    return keys[at:] if at_start else keys[: at + 1]


def _joined(repeats: list[Array]) -> Array:
    parts = [repeats[0].copy()]
    for repeat in repeats[1:]:
        earlier, later = parts[-1], repeat.copy()
        if key_tables.times(later)[0] - key_tables.times(earlier)[-1] < SEAM / 2:
            later["handle_left"][0] = earlier["handle_left"][-1]
            parts[-1] = earlier[:-1]
        else:
            earlier["interpolation"][-1] = key_tables.LINEAR
        parts.append(later)
    return np.concatenate(parts)
