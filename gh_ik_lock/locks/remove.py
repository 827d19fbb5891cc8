"""Delete locks, and whatever is left of those that were partly deleted by hand."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import bpy
from bpy.types import Object

from .. import names
from ..blender import nla, scenes, tags
from ..blender.bones import pose_bones
from ..blender.curves import Clip
from ..blender.journal import Journal, transaction
from ..blender.paths import split_constraint
from ..errors import IKLockError
from .find import Address, Survey, is_lock_empty, lock_empties, locks_of, rigs_with_locks
from .live import base_track, empties, limbs
from .model import Lock


def require_editable(rig: Object, locks: Iterable[Lock]) -> None:
    scenes.require_editable(rig)
    nla.require_not_tweaking(rig)
    for lock in locks:
        for block in (lock.empty, *(placed.action for placed in lock.strips)):
            tags.require_known_format(block)
        if any(placed.action.library for placed in lock.strips):
            raise IKLockError(
                f"The lock '{lock.name}' comes from a linked file. Bake or remove it there"
            )


def remove_locks(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    """Switch the locks off now, and delete them once the transaction has succeeded."""
    require_editable(rig, locks)
    limbs.separate_duplicates(rig, journal)
    switch_off(rig, locks, journal)
    # Locks made later in the same transaction may take these limbs into use again.
    keys = {lock.key for lock in locks}
    journal.on_success(lambda: _delete(rig, keys))


def switch_off(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    still_solved = {lock.limb for lock in locks_of(rig) if lock not in locks}
    for lock in locks:
        shared = lock.limb.constraints if lock.limb and lock.limb not in still_solved else []
        for bone, name in (*lock.constraints, *shared):
            constraint = pose_bones(rig)[bone].constraints[name]
            if constraint.enabled:
                journal.set(constraint, "enabled", False)
                journal.on_success(partial(setattr, constraint, "enabled", True))
        for placed in lock.strips:
            journal.set(placed.strip, "mute", True)


def _delete(rig: Object, keys: set[str]) -> None:
    locks = [lock for lock in locks_of(rig) if lock.key in keys]
    candidates = [lock.empty for lock in locks if lock.empty and is_lock_empty(lock.empty)]
    candidates += [each for each in lock_empties() if each.get(names.ID_TAG) in keys]
    titles = {lock.name for lock in locks}
    nla.remove_strips(rig, [placed for lock in locks for placed in lock.strips])
    _remove_constraints(rig, {address for lock in locks for address in lock.constraints})
    _remove_hollow_tracks(rig, lambda name: name in titles)
    _tidy(rig, {lock.limb.end for lock in locks if lock.limb})
    delete_empties(candidates)


def remove_everything(rig: Object, journal: Journal) -> None:
    remove_locks(rig, locks_of(rig), journal)
    journal.on_success(lambda: clear_remains(rig))


def clear_remains(rig: Object) -> None:
    """Delete strips, tracks and empties that no longer belong to any lock."""
    survey = Survey(rig)
    in_use = {placed for lock in survey.locks() for placed in lock.strips}
    nla.remove_strips(rig, [placed for placed in survey.lock_strips if placed not in in_use])
    _remove_hollow_tracks(
        rig, lambda name: names.LOCK_NAME.search(name) or names.BASE_TRACK in name
    )
    _tidy(rig, ())
    # An empty whose strip is still on another rig is that rig's to clear.
    claimed = {action.get(names.ID_TAG) for action in bpy.data.actions if action.users}
    delete_empties([each for each in lock_empties() if each.get(names.ID_TAG) not in claimed])


def clear_remains_of(keys: set[str]) -> None:
    """Delete the strips and empties of these locks, whose constraints the user has deleted."""
    for rig in (
        [each for each in bpy.data.objects if each.pose and not each.library] if keys else ()
    ):
        if any(placed.action.get(names.ID_TAG) in keys for placed in Survey(rig).lock_strips):
            clear_remains(rig)
    if keys:
        delete_empties([each for each in lock_empties() if each.get(names.ID_TAG) in keys])


def _remove_hollow_tracks(rig: Object, is_ours: Callable[[str], object]) -> None:
    for track in nla.tracks(rig):
        if is_ours(track.name) and not any(strip.action or strip.strips for strip in track.strips):
            nla.remove_track(rig, track)


def delete_empties(candidates: Iterable[Object]) -> None:
    pinning = {lock.empty for rig in rigs_with_locks() for lock in locks_of(rig) if lock.empty}
    empties.delete_unused(candidates, pinning)


def _tidy(rig: Object, changed_limbs: Collection[str]) -> None:
    """Bring what the rig's locks share into line with the locks that are left."""
    survey = Survey(rig)
    locks = survey.locks()
    needed = {address for lock in locks for address in lock.constraints}
    needed |= {address for lock in locks if lock.limb for address in lock.limb.constraints}
    ours = {(bone, each.name) for bone, own in survey.constraints.items() for each in own}
    _remove_constraints(rig, ours - needed)
    with transaction() as journal:
        limbs.rebuild(rig, changed_limbs, journal)
        if locks and survey.base:
            base_track.update(rig, journal)
    if not locks:
        base_track.take_away(rig)
    base_track.delete_unused_actions()


def _remove_constraints(rig: Object, addresses: set[Address]) -> None:
    for bone, name in addresses:
        stack = pose_bones(rig)[bone].constraints
        stack.remove(stack[name])
    # Keys that the user set on them would drive the next constraint of the same name.
    active = Clip.played_by(rig.animation_data)
    if addresses and active and not active.action.library:
        for curve in active.curves:
            if split_constraint(curve.data_path) in addresses:
                active.remove(curve)
