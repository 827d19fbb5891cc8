"""A loop's seam: whether a clip has one, and how to bend a curve so that its ends meet."""

from dataclasses import dataclass

import numpy as np

from ..motion import rotations
from ..motion.rotations import Array, eased, length

#: The seconds over which a gap is closed, and on each side of the seam a change of speed.
GAP_SECONDS, KINK_SECONDS = 3.0, 0.25
#: In leg lengths: ends that are nearer are those of a cycle, and ends that are further are not.
NARROW_SEAM, WIDEST_SEAM = 0.05, 0.5


def comes_back(joints: Array, gap: float, size: float) -> bool:
    """Whether a clip is a cycle: its pose returns more than half the way to its first.

    `joints` are seen from the hips, and indexed [frame, joint, axis].
    """
    furthest = length(joints - joints[0]).max()
    return bool(gap < np.clip(furthest / 2, NARROW_SEAM * size, WIDEST_SEAM * size))


@dataclass(frozen=True)
class Seam:
    """One bone's, within its parent. `seconds` start at zero."""

    seconds: Array
    #: Where the next lap's values are, from this lap's. They differ where the bone travels.
    lap: Array
    #: Whether to leave the speeds as they are.
    only_gaps: bool = False
    #: Under a lock: the share of the way that the last frame goes. The first goes the rest.
    #: Without one the first pose stays, as another clip may end on it.
    end_share: float | None = None
    #: Below 1, it closes over that share of the frames, and evens out the speed that much less.
    reach: float = 1.0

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
        """They add no change of speed at the seam. A short clip drifts evenly all the way."""
        whole = self.seconds[-1]
        width = min(GAP_SECONDS, whole) * self.reach
        start, end = (
            1 - x / whole if whole <= width else eased(1 - x / width) for x in self._from_ends()
        )
        share = 1.0 if self.end_share is None else self.end_share
        return -start * (1 - share), end * share

    def _from_ends(self) -> tuple[Array, Array]:
        return self.seconds, self.seconds[-1] - self.seconds

    def _smoothing(self, across: Array, gap: Array, tolerance: float) -> Array:
        """Evens out the speed. `across` has five values with the seam in their middle."""
        if self.only_gaps or gap <= tolerance:
            return np.zeros((len(self.seconds), 3))
        steps = np.r_[np.diff(self.seconds[-3:]), np.diff(self.seconds[:3])]
        before, kink, after = np.diff(np.diff(across, axis=0) / steps[:, None], axis=0)
        # The seam may keep as much of a change as both of its neighbours have.
        natural = np.median([np.zeros(3), before, after], axis=0)
        width = min(max(KINK_SECONDS, 3 * steps.max()), self.seconds[-1] / 2)
        start, end = (x * (1 - x / width).clip(0) ** 2 for x in self._from_ends())
        if self.end_share is not None:
            start, end = 2 * (1 - self.end_share) * start, 2 * self.end_share * end
        slope = start[1] / steps[2] + end[-2] / steps[1]
        change = self._spread((natural - kink) / max(slope, 0.25), start, end)
        # A change of speed that is far larger than the gap is meant, like that of a footfall.
        most = self.reach * gap / 2
        return np.asarray(change * most / max(length(change).max(), most))
