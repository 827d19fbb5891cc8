"""The constraints with which a lock that pulls moves the body. Its strip switches them on."""

from collections.abc import Iterator, Sequence
from math import copysign
from typing import TYPE_CHECKING

import numpy as np

from ... import names
from ...blender import recordings
from ...blender.bones import constraints_of
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.typed import Constraints, as_copy
from ...motion import keys as key_tables
from ...motion import rotations
from ...motion.arrays import Array, Frames
from ...skeleton import Skeleton
from .. import edit, saving
from ..live import base_track, followers, limbs
from ..live.helpers import own_target
from ..live.naming import Names
from ..model import GATE, Lock
from ..record import Address
from ..store import Store
from .moves import AFTER, BEFORE, FINISH, SQUARE, Move, Moves

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import ConstraintTypeItems

#: A move of a smaller size is rounding.
UNMOVED = 1e-6
NAMES = {
    BEFORE: names.PULL_CONSTRAINT,
    AFTER: names.PULL_CONSTRAINT,
    FINISH: names.FINISH_CONSTRAINT,
    SQUARE: names.SQUARE_CONSTRAINT,
}
TYPES: "dict[str, ConstraintTypeItems]" = {
    BEFORE: "COPY_TRANSFORMS",
    AFTER: "COPY_TRANSFORMS",
    FINISH: "COPY_ROTATION",
    SQUARE: "LIMIT_ROTATION",
}
MIX_MODES = {BEFORE: "AFTER_SPLIT", FINISH: "AFTER", AFTER: "BEFORE_SPLIT"}


def record(
    store: Store,
    locks: Sequence[Lock],
    skeleton: Skeleton,
    frames: Frames,
    moves: Moves,
    journal: Journal,
) -> Store:
    """Returns the store as it is afterwards."""
    parts = dict(_shared_out(locks, frames, moves))
    taken = [
        _connect(store, lock, own, skeleton, journal)
        for lock, (_, own) in parts.items()
        if not lock.is_from_library
    ]
    if any(taken):
        base_track.update(store.rig, journal)
        store = Store(store.rig)
    for lock in (each for each in store.locks if each in parts):
        times, own = parts[lock]
        between = key_tables.CONSTANT if lock.record.is_stepped else key_tables.LINEAR
        for (bone, name), place in _places(store, lock, own):
            stack = constraints_of(lock.rig, bone)
            _arrange(store, stack, (bone, name), place, journal)
            if place == SQUARE:
                continue
            facts = lock.rig.name, lock.key, bone, *[FINISH] * (place == FINISH)
            helper = own_target(stack[name], f"{bone} pull", journal, *facts)
            channels = _channels(own.get((bone, place)), len(times))
            recordings.record(helper, times, channels, journal, between)
    # A look at the result needs the limbs' solvers to know of new constraints.
    limbs.update(store, journal)
    return store


def amend(store: Store, locks: Sequence[Lock], frames: Frames, moves: Moves) -> bool:
    """Record one frame anew. False if that needs a constraint or a curve that is not there yet."""
    for lock, (_, own) in _shared_out(locks, frames, moves):
        places = dict(_places(store, lock, own))
        if _missing(places, own):
            return False
        for (bone, name), place in (each for each in places.items() if each[1] != SQUARE):
            helper = as_copy(constraints_of(lock.rig, bone)[name]).target
            channels = _channels(own.get((bone, place)), 1)
            if not (helper and recordings.amend(helper, frames[0], channels)):
                return False
    return True


def _shared_out(
    locks: Sequence[Lock], frames: Frames, moves: Moves
) -> Iterator[tuple[Lock, tuple[Frames, Moves]]]:
    """Locks that overlap share each move, by their strengths."""
    strengths = [edit.strength(lock, frames) for lock in locks]
    total = np.sum(strengths, axis=0).clip(rotations.TINY)
    for lock, strength in zip(locks, strengths, strict=True):
        rows = (lock.start - 1 < frames) & (frames < lock.end + 1)
        own = moves if rows.all() else {key: move.at(rows) for key, move in moves.items()}
        if not ((share := (strength / total)[rows]) == 1).all():
            own = {key: move.part(share) for key, move in own.items()}
        yield lock, (frames[rows], own)


def _channels(move: Move | None, count: int) -> dict[str, Array]:
    shift, turn, scale = move or Move(np.zeros((count, 3)), np.tile(rotations.IDENTITY, (count, 1)))
    steady = rotations.same_sign(turn) if count > 1 else turn
    return {
        "location": shift,
        "rotation_quaternion": steady * copysign(1, turn[0, 0]),
        "scale": np.ones((count, 3)) if scale is None else np.tile(scale[:, None], 3),
    }


def _places(store: Store, lock: Lock, moves: Moves) -> Iterator[tuple[Address, str]]:
    """Its constraints, and where the move of each comes."""
    for bone, name in (each for each in lock.record.pulled if each in store.pulls):
        plain = BEFORE if (bone, BEFORE) in moves else AFTER
        yield (bone, name), next((x for x in (FINISH, SQUARE) if name.startswith(NAMES[x])), plain)


def _missing(places: dict[Address, str], moves: Moves) -> list[tuple[str, str]]:
    present = {(bone, place) for (bone, _), place in places.items()}
    return [key for key, move in moves.items() if key not in present and move.size() > UNMOVED]


def _connect(store: Store, lock: Lock, moves: Moves, skeleton: Skeleton, journal: Journal) -> bool:
    """Give the lock a constraint for each bone that it moves. True if it lacked any."""
    rig, lock = store.rig, next(each for each in store.all if each == lock)
    places = dict(_places(store, lock, moves))
    if not (missing := _missing(places, moves)):
        return False
    taken, frame, added = Names(rig), names.frame_in(lock.name, round(lock.start)), []
    own = {stem: taken.for_constraint(stem, frame) for stem in set(NAMES.values())}
    for bone, place in missing:
        constraint = limbs.add_constraint(rig, bone, TYPES[place], own[NAMES[place]], journal)
        constraint.owner_space = "LOCAL" if place == SQUARE else "POSE"
        added.append((bone, own[NAMES[place]]))
    moved = [bone for bone, _ in (*places, *added)]
    known = {*moved, *(each[0] for each in lock.record.followers)}
    more = [
        (bone, taken.for_constraint(names.FOLLOW_CONSTRAINT, frame), leader)
        for bone, leader in followers.followers_of(rig, skeleton, *moved)
        if bone not in known
    ]
    for each in more:
        followers.add(rig, *each, journal)
    edit.set_keyed(lock, {constraint_path(*x[:2]): GATE for x in (*added, *more)}, journal)
    following = (*lock.record.followers, *more)
    saving.save(lock, journal, pulled=(*places, *added), followers=following, kept_for=None)
    return True


def _arrange(
    store: Store, stack: Constraints, address: Address, place: str, journal: Journal
) -> None:
    """The bone's own limits come after a pull, so that the live pose is one that keys can give."""
    bone, name = address
    if place != SQUARE and as_copy(stack[name]).mix_mode != MIX_MODES[place]:
        journal.set(stack[name], "mix_mode", MIX_MODES[place])
    others = [(n, x) for n, x in enumerate(stack) if (bone, x.name) not in store.pulls]
    now = stack.find(name)
    ours = store.constraints
    earlier = (n for n, x in others if (bone, x.name) in ours or not x.type.startswith("LIMIT"))
    last = {BEFORE: -1, SQUARE: len(stack) - 1}.get(place, max(earlier, default=-1))
    following = min((n for n, _ in others if n > last), default=len(stack))
    if now != last and not last < now < following:
        stack.move(now, last if now < last else last + 1)
        journal.on_failure(lambda: stack.move(stack.find(name), now))
