"""A bone that its own constraints take to the empty, such as the hips or an IK control."""

from collections.abc import Iterable, Iterator

import numpy as np
from bpy.types import Bone, Object

from ...blender.bones import rest_bones
from ...blender.sampling import PoseSamples
from ...blender.units import in_words
from ...motion import ranges, rotations
from ...motion.arrays import Points
from ...skeleton import Limb, Skeleton, recognise
from ..live.followers import followers_of
from ..model import Lock
from ..pivot import find_pivot
from ..request import LockRequest, Pivot
from ..store import Store
from .base import Kind, Plan
from .joints import opened_joints
from .misses import IK_TOLERANCE, STRAIGHT, Trouble, shortfall, slips

#: As shares of the limb's length.
STRETCH_TOLERANCE = 5e-3
ANCHOR_TOLERANCE = 0.02


class BoneLock(Kind):
    NAME = "bone"

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan:
        return Plan(cls, request, None, followers_of(store.rig, recognise(store.rig), request.bone))

    @classmethod
    def pivot_for(cls, rig: Object, plan: Plan) -> Pivot | None:
        is_stuck = rest_bones(rig)[plan.request.bone].use_connect
        return None if is_stuck else find_pivot(rig, plan.request)

    def led_limb(self, skeleton: Skeleton) -> Limb | None:
        return {limb.control: limb for limb in skeleton.limbs}.get(self.bone)

    def side_effects(self, stack: Iterable[Lock], skeleton: Skeleton) -> Iterator[Trouble]:
        if self.record.is_rotation_only and self.spans:
            text = (
                f"Holding the position of '{self.bone}' would move other limbs, so only its "
                "rotation is held. To move them all the same, use the mode Limb"
            )
            yield Trouble(self, "OFF", ranges.whole_frames(self.spans), text)
        yield from super().side_effects(stack, skeleton)
        yield from opened_joints(self, skeleton)

    def misses(self, played: PoseSamples, skeleton: Skeleton) -> Iterator[Trouble]:
        """A control holds whatever happens; it is the limb behind it that may not."""
        yield from super().misses(played, skeleton)
        if (limb := self.led_limb(skeleton)) is None:
            return
        rest = rest_bones(self.rig)
        # A leg may have no foot but its control, and then ends at the shin's tail.
        last = rest[limb.lower if limb.end == self.bone else limb.end]
        at_rest = [rest[limb.upper].head_local, rest[limb.lower].head_local]
        at_rest.append(last.tail_local if limb.end == self.bone else last.head_local)

        def carried_by(bone: Bone) -> Points:
            point = np.array(bone.matrix_local.inverted() @ at_rest[2])
            return rotations.transform(played.world(bone.name), point)

        joints = np.array([*limb.places(played.world)[:2], carried_by(last)])
        length = rotations.length(np.diff(joints, axis=0)).sum(axis=0)
        goal, frames = carried_by(rest[self.bone]), played.frames
        gap = rotations.length(goal - joints[2])
        straight = rotations.length(joints[2] - joints[0]) > STRAIGHT * length
        short = straight & (rotations.length(goal - joints[0]) > (1 + IK_TOLERANCE) * length)
        yield from shortfall(self, frames, gap, short)
        yield from slips(
            self, limb, played.world(self.bone)[~short], played.at(~short), length.max()
        )
        if self.anchor and len(astray := frames[(gap > ANCHOR_TOLERANCE * length) & ~short]):
            when = ranges.describe(astray)
            text = (
                f"The rig's own IK leaves '{limb.end}' up to {in_words(gap.max(), self.rig)} from "
                f"the anchor on {when}. Clear the foot's roll, or move the anchor"
            )
            yield Trouble(self, "OFF", astray, text)
        body = rest[limb.upper].parent
        above = played.world(body.name) if body else played.rig_world
        scale = np.abs(np.linalg.det(above[:, :3, :3])) ** (1 / 3)
        stretch = length / (scale * rotations.length(np.diff(np.array(at_rest), axis=0)).sum()) - 1
        if len(stretched := frames[straight & (stretch > STRETCH_TOLERANCE)]):
            text = (
                f"The limb stretches by up to {stretch.max():.1%} to hold '{self.name}' on "
                f"{ranges.describe(stretched)}. Shorten the lock, or move the body closer"
            )
            yield Trouble(self, "STRETCH", stretched, text)
