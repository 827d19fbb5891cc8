"""A file that is open in Blender, and the clips in it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from bpy.types import Object

from ..blender import layers
from ..blender.curves import Clip, clips_for
from ..blender.journal import Journal
from ..blender.paths import split_bone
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
        return {clip.action.name: {rig: clip} for clip in clips_for(rig)}


@dataclass(frozen=True)
class Cleaned:
    """What was done to a document."""

    rig: Object
    take: str
    first: int
    last: int
    #: (bone, property) of every curve that changed.
    channels: frozenset[tuple[str, str]]


def play(take: Take, journal: Journal) -> None:
    for owner, clip in take.items():
        layers.play_alone(owner, clip, journal)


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
    return parent is not None or any(layer.placed for layer in layers.playing(rig))
