"""What a clean-up works on: the paths of each limb's joints, and of the hips."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array, length, multiply, rotate
from .ranges import Ranges

UP = np.array([0.0, 0.0, 1.0])
LEVEL = np.array([1.0, 1.0, 0.0])
#: In leg lengths a second, each second, for a figure of human size.
GRAVITY = 9.81 / 0.85


@dataclass(frozen=True)
class LimbTrack:
    """One limb over time, with Z up. An arm's hip, knee and ankle are shoulder, elbow and wrist."""

    hip: Array
    knee: Array
    ankle: Array
    ball: Array  # the ankle again, where the limb has no toe
    rotation: Array  # the foot's
    size: float  # thigh plus shin
    tip: Array | None = None  # of a toe that can bend
    #: The ball's height over the ground as the figure stands at rest, if that is known.
    sole: float | None = None
    #: Along the foot's axes: which way is down in that pose.
    down: Array | None = None
    is_leg: bool = True
    is_jointed: bool = True  # false for a free bone, which can reach anywhere
    hangs_from_hips: bool = True
    is_chosen: bool = True  # false for a leg that only tells how the ground moves
    needs_floor: bool = False  # its contacts count only on the floor
    #: For a knee that is held in its own right: the number of its leg's track.
    knee_of: int | None = None
    reserved: Array | None = None  # true on frames that the user has locked by hand
    #: What the limb's locks do with a knee that is bent backward, as `two_bone` names it.
    backward_knee: str = ""
    #: If they keep it so: true on the frames where it is.
    backward: Array | None = None
    #: The least and the most that the rig lets its knee bend, and what it allows the other joints.
    bend_range: tuple[float, float] = (0.0, np.pi)
    ranges: Ranges | None = None

    @property
    def joints(self) -> Array:
        """Indexed [frame, joint, axis]."""
        return np.stack([self.hip, self.knee, self.ankle, self.ball], axis=1)

    @property
    def has_ball(self) -> bool:
        return bool(length(self.ball[0] - self.ankle[0]) > 0.01 * self.size)

    def at(self, frames: Array | slice) -> "LimbTrack":
        taken = self.with_points(lambda points: points[frames])
        return replace(
            taken,
            rotation=self.rotation[frames],
            reserved=None if self.reserved is None else self.reserved[frames],
            backward=None if self.backward is None else self.backward[frames],
            ranges=self.ranges and self.ranges.at(frames),
        )

    def moved(self, offsets: Array) -> "LimbTrack":
        return self.with_points(lambda points: np.asarray(points + offsets))

    def swung(self, turn: Array, pivot: Array) -> "LimbTrack":
        """The whole limb, turned about a point."""
        swung = self.with_points(lambda points: np.asarray(pivot + rotate(turn, points - pivot)))
        ranges = self.ranges and self.ranges.swung(turn)
        return replace(swung, rotation=multiply(turn, self.rotation), ranges=ranges)

    def with_foot(self, ball: Array, turn: Array) -> "LimbTrack":
        """With the ball there, and the foot turned about it. Hip and knee stay."""
        foot = self.swung(turn, self.ball).moved(ball - self.ball)
        return replace(foot, hip=self.hip, knee=self.knee, ranges=self.ranges)

    def on_foot(self, point: Array) -> Array:
        """The path of a point that is given from the ankle, along the foot's axes."""
        return np.asarray(self.ankle + rotate(self.rotation, point))

    def with_points(self, change: Callable[[Array], Array]) -> "LimbTrack":
        hip, knee, ankle, ball = map(change, (self.hip, self.knee, self.ankle, self.ball))
        tip = None if self.tip is None else change(self.tip)
        return replace(self, hip=hip, knee=knee, ankle=ankle, ball=ball, tip=tip)


@dataclass(frozen=True)
class Figure:
    limbs: list[LimbTrack]
    #: The head and the rotation of the bone that carries the body.
    hips: Array
    rotation: Array

    def at(self, frames: Array | slice) -> "Figure":
        limbs = [limb.at(frames) for limb in self.limbs]
        return Figure(limbs, self.hips[frames], self.rotation[frames])

    def moved(self, offsets: Array) -> "Figure":
        limbs = [limb.moved(offsets) for limb in self.limbs]
        return Figure(limbs, self.hips + offsets, self.rotation)

    def swung(self, turn: Array) -> "Figure":
        """Turned about the origin."""
        limbs = [limb.swung(turn, np.zeros(3)) for limb in self.limbs]
        return Figure(limbs, rotate(turn, self.hips), multiply(turn, self.rotation))

    def with_hips(self, shift: Array, turn: Array) -> "Figure":
        """With the hips turned about their head and shifted, and all that hangs from them."""
        limbs = [
            limb.swung(turn, self.hips).moved(shift) if limb.hangs_from_hips else limb
            for limb in self.limbs
        ]
        return Figure(limbs, self.hips + shift, multiply(turn, self.rotation))


def legs_of(tracks: list[LimbTrack]) -> list[LimbTrack]:
    return [track for track in tracks if track.is_leg]


def joint_levels(heights: Array) -> Array:
    """To take from heights indexed [leg, frame]: front and hind joints differ in height."""
    if len(heights) <= 2:
        return np.zeros((len(heights), 1))
    return np.asarray(np.quantile(heights, 0.1, axis=1, keepdims=True))


def body_path(tracks: list[LimbTrack]) -> Array:
    return np.asarray(np.mean([track.hip for track in tracks], axis=0))


def body_size(tracks: list[LimbTrack]) -> float:
    return float(np.mean([track.size for track in legs_of(tracks) or tracks]))
