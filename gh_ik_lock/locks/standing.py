"""Take a lock along when its character was moved while the lock was away: parked, baked or copied.

A lock that is playing stays in the world, where the user sees it. A contact always goes along: as a
child of its character, or by `live.stage`.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import TypeAlias

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..blender import keyed, layers
from ..blender.bones import rest_bones
from ..blender.curves import Clip, keep_keys, read_keys, write_keys
from ..blender.dependencies import drivers_of
from ..blender.journal import Journal
from ..blender.keyed import DELTAS
from ..blender.layers import Layer
from ..blender.typed import present
from ..motion import channels, fk, ranges, rotations
from ..motion import keys as key_tables
from ..motion.rotations import Array
from . import as_made, store
from .live import empties
from .model import Lock
from .record import Place

SAME_PLACE = 2e-6
Change: TypeAlias = Callable[[Array], Array]


def line_of(rig: Object) -> list[Object]:
    """The rig and its parents, nearest first."""
    return [rig, *(line_of(rig.parent) if rig.parent else ())]


def place_of(rig: Object, clip: Clip | None) -> Place:
    """As far as no animation decides it: from its topmost parent down to the first that moves."""
    line = line_of(rig)
    own = {name for bone, name, _ in (layers.transform_channels(clip) if clip else ()) if not bone}
    matrix = np.eye(4)
    while line and not (_moves(line[-1]) or (own and line[-1] == rig)):
        owner = line.pop()
        matrix = matrix @ parent_inverse(owner) @ np.array(owner.matrix_basis)
    if line == [rig] and not rig.constraints and "delta_location" not in own:
        # That is how an object with keys is placed.
        shift = np.array(Matrix.Translation(rig.delta_location[:]))
        matrix = matrix @ parent_inverse(rig) @ shift
    return as_place(rig, len(line), matrix)


def as_place(rig: Object, travelling: int, matrix: Array) -> Place:
    """`travelling` counts the rig and those of its parents that the matrix leaves out."""
    rest = np.eye(4)
    if not travelling and rig.pose and (bones := rest_bones(rig)):
        rest = np.array(bones[0].matrix_local) @ np.diag([*[bones[0].length] * 3, 1])
    return travelling, *np.ravel([matrix, matrix @ rest]).tolist()


def parent_inverse(owner: Object) -> Array:
    return np.array(owner.matrix_parent_inverse) if owner.parent else np.eye(4)


def _moves(owner: Object) -> bool:
    return has_rigging(owner) or any(layer.channels({""}) for layer in layers.playing(owner))


def has_rigging(owner: Object) -> bool:
    is_driven = any(x.data_path in (*channels.WIDTHS, *DELTAS) for x in drivers_of(owner))
    rides = owner.parent and (owner.parent_type != "OBJECT" or owner.parent.type == "CURVE")
    return bool(is_driven or rides or owner.constraints or owner.rigid_body)


def is_moved_only_by(rig: Object, layer: Layer) -> bool:
    others = (each for each in layers.playing(rig) if each.clip != layer.clip)
    is_keyed = any(each.channels({""}) for each in others)
    return place_of(rig, None)[0] <= 1 and not (is_keyed or has_rigging(rig))


def move_between(before: Place, now: Place) -> Array | None:
    """None if it has not moved, or the two cannot be compared."""
    if before[:1] != now[:1]:
        return None
    # Apply Transforms changes the object alone, and Edit Mode the first bone alone.
    old, new = np.reshape([before[1:], now[1:]], (2, 2, 4, 4))
    if np.isclose(old, new, rtol=SAME_PLACE, atol=SAME_PLACE).all(axis=(1, 2)).any():
        return None
    rests = [fk.inverted(each[0]) @ each[1] for each in (old, new)]
    is_same_rest = np.allclose(rests[0], rests[1], atol=SAME_PLACE)
    return np.asarray((new @ fk.inverted(old))[0 if is_same_rest else 1])


def is_in_the_world(lock: Lock) -> bool:
    """Whether its goal is its own, and rides on nothing."""
    empty = lock.empty
    if empty is None or empty.parent or empty.constraints or empty.library:
        return False
    return store.is_lock_empty(empty) and not lock.record.holds_target


def places_of(locks: Iterable[Lock]) -> dict[Clip | None, Place]:
    """For the clips of one rig's locks."""
    return {clip: place_of(rig, clip) for rig, clip in {(x.rig, x.clip) for x in locks}}


def catch_up(locks: Collection[Lock], journal: Journal) -> None:
    """From where their records say that the rig stood."""
    places = places_of(locks)
    for lock in locks:
        take_along(lock, move_between(lock.record.stood, places[lock.clip]), journal)


def take_along(lock: Lock, move: Array | None, journal: Journal) -> None:
    if move is not None and is_in_the_world(lock) and not lock.is_contact:
        move_empty(lock, move, journal)


def move_empty(lock: Lock, move: Array, journal: Journal) -> None:
    with as_made.no_edit(lock.empty, journal):
        _move_channels(lock, move, journal)


def _move_channels(lock: Lock, move: Array, journal: Journal) -> None:
    empty = present(lock.empty)
    clip, name = (
        Clip.played_by(empty.animation_data),
        channels.rotation_property(empty.rotation_mode),
    )
    is_turned = not np.allclose(move[:3, :3], np.eye(3), rtol=0, atol=SAME_PLACE)
    turn = rotations.decompose(move)[1]

    def turned(values: Array, back: Array) -> Array:
        own = rotations.multiply(turn, channels.to_quaternions(values, empty.rotation_mode))
        return channels.follow(rotations.multiply(own, back), empty.rotation_mode, values)

    changes: dict[str, Change] = {"location": lambda values: rotations.transform(move, values)}
    if is_turned:
        changes["delta_location"] = lambda values: values @ move[:3, :3].T
        changes[name] = lambda values: turned(values, rotations.IDENTITY)
        if hasattr(empty, f"delta_{name}"):
            changes[f"delta_{name}"] = lambda values: turned(values, rotations.inverse(turn))
    for path, change in changes.items():
        curves = [x for x in clip.curves if x.data_path == path] if clip else []
        before = tuple(getattr(empty, path))
        if clip and curves and is_turned:
            _key_anew(empty, clip, path, change, journal)
            continue
        for curve in curves:
            keys = key_tables.moved(
                keep_keys(curve, journal), (1, 1), (0, move[curve.array_index, 3])
            )
            write_keys(curve, keys, settle_handles=False)
        journal.on_failure(partial(setattr, empty, path, before))
        setattr(empty, path, change(np.array([before]))[0].tolist())


def _key_anew(empty: Object, clip: Clip, path: str, change: Change, journal: Journal) -> None:
    """A turn mixes the curves, so each gets a key on every frame."""
    frames = ranges.whole_frames([clip.span])
    modes = (read_keys(x)["interpolation"] for x in clip.curves if x.data_path == path)
    is_stepped = all((each == key_tables.CONSTANT).all() for each in modes)
    values = change(keyed.values_of(empty, path, frames))
    empties.key_channel(clip, path, frames, values, journal, is_stepped=is_stepped)
