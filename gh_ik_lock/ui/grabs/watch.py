"""Notice when one of Blender's own operators transforms a locked bone.

Going by the result leaves every route as it is: keys, tools, gizmos, snapping and typed numbers.
A script that poses or keys a bone is left alone.
"""

from collections import deque
from dataclasses import dataclass, field
from math import pi

import bpy
import numpy as np
from bpy.types import Object, Operator, PoseBone

from ...blender import nla, rendering, scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip
from ...blender.journal import is_mid_change
from ...locks import check, store
from ..locks import choice, snapshot
from ..overlay import notice
from . import bone_state, props
from .grab import Before, Grab, Leftovers

TRANSFORM = "TRANSFORM_OT_"
#: These set a pose, and key it, that says nothing about where a lock's point should be.
OTHER_POSING = (
    *("POSE_OT_loc_clear", "POSE_OT_rot_clear", "POSE_OT_scale_clear", "POSE_OT_transforms_clear"),
    *("POSE_OT_paste", "VIEW3D_OT_snap_selected_to_"),
    *("POSE_OT_push", "POSE_OT_relax", "POSE_OT_breakdown", "POSE_OT_blend_"),
    *("POSELIB_OT_apply_pose_asset", "POSELIB_OT_blend_pose_asset"),
)
POSING = (TRANSFORM, *OTHER_POSING)
#: Dragging keys in the timeline, or strips, is a transform of another name.
PLACING = tuple(TRANSFORM + name for name in ("translate", "rotate", "trackball"))
MOST_UNDO_STEPS = 64
#: Seconds between two looks at whether a transform has ended.
PAUSE = 0.02


@dataclass
class _Watch:
    #: By (rig, bone).
    bones: dict[tuple[str, str], Before] = field(default_factory=dict)
    grabs: dict[tuple[str, str], Grab] = field(default_factory=dict)
    last_operator: int = 0
    #: The rigs and keys of locks that have moved, and whether that is in an undo step yet.
    moved: dict[str, set[str]] = field(default_factory=dict)
    needs_undo_step: bool = False


_watch = _Watch()
_leftovers: deque[Leftovers] = deque(maxlen=MOST_UNDO_STEPS)


def _running() -> Operator | None:
    """The operator that follows the mouse now, if it may be posing."""
    running = (x for w in scenes.window_manager().windows for x in w.modal_operators)
    return next((x for x in running if x and x.bl_idname.startswith(POSING)), None)


def _last_operator() -> Operator | None:
    done = scenes.window_manager().operators
    return done[-1] if done else None


def before_update() -> None:
    """The transform has written to the bones, and nothing shows it yet."""
    if is_mid_change() or not _watch.bones:
        return
    is_live, last = _running() is not None, _running() or _last_operator()
    if last and last.bl_idname.startswith(POSING):
        for address, before in _watch.bones.items():
            if address not in _watch.grabs and (grab := _grab(*address, before, is_live, last)):
                _watch.grabs[address] = grab
    for grab in _watch.grabs.values():
        grab.steer()
        if is_live:
            grab.remember_place()
            # Scaling, or turning a bone whose position alone is held, is no business of the lock.
            if grab.has_moved_point or not grab.held:
                notice.show(_explanation(grab))
    if _watch.grabs:
        _settle_soon()


def _settle_soon() -> None:
    if not bpy.app.timers.is_registered(settle):
        bpy.app.timers.register(settle)


def _grab(name: str, bone_name: str, before: Before, is_live: bool, last: Operator) -> Grab | None:
    rig = bpy.data.objects.get((name, None))
    bone = pose_bones(rig).get(bone_name) if rig and rig.mode == "POSE" else None
    if bone is None or (now := bone_state.channels_of(bone)).keys() != before.channels.keys():
        return None
    is_new = is_live or last.as_pointer() != _watch.last_operator
    if now == before.channels:
        # Auto-key also keys a selected bone that did not move.
        keys = bone_state.keys_of(bone) if is_new and not is_live else {}
        if not any(bone_state.has_one_more(before.keys[x], keys[x]) for x in keys):
            return None
    frame = scenes.current_scene().frame_current_final
    rows, is_transform = (
        snapshot.holding(rig, bone_name, frame),
        last.bl_idname.startswith(TRANSFORM),
    )
    if not any(rows):
        if is_new and is_transform and now != before.channels:
            _explain_partial_hold(rig, bone_name, frame)
        return None
    grab = Grab(bone, before, rows, moves_point=is_transform)
    return grab if is_new or (is_transform and _repeats(last, grab)) else None


def _repeats(operator: Operator, grab: Grab) -> bool:
    """The redo panel and Repeat Last run the same operator again, by its own amount."""
    grab.read()
    move, turn = grab.change
    amount = float(np.linalg.norm(getattr(operator.properties, "value", 0.0)))
    if operator.bl_idname.endswith("translate"):
        return move.length > 0 and abs(move.length - amount) < 1e-3 * amount
    if operator.bl_idname.endswith("resize"):
        return grab.latest["scale"] != grab.before.channels["scale"]
    turns = (turn.angle, 2 * pi - turn.angle)
    return turn.angle > 0 and any(abs(each - amount % (2 * pi)) < 1e-3 for each in turns)


def _explanation(grab: Grab) -> str:
    name = grab.bone.name
    if not grab.held:
        return (
            f"'{name}' follows the lock on '{grab.row.bone}', so it can only swing or twist. "
            f"Grab '{grab.row.bone}' to move the lock"
        )
    if not grab.moves_point:
        return (
            f"'{name}' is locked on this frame, so it stays. Grab it to move the lock, or mute it"
        )
    if any(point.keys for point in grab.points.values()):
        return f"'{name}' is locked, so this keys the path of its lock"
    return f"'{name}' is locked, so this moves its whole lock. With auto-key on, it sets a key"


def _explain_partial_hold(rig: Object, bone: str, frame: float) -> None:
    for row in (each for each in snapshot.rows_of(rig).values() if each.bone == bone):
        if not row.is_offset and 0 < (share := row.weight * row.strength(frame)) < 1:
            notice.show(
                f"'{bone}' is {share:.0%} locked on this frame, so it follows only in part. "
                "This poses the bone, and leaves the lock"
            )


def after_update() -> None:
    if is_mid_change():
        return
    if running := _running():
        if bpy.context.mode == "OBJECT" and running.bl_idname in PLACING:
            props.explain()
        _take_in_playback()
        return
    grabs, _watch.grabs = _watch.grabs, {}
    if not grabs:
        _forget_what_is_meant()
    for (rig, _), grab in grabs.items():
        _leftovers.append(grab.finish())
        if grab.has_moved_point:
            _watch.moved.setdefault(rig, set()).update(grab.points)
            _watch.needs_undo_step |= not grab.placed
            choice.choose(bpy.context, grab.row.key)
        if grab.refusal or not grab.moves_point:
            notice.show(grab.refusal or _explanation(grab), is_warning=True)
    if _watch.moved:
        _settle_soon()
    look_again()


def _forget_what_is_meant() -> None:
    """If the user sets just what was taken away, an undo must not take it away again."""
    known: dict[PoseBone, bone_state.Keys] = {}
    kept = [each for each in _leftovers if not each.is_there(known)]
    _leftovers.clear()
    _leftovers.extend(kept)


def settle() -> float | None:
    """What cannot be done while Blender evaluates: check the reach, and store a late move."""
    if rendering.is_rendering():
        return None
    if _watch.grabs and _running():
        return PAUSE
    if _watch.grabs:
        # If upkeep has evaluated the scene since the transform ended, Blender reports no update.
        before_update()
        scenes.refresh()
    if _watch.grabs:
        after_update()
    moved, _watch.moved = _watch.moved, {}
    for name, keys in moved.items():
        if rig := bpy.data.objects.get((name, None)):
            locks = [lock for lock in store.locks_of(rig) if lock.key in keys]
            with scenes.unkeyed_posing_kept({rig: ()}):
                found = check.troubles(rig, locks)
                check.note_troubles(rig, locks, found)
            snapshot.forget()
            for trouble in found[:1]:
                notice.show(trouble.message, is_warning=True)
    if _watch.needs_undo_step:
        _watch.needs_undo_step = False
        bpy.ops.ed.undo_push(message="Move IK Lock's Point")
    return None


def after_frame() -> None:
    """A transform during playback records a performance, which reaches past the lock."""
    for grab in _watch.grabs.values():
        grab.let_go()
    _watch.grabs.clear()
    if _running():
        _watch.bones.clear()
    _take_in_playback()


def _take_in_playback() -> None:
    """What the animation writes to a bone is no grab: on a new frame, or while keys are dragged."""
    for (name, bone), before in _watch.bones.items():
        rig = bpy.data.objects.get((name, None))
        if rig and rig.pose and bone in pose_bones(rig) and (name, bone) not in _watch.grabs:
            now = bone_state.channels_of(pose_bones(rig)[bone])
            before.channels = now if now.keys() == before.channels.keys() else before.channels


def after_undo() -> None:
    _watch.grabs.clear()
    _watch.moved.clear()
    known: dict[PoseBone, bone_state.Keys] = {}
    for each in reversed(_leftovers):
        each.clear_away(known)
    look_again()


def look_again() -> None:
    last = _last_operator()
    _watch.last_operator = last.as_pointer() if last else 0
    _watch.bones = {}
    rigs = snapshot.armatures() if bpy.context.mode == "POSE" else []
    for rig in (each for each in rigs if each.mode == "POSE" and nla.tracks(each)):
        has_action = Clip.played_by(rig.animation_data) is not None
        names = {name for row in snapshot.rows_of(rig).values() for name in (row.bone, *row.limb)}
        for bone in (each for each in pose_bones(rig) if each.name in names):
            state = bone_state.channels_of(bone), bone_state.keys_of(bone)
            _watch.bones[rig.name, bone.name] = Before(*state, has_action)


def forget() -> None:
    global _watch
    _watch = _Watch()
    _leftovers.clear()
    if bpy.app.timers.is_registered(settle):
        bpy.app.timers.unregister(settle)
