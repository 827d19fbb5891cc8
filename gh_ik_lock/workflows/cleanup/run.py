"""The steps of Auto Lock Contacts, in one transaction."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import nla, scenes, tags
from ...blender.curves import Clip
from ...blender.journal import Journal, transaction
from ...blender.terrain import Ground
from ...cleanup.cuts import moving_frames
from ...cleanup.planting import FEWEST_FRAMES, Ends, Planting, plant
from ...cleanup.settings import FLOORS, PlantSettings, Progress
from ...errors import IKLockError
from ...locks import store
from ...locks.create import create_locks
from ...locks.edit import silenced
from ...locks.live.followers import followers_of
from ...locks.model import Lock
from ...locks.remove import remove_locks
from ...locks.saving import save
from ...skeleton import Skeleton, recognise
from .. import upkeep
from . import edited
from .choice import HeldLimb, choose
from .coverage import over_scene
from .keying import key
from .measuring import measure
from .mobility import body_bones, mobility_of, refuse_own_mesh
from .overruling import ground_of
from .plan import MovePlan
from .reading import Poses, Reading, locks_on, read_again, read_motion
from .report import AutoLockReport
from .request import Cleanup
from .size import require_room


def auto_lock(
    rig: Object,
    bones: Sequence[str] | str | None = None,
    *,
    bake: bool = False,
    frames: tuple[int, int] | None = None,
    **settings: object,
) -> AutoLockReport:
    """Put the feet, or these limb ends, on the ground, and hold them wherever they are planted.

    It makes one lock per contact, or with `bake` writes keys, and replaces its own earlier locks,
    but for those that the user has edited.
    `frames` is (first, last). By default it is the scene's range, and the rest of the clip where
    that would leave a jump. The settings are the options of
    `PlantSettings`; `floor` is "AUTO", "NONE", a height in the world, or a mesh object.
    """
    cleanup = Cleanup.of(bones, bake=bake, **settings)
    return hold_feet(rig, cleanup, frames) if frames else hold_in_scene(rig, cleanup)


def hold_in_scene(rig: Object, cleanup: Cleanup) -> AutoLockReport:
    return over_scene(rig, cleanup, partial(hold_feet, rig, cleanup))


def hold_feet(
    rig: Object,
    cleanup: Cleanup,
    frames: tuple[int, int] | None,
    within: Journal | None = None,
    *,
    is_whole_clip: bool = False,
) -> AutoLockReport:
    """`within` is a larger transaction. Nothing plays before or after a whole clip."""
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    scene, settings, terrain = scenes.scene_of(rig), cleanup.settings, cleanup.terrain
    span = _frame_range(*(frames or scenes.frame_range(scene)))
    upkeep.settle()
    scenes.refresh()
    skeleton = recognise(rig)
    require_room(rig, skeleton, cleanup, len(span), is_whole_clip=is_whole_clip)
    chosen = cleanup.bones
    must_travel = settings.rebuilds_path or terrain is not None
    if chosen and must_travel:
        chosen = [*chosen, *(leg.end for leg in skeleton.legs)]  # Every foot goes with the body.
    held_limbs = choose(rig, skeleton, chosen, span, cleanup.settings.hands_and_knees)
    earlier, changed, kept = _sorted_locks(rig, held_limbs)
    claimed = edited.claimed_frames(changed)
    if terrain:
        refuse_own_mesh(rig, terrain)
    body = mobility_of(
        rig, skeleton, held_limbs, kept, must_travel, bool(terrain) or settings.floor not in FLOORS
    )
    settings = replace(settings, moves_body=body.may_move, moves_hips=body.may_part)
    if settings.ground == "AUTO" and (clip := Clip.played_by(rig.animation_data)):
        settings = replace(settings, ground=ground_of(clip.action))
    surface, joins = cleanup.known_of(rig, skeleton)

    handmade = [lock for each in held_limbs if each.is_chosen for lock in locks_on(each, kept)]
    rekeyed = _rekeyed(rig, skeleton, held_limbs) | set(body.roots) if cleanup.bake else ()
    with (
        scenes.unkeyed_posing_kept({rig: rekeyed}),
        transaction() as journal,
        scenes.progress(len(span)) as done,
        # An edited contact is solved like any other, so the hips and its neighbours stay the same.
        silenced(changed),
    ):
        _retire(rig, earlier, journal)
        motion = read_motion(surface, held_limbs, span, handmade, body.roots, terrain)
        motion = replace(motion, joined=(False, False)) if is_whole_clip else motion
        done(0.15)
        if terrain:
            settings = replace(settings, floor=Ground(terrain, motion.from_world, span.start))
        animated = _animated_rows(rig, motion)
        poses = Poses.of(rig, held_limbs, motion, animated, scenes.frames_per_second(scene))
        planting, plan = _planted(
            rig,
            skeleton,
            held_limbs,
            motion,
            poses,
            settings,
            Ends(motion.joined, joins.shared(motion.samples.at(animated))),
            lambda share: done(0.15 + 0.5 * share),
        )
        plan.leave_out(claimed)
        if cleanup.bake:
            notes, made = key(rig, plan, animated, handmade, journal), []
        else:
            notes, made = [], create_locks(rig, plan.requests(), journal)
            edited.stamp(made, journal)
            journal.on_success(lambda: edited.restack(rig, changed))
        done(0.85)
        after = read_again(rig, held_limbs, motion, handmade) if plan.moves else motion
        motion, planting = edited.without_claimed(claimed, held_limbs, motion, planting, poses)
        report = measure(rig, skeleton, held_limbs, motion, after, planting, poses, settings)
        if within:
            within.adopt(journal)
    if handmade:
        notes.append("Contacts that you have locked by hand were left as they are")
    if count := sum(not lock.record.echo_of for lock in changed):
        notes.append(
            f"Contacts that you have edited were left as they are: {count}. "
            "Remove one to have it made anew"
        )
    notes += body.notes if planting.travel.any() else []
    locks = tuple(store.current(made).get(rig, ()))
    return replace(report, locks=locks, notes=(*notes, *report.notes))


def _planted(
    rig: Object,
    skeleton: Skeleton,
    held_limbs: list[HeldLimb],
    motion: Reading,
    poses: Poses,
    settings: PlantSettings,
    ends: Ends,
    done: Progress,
) -> tuple[Planting, MovePlan]:
    planting = plant(motion.figure.at(poses.rows), poses.rate, settings, ends, done)
    if not planting.is_finite:
        raise IKLockError(
            f"A limb of '{rig.name}' has a bone of no length on some frames, and cannot be solved. "
            "Check its bones in the Skeleton panel, or choose other feet"
        )
    shown = planting.spread(poses.shown)
    plan = MovePlan(rig, skeleton, motion, held_limbs, shown, settings.fade, poses.fps)
    if settings.moves_hips and plan.leaves_behind(held_limbs):
        settings = replace(settings, moves_hips=False)
        return _planted(rig, skeleton, held_limbs, motion, poses, settings, ends, done)
    return planting, plan


def _rekeyed(rig: Object, skeleton: Skeleton, held_limbs: list[HeldLimb]) -> set[str]:
    """The limbs, the hips, and the followers of all that hangs from those."""
    own = (bone for each in held_limbs for bone in (*each.keyed_bones, each.toe))
    tops = (bone for each in held_limbs for bone in each.keyed_bones[:1])
    followers = dict(followers_of(rig, skeleton, *filter(None, (skeleton.hips, *tops))))
    return set(filter(None, (skeleton.hips, *own, *followers)))


def _frame_range(first: int, last: int) -> range:
    frames = range(int(first), int(last) + 1)
    if len(frames) < FEWEST_FRAMES:
        raise IKLockError(
            f"The frame range is {first} to {last}. Set a range of {FEWEST_FRAMES} frames or more"
        )
    return frames


def _sorted_locks(
    rig: Object, held_limbs: list[HeldLimb]
) -> tuple[list[Lock], list[Lock], list[Lock]]:
    """The locks that this run replaces, those that it would but for an edit, and the others."""
    locks = [lock for lock in store.locks_of(rig) if not lock.is_leaving]
    own = [lock for lock in locks if lock.origin == names.AUTO_ORIGIN]
    earlier = [lock for held in held_limbs if held.is_chosen for lock in locks_on(held, own)]
    # The body was moved for all the legs together.
    if all(held.is_chosen for held in held_limbs):
        body = body_bones(rig)
        earlier += [lock for lock in own if lock.bone in body and lock not in earlier]
    replaced = edited.untouched(earlier)
    changed = [lock for lock in dict.fromkeys(earlier) if lock not in replaced]
    return replaced, changed, [lock for lock in locks if lock not in earlier]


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
        if lock.is_contact:
            save(lock, journal, title=name)


def _animated_rows(rig: Object, motion: Reading) -> slice:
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
    rows = np.flatnonzero((frames >= math.floor(first)) & (frames <= math.ceil(last)))
    if len(rows) < FEWEST_FRAMES:
        raise IKLockError(
            f"'{rig.name}' is animated on fewer than {FEWEST_FRAMES} of the frames "
            f"{frames[0]} to {frames[-1]}. Set the frame range to cover its animation"
        )
    return slice(int(rows[0]), int(rows[-1]) + 1)
