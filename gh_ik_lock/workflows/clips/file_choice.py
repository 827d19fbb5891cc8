"""Which armature and which clips of a file to clean."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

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


def playing_take(document: Document, rig: Object, takes: dict[str, Take]) -> str:
    """The one that plays, or a file's first; empty where no action holds the motion."""
    playing = (name for name, take in takes.items() if document.plays_as_saved(rig, take))
    name = next(playing if document.is_blend else iter(takes), "")
    if name or not takes or layers.playing(rig):
        return name
    raise IKLockError(
        f"'{rig.name}' has no action assigned. Use --action with one of: {listed(list(takes))}"
    )


def matching(document: Document, rig: Object, takes: dict[str, Take], pattern: str) -> list[str]:
    """The clip of that name, or else those that fit it as a shell's pattern.

    Blender's FBX exporter puts the object's name before that of the action, and a file's only clip
    is often known by the file's name.
    """
    if pattern in takes:
        return [pattern]
    also = [document.path.stem] * (len(takes) == 1)
    titles = {
        name: [name, take.clips[rig].action.name, name.partition("|")[2] or name, *also]
        for name, take in takes.items()
    }
    if named := [name for name in takes if pattern in titles[name]]:
        return [min(named, key=lambda name: not name.startswith(rig.name))]
    # Else 'Walk*' would fit every clip of an object called Walker.
    short = [name for name in takes if fnmatchcase(name.partition("|")[2] or name, pattern)]
    return short or [name for name in takes if any(fnmatchcase(x, pattern) for x in titles[name])]


def chosen_takes(
    document: Document, rig: Object, actions: Sequence[str], skips: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Those that are asked for, or all, less those to skip. And the patterns that fit none."""
    takes = document.takes_of(rig)
    found = {each: matching(document, rig, takes, each) for each in (*actions, *skips)}
    wanted = [name for each in actions for name in found[each]] if actions else takes
    left_out = {name for each in skips for name in found[each]}
    chosen = [name for name in dict.fromkeys(wanted) if name not in left_out]
    return chosen, [each for each in found if not found[each]]


def none_chosen(rig: Object, takes: Collection[str], unmatched: Sequence[str]) -> IKLockError:
    problem = (
        f"'{rig.name}' has no action {listed(list(unmatched))}"
        if unmatched
        else f"Every clip of '{rig.name}' that was asked for is skipped"
    )
    return IKLockError(f"{problem}. Use --action with one of: {listed(list(takes))}")


def unused(patterns: Sequence[str]) -> str:
    """Of a call with several inputs."""
    return f"No input has a clip {listed(list(patterns))}. Correct that --action or --skip"
