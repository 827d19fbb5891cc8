"""The end of an FK limb, or its toe, which a solver brings to the empty by turning the limb."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender.bones import pose_bones, rest_bones, with_ancestors
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.sampling import PoseSamples
from ...blender.typed import as_copy
from ...blender.units import in_words
from ...errors import DrivenBoneError, IKLockError
from ...motion import ranges, rotations
from ...motion.arrays import Frames, Points
from ...skeleton import Limb, Skeleton, driving_control, limb_ending_at, recognise
from .. import edit
from ..capture import Capture, Poses
from ..live import limbs
from ..live.followers import followers_of
from ..live.naming import Names
from ..model import GATE, SOFTNESS_SETTING
from ..pivot import find_pivot
from ..record import Record
from ..request import LockRequest, Pivot
from ..store import Store
from .base import Kind, Plan
from .bone import BoneLock
from .misses import HOLD_TOLERANCE, STRAIGHT, Trouble, ball_gap, shortfall
from .target import as_switched

#: Constraints on one bone, past which they are arranged for speed.
CROWDED = 8
#: As a share of the thigh: a knee this far from its limb's line.
CLEARLY_BENT = 0.15


class LimbLock(Kind):
    NAME, PLACES = "limb", False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        rig, request = store.rig, as_switched(store.rig, request)
        if (limb := _choose_limb(rig, request)) is None:
            return None
        # The skeleton may have been corrected since the limb's first lock was made.
        if live := next((each for each in store.limbs if each.end == limb.end), None):
            limb = replace(limb, upper=live.upper, lower=live.lower)
        skeleton = recognise(rig)
        others = (other.upper for other in skeleton.limbs if other.upper != limb.upper)
        if request.mode != "AUTO" or request.turns or limb.upper not in with_ancestors(rig, others):
            request = replace(request, rotation=request.rotation and not limb.tip)
            return Plan(cls, request, limb, followers_of(rig, skeleton, limb.upper))
        if not request.rotation:
            raise IKLockError(
                f"'{request.bone}' of '{rig.name}' is connected, and holding its position would "
                "move other limbs. Hold its rotation, or use the mode Limb"
            )
        record = Record("", "", is_rotation_only=True)
        return Plan(BoneLock, replace(request, position=False), record=record)

    @classmethod
    def pivot_for(cls, rig: Object, plan: Plan) -> Pivot:
        return find_pivot(rig, plan.request, is_solved=True)

    @classmethod
    def capture(cls, plan: Plan, poses: Poses) -> Capture:
        assert plan.limb is not None
        point = plan.pivot or Pivot(plan.request.bone, plan.limb.ankle)
        return poses.capture(plan.request, point, plan.limb.joints)

    @classmethod
    def prepare(cls, store: Store, plans: list[Plan], taken: Names, journal: Journal) -> list[Plan]:
        solved = {plan.limb.end: (plan.limb, plan.request) for plan in plans[::-1] if plan.limb}
        # Hinges first: finding them samples the rig, which must not be half-built.
        hinges = [(limb, *limbs.hinge_for(store, limb, asked)) for limb, asked in solved.values()]
        records = {}
        for limb, hinge, backward in hinges:
            live = limbs.connect(store, limb, taken, journal)
            records[limb.end] = Record("", "", limb=live, hinge=hinge, backward=backward)
        return [replace(x, record=records[x.limb.end]) if x.limb else x for x in plans]

    @classmethod
    def influences(cls, rig: Object, record: Record, weight: float) -> dict[str, float]:
        values, limb = super().influences(rig, record, weight), record.limb
        assert limb is not None
        if record.rotation and not record.link and _thin_out(rig, record):
            del values[constraint_path(record.bone, record.location)]
        values |= {constraint_path(*address): GATE for address in limb.constraints}
        return values | {limb.path("influence"): 1.0, limb.path(SOFTNESS_SETTING): record.softness}

    @property
    def goal(self) -> Object | None:
        return self.guide if self.limb else None

    def misses(self, played: PoseSamples, skeleton: Skeleton) -> Iterator[Trouble]:
        if not (self.limb and self.guide and edit.weight_of(self) == 1):
            return
        joints, goal = self.limb.places(played.world), played.objects[self.guide][:, :3, 3]
        held = rotations.transform(played.world(self.point_bone), np.array(self.point))
        lengths, gap = rotations.length(np.diff(joints, axis=0)), rotations.length(held - goal)
        length, folded = lengths.sum(axis=0), np.ptp(lengths, axis=0)
        frames, misses = played.frames, gap > HOLD_TOLERANCE * length
        if misses.any():
            misses &= (
                ball_gap(self.rig, self.bone, played.world(self.bone), played.objects[self.guide])
                > HOLD_TOLERANCE * length
            )
        span = rotations.length(joints[2] + goal - held - joints[0])
        reachable = (span < (STRAIGHT - 4 * self.record.softness) * length) & (span > folded * 1.05)
        yield from shortfall(self, frames, gap, misses & ~reachable)
        if len(flips := _flips(joints, frames)):
            text = (
                f"'{self.limb.lower}' flips to the other side on {ranges.describe(flips)}, where "
                "its animation passes through straight. Key it bent one way throughout the lock"
            )
            yield Trouble(self, "OFF", flips, text)
        if (disturbed := misses & reachable).any():
            text = (
                f"'{self.name}' misses by up to {in_words(gap[disturbed].max(), self.rig)} on "
                f"{ranges.describe(frames[disturbed])}, though within reach. Disable the limb's "
                "own constraints, or even out the scale above it"
            )
            yield Trouble(self, "OFF", frames[disturbed], text)


def _choose_limb(rig: Object, request: LockRequest) -> Limb | None:
    name = request.bone
    if request.mode == "DIRECT":
        return None
    if not request.turns and (control := driving_control(rig, name)):
        raise DrivenBoneError(name, control, rig.name)
    if request.turns or not request.position:
        return request.turns if request.position else None
    connected = rest_bones(rig)[name].use_connect
    for limb in recognise(rig).limbs:
        # A toe shares its leg's solver with the foot.
        if limb.toe == name and (leg := limb_ending_at(rig, limb.end)):
            return leg
    if request.mode == "AUTO" and not connected:
        return limb_ending_at(rig, name)
    if found := limb_ending_at(rig, name) or limb_ending_at(rig, name, force=True):
        return found
    raise IKLockError(
        f"'{name}' of '{rig.name}' needs two bones above it to be solved as a limb. "
        + ("It is connected, so hold its rotation only" if connected else "Use the mode Direct")
    )


def _thin_out(rig: Object, record: Record) -> bool:
    """On a crowded bone, leave the Copy Location at the end, where it need not be keyed.

    On every frame Blender searches the stack from the top for each keyed constraint.
    """
    stack = pose_bones(rig)[record.bone].constraints
    if len(stack) <= CROWDED:
        return False
    keyed = [name for bone, name in record.constraints[1:] if bone == record.bone]
    end = stack.find(record.location)
    while stack[end - 1].type == "COPY_LOCATION" and not as_copy(stack[end - 1]).use_x:
        end -= 1
    for offset, name in enumerate(keyed):
        stack.move(stack.find(name), end + offset)
    return True


def _flips(joints: Points, frames: Frames) -> Frames:
    """A limb keeps the side that its animation bends to, so it flips where that changes."""
    hip, knee, end = joints
    line, size = rotations.unit(end - hip), rotations.length(knee - hip)
    side = rotations.cross(line, knee - hip) / size.clip(rotations.TINY)[:, None]
    flipped = (rotations.dot(side[1:], side[:-1]) < -(CLEARLY_BENT**2)) & (np.diff(frames) == 1)
    return np.asarray(frames[1:][flipped])
