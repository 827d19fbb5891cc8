"""The bones by which a limb can bring the body along: its clavicle, the spine and the hips."""

from collections.abc import Container, Iterator
from itertools import chain, pairwise
from typing import Any

from bpy.types import CopyRotationConstraint, Object

from ..blender import tags
from ..blender.bones import pose_bones
from .controls import POSING_BEND
from .model import Limb, Skeleton
from .naming import Role, hint

SPACES = ("WORLD", "POSE")


def carriers(rig: Any, bone: str) -> list[str]:
    """The bones that take this one along, nearest first: parents, or what constraints put there."""
    return list(each_carrier(rig, bone))


def each_carrier(rig: Any, bone: str) -> Iterator[str]:
    """The same, for a caller that needs only the nearest few."""
    seen, above = set(), rig.pose.bones[bone].parent
    while above and above.name not in seen:
        seen.add(above.name)
        yield above.name
        above = _leader(rig, above) or above.parent


def carrier_of(rig: Object, bone: str) -> str:
    """What a constraint has this bone go with, or else its parent. Empty if it has neither."""
    own = pose_bones(rig)[bone]
    above = _leader(rig, own) or own.parent
    return str(above.name) if above else ""


def _leader(rig: Any, bone: Any) -> Any:
    for each in reversed(bone.constraints):
        if not each.enabled or each.influence < 0.5 or tags.is_ours(each):
            continue
        target = (
            max(each.targets, key=lambda x: x.weight, default=None)
            if each.type == "ARMATURE"
            else None
        )
        copies = each.type in ("COPY_TRANSFORMS", "COPY_LOCATION") and each.target_space in SPACES
        if each.type == "CHILD_OF" or (copies and each.influence > 0.99):
            target = each
        if target and target.target == rig and getattr(target, "weight", 1):
            return rig.pose.bones.get(target.subtarget)
    return None


def can_be_turned(rig: Any, bone: str) -> bool:
    """Whether it is the animator's to pose, so that a bake can key it."""
    own = (x for x in rig.pose.bones[bone].constraints if x.enabled)
    own = (x for x in own if not x.name.startswith(POSING_BEND))
    is_free = all(tags.is_ours(x) or x.type.startswith("LIMIT") for x in own)
    name = hint(bone)
    is_mechanism = bool(rig.pose.bones[bone].children) and name.is_internal and _has_controls(rig)
    return is_free and not is_mechanism and "tweak" not in name.words


def _has_controls(rig: Any) -> bool:
    """A control rig that was exported to a game keeps its names, and loses what moved them."""
    everyone = (each for bone in rig.pose.bones for each in bone.constraints)
    return any(not tags.is_ours(each) for each in everyone)


def levers_of(rig: Any, skeleton: Skeleton, upper: str) -> tuple[list[str], str]:
    """For the limb that starts at `upper`: the spine's bones from the hips up, and its clavicle."""
    line = carriers(rig, upper)
    line = line[: line.index(skeleton.hips)] if skeleton.hips in line else line
    own = _same_root(rig, skeleton, upper)
    shared = {x for limb in skeleton.limbs if limb != own for x in carriers(rig, limb.upper)}
    turnable = [bone for bone in line if can_be_turned(rig, bone)]
    spine = [bone for bone in turnable if bone in skeleton.spine and (bone in shared or not shared)]
    is_high = not set(line).isdisjoint(skeleton.spine) or (own is not None and own.kind == "ARM")
    collars = [bone for bone in turnable if is_high and bone not in shared and bone not in spine]
    return spine[::-1], collars[-1] if collars else ""


def _same_root(rig: Any, skeleton: Skeleton, upper: str) -> Limb | None:
    """A control rig has several chains for one limb."""
    bones = rig.data.bones

    def gap(limb: Limb) -> float:
        return float((bones[limb.upper].head_local - bones[upper].head_local).length)

    nearest = min(skeleton.limbs, key=lambda limb: (limb.upper != upper, gap(limb)), default=None)
    return nearest if nearest and gap(nearest) < 0.05 * bones[upper].length else None


def neck_of(rig: Object, skeleton: Skeleton) -> list[str]:
    """The bones that turn the head, from the chest up to the head itself."""
    named = [x.name for x in pose_bones(rig) if hint(x.name).role is Role.HEAD]
    others = {"top", "end", "nub", "tip", "face", "ik", "look", "target"}
    free = [x for x in named if can_be_turned(rig, x) and hint(x).words.isdisjoint(others)]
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
    for below, name in pairwise(chain([bone], each_carrier(rig, bone), [""])):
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
