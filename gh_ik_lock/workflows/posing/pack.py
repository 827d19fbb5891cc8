"""Export Pose Pack: a .glb of the bare skeleton with one animation per pose."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Object
from mathutils import Matrix

from ... import names
from ...blender import scenes, tags
from ...blender.bones import armature_of, pose_bones
from ...blender.journal import Journal, temporarily
from ...blender.modes import edit_bones
from ...blender.sampling import PoseSamples
from ...blender.typed import present
from ...errors import IKLockError
from ...formats.pose_pack import export_actions
from ...motion import fk
from .split import add_pose_tracks, free_names, read_poses, renamings, skeleton_table


def export_poses(rig: Object, path: Path) -> tuple[list[str], list[str]]:
    """Write the pack from a temporary copy; returns its poses' names, and notes for the user."""
    _require_destination(path)
    if rig.mode == "EDIT" or armature_of(rig).pose_position == "REST":
        scenes.require_posable(rig)
    poses = read_poses(rig)
    table = skeleton_table(rig, _all_in_bones(poses.samples), keep_constraints=False)
    pose_names = free_names(poses.names, ())
    with scenes.unkeyed_posing_kept({rig: ()}), temporarily() as scratch:
        for action in [x for x in bpy.data.actions if x.name in pose_names and not x.library]:
            _lend_name(action, scratch)
        name = rig.name
        if not rig.library:
            _lend_name(rig, scratch)
        copy = _bare_copy(rig, name, scratch)
        copy.matrix_world = Matrix(poses.samples.rig_world[0].tolist())
        for action in add_pose_tracks(copy, poses, pose_names, table, {}, scratch):
            tags.clear(action)
        export_actions(copy, path, scenes.scene_of(rig))
    return pose_names, renamings(poses.names, pose_names)


def _all_in_bones(samples: PoseSamples) -> PoseSamples:
    """A game reads only the joints, so they take over how the object moves from the first pose."""
    places = samples.rig_world
    if not np.ptp(places, axis=0).any():
        return samples
    move = fk.inverted(places[:1]) @ places
    pose = {bone: move @ matrices for bone, matrices in samples.pose.items()}
    return replace(samples, rig_world=np.broadcast_to(places[0], places.shape), pose=pose)


def _require_destination(path: Path) -> None:
    if path.suffix.lower() != ".glb":
        raise IKLockError(f"'{path.name}' is not a .glb file name. Choose one that ends in .glb")
    if path.is_dir() or not path.parent.is_dir():
        raise IKLockError(f"'{path}' cannot be written. Choose a file in a folder that exists")


def _lend_name(block: ID, scratch: Journal) -> None:
    """The exporter takes names from the data, and a copy would otherwise get a .001."""
    scratch.set(block, "name", names.fit(f"~{block.name}"))


def _bare_copy(rig: Object, name: str, scratch: Journal) -> Object:
    """The original joints, without controls, constraints, drivers or animation."""
    armature = scratch.created(present(armature_of(rig).copy()))
    armature.animation_data_clear()
    copy = scratch.created(bpy.data.objects.new(name, armature))
    with edit_bones(copy) as bones:
        for bone in reversed([bone for bone in bones if tags.role_of(bone)]):
            bones.remove(bone)
    for key, value in rig.items():
        copy[key] = value
    tags.clear(copy)
    for posed in pose_bones(copy):
        posed.rotation_mode = pose_bones(rig)[posed.name].rotation_mode
    return copy
