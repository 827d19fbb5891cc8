"""Find the best whole cycle of a take. Lengths are in leg lengths.

Two frames make a seam. It is good if they are alike, and so are the frames around them, as against
how far the motion gets from them in between.
"""

import numpy as np

from ..motion import rotations
from ..motion.rotations import Array
from ..motion.signals import frames_in, running_max, smooth
from .course import Course, yaw
from .tracks import LEVEL

#: The search is made at about this rate, and its result refined at the take's own.
SEARCH_RATE = 30
#: In a short take, a cycle may be as long as that.
SHORTEST_SECONDS, LONGEST_SECONDS = 0.25, 8.0
#: A difference in speed counts as the distance that it makes in this time.
SPEED_SECONDS = 0.08
#: A foot that is down on one frame and up on the other counts as this far off.
FOOT_DOWN = 0.1
#: A foot is up once it is this far above its lowest within a second.
LIFTED = 0.08
#: As shares of how far a cycle gets from its first frame: the gap at its seam, and how far it is
#: away on average. A wait with one gesture in it is no cycle.
WIDEST_MISMATCH, LEAST_AWAY = 0.3, 0.4
MOST_UNLIKE = 0.6
#: How far a foot leads in a step, at least; and the seconds of two steps, at most.
STEP, SLOWEST_STRIDE = 0.2, 2.0
#: The gap itself. It must be narrower where the cycle is not seen to repeat.
WIDEST_GAP, WIDEST_LONE_GAP = 0.2, 0.15
#: Less motion than this is none. And it is added to a mismatch, so that a stride wins over a sway.
STILL, NOISE = 0.002, 0.02
#: For each radian that a cycle turns, and for not being seen to repeat.
TURN_COST, LONE_COST = 0.2, 2.0


def best_cycle(joints: Array, feet: Array, body: Course, fps: float) -> tuple[int, int] | None:
    """Its first row, and the first of the next lap. Points are [frame, joint, axis], with Z up."""
    step = max(1, int(fps / SEARCH_RATE + 0.01))
    features = _features(joints, feet, body, fps)
    # The last frame takes part, for a take may be just one cycle.
    rows = np.r_[np.arange(0, len(features) - 1, step), len(features) - 1]
    found = _search(features[rows], _lead(feet, body)[rows], body.heading[rows], fps / step)
    if found is None:
        return None
    first, last = (
        np.arange(max(0, x - step + 1), min(len(features), x + step)) for x in rows[list(found)]
    )
    gaps = np.linalg.norm(features[first, None] - features[last], axis=2)
    row, column = np.unravel_index(gaps.argmin(), gaps.shape)
    return int(first[row]), int(last[column])


def _features(joints: Array, feet: Array, body: Course, fps: float) -> Array:
    """For each frame: the pose and its speed as the body sees them, and which feet are down."""
    back, second = yaw(-body.heading)[:, None], frames_in(1, fps)
    lowest = -running_max(-feet[:, :, 2].min(axis=1), second)
    # On stairs the floor rises, so it is the feet that heights are measured from.
    origin = body.place * LEVEL + np.outer(feet[:, :, 2].mean(axis=1), 1 - LEVEL)
    pose = rotations.rotate(back, joints - origin[:, None])
    calm = smooth(np.gradient(joints, axis=0).reshape(len(joints), -1), round(fps / 60))
    speed = rotations.rotate(back, calm.reshape(joints.shape)) * fps * SPEED_SECONDS
    if np.abs(pose[-1] - pose[0]).max() < STILL:
        # A closed loop has no ends, at which a speed would be known from one side only.
        speed[[0, -1]] = speed[[0, -1]].mean(axis=0)
    down = 1 - rotations.eased((feet[:, :, 2] - lowest[:, None]) / LIFTED)
    parts = pose, speed, down * FOOT_DOWN
    features = np.column_stack([x.reshape(len(x), -1) / np.sqrt(x.shape[1]) for x in parts])
    return np.asarray(features - features.mean(axis=0), np.float32)


def _lead(feet: Array, body: Course) -> Array:
    """How far the first foot is ahead of the last, along the line on which the two swing."""
    apart = rotations.rotate(yaw(-body.heading), feet[:, 0] - feet[:, -1])[:, :2]
    apart -= np.median(apart, axis=0)
    return np.asarray(apart @ np.linalg.eigh(apart.T @ apart)[1][:, -1])


def _search(features: Array, lead: Array, heading: Array, fps: float) -> tuple[int, int] | None:
    """Goes through the lengths. Each start is taken at its first return, so as one cycle."""
    count, shortest = len(features), max(3, frames_in(SHORTEST_SECONDS, fps))
    is_back, has_returned = np.zeros((2, count), bool)
    # For each start: the mismatch, the cost and the length of its best cycle.
    mismatches, costs = np.full(count, WIDEST_MISMATCH), np.full(count, np.inf)
    lengths, laps = np.zeros(count, int), _Laps(features, lead)
    longest = frames_in(LONGEST_SECONDS, fps)
    for lag in range(1, count if count < 3 * longest else longest):
        laps.lengthen()
        mismatch = laps.gaps / np.maximum(laps.reach, STILL)
        has_returned[:-lag] |= is_back[:-lag] & (mismatch > 2 * WIDEST_MISMATCH)
        is_open = (laps.reach > STILL) & ~has_returned[:-lag] & (lag >= shortest)
        own = np.flatnonzero(is_open & (mismatch < mismatches[:-lag]))
        gaps, reach, around = laps.gaps[own], laps.reach[own], laps.unlikeness(own)
        is_alike, fills_take = around < MOST_UNLIKE, count - lag < lag / 2
        is_back[own] |= is_alike
        is_repeated = is_alike & (gaps < WIDEST_GAP) & (not fills_take)
        is_stride = laps.leads[:, own].all(axis=0) & (lag < SLOWEST_STRIDE * fps)
        is_cycle = is_repeated | ((gaps < WIDEST_LONE_GAP) & (is_stride | (is_alike & fills_take)))
        is_cycle &= laps.away[own] > LEAST_AWAY * lag * reach
        turn = np.abs(heading[own + lag] - heading[own])
        cost = mismatch[own] + around + NOISE / reach + TURN_COST * turn + LONE_COST * ~is_repeated
        own = own[is_cycle]
        costs[own], mismatches[own], lengths[own] = cost[is_cycle], mismatch[own], lag
    first = int(costs.argmin())
    return (first, first + int(lengths[first])) if lengths[first] else None


class _Laps:
    """All stretches of one length, by their first frame. It grows by a frame at a time."""

    def __init__(self, features: Array, lead: Array) -> None:
        self._features, self._lead, self.lag = features, lead, 0
        self._squares = np.einsum("ij,ij->i", features, features)
        #: The distances from its first frame: to its last, the largest, and their sum.
        self.gaps, self.reach, self.away = np.zeros((3, len(features)))
        #: Whether the first foot leads at some time, and whether the last does.
        self.leads = np.zeros((2, len(features)), bool)
        #: The sums of the squared distances to its last frame, and between any two of its frames.
        self._to_last, self._between = np.zeros((2, len(features)))

    def lengthen(self) -> None:
        self.lag = lag = self.lag + 1
        products = np.einsum("ij,ij->i", self._features[lag:], self._features[:-lag])
        squares = (self._squares[lag:] + self._squares[:-lag] - 2 * products).clip(0)
        self.gaps = np.sqrt(squares)
        self.reach = np.maximum(self.reach[:-1], self.gaps)
        self.away = self.away[:-1] + self.gaps
        self.leads = self.leads[:, :-1] | [self._lead[lag:] > STEP, self._lead[lag:] < -STEP]
        self._to_last = self._to_last[1:] + squares
        self._between = self._between[:-1] + self._to_last

    def unlikeness(self, starts: Array) -> Array:
        """Of the motion round a stretch's two ends. It is 1 if the two have nothing in common."""
        half, sums = self.lag // 2, np.r_[0, np.cumsum(self.gaps**2, dtype=float)]
        low, high = (starts - half).clip(0), (starts + half + 1).clip(max=len(self.gaps))
        spread = 2 * self._between[starts] / (self.lag + 1) ** 2
        return np.asarray(np.sqrt((sums[high] - sums[low]) / (high - low) / spread))
