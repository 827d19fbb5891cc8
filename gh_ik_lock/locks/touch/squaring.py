"""A surface that is stretched or mirrored takes a resting lock along, and does not distort it."""

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...blender import freshness, scenes
from ...blender.journal import Journal
from ...blender.sampling import sample_object
from ...blender.solid import Solid
from ...motion import fk, shear
from ...motion.arrays import Axes, Directions
from ...motion.rotations import TINY, length, transform, unit
from ..model import Lock
from .reading import first_held


def follow(lock: Lock, surface: Object, journal: Journal) -> None:
    """The spot under it stays where the surface has taken it."""
    empty = lock.anchor or lock.empty
    if not (empty and empty.parent == surface and scenes.is_editable(empty)):
        return
    frames = np.array([first_held(lock)])
    world = sample_object(surface, frames)[0]
    above = world @ np.array(empty.matrix_parent_inverse)
    if shear.is_rigid(above) or abs(np.linalg.det(above)) < TINY:
        return
    if not (solid := Solid(surface, [surface], frames[0])).has_faces:
        return
    to_world = fk.inverted(solid.from_world)
    spot, normal = solid.nearest((solid.from_world @ sample_object(empty, frames)[0])[:3, 3])
    spot, squared = transform(to_world, spot), np.eye(4)
    squared[:3, :3] = _turn_in(above[:3, :3], world[:3, :3], to_world[:3, :3] @ normal)
    squared[:3, 3] = spot - squared[:3, :3] @ transform(fk.inverted(above), spot)
    wanted = Matrix((fk.inverted(world) @ squared).tolist())
    before = empty.matrix_parent_inverse.copy()
    journal.on_failure(lambda: setattr(empty, "matrix_parent_inverse", before))
    empty.matrix_parent_inverse = wanted
    freshness.changed(empty)


def _turn_in(linear: Axes, axes: Axes, normal: Directions) -> Axes:
    """A hand has no mirror image, so it is mirrored back along the surface, to turn the least."""
    left, _, right = np.linalg.svd(linear)
    turn = np.asarray(left @ right)
    if np.linalg.det(turn) > 0:
        return turn
    ways: Directions = unit(axes.T) - np.outer(unit(axes.T) @ normal, normal)
    way = min(unit(ways[length(ways) > 0.5]), key=lambda x: float(x @ turn @ x))
    return np.asarray(turn - 2 * np.outer(way, way) @ turn)
