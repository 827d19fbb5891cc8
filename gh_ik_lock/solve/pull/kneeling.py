"""Where a pinned knee or elbow puts the rest of its limb. Arrays are [frame, limb]."""

import numpy as np

from ...character.model import UP
from ...motion.arrays import Points, Radians
from ...motion.rotations import between, cross, rotate, unit
from .given import Given
from .heels import MOST_BENT

#: The weight from which the knee and the foot of a pin are a shin's length apart.
TAKES_HOLD = 0.2


def pinned(given: Given, ends: Points, lifts: Radians) -> tuple[Points, Points, Radians]:
    """The knees, the ends and the heels' lifts. A held foot stays, and its knee gives way."""
    knee, end, heels = given.knee, given.end, given.heels
    knees = between(given.roots + rotate(given.plain, given.bones[0]), knee.goal, knee.weight)
    if not knee.weight.any():
        return knees, ends, lifts
    shins, early = given.motion.lengths[..., 1:], np.minimum(knee.weight / TAKES_HOLD, 1)
    knees = between(knees, end.goal + unit(knees - end.goal) * shins, end.weight * early)

    # A foot that stands goes on its toes. Any other keeps the direction of its shin.
    most = np.maximum(MOST_BENT, heels.bend(0 * lifts, knee.animated))
    most += np.pi * (1 - given.standing * (knee.weight > 0))
    lifts = heels.lifts_within(most, lifts, lambda _: knees) * (1 - end.weight)
    loose = between(knees + given.bones[1], heels.lifted(lifts), given.standing)
    shin = unit(between(loose, end.goal, end.weight) - knees)

    # It slides back rather than into the floor.
    drop = np.maximum(shin[..., 2], ((loose - knees) / shins)[..., 2].clip(max=1))
    back = unit(shin * (1, 1, 0) + 0.01 * cross(UP, heels.axes))
    slid = back * np.sqrt(1 - drop**2)[..., None] + UP * drop[..., None]
    shin = unit(between(shin, slid, given.standing * (1 - end.weight) * (drop > shin[..., 2])))

    late = (knee.weight - TAKES_HOLD).clip(0) / (1 - TAKES_HOLD)
    return knees, between(ends, knees + shin * shins, early + (late - early) * end.weight), lifts
