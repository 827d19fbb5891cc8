"""Objects that pose a character from outside, as the empties that its IK aims at do."""

from collections.abc import Iterator, Mapping

import numpy as np
from bpy.types import KinematicConstraint, Object, PoseBone

from ...blender import tags
from ...blender.bones import pose_bones
from ...blender.typed import present
from ...errors import IKLockError
from ...motion import fk
from ...motion.arrays import Matrices, PoseMatrices
from ...skeleton import Limb
from ...skeleton.ties import FOLLOWING


class Outside:
    """Each goes as one piece with a bone, the way that it lies against that now."""

    def __init__(self, rig: Object, limbs: tuple[Limb, ...]) -> None:
        self._rig, self._world = rig, np.array(rig.matrix_world)
        self._now = {x.name: np.array(x.matrix) for x in pose_bones(rig)}
        self._was: dict[Object, Matrices] = {}
        self._to_basis: dict[Object, Matrices] = {}
        #: By the object: its bone, and its matrix in that bone's space.
        self.objects: dict[Object, tuple[str, Matrices]] = {}
        for bone in pose_bones(rig):
            limb = next((x for x in limbs if bone.name in x.chain), None)
            for block, leader, place in _read_by(rig, bone, limb):
                _require_keyable(rig, bone.name, block)
                self._was[block] = was = np.array(block.matrix_world)
                self._to_basis[block] = np.array(block.matrix_basis) @ fk.inverted(was)
                own = fk.inverted(self._world) @ was
                own[:3, 3] = own[:3, 3] if place is None else place
                self.objects.setdefault(block, (leader, fk.inverted(self._now[leader]) @ own))

    def basis(self, block: Object, pose: Mapping[str, PoseMatrices]) -> Matrices:
        """What its channels are to say."""
        back = fk.inverted(self._carried(block, pose))
        return np.asarray(self._to_basis[block] @ back @ self._placed(block, pose))

    def _placed(self, block: Object, pose: Mapping[str, PoseMatrices]) -> Matrices:
        bone, offset = self.objects[block]
        return np.asarray(self._world @ pose[bone] @ offset)

    def _carried(self, block: Object, pose: Mapping[str, PoseMatrices]) -> Matrices:
        """How its parents move it, in the world."""
        if (parent := block.parent) is None:
            return np.eye(4)
        if parent in self.objects:
            return np.asarray(self._placed(parent, pose) @ fk.inverted(self._was[parent]))
        if parent == self._rig and block.parent_type == "BONE":
            bone = block.parent_bone
            return np.asarray(self._world @ pose[bone] @ fk.inverted(self._world @ self._now[bone]))
        return self._carried(parent, pose)


def _read_by(
    rig: Object, bone: PoseBone, limb: Limb | None
) -> Iterator[tuple[Object, str, Matrices | None]]:
    """Each object with the bone that it is to go with. An IK's also has the place of its tip."""
    for each in (x for x in bone.constraints if x.enabled and x.influence and not tags.is_ours(x)):
        if isinstance(each, KinematicConstraint):
            if each.target not in (None, rig):
                leader = limb.end if limb and bone.name != limb.upper else bone.name
                tip = bone.tail if each.use_tail else bone.head
                yield present(each.target), leader, np.array(tip)
            if each.pole_target not in (None, rig):
                yield present(each.pole_target), limb.upper if limb else bone.name, None
        elif each.type in FOLLOWING and (block := getattr(each, "target", None)) not in (None, rig):
            yield present(block), bone.name, None


def _require_keyable(rig: Object, bone: str, block: Object) -> None:
    is_led = any(x.enabled and not tags.is_ours(x) for x in block.constraints)
    if is_led or block.pose or block.library:
        raise IKLockError(
            f"'{bone}' on '{rig.name}' follows '{block.name}', which is linked, constrained or an "
            "armature, and cannot be keyed for it. Switch that constraint off first"
        )
