"""Which frames hold a pose, and which only hold the motion between two poses.

Carrying motion over and baking it both need a key on every frame. The extra keys are marked as
Generated, so that six poses are still six poses afterwards.
"""

from collections.abc import Collection

import numpy as np
from bpy.types import FCurve, Object

from ...blender import layers, nla, scenes, tags
from ...blender.curves import Clip, key_points
from ...blender.dependencies import drivers_of
from ...blender.paths import split_bone
from ...blender.typed import driver_of, read_all
from ...errors import IKLockError
from ...motion import keys as key_tables
from ...motion import ranges
from ...motion.arrays import Frames, Keys
from ...size import Load, over_limit
from ..room import most_frames, strays_in

# Blender's own number for this type of key.
GENERATED = 5
#: A watched bone is held twice here, with its channels.
WATCHING_COST = 3
#: On each frame: a location and a rotation.
CONTROL_KEYS = 7


def bone_curves(clip: Clip | None) -> list[FCurve]:
    return [curve for curve in clip.curves if split_bone(curve.data_path)[0]] if clip else []


def posed_frames(clip: Clip | None) -> Frames:
    """The whole frames on which the user has keyed a bone."""
    times = [np.empty(0), *map(_posed_times, bone_curves(clip))]
    return np.asarray(np.unique(np.concatenate(times).round()).astype(int))


def mark_in_betweens(keys: Keys, posed: Frames) -> None:
    between = ~np.isin(key_tables.times(keys), posed)
    keys["type"][between] = GENERATED
    # Keying over a key keeps its type. A copy of its value, in an easing setting that is not in
    # use, shows whether the user has since made a pose of it.
    keys["back"][between] = keys["co"][between, 1]


def moving_frames(rig: Object) -> Frames:
    """Every whole frame on which the action or the NLA may move the bones."""
    curves = bone_curves(Clip.played_by(rig.animation_data))
    keyed = (curve for curve in curves if curve.keyframe_points or curve.sampled_points)
    spans = [(curve.range()[0], curve.range()[1]) for curve in keyed]
    for placed in nla.placed_strips(rig) if nla.is_awake(rig) else ():
        # A lock's strip counts, but not the one that only holds the locks off.
        is_idle = tags.role_of(placed.clip.action) and placed.strip.extrapolation != "NOTHING"
        if not placed.muted and not is_idle and bone_curves(placed.clip):
            spans.append((placed.strip.frame_start, placed.strip.frame_end))
    endless = any(curve.modifiers or curve.extrapolation != "CONSTANT" for curve in curves)
    if endless or any("frame" in driver_of(curve).expression for curve in drivers_of(rig)):
        scene = scenes.scene_of(rig)
        spans.append((scene.frame_start, scene.frame_end))
    return ranges.whole_frames([(np.min(spans), np.max(spans))] if spans else [])


def fitting_frames(
    rig: Object, keyed: Collection[str], watched: int, new_controls: int = 0
) -> Frames:
    """The moving frames, unless they are too many to key these bones on."""
    frames = moving_frames(rig)
    load = Load(watched=WATCHING_COST * watched, keys=CONTROL_KEYS * new_controls)
    most = most_frames(rig, load, keyed)
    if len(frames) > most:
        strays = strays_in((layer.clip for layer in layers.playing(rig)), most)
        raise IKLockError(
            f"'{rig.name}' moves on {over_limit(len(frames), most)}. "
            f"{strays or 'Split its animation into shorter actions'}"
        )
    return frames


def _posed_times(curve: FCurve) -> Frames:
    if curve.sampled_points:
        return np.array([point.co[0] for point in curve.sampled_points])
    times, values = key_points(curve).T
    kinds = read_all(curve.keyframe_points, "type", kind=np.int32)[:, 0]
    if GENERATED in kinds:
        copies = read_all(curve.keyframe_points, "back")[:, 0]
        times = times[(kinds != GENERATED) | (copies != values)]
    return np.asarray(times)
