"""What a lock touches, and with which limb."""

from typing import NamedTuple

from bpy.types import Object

from ... import names
from ...blender.bones import has_bone
from ...blender.solid import meshes_of
from ...skeleton import Limb, Skeleton
from ...skeleton.pivots import limb_held_by
from ..live.props import holder_of
from ..model import Lock
from ..store import stores


class Touch(NamedTuple):
    lock: Lock
    limb: Limb
    #: A surface, or a prop.
    owner: Object


def surface_of(lock: Lock) -> Object | None:
    """The mesh that it rests on."""
    if lock.anchor:
        surface = lock.anchor.parent if lock.anchor.get(names.RESTS_TAG) else None
    else:
        holder = holder_of(lock) if lock.record.rests else None
        surface = holder.block if holder else None
    return surface if surface and surface.type == "MESH" else None


def limb_of(rig: Object, skeleton: Skeleton, bone: str) -> Limb | None:
    """The one whose hand or foot this bone is, controls, or is a digit of."""
    if not has_bone(rig, bone) or not bone:
        return None
    with_digit = (x for x in skeleton.limbs if any(bone in line for line in x.fingers))
    return limb_held_by(rig, skeleton, bone) or next(with_digit, None)


def carries_by(rig: Object) -> dict[str, Lock]:
    """The locks by which its bones carry props, by their keys and their families."""
    carries = (lock for each in stores() for lock in each.locks if lock.is_carry)
    own = [lock for lock in carries if (x := holder_of(lock)) and x.block == rig != lock.rig]
    return {key: lock for lock in own for key in (lock.record.family, lock.key)}


def touches(locks: list[Lock], skeleton: Skeleton) -> list[Touch]:
    """Of these locks of one rig, those that rest or grip with a hand or a foot."""
    found, rig = [], locks[0].rig
    carries = carries_by(rig) if any(lock.record.grips for lock in locks) else {}
    for lock in (each for each in locks if each.empty):
        bone, owner = lock.bone, surface_of(lock)
        if (carry := carries.get(lock.record.grips)) and (holder := holder_of(carry)):
            bone, owner = holder.bone, carry.rig if meshes_of(carry.rig) else None
        if owner and (limb := limb_of(rig, skeleton, bone)):
            found.append(Touch(lock, limb, owner))
    return found
