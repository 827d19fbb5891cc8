"""Attach an empty to something that itself goes by the empty's lock, at another time.

Blender would call that a dependency cycle. So the empty follows a recording of the other's motion.
"""

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender import freshness, recordings
from ...blender.constraints import give_name
from ...blender.dependencies import Node
from ...blender.journal import Journal
from ...blender.sampling import sample_object, sample_pose
from ...blender.typed import as_copy, assign, present
from ...motion import fk, ranges, rotations
from ...motion.rotations import Array
from ..model import Lock
from ..store import Store
from .helpers import delete_unused_helpers, follow, new_helper, own_target, rig_behind


def attach(empty: Object, target: Node, frame: float, journal: Journal) -> None:
    """It stays where it is on this frame."""
    # The leader goes with the target, and nothing depends on it.
    leader = new_helper(f"{empty.name} leader", journal)
    samples = sample_pose(target.block, [target.bone] * bool(target.bone), [frame])
    world = samples.world(target.bone) if target.bone else samples.rig_world
    child_of = follow(leader, "CHILD_OF", target.block, subtarget=target.bone)
    assign(
        child_of, inverse_matrix=Matrix(fk.inverted(world)[0].tolist()), set_inverse_pending=False
    )
    journal.tag(empty, names.LEADER_TAG, leader)


def detach(empty: Object, journal: Journal) -> None:
    """It follows no recording any more."""
    for tag in (names.LEADER_TAG, names.RECORDED_TAG):
        journal.tag(empty, tag, None)
    if constraint := empty.constraints.get(names.RECORDING_CONSTRAINT):
        # A new one may take its name before this one is gone.
        journal.set(constraint, "name", names.CONSTRAINT_PREFIX)
        journal.set(constraint, "enabled", False)
        journal.on_success(lambda: constraint.driver_remove("influence"))
        journal.on_success(lambda: empty.constraints.remove(constraint))
        journal.on_success(delete_unused_helpers)


def leader_of(lock: Lock) -> Object | None:
    leader: Object | None = lock.empty.get(names.LEADER_TAG) if lock.empty else None
    return leader if leader and rig_behind(leader) else None


def update(store: Store, journal: Journal) -> None:
    for lock in (each for each in store.locks if each.bone and each.spans):
        if leader := leader_of(lock):
            helper, frames = player(lock, "BEFORE_FULL", journal), ranges.whole_frames(lock.spans)
            key, settings = (lock.rig.session_uid, lock.key), (lock.spans, helper.session_uid)
            if freshness.edits_since(key, settings):
                with freshness.working_out(key, lock.rig, [leader], settings, journal):
                    record_matrices(helper, frames, sample_object(leader, frames), journal)


def player(lock: Lock, mix_mode: str, journal: Journal) -> Object:
    """The helper whose recording the lock's empty follows."""
    empty = present(lock.empty)
    constraint = empty.constraints.get(names.RECORDING_CONSTRAINT)
    if constraint is None:
        constraint = empty.constraints.new("COPY_TRANSFORMS")
        give_name(constraint, names.RECORDING_CONSTRAINT)
        constraint.show_expanded = False
        journal.on_failure(lambda: empty.constraints.remove(constraint))
    if as_copy(constraint).mix_mode != mix_mode:
        journal.set(constraint, "mix_mode", mix_mode)
    return own_target(constraint, f"{empty.name} path", journal, empty.name)


def record_matrices(helper: Object, frames: Array, matrices: Array, journal: Journal) -> None:
    location, turn, scale = rotations.decompose(np.asarray(matrices))
    values = {"location": location, "rotation_quaternion": rotations.same_sign(turn)}
    recordings.record(helper, frames, values | {"scale": scale}, journal)
