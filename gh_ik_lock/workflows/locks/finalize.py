"""End live locks: bake them into keys, or remove them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ... import names
from ...bake.core import MOST_FRAMES, InexactBakeError, bones_to_watch, key_pose
from ...blender import nla, scenes, tags
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies
from ...blender.journal import Journal, temporarily, transaction
from ...blender.paths import split_constraint
from ...blender.sampling import PoseSamples, sample_pose
from ...blender.stand_in import skeletons_unchanged
from ...errors import IKLockError
from ...locks import find
from ...locks.live import base_track
from ...locks.model import Lock
from ...locks.remove import clear_remains_of, remove_everything, remove_locks, require_editable
from ...motion import ranges
from ...motion.rotations import Array
from ..anchors import activations


@dataclass(frozen=True)
class _Job:
    """One rig's share of a bake, sampled before anything changes."""

    rig: Object
    locks: list[Lock]
    bones: list[str]
    look: PoseSamples
    #: Locks that stay live on the same bones and frames.
    rivals: list[Lock]
    underlying: PoseSamples | None


def bake(locks: Lock | Iterable[Lock]) -> list[str]:
    """Turn locks into keys that look the same, and return notes for the user."""
    by_rig = find.current(locks)
    moved = {rig: _moved_bones(own) for rig, own in by_rig.items()}
    with scenes.unkeyed_posing_kept(moved), transaction() as journal:
        for own in by_rig.values():
            activations.remember_baked(own, journal)
        return bake_within(by_rig, journal)


def bake_within(by_rig: dict[Object, list[Lock]], journal: Journal) -> list[str]:
    """The bake as part of a larger transaction. Until it commits, the locks are only off."""
    with skeletons_unchanged():
        jobs = [_sampled(rig, locks) for rig, locks in by_rig.items()]
        # One rig may ride on another, so each is made whole again before the next is touched.
        return [note for job in jobs for note in _keyed(job, journal)]


def remove(locks: Lock | Iterable[Lock], empties: Sequence[Object] = ()) -> None:
    """Delete locks, and what is left of any others that these empties belonged to."""
    by_rig = find.current(locks)
    keys = {empty.get(names.ID_TAG) for empty in empties if find.is_lock_empty(empty)}
    with scenes.unkeyed_posing_kept(dict.fromkeys(by_rig, ())), transaction() as journal:
        for rig, own in by_rig.items():
            remove_locks(rig, own, journal)
        journal.on_success(lambda: clear_remains_of(keys))
    activations.refresh_states()


def remove_all(rig: Object) -> None:
    scenes.require_editable(rig)
    with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
        remove_everything(rig, journal)
    activations.refresh_states()


def _moved_bones(locks: Iterable[Lock]) -> list[str]:
    return list(dict.fromkeys(bone for lock in locks for bone in lock.moved_bones))


def _frames(lock: Lock) -> Array:
    spans = lock.spans
    if sum(end - start for start, end in spans) > MOST_FRAMES:
        raise IKLockError(f"'{lock.name}' is over {MOST_FRAMES:,} frames long. Shorten its strip")
    return ranges.whole_frames(spans)


def _sampled(rig: Object, locks: list[Lock]) -> _Job:
    _require_bakeable(rig, locks)
    bones = _moved_bones(lock for lock in locks if lock.spans)
    frames = np.unique(np.concatenate([_frames(lock) for lock in locks]))
    watched = bones_to_watch(rig, bones)
    look = sample_pose(rig, watched, frames)
    rivals = [
        other
        for other in find.locks_of(rig)
        if other not in locks
        and not set(other.moved_bones).isdisjoint(bones)
        and np.isin(_frames(other), frames).any()
    ]
    return _Job(rig, locks, bones, look, rivals, _underlying(rig, bones, frames, rivals))


def _underlying(
    rig: Object, bones: list[str], frames: Array, rivals: list[Lock]
) -> PoseSamples | None:
    """The pose to key, where other locks or the rig's IK will still act on top of it."""
    dependencies = Dependencies()
    tips = {tip for bone in bones for tip in dependencies.ik_tips(rig, bone)}
    if not (rivals or tips):
        return None
    with temporarily() as scratch:
        for placed in (placed for rival in rivals for placed in rival.strips):
            scratch.set(placed.strip, "mute", True)
        for constraint in (each for tip in tips for each in pose_bones(rig)[tip].constraints):
            if constraint.type == "IK":
                scratch.set(constraint, "influence", 0.0)
        return sample_pose(rig, bones, frames)


def _keyed(job: _Job, journal: Journal) -> list[str]:
    turned = {bone for lock in job.locks if lock.limb for bone in lock.moved_bones}
    stacks = pose_bones(job.rig)
    reshaped = {
        bone
        for lock in job.locks
        for bone, name in lock.constraints
        if not lock.limb or stacks[bone].constraints[name].type == "LIMIT_ROTATION"
    }
    remove_locks(job.rig, job.locks, journal)
    try:
        return key_pose(
            job.rig,
            job.look,
            job.bones,
            journal,
            rotation_only=turned - reshaped,
            first_guess=job.underlying,
        )
    except InexactBakeError as error:
        frame = error.miss.frame
        for rival in job.rivals:
            if rival.start <= frame <= rival.end:
                raise IKLockError(
                    f"The bake cannot be exact while '{rival.name}' stays live on frame "
                    f"{frame:g}. Select it too, and bake them together"
                ) from error
        raise


def _holds_on(placed: nla.Placed) -> bool:
    """A strip that is set to hold keeps the influence at its ends, which a blend makes 0."""
    strip, outer = placed.strip, (*placed.metas, placed.strip)[0]
    after = outer.extrapolation != "NOTHING" and strip.frame_end >= outer.frame_end
    before = outer.extrapolation == "HOLD" and strip.frame_start <= outer.frame_start
    return (after and not strip.blend_out) or (before and not strip.blend_in)


def _require_bakeable(rig: Object, locks: list[Lock]) -> None:
    """Refuse where the locks act outside their strips, or the rig would change without them."""
    require_editable(rig, locks)
    scenes.require_posable(rig)
    nla.require_playing(rig)
    data, survey = rig.animation_data, find.Survey(rig)
    if any(lock.spans for lock in locks) and not base_track.is_sound(survey):
        raise IKLockError(
            f"The NLA track under the locks of '{rig.name}' was muted, moved or deleted, so they "
            "do not keep to their strips. Press Repair in the lock list"
        )
    active = Clip.played_by(data)
    keyed = (
        {split_constraint(c.data_path) for c in active.curves if not c.mute} if active else set()
    )
    for lock in locks:
        if lock.spans and lock.has_lost_its_limb:
            raise IKLockError(
                f"A constraint of '{lock.name}' was deleted. Repair it in the lock list"
            )
        if keyed.intersection(lock.constraints):
            raise IKLockError(
                f"The influence of '{lock.name}' is keyed in the rig's action, which overrides its "
                "strip on every frame. Delete those keys"
            )
        if any(_holds_on(placed) for placed in lock.strips if not placed.muted):
            raise IKLockError(
                f"The strip of '{lock.name}' holds beyond its ends. Set its Extrapolation to "
                "Nothing, and make it as long as the lock should last"
            )
    layered = active and any(getattr(data, s) != value for s, value in base_track.NEUTRAL.items())
    strips = (placed for placed in nla.placed_strips(rig) if not placed.track.mute)
    if layered and all(tags.role_of(placed.action) for placed in strips):
        raise IKLockError(
            f"The action of '{rig.name}' is blended in the NLA, which stops once no strip is left. "
            "Set it to Replace, Hold and influence 1, or push it down to a strip"
        )
