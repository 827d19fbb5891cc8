"""Clean one file: open it, hold its feet, and save the result."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bake.write import LEFT_OVER
from ...blender import layers, nla, scenes
from ...blender.bones import rest_bones
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.layers import Channel
from ...blender.terrain import object_named
from ...cleanup.settings import FLOORS
from ...errors import IKLockError
from ...formats import (
    blend,
    bvh,
    fbx_export,
    fbx_import,
    files,
    gltf_export,
    gltf_import,
    operators,
)
from ...formats.document import Document, Take, needs_whole_scene
from ...formats.graft import grafting
from ...formats.losses import losses
from ...motion.channels import DEFAULTS
from ...skeleton import recognise
from ...skeleton.naming import hint
from .. import upkeep
from ..cleanup.report import AutoLockReport
from ..cleanup.run import hold_feet
from ..locks.bake import bake
from .actions import ClipJob, clean_clip, reason_to_skip, renew_left_overs, require_limbs
from .playing import alone
from .table import CleanedActions
from .unkeyed import (
    every_channel,
    hold_unkeyed,
    keyed_in_any,
    own_clips,
    owned_by_another,
    present_values,
    resting_values,
)

LOADERS = {".blend": blend.load, ".bvh": bvh.load, ".fbx": fbx_import.load} | dict.fromkeys(
    files.GLTF_ENDINGS, gltf_import.load
)
EXPORTERS = {".blend": blend.save, ".bvh": bvh.save, ".fbx": fbx_export.save} | dict.fromkeys(
    files.GLTF_ENDINGS, gltf_export.save
)
MOST_NAMES_LISTED = 20


@dataclass(frozen=True)
class CleanOptions:
    armature: str | None = None
    action: str | None = None
    all_actions: bool = False
    #: Keyword arguments for `clean_actions`. A floor that is a name stands for that object.
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CleanResult:
    armature: str
    clips: CleanedActions
    #: About the file as a whole.
    notes: list[str]


def clean_file(
    source: Path, target: Path, options: CleanOptions, progress: Callable[[int, int], None]
) -> CleanResult:
    """This replaces whatever file Blender has open. The target is written whole or not at all."""
    files.require_readable(source)
    with tempfile.TemporaryDirectory(prefix="gh_ik_lock_") as folder:
        document = Document(source, target, Path(folder))
        LOADERS[files.ending(source)](document)
        rig = _armature(document, options.armature)
        takes = document.takes_of(rig)
        bones = [document.bone_called(rig, x) for x in options.settings.get("bones") or ()]
        job = ClipJob.of(**_with_terrain(options.settings | {"bones": bones}))
        as_saved = _made_posable(rig)
        as_read = present_values(rig, every_channel(rig))
        if not (takes or document.is_blend):
            raise IKLockError(f"No clip moves '{rig.name}'. Export the file with its animation")
        job = _with_root_node(document, rig, job)
        if options.all_actions and takes:
            clips = _clean_all(document, rig, takes, job, progress)
        else:
            clips, name = CleanedActions(), _take_name(document, rig, takes, options.action)
            clips.names.append(name)
            clips[name] = _clean_take(document, rig, takes.get(name), job)
        if document.is_blend and files.ending(target) == ".blend" and job.cleanup.bake:
            as_saved.roll_back()
        else:
            _hold_between_takes(document, rig, as_read)
            _show_result(document, rig, takes, clips, options.all_actions)
        with files.replacing(target) as path:
            if document.original:
                path.write_bytes(document.original.encode(files.ending(target)))
            else:
                EXPORTERS[files.ending(target)](document, rig, next(iter(clips)), path)
    return CleanResult(rig.name, clips, _notes(document, list(takes), clips, options))


def _made_posable(rig: Any) -> Journal:
    as_saved = Journal()
    operators.leave_edit_mode(rig)
    as_saved.set(rig.data, "pose_position", "POSE")
    return as_saved


def _clean_all(
    document: Document,
    rig: Object,
    takes: dict[str, Take],
    job: ClipJob,
    progress: Callable[[int, int], None],
) -> CleanedActions:
    if files.ending(document.target) == ".bvh" and len(takes) > 1:
        raise IKLockError("A BVH holds one clip. Use --action, or choose another format")
    require_limbs(rig, job)
    clips = CleanedActions()
    for done, (name, take) in enumerate(takes.items()):
        progress(done, len(takes))
        owner = document.is_blend and owned_by_another(rig, take.clips[rig])
        if reason := owner or reason_to_skip(rig, take.clips[rig], take.frames(rig), job):
            clips.skip(name, reason)
            continue
        with clips.trying(name):
            clips[name] = _clean_take(document, rig, take, job, is_one_of_all=True)
    if document.is_blend and files.ending(document.target) == ".blend":
        renew_left_overs(rig, clips)
    progress(len(takes), len(takes))
    if not clips:
        name, reason = next(iter((clips.failed or clips.skipped).items()))
        raise IKLockError(f"No clip could be cleaned. '{name}': {reason}")
    return clips


def _clean_take(
    document: Document, rig: Object, take: Take | None, job: ClipJob, is_one_of_all: bool = False
) -> AutoLockReport:
    """A .blend's own motion is cleaned as it plays, unless the job is one for a whole clip."""
    is_for_clip = is_one_of_all or job.loop or job.root_motion
    if take is None and is_for_clip:
        raise IKLockError(f"'{rig.name}' has no action assigned. Use --action or --all-actions")
    if take is None or (_plays_as_saved(document, rig, take) and not is_for_clip):
        first, last = scenes.frame_range(scenes.current_scene())
        files.require_frame_count(last - first + 1)
        report = hold_feet(rig, job.cleanup, None)
    else:
        first, last = take.frames(rig)
        files.require_frame_count(last - first + 1)
        with _playing(document, rig, take), grafting(document, rig, take):
            report = clean_clip(rig, job, (first, last))
    notes = [*(take.notes if take else ()), *report.notes, *_root_notes(document, rig, report)]
    # Any other file has such channels held, or leaves none at its last value.
    is_blend = document.is_blend and files.ending(document.target) == ".blend"

    def that_apply(all_notes: Iterable[str]) -> tuple[str, ...]:
        return tuple(x for x in all_notes if is_blend or LEFT_OVER not in x)

    root = report.root_motion
    root = root and replace(root, notes=that_apply(root.notes))
    return replace(report, notes=that_apply(notes), root_motion=root)


def _with_root_node(document: Document, rig: Object, job: ClipJob) -> ClipJob:
    """An armature object that is the file's node 'root' needs no root bone under it."""
    is_root = (rig, "") in document.nodes and hint(rig.name).words == {"root"}
    if is_root and job.root_motion:
        return replace(job, root_motion=replace(job.root_motion, add_root=False))
    return job


def _hold_between_takes(document: Document, rig: Object, as_read: dict[Channel, float]) -> None:
    """Have every clip key what any does, so that none starts as the one before has ended."""
    if document.original or (document.is_blend and files.ending(document.target) == ".blend"):
        return
    if document.is_blend:
        # Strips that play together may each rely on the other's channels.
        clips = [] if needs_whole_scene(rig) else own_clips(rig)
        values = resting_values(rig, clips)
    else:
        clips = [take.clips[rig] for take in document.takes.values() if rig in take.clips]
        values = {x: as_read.get(x, DEFAULTS[x[1]][x[2]]) for x in keyed_in_any(clips)}
    hold_unkeyed(clips, values, Journal())


def _plays_as_saved(document: Document, rig: Object, take: Take | None) -> bool:
    return take is None or (
        document.is_blend and take.clips[rig] == Clip.played_by(rig.animation_data)
    )


@contextmanager
def _playing(document: Document, rig: Object, take: Take) -> Iterator[None]:
    if document.is_blend:
        with alone(rig, take.clips[rig]):
            yield
        return
    switched = Journal()
    try:
        document.play(take, switched)
        yield
    finally:
        switched.roll_back()


def _show_result(
    document: Document, rig: Object, takes: dict[str, Take], clips: CleanedActions, are_all: bool
) -> None:
    """Have the first cleaned clip playing, for the exporter or for whoever opens the .blend."""
    if document.original:
        return
    name, report = next(iter(clips.items()))
    scene, is_blend = scenes.current_scene(), files.ending(document.target) == ".blend"
    if not (
        _plays_as_saved(document, rig, takes.get(name))
        or (are_all and document.is_blend and is_blend)
    ):
        nla.require_not_tweaking(rig)
        document.play(takes[name], Journal())
        upkeep.settle()
    if not (is_blend and document.is_blend):
        step = scenes.time_stretch(scene)
        scene.frame_start, scene.frame_end = (round(report.frames[end] / step) for end in (0, -1))
    if not is_blend:
        _bake_live_locks(rig)
        operators.reveal(rig)


def _root_notes(document: Document, rig: Object, report: AutoLockReport) -> list[str]:
    done = report.root_motion
    is_on_object = done and done.job == "EXTRACT" and not done.root and done.is_changed
    has_no_node = files.ending(document.target) == ".bvh" or (
        document.original and (rig, "") not in document.nodes
    )
    return [
        "The skeleton has no root, so its topmost joint has the travel. Use --add-root for one"
    ] * bool(is_on_object and has_no_node)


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
        # A file without a node above the skeleton has no name for it but its topmost joint's.
        found = [rig for rig in rigs if rig.name == name] or [
            rig for rig in rigs if any(x.name == name and not x.parent for x in rest_bones(rig))
        ]
        if found:
            return found[0]
        known = _listed([rig.name for rig in rigs])
        raise IKLockError(f"There is no armature '{name}'. Use --armature with one of: {known}")
    for is_likely in (lambda rig: _is_animated(document, rig), lambda rig: recognise(rig).legs):
        rigs = list(filter(is_likely, rigs)) or rigs
    if len(rigs) > 1:
        known = _listed([rig.name for rig in rigs])
        raise IKLockError(f"The file has several armatures. Use --armature with one of: {known}")
    return rigs[0]


def _is_animated(document: Document, rig: Object) -> bool:
    return bool(layers.playing(rig) if document.is_blend else document.takes_of(rig))


def _take_name(document: Document, rig: Object, takes: dict[str, Take], wanted: str | None) -> str:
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
        playing = (name for name, take in takes.items() if _plays_as_saved(document, rig, take))
        name = next(playing if document.is_blend else iter(takes), "")
        if name or not takes or layers.playing(rig):
            return name
        problem = f"'{rig.name}' has no action assigned"
    raise IKLockError(f"{problem}. Use --action with one of: {_listed(list(takes))}")


def _notes(
    document: Document, takes: list[str], clips: CleanedActions, options: CleanOptions
) -> list[str]:
    notes = [
        *document.notes,
        *(document.original.notes if document.original else ()),
        *losses(document, len(takes)),
    ]
    others = [other for other in takes if other not in clips.names]
    if others and not document.is_blend and options.action is None:
        notes.append(
            f"Cleaned '{clips.names[0]}' alone. Use --all-actions, "
            f"or --action for another: {_listed(others)}"
        )
    if document.is_blend and bpy.app.autoexec_fail:
        notes.append("The file's scripts were not run, so drivers that need Python stood still")
    return notes
