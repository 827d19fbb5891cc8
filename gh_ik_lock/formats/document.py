"""A file that is open in Blender, and the clips in it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Object

from ..blender import nla
from ..blender.curves import Clip, animation_data
from ..blender.journal import Journal
from ..blender.paths import split_bone
from ..blender.versions import HAS_SLOTS
from ..motion.channels import DEFAULTS
from ..motion.ranges import whole_frames
from .files import ending, require_frame_count

#: What each object plays in one named clip of a file.
Take: TypeAlias = dict[Object, Clip]


@dataclass
class Document:
    path: Path
    #: A temporary folder that lasts until the document is saved.
    scratch: Path
    takes: dict[str, Take] = field(default_factory=dict)
    #: What the format's writer needs in order to leave the rest of the file as it was.
    original: Any = None

    @property
    def is_blend(self) -> bool:
        return ending(self.path) == ".blend"

    def takes_of(self, rig: Object) -> dict[str, Take]:
        if not self.is_blend:
            return {name: take for name, take in self.takes.items() if rig in take}
        clips = (_clip_for(rig, action) for action in bpy.data.actions)
        return {clip.action.name: {rig: clip} for clip in clips if clip}


@dataclass(frozen=True)
class Cleaned:
    """What was done to a document."""

    rig: Object
    take: str
    first: int
    last: int
    #: (bone, property) of every curve that changed.
    channels: frozenset[tuple[str, str]]


def _clip_for(rig: Any, action: Any) -> Clip | None:
    """The part of an action that animates this rig, if any does."""
    playing = Clip.played_by(rig.animation_data)
    if playing and playing.action == action:
        return playing
    slots: list[Any] = [None]
    if HAS_SLOTS:
        slots = sorted(action.slots, key=lambda slot: slot.name_display != rig.name)
    for clip in (Clip(action, slot) for slot in slots):
        paths = (split_bone(curve.data_path) for curve in clip.curves)
        if any(bone in rig.pose.bones and rest in DEFAULTS for bone, rest in paths):
            return clip
    return None


def play(take: Take, journal: Journal) -> None:
    """Have the take play alone, with nothing left over from the one before."""
    for owner, clip in take.items():
        data = animation_data(owner, journal)
        for track in nla.tracks(owner):
            journal.set(track, "mute", True)
        before = Clip.played_by(data)
        if before != clip:
            _reset_bones(owner, before, journal)
            clip.assign_to(data, journal)


def _reset_bones(owner: Object, played: Clip | None, journal: Journal) -> None:
    keyed = {split_bone(curve.data_path) for curve in played.curves} if played else set()
    for bone in owner.pose.bones if owner.pose else ():
        for name, default in DEFAULTS.items():
            value = tuple(getattr(bone, name))
            journal.on_failure(partial(setattr, bone, name, value))
            if (bone.name, name) in keyed:
                setattr(bone, name, default)


def frame_range(take: Take) -> tuple[int, int]:
    ranges = [clip.action.frame_range for clip in take.values()]
    start, end = min(each[0] for each in ranges), max(each[1] for each in ranges)
    require_frame_count(end - start)
    # Times in seconds come back a little off their frames.
    frames = whole_frames([(round(start, 1), round(end, 1))])
    return int(frames[0]), int(frames[-1])


def fingerprints(rig: Object) -> dict[tuple[str, str, int], int]:
    """A number for each curve that the rig plays, which changes when its keys do."""
    clip, found = Clip.played_by(rig.animation_data), {}
    for curve in clip.curves if clip else ():
        points = np.empty(2 * len(curve.keyframe_points), np.float32)
        curve.keyframe_points.foreach_get("co", points)
        found[*split_bone(curve.data_path), curve.array_index] = hash(points.tobytes())
    return found


def needs_whole_scene(rig: Object) -> bool:
    """Whether strips or a moving parent take part, so that no one action holds the motion."""
    parent = rig.parent
    while parent and not Clip.played_by(parent.animation_data):
        parent = parent.parent
    return parent is not None or nla.is_awake(rig)
