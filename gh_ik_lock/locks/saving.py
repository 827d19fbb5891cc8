"""Write records to where the store reads them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Action, Object

from .. import names
from ..blender import nla, versions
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
    blocks: list[Any] = []
    for clip in clips:
        record = replace(record, keyed=keyed_constraints(clip))
        journal.tag(clip.action, names.OWNER_TAG, owner.action if owner else None)
        blocks.append(clip.action)
    if empty and not empty.library and empty.get(names.ID_TAG) == record.key:
        blocks.append(empty)
    text = record.to_text()
    for block in blocks:
        journal.tag(block, names.RECORD_TAG, text)
        journal.tag(block, names.VERSION_TAG, names.FORMAT_VERSION)


def save(lock: Lock, journal: Journal, **changes: Any) -> Lock:
    """Store the lock with these changes to its record, and return it so."""
    record = replace(lock.record, **changes)
    write(record, lock.clip, own_clips(lock, journal), lock.empty, journal)
    return replace(lock, record=record)


def own_clips(lock: Lock, journal: Journal) -> list[Clip]:
    """The lock's clips, copied first where they are linked or a duplicated rig plays them too."""
    clips = []
    for clip in dict.fromkeys(placed.clip for placed in lock.strips):
        strips = [placed.strip for placed in lock.strips if placed.clip == clip]
        has_other_users = clip.action.users - clip.action.use_fake_user > len(strips)
        if clip.action.library or (has_other_users and _is_on_another_rig(lock.rig, clip)):
            clip = clip.copy()
            journal.created(clip.action)
            for strip in strips:
                clip.assign_to(strip, journal)
        clips.append(clip)
    return clips


def _is_on_another_rig(rig: Object, clip: Clip) -> bool:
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
