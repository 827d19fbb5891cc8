"""A carried prop is picked up from where it lies, and let go where it is put down.

Its empty hangs from the hand by a grip, and after the last frame stands still at a recorded place.
Both are worked out again after every edit that may change the poses on those two frames.
"""

from contextlib import ExitStack

import numpy as np
from mathutils import Matrix

from ... import names
from ...blender import freshness, recordings
from ...blender.dependencies import Node, node_at
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.sampling import sample_object
from ...blender.typed import as_copy, present
from ...motion import fk, ranges, shear
from ...motion import keys as key_tables
from ...motion.rotations import Array
from .. import edit
from ..capture import unscaled
from ..model import Lock
from ..store import Store
from . import empties, put_down, tracking
from .stacks import reorder

#: In frames: how soon after the last one the prop is let go.
LET_GO = 0.02


def update(store: Store, journal: Journal) -> Store:
    """Returns the store as it is afterwards."""
    prop, key = store.rig, (store.rig.session_uid, "carried")
    if not (_carries(store) and freshness.edits_since(key, _settings(store))):
        return store
    stacked = [lock for lock in _carries(store) if lock.strips and lock.empty]
    if (in_time := sorted(stacked, key=lambda lock: lock.start)) != stacked:
        # Each picks the prop up from where the earlier ones leave it.
        reorder(prop.constraints, "", in_time, journal)
    locks = [lock for lock in in_time if lock.spans]
    offsets, own = put_down.offset_spans(locks), (x for x in _carries(store) if _is_own(x))
    if sum(put_down.wire(lock, lock in offsets, journal) for lock in own) or in_time != stacked:
        store = Store(prop)
        locks = [lock for lock in _carries(store) if lock in locks]
    read = [each for lock in locks for each in (lock.empty, tracking.leader_of(lock))]
    with freshness.working_out(key, prop, read, _settings(store), journal):
        _work_out(locks, offsets, journal)
    return store


def _carries(store: Store) -> list[Lock]:
    return [lock for lock in store.locks if lock.is_carry]


def _is_own(lock: Lock) -> bool:
    return not (lock.empty and lock.empty.library)


def _settings(store: Store) -> object:
    """What the extension itself may change with no edit that Blender reports."""
    return [(x.key, x.spans, x.held, x.record.goes_on, x.record.open_span) for x in _carries(store)]


def _work_out(
    locks: list[Lock], offsets: dict[Lock, tuple[float, float]], journal: Journal
) -> None:
    """Earliest first, each with the later ones off."""
    with ExitStack() as everything:
        later = [everything.enter_context(ExitStack()) for _ in locks]
        for lock, off in zip(locks, later, strict=True):
            off.enter_context(edit.disabled([lock]))
        for lock, off in zip(locks, later, strict=True):
            world = sample_object(lock.rig, np.array(lock.held[:1]))[0]
            off.close()
            if _is_own(lock):
                _take_hold(lock, unscaled(world), journal)
                if lock in offsets:
                    put_down.record(lock, offsets[lock], journal)


def holder_of(lock: Lock) -> Node | None:
    """The bone or the object that a lock's empty is attached to."""
    empty = lock.empty
    if leader := tracking.leader_of(lock):
        child_of = as_copy(leader.constraints[0])
        return node_at(present(child_of.target), child_of.subtarget)
    if empty and empty.parent:
        return node_at(empty.parent, empty.parent_bone * (empty.parent_type == "BONE"))
    return None


def _take_hold(lock: Lock, lying: Array, journal: Journal) -> None:
    empty = present(lock.empty)
    first, last = lock.held
    player = tracking.player(
        lock, "BEFORE_FULL" if tracking.leader_of(lock) else "REPLACE", journal
    )
    if leader := tracking.leader_of(lock):
        frames = np.unique(ranges.whole_frames([lock.held]).clip(first, last))
        path = sample_object(leader, frames)
        tracking.record_matrices(
            player, frames, _squared(path @ fk.inverted(path[0]) @ lying), journal
        )
        return
    holder, follows = holder_of(lock), constraint_path("", names.RECORDING_CONSTRAINT)
    if holder is None:  # it was deleted, so the prop stays where it lies
        recordings.record(empty, np.array([first]), {follows: np.ones(1)}, journal)
        tracking.record_matrices(player, np.array([first]), lying[None], journal)
        return
    hand = empties.parent_matrix(holder, first, as_shown=False)
    before, grip = empty.matrix_parent_inverse.copy(), Matrix((fk.inverted(hand) @ lying).tolist())
    if grip != before:
        journal.on_failure(lambda: setattr(empty, "matrix_parent_inverse", before))
        empty.matrix_parent_inverse = grip
        freshness.changed(empty)
    lets_go = float(not lock.record.open_span)
    let_go = {follows: np.array([0.0, lets_go])}
    recordings.record(empty, last + np.array([0, LET_GO]), let_go, journal, key_tables.CONSTANT)
    end = np.array([last])
    tracking.record_matrices(player, end, _squared(sample_object(empty, end)), journal)


def _squared(matrices: Array) -> Array:
    """A hand that is scaled unevenly shears the empty, which a recording cannot keep."""
    result = np.array(matrices)
    result[:, :3, :3] = shear.squared(result[:, :3, :3])
    return result
