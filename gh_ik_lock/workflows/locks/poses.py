"""The frames of the animator's poses, which are all that Bake to My Poses keys."""

from collections.abc import Collection, Sequence

import numpy as np

from ...blender import layers, nla, scenes
from ...blender.curves import is_playing, key_points, period_of
from ...blender.dependencies import bones_behind
from ...blender.layers import Layer
from ...locks.live import targets
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...motion import ranges
from ...motion.arrays import Frames


def pose_frames(locks: Sequence[Lock], limbs: Sequence[Collection[str]]) -> dict[str, list[float]]:
    """For each bone: the keyed frames, and the ends of the holds and blends that move its limb."""
    if not locks:
        return {}
    rig = locks[0].rig
    # A prop or an IK target is posed along with the character.
    holders = (holder_of(lock) for lock in locks if lock.is_carry)
    owners = {rig, *filter(None, map(targets.target_of, locks)), *(x.block for x in holders if x)}
    spans = [(lock.start, lock.end) for lock in locks]
    stack = [layer for owner in owners for layer in layers.playing(owner)]
    frames = ranges.whole_frames([scenes.frame_range(scenes.scene_of(rig)), *spans])
    keyed = {frame for layer in stack for frame in _keyed(layer, frames).tolist()}
    marks: dict[str, list[float]] = {}
    for limb in limbs:
        behind = bones_behind(rig, limb)
        moving = (x for x in locks if "" in limb or not behind.isdisjoint(x.moved_bones))
        marks |= dict.fromkeys(limb, sorted(keyed.union(*map(_ends, moving))))
    return marks


def _ends(lock: Lock) -> set[int]:
    timings = (nla.timing(placed.strip) for placed in lock.strips if not placed.muted)
    return {
        round(frame)
        for start, end, blend_in, blend_out in timings
        for frame in (start, start + blend_in, end - blend_out, end)
    }


def _keyed(layer: Layer, frames: Frames) -> Frames:
    """Those of the frames that come nearest to one of its keys, on any lap."""
    by_period: dict[tuple[float, float], set[float]] = {}
    for curve in filter(is_playing, layer.clip.curves):
        lap = (curve.range()[0], period_of(curve)) if curve.modifiers else (0.0, 0.0)
        by_period.setdefault(lap, set()).update(key_points(curve)[:, 0].tolist())
    played, step = layer.action_time(frames), layer.placed.strip.scale if layer.placed else 1.0
    is_keyed = np.zeros(len(frames), bool)
    for (start, period), times in by_period.items():
        own = start + (played - start) % period if period else played
        early, late = (np.searchsorted(sorted(times), own + side / step) for side in (-0.5, 0.5))
        is_keyed |= late > early
    # Beyond its ends a strip holds one pose.
    is_moving = np.diff(played, prepend=played[0]) != 0
    return np.asarray(frames[is_keyed & (is_moving | np.r_[is_moving[1:], layer.placed is None])])
