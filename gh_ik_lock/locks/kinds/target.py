"""The object that a bone's IK aims at, which is held in that bone's place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bpy.types import Object

from ...blender import scenes
from ...blender.dependencies import Node
from ...blender.sampling import PoseSamples
from ...errors import DrivenBoneError, IKLockError
from ...motion import fk, ranges, rotations
from ...skeleton import (
    Limb,
    Skeleton,
    driving_object,
    limb_ending_at,
    recognise,
    setting_for,
)
from ...skeleton.controls import ik_target
from .. import edit
from ..capture import SIZE_PER_BONE_LENGTH, Capture, Poses, unscaled
from ..live.empties import parent_matrix
from ..live.targets import target_of
from ..model import Lock
from ..pivot import find_pivot, on_target
from ..request import LockRequest, Pivot
from ..store import Store
from .base import Kind, Plan
from .misses import IK_TOLERANCE, STRAIGHT, Trouble, shortfall, slips


class TargetLock(Kind):
    NAME, OPPOSES_SWITCH = "target", True
    PLACES = TURNS = IS_IN_CLIP = False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        rig, bone, target = store.rig, request.bone, as_switched(store.rig, request).target
        if target is None:
            return None
        for limb in recognise(rig).limbs:
            if bone != limb.end and bone in (*limb.chain, limb.toe):
                raise IKLockError(
                    f"The IK of '{rig.name}' drives '{bone}', and aims at '{target.name}'. "
                    f"Lock '{limb.end}', which holds that object"
                )
        if target.library or target.override_library or target.type == "ARMATURE":
            raise IKLockError(
                f"The IK of '{bone}' on '{rig.name}' aims at '{target.name}', which is linked or "
                "another armature. Make it local, or lock that armature's bone"
            )
        return Plan(cls, replace(request, target=target))

    @classmethod
    def pivot_for(cls, rig: Object, plan: Plan) -> Pivot:
        pivot = find_pivot(rig, plan.request)
        return pivot if pivot is plan.request.pivot else on_target(rig, plan.request, pivot)

    @classmethod
    def capture(cls, plan: Plan, poses: Poses) -> Capture:
        request, target = plan.request, plan.request.target
        assert target is not None
        as_shown = request.as_shown and scenes.is_on_show(target)
        world = parent_matrix(Node(target), request.frame, as_shown=as_shown)
        world = fk.shifted(world, plan.pivot.point) if plan.pivot else world
        matrices = unscaled(world[None] if request.path is None else request.path)
        size = request.size or target.empty_display_size * SIZE_PER_BONE_LENGTH
        return Capture(matrices, size, poses.holder(request))

    @property
    def goal(self) -> Object | None:
        return target_of(self)

    def led_limb(self, skeleton: Skeleton) -> Limb | None:
        return next((x for x in skeleton.limbs if self.bone in (*x.chain, x.toe)), None)

    def misses(self, played: PoseSamples, skeleton: Skeleton) -> Iterator[Trouble]:
        """The IK target holds whatever happens; the limb falls short once it is straight."""
        if (limb := self.led_limb(skeleton)) and self.goal and edit.weight_of(self) == 1:
            (hip, knee, end), world = limb.places(played.world), played.objects[self.goal]
            length = rotations.length(knee - hip) + rotations.length(end - knee)
            gap = rotations.length(world[:, :3, 3] - end)
            is_straight = rotations.length(end - hip) > STRAIGHT * length
            short = is_straight & (gap > IK_TOLERANCE * length)
            yield from shortfall(self, played.frames, gap, short)
            yield from slips(self, limb, world[~short], played.at(~short), length.max())

    def side_effects(self, stack: Iterable[Lock], skeleton: Skeleton) -> Iterator[Trouble]:
        yield from super().side_effects(stack, skeleton)
        for limb in skeleton.limbs if self.spans and (target := self.goal) else ():
            if limb.end != self.bone and ik_target(self.rig, limb.lower) == target:
                text = (
                    f"'{limb.end}' aims at the same object as '{self.bone}', and moves too. "
                    "Give each limb a target of its own"
                )
                yield Trouble(self, "OFF", ranges.whole_frames(self.spans), text)


def as_switched(rig: Object, request: LockRequest) -> LockRequest:
    """Where a limb's IK is switched in the clip, the lock's frame decides, and not the playhead."""
    if request.mode == "DIRECT" or request.turns or request.target:
        return request
    bone = request.bone
    limbs = [limb for limb in recognise(rig).limbs if limb.end == bone != limb.control]
    setting = setting_for(rig, limbs, bone)
    if setting is None:
        return replace(request, target=driving_object(rig, bone))
    if setting.share(rig, [request.frame])[0] > 0.5:
        return replace(request, turns=limb_ending_at(rig, bone, force=True))
    if limbs[0].control:
        raise DrivenBoneError(bone, limbs[0].control, rig.name)
    return replace(request, target=ik_target(rig, bone))
