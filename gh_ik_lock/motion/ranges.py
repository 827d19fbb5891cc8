"""Runs of frames."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from .arrays import Frames, Mask

MOST_LISTED = 4

#: In frames: just after a moment, as far as strips and recordings can tell the two apart.
MOMENT = 0.002


def true_runs(mask: Mask) -> list[slice]:
    """Each stretch in which the mask is true."""
    edges = np.flatnonzero(np.diff(np.r_[0, mask.astype(int), 0]))
    return [slice(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def consecutive_runs(frames: Frames) -> list[slice]:
    """Each stretch of sorted frames that has no gap."""
    cuts = [0, *(np.flatnonzero(np.diff(frames) > 1) + 1).tolist(), len(frames)]
    return [slice(start, stop) for start, stop in pairwise(cuts) if stop > start]


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """How many frames lie in at least one (start, end)."""
    total, reached = 0.0, -np.inf
    for start, end in sorted(spans):
        total, reached = total + max(0, end - max(start, reached)), max(reached, end)
    return total


def whole_frames(spans: Iterable[tuple[float, float]]) -> Frames:
    """The sorted whole frames that cover every (start, end)."""
    parts = [np.arange(np.floor(start + 1e-4), np.ceil(end - 1e-4) + 1) for start, end in spans]
    return np.asarray(np.unique(np.concatenate([np.empty(0), *parts])).astype(int))


def shown_frames(spans: Iterable[tuple[float, float]], step: float, origin: float = 0.0) -> Frames:
    """The whole frames that cover the spans, and between them every `step` from the origin."""
    whole = whole_frames(spans)
    if step == round(step) and abs(origin - round(origin)) < 1e-3:
        return whole
    ends = ((whole[run][[0, -1]] - origin) / step for run in consecutive_runs(whole))
    between = [origin + np.arange(np.ceil(first), last) * step for first, last in ends]
    return np.asarray(np.unique(np.concatenate([whole, *between]).round(5)))


def describe(frames: Frames) -> str:
    """Sorted frames as people write them: 'frames 3–7, 12'."""
    ends = [(int(frames[run][0]), int(frames[run][-1])) for run in consecutive_runs(frames)]
    parts = [str(first) if first == last else f"{first}–{last}" for first, last in ends]
    more = f" and {len(parts) - MOST_LISTED} more stretches" if len(parts) > MOST_LISTED else ""
    return f"{'frame' if len(frames) == 1 else 'frames'} {', '.join(parts[:MOST_LISTED])}{more}"
