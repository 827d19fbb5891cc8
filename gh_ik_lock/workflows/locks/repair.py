"""Find what is wrong with a lock, and put it right."""

from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import scenes
from ...blender.bones import pose_bones
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import as_made, check, clips, edit, saving, store
from ...locks.arguments import LONGEST_PULL
from ...locks.create import create_locks
from ...locks.live import base_track, build
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...locks.remove import delete_empties, remove_locks, require_editable
from ...locks.request import LockRequest, Pivot
from ...motion import fk, ranges
from .. import upkeep
from ..anchors import activations
from .pin import check_reach


@dataclass(frozen=True)
class Fault:
    problem: str
    remedy: str


NO_ANCHOR = Fault("Its anchor was deleted", "Remove the Lock")
NO_HOLDER = Fault("Its empty, or what carried the prop, was deleted", "Remove the Lock")
NO_EMPTY = Fault("Its empty was deleted", "Pin It Again")
NO_STRIP = Fault("Its NLA strip was deleted", "Make a New Strip")
NO_CONSTRAINT = Fault("One of its constraints was deleted", "Make It Again")
TOO_LONG = Fault(f"It lasts over {LONGEST_PULL:,} frames, so it moves no body", "Shorten the Lock")
NO_BASE = Fault("The NLA track under the locks was muted, moved or deleted", "Restore the Track")


def faults(live: store.Store, locks: list[Lock]) -> dict[Lock, Fault]:
    """Damage that shows without playing the animation."""
    found = {}
    sound = base_track.is_sound(live)
    for lock in locks:
        if lock.origin == names.ANCHOR_ORIGIN and not lock.anchor:
            found[lock] = NO_ANCHOR
        elif lock.is_carry and not holder_of(lock):
            found[lock] = NO_HOLDER
        elif lock.empty is None:
            found[lock] = NO_EMPTY
        elif not lock.strips:
            found[lock] = NO_STRIP
        elif _has_lost_a_constraint(lock):
            found[lock] = NO_CONSTRAINT
        elif not sound:
            found[lock] = NO_BASE
        elif lock.is_too_long_to_pull:
            found[lock] = TOO_LONG
    return found


def _has_lost_a_constraint(lock: Lock) -> bool:
    present = {*lock.constraints, *(lock.limb.constraints if lock.limb else ())}
    return not present.issuperset([*lock.record.constraints, *lock.record.keyed])


def repair(lock: Lock) -> str:
    """Mend a broken lock, or shorten one that cannot hold. Says what was done."""
    rig = lock.rig
    lock = playing(lock)
    require_editable(rig, [lock])
    fault = faults(store.Store(rig), [lock]).get(lock)
    title = lock.name
    with scenes.unkeyed_posing_kept({rig: ()}):
        if fault in (NO_EMPTY, NO_STRIP, NO_CONSTRAINT):
            remake(lock, lock.bone)
            return f"Made '{title}' again"
        with transaction() as journal:
            if fault is None:
                return _shorten(lock, journal)
            if fault == TOO_LONG:
                return _cut(lock, lock.start, lock.start + LONGEST_PULL, journal)
            if fault in (NO_ANCHOR, NO_HOLDER):
                remove_locks(rig, [lock], journal)
            else:
                base_track.mend(rig, journal)
    return f"Repaired '{title}'" if fault == NO_BASE else f"Removed '{title}'"


def playing(lock: Lock) -> Lock:
    (lock,) = upkeep.current(lock)[lock.rig]
    if lock.is_parked:
        raise IKLockError(
            f"'{lock.name}' belongs to '{lock.record.action}'. Assign that action first"
        )
    return lock


def remake(lock: Lock, bone: str) -> None:
    """Replace a lock by a whole one with its timing, on this bone."""
    rig, lock = lock.rig, playing(lock)
    if lock.anchor:
        if bone != lock.bone:
            raise IKLockError("An anchor's type decides its bone. Add an anchor of another type")
        _reactivate(lock, lock.anchor)
        return
    if lock.is_carry and bone:
        raise IKLockError(f"'{lock.name}' carries a prop. Remove it, and pick the prop up again")
    request = _request_like(lock, bone)
    with transaction() as journal:
        remove_locks(rig, [lock], journal)
        if not base_track.is_sound(store.Store(rig)):
            base_track.mend(rig, journal)
        (made,) = create_locks(rig, [request], journal)
        if lock.empty and bone == lock.bone and not made.is_contact:
            _take_over_empty(made, lock.empty, journal)
        clips.assign(store.again(made), lock.clip, journal)
        check_reach(rig, [store.again(made)], journal)
        journal.on_success(lambda: saving.list_locks({lock.action, made.action}))


def _start_of(lock: Lock) -> int:
    if lock.strips:
        return round(lock.start)
    return names.frame_in(lock.name, scenes.current_frame(lock.rig))


def _reactivate(lock: Lock, anchor: Object) -> None:
    known = [each for each in activations.of(anchor) if each.lock == lock and not each.is_open]
    start = _start_of(lock)
    with transaction() as journal:
        remove_locks(lock.rig, [lock], journal)
    with transaction() as journal:
        activations.activate(anchor, lock.rig, start, journal)
        if known:
            activations.deactivate(anchor, round(known[0].release), journal)


def _request_like(lock: Lock, bone: str) -> LockRequest:
    record, start = lock.record, _start_of(lock)
    held = bool(record.location), bool(record.rotation)
    mode = record.mode if bone == lock.bone else "AUTO"
    request = LockRequest(
        bone,
        start,
        mode=mode,
        position=held[0],
        rotation=held[1],
        is_eased=record.is_eased,
        origin=lock.origin,
        pull=record.pull,
        is_open=bool(record.open_span),
    )
    if record.pivot and bone == lock.bone and record.pivot_on[0] in pose_bones(lock.rig):
        toe = record.toes[0] if record.toes[0] in pose_bones(lock.rig) else ""
        request = replace(request, pivot=Pivot(record.pivot_on[0], record.pivot, toe))
    if holder := lock.is_carry and holder_of(lock):
        request = replace(request, is_carry=True, attach_to=holder[:2], blend_in=0, blend_out=0)
        request = replace(request, goes_on=record.goes_on)
    if lock.is_contact and lock.empty and bone == lock.bone:
        return _contact_like(lock, request)
    if not lock.strips:
        return request
    return replace(
        request,
        length=max(1, round(lock.end) - start),
        blend_in=lock.strips[0].strip.blend_in,
        blend_out=lock.strips[-1].strip.blend_out,
        weight=min(1.0, edit.weight_of(lock)) or 1.0,
    )


def _contact_like(lock: Lock, request: LockRequest) -> LockRequest:
    """On the same path, and without its strip, as it was timed when it was made."""
    timing, placed = [lock.start, *lock.held, lock.end], lock.record.placement
    if not lock.strips and (made := as_made.stamp_of(lock.empty)):
        timing = [placed.offset + placed.scale * frame for frame in made.timing]
    start, first, last, end = map(round, timing)
    frames = np.arange(start, max(end, start + 1) + 1)
    world = sample_object(present(lock.empty), frames)
    # An offset's path is given for a rig that stands still.
    back = world[0] @ fk.inverted(world) if lock.is_offset else np.eye(4)
    return replace(
        request,
        frame=start,
        length=len(frames) - 1,
        blend_in=first - start,
        blend_out=end - last,
        weight=min(1.0, lock.weight) or 1.0,
        path=back @ edit.goal_of(lock, frames),
        resting=world[0],
        is_offset=lock.is_offset,
    )


def _take_over_empty(lock: Lock, empty: Object, journal: Journal) -> None:
    """The user may have moved, animated or parented the old empty, so it is the one to keep."""
    spare = lock.empty
    edit.set_empty(lock, empty, journal)
    if store.is_lock_empty(empty) and len(store.locks_using([empty])) <= 2:
        journal.tag(empty, names.ID_TAG, lock.key)
    build.update(store.Store(lock.rig), journal)
    journal.on_success(lambda: delete_empties([spare] if spare else []))


def _shorten(lock: Lock, journal: Journal) -> str:
    """Keep the longest stretch on which the lock holds."""
    found = [each for each in check.troubles(lock.rig, [lock]) if each.kind != "OFF"]
    if not found:
        messages = check_reach(lock.rig, [lock], journal)
        if messages:
            raise IKLockError(messages[0])
        return f"'{lock.name}' holds on all its frames"
    first, last = lock.strips[0].strip, lock.strips[-1].strip
    frames = np.arange(
        np.ceil(lock.start + first.blend_in), np.floor(lock.end - last.blend_out) + 1
    )
    runs = ranges.true_runs(~np.isin(frames, np.concatenate([each.frames for each in found])))
    if not runs:
        raise IKLockError(f"'{lock.name}' holds on none of its frames. Move its empty within reach")
    kept = frames[max(runs, key=lambda run: run.stop - run.start)]
    start = lock.start if kept[0] == frames[0] else kept[0] - first.blend_in
    end = lock.end if kept[-1] == frames[-1] else kept[-1] + last.blend_out
    return _cut(lock, start, end, journal)


def _cut(lock: Lock, start: float, end: float, journal: Journal) -> str:
    edit.set_timing(lock, journal, start=start, end=end)
    check_reach(lock.rig, [lock], journal)
    return f"Shortened '{lock.name}' to frames {start:g}–{end:g}"
