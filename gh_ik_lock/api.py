"""The public Python interface. It needs no selection, mode or context.

Every refusal is an `IKLockError`, and leaves the file as it was.
"""

import logging
from collections.abc import Iterable

from bpy.types import Object

from .blender import scenes
from .blender.journal import transaction
from .errors import IKLockError
from .locks import find
from .locks.check import troubles
from .locks.model import AttachTarget, Lock, LockRequest
from .locks.plan import whole_number
from .workflows.anchors import storage
from .workflows.anchors.handle import Anchor
from .workflows.cleanup import AutoLockReport, auto_lock
from .workflows.locks import finalize
from .workflows.locks.pin import pin

__all__ = [
    "Anchor",
    "AutoLockReport",
    "IKLockError",
    "Lock",
    "anchors",
    "auto_lock",
    "bake",
    "check",
    "create_anchor",
    "lock",
    "locks",
    "remove",
    "remove_all",
]

_log = logging.getLogger("gh_ik_lock")


def lock(
    rig: Object,
    bone: str,
    frame: int | None = None,
    length: int = 10,
    blend_in: float = 3,
    blend_out: float = 3,
    weight: float = 1.0,
    attach_to: AttachTarget | None = None,
    *,
    mode: str = "AUTO",
    position: bool = True,
    rotation: bool = True,
    hold_now: bool = False,
    shape: str = "SPHERE",
    size: float = 0.0,
) -> Lock:
    """Pin a bone where it is animated on `frame`, or by default where it is now.

    Warnings go to the logger "gh_ik_lock".
    """
    scenes.require_armature(rig)
    request = LockRequest(
        bone=bone,
        frame=scenes.current_frame(rig) if frame is None else whole_number("frame", frame),
        as_shown=frame is None,
        length=whole_number("length", length),
        blend_in=blend_in,
        blend_out=blend_out,
        weight=weight,
        attach_to=attach_to,
        mode=mode,
        position=position,
        rotation=rotation,
        hold_now=hold_now,
        shape=shape,
        size=size,
    )
    pinned = pin({rig: [request]})
    for warning in pinned.warnings:
        _log.warning(warning)
    return pinned.locks[0]


def locks(rig: Object) -> list[Lock]:
    """The rig's live locks, earliest first."""
    scenes.require_armature(rig)
    return sorted(find.locks_of(rig), key=lambda each: each.start)


def check(locks: Lock | Iterable[Lock]) -> list[str]:
    """What keeps these locks from holding: out of reach, switched off, or stretching the limb."""
    by_rig = find.current(locks)
    return [trouble.message for rig, own in by_rig.items() for trouble in troubles(rig, own)]


def bake(locks: Lock | Iterable[Lock]) -> list[str]:
    """Turn locks into keys that look the same, and remove them. Returns notes on what was done."""
    return finalize.bake(locks)


def remove(locks: Lock | Iterable[Lock]) -> None:
    finalize.remove(locks)


def remove_all(rig: Object) -> None:
    """Remove the rig's locks, and the remains of any that were partly deleted by hand."""
    finalize.remove_all(rig)


def create_anchor(anchor_type: str, attach_to: AttachTarget | None = None) -> Anchor:
    """A new anchor for a LEFT_HAND, RIGHT_HAND, LEFT_FOOT, RIGHT_FOOT or PELVIS."""
    with transaction() as journal:
        anchor = Anchor(storage.new_anchor(anchor_type, attach_to, None, journal))
    scenes.refresh()
    return anchor


def anchors() -> list[Anchor]:
    """Every anchor in the file."""
    return [Anchor(empty) for empty in storage.anchor_empties()]
