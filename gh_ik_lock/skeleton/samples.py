"""A few poses from each clip in the file that fits a rig, whichever of them is playing."""

from collections.abc import Iterable, Iterator, Sequence

import bpy
import numpy as np
from bpy.types import Object

from ..blender import tags, versions
from ..blender.bones import pose_bones, rest_offset, with_ancestors
from ..blender.curves import Clip, clips_in, is_playing
from ..blender.paths import bone_path
from ..blender.typed import present
from ..motion import channels, fk
from ..motion.arrays import ChannelValues, PoseMatrices

POSES_PER_CLIP = 6
# Uneven, so that the steps of a cycle are not all caught at the same moment.
_MOMENTS = np.array([0.04, 0.21, 0.35, 0.56, 0.69, 0.9])


def clips_moving(rig: Object, bones: Iterable[str]) -> Iterator[Clip]:
    """The clips that turn any of these bones. Those made for this rig come first."""
    modes = ((name, pose_bones(rig)[name].rotation_mode) for name in bones)
    paths = [bone_path(name, channels.rotation_property(mode)) for name, mode in modes]
    actions = (action for action in bpy.data.actions if not tags.role_of(action))
    clips = [clip for action in actions for clip in clips_in(action)]

    def is_foreign(clip: Clip) -> bool:
        return not clip.is_named_for(rig) and rig.name not in clip.action.name

    for clip in sorted(clips, key=is_foreign):
        if any(clip.find(path, index) for path in paths for index in range(3)):
            yield clip


def sample_poses(
    rig: Object,
    bones: Iterable[str],
    clips: Sequence[Clip],
    frames: list[list[float]] | None = None,
) -> dict[str, PoseMatrices]:
    """Matrices, clip after clip, of these bones and their ancestors.

    Unlike in `KeyedBones`, a channel without a curve is at rest: its value now is left over from
    whichever clip played last.
    """
    frames = frames or [_frames(clip) for clip in clips]
    bags = [present(versions.channel_bag(clip.action, clip.slot)).fcurves for clip in clips]
    poses: dict[str, PoseMatrices] = {}
    for name in with_ancestors(rig, bones):
        bone = pose_bones(rig)[name]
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


def _values(
    bags: "list[bpy.types.ActionChannelbagFCurves]",
    frames: list[list[float]],
    bone: str,
    channel: str,
) -> ChannelValues:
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
