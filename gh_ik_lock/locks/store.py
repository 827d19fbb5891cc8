"""Where records are kept: on each lock's own action, which a library override keeps too.

The lock's empty has a spare copy, for when the strip is deleted. For a contact that shares its
action, that is the only one. Nothing is remembered between calls, so undo and edits just work.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import cast

import bpy
from bpy.types import ID, Action, Constraint, DriverVariable, Object

from .. import names
from ..blender import nla, tags, versions
from ..blender.bones import constraint_stacks, pose_bones
from ..blender.curves import Clip
from ..blender.dependencies import drivers_of
from ..blender.paths import split_constraint
from ..blender.typed import as_copy, driver_of
from ..errors import IKLockError
from . import format_1
from .live import paths
from .model import KINDS, Lock
from .record import Address, LiveLimb, Record, from_text

PINNING_TYPES = ("COPY_LOCATION", "COPY_ROTATION")
LINK, RELAY = names.CONTACT_CONSTRAINT, "lock_share"
OURS = (names.HELPER_ROLE, names.KEPT_ROLE)


class Store:
    """One rig's locks as they are now."""

    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self.base: list[nla.Placed] = []
        self.lock_strips: list[nla.Placed] = []
        for placed in nla.placed_strips(rig):
            role = tags.role_of(placed.action)
            if role == names.BASE_ROLE:
                self.base.append(placed)
            elif role == names.LOCK_ROLE:
                self.lock_strips.append(placed)
        self._present: dict[Address, Constraint] = {
            (bone, name): constraint
            for bone, stack in constraint_stacks(rig)
            for name, constraint in stack.items()
            if bone or not relayed_from(rig, constraint)
        }
        self._clips: dict[tuple[Action, int | None], Clip] = {}
        self._keyed = cache(keyed_constraints)
        found = list(self._with_strips())
        found += self._without_strips(found)
        order = {address: number for number, address in enumerate(self._present)}
        #: Those of every action: bone by bone, each bone's in the order in which they apply.
        self.all = sorted(found, key=lambda lock: order[_leading_pin(lock)])
        #: Those that apply to what the rig plays.
        self.locks = [lock for lock in self.all if not lock.is_parked]
        #: Those that only repeat another on more laps. They are among the others too.
        self.echoes = [lock for lock in self.all if lock.record.echo_of]
        self.limbs: list[LiveLimb] = list(dict.fromkeys(x.limb for x in self.all if x.limb))

    @cached_property
    def constraints(self) -> dict[Address, Constraint]:
        """Every constraint of ours in the order of the stacks, also where its lock is gone."""
        ours = {address for lock in self.all for address in lock.constraints}
        ours |= {address for limb in self.limbs for address in limb.constraints}
        ours |= {address for placed in self.base for address in keyed_constraints(placed.clip)}
        return {
            address: constraint
            for address, constraint in self._present.items()
            if address in ours or address[1].startswith(names.CONSTRAINT_PREFIX)
        }

    @cached_property
    def pulls(self) -> set[Address]:
        """The constraints with which locks move the body, close digits and take arcs."""
        return {x for lock in self.all for x in lock.record.recorded if x in self._present}

    @cached_property
    def _contacts(self) -> dict[str, tuple[Record, Object]]:
        """By title: their records, which are on their empties."""
        links = (as_copy(x) for (_, name), x in self._present.items() if name.startswith(LINK))
        records = ((_stored(each.target), each.target, each.name) for each in links if each.target)
        return {x.title: (x, empty) for x, empty, link in records if x and x.link == link}

    def _with_strips(self) -> Iterator[Lock]:
        """In the order of their tracks."""
        strips: dict[str, list[nla.Placed]] = defaultdict(list)
        titles = [x.action.get(names.ID_TAG) or self._title_of(x) for x in self.lock_strips]
        lost = [] if all(titles) else self._lost(titles)
        for title, placed in zip(titles, self.lock_strips, strict=True):
            strips[title or self._made_for(placed, lost) or placed.strip.name].append(placed)
        return filter(None, (self._from_strips(*each) for each in strips.items()))

    def _title_of(self, placed: nla.Placed) -> str:
        return next((each for each in titles_of(placed) if each in self._contacts), "")

    def _lost(self, found: list[str]) -> list[str]:
        """The titles of the contacts that no strip is named for."""
        known = set(found)
        return [
            title for title, (x, _) in self._contacts.items() if known.isdisjoint((title, x.key))
        ]

    def _made_for(self, placed: nla.Placed, titles: list[str]) -> str:
        """The one of these contacts that keys the same, and whose path the strip lies on."""
        middle = (placed.strip.frame_start + placed.strip.frame_end) / 2
        for title in titles:
            record, empty = self._contacts[title]
            frames = paths.read(empty)[0]
            if record.keyed == self._keyed(placed.clip) and frames[0] <= middle <= frames[-1]:
                return title
        return ""

    def _from_strips(self, key: str, strips: list[nla.Placed]) -> Lock | None:
        strips.sort(key=lambda placed: placed.strip.frame_start)
        clip = strips[0].clip
        keyed, holder = self._keyed(clip), cast("ID", clip.action)
        record = _stored(clip.action) or format_1.record_of(self.rig, clip.action, [*keyed], clip)
        if record and not record.key:
            # A shared action's record stands in for a contact whose empty was deleted.
            record, holder = self._contacts.get(key) or (replace(record, key=key), holder)
        if record and record.keyed != keyed:
            pairs = zip(record.keyed, keyed, strict=True) if len(keyed) == len(record.keyed) else ()
            # A duplicate shares the action, so the rename may have been made on another rig.
            renames = {before: now for before, now in pairs if now in self._present}
            record = replace(record.renamed(renames), keyed=keyed)
        return self._lock(record, holder.get(names.OWNER_TAG), strips) if record else None

    def _without_strips(self, known: list[Lock]) -> Iterator[Lock]:
        claimed = {address for lock in known for address in lock.constraints}
        keys = {lock.key for lock in known}
        for contact, empty in self._contacts.values():
            lock = (
                None if contact.key in keys else self._lock(contact, empty.get(names.OWNER_TAG), [])
            )
            yield from filter(None, [lock])
        pins: dict[Object, list[Address]] = defaultdict(list)
        for address, constraint in self._present.items():
            is_ours = address[1].startswith(names.CONSTRAINT_PREFIX) and address not in claimed
            target = is_ours and constraint.type in PINNING_TYPES and as_copy(constraint).target
            if target and is_lock_empty(target):
                pins[target].append(address)
        for empty, addresses in pins.items():
            record = _stored(empty)
            if record is None or not set(addresses) <= set(record.constraints):
                seen = format_1.record_of(self.rig, empty, addresses, None)
                record = seen and replace(seen, action=record.action if record else "")
            is_new = record is not None and record.key not in keys
            if record and is_new and (lock := self._lock(record, _action_listing(record), [])):
                yield lock

    def _lock(self, record: Record, action: Action | None, strips: list[nla.Placed]) -> Lock | None:
        if record.limb and (record.bone, record.location) not in self._present:
            record = self._with_renamed_location(record)
        own = (self._present.get((record.bone, x)) for x in (record.location, record.rotation))
        if not (pins := [as_copy(each) for each in own if each]):
            return None
        empty = guide = next((pin.target for pin in pins if pin.target), None)
        if record.link:
            empty = getattr(self._present.get((record.bone, record.link)), "target", None)
        limb = record.limb
        if limb and limb.last and limb.last not in pose_bones(self.rig):
            limb = replace(limb, last=_last_bone(self.rig, limb.lower))
        played = strips and (strips[0].strip if record.link else strips[0].action)
        return KINDS.get(record.kind, Lock)(
            rig=self.rig,
            key=record.key,
            bone=record.bone,
            name=(empty or played or pins[0]).name,
            empty=empty,
            guide=guide,
            constraints=tuple(each for each in record.constraints if each in self._present),
            strips=tuple(strips),
            limb=limb if limb and all(x in self._present for x in limb.constraints) else None,
            origin=record.origin,
            record=record,
            clip=self._clip(action, record.slot) if action else None,
        )

    def _with_renamed_location(self, record: Record) -> Record:
        """On a crowded limb the Copy Location is not keyed, so no curve shows its new name."""
        for (bone, name), constraint in self._present.items():
            each = as_copy(constraint)
            is_idle = bone == record.bone and each.type == "COPY_LOCATION" and not each.use_x
            if is_idle and each.target and each.target.get(names.ID_TAG) == record.key:
                return replace(record, location=name)
        return record

    def _clip(self, action: Action, number: int | None) -> Clip | None:
        if (action, number) not in self._clips:
            slots = versions.slots_of(action)
            own = [slot for slot in slots if versions.slot_number(slot) == number]
            # A lock from before Blender had slots goes with the one that the rig plays.
            players = (self.rig.animation_data, *(x.strip for x in nla.placed_strips(self.rig)))
            played = (versions.slot_of(x) for x in players if x and x.action == action)
            if number is not None and not own:
                return None
            slot = own[0] if own else next(played, next(iter(slots), None))
            self._clips[action, number] = Clip(action, slot)
        return self._clips[action, number]


def titles_of(placed: nla.Placed) -> tuple[str, ...]:
    """The user may have renamed, split or duplicated a contact's strip."""
    return placed.strip.name, placed.track.name, placed.strip.name.rpartition(".")[0]


def _last_bone(rig: Object, lower: str) -> str:
    """No curve shows the new name of the bone that a free foot rides on, unless it is the shin."""
    bone = pose_bones(rig).get(lower)
    return bone.children[0].name if bone and bone.children else lower


def relayed_from(owner: Object, constraint: Constraint) -> DriverVariable | None:
    """On an IK target: the driver variable by which a rig's lock works this constraint."""
    path = constraint.path_from_id("influence")
    drivers = (driver_of(curve) for curve in drivers_of(owner) if curve.data_path == path)
    return next(filter(None, (driver.variables.get(RELAY) for driver in drivers)), None)


def keyed_constraints(clip: Clip) -> tuple[Address, ...]:
    return tuple(split_constraint(curve.data_path) for curve in clip.curves)


def _stored(block: ID) -> Record | None:
    return from_text(str(block.get(names.RECORD_TAG, "")))


def _leading_pin(lock: Lock) -> Address:
    return next(
        (each for each in lock.constraints if each in lock.record.keyed), lock.constraints[0]
    )


def listed_keys(action: Action) -> list[str]:
    return str(action.get(names.LOCKS_TAG, "")).split()


def _action_listing(record: Record) -> Action | None:
    listing = (action for action in bpy.data.actions if record.key in listed_keys(action))
    return (bpy.data.actions.get(record.action) or next(listing, None)) if record.action else None


def locks_of(rig: Object) -> list[Lock]:
    """The locks that apply to what the rig plays."""
    return Store(rig).locks


def stores() -> list[Store]:
    """Of every rig and every prop that has locks."""
    owners = (each for each in bpy.data.objects if each.users and may_have_locks(each))
    return [store for store in map(Store, owners) if store.all]


def may_have_locks(owner: Object) -> bool:
    if owner.type == "ARMATURE":
        return True
    return bool(owner.constraints and owner.animation_data and tags.role_of(owner) not in OURS)


def is_lock_empty(candidate: Object | None) -> bool:
    return tags.role_of(candidate) == names.LOCK_ROLE


def lock_empties() -> list[Object]:
    return [each for each in bpy.data.objects if is_lock_empty(each)]


def locks_using(empties: Iterable[Object]) -> list[Lock]:
    """The locks on any armature that these empties serve, directly or as their anchor."""
    wanted = set(empties)
    locks = (lock for store in stores() for lock in store.all)
    return [
        lock
        for lock in locks
        if lock.empty in wanted or (lock.anchor in wanted and not lock.is_parked)
        if not lock.record.echo_of
    ]


def current(locks: Lock | Iterable[Lock]) -> dict[Object, list[Lock]]:
    """These locks as they are now, by rig.

    One that applied when it was read stands for its copy, once a copy of its action plays.
    """
    by_rig: dict[Object, list[Lock]] = defaultdict(list)
    for lock in [locks] if isinstance(locks, Lock) else locks:
        if not isinstance(lock, Lock):
            raise IKLockError(f"{lock!r} is not a lock. Pass what api.lock or api.locks returned")
        try:
            lock.rig.name  # noqa: B018 - raises once Blender has freed the rig
        except ReferenceError:
            raise _gone(lock) from None
        by_rig[lock.rig].append(lock)
    found = {}
    for rig, asked in by_rig.items():
        store = Store(rig)
        present, keys = {lock.key: lock for lock in store.all}, {lock.key for lock in asked}
        others = (x for x in store.locks if x.key not in keys and not x.record.echo_of)
        copies = {lock.record.family: lock.key for lock in others}
        for lock in asked:
            if lock.key not in present:
                raise _gone(lock)
            if present[lock.key].is_parked and not lock.is_parked and lock.record.family in copies:
                keys = keys - {lock.key} | {copies[lock.record.family]}
        found[rig] = [lock for lock in store.all if lock.key in keys]
    return found


def again(lock: Lock) -> Lock:
    return current(lock)[lock.rig][0]


def _gone(lock: Lock) -> IKLockError:
    return IKLockError(
        f"The lock '{lock.name}' was baked, removed or undone. Read the live ones with api.locks"
    )
