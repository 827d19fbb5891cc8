"""Where a socket must be for its bone to take a pose, also under an unevenly scaled parent."""

from collections.abc import Mapping

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_bones, rest_offset
from ..motion import fk, rotations
from ..motion.arrays import Axes, Directions, PoseMatrices, Vectors
from . import hinge
from .parts import placed

MOST_REFINEMENTS = 80
CLOSE_ENOUGH = 1e-7  # radians


def inherited_axes(rig: Object, name: str, pose: Mapping[str, PoseMatrices]) -> Axes:
    """The 3×3 that a bone's own rotation and scale come on top of, where that can hold a shear."""
    bone = rest_bones(rig)[name]
    if bone.parent is None or not bone.use_inherit_rotation or bone.inherit_scale != "FULL":
        return np.tile(np.eye(3), (len(pose[name]), 1, 1))
    return fk.posed(pose[bone.parent.name], rest_offset(bone), np.eye(4))[:, :3, :3]


def socket_pose(rig: Object, name: str, pose: Mapping[str, PoseMatrices]) -> PoseMatrices:
    """Matrices without scale.

    Seen from a stretched parent, the socket is sheared. Copy Rotation then keeps its Y axis, and
    spreads X and Z evenly, so the socket is rolled until the line between those two is right.
    """
    shown = pose[name][:, :3, :3]
    undo = np.linalg.pinv(inherited_axes(rig, name, pose))
    wanted, along = _between_x_and_z(undo @ shown)
    axes = hinge.axes(shown[:, :, 1], shown[:, :, 2])
    step, previous = np.ones(len(shown)), np.zeros(len(shown))
    for _ in range(MOST_REFINEMENTS):
        got, _ = _between_x_and_z(undo @ axes)
        miss = np.arctan2(rotations.dot(np.cross(got, wanted), along), rotations.dot(got, wanted))
        if np.abs(miss).max() < CLOSE_ENOUGH:
            break
        # A strong stretch magnifies the roll, so that a whole step overshoots.
        step, previous = np.where(miss * previous < -0.25 * previous**2, step / 2, step), miss
        roll = rotations.from_rotation_vector((step * miss)[:, None] * (0, 1, 0))
        axes = axes @ rotations.to_matrix(roll)
    return placed(axes, pose[name][:, :3, 3])


def _between_x_and_z(axes: Axes) -> tuple[Vectors, Directions]:
    """That direction, square to Y; and Y."""
    x, y, z = np.moveaxis(axes, -1, 0)
    y = rotations.unit(y)
    return rotations.unit(hinge.across(x, y)) + rotations.unit(hinge.across(z, y)), y
