"""The user's corrections of the map, which are kept on the character."""

import json
from collections.abc import Mapping

from bpy.types import Object

from ... import names
from ...blender.bones import rest_bones
from ...retarget.pairing import links
from .cast import Cast

#: {target's bone: source's bone}. An empty source leaves the bone as it rests.
BoneMap = Mapping[str, str | None]


def stored(target: Object) -> dict[str, list[str]]:
    """For each bone, what was chosen for it on sources of any kind, the latest first."""
    try:
        found = json.loads(target.get(names.BONE_MAP_TAG, "{}"))
        return {bone: [str(each) for each in chosen] for bone, chosen in found.items()}
    except (ValueError, TypeError, AttributeError):
        return {}


def corrections(target: Object, source_bones: set[str]) -> dict[str, str]:
    """Those that fit a source with these bones."""
    own = ((bone, chosen) for bone, chosen in stored(target).items() if bone in rest_bones(target))
    fitting = ((bone, [x for x in chosen if not x or x in source_bones]) for bone, chosen in own)
    return {bone: chosen[0] for bone, chosen in fitting if chosen}


def correct(target: Object, source: Object, bone: str, chosen: str | None) -> None:
    """None goes back to what is recognised. What was chosen for unlike sources is kept."""
    found = stored(target)
    others = [x for x in found.pop(bone, ()) if x and x not in rest_bones(source)]
    if own := ([] if chosen is None else [chosen]) + others:
        found[bone] = own
    target.pop(names.BONE_MAP_TAG, None)
    if found:
        target[names.BONE_MAP_TAG] = json.dumps(found)


def bone_map(source: Object, target: Object) -> dict[str, str]:
    """{target's bone: source's bone} as a retarget would use it; empty where a bone has none."""
    own = corrections(target, set(rest_bones(source).keys()))
    pairs = (source, set(own.values())), (target, set(own))
    source_build, build = (Cast(rig, also, with_skin=False).build for rig, also in pairs)
    found = links(source_build, build, own)
    shown = {
        bone: source_build.bones[found[number].nearest] if number in found else ""
        for number, bone in enumerate(build.bones)
        if bone and (number in found or number in build.named or bone in own)
    }
    # In the armature's own order, which keeps each limb together.
    return {bone.name: shown[bone.name] for bone in rest_bones(target) if bone.name in shown}
