"""Hold the object that a limb's IK aims at.

A strip can key only its own rig, so drivers pass the lock's influences on to the object.
"""

from collections.abc import Iterator
from functools import partial

import bpy
from bpy.types import Constraint, Object

from ...blender.constraints import ConstraintKind, give_name
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...blender.typed import as_copy, assign, object_of
from ...skeleton.controls import ik_target
from ..model import Lock
from ..store import PINNING_TYPES, RELAY, Store, relayed_from
from .contacts import grouped
from .helpers import delete_unused_helpers
from .pivots import step_back

#: On an object that had no animation data before its first lock.
BARE_TAG = "gh_ik_lock_bare"


def target_of(lock: Lock) -> Object | None:
    """The object that the lock holds in place of its bone."""
    return ik_target(lock.rig, lock.bone) if lock.record.holds_target else None


def update(store: Store, journal: Journal) -> None:
    wanted: set[tuple[Object, str]] = set()
    for lock, *_ in grouped(each for each in store.all if each.record.holds_target):
        if target := target_of(lock):
            wanted.update((target, each.name) for each in _pass_on(lock, target, journal))
    for owner in (each for each in bpy.data.objects if each.constraints and not each.library):
        for name, constraint in owner.constraints.items():
            if (owner, name) not in wanted and _relays_for(store.rig, owner, constraint):
                journal.set(constraint, "enabled", False)
                journal.on_success(partial(_remove, owner, name))


def _pass_on(lock: Lock, target: Object, journal: Journal) -> Iterator[Constraint]:
    for source in filter(None, map(lock.constraint, PINNING_TYPES)):
        pin = _relay(source, source.type, source.name, target, journal)
        if as_copy(pin).target != lock.guide:
            journal.set(pin, "target", lock.guide)
        yield pin
    if lock.record.pivot and (location := lock.constraint("COPY_LOCATION")):
        step = _relay(location, "COPY_TRANSFORMS", lock.record.pivot_on[1], target, journal)
        if getattr(step, "mix_mode", "") != "AFTER_FULL":
            assign(step, mix_mode="AFTER_FULL")
        step_back(step, lock, journal)
        yield step


def _relay(
    source: Constraint, kind: ConstraintKind, name: str, target: Object, journal: Journal
) -> Constraint:
    """A constraint on the target that is as strong as the source."""
    constraint = target.constraints.get(name)
    if constraint is None:
        if target.animation_data is None:
            target[BARE_TAG] = True
        constraint = target.constraints.new(kind)
        give_name(constraint, name)
        constraint.show_expanded = False
        journal.on_failure(partial(_remove, target, constraint.name))
        share = Value(object_of(source), source.path_from_id("influence"))
        drive(constraint, "influence", -1, RELAY, {RELAY: share})
    if constraint.enabled != source.enabled:
        journal.set(constraint, "enabled", source.enabled)
    return constraint


def _relays_for(rig: Object, owner: Object, constraint: Constraint) -> bool:
    variable = relayed_from(owner, constraint)
    return bool(variable and variable.targets[0].id in (rig, None))


def _remove(owner: Object, name: str) -> None:
    if constraint := owner.constraints.get(name):
        constraint.driver_remove("influence")
        has_helper = constraint.type not in PINNING_TYPES
        owner.constraints.remove(constraint)
        if has_helper:
            delete_unused_helpers()
    data = owner.animation_data
    if owner.get(BARE_TAG) and not (data and data.drivers):
        del owner[BARE_TAG]
        if data and not (data.action or data.nla_tracks):
            owner.animation_data_clear()
