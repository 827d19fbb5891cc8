"""Delete locks, and whatever is left of those that were partly deleted by hand."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import bpy
from bpy.types import Constraint, Object

from .. import names
from ..blender import nla, scenes, tags
from ..blender.bones import constraints_of
from ..blender.curves import Clip
from ..blender.journal import Journal, transaction
from ..blender.paths import split_constraint
from ..blender.typed import as_copy
from ..errors import IKLockError
from . import edit, saving, store
from .live import base_track, build, empties
from .model import LINK_TYPE, Lock
from .record import Address
from .store import Store, is_lock_empty, lock_empties


def require_editable(rig: Object, locks: Iterable[Lock]) -> None:
    scenes.require_changeable(rig)
    nla.require_not_tweaking(rig)
    for lock in locks:
        for block in (lock.empty, *(placed.action for placed in lock.strips)):
            tags.require_known_format(block)
        if lock.is_from_library:
            raise IKLockError(
                f"The lock '{lock.name}' comes from a linked file. Bake or remove it there"
            )


def remove_locks(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    """Switch the locks off now, and delete them once the transaction has succeeded."""
    require_editable(rig, locks)
    keys = {lock.key for lock in locks if lock.record.has_echo and lock.clip}
    locks = [*locks, *(x for x in (Store(rig).echoes if keys else ()) if x.record.echo_of in keys)]
    switch_off(rig, locks, journal)
    delete_on_success(rig, locks, journal)


def delete_on_success(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    # Locks made later in the same transaction may take these limbs into use again.
    keys = {lock.key for lock in locks}
    journal.on_success(lambda: _delete(rig, keys))


def switch_off(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    """Blender then neither evaluates them nor the empties and solvers behind them."""
    edit.silence(locks, journal)
    for bone, name in (address for lock in locks for address in lock.own_constraints):
        journal.set(constraints_of(rig, bone)[name], "enabled", False)
    off, idle = (
        set(locks),
        {x for lock in locks if not lock.is_parked for x in lock.shared_constraints},
    )
    for lock in store.locks_of(rig) if idle else ():
        idle -= set() if lock in off else lock.shared_constraints
    for bone, name in idle:
        pause(constraints_of(rig, bone)[name], journal)


def pause(constraint: Constraint, journal: Journal) -> None:
    """Disable it until the transaction ends, for other locks may still need it."""
    if constraint.enabled:
        journal.set(constraint, "enabled", False)
        journal.on_success(partial(setattr, constraint, "enabled", True))


def _delete(rig: Object, keys: set[str]) -> None:
    locks = [lock for lock in Store(rig).all if lock.key in keys]
    candidates = [lock.empty for lock in locks if lock.empty and is_lock_empty(lock.empty)]
    candidates += [each for each in lock_empties() if each.get(names.ID_TAG) in keys]
    titles = {lock.name for lock in locks}
    nla.remove_strips(rig, [placed for lock in locks for placed in lock.strips])
    _remove_constraints(rig, {address for lock in locks for address in lock.own_constraints})
    _remove_hollow_tracks(rig, lambda name: name in titles)
    _tidy(rig)
    left = store.stores()
    saving.list_locks({lock.action for lock in locks}, left)
    delete_empties(candidates, left)


def remove_everything(rig: Object, locks: Collection[Lock], journal: Journal) -> None:
    """These locks, and the remains of any others."""
    remove_locks(rig, locks, journal)
    journal.on_success(lambda: clear_remains(rig))


def clear_remains(rig: Object) -> None:
    """Delete strips, tracks and empties that no longer belong to any lock."""
    own = Store(rig)
    in_use = {placed for lock in own.all for placed in lock.strips}
    nla.remove_strips(rig, [placed for placed in own.lock_strips if placed not in in_use])
    _remove_hollow_tracks(
        rig, lambda name: names.LOCK_NAME.search(name) or names.BASE_TRACK in name
    )
    _tidy(rig)
    # An empty whose strip is still on another rig is that rig's to clear.
    claimed = {action.get(names.ID_TAG) for action in bpy.data.actions if action.users}
    delete_empties([each for each in lock_empties() if each.get(names.ID_TAG) not in claimed])


def clear_remains_of(keys: set[str]) -> None:
    """Delete the strips and empties of these locks, whose constraints the user has deleted."""
    if not keys:
        return
    for rig in [each for each in bpy.data.objects if nla.tracks(each) and not each.library]:
        if any(placed.action.get(names.ID_TAG) in keys for placed in Store(rig).lock_strips):
            clear_remains(rig)
    delete_empties([each for each in lock_empties() if each.get(names.ID_TAG) in keys])


def _remove_hollow_tracks(rig: Object, is_ours: Callable[[str], object]) -> None:
    for track in nla.tracks(rig):
        if is_ours(track.name) and not any(strip.action or strip.strips for strip in track.strips):
            nla.remove_track(rig, track)


def delete_empties(candidates: Iterable[Object], known: list[Store] | None = None) -> None:
    locks = (lock for each in (store.stores() if known is None else known) for lock in each.all)
    empties.delete_unused(candidates, {lock.empty for lock in locks if lock.empty})


def _tidy(rig: Object) -> None:
    """Bring what the rig's locks share into line with the locks that are left."""
    left = Store(rig)
    needed = {address for lock in left.all for address in lock.constraints}
    for limb in {lock.record.limb for lock in left.all if lock.record.limb}:
        needed.update(limb.constraints)
    _remove_constraints(rig, left.constraints.keys() - needed)
    with transaction() as journal:
        build.update(left, journal)
        if left.all and left.base:
            base_track.update(rig, journal)
    if not left.all:
        base_track.take_away(left)
    base_track.delete_unused_actions()


def _remove_constraints(rig: Object, addresses: set[Address]) -> None:
    doomed = [(stack := constraints_of(rig, bone), stack[name]) for bone, name in addresses]
    # After each removal, Blender searches the file for the target of every other constraint.
    for constraint in (each for _, each in doomed if each.type == LINK_TYPE):
        as_copy(constraint).target = None
    for stack, constraint in doomed:
        stack.remove(constraint)
    # Keys that the user set on them would drive the next constraint of the same name.
    active = Clip.played_by(rig.animation_data)
    if addresses and active and not active.action.library:
        for curve in active.curves:
            if split_constraint(curve.data_path) in addresses:
                active.remove(curve)
