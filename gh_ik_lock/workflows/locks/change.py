"""Change what a lock holds: its position, its rotation, or a pivot.

A second lock is made as wanted. The two swap constraints, and the second is removed. So the lock
keeps its name, its empty with any keys, its strips and its place in the stack.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil, floor

import numpy as np
from mathutils import Matrix, Quaternion, Vector

from ... import names
from ...blender import scenes
from ...blender.bones import constraints_of
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object, sample_pose
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import edit, saving, store
from ...locks.create import create_locks
from ...locks.live import base_track, build
from ...locks.live.targets import target_of
from ...locks.model import Lock
from ...locks.remove import remove_locks
from ...locks.request import LockRequest, Pivot
from .. import upkeep
from .attach import whole
from .pin import Pinned, check_reach
from .point import Point

KEEP, NO_PIVOT = "KEEP", "NONE"
#: The fields of a record that go with its constraints.
WIRING = (
    *("kind", "location", "rotation", "extras", "limits", "followers", "limb", "hinge", "backward"),
    *("pivot", "pivot_on", "toes", "pulled", "touching", "kept_for", "is_rotation_only"),
)


def change(
    lock: Lock,
    *,
    pivot: str | Sequence[float] | None = KEEP,
    position: bool | None = None,
    rotation: bool | None = None,
) -> Pinned:
    """What is left out stays, unless it clashes: a lock has a pivot, or holds the rotation."""
    lock = whole(lock)
    if lock.is_carry or lock.is_contact or lock.origin == names.ANCHOR_ORIGIN:
        raise IKLockError(
            f"'{lock.name}' is a prop's, an anchor's or Auto Lock's, which decide what it holds. "
            "Hold the bone by hand instead"
        )
    request = _request(lock, pivot, position, rotation)
    with scenes.unkeyed_posing_kept({lock.rig: ()}):
        with transaction() as journal:
            _rewire(lock, request, journal)
            warnings = check_reach(lock.rig, [store.again(lock)], journal)
        upkeep.settle()
    return Pinned([store.again(lock)], warnings)


def _request(
    lock: Lock, pivot: str | Sequence[float] | None, position: bool | None, rotation: bool | None
) -> LockRequest:
    record, word = lock.record, pivot if isinstance(pivot, str) else ""
    wanted: str | Sequence[float] | Pivot | None = None if word in (KEEP, NO_PIVOT) else pivot
    if word == KEEP and record.pivot and not rotation:
        wanted = Pivot(record.pivot_on[0], record.pivot, record.toes[0])
    if position is None:
        position = bool(record.location) or wanted is not None
    if rotation is None:
        rotation = bool(record.rotation or record.pivot) and wanted is None
    frame = ceil(lock.held[0] - 1e-3)
    return LockRequest(
        lock.bone,
        frame,
        length=max(1, ceil(lock.end) - frame),
        full_from=floor(lock.start),
        blend_in=0,
        blend_out=0,
        weight=min(1.0, lock.weight),
        mode=record.mode,
        position=bool(position),
        rotation=bool(rotation),
        pivot=wanted,
        pull=record.pull,
        is_eased=record.is_eased,
    )


def _rewire(lock: Lock, request: LockRequest, journal: Journal) -> None:
    rig, held_at = lock.rig, _held_point(lock, request.frame)
    edit.own_empty(lock, journal)
    saving.own_clips(lock, journal)
    (spare,) = create_locks(rig, [request], journal)
    lock = store.again(lock)
    _move_point(lock, spare, held_at, request.frame, journal)

    title = lock.strips[0].action.name
    old, new = lock.strips[0].clip, spare.strips[0].clip
    for one, other, clip in ((lock, spare, new), (spare, lock, old)):
        edit.set_empty(other, present(one.empty), journal)
        journal.tag(clip.action, names.ID_TAG, one.key)
        for placed in one.strips:
            clip.assign_to(placed.strip, journal)
        record = replace(one.record, **{name: getattr(other.record, name) for name in WIRING})
        saving.write(record, one.clip, [clip], one.empty, journal)
    _take_old_place(lock, spare)
    remove_locks(rig, [store.again(spare)], journal)
    journal.on_success(partial(setattr, new.action, "name", title))
    edit.set_softness(store.again(lock), lock.record.softness, journal)
    base_track.update(rig, journal)
    build.update(store.Store(rig), journal)


def _held_point(lock: Lock, frame: int) -> Vector:
    """Where it is, which at a low weight or out of reach is not at the empty."""
    if target := target_of(lock):
        world = sample_object(target, np.array([frame]))[0]
    else:
        world = sample_pose(lock.rig, [lock.point_bone], [frame]).world(lock.point_bone)[0]
    return Matrix(world.tolist()) @ Vector(lock.point)


def _move_point(lock: Lock, spare: Lock, held_at: Vector, frame: int, journal: Journal) -> None:
    """What was not held before is held where the spare lock has found it."""
    was, now, point = lock.record, spare.record, Point(lock, journal, frame=frame)
    found, move, turn = present(spare.empty).matrix_basis, Vector(), Quaternion()
    if now.location and not was.location:
        move = found.translation - point.world.translation
    elif now.location and (lock.point, lock.point_bone) != (spare.point, spare.point_bone):
        move = found.translation - held_at
    if (now.rotation and not was.rotation) or (now.toes[1] and not was.toes[1]):
        turn = found.to_quaternion() @ point.world.to_quaternion().inverted()
    point.place(move, turn)


def _take_old_place(lock: Lock, spare: Lock) -> None:
    """The new constraints are last on their bones, where they would overrule later locks."""
    for bone in {bone for bone, _ in spare.constraints}:
        stack = constraints_of(lock.rig, bone)
        if old := [stack.find(name) for owner, name in lock.constraints if owner == bone]:
            new = sorted(stack.find(name) for owner, name in spare.constraints if owner == bone)
            for place, now in enumerate(new, min(old)):
                stack.move(now, place)
