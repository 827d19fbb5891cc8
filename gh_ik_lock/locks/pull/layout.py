"""Which bones a pull moves, and which locks have a say in it."""

from dataclasses import dataclass, field, replace

from bpy.types import Object

from ...blender.bones import rest_bones
from ...blender.dependencies import Dependencies, Node
from ...blender.typed import present
from ...motion import ranges
from ...skeleton import Limb, driving_control, recognise, setting_for
from ...skeleton.controls import IKChain, ik_chains, ik_target
from ...skeleton.handles import Setting
from ...skeleton.knees import limb_bending_at
from ...skeleton.levers import can_be_turned, carriers, levers_of
from ..model import Lock
from ..record import Address, LiveLimb
from ..store import Store


@dataclass
class Member:
    """A limb, with its locks in the order in which they apply."""

    limb: Limb
    #: The rig's own IK moves it: by this control and the bone that it aims at, or by this object.
    control: str = ""
    aim: str = ""
    target: Object | None = None
    switch: Setting | None = None
    #: What turns the limb about itself: its pole, and the first bone of its IK.
    pole: str = ""
    first: str = ""
    locks: list[Lock] = field(default_factory=list)
    knees: list[Lock] = field(default_factory=list)

    @property
    def is_ik(self) -> bool:
        return bool(self.control or self.target)

    @property
    def bends(self) -> bool:
        """Whether the pull poses the limb itself."""
        return bool(self.knees) or any(lock.pull for lock in self.locks)

    @property
    def moved_bones(self) -> list[str]:
        limb = self.limb
        if self.is_ik:
            return [x for x in (self.control, self.pole, self.first * bool(self.knees)) if x]
        # The other locks on an end's rotation come after a pull, so they need no help.
        turns_freely = any(x.record.location and not x.record.rotation for x in self.locks)
        has_toe_lock = any(x.bone != limb.end for x in self.locks)
        is_moved = limb.is_free or (not limb.tip and (turns_freely or has_toe_lock or self.bends))
        return [*[limb.upper, limb.lower] * self.bends, *[limb.end] * is_moved]


class Layout:
    def __init__(self, store: Store, pulling: list[Lock]) -> None:
        self.rig, self.pulling = store.rig, pulling
        self.skeleton = recognise(self.rig)
        self.frames = ranges.whole_frames(span for lock in pulling for span in lock.spans)
        locks = [x for x in store.locks if x.empty and any(overlap(x, y) for y in pulling)]
        self.members = self._members(locks)
        own = {lock for each in self.members for lock in (*each.locks, *each.knees)}
        loose = [lock for lock in locks if lock not in own]

        hips = self.skeleton.hips
        self.hips = hips if hips and can_be_turned(self.rig, hips) else ""
        self.spine: list[str] = []
        self.clavicles: list[str] = []
        tops = [x.limb.upper for x in self.members if set(pulling) & {*x.locks, *x.knees}]
        for top in (*tops, *(lock.bone for lock in loose if lock in pulling and self._hangs(lock))):
            spine, clavicle = levers_of(self.rig, self.skeleton, top)
            self.spine += [bone for bone in spine if bone not in self.spine]
            self.clavicles += [clavicle] if clavicle and clavicle not in self.clavicles else []
        #: Parents first. The first is the hips, or empty where those cannot be moved.
        self.levers = [self.hips, *self.spine, *self.clavicles]
        poles = {member.pole for member in self.members}
        hanging = (x for x in loose if self._hangs(x) and x.bone not in poles)
        #: The locks on bones that end no limb: those that the body is brought to, and the others.
        self.heads = [x for x in hanging if x in pulling or x.bone not in self.levers]
        self.others = [lock for lock in loose if lock not in self.heads]
        #: What the animation is read without.
        self.silenced: set[Address] = set(store.pulls)
        for lock in (*own, *self.heads):
            if not lock.record.holds_target:
                self.silenced.update(lock.constraints)
        self.silenced.update(address for limb in store.limbs for address in limb.constraints)

    def _members(self, locks: list[Lock]) -> list[Member]:
        rig, chains = self.rig, ik_chains(self.rig)
        listed = (self._member(limb, chains, locks) for limb in self.skeleton.limbs)
        found = {(each.limb.lower, each.is_ik): each for each in listed}
        for lock in locks:
            if live := lock.limb:
                solved = self._as_solved(live)
                member = found.setdefault((live.lower, False), Member(solved))
                member.limb = solved
                member.locks.append(lock)
            elif bent := lock.record.holds_knee and limb_bending_at(rig, self.skeleton, lock.bone):
                key = bent.lower, driving_control(rig, bent.lower) is not None
                found.setdefault(key, Member(bent)).knees.append(lock)
        for member in (each for each in found.values() if not each.is_ik):
            for lock in (*member.locks, *member.knees)[:1]:
                member.switch = setting_for(rig, self.skeleton.limbs, lock.bone) if chains else None
        return [x for x in found.values() if x.is_ik or x.locks or x.knees or x.limb.is_free]

    def _member(self, limb: Limb, chains: list[IKChain], locks: list[Lock]) -> Member:
        if own := [each for each in chains if each.target and each.control == limb.control]:
            chain = next((each for each in own if each.is_active), own[0])
            return Member(
                limb,
                chain.control,
                chain.target or chain.control,
                switch=setting_for(self.rig, [limb], chain.control),
                pole=next((each.pole for each in own if each.pole), ""),
                first=chain.bones[0] if can_be_turned(self.rig, chain.bones[0]) else "",
                locks=[each for each in locks if each.bone == limb.control and not each.limb],
            )
        if chains and (target := ik_target(self.rig, limb.lower)):
            held = [each for each in locks if each.record.holds_target and each.bone in limb.chain]
            chain = next(each for each in chains if each.target_object == target)
            first = chain.bones[0] if can_be_turned(self.rig, chain.bones[0]) else ""
            return Member(limb, target=target, pole=chain.pole or "", first=first, locks=held)
        return Member(limb)

    def _as_solved(self, live: LiveLimb) -> Limb:
        """The skeleton may have another chain for this limb, or none."""
        twins = (each for each in self.skeleton.limbs if self._is_twin(each.lower, live.lower))
        known = next(twins, Limb("ARM", "", *live.bones, ()))
        upper, lower, end = live.bones
        solved = replace(known, upper=upper, lower=lower, end=end, chain=live.bones)
        return replace(solved, tip=live.tip, is_free=bool(live.last))

    def _is_twin(self, one: str, other: str) -> bool:
        first, second = (rest_bones(self.rig)[name] for name in (one, other))
        return bool((first.head_local - second.head_local).length <= 0.01 * first.length)

    def _hangs(self, lock: Lock) -> bool:
        """Whether it holds the place of a bone that hangs from the hips."""
        is_placed = lock.record.location and not rest_bones(self.rig)[lock.bone].use_connect
        return bool(is_placed and self.skeleton.hips in carriers(self.rig, lock.bone))

    @property
    def moved_bones(self) -> list[str]:
        own = (bone for member in self.members for bone in member.moved_bones)
        return list(
            dict.fromkeys([*filter(None, self.levers), *own, *(x.bone for x in self.heads)])
        )

    @property
    def read_bones(self) -> list[str]:
        bones = self.moved_bones
        for each in self.members:
            bones += [*each.limb.chain, each.limb.toe or "", each.aim]
            bones += [name for lock in each.locks for name in (lock.bone, lock.point_bone)]
        return [bone for bone in dict.fromkeys([*bones, *self.skeleton.spine[-1:]]) if bone]

    def lever_above(self, bone: str) -> int:
        """-1 where none takes the bone along."""
        line = carriers(self.rig, bone)
        return next((self.levers.index(name) for name in line if name in self.levers), -1)

    def rides_along(self, lock: Lock) -> bool:
        """Whether the lock's goal is attached to something that the pull moves."""
        needed = Dependencies().upstream([Node(lock.anchor or present(lock.empty))])
        return any(Node(self.rig, bone) in needed for bone in self.moved_bones)


def pulls(lock: Lock) -> bool:
    return bool(lock.pull and lock.empty and lock.spans and lock.record.location)


def overlap(one: Lock, other: Lock) -> bool:
    return any(a <= d and c <= b for a, b in one.spans for c, d in other.spans)
