"""Read locks from the file. Nothing is remembered, so undo and the user's own edits just work."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import bpy
from bpy.types import Object, PoseBone

from .. import names
from ..blender import nla
from ..blender.bones import pose_bones
from ..blender.paths import split_constraint
from ..blender.tags import role_of
from ..errors import IKLockError
from .model import LiveLimb, Lock, acts_through_limb

Address = tuple[str, str]
Member = tuple[str, Any]
PINNING_TYPES = {"COPY_LOCATION", "COPY_ROTATION"}
SHARED_TYPES = {"LIMIT_LOCATION", "COPY_TRANSFORMS"}


class Survey:
    """One pass over a rig's strips and constraints.

    Users rename things, so a constraint is also ours when one of our actions animates it.
    """

    def __init__(self, rig: Object) -> None:
        self.rig = rig
        self.base: list[nla.Placed] = []
        self.lock_strips: list[nla.Placed] = []
        self._strips_of: dict[Address, list[nla.Placed]] = defaultdict(list)
        animated: set[Address] = set()
        for placed in nla.placed_strips(rig):
            role = role_of(placed.action)
            if role not in (names.BASE_ROLE, names.LOCK_ROLE):
                continue
            addresses = {split_constraint(curve.data_path) for curve in placed.clip.curves}
            animated |= addresses
            (self.base if role == names.BASE_ROLE else self.lock_strips).append(placed)
            for address in addresses if role == names.LOCK_ROLE else ():
                self._strips_of[address].append(placed)
        #: Our constraints by bone, in the order of the stack.
        self.constraints: dict[str, list[Any]] = {}
        for name, bone in pose_bones(rig).items() if rig.pose else ():
            if own := [
                constraint
                for label, constraint in bone.constraints.items()
                if label.startswith(names.CONSTRAINT_PREFIX)
                or (name, label) in animated
                or (animated and acts_through_limb(constraint) and is_lock_empty(constraint.target))
            ]:
                self.constraints[name] = own
        found = (self._limb_at(pose_bones(rig)[bone]) for bone in self.constraints)
        self.limbs = {limb.end: limb for limb in found if limb}

    def locks(self) -> list[Lock]:
        """Bone by bone, each bone's in the order in which they apply."""
        groups: dict[str, list[Member]] = defaultdict(list)
        for bone, constraints in self.constraints.items():
            keys_by_target: dict[object, str] = {}
            for constraint in constraints:
                if constraint.type in SHARED_TYPES and not self._steers(constraint):
                    continue
                key, target = self._key(bone, constraint), getattr(constraint, "target", None)
                if self.is_passenger(bone, constraint):
                    key = keys_by_target.get(target or constraint.name.partition("_")[2], key)
                elif constraint.type == "COPY_ROTATION":
                    keys_by_target[target or constraint.name.partition("_")[2]] = key
                groups[key].append((bone, constraint))
        pins = {
            key: [m for m in group if m[1].type in PINNING_TYPES] for key, group in groups.items()
        }
        order = {c: i for i, c in enumerate(chain(*self.constraints.values()))}
        found = sorted((key for key in groups if pins[key]), key=lambda key: order[pins[key][0][1]])
        return [self._lock(key, groups[key], pins[key]) for key in found]

    def is_passenger(self, bone: str, constraint: Any) -> bool:
        """Whether this is an unkeyed Copy Location, which goes by its lock's Copy Rotation."""
        return acts_through_limb(constraint) and (bone, constraint.name) not in self._strips_of

    @staticmethod
    def _steers(constraint: Any) -> bool:
        return bool(getattr(constraint, "mix_mode", "") == "BEFORE_FULL")

    def _key(self, bone: str, constraint: Any) -> str:
        if strips := self._strips_of.get((bone, constraint.name)):
            return str(strips[0].action.get(names.ID_TAG, ""))
        target = getattr(constraint, "target", None)
        label = target.get(names.ID_TAG) if target else None
        return f"{bone}/{label or constraint.name.partition('_')[2]}"

    def _lock(self, key: str, members: list[Member], pinning: list[Member]) -> Lock:
        bone, first = pinning[0]
        empty = next((constraint.target for _, constraint in pinning if constraint.target), None)
        strips = self._strips_of.get((bone, first.name), [])
        named: Any = empty or (strips[0].action if strips else first)
        tagged = strips[0].action if strips else empty
        through_limb = any(acts_through_limb(constraint) for _, constraint in pinning)
        return Lock(
            rig=self.rig,
            key=key,
            bone=bone,
            name=named.name,
            empty=empty,
            constraints=tuple((owner, constraint.name) for owner, constraint in members),
            strips=tuple(sorted(strips, key=lambda placed: placed.strip.frame_start)),
            limb=self.limb_above(bone) if through_limb else None,
            origin=tagged.get(names.ORIGIN_TAG, "") if tagged else "",
        )

    def limb_above(self, name: str) -> LiveLimb | None:
        """The limb that ends at this bone or, for a toe, at the foot above it."""
        bone = pose_bones(self.rig)[name]
        ends = (each.name for each in (bone, *bone.parent_recursive[:2]))
        return next((self.limbs[end] for end in ends if end in self.limbs), None)

    def shared(self, bone: PoseBone, kind: str) -> str:
        """The name of the bone's limb constraint of this type; empty if it has none."""
        own = self.constraints.get(bone.name, ())
        return next((c.name for c in own if c.type == kind and not self._steers(c)), "")

    def _limb_at(self, end: PoseBone) -> LiveLimb | None:
        carrier, end_turn = self.shared(end, "LIMIT_LOCATION"), self.shared(end, "COPY_TRANSFORMS")
        if not (carrier and end_turn):
            return None
        above = [(bone, self.shared(bone, "COPY_TRANSFORMS")) for bone in end.parent_recursive]
        turned = [(bone, turn) for bone, turn in above if turn][:2]
        if len(turned) < 2 or any(self.shared(bone, "LIMIT_LOCATION") for bone, _ in turned):
            return None
        (lower, lower_turn), (upper, upper_turn) = turned
        turns = upper_turn, lower_turn, end_turn
        return LiveLimb(upper.name, lower.name, end.name, carrier, turns)


def locks_of(rig: Object) -> list[Lock]:
    return Survey(rig).locks()


def rigs_with_locks() -> list[Object]:
    return [
        each
        for each in bpy.data.objects
        if each.type == "ARMATURE" and each.users and Survey(each).constraints
    ]


def is_lock_empty(candidate: Object) -> bool:
    return role_of(candidate) == names.LOCK_ROLE


def lock_empties() -> list[Object]:
    return [each for each in bpy.data.objects if is_lock_empty(each)]


def locks_using(empties: Iterable[Object]) -> list[Lock]:
    """The locks on any armature that these empties serve, directly or as their anchor."""
    wanted = set(empties)
    return [
        lock
        for rig in rigs_with_locks()
        for lock in locks_of(rig)
        if lock.empty in wanted or lock.anchor in wanted
    ]


def current(locks: Lock | Iterable[Lock]) -> dict[Object, list[Lock]]:
    """These locks as they are now, by rig."""
    by_rig: dict[Object, dict[str, Lock]] = defaultdict(dict)
    for lock in [locks] if isinstance(locks, Lock) else locks:
        if not isinstance(lock, Lock):
            raise IKLockError(f"{lock!r} is not a lock. Pass what api.lock or api.locks returned")
        try:
            lock.rig.name  # noqa: B018 - raises once Blender has freed the rig
        except ReferenceError:
            raise _gone(lock) from None
        by_rig[lock.rig][lock.key] = lock
    found = {}
    for rig, asked in by_rig.items():
        present = {lock.key: lock for lock in locks_of(rig)}
        keys = set()
        for key, lock in asked.items():
            # A lock that has lost its strip goes by its bone and its empty.
            key = key if key in present else f"{lock.bone}/{key}"
            if key not in present:
                raise _gone(lock)
            keys.add(key)
        found[rig] = [lock for key, lock in present.items() if key in keys]
    return found


def _gone(lock: Lock) -> IKLockError:
    return IKLockError(
        f"The lock '{lock.name}' was baked, removed or undone. Read the live ones with api.locks"
    )
