"""glTF files, as .glb and as .gltf."""

from pathlib import Path
from typing import Any

import bpy

from ..blender import nla, scenes
from . import gltf_data, operators
from .document import Cleaned, Document, needs_whole_scene
from .files import GLTF_ENDINGS, ending, require_frame_count

ADD_ON = "io_scene_gltf2"
PATHS = {"location": "translation", "rotation_quaternion": "rotation", "scale": "scale"}


def load(document: Document, target: Path) -> None:
    gltf = document.original = gltf_data.read(document.path)
    rate = gltf.frame_rate()
    for animation in gltf.animations:
        times = gltf.key_times(animation)
        require_frame_count((times[-1] - times[0]) * rate if len(times) else 0)
    copy = document.scratch / "tidy.glb"
    copy.write_bytes(gltf.encode(binary=True))
    operators.start_empty(ADD_ON)
    scene = scenes.current_scene()
    scene.render.fps = rate
    operators.run(
        bpy.ops.import_scene.gltf,
        "Blender could not read this glTF file. Export it again",
        filepath=str(copy),
        bone_heuristic="BLENDER",
        disable_bone_shape=True,
        # With the nodes' own pose as the rest pose, a bone that a clip leaves out is at rest.
        guess_original_bind_pose=ending(target) not in GLTF_ENDINGS,
    )
    # The importer gives each animation a muted track of its name, the first on top.
    for owner in scene.objects:
        for placed in reversed(list(nla.placed_strips(owner))):
            document.takes.setdefault(placed.track.name, {})[owner] = placed.clip


def save(document: Document, cleaned: Cleaned, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    # The exporter names an animation after its action, or after the scene.
    scenes.current_scene().name = cleaned.take or "Scene"
    for name, take in document.takes.items():
        if cleaned.rig in take:
            take[cleaned.rig].action.name = name
    result = _grafted(document, cleaned) or _export(
        document,
        export_animation_mode="SCENE" if needs_whole_scene(cleaned.rig) else "ACTIONS",
        export_anim_slide_to_zero=ending(document.path) == ".bvh",
        export_anim_scene_split_object=False,
        export_all_influences=True,
        export_cameras=True,
        export_lights=True,
        export_extras=not document.is_blend,
        use_active_scene=True,
    )
    path.write_bytes(result.encode(binary=ending(path) == ".glb"))


def _export(document: Document, **options: object) -> gltf_data.Gltf:
    path = document.scratch / "exported.glb"
    operators.run(
        bpy.ops.export_scene.gltf,
        "Blender could not write the glTF file. Try another format",
        filepath=str(path),
        export_format="GLB",
        **options,
    )
    return gltf_data.read(path)


def _grafted(document: Document, cleaned: Cleaned) -> gltf_data.Gltf | None:
    """The original with only the cleaned curves replaced; None where they cannot be matched."""
    original = document.original
    if not isinstance(original, gltf_data.Gltf):
        return None
    nodes = original.tree["nodes"]
    index = _only(original.animations, cleaned.take, "Anim")
    changed = {(_only(nodes, bone, "Node"), bone, PATHS[name]) for bone, name in cleaned.channels}
    if index < 0 or any(node < 0 or "matrix" in nodes[node] for node, _, _ in changed):
        return None
    if not len(original.key_times(original.animations[index])):
        return None
    if changed:
        operators.select_only(cleaned.rig)
        curves = _export(
            document,
            use_selection=True,
            export_animation_mode="SCENE",
            export_anim_scene_split_object=False,
            export_optimize_animation_size=False,
        )
        if not gltf_data.graft(original, index, curves, changed):
            return None
    return original


def _only(entries: list[dict[str, Any]], name: str, unnamed: str) -> int:
    """The index of the one entry that the importer gives this name, or -1."""
    known = [entry.get("name") or f"{unnamed}_{index}" for index, entry in enumerate(entries)]
    return known.index(name) if known.count(name) == 1 else -1
