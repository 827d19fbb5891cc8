"""A knee's part in the solve: it stays near its animation, and never pops or flips.

Lengths are in leg lengths.
"""

from collections.abc import Mapping

import numpy as np

from ..motion.rotations import TINY, Array, length
from ..motion.signals import frames_in, running_max, slope_limited_cover, smooth_cover
from ..solve.quantity import ACCELERATION, SPEED, VALUE, Quantity, beyond
from .jolts import Calming
from .tracks import LimbTrack

COST, STRAIGHT_COST, SECONDS = 0.004, 0.1, 0.09
#: The bend has no slope to follow on a straight leg, so it is rounded off by this many radians.
ROUNDING = 0.06
#: A leg keeps this share of its slack, or of `AMPLE_SLACK`. Slack is how far it is from straight.
KEPT_SLACK, AMPLE_SLACK = 0.15, 0.02
#: The heel and the hips keep a leg that is this straight from bending by more than a little.
STRAIGHT, SLIGHT_BEND = np.radians(10), np.radians(0.5)
SLOW_KNEE = np.radians(20)  # a second
GENTLE_KNEE = np.radians(300)  # a second, each second
#: A radian of bend moves a knee about this far, and shows so many times as much as that move.
LEVER, WORTH = 0.25, 20.0
POP_MARGIN = np.radians(0.5)
MOST_GIVEN = 0.006
CROSSING_SECONDS = 0.03
#: A leg is not folded to less than this share of its length.
FOLDED = 0.25


class Knee:
    def __init__(self, source: LimbTrack, size: float, fps: float, haste: float) -> None:
        self.thigh = length(source.knee - source.hip) / size
        self.shin = length(source.ankle - source.knee) / size
        self.full, self.fps, self.haste = self.thigh + self.shin, fps, haste
        self.animated = np.minimum(length(source.ankle - source.hip) / size, self.full)
        longest, shortest = map(self._reach, source.bend_range)
        #: What the rig allows.
        self.allowed = np.minimum(self.animated, shortest), np.maximum(self.animated, longest)
        self.longest = np.minimum(self._leaving(KEPT_SLACK), self.allowed[1])
        self.shortest = np.maximum(np.minimum(self.animated, FOLDED * self.full), self.allowed[0])
        self.bend = self._rounded(self.animated)[0]
        self.fastest = haste * max(
            np.abs(np.diff(self._angle(self.animated))).max(), SLOW_KNEE / fps
        )
        jerks = np.abs(np.diff(self.bend, 2))
        usual = max(float(np.quantile(jerks, 0.97)), GENTLE_KNEE / fps**2)
        self.sharpest = haste**2 * np.maximum(jerks, usual)
        self.calming = Calming(LEVER * self.bend[:, None], fps, WORTH)
        # It can pass from bent forward to bent backward only by being straight.
        self.crossing = np.zeros(len(self.full))
        if source.backward is not None:
            turns = np.diff(source.backward)
            turns = running_max(np.r_[turns, False] | np.r_[False, turns], 0)
            self.crossing = smooth_cover(1.0 * turns, frames_in(CROSSING_SECONDS, fps))

    def quantities(
        self, reach: Array, slopes: Mapping[int, Array], firmness: float
    ) -> tuple[list[Quantity], Array]:
        """With them, how hard they pull on the leg."""
        bend, per_reach = self._rounded(reach)
        bending = {column: slope * per_reach for column, slope in slopes.items()}
        change = Quantity(bend - self.bend, bending).smooth(COST, SECONDS * self.fps)
        change.near(VALUE, STRAIGHT_COST * (1 - self.bend / STRAIGHT).clip(0))
        change.near(VALUE, firmness / 100 * self.crossing)
        weight = firmness * COST / 100
        own = Quantity(bend, bending)
        # Terrain hurries a knee harder. What the solve leaves over the limit, the foot pays for.
        braking = 10 * weight * (self.haste * SECONDS * self.fps) ** 2
        own.within(SPEED, braking, -self.fastest, self.fastest)
        own.within(
            ACCELERATION, weight / 100 * (SECONDS * self.fps) ** 4, -self.sharpest, self.sharpest
        )
        limits = Quantity(reach, slopes).within(VALUE, firmness, self.shortest, self.longest)
        return [change, own, limits], np.abs(limits.force + (change.force + own.force) * per_reach)

    def jolts(self, reach: Array, slopes: Mapping[int, Array]) -> list[Quantity]:
        bend, per_reach = (LEVER * x for x in self._rounded(reach))
        if not self.calming.look_at(bend[:, None]):
            return []
        return self.calming.drawn([Quantity(bend, {at: x * per_reach for at, x in slopes.items()})])

    @property
    def is_ever_straight(self) -> bool:
        return bool((self.bend < STRAIGHT).any())

    def is_stretched(self, reach: Array, slack: float) -> Array:
        """Whether less than that share of its slack is left."""
        return np.asarray(reach > self._leaving(slack) + 1e-5)

    def is_past_a_limit(self, reach: Array) -> Array:
        return np.asarray(np.abs(beyond(reach, *self.allowed)) > 1e-5)

    def pops(self, reach: Array) -> Array:
        steps = np.abs(np.diff(self._rounded(reach)[0], append=np.nan))
        return np.asarray(steps > 1.1 * self.fastest + POP_MARGIN)

    def leaves_straight(self, reach: Array) -> Array:
        change = np.abs(self._angle(reach) - self._angle(self.animated))
        return np.asarray(change * ((self.bend < STRAIGHT) | (self.crossing > 0)) > SLIGHT_BEND)

    def calm_reach(self, reach: Array) -> Array:
        """A nearly straight knee turns a millimetre into a pop: let the foot have that."""
        reach = np.minimum(reach, self.longest + (self.full - self.longest) / 2)
        calm = slope_limited_cover(self._angle(reach), 1.15 * self.fastest + POP_MARGIN)
        reach = np.maximum(self._reach(calm.clip(0, np.pi)), reach - MOST_GIVEN)
        reach += (self.animated - reach).clip(-MOST_GIVEN, MOST_GIVEN) * self.crossing
        return np.asarray(reach.clip(*self.allowed))

    def _leaving(self, slack: float) -> Array:
        """The reach that leaves that share of its slack."""
        return np.asarray(self.full - slack * np.minimum(self.full - self.animated, AMPLE_SLACK))

    def _reach(self, angle: Array | float) -> Array:
        square = self.thigh**2 + self.shin**2 + 2 * self.thigh * self.shin * np.cos(angle)
        return np.asarray(np.sqrt(square.clip(0)))

    def _angle(self, reach: Array) -> Array:
        fold = (self.full**2 - reach**2) / np.maximum(4 * self.thigh * self.shin, TINY)
        return np.asarray(2 * np.arcsin(np.sqrt(fold.clip(0, 1))))

    def _rounded(self, reach: Array) -> tuple[Array, Array]:
        """About the bend in radians, and its slope. Past straight it goes on in a line."""
        area = np.maximum(self.thigh * self.shin, TINY)
        fold = (self.full**2 - reach**2) / area
        root = np.sqrt(fold.clip(0) + ROUNDING**2)
        return root + fold.clip(max=0) / (2 * ROUNDING), -reach / (area * root)
