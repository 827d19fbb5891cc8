"""Which bones carry the visible character, and where its surface lies at rest."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import cast

import bpy
import numpy as np
from bpy.types import Mesh, MeshVertices, Object
from mathutils import Matrix, Vector

from ..blender.bones import rest_bones
from ..motion.arrays import Points
from .joints import Joint

# Reading weights is slow, and about this many vertices show the shape well enough.
SAMPLE_SIZE = 1500
LEAST_WEIGHT = 0.4


class Skin:
    """Nothing is read until it is asked for."""

    def __init__(self, rig: Object) -> None:
        self._rig = rig

    @property
    def exists(self) -> bool:
        return bool(self._carriers)

    def is_on(self, joint: Joint) -> bool:
        return joint.name in self._carriers

    def is_on_or_below(self, joint: Joint) -> bool:
        return any(map(self.is_on, (joint, *joint.descendants())))

    def points_of(self, bones: Iterable[str]) -> Points:
        return np.array([point for bone in bones for point in self.points(bone)])

    def points(self, bone: str) -> list[Vector]:
        """Some of the vertices that this bone carries, in armature space."""
        points = []
        for mesh, indices in self._carriers.get(bone, {}).items():
            matrix, vertices = self._rest_matrix(mesh), _vertices(mesh)
            points += [matrix @ vertices[index].co for index in indices]
        return points

    @cached_property
    def _carriers(self) -> dict[str, dict[Object, list[int]]]:
        meshes = [each for each in bpy.data.objects if self._is_worn(each)]
        step = 1 + sum(len(_vertices(mesh)) for mesh in meshes) // SAMPLE_SIZE
        carriers: dict[str, dict[Object, list[int]]] = {}
        for mesh in meshes:
            for bone, indices in self._parts(mesh, step):
                if indices and bone in rest_bones(self._rig):
                    carriers.setdefault(bone, {})[mesh] = indices
        return carriers

    def _parts(self, mesh: Object, step: int) -> Iterator[tuple[str, list[int]]]:
        vertices = _vertices(mesh)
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

    def _is_worn(self, each: Object) -> bool:
        return each.type == "MESH" and (self._is_on_bone(each) or each.find_armature() == self._rig)

    def _is_on_bone(self, mesh: Object) -> bool:
        return mesh.parent == self._rig and mesh.parent_type == "BONE"

    def _rest_matrix(self, mesh: Object) -> Matrix:
        if mesh.parent != self._rig:
            return self._rig.matrix_world.inverted_safe() @ mesh.matrix_world
        local = mesh.matrix_parent_inverse @ mesh.matrix_basis
        if not self._is_on_bone(mesh):
            return local
        bone = rest_bones(self._rig)[mesh.parent_bone]
        return bone.matrix_local @ Matrix.Translation((0, bone.length, 0)) @ local


def _vertices(mesh: Object) -> MeshVertices:
    return cast("Mesh", mesh.data).vertices
