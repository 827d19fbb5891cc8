"""Writing a document as a new FBX file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import bpy
from bpy.types import Key, NlaStrip, Object, Scene

from ..blender import nla, scenes
from ..blender.curves import animation_data
from ..blender.journal import Journal, temporarily
from . import operators
from .document import Document, Take, needs_whole_scene

#: A take's NLA strip, and the rest of that take.
Strip = tuple[NlaStrip, Take]


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    scene = scenes.current_scene()
    takes = document.takes
    if document.is_blend:
        # An importer plays the first take.
        own = document.takes_of(rig)
        takes = {name: own[name] for name in sorted(own, key=lambda name: name != playing)}
    several = sum(bool(x.clips) for x in takes.values()) > 1 and not needs_whole_scene(rig)
    strips = _lay_out_as_strips(takes, rig) if several else []
    if not several:
        # The whole scene is then the one take, and gives it its name.
        scene.name = playing or scene.name
    with temporarily() as scratch:
        rest_between_takes(scene, scratch)
        _play_along(strips, scratch)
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


def _lay_out_as_strips(takes: dict[str, Take], rig: Object) -> list[Strip]:
    """The exporter writes one take for each strip, under the strip's name."""
    for owner in scenes.current_scene().objects:
        for track in nla.tracks(owner):
            if track.mute:  # its strips would hold on to their names
                nla.remove_track(owner, track)
    strips = []
    for name, take in ((name, take) for name, take in takes.items() if take.clips):
        lead = rig if rig in take.clips else next(iter(take.clips))
        track = nla.add_track(lead, name, Journal())
        nla.add_strip(track, name, take.clips[lead], *take.frames(lead))
        others = {owner: clip for owner, clip in take.clips.items() if owner != lead}
        strips.append((track.strips[0], replace(take, clips=others)))
        players: list[Object | Key] = [*take.clips, *take.shapes]
        for player in players:
            animation_data(player, Journal()).action = None
    return strips


def _before_each_frame(step: Callable[..., None], journal: Journal) -> None:
    handlers = bpy.app.handlers.frame_change_pre
    handlers.append(step)
    journal.on_failure(partial(handlers.remove, step))


def _play_along(strips: list[Strip], journal: Journal) -> None:
    """The exporter plays one strip at a time. Have the rest of its take play with it."""
    playing, switched = list[Strip](), Journal()

    def follow(*_: object) -> None:
        now = [each for each in strips if not each[0].mute]
        if now != playing:
            playing[:] = now
            switched.roll_back()
            for _strip, take in now if len(now) == 1 else ():
                take.play_shapes(switched)
                for owner, clip in take.clips.items():
                    scenes.keep_pose(owner, switched)
                    clip.assign_to(owner.animation_data, switched)

    _before_each_frame(follow, journal)


def rest_between_takes(scene: Scene, journal: Journal) -> None:
    """The exporter stores the current pose as the skeleton, so park on a frame that is at rest."""
    parked = min([scene.frame_start, *(int(each.frame_range[0]) for each in bpy.data.actions)]) - 2

    def rest_when_parked(*_: object) -> None:
        for armature in bpy.data.armatures:
            armature.pose_position = "REST" if scene.frame_current == parked else "POSE"

    operators.keep_mode_and_frame(scene, journal)
    for armature in bpy.data.armatures:
        journal.set(armature, "pose_position", armature.pose_position)
    _before_each_frame(rest_when_parked, journal)
    scene.frame_set(parked)
