"""What a clean-up works on: the paths of each limb's joints, and of the hips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..motion.rotations import Array, eased, length, multiply, rotate, to_matrix
from . import soles
from .ranges import Ranges
from .soles import Sole

UP = np.array([0.0, 0.0, 1.0])
LEVEL = np.array([1.0, 1.0, 0.0])
#: In leg lengths a second, each second, for a figure of human size.
GRAVITY = 9.81 / 0.85
#: In leg lengths: a wrist or a knee that is this high may still be lying on the floor.
THICKEST = 0.2
FLAT = np.cos(np.radians([20, 10]))


@dataclass(frozen=True)
class LimbTrack:
    """One limb over time, with Z up. An arm's hip, knee and ankle are shoulder, elbow and wrist."""

    hip: Array
    knee: Array
    ankle: Array
    ball: Array  # the ankle again, where the limb has no toe
    rotation: Array  # the foot's
    size: float  # thigh plus shin
    #: The foot's rotation as the shin would carry it, and as the toes would.
    shin: Array
    toes: Array
    sole: Sole
    #: From the ankle at rest, along the foot's axes: the end of a toe that can bend.
    tip: Array | None = None
    #: How far the knee's skin is from its joint.
    thickness: float = 0.0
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

    @classmethod
    def of_point(cls, top: Array, point: Array, rotation: Array, size: float) -> "LimbTrack":
        """For a knee, or a bone that is in no limb."""
        turns = rotation, size, rotation, rotation
        return cls(top, point, point, point, *turns, soles.POINT, is_leg=False, is_jointed=False)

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
            shin=self.shin[frames],
            toes=self.toes[frames],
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
        rotation, shin, toes = (multiply(turn, x) for x in (self.rotation, self.shin, self.toes))
        return replace(swung, rotation=rotation, shin=shin, toes=toes, ranges=ranges)

    def with_foot(self, ball: Array, turn: Array) -> "LimbTrack":
        """With the ball there, and the foot turned about it. Hip and knee stay."""
        foot = self.swung(turn, self.ball).moved(ball - self.ball)
        return replace(foot, hip=self.hip, knee=self.knee, shin=self.shin, ranges=self.ranges)

    def with_toes(self, turn: Array) -> "LimbTrack":
        return replace(self, toes=multiply(turn, self.toes))

    @property
    def pose(self) -> soles.FootPose:
        turns = np.stack([self.shin, self.rotation, self.toes], axis=1)
        return soles.FootPose(self.ankle, self.ball, to_matrix(turns))

    @cached_property
    def heights(self) -> Array:
        """[frame, part] of the sole."""
        return self.sole.heights(self.pose)

    @cached_property
    def touches(self) -> Array:
        """[frame, part] the way that the touching skin goes."""
        return soles.paths(self.pose, self.sole)

    @cached_property
    def flatness(self) -> Array:
        """From 0 for a sole that is tilted or unknown, to 1 for one that lies level."""
        return eased((-rotate(self.rotation, self.sole.down)[:, 2] - FLAT[0]) / np.ptp(FLAT))

    @property
    def to_heel(self) -> Array:
        """From the ball to the middle of the heel's underside."""
        heel = self.sole.points[self.sole.parts == soles.HEEL]
        depth = heel @ self.sole.down
        heel = heel[depth >= np.median(depth)].mean(axis=0)
        return np.asarray(self.ankle + rotate(self.rotation, heel) - self.ball)

    def with_points(self, change: Callable[[Array], Array]) -> "LimbTrack":
        hip, knee, ankle, ball = map(change, (self.hip, self.knee, self.ankle, self.ball))
        return replace(self, hip=hip, knee=knee, ankle=ankle, ball=ball)


@dataclass(frozen=True)
class Figure:
    limbs: list[LimbTrack]
    #: The head and the rotation of the bone that carries the body.
    hips: Array
    rotation: Array
    #: From the hips down to the lowest skin that is on no held limb, such as a hand or the back.
    underside: Array
    #: The height of the floor that the character's clips share, if its rest pose tells it.
    floor: float | None = None

    def at(self, frames: Array | slice) -> "Figure":
        limbs, rotation = [limb.at(frames) for limb in self.limbs], self.rotation[frames]
        return Figure(limbs, self.hips[frames], rotation, self.underside[frames], self.floor)

    def moved(self, offsets: Array) -> "Figure":
        return replace(self, limbs=[x.moved(offsets) for x in self.limbs], hips=self.hips + offsets)

    def swung(self, turn: Array) -> "Figure":
        """Turned about the origin."""
        limbs, hips = [x.swung(turn, np.zeros(3)) for x in self.limbs], rotate(turn, self.hips)
        return replace(self, limbs=limbs, hips=hips, rotation=multiply(turn, self.rotation))

    def with_hips(self, shift: Array, turn: Array) -> "Figure":
        """With the hips turned about their head and shifted, and all that hangs from them."""
        limbs = [
            limb.swung(turn, self.hips).moved(shift) if limb.hangs_from_hips else limb
            for limb in self.limbs
        ]
        rotation = multiply(turn, self.rotation)
        return replace(self, limbs=limbs, hips=self.hips + shift, rotation=rotation)

    @property
    def lowest(self) -> Array:
        """The height of its underside."""
        return np.asarray(self.hips[:, 2] - self.underside)


def legs_of(tracks: list[LimbTrack]) -> list[LimbTrack]:
    return [track for track in tracks if track.is_leg]


def bearers_of(tracks: list[LimbTrack]) -> list[LimbTrack]:
    """The legs, and the hands and knees that may be on the floor."""
    return [track for track in tracks if track.is_leg or track.needs_floor]


def joint_levels(heights: Array, are_legs: Sequence[bool] = ()) -> Array:
    """To take from heights indexed [limb, frame]: front and hind joints differ in height."""
    levels = np.quantile(heights, 0.1, axis=1, keepdims=True)
    legs = np.array(are_legs or [True] * len(heights))
    if legs.sum() <= 2 and legs.any():
        # A hand or a knee that never gets near the floor has no level there.
        return np.asarray((levels - levels[legs].min()).clip(0, THICKEST) * ~legs[:, None])
    return np.asarray(levels - levels.min())


def body_path(tracks: list[LimbTrack]) -> Array:
    return np.asarray(np.mean([track.hip for track in tracks], axis=0))


def body_size(tracks: list[LimbTrack]) -> float:
    return float(np.mean([track.size for track in legs_of(tracks) or tracks]))
