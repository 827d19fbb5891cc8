"""Move keys and strips in time, so that each pose comes on its new frame."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from bpy.types import FCurve, NlaStrip

from ..errors import IKLockError
from ..motion import keys as key_tables
from ..motion.arrays import Frames, Keys, Mask
from ..motion.warp import NEAR, Warp, bent_apart, is_in_motion
from . import nla
from .curves import SAME_TIME, Clip, evaluate, keep_keys, read_keys, write_keys
from .journal import Journal, temporarily

HANDLE_TYPES = ("handle_left_type", "handle_right_type")


def warp_clip(clip: Clip, warp: Warp, journal: Journal) -> None:
    for curve in clip.curves:
        warp_curve(curve, warp, journal)


def warp_curve(curve: FCurve, warp: Warp, journal: Journal) -> None:
    """It gets a key where its speed changes in mid-motion, and free handles where it needs them."""
    span = curve.range()[:]
    if not curve.keyframe_points or warp.leaves(*span):
        return
    keys, bends = keep_keys(curve, journal), warp.bends(*span)
    keys = warp.keys(_cut(curve, keys, bends[is_in_motion(keys, bends)]))
    if len(bends) or warp.scale_at(np.add(span, (NEAR, -NEAR))).min() < 1:
        _require_apart(curve, keys)
    write_keys(curve, keys, settle_handles=bool(len(bends)))
    # Blender would move automatic handles at the next edit of any key, and the motion with them.
    while (loose := bent_apart(keys, read_keys(curve)) & _is_loose(keys)).any():
        for side in HANDLE_TYPES:
            keys[side][loose] = key_tables.FREE
        write_keys(curve, keys)


def _is_loose(keys: Keys) -> Mask:
    return np.asarray(np.any([keys[side] != key_tables.FREE for side in HANDLE_TYPES], axis=0))


def _require_apart(curve: FCurve, keys: Keys) -> None:
    frames = key_tables.times(keys)
    if len(merged := frames[1:][np.diff(frames) < SAME_TIME]):
        raise IKLockError(
            f"Keys of {curve.data_path} would fall on each other, on frame {merged[0]:g}. "
            "Shorten the range by less"
        )


def _cut(curve: FCurve, keys: Keys, frames: Frames) -> Keys:
    if not len(frames):
        return keys
    with temporarily() as bare:
        for modifier in curve.modifiers:
            bare.set(modifier, "mute", True)
        cut = key_tables.cut_at(keys, frames.tolist(), partial(evaluate, curve))
    old = np.isin(key_tables.times(cut), key_tables.times(keys))
    for side in HANDLE_TYPES:
        cut[side][old] = keys[side]
    return cut


def as_warped(curve: FCurve, keys: Keys, warp: Warp) -> Keys:
    """What would become of these keys, if the curve had them."""
    with temporarily() as scratch:
        keep_keys(curve, scratch)
        write_keys(curve, keys, settle_handles=False)
        warp_curve(curve, warp, scratch)
        return read_keys(curve)


def outline_of(strip: NlaStrip, warp: Warp) -> dict[str, float]:
    """The settings for its new ends and blends."""
    start, end, blend_in, blend_out = nla.timing(strip)
    start, first, last, end = map(warp, (start, start + blend_in, end - blend_out, end))
    ends = {"frame_start_raw": start, "frame_end_raw": end}
    return nla.settings_of(strip) | ends | {"blend_in": first - start, "blend_out": end - last}


def lay_strips(wanted: Mapping[NlaStrip, dict[str, float]], journal: Journal) -> None:
    """Pass all the strips of a track together: one that gets longer pushes its neighbours."""
    journal.on_failure(partial(_lay, {strip: nla.settings_of(strip) for strip in wanted}))
    _lay(wanted)


def _lay(wanted: Mapping[NlaStrip, dict[str, float]]) -> None:
    for strip, settings in wanted.items():
        if strip.type == "CLIP":
            nla.apply_settings(strip, settings)
    for strip, settings in wanted.items():
        strip.frame_start_raw = settings["frame_start_raw"]
        strip.frame_end_raw = settings["frame_end_raw"]
        strip.blend_out = 0.0
        strip.blend_in, strip.blend_out = settings["blend_in"], settings["blend_out"]
