"""Delete locks without baking them."""

from collections.abc import Iterable, Sequence

from bpy.types import Object

from ... import names
from ...blender import scenes
from ...blender.journal import transaction
from ...locks import store
from ...locks.model import Lock
from ...locks.remove import clear_remains_of, remove_everything, remove_locks
from .. import upkeep
from ..anchors import activations
from .gripping import grip_of


def remove(locks: Lock | Iterable[Lock], empties: Sequence[Object] = ()) -> None:
    """Delete locks, and what is left of any others that these empties belonged to."""
    by_rig = upkeep.current(locks)
    for grip in [grip_of(x) for own in by_rig.values() for x in own if x.is_carry]:
        if grip and not grip.is_from_library:
            by_rig.setdefault(grip.rig, []).append(grip)
    keys = {empty.get(names.ID_TAG) for empty in empties if store.is_lock_empty(empty)}
    with scenes.unkeyed_posing_kept(dict.fromkeys(by_rig, ())), transaction() as journal:
        for rig, own in by_rig.items():
            remove_locks(rig, own, journal)
        journal.on_success(lambda: clear_remains_of(keys))
    activations.refresh_states()


def remove_all(rig: Object, *, all_actions: bool = True) -> int:
    """Delete the rig's locks and the remains of broken ones, and return how many locks went."""
    scenes.require_changeable(rig)
    locks = own_locks(upkeep.locks_of(rig, all_actions=all_actions))
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        remove_everything(rig, locks, journal)
    activations.refresh_states()
    return len(locks)


def own_locks(locks: list[Lock]) -> list[Lock]:
    """Without those that an override inherits, unless there are no others to work on."""
    return [lock for lock in locks if not lock.is_from_library] or locks
