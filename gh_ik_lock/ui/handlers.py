"""Blender's events, passed on to whatever follows them."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Object

from ..blender import recordings, scenes, versions
from ..blender.journal import is_mid_change
from ..workflows import upkeep
from ..workflows.anchors import events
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
    screens = (window.screen for window in scenes.context().window_manager.windows)
    return bpy.app.is_job_running("RENDER") or any(x and x.is_animation_playing for x in screens)


def _catch_up(edited: Iterable[Object] = ()) -> None:
    """A pull takes a moment to solve, so during a drag it follows at intervals."""
    windows = scenes.context().window_manager.windows
    can_wait = recordings.count() > 0 and any(window.modal_operators for window in windows)
    upkeep.catch_up(edited, can_wait=can_wait)
    if can_wait and not bpy.app.timers.is_registered(upkeep.catch_up):
        bpy.app.timers.register(upkeep.catch_up, first_interval=PAUSE)


def _after_edit(scene: Any, graph: Any) -> None:
    _evaluated_scenes.add(scene.session_uid)
    snapshot.forget()
    edited = [update.id.original for update in graph.updates]
    if any(isinstance(block, bpy.types.Armature) for block in edited):
        footprints.forget()
    _catch_up(block for block in edited if isinstance(block, Object))
    watch.after_update()


def _before_update(*_: Any) -> None:
    watch.before_update()
    _catch_up()


def _before_frame(scene: Any, *_: Any) -> None:
    if versions.SURVIVES_EDITS_TO_NEW_SCENES or scene.session_uid in _evaluated_scenes:
        upkeep.catch_up(can_wait=_is_playing())


def _after_frame(scene: Any, *_: Any) -> None:
    # A bake steps through frames that the user never sees.
    if not is_mid_change():
        if scene.session_uid not in _evaluated_scenes:
            _evaluated_scenes.add(scene.session_uid)
            upkeep.catch_up()
        events.announce()
        watch.after_frame()


def _forget() -> None:
    versions.forget_freed_scene()
    snapshot.forget()
    snapshot.forget_armatures()
    footprints.forget()
    upkeep.forget()


def _after_undo(*_: Any) -> None:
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
    upkeep.catch_up()


CLASSES = ()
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
    for event, handler in HANDLERS.items():
        listeners = getattr(bpy.app.handlers, event)
        if handler in listeners:
            listeners.remove(handler)
    if bpy.app.timers.is_registered(upkeep.catch_up):
        bpy.app.timers.unregister(upkeep.catch_up)
    _forget()
    watch.forget()
    events.forget(only_missing=False)
