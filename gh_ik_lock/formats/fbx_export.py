"""Writing a document as a new FBX file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ..blender import nla, scenes
from ..blender.curves import animation_data
from ..blender.journal import Journal
from . import operators
from .document import Document, Take, needs_whole_scene


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    scene = scenes.current_scene()
    takes = document.takes
    if document.is_blend:
        # An importer plays the first take.
        own = document.takes_of(rig)
        takes = {name: own[name] for name in sorted(own, key=lambda name: name != playing)}
    several = sum(bool(x.clips) for x in takes.values()) > 1 and not needs_whole_scene(rig)
    if several:
        _lay_out_as_strips(takes, rig)
    else:
        # The whole scene is then the one take, and gives it its name.
        scene.name = playing or scene.name
    with _resting_between_takes(scene):
        operators.write_fbx(
            path,
            "Blender could not write the FBX file. Try another format",
            add_leaf_bones=False,
            use_mesh_modifiers=document.is_blend,
            path_mode="COPY",
            embed_textures=True,
            bake_anim_simplify_factor=0.0,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=several,
        )


def _lay_out_as_strips(takes: dict[str, Take], rig: Object) -> None:
    """The exporter writes one take for each strip, under the strip's name."""
    for owner in scenes.current_scene().objects:
        for track in nla.tracks(owner):
            if track.mute:  # its strips would hold on to their names
                animation_data(owner, Journal()).nla_tracks.remove(track)
    for name, take in takes.items():
        for owner, clip in take.clips.items():
            label = name if owner == rig or len(take.clips) == 1 else f"{owner.name}|{name}"
            track = nla.add_track(owner, label, Journal())
            nla.add_strip(track, label, clip, *take.frames(owner))
            animation_data(owner, Journal()).action = None


@contextmanager
def _resting_between_takes(scene: Any) -> Iterator[None]:
    """The exporter stores the current pose as the skeleton, so park on a frame that is at rest."""
    parked = min([scene.frame_start, *(int(each.frame_range[0]) for each in bpy.data.actions)]) - 2

    def rest_when_parked(*_: object) -> None:
        for armature in bpy.data.armatures:
            armature.pose_position = "REST" if scene.frame_current == parked else "POSE"

    handlers: Any = bpy.app.handlers.frame_change_pre
    handlers.append(rest_when_parked)
    try:
        scene.frame_set(parked)
        yield
    finally:
        handlers.remove(rest_when_parked)
