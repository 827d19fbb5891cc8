"""Blender's events, passed on to whatever follows them."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Object

from ..blender import freshness, rendering, scenes, versions
from ..blender.bones import mend_pose
from ..blender.journal import is_mid_change
from ..workflows import upkeep
from ..workflows.anchors import events
from ..workflows.clips import reversal
from . import preferences
from .export import gltf
from .grabs import watch
from .locks import choice, snapshot
from .overlay import footprints

#: Seconds between two solves while the user drags.
PAUSE = 0.15

_evaluated_scenes: set[int] = set()


def _is_playing() -> bool:
    """Edits that are made meanwhile come as updates."""
    screens = (window.screen for window in scenes.window_manager().windows)
    return any(x and x.is_animation_playing for x in screens)


def _catch_up(edited: Iterable[Object] = ()) -> None:
    if upkeep.follow_edits(edited, is_dragging=bool(scenes.running_operators())):
        _catch_up_soon()


def _catch_up_soon() -> None:
    if not bpy.app.timers.is_registered(_catch_up_now):
        bpy.app.timers.register(_catch_up_now, first_interval=PAUSE)


def _catch_up_now() -> float | None:
    """What the frame on show already follows waits for the drag's end, and so does posing."""
    is_posing = any(name.startswith(watch.POSING) for name in scenes.running_operators())
    is_behind = any(each.unshown - {each.owner} for each in freshness.stale().values())
    if rendering.is_rendering() or (is_posing and not is_behind):
        return PAUSE
    upkeep.finish_edits()
    return None


def _after_edit(scene: Any, graph: Any) -> None:
    _evaluated_scenes.add(scene.session_uid)
    snapshot.forget()
    edited = [update.id.original for update in graph.updates]
    if any(isinstance(block, bpy.types.Armature) for block in edited):
        footprints.forget()
    if rendering.is_rendering():
        # The edit is followed once the render has ended.
        upkeep.forget()
        _catch_up_soon()
        return
    # By now the graph also lists all that an edit, or the playhead, has moved.
    with freshness.ignoring_edits():
        _catch_up(block for block in edited if isinstance(block, Object))
        upkeep.show(is_dragging=bool(scenes.running_operators()))
    watch.after_update()


def _before_update(scene: Any, *_: Any) -> None:
    if not rendering.is_rendering():
        watch.before_update()
        freshness.notice(scene)
        _catch_up()


def _before_frame(scene: Any, *_: Any) -> None:
    if rendering.is_rendering():
        # This may be the render's own thread.
        return
    freshness.notice(scene)
    if is_mid_change():
        return
    if versions.SURVIVES_EDITS_TO_NEW_SCENES or scene.session_uid in _evaluated_scenes:
        upkeep.catch_up(can_wait=_is_playing())


def _after_frame(scene: Any, *_: Any) -> None:
    # A bake steps through frames that the user never sees.
    if is_mid_change():
        return
    if not rendering.is_rendering():
        if scene.session_uid not in _evaluated_scenes:
            _evaluated_scenes.add(scene.session_uid)
            upkeep.catch_up()
        watch.after_frame()
    events.announce()


def _forget() -> None:
    versions.forget_freed_scene()
    snapshot.forget()
    snapshot.forget_armatures()
    footprints.forget()
    upkeep.forget()


def _after_undo(*_: Any) -> None:
    for rig in (each for each in bpy.data.objects if each.pose and scenes.is_editable(each)):
        mend_pose(rig)
    _forget()
    watch.after_undo()


def _after_load(*_: Any) -> None:
    _forget()
    choice.forget()
    watch.forget()
    _evaluated_scenes.add(scenes.current_scene().session_uid)
    events.forget(only_missing=True)
    preferences.ensure_listed()
    preferences.apply_defaults()
    upkeep.settle(bpy.data.objects)
    watch.look_again()


def _end_export(*_: Any) -> None:
    gltf.after_export()


def _before_save(*_: Any) -> None:
    """What is saved must play without the extension, also straight after a switch of action."""
    gltf.after_export()
    upkeep.verify()
    reversal.forget_deleted()


HANDLERS = {
    "depsgraph_update_post": _after_edit,
    "depsgraph_update_pre": _before_update,
    "frame_change_pre": _before_frame,
    "frame_change_post": _after_frame,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "load_post": _after_load,
    "load_factory_startup_post": _after_load,
    "load_pre": _end_export,
    "save_pre": _before_save,
    "undo_pre": _end_export,
}


def register() -> None:
    for event, handler in HANDLERS.items():
        getattr(bpy.app.handlers, event).append(persistent(handler))


def unregister() -> None:
    if freshness.stale():
        # Without the extension, nothing would solve the frames that are not on show.
        upkeep.catch_up()
    for event, handler in HANDLERS.items():
        listeners = getattr(bpy.app.handlers, event)
        if handler in listeners:
            listeners.remove(handler)
    if bpy.app.timers.is_registered(_catch_up_now):
        bpy.app.timers.unregister(_catch_up_now)
    _forget()
    watch.forget()
    events.forget(only_missing=False)
