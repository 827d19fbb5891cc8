"""Which bones move the body, and whether the rig lets them."""

from dataclasses import dataclass

import numpy as np
from bpy.types import KinematicConstraint, Object, PoseBone

from ...blender import tags
from ...blender.bones import pose_bones, rest_bones, with_ancestors
from ...blender.dependencies import Dependencies, Node, is_idle
from ...errors import IKLockError
from ...locks.live.followers import followers_of
from ...locks.model import Lock
from ...skeleton import Skeleton, recognise
from .choice import HeldLimb


@dataclass(frozen=True)
class Mobility:
    #: The whole figure may be moved.
    may_move: bool
    #: The hips may also move on their own, against what does not hang from them.
    may_part: bool
    #: The bones that move the whole figure. None are needed where all of it hangs from the hips.
    roots: tuple[str, ...] = ()
    #: For the user, if the figure is moved.
    notes: tuple[str, ...] = ()


def mobility_of(
    rig: Object,
    skeleton: Skeleton,
    held_limbs: list[HeldLimb],
    locks: list[Lock],
    must_travel: bool,
    may_travel: bool,
) -> Mobility:
    """`locks` are those that stay."""
    obstacle = _obstacle(rig, skeleton.hips, locks)
    if obstacle and must_travel:
        raise IKLockError(f"The body of '{rig.name}' cannot be moved, because {obstacle}")
    held = {each.bone for each in held_limbs}
    # A free hand without locks would stay behind.
    has_loose_limbs = any(limb.is_free and limb.end not in held for limb in skeleton.limbs)
    # A foot that is left alone would be taken along.
    may_move = not obstacle and all(each.is_chosen for each in held_limbs)
    body = Mobility(may_move, may_move and not has_loose_limbs)
    if not may_move or not (must_travel or may_travel):
        return body
    notes = [
        f"'{each.name}' stays where it is while the body moves. Move it along, or bake its IK first"
        for each in _loose_targets(rig, held_limbs)
    ]
    if staying := [lock.name for lock in locks if lock.record.location]:
        notes.append(f"Your lock '{staying[0]}' stays where it is while the body moves")
    return Mobility(body.may_move, body.may_part, _roots(rig, skeleton, held), tuple(notes))


def body_bones(rig: Object) -> set[str | None]:
    """All that Auto Lock may have locked to move the body."""
    skeleton = recognise(rig)
    hands = {bone for x in skeleton.limbs if x.kind != "LEG" for bone in (x.end, x.control)}
    return {skeleton.hips, *(bone.name for bone in rest_bones(rig) if not bone.parent)} - hands


def refuse_own_mesh(rig: Object, terrain: Object) -> None:
    if any(node.block == rig for node in Dependencies().upstream([Node(terrain)])) or (
        terrain.find_armature() == rig
    ):
        raise IKLockError(
            f"The floor '{terrain.name}' moves with '{rig.name}'. Choose a mesh that stands still"
        )


def _obstacle(rig: Object, hips: str | None, locks: list[Lock]) -> str:
    if hips is None:
        return "its hips were not found. Mark them in the Skeleton panel"
    if any(lock.bone == hips for lock in locks):
        return f"'{hips}' has a lock of yours. Bake or remove it"
    if rest_bones(rig)[hips].use_connect:
        return (
            f"'{hips}' is connected. Mark the bone that moves it as the hips in the Skeleton panel"
        )
    if np.any(np.array(pose_bones(rig)[hips].lock_location)):
        return f"the location of '{hips}' is locked. Unlock it"
    return ""


def _roots(rig: Object, skeleton: Skeleton, held: set[str]) -> tuple[str, ...]:
    hips = str(skeleton.hips)
    ends = (bone for limb in skeleton.limbs for bone in (limb.end, limb.control, limb.pole) if bone)
    if all(hips in with_ancestors(rig, [bone]) for bone in ends):
        return ()
    # These get there by their own locks.
    carried = held | {bone for bone, _ in followers_of(rig, skeleton, hips)}
    return tuple(
        bone.name
        for bone in pose_bones(rig)
        if not bone.parent and bone.name not in carried and not _is_placed_by_constraint(bone)
    )


def _is_placed_by_constraint(bone: PoseBone) -> bool:
    own = (x for x in bone.constraints if not tags.is_ours(x))
    return any(getattr(x, "target", None) or x.type == "ARMATURE" for x in own if not is_idle(x))


def _loose_targets(rig: Object, held_limbs: list[HeldLimb]) -> list[Object]:
    """Objects that the rig's IK aims at, and that neither a lock nor one of its bones moves."""
    held = {handle.target for each in held_limbs for handle in each.handles}
    solvers = (
        x
        for bone in pose_bones(rig)
        for x in bone.constraints
        if isinstance(x, KinematicConstraint)
    )
    aimed_at = (target for x in solvers if not is_idle(x) for target in (x.target, x.pole_target))
    return [
        each
        for each in dict.fromkeys(aimed_at)
        if each
        and each != rig
        and each not in held
        and not (each.parent == rig and each.parent_bone)
    ]
