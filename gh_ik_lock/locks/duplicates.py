"""A duplicate of a rig or a prop starts with its original's empties. It gets its own."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from functools import cache
from typing import Any

import bpy

from ..blender import scenes
from ..blender.journal import Journal, transaction
from . import edit, saving, standing
from .live import empties
from .live.targets import target_of
from .model import Lock
from .record import Place
from .store import Store, is_lock_empty

DUPLICATING = ("OBJECT_OT_duplicate_move", "OBJECT_OT_duplicate_move_linked")

#: By the name of a new duplicate: its locks' keys, each with where the rig last stood.
_new: dict[str, dict[str, Place]] = {}


def separate(stores: list[Store], known: Container[int], journal: Journal) -> bool:
    """True if there were any. `known` has the session ids of the rigs at the last look."""
    sharing: dict[object, list[Lock]] = defaultdict(list)
    for lock in (lock for each in stores for lock in each.all):
        if is_lock_empty(lock.empty) and not lock.is_from_library:
            sharing[lock.key, lock.empty].append(lock)
    found, place_of = False, cache(standing.place_of)
    for locks in sharing.values():
        original, *copies = sorted(locks, key=lambda lock: lock.rig.session_uid)
        for lock in copies:
            # One object cannot be held in two places.
            if not (lock.record.holds_target and target_of(lock) == target_of(original)):
                places = place_of(original.rig, original.clip), place_of(lock.rig, lock.clip)
                _give_its_own(lock, original, original.rig.session_uid in known, places, journal)
                found = True
    return found


def _give_its_own(
    lock: Lock, original: Lock, is_new: bool, places: tuple[Place, Place], journal: Journal
) -> None:
    """Two that were saved together keep their look. A new one takes its locks along."""
    empty: Any = empties.copy(lock.empty, lock.rig, journal)
    edit.set_empty(lock, empty, journal)
    lock = saving.save(replace(lock, empty=empty), journal)
    if is_new and empty.parent == original.rig and not lock.is_carry:
        scenes.set_parent(empty, lock.rig, scenes.parenting(empty))
    elif is_new and not lock.is_parked:
        standing.take_along(lock, standing.move_between(*places), journal)
        _new.setdefault(lock.rig.name, {})[lock.key] = places[1]


def follow_drag() -> None:
    """Shift D goes on to drag the duplicate, whose empties it has not selected."""
    if not _new:
        return
    running = scenes.running_operators()
    last = [each.bl_idname for each in scenes.context().window_manager.operators[-1:]]
    is_dragging = not set(running or last).isdisjoint(DUPLICATING)
    for name, stood in list(_new.items()):
        rig = bpy.data.objects.get((name, None))
        playing: list[Lock] = Store(rig).locks if rig else []
        locks = [lock for lock in playing if lock.key in stood]
        places = standing.places_of(locks)
        moves = {x: standing.move_between(stood[x.key], places[x.clip]) for x in locks}
        has_moved = any(move is not None for move in moves.values())
        if is_dragging and has_moved:
            with transaction() as journal:
                for lock, move in moves.items():
                    standing.take_along(lock, move, journal)
                    stood[lock.key] = places[lock.clip]
        elif not is_dragging and (has_moved or running or not locks or bpy.app.background):
            del _new[name]


def forget() -> None:
    _new.clear()
