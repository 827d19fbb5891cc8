"""What poses each limb: its own bones, or the rig's IK. One that can be switched has both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bpy.types import Object

from ..blender.bones import pose_bones
from .controls import IKChain, chains_behind, ik_chains
from .handles import Setting, fk_twin, limb_handles, setting_for
from .levers import can_be_turned
from .model import Limb, Skeleton
from .ties import carriers, followed_bones


@dataclass(frozen=True)
class Drive:
    limb: Limb
    #: What gives it the limb, if anything switches that.
    switch: Setting | None = None
    #: The rig's own IK moves it: by this control and the bone that it aims at, or by this object.
    control: str = ""
    aim: str = ""
    target: Object | None = None
    #: What turns that IK about itself: its pole, and its first bone.
    pole: str = ""
    first: str = ""
    #: Where a bone above `first` already tracks the target: the bone that carries that one.
    tracks_from: str = ""
    #: What bends its toes.
    toe: str = ""
    #: The limb that has the skin, where that is another.
    shown: Limb | None = None

    @property
    def is_ik(self) -> bool:
        return bool(self.control or self.target)

    @property
    def bones(self) -> list[str]:
        own = (
            self.control,
            self.aim,
            self.pole,
            self.first,
            self.tracks_from,
            self.toe,
            self.limb.toe,
        )
        return [*self.limb.chain, *filter(None, own)]


def drives_of(rig: Object, skeleton: Skeleton) -> list[Drive]:
    chains = ik_chains(rig)
    return [
        replace(drive, toe=_toe(rig, limb, drive), tracks_from=_tracks_from(rig, drive.first))
        for limb in skeleton.limbs
        for drive in _drives(rig, limb, chains)
    ]


def _drives(rig: Object, limb: Limb, chains: list[IKChain]) -> Iterator[Drive]:
    behind = chains_behind(pose_bones(rig)[limb.lower], chains)
    handles = [name for name, _ in limb_handles(rig, limb, chains)]
    own = [x for x in chains if x.target and x.control == limb.control and x.control in handles]
    aiming = [x for x in behind if x.target_object and not x.is_muted]
    by_hand = [name for name in handles if name != limb.control]
    if own or aiming:
        chain = next((each for each in own if each.is_active), (own or aiming)[0])
        switch = setting_for(rig, [limb], chain.control if own else limb.end)
        # Where the limb's own bones take turns with the IK, they have the first bone.
        first = chain.bones[0] * (can_be_turned(rig, chain.bones[0]) and limb.end not in by_hand)
        pole = chain.pole or ""
        if own:
            yield Drive(limb, switch, chain.control, chain.target or "", None, pole, first)
        elif switch or chain.is_active:
            switch = switch and switch._replace(value=1 - switch.value)
            yield Drive(limb, switch, target=chain.target_object, pole=pole, first=first)
    for name in by_hand:
        turned = limb if name == limb.end else fk_twin(rig, limb, chains)
        switch = setting_for(rig, [limb], name) if behind else None
        if turned and (switch or all(can_be_turned(rig, x) for x in (turned.upper, turned.lower))):
            yield Drive(turned, switch, shown=None if turned is limb else limb)


def _tracks_from(rig: Object, first: str) -> str:
    above = pose_bones(rig)[first].parent if first else None
    tracks = above and any(each.type == "DAMPED_TRACK" for each in above.constraints)
    return above.parent.name if tracks and above and above.parent else ""


def _toe(rig: Object, limb: Limb, drive: Drive) -> str:
    """The toe itself, or the control that it copies and that goes with this foot."""
    if limb.toe is None:
        return ""
    copied = [bone.name for bone in followed_bones(pose_bones(rig)[limb.toe])]
    free = [name for name in (limb.toe, *copied) if can_be_turned(rig, name)]
    own = (name for name in free if (drive.control or drive.limb.end) in carriers(rig, name))
    return next(own, free[0] if len(free) == 1 else "")
