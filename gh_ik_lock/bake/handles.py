"""Give keys their handle types back, as far as the curve stays the same."""

import numpy as np
from bpy.types import FCurve

from ..blender.curves import evaluate, read_keys, write_keys
from ..motion import keys as key_tables
from ..motion.arrays import Frames, Keys

TYPES = ("handle_left_type", "handle_right_type")
SAME_SHAPE = 1e-6
NEAR = 4  # keys


def restore_handle_types(curve: FCurve, before: Keys, baked: Frames) -> None:
    """Keys outside the `baked` frames get the types that they had `before`; else Aligned."""
    keys = read_keys(curve)
    times, old_times = key_tables.times(keys), key_tables.times(before)
    is_free = (keys[TYPES[0]] == key_tables.FREE) & (keys[TYPES[1]] == key_tables.FREE)
    is_users = np.isin(times, old_times) & ~np.isin(times, baked.astype("f4"))
    aligned = keys.copy()
    for side in TYPES:
        aligned[side][is_free & key_tables.are_smooth(keys)] = key_tables.ALIGNED
    wanted, was = aligned.copy(), before[np.searchsorted(old_times, times[is_users])]
    for side in TYPES:
        wanted[side][is_users] = was[side]

    probes = _thirds(np.r_[times[0] - 1, times, times[-1] + 1])
    shape = evaluate(curve, probes)
    allowed = SAME_SHAPE * max(1.0, float(np.abs(shape).max()))
    while True:
        write_keys(curve, wanted)
        gaps = np.abs(evaluate(curve, probes) - shape)
        changed = np.flatnonzero(np.any([wanted[x] != keys[x] for x in TYPES], axis=0))
        if gaps.max() <= allowed or not len(changed):
            return
        # The key that is to blame is the one whose handles Blender moved most.
        now = read_keys(curve)
        moved = sum(np.abs(now[x] - keys[x]).sum(axis=1) for x in ("handle_left", "handle_right"))
        over, is_mended = np.flatnonzero(gaps > allowed), np.zeros(len(keys) + 1, bool)
        blamed = set()
        for segment in (over[np.argsort(-gaps[over], kind="stable")] // 2).tolist():
            if not is_mended[segment]:
                is_mended[max(0, segment - NEAR) : segment + NEAR + 1] = True
                place = int(np.searchsorted(changed, segment))
                near = changed[max(0, place - NEAR) : place + NEAR]
                near = near[np.argsort(np.abs(near + 0.5 - segment))[:NEAR]]
                blamed.add(near[np.asarray(moved)[near].argmax()])
        for at in blamed:
            wanted[at] = keys[at] if wanted[at] == aligned[at] else aligned[at]


def _thirds(times: Frames) -> Frames:
    """Two moments in each segment, which with its keys fix a cubic."""
    return np.asarray(np.linspace(times[:-1], times[1:], 4, axis=1)[:, 1:3].ravel())
