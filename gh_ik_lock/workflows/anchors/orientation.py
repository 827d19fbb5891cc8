"""Which bone an anchor takes over, and how that bone lies in the anchor's axes.

An anchor's axes come from the joints' positions, never from a bone's own axes. -Y is forward and
Z is up: along the fingers and out of the back of a hand, or as a foot and the pelvis stand at rest.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from bpy.types import Object
from mathutils import Vector

from ...blender.bones import pose_bones, rest_bones, rest_head, rest_matrix
from ...errors import IKLockError
from ...motion import fk, rotations
from ...motion.rotations import Array
from ...skeleton import Limb, Skeleton, driving_object, ik_switch, limb_ending_at, recognise
from ...skeleton.naming import finger_name

ANCHOR_TYPES = ("LEFT_HAND", "RIGHT_HAND", "LEFT_FOOT", "RIGHT_FOOT", "PELVIS")
KINDS = {"HAND": "ARM", "FOOT": "LEG"}
#: A thumb that is within 60° of the front or the back points there.
LEANING = float(np.tan(np.radians(60)))


@dataclass(frozen=True)
class Socket:
    bone: str
    #: The bone's matrix in the anchor's axes, in the armature's unit.
    offset: Array
    #: The point of the bone that is held, in its own space.
    point: tuple[float, float, float]


def label(anchor_type: str) -> str:
    return anchor_type.replace("_", " ").lower()


def socket_for(rig: Object, anchor_type: str, skeleton: Skeleton | None = None) -> Socket:
    skeleton = skeleton or recognise(rig)
    side, _, part = anchor_type.partition("_")
    limb = skeleton.limb(KINDS[part], side) if part else None
    joint = limb.end if limb else None if part else skeleton.hips
    if joint is None:
        raise IKLockError(
            f"No {label(anchor_type)} was found on '{rig.name}'. Use another character, or name "
            "the bones in the Skeleton panel"
        )
    frame = np.eye(4)
    frame[:3, :3] = (
        _hand_frame(rig, limb, skeleton) if limb and part == "HAND" else body_frame(skeleton)
    )
    bone = _handle(rig, limb) if limb else joint
    if limb and driving_object(rig, limb.end):
        raise IKLockError(
            f"The IK of the {label(anchor_type)} of '{rig.name}' aims at an object, which an "
            f"anchor cannot take over. Lock '{limb.end}', and attach the lock to the prop"
        )
    tip = (limb and limb.tip) or (0.0, 0.0, 0.0)
    frame[:3, 3] = fk.shifted(rest_matrix(rig, joint), tip)[:3, 3]
    point = tip if bone == joint else (0.0, 0.0, 0.0)
    rest = fk.shifted(rest_matrix(rig, bone), point)
    return Socket(bone, np.linalg.inv(frame) @ rest, point)


def anchor_at(rig: Object, bone: str) -> tuple[str, Array]:
    """The type and world matrix of the anchor that would hold this bone just where it is."""
    skeleton = recognise(rig)
    for anchor_type in ANCHOR_TYPES:
        try:
            socket = socket_for(rig, anchor_type, skeleton)
        except IKLockError:
            continue
        if socket.bone == bone:
            world = np.array(rig.matrix_world @ pose_bones(rig)[bone].matrix)
            return anchor_type, fk.shifted(world, socket.point) @ np.linalg.inv(socket.offset)
    raise IKLockError(
        f"'{bone}' is not a hand, a foot or the pelvis. Select one of those, or its IK control"
    )


def _axes(forward: Array, up: Array) -> Array:
    back = -rotations.unit(forward)
    left = rotations.unit(np.cross(back, up))
    return np.column_stack([left, back, np.cross(left, back)])


def body_frame(skeleton: Skeleton) -> Array:
    return _axes(np.array(skeleton.forward), np.array(skeleton.up))


def upright_frame(skeleton: Skeleton) -> Array:
    """The armature's own axes that are nearest to the body's, for a rest pose that leans."""

    def nearest_axis(direction: Array) -> Array:
        longest = np.abs(direction).argmax()
        return np.asarray(np.eye(3)[longest] * np.sign(direction[longest]))

    up = nearest_axis(np.array(skeleton.up))
    return _axes(nearest_axis(np.array(skeleton.forward) * (1 - np.abs(up))), up)


def _hand_frame(rig: Object, limb: Limb, skeleton: Skeleton) -> Array:
    head = partial(rest_head, rig)
    wrist = np.array(rest_bones(rig)[limb.end].matrix_local @ Vector(limb.tip or (0, 0, 0)))
    along, thumb_side = wrist - head(limb.lower), np.array(skeleton.forward)
    if len(limb.fingers) >= 4:
        # The last joints are the furthest apart. The thumb's points away from all the others.
        tips = np.array([head(finger[-1]) for finger in limb.fingers]) - wrist
        thumb = rotations.angle_between(tips, np.median(tips, axis=0)).argmax()
        roots = np.array([head(finger[max(0, len(finger) - 3)]) for finger in limb.fingers]) - wrist
        knuckles = np.delete(roots, thumb, axis=0)
        nearness = rotations.length(knuckles - tips[thumb])
        along = knuckles.mean(axis=0)
        thumb_side = knuckles[nearness.argmin()] - knuckles[nearness.argmax()]
    elif thumbs := [line for line in limb.fingers if finger_name(line[0]) == "thumb"]:
        thumb_side = _quarter_turned(thumb_side, along, head(thumbs[0][-1]) - wrist)
    up = np.cross(rotations.unit(thumb_side), rotations.unit(along))
    if rotations.length(up) < 0.2:
        return _axes(along, np.array(skeleton.up))
    return _axes(along, up if limb.side == "LEFT" else -up)


def _quarter_turned(side: Array, axis: Array, thumb: Array) -> Array:
    """A thumb leans out of the palm, so it tells only to which of four sides the hand rests."""
    across = np.cross(rotations.unit(axis), side)
    side = np.cross(across, rotations.unit(axis))
    return max((LEANING * side, across, -across, -LEANING * side), key=lambda x: float(x @ thumb))


def _handle(rig: Object, limb: Limb) -> str:
    """The IK control, unless the limb has none or is switched to FK."""
    if limb.control is None or limb.control not in pose_bones(rig):
        return limb.end
    switch = ik_switch(rig, limb.control)
    if (
        switch is None
        or abs(pose_bones(rig)[switch.owner][switch.prop] - switch.active_value) < 0.5
    ):
        return limb.control
    joint = rest_bones(rig)[limb.end].head_local
    for bone in rest_bones(rig):
        if (bone.head_local - joint).length < 0.01 * bone.length:
            other = ik_switch(rig, bone.name)
            if other and other != switch and limb_ending_at(rig, bone.name):
                return str(bone.name)
    return limb.control
