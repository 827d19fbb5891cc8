"""Read and change a live lock's settings, most of which are its strip's."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from bpy.types import Object

from ..blender import nla
from ..blender.bones import constraints_of
from ..blender.curves import keep_keys
from ..blender.journal import Journal, temporarily
from ..blender.sampling import sample_object
from ..blender.typed import present
from ..motion.arrays import Frames, PerFrame, WorldMatrices
from . import saving, store
from .live import blends, contacts, empties, paths, stage
from .model import LINK_TYPE, SOFTNESS_SETTING, Lock
from .record import Address

Users: TypeAlias = Counter[Object | None]


def weight_of(lock: Lock) -> float:
    return lock.weight


def goal_of(lock: Lock, frames: Frames) -> WorldMatrices:
    """Where the lock wants its bone or its pivot: at its empty, or on a contact's path."""
    empty = present(lock.empty)
    path = paths.at(empty, frames, is_stepped=lock.record.is_stepped)
    move = stage.moves_left([lock]).get(lock, np.eye(4))
    return np.asarray(move @ sample_object(empty, frames) @ path)


def strength(lock: Lock, frames: Frames) -> PerFrame:
    """How far the lock's strips are blended in on each frame."""
    left = np.ones(len(frames))
    for placed in (each for each in lock.strips if not each.muted):
        left *= 1 - nla.influence(placed.strip, frames)
    return 1 - left


def set_weight(lock: Lock, weight: float, journal: Journal) -> None:
    set_keyed(lock, dict.fromkeys(lock.weighted, weight), journal)


def set_softness(lock: Lock, softness: float, journal: Journal) -> None:
    if lock.limb:
        set_keyed(lock, {lock.limb.path(SOFTNESS_SETTING): softness}, journal)
        saving.save(lock, journal, softness=softness)


def set_keyed(lock: Lock, values: Mapping[str, float], journal: Journal) -> None:
    for clip in saving.own_clips(lock, journal):
        for path, value in values.items():
            if curve := clip.find(path):
                keep_keys(curve, journal)
            clip.hold(path, value, clip.span)


def empty_users() -> Users:
    """How many locks use each empty. Counting takes long, so a change to many does it once."""
    locks = (lock for each in store.stores() for lock in each.all)
    return Counter(lock.empty for lock in locks if not lock.record.echo_of)


def own_empty(lock: Lock, journal: Journal, users: Users | None = None) -> Object | None:
    """The lock's empty, copied first where it is linked or a duplicated rig uses it too."""
    shared, users = lock.empty, users or empty_users()
    if shared is None or not (shared.library or users[shared] > 1):
        return shared
    users[shared] -= 1
    own = empties.copy(shared, lock.rig, journal)
    set_empty(lock, own, journal)
    return own


def set_empty(lock: Lock, empty: Object, journal: Journal) -> None:
    for kind in (LINK_TYPE,) if lock.is_contact else store.PINNING_TYPES:
        if constraint := lock.constraint(kind):
            journal.set(constraint, "target", empty)


def fitted_blends(blend_in: float, blend_out: float, length: float) -> tuple[float, float]:
    """Blends that are too long for their strip shrink together, so the lock still takes hold."""
    share = min(1.0, length / max(blend_in + blend_out, 1e-9))
    return blend_in * share, blend_out * share


def set_timing(
    lock: Lock,
    journal: Journal,
    *,
    start: float | None = None,
    end: float | None = None,
    blend_in: float | None = None,
    blend_out: float | None = None,
) -> None:
    """Move the ends of the lock; where its strip was split, the outer ends."""
    first, last = lock.strips[0].strip, lock.strips[-1].strip
    for strip in {first, last}:
        nla.keep_timing(strip, journal)
    blend_in = first.blend_in if blend_in is None else blend_in
    blend_out = last.blend_out if blend_out is None else blend_out
    if start is not None and end is not None and first == last:
        nla.set_range(first, start, max(end, start + 1))
    else:
        if start is not None:
            nla.set_range(first, min(start, first.frame_end - 1), first.frame_end)
        if end is not None:
            nla.set_range(last, last.frame_start, max(end, last.frame_start + 1))
    for strip in {first, last}:
        ramps = (
            blend_in if strip == first else strip.blend_in,
            blend_out if strip == last else strip.blend_out,
        )
        nla.set_blends(strip, *fitted_blends(*ramps, strip.frame_end - strip.frame_start))
    blends.follow_timing(lock, journal)


def set_eased(lock: Lock, is_eased: bool, journal: Journal) -> None:
    for placed in lock.strips:
        nla.key_influence(placed.strip, None, journal)
    blends.follow_timing(saving.save(lock, journal, is_eased=is_eased), journal)


def is_muted(lock: Lock) -> bool:
    return bool(lock.strips) and all(placed.muted for placed in lock.strips)


def set_muted(lock: Lock, muted: bool) -> None:
    for placed in lock.strips:
        placed.strip.mute = muted
        placed.track.mute = placed.track.mute and muted


@contextmanager
def silenced(locks: Iterable[Lock]) -> Iterator[None]:
    """See the animation beneath these locks."""
    with temporarily() as scratch:
        silence(list(locks), scratch)
        yield


def silence(locks: Collection[Lock], journal: Journal) -> None:
    for placed in (placed for lock in locks for placed in lock.strips):
        journal.set(placed.strip, "mute", True)
    contacts.record_again(locks, journal)


@contextmanager
def disabled(locks: Iterable[Lock], but: Container[Address] = ()) -> Iterator[None]:
    """The same for a prop's locks, whose offsets no strip switches."""
    with temporarily() as scratch:
        for lock in locks:
            for bone, name in (each for each in lock.constraints if each not in but):
                scratch.set(constraints_of(lock.rig, bone)[name], "enabled", False)
        yield
