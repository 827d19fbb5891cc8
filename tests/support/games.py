"""Walks as a game has them: with a root bone, on the spot, on a curve, or cut anywhere."""

import bpy
import numpy as np

from gh_ik_lock.blender.curves import Clip, evaluate, read_keys, write_keys
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.blender.paths import bone_path
from gh_ik_lock.cleanup.course import yaw
from gh_ik_lock.motion import keys, rotations

from .poses import poses
from .walks import walking


def with_root(rig, name="Root"):
    with edit_bones(rig) as bones:
        tops = [bone for bone in bones if not bone.parent]
        root = bones.new(name)
        root.tail = 0, 0.3, 0
        for bone in tops:
            bone.parent = root
    return rig


def set_curves(rig, bone, name, frames, rows):
    clip = Clip.played_by(rig.animation_data)
    for index, values in enumerate(np.asarray(rows).T):
        clip.set_keys(bone_path(bone, name), index, keys.new(np.array(frames), values), bone)


def move_hips(rig, frames, shift=0.0, heading=0.0):
    """Turn the hips about the vertical and shift them, in the world."""
    rest, hips = np.array(rig.data.bones["Hips"].matrix_local), poses(rig, frames, ["Hips"])[:, 0]
    hips[:, :3, :3] = rotations.to_matrix(yaw(heading * np.ones(len(hips)))) @ hips[:, :3, :3]
    hips[:, :3, 3] += shift
    place, turn, _ = rotations.decompose(np.linalg.inv(rest) @ hips)
    set_curves(rig, "Hips", "location", frames, place)
    set_curves(rig, "Hips", "rotation_quaternion", frames, rotations.same_sign(turn))


def swaying_walk(turn=0.0, cycles=3, root=True, travel=1.0):
    """The hips sway 3 cm to each side, and the way bends by `turn` in all."""
    rig, walk = walking(cycles=cycles, travel=0)
    seconds = np.arange(len(walk.frames)) / walk.fps
    heading = turn * seconds / seconds[-1]
    middle = yaw((heading[1:] + heading[:-1]) / 2)
    steps = rotations.rotate(middle, np.array([0, -1.1 * travel / walk.fps, 0]))
    sway = rotations.rotate(yaw(heading), np.outer(0.03 * np.sin(2 * np.pi * seconds), (1, 0, 0)))
    move_hips(rig, walk.frames, np.cumsum(np.r_[np.zeros((1, 3)), steps], axis=0) + sway, heading)
    return with_root(rig) if root else rig, walk


def trim(rig, last):
    """Cut the clip off after this frame."""
    frames = np.arange(1, last + 1)
    clip = Clip.played_by(rig.animation_data)
    for curve in clip.curves:
        clip.set_keys(curve.data_path, curve.array_index, keys.new(frames, evaluate(curve, frames)))
    bpy.context.scene.frame_end = last
    return range(1, last + 1)


def add_clip(rig, name, **options):
    """Another walk for the same rig, which keeps playing what it did."""
    other, walk = walking(**options)
    action = other.animation_data.action
    action.name, action.use_fake_user = name, True
    bpy.data.objects.remove(other)
    bpy.context.view_layer.objects.active = rig
    return action, walk


def lowest_foot_speed(feet, up=2):
    """Units a frame: the median of the slower foot's speed over the ground."""
    steps = np.delete(np.diff(feet, axis=1), up, axis=2)
    return float(np.median(rotations.length(steps).min(axis=0)))


def with_nod(rig):
    """A clip that keys neither a root nor the legs. The rig keeps playing what it did."""
    clip = Clip.new("Nod", rig.name)
    clip.action.use_fake_user = rig.animation_data.action.use_fake_user = True
    clip.set_keys(bone_path("Head", "location"), 0, keys.new(np.array([1, 9]), np.array([0, 0.1])))
    return rig


def in_steps(rig, rows, but=None):
    """Keep the keys in these rows, and make them Constant. The bone `but` stays smooth."""
    for curve in Clip.played_by(rig.animation_data).curves:
        if f'"{but}"' not in curve.data_path:
            own = read_keys(curve)[rows]
            own["interpolation"] = keys.CONSTANT
            write_keys(curve, own)
