"""Empties that do arithmetic for locks. They are in no scene, so nobody sees or exports them."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256

import bpy
from bpy.types import Constraint, FCurve, Object

from ... import names
from ...blender import tags
from ...blender.constraints import ConstraintKind, add_constraint
from ...blender.dependencies import driver_inputs, drivers_of, object_pointers
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...blender.typed import as_copy, object_of, present


def new_helper(label: str, journal: Journal, parent: Object | None = None) -> Object:
    # The dot keeps it out of Blender's object pickers.
    helper = journal.created(bpy.data.objects.new(names.fit(f".GHIK {label}"), None))
    # A constraint does not count as a user, and a block without users is not saved.
    helper.use_fake_user = True
    helper.parent = parent
    tags.stamp(helper, names.HELPER_ROLE)
    return helper


def point_on(marker: Object, point: Sequence[float], label: str, journal: Journal) -> Object:
    """A helper at this point of the marker's own space."""
    helper = new_helper(label, journal, marker)
    helper.location = point
    return helper


def share_influence(constraint: Constraint, rig: Object, path: str) -> FCurve:
    """Give a helper's constraint the influence that the rig has at this path."""
    return drive(constraint, "influence", -1, "share", {"share": Value(rig, path)})


def follow(
    owner: Object,
    kind: ConstraintKind,
    target: Object,
    space: Object | None = None,
    **settings: object,
) -> Constraint:
    """Add a constraint that reads its target in the world, or relative to `space`."""
    tags.keep_linked(owner, target)
    within = {"target_space": "CUSTOM", "space_object": space} if space else {}
    return add_constraint(owner, kind, target=target, **within, **settings)


def own_target(constraint: Constraint, label: str, journal: Journal, *facts: object) -> Object:
    """The constraint's helper. One that is linked, or was made for other facts, is replaced."""
    wanted, now = digest(*facts), as_copy(constraint).target
    is_linked = now and (now.library or now.override_library) and not object_of(constraint).library
    if now is None or is_linked or now.get(names.BLUEPRINT_TAG) != wanted:
        helper = new_helper(label, journal)
        helper.rotation_mode, helper[names.BLUEPRINT_TAG] = "QUATERNION", wanted
        journal.set(constraint, "target", helper)
        if now:
            journal.on_success(delete_unused_helpers)
    return present(as_copy(constraint).target)


def digest(*facts: object) -> str:
    """A short text that changes when any of the facts does."""
    return sha256(json.dumps(facts).encode()).hexdigest()[:16]


def is_helper(candidate: object) -> bool:
    return isinstance(candidate, Object) and tags.role_of(candidate) == names.HELPER_ROLE


def rig_behind(helper: Object | None) -> Object | None:
    """The rig that a marker or a solver reads: the first target of its topmost helper."""
    while helper and helper.parent:
        helper = helper.parent
    return as_copy(helper.constraints[0]).target if helper and helper.constraints else None


def _used_by(owner: Object) -> Iterator[Object | None]:
    yield from (owner.parent, owner.get(names.LEADER_TAG))
    yield from (node.block for node in driver_inputs(drivers_of(owner)))
    for holder in (owner, *(owner.pose.bones if owner.pose else ())):
        for constraint in holder.constraints:
            yield from (getattr(*pointer) for pointer in object_pointers(constraint))


def _helpers_behind(owners: list[Object]) -> set[Object]:
    """The helpers that these objects use, directly or through other helpers."""
    found: set[Object] = set()
    waiting = list(owners)
    while waiting:
        fresh = {x for x in _used_by(waiting.pop()) if x and is_helper(x)} - found
        found |= fresh
        waiting += fresh
    return found


def reads_a_replaced_recording(helpers: list[Object], rig: Object) -> bool:
    """An override replaces its linked recordings, and the names do not show it."""
    linked = {x for x in _helpers_behind(helpers) if x.library and x.get(names.RECORDED_TAG)}
    return bool(linked and linked - set(_used_by(rig)))


def delete_unused_helpers() -> None:
    helpers = {each for each in bpy.data.objects if is_helper(each) and not each.library}
    if helpers:
        owners = [each for each in bpy.data.objects if each.users and each not in helpers]
        bpy.data.batch_remove(list(helpers - _helpers_behind(owners)))
