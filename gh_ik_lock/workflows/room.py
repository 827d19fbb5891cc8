"""Refuse a job that is too large, before any of its work is done."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ..blender import layers
from ..blender.curves import Clip, key_points
from ..blender.paths import split_bone
from ..errors import IKLockError
from ..size import Load, Strays, over_limit

#: The fewest keys that a keyed bone gets on a frame: those of its rotation.
NEW_KEYS = 4


def most_frames(rig: Object, load: Load, keyed: Collection[str] = ()) -> int:
    """For this load, with the keys that the rig plays and those that these bones will get."""
    clips = {layer.clip for layer in layers.playing(rig)}
    curves = [x for clip in clips for x in clip.curves if x.keyframe_points]
    counts = np.array([len(x.keyframe_points) for x in curves], float)
    lengths = np.array([x.range()[1] - x.range()[0] + 1 for x in curves], float)
    is_keyed = np.array([split_bone(x.data_path)[0] in keyed for x in curves], bool)

    def fitting(frames: int) -> int:
        keys = counts / np.maximum(lengths, frames)
        total = keys[~is_keyed].sum() + max(keys[is_keyed].sum(), NEW_KEYS * len(keyed))
        return replace(load, keyed=len(keyed), keys=load.keys + total).most_frames

    # A short curve's keys are spread over the job's frames, so each answer gives a better one.
    most = fitting(1)
    while (more := fitting(most)) > most:
        most = more
    return most


def require_room(
    rig: Object, frames: int, load: Load, keyed: Collection[str] = (), *, is_whole_clip: bool
) -> None:
    """For a job on a frame range, or on all of the assigned action."""
    if frames <= (most := most_frames(rig, load, keyed)):
        return
    clip = Clip.played_by(rig.animation_data)
    if clip and is_whole_clip:
        raise too_long(clip, frames, most)
    raise IKLockError(
        f"The frame range has {over_limit(frames, most)}. Set a shorter one, and clean the take "
        "in parts"
    )


def too_long(clip: Clip, frames: int, most: int) -> IKLockError:
    """For a job that keeps to the action's manual frame range."""
    way_out = "Split it, or give the action a shorter manual frame range"
    if not clip.action.use_frame_range and (strays := strays_in([clip], most)):
        first, last = strays.rest
        way_out = f"{strays}, or give the action the manual frame range {first} to {last}"
    return IKLockError(f"'{clip.action.name}' has {over_limit(frames, most)}. {way_out}")


def strays_in(clips: Iterable[Clip], most: int) -> Strays | None:
    """Only if the rest would fit in so many frames."""
    curves = (curve for clip in clips for curve in clip.curves)
    strays = Strays.among(
        (split_bone(x.data_path)[0] or x.data_path, key_points(x)[:, 0]) for x in curves
    )
    return strays if strays and strays.rest[1] - strays.rest[0] < most else None
