"""Keep a copy of locks that are about to be baked."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor
from typing import Any, TypeAlias

import numpy as np
from bpy.types import NlaTrack, Object

from .. import names
from ..blender import nla, packing, tags
from ..blender.bones import constraints_of
from ..blender.curves import Clip
from ..blender.dependencies import SUBTARGETS, object_pointers
from ..blender.journal import Journal
from ..blender.keepsakes import Keepsake
from ..blender.sampling import sample_object
from ..blender.typed import as_copy, present
from ..motion.rotations import Array
from . import standing, store
from .live import props
from .live.helpers import is_helper
from .model import Lock
from .record import Address

#: How many neighbours are noted, for the user may delete some.
NEAREST = 20
#: A part of a lock, as JSON.
Kept: TypeAlias = dict[str, Any]


def keep(locks: Sequence[Lock], keepsake: Keepsake, journal: Journal) -> list[Kept]:
    """In the order of their tracks, which decides how they blend."""
    whole = [lock for lock in locks if lock.strips and lock.empty and not lock.record.echo_of]
    whole.sort(key=lambda lock: lock.track_number)
    places = standing.places_of(whole)
    whole = [
        x if x.is_parked else replace(x, record=replace(x.record, stood=places[x.clip]))
        for x in whole
    ]
    later = _later_constraints(whole)
    tracks = nla.tracks(whole[0].rig) if whole else []
    titles = [track.name for track in tracks]
    beneath = {track: titles[max(0, at - NEAREST) : at] for at, track in enumerate(tracks)}
    seen: set[object] = set()
    kept = [_keep_lock(lock, keepsake, beneath, seen, journal) for lock in whole]
    for each in (each for lock in kept for each in lock["constraints"]):
        each["before"] = later[each["address"]]
    return kept


def _later_constraints(locks: list[Lock]) -> dict[Address, list[str]]:
    """Those after each of theirs that are there when it comes back, as the locks do one by one."""
    in_turn = dict.fromkeys(address for lock in locks for address in lock.constraints)
    turn = {address: at for at, address in enumerate(in_turn)}
    later = {}
    for bone in {bone for bone, _ in turn}:
        stack = constraints_of(locks[0].rig, bone).keys()
        turns = np.array([turn.get((bone, name), -1) for name in stack])
        for at in np.flatnonzero(turns >= 0):
            there = at + np.flatnonzero(turns[at:] < turns[at])[:NEAREST]
            later[bone, stack[at]] = [stack[each] for each in there]
    return later


def _keep_lock(
    lock: Lock,
    keepsake: Keepsake,
    beneath: dict[NlaTrack, list[str]],
    seen: set[object],
    journal: Journal,
) -> Kept:
    """What contacts share is kept with the first of them. `seen` has all that was."""
    rig, record = lock.rig, lock.record
    clips = list(dict.fromkeys(placed.clip for placed in lock.strips))
    constraints = [each for each in lock.constraints if each not in seen]
    curves = [[] if x in seen else list(map(packing.pack_curve, x.curves)) for x in clips]
    seen.update(constraints, clips)
    return {
        "key": lock.key,
        "name": lock.name,
        "record": record.to_text(),
        "bones": {bone: keepsake.refer(rig, bone) for bone in record.bones},
        "empty": _keep_empty(present(lock.empty), keepsake, journal),
        "ride": _keep_ride(lock, keepsake),
        "constraints": [_keep_constraint(lock, each, keepsake) for each in constraints],
        "clips": curves,
        "shared": [x.action.name * tags.is_shared(x.action) for x in clips],
        "strips": [
            {
                "clip": clips.index(placed.clip),
                "name": placed.strip.name,
                "timing": nla.settings_of(placed.strip) | {"mute": placed.strip.mute},
                "after": placed.strip.extrapolation,
                "influence": _packed(nla.influence_keys(placed.strip)),
                "track": (placed.track.name, placed.track.mute, placed.track.lock),
                "beneath": beneath[placed.track],
            }
            for placed in lock.strips
        ],
    }


def _keep_ride(lock: Lock, keepsake: Keepsake) -> Kept | None:
    """Where an attached empty goes in the world, for when its holder is deleted."""
    holder = props.holder_of(lock)
    if holder is None or is_helper(holder.block) or holder.block == lock.rig or lock.empty is None:
        return None
    frames = np.arange(floor(lock.start), ceil(lock.end) + 1)
    return {
        "holder": keepsake.refer(holder.block, holder.bone),
        "name": holder.bone or holder.block.name,
        "start": int(frames[0]),
        "path": "" if lock.is_carry else packing.pack_matrices(sample_object(lock.empty, frames)),
    }


def _packed(keys: Array | None) -> str:
    return "" if keys is None else packing.pack_keys(keys)


def _keep_constraint(lock: Lock, address: Address, keepsake: Keepsake) -> Kept:
    constraint = constraints_of(lock.rig, address[0])[address[1]]
    pointers = {}
    for _, name in object_pointers(constraint):
        target, bone = getattr(constraint, name), getattr(constraint, SUBTARGETS[name], "")
        if not is_helper(target):
            pointers[name] = None if target == lock.empty else keepsake.refer(target, bone)
    return {
        "address": address,
        "type": constraint.type,
        "settings": packing.settings_of(constraint),
        "pointers": pointers,
    }


def _keep_empty(empty: Object, keepsake: Keepsake, journal: Journal) -> Kept:
    copy = journal.created(present(empty.copy()))
    copy.name, copy[names.ROLE_TAG] = names.fit(f".GHIK {empty.name}"), names.KEPT_ROLE
    for tag in (names.BLUEPRINT_TAG, names.OWNER_TAG):
        copy.pop(tag, None)
    # Exporters write an object's children, in the scene or not.
    copy.parent = None
    for constraint in (x for x in copy.constraints if is_helper(getattr(x, "target", None))):
        as_copy(constraint).target = None
    path = Clip.played_by(empty.animation_data)
    is_its_own = path is not None and path.action.users == 2 and not path.action.use_fake_user
    if is_its_own:
        present(copy.animation_data).action = None
    return {
        "copy": keepsake.keep(copy),
        "original": keepsake.refer(empty),
        "is_ours": store.is_lock_empty(empty),
        "parent": None
        if is_helper(empty.parent)
        else keepsake.refer(empty.parent, empty.parent_bone),
        "parenting": (empty.parent_type, np.array(empty.matrix_parent_inverse).tolist()),
        "world": np.array(empty.matrix_world).tolist(),
        "collections": [each.name for each in empty.users_collection],
        "path": path
        and is_its_own
        and (path.action.name, list(map(packing.pack_curve, path.curves))),
    }
