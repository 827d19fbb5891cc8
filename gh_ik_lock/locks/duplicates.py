"""A duplicate of a rig or a prop starts with its original's empties. It gets its own."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import bpy
from bpy.types import Object

from .. import names
from ..blender import scenes
from ..blender.journal import Journal, transaction
from ..blender.typed import as_copy, present
from . import edit, saving, standing
from .live import empties
from .live.helpers import rig_behind
from .live.targets import target_of
from .live.tracking import leader_of
from .model import Lock
from .record import Place
from .store import Store, is_lock_empty


@dataclass
class _Unplaced:
    """A duplicate that has yet to be moved to its place."""

    frame: int
    #: By key: where the rig stood when the lock was last taken along, and where its empty is.
    locks: dict[str, tuple[Place, Sequence[float]]]
    has_moved: bool = False


_unplaced: dict[str, _Unplaced] = {}


def separate(stores: list[Store], newest: int, journal: Journal) -> bool:
    """True if there were any. `newest` is the highest session id of an object at the last look.

    Two that were saved together keep their look. A new one takes its locks along.
    """
    sharing: dict[object, list[Lock]] = defaultdict(list)
    for lock in (lock for each in stores for lock in each.all):
        if is_lock_empty(lock.empty) and not lock.is_from_library:
            sharing[lock.key, lock.empty].append(lock)
    found, place_of = False, cache(standing.place_of)
    new = [each for each in bpy.data.objects if each.session_uid > newest]
    for locks in sharing.values():
        original, *copies = sorted(locks, key=lambda lock: lock.rig.session_uid)
        for lock in copies:
            # One object cannot be held in two places.
            if lock.record.holds_target and target_of(lock) == target_of(original):
                continue
            found, empty = True, empties.copy(present(lock.empty), lock.rig, journal)
            edit.set_empty(lock, empty, journal)
            lock = saving.save(replace(lock, empty=empty), journal)
            if original.rig.session_uid <= newest < lock.rig.session_uid:
                _attach_to_twins(lock, original.rig, new, journal)
                stood = place_of(original.rig, original.clip)
                _take_along(lock, stood, place_of(lock.rig, lock.clip), journal)
    return found


def _attach_to_twins(lock: Lock, original: Object, new: list[Object], journal: Journal) -> None:
    """Where what it is attached to was duplicated too."""

    def twin(old: Object) -> Object | None:
        if old == original:
            return lock.rig
        alike = [x for x in new if x != lock.rig and (x.type, _stem(x)) == (old.type, _stem(old))]
        place = lock.rig.location - original.location + old.location
        return min(alike, key=lambda each: (each.location - place).length, default=None)

    empty = present(lock.empty)
    if empty.parent and (parent := twin(empty.parent)):
        scenes.set_parent(empty, parent, scenes.parenting(empty))
    leader = leader_of(lock)
    if leader and (target := twin(present(rig_behind(leader)))):
        leader = empty[names.LEADER_TAG] = journal.created(present(leader.copy()))
        leader.use_fake_user, as_copy(leader.constraints[0]).target = True, target


def _stem(each: Object) -> str:
    return re.sub(r"\.\d+$", "", each.name)


def _take_along(lock: Lock, stood: Place, stands: Place, journal: Journal) -> None:
    if not lock.is_parked:
        standing.take_along(lock, standing.move_between(stood, stands), journal)
        unplaced = _unplaced.setdefault(
            lock.rig.name, _Unplaced(scenes.current_frame(lock.rig), {})
        )
        unplaced.locks[lock.key] = stands, _where(lock)


def _where(lock: Lock) -> Sequence[float]:
    return lock.empty.location[:] if lock.empty else ()


def follow_first_move() -> None:
    """Shift D goes on to drag the duplicate, whose empties it has not selected."""
    for name, unplaced in list(_unplaced.items()):
        rig = bpy.data.objects.get((name, None))
        if rig is None or scenes.current_frame(rig) != unplaced.frame:
            del _unplaced[name]
            continue
        seen = unplaced.locks
        locks = [x for x in Store(rig).locks if x.key in seen and seen[x.key][1] == _where(x)]
        places = standing.places_of(locks)
        if moved := [lock for lock in locks if seen[lock.key][0] != places[lock.clip]]:
            unplaced.has_moved = True
            with transaction() as journal:
                for lock in moved:
                    _take_along(lock, seen[lock.key][0], places[lock.clip], journal)
        if unplaced.has_moved and not scenes.running_operators():
            del _unplaced[name]


def forget() -> None:
    _unplaced.clear()
