"""How the ground seems to move under a walker: by a wrong stride, or as a treadmill does."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..motion.arrays import Numbers, PerFrame, Vectors
from ..motion.rotations import TINY, dot, eased, length
from ..motion.signals import frames_in, running_max, smooth, velocity
from .tracks import LEVEL, Figure, bearers_of, body_path, body_size, joint_levels, legs_of

# Lengths are in leg lengths, and speeds in leg lengths a second.
LOW = 0.04
#: The ground's speed is steady for about a step, and a walk shows within a slow stride.
STEP_SECONDS, WALK_SECONDS = 0.6, 3.5
AGREEING_SPEED, ROUNDS = 0.1, 8
#: The shares of the feet's slide that a wrong path accounts for: by chance, and plainly.
ACCOUNTS = 0.08, 0.2
#: A walk covers this many times the swing of its feet. A lunge or a fall covers it once at most.
STRIDES = 1.05, 1.3
SHORTEST_SWING = 0.1
#: On the spot, the hips keep up with less than this share of the ground.
ON_THE_SPOT, SLOWEST = 0.25, 0.2
#: A treadmill that varies by less than this share has one speed.
STEADY = 0.3
#: Feet that stray from it by this share of its speed turn or tread, and a shorter way is a lunge.
STRAYING, SHORTEST_WAY, TOGETHER = 0.75, 0.55, 0.25


@dataclass(frozen=True)
class GroundMotion:
    #: On each frame, in units a second: the ground's velocity, and a walker's over the ground.
    drag: Vectors
    pace: Vectors
    #: From 0 to 1. Only steps show the ground, so it stands still where there are none.
    walks: PerFrame
    is_treadmill: bool
    #: From 0 to 1: it gets there in steps, and not in one leap or fall.
    in_steps: float = 1.0

    @property
    def is_steady(self) -> bool:
        return _is_steady(self.drag)


def _is_steady(drag: Vectors) -> bool:
    mean = drag.mean(axis=0)
    return bool(np.quantile(length(drag - mean), 0.8) < STEADY * length(mean))


def ground_motion(figure: Figure, fps: float) -> GroundMotion:
    limbs = bearers_of(figure.limbs)
    count, size = len(figure.hips), body_size(figure.limbs)
    if not limbs:
        return GroundMotion(np.zeros((count, 3)), np.zeros((count, 3)), np.zeros(count), False)
    radius, hips = frames_in(STEP_SECONDS, fps), body_path(legs_of(limbs) or limbs) * LEVEL / size
    heights = np.array([x.heights.min(axis=1) for x in limbs]) / size
    if not all(x.sole.is_known for x in limbs):
        heights -= joint_levels(heights, [x.is_leg for x in limbs])
    if figure.floor is not None and figure.floor / size - LOW < np.median(heights.max(axis=0)):
        # A foot that is under the floor bears no more than one that is on it.
        heights = np.maximum(heights, figure.floor / size)
    above = heights + running_max(-heights.min(axis=0), radius)
    rows = np.arange(count - 1)
    feet = np.array([np.diff(x.touches, axis=0)[rows, x.heights[1:].argmin(axis=1)] for x in limbs])
    feet *= LEVEL * fps / size
    climbs = np.diff(heights) * fps / (0.6 + 0.3 * length(feet))
    low = 1 / (1 + ((above[:, 1:] + above[:, :-1]) / (2 * LOW)) ** 4) / (1 + climbs**2)

    drag, weights = _agreed(feet, low, radius)

    body = smooth(velocity(hips, 1, fps), radius)
    way = hips - np.cumsum(drag, axis=0) / fps
    swings = [(x.ball - x.hip) * LEVEL / size for x in limbs]
    walks = _walking(way, swings, fps)
    gone, passed = length(np.ptp(hips, axis=0)), length(drag) * walks
    strays = np.average(length(feet - drag[1:]), weights=weights) / (passed.mean() + TINY)
    is_long = count > WALK_SECONDS * fps
    is_treadmill = (
        gone < min(1.0, ON_THE_SPOT * passed.sum() / fps)
        and passed.mean() > SLOWEST
        and np.ptp(figure.hips[:, 2]) < size
        and (strays < STRAYING if _is_steady(drag) else strays < STRAYING / 2 and is_long)
    )
    if not is_treadmill:
        walks *= eased(gone / SHORTEST_WAY - 1)
        drag = _of_a_wrong_path(feet, low * (walks[1:] + TINY), hips, fps)
    drag *= walks[:, None]
    in_steps = 1.0 if is_treadmill else float(eased(gone * _in_turn(swings) / SHORTEST_WAY - 1))
    pace = (body - drag) * walks[:, None]
    return GroundMotion(drag * size, pace * size, walks, bool(is_treadmill), in_steps)


def _agreed(feet: Vectors, low: Numbers, radius: int) -> tuple[Vectors, Numbers]:
    """The weighted median of velocities [limb, step], and the weights that they had in it.

    Low feet agree on the ground for longer than a swing passes them.
    """
    weights = low
    for _ in range(ROUNDS):
        total = smooth(weights.sum(axis=0), radius, "constant")[:, None] + TINY
        drag = smooth((weights[..., None] * feet).sum(axis=0), radius, "constant") / total
        weights = low / (length(feet - drag) + AGREEING_SPEED)
    return np.r_[drag[:1], drag], weights


def _of_a_wrong_path(feet: Vectors, low: Numbers, hips: Vectors, fps: float) -> Vectors:
    """A wrong stride is a share of the body's own way. What is left is a slow wander."""
    own, share = velocity(hips, frames_in(1 / 30, fps), fps), 0.0
    for _ in range(ROUNDS):
        weights = low / (length(feet - share * own[1:]) + AGREEING_SPEED)
        share = (weights * dot(feet, own[1:])).sum() / ((weights * dot(own, own)[1:]).sum() + TINY)
    wander = _agreed(feet - share * own[1:], low, frames_in(STEP_SECONDS, fps))[0]
    usual = AGREEING_SPEED + 2 * np.median(length(wander))
    drag = share * own + wander * (usual / length(wander).clip(usual))[:, None]
    # A dancer's feet slide too, but no one move of the ground accounts for that.
    before, after = (
        np.average(x, weights=low / (x + AGREEING_SPEED))
        for x in (length(feet), length(feet - drag[1:]))
    )
    return np.asarray(drag * eased((1 - after / (before + TINY) - ACCOUNTS[0]) / np.ptp(ACCOUNTS)))


def _walking(way: Vectors, swings: list[Vectors], fps: float) -> PerFrame:
    every = frames_in(0.05, fps)
    rows = np.unique(np.r_[0 : len(way) : every, len(way) - 1])
    width = min(frames_in(WALK_SECONDS, fps / every), len(rows) - 1)
    windows = np.lib.stride_tricks.sliding_window_view(np.array(swings)[:, rows], width + 1, 1)
    swing = length(np.ptp(windows, axis=-1)).max(axis=0).clip(SHORTEST_SWING)
    strides = length(way[rows[width:]] - way[rows[:-width]]) / swing
    # Each window speaks for all of its frames.
    best = np.lib.stride_tricks.sliding_window_view(np.pad(strides, width), width + 1).max(axis=1)
    shares = eased((np.interp(range(len(way)), rows, best) - STRIDES[0]) / np.ptp(STRIDES))
    return smooth(shares, frames_in(STEP_SECONDS / 2, fps))


def _in_turn(swings: list[Vectors]) -> float:
    """1 for feet that pass each other. Feet that go together must go far to be more than a leap."""
    apart = (length(np.ptp(one - other, axis=0)) for one, other in combinations(swings, 2))
    widest = max(length(np.ptp(x, axis=0)) for x in swings) + TINY
    return float(np.clip(max(apart, default=widest) / widest, TOGETHER, 1))
