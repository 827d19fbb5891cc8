"""Where a figure stands, and which way it sets off."""

import numpy as np

from ...motion.arrays import Matrices
from ...motion.rotations import cross, length, unit
from .axes import body_axes
from .cast import Cast


def stage_of(cast: Cast, world: Matrices, floor: float, scale: float = 1.0) -> Matrices:
    """From an armature to the space of its motion. `scale` is what its pose adds to its size."""
    height = (floor - world[2, 3]) / length(world[2, :3])
    world = _undistorted(cast, world)
    floor, axes = world[2, 3] + height * length(world[2, :3]), unit(world[:3, :3].T)
    sides = np.r_[axes, -axes] * (1, 1, 0)
    # A rest pose may be a stance with turned hips. The rig then faces along an axis near it.
    left = unit(sides[(sides @ (world[:3, :3] @ body_axes(cast.skeleton)[:, 0])).argmax()])
    up, stage = np.eye(3)[2], np.eye(4)
    size = cast.size * scale * float(length(world[:3, :3].T).mean())
    stage[:3, :3] = np.array([left, cross(up, left), up]) / size
    stage[:3, 3] = -stage[:3, :3] @ (*world[:2, 3], floor)
    return np.asarray(stage @ world)


def _undistorted(cast: Cast, world: Matrices) -> Matrices:
    """Without a mirror or an uneven scale. What is planted without them is so with them too."""
    found, left = world.copy(), body_axes(cast.skeleton)[:, 0]
    turn, scales, back = np.linalg.svd(world[:3, :3])
    found[:3, :3] = turn @ back * scales.mean()
    if np.linalg.det(world) < 0:
        found[:3, :3] = found[:3, :3] @ (np.eye(3) - 2 * np.outer(left, left))
    return found
