"""A move and a turn that Auto Lock adds to a bone's own keys: of the hips, a root or a toe.

Its goal is the bone's rest pose with that added, so its empty stands where the bone rests.
"""

from dataclasses import replace

from bpy.types import Object

from ...blender.bones import constraints_of, rest_bones
from ...blender.tags import is_ours
from ...blender.typed import as_copy, present
from ...motion import rotations
from ..capture import SIZE_PER_BONE_LENGTH, Capture, Poses
from ..record import Record
from ..request import LockRequest
from ..store import Store
from .base import Kind, Plan
from .bone import BoneLock


class OffsetLock(Kind):
    NAME, CAN_PULL = "offset", False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        return replace(BoneLock.plan(store, request), kind=cls) if request.is_offset else None

    @classmethod
    def capture(cls, plan: Plan, poses: Poses) -> Capture:
        request, world = plan.request, poses.world(plan.request, "")
        length = rest_bones(poses.rig)[request.bone].length * float(rotations.length(world[:3, 1]))
        size = min(length, poses.longest) * SIZE_PER_BONE_LENGTH
        return Capture(present(request.path), size, world)

    @classmethod
    def adjust(cls, rig: Object, record: Record, name: str) -> None:
        stack = constraints_of(rig, record.bone)
        if name == record.location:
            as_copy(stack[name]).use_offset, stack[name].owner_space = True, "POSE"
        else:
            as_copy(stack[name]).mix_mode, stack[name].owner_space = "AFTER", "LOCAL"
        # It is part of the animation that other locks hold, and that a pull starts from.
        stack.move(stack.find(name), next(at for at, each in enumerate(stack) if is_ours(each)))
