"""The foot's own axes, and the bend that keeps its toe out of the ground."""

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import (
    IDENTITY,
    TINY,
    Array,
    cross,
    dot,
    eased,
    from_rotation_vector,
    length,
    multiply,
    rotate,
    unit,
)
from ..motion.signals import frames_in, running_max, slope_limited_cover, smooth_cover
from .tracks import UP, LimbTrack

TOE_SECONDS = 0.025
#: In leg lengths. A tip that is no deeper is left as it is.
SLIGHTLY_SUNK = 0.003
#: A toe that points further down and back than this lies on its top, and bends the other way.
UPSIDE_DOWN = np.radians(-115)
ONE_STRETCH_SECONDS = 0.1
FASTEST_TOE = np.radians(700)  # a second
STEEP_TOE = 0.3
MOST_BEND = np.radians(110)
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
    # About its hinge first. What a foot on its side has left is then lifted straight up.
    for hinge in (-across_foot(track, heel), None):
        toe = rotate(bend, track.tip - track.ball)
        axis = cross(unit(toe), UP) if hinge is None else hinge
        # That way up is not to be trusted for a toe that points down.
        trust = -smooth_cover(-eased(length(axis) / STEEP_TOE - 1), frames_in(TOE_SECONDS, fps))
        up, down = (
            smooth_cover(slope_limited_cover(x, FASTEST_TOE / fps), frames_in(TOE_SECONDS, fps))
            for x in _needed(toe, unit(axis), room, fps)
        )
        bend = multiply(from_rotation_vector(unit(axis) * ((up - down) * trust)[:, None]), bend)
    return bend


def _needed(toe: Array, axis: Array, room: Array, fps: float) -> tuple[Array, Array]:
    """How far the toe must bend up, or else down, for its tip to sink no more than `room`."""
    aside = dot(toe, axis) * axis[:, 2]
    height, climb = toe[:, 2] - aside, cross(axis, toe)[:, 2]
    pitch = (np.arctan2(height, climb) - np.pi / 2) % -(2 * np.pi) + np.pi / 2
    least = np.arcsin(np.clip(-(room + aside) / (np.hypot(height, climb) + TINY), -1, 0.5))
    is_sunk = (toe[:, 2] < -room) & (np.abs(axis[:, 2]) < ON_ITS_SIDE)
    # One way for a whole stretch, or the toe would flip.
    is_up = np.zeros_like(is_sunk)
    for run in true_runs(running_max(is_sunk, frames_in(ONE_STRETCH_SECONDS, fps))):
        is_up[run] = np.median(pitch[run][is_sunk[run]]) > UPSIDE_DOWN
    up, down = (least - pitch) * is_up, (pitch + np.pi + least) * ~is_up
    return up.clip(0, MOST_BEND) * is_sunk, down.clip(0, MOST_BEND) * is_sunk
