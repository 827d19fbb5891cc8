"""The bones of an object that is known to be an armature."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..motion.rotations import Array


def pose_bones(rig: Any) -> Any:
    return rig.pose.bones


def rest_bones(rig: Any) -> Any:
    return rig.data.bones


def has_bone(owner: Any, bone: str) -> bool:
    """The empty name stands for the object itself."""
    return not bone or bool(owner.pose and bone in owner.pose.bones)


def constraints_of(owner: Any, bone: str) -> Any:
    return owner.pose.bones[bone].constraints if bone else owner.constraints


def constraint_stacks(owner: Any) -> list[tuple[str, Any]]:
    """Of each bone by its name, and last the object's own."""
    bones = owner.pose.bones if owner.pose else ()
    return [*((bone.name, bone.constraints) for bone in bones), ("", owner.constraints)]


def with_ancestors(rig: Any, bones: Iterable[str]) -> list[str]:
    """These bones and all those above them, every parent before its children."""
    lines = ([bone, *bone.parent_recursive] for bone in (rig.data.bones[name] for name in bones))
    return list(dict.fromkeys(bone.name for line in lines for bone in reversed(line)))


def bones_between(rig: Any, first: str, last: str) -> list[str]:
    """From a bone down to one of its descendants, both included."""
    line = with_ancestors(rig, [last])
    return line[line.index(first) :]


def rest_offset(bone: Any) -> Array:
    """A rest bone's matrix within its parent."""
    own = np.array(bone.matrix_local)
    return np.linalg.inv(np.array(bone.parent.matrix_local)) @ own if bone.parent else own


def inherits_everything(bone: Any) -> bool:
    return bool(
        bone.use_local_location and bone.use_inherit_rotation and bone.inherit_scale == "FULL"
    )


def child_offset(bone: Any) -> Array:
    """Where an object that is parented to this bone hangs from, in the bone's space."""
    if bone.use_relative_parent:
        return np.array(bone.matrix_local.inverted())
    offset = np.eye(4)
    offset[1, 3] = bone.length
    return offset
