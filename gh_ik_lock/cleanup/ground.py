"""How the ground seems to move under a planted foot, because of a wrong stride or a treadmill."""

import numpy as np

from ..motion.rotations import TINY, Array, length
from .signals import frames_in, running_max, smooth, velocity
from .tracks import LEVEL, LimbTrack, body_path, body_size

# Speeds are in leg lengths a second.
AGREEING_SPEED = 0.2
SLOWEST_TREADMILL = 0.25
SHORTEST_CYCLE_SECONDS = 0.3
LOW = 0.04
STRIDE_SHARES = (np.linspace(-1.5, 1.1, 53) + 1j * np.linspace(-0.3, 0.3, 7)[:, None]).ravel()
AS_COMPLEX = np.array([1, 1j, 0])
CARRIED_SHARE = 0.6
MOST_SAMPLES = 4000


def _lowness(track: LimbTrack, fps: float) -> Array:
    """Near 1 where the foot is as low as it gets in that second, and staying there."""
    height = track.ball[:, 2] / track.size
    floor = -running_max(-height, frames_in(0.5, fps))
    moving = velocity(track.ball, frames_in(1 / 60, fps), fps) / track.size
    climb = moving[:, 2] / (0.6 + 0.3 * length(moving * LEVEL))
    return np.asarray(1 / (1 + ((height - floor) / LOW) ** 4) / (1 + climb**2))


def _foot_samples(tracks: list[LimbTrack], fps: float) -> tuple[Array, Array, Array]:
    """For every foot and frame: its level velocity, the body's, and how likely it is planted."""
    radius, size = frames_in(1 / 40, fps), body_size(tracks)
    body = velocity(body_path(tracks), radius, fps) * LEVEL / size
    feet = [velocity(track.ball, radius, fps) * LEVEL / size for track in tracks]
    lowness = np.concatenate([_lowness(track, fps) for track in tracks])
    return np.concatenate(feet), np.tile(body, (len(tracks), 1)), lowness


def _agreement(misses: Array, tolerance: Array | float) -> Array:
    return np.asarray(1 / (1 + (misses / tolerance) ** 2) ** 2)


def treadmill_velocity(tracks: list[LimbTrack], fps: float) -> Array | None:
    """The ground's velocity if the clip walks on the spot, in units a second."""
    legs = [track for track in tracks if track.is_leg]
    if not legs or len(legs[0].ball) < SHORTEST_CYCLE_SECONDS * fps:
        return None
    size, path = body_size(legs), body_path(legs) * LEVEL
    if length(np.ptp(path, axis=0)) > size:
        return None
    feet, _, lowness = _foot_samples(legs, fps)
    # Low feet go one way on a treadmill. Anywhere else they stand, or go to and fro.
    ground = np.average(feet, axis=0, weights=lowness)
    for _ in range(8):
        weights = lowness * _agreement(length(feet - ground), AGREEING_SPEED + 1.2 * length(ground))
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
    return np.asarray(np.average(feet, axis=0, weights=lowness * (along > 0.3)) * size)


def stride_error(tracks: list[LimbTrack], fps: float) -> Array:
    """The path along which planted feet are dragged when the body goes too far, or askew.

    It is the body's travel times a complex share, whose imaginary part is the drag to the side.
    """
    legs = [track for track in tracks if track.is_leg]
    if not legs:
        return np.zeros_like(tracks[0].ball)
    feet, body, lowness = _foot_samples(legs, fps)
    some = slice(None, None, 1 + len(feet) // MOST_SAMPLES)
    feet, body = feet[some] @ AS_COMPLEX, body[some] @ AS_COMPLEX
    weights = lowness[some] * np.minimum(abs(body), 1.0)
    tolerance = AGREEING_SPEED + 0.05 * abs(body)
    votes = _agreement(abs(feet - STRIDE_SHARES[:, None] * body), tolerance) @ weights
    share = STRIDE_SHARES[(votes * (1 - 0.2 * abs(STRIDE_SHARES))).argmax()]
    for _ in range(3):
        trust = weights * _agreement(abs(feet - share * body), tolerance)
        # The added term holds the share at zero where the body hardly travels.
        share = trust @ (feet * body.conj()) / (trust @ (abs(body) ** 2 + 0.01) + TINY)
    path = body_path(legs) @ AS_COMPLEX
    # Feet that keep up with the body are skating, swimming or being carried.
    drag = (path - path[0]) * (share if share.real < CARRIED_SHARE else 0.0)
    return np.stack([drag.real, drag.imag, np.zeros(len(drag))], axis=1)


def wander(points: list[Array], planted: list[Array], fps: float) -> Array:
    """The slow path that all planted points share, such as a tracker's drift."""
    radius = frames_in(0.25, fps)
    steps, counts = np.zeros((len(points[0]) - 1, 3)), np.zeros(len(points[0]) - 1)
    for path, mask in zip(points, planted, strict=True):
        held = mask[1:] & mask[:-1]
        steps += np.diff(path, axis=0) * held[:, None]
        counts += held
    shared = smooth(steps, radius) / (smooth(counts, radius) + 0.05)[:, None]
    return np.concatenate([np.zeros((1, 3)), np.cumsum(shared, axis=0)])
