"""Export FBX: the scene as it looks, with its takes named after their actions."""

from pathlib import Path

from bpy.types import Object, Scene

from ...blender import layers, scenes
from ...blender.bones import pose_bones
from ...blender.curves import Clip, clips_for
from ...blender.journal import temporarily
from ...errors import IKLockError
from ...formats import fbx_finishing, fbx_tree, files, operators
from ...formats.fbx_nodes import FbxNodes
from ..clips.unkeyed import (
    every_channel,
    hold_unkeyed,
    keyed_in_any,
    own_clips,
    present_values,
    resting_values,
)
from .baked import locked_rigs, locks_as_keys
from .engines import ENGINES
from .size import require_room_for_clips, require_room_for_scene

OPTIONS = {
    "add_leaf_bones": False,
    "bake_anim_use_nla_strips": False,
    # The default simplification moves a planted foot by up to a centimetre.
    "bake_anim_simplify_factor": 0.0,
}


def export_fbx(
    scene: Scene, path: Path, *, selected_only: bool, all_actions: bool, engine: str | None
) -> list[str]:
    """Write the scene as it looks, and leave its locks live."""
    if path.suffix.lower() != ".fbx":
        raise IKLockError(f"'{path.name}' does not end in .fbx. Choose a name that does")
    if not path.parent.is_dir():
        raise IKLockError(f"The folder '{path.parent}' does not exist. Choose one that does")
    preset = ENGINES.get(str(engine).upper())
    if engine and not preset:
        raise IKLockError(f"There is no preset for {engine!r}. Use one of {', '.join(ENGINES)}")
    rigs = locked_rigs(scene)
    exported = [each for each in scene.objects if not selected_only or each.select_get()]
    if all_actions:
        require_room_for_clips({each: clips_for(each) for each in exported if each.pose})
    else:
        require_room_for_scene(scene, exported)
    playing = _playing_action(exported)
    with scenes.unkeyed_posing_kept(dict.fromkeys(rigs, ())):
        posed = [each for each in exported if each.pose and all_actions]
        resting = {rig: resting_values(rig, own_clips(rig)) for rig in posed}
        unkeyed = {rig: present_values(rig, every_channel(rig)) for rig in posed}
        with locks_as_keys(scene, per_action=all_actions) as warnings, temporarily() as scratch:
            for rig in posed:
                scenes.keep_pose(rig, scratch)
                # A bake may have keyed more channels.
                keyed = keyed_in_any(clips := own_clips(rig))
                values = {x: value for x, value in unkeyed[rig].items() if x in keyed}
                hold_unkeyed(clips, values | resting[rig], scratch)
            with files.replacing(path) as draft:
                operators.write_fbx(
                    draft,
                    f"'{path.name}' was not written. Check the folder and the free space",
                    use_selection=selected_only,
                    bake_anim_use_all_actions=all_actions,
                    **OPTIONS,
                    **(preset.options if preset else {}),
                )
                written = FbxNodes(fbx_tree.parse(draft.read_bytes()))
                takes = fbx_finishing.take_names(written.scene)
                names = (
                    _action_names(takes, exported) if all_actions else dict.fromkeys(takes, playing)
                )
                fbx_finishing.rename_takes(written.scene, lambda name: names.get(name) or name)
                if preset:
                    fbx_finishing.set_unit(written, preset.centimetres)
                draft.write_bytes(written.encode(".fbx"))
    return warnings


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
