"""Which bones carry the visible character, and where its surface lies at rest."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..motion.rotations import Array
from .joints import Joint

# Reading weights is slow, and about this many vertices show the shape well enough.
SAMPLE_SIZE = 1500
LEAST_WEIGHT = 0.4


class Skin:
    """Nothing is read until it is asked for."""

    def __init__(self, rig: Any) -> None:
        self._rig = rig

    @property
    def exists(self) -> bool:
        return bool(self._carriers)

    def is_on(self, joint: Joint) -> bool:
        return joint.name in self._carriers

    def is_on_or_below(self, joint: Joint) -> bool:
        return any(map(self.is_on, (joint, *joint.descendants())))

    def points(self, joint: Joint) -> list[Vector]:
        """Some of the vertices that this bone carries, in armature space."""
        return self._points(joint.name)

    def points_of(self, bones: Iterable[str]) -> Array:
        return np.array([point for bone in bones for point in self._points(bone)])

    def _points(self, bone: str) -> list[Vector]:
        points = []
        for mesh, indices in self._carriers.get(bone, {}).items():
            matrix, vertices = self._rest_matrix(mesh), mesh.data.vertices
            points += [matrix @ vertices[index].co for index in indices]
        return points

    @cached_property
    def _carriers(self) -> dict[str, dict[Any, list[int]]]:
        meshes: list[Any] = [each for each in bpy.data.objects if self._is_worn(each)]
        step = 1 + sum(len(mesh.data.vertices) for mesh in meshes) // SAMPLE_SIZE
        carriers: dict[str, dict[Any, list[int]]] = {}
        for mesh in meshes:
            for bone, indices in self._parts(mesh, step):
                if indices and bone in self._rig.data.bones:
                    carriers.setdefault(bone, {})[mesh] = indices
        return carriers

    def _parts(self, mesh: Any, step: int) -> Iterator[tuple[str, list[int]]]:
        vertices = mesh.data.vertices
        sample = range(0, len(vertices), step)
        if self._is_on_bone(mesh):
            yield mesh.parent_bone, list(sample)
            return
        groups: dict[int, list[int]] = {}
        for index in sample:
            for member in vertices[index].groups:
                if member.weight > LEAST_WEIGHT:
                    groups.setdefault(member.group, []).append(index)
        for group in mesh.vertex_groups:
            yield group.name, groups.get(group.index, [])

    def _is_worn(self, each: Any) -> bool:
        return each.type == "MESH" and (self._is_on_bone(each) or each.find_armature() == self._rig)

    def _is_on_bone(self, mesh: Any) -> bool:
        return bool(mesh.parent == self._rig and mesh.parent_type == "BONE")

    def _rest_matrix(self, mesh: Any) -> Any:
        if mesh.parent != self._rig:
            return self._rig.matrix_world.inverted_safe() @ mesh.matrix_world
        local = mesh.matrix_parent_inverse @ mesh.matrix_basis
        if not self._is_on_bone(mesh):
            return local
        bone = self._rig.data.bones[mesh.parent_bone]
        return bone.matrix_local @ Matrix.Translation((0, bone.length, 0)) @ local
