"""Automatic locks that the user has edited. They are the user's, and a new run leaves them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import nla
from ...blender.journal import Journal
from ...cleanup.planting import Planting
from ...locks import as_made, edit, standing
from ...locks.model import Lock
from ...locks.store import Store
from ...motion import fk, ranges
from ...motion.rotations import Array
from .choice import HeldLimb
from .reading import Poses, Reading

SAME_FRAME = 0.02


def stamp(locks: Sequence[Lock], journal: Journal) -> None:
    """For the locks of one run."""
    place = standing.place_of(locks[0].rig, locks[0].clip) if locks else ()
    for lock in locks:
        as_made.stamp(lock, place, journal)


def untouched(locks: Sequence[Lock]) -> list[Lock]:
    """Of one rig's locks, those that are as Auto Lock made them."""
    own = [lock for lock in locks if lock.origin == names.AUTO_ORIGIN]
    edited = {lock.key for lock in own if not lock.record.echo_of and _is_edited(lock)}
    return [lock for lock in own if (lock.record.echo_of or lock.key) not in edited]


def _is_edited(lock: Lock) -> bool:
    # One that has lost a part holds nothing.
    if lock.empty is None or not lock.strips:
        return False
    record = lock.record
    if len(lock.strips) > 1 or edit.is_muted(lock) or abs(edit.weight_of(lock) - 1) > 1e-4:
        return True
    if record.pull or record.softness or record.is_eased or record.pivot:
        return True
    made = as_made.stamp_of(lock.empty)
    if made is None:  # from a file of format 3 or older
        return lock.empty.parent not in (None, lock.rig) or bool(lock.empty.constraints)
    if lock.is_contact and lock.empty.parent not in (None, *standing.line_of(lock.rig)):
        return True
    if not np.allclose(made.timing, as_made.timing_of(lock), rtol=0, atol=SAME_FRAME):
        return True
    stood, stands = tuple(made.stood), standing.place_of(lock.rig, lock.clip)
    move = standing.move_between(stood, stands)
    if lock.is_contact and lock.empty.parent:
        # Apply Transforms leaves the rig's move in its children, and in its rest pose.
        old, new = (np.reshape(place[-16:], (4, 4)) for place in (stood, stands))
        move = new @ fk.inverted(old)
    return not as_made.is_unmoved(lock.empty, move)


def claimed_frames(edited: Sequence[Lock]) -> dict[str, Array]:
    """By bone: the frames that these locks hold, and those that they were made for."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for lock in edited:
        own, placed = spans.setdefault(lock.bone, []), lock.record.placement
        if not lock.record.echo_of:
            own.append(lock.held)
            if made := as_made.stamp_of(lock.empty):
                first, last = (placed.offset + placed.scale * x for x in made.timing[1:3])
                own.append((first, last))
    return {bone: ranges.whole_frames(own) for bone, own in spans.items() if own}


def without_claimed(
    claimed: dict[str, Array],
    held_limbs: list[HeldLimb],
    motion: Reading,
    planting: Planting,
    poses: Poses,
) -> tuple[Reading, Planting]:
    """For the report, which says nothing of the user's contacts."""
    tracks, fixes = [], []
    for held, track, fix in zip(held_limbs, motion.tracks, planting.limbs, strict=True):
        own = [claimed[x.bone] for x in held.handles if x.bone in claimed]
        taken = np.isin(motion.samples.frames, np.concatenate([[], *own]))
        steps = [step for step in fix.steps if not taken[poses.rows[step.span]].any()]
        reserved = taken if track.reserved is None else taken | track.reserved
        tracks.append(replace(track, reserved=reserved))
        fixes.append(replace(fix, steps=steps))
    figure = replace(motion.figure, limbs=tracks)
    return replace(motion, figure=figure), replace(planting, limbs=fixes)


def restack(rig: Object, edited: Sequence[Lock]) -> None:
    """Put their tracks among the new ones in the order of time, which decides how they blend."""
    for lock in sorted((x for x in edited if x.is_contact and x.strips), key=lambda x: x.start):
        own = (x for x in Store(rig).locks if x.bone == lock.bone and x.is_contact and x.strips)
        before = max((x for x in own if x.start < lock.start), key=lambda x: x.start, default=None)
        if before and not lock.is_from_library and not any(x.metas for x in lock.strips):
            nla.move_track(rig, lock.strips[0].track, above=before.strips[0].track)
