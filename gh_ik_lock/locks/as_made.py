"""A stamp on an automatic lock's empty, which tells whether the user has changed it since."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from .. import names
from ..blender.curves import Clip, key_points
from ..blender.dependencies import drivers_of
from ..blender.journal import Journal
from ..motion import channels, rotations
from ..motion.rotations import Array
from ..motion.warp import Warp
from .model import Lock
from .record import Place

SAME_PLACE = 1e-5


@dataclass(frozen=True)
class Stamp:
    #: Its start, first and last held frame, and end, in its action's time.
    timing: list[float]
    #: Where its rig stood, and the empty's matrix then.
    stood: list[float]
    made_at: list[float]
    #: The empty's matrix and a digest of all else that moves it, as the extension last left them.
    left_at: list[float]
    path: int


def stamp(lock: Lock, stood: Place, journal: Journal) -> None:
    assert lock.empty is not None
    matrix = _own_matrix(lock.empty).ravel().tolist()
    made = Stamp(timing_of(lock), list(stood), matrix, matrix, _digest(lock.empty))
    journal.tag(lock.empty, names.AS_MADE_TAG, json.dumps(vars(made)))


def stamp_of(empty: Object | None) -> Stamp | None:
    text = empty.get(names.AS_MADE_TAG) if empty else None
    return Stamp(**json.loads(text)) if text else None


def timing_of(lock: Lock) -> list[float]:
    """As if no NLA strip had shifted, stretched or cut it."""
    placed, (first, last), end = lock.record.placement, lock.held, lock.end
    if lock.record.uncut and abs(end - (placed.until or 0)) < 0.005:
        end, last = lock.record.uncut[0], lock.record.uncut[0] - lock.record.uncut[1]
    return [(frame - placed.offset) / placed.scale for frame in (lock.start, first, last, end)]


def retime(lock: Lock, warp: Warp, journal: Journal) -> None:
    """The keys under it were moved too, so that this is no edit. `warp` is in its action's time."""
    if lock.empty and (made := stamp_of(lock.empty)):
        made = replace(made, timing=list(map(warp, made.timing)))
        journal.tag(lock.empty, names.AS_MADE_TAG, json.dumps(vars(made)))


def is_unmoved(empty: Object, rig_move: Array | None = None) -> bool:
    """It is where it was left, or has made the same move as its rig."""
    made = stamp_of(empty)
    if made is None or made.path != _digest(empty):
        return False
    places = [np.reshape(made.left_at, (4, 4))]
    if rig_move is not None:
        places.append(rig_move @ np.reshape(made.made_at, (4, 4)))
    own = _own_matrix(empty)
    allowed = SAME_PLACE * max(1.0, np.abs(own).max())
    return any(np.abs(own - place).max() <= allowed for place in places)


@contextmanager
def no_edit(empty: Object | None, journal: Journal) -> Iterator[None]:
    """What the block does to the empty is not the user's doing."""
    made = stamp_of(empty) if empty and is_unmoved(empty) else None
    yield
    if empty and made:
        made = replace(made, left_at=_own_matrix(empty).ravel().tolist(), path=_digest(empty))
        journal.tag(empty, names.AS_MADE_TAG, json.dumps(vars(made)))


def _own_matrix(empty: Object) -> Array:
    """Without its delta transforms, which its path animates."""
    turn = np.array([getattr(empty, channels.rotation_property(empty.rotation_mode))])
    turn = channels.to_quaternions(turn, empty.rotation_mode)[0]
    return rotations.compose(np.array(empty.location), turn, np.array(empty.scale))


def _digest(empty: Object) -> int:
    """Not of the keys' frames, which go with the lock's strip."""
    path = Clip.played_by(empty.animation_data)
    values: dict[tuple[str, int], Array] = {
        (name, index): np.array([value])
        for name in ("delta_location", "delta_rotation_euler")
        for index, value in enumerate(getattr(empty, name))
    }
    for curve in path.curves if path else ():
        values[curve.data_path, curve.array_index] = key_points(curve)[:, 1]
    ties = [bool(empty.parent), len(empty.constraints), len(drivers_of(empty))]
    # Apply Transforms changes it on a contact, which does not move by that.
    has_inverse = empty.parent and not empty.get(names.PATH_TAG)
    inverse = np.array(empty.matrix_parent_inverse if has_inverse else []).ravel()
    numbers = np.concatenate([ties, inverse, *(values[channel] for channel in sorted(values))])
    return zlib.crc32((numbers + 0.0).astype("<f4").tobytes())
