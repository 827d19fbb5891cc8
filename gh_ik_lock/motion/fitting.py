"""Few Bezier keys, on frames that several channels share, that stay close to sampled values.

A key has the sample's own value. Its slope is a least-squares fit, the same on both sides unless
the motion has a corner there.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .arrays import Array, ChannelValues, Frames, Mask, PerFrame, Rows
from .rotations import length

#: A change of speed by this many times the allowed error, per frame, is a corner.
CORNER = 4.0
#: In frames: samples this close are the two sides of a jump.
SUDDEN = 0.1
#: Longer motion is fitted in parts, which keeps the time linear.
LONGEST_PART = 96
#: Where keys are this close on average, it is not worth looking for one to spare.
CROWDED = 1.6
#: Leaving a key out matters as far as this many keys away.
NEAR = 2


@dataclass(frozen=True)
class Samples:
    frames: Frames
    values: ChannelValues
    #: For some rows, how far a unit of each channel moves some points. They are too many to keep.
    #: Indexed [frame, point × 3, channel].
    levers: Callable[[slice], Array]
    #: On each frame, how far a point may be off.
    allowed: PerFrame
    #: Which frames may have a key. The first and the last always do.
    is_whole: Mask


@dataclass(frozen=True)
class Fit:
    #: The rows of the samples that get keys.
    rows: Rows
    #: Indexed [key, into it or out of it, channel].
    slopes: Array
    #: How far off it is on each frame.
    misses: PerFrame


def few_keys(samples: Samples, around: ChannelValues, wanted: Collection[int] = ()) -> Fit:
    """`around` has the slopes before the first frame and after the last; `wanted` rows get keys."""
    whole = np.flatnonzero(samples.is_whole)
    starts = whole[: max(1, len(whole) - LONGEST_PART // 4) : LONGEST_PART]
    borders: list[int] = [*starts.tolist(), int(whole[-1])]
    speeds = _speeds(samples, around)
    is_wanted = np.isin(np.arange(len(speeds)), list(wanted))
    fits = [
        _Part(samples, slice(first, last + 1), speeds[[first, last]]).fewest(
            set(np.flatnonzero(is_wanted[first:last]).tolist())
        )
        for first, last in pairwise(borders)
    ]
    return _joined(fits, borders)


def keys_on(samples: Samples, around: ChannelValues, wanted: Collection[int]) -> Fit:
    """As `few_keys`, with keys on the wanted rows and the two ends alone. It measures no miss."""
    rows = np.unique([0, *wanted, len(samples.frames) - 1])
    borders: list[int] = [*rows[:-1:LONGEST_PART].tolist(), int(rows[-1])]
    speeds, fits = _speeds(samples, around), []
    steps = np.diff(samples.values, axis=0) / np.diff(samples.frames)[:, None]
    turns = np.abs(np.diff(np.vstack([around[0], steps, around[1]]), axis=0)).max(axis=1)
    beside = np.maximum(np.r_[0, turns[:-1]], np.r_[turns[1:], 0])
    is_sudden = np.diff(samples.frames) < SUDDEN
    is_corner = (turns > CORNER * beside) | np.r_[is_sudden, False] | np.r_[False, is_sudden]
    for first, last in pairwise(borders):
        part, own = slice(first, last + 1), rows[(first <= rows) & (rows <= last)] - first
        corners = set(np.flatnonzero(is_corner[part]).tolist())
        slopes, _ = _slopes(
            samples.frames[part], samples.values[part], own, corners, speeds[[first, last]]
        )
        fits.append(Fit(own, slopes, np.zeros(last + 1 - first)))
    return _joined(fits, borders)


def _speeds(samples: Samples, around: ChannelValues) -> ChannelValues:
    speeds = np.gradient(samples.values, samples.frames, axis=0)
    speeds[[0, -1]] = around
    return np.asarray(speeds)


def _joined(fits: list[Fit], borders: list[int]) -> Fit:
    for before, after in pairwise(fits):
        after.slopes[0, 0] = before.slopes[-1, 0]
    rows = [fit.rows[:-1] + first for fit, first in zip(fits, borders, strict=False)]
    return Fit(
        np.r_[*rows, borders[-1]],
        np.concatenate([*(fit.slopes[:-1] for fit in fits), fits[-1].slopes[-1:]]),
        np.r_[*(fit.misses[:-1] for fit in fits), 0.0],
    )


class _Part:
    def __init__(self, longer: Samples, rows: slice, around: ChannelValues) -> None:
        self.levers = longer.levers(rows)
        samples = Samples(
            longer.frames[rows],
            longer.values[rows],
            self.levers.__getitem__,
            longer.allowed[rows],
            longer.is_whole[rows],
        )
        self.samples, self.around = samples, around
        self.whole = np.flatnonzero(samples.is_whole)
        #: The rows on which a key may have two slopes.
        self.corners = set(self.whole.tolist())
        best = self._fit(self.corners)
        jolts = self._moved(best.slopes[:, 1] - best.slopes[:, 0], self.whole)
        usual = np.maximum(samples.allowed[self.whole], np.median(samples.allowed))
        self.corners = set(self.whole[jolts > CORNER * usual].tolist())
        # Between two frames, no key can help.
        self.samples = replace(samples, allowed=np.maximum(samples.allowed, 1.05 * best.misses))

    def _moved(self, errors: ChannelValues, rows: Rows | slice = slice(None)) -> PerFrame:
        """How far these errors in the channels move the point that they move most."""
        shifts = self.levers[rows] @ errors[..., None]
        return np.asarray(length(shifts.reshape(len(errors), -1, 3)).max(axis=1))

    def fewest(self, wanted: set[int]) -> Fit:
        needed = {0, int(self.whole[-1]), *wanted}
        fit = self._enough(needed | self.corners)
        if len(fit.rows) * CROWDED > len(self.whole) > 8:
            return fit
        costs: dict[int, float] = {}
        while fewer := self._one_less(fit, needed, costs):
            fit = fewer
        return fit

    def _excess(self, fit: Fit) -> PerFrame:
        return np.asarray(fit.misses / (self.samples.allowed + 1e-12))

    def _enough(self, rows: set[int]) -> Fit:
        """Add a key to each segment that misses; where there is no room, break its handles."""
        while True:
            fit, count = self._fit(rows), len(rows) + len(self.corners)
            excess = self._excess(fit)
            for first, last in pairwise(fit.rows.tolist()):
                if excess[first:last].max() > max(1.0, excess.max() / 4):
                    room = self.whole[(first < self.whole) & (self.whole < last)]
                    rows.update(room[[excess[room].argmax()]].tolist() if len(room) else ())
                    self.corners.update(() if len(room) else (first, last))
            if count == len(rows) + len(self.corners):
                return fit

    def _one_less(self, fit: Fit, needed: set[int], costs: dict[int, float]) -> Fit | None:
        """`costs` has the excess that leaving a key out gave, until the keys near it change."""
        keys = fit.rows.tolist()
        rows = set(keys)
        for at, row in enumerate(keys):
            if row not in needed and row not in costs:
                near = slice(keys[max(0, at - NEAR)], keys[min(at + NEAR, len(keys) - 1)])
                costs[row] = self._excess(self._fit(rows - {row}))[near].max()
        for row in sorted(rows - needed, key=costs.__getitem__)[:3]:
            fewer = self._nudged(self._fit(rows - {row}), needed, row)
            if self._excess(fewer).max() <= 1:
                for gone in rows - set(fewer.rows.tolist()):
                    at = keys.index(gone)
                    for other in keys[max(0, at - NEAR) : at + NEAR + 1]:
                        costs.pop(other, None)
                return fewer
        return None

    def _nudged(self, fit: Fit, needed: set[int], gap: int) -> Fit:
        """Shift the keys around a gap, a frame at a time, for as long as that helps."""

        def badness(fit: Fit) -> float:
            return float((self._excess(fit) ** 6).sum())

        while self._excess(fit).max() > 1:
            rows, at = set(fit.rows.tolist()), int(np.searchsorted(fit.rows, gap))
            shifted = (
                self._fit(rows - {row} | {to})
                for row in fit.rows[max(0, at - 3) : at + 3].tolist()
                if row not in needed
                for to in self.whole[np.searchsorted(self.whole, row) + np.array([-1, 1])].tolist()
                if to not in rows
            )
            better = min(shifted, key=badness, default=fit)
            if badness(better) > 0.98 * badness(fit):
                break
            fit = better
        return fit

    def _fit(self, keyed: set[int]) -> Fit:
        rows, samples = np.array(sorted(keyed)), self.samples
        slopes, errors = _slopes(samples.frames, samples.values, rows, self.corners, self.around)
        return Fit(rows, slopes, self._moved(errors))


def _slopes(
    frames: Frames, values: ChannelValues, rows: Rows, corners: set[int], around: ChannelValues
) -> tuple[Array, ChannelValues]:
    """The best slopes for keys on these rows, as `Fit` has them, and the errors that they leave."""
    segment = np.minimum(np.searchsorted(rows, np.arange(len(frames)), "right"), len(rows) - 1) - 1
    spans, rises = np.diff(frames[rows]), np.diff(values[rows], axis=0)
    share = (frames - frames[rows][segment]) / spans[segment]
    level = values[rows][segment] + (share * share * (3 - 2 * share))[:, None] * rises[segment]
    leaving = (spans[segment] * share * (1 - share) ** 2)[:, None]
    arriving = (spans[segment] * share**2 * (share - 1))[:, None]

    # The unknowns are the slopes. A corner has two, and the outermost two are given.
    out_of = np.cumsum([1 + (row in corners) for row in rows.tolist()]) - 1
    into = np.r_[0, out_of[:-1] + 1]
    starts, ends = out_of[:-1], into[1:]
    # A segment without samples, as at a jump, stays a straight line.
    slopes = np.zeros((out_of[-1] + 1, values.shape[1]))
    slopes[starts] = slopes[ends] = rises / spans[:, None]
    slopes[[0, -1]] = around

    def errors() -> ChannelValues:
        curve = level + leaving * slopes[starts[segment]] + arriving * slopes[ends[segment]]
        return np.asarray(curve - values)

    def per_segment(terms: Array) -> Array:
        return np.add.reduceat(terms, rows[:-1])

    # Each segment ties two neighbouring slopes, so the normal equations are tridiagonal.
    missing, along = -errors(), np.zeros_like(slopes)
    diagonal, beside = np.full(len(slopes), 1e-9), np.zeros(len(slopes))
    for unknowns, weights in ((starts, leaving), (ends, arriving)):
        along[unknowns] += per_segment(weights * missing)
        diagonal[unknowns] += per_segment(weights[:, 0] ** 2)
    beside[starts] = per_segment((leaving * arriving)[:, 0])
    slopes[1:-1] += _tridiagonal(diagonal[1:-1].tolist(), beside[1:-2].tolist(), along[1:-1])
    return np.stack([slopes[into], slopes[out_of]], axis=1), errors()


def _tridiagonal(diagonal: list[float], beside: list[float], right: Array) -> Array:
    """Solve a symmetric tridiagonal system. LAPACK's threads would cost more than the work."""
    rows = list(right.copy())
    for at, tie in enumerate(beside):
        diagonal[at + 1] -= tie * tie / diagonal[at]
        rows[at + 1] -= tie / diagonal[at] * rows[at]
    for at in reversed(range(len(rows))):
        rows[at] = (rows[at] - (beside[at] * rows[at + 1] if at < len(beside) else 0)) / diagonal[
            at
        ]
    return np.reshape(rows, right.shape)
