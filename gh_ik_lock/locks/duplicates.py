"""A duplicate of a rig or a prop starts with its original's empties. It gets its own."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from typing import Any

from ..blender import scenes
from ..blender.journal import Journal
from . import edit, saving, standing
from .live import empties
from .live.targets import target_of
from .model import Lock
from .store import Store, is_lock_empty


def separate(stores: list[Store], known: Container[int], journal: Journal) -> bool:
    """True if there were any. `known` has the session ids of the rigs at the last look."""
    sharing: dict[object, list[Lock]] = defaultdict(list)
    for lock in (lock for each in stores for lock in each.all):
        if is_lock_empty(lock.empty) and not lock.is_from_library:
            sharing[lock.key, lock.empty].append(lock)
    found = False
    for locks in sharing.values():
        original, *copies = sorted(locks, key=lambda lock: lock.rig.session_uid)
        for lock in copies:
            # One object cannot be held in two places.
            if not (lock.record.holds_target and target_of(lock) == target_of(original)):
                _give_its_own(lock, original, original.rig.session_uid in known, journal)
                found = True
    return found


def _give_its_own(lock: Lock, original: Lock, is_new: bool, journal: Journal) -> None:
    """Two that were saved together keep their look. A new one takes its locks along."""
    empty: Any = empties.copy(lock.empty, lock.rig, journal)
    edit.set_empty(lock, empty, journal)
    lock = saving.save(replace(lock, empty=empty), journal)
    if is_new and empty.parent == original.rig and not lock.is_carry:
        scenes.set_parent(empty, lock.rig, scenes.parenting(empty))
    elif is_new and not lock.is_parked:
        places = (standing.place_of(each.rig, each.clip) for each in (original, lock))
        standing.take_along(lock, standing.move_between(*places), journal)
