"""A bone's own Limit Rotation constraints."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from bpy.types import LimitRotationConstraint, Object

from ..blender import tags
from ..blender.bones import pose_bones, rest_matrix
from ..motion.arrays import Axes, Radians
from ..motion.rotations import angle_about, unit
from .model import Jointed

#: The cosine of the widest angle between a knee's hinge and the axis that limits its bend.
ALONG_THE_HINGE = 0.9


def final_limits(rig: Object, bone: str) -> list[LimitRotationConstraint]:
    """Those that are fully on, and after which no other constraint of the user's turns it."""
    found: list[LimitRotationConstraint] = []
    for each in (x for x in pose_bones(rig)[bone].constraints if x.enabled and not tags.is_ours(x)):
        if not isinstance(each, LimitRotationConstraint):
            found *= each.type.startswith("LIMIT_") or not each.influence
        elif each.influence == 1 and (each.use_limit_x or each.use_limit_y or each.use_limit_z):
            found.append(each)
    return found


#: Past any angle.
NO_LIMIT = 4.0


def rotation_limits(rig: Object, bone: str) -> Iterator[tuple[Axes, Radians, Radians]]:
    """For each: the bone's own axes from the outermost turn to the innermost, and their bounds."""
    mode = pose_bones(rig)[bone].rotation_mode
    for each in (x for x in final_limits(rig, bone) if x.owner_space == "LOCAL"):
        order = mode if each.euler_order == "AUTO" else each.euler_order
        names = (order if len(order) == 3 else "XYZ").lower()[::-1]
        used = [getattr(each, f"use_limit_{axis}") for axis in names]
        bounds = np.array([[getattr(each, f"{end}_{x}") for x in names] for end in ("min", "max")])
        bounds, axes = (
            np.where(used, bounds, [[-NO_LIMIT], [NO_LIMIT]]),
            np.eye(3)[:, list(map("xyz".index, names))],
        )
        # Half of the orders are left-handed.
        flip = np.array([1, np.linalg.det(axes), 1])
        yield axes * flip, (bounds * flip).min(axis=0), (bounds * flip).max(axis=0)


def bend_range(rig: Object, limb: Jointed, hinge: Sequence[float]) -> tuple[float, float]:
    """The least and the most that a knee may bend. `hinge` is in the upper bone's space."""
    rest, least, most = partial(rest_matrix, rig), 0.0, np.pi
    along = unit(rest(limb.upper)[:3, :3] @ hinge)
    for axes, *bounds in rotation_limits(rig, limb.lower):
        for axis, ends in zip(
            (rest(limb.lower)[:3, :3] @ axes).T, np.transpose(bounds), strict=True
        ):
            if abs(axis @ along) > ALONG_THE_HINGE:
                at_rest = angle_about(axis, *np.diff(limb.places(rest), axis=0))
                low, high = sorted((at_rest + ends) * np.sign(axis @ along))
                least, most = max(least, float(low)), min(most, float(high))
    return least, most
