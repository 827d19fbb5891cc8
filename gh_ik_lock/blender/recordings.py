"""Numbers for every frame that play with no action: each is the curve of a driver on the frame."""

from functools import partial

import numpy as np
from bpy.types import Object

from ..motion import keys as key_tables
from ..motion.rotations import Array
from .curves import keep_keys, write_keys
from .dependencies import drivers_of
from .drivers import drive
from .journal import Journal


def record(
    owner: Object,
    path: str,
    frames: Array,
    values: Array,
    journal: Journal,
    between: int = key_tables.LINEAR,
) -> None:
    """`values` has a row for each frame, with a column for each part of an array."""
    curves = {(curve.data_path, curve.array_index): curve for curve in drivers_of(owner)}
    for index, column in enumerate(values.reshape(len(frames), -1).T):
        curve = curves.get((path, index))
        if curve is None:
            part = index if values.ndim > 1 else -1
            curve = drive(owner, path, part, "frame", {})
            curve.extrapolation = "CONSTANT"
            journal.on_failure(partial(owner.driver_remove, path, part))
        else:
            keep_keys(curve, journal)
        # Of equal values in a row, the first and the last are enough.
        changes = np.diff(column) != 0
        kept = np.r_[True, changes] | np.r_[changes, False]
        write_keys(curve, key_tables.new(frames[kept], column[kept], between))
    owner.update_tag(refresh={"OBJECT"})
