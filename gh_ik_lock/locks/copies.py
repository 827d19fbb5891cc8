"""A copy of an action takes its locks along.

An action lists the keys of its locks, and Blender copies that list with it. So an action that
lists another's lock is a copy, and gets a lock of its own like it.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from uuid import uuid4

import bpy
from bpy.types import Action, Object

from .. import names
from ..blender import layers, nla, tags, versions
from ..blender.bones import pose_bones
from ..blender.constraints import give_name
from ..blender.curves import Clip, read_keys
from ..blender.journal import Journal
from ..blender.paths import constraint_path, split_constraint
from ..blender.typed import as_copy
from . import saving, store
from .live import base_track, empties
from .live.naming import Names
from .model import Lock
from .record import Address, Record
from .store import Store


def take_along(stores: list[Store], known: Container[int], journal: Journal) -> bool:
    """Give each new copy its locks. True if there was one.

    `known` has the session ids of the rigs that were there at the last look.
    """
    holders: dict[str, list[Lock]] = defaultdict(list)
    for lock in (lock for each in stores for lock in each.all):
        holders[lock.key].append(lock)
    # Each rig's locks that go to another action, and those that an action gets a copy of.
    moved = [each for own in stores for each in _left_in_a_library(own)]
    copied: dict[Object, list[tuple[Lock, Action]]] = defaultdict(list)
    for action in (each for each in bpy.data.actions if not each.library):
        for locks in (holders.get(key, []) for key in store.listed_keys(action)):
            if any(_belongs_to(lock, action) for lock in locks):
                continue
            playing = [lock for lock in locks if _plays(lock.rig, action)]
            for lock in playing or locks:
                if not (playing and _was_replaced(lock)):
                    copied[lock.rig].append((lock, action))
                    continue
                # The copy takes the lock itself, which scripts and the user have in hand.
                moved.append((lock, action))
                is_duplicate = len(locks) > len(playing) and lock.rig.session_uid not in known
                if lock.action and not is_duplicate:
                    copied[lock.rig].append((lock, lock.action))
    for rig, pairs in copied.items():
        taken, whole = Names(rig), [x for x in pairs if x[0].strips and x[0].empty]
        # Where strips overlap, the order of their tracks decides how they blend.
        for lock, action in sorted(whole, key=lambda pair: pair[0].track_number):
            _copy_lock(lock, _same_slot(lock, action), taken, journal)
        if Store(rig).base:
            base_track.update(rig, journal)
    for lock, action in moved:
        saving.save(replace(lock, clip=_same_slot(lock, action)), journal)
    return bool(moved or copied)


def _belongs_to(lock: Lock, action: Action) -> bool:
    """Also where its slot was deleted."""
    holders = (lock.empty, *(placed.action for placed in lock.strips))
    owners = (each.get(names.OWNER_TAG) for each in holders if each)
    return action in (lock.action, *owners)


def needless(own: Store) -> list[Lock]:
    """The locks of deleted clips, and the second set that Remap Users gives a copy."""
    lost = [lock for lock in own.all if lock.record.action and not lock.clip]
    seen = set()
    for lock in sorted(
        (x for x in own.all if not x.record.echo_of), key=lambda lock: bool(lock.record.copied_from)
    ):
        likeness = lock.clip, lock.record.family, lock.start, lock.end
        if lock.clip and likeness in seen:
            lost.append(lock)
        seen.add(likeness)
    return [lock for lock in lost if not lock.is_from_library]


def _was_replaced(lock: Lock) -> bool:
    """Whether it applied until just now. One from a library stays with the library's action."""
    is_playing = lock.action is not None and _plays(lock.rig, lock.action)
    return not (lock.is_parked or is_playing or lock.is_from_library)


def _plays(owner: Object, action: Action) -> bool:
    return any(layer.clip.action == action for layer in layers.playing(owner))


def _same_slot(lock: Lock, action: Action) -> Clip:
    slots = versions.slots_of(action)
    same = (slot for slot in slots if versions.slot_number(slot) == lock.record.slot)
    return Clip(action, next(same, next(iter(slots), None)))


def _left_in_a_library(own: Store) -> list[tuple[Lock, Action]]:
    """A linked action can list nothing, so its copy is known by its keys, and takes its place."""
    active = Clip.played_by(own.rig.animation_data)
    linked = {lock.clip for lock in own.all if lock.clip and lock.clip.action.library}
    if active is None or active.action.library or not linked:
        return []
    sources = [clip for clip in linked if _keys(clip) == _keys(active)]
    return [
        (lock, active.action)
        for lock in own.all
        if lock.clip in sources and lock.key not in store.listed_keys(lock.clip.action)
    ]


def _keys(clip: Clip) -> dict[tuple[str, int], bytes]:
    return {(c.data_path, c.array_index): read_keys(c)["co"].tobytes() for c in clip.curves}


def _copy_lock(lock: Lock, owner: Clip, taken: Names, journal: Journal) -> None:
    record, empty, clips = copy_parts(
        lock, taken, journal, with_empty=store.is_lock_empty(lock.empty)
    )
    name, tracks = record.title or next(iter(clips.values())).action.name, {}
    for placed in lock.strips:
        if placed.track not in tracks:
            tracks[placed.track] = nla.add_track(lock.rig, name, journal)
            tracks[placed.track].mute = placed.track.mute
        nla.copy_strip(placed.strip, tracks[placed.track], name, clips[placed.clip])
    record = replace(record, copied_from=lock.record.family, is_spare=True)
    saving.write(record, owner, clips.values(), empty, journal)


def copy_parts(
    lock: Lock, taken: Names, journal: Journal, *, with_empty: bool
) -> tuple[Record, Object, dict[Clip, Clip]]:
    """All but its strips, under a new key. The clips go by their originals."""
    assert lock.empty is not None
    rig, key, frame = lock.rig, uuid4().hex, names.frame_in(lock.name, round(lock.start))
    name, empty = taken.for_lock(lock.bone, frame), lock.empty
    if with_empty:
        empty = empties.copy(empty, rig, journal)
        empty.name, empty[names.ID_TAG] = name, key
        tags.stamp(empty, names.LOCK_ROLE)
    renames = {
        each: _copy_constraint(lock, each, empty, frame, taken, journal)
        for each in lock.own_constraints
    }
    own = dict.fromkeys(placed.clip for placed in lock.strips)
    clips = {clip: _copy_clip(clip, name, key, renames, journal) for clip in own}
    record = replace(lock.record.renamed(renames), title=name * lock.is_contact)
    return replace(record, key=key, copied_from=""), empty, clips


def _copy_constraint(
    lock: Lock, address: Address, empty: Object, frame: int, taken: Names, journal: Journal
) -> Address:
    bone, name = address
    stack = pose_bones(lock.rig)[bone].constraints
    copy = stack.copy(stack[name])
    journal.on_failure(lambda: stack.remove(copy))
    stem = name.partition("_")[0].partition(".")[0]
    is_ours = stem.startswith(names.CONSTRAINT_PREFIX)
    give_name(copy, taken.for_constraint(stem if is_ours else names.CONSTRAINT_PREFIX, frame))
    if getattr(copy, "target", None) == lock.empty:
        as_copy(copy).target = empty
    # Next to its original, it has the same place among the bone's other constraints.
    stack.move(len(stack) - 1, stack.find(name) + 1)
    return bone, copy.name


def _copy_clip(
    clip: Clip, name: str, key: str, renames: dict[Address, Address], journal: Journal
) -> Clip:
    if tags.is_shared(clip.action):
        return clip
    copy = clip.copy()
    journal.created(copy.action).name = name
    copy.action[names.ID_TAG] = key
    for curve in copy.curves:
        if address := renames.get(split_constraint(curve.data_path)):
            curve.data_path = constraint_path(*address)
    return copy
