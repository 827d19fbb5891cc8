"""Which feet bear the body. Height and the other feet tell that where speed alone does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array, length
from ..motion.signals import frames_in, running_max, step_speed, velocity
from .tracks import LEVEL, LimbTrack, body_path, body_size, joint_levels

# Lengths are in leg lengths, and speeds in leg lengths a second.
FLOOR_SECONDS = 0.4
LOW, TOUCHING = 0.06, 0.04
#: In capture, the supporting foot is slower than this for a quarter of the time at least.
ROUGH = 0.17
#: Where it is never slower than this, nothing stands.
SKATING = 0.9
#: Of that speed: how fast a planted foot may be, and in seconds, how far it may be off the floor.
ROUGH_SPEEDS, ROUGH_SECONDS = 3.5, 0.25
#: A foot that is not much slower than a swinging one is skating, or being carried.
OF_A_SWING = 0.4
SOLE_SUPPORT = 1.6
HURRYING, OF_THE_PACE = 0.8, 0.6


@dataclass(frozen=True)
class Support:
    """The legs of a clip. `grounds` are guesses at the ground's path."""

    legs: list[LimbTrack]
    grounds: list[Array]
    fps: float
    #: How much a move along each axis counts.
    axes: Array

    @cached_property
    def speeds(self) -> Array:
        """Each ball's speed over the ground, indexed [leg, frame]."""
        window = frames_in(1 / 30, self.fps)
        speeds = [
            [step_speed((leg.ball - ground) * self.axes, window, self.fps) for leg in self.legs]
            for ground in self.grounds
        ]
        return np.asarray(np.min(speeds, axis=0) / body_size(self.legs))

    @cached_property
    def heights(self) -> Array:
        """Each ball over the lowest that any gets at about that time."""
        heights = np.array([leg.ball[:, 2] for leg in self.legs]) / body_size(self.legs)
        heights -= joint_levels(heights)
        radius = frames_in(FLOOR_SECONDS, self.fps)
        return np.asarray(heights + running_max(-heights.min(axis=0), radius))

    def calm_speed(self) -> float:
        """How fast the supporting foot moves even in its better moments."""
        return float(np.quantile(self.speeds.min(axis=0)[self.heights.min(axis=0) < LOW], 0.25))

    def bearing(self, roughness: float, sensitivity: float) -> Array:
        """On rough motion: the feet that are low and slow for this clip, or the only support."""
        swing = float(np.quantile(self.speeds.max(axis=0), 0.9))
        limit = sensitivity * min(ROUGH_SPEEDS * roughness, 2 * SKATING, OF_A_SWING * swing)
        speeds = np.where(self.heights < LOW + ROUGH_SECONDS * roughness, self.speeds, np.inf)
        is_slowest = (speeds == speeds.min(axis=0)) & (speeds < SOLE_SUPPORT * limit)
        return np.asarray((speeds < limit) | is_slowest)

    def touchdowns(self, planted: Array, sensitivity: float) -> Array:
        """The steps of a run that are too brief, or too hurried, for the foot ever to stand."""
        path = (body_path(self.legs) - self.grounds[-1]) * LEVEL / body_size(self.legs)
        pace = length(velocity(path, frames_in(FLOOR_SECONDS / 2, self.fps), self.fps))
        is_slow = (self.speeds < OF_THE_PACE * sensitivity * pace) & (pace > HURRYING)
        found = np.zeros_like(planted)
        for leg, (speed, height) in enumerate(zip(self.speeds, self.heights, strict=True)):
            for run in true_runs(is_slow[leg] & (height < TOUCHING * sensitivity)):
                around = slice(max(run.start - 1, 0), run.stop + 1)
                is_needed = (planted[:, run].sum(axis=0) < len(planted) / 2).any()
                if is_needed and not planted[leg, around].any():
                    found[leg, _slowest_part(speed, run, pace)] = True
        return found


def _slowest_part(speed: Array, run: slice, pace: Array) -> slice:
    rows = np.flatnonzero(speed[run] <= speed[run].min() + 0.1 * pace[run])
    return slice(run.start + int(rows[0]), run.start + int(rows[-1]) + 1)
