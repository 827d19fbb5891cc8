"""Close a loop's seam: bend a curve near its ends, so that they meet in value and in speed."""

from dataclasses import dataclass

import numpy as np

from ..motion import rotations
from ..motion.rotations import Array, length

#: On each side of the seam: the seconds over which a gap is closed, and a change of speed.
GAP_SECONDS, KINK_SECONDS = 2.0, 0.25
#: A closed seam is left alone unless the speed changes this many times more than next to it.
KINK = 1.5


@dataclass(frozen=True)
class Seam:
    """One bone's, within its parent. `seconds` start at zero."""

    seconds: Array
    #: Where the next lap's values are, from this lap's. They differ where the bone travels.
    lap: Array
    #: Whether to leave the speeds as they are.
    only_gaps: bool = False
    #: The share of the way that the last frame goes. The first goes the rest.
    end_share: float = 0.5

    @property
    def _lap_turn(self) -> Array:
        return rotations.decompose(self.lap)[1]

    def closed_points(self, points: Array, tolerance: float) -> Array:
        gap = rotations.transform(self.lap, points[0]) - points[-1]
        points = points + self._spread(gap, *self._ramps())
        across = np.r_[points[-3:], rotations.transform(self.lap, points[1:3])]
        return np.asarray(points + self._smoothing(across, length(gap), tolerance))

    def closed_turns(self, turns: Array, tolerance: float) -> Array:
        def turned(by: Array) -> Array:
            return rotations.multiply(rotations.from_rotation_vector(by), turns)

        def from_end(others: Array) -> Array:
            return rotations.to_rotation_vector(
                rotations.multiply(others, rotations.inverse(turns[-1]))
            )

        gap = from_end(rotations.multiply(self._lap_turn, turns[0]))
        turns = turned(self._spread(gap, *self._ramps()))
        across = from_end(np.r_[turns[-3:], rotations.multiply(self._lap_turn, turns[1:3])])
        return turned(self._smoothing(across, length(gap), tolerance))

    def _spread(self, change: Array, at_start: Array, at_end: Array) -> Array:
        before = rotations.rotate(rotations.inverse(self._lap_turn), change)
        return np.asarray(at_start[:, None] * before + at_end[:, None] * change)

    def _ramps(self) -> tuple[Array, Array]:
        """On a short clip, two even shares add up to a straight line."""
        width = min(GAP_SECONDS, self.seconds[-1])
        start, end = ((1 - x / width).clip(0) ** 2 for x in self._from_ends())
        return -start * (1 - self.end_share), end * self.end_share

    def _from_ends(self) -> tuple[Array, Array]:
        return self.seconds, self.seconds[-1] - self.seconds

    def _smoothing(self, across: Array, gap: Array, tolerance: float) -> Array:
        """`across` has five values with the seam in their middle."""
        steps = np.r_[np.diff(self.seconds[-3:]), np.diff(self.seconds[:3])]
        before, kink, after = np.diff(np.diff(across, axis=0) / steps[:, None], axis=0)
        usual = KINK * max(length(before), length(after)) + tolerance / steps.max()
        if self.only_gaps or (gap <= tolerance and length(kink) <= usual):
            return np.zeros((len(self.seconds), 3))
        # The seam may keep as much of a change as both of its neighbours have.
        natural = np.median([np.zeros(3), before, after], axis=0)
        width = min(max(KINK_SECONDS, 3 * steps.max()), self.seconds[-1] / 2)
        start, end = (x * (1 - x / width).clip(0) ** 2 for x in self._from_ends())
        start, end = 2 * (1 - self.end_share) * start, 2 * self.end_share * end
        slope = start[1] / steps[2] + end[-2] / steps[1]
        return self._spread((natural - kink) / max(slope, 0.25), start, end)
