"""The skin of a foot or a palm, and where it touches. Arrays are [frame, part]."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array, Axes, Numbers, Points, Rows, Vectors
from ..motion.rotations import TINY, length, unit
from ..motion.signals import path_of

HEEL, BALL, TIP = PARTS = range(3)
#: As a share of the sole's size: skin that is this much above the lowest still bears some weight.
GIVE = 0.015
#: And the radius of the skin round a spot that touches with it.
PATCH = 0.17


class FootPose(NamedTuple):
    ankle: Points
    ball: Points
    #: [frame, 3] the foot's axes as its shin would carry them, as they are, and as its toes would.
    axes: Axes


@dataclass(frozen=True)
class Sole:
    """Points are given from the ankle at rest, along the foot's axes."""

    points: Vectors
    #: [point] each part has one at least.
    parts: Rows
    #: [point, 3] how much the shin, the foot and the toes carry it.
    weights: Numbers
    #: [part] how far it is above what it touches, as a joint is.
    clearances: Numbers
    #: The joint of the toes.
    ball: Vectors
    #: The foot's underside. It is zero where neither skin nor rest pose tells the sole's shape.
    down: Vectors

    @classmethod
    def of_joints(cls, heel: Vectors, ball: Vectors, tip: Vectors) -> "Sole":
        weights = np.eye(3)[[1, 2, 2]]
        return cls(np.array([heel, ball, tip]), np.arange(3), weights, np.zeros(3), ball, 0 * ball)

    @property
    def is_known(self) -> bool:
        return bool(self.down.any())

    @property
    def is_skin(self) -> bool:
        return len(self.points) > len(PARTS)

    @property
    def size(self) -> float:
        return float(np.ptp(self.points, axis=0).max())

    @cached_property
    def shares(self) -> Array:
        """[point, 10] the arm on which each bone carries it, and the toes' weight."""
        arms = np.stack([self.points, self.points, self.points - self.ball], axis=1)
        return np.column_stack(
            [(arms * self.weights[..., None]).reshape(-1, 9), self.weights[:, 2]]
        )

    def _heights(self, pose: FootPose, points: Rows) -> Numbers:
        tilt = np.c_[pose.axes[:, :, 2].reshape(-1, 9), (pose.ball - pose.ankle)[:, 2]]
        return np.asarray(pose.ankle[:, 2:] + np.einsum("ni,pi->np", tilt, self.shares[points]))

    def heights(self, pose: FootPose) -> Numbers:
        """Of each part's lowest point, less its clearance."""
        lowest = [self._heights(pose, self.parts == part).min(axis=1) for part in PARTS]
        return np.asarray(np.transpose(lowest) - self.clearances)

    def spots(self, pose: FootPose, *, between: bool = False) -> Array:
        """The spot of skin that each part touches with, on each frame or from one to the next."""
        if not self.is_skin:
            return np.broadcast_to(self.shares, (len(pose.ankle), *self.shares.shape))
        spots, give = [], GIVE * self.size + TINY
        for own in (self.parts == part for part in PARTS):
            heights = self._heights(pose, own)
            heights = (heights[1:] + heights[:-1]) / 2 if between else heights
            load = np.exp((heights.min(axis=1, keepdims=True) - heights) / give)
            spots.append(np.einsum("np,pi->ni", load / load.sum(axis=1)[:, None], self.shares[own]))
        return np.stack(spots, axis=1)


def places(pose: FootPose, spots: Array) -> Points:
    axes = pose.axes.transpose(0, 1, 3, 2).reshape(-1, 9, 3)
    to_ball = (pose.ball - pose.ankle)[:, None] * spots[..., 9:]
    return np.asarray(pose.ankle[:, None] + to_ball + spots[..., :9] @ axes)


def from_ball(pose: FootPose, spots: Array, *, with_toes: bool) -> Vectors:
    """The share of the way to each spot that a turn of the foot about its ball takes along."""
    arms = places(pose, spots) - pose.ball[:, None]
    of_toes = spots[..., 6:9] @ pose.axes[:, 2].swapaxes(1, 2)
    return np.asarray(arms if with_toes else arms - of_toes)


def outline(pose: FootPose, sole: Sole) -> Points:
    """The back of the heel, the ball and the end of the toes, on the sole's underside."""
    along = unit(
        sole.points[sole.parts == TIP].mean(axis=0) - sole.points[sole.parts == HEEL].mean(axis=0)
    )
    ways = (sole.down + along * (part - BALL) for part in PARTS)
    rows = [
        np.where(sole.parts == n, sole.points @ x, -np.inf).argmax() for n, x in enumerate(ways)
    ]
    return places(pose, np.broadcast_to(sole.shares[rows], (len(pose.ankle), 3, 10)))


def twists(pose: FootPose) -> Array:
    """From each frame to the next: how far the foot turns about the vertical, in radians."""
    turns = pose.axes[1:, 1] @ pose.axes[:-1, 1].swapaxes(1, 2)
    return np.asarray(np.abs(turns[:, 1, 0] - turns[:, 0, 1]) / 2)


def paths(pose: FootPose, sole: Sole) -> Points:
    """The moves of whichever skin touches, added up. A sole that rolls or twists stays put."""
    if not sole.is_skin:
        return places(pose, sole.spots(pose))
    between, first = sole.spots(pose, between=True), FootPose(*(x[:1] for x in pose))
    before, after = (FootPose(*(x[rows] for x in pose)) for rows in (slice(-1), slice(1, None)))
    steps = places(after, between) - places(before, between)
    # It may twist about any skin that touches.
    twisted = twists(pose)[:, None] * PATCH * sole.size
    steps[..., :2] *= (1 - twisted / (length(steps[..., :2]) + TINY)).clip(0)[..., None]
    return np.asarray(places(first, sole.spots(first)) + path_of(steps))


POINT = Sole.of_joints(*np.zeros((3, 3)))
