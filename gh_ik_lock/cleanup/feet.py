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

#: A bend is eased over this time, but goes no further than this beyond what is needed.
TOE_SECONDS, MOST_EXTRA = 0.025, np.radians(7)
#: A toe that points further down and back than this lies on its top, and bends the other way.
UPSIDE_DOWN = np.radians(-115)
ONE_STRETCH_SECONDS = 0.1
FASTEST_TOE = np.radians(700)  # a second
STEEP_TOE = 0.3
MOST_BEND, WORTHWHILE = np.radians(110), 2.0
ON_ITS_SIDE = 0.6


def across_foot(track: LimbTrack) -> Array:
    """The axis about which the foot turns to lift its heel; zero without a ball."""
    across = cross(track.ankle - track.ball - track.to_heel, -track.to_heel)
    if not track.has_ball:
        return np.zeros_like(across)
    if length(across[0]) > 1e-4 * track.size**2:
        return unit(across)
    # The ankle is as low as the ball, so the foot shows no sole.
    return unit(cross(UP, track.ball - track.ankle))


def toe_bend(track: LimbTrack, gaps: Array, fps: float) -> Array:
    """The turn of the toe about the ball that keeps it out of the ground.

    `gaps` are those between the ground and the tip, once the foot itself is in its place.
    """
    bend = np.tile(IDENTITY, (len(gaps), 1))
    if track.tip is None:
        return bend
    way = rotate(track.toes, track.tip - track.sole.ball)
    room = gaps - way[:, 2]
    # About its hinge first. What a foot on its side has left is then lifted straight up.
    for hinge in (-across_foot(track), None):
        toe = rotate(bend, way)
        axis = cross(unit(toe), UP) if hinge is None else hinge
        # That way up is not to be trusted for a toe that points down.
        trust = -smooth_cover(-eased(length(axis) / STEEP_TOE - 1), frames_in(TOE_SECONDS, fps))
        up, down = (_eased_in(x, fps) for x in _needed(toe, unit(axis), room, fps))
        bend = multiply(from_rotation_vector(unit(axis) * ((up - down) * trust)[:, None]), bend)
    return bend


def _eased_in(needed: Array, fps: float) -> Array:
    gradual = slope_limited_cover(needed, FASTEST_TOE / fps)
    extra = smooth_cover(gradual, frames_in(TOE_SECONDS, fps)) - gradual
    return np.asarray(gradual + MOST_EXTRA * np.tanh(extra / MOST_EXTRA))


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
    # A toe that points straight down gains nothing by a bend, so the foot is lifted instead.
    most = np.minimum(MOST_BEND, WORTHWHILE * (-room - toe[:, 2]) / length(toe)) * is_sunk
    return up.clip(0, most), down.clip(0, most)
