"""A baked clip covers all motion that the user made.

Only a blend or a still hold that runs over its end leaves its length alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil, floor, inf

import numpy as np
from bpy.types import Object

from ... import names
from ...bake import length, repeats
from ...bake.length import Span
from ...bake.written import Keyed, writes_in
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.sampling import sample_object
from ...locks.live import targets
from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array

STILL = 1e-6


class LeftOut(str):
    """A note about motion that an export of the clip does not have."""


@contextmanager
def covering(locks: Sequence[Lock], journal: Journal, notes: list[str]) -> Iterator[None]:
    """For a block that bakes these locks, and adds to these notes."""
    made = [
        (lock, {"", *lock.moved_bones}, targets.target_of(lock))
        for lock in locks
        if lock.spans and lock.origin != names.AUTO_ORIGIN
    ]
    begun = len(journal.log)
    yield
    by_clip: dict[Clip, list[tuple[Object, Keyed]]] = {}
    for written in writes_in(journal.log[begun:]):
        for each in (x for x in written.keyed if x.clip.action.use_frame_range):
            by_clip.setdefault(each.clip, []).append((written.owner, each))
    for clip, keyed in by_clip.items():
        in_clip = {
            lock: own
            for lock, bones, target in made
            if (own := [x for o, x in keyed if o in (lock.rig, target) and x.change.bone in bones])
        }
        if spans := [x for lock, own in in_clip.items() if (x := _motion_beyond(lock, clip, own))]:
            _cover(clip, min(x[0] for x in spans), max(x[1] for x in spans), journal, notes)
        if any(map(repeats.lap_of, clip.curves)):
            notes += _on_other_laps(clip, in_clip)


def _on_other_laps(clip: Clip, locks: dict[Lock, list[Keyed]]) -> list[LeftOut]:
    """A cycle's clip is one lap, or a game could not loop it."""
    start, end = clip.span
    return [
        LeftOut(
            f"'{lock.name}' is on another lap than the frames {start:g}–{end:g}, which an export "
            f"of '{clip.action.name}' has. Widen its manual frame range to include it"
        )
        for lock, own in locks.items()
        if lock.held[1] - own[0].delay < start or end < lock.held[0] - own[0].delay
    ][:1]


def _cover(clip: Clip, first: float, last: float, journal: Journal, notes: list[str]) -> None:
    if length.is_set_by_hand(clip.action):
        start, end = clip.span
        notes.append(
            LeftOut(
                f"'{clip.action.name}' has motion on frames {first:g}–{last:g}, but its manual "
                f"frame range is {start:g}–{end:g}. Widen that to export all of it"
            )
        )
        return
    outdated = length.note(clip)
    length.cover(clip, first, last, journal)
    if set(outdated) & set(notes):
        notes[:] = [*(each for each in notes if each not in outdated), *length.note(clip)]


def _motion_beyond(lock: Lock, clip: Clip, keyed: list[Keyed]) -> Span | None:
    """The action's frames that it needs for this lock, unless it has them."""
    delay = keyed[0].delay
    start, end = (frame + delay for frame in clip.span)
    first, last = (-inf, inf) if lock.is_carry else (floor(lock.start), ceil(lock.end))
    if start <= first and last <= end:
        return None
    # A cycle has no last key for a hold to come after.
    is_cyclic = any(map(repeats.lap_of, clip.curves))
    if lock.is_carry or is_cyclic or (lock.held[0] <= end and start <= lock.held[1]):
        moves = [_moving(x.change.frames, x.change.values[:, x.index]) for x in keyed]
        first, last = max(first, min(x[0] for x in moves)), min(last, max(x[1] for x in moves))
        if first < last and not lock.is_carry:
            first, last = _goal_moving(lock, ranges.whole_frames([(first, last)]))
    is_beyond = first < last and (first < start or end < last)
    return (floor(first - delay), ceil(last - delay)) if is_beyond else None


def _goal_moving(lock: Lock, frames: Array) -> Span:
    above = lock.empty
    while above and above != lock.rig and not Clip.played_by(above.animation_data):
        above = above.parent
    # One that merely rides on the rig adds nothing to the clip's own motion.
    if lock.empty is None or above == lock.rig:
        return inf, -inf
    return _moving(frames, sample_object(lock.empty, frames))


def _moving(frames: Array, values: Array) -> Span:
    """From the last frame with the first value, to the first frame with the last."""
    rows = values.reshape(len(frames), -1)
    begun, unfinished = (
        np.flatnonzero(~np.isclose(rows, rows[at], STILL, STILL).all(axis=1)) for at in (0, -1)
    )
    if not (len(begun) and len(unfinished)):
        return inf, -inf
    return float(frames[begun[0] - 1]), float(frames[unfinished[-1] + 1])
