"""Writing a document as a new glTF file."""

from pathlib import Path

import bpy
from bpy.types import Object

from .. import names
from ..blender import nla, scenes
from ..blender.curves import Clip
from ..blender.journal import Journal, temporarily
from ..blender.typed import assign
from . import gltf_data, operators
from .document import Document, needs_whole_scene
from .files import ending
from .gltf_check import Json
from .gltf_data import Gltf
from .gltf_import import ADD_ON


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    # The exporter names an animation after its action, or after the scene.
    scenes.current_scene().name = playing or "Scene"
    for name, take in document.takes.items():
        if rig in take.clips:
            take.clips[rig].action.name = name
        for owner, clip in take.clips.items():
            stash(name, owner, clip, take.frames(owner), Journal())
    for action in bpy.data.actions:
        action.pop(names.UNKEYED_TAG, None)
    gltf = exported(
        document.scratch / "exported.glb",
        "Blender could not write the glTF file. Try another format",
        is_whole_scene=needs_whole_scene(rig),
        export_all_influences=True,
        export_cameras=True,
        export_lights=True,
        export_extras=not document.is_blend,
    )
    _join_takes(gltf, {x.name: name for name, take in document.takes.items() for x in take.actions})
    start_at_zero(gltf)
    path.write_bytes(gltf.encode(binary=ending(path) != ".gltf"))


def exported(draft: Path, failure: str, *, is_whole_scene: bool, **options: object) -> Gltf:
    """The current scene, as Blender's exporter writes it. `draft` is a scratch .glb file."""
    operators.require_add_on(ADD_ON)
    render = scenes.current_scene().render
    stretch = render.fps_base
    with temporarily() as scratch:
        # It gets a fractional frame rate wrong, so that is put in afterwards.
        scratch.set(render, "fps_base", 1.0)
        operators.run(
            bpy.ops.export_scene.gltf,
            failure,
            filepath=str(draft),
            export_format="GLB",
            export_animation_mode="SCENE" if is_whole_scene else "ACTIONS",
            export_anim_scene_split_object=False,
            use_active_scene=True,
            **options,
        )
    gltf = gltf_data.read(draft)
    gltf.stretch_time(stretch)
    return gltf


def start_at_zero(gltf: Gltf) -> None:
    """A player starts a clip at time zero, and would stand still until its first key."""
    for animation in gltf.animations:
        gltf.start_at_zero(animation, float(gltf.key_times(animation)[0]))


def stash(name: str, owner: Object, clip: Clip, frames: tuple[int, int], journal: Journal) -> None:
    """The exporter finds an unused action only for a lone armature, and in 4.2 not even then."""
    if all(x.clip != clip for x in nla.placed_strips(owner)):
        # Adding a strip clears the action's manual range.
        own = {x: getattr(clip.action, x) for x in ("frame_start", "frame_end", "use_frame_range")}
        track = nla.add_track(owner, name, journal)
        nla.add_strip(track, name, clip, *frames)
        track.mute = True
        assign(clip.action, **own)


def _join_takes(gltf: Gltf, take_of_action: dict[str, str]) -> None:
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
