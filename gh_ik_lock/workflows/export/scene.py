"""Export the scene as it looks, as FBX or glTF, with its clips named after their actions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bpy.types import Object, Scene

from ...blender import layers, scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip, clips_for
from ...blender.journal import Journal, temporarily
from ...errors import IKLockError
from ...formats import fbx_export, fbx_take_names, fbx_tree, files, gltf_export, operators
from ...formats.engines import Engine, engine_named
from ...formats.fbx_nodes import FbxNodes
from ...formats.gltf_nodes import GltfNodes
from ...formats.rebuilding import Nodes
from ..clips.unkeyed import (
    every_channel,
    hold_unkeyed,
    keyed_in_any,
    own_clips,
    present_values,
    resting_values,
)
from .baked import locked_rigs, locks_as_keys
from .engines import exported_rigs, fit_to_engine
from .size import require_room_for_clips, require_room_for_scene

FBX, GLTF = (".fbx",), (".glb", ".gltf")
FBX_OPTIONS = {
    "add_leaf_bones": False,
    "bake_anim_use_nla_strips": False,
    # The default simplification moves a planted foot by up to a centimetre.
    "bake_anim_simplify_factor": 0.0,
}
FBX_FOR_GAMES = {"object_types": {"ARMATURE", "MESH", "EMPTY", "OTHER"}, "mesh_smooth_type": "FACE"}


class Choice(NamedTuple):
    selected_only: bool
    all_actions: bool
    engine: str | None


@dataclass(frozen=True)
class _Export:
    scene: Scene
    objects: list[Object]
    selected_only: bool
    all_actions: bool
    engine: Engine | None
    #: The name of the one clip, if not all actions are written.
    playing: str
    failure: str


def export_scene(scene: Scene, path: Path, endings: tuple[str, ...], choice: Choice) -> list[str]:
    """The file is written whole or not at all, and the scene's locks stay live."""
    ending, (selected_only, all_actions, engine) = files.ending(path), choice
    if ending not in endings:
        raise IKLockError(
            f"'{path.name}' does not end in {' or '.join(endings)}. Choose a name that does"
        )
    if not path.parent.is_dir():
        raise IKLockError(f"The folder '{path.parent}' does not exist. Choose one that does")
    objects = [each for each in scene.objects if not selected_only or each.select_get()]
    job = _Export(
        scene,
        objects,
        selected_only,
        all_actions,
        engine_named(engine),
        _playing_action(objects),
        f"'{path.name}' was not written. Check the folder and the free space",
    )
    if all_actions:
        require_room_for_clips({each: clips_for(each) for each in objects if each.pose})
    else:
        require_room_for_scene(scene, objects)
    with files.replacing(path) as draft:
        with _as_plain_keys(job) as (warnings, scratch):
            nodes: Nodes = _fbx(job, draft, scratch) if ending == ".fbx" else _gltf(job, scratch)
        if job.engine:
            fit_to_engine(nodes, exported_rigs(nodes, objects), job.engine, keeps_times=True)
        draft.write_bytes(nodes.encode(ending))
    return warnings


@contextmanager
def _as_plain_keys(job: _Export) -> Iterator[tuple[list[str], Journal]]:
    rigs = [each for each in job.objects if each.pose]
    with scenes.unkeyed_posing_kept(dict.fromkeys([*locked_rigs(job.scene), *rigs], ())):
        posed = rigs if job.all_actions else []
        resting = {rig: resting_values(rig, own_clips(rig)) for rig in posed}
        unkeyed = {rig: present_values(rig, every_channel(rig)) for rig in posed}
        with (
            locks_as_keys(job.scene, per_action=job.all_actions) as warnings,
            temporarily() as scratch,
        ):
            for rig in posed:
                scenes.keep_pose(rig, scratch)
                # A bake may have keyed more channels.
                keyed = keyed_in_any(clips := own_clips(rig))
                values = {x: value for x, value in unkeyed[rig].items() if x in keyed}
                hold_unkeyed(clips, values | resting[rig], scratch)
            yield warnings, scratch


def _fbx(job: _Export, draft: Path, scratch: Journal) -> FbxNodes:
    if job.engine:
        fbx_export.rest_between_takes(job.scene, scratch)
    operators.write_fbx(
        draft,
        job.failure,
        use_selection=job.selected_only,
        bake_anim_use_all_actions=job.all_actions,
        **FBX_OPTIONS,
        **(FBX_FOR_GAMES if job.engine else {}),
    )
    written = FbxNodes(fbx_tree.parse(draft.read_bytes()))
    takes = fbx_take_names.take_names(written.scene)
    names = (
        _action_names(takes, job.objects) if job.all_actions else dict.fromkeys(takes, job.playing)
    )
    fbx_take_names.rename_takes(written.scene, lambda name: names.get(name) or name)
    return written


def _gltf(job: _Export, scratch: Journal) -> GltfNodes:
    for rig in (each for each in job.objects if each.pose and job.all_actions):
        for clip in own_clips(rig):
            gltf_export.stash(clip.action.name, rig, clip, clip.frames, scratch)
    # The exporter leaves Pose Mode, and the frame too if it fails.
    operators.keep_mode_and_frame(job.scene, scratch)
    with TemporaryDirectory(prefix="gh_ik_lock_") as folder:
        gltf = gltf_export.exported(
            Path(folder, "scene.glb"),
            job.failure,
            is_whole_scene=not job.all_actions,
            use_selection=job.selected_only,
            export_anim_single_armature=False,
        )
    gltf_export.start_at_zero(gltf)
    for animation in () if job.all_actions else gltf.animations:
        animation["name"] = job.playing or job.scene.name
    return GltfNodes(gltf)


def _playing_action(objects: list[Object]) -> str:
    """The one action that the armatures play; empty if they play none or several."""
    playing = set()
    for rig in (each for each in objects if each.pose):
        stack = layers.playing(rig)
        is_alone = layers.only_action_moves(rig, pose_bones(rig).keys())
        playing |= {layer.clip.action.name for layer in (stack[-1:] if is_alone else stack)}
    return playing.pop() if len(playing) == 1 else ""


def _action_names(takes: list[str], objects: list[Object]) -> dict[str, str]:
    """The exporter calls a take 'object|action', and writes one for each object that it fits.

    The object that plays the action gets the plain name, or else an armature.
    """
    found: dict[str, str] = {}
    for plays_it in (True, False):
        for owner in sorted(objects, key=lambda each: each.type != "ARMATURE"):
            clip = Clip.played_by(owner.animation_data)
            for take in (each for each in takes if each.startswith(f"{owner.name}|")):
                name = take.removeprefix(f"{owner.name}|")
                is_free = take not in found and name not in found.values()
                if is_free and (not plays_it or (clip and clip.action.name == name)):
                    found[take] = name
    return found
