"""A carried prop is picked up from where it lies, and stays where it is put down.

Its empty hangs from the hand by a grip, and after the last frame stands still at a recorded place.
Both are worked out again when the poses on those two frames change.
"""

from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender import recordings
from ...blender.dependencies import Node, node_at
from ...blender.inputs import Inputs
from ...blender.journal import Journal, temporarily
from ...blender.paths import constraint_path
from ...blender.sampling import sample_object
from ...motion import fk, ranges, rotations, shear
from ...motion import keys as key_tables
from ...motion.rotations import Array
from .. import edit
from ..model import Lock
from ..store import Store, locks_using
from . import empties, tracking
from .stacks import reorder

#: In frames: how soon after the last one the prop is let go.
MOMENT = 0.02


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    if copied := [lock for lock in store.locks if lock.is_carry and _is_a_duplicate(lock)]:
        for lock in copied:
            edit.own_empty(lock, journal)
        store = Store(store.rig)
    stacked = [lock for lock in store.locks if lock.is_carry and lock.strips and lock.empty]
    locks = sorted(stacked, key=lambda lock: lock.start)
    if locks != stacked:
        # Each holds on after its end, so the latest must have the last word.
        reorder(store.rig.constraints, "", locks, journal)
        store = Store(store.rig)
    locks = [lock for lock in locks if lock.spans and not lock.empty.library]  # type: ignore[union-attr]
    if not locks:
        return store
    players = [
        tracking.player(lock, "BEFORE_FULL" if tracking.leader_of(lock) else "REPLACE", journal)
        for lock in locks
    ]
    leaders = filter(None, map(tracking.leader_of, locks))
    inputs, timing = Inputs(map(Node, (store.rig, *leaders))), [lock.held for lock in locks]
    with tracking.kept_up(players, (store.rig.name, "carried"), inputs, timing, journal) as stale:
        if stale:
            for number, (lock, player) in enumerate(zip(locks, players, strict=True)):
                _take_hold(lock, player, _lying(locks[number:]), journal)
    return store


def _is_a_duplicate(lock: Lock) -> bool:
    """A duplicated prop starts with its original's empty, and so with that grip."""
    sharing = locks_using([lock.empty]) if lock.empty else []
    return any(other.rig.session_uid < lock.rig.session_uid for other in sharing)


def holder_of(lock: Lock) -> Node | None:
    """The bone or the object that a lock's empty is attached to."""
    empty: Any = lock.empty
    if leader := tracking.leader_of(lock):
        child_of: Any = leader.constraints[0]
        return node_at(child_of.target, child_of.subtarget)
    if empty and empty.parent:
        return node_at(empty.parent, empty.parent_bone * (empty.parent_type == "BONE"))
    return None


def _lying(later: list[Lock]) -> Array:
    """Where the prop is when the first of these locks picks it up."""
    prop = later[0].rig
    with temporarily() as scratch:
        for name in (name for lock in later for _, name in lock.constraints):
            scratch.set(prop.constraints[name], "enabled", False)
        world = sample_object(prop, np.array(later[0].held[:1]))
    return rotations.compose(*rotations.decompose(world[0])[:2], np.ones(3))


def _take_hold(lock: Lock, player: Object, lying: Array, journal: Journal) -> None:
    empty: Any = lock.empty
    first, last = lock.held
    if leader := tracking.leader_of(lock):
        frames = np.unique(ranges.whole_frames([lock.held]).clip(first, last))
        path = sample_object(leader, frames)
        tracking.record_matrices(
            player, frames, _squared(path @ fk.inverted(path[0]) @ lying), journal
        )
        return
    holder = holder_of(lock)
    hand = empties.parent_matrix(holder, first, as_shown=False) if holder else np.eye(4)
    before = empty.matrix_parent_inverse.copy()
    journal.on_failure(lambda: setattr(empty, "matrix_parent_inverse", before))
    empty.matrix_parent_inverse = Matrix((fk.inverted(hand) @ lying).tolist())
    let_go = {constraint_path("", names.RECORDING_CONSTRAINT): np.array([0.0, 1.0])}
    recordings.record(empty, last + np.array([0, MOMENT]), let_go, journal, key_tables.CONSTANT)
    end = np.array([last])
    tracking.record_matrices(player, end, _squared(sample_object(empty, end)), journal)


def _squared(matrices: Array) -> Array:
    """A hand that is scaled unevenly shears the empty, which a recording cannot keep."""
    result = np.array(matrices)
    result[:, :3, :3] = shear.squared(result[:, :3, :3])
    return result
