"""Writing a document as a new glTF file."""

from pathlib import Path

import bpy
from bpy.types import Object

from ..blender import scenes
from . import gltf_data, operators
from .document import Document, needs_whole_scene
from .files import ending
from .gltf_import import ADD_ON


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    scene, exported = scenes.current_scene(), document.scratch / "exported.glb"
    # The exporter names an animation after its action, or after the scene.
    scene.name = playing or "Scene"
    for name, take in document.takes.items():
        if rig in take.clips:
            take.clips[rig].action.name = name
    # It gets a fractional frame rate wrong, so that is put in afterwards.
    stretch, scene.render.fps_base = scene.render.fps_base, 1.0
    operators.run(
        bpy.ops.export_scene.gltf,
        "Blender could not write the glTF file. Try another format",
        filepath=str(exported),
        export_format="GLB",
        export_animation_mode="SCENE" if needs_whole_scene(rig) else "ACTIONS",
        export_anim_slide_to_zero=ending(document.path) == ".bvh",
        export_anim_scene_split_object=False,
        export_all_influences=True,
        export_cameras=True,
        export_lights=True,
        export_extras=not document.is_blend,
        use_active_scene=True,
    )
    gltf = gltf_data.read(exported)
    gltf.stretch_time(stretch)
    path.write_bytes(gltf.encode(binary=ending(path) == ".glb"))
