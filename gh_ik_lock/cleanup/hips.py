"""The hips' part in the solve. Lengths are in leg lengths."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.rotations import Array
from ..motion.signals import frames_from
from ..solve.quantity import FROZEN, VALUE, Quantity
from .tracks import LimbTrack

#: Beside 1 for shifting a foot: the hips move last, and slowly.
COST, SECONDS = 11.0, 0.1
HELP_SECONDS = 0.35


@dataclass(frozen=True)
class Room:
    """How far the hips may go down and up on each frame, and where they may go sideways."""

    down: Array
    up: Array
    sideways: Array
    #: Where they are moved anyway. Elsewhere they stay, unless a leg needs them.
    in_use: Array

    def is_fixed(self) -> Array:
        """Indexed [axis, frame]."""
        return np.array([~self.sideways, ~self.sideways, ~self.in_use | (self.down + self.up == 0)])

    def also_near(self, frames: Array, fps: float) -> "Room":
        return replace(self, in_use=self.in_use | (frames_from(frames) <= HELP_SECONDS * fps))

    def without_any(self) -> "Room":
        return Room(0 * self.down, 0 * self.up, 0 * self.up > 0, self.in_use)

    @property
    def axes(self) -> list[int]:
        return [0, 1] * bool(self.sideways.any()) + [2] * bool((self.down + self.up).any())


class Hips:
    """The hips' shift so far. Its unknowns come first, one for each axis that has room."""

    def __init__(self, room: Room, unknowns: Array) -> None:
        self.room, self.columns = room, {axis: at for at, axis in enumerate(room.axes)}
        self.shift = np.zeros((len(room.up), 3))
        self.shift[:, room.axes] = unknowns[: len(self.columns)].T

    def slopes(self, axis: int, track: LimbTrack) -> dict[int, float]:
        """How a point of that limb moves with the unknowns."""
        return {self.columns[axis]: 1.0} if axis in self.columns and track.hangs_from_hips else {}

    def quantities(self, fps: float, firmness: float) -> list[Quantity]:
        found, fixed = [], self.room.is_fixed()
        for axis, column in self.columns.items():
            each = Quantity(self.shift[:, axis], {column: 1.0}).smooth(COST, SECONDS * fps)
            each.near(VALUE, FROZEN * fixed[axis])
            if axis == 2:
                each.within(VALUE, 10 * firmness, -self.room.down, self.room.up)
            found.append(each)
        return found
