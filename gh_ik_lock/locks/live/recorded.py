"""Take away the constraints that play a lock's pull or its touch."""

from functools import partial
from typing import Literal, TypeAlias

from ...blender.bones import constraints_of
from ...blender.journal import Journal
from ...blender.paths import split_constraint
from .. import saving
from ..model import Lock
from ..record import Address
from ..store import Store
from . import base_track
from .helpers import delete_unused_helpers

#: The field of the record that lists them.
Job: TypeAlias = Literal["pulled", "touching"]


def _present(lock: Lock, job: Job) -> list[Address]:
    return [each for each in getattr(lock.record, job) if each in lock.constraints]


def disconnect(locks: list[Lock], job: Job, journal: Journal) -> bool:
    """They are off at once, and go on success. True if there were any."""
    own = [each for each in locks if not each.is_from_library]
    for lock in own:
        for bone, name in _present(lock, job):
            if (constraint := constraints_of(lock.rig, bone)[name]).enabled:
                journal.set(constraint, "enabled", False)
        journal.on_success(partial(_remove, lock, job))
    return bool(own)


def _remove(stale: Lock, job: Job) -> None:
    lock = next((each for each in Store(stale.rig).all if each == stale), None)
    if lock is None or not (listed := getattr(lock.record, job)):
        return
    journal = Journal()
    for clip in saving.own_clips(lock, journal):
        for curve in clip.curves:
            if split_constraint(curve.data_path) in listed:
                clip.remove(curve)
    for bone, name in _present(lock, job):
        stack = constraints_of(lock.rig, bone)
        stack.remove(stack[name])
    saving.save(lock, journal, **{job: ()})
    base_track.update(lock.rig, journal)
    journal.commit()
    delete_unused_helpers()
