"""Walks to clean, and what an animator would measure on them."""

import bpy
import numpy as np

from gh_ik_lock.motion import rotations
from tools import walker

from .poses import poses

JOINTS = ("Thigh", "Shin", "Foot", "Toe")
LEGS = [f"{joint}.{side}" for side in walker.SIDES for joint in JOINTS]


def walking(**options):
    walk = walker.Walk(**options)
    return walker.build(walk), walk


def scene_frames():
    return range(bpy.context.scene.frame_start, bpy.context.scene.frame_end + 1)


def heads(rig, bones=LEGS, frames=None):
    """World positions, indexed [frame, bone, axis]."""
    return poses(rig, frames or scene_frames(), bones)[..., :3, 3]


def spread(points):
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def worst_slide(rig, walk, ball="Toe.{}"):
    """The furthest that a ball moves while it is meant to be on the ground."""
    balls = heads(rig, [ball.format(side) for side in walker.SIDES], walk.frames)
    return max(
        spread(balls[np.array(stance) - 1, column])
        for column, side in enumerate(walker.SIDES)
        for stance in walk.stances(side)
    )


def fastest_knee(points):
    """Degrees a frame, from the heads of LEGS."""
    hip, knee, ankle = (points[:, joint::4] for joint in range(3))
    angle = rotations.angle_between(knee - hip, ankle - knee)
    return float(np.degrees(np.abs(np.diff(angle, axis=0)).max()))


def first_rig():
    return next(each for each in bpy.context.scene.objects if each.type == "ARMATURE")


def save_as(path):
    """Write the scene as a user would, with Blender's own exporter."""
    if path.suffix == ".blend":
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    elif path.suffix == ".bvh":
        # The exporter converts no axes, and BVH has Y up.
        first_rig().rotation_euler.x = -np.pi / 2
        bpy.ops.object.transform_apply(location=False, scale=False)
        frames = scene_frames()
        bpy.ops.export_anim.bvh(
            filepath=str(path),
            frame_start=frames[0],
            frame_end=frames[-1],
            root_transform_only=True,
        )
    elif path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(
            filepath=str(path), add_leaf_bones=False, bake_anim_simplify_factor=0
        )
    else:
        kind = "GLB" if path.suffix == ".glb" else "GLTF_SEPARATE"
        bpy.ops.export_scene.gltf(filepath=str(path), export_format=kind)
    return path


def open_file(path, fps=30, **gltf_options):
    """Open a file with Blender's default settings, and return its armature."""
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
        return first_rig()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = fps
    if path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    elif path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
    else:
        bpy.ops.import_scene.gltf(filepath=str(path), **gltf_options)
    return first_rig()


def over_its_action(rig, bones):
    first, last = (round(frame) for frame in rig.animation_data.action.frame_range)
    return heads(rig, bones, range(first, last + 1))
