"""The live pose that a bake must match, held in as little memory as will do."""

from collections.abc import Collection

import numpy as np

from ...bake.measure import pieces
from ...blender.bones import with_ancestors
from ...blender.sampling import PoseSamples
from ...errors import IKLockError
from ...locks.pose import locked_pose
from ...locks.store import Store
from ...motion.rotations import Array

MOST_BYTES = 3e9
#: Measured, for one bone at one moment, and with room for a copy.
WATCHED_BYTES, KEYED_BYTES = 128, 1100


def live_look(
    live: Store, watched: list[str], keyed: Collection[str], frames: Array
) -> PoseSamples:
    """Bones that are only watched have no channels, and Blender's own precision."""
    _require_room(live, len(watched), len(keyed), frames)
    parts = pieces(len(frames), len(watched))
    if len(parts) < 2:
        return locked_pose(live, watched, frames)
    look = PoseSamples(frames, np.empty((len(frames), 4, 4)), {})
    exact = set(with_ancestors(live.rig, keyed))
    for rows in parts:
        part = locked_pose(live, watched, frames[rows])
        look.rig_world[rows] = part.rig_world
        for bone, matrices in part.pose.items():
            _fill(look.pose, bone, rows, matrices, len(frames), "f8" if bone in exact else "f4")
        for bone in keyed:
            own = look.channels.setdefault(bone, {})
            for name, values in part.channels[bone].items():
                _fill(own, name, rows, values, len(frames), "f8")
    return look


def _fill(
    tables: dict[str, Array], name: str, rows: slice, values: Array, count: int, kind: str
) -> None:
    if name not in tables:
        tables[name] = np.empty((count, *values.shape[1:]), kind)
    tables[name][rows] = values


def _require_room(live: Store, watched: int, keyed: int, frames: Array) -> None:
    share = len(frames) * (watched * WATCHED_BYTES + keyed * KEYED_BYTES) / MOST_BYTES
    if share > 1:
        count = np.count_nonzero(frames % 1 == 0)
        raise IKLockError(
            f"The locks of '{live.rig.name}' cover {count:,} frames and move {watched} bones, "
            f"which is too much for one bake. Bake up to {int(count / share):,} frames at a time"
        )
