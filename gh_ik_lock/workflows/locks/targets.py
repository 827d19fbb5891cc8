"""Bake the locks that hold an IK target, into that object's own keys."""

from bpy.types import Object

from ...bake.objects import key_object
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.sampling import play_pose
from ...errors import IKLockError
from ...locks.live import targets
from ...locks.model import Lock
from ...locks.remove import pause, switch_off
from ...locks.sharing import own_clip
from ...locks.store import PINNING_TYPES, Store
from .frames import frames_of, is_on_any, with_moments
from .keying import Keying
from .obstacles import require_bakeable


def bake_targets(rig: Object, locks: list[Lock], keying: Keying, journal: Journal) -> list[str]:
    by_target: dict[Object | None, list[Lock]] = {}
    for lock in locks:
        by_target.setdefault(targets.target_of(lock), []).append(lock)
    notes: list[str] = []
    for target, own in by_target.items():
        live, frames = Store(rig), frames_of(own)
        require_bakeable(live, own)
        few = keying.few_for(own, notes)
        frames = frames if few is None else with_moments(frames, own)
        for other in (each for each in live.locks if each not in own and is_on_any(each, frames)):
            if target and targets.target_of(other) == target:
                raise IKLockError(
                    f"The bake cannot be exact while '{other.name}' stays live on '{target.name}'. "
                    "Select it too, and bake them together"
                )
        look = play_pose(target, [], frames).rig_world if target else None
        # One that pulls has the body's bones still to bake.
        switch_off(rig, [lock for lock in own if not lock.moved_bones], journal)
        for pin in filter(None, (lock.constraint(kind) for lock in own for kind in PINNING_TYPES)):
            pause(pin, journal)
        targets.update(live, journal)
        if target and look is not None and len(frames):
            own_clip(target, Clip.played_by(target.animation_data), journal, notes)
            notes += key_object(target, frames, look, journal, few=few)
    return notes
