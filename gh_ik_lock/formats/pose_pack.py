"""Writing a skeleton's actions as glTF."""

from pathlib import Path

import bpy
from bpy.types import Object, Scene

from ..blender import scenes, versions
from ..blender.journal import temporarily
from . import files, operators

OPTIONS: dict[str, object] = {
    "export_format": "GLB",
    "use_active_scene": True,
    "export_extras": True,
    "export_animation_mode": "ACTIONS",
    # Otherwise every action in the file is exported, and still channels lose their second key.
    "export_anim_single_armature": False,
    "export_optimize_animation_size": False,
    "export_force_sampling": True,
}


def export_actions(rig: Object, path: Path, timing: Scene) -> None:
    """One animation for each action on the NLA of a rig that is in no scene."""
    operators.require_add_on("io_scene_gltf2")
    context = bpy.context
    with temporarily() as scratch:
        scratch.on_failure(versions.forget_freed_scene)
        scene = scenes.scratch_scene("Poses", timing, scratch)
        scene.collection.objects.link(rig)
        layer = scene.view_layers[0]
        layer.objects.active = rig
        if context.window:
            # The exporter switches the window to the scene that it writes.
            scratch.set(context.window, "scene", scene)
        with (
            files.replacing(path) as draft,
            context.temp_override(scene=scene, view_layer=layer, active_object=rig, object=rig),
        ):
            failure = f"'{path.name}' was not written. Check the folder and the free space"
            operators.run(bpy.ops.export_scene.gltf, failure, filepath=str(draft), **OPTIONS)
