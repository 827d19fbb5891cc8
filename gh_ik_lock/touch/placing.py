"""Where a hand or a foot goes to lie on a spot. Everything is in the surface's space."""

import numpy as np

from ..motion.arrays import Directions, Matrices, Points
from ..motion.rotations import (
    about,
    angle_about,
    angle_between,
    length,
    multiply,
    rotate,
    swing,
    to_matrix,
    transform,
    unit,
)
from .closing import opened
from .hand import CUFF, FOREARM, Arm, Hand, Solid
from .settling import settled

#: A hand that has to turn further did not face the surface, so its heading means nothing.
FACING = np.radians(60)


def laid(
    hand: Hand, arm: Arm, goal: Matrices, spot: Points, normal: Directions, up: Directions | None
) -> Matrices:
    """Its move from rest, with the palm's middle on the spot. A foot has no `up` to go by."""
    back, ahead = (unit(goal[:3, :3] @ each) for each in (hand.up, hand.forward))
    turn = swing(back + 1e-6 * ahead, normal)
    if up is not None and angle_between(back, normal) > FACING:
        # Away from the shoulder on a table, and up a wall.
        way = unit(spot - arm.shoulder) + 2 * up * (1 - abs(normal @ up))
        turn = multiply(about(normal, angle_about(normal, rotate(turn, ahead), way)), turn)
    placed = goal.copy()
    placed[:3, :3] = to_matrix(turn) @ goal[:3, :3]
    placed[:3, 3] = spot - placed[:3, :3] @ hand.middle
    return placed


def rested(
    hand: Hand, arm: Arm, placed: Matrices, normal: Directions, solid: Solid, *, tilts: bool
) -> Matrices:
    """From there, as low as its skin lets it."""
    is_near = length(hand.points - hand.wrist) < CUFF * hand.size
    # A leg without a foot has only the end of its shin.
    is_own = (hand.weights[:, FOREARM] < 0.7) | is_near
    rows = np.flatnonzero(is_own if is_own.any() else ~is_own)
    posed, size = hand.posed(opened(hand), rows), hand.size * hand.scale_in(placed)
    spot = transform(placed, hand.middle)
    for is_first in (True, False):
        reached = arm.reaching(hand.wrist, placed)
        # Where it is out of reach, the wrist's skin is taken along.
        forearm = reached.forearm.copy()
        forearm[:3, 3] += (placed - reached.hand)[:3, 3]
        points = hand.placed(posed, placed, forearm, rows)
        lift = np.eye(4)
        lift[:3, 3] = normal * is_first * ((spot - points) @ normal).max()
        placed, points = lift @ placed, transform(lift, points)
        middle = transform(placed, hand.middle)
        placed = settled(points, middle, normal, solid, size, tilts=tilts and is_first) @ placed
    return placed
