"""The limb behind a knee or an elbow, whichever of a rig's parallel bones stands for it."""

from bpy.types import Object

from ..blender.bones import rest_bones
from .handles import limb_handles
from .model import Limb, Skeleton
from .naming import hint
from .recognition import limb_ending_at


def limb_bending_at(rig: Object, skeleton: Skeleton, bone: str) -> Limb | None:
    """On a control rig, the FK chain for its FK control, and else the limb that is on show."""
    bones = rest_bones(rig)
    for limb in skeleton.limbs:
        lower = bones[limb.lower]
        if limb.lower == limb.end and bone == limb.end:
            continue
        if bone == limb.lower:
            return limb
        gap = (bones[bone].head_local - lower.head_local).length
        is_twin = gap < 0.01 * lower.length and hint(bone).role is hint(limb.lower).role
        if limb.control and is_twin and "tweak" not in hint(bone).words:
            chains = (limb_ending_at(rig, name) for name, _ in limb_handles(rig, limb))
            return next((x for x in chains if x and x.lower == bone), limb)
    return None
