"""Holds: locks that are fully on from one frame to another, with eased blends outside."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from math import ceil

import numpy as np
from bpy.types import Object

from ...blender import layers, scenes
from ...blender.curves import read_keys
from ...blender.journal import transaction
from ...blender.paths import split_bone
from ...errors import IKLockError
from ...locks import edit, open_ends, store
from ...locks.arguments import LAST_FRAME, require_number, require_pullable
from ...locks.model import Lock
from ...locks.remove import require_editable
from ...locks.request import LockRequest
from .. import upkeep
from .pin import Pinned, check_reach


def as_hold(request: LockRequest, first: int, last: int) -> LockRequest:
    """The request, fully on from `first` to `last`. It keeps the pose of its own frame."""
    if last < first:
        raise IKLockError(f"The hold would end on frame {last}, before frame {first}. Swap the two")
    require_number("blend in", request.blend_in, 0, LAST_FRAME)
    require_number("blend out", request.blend_out, 0, LAST_FRAME)
    # A strip cannot be shorter than a frame.
    blend_out = max(ceil(request.blend_out), int(last == request.frame))
    return replace(
        request,
        full_from=first,
        length=last + blend_out - request.frame,
        blend_in=ceil(request.blend_in),
        blend_out=blend_out,
        is_eased=True,
    )


def preview_range(rig: Object) -> tuple[int, int]:
    scene = scenes.scene_of(rig)
    if not scene.use_preview_range:
        raise IKLockError("There is no preview range. Press P in the timeline, and drag one")
    step = scenes.time_stretch(scene)
    return round(scene.frame_preview_start * step), round(scene.frame_preview_end * step)


def selected_range(rig: Object, bones: Collection[str]) -> tuple[int, int]:
    """From the first selected key to the last: of these bones, else of any."""
    selected: dict[str, list[float]] = {}
    for layer in layers.playing(rig):
        for curve in layer.clip.curves if layer.placed is None else ():
            keys = read_keys(curve)
            frames = keys["co"][keys["select_control_point"], 0].tolist()
            selected.setdefault(split_bone(curve.data_path)[0], []).extend(frames)
    own = [frame for bone in bones for frame in selected.get(bone, ())]
    frames = own or [frame for each in selected.values() for frame in each]
    if not frames:
        raise IKLockError(
            f"No key of '{rig.name}' is selected. Select the first and last one of the hold"
        )
    return round(min(frames)), round(max(frames))


def release(bones: Mapping[Object, Collection[str]], frame: int | None = None) -> Pinned:
    """Make this frame, by default the current one, the last on which these bones are fully held."""
    released, warnings = [], []
    for rig in bones:
        scenes.require_object(rig)
    with scenes.unkeyed_posing_kept(dict.fromkeys(bones, ())):
        upkeep.catch_up()
        found = {rig: store.locks_of(rig) for rig in bones}
        with transaction() as journal:
            for rig, names in bones.items():
                last = scenes.current_frame(rig) if frame is None else frame
                own = [x for name in names for x in _holding(found[rig], name, last)]
                require_editable(rig, own)
                for lock in own:
                    end = last + lock.strips[-1].strip.blend_out
                    require_pullable(lock.bone, end - lock.start, lock.wanted_pull)
                    open_ends.end_on(lock, last, journal)
                warnings += check_reach(rig, own, journal)
                released += own
            if not released:
                raise IKLockError(
                    "No hold on these bones starts by this frame. Go to a later frame, or press "
                    "Hold From Here first"
                )
    return Pinned([lock for own in store.current(released).values() for lock in own], warnings)


def _holding(locks: list[Lock], bone: str, frame: int) -> list[Lock]:
    """The bone's top lock that is full on this frame; else its latest, which then lasts longer."""
    own = [x for x in locks if x.bone == bone and x.spans and not (x.anchor or x.record.echo_of)]
    begun = [
        x for x in own if x.strips[-1].strip.frame_start + x.strips[-1].strip.blend_in <= frame
    ]
    full = [x for x in begun if edit.strength(x, np.array([float(frame)]))[0] == 1]
    return full[-1:] or sorted(begun, key=lambda lock: lock.end)[-1:]
