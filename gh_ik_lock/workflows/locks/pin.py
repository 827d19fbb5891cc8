"""Lock bones by hand, and tell the user whatever keeps the locks from holding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bpy.types import Object

from ...blender import scenes
from ...blender.bones import rest_bones
from ...blender.journal import Journal, transaction
from ...locks import edit, find
from ...locks.check import note_troubles, troubles
from ...locks.create import create_locks
from ...locks.model import Lock, LockRequest
from ...motion.two_bone import EASE

#: Past this many live locks on one rig, playback slows noticeably.
MANY_LOCKS = 100


@dataclass(frozen=True)
class Pinned:
    locks: list[Lock]
    warnings: list[str]


def pin(requests: Mapping[Object, Sequence[LockRequest]]) -> Pinned:
    """Make the requested locks on each rig: all of them, or none."""
    locks, warnings = [], []
    for rig in requests:
        scenes.require_posable(rig)
    with scenes.unkeyed_posing_kept(dict.fromkeys(requests, ())), transaction() as journal:
        for rig, wanted in requests.items():
            made = create_locks(rig, wanted, journal)
            locks += made
            warnings += [text for request in wanted for text in _remarks(rig, request)]
            warnings += check_reach(rig, made, journal)
            if len(find.locks_of(rig)) > MANY_LOCKS:
                warnings.append(too_many_locks(rig))
    return Pinned([lock for made in find.current(locks).values() for lock in made], warnings)


def too_many_locks(rig: Object) -> str:
    return f"'{rig.name}' has over {MANY_LOCKS} live locks. Bake some to keep playback fast"


def check_reach(rig: Object, locks: Sequence[Lock], journal: Journal) -> list[str]:
    """Warnings for locks that do not hold. One that leaves reach is made to ease out of it."""
    found = troubles(rig, locks)
    for trouble in found:
        if trouble.kind == "REACH" and edit.softness_of(trouble.lock) < EASE:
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
