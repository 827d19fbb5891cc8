"""The frames that Auto Lock covers: the scene's, and more of the clip rather than leave a jump."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, floor

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import layers, nla, scenes
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_pose
from ...errors import IKLockError
from ...locks import store
from ...locks.edit import silenced
from ...motion.arrays import Array, Mask
from ...motion.rotations import length
from ...skeleton import recognise
from .. import upkeep
from .choice import choose
from .report import VISIBLE, AutoLockReport
from .request import Cleanup
from .size import require_room

Span = tuple[int, int]


def over_scene(
    rig: Object, cleanup: Cleanup, hold: Callable[[Span, Journal | None], AutoLockReport]
) -> AutoLockReport:
    """`hold` cleans a range of frames, as part of a transaction if it is given one."""
    scenes.require_posable(rig)
    nla.require_not_tweaking(rig)
    upkeep.settle()
    in_scene = scenes.frame_range(scenes.scene_of(rig))
    whole = _with_animation(rig, in_scene)
    # One frame is no choice: a glTF clip starts on frame 0, and a loop's last repeats its first.
    is_near = whole[0] == in_scene[0] - 1 <= 0, whole[1] == in_scene[1] + 1
    span = asked = _widened(in_scene, whole, np.array(is_near))
    while span != whole:
        before = _steps_across(rig, cleanup, span, are_held=False)
        with transaction() as journal:
            report = hold(span, journal)
            jumps = length(_steps_across(rig, cleanup, span, are_held=True) - before).max(axis=1)
            wider = _widened(span, whole, jumps > VISIBLE * report.leg_length)
            is_final = wider == span or not _has_room(rig, cleanup, wider)
            with scenes.unkeyed_posing_kept({rig: ()}):
                if is_final:
                    journal.commit()
                else:
                    journal.roll_back()
        if is_final:
            return _noted(report, asked)
        span = wider
    return _noted(hold(span, None), asked)


def _with_animation(rig: Object, span: Span) -> Span:
    """The range, and all the animation that goes on across its ends."""
    first, last = span
    clips = [
        (x.placed.strip.frame_start, x.placed.strip.frame_end) if x.placed else x.clip.extent
        for x in layers.playing(rig)
    ]
    clips = [(floor(round(start, 2)), ceil(round(end, 2))) for start, end in clips]
    for start, end in sorted(clips):
        last = int(max(last, end)) if start <= last else last
    for start, end in sorted(clips, key=lambda clip: -clip[1]):
        first = int(min(first, start)) if end >= first else first
    return first, last


def _widened(span: Span, whole: Span, at_ends: Mask) -> Span:
    return (whole if at_ends[0] else span)[0], (whole if at_ends[1] else span)[1]


def _steps_across(rig: Object, cleanup: Cleanup, span: Span, *, are_held: bool) -> Array:
    """How each joint moves into the range and out of it, indexed [end, joint, axis]."""
    held = choose(rig, recognise(rig), cleanup.bones, range(1), cleanup.settings.hands_and_knees)
    bones = [bone for limb in held for bone in limb.sampled_bones]
    automatic = [x for x in store.locks_of(rig) if x.origin == names.AUTO_ORIGIN]
    with silenced([] if are_held else automatic):
        samples = sample_pose(rig, bones, (span[0] - 1, *span, span[1] + 1))
    places = np.stack([samples.world(bone)[:, :3, 3] for bone in bones], axis=1)
    return np.diff(places, axis=0)[::2]


def _has_room(rig: Object, cleanup: Cleanup, span: Span) -> bool:
    try:
        require_room(rig, recognise(rig), cleanup, span[1] - span[0] + 1, is_whole_clip=False)
    except IKLockError:
        return False
    return True


def _noted(report: AutoLockReport, asked: Span) -> AutoLockReport:
    first, last = report.frames[0], report.frames[-1]
    note = f"The frames {first} to {last} were cleaned, as the scene's range would leave a jump"
    return report if (first, last) == asked else replace(report, notes=(*report.notes, note))
