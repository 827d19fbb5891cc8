"""How the ground seems to move under a planted foot, by a wrong stride or a tracker's drift."""

import numpy as np

from ..motion.rotations import TINY, Array, length
from ..motion.signals import frames_in, path_of, running_max, smooth, velocity
from .tracks import LEVEL, LimbTrack, body_path, body_size, legs_of

# Speeds are in leg lengths a second.
AGREEING_SPEED = 0.2
LOW = 0.04
STRIDE_SHARES = (np.linspace(-1.5, 1.1, 53) + 1j * np.linspace(-0.3, 0.3, 7)[:, None]).ravel()
AS_COMPLEX = np.array([1, 1j, 0])
CARRIED_SHARE = 0.6
#: Hips that stay within this many leg lengths only sway.
SHORTEST_WAY = 1.2
MOST_SAMPLES = 4000


def _lowness(track: LimbTrack, fps: float) -> Array:
    """Near 1 where the foot is as low as it gets in that second, and staying there."""
    height = track.ball[:, 2] / track.size
    floor = -running_max(-height, frames_in(0.5, fps))
    moving = velocity(track.ball, frames_in(1 / 60, fps), fps) / track.size
    climb = moving[:, 2] / (0.6 + 0.3 * length(moving * LEVEL))
    return np.asarray(1 / (1 + ((height - floor) / LOW) ** 4) / (1 + climb**2))


def foot_samples(tracks: list[LimbTrack], fps: float) -> tuple[Array, Array, Array]:
    """For every foot and frame: its level velocity, the body's, and how likely it is planted."""
    radius, size = frames_in(1 / 40, fps), body_size(tracks)
    body = velocity(body_path(tracks), radius, fps) * LEVEL / size
    feet = [velocity(track.ball, radius, fps) * LEVEL / size for track in tracks]
    lowness = np.concatenate([_lowness(track, fps) for track in tracks])
    return np.concatenate(feet), np.tile(body, (len(tracks), 1)), lowness


def agreement(misses: Array, tolerance: Array | float) -> Array:
    return np.asarray(1 / (1 + (misses / tolerance) ** 2) ** 2)


def stride_error(tracks: list[LimbTrack], fps: float) -> Array:
    """The path along which planted feet are dragged when the body goes too far, or askew.

    It is the body's travel times a complex share, whose imaginary part is the drag to the side.
    """
    legs = legs_of(tracks)
    if not legs or length(np.ptp(body_path(legs) * LEVEL, axis=0)) < SHORTEST_WAY * body_size(legs):
        return np.zeros_like(tracks[0].ball)
    feet, body, lowness = foot_samples(legs, fps)
    some = slice(None, None, 1 + len(feet) // MOST_SAMPLES)
    feet, body = feet[some] @ AS_COMPLEX, body[some] @ AS_COMPLEX
    weights = lowness[some] * np.minimum(abs(body), 1.0)
    tolerance = AGREEING_SPEED + 0.05 * abs(body)
    votes = agreement(abs(feet - STRIDE_SHARES[:, None] * body), tolerance) @ weights
    share = STRIDE_SHARES[(votes * (1 - 0.2 * abs(STRIDE_SHARES))).argmax()]
    for _ in range(3):
        trust = weights * agreement(abs(feet - share * body), tolerance)
        # The added term holds the share at zero where the body hardly travels.
        share = trust @ (feet * body.conj()) / (trust @ (abs(body) ** 2 + 0.01) + TINY)
    path = body_path(legs) @ AS_COMPLEX
    # Feet that keep up with the body are skating, swimming or being carried.
    drag = (path - path[0]) * (share if share.real < CARRIED_SHARE else 0.0)
    return np.stack([drag.real, drag.imag, np.zeros(len(drag))], axis=1)


def wander(points: list[Array], planted: list[Array], fastest: float, fps: float) -> Array:
    """The slow path that all planted points share, such as a tracker's drift.

    One foot alone would explain away its own move, so it is no faster than `fastest`.
    """
    radius = frames_in(0.25, fps)
    steps, counts = np.zeros((len(points[0]) - 1, 3)), np.zeros(len(points[0]) - 1)
    for path, mask in zip(points, planted, strict=True):
        held = mask[1:] & mask[:-1]
        steps += np.diff(path, axis=0) * held[:, None]
        counts += held
    shared = smooth(steps, radius) / (smooth(counts, radius) + 0.05)[:, None]
    shared *= np.minimum(fastest / fps / (length(shared) + TINY), 1)[:, None]
    return path_of(shared)
