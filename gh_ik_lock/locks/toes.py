"""Keep the toes out of the floor while the heel lifts about the ball.

The lock's empty lies level with the floor, its axes named like the toe's. In that space one Euler
angle is the toe's slope, which a Limit Rotation bounds from below. Toes that are flat are left so.
"""

from dataclasses import replace

import numpy as np

from ..blender.bones import parent_of, rest_head, rest_matrix
from ..blender.typed import present
from ..motion import shear
from ..motion.arrays import Axes, Vectors
from ..motion.rotations import unit
from ..skeleton import recognise
from ..skeleton.pivots import limb_held_by, rests_on_its_sole
from .capture import Capture, Poses
from .request import LockRequest


def levelled(captured: Capture, request: LockRequest, toe: str, poses: Poses) -> Capture:
    """With the empty level, and the settings of the toe's limit."""
    up, onward, posed, flat = _as_standing(request, toe, poses)
    along = int(np.abs(onward).argmax())
    across, upward = sorted({0, 1, 2} - {along}, key=lambda axis: abs(up @ flat[:, axis]))
    side = unit(np.cross(up, flat[:, along]))
    level = np.empty((3, 3))
    for axis, way in ((along, np.cross(side, up)), (across, side), (upward, up)):
        level[:, axis] = np.copysign(1, way @ flat[:, axis]) * way
    # The toe may point either way along its axis, and a positive angle may raise or lower it.
    forward = np.sign(onward[along])
    raises = np.sign(forward * up @ level @ np.cross(np.eye(3)[across], np.eye(3)[along]))
    lowest = min(np.arcsin(np.clip(forward * up @ x[:, along], -1, 1)) for x in (posed, flat))
    low, high = sorted((raises * lowest, raises * np.pi / 2))
    name, order = "xyz"[across], "".join("XYZ"[axis] for axis in (along, across, upward))
    limit = {
        "euler_order": order,
        f"use_limit_{name}": True,
        f"min_{name}": low,
        f"max_{name}": high,
    }
    matrices = captured.matrices.copy()
    matrices[:, :3, :3] = level
    sheared = [*captured.sheared, *[toe] * shear.is_uneven(poses.world(request, toe))]
    return replace(captured, matrices=matrices, sheared=sheared, toe_limit=limit)


def _as_standing(
    request: LockRequest, toe: str, poses: Poses
) -> tuple[Vectors, Vectors, Axes, Axes]:
    """The floor's normal, the way ahead in the toe's space, and its axes as posed and as flat.

    On the lock's frame either the toes or the sole lie on the floor: whichever is more level.
    """
    rig, skeleton, parent = poses.rig, recognise(poses.rig), parent_of(poses.rig, toe)
    leg = present(limb_held_by(rig, skeleton, request.bone))
    rest, above = (rest_matrix(rig, x)[:3, :3] for x in (toe, parent))
    posed, foot = (unit(poses.world(request, x)[:3, :3].T).T for x in (toe, parent))
    onward = (rest_head(rig, toe) - rest_head(rig, leg.end)) @ rest
    if not rests_on_its_sole(rig, skeleton, leg):
        return np.array([0.0, 0.0, 1.0]), onward, posed, posed
    up = np.array(skeleton.up) @ rest
    flat = max(posed, foot @ above.T @ rest, key=lambda axes: float(axes[2] @ up))
    return unit(flat @ up), onward - up * (onward @ up), posed, flat
