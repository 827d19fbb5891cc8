"""Clean one file: open it, hold its feet, and save the result."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...blender import layers, nla, scenes
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.terrain import object_named
from ...cleanup.settings import FLOORS
from ...errors import IKLockError
from ...formats import blend, bvh, fbx, files, gltf, operators
from ...formats.document import Cleaned, Document, Take, fingerprints, frame_range, play
from ...skeleton import recognise
from .. import upkeep
from ..locks.bake import bake
from . import AutoLockReport, auto_lock

FORMATS: dict[str, Any] = {".blend": blend, ".bvh": bvh, ".fbx": fbx, ".glb": gltf, ".gltf": gltf}
MOST_NAMES_LISTED = 20


@dataclass(frozen=True)
class CleanOptions:
    armature: str | None = None
    action: str | None = None
    bones: list[str] | None = None
    live: bool = False
    #: Keyword arguments for Auto Lock. A floor that is a name stands for that object.
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CleanResult:
    armature: str
    action: str
    report: AutoLockReport
    notes: list[str] = field(default_factory=list)


def clean_file(source: Path, target: Path, options: CleanOptions) -> CleanResult:
    """This replaces whatever file Blender has open. The target is written whole or not at all."""
    files.require_readable(source)
    with tempfile.TemporaryDirectory(prefix="gh_ik_lock_") as folder:
        document = Document(source, Path(folder))
        FORMATS[files.ending(source)].load(document, target)
        rig = _armature(document, options.armature)
        takes = document.takes_of(rig)
        name = _take_name(rig, takes, options.action)
        as_saved = Journal()
        frames = _show(document, rig, takes.get(name), as_saved)

        before = fingerprints(rig)
        report = auto_lock(
            rig,
            options.bones,
            bake=not options.live,
            frames=frames,
            **_with_terrain(options.settings),
        )
        changed = {key[:2] for key, value in fingerprints(rig).items() if before.get(key) != value}
        if files.ending(target) != ".blend":
            _bake_live_locks(rig)
            operators.reveal(rig)
            scene = scenes.current_scene()
            scene.frame_start, scene.frame_end = frames
        elif document.is_blend and not options.live:
            as_saved.roll_back()
            upkeep.settle()
        with files.replacing(target) as path:
            cleaned = Cleaned(rig, name, *frames, frozenset(changed))
            FORMATS[files.ending(target)].save(document, cleaned, path)
    return CleanResult(rig.name, name, report, _notes(document, list(takes), name, options))


def _with_terrain(settings: dict[str, Any]) -> dict[str, Any]:
    floor = settings.get("floor")
    is_name = isinstance(floor, str) and floor not in FLOORS
    return {**settings, "floor": object_named(str(floor))} if is_name else settings


def _bake_live_locks(rig: Object) -> None:
    """Their empties would be exported too. If keys cannot replace them, the exporter samples."""
    if locks := upkeep.locks_of(rig, all_actions=True):
        with suppress(IKLockError):
            bake(locks)


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    shown = ", ".join(f"'{name}'" for name in names[:MOST_NAMES_LISTED])
    return f"{shown} and {more} more" if more > 0 else shown or "none"


def _armature(document: Document, name: str | None) -> Object:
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
        if found := [rig for rig in rigs if rig.name == name]:
            return found[0]
        known = _listed([rig.name for rig in rigs])
        raise IKLockError(f"There is no armature '{name}'. Use --armature with one of: {known}")
    for is_likely in (_plays_something, lambda rig: recognise(rig).legs):
        rigs = list(filter(is_likely, rigs)) or rigs
    if len(rigs) > 1:
        known = _listed([rig.name for rig in rigs])
        raise IKLockError(f"The file has several armatures. Use --armature with one of: {known}")
    return rigs[0]


def _plays_something(rig: Object) -> bool:
    return bool(layers.playing(rig))


def _take_name(rig: Object, takes: dict[str, Take], wanted: str | None) -> str:
    """The clip that is asked for, or the one that plays; empty where no action holds the motion."""
    playing = Clip.played_by(rig.animation_data)
    for name, take in takes.items():
        if wanted in (name, take[rig].action.name) or (wanted is None and take[rig] == playing):
            return name
    if wanted is not None:
        problem = f"'{rig.name}' has no action '{wanted}'"
    elif takes and not _plays_something(rig):
        problem = f"'{rig.name}' has no action assigned"
    else:
        return ""
    raise IKLockError(f"{problem}. Use --action with one of: {_listed(list(takes))}")


def _show(document: Document, rig: Any, take: Take | None, journal: Journal) -> tuple[int, int]:
    """Get the clip playing, and return its first and last frame."""
    scene = scenes.current_scene()
    operators.leave_edit_mode(rig)
    if rig.data.pose_position == "REST":
        journal.set(rig.data, "pose_position", "POSE")
    frames = scene.frame_start, scene.frame_end
    if take and not (document.is_blend and take[rig] == Clip.played_by(rig.animation_data)):
        nla.require_not_tweaking(rig)
        play(take, journal)
        frames = frame_range(take)
    elif not document.is_blend and (clip := Clip.played_by(rig.animation_data)):
        frames = frame_range({rig: clip})
    files.require_frame_count(frames[1] - frames[0] + 1)
    if not document.is_blend:
        scene.frame_start, scene.frame_end = frames
    return frames


def _notes(document: Document, takes: list[str], name: str, options: CleanOptions) -> list[str]:
    notes = []
    others = [other for other in takes if other != name]
    if others and not document.is_blend and options.action is None:
        notes.append(f"Cleaned '{name}' alone. Use --action for another: {_listed(others)}")
    if document.is_blend and bpy.app.autoexec_fail:
        notes.append("The file's scripts were not run, so drivers that need Python stood still")
    return notes
