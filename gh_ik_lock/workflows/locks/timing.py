"""Change when a lock holds, as an animator counts: the held frames, and the blends outside them."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from ...blender import scenes
from ...blender.journal import Journal, transaction
from ...errors import IKLockError
from ...locks import as_made, edit, saving, shifting, store
from ...locks.arguments import LAST_FRAME, require_number, require_pullable
from ...locks.live import blends, build
from ...locks.model import Lock
from ...locks.record import Placement
from ...locks.remove import require_editable
from ...motion.warp import Warp
from .. import upkeep
from ..anchors import activations
from .partners import with_partners
from .pin import check_reach


@dataclass(frozen=True)
class Timing:
    #: The first and the last moment at which it holds fully.
    first: float
    last: float
    blend_in: float
    blend_out: float

    @property
    def start(self) -> float:
        return self.first - self.blend_in

    @property
    def end(self) -> float:
        return self.last + self.blend_out

    def with_part(self, part: str, value: float) -> "Timing":
        """One field changed, as far as the others allow. A strip is a frame long at least."""
        shortest = max(0.0, 1 - self.blend_in - self.blend_out)
        if part == "first":
            value = min(value, self.last - shortest)
        elif part == "last":
            value = max(value, self.first + shortest)
        else:
            value = max(value, 0.0, 1 - (self.end - self.start - getattr(self, part)))
        return replace(self, **{part: value})

    def moved(self, frames: float) -> "Timing":
        return replace(self, first=self.first + frames, last=self.last + frames)


def timing_of(lock: Lock) -> Timing:
    if not lock.strips:
        return Timing(0.0, 0.0, 0.0, 0.0)
    blend_in, blend_out = lock.strips[0].strip.blend_in, lock.strips[-1].strip.blend_out
    return Timing(lock.start + blend_in, lock.end - blend_out, blend_in, blend_out)


def require_retimable(lock: Lock) -> None:
    require_editable(lock.rig, [lock])
    if not lock.strips:
        raise IKLockError(f"'{lock.name}' has lost its strip. Repair it first")
    if any(placed.metas for placed in lock.strips):
        raise IKLockError(
            f"'{lock.name}' is in a meta strip. Move that in the NLA editor, or take it apart"
        )


def set_timing(
    lock: Lock, timing: Timing, journal: Journal, users: edit.Users | None = None
) -> None:
    """Where both ends move alike, so do the pieces of a split strip, and the empty's keys."""
    if frames := _shift_to(lock, timing):
        shifting.shift(lock, Warp.even(1, frames), journal, users)
        blends.follow_timing(lock, journal)
    elif timing != timing_of(lock):
        edit.set_timing(
            lock,
            journal,
            start=timing.start,
            end=timing.end,
            blend_in=timing.blend_in,
            blend_out=timing.blend_out,
        )


def _shift_to(lock: Lock, timing: Timing) -> float:
    """By how many frames it moves as a whole; 0 if it changes in any other way."""
    now = timing_of(lock)
    frames = timing.first - now.first
    return frames if np.allclose(astuple(timing), astuple(now.moved(frames)), 0, 1e-6) else 0.0


def with_their_partners(wanted: Mapping[Lock, Timing]) -> dict[Lock, Timing]:
    """What is attached to a lock that moves as a whole goes along."""
    shifts = {lock: _shift_to(lock, timing) for lock, timing in wanted.items()}
    found: dict[Lock, Timing] = {}
    for frames in set(shifts.values()) - {0.0}:
        partners = with_partners([lock for lock in wanted if shifts[lock] == frames])
        found |= {lock: timing_of(lock).moved(frames) for lock in partners}
    return found | dict(wanted)


def require_possible(lock: Lock, timing: Timing) -> None:
    require_retimable(lock)
    if timing.last < timing.first or (
        timing.end - timing.start < 1 and not _shift_to(lock, timing)
    ):
        raise IKLockError(
            f"A hold from frame {timing.first:g} to {timing.last:g} would have no length. "
            "Choose a later last frame"
        )
    for frame in (timing.start, timing.end):
        require_number(f"new frame of '{lock.name}'", frame, -LAST_FRAME, LAST_FRAME)
    require_pullable(lock.bone, timing.end - timing.start, lock.wanted_pull)


def retime(wanted: Mapping[Lock, Timing]) -> list[str]:
    """Give these locks their timings, and return whatever now keeps any from holding."""
    now = (lock for own in upkeep.current(wanted).values() for lock in own)
    wanted = with_their_partners({lock: wanted[lock] for lock in now if lock in wanted})
    for lock, timing in wanted.items():
        require_possible(lock, timing)
    with scenes.unkeyed_posing_kept({lock.rig: () for lock in wanted}), transaction() as journal:
        users = edit.empty_users()
        for lock, timing in wanted.items():
            set_timing(lock, timing, journal, users)
        playing = store.current(lock for lock in wanted if not lock.is_parked)
        for rig in playing:
            build.update(store.Store(rig), journal)
        return [text for rig, own in playing.items() for text in check_reach(rig, own, journal)]


def move(locks: Lock | Iterable[Lock], frames: float) -> list[str]:
    require_number("number of frames", frames, -2 * LAST_FRAME, 2 * LAST_FRAME)
    found = (lock for own in upkeep.current(locks).values() for lock in own)
    return retime({lock: timing_of(lock).moved(frames) for lock in found})


def with_the_keys(
    lock: Lock, warp: Warp, journal: Journal, users: edit.Users, placement: Placement | None = None
) -> None:
    """The animation under it has made this change too: its keys, or its strip to `placement`."""
    record = lock.record
    require_pullable(lock.bone, warp(lock.end) - warp(lock.start), lock.wanted_pull)
    shifting.shift(lock, warp, journal, users)
    if placement is None:
        placement = record.placement
        as_made.retime(lock, warp.within(placement.scale, placement.offset), journal)
    if placement.until is not None:
        placement = replace(placement, until=round(warp(placement.until), 3))
    now = replace(
        record, placement=placement, open_span=record.open_span and (lock.start, lock.end)
    )
    if record.uncut:
        end, blend_out = record.uncut
        now = replace(now, uncut=(warp(end), warp(end) - warp(end - blend_out)))
    if now != record:
        saving.save(replace(lock, record=now), journal)
    activations.follow_retime(lock, journal)
