"""A few poses from each clip in the file that fits a rig, whichever of them is playing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import bpy
import numpy as np

from ..blender import tags, versions
from ..blender.bones import rest_offset, with_ancestors
from ..blender.curves import Clip, is_playing
from ..blender.paths import bone_path
from ..blender.typed import present
from ..motion import channels, fk
from ..motion.rotations import Array

POSES_PER_CLIP = 6
# Uneven, so that the steps of a cycle are not all caught at the same moment.
_MOMENTS = np.array([0.04, 0.21, 0.35, 0.56, 0.69, 0.9])


def clips_moving(rig: Any, bones: Iterable[str]) -> Iterator[Clip]:
    """The clips that turn any of these bones. Those made for this rig come first."""
    modes = ((name, rig.pose.bones[name].rotation_mode) for name in bones)
    paths = [bone_path(name, channels.rotation_property(mode)) for name, mode in modes]
    actions = (action for action in bpy.data.actions if not tags.role_of(action))
    clips = [Clip(action, slot) for action in actions for slot in versions.slots_of(action)]

    def is_foreign(clip: Clip) -> bool:
        label = clip.slot.name_display if clip.slot else ""
        return label != rig.name and rig.name not in clip.action.name

    for clip in sorted(clips, key=is_foreign):
        if any(clip.find(path, index) for path in paths for index in range(3)):
            yield clip


def sample_poses(rig: Any, bones: Iterable[str], clips: Sequence[Clip]) -> dict[str, Array]:
    """Matrices in armature space, clip after clip, of these bones and their ancestors.

    Unlike in `KeyedBones`, a channel without a curve is at rest: its value now is left over from
    whichever clip played last.
    """
    frames = [_frames(clip) for clip in clips]
    bags = [present(versions.channel_bag(clip.action, clip.slot)).fcurves for clip in clips]
    poses: dict[str, Array] = {}
    for name in with_ancestors(rig, bones):
        bone = rig.pose.bones[name]
        used = "location", channels.rotation_property(bone.rotation_mode), "scale"
        values = {each: _values(bags, frames, name, each) for each in used}
        if bone.bone.use_connect:
            values["location"][:] = 0
        parent = poses[bone.parent.name] if bone.parent else None
        poses[name] = fk.posed(parent, rest_offset(bone.bone), fk.basis(values, bone.rotation_mode))
    return poses


def _frames(clip: Clip) -> list[float]:
    start, end = clip.span
    return [float(frame) for frame in np.round(start + (end - start) * _MOMENTS)]


def _values(bags: list[Any], frames: list[list[float]], bone: str, channel: str) -> Array:
    path, columns = bone_path(bone, channel), []
    for index, default in enumerate(channels.DEFAULTS[channel]):
        column: list[float] = []
        for bag, times in zip(bags, frames, strict=True):
            curve = bag.find(path, index=index)
            column += (
                map(curve.evaluate, times)
                if curve and is_playing(curve)
                else [default] * len(times)
            )
        columns.append(column)
    return np.array(columns, float).T
