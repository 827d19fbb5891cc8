"""The frames that a bake keys, and the locks that stay live on them."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...bake.core import MOST_FRAMES
from ...blender import scenes
from ...errors import IKLockError
from ...locks import edit
from ...locks.model import Lock
from ...motion import ranges
from ...motion.rotations import Array

MOST_FRAMES_IN_QUARTERS = 500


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


def with_moments(frames: Array, locks: Iterable[Lock]) -> Array:
    """Also the moments between the frames, but for those in which one of these locks jumps."""
    parts = 4 if len(frames) < MOST_FRAMES_IN_QUARTERS else 2
    edges = [edge for lock in locks for edge in edit.jumps(lock)]
    # A jump needs a key on both sides.
    sides = np.reshape(edges, (-1, 1)) + np.arange(2)
    frames = np.union1d(frames, sides[np.isin(sides, frames).any(axis=1)])
    whole = frames[(frames % 1 == 0) & np.isin(frames + 1, frames) & ~np.isin(frames, edges)]
    return np.union1d(frames, whole[:, None] + np.arange(parts) / parts)


def by_limb(locks: Iterable[Lock]) -> dict[tuple[str, ...], list[Lock]]:
    """The bones that these locks move, in groups that no lock ties to each other."""
    groups: dict[tuple[str, ...], list[Lock]] = {}
    for lock in locks:
        bones, own = lock.moved_bones, [lock]
        for other in [each for each in groups if not set(each).isdisjoint(bones)]:
            bones, own = [*other, *bones], groups.pop(other) + own
        groups[tuple(dict.fromkeys(bones))] = own
    return groups


def rivals_among(others: Iterable[Lock], bones: list[str], frames: Array) -> list[Lock]:
    """Those that act on some of these bones, on some of these frames."""
    near = (other for other in others if not set(other.moved_bones).isdisjoint(bones))
    return [other for other in near if is_on_any(other, frames)]


def is_on_any(lock: Lock, frames: Array) -> bool:
    return any(((start - 1 < frames) & (frames < end + 1)).any() for start, end in lock.spans)
