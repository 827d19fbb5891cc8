"""The bones of an object that is known to be an armature."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
from bpy.types import Armature, ArmatureBones, Bone, Object, PoseBone

from ..motion import fk
from ..motion.arrays import Matrices, Points, PoseMatrices
from .typed import Constraints, PoseBones, present


def pose_bones(rig: Object) -> PoseBones:
    return present(rig.pose).bones


def armature_of(rig: Object) -> Armature:
    return cast("Armature", rig.data)


def rest_bones(rig: Object) -> ArmatureBones:
    return armature_of(rig).bones


def mend_pose(rig: Object) -> None:
    """An undo that reloads just the armature leaves the pose pointing at freed bones.

    Blender mends that when it next evaluates the rig, but handlers run before then.
    """
    rests = dict(rest_bones(rig).items())
    if any(bone.bone != rests.get(bone.name) for bone in pose_bones(rig)):
        rig.data = rig.data  # Assigning it rebuilds the pose.


def bone_or_object(owner: Object, bone: str) -> PoseBone | Object:
    """The empty name stands for the object itself."""
    return pose_bones(owner)[bone] if bone else owner


def has_bone(owner: Object, bone: str) -> bool:
    return not bone or bool(owner.pose and bone in owner.pose.bones)


def constraints_of(owner: Object, bone: str) -> Constraints:
    return bone_or_object(owner, bone).constraints


def constraint_stacks(owner: Object) -> list[tuple[str, Constraints]]:
    """Of each bone that has any, by its name, and last the object's own."""
    bones = owner.pose.bones if owner.pose else ()
    own = [(bone.name, stack) for bone in bones if (stack := bone.constraints)]
    return [*own, ("", owner.constraints)]


def with_ancestors(rig: Object, bones: Iterable[str]) -> list[str]:
    """These bones and all those above them, every parent before its children."""
    lines = ([bone, *bone.parent_recursive] for bone in (rest_bones(rig)[name] for name in bones))
    return list(dict.fromkeys(bone.name for line in lines for bone in reversed(line)))


def bones_between(rig: Object, first: str, last: str) -> list[str]:
    """From a bone down to one of its descendants, both included."""
    line = with_ancestors(rig, [last])
    return line[line.index(first) :]


def parent_of(rig: Object, bone: str) -> str:
    """Empty for a topmost bone."""
    parent = rest_bones(rig)[bone].parent
    return parent.name if parent else ""


def rest_matrix(rig: Object, bone: str) -> PoseMatrices:
    return np.array(rest_bones(rig)[bone].matrix_local)


def rest_head(rig: Object, bone: str) -> Points:
    """In armature space."""
    return np.array(rest_bones(rig)[bone].head_local)


def rest_offset(bone: Bone) -> Matrices:
    """A rest bone's matrix within its parent."""
    return np.asarray(rest_offsets([bone])[0])


def rest_offsets(bones: Sequence[Bone]) -> Matrices:
    own = np.array([bone.matrix_local for bone in bones], float).reshape(-1, 4, 4)
    above = np.array([x.parent.matrix_local if x.parent else np.eye(4) for x in bones], float)
    return np.asarray(fk.inverted(above.reshape(own.shape)) @ own)


def inherits_everything(bone: Bone) -> bool:
    return bone.use_local_location and bone.use_inherit_rotation and bone.inherit_scale == "FULL"


def child_offset(bone: Bone) -> Matrices:
    """Where an object that is parented to this bone hangs from, in the bone's space."""
    if bone.use_relative_parent:
        return np.array(bone.matrix_local.inverted())
    offset = np.eye(4)
    offset[1, 3] = bone.length
    return offset
