"""Stepped motion: poses that are held for some frames, as in animation on twos."""

import numpy as np

from .arrays import Mask, PerFrame

#: Stepped animation has some poses on ones, but this share at least is on twos to fours.
LEAST_HELD, HOLDS = 0.4, (2, 3, 4)
FEWEST_STEPS = 3


def looks_stepped(values: PerFrame) -> bool:
    """Whether values on consecutive frames change in steps, as a baked stepped curve's do."""
    changes = np.flatnonzero(np.diff(values))
    holds = np.isin(np.diff(changes), HOLDS).sum()
    return bool(holds >= max(FEWEST_STEPS, LEAST_HELD * len(changes)))


def held_influence(ramp: PerFrame, is_new: Mask) -> PerFrame:
    """A blend that changes only when the pose does. Both have a frame to spare at each end.

    A pose takes the most that the blend gives any of its frames, so the full hold is no shorter.
    One that lasts beyond the blend gets nothing, unless the lock is fully on within it.
    """
    starts = np.flatnonzero(np.r_[True, is_new[1:]])
    most = np.maximum.reduceat(ramp, starts)
    # The pose on the blend's last frame lasts until the next, and so beyond the blend.
    outer = [0, int(np.searchsorted(starts, len(ramp) - 2, "right")) - 1]
    most[outer] *= most[outer] == 1
    return np.repeat(most, np.diff(np.r_[starts, len(ramp)]))
