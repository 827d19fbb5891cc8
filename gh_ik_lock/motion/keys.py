"""An F-curve's keys as one table, and edits to it that leave the curve's shape alone."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from .arrays import Array, Frames, Keys, Mask, PerFrame

KEY = np.dtype(
    [
        ("co", "f4", 2),
        ("handle_left", "f4", 2),
        ("handle_right", "f4", 2),
        *((name, "i4") for name in ("interpolation", "handle_left_type", "handle_right_type")),
        *((name, "i4") for name in ("easing", "type")),
        *((name, "f4") for name in ("back", "amplitude", "period")),
        *((f"select_{name}", "?") for name in ("control_point", "left_handle", "right_handle")),
    ]
)
FIELDS = tuple(KEY.names or ())
POINTS = ("handle_left", "co", "handle_right")

# Blender's own numbers for these.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
FREE, ALIGNED, AUTO_CLAMPED = 0, 3, 4

SAME_FRAME = 2e-4
#: How long a jump takes, in frames. Blender merges keys that are much closer.
JUMP = 1 / 64
SHORTEST_SEGMENT = 1 / 256
FIT_TOLERANCE = 2e-6
REPEAT_TOLERANCE = 1e-5

Shape: TypeAlias = Callable[[Frames], PerFrame]
#: The first and the last frame that it is about, and what makes new keys of those around them.
Edit: TypeAlias = tuple[float, float, Callable[[Keys], Keys]]
#: How many keys beside its frames an edit may touch.
BESIDE = 4

_BLANK = np.zeros(1, KEY)
_BLANK["handle_left_type"] = _BLANK["handle_right_type"] = AUTO_CLAMPED
_BLANK["back"], _BLANK["amplitude"], _BLANK["period"] = 1.70158, 0.8, 4.1


def new(frames: Frames, values: PerFrame, interpolation: int = LINEAR) -> Keys:
    keys = _BLANK.repeat(len(frames))
    for point, shift in zip(POINTS, (-1 / 3, 0, 1 / 3), strict=True):
        keys[point][:, 0], keys[point][:, 1] = np.add(frames, shift), values
    keys["interpolation"] = interpolation
    return keys


def with_slopes(frames: Frames, values: PerFrame, slopes: Array) -> Keys:
    """Bezier keys that draw cubics. `slopes` has a row for each key: into it, and out of it."""
    keys = new(frames, values, BEZIER)
    thirds = np.diff(frames) / 3 if len(frames) > 1 else np.ones(1)
    reach = np.column_stack([-np.r_[thirds[0], thirds], np.r_[thirds, thirds[-1]]])[: len(frames)]
    for side, handle in enumerate(("handle_left", "handle_right")):
        keys[handle][:, 0] = frames + reach[:, side]
        keys[handle][:, 1] = values + reach[:, side] * slopes[:, side]
    freeze(keys)
    return keys


def joined(*parts: Keys) -> Keys:
    """As `np.concatenate`, which on a table spends its time comparing the columns."""
    return np.frombuffer(bytearray().join([part.tobytes() for part in parts]), KEY)


def times(keys: Keys) -> Frames:
    return np.asarray(keys["co"][:, 0])


def index_of(keys: Keys, frame: float) -> int:
    """The first key on or after a frame."""
    return int(times(keys).searchsorted(np.float64(frame) - SAME_FRAME))


def between(keys: Keys, first: float, last: float) -> Keys:
    return np.asarray(keys[(first <= times(keys)) & (times(keys) <= last)])


def shapes(keys: Keys) -> Array:
    """A row of numbers per key, without what Blender changes by itself, as automatic handles."""
    is_set = [np.isin(keys[f"handle_{x}_type"], (FREE, ALIGNED)) for x in ("left", "right")]
    handles = [keys[name] * own[:, None] for name, own in zip(POINTS[::2], is_set, strict=True)]
    rest = (keys[name] for name in FIELDS[3:] if not name.startswith("select"))
    return np.column_stack([keys["co"], *handles, *rest]).astype(float)


def _alike(a: Keys, b: Keys) -> Mask:
    # Blender keeps aligned handles in line, which changes their last digits.
    is_close = np.isclose(shapes(a), shapes(b), rtol=2e-6, atol=2e-6).all(axis=1)
    return np.asarray(is_close & (a["co"] == b["co"]).all(axis=1))


def are_same(a: Keys, b: Keys) -> bool:
    return len(a) == len(b) and (a.tobytes() == b.tobytes() or bool(_alike(a, b).all()))


def changed_between(before: Keys, after: Keys) -> tuple[float, float]:
    """The first and the last frame with a key that only one of the two has."""
    shared, *rows = np.intersect1d(times(before), times(after), return_indices=True)
    same = shared[_alike(before[rows[0]], after[rows[1]])]
    frames = np.setdiff1d(np.r_[times(before), times(after)], same).tolist()
    return min(frames, default=0.0), max(frames, default=-1.0)


def freeze(keys: Keys) -> None:
    """Keep Blender from moving these keys' handles when their neighbours change."""
    keys["handle_left_type"] = keys["handle_right_type"] = FREE


def moved(keys: Keys, factor: tuple[float, float], offset: tuple[float, float]) -> Keys:
    """The keys with (frame, value) scaled, then shifted."""
    result = keys.copy()
    for point in POINTS:
        result[point] = keys[point].astype(float) * factor + offset
    result["amplitude"] *= abs(factor[1])
    return result


def jump_at(frame: float) -> float:
    """As short a time as two keys can be apart there."""
    return max(JUMP, float(np.spacing(np.float32(abs(frame) + 1))))


def edited(keys: Keys, edits: Iterable[Edit]) -> Keys:
    """Make edits, earliest first. Each is given only the keys near it, so the time is linear."""
    frames = times(keys).astype(float)
    done, near, taken = [], keys[:0], 0
    for first, last, edit in edits:
        stop = max(taken, int(frames.searchsorted(last)) + BESIDE)
        near, taken = joined(near, keys[taken:stop]), stop
        start = max(0, index_of(near, first) - BESIDE)
        done.append(near[:start])
        near = edit(near[start:])
    return joined(*done, near, keys[taken:])


def cut_at(keys: Keys, frames: Iterable[float], shape: Shape) -> Keys:
    return edited(keys, ((x, x, partial(cut, frame=x, shape=shape)) for x in sorted(frames)))


def cut(keys: Keys, frame: float, shape: Shape) -> Keys:
    """The same curve, with a key on this frame and fixed handles around it."""
    at = index_of(keys, frame)
    keys = keys.copy()
    freeze(keys[max(0, at - 2) : at + 3])
    if at < len(keys) and times(keys)[at] - frame <= SAME_FRAME:
        return keys
    added = new(np.array([frame]), shape(np.array([frame])))
    freeze(added)
    if at == len(keys):
        keys["interpolation"][-1] = LINEAR
    if at in (0, len(keys)):
        return joined(keys[:at], added, keys[at:])
    added["interpolation"] = keys["interpolation"][at - 1]
    segment = joined(keys[at - 1 : at], added, keys[at : at + 1])
    if added["interpolation"][0] == BEZIER:
        _split_bezier(segment)
    elif added["interpolation"][0] not in (CONSTANT, LINEAR):
        segment = _traced(segment, shape)
    return joined(keys[: at - 1], segment, keys[at + 1 :])


def _split_bezier(segment: Keys) -> None:
    """Set the handles of three keys so that they draw what the outer two drew."""
    start, end = segment["co"][[0, 2]].astype(float)
    handles = np.array([segment["handle_right"][0] - start, segment["handle_left"][2] - end])
    # Blender shortens a handle that reaches past the next key.
    handles *= np.minimum(1, (end[0] - start[0]) / np.maximum(np.abs(handles[:, :1]), 1e-12))
    points = np.array([start, start + handles[0], end + handles[1], end])
    (a, b, c, d), frame = points[:, 0].tolist(), float(times(segment)[1])
    low, high = 0.0, 1.0
    for _ in range(40):
        share = (low + high) / 2
        rest = 1 - share
        reached = rest**2 * (rest * a + 3 * share * b) + share**2 * (3 * rest * c + share * d)
        low, high = (share, high) if reached < frame else (low, share)
    outer = points[:-1] + share * np.diff(points, axis=0)
    inner = outer[:-1] + share * np.diff(outer, axis=0)
    segment["handle_right"][:2] = outer[0], inner[1]
    segment["handle_left"][1:] = inner[0], outer[2]


def _traced(segment: Keys, shape: Shape) -> Keys:
    """Bezier keys that follow an easing segment, which cannot be cut as it is."""
    start, middle, end = times(segment).astype(float)
    tolerance = FIT_TOLERANCE * max(1.0, float(np.abs(segment["co"][:, 1]).max()))
    pieces = np.array(
        _trace(start, middle, shape, tolerance) + _trace(middle, end, shape, tolerance)
    )
    keys = joined(segment[:1], new(*pieces[1:, 0].T), segment[2:])
    keys["interpolation"][:-1] = BEZIER
    keys["handle_right"][:-1], keys["handle_left"][1:] = pieces[:, 1], pieces[:, 2]
    freeze(keys)
    return keys


def _trace(start: float, end: float, shape: Shape, tolerance: float) -> list[Array]:
    share = np.linspace(0, 1, 13)
    values = shape(start + share * (end - start))
    weights = np.column_stack(
        [(1 - share) ** 3, 3 * share * (1 - share) ** 2, 3 * share**2 * (1 - share), share**3]
    )
    heights = np.linalg.solve(weights[::4], values[::4])
    if np.abs(weights @ heights - values).max() <= tolerance or end - start <= SHORTEST_SEGMENT:
        return [np.column_stack([np.linspace(start, end, 4), heights])]
    # Whole frames make tidier keys.
    middle = round((start + end) / 2) if end - start > 2 else (start + end) / 2
    return _trace(start, middle, shape, tolerance) + _trace(middle, end, shape, tolerance)


def replace(keys: Keys, frames: Frames, values: PerFrame, interpolation: int) -> Keys:
    """New keys from one cut to another. What lies outside keeps its shape."""
    first, last = index_of(keys, frames[0]), index_of(keys, frames[-1])
    fresh = new(frames, values, interpolation)
    fresh[0], fresh[-1] = keys[first], keys[last]
    fresh["interpolation"][0] = interpolation
    fresh["handle_right"][0] = (2 * fresh["co"][0] + fresh["co"][1]) / 3
    fresh["handle_left"][-1] = (2 * fresh["co"][-1] + fresh["co"][-2]) / 3
    return joined(keys[:first], fresh, keys[last + 1 :])


def laid_in(keys: Keys, fresh: Keys) -> Keys:
    """As `replace`, with keys that bring their own handles."""
    first, last = (index_of(keys, frame) for frame in times(fresh)[[0, -1]].tolist())
    handles, fresh = (fresh["handle_right"][0], fresh["handle_left"][-1]), fresh.copy()
    fresh[0], fresh[-1] = keys[first], keys[last]
    fresh["handle_right"][0], fresh["handle_left"][-1] = handles
    fresh["interpolation"][0] = BEZIER
    return joined(keys[:first], fresh, keys[last + 1 :])


def slopes_outside(keys: Keys, ends: Array) -> Array:
    """For each pair of its keys' frames: how steep the curve is before one, and after the other."""
    slopes = np.zeros(ends.shape)
    for (row, side), at in np.ndenumerate(np.searchsorted(times(keys), ends - SAME_FRAME)):
        way = 2 * side - 1
        if min(at, at + way) >= 0 and max(at, at + way) < len(keys):
            mode = keys["interpolation"][min(at, at + way)]
            toward = keys[POINTS[1 + way]][at] if mode == BEZIER else keys["co"][at + way]
            run, rise = toward.astype(float) - keys["co"][at]
            slopes[row, side] = rise / run if run and mode != CONSTANT else 0.0
    return slopes


def are_smooth(keys: Keys) -> Mask:
    """Which keys have their two handles in one line."""
    (run, rise), (next_run, next_rise) = (
        (keys[later].astype(float) - keys[earlier]).T for earlier, later in pairwise(POINTS)
    )
    size = np.maximum(1, np.abs(keys["co"][:, 1])) * (run + next_run)
    return np.asarray(np.abs(rise * next_run - next_rise * run) <= FIT_TOLERANCE * size)


def without_repeats(keys: Keys, spare: Frames, unit: float) -> Keys:
    """Less the keys on these frames that the curve would be the same without."""
    if not len(spare) or len(keys) < 3:
        return keys
    values, held = keys["co"][:, 1], keys["interpolation"] == CONSTANT
    same = np.abs(np.diff(values)) <= REPEAT_TOLERANCE * np.maximum(unit, np.abs(values[1:]))
    stepped = held[:-2] & held[1:-1] & same[:-1]
    # A smooth curve keeps two level keys at each end of the stretch, which fix its handles.
    level = np.convolve(np.diff(values) == 0, np.ones(4), "full")[2:-2] == 4
    needless = np.r_[False, stepped | level, False] & np.isin(times(keys), spare.astype("f4"))
    return np.asarray(keys[~needless])
