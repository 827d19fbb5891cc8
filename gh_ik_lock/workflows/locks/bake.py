"""Turn locks into keys that look the same, each in the clip that it belongs to."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bake.core import InexactBakeError, bones_to_watch, key_pose
from ...bake.riders import bones_ahead
from ...blender import layers, scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, bones_behind
from ...blender.journal import Journal, temporarily, transaction
from ...blender.keepsakes import next_number
from ...blender.layers import Layer
from ...blender.sampling import PoseSamples, play_pose
from ...blender.stand_in import skeletons_unchanged
from ...errors import IKLockError
from ...locks import clips, edit, store
from ...locks.model import Lock
from ...locks.pose import locked_pose
from ...locks.remove import delete_on_success, require_editable, switch_off
from ...locks.sharing import own_clip
from ...locks.store import Store
from ...motion.rotations import Array
from ...names import SQUARE_CONSTRAINT
from .. import upkeep
from ..anchors import activations
from .carried import bake_carried
from .covering import covering
from .dependants import with_dependants
from .frames import by_limb, frames_of, rivals_among, with_moments
from .held_ends import HeldEnds
from .keying import EXACT, POSES, Keying
from .look import live_look
from .obstacles import require_bakeable
from .props import carried_by
from .remove import own_locks
from .targets import bake_targets
from .unbake import way_back


def bake(
    locks: Lock | Iterable[Lock],
    keying: Keying = EXACT,
    *,
    reversible: bool = False,
    asked_of: Object | None = None,
) -> list[str]:
    """Bake and remove the locks, and return notes for the user.

    What the bake takes along from others comes back with the rig that it was `asked_of`; by
    default, with any of these locks' rigs.
    """
    notes: list[str] = []
    locks = [locks] if isinstance(locks, Lock) else list(locks)
    upkeep.verify()
    by_rig = with_dependants(store.current(locks), notes)
    asked = [asked_of] if asked_of else list(dict.fromkeys(lock.rig for lock in locks))
    number = next_number()
    moved = {rig: moved_bones(x for x in own if not x.is_parked) for rig, own in by_rig.items()}
    moved |= {rig: [*moved[rig], ""] for rig, own in by_rig.items() if any(x.is_carry for x in own)}
    with scenes.unkeyed_posing_kept(moved), transaction() as journal:
        activations.keep_baked([lock for own in by_rig.values() for lock in own], journal)
        for rig, own in by_rig.items():
            leaders = [] if rig in asked else asked
            kept = way_back(rig, own, number, leaders, journal, drifts=keying.keys == POSES)
            with kept if reversible else nullcontext():
                notes += bake_within(rig, own, journal, keying=keying)
        return notes


def bake_all(
    rig: Object, keying: Keying = EXACT, *, all_actions: bool = True, reversible: bool = False
) -> tuple[int, list[str]]:
    """Returns how many locks were baked, and notes for the user."""
    found = upkeep.locks_of(rig, all_actions=all_actions)
    # People copy an action to keep a way back, so the other of the two stays as it is.
    families = {lock.record.family for lock in found if not lock.is_parked}
    spare = (x for x in found if x.is_parked and (x.record.is_spare or x.record.family in families))
    kept = {lock.action for lock in spare if lock.action}
    locks = own_locks([lock for lock in found if not (lock.is_parked and lock.action in kept)])
    props = [x for x in carried_by(rig) if scenes.is_editable(x.rig) and not x.is_from_library]
    notes = [
        f"'{action.name}' keeps its copied locks. Assign it to bake them"
        for action in sorted(kept, key=lambda action: action.name)
    ]
    if inherited := sum(x not in locks and x.action not in kept for x in found):
        notes.append(f"Locks from a linked file stay live: {inherited}. Bake them there")
    locks += props
    if not locks:
        raise IKLockError(
            f"'{rig.name}' has no locks to bake. {next(iter(notes), 'Make one first')}"
        )
    return len(locks), [*bake(locks, keying, reversible=reversible, asked_of=rig), *notes]


def bake_within(
    rig: Object,
    locks: Sequence[Lock],
    journal: Journal,
    *,
    keying: Keying = EXACT,
    for_export: bool = False,
    per_action: bool = False,
) -> list[str]:
    """The bake as part of a larger transaction. Until that commits, the locks are only off.

    An export never commits, so it may bake the locks of a library too. `per_action` is for an
    export of each action alone, which needs the keys in the actions.
    """
    require_editable(rig, () if for_export else locks)
    scenes.keep_pose(rig, journal)
    notes: list[str] = []
    aside: dict[Clip, list[Lock]] = {}
    in_view: dict[Layer | None, list[Lock]] = {}
    stack = layers.playing(rig)
    on_targets = [x for x in locks if x.record.holds_target]
    with covering(on_targets, journal, notes):
        notes += bake_targets(rig, on_targets, keying, journal)
    for lock in (x for x in locks if x.moved_bones or x.IS_IN_CLIP):
        strip = None if lock.is_parked else _strip_for(lock, stack, per_action)
        is_assigned = lock.clip == Clip.played_by(rig.animation_data)
        if lock.clip and (lock.is_parked or (per_action and not (strip or is_assigned))):
            aside.setdefault(lock.clip, []).append(lock)
        else:
            in_view.setdefault(strip, []).append(lock)
    with skeletons_unchanged():
        for clip, own in aside.items():
            try:
                with clips.on_show(rig, own_clip(rig, clip, journal, notes) or clip) as shown:
                    now = _as_now(rig, own)
                    with covering(now, journal, notes):
                        notes += _bake_shown(rig, now, None, journal, shown, keying, per_action)
            except IKLockError as error:
                raise IKLockError(f"In the action '{clip.action.name}': {error}") from error
        for strip, own in _without_overlaps(in_view).items():
            if strip is None:
                own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
            elif strip and strip.placed and own_clip(rig, strip.clip, journal, notes) != strip.clip:
                strip = Layer(strip.placed.clip, strip.placed, strip.replaces, strip.span)
            with covering(own, journal, notes):
                notes += _bake_shown(rig, own, strip, journal, journal, keying, per_action)
    if carried := [each for each in locks if each.is_carry]:
        with covering(carried, journal, notes):
            notes += bake_carried(rig, carried, keying, journal)
    delete_on_success(rig, locks, journal)
    return list(dict.fromkeys(notes))


def _as_now(rig: Object, locks: list[Lock]) -> list[Lock]:
    keys = {lock.key for lock in locks}
    return [lock for lock in Store(rig).all if lock.key in keys]


def _strip_for(lock: Lock, stack: list[Layer], per_action: bool) -> Layer | None:
    """The strip whose action can take the keys: one that alone moves the bones, and plays once."""
    if not (lock.clip or per_action) or not any(layer.placed for layer in stack):
        return None
    bones = bones_behind(lock.rig, lock.moved_bones) - {""}
    moving = [x for x in stack if x.span[0] <= lock.end and lock.start <= x.span[1]]
    moving = [layer for layer in moving if layer.channels(bones)] or moving[-1:]
    if not moving or lock.clip not in (None, moving[-1].clip):
        return None
    top = moving[-1]
    is_alone = top.hides(moving[:-1], bones) and sum(x.clip == top.clip for x in stack) == 1
    return top if top.placed and top.delay is not None and is_alone else None


def _without_overlaps(groups: dict[Layer | None, list[Lock]]) -> dict[Layer | None, list[Lock]]:
    """Locks that overlap must be baked together, which then happens on top of the strips."""
    for strip, own in list(groups.items()) if len(groups) > 1 else ():
        others = [lock for other, locks in groups.items() if other != strip for lock in locks]
        if strip and rivals_among(others, moved_bones(own), frames_of(own)):
            groups.setdefault(None, []).extend(groups.pop(strip))
    return groups


def moved_bones(locks: Iterable[Lock]) -> list[str]:
    return list(dict.fromkeys(bone for lock in locks for bone in lock.moved_bones))


def _bake_shown(
    rig: Object,
    locks: list[Lock],
    strip: Layer | None,
    journal: Journal,
    off: Journal,
    keying: Keying,
    per_action: bool,
) -> list[str]:
    """Bake locks that are playing. The journal `off` switches them off."""
    live = Store(rig)
    require_bakeable(live, locks)
    bones = moved_bones(lock for lock in locks if lock.spans)
    # The FBX exporter counts from a clip's own start, which may lie between two frames.
    active = Clip.played_by(rig.animation_data)
    origin = active.span[0] if per_action and active else 0.0
    notes: list[str] = []
    few = keying.few_for(locks, notes) if bones else None
    held = HeldEnds(rig, locks, strip) if any(lock.spans for lock in locks) else None
    limbs = {}
    for limb, own in by_limb(lock for lock in locks if lock.spans).items():
        frames = frames_of(own, held.spans if held else (), origin, locks)
        frames = frames if few is None else with_moments(frames, live.locks)
        limbs[limb] = held.with_ends(frames) if held else frames
    frames = np.unique(np.concatenate([[], *limbs.values()]))
    if few is None or not len(frames):
        watched = bones_to_watch(rig, bones)
    else:
        watched, riders = bones_ahead(rig, bones, frames, (sum(x.held) / 2 for x in live.locks))
        few = replace(few, riders=riders)
    look = live_look(live, watched, bones, frames)
    baked = set(locks)
    rivals = rivals_among((other for other in live.locks if other not in baked), bones, frames)
    guess = _underlying(live, bones, frames, rivals)
    turned = only_turned(locks)
    switch_off(rig, locks, off)

    def key(wanted: PoseSamples, rows: Array, into: Layer | None) -> list[str]:
        first_guess = guess.at(rows) if guess else None
        return key_pose(
            rig,
            wanted,
            bones,
            journal,
            rotation_only=turned,
            first_guess=first_guess,
            into=into,
            limbs={limb: np.intersect1d(own, wanted.frames) for limb, own in limbs.items()},
            few=few,
        )

    try:
        if held is None:
            return notes
        if strip is None:
            with held.going_on(journal):
                return [*notes, *key(look, np.arange(len(frames)), None)]
        inside = (held.start <= frames) & (frames <= held.end)
        notes += key(look.at(inside), inside, strip)
        # Beyond its ends the strip holds a pose, which those keys may just have changed.
        outside = look.at(~inside)
        outside.channels.update(play_pose(rig, bones, outside.frames).channels)
        with held.going_on(journal):
            return [*notes, *key(outside, ~inside, None)]
    except InexactBakeError as error:
        frame = error.miss.frame
        for rival in rivals:
            if rival.start <= frame <= rival.end:
                raise IKLockError(
                    f"The bake cannot be exact while '{rival.name}' stays live on frame "
                    f"{frame:g}. Select it too, and bake them together"
                ) from error
        raise


def _underlying(
    live: Store, bones: list[str], frames: Array, rivals: list[Lock]
) -> PoseSamples | None:
    """The pose to key, where other locks or the rig's IK will still act on top of it."""
    rig, dependencies = live.rig, Dependencies()
    tips = {tip for bone in bones for tip in dependencies.ik_tips(rig, bone)}
    if not (rivals or tips):
        return None
    with edit.silenced(rivals), temporarily() as scratch:
        for constraint in (each for tip in tips for each in pose_bones(rig)[tip].constraints):
            if constraint.type == "IK":
                scratch.set(constraint, "influence", 0.0)
        return locked_pose(live, bones, frames)


def only_turned(locks: list[Lock]) -> set[str]:
    """The bones of limbs, unless a lock also moves them or removes their shear."""
    turned = {bone for x in locks if x.limb for bone in (*x.limb.bones, x.bone)}
    turned -= {x.bone for x in locks if not x.limb} | {
        x.limb.end for x in locks if x.limb and x.limb.last
    }
    squared = (
        x for lock in locks for x in lock.record.pulled if x[1].startswith(SQUARE_CONSTRAINT)
    )
    return turned - {
        bone for bone, _ in (*squared, *(x for lock in locks for x in lock.record.extras))
    }
