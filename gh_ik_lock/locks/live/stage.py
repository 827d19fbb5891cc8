"""Take contacts along when the user moves a character whose object is animated.

Their empties cannot be its children: Blender would evaluate every one of them on every frame. So
each notes where the stage stood, which is all of the character's place that no motion decides.
"""

import json
from collections.abc import Iterable, Sequence

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender import layers
from ...blender.curves import key_points
from ...blender.journal import Journal
from ...blender.sampling import sample_object
from ...blender.typed import present
from ...motion.arrays import Frames, Matrices
from .. import standing
from ..model import Lock
from ..record import Place

#: Keys and matrices that differ by less than this keep still.
STILL = 1e-5


def still_matrix(rig: Object, frames: Frames) -> Matrices | None:
    """The rig's matrix, if contacts on these frames can simply be its children."""
    if any(_keys_of(each) for each in standing.line_of(rig)):
        return None
    world = sample_object(rig, frames)
    return world[0] if np.allclose(world, world[0], 0, STILL) else None


def follow(locks: Iterable[Lock], journal: Journal) -> None:
    own = [x for x in _on_stage(locks) if x.empty and not _is_linked(x.empty)]
    place = _place(own) if own else ()
    for lock in own:
        noted = _noted(lock)
        if (move := _move(noted, place)) is not None:
            standing.move_empty(lock, move, journal)
            noted = {}
        # While its keys are changed one by one, a still object seems to travel.
        noted.setdefault(place[0], place)
        journal.tag(present(lock.empty), names.STAGE_TAG, json.dumps(list(noted.values())))


def moves_left(locks: Iterable[Lock]) -> dict[Lock, Matrices]:
    """The moves that empties have yet to make. Those of a library never can."""
    own = list(_on_stage(locks))
    place = _place(own) if own else ()
    return {x: move for x in own if (move := _move(_noted(x), place)) is not None}


def _on_stage(locks: Iterable[Lock]) -> Iterable[Lock]:
    loose = (x for x in locks if x.is_contact and x.empty and not x.empty.parent)
    return (x for x in loose if x.empty and not (x.empty.constraints or x.record.holds_target))


def _is_linked(empty: Object) -> bool:
    return bool(empty.library or empty.override_library)


def _noted(lock: Lock) -> dict[float, Place]:
    """By how many of the rig and its parents travelled."""
    text = lock.empty.get(names.STAGE_TAG, "[]") if lock.empty else "[]"
    return {place[0]: tuple(place) for place in json.loads(text)}


def _move(noted: dict[float, Place], place: Place) -> Matrices | None:
    before = noted.get(place[0], place)
    return None if before == place else standing.move_between(before, place)


def _place(locks: Sequence[Lock]) -> Place:
    """Down to the first object that travels, which is placed by its Delta Location."""
    rig, matrix = locks[0].rig, np.eye(4)
    line = standing.line_of(rig)
    count = max((at + 1 for at, each in enumerate(line) if _travels(each)), default=0)
    if count < len(line):
        matrix = sample_object(line[count], np.array([locks[0].start]))[0]
    if count and not standing.has_rigging(first := line[count - 1]):
        is_keyed = any(path == "delta_location" for path, _ in _keys_of(first))
        shift = Matrix() if is_keyed else Matrix.Translation(first.delta_location[:])
        matrix = matrix @ standing.parent_inverse(first) @ np.array(shift)
    return standing.as_place(rig, count, matrix)


def _travels(owner: Object) -> bool:
    spreads = (np.ptp(x) / max(1.0, np.abs(x).max()) for x in _keys_of(owner).values())
    return standing.has_rigging(owner) or any(each > STILL for each in spreads)


def _keys_of(owner: Object) -> dict[tuple[str, int], list[float]]:
    """The values that its own channels are keyed to. A modifier counts as a change."""
    found: dict[tuple[str, int], list[float]] = {}
    for layer in layers.playing(owner):
        for _, path, index in layer.channels({""}):
            if curve := layer.clip.find(path, index):
                values = [*key_points(curve)[:, 1].tolist(), *[0.0, 1.0] * len(curve.modifiers)]
                found.setdefault((path, index), []).extend(values or [0.0, 1.0])
    return found
