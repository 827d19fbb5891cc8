"""Which way a hand faces at rest, from its joints' positions and never from a bone's own axes."""

from functools import partial

import numpy as np
from bpy.types import Object
from mathutils import Vector

from ..blender.bones import rest_bones, rest_head
from ..motion import rotations
from ..motion.rotations import Array
from .model import Limb, Skeleton
from .naming import finger_name

#: A thumb that is within 60° of the front or the back points there.
LEANING = float(np.tan(np.radians(60)))


def axes(forward: Array, up: Array) -> Array:
    """With -Y forward and Z up."""
    back = -rotations.unit(forward)
    left = rotations.unit(np.cross(back, up))
    return np.column_stack([left, back, np.cross(left, back)])


def hand_frame(rig: Object, limb: Limb, skeleton: Skeleton) -> Array:
    head = partial(rest_head, rig)
    wrist = np.array(rest_bones(rig)[limb.end].matrix_local @ Vector(limb.tip or (0, 0, 0)))
    along, thumb_side = wrist - head(limb.lower), np.array(skeleton.forward)
    if len(limb.fingers) >= 4:
        tips = np.array([head(finger[-1]) for finger in limb.fingers]) - wrist
        thumb = _odd_one(tips)
        roots = np.array([head(finger[max(0, len(finger) - 3)]) for finger in limb.fingers]) - wrist
        knuckles = np.delete(roots, thumb, axis=0)
        nearness = rotations.length(knuckles - tips[thumb])
        along = knuckles.mean(axis=0)
        thumb_side = knuckles[nearness.argmin()] - knuckles[nearness.argmax()]
    elif thumbs := [line for line in limb.fingers if finger_name(line[0]) == "thumb"]:
        thumb_side = _quarter_turned(thumb_side, along, head(thumbs[0][-1]) - wrist)
    up = np.cross(rotations.unit(thumb_side), rotations.unit(along))
    if rotations.length(up) < 0.2:
        return axes(along, np.array(skeleton.up))
    return axes(along, up if limb.side == "LEFT" else -up)


def _quarter_turned(side: Array, axis: Array, thumb: Array) -> Array:
    """A thumb leans out of the palm, so it tells only to which of four sides the hand rests."""
    across = np.cross(rotations.unit(axis), side)
    side = np.cross(across, rotations.unit(axis))
    return max((LEANING * side, across, -across, -LEANING * side), key=lambda x: float(x @ thumb))


def _odd_one(tips: Array) -> int:
    """The last joints are the furthest apart. The thumb's points away from all the others."""
    return int(rotations.angle_between(tips, np.median(tips, axis=0)).argmax())


def thumb_of(rig: Object, limb: Limb) -> tuple[str, ...]:
    """Empty if it has none."""
    if named := [line for line in limb.fingers if finger_name(line[0]) == "thumb"]:
        return named[0]
    if len(limb.fingers) < 4 or any(finger_name(line[0]) for line in limb.fingers):
        return ()
    tips = np.array([rest_head(rig, finger[-1]) for finger in limb.fingers])
    return limb.fingers[_odd_one(tips - rest_head(rig, limb.end))]
