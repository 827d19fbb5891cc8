"""What is too much for one of Blender's exporters, which hold every bone on every frame."""

from collections.abc import Collection, Mapping

from bpy.types import Object, Scene

from ...blender.curves import Clip
from ...errors import IKLockError
from ...size import EXPORTED_BYTES, MOST_BYTES, Load, over_limit
from ..room import most_frames, too_long


def require_room_for_scene(scene: Scene, objects: Collection[Object]) -> None:
    frames = scene.frame_end - scene.frame_start + 1
    load = Load(exported=sum(map(_parts, objects)))
    most = min((most_frames(each, load) for each in objects if each.pose), default=frames)
    if frames > most:
        raise IKLockError(
            f"The scene has {over_limit(frames, most)}. "
            "Shorten its frame range, or export fewer objects"
        )


def require_room_for_clips(clips: Mapping[Object, Collection[Clip]]) -> None:
    """Each object's clips are written as takes of one file."""
    share = 0.0
    for owner, own in clips.items():
        most = most_frames(owner, Load(exported=_parts(owner)))
        for clip in own:
            if (frames := clip.frames[1] - clip.frames[0] + 1) > most:
                raise too_long(clip, frames, most)
            share += frames * _parts(owner) * EXPORTED_BYTES / MOST_BYTES
    if share > 1:
        raise IKLockError(
            f"The actions are {share:.1f} times too long for one file. "
            "Export them in several, each from a copy of the file with fewer actions"
        )


def _parts(owner: Object) -> int:
    return len(owner.pose.bones) + 1 if owner.pose else int(owner.animation_data is not None)
