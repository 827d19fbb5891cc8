"""On stepped animation, a lock's blends step too, so that no held pose is broken."""

from typing import Any

import numpy as np

from ...blender import nla
from ...blender.curves import keep_keys, read_keys, write_keys
from ...blender.journal import Journal
from ...blender.stepping import new_poses
from ...motion import keys as key_tables
from ...motion.rotations import Array
from ...motion.steps import held_influence
from ..model import Lock
from ..store import Store


def update(store: Store, journal: Journal) -> None:
    """Key each strip's influence from its blends, for as long as the animation stays stepped."""
    for lock in (each for each in store.locks if each.record.is_stepped):
        for placed in lock.strips:
            _step(placed.strip, _keys(lock, placed.strip), journal)


def frames_around(start: float, end: float) -> Array:
    return np.arange(np.floor(start) - 1, np.ceil(end) + 2)


def _keys(lock: Lock, strip: Any) -> Array | None:
    frames = frames_around(strip.frame_start, strip.frame_end)
    is_new = new_poses(lock.rig, [lock.bone], frames)
    if is_new is None:
        return None
    influence = held_influence(nla.ramp(frames, *nla.timing(strip)), is_new)
    kept = np.r_[True, np.diff(influence) != 0]
    return key_tables.new(frames[kept], influence[kept], key_tables.CONSTANT)


def _step(strip: Any, keys: Array | None, journal: Journal) -> None:
    if strip.use_animated_influence != (keys is not None):
        journal.set(strip, "use_animated_influence", keys is not None)
    curve = strip.fcurves.find("influence")
    if keys is not None and not np.array_equal(read_keys(curve)["co"], keys["co"]):
        keep_keys(curve, journal)
        write_keys(curve, keys)
