"""The outline of a sole, for each bone that stands for a foot."""

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_bones, rest_head
from ...motion import rotations
from ...motion.arrays import Points
from ...skeleton import Limb, Skeleton, recognise
from ...skeleton.soles import rest_ankle, stands_on_zero

#: Half a sole, from heel to tip: (forward, sideways), in lengths from the ankle to the ball.
HALF_SOLE = np.array(
    [(-0.5, 0), (-0.42, 0.19), (-0.15, 0.25), (0.35, 0.22), (0.9, 0.35), (1.3, 0.25), (1.45, 0)]
)
SOLE = np.concatenate([HALF_SOLE, HALF_SOLE[-2:0:-1] * (1, -1)])
SHORTEST_FOOT = 0.12  # of the leg's length

_outlines: dict[int, dict[str, Points]] = {}


def forget() -> None:
    _outlines.clear()


def outlines(rig: Object) -> dict[str, Points]:
    """By bone, in that bone's own space."""
    if rig.session_uid not in _outlines:
        skeleton, bones = recognise(rig), rest_bones(rig)
        _outlines[rig.session_uid] = {
            name: rotations.transform(np.array(bones[name].matrix_local.inverted()), sole)
            for leg in skeleton.legs
            for sole in [_sole(rig, leg, skeleton)]
            for name in (leg.end, leg.toe, leg.control)
            if name and name in bones
        }
    return _outlines[rig.session_uid]


def _sole(rig: Object, leg: Limb, skeleton: Skeleton) -> Points:
    up, ankle = np.array(skeleton.up), rest_ankle(rig, leg)
    shortest = SHORTEST_FOOT * rotations.length(rest_head(rig, leg.upper) - ankle)
    ball = rest_head(rig, leg.toe) if leg.toe else ankle
    ground = 0.0 if stands_on_zero(rig, skeleton) else min(ball @ up, ankle @ up)
    drop = up * (ground - ankle @ up)
    forward = ball - ankle - up * ((ball - ankle) @ up)
    if rotations.length(forward) < shortest:
        forward = np.array(skeleton.forward) * shortest
    return np.asarray(ankle + drop + SOLE @ np.array([forward, np.cross(up, forward)]))
