"""What foot planting is given: the paths of each limb's joints, and the user's settings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import Array, length

UP = np.array([0.0, 0.0, 1.0])
LEVEL = np.array([1.0, 1.0, 0.0])


@dataclass(frozen=True)
class PlantSettings:
    """Lengths are in leg lengths and times in seconds, so they suit any unit and frame rate."""

    sensitivity: float = 1.0
    shortest_contact: float = 0.06
    fade: float = 0.25
    max_shift: float = 0.22
    max_heel_lift: float = math.radians(25)
    max_hip_drop: float = 0.055

    def __post_init__(self) -> None:
        for name, (low, high) in SETTING_LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                label = name.replace("_", " ")
                raise IKLockError(f"The {label} is {value:g}. Set it between {low:g} and {high:g}")


SETTING_LIMITS = {
    "sensitivity": (0.1, 5.0),
    "shortest_contact": (0.0, 5.0),
    "fade": (0.02, 2.0),
    "max_shift": (0.01, 1.0),
    "max_heel_lift": (0.0, math.pi / 2),
    "max_hip_drop": (0.0, 0.5),
}


@dataclass(frozen=True)
class LimbTrack:
    """One limb over time, with Z up. An arm's hip, knee and ankle are shoulder, elbow and wrist."""

    hip: Array
    knee: Array
    ankle: Array
    ball: Array  # the ankle again, where the limb has no toe
    rotation: Array  # the foot's
    size: float  # thigh plus shin
    is_leg: bool = True
    is_jointed: bool = True  # false for a free bone, which can reach anywhere
    hangs_from_hips: bool = True
    is_chosen: bool = True  # false for a leg that only tells how the ground moves
    reserved: Array | None = None  # true on frames that the user has locked by hand

    @property
    def joints(self) -> Array:
        """Indexed [frame, joint, axis]."""
        return np.stack([self.hip, self.knee, self.ankle, self.ball], axis=1)

    @property
    def has_ball(self) -> bool:
        return bool(length(self.ball[0] - self.ankle[0]) > 0.01 * self.size)

    def at(self, frames: Array | slice) -> "LimbTrack":
        taken = self._with_points(lambda points: points[frames])
        reserved = None if self.reserved is None else self.reserved[frames]
        return replace(taken, rotation=self.rotation[frames], reserved=reserved)

    def moved(self, offsets: Array) -> "LimbTrack":
        return self._with_points(lambda points: np.asarray(points + offsets))

    def _with_points(self, change: Callable[[Array], Array]) -> "LimbTrack":
        hip, knee, ankle, ball = map(change, (self.hip, self.knee, self.ankle, self.ball))
        return replace(self, hip=hip, knee=knee, ankle=ankle, ball=ball)


def body_path(tracks: list[LimbTrack]) -> Array:
    return np.asarray(np.mean([track.hip for track in tracks], axis=0))


def body_size(tracks: list[LimbTrack]) -> float:
    return float(np.mean([track.size for track in tracks]))
