"""A clip that walks on the spot: how fast its ground moves, and which feet go with that."""

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array, length, unit
from ..motion.signals import both_ends, step_speed
from .drift import AGREEING_SPEED, agreement, foot_samples
from .tracks import LEVEL, LimbTrack, body_path, body_size, legs_of

# Lengths are in leg lengths, and speeds in leg lengths a second.
SLOWEST_TREADMILL = 0.25
SHORTEST_CYCLE_SECONDS = 0.3
LOW, TOUCHING = 0.06, 0.015
#: A foot that never gets nearer than this to the lowest one does not walk.
HIGHEST_PAW = 0.3
#: A foot that is this far above another is in the air.
PASSING = 0.2
#: A cycle made by hand keeps to one speed only by this share of it.
ROUGHLY = 0.6
#: Right on the floor, a foot may fall behind the belt by this share, or be any faster.
BARELY = 0.8
LONGEST_SLIP = 0.25
#: As a share of how far the feet swing.
SHORTEST_LAP = 0.8
#: Hips that turn further than this do not keep one heading.
SPIN = np.radians(270)


def treadmill_velocity(tracks: list[LimbTrack], fps: float) -> Array | None:
    """The ground's velocity if the clip walks on the spot, in units a second."""
    legs = legs_of(tracks)
    if not legs or len(legs[0].ball) < SHORTEST_CYCLE_SECONDS * fps:
        return None
    size, path = body_size(legs), body_path(legs) * LEVEL
    across = legs[0].hip - legs[-1].hip
    spins = np.ptp(np.unwrap(np.arctan2(across[:, 1], across[:, 0]))) > SPIN
    if spins or length(np.ptp(path, axis=0)) > size:
        return None
    feet, _, lowness = foot_samples(legs, fps)
    lowness = lowness * ~_passes_over(legs).ravel()
    # Low feet go one way on a treadmill. Anywhere else they stand, or go to and fro.
    ground = np.average(feet, axis=0, weights=lowness)
    for _ in range(8):
        weights = lowness * agreement(length(feet - ground), AGREEING_SPEED + 1.2 * length(ground))
        ground = np.average(feet, axis=0, weights=weights)
    speed = length(ground)
    travel = length(path[-1] - path[0]) / size * fps / (len(path) - 1)
    feet_return = length(feet.mean(axis=0)) < 0.4 * speed
    if speed < SLOWEST_TREADMILL or travel > 0.2 * speed or not feet_return:
        return None
    along = feet @ ground / speed**2
    carried = np.average(along > 0.3, weights=lowness)
    if carried < 0.55:
        return None
    velocity = _as_its_steps_show(
        legs, np.average(feet, axis=0, weights=lowness * (along > 0.3)) * size, fps
    )
    return None if _only_lunges(legs, velocity * (len(path) - 1) / fps) else velocity


def _passes_over(legs: list[LimbTrack]) -> Array:
    """Where a foot is well above another. In a long leap it gets no lower than that for a while."""
    heights = np.array([(leg.ball[:, 2] - leg.ball[:, 2].min()) / leg.size for leg in legs])
    return np.asarray(heights - heights.min(axis=0) > PASSING)


def _only_lunges(legs: list[LimbTrack], way: Array) -> bool:
    """In a whole cycle, the ground goes by at least as far as the feet swing."""
    is_closed = all(length(leg.ball[-1] - leg.ball[0]) < LOW * leg.size for leg in legs)
    swing = np.mean([np.ptp(leg.ball @ unit(way)) for leg in legs])
    return is_closed and bool(length(way) < SHORTEST_LAP * swing)


def carried_by_belt(walked: list[LimbTrack], belt: Array, fps: float, sensitivity: float) -> Array:
    """Where each foot is low and goes with the belt, whose motion is taken out of the tracks."""
    size, lowest = body_size(walked), min(leg.ball[:, 2].min() for leg in walked)
    speed = float(length(belt))
    found = np.zeros((len(walked), len(walked[0].ball)), dtype=bool)
    for own, leg in zip(found, walked, strict=True):
        slip, height = step_speed(leg.ball * LEVEL, 1, fps), leg.ball[:, 2]
        floor = min(height.min(), lowest + HIGHEST_PAW * size)
        is_low = height < floor + LOW * sensitivity * size
        steps = np.diff(leg.ball, axis=0) @ belt * fps / speed**2
        lag = np.minimum(np.r_[np.inf, -steps], np.r_[-steps, np.inf])
        is_dragged = (height < floor + TOUCHING * size) & (lag < BARELY * sensitivity)
        for run in true_runs(is_dragged | (is_low & (slip < ROUGHLY * sensitivity * speed))):
            rows = list(range(run.start, run.stop))
            while length(np.ptp(leg.ball[rows] * LEVEL, axis=0)) > LONGEST_SLIP * size:
                rows.pop(0 if slip[rows[0]] > slip[rows[-1]] else -1)
            own[rows] = True
    return found


def _as_its_steps_show(legs: list[LimbTrack], velocity: Array, fps: float) -> Array:
    seconds = np.arange(len(legs[0].ball))[:, None] / fps
    steps = np.array([np.diff(leg.ball * LEVEL, axis=0) * fps for leg in legs])
    for _ in range(3):
        walked = [leg.moved(-velocity * seconds) for leg in legs]
        carried = carried_by_belt(walked, velocity, fps, 1.0)
        if len(speeds := steps[np.array([both_ends(each) for each in carried])]):
            strays = length(speeds - np.median(speeds, axis=0))
            velocity = speeds[strays <= 3 * np.median(strays)].mean(axis=0)
    return np.asarray(velocity)
