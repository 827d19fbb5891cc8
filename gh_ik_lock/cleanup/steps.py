"""Stepped motion as it would be if each pose were blended into the next."""

from dataclasses import replace

import numpy as np

from ..motion import rotations
from ..motion.rotations import Array
from ..motion.steps import FEWEST_STEPS
from .tracks import Figure, LimbTrack

#: Of the changes in stepped motion, this share at least follows a held frame.
AFTER_A_HOLD = 0.6


def are_jumps(is_new: Array) -> bool:
    """Whether poses that are new on these frames come in steps."""
    after_hold = ~is_new[:-1][is_new[1:]]
    return len(after_hold) >= FEWEST_STEPS and bool(after_hold.mean() >= AFTER_A_HOLD)


def blended(figure: Figure, rows: Array, rows_of_limbs: list[Array]) -> Figure:
    """`rows` are the frames that bring a new pose, for the figure and for each of its limbs."""
    limbs = [blended_limb(*each) for each in zip(figure.limbs, rows_of_limbs, strict=True)]
    hips, rotation = _points(figure.hips, rows), _turns(figure.rotation, rows)
    return replace(figure, limbs=limbs, hips=hips, rotation=rotation)


def blended_limb(track: LimbTrack, rows: Array) -> LimbTrack:
    track = track.with_points(lambda points: _points(points, rows))
    rotation, shin, toes = (_turns(x, rows) for x in (track.rotation, track.shin, track.toes))
    return replace(track, rotation=rotation, shin=shin, toes=toes)


def _points(points: Array, rows: Array) -> Array:
    return np.column_stack([np.interp(np.arange(len(x)), rows, x[rows]) for x in points.T])


def _turns(turns: Array, rows: Array) -> Array:
    return rotations.unit(_points(rotations.same_sign(turns), rows))
