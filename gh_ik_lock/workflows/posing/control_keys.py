"""Writing fitted control values into an action."""

from functools import partial

import numpy as np
from bpy.types import FCurve, Object

from ...bake.destination import Destination, require_writable, writable_clip
from ...blender import tags
from ...blender.curves import Clip, evaluate, keep_keys, read_keys, write_keys
from ...blender.journal import Journal
from ...blender.paths import split_bone
from ...blender.typed import present
from ...errors import IKLockError
from ...locks.sharing import own_clip
from ...motion import keys as key_tables
from ...motion.arrays import Frames, Keys
from ...posing import layout
from ...posing.fit import Setting
from .frames import mark_in_betweens, posed_frames

# An action that was made only to hold the controls' keys.
CONTROL_ACTION_ROLE = "posing action"
# With more keyed frames than this, it is motion, and a channel that never moves needs one key.
MOST_HAND_MADE_POSES = 250
STILL = 1e-7


def control_curves(rig: Object, clip: Clip | None) -> list[FCurve]:
    added = set(layout.added_bones(rig).values())
    return [x for x in clip.curves if split_bone(x.data_path)[0] in added] if clip else []


def clip_for_controls(rig: Object, journal: Journal, notes: list[str]) -> Clip:
    is_new = Clip.played_by(rig.animation_data) is None
    own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
    clip = writable_clip(rig, journal)
    destination = Destination.of(rig)
    holds = not destination.in_strips or present(rig.animation_data).action_extrapolation == "HOLD"
    if not (destination.replaces and holds):
        raise IKLockError(
            f"The active action of '{rig.name}' is blended over its NLA strips, so it cannot hold "
            "the controls' keys. Push it down, and set the blending to Replace, Hold and 1"
        )
    if is_new:
        tags.stamp(clip.action, CONTROL_ACTION_ROLE)
    return clip


def key_motion(
    clip: Clip, settings: list[Setting], frames: Frames, journal: Journal, *, is_stepped: bool
) -> None:
    """Replace the controls' curves. Every pose gets keys, so that editing one leaves the rest."""
    posed = posed_frames(clip)
    is_pose = np.isin(frames, posed) & (len(posed) <= MOST_HAND_MADE_POSES)
    is_pose[0] = True
    between = key_tables.CONSTANT if is_stepped else key_tables.BEZIER
    for setting in settings:
        for index, values in enumerate(setting.values.T):
            kept = is_pose | (np.ptp(values) > STILL)
            shape = key_tables.CONSTANT if setting.is_switch else between
            keys = key_tables.new(frames[kept], values[kept], shape)
            mark_in_betweens(keys, posed)
            _replace(clip, setting, index, keys, journal)


def key_frames(
    rig: Object, clip: Clip, settings: list[Setting], frames: Frames, journal: Journal
) -> None:
    """Key these frames anew, and hold every channel as it is on the other poses."""
    posed = np.union1d(posed_frames(clip), frames[:1])
    others = np.setdiff1d(posed, frames)
    for setting in settings:
        curves = [clip.find(setting.path, index) for index in range(setting.values.shape[1])]
        still = np.array(rig.path_resolve(setting.path), ndmin=1)
        shown = [x.evaluate(frames[0]) if x else y for x, y in zip(curves, still, strict=True)]
        values = setting.values
        if setting.name == "rotation_quaternion" and values[0] @ shown < 0:
            values = -values
        shape = key_tables.CONSTANT if setting.is_switch else key_tables.BEZIER
        for index, curve in enumerate(curves):
            keys = read_keys(curve) if curve else key_tables.new(np.empty(0), np.empty(0))
            keys = keys[
                (key_tables.times(keys) < frames[0]) | (key_tables.times(keys) > frames[-1])
            ]
            gaps = np.setdiff1d(others, key_tables.times(keys))
            held = evaluate(curve, gaps) if curve else np.full(len(gaps), still[index])
            fresh = key_tables.new(np.r_[gaps, frames], np.r_[held, values[:, index]], shape)
            mark_in_betweens(fresh, posed)
            keys = np.concatenate([keys, fresh])
            if setting.is_switch:
                keys["interpolation"] = shape
            _replace(clip, setting, index, keys[np.argsort(key_tables.times(keys))], journal)


def hold_before(clip: Clip, settings: list[Setting], frame: float, journal: Journal) -> None:
    """Keep the motion up to this frame, from which the channels mean something else."""
    posed, before = posed_frames(clip), np.array([frame - 1])
    for setting in settings:
        for index in range(setting.values.shape[1]):
            curve = clip.find(setting.path, index)
            if curve and curve.keyframe_points and curve.range()[0] < frame:
                keys = key_tables.cut(read_keys(curve), before[0], partial(evaluate, curve))
                last = key_tables.index_of(keys, before[0])
                keys["interpolation"][last] = key_tables.CONSTANT
                mark_in_betweens(keys[last : last + 1], posed)
                _replace(clip, setting, index, keys, journal)


def _replace(clip: Clip, setting: Setting, index: int, keys: Keys, journal: Journal) -> None:
    if curve := clip.find(setting.path, index):
        require_writable(curve, setting.bone)
        keep_keys(curve, journal)
    write_keys(curve or clip.ensure(setting.path, index, setting.bone, journal), keys)
