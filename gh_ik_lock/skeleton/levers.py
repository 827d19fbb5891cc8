"""The bones by which a limb can bring the body along: its clavicle, the spine and the hips."""

from typing import Any

from ..blender import tags
from .model import Limb, Skeleton
from .naming import hint

SPACES = ("WORLD", "POSE")


def carriers(rig: Any, bone: str) -> list[str]:
    """The bones that take this one along, nearest first: parents, or what constraints put there."""
    line: list[str] = []
    above = rig.pose.bones[bone].parent
    while above and above.name not in line:
        line.append(above.name)
        above = _leader(rig, above) or above.parent
    return line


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
