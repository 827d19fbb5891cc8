"""The hooks that Blender's glTF exporter documents for add-ons."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Object

from ...blender import scenes
from ...formats.gltf_tracks import leave_out_lock_tracks
from ...workflows.export import baked

_export = ExitStack()


def before_export(export_settings: dict[str, Any]) -> None:
    after_export()
    scene = scenes.current_scene()
    if not baked.needs_preparing(scene):
        return
    per_action = export_settings.get("gltf_animation_mode") != "SCENE"
    per_action = per_action and export_settings.get("gltf_animations", True)
    for warning in _export.enter_context(baked.locks_as_keys(scene, per_action=per_action)):
        export_settings["log"].warning(warning, popup=True)
    # The exporter has no hook for a failure.
    bpy.app.timers.register(after_export)


class Hooks:
    def gather_tracks_hook(self, owner: Object, found: object, _settings: object) -> None:
        leave_out_lock_tracks(owner, found)

    def gather_gltf_hook(self, *_: object) -> None:
        """The scene has been read, and no file is written yet. Writing is what tends to fail."""
        after_export()


def after_export(*_: object) -> None:
    _export.close()


def unregister() -> None:
    after_export()
    while bpy.app.timers.is_registered(after_export):
        bpy.app.timers.unregister(after_export)
