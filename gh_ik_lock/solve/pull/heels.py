"""A heel lifts about the ball of its foot. Arrays are [frame, limb]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...character import Character, anatomy
from ...motion.arrays import Axes, Directions, Numbers, Points, Quaternions, Radians, Vectors
from ...motion.rotations import IDENTITY, about, angle_about, apply, cross, length, rotate, unit

TIPTOE, KNEELING = np.radians([30, 75])
#: How far a shin leans over its foot.
MOST_BENT = np.radians(anatomy.ANKLE[1][0])
STEPS = 8


@dataclass(frozen=True)
class Heels:
    ankles: Points
    to_ball: Vectors
    #: Level, and to the foot's left.
    axes: Directions
    #: Where the shin points from the ankle while that is not bent.
    upright: Directions

    @classmethod
    def of(cls, character: Character, ankles: Points, turns: Axes) -> "Heels":
        tips = character.tips * character.legs[:, None]
        shins = np.reshape([limb.upright for limb in character.limbs], (-1, 3))
        across = apply(turns, cross(shins, tips)) * (1, 1, 0)
        return cls(ankles, apply(turns, tips), unit(across), apply(turns, shins))

    def turns(self, lifts: Radians) -> Quaternions:
        if not lifts.any():
            return np.full((*lifts.shape, 4), IDENTITY)
        return about(self.axes, lifts * (length(self.axes) > 0))

    def lifted(self, lifts: Radians) -> Points:
        """The ankles."""
        if not lifts.any():
            return self.ankles
        return np.asarray(self.ankles + self.to_ball - rotate(self.turns(lifts), self.to_ball))

    def lifts_by(self, rise: Numbers) -> Radians:
        """That raise the ankles by this much, as far as tiptoe does."""
        size = np.maximum(length(self.to_ball), 1e-6)
        sine = -self.to_ball[..., 2] / size
        now, wanted = (np.arcsin(x.clip(-1, 1)) for x in (sine, sine + rise / size))
        return np.asarray(np.minimum(wanted - now, TIPTOE))

    def bend(self, lifts: Radians, knees: Points) -> Radians:
        """How far each shin leans over its foot."""
        upright = rotate(self.turns(lifts), self.upright)
        return angle_about(self.axes, upright, knees - self.lifted(lifts))

    def lifts_within(
        self, most: Radians, least: Radians, knees: Callable[[Points], Points]
    ) -> Radians:
        """The least lifts at which no ankle bends by more. `knees` go by the ankles."""
        lifts = least
        for _ in range(STEPS):
            excess = self.bend(lifts, knees(self.lifted(lifts))) - most
            if (excess <= 0).all() and lifts is least:
                break
            lifts = np.clip(lifts + 0.7 * excess, least, KNEELING)
        return lifts
