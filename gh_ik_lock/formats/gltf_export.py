"""Writing a document as a new glTF file."""

from pathlib import Path

import bpy
from bpy.types import Object

from .. import names
from ..blender import nla, scenes
from ..blender.journal import Journal
from . import gltf_data, operators
from .document import Document, Take, needs_whole_scene
from .files import ending
from .gltf_check import Json
from .gltf_import import ADD_ON


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    scene, exported = scenes.current_scene(), document.scratch / "exported.glb"
    # The exporter names an animation after its action, or after the scene.
    scene.name = playing or "Scene"
    for name, take in document.takes.items():
        if rig in take.clips:
            take.clips[rig].action.name = name
        _stash(name, take)
    for action in bpy.data.actions:
        action.pop(names.UNKEYED_TAG, None)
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
    _join_takes(gltf, {x.name: name for name, take in document.takes.items() for x in take.actions})
    gltf.stretch_time(stretch)
    path.write_bytes(gltf.encode(binary=ending(path) == ".glb"))


def _stash(name: str, take: Take) -> None:
    """The exporter finds an unused action only for a lone armature, and in 4.2 not even then."""
    for owner, clip in take.clips.items():
        if all(x.clip != clip for x in nla.placed_strips(owner)):
            track = nla.add_track(owner, name, Journal())
            nla.add_strip(track, name, clip, *take.frames(owner))
            track.mute = True


def _join_takes(gltf: gltf_data.Gltf, take_of_action: dict[str, str]) -> None:
    """The exporter writes an animation for each action, and a take has one for each object."""
    joined: dict[str, Json] = {}
    for animation in gltf.animations:
        action: str = animation["name"]
        name = animation["name"] = take_of_action.get(action, action)
        if (first := joined.setdefault(name, animation)) is not animation:
            shift, known = len(first["samplers"]), [x["target"] for x in first["channels"]]
            new = (x for x in animation["channels"] if x["target"] not in known)
            first["channels"] += [x | {"sampler": x["sampler"] + shift} for x in new]
            first["samplers"] += animation["samplers"]
    if joined:
        gltf.tree["animations"] = list(joined.values())
