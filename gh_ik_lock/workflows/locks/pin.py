"""Lock bones by hand, and tell the user whatever keeps the locks from holding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Action, Object

from ...blender import scenes
from ...blender.bones import rest_bones
from ...blender.curves import Clip, clips_for
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object, sample_pose
from ...errors import IKLockError
from ...locks import clips, edit, saving, store
from ...locks.arguments import require_number, require_pullable
from ...locks.check import note_troubles, troubles
from ...locks.create import create_locks, require_lockable
from ...locks.live import build
from ...locks.model import Lock
from ...locks.pull.layout import overlap
from ...locks.remove import require_editable
from ...locks.request import LockRequest
from ...motion.rotations import length
from ...motion.two_bone import EASE
from .. import upkeep
from ..anchors.storage import set_setting

#: Past this many live locks on one rig, contacts aside, playback slows noticeably.
MANY_LOCKS = 100
#: As in a record's `give`.
GIVING = "spine", "hips", "knees"
#: In seconds: the shortest reach, and what one across the figure's whole height takes more.
REACTION, WHOLE_HEIGHT = 0.2, 0.9


@dataclass(frozen=True)
class Pinned:
    locks: list[Lock]
    warnings: list[str]


def pin(
    requests: Mapping[Object, Sequence[LockRequest]],
    finish: Callable[[Lock, Journal], list[str]] | None = None,
) -> Pinned:
    """Make the requested locks on each rig: all of them, or none. `finish` may add warnings."""
    locks, warnings = [], []
    for rig, wanted in requests.items():
        require_lockable(rig, wanted)
    upkeep.settle()
    with scenes.unkeyed_posing_kept(dict.fromkeys(requests, ())), transaction() as journal:
        for rig, wanted in requests.items():
            made = create_locks(rig, wanted, journal)
            locks += made
            warnings += [text for request in wanted for text in _remarks(rig, request)]
            if finish:
                warnings += [text for lock in made for text in finish(lock, journal)]
                made = store.current(made)[rig]
            warnings += check_reach(rig, made, journal)
            if sum(not lock.is_contact for lock in store.locks_of(rig)) > MANY_LOCKS:
                many = f"'{rig.name}' has over {MANY_LOCKS} live locks"
                warnings.append(f"{many}. Bake some to keep playback fast")
    return Pinned([lock for made in store.current(locks).values() for lock in made], warnings)


def check(locks: Lock | Iterable[Lock]) -> list[str]:
    """What keeps these locks from holding, each in its own clip."""
    messages = []
    for rig, own in upkeep.current(locks).items():
        messages += [each.message for each in troubles(rig, [x for x in own if not x.is_parked])]
        for clip in dict.fromkeys(lock.clip for lock in own if lock.is_parked and lock.clip):
            with clips.on_show(rig, clip):
                shown = [lock for lock in store.locks_of(rig) if lock in own]
                messages += [each.message for each in troubles(rig, shown)]
    return messages


def set_pull(
    locks: Lock | Iterable[Lock], *, fit_blends: bool = False, **settings: float
) -> list[str]:
    """Returns what still keeps them from holding. `settings` are as for `change_pull`."""
    by_rig, warnings = upkeep.current(locks), []
    with scenes.unkeyed_posing_kept(dict.fromkeys(by_rig, ())), transaction() as journal:
        for rig, own in by_rig.items():
            require_editable(rig, own)
            for lock in own:
                if fit_blends:
                    lengthen_blends(lock, journal)
                change_pull(lock, journal, **settings)
            build.update(store.Store(rig), journal)
            warnings += check_reach(rig, [x for x in store.locks_of(rig) if x in own], journal)
    upkeep.settle()
    return warnings


def change_pull(lock: Lock, journal: Journal, **settings: float) -> None:
    """Of "pull", "gaze" and `GIVING`. An activation's pull is its anchor's."""
    if lock.is_carry:
        raise IKLockError(f"'{lock.name}' holds a prop, which has no body to pull. Lock the hand")
    for name, value in settings.items():
        require_number(name, float(value) if name == "gaze" else value, 0, 1)
    lock = store.again(lock)
    record, pull = lock.record, float(settings.get("pull", lock.record.pull))
    if lock.is_offset and pull:
        raise IKLockError(f"'{lock.name}' only adds to its bone's keys. Pull by a foot or a hand")
    require_pullable(lock.bone, lock.end - lock.start, pull)
    if lock.anchor and "pull" in settings:
        set_setting(lock.anchor, "pull", pull, journal)
    give = tuple(
        float(settings.get(part, now)) for part, now in zip(GIVING, record.give, strict=True)
    )
    gaze, pull = bool(settings.get("gaze", record.gaze)), record.pull if lock.anchor else pull
    saving.save(lock, journal, pull=pull, give=give, gaze=gaze, kept_for=None)


def lengthen_blends(lock: Lock, journal: Journal) -> None:
    """To the time that a person takes for such a reach. The held frames stay as they are."""
    if lock.anchor or not (lock.strips and lock.empty) or any(x.metas for x in lock.strips):
        return
    first, last = lock.held
    with edit.silenced([lock]):
        own = sample_pose(lock.rig, [lock.bone], (first, last)).world(lock.bone)
    way = length((sample_object(lock.empty, np.array(lock.held)) - own)[:, :3, 3])
    seconds = REACTION + WHOLE_HEIGHT * np.sqrt(way / scenes.figure_size(lock.rig))
    needed = np.ceil(seconds * scenes.frames_per_second(scenes.scene_of(lock.rig)))
    before, after = np.maximum(needed, (first - lock.start, lock.end - last)).tolist()
    edit.set_eased(lock, True, journal)
    edit.set_timing(
        store.again(lock),
        journal,
        start=first - before,
        end=last + after,
        blend_in=before,
        blend_out=after,
    )


def assign(locks: Lock | Iterable[Lock], action: Action | None) -> None:
    """Hand locks to an action, or to scene time."""
    by_rig = upkeep.current(locks)
    with scenes.unkeyed_posing_kept(dict.fromkeys(by_rig, ())), transaction() as journal:
        for rig, own in by_rig.items():
            require_editable(rig, own)
            if action and any(lock.is_carry for lock in own):
                raise IKLockError(f"'{rig.name}' is carried in scene time. Leave that lock out")
            clip = _clip_in(rig, action)
            for lock in own:
                clips.assign(lock, clip, journal)
        before = {lock.action for own in by_rig.values() for lock in own}
        journal.on_success(lambda: saving.list_locks({action, *before}))
    upkeep.settle()


def _clip_in(rig: Object, action: Action | None) -> Clip | None:
    fitting = [clip for clip in clips_for(rig) if clip.action == action] if action else []
    if action is not None and not fitting:
        raise IKLockError(
            f"{getattr(action, 'name', action)!r} is not an action of '{rig.name}'. "
            "Choose one that keys its bones, or assign it first"
        )
    return fitting[0] if fitting else None


def check_reach(rig: Object, locks: Sequence[Lock], journal: Journal) -> list[str]:
    """Warnings for locks that do not hold. One of these that leaves reach eases out of it."""
    live, asked = store.Store(rig), set(locks)
    if any(lock.pull for lock in live.locks):
        # A pull goes by the other locks, and those must still hold once it has moved the body.
        live = build.update(live, journal)
        pulling = [
            lock for lock in live.locks if lock.pull and any(overlap(lock, x) for x in locks)
        ]
        locks = [x for x in live.locks if x in locks or any(overlap(x, y) for y in pulling)]
    found = troubles(rig, locks)
    for trouble in (each for each in found if each.lock in asked):
        if trouble.kind == "REACH" and trouble.lock.record.softness < EASE:
            edit.set_softness(trouble.lock, EASE, journal)
    journal.on_success(lambda: note_troubles(rig, locks, found))
    return [trouble.message for trouble in found]


def _remarks(rig: Object, request: LockRequest) -> list[str]:
    remarks = []
    if request.blend_in + request.blend_out > request.end - request.start:
        remarks.append(f"The blends on '{request.bone}' were shortened to fit the lock's length")
    if request.mode == "DIRECT" and request.position and rest_bones(rig)[request.bone].use_connect:
        remarks.append(
            f"'{request.bone}' is connected, so only its rotation is held. Use the mode Limb"
        )
    return remarks
