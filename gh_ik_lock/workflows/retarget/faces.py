"""A skin with points across its large faces, of which its vertices alone tell nothing."""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np
from bpy.types import Mesh

from ...blender.typed import read_all
from ...motion.arrays import Numbers, Points, Rows
from ...motion.rotations import length, transform
from ...retarget.hulls import one_in_each_cell
from ...skeleton.skin import Skin

#: So many points lie along the longest side of a figure.
POINTS_ALONG = 45


class FacedSkin(Skin):
    def covered(self, parts: Sequence[Collection[str]], cell: float) -> tuple[Points, Numbers]:
        """As `surface`."""
        found = [self.surface(parts, cell)]
        if not len(vertices := found[0][0]):
            return found[0]
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        spacing = float((high - low).max()) / POINTS_ALONG
        own = {bone: number for number, bones in enumerate(parts) for bone in bones}
        meshes = dict.fromkeys(mesh for bone in own for mesh in self._carriers.get(bone, ()))
        for mesh in [x for x in meshes if not self._is_on_bone(x)] or meshes:
            for shown, matrix, named in self._as_shown(mesh, is_carried=True):
                places = transform(np.array(matrix), read_all(shown, "co", 3))
                triangles = _triangles(cast("Mesh", shown.id_data))
                is_within = ((places > low - spacing) & (places < high + spacing)).all(axis=1)
                corners, shares = _across(places, triangles[is_within[triangles].all(1)], spacing)
                used, corners = np.unique(corners, return_inverse=True)
                weights = np.zeros((len(used), len(parts)))
                for row, members in zip(
                    weights, self._members(mesh, shown, used, named), strict=True
                ):
                    for bone in members.keys() & own:
                        row[own[bone]] += members[bone] / sum(members.values())
                points, weights = (
                    (shares[:, None] @ x[corners.reshape(-1, 3)])[:, 0]
                    for x in (places[used], weights)
                )
                is_own = weights.sum(axis=1) > 0.5
                found.append((points[is_own], weights[is_own]))
        return np.vstack([x[0] for x in found]), np.vstack([x[1] for x in found])


def _triangles(mesh: Mesh) -> Rows:
    found = np.empty(3 * len(mesh.loop_triangles), np.int32)
    mesh.loop_triangles.foreach_get("vertices", found)
    return found.reshape(-1, 3)


def _across(places: Points, triangles: Rows, spacing: float) -> tuple[Rows, Numbers]:
    """[point, 3] the corners of a triangle, and their shares in the point."""
    sides = length(places[triangles] - places[np.roll(triangles, 1, axis=1)]).max(axis=1, initial=0)
    steps = np.ceil(sides / spacing).astype(int)
    corners, shares = [np.zeros((0, 3), int)], [np.zeros((0, 3))]
    for count in np.unique(steps[steps > 1]).tolist():
        grid = [(a, b, count - a - b) for a in range(count) for b in range(count - a + 1)]
        own = triangles[steps == count]
        corners.append(np.repeat(own, len(grid), axis=0))
        shares.append(np.tile(np.array(grid) / count, (len(own), 1)))
    all_corners, all_shares = np.vstack(corners), np.vstack(shares)
    kept = one_in_each_cell((all_shares[:, None] @ places[all_corners])[:, 0], spacing)
    return all_corners[kept], all_shares[kept]
