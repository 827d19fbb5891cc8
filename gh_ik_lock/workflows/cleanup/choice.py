"""Which limbs to plant, and what holds each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ...blender.bones import pose_bones, rest_bones
from ...errors import IKLockError
from ...motion.rotations import Array
from ...skeleton import (
    Limb,
    Skeleton,
    driving_control,
    driving_object,
    limb_ending_at,
    limb_handles,
    setting_for,
)
from ...skeleton.controls import ik_target
from ...skeleton.toes import OFF, toe_handle


@dataclass(frozen=True)
class Handle:
    """What takes a limb's locks: an FK limb's end, a control, or the object that its IK aims at."""

    bone: str
    #: The limb whose own bones are turned; None where the rig's IK does that.
    turns: Limb | None = None
    target: Object | None = None
    #: On a limb that switches between IK and FK: the frames on which this has a part.
    is_on: Array | None = None

    @property
    def keyed_bones(self) -> tuple[str, ...]:
        limb = self.turns
        return tuple(dict.fromkeys((limb.upper, limb.lower, self.bone))) if limb else (self.bone,)


@dataclass(frozen=True)
class HeldLimb:
    handles: tuple[Handle, ...]
    #: Whose joints are measured; None for a free bone.
    limb: Limb | None
    is_chosen: bool = True
    #: The bone that bends its toe.
    toe: str | None = None
    #: It stands for the limb's knee, which the locks on its foot and the hips hold.
    is_knee: bool = False
    needs_floor: bool = False

    @property
    def bone(self) -> str:
        return self.limb.lower if self.limb and self.is_knee else self.handles[0].bone

    @property
    def is_turned(self) -> bool:
        """Whether our own solver bends it, and not the rig's IK."""
        return any(handle.turns for handle in self.handles)

    @property
    def is_leg(self) -> bool:
        return self.limb is not None and self.limb.kind == "LEG" and not self.is_knee

    @property
    def keyed_bones(self) -> list[str]:
        return [bone for handle in self.handles for bone in handle.keyed_bones]

    @property
    def sampled_bones(self) -> list[str]:
        joints = (*self.limb.chain, self.limb.toe, self.toe) if self.limb else ()
        return [*self.keyed_bones, *filter(None, joints)]


def limb_ends_among(rig: Object, skeleton: Skeleton, selected: Collection[str]) -> list[str]:
    """The hands and feet in a selection. None if it takes in the whole body, as after an import."""
    if skeleton.hips in selected and len(selected) > 2 * len(skeleton.limbs) + 1:
        return []
    if not skeleton.limbs:
        return list(selected) if len(selected) < len(pose_bones(rig)) else []
    return [x for x in selected if _limb_of(rig, skeleton, x) or _leg_of_knee(skeleton, x)]


def choose(
    rig: Object,
    skeleton: Skeleton,
    bones: Sequence[str] | None,
    frames: range,
    hands_and_knees: bool,
) -> list[HeldLimb]:
    """The limbs of these bones, else the legs. Legs that are not chosen come along as witnesses."""
    if not bones and not skeleton.legs:
        raise IKLockError(
            f"No legs were found on '{rig.name}'. Choose its feet yourself, "
            "or mark its legs in the Skeleton panel"
        )
    chosen: dict[str, HeldLimb] = {}
    kneeling = []
    for name in bones or [leg.end for leg in skeleton.legs]:
        if not isinstance(name, str) or name not in pose_bones(rig):
            raise IKLockError(f"'{rig.name}' has no bone {name!r}. Check the bone's name")
        leg = _leg_of_knee(skeleton, name)
        held = _held_limb(rig, name, leg or _limb_of(rig, skeleton, name), frames)
        _require_movable(rig, held.handles[0])
        chosen[held.bone] = held
        kneeling += [held.bone] if leg or (hands_and_knees and held.is_leg) else []
    for arm in (limb for limb in skeleton.limbs if hands_and_knees and limb.kind != "LEG"):
        held = _held_limb(rig, arm.end, arm, frames)
        chosen.setdefault(held.bone, replace(held, needs_floor=True))
    knees = [
        HeldLimb((), chosen[bone].limb, is_knee=True, needs_floor=True)
        for bone in dict.fromkeys(kneeling)
    ]
    legs = (_held_limb(rig, leg.end, leg, frames) for leg in skeleton.legs) if bones else ()
    others = [replace(leg, is_chosen=False) for leg in legs if leg.bone not in chosen]
    return [*chosen.values(), *others, *knees]


def _leg_of_knee(skeleton: Skeleton, name: str) -> Limb | None:
    return next((leg for leg in skeleton.legs if name == leg.lower != leg.end), None)


def _limb_of(rig: Object, skeleton: Skeleton, name: str) -> Limb | None:
    for limb in skeleton.limbs:
        if name in (limb.end, limb.toe, limb.control) or name in dict(limb_handles(rig, limb)):
            return limb
    return limb_ending_at(rig, name)


def _held_limb(rig: Object, name: str, limb: Limb | None, frames: range) -> HeldLimb:
    end = limb.end if limb else name
    handles = _switched_handles(rig, limb, frames) if limb else []
    if not handles and (target := driving_object(rig, end)):
        handles = [Handle(end, target=target)]
    if not handles:
        bone = driving_control(rig, end) or end
        handles = [Handle(bone, limb_ending_at(rig, bone) if limb else None)]
    limb = (len(handles) == 1 and handles[0].turns) or limb
    if limb and limb.toe == f"{limb.end}_end":
        limb = replace(limb, toe=None)  # It only marks the foot's tail in an FBX file.
    toe = toe_handle(rig, limb) if limb and len(handles) == 1 else None
    return HeldLimb(tuple(handles), limb, toe=toe)


def _switched_handles(rig: Object, limb: Limb, frames: range) -> list[Handle]:
    """Of a limb with both IK and FK: whichever are switched on at some time."""
    bones = [bone for bone, _ in limb_handles(rig, limb)]
    target = ik_target(rig, limb.lower)
    handles = []
    for bone in bones if len(bones) > 1 or target else ():
        setting = setting_for(rig, [limb], bone)
        share = setting.share(rig, frames) if setting else np.zeros(len(frames))
        if setting and target and (share < 1 - OFF).any():
            handles.append(Handle(bone, target=target, is_on=share < 1 - OFF))
        if (share > OFF).any():
            is_fk = bone != limb.control
            turns = limb_ending_at(rig, bone, force=bone == limb.end) if is_fk else None
            handles.append(Handle(bone, turns, is_on=share > OFF))
    return handles


def _require_movable(rig: Object, handle: Handle) -> None:
    if not (handle.turns or handle.target) and rest_bones(rig)[handle.bone].use_connect:
        raise IKLockError(
            f"'{handle.bone}' of '{rig.name}' is neither the end of a limb nor free to move. "
            "Choose a hand, a foot or an IK control"
        )
