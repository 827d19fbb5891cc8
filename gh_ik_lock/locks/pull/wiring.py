"""The constraints with which a lock that pulls moves the body. Its strip switches them on."""

from functools import partial
from typing import Any

from ... import names
from ...blender.bones import constraints_of
from ...blender.journal import Journal
from ...blender.paths import constraint_path, split_constraint
from ...blender.typed import as_copy
from .. import edit, saving
from ..live import base_track, followers
from ..live.followers import followers_of
from ..live.helpers import delete_unused_helpers
from ..live.limbs import add_constraint
from ..live.naming import Names
from ..model import GATE, Lock
from ..record import Address
from ..store import Store
from .layout import Layout


def connect(store: Store, layout: Layout, journal: Journal) -> bool:
    """Give each lock that pulls the constraints that it lacks. True if there were any."""
    rig, taken, wanted = store.rig, None, layout.moved_bones
    for lock in (each for each in layout.pulling if not each.is_from_library):
        present = _present(store, lock)
        if not (missing := [x for x in wanted if x not in dict(present)]):
            continue
        taken, frame = taken or Names(rig), names.frame_in(lock.name, round(lock.start))
        name = taken.for_constraint(names.PULL_CONSTRAINT, frame)
        for bone in missing:
            add_constraint(rig, bone, "COPY_TRANSFORMS", name, journal).owner_space = "POSE"
            _move(constraints_of(rig, bone), name, 0, journal)
        known = {each[0] for each in lock.record.followers}
        more = [
            (bone, taken.for_constraint(names.FOLLOW_CONSTRAINT, frame), leader)
            for bone, leader in followers_of(rig, layout.skeleton, *wanted)
            if bone not in known and bone not in wanted
        ]
        for each in more:
            followers.add(rig, *each, journal)
        added = [(bone, name) for bone in missing]
        edit.set_keyed(lock, {constraint_path(*x[:2]): GATE for x in (*added, *more)}, journal)
        following = (*lock.record.followers, *more)
        saving.save(lock, journal, pulled=(*present, *added), followers=following)
    if taken:
        base_track.update(rig, journal)
    _follow_locks(Store(rig) if taken else store, layout, journal)
    return taken is not None


def _follow_locks(store: Store, layout: Layout, journal: Journal) -> None:
    """A pull comes after a bone's other locks, but before the solve of a limb."""
    solved = {bone for x in layout.members if not x.is_ik for bone in x.moved_bones}
    for bone, name in (x for lock in layout.pulling for x in _present(store, lock)):
        stack = constraints_of(store.rig, bone)
        mix_mode = "AFTER_SPLIT" if bone in solved else "BEFORE_SPLIT"
        if as_copy(stack[name]).mix_mode != mix_mode:
            journal.set(stack[name], "mix_mode", mix_mode)
        ours = (x for x in stack.keys() if (bone, x) in store.constraints)  # noqa: SIM118
        last = max((stack.find(x) for x in ours if (bone, x) not in store.pulls), default=-1)
        if bone in solved and any(x not in store.pulls for x in _before(stack, bone, name)):
            _move(stack, name, 0, journal)
        elif bone not in solved and stack.find(name) < last:
            _move(stack, name, last, journal)


def _present(store: Store, lock: Lock) -> list[Address]:
    now = next(each for each in store.all if each == lock)
    return [address for address in now.record.pulled if address in store.pulls]


def _before(stack: Any, bone: str, name: str) -> list[Address]:
    return [(bone, each) for each in stack.keys()[: stack.find(name)]]


def _move(stack: Any, name: str, place: int, journal: Journal) -> None:
    before = stack.find(name)
    stack.move(before, place)
    journal.on_failure(lambda: stack.move(stack.find(name), before))


def disconnect(locks: list[Lock], journal: Journal) -> bool:
    """For locks that no longer pull. Their constraints are off at once, and go on success."""
    changed = False
    for lock in (each for each in locks if not each.is_from_library):
        for bone, name in (x for x in lock.record.pulled if x in lock.constraints):
            if (constraint := constraints_of(lock.rig, bone)[name]).enabled:
                journal.set(constraint, "enabled", False)
        journal.on_success(partial(_remove, lock))
        changed = True
    return changed


def _remove(stale: Lock) -> None:
    lock = next((each for each in Store(stale.rig).all if each == stale), None)
    if lock is None or not lock.record.pulled:
        return
    journal = Journal()
    for clip in saving.own_clips(lock, journal):
        for curve in clip.curves:
            if split_constraint(curve.data_path) in lock.record.pulled:
                clip.remove(curve)
    for bone, name in (x for x in lock.record.pulled if x in lock.constraints):
        stack = constraints_of(lock.rig, bone)
        stack.remove(stack[name])
    saving.save(lock, journal, pulled=())
    base_track.update(lock.rig, journal)
    journal.commit()
    delete_unused_helpers()
