"""Which bone an anchor takes over, and how that bone lies in the anchor's axes.

An anchor's axes come from the joints' positions, never from a bone's own axes. -Y is forward and
Z is up: along the fingers and out of the back of a hand, or as a foot and the pelvis stand at rest.
"""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...blender.bones import pose_bones, rest_matrix
from ...errors import IKLockError
from ...motion import fk
from ...motion.rotations import Array
from ...skeleton import Limb, Skeleton, driving_object, limb_handles, recognise
from ...skeleton.palms import axes, hand_frame

ANCHOR_TYPES = ("LEFT_HAND", "RIGHT_HAND", "LEFT_FOOT", "RIGHT_FOOT", "PELVIS")
KINDS = {"HAND": "ARM", "FOOT": "LEG"}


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
        hand_frame(rig, limb, skeleton) if limb and part == "HAND" else body_frame(skeleton)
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


def body_frame(skeleton: Skeleton) -> Array:
    return axes(np.array(skeleton.forward), np.array(skeleton.up))


def upright_frame(skeleton: Skeleton) -> Array:
    """The armature's own axes that are nearest to the body's, for a rest pose that leans."""

    def nearest_axis(direction: Array) -> Array:
        longest = np.abs(direction).argmax()
        return np.asarray(np.eye(3)[longest] * np.sign(direction[longest]))

    up = nearest_axis(np.array(skeleton.up))
    return axes(nearest_axis(np.array(skeleton.forward) * (1 - np.abs(up))), up)


def _handle(rig: Object, limb: Limb) -> str:
    """The IK control, unless the limb has none or is switched to FK."""
    bones, handles = pose_bones(rig), limb_handles(rig, limb)
    on = (
        name for name, x in handles if not x or abs(bones[x.owner][x.prop] - x.active_value) <= 0.5
    )
    return next(on, limb.end)
