"""Clean one file: open it, hold its feet, and save the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bake.write import LEFT_OVER
from ...blender.journal import Journal
from ...blender.terrain import object_named
from ...cleanup.settings import FLOORS
from ...errors import IKLockError
from ...formats import files, operators
from ...formats.document import Document, Take
from ...formats.graft import grafting
from ...formats.losses import losses
from ...skeleton.naming import hint
from ..cleanup.report import AutoLockReport
from ..cleanup.run import hold_in_scene
from .actions import ClipJob, clean_clip, reason_to_skip, renew_left_overs, require_limbs
from .file_choice import chosen_armature, chosen_takes, none_chosen, playing_take
from .file_output import hold_between_takes, require_room, show_result, write
from .opening import opened
from .playing import alone
from .table import CleanedActions
from .unkeyed import every_channel, owned_by_another, present_values


@dataclass(frozen=True)
class CleanOptions:
    armature: str | None = None
    #: Names of clips, or patterns.
    actions: Sequence[str] = ()
    skips: Sequence[str] = ()
    all_actions: bool = False
    #: Keyword arguments for `clean_actions`. A floor that is a name stands for that object.
    settings: dict[str, Any] = field(default_factory=dict)
    overwrite: bool = False
    engine: str | None = None
    #: Among several files, a pattern need only fit a clip of one.
    is_one_of_many: bool = False

    @property
    def names_clips(self) -> bool:
        return bool(self.all_actions or self.actions or self.skips)


@dataclass(frozen=True)
class CleanResult:
    armature: str
    clips: CleanedActions
    #: About the file as a whole.
    notes: list[str]
    #: Whether the call was for several clips, and its patterns that fit none.
    is_table: bool
    unmatched: list[str]


def clean_file(
    source: Path, target: Path, options: CleanOptions, progress: Callable[[int, int], None]
) -> CleanResult:
    """This replaces whatever file Blender has open. The target is written whole or not at all."""
    with opened(source, target, options.engine) as document:
        rig = chosen_armature(document, options.armature)
        takes = document.takes_of(rig)
        bones = [document.bone_called(rig, x) for x in options.settings.get("bones") or ()]
        job = ClipJob.of(**with_terrain(options.settings | {"bones": bones}))
        as_saved = made_posable(rig)
        as_read = present_values(rig, every_channel(rig))
        if not (takes or document.is_blend):
            raise IKLockError(f"No clip moves '{rig.name}'. Export the file with its animation")
        require_room(document, rig, takes)
        job = _with_root_node(document, rig, job)
        chosen, unmatched = chosen_takes(document, rig, options.actions, options.skips)
        if (options.actions or options.skips) and (
            not chosen or (unmatched and not options.is_one_of_many)
        ):
            raise none_chosen(rig, takes, unmatched)
        is_table = bool(takes) and options.names_clips and (len(chosen) > 1 or not options.actions)
        if is_table:
            own = {name: takes[name] for name in chosen}
            clips = _clean_all(document, rig, own, job, progress, are_named=bool(options.actions))
        else:
            clips, name = (
                CleanedActions(),
                chosen[0] if options.actions else playing_take(document, rig, takes),
            )
            clips.names.append(name)
            clips[name] = _clean_take(document, rig, takes.get(name), job)
        if document.stays_blend and job.cleanup.bake:
            as_saved.roll_back()
        else:
            hold_between_takes(document, rig, as_read)
            show_result(document, rig, takes, clips, is_table)
        write(document, rig, next(iter(clips)), options.overwrite)
    notes = _notes(document, list(takes), clips, options)
    return CleanResult(rig.name, clips, notes, is_table or options.all_actions, unmatched)


def made_posable(rig: Object) -> Journal:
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
    *,
    are_named: bool,
) -> CleanedActions:
    if files.ending(document.target) == ".bvh" and len(takes) > 1:
        raise IKLockError("A BVH holds one clip. Use --action, or choose another format")
    require_limbs(rig, job)
    clips = CleanedActions()
    for done, (name, take) in enumerate(takes.items()):
        progress(done, len(takes))
        owner = document.is_blend and not are_named and owned_by_another(rig, take.clips[rig])
        if reason := owner or reason_to_skip(rig, take.clips[rig], take.frames(rig), job):
            clips.skip(name, reason)
            continue
        with clips.trying(name):
            clips[name] = _clean_take(document, rig, take, job, is_one_of_all=True)
    if document.stays_blend:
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
    if take and take.refusal:
        raise IKLockError(take.refusal)
    is_for_clip = is_one_of_all or job.loop or job.root_motion
    if take is None and is_for_clip:
        raise IKLockError(f"'{rig.name}' has no action assigned. Use --action or --all-actions")
    if take is None or (document.plays_as_saved(rig, take) and not is_for_clip):
        report = hold_in_scene(rig, job.cleanup)
    else:
        with take_playing(document, rig, take), grafting(document, rig, take):
            report = clean_clip(rig, job, take.frames(rig), is_one_of_all=is_one_of_all)
        if report.loop and report.loop.found:
            document.cut(take, *report.loop.found)
    notes = [*(take.notes if take else ()), *report.notes, *_root_notes(document, rig, report)]
    return without_left_overs(document, replace(report, notes=tuple(notes)))


def without_left_overs(document: Document, report: AutoLockReport) -> AutoLockReport:
    """Only in a .blend does a channel that a clip does not key keep its last value."""

    def that_apply(all_notes: Iterable[str]) -> tuple[str, ...]:
        return tuple(x for x in all_notes if document.stays_blend or LEFT_OVER not in x)

    root = report.root_motion
    root = root and replace(root, notes=that_apply(root.notes))
    return replace(report, notes=that_apply(report.notes), root_motion=root)


def _with_root_node(document: Document, rig: Object, job: ClipJob) -> ClipJob:
    """An armature object that is the file's node 'root' needs no root bone under it."""
    is_root = (rig, "") in document.nodes and hint(rig.name).words == {"root"}
    if is_root and job.root_motion:
        return replace(job, root_motion=replace(job.root_motion, add_root=False))
    return job


@contextmanager
def take_playing(document: Document, rig: Object, take: Take) -> Iterator[None]:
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


def _root_notes(document: Document, rig: Object, report: AutoLockReport) -> list[str]:
    done = report.root_motion
    is_on_object = done and done.job == "EXTRACT" and not done.root and done.is_changed
    has_no_node = files.ending(document.target) == ".bvh" or (
        document.original and (rig, "") not in document.nodes
    )
    return [
        "The skeleton has no root, so its topmost joint has the travel. Use --add-root for one"
    ] * bool(is_on_object and has_no_node)


def with_terrain(settings: dict[str, Any]) -> dict[str, Any]:
    floor = settings.get("floor")
    is_name = isinstance(floor, str) and floor not in FLOORS
    return {**settings, "floor": object_named(str(floor))} if is_name else settings


def _notes(
    document: Document, takes: list[str], clips: CleanedActions, options: CleanOptions
) -> list[str]:
    notes = [
        *document.notes,
        *(document.original.notes if document.original else ()),
        *losses(document, len(takes)),
    ]
    others = [other for other in takes if other not in clips.names]
    if others and not document.is_blend and not options.names_clips:
        notes.append(
            f"Cleaned '{clips.names[0]}' alone. Use --all-actions, "
            f"or --action for another: {files.listed(others)}"
        )
    if document.is_blend and bpy.app.autoexec_fail:
        notes.append("The file's scripts were not run, so drivers that need Python stood still")
    return notes
