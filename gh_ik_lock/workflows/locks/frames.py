"""The frames that a bake keys, and the locks that stay live on them."""

from collections.abc import Iterable, Sequence

from ...bake.core import MOST_FRAMES
from ...blender import scenes
from ...errors import IKLockError
from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array


def frames_of(
    locks: Sequence[Lock], also: Sequence[tuple[float, float]] = (), origin: float = 0.0
) -> Array:
    step = scenes.time_stretch(scenes.scene_of(locks[0].rig))
    spans = list(also)
    for lock in locks:
        own = lock.spans
        if sum(end - start for start, end in own) / min(step, 1) > MOST_FRAMES:
            raise IKLockError(
                f"'{lock.name}' is over {MOST_FRAMES:,} frames long. Shorten its strip"
            )
        spans += own
    return ranges.shown_frames(spans, step, origin)


def rivals_among(others: Iterable[Lock], bones: list[str], frames: Array) -> list[Lock]:
    """Those that act on some of these bones, on some of these frames."""
    near = (other for other in others if not set(other.moved_bones).isdisjoint(bones))
    return [other for other in near if is_on_any(other, frames)]


def is_on_any(lock: Lock, frames: Array) -> bool:
    return any(((start - 1 < frames) & (frames < end + 1)).any() for start, end in lock.spans)
