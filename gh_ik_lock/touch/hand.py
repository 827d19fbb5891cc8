"""The skin of a hand or a foot, with its digits. Points are at rest, in armature space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ..motion import two_bone
from ..motion.arrays import Directions, Matrices, Numbers, Points, Quaternions, Rows
from ..motion.rotations import IDENTITY, cross, length, rotate, to_matrix, transform, unit

#: The columns of `Hand.weights`. The digits' joints follow.
FOREARM, PALM, FIRST_JOINT = range(3)
#: In limb lengths: the room that touching skin keeps.
GAP = 0.0015
#: And how far up the forearm the skin lies down with the hand.
CUFF = 0.1


class Solid(Protocol):
    def gaps(self, points: Points, within: float) -> tuple[Numbers, Directions]:
        """Distances, negative inside, and the ways out. Past `within` they may be infinite."""


@dataclass(frozen=True)
class Digit:
    #: Its joints, and last its tip.
    joints: Points
    #: The column of its first joint.
    first: int
    is_thumb: bool = False

    @property
    def count(self) -> int:
        return len(self.joints) - 1

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + self.count)

    def moves(self, turns: Quaternions) -> Matrices:
        """[..., joint] from turns [..., joint] about the axes that each has at rest."""
        moves = np.zeros((*turns.shape[:-1], 4, 4))
        moves[..., :3, :3], moves[..., 3, 3] = to_matrix(turns), 1
        moves[..., :3, 3] = self.joints[:-1] - rotate(turns, self.joints[:-1])
        for joint in range(1, self.count):
            moves[..., joint, :, :] = moves[..., joint - 1, :, :] @ moves[..., joint, :, :]
        return moves


@dataclass(frozen=True)
class Hand:
    """A foot's digit is its toes. Any other part of the body has none."""

    points: Points
    #: [point, column]
    weights: Numbers
    digits: tuple[Digit, ...]
    wrist: Points
    forward: Directions
    #: Out of its back.
    up: Directions
    #: Of the limb.
    size: float

    @cached_property
    def owners(self) -> Rows:
        """The column that carries most of each point."""
        return np.asarray(self.weights.argmax(axis=1))

    @cached_property
    def middle(self) -> Points:
        """Of the palm's underside."""
        palm = self.points[self.owners == PALM]
        palm = palm if len(palm) else self.points
        ways = np.array([self.forward, cross(self.up, self.forward), self.up])
        low, high = (end(palm @ ways.T, axis=0) for end in (np.min, np.max))
        return np.asarray(np.r_[(low + high)[:2] / 2, low[2]] @ ways)

    @property
    def at_rest(self) -> list[Quaternions]:
        return [np.tile(IDENTITY, (each.count, 1)) for each in self.digits]

    def scale_in(self, placed: Matrices) -> float:
        return float(length(placed[:3, :3].T).mean())

    def posed(self, turns: Sequence[Quaternions], rows: Rows | slice = slice(None)) -> Points:
        """[..., point] with each digit's turns [..., joint]."""
        points = self.points[rows]
        for digit, own in zip(self.digits, turns, strict=True):
            points = points + self.bending(digit, own, rows)
        return points

    def bending(self, digit: Digit, turns: Quaternions, rows: Rows | slice) -> Points:
        """[..., point] how far these turns move them."""
        moves = (digit.moves(turns) - np.eye(4))[..., :3, :]
        points = np.c_[self.points[rows], np.ones(len(self.points[rows]))]
        shares = self.weights[rows, digit.columns, None] * points[:, None]
        columns = moves.swapaxes(-1, -2).reshape(*moves.shape[:-3], 4 * digit.count, 3)
        return np.asarray(shares.reshape(len(points), 4 * digit.count) @ columns)

    def placed(self, posed: Points, hand: Matrices, arm: Matrices, rows: Rows | slice) -> Points:
        """[..., point] where moves of the hand and of the forearm take the posed points."""
        own = transform(hand[..., None, :, :], posed)
        by_arm, by_hand = (transform(x[..., None, :, :], self.points[rows]) for x in (arm, hand))
        return np.asarray(own + self.weights[rows, FOREARM, None] * (by_arm - by_hand))


@dataclass(frozen=True)
class Arm:
    """A limb's pose in the world, on one frame or on several."""

    shoulder: Points
    elbow: Points
    #: The moves from rest.
    forearm: Matrices
    hand: Matrices

    def reaching(self, wrist: Points, hand: Matrices) -> "Arm":
        """With that move of the hand, as far as it gets. `wrist` is at rest."""
        upper, lower = self.elbow - self.shoulder, transform(self.hand, wrist) - self.elbow
        wanted = transform(hand, wrist)
        turn, bend = two_bone.solve(upper, lower, wanted - self.shoulder, unit(cross(upper, lower)))
        elbow, forearm, hand = self.shoulder + rotate(turn, upper), self.forearm.copy(), hand.copy()
        forearm[..., :3, :3] = to_matrix(bend) @ forearm[..., :3, :3]
        forearm[..., :3, 3] = elbow + rotate(bend, forearm[..., :3, 3] - self.elbow)
        hand[..., :3, 3] += elbow + rotate(bend, lower) - wanted
        return Arm(self.shoulder, elbow, forearm, hand)


def thinned(points: Points, cell: float) -> Rows:
    """One point of each cube with that side."""
    cells = np.floor((points - points.min(axis=0)) / cell).astype(np.int64)
    return np.asarray(np.unique(cells @ (1, 2**20, 2**40), return_index=True)[1])
