"""A way over the ground, with a heading: the body's, or that of a root."""

from dataclasses import dataclass

import numpy as np

from ..motion import fk, rotations
from ..motion.rotations import Array, length
from ..motion.signals import smooth, smooth_ends
from .tracks import LEVEL, UP

#: Smoothing over this many seconds each way takes out the sway of a slow walk.
STRIDE_SECONDS = 1.25
#: What is more than this, in leg lengths and in radians, is travel and not sway.
WIDEST_SWAY, WIDEST_TWIST = 0.13, np.radians(25)
BEARINGS = (
    "forward",
    "forward left",
    "left",
    "backward left",
    "backward",
    "backward right",
    "right",
    "forward right",
)


def yaw(angles: Array) -> Array:
    return rotations.from_rotation_vector(UP * np.asarray(angles)[..., None])


def headings(turns: Array, start: int = 0) -> Array:
    """How far something has turned about the vertical since the frame `start`, past 360° too."""
    change = rotations.multiply(turns, rotations.inverse(turns[start]))
    # Upside down, as in a roll, it has no heading.
    rows = np.flatnonzero(change[:, 0] ** 2 + change[:, 3] ** 2 > 0.4)
    angles = np.unwrap(2 * np.arctan2(change[rows, 3], change[rows, 0]))
    angles = np.interp(np.arange(len(turns)), rows, angles)
    return np.asarray(angles - angles[start])


def shortest_turn(angle: float) -> float:
    return float((angle + np.pi) % (2 * np.pi) - np.pi)


def bearing(direction: Array, facing: Array) -> str:
    """A direction over the ground, in the words of a figure that faces that way."""
    angle = np.arctan2(rotations.cross(facing, direction)[2], facing[:2] @ direction[:2])
    return BEARINGS[round(angle / (np.pi / 4)) % len(BEARINGS)]


@dataclass(frozen=True)
class Course:
    place: Array
    heading: Array

    @classmethod
    def of(cls, matrices: Array, start: int = 0) -> "Course":
        place, turn, _ = rotations.decompose(matrices)
        return cls(place, headings(turn, start))

    @classmethod
    def joined(cls, parts: list["Course"]) -> "Course":
        return cls(
            np.concatenate([x.place for x in parts]), np.concatenate([x.heading for x in parts])
        )

    def at(self, rows: Array | slice) -> "Course":
        return Course(self.place[rows], self.heading[rows])

    @property
    def matrices(self) -> Array:
        return rotations.compose(self.place, yaw(self.heading), np.ones(3))

    def since(self, row: int) -> Array:
        """The moves that take what stood by it on that frame along."""
        return np.asarray(self.matrices @ fk.inverted(self.at(slice(row, row + 1)).matrices))

    def seen(self, vectors: Array) -> Array:
        """Vectors as one who follows it sees them."""
        return rotations.rotate(yaw(-self.heading), vectors)

    def shifted(self, offset: Array) -> "Course":
        """By an offset that turns with it."""
        return Course(self.place + rotations.rotate(yaw(self.heading), offset), self.heading)

    def repeated(self, margin: int) -> "Course":
        """A loop, played on for so many frames before and after."""
        period = len(self.heading) - 1
        laps, rows = np.divmod(np.arange(-margin, period + margin + 1), period)
        moves = lap_moves(self.since(0)[-1], laps)
        turn = self.heading[-1] - self.heading[0]
        return Course(
            rotations.transform(moves, self.place[rows]), self.heading[rows] + laps * turn
        )

    def smoothed(self, radius: int, is_loop: bool) -> "Course":
        """A loop still loops, and any other course keeps its ends."""
        if not radius or len(self.heading) < 3:
            return self
        if is_loop:
            return self.repeated(radius).smoothed(radius, False).at(slice(radius, -radius))
        return Course(smooth_ends(self.place, radius), smooth_ends(self.heading, radius))

    def without_sway(self, fps: float, size: float, is_loop: bool) -> "Course":
        radius = round(STRIDE_SECONDS * fps)
        calm = self.smoothed(radius, is_loop)
        calm = Course(
            calm.place,
            self.heading - _limited((self.heading - calm.heading)[:, None], WIDEST_TWIST)[:, 0],
        )
        sway = calm.seen((self.place - calm.place) * LEVEL)
        # Smoothing cuts a curve's corner, which would leave the body standing to one side.
        sway = _limited(
            sway - (sway[1:].mean(axis=0) if is_loop else smooth(sway, radius)), WIDEST_SWAY * size
        )
        return Course(self.place, calm.heading).shifted(-sway)

    @property
    def reach(self) -> float:
        return float(length(np.ptp(self.place * LEVEL, axis=0)))

    @property
    def distance(self) -> float:
        """From its start to its end."""
        return float(length((self.place[-1] - self.place[0]) * LEVEL))

    @property
    def turn(self) -> float:
        return float(self.heading[-1] - self.heading[0])


def lap_moves(lap: Array, laps: Array) -> Array:
    """A loop's move over the ground, made so many times on each frame."""
    back, counts = fk.inverted(lap), range(laps[0], laps[-1] + 1)
    powers = [np.linalg.matrix_power(back if x < 0 else lap, abs(x)) for x in counts]
    return np.asarray(np.array(powers)[laps - laps[0]])


def _limited(vectors: Array, limit: float) -> Array:
    """Nearly unchanged while they are short."""
    return np.asarray(vectors / (1 + (length(vectors) / limit) ** 4)[:, None] ** 0.25)
