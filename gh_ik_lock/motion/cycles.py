"""A Cycles modifier's repeats, written out as keys so that one of them can differ."""

import numpy as np

from . import keys as key_tables
from .arrays import Keys
from .keys import JUMP, Shape


def unrolled(keys: Keys, before: tuple[str, int], after: tuple[str, int], shape: Shape) -> Keys:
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


def cut_to(keys: Keys, first: float, last: float) -> Keys:
    """The keys on these frames, as near as single precision has them."""
    slack = _slack(keys)
    return key_tables.between(keys, first - slack, last + slack)


def end_laps(keys: Keys, lap: float) -> tuple[Keys, Keys]:
    """The keys of the first lap and of the last; none where no key marks its other end."""
    start, end = key_tables.times(keys)[[0, -1]].tolist()
    head, tail = cut_to(keys, start, start + lap), cut_to(keys, end - lap, end)
    is_whole = [np.ptp(key_tables.times(x)) >= lap - _slack(keys) for x in (head, tail)]
    return head if is_whole[0] else keys[:0], tail if is_whole[1] else keys[:0]


def count_with(keys: Keys, lap: float, before: int, after: int) -> int:
    """How many keys `continued` gives."""
    head, tail = end_laps(keys, lap)
    return len(keys) + before * (len(head) - 1) + after * (len(tail) - 1)


def continued(keys: Keys, lap: float, before: int, after: int) -> Keys:
    """With this many more of the first lap, and of the last."""

    def again(part: Keys, rows: slice, numbers: range) -> Keys:
        if not numbers:
            return keys[:0]
        step = np.array([lap, np.diff(part["co"][[0, -1], 1].astype(float))[0]])
        laps = np.tile(part[rows], len(numbers))
        shifts = np.repeat(numbers, len(part) - 1)[:, None] * step
        for point in key_tables.POINTS:
            laps[point] = laps[point] + shifts
        return laps

    head, tail = end_laps(keys, lap)
    earlier = again(head, slice(-1), range(-before, 0))
    return key_tables.joined(earlier, keys, again(tail, slice(1, None), range(1, after + 1)))


def _slack(keys: Keys) -> float:
    return max(1e-3, float(np.spacing(np.abs(key_tables.times(keys)).max())))


def _mirrored(cycle: Keys, pivot_sum: float) -> Keys:
    result = key_tables.moved(cycle, (-1, 1), (pivot_sum, 0))[::-1].copy()
    left = result["handle_left"].copy()
    result["handle_left"], result["handle_right"] = result["handle_right"], left
    result["interpolation"] = np.roll(result["interpolation"], -1)
    return result


def _opened(cycle: Keys, shape: Shape, *, at_start: bool) -> Keys:
    """The cycle less a sliver at one end, to make room for the jump."""
    frame = key_tables.times(cycle)[0] + JUMP if at_start else key_tables.times(cycle)[-1] - JUMP
    keys = key_tables.cut(cycle, frame, shape)
    at = key_tables.index_of(keys, frame)
    return keys[at:] if at_start else keys[: at + 1]


def _joined(repeats: list[Keys]) -> Keys:
    parts = [repeats[0].copy()]
    for repeat in repeats[1:]:
        earlier, later = parts[-1], repeat.copy()
        if key_tables.times(later)[0] - key_tables.times(earlier)[-1] < JUMP / 2:
            later["handle_left"][0] = earlier["handle_left"][-1]
            parts[-1] = earlier[:-1]
        else:
            earlier["interpolation"][-1] = key_tables.LINEAR
        parts.append(later)
    return key_tables.joined(*parts)
