"""The keys of one FBX curve. Times are in seconds."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrays import Array, Seconds
from .fbx_tree import Element
from .files import malformed

# The bits of a key's flags.
CONSTANT, LINEAR, CUBIC = 0x2, 0x4, 0x8
AUTO_SLOPE, HOLDS_NEXT, OWN_SLOPE, BY_TIME, CLAMPED = 0x100, 0x100, 0x400, 0x2000, 0x4000
WEIGHTED_RIGHT, WEIGHTED_NEXT = 1 << 24, 1 << 25
SMOOTH = CUBIC | AUTO_SLOPE | BY_TIME
#: How a curve goes on outside its keys.
HOLDS, SLOPES, REPEATS, MIRRORS, ADDS_UP = "CKRMA"
ENDS = ("Pre-Extrapolation", "Post-Extrapolation")
#: Both weights at a third, packed as FBX does.
PLAIN_WEIGHTS = 3333 << 16 | 3333
#: Seconds. Exporters round the time of one frame in several ways within a file.
SAME_TIME = 6e-4
FIELDS = ("KeyTime", "KeyValueFloat", "KeyAttrFlags", "KeyAttrDataFloat", "KeyAttrRefCount")


@dataclass(frozen=True)
class Keys:
    times: Seconds
    values: Array
    #: A row for each key: its flags, then as raw bits its two slopes, weights and velocities.
    shapes: Array
    #: Before the keys and after them: how it goes on, and for how many laps; below 0, for ever.
    ends: tuple[tuple[str, int], ...] = ((HOLDS, -1),) * 2

    @classmethod
    def new(cls, times: Seconds, values: Array, flags: int = LINEAR | AUTO_SLOPE) -> "Keys":
        return cls(times, values, np.tile([flags, 0, 0, PLAIN_WEIGHTS, 0], (len(times), 1)))

    @classmethod
    def read(cls, curve: Element, ticks: int) -> "Keys":
        found = {child.name: child[0] for child in curve.children if child.name in FIELDS}
        times, values, flags, data, counts = (found.get(name, np.empty(0)) for name in FIELDS)
        if len(times) != len(values):
            raise malformed("FBX", f"a curve has {len(times):,} times for {len(values):,} values")
        if not np.isfinite(values).all():
            raise malformed("FBX", "a key is not a number")
        if (np.diff(times) < 0).any():
            raise malformed("FBX", "the times of a curve's keys go backwards")
        ends = tuple(_going_on(curve.first(name)) for name in ENDS)
        if counts.sum() != len(times) or len(data) != 4 * len(flags) or not len(times):
            return replace(cls.new(times / ticks, values.astype(float)), ends=ends)
        shapes = np.column_stack([flags, data.view("<i4").reshape(-1, 4)]).repeat(counts, axis=0)
        return cls(times / ticks, values.astype(float), shapes, ends)

    def write(self, curve: Element, ticks: int) -> None:
        starts = np.flatnonzero(np.r_[True, np.diff(self.shapes, axis=0).any(axis=1)])
        shapes = self.shapes[starts].astype("<i4")
        data, counts = shapes[:, 1:].ravel().view("<f4"), np.diff(starts, append=len(self.times))
        arrays = np.round(self.times * ticks), self.values, shapes[:, 0], data, counts
        ends = [child for child in curve.children if child.name in ENDS and self.goes_on]
        curve.children = [child for child in curve.children if child.name not in (*FIELDS, *ENDS)]
        for name, code, array in zip(FIELDS, "lfifi", arrays, strict=True):
            curve.add(name, code, array)
        curve.children += ends

    @property
    def moves(self) -> bool:
        return bool(len(self.values) and np.ptp(self.values))

    @property
    def goes_on(self) -> bool:
        return self.moves and any(kind != HOLDS and laps for kind, laps in self.ends)

    @property
    def style(self) -> int:
        """The flags for new keys that are to look like these."""
        flags = self.shapes[:-1, 0]
        if (flags & CONSTANT).all():
            return CONSTANT
        return SMOOTH if (flags & CUBIC).any() else LINEAR

    def around(self, inner: "Keys") -> "Keys":
        """The other keys, with those of these that lie before and after them."""
        before = self.times < inner.times[0] - SAME_TIME
        after = self.times > inner.times[-1] + SAME_TIME
        pairs = (self.times, inner.times), (self.values, inner.values), (self.shapes, inner.shapes)
        times, values, shapes = (np.concatenate([x[before], new, x[after]]) for x, new in pairs)
        return Keys(times, values, shapes)

    def trimmed(self, seconds: Seconds) -> "Keys":
        """Only what plays on these frames, from time zero on."""
        is_inside = (
            seconds[0] - SAME_TIME < self.times[0] < self.times[-1] < seconds[-1] + SAME_TIME
        )
        if is_inside and not self.goes_on:
            return replace(self, times=self.times - seconds[0])
        kept = seconds if self.moves else np.unique(seconds[[0, -1]])
        return Keys.new(kept - seconds[0], self.at(kept), self.style if self.moves else LINEAR)

    def at(self, seconds: Seconds) -> Array:
        values = self._within(seconds)
        for side, (kind, laps) in enumerate(self.ends if self.goes_on else ()):
            past = (seconds - self.times[-1]) if side else (self.times[0] - seconds)
            if kind != HOLDS and laps and (past > 0).any():
                values[past > 0] = self._outside(past[past > 0], side, kind, laps)
        return values

    def _outside(self, past: Seconds, side: int, kind: str, most_laps: int) -> Array:
        """At so many seconds before the first key, or on side 1 after the last."""
        near, far = self.times[[-side, side - 1]]
        length, way = max(abs(near - far), 1e-12), 1 if side else -1
        if kind == SLOPES:
            step = 1e-4 * abs(near - self.times[-2 if side else 1])
            edge, inside = self._within(np.array([near, near - way * step]))
            return np.asarray(edge + past * (edge - inside) / max(step, 1e-12))
        past = past.clip(max=most_laps * length) if most_laps > 0 else past
        laps = np.ceil(past / length - 1e-6)
        into = past - (laps - 1) * length
        is_back = (kind == MIRRORS) & (laps % 2 == 1)
        values = self._within(np.where(is_back, near - way * into, far + way * into))
        rise = self.values[-side] - self.values[side - 1]
        return np.asarray(values + laps * rise * (kind == ADDS_UP))

    def _within(self, seconds: Seconds) -> Array:
        if len(self.times) < 2 or np.array_equal(seconds, self.times):
            return np.interp(seconds, self.times, self.values)
        row = (np.searchsorted(self.times, seconds, "right") - 1).clip(0, len(self.times) - 2)
        span = np.maximum(np.diff(self.times), 1e-12)[row]
        share = ((seconds - self.times[row]) / span).clip(0, 1)
        start, end, flags = self.values[row], self.values[row + 1], self.shapes[row, 0]
        held = np.where((share == 1) | ((flags & HOLDS_NEXT > 0) & (share > 0)), end, start)
        values = np.where(flags & CONSTANT, held, start + share * (end - start))
        if (flags & CUBIC).any():
            values = np.where(flags & CUBIC, self._cubic(row, span, share), values)
        return np.asarray(values)

    def _cubic(self, row: Array, span: Array, share: Array) -> Array:
        flags, packed = self.shapes[:, 0], self.shapes[row, 3]
        stored, automatic = self.shapes[:, 1:3].astype("<i4").view("<f4"), self._automatic_slopes()
        leaving = np.where(flags[row] & OWN_SLOPE, stored[row, 0], automatic[row])
        is_own = (flags[row + 1] & OWN_SLOPE > 0) | (flags[row + 1] & CUBIC == 0)
        arriving = np.where(is_own, stored[row, 1], automatic[row + 1])
        first = np.where(flags[row] & WEIGHTED_RIGHT, (packed & 0xFFFF) / 9999, 1 / 3)
        second = np.where(flags[row] & WEIGHTED_NEXT, (packed >> 16 & 0xFFFF) / 9999, 1 / 3)
        low, high = np.zeros(len(row)), np.ones(len(row))
        for _ in range(30):
            middle = (low + high) / 2
            is_early = _bezier(0.0, first, 1 - second, 1.0, middle) < share
            low, high = np.where(is_early, middle, low), np.where(is_early, high, middle)
        start, end = self.values[row], self.values[row + 1]
        return _bezier(
            start, start + leaving * first * span, end - arriving * second * span, end, low
        )

    def _automatic_slopes(self) -> Array:
        """FBX does not store these. They come from the keys on either side."""
        spans, rises = np.maximum(np.diff(self.times), 1e-12), np.diff(self.values)
        across = np.convolve(rises, (1, 1)) / np.convolve(spans, (1, 1))
        before, after = np.r_[0, rises / spans], np.r_[rises / spans, 0]
        mean = (before + after) / np.convolve(np.ones(len(spans)), (1, 1))
        across = np.where(self.shapes[:, 0] & BY_TIME, across, mean)
        steepest = 3 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
        clamped = across.clip(-steepest, steepest)
        return np.asarray(np.where(self.shapes[:, 0] & CLAMPED, clamped, across))


def has_ends(curve: Element) -> bool:
    return any(child.name in ENDS for child in curve.children)


def _going_on(entry: Element) -> tuple[str, int]:
    found = {child.name: child[0] for child in entry.children if child.raw}
    kind = found.get("Type", HOLDS)
    kind = chr(kind) if isinstance(kind, int) else kind
    is_known = kind in (SLOPES, REPEATS, MIRRORS, ADDS_UP)
    return kind if is_known else HOLDS, int(found.get("Repetition", -1))


def _bezier(a: Array | float, b: Array, c: Array, d: Array | float, share: Array) -> Array:
    rest = 1 - share
    return np.asarray(rest**3 * a + 3 * rest * share * (rest * b + share * c) + share**3 * d)
