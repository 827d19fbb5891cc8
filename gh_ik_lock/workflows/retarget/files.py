"""Retarget the clips of some files onto the character of another, and save that with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import scenes
from ...blender.curves import Clip, read_keys, write_keys
from ...cleanup.settings import PlantSettings
from ...errors import IKLockError
from ...formats import files
from ...formats.document import Document, Take
from ...formats.fbx_nodes import FbxNodes
from ...formats.gltf_nodes import GltfNodes
from ...formats.losses import losses
from ...formats.new_takes import NewTakes
from ...motion import keys
from ..cleanup.report import AutoLockReport
from ..clips.actions import ClipJob, clean_clip
from ..clips.clean_file import (
    CleanOptions,
    made_posable,
    take_playing,
    with_terrain,
    without_left_overs,
)
from ..clips.file_choice import chosen_armature, chosen_takes, none_chosen, playing_take, unused
from ..clips.file_output import hold_between_takes, show_result, write
from ..clips.opening import opened
from ..clips.unkeyed import every_channel, present_values
from .cast import Cast
from .report import RetargetedActions, RetargetReport
from .run import Clips, Job, assign, playing, reel_of
from .source import Reel, read_reel

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class RetargetResult:
    armature: str
    clips: RetargetedActions = field(default_factory=RetargetedActions)
    #: The file that each clip is from.
    inputs: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def retarget_files(
    sources: Sequence[Path],
    character: Path,
    output: Path,
    options: CleanOptions,
    travel: str,
    progress: Progress,
) -> RetargetResult:
    """This replaces whatever file Blender has open. Without a clip, nothing is written."""
    with opened(character, output, options.engine) as document:
        # A character that cannot be used is refused before any clip is read.
        Cast(chosen_armature(document, options.armature), with_skin=False)
    found: list[tuple[Path, str, Reel | str]] = []
    unmatched = [*options.actions, *options.skips]
    for done, path in enumerate(sources):
        progress(done, 2 * len(sources))
        try:
            found += [(path, *each) for each in _reels_in(path, options, unmatched)]
        except IKLockError as error:
            found.append((path, path.stem, str(error)))
            unmatched[:] = [
                x for x in unmatched if x != path.stem and not fnmatchcase(path.stem, x)
            ]
    if options.is_one_of_many and (unmatched or not found):
        raise IKLockError(unused(unmatched) if unmatched else "Every clip is skipped. Skip fewer")
    with opened(character, output, options.engine) as document:
        saver = _Saver(document, chosen_armature(document, options.armature), options, travel)
        for done, (path, name, reel) in enumerate(found):
            progress(len(found) + done, 2 * len(found))
            saver.retarget(path, name, reel)
        saver.finish()
    progress(2 * len(found), 2 * len(found))
    return saver.result


def _reels_in(
    path: Path, options: CleanOptions, unmatched: list[str]
) -> Iterator[tuple[str, Reel | str]]:
    """Each with its name, or the reason why it cannot be read. A lone clip is named as its file.

    The patterns that fit a clip are taken out of `unmatched`.
    """
    with opened(path, path) as document:
        rig = chosen_armature(document, None)
        made_posable(rig)
        takes, cast = document.takes_of(rig), Cast(rig)
        if not (takes or document.is_blend):
            raise IKLockError(f"No clip moves '{rig.name}'. Export the file with its animation")
        chosen, lacking = chosen_takes(document, rig, options.actions, options.skips)
        unmatched[:] = [each for each in unmatched if each in lacking]
        if not (options.actions or options.skips or (options.all_actions and takes)):
            chosen = [playing_take(document, rig, takes)]
        elif not options.is_one_of_many and (lacking or not chosen):
            raise none_chosen(rig, takes, lacking)
        for name in chosen:
            title, take = name if name and len(takes) > 1 else path.stem, takes.get(name)
            try:
                yield title, _reel_of(document, cast, take, title)
            except IKLockError as error:
                yield title, str(error)


def _reel_of(document: Document, cast: Cast, take: Take | None, name: str) -> Reel:
    if take is None or document.plays_as_saved(cast.rig, take):
        return reel_of(cast, None)
    if take.refusal:
        raise IKLockError(take.refusal)
    with take_playing(document, cast.rig, take):
        return read_reel(cast, name, *take.frames(cast.rig))


class _Saver:
    """The character's file, while it gets its clips."""

    def __init__(self, document: Document, rig: Object, options: CleanOptions, travel: str) -> None:
        self.document, self.rig, self.options = document, rig, options
        self.result, self.scene = RetargetResult(rig.name), scenes.current_scene()
        self.after = ClipJob.of(**with_terrain(options.settings))
        made_posable(rig)
        self.taken = list(document.takes_of(rig))
        self.rate = scenes.frames_per_second(self.scene) if self.taken or document.is_blend else 0.0
        original, self.new_takes = document.original, None
        if isinstance(original, FbxNodes | GltfNodes):
            self.new_takes = NewTakes(document, original, rig)
        else:
            document.original = None
        self.as_read = present_values(rig, every_channel(rig))
        self.job = Job(rig, {}, travel, self.after.cleanup.bake)
        self.made: dict[str, tuple[Clips, Reel]] = {}

    def retarget(self, path: Path, name: str, reel: Reel | str) -> None:
        clips = self.result.clips
        name = names.numbered(name, [*self.taken, *clips.names])
        self.result.inputs[name] = path
        with clips.trying(name):
            if isinstance(reel, str):
                raise IKLockError(reel)
            if self.made and files.ending(self.document.target) == ".bvh":
                raise IKLockError("A BVH holds one clip. Choose another format")
            scenes.set_frames_per_second(self.scene, reel.performance.fps)
            with self.job.new_clips(name) as made:
                clips[name] = self.job.key(reel, made)
            del made[self.rig].action[names.RETARGETED_TAG]
            self.made[name] = made, reel

    def finish(self) -> None:
        document, rig, clips = self.document, self.rig, self.result.clips
        for name, (made, reel) in self.made.items():
            self._finish(name, made, reel)
        if not clips:
            return
        takes = {
            name: Take(made, actions=[x.action for x in made.values()])
            for name, (made, _) in self.made.items()
        }
        scenes.set_frames_per_second(self.scene, self.rate)
        if document.stays_blend:
            assign(next(iter(self.made.values()))[0])
        elif not document.original:
            document.takes |= {} if document.is_blend else takes
            hold_between_takes(document, rig, self.as_read)
            show_result(document, rig, takes, clips, False)
            first, last = next(iter(takes.values())).frames(rig)
            self.scene.frame_start, self.scene.frame_end = first, last
        write(document, rig, next(iter(clips)), self.options.overwrite)
        own = document.original.notes if document.original else ()
        self.result.notes.extend([*document.notes, *own, *losses(document, len(self.taken) + 1)])

    def _finish(self, name: str, made: Clips, reel: Reel) -> None:
        """The options of a clean-up come last, for they may add a bone."""
        after, clips, fps = self.after, self.result.clips, reel.performance.fps
        is_asked = after.loop or after.root_motion or after.cleanup.terrain or after.cleanup.bones
        self.rate = self.rate or fps
        scenes.set_frames_per_second(self.scene, fps)
        clip = made[self.rig]
        with playing(made):
            if is_asked or after.cleanup.settings != PlantSettings():
                clips[name] = self._cleaned(clip, clips[name])
            if self.new_takes:
                first, last = clip.frames if after.find_loop else reel.times[[0, -1]]
                times = reel.times[(first <= reel.times) & (reel.times <= last)]
                self.new_takes.add(name, clip, times, fps)
        if self.new_takes or np.isclose(fps, self.rate, rtol=1e-3):
            return
        if after.cleanup.bake:
            scale, shift = self.rate / fps, reel.times[0] * (1 - self.rate / fps)
            for curve in [x for each in made.values() for x in each.curves]:
                write_keys(curve, keys.moved(read_keys(curve), (scale, 1), (shift, 0)))
            if clip.action.use_frame_range:
                clip.action.frame_range = [round(x * scale + shift) for x in clip.span]
        else:
            self.result.notes.append(
                f"'{name}' has {fps:g} frames a second and the scene {self.rate:g}, so its speed "
                "is off. Retime it, or leave out --live"
            )

    def _cleaned(self, clip: Clip, report: AutoLockReport) -> AutoLockReport:
        try:
            done = clean_clip(self.rig, self.after, clip.frames)
        except IKLockError as error:
            return replace(report, notes=(*report.notes, f"It was not cleaned. {error}"))
        found = RetargetReport.of(without_left_overs(self.document, done), *report.notes)
        return replace(found, plain_slide=report.slide_before)
