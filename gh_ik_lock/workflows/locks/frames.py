"""The frames that a bake keys, and the locks that stay live on them."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor
from operator import attrgetter

import numpy as np

from ...blender import layers, nla, scenes
from ...errors import IKLockError
from ...locks.model import Lock
from ...motion import ranges
from ...motion.keys import JUMP, jump_at
from ...motion.rotations import Array
from ...size import MOST_FRAMES
from ..room import strays_in

MOST_FRAMES_IN_QUARTERS = 500


def frames_of(
    locks: Sequence[Lock],
    also: Sequence[tuple[float, float]] = (),
    origin: float = 0.0,
    among: Sequence[Lock] = (),
) -> Array:
    """With the moments on which they jump, or those that they are baked `among`."""
    step = scenes.time_stretch(scenes.scene_of(locks[0].rig))
    spans = [*also, *(span for lock in locks for span in lock.spans)]
    if ranges.covered(spans) / min(step, 1) > MOST_FRAMES:
        longest = max(locks, key=lambda lock: lock.end - lock.start)
        way_out = f"Shorten the strip of '{longest.name}', or bake fewer locks at a time"
        # A prop's bake goes on to its last key.
        if also and longest.is_carry and longest.end - longest.start < MOST_FRAMES:
            clips = (layer.clip for layer in layers.playing(longest.rig))
            way_out = str(strays_in(clips, MOST_FRAMES) or way_out)
        raise IKLockError(f"The bake would be over {MOST_FRAMES:,} frames long. {way_out}")
    frames = ranges.shown_frames(spans, step, origin)
    # At the ends of a run of frames, the bake itself jumps back to the old curve.
    sides = np.reshape([pair for lock in among or locks for pair in _jumps(lock)], (-1, 2))
    is_inside = np.isin(np.floor(sides[:, 0]), frames) & np.isin(np.ceil(sides[:, 1]), frames)
    return with_sides(frames, sides[is_inside])


def _jumps(lock: Lock) -> list[tuple[float, float]]:
    """The moments on both sides of where it takes hold or lets go at once."""
    if lock.record.is_stepped or lock.is_carry:
        return []
    playing = [nla.timing(placed.strip) for placed in lock.strips if not placed.muted]
    # On one grid, so that no two jumps have keys that Blender would merge.
    ins = [ceil(at / JUMP - 1e-3) * JUMP for at, _, blend, _ in playing if blend < JUMP]
    outs = [floor(at / JUMP + 1e-3) * JUMP for _, at, _, blend in playing if blend < JUMP]
    return [*((at - jump_at(at), at) for at in ins), *((at, at + jump_at(at)) for at in outs)]


def with_sides(frames: Array, sides: Array) -> Array:
    """But for those too near a frame, which then stands for that side."""
    sides = sides.ravel()
    near = np.searchsorted(frames, sides + 0.9 * JUMP) - np.searchsorted(frames, sides - 0.9 * JUMP)
    return np.union1d(frames, sides[near == 0]) if (near == 0).any() else frames


def with_moments(frames: Array, locks: Iterable[Lock]) -> Array:
    """Also the moments between the frames, and on both sides of these locks' jumps."""
    parts = 4 if len(frames) < MOST_FRAMES_IN_QUARTERS else 2
    whole = frames[(frames % 1 == 0) & np.isin(frames + 1, frames)]
    sides = np.reshape([pair for lock in locks for pair in _jumps(lock)], (-1, 2))
    sides = sides[np.isin(np.floor(sides[:, 0]), whole)]
    return with_sides(np.union1d(frames, whole[:, None] + np.arange(parts) / parts), sides)


def by_limb(
    locks: Iterable[Lock], bones_of: Callable[[Lock], list[str]] = attrgetter("moved_bones")
) -> dict[tuple[str, ...], list[Lock]]:
    """The bones that these locks move, in groups that no lock ties to each other."""
    groups: dict[tuple[str, ...], list[Lock]] = {}
    for lock in locks:
        bones, own = bones_of(lock), [lock]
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
