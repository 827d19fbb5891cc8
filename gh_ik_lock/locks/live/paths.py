"""A contact's path: where its goal is on each frame, as seen from its empty.

It is stored on the empty and not keyed, because Blender evaluates every keyed object on each frame.
"""

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import packing
from ...blender.journal import Journal
from ...motion.arrays import Frames, Matrices


def write(empty: Object, frames: Frames, path: Matrices, journal: Journal) -> None:
    rows = np.c_[frames, path.reshape(-1, 16)]
    journal.tag(empty, names.PATH_TAG, packing.pack_keys(rows.astype("<f4")))


def read(empty: Object) -> tuple[Frames, Matrices]:
    """Any other empty is its own goal."""
    if not empty.get(names.PATH_TAG):
        return np.zeros(1), np.eye(4)[None]
    rows = packing.unpack_keys(empty[names.PATH_TAG], "<f4").reshape(-1, 17).astype(float)
    return rows[:, 0], rows[:, 1:].reshape(-1, 4, 4)


def at(empty: Object, frames: Frames, *, is_stepped: bool) -> Matrices:
    known, path = read(empty)
    rows, share = np.divmod(np.interp(frames, known, np.arange(len(known))), 1)
    before, after = (path[(rows.astype(int) + step).clip(max=len(path) - 1)] for step in (0, 1))
    return np.asarray(before + (after - before) * (not is_stepped) * share[:, None, None])
