"""What Blender's glTF exporter calls before and after each export."""

from contextlib import ExitStack

import bpy

from ...blender import scenes
from ...formats.gltf_exporter import Settings, WithoutLockTracks, guard_next_export
from ...workflows.export import baked

_export = ExitStack()


def before_export(export_settings: Settings) -> None:
    after_export()
    scene = scenes.current_scene()
    if not baked.needs_preparing(scene):
        return
    per_action = export_settings.get("gltf_animation_mode") != "SCENE"
    per_action = per_action and export_settings.get("gltf_animations", True)
    for warning in _export.enter_context(baked.locks_as_keys(scene, per_action=per_action)):
        export_settings["log"].warning(warning, popup=True)
    # For a failure that the guard does not see, such as in another add-on's callback.
    bpy.app.timers.register(after_export)
    if "gltf_user_extensions" in export_settings:
        export_settings["gltf_user_extensions"].append(WithoutLockTracks())
        guard_next_export(on_failure=after_export)


def after_export(*_: object) -> None:
    _export.close()


def unregister() -> None:
    after_export()
    while bpy.app.timers.is_registered(after_export):
        bpy.app.timers.unregister(after_export)
