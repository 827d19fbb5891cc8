"""Soles for a skeleton that has no skin and does not stand at rest: its motion shows them."""

from dataclasses import replace

import numpy as np

from ..motion.arrays import Mask, Vectors
from ..motion.rotations import inverse, length, rotate
from ..motion.signals import frames_in, least_speed
from .evidence import MOVING
from .soles import BALL, HEEL, TIP
from .tracks import THICKEST, UP, Figure, LimbTrack, body_size, legs_of

# Lengths are in leg lengths.
#: How far the heel may seem to sink, for its place on the foot is only an estimate.
HEEL_DOUBT = 0.012
#: A tip that is no deeper is left as it is.
TIP_DOUBT = 0.003
#: Of the frames on which a ball stands, this share has the heel down.
FLAT = 0.6
#: Of a limb that never rests near the floor.
USUAL_THICKNESS = 0.05
ON_ITS_LEVEL = 0.08


def calibrated(figure: Figure, drift: Vectors, fps: float) -> list[LimbTrack]:
    """`drift` is the ground's path. The floor is taken to be at the balls of the lowest feet."""
    tracks = figure.limbs
    if all(track.sole.is_known for track in tracks) or not legs_of(tracks):
        return tracks
    size, resting = body_size(tracks), [_resting(track, drift, fps) for track in tracks]
    levels = [
        np.quantile(track.heights[rows, BALL], 0.1 if track.is_leg else 0.02)
        for track, rows in zip(tracks, resting, strict=True)
    ]
    legs = [level for level, track in zip(levels, tracks, strict=True) if track.is_leg]
    floor = min(legs) if figure.floor is None else min(*legs, figure.floor)
    found = []
    for track, rows, level in zip(tracks, resting, levels, strict=True):
        own = level - floor if len(legs) > 2 or not track.is_leg else 0.0
        own = own if -THICKEST * size < own < THICKEST * size else USUAL_THICKNESS * size
        rows = rows & (track.heights[:, BALL] < level + ON_ITS_LEVEL * size)
        found.append(
            track
            if track.sole.is_known or track.sole.clearances.any()
            else _with_sole(track, rows, own)
        )
    return found


def _resting(track: LimbTrack, drift: Vectors, fps: float) -> Mask:
    speed = least_speed(track.ball - drift, frames_in(1 / 30, fps)) * fps / track.size
    return np.asarray(speed <= max(MOVING, np.quantile(speed, 0.2)))


def _with_sole(track: LimbTrack, standing: Mask, clearance: float) -> LimbTrack:
    """The heel is the point below the ankle of a foot that lies flat."""
    sole, clearances = track.sole, np.full(3, clearance)
    raised, points = (track.ankle - track.ball)[:, 2], sole.points.copy()
    # The heel is up on many of those frames, and all but never under the ball.
    flat = standing & (raised <= np.quantile(raised[standing], FLAT))
    if track.has_ball:
        drops = rotate(inverse(track.rotation[flat]), -UP * raised[flat, None])
        points[HEEL] = np.median(drops, axis=0)
        clearances[HEEL] -= HEEL_DOUBT * track.size
    if length(points[TIP] - points[BALL]):
        depth = max(np.median((track.heights[:, BALL] - track.heights[:, TIP])[flat]), 0)
        clearances[TIP] -= depth + TIP_DOUBT * track.size
    return replace(
        track, sole=replace(sole, points=points, clearances=sole.clearances + clearances)
    )
