"""The foot's own axes, and the bend that keeps its toe out of the ground."""

import numpy as np

from ..motion.rotations import (
    IDENTITY,
    TINY,
    Array,
    cross,
    dot,
    from_rotation_vector,
    length,
    multiply,
    rotate,
    unit,
)
from .signals import frames_in, smooth_cover
from .tracks import UP, LimbTrack

TOE_SECONDS = 0.035
#: In leg lengths. A tip that is no deeper is left as it is.
SLIGHTLY_SUNK = 0.003
#: A toe that points further down and back than this lies on its top, and bends the other way.
UPSIDE_DOWN = np.radians(-115)
MOST_BEND = np.radians(80)
ON_ITS_SIDE = 0.6


def across_foot(track: LimbTrack, heel: Array) -> Array:
    """The axis about which the foot turns to lift its heel; zero without a ball."""
    back = track.on_foot(heel)
    across = cross(track.ankle - back, track.ball - back)
    if not track.has_ball:
        return np.zeros_like(across)
    if length(across[0]) > 1e-4 * track.size**2:
        return unit(across)
    # The ankle is as low as the ball, so the foot shows no sole.
    return unit(cross(UP, track.ball - track.ankle))


def toe_bend(track: LimbTrack, heel: Array, lowest: Array, fps: float) -> Array:
    """The turn of the toe about the ball that keeps its tip that high."""
    bend = np.tile(IDENTITY, (len(lowest), 1))
    if track.tip is None:
        return bend
    room = track.ball[:, 2] - lowest + SLIGHTLY_SUNK * track.size
    # About its hinge first. A foot on its side, or the easing, can leave some to lift straight up.
    for hinge, seconds in ((-across_foot(track, heel), TOE_SECONDS), (None, TOE_SECONDS / 2)):
        toe = rotate(bend, track.tip - track.ball)
        axis = unit(cross(toe, UP)) if hinge is None else hinge
        up, down = (smooth_cover(x, frames_in(seconds, fps)) for x in _needed(toe, axis, room))
        bend = multiply(from_rotation_vector(axis * (up - down)[:, None]), bend)
    return bend


def _needed(toe: Array, axis: Array, room: Array) -> tuple[Array, Array]:
    """How far the toe must bend up, or else down, for its tip to sink no more than `room`."""
    aside = dot(toe, axis) * axis[:, 2]
    height, climb = toe[:, 2] - aside, cross(axis, toe)[:, 2]
    pitch = np.arctan2(height, climb)
    least = np.arcsin(np.clip(-(room + aside) / (np.hypot(height, climb) + TINY), -1, 0.5))
    is_sunk = (toe[:, 2] < -room) & (np.abs(axis[:, 2]) < ON_ITS_SIDE) & (pitch < np.pi / 2)
    up = np.where(is_sunk & (pitch > UPSIDE_DOWN), least - pitch, 0.0)
    down = np.where(is_sunk & (pitch <= UPSIDE_DOWN), pitch + np.pi + least, 0.0)
    return up.clip(0, MOST_BEND), down.clip(0, MOST_BEND)
