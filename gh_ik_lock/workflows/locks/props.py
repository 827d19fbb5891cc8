"""Carry props, and bake that into their own keys."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from bpy.types import Object

from ...bake.objects import comes_to_rest, key_object
from ...blender import layers, scenes
from ...blender.curves import Clip, is_playing, key_points
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object
from ...errors import IKLockError
from ...locks import edit
from ...locks.model import Lock
from ...locks.remove import require_editable, switch_off
from ...locks.request import AttachTarget, LockRequest
from ...locks.sharing import own_clip
from ...locks.store import Store
from ...motion.channels import WIDTHS
from ...motion.rotations import unit
from .. import upkeep
from .frames import frames_of, with_moments
from .keying import Keying
from .obstacles import require_bakeable
from .pin import Pinned, check_reach, pin

#: The cosine between two of a prop's axes past which squaring them would show.
SHEARED = 0.002
SAME_VALUE = 1e-5


def carry(prop: Any, holder: AttachTarget, first: int, last: int) -> Pinned:
    carried = pin({prop: [_request(prop, holder, first, last)]})
    return replace(carried, warnings=[*carried.warnings, *_hidden_keys(prop, carried.locks[0])])


def _hidden_keys(prop: Object, lock: Lock) -> list[str]:
    """Such as those of a later carry that was baked."""
    clip = Clip.played_by(prop.animation_data)
    curves = (x for x in clip.curves if x.data_path in WIDTHS and is_playing(x)) if clip else ()
    later = [
        frame
        for curve in curves
        for frame, value in key_points(curve)
        if frame > lock.end and abs(value - curve.evaluate(lock.end)) > SAME_VALUE
    ]
    if not (later and _stays(lock)):
        return []
    return [
        f"'{prop.name}' stays where it is put down on frame {lock.end:g}, so its own keys up to "
        f"frame {max(later):g} no longer move it. Give the lock a blend out to return to them"
    ]


def _request(prop: Any, holder: AttachTarget, first: int, last: int) -> LockRequest:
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


def pick_up(prop: Object, holder: AttachTarget, frame: int) -> Pinned:
    """Carry it until another picks it up, or to the scene's end. Whoever has it now lets go."""
    carries = _carries(prop)
    if any(lock.start == frame for lock in carries):
        raise IKLockError(
            f"'{prop.name}' is picked up on frame {frame} already. Remove that lock first"
        )
    later = (ceil(lock.start) for lock in carries if lock.start > frame)
    last = min(later, default=max(frame + 1, scenes.frame_range(scenes.scene_of(prop))[1]))
    with transaction() as journal:
        for lock in (each for each in carries if each.start < frame < each.end):
            require_editable(prop, [lock])
            edit.set_timing(lock, journal, end=frame)
        made = carry(prop, holder, frame, last)
    upkeep.settle()
    return made


def put_down(prop: Object, frame: int) -> Pinned:
    begun = [lock for lock in _carries(prop) if lock.start < frame]
    if not begun:
        raise IKLockError(
            f"Nothing carries '{prop.name}' before this frame. Press Pick Up Here on an earlier one"
        )
    with transaction() as journal:
        require_editable(prop, begun[-1:])
        edit.set_timing(begun[-1], journal, end=frame + begun[-1].strips[-1].strip.blend_out)
        warnings = check_reach(prop, begun[-1:], journal)
    (lock,) = upkeep.current(begun[-1])[prop]
    return Pinned([lock], [*warnings, *_hidden_keys(prop, lock)])


def bake_carried(prop: Object, locks: list[Lock], keying: Keying, journal: Journal) -> list[str]:
    """Those that stay live all come later."""
    live, playing = Store(prop), [lock for lock in locks if lock.spans]
    require_bakeable(live, locks)
    notes: list[str] = []
    if not playing:
        return notes
    few, put_down = keying.few_for(playing, notes), max(lock.end for lock in playing)
    with edit.silenced(each for each in live.locks if each.is_carry and each not in locks):
        stays = any(map(_stays, playing))
        end = _still_from(prop, playing, put_down) if stays else put_down
        if end > ceil(put_down):
            notes.append(
                f"'{prop.name}' now stays put from frame {put_down:g} to {end:g}, in place of its "
                "own motion"
            )
        frames = frames_of(playing, [(min(lock.start for lock in playing), end)])
        frames = frames if few is None else with_moments(frames, playing)
        look = sample_object(prop, frames)
        switch_off(prop, locks, journal)
        own_clip(prop, Clip.played_by(prop.animation_data), journal, notes)
        notes += key_object(prop, frames, look, journal, few=few, stays=stays)
    return notes


def _stays(lock: Lock) -> bool:
    strip = lock.strips[-1].strip
    return strip.extrapolation != "NOTHING" and not strip.blend_out


def _still_from(prop: Object, locks: list[Lock], put_down: float) -> float:
    """Until then the prop's own animation, or its parent's, has to be keyed away."""
    stack = layers.playing(prop)
    ends = [layer.clip.span[1] for layer in stack if layer.placed is None]
    end = ceil(max(put_down, scenes.frame_range(scenes.scene_of(prop))[1], *ends))
    if any(layer.placed or not all(map(comes_to_rest, layer.clip.curves)) for layer in stack):
        return end
    frames = np.arange(ceil(put_down), end + 1)
    with edit.silenced(locks):
        own = sample_object(prop, frames)
    return float(frames[np.r_[True, np.abs(np.diff(own, axis=0)).max(axis=(1, 2)) > 0]][-1])
