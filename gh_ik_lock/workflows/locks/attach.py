"""Have a lock ride on something else, or on nothing, from where it is on its first held frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import freshness, keyed, scenes
from ...blender.dependencies import Node
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import edit, saving, standing, store
from ...locks.arguments import require_recordable
from ...locks.attaching import attach_node, takes_turns
from ...locks.live import build, empties, tracking
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...locks.remove import remove_locks
from ...locks.request import AttachTarget, LockRequest
from ...motion import fk
from .. import upkeep
from .gripping import add_grip, can_be_gripped, grip_of
from .hold import as_hold
from .pin import Pinned, check_reach, pin
from .point import NOISE
from .repair import playing
from .timing import require_retimable


def whole(lock: Lock) -> Lock:
    """The lock as it is now, if it plays and has what it takes to be changed."""
    lock = playing(lock)
    require_retimable(lock)
    if lock.empty is None:
        raise IKLockError(f"The empty of '{lock.name}' was deleted. Repair the lock first")
    return lock


def attach(lock: Lock, target: AttachTarget | None) -> Pinned:
    lock = whole(lock)
    with scenes.unkeyed_posing_kept({lock.rig: ()}):
        with transaction() as journal:
            if grip := lock.is_carry and grip_of(lock):
                remove_locks(grip.rig, [grip], journal)
            set_target(lock, target, journal)
            warnings = check_reach(lock.rig, [store.again(lock)], journal)
            holder = present(attach_node(target)) if grip else None
            if holder and holder.bone and can_be_gripped(lock.rig, holder.block, holder.bone):
                warnings += add_grip(store.again(lock), journal)
        upkeep.settle()
    return Pinned([store.again(lock)], warnings)


def attach_bones(bones: Mapping[Object, Sequence[str]], target: AttachTarget) -> Pinned:
    """Each bone's lock on the current frame. A bone without one is held from here on."""
    found: list[Lock] = []
    requests: dict[Object, list[LockRequest]] = {rig: [] for rig in bones}
    for rig, bone in ((rig, bone) for rig, own in bones.items() for bone in own):
        frame = scenes.current_frame(rig)
        own = (x for x in upkeep.locks_of(rig) if x.bone == bone and not x.is_offset)
        if here := [x for x in own if any(start <= frame <= end for start, end in x.spans)]:
            found.append(whole(here[-1]))
        else:
            request = LockRequest(bone, frame, as_shown=True, attach_to=target, is_open=True)
            last = max(frame, scenes.frame_range(scenes.scene_of(rig))[1])
            requests[rig].append(as_hold(request, frame, last))
    with scenes.unkeyed_posing_kept(dict.fromkeys(bones, ())):
        with transaction() as journal:
            warnings = []
            for lock in found:
                set_target(lock, target, journal)
                warnings += check_reach(lock.rig, [store.again(lock)], journal)
            made = pin({rig: own for rig, own in requests.items() if own})
        upkeep.settle()
    return replace(made, locks=[*found, *made.locks], warnings=[*warnings, *made.warnings])


def set_target(lock: Lock, target: AttachTarget | None, journal: Journal) -> None:
    node, first = attach_node(target), np.array(lock.held[:1])
    _require_attachable(lock, node)
    is_tracked = node is not None and _takes_turns(lock, node)
    leaves_its_surface = lock.record.rests and not (node and node == holder_of(lock))
    empty = present(edit.own_empty(lock, journal))
    lock, world = store.again(lock), sample_object(empty, first)[0]
    above = world @ fk.inverted(keyed.basis_matrices(empty, first)[0])

    let_go(empty, journal)
    lock = saving.save(lock, journal, rests=False) if leaves_its_surface else lock
    if node and not is_tracked:
        holder = empties.parent_matrix(node, first[0], as_shown=False)
        empties.attach(empty, node, fk.inverted(above) @ holder)
    elif not (lock.is_carry or np.allclose(above, np.eye(4), 0, standing.SAME_PLACE)):
        standing.move_empty(lock, above, journal)
    if node and is_tracked:
        tracking.attach(empty, node, first[0], journal)
    freshness.changed(empty)
    build.update(store.Store(lock.rig), journal)

    gap = np.abs(sample_object(empty, first)[0] - world)[:3, 3].max()
    if gap > NOISE * max(1.0, np.abs(world).max()):
        raise IKLockError(
            f"'{empty.name}' would jump, as a constraint, a driver or an NLA strip of its own "
            "moves it. Remove that first"
        )


def _require_attachable(lock: Lock, node: Node | None) -> None:
    if lock.origin == names.ANCHOR_ORIGIN:
        raise IKLockError(f"'{lock.name}' goes with its anchor. Parent the anchor instead")
    if lock.is_offset:
        raise IKLockError(f"'{lock.name}' only adds to its bone's keys. Hold the bone instead")
    if lock.is_carry and node is None:
        raise IKLockError(f"Nothing would carry '{lock.rig.name}'. Remove '{lock.name}' instead")
    if node and lock.empty in standing.line_of(node.block):
        raise IKLockError(
            f"'{node.block.name}' goes with the lock's own empty. Attach it to something else"
        )


def _takes_turns(lock: Lock, node: Node) -> bool:
    start, end = np.ceil(lock.start), np.floor(lock.end)
    request = LockRequest(lock.bone, int(start), int(end - start))
    is_tracked = takes_turns(lock.rig, [lock.bone, *lock.moved_bones], node, request)
    require_recordable(lock.bone, request.length * is_tracked)
    return is_tracked


def let_go(empty: Object, journal: Journal) -> None:
    parent, how = empty.parent, scenes.parenting(empty)
    journal.on_failure(partial(scenes.set_parent, empty, present(parent), how))
    empty.parent, empty.parent_type, empty.parent_bone = None, "OBJECT", ""
    # A contact is on its character's stage again from where that stands now.
    journal.tag(empty, names.STAGE_TAG, None)
    tracking.detach(empty, journal)
