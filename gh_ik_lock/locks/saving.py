"""Write records to where the store reads them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import ID, Action, Object

from .. import names
from ..blender import nla, tags, versions
from ..blender.curves import Clip
from ..blender.journal import Journal
from .model import Lock
from .record import Record
from .store import Store, keyed_constraints, stores


def write(
    record: Record,
    owner: Clip | None,
    clips: Iterable[Clip],
    empty: Object | None,
    journal: Journal,
) -> None:
    """Store a record on a lock's own clips and its empty."""
    record = replace(
        record,
        action=owner.action.name if owner else "",
        slot=versions.slot_number(owner.slot) if owner else None,
    )
    blocks: list[ID] = []
    for clip in clips:
        record = replace(record, keyed=keyed_constraints(clip))
        blocks += [] if tags.is_shared(clip.action) else [clip.action]
    if empty and not empty.library and empty.get(names.ID_TAG) == record.key:
        blocks.append(empty)
    text = record.to_text()
    for block in blocks:
        if record.link or block != empty:
            journal.tag(block, names.OWNER_TAG, owner.action if owner else None)
        journal.tag(block, names.RECORD_TAG, text)
        journal.tag(block, names.VERSION_TAG, names.FORMAT_VERSION)


def new_clip(name: str, record: Record, rig: Object, journal: Journal) -> Clip:
    """An action for this lock's curves. `share` turns it into one for many contacts."""
    clip = Clip.new(name, rig.name)
    tags.stamp(journal.created(clip.action), names.LOCK_ROLE)
    clip.action[names.ID_TAG] = record.key
    return clip


def share(clip: Clip, record: Record) -> None:
    """Every action that a strip plays costs time on every frame, even outside the strip."""
    del clip.action[names.ID_TAG]
    clip.action.name = names.fit(record.bone, "_Contacts")
    common = replace(record, key="", link=names.CONTACT_CONSTRAINT, action="", slot=None)
    clip.action[names.RECORD_TAG] = replace(common, keyed=keyed_constraints(clip)).to_text()


def save(lock: Lock, journal: Journal, **changes: Any) -> Lock:
    """Store the lock with these changes to its record, and return it so."""
    record = replace(lock.record, **changes)
    is_on_empty = lock.shares_its_action and lock.empty and _is_local(lock.empty)
    write(record, lock.clip, [] if is_on_empty else own_clips(lock, journal), lock.empty, journal)
    return replace(lock, record=record)


def _is_local(empty: Object) -> bool:
    return not (empty.library or empty.override_library)


def own_clips(lock: Lock, journal: Journal) -> list[Clip]:
    """The lock's clips, copied first where they are linked, or others play them too."""
    clips = []
    for clip in dict.fromkeys(placed.clip for placed in lock.strips):
        strips = [placed.strip for placed in lock.strips if placed.clip == clip]
        has_other_users = clip.action.users - clip.action.use_fake_user > len(strips)
        is_shared = lock.is_contact and tags.is_shared(clip.action)
        if is_shared or clip.action.library or (has_other_users and _is_elsewhere(lock.rig, clip)):
            clip = clip.copy()
            journal.created(clip.action)
            if is_shared:
                clip.action.name, clip.action[names.ID_TAG] = lock.name, lock.key
                write(lock.record, lock.clip, [clip], None, journal)
            for strip in strips:
                clip.assign_to(strip, journal)
        clips.append(clip)
    return clips


def _is_elsewhere(rig: Object, clip: Clip) -> bool:
    # The copy of a rig that an exporter keeps for a while has no users.
    others = (each for each in bpy.data.objects if each.users and each != rig)
    return any(x.action == clip.action for each in others for x in nla.placed_strips(each))


def migrate(store: Store, journal: Journal) -> bool:
    """Give the locks of format 1 their records. They stay in scene time. True if there were any."""
    found = False
    for lock in store.all:
        clips = [
            p.clip for p in lock.strips if not (p.action.library or p.action.get(names.RECORD_TAG))
        ]
        if clips:
            write(lock.record, None, clips, lock.empty, journal)
            found = True
    return found


def list_locks(actions: Iterable[Action | None], known: list[Store] | None = None) -> None:
    """Have these actions list the locks that they have now, and no longer list any others."""
    keys: dict[Action | None, set[str]] = defaultdict(set)
    for lock in (lock for each in (stores() if known is None else known) for lock in each.all):
        keys[lock.action].update([] if lock.record.echo_of else [lock.key])
    for action in actions:
        if action and not action.library:
            Journal().tag(action, names.LOCKS_TAG, " ".join(sorted(keys[action])) or None)
