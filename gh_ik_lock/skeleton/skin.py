"""Which bones carry the visible character, and where its surface lies at rest."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

import bpy
import numpy as np
from bpy.types import Mesh, MeshVertices, MirrorModifier, Object
from mathutils import Matrix, Vector

from ..blender import scenes
from ..blender.bones import rest_bones
from ..blender.journal import temporarily
from ..blender.typed import present, read_all
from ..motion.arrays import Numbers, Points, Rows
from ..motion.grid import outermost_in_cells
from ..motion.rotations import transform
from .joints import Joint

# Reading weights is slow, and about this many vertices show the shape well enough.
SAMPLE_SIZE = 1500
LEAST_WEIGHT = 0.4
#: In cells: how far a part may reach beyond the sample of it.
MARGIN = 10
#: The modifiers that shape a skin whatever its pose.
SHAPING = ("SUBSURF", "MULTIRES", "MIRROR", "SOLIDIFY", "BEVEL")


class Skin:
    """Nothing is read until it is asked for."""

    def __init__(self, rig: Object, bare: Collection[str] = (), count: int = SAMPLE_SIZE) -> None:
        """What is parented to the bones that are `bare` is a prop, and no skin."""
        self._rig, self._bare, self._count = rig, bare, count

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
        for mesh in self._meshes:
            for matrix, named in self._halves(mesh):
                indices = self._carriers.get(named(bone), {}).get(mesh, ())
                points += [matrix @ _vertices(mesh)[index].co for index in indices]
        return points

    def surface(self, parts: Sequence[Collection[str]], cell: float) -> tuple[Points, Numbers]:
        """The vertices that these sets of bones mostly carry, and [vertex, set] their weights.

        Of those in one cube with the side `cell`, only the outermost is read. Where they deform a
        mesh, one that merely hangs from them is a weapon or a tool, and is left out.
        """
        points, weights = [np.zeros((0, 3))], [np.zeros((0, len(parts)))]
        own = {bone: number for number, bones in enumerate(parts) for bone in bones}
        sample = self.points_of(own)
        carried = {mesh for bone in own for mesh in self._carriers.get(bone, ())}
        is_deformed = not all(map(self._is_on_bone, carried))
        worn = (x for x in self._meshes if not (is_deformed and self._is_on_bone(x)))
        for mesh in worn if len(sample) else ():
            for vertices, matrix, named in self._as_shown(mesh, is_carried=mesh in carried):
                places = transform(np.array(matrix), read_all(vertices, "co", 3))
                rows = _outermost(places, sample, cell)
                shares = np.zeros((len(rows), len(parts)))
                for row, members in zip(
                    shares, self._members(mesh, vertices, rows, named), strict=True
                ):
                    for bone in members.keys() & own:
                        row[own[bone]] += members[bone] / sum(members.values())
                is_own = shares.sum(axis=1) > 0.5
                points.append(places[rows[is_own]])
                weights.append(shares[is_own])
        return np.vstack(points), np.vstack(weights)

    def _members(
        self, mesh: Object, vertices: MeshVertices, rows: Rows, named: Callable[[str], str]
    ) -> Iterator[dict[str, float]]:
        """For each of these vertices: its weights, by bone."""
        bones = rest_bones(self._rig)
        names = {x.index: named(x.name) for x in mesh.vertex_groups}
        names = {number: x for number, x in names.items() if x in bones and bones[x].use_deform}
        if self._is_on_bone(mesh):
            return iter([{mesh.parent_bone: 1.0}] * len(rows))
        return (
            {
                names[x.group]: x.weight
                for x in vertices[row].groups
                if x.weight and x.group in names
            }
            for row in rows.tolist()
        )

    def _as_shown(
        self, mesh: Object, *, is_carried: bool
    ) -> Iterator[tuple[MeshVertices, Matrix, Callable[[str], str]]]:
        """At rest. A subdivided skin lies well inside its own vertices."""
        shown = [each for each in mesh.modifiers if each.show_viewport]
        is_smoothed = any(each.type in ("SUBSURF", "MULTIRES") for each in shown)
        if not (is_carried and is_smoothed and scenes.is_on_show(mesh)):
            yield from ((_vertices(mesh), *half) for half in self._halves(mesh))
            return
        layer = scenes.view_layer_of(scenes.scene_of(mesh))
        with temporarily() as scratch:
            for each in (x for x in shown if x.type not in SHAPING):
                scratch.set(each, "show_viewport", False)
            layer.update()
            at_rest = mesh.evaluated_get(present(layer.depsgraph))
            yield _vertices(at_rest), self._rest_matrix(mesh), str

    def _halves(self, mesh: Object) -> Iterator[tuple[Matrix, Callable[[str], str]]]:
        """Where its vertices are at rest, and what their groups are called there."""
        yield self._rest_matrix(mesh), str
        for mirror in (
            x for x in mesh.modifiers if isinstance(x, MirrorModifier) and x.show_render
        ):
            flip = Matrix.Diagonal([*(1 - 2 * x for x in np.array(mirror.use_axis)), 1])
            if mirror.mirror_object:
                about = mesh.matrix_world.inverted_safe() @ mirror.mirror_object.matrix_world
                flip = about @ flip @ about.inverted_safe()
            yield self._rest_matrix(mesh) @ flip, bpy.utils.flip_name

    @cached_property
    def _meshes(self) -> list[Object]:
        return [each for each in bpy.data.objects if self._is_worn(each)]

    @cached_property
    def _carriers(self) -> dict[str, dict[Object, list[int]]]:
        step = 1 + sum(len(_vertices(mesh)) for mesh in self._meshes) // self._count
        carriers: dict[str, dict[Object, list[int]]] = {}
        for mesh in self._meshes:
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
        if each.type == "MESH" and self._is_on_bone(each):
            return each.parent_bone not in self._bare
        return each.type == "MESH" and each.find_armature() == self._rig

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


def _outermost(places: Points, sample: Points, cell: float) -> Rows:
    """Of the places round the sample: in each cell, the one that is furthest from its middle."""
    low, high = sample.min(axis=0), sample.max(axis=0)
    middle, reach = (low + high) / 2, (high - low) * 0.75 + MARGIN * cell
    rows = np.flatnonzero((np.abs(places - middle) < reach).all(axis=1))
    return np.asarray(rows[outermost_in_cells(places[rows] - middle, cell, reach)])
