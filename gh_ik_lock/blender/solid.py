"""Meshes as something to touch: how far points are from them."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain
from typing import cast

import bmesh
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from ..motion import fk
from ..motion.arrays import Directions, Matrices, Numbers, Points
from ..motion.rotations import TINY, compose, decompose, dot, length, transform
from . import scenes
from .sampling import sample_object
from .typed import present, read_all

#: A point is inside only if it lies this squarely behind a face, and not beside an open edge.
BEHIND = -0.6
#: With more points than this, one of each cluster is looked at first: so many to a side, in turn.
FEW, CLUSTERS = 40, (3, 9)
MOST_KEPT = 8

_trees: dict[int, BVHTree] = {}


def _shown(mesh: Object) -> Mesh:
    """As it is on the current frame, modifiers included."""
    layer = scenes.view_layer_of(scenes.scene_of(mesh))
    layer.update()
    return cast("Mesh", mesh.evaluated_get(present(layer.depsgraph)).data)


def _tree(meshes: Sequence[Object], matrices: Sequence[Matrices]) -> BVHTree:
    """A BMesh can be moved only as a whole, so it takes each mesh in that mesh's own space."""
    whole = bmesh.new()
    try:
        for mesh, matrix in zip(meshes, (Matrix(x.tolist()) for x in matrices), strict=True):
            whole.transform(matrix.inverted_safe())
            whole.from_mesh(_shown(mesh))
            whole.transform(matrix)
        return BVHTree.FromBMesh(whole)
    finally:
        whole.free()


def meshes_of(owner: Object) -> list[Object]:
    """An imported prop is often an empty with meshes under it."""
    parts = [owner] if owner.type == "MESH" else owner.children_recursive
    return [each for each in parts if each.type == "MESH"]


def rigid(world: Matrices) -> Matrices:
    return compose(*decompose(world)[:2], np.ones(3))


class Solid:
    """In its owner's space, at its size in the world."""

    def __init__(self, owner: Object, meshes: Sequence[Object], frame: float) -> None:
        self.owner, times = owner, np.array([frame])
        #: From the world on that frame.
        self.from_world = fk.inverted(rigid(sample_object(owner, times)))[0]
        matrices = [_steady(self.from_world @ sample_object(x, times)[0]) for x in meshes]
        own = (read_all(_shown(mesh).vertices, "co", 3) for mesh in meshes)
        places = np.vstack([np.zeros((0, 3)), *map(transform, matrices, own)]).T.copy()
        self.low, self.high = (
            places.min(axis=1, initial=np.inf),
            places.max(axis=1, initial=-np.inf),
        )
        corners = sum(len(_shown(mesh).loops) for mesh in meshes)
        self._is_closed = corners == 2 * sum(len(_shown(mesh).edges) for mesh in meshes)
        #: It changes with the shape.
        self.digest = hash((places.tobytes(), corners))
        if self.digest not in _trees:
            for old in list(_trees)[:-MOST_KEPT]:
                del _trees[old]
            _trees[self.digest] = _tree(meshes, matrices)
        self._tree, self.has_faces, self._outside = _trees[self.digest], bool(corners), 1.0

    def seen_from(self, point: Points) -> "Solid":
        """Whichever way its normals were made to face, this point is outside."""
        place, normal = self.nearest(point)
        own = copy(self)
        own._outside *= -1.0 if dot(point - place, normal) < 0 else 1.0
        # From within a room, what lies beyond its box is behind a wall.
        own._is_closed &= not ((self.low < point) & (point < self.high)).all()
        return own

    def nearest(self, points: Points) -> tuple[Points, Directions]:
        """On its surface, with the normals there."""
        found = map(self._tree.find_nearest, points.reshape(-1, 3).tolist())
        rows = (x[0][:] + x[1][:] for x in cast("Iterator[tuple[Vector, Vector]]", found))
        table = np.fromiter(chain.from_iterable(rows), float).reshape(*points.shape[:-1], 6)
        return table[..., :3], table[..., 3:] * self._outside

    def hit(self, start: Points, way: Directions) -> tuple[Points, Directions] | None:
        place, normal, *_ = self._tree.ray_cast(start.tolist(), way.tolist())
        return None if place is None else (np.array(place), np.array(normal) * self._outside)

    def gaps(self, points: Points, within: float) -> tuple[Numbers, Directions]:
        """Distances, negative inside, and the ways out. Past `within` they may be infinite."""
        gaps, ways = np.full(len(points), np.inf), np.zeros_like(points)
        # An open surface has no thickness, so there is no telling how deep is beside it.
        margin = within + (0 if self._is_closed or not len(points) else np.ptp(points, 0).max())
        low, high = self.low, self.high
        rows = np.flatnonzero(((points > low - margin) & (points < high + margin)).all(axis=1))
        for count in CLUSTERS:
            if len(rows) <= FEW:
                break
            own = points[rows] - points[rows].min(axis=0)
            cells = np.floor(own / (own.max() / count + TINY)) @ (1, 16, 256)
            _, first, cluster = np.unique(cells, return_index=True, return_inverse=True)
            theirs = self._exact(points[rows[first]])[0]
            rows = rows[theirs[cluster] - length(own - own[first][cluster]) < within]
        if len(rows):
            gaps[rows], ways[rows] = self._exact(points[rows])
        return gaps, ways

    def _exact(self, points: Points) -> tuple[Numbers, Directions]:
        places, normals = self.nearest(points)
        distance = length(points - places)
        ways = np.where(distance[:, None] > 1e-6, points - places, normals)
        ways /= length(ways)[:, None] + TINY
        sign = np.where(dot(ways, normals) < BEHIND, -1.0, 1.0)
        return distance * sign, ways * sign[:, None]


def _steady(matrix: Matrices) -> Matrices:
    """Without the rounding by which it differs from frame to frame."""
    unit = 10.0 ** np.floor(np.log10(np.abs(matrix[:3, :3]).max() + TINY))
    steady = matrix.round(5)
    steady[:3, :3] = (matrix[:3, :3] / unit).round(4) * unit
    return np.asarray(steady + 0.0)
