"""The public Python interface. It needs no selection, mode or context.

Every refusal is an `IKLockError`, and leaves the file as it was.
"""

import logging
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import cast

import bpy
from bpy.types import Action, Object

from .blender import scenes
from .blender.journal import transaction
from .errors import IKLockError
from .locks.arguments import whole_number
from .locks.model import Lock
from .locks.request import AttachTarget, LockRequest
from .workflows import upkeep
from .workflows.anchors import storage
from .workflows.anchors.handle import Anchor
from .workflows.cleanup import AutoLockReport, auto_lock, set_ground
from .workflows.cleanup.clip_reports import LoopReport, RootMotionReport
from .workflows.clips import reversal
from .workflows.clips.actions import clean_actions
from .workflows.clips.cycle import find_loop
from .workflows.clips.loops import close_loop
from .workflows.clips.root_motion import extract_root_motion, remove_root_motion
from .workflows.clips.table import CleanedActions
from .workflows.export import scene as exporting
from .workflows.locks import attach as attaching
from .workflows.locks import bake as baking
from .workflows.locks import change as changing
from .workflows.locks import gripping, props, resting, shot, timing
from .workflows.locks import hold as holding
from .workflows.locks import pin as pinning
from .workflows.locks import remove as removal
from .workflows.locks import unbake as unbaking
from .workflows.locks.keying import EVERY_FRAME, TOLERANCE, Keying
from .workflows.locks.pin import assign, check
from .workflows.posing import bake as posing_bake
from .workflows.posing import controls, pack, split
from .workflows.posing.reach import reach
from .workflows.posing.switches import set_follow, set_ik
from .workflows.retarget import RetargetedActions, RetargetReport, retarget

__all__ = [
    "Anchor",
    "AutoLockReport",
    "CleanedActions",
    "IKLockError",
    "Lock",
    "LoopReport",
    "RetargetReport",
    "RetargetedActions",
    "RootMotionReport",
    "add_controls",
    "anchors",
    "assign",
    "attach",
    "auto_lock",
    "bake",
    "bake_all",
    "bake_controls",
    "carry",
    "change",
    "check",
    "clean_actions",
    "close_loop",
    "create_anchor",
    "discard_cleanups",
    "discard_unbake",
    "export_fbx",
    "export_gltf",
    "export_poses",
    "extract_root_motion",
    "find_loop",
    "hold",
    "lock",
    "locks",
    "move",
    "reach",
    "release",
    "remove",
    "remove_all",
    "remove_root_motion",
    "rest",
    "retarget",
    "retime",
    "set_follow",
    "set_grip",
    "set_ground",
    "set_ik",
    "set_pull",
    "show_cleanup",
    "snap_controls",
    "split_poses",
    "stored_cleanups",
    "take_back_cleanup",
    "unbake",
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
    eased: bool = False,
    shape: str = "SPHERE",
    size: float = 0.0,
    pivot: str | Sequence[float] | None = None,
    pull: float = 0.0,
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
        is_eased=bool(eased),
        shape=shape,
        size=size,
        pivot=pivot,
        pull=pull,
    )
    return _pin(rig, request)


def hold(
    rig: Object,
    bone: str,
    first: int,
    last: int,
    blend_in: float = 3,
    blend_out: float = 3,
    pivot: str | Sequence[float] | None = None,
    pull: float = 0.0,
    *,
    weight: float = 1.0,
    attach_to: AttachTarget | None = None,
    mode: str = "AUTO",
    position: bool = True,
    rotation: bool = True,
) -> Lock:
    """Hold a bone fully from `first` to `last`, at its pose on `first`.

    The blends are eased, and lie outside those frames. With a `pivot` ("HEEL", "BALL", "TIP" or a
    point in the world on `first`) that point is held, and the bone turns about it. `pull`, from 0
    to 1, lets the body follow a hand or foot that is out of reach.
    """
    scenes.require_armature(rig)
    first, last = whole_number("first frame", first), whole_number("last frame", last)
    request = LockRequest(
        bone=bone,
        frame=first,
        blend_in=blend_in,
        blend_out=blend_out,
        weight=weight,
        attach_to=attach_to,
        mode=mode,
        position=position,
        rotation=rotation,
        pivot=pivot,
        pull=pull,
    )
    return _pin(rig, holding.as_hold(request, first, last))


def carry(
    prop: Object,
    holder: AttachTarget,
    first: int,
    last: int,
    grip: bool = False,
    stay: bool = False,
) -> Lock:
    """Have `holder`, an (armature, bone name) or an object, carry any object between two frames.

    The prop is picked up from where it is on `first`. From where it is on `last` it goes on with
    its parent and its own keys, or with `stay` is pinned there. With `grip` the fingers close.
    """
    first, last = whole_number("first frame", first), whole_number("last frame", last)
    carried = props.carry(prop, holder, first, last, grip=bool(grip), stay=bool(stay))
    _warn(carried.warnings)
    return carried.locks[0]


def set_grip(lock: Lock, grip: bool = True) -> None:
    """Have the fingers close round the prop that this lock carries, or leave them as animated."""
    _warn(gripping.set_grip(lock, bool(grip)))


def rest(lock: Lock, surface: Object | None, at: Sequence[float] | None = None) -> Lock:
    """Lay its palm, sole or seat on a mesh object, at the point nearest to `at`.

    It rides along with the surface. With None it stays where it is, as an ordinary lock.
    """
    rested = resting.rest(lock, surface, at)
    _warn(rested.warnings)
    return rested.locks[0]


def release(rig: Object, bone: str, frame: int) -> list[Lock]:
    """Make `frame` the last on which the bone is fully held. Returns the locks that changed."""
    released = holding.release({rig: [bone]}, whole_number("frame", frame))
    _warn(released.warnings)
    return released.locks


def attach(lock: Lock, target: AttachTarget | None) -> Lock:
    """Have the lock ride on `target`, or on nothing. The pose on its first held frame stays."""
    attached = attaching.attach(lock, target)
    _warn(attached.warnings)
    return attached.locks[0]


def change(
    lock: Lock,
    *,
    pivot: str | Sequence[float] | None = changing.KEEP,
    position: bool | None = None,
    rotation: bool | None = None,
) -> Lock:
    """Change what the lock holds, from the pose on its first held frame.

    What is left out stays. A pivot frees the rotation, and `pivot=None` holds it again.
    """
    changed = changing.change(lock, pivot=pivot, position=position, rotation=rotation)
    _warn(changed.warnings)
    return changed.locks[0]


def move(locks: Lock | Iterable[Lock], frames: float) -> list[str]:
    """Move locks in time, with their empties' keys and the locks that are attached to them.

    Returns what no longer holds.
    """
    return timing.move(locks, frames)


def retime(
    rig: Object | Sequence[Object],
    first: float,
    last: float,
    new_last: float,
    *,
    new_first: float | None = None,
) -> list[str]:
    """Stretch these frames of a rig's keys, locks and props to end on `new_last`. Returns notes.

    What comes later shifts. With `new_first`, the range moves too. Pass several objects to retime
    them together.
    """
    owners = list(rig) if isinstance(rig, list | tuple) else [rig]
    return shot.retime_shot(cast("list[Object]", owners), first, last, new_last, new_first)


def _pin(rig: Object, request: LockRequest) -> Lock:
    pinned = pinning.pin({rig: [request]})
    _warn(pinned.warnings)
    return pinned.locks[0]


def locks(rig: Object, all_actions: bool = False) -> list[Lock]:
    """The live locks that apply to what the rig plays, or those of every action; earliest first."""
    return upkeep.locks_of(rig, all_actions=all_actions)


def set_pull(
    locks: Lock | Iterable[Lock],
    pull: float | None = None,
    *,
    spine: float | None = None,
    hips: float | None = None,
    knees: float | None = None,
    gaze: bool | None = None,
) -> list[str]:
    """Set how far the body follows these locks, and how much its parts give, each from 0 to 1.

    What is left out stays as it is. Returns what still does not hold.
    """
    settings = {"pull": pull, "spine": spine, "hips": hips, "knees": knees, "gaze": gaze}
    given = {name: value for name, value in settings.items() if value is not None}
    return pinning.set_pull(locks, fit_blends=False, **given)


def bake(
    locks: Lock | Iterable[Lock],
    keys: str = EVERY_FRAME,
    tolerance: float = TOLERANCE,
    reversible: bool = False,
) -> list[str]:
    """Turn locks into keys that look the same, and remove them. Returns notes on what was done.

    With `keys` "FEW", every joint stays within `tolerance` metres; "AUTO" chooses by the animation.
    "POSES" keys only the keyed frames and the ends of holds and blends, and notes the difference.
    `unbake` takes a `reversible` bake back.
    """
    return baking.bake(locks, Keying(keys, tolerance), reversible=reversible)


def unbake(rig: Object, keep_edits: bool = False) -> list[Lock]:
    """Take back the latest reversible bake, and return its locks.

    If its keys were edited since, it refuses, unless `keep_edits` saves them in a copy first.
    """
    restored, notes = unbaking.unbake(rig, keep_edits=keep_edits)
    _warn(notes)
    return restored


def discard_unbake(rig: Object) -> int:
    """Delete what `unbake` would need. Returns how many bakes are now final."""
    return unbaking.discard(rig)


def stored_cleanups(rig: Object) -> dict[str, str]:
    """For each action whose clean-up can be taken back: whether it shows "BEFORE" or "AFTER"."""
    scenes.require_armature(rig)
    return {x.name: "BEFORE" if x.shows_before else "AFTER" for x in reversal.stored(rig)}


def show_cleanup(rig: Object, action: Action | str, before: bool = False) -> None:
    """Give an action its keys from before or after its latest reversible clean-up."""
    _warn(reversal.show(rig, action, before=bool(before)))


def take_back_cleanup(rig: Object, action: Action | str, keep_edits: bool = False) -> None:
    """Give an action its old keys for good.

    If the cleaned ones were edited since, it refuses, unless `keep_edits` saves them in a copy.
    """
    _warn(reversal.take_back(rig, action, keep_edits=keep_edits))


def discard_cleanups(rig: Object) -> int:
    """Delete the old keys that are stored. Returns how many clips' clean-ups are now final."""
    return reversal.discard(rig)


def remove(locks: Lock | Iterable[Lock]) -> None:
    removal.remove(locks)


def bake_all(
    rig: Object,
    all_actions: bool = True,
    *,
    keys: str = EVERY_FRAME,
    tolerance: float = TOLERANCE,
    reversible: bool = False,
) -> list[str]:
    """Bake the rig's locks, each into its own action, and the props it carries. Returns notes."""
    keying = Keying(keys, tolerance)
    return baking.bake_all(rig, keying, all_actions=all_actions, reversible=reversible)[1]


def remove_all(rig: Object, all_actions: bool = True) -> None:
    """Remove the rig's locks, and the remains of any that were partly deleted by hand."""
    removal.remove_all(rig, all_actions=all_actions)


def create_anchor(anchor_type: str, attach_to: AttachTarget | None = None) -> Anchor:
    """A new anchor for a LEFT_HAND, RIGHT_HAND, LEFT_FOOT, RIGHT_FOOT or PELVIS."""
    with transaction() as journal:
        anchor = Anchor(storage.new_anchor(anchor_type, attach_to, None, journal))
    scenes.refresh()
    return anchor


def anchors() -> list[Anchor]:
    """Every anchor in the file."""
    return [Anchor(empty) for empty in storage.anchor_empties()]


def add_controls(rig: Object) -> list[str]:
    """Give a humanoid IK controls that hold its pose and its motion. Returns notes."""
    scenes.require_armature(rig)
    return controls.add_controls(rig)


def snap_controls(rig: Object, all_frames: bool = False) -> list[str]:
    """Fit the controls to the skeleton's own pose, or to its whole animation. Returns notes."""
    return controls.snap_controls(rig, all_frames=all_frames)


def bake_controls(rig: Object) -> list[str]:
    """Turn what the controls do into keys on the skeleton, and remove them. Returns notes."""
    scenes.require_armature(rig)
    return posing_bake.bake_controls(rig)


def split_poses(rig: Object) -> list[Action]:
    """An action and an NLA track for each keyed frame of the assigned action."""
    actions, notes = split.split_poses(rig)
    _warn(notes)
    return actions


def export_poses(rig: Object, filepath: str | PathLike[str]) -> list[str]:
    """Write a .glb with an animation for each keyed frame. Returns the poses' names."""
    scenes.require_armature(rig)
    poses, notes = pack.export_poses(rig, _path(filepath))
    _warn(notes)
    return poses


def export_fbx(
    filepath: str | PathLike[str],
    *,
    selected_only: bool = False,
    all_actions: bool = False,
    engine: str | None = None,
) -> list[str]:
    """Write the current scene with its locks baked in; here they stay live. Returns warnings.

    `engine` is "UNITY", "UNREAL" or "GODOT", for the skeleton, axes and unit that it needs.
    """
    choice = exporting.Choice(selected_only, all_actions, engine)
    return exporting.export_scene(scenes.current_scene(), _path(filepath), exporting.FBX, choice)


def export_gltf(
    filepath: str | PathLike[str],
    *,
    selected_only: bool = False,
    all_actions: bool = False,
    engine: str | None = None,
) -> list[str]:
    """As `export_fbx`, to one .glb or .gltf file."""
    choice = exporting.Choice(selected_only, all_actions, engine)
    return exporting.export_scene(scenes.current_scene(), _path(filepath), exporting.GLTF, choice)


def _path(filepath: object) -> Path:
    if not isinstance(filepath, (str, PathLike)):
        raise IKLockError(f"{filepath!r} is not a file's path. Pass one as text")
    return Path(bpy.path.abspath(fspath(filepath)))


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _log.warning(warning)
