"""Change when a lock holds, as an animator counts: the held frames, and the blends outside them."""

from dataclasses import dataclass, replace

from ...blender import nla, scenes
from ...blender.journal import Journal, transaction
from ...errors import IKLockError
from ...locks import edit
from ...locks.arguments import require_pullable
from ...locks.live import blends
from ...locks.model import Lock
from ...locks.remove import require_editable
from .. import upkeep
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


def set_timing(lock: Lock, timing: Timing, journal: Journal) -> None:
    """Where both ends move alike, the pieces of a split strip move together."""
    now = timing_of(lock)
    frames = timing.first - now.first
    if len(lock.strips) > 1 and timing == now.moved(frames):
        for placed in lock.strips[:: -1 if frames > 0 else 1]:
            start, end, *ramps = nla.timing(placed.strip)
            nla.keep_timing(placed.strip, journal)
            nla.set_range(placed.strip, start + frames, end + frames)
            nla.set_blends(placed.strip, *ramps)
        blends.follow_timing(lock, journal)
    elif timing != now:
        edit.set_timing(
            lock,
            journal,
            start=timing.start,
            end=timing.end,
            blend_in=timing.blend_in,
            blend_out=timing.blend_out,
        )


def retime(lock: Lock, timing: Timing) -> list[str]:
    """Give the lock this timing, and return whatever now keeps it from holding."""
    (lock,) = upkeep.current(lock)[lock.rig]
    require_retimable(lock)
    if timing.last < timing.first or timing.end - timing.start < 1:
        raise IKLockError(
            f"A hold from frame {timing.first:g} to {timing.last:g} would have no length. "
            "Choose a later last frame"
        )
    require_pullable(lock.bone, timing.end - timing.start, lock.wanted_pull)
    with scenes.unkeyed_posing_kept({lock.rig: ()}), transaction() as journal:
        set_timing(lock, timing, journal)
        return [] if lock.is_parked else check_reach(lock.rig, [lock], journal)
