"""Retime Shot: move or stretch a range of a character's keys, with its locks and its props."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bpy.types import KinematicConstraint, Object

from ... import names
from ...blender import nla, scenes
from ...blender.bones import constraint_stacks
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...errors import IKLockError
from ...locks import edit, store
from ...locks.arguments import LAST_FRAME, require_number
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...motion.warp import NEAR, Warp
from ...size import MOST_FRAMES
from .. import upkeep
from ..anchors import activations
from . import stored_timing
from .props import carried_by
from .shot_keys import Retimed, key_frames, retime_keys
from .shot_shapes import retime_shapes
from .timing import require_retimable, with_the_keys


def retime_shot(
    owners: Sequence[Object],
    first: float,
    last: float,
    new_last: float,
    new_first: float | None = None,
) -> list[str]:
    """Returns notes on what keeps its timing."""
    for owner in owners:
        scenes.require_changeable(owner)
    owners = list(dict.fromkeys(owners))
    upkeep.settle()
    carries = [lock for owner in owners for lock in carried_by(owner) if lock.rig not in owners]
    keyed = list(dict.fromkeys([*owners, *(x for owner in owners for x in _led_by(owner))]))
    warp = _warp(keyed, first, last, first if new_first is None else new_first, new_last)
    notes: list[str] = []
    for owner in keyed:
        scenes.require_changeable(owner)
        nla.require_not_tweaking(owner)
    with transaction() as journal:
        done = {owner: retime_keys(owner, warp, journal, notes) for owner in keyed}
        retime_shapes(keyed, warp, journal, notes)
        locks = [x for owner in owners for x in store.Store(owner).all if not x.record.echo_of]
        users = edit.empty_users()
        for lock in (each for each in (*locks, *carries) if each.strips):
            _retime_lock(lock, warp, done.get(lock.rig, Retimed()), users, journal)
        stored_timing.follow(owners, done, warp, journal)
    upkeep.verify()
    scenes.refresh()
    return [*notes, *_left_behind(owners, warp)]


def _warp(
    keyed: list[Object], first: float, last: float, new_first: float, new_last: float
) -> Warp:
    given = {"first": first, "last": last, "new first": new_first, "new last": new_last}
    for name, frame in given.items():
        require_number(f"{name} frame", frame, -LAST_FRAME, LAST_FRAME)
    is_one_pose = first == last and new_first == new_last
    if last <= first and not is_one_pose:
        raise IKLockError(
            f"The range is from frame {first:g} to {last:g}. Choose a later last frame"
        )
    if new_last <= new_first and not is_one_pose:
        raise IKLockError(
            f"Frame {last:g} would go to {new_last:g}, and cross the keys from frame "
            f"{new_first:g} on. Choose a new last frame after {new_first:g}"
        )
    frames = np.concatenate([[last], *map(key_frames, keyed)])
    if new_last - last > min(MOST_FRAMES, LAST_FRAME - frames.max()):
        raise IKLockError(f"Frame {new_last:g} is too late. Choose an earlier new last frame")
    pairs = {first: new_first, last: new_last}
    if new_first != first and len(earlier := frames[frames < first - NEAR]):
        if new_first <= (before := float(earlier.max())):
            raise IKLockError(
                f"Frame {first:g} would go to {new_first:g}, and cross the keys on frame "
                f"{before:g}. Move it by less, or take those into the range"
            )
        pairs = {before: before, **pairs}
    return Warp(tuple(map(float, pairs)), tuple(map(float, pairs.values())))


def _led_by(owner: Object) -> list[Object]:
    """Its IK targets, and the props and anchors whose oldest lock is its own.

    So two characters that share one can be retimed one after the other.
    """
    stacks = (x for _, stack in constraint_stacks(owner) for x in stack)
    aims = [
        y for x in stacks if isinstance(x, KinematicConstraint) for y in (x.target, x.pole_target)
    ]
    found = [each for each in aims if each and each.type != "ARMATURE"]
    for prop in {lock.rig for lock in carried_by(owner)}:
        carries = (x for x in store.locks_of(prop) if x.is_carry)
        holder = holder_of(min(carries, key=_age))
        found += [prop] if holder and holder.block == owner and not prop.pose else []
    for anchor, own in activations.by_anchor().items():
        found += [anchor] if min((x.lock for x in own), key=_age).rig == owner else []
    return [x for x in (*found, *stored_timing.baked_props(owner)) if x.animation_data]


def _age(lock: Lock) -> tuple[int, str]:
    """By the frame that it was made on, which no retime changes."""
    return names.frame_in(lock.name, 0), lock.key


def _retime_lock(
    lock: Lock, warp: Warp, done: Retimed, users: edit.Users, journal: Journal
) -> None:
    placed = lock.record.placement
    strips = [x for x in done.strips if x[0] == lock.clip and not lock.is_parked]
    if strips:
        own = min(strips, key=lambda each: abs(each[1] - placed.offset))[2]
        placed = replace(placed, offset=own(placed.offset), scale=own.scale * placed.scale)
    elif lock.is_parked and lock.clip:
        if lock.clip not in done.clips:
            return
        own = _as_placed(done.clips, lock.clip, lock)
    else:
        own = warp
    if not own.leaves(lock.start, lock.end):
        require_retimable(lock)
        with_the_keys(lock, own, journal, users, placed if strips else None)


def _as_placed(clips: dict[Clip, Warp], clip: Clip, lock: Lock) -> Warp:
    """A parked lock lies where its clip last played."""
    placed = lock.record.placement
    return clips[clip].within(1 / placed.scale, -placed.offset / placed.scale)


def _left_behind(owners: Sequence[Object], warp: Warp) -> list[str]:
    """Another character's lock goes with that character's own keys."""
    others = (x for each in store.stores() if each.rig not in owners for x in each.locks)
    riders = (x for x in others if x.bone and x.strips and x.origin != names.AUTO_ORIGIN)
    left = {
        lock.rig.name: lock.name
        for lock in riders
        if (holder := holder_of(lock)) and holder.block in owners
        if not warp.leaves(lock.start, lock.end)
    }
    return [
        f"'{lock}' on '{rig}' is attached to what was retimed, and keeps its frames. Retime "
        f"'{rig}' in the same way"
        for rig, lock in left.items()
    ]
