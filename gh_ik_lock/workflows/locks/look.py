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
from ...size import Load, over_limit
from ..room import most_frames


def live_look(
    live: Store, watched: list[str], keyed: Collection[str], frames: Array
) -> PoseSamples:
    _require_room(live, len(watched), keyed, frames)
    look = Look(frames)
    look.read(live, watched, keyed, slice(0, len(frames)))
    return look.samples


class Look:
    """If it is read in parts, bones that are only watched get no channels and single precision."""

    def __init__(self, frames: Array) -> None:
        self.samples = PoseSamples(frames, np.empty((len(frames), 4, 4)), {})

    def read(self, live: Store, watched: list[str], keyed: Collection[str], rows: slice) -> None:
        look, exact = self.samples, set(with_ancestors(live.rig, keyed))
        own = np.arange(len(look.frames))[rows]
        parts = pieces(len(own), len(watched))
        if len(parts) < 2 and len(own) == len(look.frames):
            self.samples = locked_pose(live, watched, look.frames)
            return
        for at in (own[each] for each in parts):
            part = locked_pose(live, watched, look.frames[at])
            look.rig_world[at] = part.rig_world
            for bone, matrices in part.pose.items():
                self._fill(look.pose, bone, at, matrices, "f8" if bone in exact else "f4")
            for bone in keyed:
                for name, values in part.channels[bone].items():
                    self._fill(look.channels.setdefault(bone, {}), name, at, values, "f8")

    def _fill(
        self, tables: dict[str, Array], name: str, rows: Array, values: Array, kind: str
    ) -> None:
        if name not in tables:
            tables[name] = np.empty((len(self.samples.frames), *values.shape[1:]), kind)
        tables[name][rows] = values


def _require_room(live: Store, watched: int, keyed: Collection[str], frames: Array) -> None:
    count = np.count_nonzero(frames % 1 == 0)
    # Few keys are fitted between the frames too, and each such moment costs as much as one.
    most = most_frames(live.rig, Load(watched=watched), keyed) * count // max(len(frames), 1)
    if count > most:
        raise IKLockError(
            f"The locks of '{live.rig.name}' cover {over_limit(count, most)}. "
            "Shorten them, or bake fewer at a time"
        )
