"""Pick props up, and put them down."""

from dataclasses import replace
from math import ceil

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object
from ...errors import IKLockError
from ...locks import open_ends, saving, store
from ...locks.model import Lock
from ...locks.remove import require_editable
from ...locks.request import AttachTarget, LockRequest
from ...locks.touch.touched import carries_by
from ...motion.rotations import unit
from .. import upkeep
from .gripping import add_grip
from .pin import Pinned, check_reach, pin

#: The cosine between two of a prop's axes past which squaring them would show.
SHEARED = 0.002


def carry(
    prop: Object,
    holder: AttachTarget,
    first: int,
    last: int,
    *,
    grip: bool = False,
    stay: bool = False,
) -> Pinned:
    request = replace(_request(prop, holder, first, last), goes_on=not stay)
    return _take_over(prop, request, [x for x in _carries(prop) if x.record.open_span], grip)


def _take_over(prop: Object, request: LockRequest, carries: list[Lock], grip: bool) -> Pinned:
    """Those of these carries that have the prop on the request's frame let go there."""
    with transaction() as journal:
        for lock in (each for each in carries if each.start < request.frame):
            if request.frame < lock.end or lock.record.open_span:
                require_editable(prop, [lock])
                open_ends.end_on(lock, request.frame, journal)
        made = pin({prop: [request]}, add_grip if grip else None)
    upkeep.settle()
    return made


def _request(prop: Object, holder: AttachTarget, first: int, last: int) -> LockRequest:
    if not isinstance(prop, Object):
        raise IKLockError(f"{prop!r} is not an object. Pass the prop that is to be carried")
    if holder is None:
        raise IKLockError(f"Nothing would carry '{prop.name}'. Pass (armature, bone name)")
    if last <= first:
        raise IKLockError(
            f"'{prop.name}' would be put down on frame {last}, and picked up on frame {first}. "
            "Put it down on a later frame"
        )
    body = prop.rigid_body
    if body and body.type == "ACTIVE" and not body.kinematic:
        raise IKLockError(f"Physics moves '{prop.name}'. Switch its rigid body's Animated on")
    scenes.refresh()
    axes = unit(sample_object(prop, np.array([first]))[0, :3, :3].T)
    if np.abs(axes @ axes.T)[~np.eye(3, dtype=bool)].max() > SHEARED:
        raise IKLockError(
            f"'{prop.name}' is sheared by its parent's uneven scale, and would change shape in the "
            "hand. Apply that scale, or clear the prop's parent"
        )
    return LockRequest("", first, last - first, 0, 0, attach_to=holder, is_carry=True)


def _carries(prop: Object) -> list[Lock]:
    return [lock for lock in upkeep.locks_of(prop) if lock.is_carry and lock.spans]


def pick_up(prop: Object, holder: AttachTarget, frame: int, *, grip: bool = False) -> Pinned:
    """Carry it until another picks it up, or to the scene's end. Whoever has it now lets go."""
    carries = _carries(prop)
    if any(lock.start == frame for lock in carries):
        raise IKLockError(
            f"'{prop.name}' is picked up on frame {frame} already. Remove that lock first"
        )
    later = [ceil(lock.start) for lock in carries if lock.start > frame]
    last = min(later, default=max(frame + 1, scenes.frame_range(scenes.scene_of(prop))[1]))
    request = replace(_request(prop, holder, frame, last), goes_on=True, is_open=not later)
    return _take_over(prop, request, carries, grip)


def put_down(prop: Object, frame: int, *, stay: bool = False) -> Pinned:
    begun = [lock for lock in _carries(prop) if lock.start < frame]
    if not begun:
        raise IKLockError(
            f"Nothing carries '{prop.name}' before this frame. Press Pick Up Here on an earlier one"
        )
    with transaction() as journal:
        require_editable(prop, begun[-1:])
        open_ends.end_on(begun[-1], frame, journal)
        set_stay(begun[-1], stay, journal)
        warnings = check_reach(prop, begun[-1:], journal)
    (lock,) = upkeep.current(begun[-1])[prop]
    return Pinned([lock], warnings)


def set_stay(lock: Lock, stay: bool, journal: Journal) -> None:
    """Whether the prop is pinned in the world after this lock. The next update plays it."""
    saving.save(store.again(lock), journal, goes_on=not stay)
    journal.set(lock.strips[-1].strip, "extrapolation", "HOLD_FORWARD")


def carried_by(rig: Object) -> list[Lock]:
    """The locks by which the rig's bones carry props."""
    return list(dict.fromkeys(carries_by(rig).values()))
