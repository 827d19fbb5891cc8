"""Hold the object that a limb's IK aims at.

A strip can key only its own rig, so drivers pass the lock's influences on to the object.
"""

from functools import partial
from typing import Any

import bpy
from bpy.types import Object

from ...blender.constraints import give_name
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...skeleton.controls import ik_target
from ..model import Lock
from ..store import PINNING_TYPES, RELAY, Store, relayed_from

#: On an object that had no animation data before its first lock.
BARE_TAG = "gh_ik_lock_bare"


def target_of(lock: Lock) -> Object | None:
    """The object that the lock holds in place of its bone."""
    return ik_target(lock.rig, lock.bone) if lock.record.holds_target else None


def update(store: Store, journal: Journal) -> None:
    wanted = set()
    for lock in (each for each in store.all if each.record.holds_target):
        target = target_of(lock)
        for source in filter(None, map(lock.constraint, PINNING_TYPES)) if target else ():
            wanted.add((target, source.name))
            _relay(lock, source, target, journal)
    for owner in (each for each in bpy.data.objects if each.constraints and not each.library):
        for name, constraint in owner.constraints.items():
            if (owner, name) not in wanted and _relays_for(store.rig, owner, constraint):
                journal.set(constraint, "enabled", False)
                journal.on_success(partial(_remove, owner, name))


def _relay(lock: Lock, source: Any, target: Any, journal: Journal) -> None:
    constraint = target.constraints.get(source.name)
    if constraint is None:
        if target.animation_data is None:
            target[BARE_TAG] = True
        constraint = target.constraints.new(source.type)
        give_name(constraint, source.name)
        constraint.show_expanded = False
        journal.on_failure(partial(_remove, target, constraint.name))
        share = Value(lock.rig, source.path_from_id("influence"))
        drive(constraint, "influence", -1, RELAY, {RELAY: share})
    if constraint.target != lock.empty:
        journal.set(constraint, "target", lock.empty)
    if constraint.enabled != source.enabled:
        journal.set(constraint, "enabled", source.enabled)


def _relays_for(rig: Object, owner: Object, constraint: Any) -> bool:
    variable = relayed_from(owner, constraint)
    return bool(variable and variable.targets[0].id in (rig, None))


def _remove(owner: Any, name: str) -> None:
    if constraint := owner.constraints.get(name):
        constraint.driver_remove("influence")
        owner.constraints.remove(constraint)
    data = owner.animation_data
    if owner.get(BARE_TAG) and not (data and data.drivers):
        del owner[BARE_TAG]
        if data and not (data.action or data.nla_tracks):
            owner.animation_data_clear()
