"""The bone that carries the whole figure over the ground."""

from bpy.types import Object, PoseBone

from ..blender.bones import parent_of, pose_bones, rest_head, with_ancestors
from ..blender.dependencies import bones_behind
from .joints import read_tree
from .model import Skeleton
from .naming import Role, hint
from .skin import Skin

TRAVEL_WORDS = frozenset({"traj", "trajectory", "motion", "reference"})


def find_root(rig: Object, skeleton: Skeleton) -> str | None:
    """Of the bones that move the hips and no skin: the lowest named so, or else the topmost."""
    if skeleton.hips is None:
        return None
    tree, skin = read_tree(rig), Skin(rig)
    line = with_ancestors(rig, [skeleton.hips])[:-1]
    # A control rig's hips may hang from its root by a constraint.
    tops = sorted(x for x in bones_behind(rig, [skeleton.hips]) if x and not parent_of(rig, x))
    possible = [
        name
        for name in dict.fromkeys([*tops, *line])
        if name != skeleton.hips
        and _is_free(pose_bones(rig)[name])
        and not (name in tree.joints and skin.is_on(tree.joints[name]))
    ]
    low = [name for name in possible if _is_low(rig, skeleton, name)]
    named = [
        x for x in low or possible if hint(x).role is Role.ROOT or hint(x).words & TRAVEL_WORDS
    ]
    # One that leaves free feet behind is the body's centre.
    feet = [bones_behind(rig, [leg.end]) for leg in skeleton.legs]
    return named[-1] if named else next((x for x in low if all(x in own for own in feet)), None)


def _is_free(bone: PoseBone) -> bool:
    is_tied = any(
        each.enabled and getattr(each, "target", each.type == "ARMATURE")
        for each in bone.constraints
    )
    is_joined = any(each.use_connect for each in (bone.bone, *bone.bone.children))
    return not (is_tied or is_joined or hint(bone.name).is_mechanism)


def _is_low(rig: Object, skeleton: Skeleton, name: str) -> bool:
    """Nearer to the feet than to the hips, at rest."""

    def height(bone: str) -> float:
        return float(rest_head(rig, bone) @ skeleton.up)

    hips = height(str(skeleton.hips))
    feet = min((height(leg.end) for leg in skeleton.legs), default=0.0)
    return height(name) <= (hips + feet) / 2
