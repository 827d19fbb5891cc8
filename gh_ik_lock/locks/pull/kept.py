"""A pull from before format 5 keeps the recording that it was saved with, until it is edited."""

import numpy as np

from ... import names
from ...blender.bones import constraints_of
from ...blender.curves import key_points
from ...blender.dependencies import drivers_of
from ...blender.journal import Journal
from ...blender.typed import as_copy
from ...character import Motion
from ...motion import rotations
from ...motion.arrays import Rows
from ...solve.correction import Correction
from .. import saving
from ..model import Lock
from .goals import Goals
from .layout import overlap

#: For each root of a frame: well above rounding, and below a move of a millimetre.
SAME = 1e-4


def still_kept(goals: Goals, journal: Journal) -> list[Lock]:
    """The others are to be solved, now and from now on."""
    pulling = goals.layout.pulling
    old = [lock for lock in pulling if lock.record.kept_for is not None]
    kept = [lock for lock in old if _is_recorded(lock) and _is_as_it_was(lock, goals, journal)]
    while shared := [x for x in kept if any(overlap(x, y) for y in pulling if y not in kept)]:
        kept = [lock for lock in kept if lock not in shared]
    for lock in (each for each in old if each not in kept and not each.is_from_library):
        saving.save(lock, journal, kept_for=None)
    return kept


def _is_recorded(lock: Lock) -> bool:
    """On the frames that it has now. A lean had no recording."""
    present = (each for each in lock.record.pulled if each in lock.constraints)
    own = (each for each in present if not each[1].startswith(names.SQUARE_CONSTRAINT))
    helpers = [as_copy(constraints_of(lock.rig, bone)[name]).target for bone, name in own]
    if not all(each and each.get(names.RECORDED_TAG) for each in helpers):
        return False
    starts = [key_points(curve)[0, 0] for each in helpers for curve in drivers_of(each)[:1]]
    return abs(starts[0] - lock.start) <= 1 if starts else lock.leans


def _is_as_it_was(lock: Lock, goals: Goals, journal: Journal) -> bool:
    frames, pose = goals.animated.frames, goals.animated.pose
    rows = (lock.start <= frames) & (frames <= lock.end)
    bones = dict.fromkeys([lock.bone, *(bone for bone, _ in lock.record.pulled)])
    parts = [pose[bone][rows, :3] for bone in bones if bone in pose]
    pins = (pin for other, pin in goals.pins.items() if overlap(other, lock))
    weighted = [(x.matrices[:, :3].T * x.weight * (1 + x.lock.pull)).T[rows] for x in pins]
    parts.append(np.sum(weighted, axis=0))
    numbers = (np.array(parts) / (1, 1, 1, goals.rigged.size)).ravel()
    if lock.leans and lock.anchor:
        numbers = np.append(numbers, np.array(lock.anchor.matrix_basis)[:3, :3])
    # A few sums that nearly any edit changes. Unlike a hash, they forgive rounding.
    sums = np.sin(np.outer((1, 2, 3), np.arange(1.0, len(numbers) + 1) ** 1.5)) @ numbers
    if lock.record.kept_for:
        return bool(np.abs(sums - lock.record.kept_for).max() < SAME * np.sqrt(rows.sum()))
    if not lock.is_from_library:
        saving.save(lock, journal, kept_for=tuple(sums.tolist()))
    return True


def correction_to(motion: Motion, wanted: Motion, uppers: Rows) -> Correction:
    """For such a pull after Unbake, when only the baked keys have had its look."""
    turns = rotations.from_matrix(wanted.turns @ motion.turns.swapaxes(2, 3))
    knees, ends = wanted.places[:, uppers + 1], wanted.places[:, uppers + 2]
    level, on = 0 * turns[:, uppers] + rotations.IDENTITY, np.ones(len(turns), bool)
    return Correction(wanted.places, turns, ends, level, turns[:, uppers], knees, on, on)
