"""Where a pinned knee or elbow puts the rest of its limb. Arrays are [frame, limb]."""

import numpy as np

from ...character.model import UP
from ...motion.arrays import Directions, Points, Radians, Vectors
from ...motion.rotations import between, cross, dot, eased, length, power, rotate, swing, unit
from .given import Given
from .heels import MOST_BENT

#: The weight from which the knee and the foot of a pin are a shin's length apart.
TAKES_HOLD = 0.2
#: A knee that is moved so far no longer stands. Its foot is then this share of the shin behind it.
FAR, BEHIND = 0.15, 0.7
LEVEL = 1 - UP


def pinned(given: Given, ends: Points, lifts: Radians) -> tuple[Points, Points, Radians]:
    """The knees, the ends and the heels' lifts. A held foot stays, and its knee gives way."""
    knee, end, heels = given.knee, given.end, given.heels
    knees = between(given.roots + rotate(given.plain, given.bones[0]), knee.goal, knee.weight)
    if not knee.weight.any():
        return knees, ends, lifts
    shins, early = given.motion.lengths[..., 1:], np.minimum(knee.weight / TAKES_HOLD, 1)
    knees = between(knees, end.goal + unit(knees - end.goal) * shins, end.weight * early)

    moved = knee.goal - knee.animated
    kneels = eased(-moved[..., 2] / FAR) * given.standing * (1 - end.weight)
    back = unit(cross(UP, heels.axes))

    def shin_to(ankles: Points) -> Directions:
        """A foot that stands stays on the floor, and under a knee that goes down it slides back."""
        way = (ankles - knees) / shins
        level = way * LEVEL + back * ((BEHIND - dot(way, back)).clip(0) * kneels)[..., None]
        drop = way[..., 2:].clip(-1, 1)
        slid = unit(level + 0.01 * back) * np.sqrt(1 - drop**2) + UP * drop
        return unit(between(unit(way), slid, np.maximum(kneels, length(way) < 1)))

    most = np.maximum(MOST_BENT, heels.bend(0 * lifts, knee.animated))
    most += np.pi * (1 - given.standing * (knee.weight > 0))
    lifts = heels.lifts_within(most, lifts, lambda x: x - shin_to(x) * shins) * (1 - end.weight)
    loose = between(_free(given, knees, moved), shin_to(heels.lifted(lifts)), given.standing)
    shin = unit(between(loose * shins, end.goal - knees, end.weight))

    late = (knee.weight - TAKES_HOLD).clip(0) / (1 - TAKES_HOLD)
    return knees, between(ends, knees + shin * shins, early + (late - early) * end.weight), lifts


def _free(given: Given, knees: Points, moved: Vectors) -> Directions:
    """A shin keeps its direction. A forearm that is brought far is laid level, and ahead."""
    own, hips = unit(given.bones[1]), given.motion.turns[:, 0, None]
    ahead = unit((unit(knees - given.roots) - 2 * hips[..., 1]) * LEVEL)
    rests = eased(length(moved) / FAR / 2) * given.knee.weight * given.character.arms
    return rotate(power(swing(own, ahead), rests * (1 - eased(2 * own[..., 2]))), own)
