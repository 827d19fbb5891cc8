"""A strip's own blends are straight ramps. Keys on its influence make them ease, or step.

On stepped animation they step, so that no held pose is broken.
"""

import numpy as np
from bpy.types import NlaStrip

from ...blender import nla
from ...blender.journal import Journal
from ...blender.stepping import new_poses
from ...motion import keys as key_tables
from ...motion.rotations import Array
from ...motion.steps import held_influence
from ..model import Lock
from ..store import Store


def update(store: Store, journal: Journal) -> None:
    for lock in store.locks:
        follow_timing(lock, journal)


def follow_timing(lock: Lock, journal: Journal) -> None:
    """Key each strip's influence from its ends and blends."""
    for placed in lock.strips if lock.record.shapes_its_blends else ():
        keys = _stepped(lock, placed.strip) if lock.record.is_stepped else None
        if keys is None and lock.record.has_echo and lock.record.uncut:
            keys = _cut_short(lock, placed.strip)
        elif keys is None and lock.record.is_eased:
            keys = _eased(*nla.timing(placed.strip))
        nla.key_influence(placed.strip, keys, journal)


def frames_around(start: float, end: float) -> Array:
    return np.arange(np.floor(start) - 1, np.ceil(end) + 2)


def _stepped(lock: Lock, strip: NlaStrip) -> Array | None:
    frames = frames_around(strip.frame_start, strip.frame_end)
    is_new = new_poses(lock.rig, [lock.bone], frames)
    if is_new is None:
        return None
    ramp = nla.ramp(frames, *nla.timing(strip), is_eased=lock.record.is_eased)
    influence = held_influence(ramp, is_new)
    kept = np.r_[True, np.diff(influence) != 0]
    return key_tables.new(frames[kept], influence[kept], key_tables.CONSTANT)


def _eased(start: float, end: float, blend_in: float, blend_out: float) -> Array:
    corners = np.array([start, start + blend_in, end - blend_out, end])
    frames = np.unique(corners.round(3))
    is_full = (frames > corners[1] - 1e-3) & (frames < corners[2] + 1e-3)
    return key_tables.with_slopes(frames, is_full.astype(float), np.zeros((len(frames), 2)))


def _cut_short(lock: Lock, strip: NlaStrip) -> Array:
    """Up to the cut it is as it was, and so as it is on the other laps."""
    start, end, blend_in, blend_out = nla.timing(strip)
    if lock.record.uncut and abs(end - (lock.record.placement.until or 0)) < 0.005:
        end, blend_out = lock.record.uncut
    if lock.record.is_eased:
        return _eased(start, end, blend_in, blend_out)
    corners = np.unique([start, start + blend_in, end - blend_out, end])
    return key_tables.new(corners, nla.ramp(corners, start, end, blend_in, blend_out))
