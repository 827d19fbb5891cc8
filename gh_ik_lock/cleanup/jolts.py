"""Keep a joint from being jolted by the solve. Lengths are in leg lengths."""

import numpy as np

from ..motion.arrays import Numbers, PerFrame
from ..motion.signals import accelerations, frames_in, running_max
from ..solve.quantity import ACCELERATION, Quantity
from .tracks import GRAVITY

#: A joint may accelerate by this share of gravity. As long as it does so elsewhere in the clip,
#: it may take so many times what it does about then, and the second share on top.
GENTLE, SHARPER, ABOUT_SECONDS = (0.3, 0.7), 1.2, 0.05
UNNOTICED = 1.06
#: The least and the most weight against a jolt at 30 frames a second, and its growth in each round.
CALMING, CALMER = (1.0, 13.0), 3.0


class Calming:
    """Where a joint is jolted, it is drawn to its animated acceleration."""

    def __init__(self, animated: Numbers, fps: float, worth: float = 1.0) -> None:
        """`animated` is indexed [frame, axis]."""
        self._fps, self._animated = fps, np.diff(animated.T, 2)
        self._limits = np.multiply(CALMING, worth * (fps / 30) ** 4)
        self._weight: PerFrame = np.zeros(len(animated) - 2)
        own = accelerations(animated, fps)
        usual = running_max(own, frames_in(ABOUT_SECONDS, fps))
        least, most = np.maximum(usual, GENTLE[0] * GRAVITY), SHARPER * usual + GENTLE[1] * GRAVITY
        self._most = np.clip(np.quantile(own, 0.98), UNNOTICED * least, most)

    def look_at(self, places: Numbers) -> bool:
        """False while it needs no calming."""
        is_sharp = accelerations(places, self._fps) > self._most
        is_sharp = running_max(is_sharp, frames_in(1 / 30, self._fps))[1:-1]
        # The weight only grows. A limit that lets go once it is met would never settle.
        self._weight[is_sharp] = (CALMER * self._weight[is_sharp]).clip(*self._limits)
        return bool(self._weight.any())

    def drawn(self, axes: list[Quantity]) -> list[Quantity]:
        pairs = zip(axes, self._animated, strict=True)
        return [each.near(ACCELERATION, self._weight, wanted) for each, wanted in pairs]
