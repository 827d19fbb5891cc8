"""What one clip keys and another does not. Blender leaves such a channel at its last value."""

import json
from collections.abc import Iterable
from functools import partial

import bpy
from bpy.types import FCurve, Object

from ... import names
from ...bake.write import LEFT_OVER
from ...blender import nla
from ...blender.bones import pose_bones
from ...blender.curves import Clip, clips_for, key_points
from ...blender.journal import Journal
from ...blender.layers import Channel, transform_channels
from ...blender.paths import bone_path
from ...blender.typed import present
from ...motion.channels import DEFAULTS, WIDTHS, rotation_property

#: Values that are nearer than this are the same.
SAME = 1e-5
UNKEYED_ROOT = "which has no keys in"


def owned_by_another(rig: Object, clip: Clip) -> str:
    """Two characters with the same bones' names fit each other's actions."""

    def uses(owner: Object) -> bool:
        return clip in (
            Clip.played_by(owner.animation_data),
            *(x.clip for x in nla.placed_strips(owner)),
        )

    others = () if uses(rig) else (x for x in bpy.data.objects if x.pose and x.users and uses(x))
    return next((f"It belongs to '{other.name}'" for other in others), "")


def own_clips(rig: Object) -> list[Clip]:
    return [clip for clip in clips_for(rig) if not owned_by_another(rig, clip)]


def present_values(owner: Object, channels: Iterable[Channel]) -> dict[Channel, float]:
    holders = {"": owner, **(owner.pose.bones if owner.pose else {})}
    return {x: getattr(holders[x[0]], x[1])[x[2]] for x in channels if x[0] in holders}


def every_channel(rig: Object) -> list[Channel]:
    bones = ["", *pose_bones(rig).keys()]
    return [(x, name, index) for x in bones for name in WIDTHS for index in range(WIDTHS[name])]


def keyed_in_any(clips: Iterable[Clip]) -> set[Channel]:
    return {x for clip in clips for x in transform_channels(clip) if x[1] in WIDTHS}


def root_channels(rig: Object, root: str) -> list[Channel]:
    """An empty `root` is the armature object."""
    used = "location", rotation_property((pose_bones(rig)[root] if root else rig).rotation_mode)
    return [(root, name, index) for name in used for index in range(len(DEFAULTS[name]))]


def remember(clip: Clip, before: dict[Channel, float], journal: Journal) -> None:
    """The values that a root had without these curves, where the curves do not tell them."""
    kept = _remembered(clip)
    kept |= {x: value for x, value in before.items() if abs(_before_keys(clip, x) - value) > SAME}
    if kept:
        journal.tag(clip.action, names.UNKEYED_TAG, json.dumps(list(kept.items())))


def _remembered(clip: Clip) -> dict[Channel, float]:
    return {tuple(x): value for x, value in json.loads(clip.action.get(names.UNKEYED_TAG, "[]"))}


def _curve(clip: Clip, channel: Channel) -> FCurve | None:
    return clip.find(bone_path(*channel[:2]), channel[2])


def _before_keys(clip: Clip, channel: Channel) -> float:
    """A bone was at rest, and an object where the clip starts it."""
    bone, name, index = channel
    return DEFAULTS[name][index] if bone else present(_curve(clip, channel)).evaluate(clip.span[0])


def resting_values(rig: Object, clips: list[Clip]) -> dict[Channel, float]:
    """For each channel that one of the rig's clips keys: its value in those that do not."""
    keyed = {clip: transform_channels(clip) for clip in clips}
    values = present_values(rig, keyed_in_any(clips))
    remembered = {clip: _remembered(clip) for clip in clips}
    for channel, now in values.items():
        having = [clip for clip in clips if channel in keyed[clip]]
        # An object that is where no clip takes it was put there by the user.
        if channel[0] or any(_reaches(clip, channel, now) for clip in having):
            known = (remembered[x][channel] for x in having if channel in remembered[x])
            values[channel] = next(known, _before_keys(having[0], channel))
    return values


def _reaches(clip: Clip, channel: Channel, value: float) -> bool:
    curve = present(_curve(clip, channel))
    keys = key_points(curve)[:, 1] if curve.keyframe_points else [value]
    margin = SAME + 0.05 * (max(keys) - min(keys))
    runs_on = bool(curve.modifiers) and margin > 2 * SAME
    return bool(runs_on or min(keys) - margin <= value <= max(keys) + margin)


def rest_placement(rig: Object, clip: Clip) -> None:
    """Put the object and its root back where this clip has them, after another has moved them."""
    others = [x for x in clips_for(rig) if x != clip and _places(x)]
    others = [x for x in others if not owned_by_another(rig, x)]
    remembered = {channel for other in others for channel in _remembered(other)}
    own = transform_channels(clip) if others else set()
    for channel, value in resting_values(rig, others).items():
        bone, name, index = channel
        if channel not in own and (not bone or channel in remembered):
            getattr(pose_bones(rig)[bone] if bone else rig, name)[index] = value


def _places(clip: Clip) -> bool:
    return bool(_remembered(clip)) or any(clip.find("location", x) for x in range(3))


def hold_unkeyed(clips: list[Clip], values: dict[Channel, float], journal: Journal) -> None:
    """Key these values in the clips that lack them. An exporter would carry them over."""
    for clip in (each for each in clips if not each.action.library):
        for channel in sorted(values.keys() - transform_channels(clip)):
            if _curve(clip, channel) is None:
                path, index = bone_path(*channel[:2]), channel[2]
                clip.hold(path, values[channel], clip.span[:1], index)
                journal.on_failure(partial(clip.discard, path, index))


def left_behind(rig: Object, clip: Clip, root: str) -> list[str]:
    """A note on the clips that will start wherever this one has left the root."""
    moving = [
        channel
        for channel in root_channels(rig, root)
        if (curve := _curve(clip, channel)) and not _is_flat(curve)
    ]
    others = clips_for(rig) if moving else []
    lacking = [x for x in others if not all(_curve(x, channel) for channel in moving)]
    found = [x.action.name for x in lacking if not owned_by_another(rig, x)]
    more = f" and {len(found) - 1} more" if len(found) > 1 else ""
    return [
        f"'{clip.action.name}' moves '{root or rig.name}', {UNKEYED_ROOT} '{name}'{more}. "
        f"{LEFT_OVER}"
        for name in found[:1]
    ]


def _is_flat(curve: FCurve) -> bool:
    values = key_points(curve)[:, 1]
    return not len(values) or values.max() - values.min() <= SAME
