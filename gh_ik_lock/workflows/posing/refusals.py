"""Why the controls cannot hold a pose, and what the user can do about it."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Object

from ...bake.measure import DISTANCE_LIMIT, Miss, rounding_noise
from ...blender.bones import pose_bones, with_ancestors
from ...blender.dependencies import is_idle
from ...blender.sampling import PoseSamples
from ...errors import IKLockError
from ...motion import rotations
from ...posing.fit import joints_of
from ...posing.layout import Layout
from ...skeleton.controls import POSING_PREFIX

FOLDED_FLAT = np.radians(170)
UNEVEN, NO_SIZE = 1e-3, 1e-6


def require_valid(rig: Object, names: list[str], samples: PoseSamples) -> None:
    """Refuse a pose that is not a number, before any of it reaches the controls."""
    for name in (x for x in with_ancestors(rig, names) if x in samples.pose):
        is_valid = np.isfinite(samples.pose[name]).all(axis=(1, 2))
        if not is_valid.all():
            raise IKLockError(
                f"'{name}' of '{rig.name}' has no valid pose on frame "
                f"{samples.frames[is_valid.argmin()]:g}. "
                "Delete its keys around that frame, and clear its pose"
            )


def unheld(rig: Object, plan: Layout, wanted: PoseSamples, miss: Miss) -> IKLockError:
    worst = wanted.at(np.flatnonzero(wanted.frames == miss.frame)[:1])
    cause = next(_causes(rig, plan, worst, miss.bone))
    return IKLockError(f"The controls cannot hold this pose of '{rig.name}': {miss}. {cause}")


def _causes(rig: Object, plan: Layout, wanted: PoseSamples, missed: str) -> Iterator[str]:
    """The likeliest first. Only the bone that missed and those that place it are suspects."""
    pose = wanted.pose
    limbs = [x for x in plan.limbs if missed in [driven.bone for driven in x.driven]]
    line = with_ancestors(rig, [*(limb.lower for limb in limbs), missed])
    for limb in limbs:
        hip, knee, ankle = joints_of(rig, limb, pose)
        if rotations.angle_between(knee - hip, ankle - knee)[0] > FOLDED_FLAT:
            yield f"'{limb.lower}' is folded flat against '{limb.upper}'. Open it by 10° or more"
    for name in (x for x in line if x in pose):
        scales = np.linalg.svd(pose[name][0, :3, :3], compute_uv=False)
        if scales.min() < NO_SIZE:
            yield f"'{name}' is scaled to nothing. Give it a scale of at least 0.01"
        if np.linalg.det(pose[name][0]) < 0:
            yield f"'{name}' is mirrored by a negative scale. Make its scale positive"
        if np.ptp(scales) > UNEVEN * scales.max():
            yield f"'{name}' is scaled unevenly. Give it the same scale on all three axes"
    for name in reversed(line):
        for constraint in pose_bones(rig)[name].constraints:
            if not constraint.name.startswith(POSING_PREFIX) and not is_idle(constraint):
                yield (
                    f"The constraint '{constraint.name}' on '{name}' works against them. "
                    "Disable it, or bake it to keys with Pose > Animation > Bake Action"
                )
    if rounding_noise(wanted) > DISTANCE_LIMIT:
        yield "Blender's seven digits are too few this far out. Move it nearer to the origin"
    yield f"Change the pose of '{missed}' a little on that frame"
