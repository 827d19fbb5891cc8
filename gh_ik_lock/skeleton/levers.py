"""The bones by which a limb can bring the body along: its clavicle, the spine and the hips."""

from collections.abc import Container
from itertools import chain, pairwise, takewhile

from bpy.types import CopyRotationConstraint, Object

from ..blender import tags
from ..blender.bones import pose_bones, rest_bones
from .model import Limb, Skeleton
from .naming import Role, hint
from .ties import (
    FOLLOWING,
    SAME_JOINT,
    SPACES,
    carriers,
    controls_among,
    copies_of,
    each_turner,
    is_at,
    is_posable,
    steps_above,
)


def can_be_turned(rig: Object, bone: str) -> bool:
    """Whether it is the animator's to pose, so that a bake can key it."""
    own, name = pose_bones(rig)[bone], hint(bone)
    is_mechanism = bool(own.children) and name.is_internal and _has_controls(rig)
    return is_posable(own) and not is_mechanism and "tweak" not in name.words


def _has_controls(rig: Object) -> bool:
    """A control rig that was exported to a game keeps its names, and loses what moved them."""
    everyone = (each for bone in pose_bones(rig) for each in bone.constraints)
    return any(not tags.is_ours(each) for each in everyone)


def turning_line(rig: Object, bone: str, hips: str | None) -> list[str]:
    """The bones below the hips that an animator can turn to move this one, nearest first."""
    steps = takewhile(lambda step: step[0] != hips, steps_above(rig, bone))
    return [name for name, is_aim in steps if not is_aim and can_be_turned(rig, name)]


def levers_of(rig: Object, skeleton: Skeleton, upper: str) -> tuple[list[str], str]:
    """For the limb that starts at `upper`: the spine's bones from the hips up, and its clavicle."""
    own, turnable = _same_root(rig, skeleton, upper), turning_line(rig, upper, skeleton.hips)
    shared = {x for limb in skeleton.limbs if limb != own for x in carriers(rig, limb.upper)}
    spine = [bone for bone in turnable if bone in skeleton.spine and (bone in shared or not shared)]
    is_high = not set(carriers(rig, upper)).isdisjoint(skeleton.spine)
    is_high = is_high or (own is not None and own.kind == "ARM")
    collars = [bone for bone in turnable if is_high and bone not in shared and bone not in spine]
    # A control at the limb's own joint turns only the limb.
    near = (x for x in collars if _gap(rig, x, upper) < SAME_JOINT * _length(rig, upper, own))
    controls = {x for x in near if pose_bones(rig)[x].custom_shape}
    apart = [x for x in collars if x not in controls]
    return spine[::-1], next(reversed(controls_among(rig, apart)), "")


def _same_root(rig: Object, skeleton: Skeleton, upper: str) -> Limb | None:
    """A control rig has several chains for one limb."""

    def gap(limb: Limb) -> float:
        return _gap(rig, limb.upper, upper)

    nearest = min(skeleton.limbs, key=lambda limb: (limb.upper != upper, gap(limb)), default=None)
    return nearest if nearest and gap(nearest) < 0.05 * _length(rig, upper, nearest) else None


def _gap(rig: Object, bone: str, other: str) -> float:
    return float((rest_bones(rig)[bone].head_local - rest_bones(rig)[other].head_local).length)


def _length(rig: Object, upper: str, limb: Limb | None) -> float:
    """A glTF import can make a bone a hundred times as long as the way to its next joint."""
    own = rest_bones(rig)[upper].length
    return min(own, _gap(rig, limb.upper, limb.lower)) if limb else own


def neck_of(rig: Object, skeleton: Skeleton) -> list[str]:
    """The bones that turn the head, from the chest up to the head itself."""
    named = [x.name for x in pose_bones(rig) if hint(x.name).role is Role.HEAD]
    others = {"top", "end", "nub", "tip", "face", "ik", "look", "target"}
    free = [x for x in named if can_be_turned(rig, x) and hint(x).words.isdisjoint(others)]
    bones = pose_bones(rig)
    ties = (tie for x in named for tie in copies_of(bones[x]))
    copied = {other for tie, other in ties if tie.type != FOLLOWING[1] and other.name in free}
    # Of several controls at one joint, it is the one that the skeleton copies.
    free = [x for x in free if bones[x] in copied or not any(is_at(y, bones[x]) for y in copied)]
    lines = [[x for x in (*carriers(rig, bone)[::-1], bone) if x in free] for bone in free]
    lines = [line for line in lines if skeleton.hips in carriers(rig, line[0])]
    # What hangs from the head may be named after it too.
    heads = (line for line in lines if not hint(line[-1]).words.isdisjoint(("head", "頭")))
    found = min(heads, key=len, default=max(lines, key=len, default=[]))
    return [bone for bone in found if bone not in skeleton.spine]


def turned_by(rig: Object, bone: str, moved: Container[str]) -> list[tuple[str, float]]:
    """The moved bones whose turns this one takes on, each by its share over those before it.

    The empty name stands for the armature. A control rig's head may follow the chest only in part.
    """
    found, bones = list[tuple[str, float]](), pose_bones(rig)
    for below, name in pairwise(chain([bone], each_turner(rig, bone), [""])):
        if not bones[below].bone.use_inherit_rotation:
            name = ""
        if not name or name in moved:
            return [(name, 1.0), *found[::-1]]
        turns = (
            x for x in reversed(bones[name].constraints) if isinstance(x, CopyRotationConstraint)
        )
        for each in (x for x in turns if x.enabled and x.mix_mode == "REPLACE"):
            if each.target == rig and each.target_space in SPACES and each.subtarget in bones:
                line = (each.subtarget, *carriers(rig, each.subtarget))
                found.append((next((x for x in line if x in moved), ""), each.influence))
    return []
