"""Which locks have a say in a rig's pulls, and on which limb or joint each acts."""

from collections.abc import Iterator
from dataclasses import replace

from ... import names
from ...blender.bones import rest_bones
from ...blender.dependencies import Dependencies, Node, drivers_of
from ...skeleton import Limb, driving_control, setting_for
from ...skeleton.drives import Drive
from ...skeleton.knees import limb_bending_at
from ...skeleton.levers import levers_of
from ...skeleton.model import Skeleton
from ...skeleton.ties import carriers
from ..model import Lock
from ..record import Address, LiveLimb
from ..store import Store


class Layout:
    def __init__(
        self, store: Store, skeleton: Skeleton, drives: list[Drive], *, with_locks: bool = True
    ) -> None:
        self.rig, self.skeleton = store.rig, skeleton
        self.pulling = [lock for lock in store.locks if with_locks and pulls(lock)]
        with_goals = (lock for lock in store.locks if lock.empty)
        self.locks = [x for x in with_goals if any(overlap(x, y) for y in self.pulling)]
        self.drives = list(drives)
        #: By the number of a drive, in the order in which they apply.
        self.ends: dict[int, list[Lock]] = {}
        self.knees: dict[int, list[Lock]] = {}
        loose = [lock for lock in self.locks if not self._is_on_a_limb(lock)]

        limbs = {bone for drive in self.drives for bone in drive.bones}
        # Auto Lock's locks on the trunk only correct its animation.
        loose = [x for x in loose if x.origin != names.AUTO_ORIGIN or x.pull]
        loose = [x for x in loose if x.bone == skeleton.hips or self._hangs(x.bone, limbs)]
        clavicles = (levers_of(self.rig, skeleton, x.limb.upper)[1] for x in drives if loose)
        levers = {skeleton.hips, *skeleton.spine, *clavicles}
        placing = filter(self.places, loose)
        #: The locks on the trunk that the body is brought to. It is read with the others on.
        self.pins = [x for x in placing if x in self.pulling or x.bone not in levers]
        self.holds = [x for x in loose if x not in self.pins]
        own = [x for each in (*self.ends.values(), *self.knees.values(), self.pins) for x in each]
        #: What the animation is read without.
        self.silenced: set[Address] = set(store.pulls)
        on_bones = (lock for lock in own if not lock.record.holds_target)
        self.silenced.update(address for lock in on_bones for address in lock.constraints)
        self.silenced.update(address for limb in store.limbs for address in limb.constraints)

    @property
    def carried(self) -> list[str]:
        return sorted({lock.bone for lock in (*self.pins, *self.holds)})

    def _is_on_a_limb(self, lock: Lock) -> bool:
        rig, numbered = self.rig, list(enumerate(self.drives))
        if lock.limb:
            self.ends.setdefault(self._as_solved(lock, lock.limb), []).append(lock)
        elif bent := lock.record.holds_knee and limb_bending_at(rig, self.skeleton, lock.bone):
            is_ik = driving_control(rig, bent.lower) is not None
            own = (n for n, x in numbered if (x.limb.lower, x.is_ik) == (bent.lower, is_ik))
            self.knees.setdefault(next(own, len(numbered)), []).append(lock)
            self.drives += [Drive(bent)] * (len(numbered) in self.knees)
        else:
            aimed = (n for n, x in numbered if x.target and lock.bone in x.limb.chain)
            led = (n for n, x in numbered if lock.bone == x.control)
            if (number := next(aimed if lock.record.holds_target else led, None)) is None:
                return False
            self.ends.setdefault(number, []).append(lock)
        return True

    def _as_solved(self, lock: Lock, live: LiveLimb) -> int:
        """The number of its drive. The skeleton may have other bones for this limb, or none."""
        by_hand = ((n, x) for n, x in enumerate(self.drives) if not x.is_ik)
        twins = ((n, x) for n, x in by_hand if {x.limb.upper, x.limb.lower} & {*live.bones})
        number, drive = next(twins, (len(self.drives), None))
        if drive is None:
            switch = setting_for(self.rig, self.skeleton.limbs, lock.bone)
            drive = Drive(Limb("ARM", "", *live.bones, live.bones), switch)
        if (drive.limb.upper, drive.limb.lower, drive.limb.end) != live.bones:
            upper, lower, end = live.bones
            limb = replace(drive.limb, upper=upper, lower=lower, end=end, chain=live.bones)
            drive = replace(drive, limb=replace(limb, toe=None), toe="")
        limb = replace(drive.limb, tip=live.tip, is_free=bool(live.last))
        self.drives[number : number + 1] = [replace(drive, limb=limb)]
        return number

    def _hangs(self, bone: str, limbs: set[str]) -> bool:
        """Whether it is part of the trunk."""
        line = carriers(self.rig, bone)
        return self.skeleton.hips in line and limbs.isdisjoint((bone, *line))

    def places(self, lock: Lock) -> bool:
        return bool(lock.record.location) and not rest_bones(self.rig)[lock.bone].use_connect

    def read_bones(self) -> Iterator[str]:
        yield from (bone for drive in self.drives for bone in drive.bones)
        for lock in self.locks:
            yield from (lock.bone, lock.point_bone, *(bone for bone, _ in lock.record.pulled))

    def rides_along(self, lock: Lock) -> bool:
        """Whether the lock's goal is attached to something that the pull moves."""
        goal = lock.anchor or lock.empty
        if goal is None:
            return False
        is_led = goal.parent_bone or goal.constraints or drivers_of(goal)
        if goal.parent in (None, self.rig) and not is_led:
            return False
        needed = {x.bone for x in Dependencies().upstream([Node(goal)]) if x.block == self.rig}
        moved = {self.skeleton.hips, *(bone for drive in self.drives for bone in drive.bones)}
        return not needed.isdisjoint(moved)


def pulls(lock: Lock) -> bool:
    return bool(lock.pull and lock.empty and lock.spans and lock.record.location)


def overlap(one: Lock, other: Lock) -> bool:
    return any(a <= d and c <= b for a, b in one.spans for c, d in other.spans)
