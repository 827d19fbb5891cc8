"""The point that a lock holds in place of its bone's head."""

import numpy as np
from bpy.types import Object

from ..blender.bones import pose_bones, rest_matrix, with_ancestors
from ..blender.dependencies import Node
from ..blender.sampling import sample_pose
from ..errors import IKLockError
from ..motion import fk, rotations
from ..motion.arrays import Matrices, Points, WorldMatrices
from ..skeleton import recognise
from ..skeleton.pivots import PIVOTS, heel_between, limb_held_by, pivot_of, rests_on_its_sole
from ..skeleton.toes import toe_handle
from .live.empties import parent_matrix
from .request import LockRequest, Pivot


def find_pivot(rig: Object, request: LockRequest, *, is_solved: bool = False) -> Pivot:
    """Only a limb that the lock solves can follow a point on a toe or a finger."""
    bone, wanted, skeleton = request.bone, request.pivot, recognise(rig)
    if isinstance(wanted, Pivot):
        return wanted
    if isinstance(wanted, str) and wanted in PIVOTS:
        limb = limb_held_by(rig, skeleton, bone)
        if limb is None or limb.tip:
            raise IKLockError(
                f"'{bone}' of '{rig.name}' is no foot or hand, so it has no {wanted.lower()}. "
                "Give the pivot as a point"
            )
        if wanted == "HEEL" and limb.toe and not rests_on_its_sole(rig, skeleton, limb):
            joints = (_world_matrix(rig, request, x) for x in (limb.lower, limb.end, limb.toe))
            heel = heel_between(*(each[:3, 3] for each in joints))
            return _pivot_at(bone, _world_matrix(rig, request, bone), heel)
        carrier, place = pivot_of(rig, skeleton, limb, wanted)
        if is_solved and (bone == limb.toe or bone in with_ancestors(rig, [carrier])):
            bone = carrier
        toe = toe_handle(rig, limb, request.bone) if wanted == "BALL" else None
        return _pivot_at(bone, rest_matrix(rig, bone), place, toe or "")
    return _pivot_at(bone, _world_matrix(rig, request, bone), _as_point(wanted))


def _pivot_at(bone: str, matrix: Matrices, place: Points, toe: str = "") -> Pivot:
    x, y, z = rotations.transform(fk.inverted(matrix), place).tolist()
    return Pivot(bone, (x, y, z), toe)


def on_target(rig: Object, request: LockRequest, pivot: Pivot) -> Pivot:
    """The same point in the space of the object that the limb's IK aims at."""
    assert request.target is not None
    place = rotations.transform(_world_matrix(rig, request, pivot.bone), np.array(pivot.point))
    world = parent_matrix(Node(request.target), request.frame, as_shown=request.as_shown)
    return _pivot_at(pivot.bone, world, place, pivot.toe)


def _world_matrix(rig: Object, request: LockRequest, bone: str) -> WorldMatrices:
    if request.as_shown:
        return np.array(rig.matrix_world @ pose_bones(rig)[bone].matrix)
    return np.asarray(sample_pose(rig, [bone], [request.frame]).world(bone)[0])


def _as_point(wanted: object) -> Points:
    try:
        point = np.array(wanted, float)
    except (TypeError, ValueError):
        point = np.empty(0)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise IKLockError(
            f"The pivot is {wanted!r}. Use {', '.join(PIVOTS)}, or a point (x, y, z) in the world"
        )
    return point
