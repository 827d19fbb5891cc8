"""A mesh object as ground to walk on."""

import bpy
import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ..errors import IKLockError
from ..motion.arrays import Matrices, Numbers, Points
from ..motion.rotations import transform
from .sampling import sample_pose
from .typed import named, present, read_all

UP, DOWN = (0.0, 0.0, 1.0), (0.0, 0.0, -1.0)


class Ground:
    """The mesh as it shows on the current frame, modifiers included."""

    def __init__(self, mesh: Object, to_space: Matrices, frame: int) -> None:
        """It is put where it is on `frame`. `to_space` leads from the world to where Z is up."""
        if mesh.type != "MESH":
            raise IKLockError(f"The floor '{mesh.name}' is no mesh. Choose a mesh, or a height")
        shown = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
        data = present(shown.to_mesh())
        try:
            data.calc_loop_triangles()
            points = read_all(data.vertices, "co", 3)
            corners = read_all(data.loop_triangles, "vertices", 3, np.int32)
        finally:
            shown.to_mesh_clear()
        if not len(corners):
            raise IKLockError(f"The floor '{mesh.name}' has no faces. Choose another mesh")
        # The matrix of a hidden object is not kept up to date.
        world = sample_pose(mesh, [], [frame]).rig_world[0]
        placed = transform(to_space @ world, points)
        self._outside = np.sign(np.linalg.det(world))
        self._tree = BVHTree.FromPolygons(placed.tolist(), corners.tolist())

    def __call__(self, points: Points) -> Numbers:
        """The height of the ground under each point, or over one that is in it. Else NaN."""
        return np.array([self._height(point) for point in points.tolist()], dtype=float)

    def _height(self, point: list[float]) -> float:
        place, normal, *_ = self._tree.ray_cast(point, DOWN)
        if place is None or present(normal).z * self._outside < 0:
            above, facing, *_ = self._tree.ray_cast(point, UP)
            # What faces down is a roof, unless the mesh has nothing else here.
            if above is not None and (place is None or present(facing).z * self._outside > 0):
                place = above
        return np.nan if place is None else float(place.z)


def object_named(name: str) -> Object:
    if found := named(bpy.data.objects, name):
        return found
    meshes = ", ".join(f"'{x.name}'" for x in bpy.data.objects if x.type == "MESH")[:300]
    raise IKLockError(
        f"There is no object '{name}' for the floor. The meshes are: {meshes or 'none'}"
    )
