"""Numbers for every frame that play with no action: each is the curve of a driver on the frame."""

from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
from bpy.types import Object

from .. import names
from ..motion import keys as key_tables
from ..motion.channels import DEFAULTS
from ..motion.rotations import Array
from . import freshness
from .curves import key_points
from .dependencies import drivers_of
from .drivers import drive
from .journal import Journal
from .paths import evaluate_again

#: In place of a digest.
AMENDED = "amended"


def record(
    owner: Object,
    frames: Array,
    values: Mapping[str, Array],
    journal: Journal,
    between: int = key_tables.LINEAR,
) -> None:
    """By data path: a row for each frame, with a column for each part of an array."""
    values = {path: rows.round(7) + 0.0 for path, rows in values.items()}
    content = sha256(b"".join(each.tobytes() for each in (frames, *values.values())))
    content.update(repr((list(values), between)).encode())
    if owner.get(names.RECORDED_TAG) == content.hexdigest()[:16]:
        return
    journal.tag(owner, names.RECORDED_TAG, content.hexdigest()[:16])
    curves = {(curve.data_path, curve.array_index): curve for curve in drivers_of(owner)}
    for path, rows in values.items():
        for index, column in enumerate(rows.reshape(len(frames), -1).T):
            curve = curves.get((path, index))
            if curve is None and (column == _default(owner, path, index)).all():
                continue
            if curve is None:
                part = index if rows.ndim > 1 else -1
                if path in DEFAULTS:
                    # A channel whose driver is taken away again keeps the last value it was given.
                    journal.on_failure(partial(setattr, owner, path, tuple(getattr(owner, path))))
                curve = drive(owner, path, part, "frame", {})
                curve.extrapolation = "CONSTANT"
                journal.on_failure(partial(owner.driver_remove, path, part))
            # Of equal values in a row, the first and the last are enough.
            changes = np.diff(column) != 0
            kept = np.r_[True, changes] | np.r_[changes, False]
            _set_points(curve, np.c_[frames[kept], column[kept]], between, journal)
    owner.update_tag(refresh={"OBJECT"})
    freshness.changed(owner)


def amend(owner: Object, frame: float, values: Mapping[str, Array]) -> bool:
    """One frame alone, until all are recorded again. False if it needs another curve."""
    curves = {(curve.data_path, curve.array_index): curve for curve in drivers_of(owner)}
    for path, rows in values.items():
        for index, value in enumerate(rows[0].tolist()):
            if curve := curves.get((path, index)):
                curve.keyframe_points.insert(frame, value, options={"FAST"})
            elif abs(value - _default(owner, path, index)) > 1e-6:
                return False
    owner[names.RECORDED_TAG] = AMENDED
    owner.update_tag(refresh={"OBJECT"})
    return True


def _default(owner: Object, path: str, index: int) -> float | None:
    """A channel that only ever has this needs no curve."""
    return DEFAULTS[path][index] if path in DEFAULTS else None


def _set_points(curve: Any, points: Array, between: int, journal: Journal) -> None:
    """These keys have no handles to speak of, and writing just the rest is much faster."""

    def write(rows: Array) -> None:
        keys = curve.keyframe_points
        keys.clear()
        keys.add(len(rows))
        keys.foreach_set("co", rows.astype(np.float32).ravel())
        keys.foreach_set("interpolation", np.full(len(rows), between, np.int32))
        evaluate_again(curve.id_data)

    journal.on_failure(partial(write, key_points(curve)))
    write(points)
