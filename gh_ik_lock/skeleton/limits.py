"""A bone's own Limit Rotation constraints."""

from collections.abc import Iterator

import numpy as np
from bpy.types import LimitRotationConstraint, Object

from ..blender.bones import pose_bones
from ..motion.arrays import Axes, Radians


def rotation_limits(rig: Object, bone: str) -> Iterator[tuple[Axes, Radians, Radians]]:
    """For each: the bone's own axes from the outermost turn to the innermost, and their bounds."""
    own = pose_bones(rig)[bone]
    for each in (x for x in own.constraints if isinstance(x, LimitRotationConstraint)):
        order = own.rotation_mode if each.euler_order == "AUTO" else each.euler_order
        names = (order if len(order) == 3 else "XYZ").lower()[::-1]
        used = [getattr(each, f"use_limit_{axis}") for axis in names]
        if not (each.enabled and each.influence == 1 and each.owner_space == "LOCAL" and any(used)):
            continue
        bounds = np.array([[getattr(each, f"{end}_{x}") for x in names] for end in ("min", "max")])
        bounds, axes = (
            np.where(used, bounds, [[-4], [4]]),
            np.eye(3)[:, list(map("xyz".index, names))],
        )
        # Half of the orders are left-handed.
        flip = np.array([1, np.linalg.det(axes), 1])
        yield axes * flip, (bounds * flip).min(axis=0), (bounds * flip).max(axis=0)
