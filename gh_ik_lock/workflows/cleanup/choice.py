"""Which limbs to plant, and which bone holds each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import IKLockError
from ...skeleton import Limb, Skeleton, driving_control, limb_ending_at


@dataclass(frozen=True)
class HeldLimb:
    #: The bone that takes the locks: an FK limb's end, or a control.
    bone: str
    #: Whose joints are measured; None for a free bone.
    limb: Limb | None
    #: Whether the limb's own bones are turned, rather than left to the rig's IK.
    is_fk: bool
    is_chosen: bool = True

    @property
    def is_leg(self) -> bool:
        return self.limb is not None and self.limb.kind == "LEG"

    @property
    def keyed_bones(self) -> tuple[str, ...]:
        return (
            (self.limb.upper, self.limb.lower, self.bone)
            if self.limb and self.is_fk
            else (self.bone,)
        )

    @property
    def sampled_bones(self) -> list[str]:
        limb = self.limb
        return (
            [self.bone, *(name for name in (*limb.chain, limb.toe) if name)]
            if limb
            else [self.bone]
        )


def limb_ends_among(rig: Any, skeleton: Skeleton, selected: Collection[str]) -> list[str]:
    """The hands and feet in a selection. None if it takes in the whole body, as after an import."""
    if skeleton.hips in selected and len(selected) > 2 * len(skeleton.limbs) + 1:
        return []
    if not skeleton.limbs:
        return list(selected) if len(selected) < len(rig.pose.bones) else []
    return [name for name in selected if _limb_of(rig, skeleton, name)]


def choose(rig: Any, skeleton: Skeleton, bones: Sequence[str] | None) -> list[HeldLimb]:
    """The limbs of these bones, else the legs. Legs that are not chosen come along as witnesses."""
    if not bones and not skeleton.legs:
        raise IKLockError(
            f"No legs were found on '{rig.name}'. Choose its feet yourself, "
            "or mark its legs in the Skeleton panel"
        )
    chosen: dict[str, HeldLimb] = {}
    for name in bones or [leg.end for leg in skeleton.legs]:
        if not isinstance(name, str) or name not in rig.pose.bones:
            raise IKLockError(f"'{rig.name}' has no bone {name!r}. Check the bone's name")
        held = _held_limb(rig, name, _limb_of(rig, skeleton, name))
        _require_movable(rig, held)
        chosen[held.bone] = held
    legs = (_held_limb(rig, leg.end, leg) for leg in skeleton.legs) if bones else ()
    others = [leg for leg in legs if leg.bone not in chosen and leg.bone in rig.pose.bones]
    return [*chosen.values(), *(replace(leg, is_chosen=False) for leg in others)]


def _limb_of(rig: Any, skeleton: Skeleton, name: str) -> Limb | None:
    listed = (limb for limb in skeleton.limbs if name in (limb.end, limb.toe, limb.control))
    return next(listed, None) or limb_ending_at(rig, name)


def _held_limb(rig: Any, name: str, limb: Limb | None) -> HeldLimb:
    end = limb.end if limb else name
    bone = driving_control(rig, end) or end
    fk_limb = limb_ending_at(rig, bone) if limb else None
    return HeldLimb(bone, fk_limb or limb, is_fk=fk_limb is not None)


def _require_movable(rig: Any, held: HeldLimb) -> None:
    if held.bone not in rig.pose.bones:
        raise IKLockError(
            f"The object '{held.bone}' drives this limb's IK, and only bones can be locked. "
            "Bake the limb's motion to keys first"
        )
    if not held.is_fk and rig.pose.bones[held.bone].bone.use_connect:
        raise IKLockError(
            f"'{held.bone}' is neither the end of a limb nor free to move. "
            "Choose a hand, a foot or an IK control"
        )
