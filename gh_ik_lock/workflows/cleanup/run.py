"""The steps of Auto Lock Contacts, in one transaction."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor
from typing import Any

import numpy as np
from bpy.types import Object

from ... import names
from ...bake.core import MOST_FRAMES
from ...blender import nla, scenes, tags
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...cleanup.cuts import moving_frames
from ...cleanup.planting import FEWEST_FRAMES, Planting, plant
from ...cleanup.signals import frames_in
from ...cleanup.tracks import PlantSettings
from ...errors import IKLockError
from ...locks import store
from ...locks.create import create_locks
from ...locks.model import Lock
from ...locks.plan import followers_of
from ...locks.remove import remove_locks
from ...skeleton import Skeleton, recognise
from .. import upkeep
from ..locks.pin import MANY_LOCKS, too_many_locks
from .choice import HeldLimb, choose
from .correction import ORIGIN, Correction
from .keying import key
from .measuring import measure
from .reading import Motion, Poses, locks_on, read_again, read_motion
from .report import AutoLockReport

MOST_LIVE_LOCKS = 500
DEFAULTS = PlantSettings()


def auto_lock(
    rig: Object,
    bones: Sequence[str] | str | None = None,
    *,
    bake: bool = False,
    frames: tuple[int, int] | None = None,
    sensitivity: float = DEFAULTS.sensitivity,
    shortest_contact: float = DEFAULTS.shortest_contact,
    fade: float = DEFAULTS.fade,
    max_shift: float = DEFAULTS.max_shift,
    max_heel_lift: float = DEFAULTS.max_heel_lift,
    max_hip_drop: float = DEFAULTS.max_hip_drop,
) -> AutoLockReport:
    """Hold the feet, or these limb ends, wherever they are planted.

    It makes one lock per contact, or with `bake` writes keys, and replaces its own earlier locks.
    `frames` is (first, last), by default the scene's range. Times are in seconds, lengths in leg
    lengths, and the heel lift in radians.
    """
    settings = PlantSettings(
        sensitivity, shortest_contact, fade, max_shift, max_heel_lift, max_hip_drop
    )
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    scene = scenes.scene_of(rig)
    span = _frame_range(*(frames or scenes.frame_range(scene)))
    fps = scenes.frames_per_second(scene)
    upkeep.settle()
    scenes.refresh()
    skeleton = recognise(rig)
    held_limbs = choose(rig, skeleton, [bones] if isinstance(bones, str) else bones, span)
    earlier, kept = _sorted_locks(rig, held_limbs, skeleton.hips)
    if not _may_lower(rig, skeleton.hips, kept) or _has_loose_limbs(skeleton, held_limbs):
        settings = replace(settings, max_hip_drop=0.0)

    handmade = [lock for each in held_limbs if each.is_chosen for lock in locks_on(each, kept)]
    rekeyed = _rekeyed(rig, skeleton, held_limbs) if bake else ()
    with scenes.unkeyed_posing_kept({rig: rekeyed}), transaction() as journal:
        _retire(rig, earlier, journal)
        motion = read_motion(rig, skeleton, held_limbs, span, handmade)
        animated = _animated_rows(rig, motion)
        poses = Poses.of(rig, held_limbs, motion, animated, fps)
        planting, correction = _planted(rig, skeleton, held_limbs, motion, poses, settings)
        if bake:
            notes, made = key(rig, skeleton, correction, animated, handmade, journal), []
        else:
            made = _lock(rig, correction, journal)
            notes = [too_many_locks(rig)] if len(made) > MANY_LOCKS else []
        after = read_again(rig, held_limbs, motion, handmade)
        report = measure(rig, held_limbs, motion, after, planting, poses, settings)
    if handmade:
        notes.append("Contacts that you have locked by hand were left as they are")
    locks = tuple(store.current(made).get(rig, ()))
    return replace(report, locks=locks, notes=(*notes, *report.notes))


def _planted(
    rig: Object,
    skeleton: Skeleton,
    held_limbs: list[HeldLimb],
    motion: Motion,
    poses: Poses,
    settings: PlantSettings,
) -> tuple[Planting, Correction]:
    planting = plant(poses.of_tracks(motion.tracks), poses.rate, settings, motion.joined)
    if not planting.is_finite:
        raise IKLockError(
            f"A limb of '{rig.name}' has a bone of no length on some frames, and cannot be solved. "
            "Check its bones in the Skeleton panel, or choose other feet"
        )
    fade = frames_in(settings.fade, poses.fps)
    correction = Correction(motion, held_limbs, skeleton.hips, planting.spread(poses.shown), fade)
    if correction.leaves_behind(held_limbs):
        return _planted(rig, skeleton, held_limbs, motion, poses, replace(settings, max_hip_drop=0))
    return planting, correction


def _rekeyed(rig: Object, skeleton: Skeleton, held_limbs: list[HeldLimb]) -> set[str]:
    bones = {*filter(None, [skeleton.hips]), *(x for each in held_limbs for x in each.keyed_bones)}
    tops = [skeleton.hips] if skeleton.hips else [each.keyed_bones[0] for each in held_limbs]
    return bones | {bone for top in tops for bone, _ in followers_of(rig, skeleton, top)}


def _frame_range(first: int, last: int) -> range:
    frames = range(int(first), int(last) + 1)
    if not FEWEST_FRAMES <= len(frames) <= MOST_FRAMES:
        raise IKLockError(
            f"The frame range is {first} to {last}. "
            f"Set a range of {FEWEST_FRAMES} to {MOST_FRAMES:,} frames"
        )
    return frames


def _sorted_locks(
    rig: Object, held_limbs: list[HeldLimb], hips: str | None
) -> tuple[list[Lock], list[Lock]]:
    """The locks that this run replaces, and those that it keeps."""
    locks = store.locks_of(rig)
    own = [lock for lock in locks if lock.origin == ORIGIN]
    earlier = [lock for held in held_limbs if held.is_chosen for lock in locks_on(held, own)]
    # The hips were lowered for all the legs together.
    if all(held.is_chosen for held in held_limbs):
        earlier += [lock for lock in own if lock.bone == hips and lock not in earlier]
    return earlier, [lock for lock in locks if lock not in earlier]


def _has_loose_limbs(skeleton: Skeleton, held_limbs: list[HeldLimb]) -> bool:
    """A free hand without locks would stay behind if the hips sank."""
    held = {each.bone for each in held_limbs}
    return any(limb.is_free and limb.end not in held for limb in skeleton.limbs)


def _may_lower(rig: Any, hips: str | None, locks: list[Lock]) -> bool:
    if hips is None or any(lock.bone == hips for lock in locks):
        return False
    bone = rig.pose.bones[hips]
    return not bone.bone.use_connect and not any(bone.lock_location)


def _retire(rig: Object, locks: list[Lock], journal: Journal) -> None:
    """Remove locks, and free their names now for the locks that take their place."""
    if not locks:
        return
    remove_locks(rig, locks, journal)
    for lock in locks:
        path = Clip.played_by(lock.empty.animation_data) if lock.empty else None
        parts = [part for p in lock.strips for part in (p.strip, p.strip.action, p.track)]
        name = names.fit(f"~{lock.name}")
        for part in (lock.empty, path and path.action, *parts):
            if part and names.LOCK_NAME.search(part.name.removesuffix("_Path")):
                journal.set(part, "name", name)


def _animated_rows(rig: Object, motion: Motion) -> slice:
    """Leave out the frames before and after the animation, where a foot may hang in the air."""
    frames, moving = motion.samples.frames, moving_frames(motion.tracks)
    spans = [(frames[moving][0], frames[moving][-1])] if moving.stop else []
    if clip := Clip.played_by(rig.animation_data):
        spans.append((clip.action.frame_range[0], clip.action.frame_range[1]))
    for placed in nla.placed_strips(rig):
        if not placed.muted and not tags.role_of(placed.strip.action):
            spans.append((placed.strip.frame_start, placed.strip.frame_end))
    if not spans:
        raise IKLockError(f"'{rig.name}' is not animated. Assign it an action first")
    first, last = round(min(span[0] for span in spans), 2), round(max(span[1] for span in spans), 2)
    rows = np.flatnonzero((frames >= floor(first)) & (frames <= ceil(last)))
    if len(rows) < FEWEST_FRAMES:
        raise IKLockError(
            f"'{rig.name}' is animated on fewer than {FEWEST_FRAMES} of the frames "
            f"{frames[0]} to {frames[-1]}. Set the frame range to cover its animation"
        )
    return slice(int(rows[0]), int(rows[-1]) + 1)


def _lock(rig: Object, correction: Correction, journal: Journal) -> list[Lock]:
    requests = correction.requests(rig)
    if len(requests) > MOST_LIVE_LOCKS:
        raise IKLockError(
            f"This would make {len(requests):,} live locks, and more than {MOST_LIVE_LOCKS} barely "
            "play. Switch on Bake, or shorten the frame range"
        )
    return create_locks(rig, requests, journal)
