"""Take live locks' goals along when the motion under them changes, so that they stay live."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import freshness, keyed, scenes
from ...blender.bones import rest_bones
from ...blender.curves import Clip, animation_data
from ...blender.dependencies import Dependencies, Node
from ...blender.journal import Journal
from ...blender.sampling import PoseSamples, sample_object, sample_pose
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import as_made, edit, store
from ...locks.live import build, paths
from ...locks.live.empties import key_channel
from ...locks.live.tracking import leader_of
from ...locks.model import Lock
from ...motion import channels, fk, ranges, rotations
from ...motion.rotations import Array

#: In radians, or as a share of the figure's size: a smaller move is rounding.
UNMOVED = 1e-5


@contextmanager
def going_along(
    rig: Object, locks: Sequence[Lock], times: Array, journal: Journal, *, moves: str
) -> Iterator[None]:
    """The block keys the motion under these locks anew, on the clip's `times`.

    `moves` says what the goals then do: "NOT" keeps them where they are in the world, "WITH_BONE"
    moves each as its bone was moved, and "AS_AT_SEAM" as that was on the clip's end that it holds.
    """
    locks = [lock for lock in locks if lock.empty and lock.strips]
    if not locks:
        yield
        return
    frames = {lock: _frames_of(lock, times) for lock in locks}
    every = np.unique(np.concatenate(list(frames.values())))
    bones = list({lock.bone for lock in locks})

    def beneath() -> PoseSamples:
        with edit.silenced(store.locks_of(rig)):
            return sample_pose(rig, bones, every)

    offsets, locks = [x for x in locks if x.is_offset], [x for x in locks if not x.is_offset]
    goals = {lock: _space_of(lock, frames[lock]) @ _basis(lock, frames[lock]) for lock in locks}
    before = beneath() if offsets or moves != "NOT" else None
    yield
    for empty in (x.empty for x in locks if x.empty and not x.empty.library):
        journal.tag(empty, names.STAGE_TAG, None)
    if before:
        after = beneath()
        for lock in offsets if moves != "AS_AT_SEAM" else ():
            turn = after.pose[lock.bone] @ fk.inverted(before.pose[lock.bone])
            _turn_offset(lock, frames[lock], turn[np.searchsorted(every, frames[lock])], journal)
        moved = {bone: after.world(bone) @ fk.inverted(before.world(bone)) for bone in bones}
        for lock, own in ((x, frames[x]) for x in locks if moves != "NOT"):
            is_on = edit.strength(lock, times[[0, -1]]) > 0
            at = times[[0, -1]][is_on] if moves == "AS_AT_SEAM" and is_on.sum() == 1 else own
            goals[lock] = moved[lock.bone][np.searchsorted(every, at)] @ goals[lock]
    # A goal that rides on the rig may go by the locks that come before it.
    graph = Dependencies()
    inputs = {x: graph.upstream([Node(leader_of(x) or present(x.empty))]) for x in locks}
    for lock in sorted(locks, key=lambda lock: len(inputs[lock])):
        if lock.origin != names.AUTO_ORIGIN and (lock.empty.parent or leader_of(lock)):  # type: ignore[union-attr]
            _record_again(journal)
        _put(lock, frames[lock], goals[lock], journal)
    _record_again(journal)


def _turn_offset(lock: Lock, frames: Array, turn: Array, journal: Journal) -> None:
    """Its shift is in armature space, where the motion under it may now face another way."""
    empty = present(edit.own_empty(lock, journal))
    within = np.array(empty.matrix_parent_inverse) @ _basis(lock, frames)
    goal = within @ paths.at(empty, frames, is_stepped=lock.record.is_stepped)
    rest = np.array(rest_bones(lock.rig)[lock.bone].head_local)
    goal[:, :3, 3] = rest + (turn[:, :3, :3] @ (goal[:, :3, 3] - rest)[..., None])[..., 0]
    paths.write(empty, frames, fk.inverted(within) @ goal, journal)


def _frames_of(lock: Lock, times: Array) -> Array:
    """The user may yet drag a lock of theirs to other frames of the clip."""
    own = ranges.whole_frames([(lock.start - 1, lock.end + 1)])
    is_near = (own[0] <= times) & (times <= own[-1])
    return np.union1d(own, times[is_near] if lock.origin == names.AUTO_ORIGIN else times)


def _basis(lock: Lock, frames: Array) -> Array:
    return keyed.basis_matrices(present(lock.empty), frames)


def _space_of(lock: Lock, frames: Array) -> Array:
    """The world matrices that the empty's own transform is relative to."""
    empty = present(lock.empty)
    if lock.anchor:
        return np.asarray(
            sample_object(lock.anchor, frames) @ np.array(empty.matrix_parent_inverse)
        )
    if not (empty.parent or empty.constraints):
        return np.eye(4)
    return np.asarray(sample_object(empty, frames) @ fk.inverted(_basis(lock, frames)))


def _record_again(journal: Journal) -> None:
    freshness.doubt_all()
    for own in (each for each in store.stores() if not each.rig.library):
        build.update(own, journal)


def _put(lock: Lock, frames: Array, goal: Array, journal: Journal) -> None:
    """By the empty's delta transforms, so that it keeps its own keys and can be grabbed."""
    wanted, now = fk.inverted(_space_of(lock, frames)) @ goal, _basis(lock, frames)
    size = max(scenes.figure_size(lock.rig), float(np.abs(now[:, :3, 3]).max()))
    if (np.abs(wanted - now)[:, :3] <= UNMOVED * np.array([1, 1, 1, size])).all():
        return
    empty = present(edit.own_empty(lock, journal))
    if not store.is_lock_empty(empty) or empty.rotation_mode == "AXIS_ANGLE":
        raise cannot_go_along(lock)
    mode, path = empty.rotation_mode, Clip.played_by(empty.animation_data)
    name, signs = (
        f"delta_{channels.rotation_property(mode)}",
        np.where(np.array(empty.scale) < 0, -1, 1),
    )
    (place, turn, _), (old_place, old_turn, _) = (
        rotations.decompose(x, signs) for x in (wanted, now)
    )
    shifts, turns = (keyed.values_of(empty, each, frames) for each in ("delta_location", name))
    turn = rotations.multiply(turn, rotations.inverse(old_turn))
    turn = rotations.multiply(turn, channels.to_quaternions(turns, mode))
    deltas = {
        "delta_location": shifts + place - old_place,
        name: channels.follow(turn, mode, turns),
    }
    with as_made.no_edit(empty, journal):
        if path is None or path.action.users > 1 or path.action.library:
            path = path.copy() if path else Clip.new(names.fit(empty.name, "_Path"), empty.name)
            journal.created(path.action)
            path.assign_to(animation_data(empty, journal), journal)
        for name, rows in deltas.items():
            journal.on_failure(partial(setattr, empty, name, tuple(getattr(empty, name))))
            key_channel(path, name, frames, rows, journal, is_stepped=lock.record.is_stepped)


def cannot_go_along(lock: Lock) -> IKLockError:
    return IKLockError(f"The lock '{lock.name}' would not keep its look. Bake it first")
