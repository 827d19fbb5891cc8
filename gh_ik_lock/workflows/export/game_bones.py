"""Which of a rig's bones a game gets, and what they hang from there."""

from collections.abc import Collection

from bpy.types import Bone, Object

from ...blender import tags
from ...blender.bones import pose_bones, rest_bones, with_ancestors
from ...skeleton import recognise
from ...skeleton.naming import Role, hint
from ...skeleton.root import find_root

CONTROL_WORDS = frozenset({"control", "ctrl", "ctl", "fk", "tweak"})
#: Under these, Unreal's skeleton has bones that the game reads, though they move no skin.
UNREALS_TARGETS = ("ik_foot_root", "ik_hand_root")


def game_root(rig: Object) -> str:
    """Empty if the armature object is the root."""
    skeleton = recognise(rig)
    tops = (with_ancestors(rig, [leg.upper])[:-2][:1] for leg in skeleton.legs[:1])
    # One that carries some skin, or that the hips are connected to, is still a game's root.
    named = (bone for top in tops for bone in top if hint(bone).role is Role.ROOT)
    found = find_root(rig, skeleton) or ""
    # Our posing controls take the rig's own root along.
    return next(named, found) if not found or tags.role_of(rest_bones(rig)[found]) else found


def game_parents(
    rig: Object, root: str, weighted: Collection[str], laden: Collection[str]
) -> dict[str, str]:
    """For each bone that stays, but for the root. `laden` are those that an object hangs from."""
    bones, controls = rest_bones(rig), _controls(rig, weighted) - {*laden}
    above = set(with_ancestors(rig, [root] if root else [])) - {*weighted, *laden}
    kept = [x for x in bones if x.name not in {*controls, *above, root}]
    stays, parents = {bone.name for bone in kept}, dict[str, str]()

    def is_under(bone: str, other: str) -> bool:
        while bone != other and bone in parents:
            bone = parents[bone]
        return bone == other

    for bone in kept:
        # A control rig's skin bones hang from the mechanism, which has a twin of each of them.
        options = (
            each.name
            for above in bone.parent_recursive
            for each in ([above] if above.name in {*stays, root} else kept)
            if _is_twin(each, above)
        )
        parents[bone.name] = next((x for x in options if not is_under(x, bone.name)), root)
    return parents


def _is_twin(one: Bone, other: Bone) -> bool:
    way = (other.tail_local - other.head_local).normalized()
    is_there = (one.head_local - other.head_local).length <= 1e-3 * other.length
    return is_there and (one.tail_local - one.head_local).dot(way) > 0.999 * one.length


def _controls(rig: Object, weighted: Collection[str]) -> set[str]:
    """An imported file marks every bone as deforming, so the skin and the names count too."""
    bones, skeleton = rest_bones(rig), recognise(rig)
    skin = {name for name in weighted if bones[name].use_deform}
    limbs = {name for limb in skeleton.limbs for name in limb.chain}
    has_layer = 2 * sum("def" in hint(name).words for name in skin) > len(skin)
    ours = {bone.name for bone in bones if tags.role_of(bone)}
    rigging = {
        name
        for bone in pose_bones(rig)
        for each in bone.constraints
        if not (tags.is_ours(each) or getattr(each, "subtarget", "") in ours)
        for name in (bone.name, getattr(each, "subtarget", ""), getattr(each, "pole_subtarget", ""))
    }

    def is_control(bone: Bone) -> bool:
        own = hint(bone.name)
        if bone.name in skin or any(
            x.name in UNREALS_TARGETS for x in (bone, *bone.parent_recursive)
        ):
            return False
        if bone.name in ours or (has_layer and "def" not in own.words):
            return True
        is_named = own.is_ik or own.is_mechanism or bool(own.words & CONTROL_WORDS)
        if bone.use_deform:
            return is_named and (bool(skin) or bone.name not in limbs)
        if bone.name in {skeleton.hips, *limbs} and any(x.use_deform for x in bone.children):
            return is_named or own.is_internal
        # What is left is a socket or the end of a chain, unless it takes part in the rigging.
        has_shape = pose_bones(rig)[bone.name].custom_shape is not None
        return is_named or own.is_internal or has_shape or bone.name in rigging

    return {bone.name for bone in bones if is_control(bone)}
