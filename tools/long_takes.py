"""Walks of any length, on a skeleton of any size, built in a moment."""

import bpy
import numpy as np

from gh_ik_lock.bake.core import key_pose
from gh_ik_lock.blender.curves import Clip, key_points, write_keys
from gh_ik_lock.blender.journal import transaction
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.blender.sampling import sample_pose
from gh_ik_lock.formats import fbx_tree, gltf_data
from gh_ik_lock.formats.fbx_curves import Keys
from gh_ik_lock.formats.fbx_nodes import FbxNodes
from gh_ik_lock.motion import keys

from . import walker

FPS, STRAND = 30, 5


def long_walk(frames, bones=0, travel=0.9):
    """The sliding walker, with hair up to so many bones. The hair is keyed on every frame."""
    rig = walker.build(walker.Walk(fps=FPS, cycles=1, travel=travel))
    clip, rows = Clip.played_by(rig.animation_data), np.arange(frames)
    for curve in clip.curves:
        write_keys(curve, keys.new(rows + 1, _walked_on(key_points(curve)[:, 1], frames)))
    _add_hair(rig, clip, bones - len(rig.data.bones), rows)
    bpy.context.scene.frame_end = frames
    bpy.context.scene.frame_set(1)
    return rig


def walk_of(steps, travel=0.9):
    return long_walk(steps * FPS // 2, travel=travel)


def free_the_feet(rig):
    """As a game's exporter leaves a control rig: only their keys hold the feet to the legs."""
    feet = [f"Foot.{side}" for side in walker.SIDES]
    pose = sample_pose(rig, feet, range(1, bpy.context.scene.frame_end + 1))
    with edit_bones(rig) as bones:
        for foot in feet:
            bones[foot].use_connect, bones[foot].parent = False, None
    with transaction() as journal:
        key_pose(rig, pose, feet, journal, whole=True)


def long_file(path, frames, bones=0):
    """The same as a file. Blender's exporters are slow, so they write only the first cycle."""
    long_walk(frames if path.suffix == ".blend" else FPS + 1, bones)
    seconds = np.arange(frames) / FPS
    if path.suffix == ".blend":
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)
    elif path.suffix == ".bvh":
        bpy.context.object.rotation_euler.x = -np.pi / 2
        bpy.ops.object.transform_apply(location=False, scale=False)
        bpy.ops.export_anim.bvh(filepath=str(path), root_transform_only=True)
        head, _, rest = path.read_text().partition("Frames:")
        _, step, *rows = rest.splitlines()
        table = _walked_on(np.loadtxt(rows), frames)
        np.savetxt(path, table, "%.4f", header=f"{head}Frames: {frames}\n{step}", comments="")
    elif path.suffix == ".glb":
        bpy.ops.export_scene.gltf(filepath=str(path))
        gltf = gltf_data.read(path)
        times = gltf.add_floats(seconds[:, None])
        for sampler in gltf.animations[0]["samplers"]:
            if len(cycle := gltf.floats(sampler["output"])) > FPS:
                output = gltf.add_floats(_walked_on(cycle, frames))
                sampler |= {"input": times, "output": output}
        path.write_bytes(gltf.encode(binary=True))
    else:
        bpy.ops.export_scene.fbx(
            filepath=str(path),
            add_leaf_bones=False,
            bake_anim_simplify_factor=0,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=False,
        )
        nodes = FbxNodes(fbx_tree.parse(path.read_bytes()))
        scene = nodes.scene
        for curve in nodes.curves_in(0):
            values = _walked_on(nodes.keys(curve).values, frames)
            Keys.new(seconds, values).write(scene.objects[curve], scene.ticks)
        stop = (frames - 1) * scene.ticks // FPS
        scene.objects[nodes.takes[0].stack].set("LocalStop", ("KTime", "Time", ""), "L", stop)
        path.write_bytes(nodes.encode(".fbx"))
    return path


def _walked_on(cycle, frames):
    """What changes over the cycle goes on doing so. A slight sway keeps it from being a loop."""
    cycle, rows = np.array(cycle, float), np.arange(frames)
    lap, sway = cycle[-1] - cycle[0], 2e-4 * (np.ptp(cycle, axis=0) > 1e-3)
    onward = np.multiply.outer(rows // FPS, lap * (np.abs(lap) > 0.1))
    return cycle[rows % FPS] + onward + np.multiply.outer(np.sin(0.013 * rows), sway)


def _add_hair(rig, clip, count, rows):
    with edit_bones(rig) as bones:
        for number in range(count):
            strand, link = divmod(number, STRAND)
            bone = bones.new(f"Hair{number}")
            bone.parent = bones[f"Hair{number - 1}" if link else "Head"]
            bone.head = (0.002 * strand, 0.1, 1.7 - 0.02 * link)
            bone.tail = (0.002 * strand, 0.1, 1.68 - 0.02 * link)
    for number in range(count):
        bone = rig.pose.bones[f"Hair{number}"]
        angle = 0.1 * np.sin(2 * np.pi * rows / FPS + number)
        turn = np.cos(angle), *np.outer((0.6, 0.48, 0.64), np.sin(angle))
        for index, values in enumerate(turn):
            path = bone.path_from_id("rotation_quaternion")
            clip.set_keys(path, index, keys.new(rows + 1, values), bone.name)
