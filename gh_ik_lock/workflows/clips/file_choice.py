"""Which armature and which clip of a file to clean."""

import bpy
from bpy.types import Object

from ...blender import layers, scenes
from ...blender.bones import rest_bones
from ...errors import IKLockError
from ...formats.document import Document, Take
from ...formats.files import listed
from ...skeleton import recognise


def chosen_armature(document: Document, name: str | None) -> Object:
    """The one that is asked for, or the only one that is animated and has legs."""
    rigs: list[Object] = [o for o in scenes.current_scene().objects if o.type == "ARMATURE"]
    if not rigs:
        for scene in bpy.data.scenes:
            if any(each.type == "ARMATURE" for each in scene.objects):
                raise IKLockError(
                    f"The open scene has no armature. Save the file with '{scene.name}' open"
                )
        raise IKLockError("The file has no armature. Export it with its skeleton")
    if name is not None:
        # A file without a node above the skeleton has no name for it but its topmost joint's.
        found = [rig for rig in rigs if rig.name == name] or [
            rig for rig in rigs if any(x.name == name and not x.parent for x in rest_bones(rig))
        ]
        if found:
            return found[0]
        known = listed([rig.name for rig in rigs])
        raise IKLockError(f"There is no armature '{name}'. Use --armature with one of: {known}")
    for is_likely in (lambda rig: _is_animated(document, rig), lambda rig: recognise(rig).legs):
        rigs = list(filter(is_likely, rigs)) or rigs
    if len(rigs) > 1:
        known = listed([rig.name for rig in rigs])
        raise IKLockError(f"The file has several armatures. Use --armature with one of: {known}")
    return rigs[0]


def _is_animated(document: Document, rig: Object) -> bool:
    return bool(layers.playing(rig) if document.is_blend else document.takes_of(rig))


def chosen_take(document: Document, rig: Object, takes: dict[str, Take], wanted: str | None) -> str:
    """The clip that is asked for, or the one that plays; empty where no action holds the motion."""
    if wanted is not None:
        # Blender's FBX exporter puts the object's name before that of the action.
        fits = [
            x for x in takes if wanted in (takes[x].clips[rig].action.name, x.partition("|")[2])
        ]
        if wanted in takes or fits:
            return (
                wanted if wanted in takes else min(fits, key=lambda x: not x.startswith(rig.name))
            )
        problem = f"'{rig.name}' has no action '{wanted}'"
    else:
        playing = (name for name, take in takes.items() if document.plays_as_saved(rig, take))
        name = next(playing if document.is_blend else iter(takes), "")
        if name or not takes or layers.playing(rig):
            return name
        problem = f"'{rig.name}' has no action assigned"
    raise IKLockError(f"{problem}. Use --action with one of: {listed(list(takes))}")
