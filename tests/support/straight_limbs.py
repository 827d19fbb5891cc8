"""A T-pose like Mixamo's, in centimetres, whose limbs are straight but for rounding."""

from math import radians

import bpy
import numpy as np
from mathutils import Matrix, Vector

from tools import walker

from .rigs import select_objects

SIDES = {"L": "Left", "R": "Right"}
#: Each chain's joints and its tip. Y is up, Z is forward, and the limbs are the left ones.
SPINE = {
    "Hips": (0, 100, 0),
    "Spine": (0, 110, -1),
    "Spine1": (0, 122, -2.5),
    "Spine2": (0, 135, -4),
    "Neck": (0, 150, -3.5),
    "Head": (0, 160, -1),
    "tip": (0, 180, -1),
}
ARM = {
    "Shoulder": (6, 144, -3.5),
    "Arm": (18.6, 143.3, -5.9),
    "ForeArm": (46.3, 143.3, -5.9),
    "Hand": (73.1, 143.3, -5.9),
    "tip": (84, 143.3, -5.9),
}
LEG = {
    "UpLeg": (9.3, 93.4, -0.3),
    "Leg": (9.3, 52.2, -1.3),
    "Foot": (9.3, 11, -2.3),
    "ToeBase": (9.6, 3.2, 11.5),
    "tip": (9.6, 3.1, 21),
}
#: The last of six decimals. It bends a limb in a direction that means nothing.
ROUNDING = 1e-6


def _add_chain(rig, prefix, names, points, parent=""):
    bones = rig.data.edit_bones
    for index, name in enumerate(list(names)[:-1]):
        bone = bones.new(prefix + name)
        bone.head, bone.tail = points[index], points[index + 1]
        bone.parent = bones.get(parent)
        bone.use_connect = index > 0 and name not in ("Spine", "Neck", "Head")
        parent = bone.name


def t_pose():
    rig = bpy.data.objects.new("Character", bpy.data.armatures.new("Character"))
    bpy.context.scene.collection.objects.link(rig)
    rig.rotation_euler.x, rig.scale = radians(90), (0.01, 0.01, 0.01)
    select_objects(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    noise = np.random.default_rng(0)
    _add_chain(rig, "", SPINE, np.array(list(SPINE.values())))
    for side, sign in (("Left", 1), ("Right", -1)):
        for parent, limb in (("Spine2", ARM), ("Hips", LEG)):
            points = np.array(list(limb.values())) * (sign, 1, 1)
            _add_chain(rig, side, limb, points + noise.normal(0, ROUNDING, points.shape), parent)
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.view_layer.update()
    return rig


def walking(elbow=4.0, travel=1.15):
    """It walks as the walker does, with its arms down and its elbows bent by so many degrees."""
    rig, walk = t_pose(), walker.Walk(cycles=2, travel=travel)
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = walk.fps, walk.frames[0], walk.frames[-1]
    for frame in walk.frames:
        (forward, up), legs = walk.pose(frame)
        hips = rig.pose.bones["Hips"]
        shift = Vector((0, up - 0.94, forward)) * 96
        hips.location = hips.bone.matrix_local.to_3x3().inverted() @ shift
        hips.keyframe_insert("location", frame=frame)
        for side, (thigh, shin, foot, toe) in legs.items():
            sign = 1 if side == "L" else -1
            turns = {
                "UpLeg": Matrix.Rotation(thigh, 3, "X"),
                "Leg": Matrix.Rotation(shin - thigh, 3, "X"),
                "Foot": Matrix.Rotation(foot - shin, 3, "X"),
                "ToeBase": Matrix.Rotation(toe - foot, 3, "X"),
                "Arm": Matrix.Rotation(-0.7 * thigh, 3, "X") @ Matrix.Rotation(-1.3 * sign, 3, "Z"),
                "ForeArm": Matrix.Rotation(-radians(elbow) * sign, 3, "Y"),
            }
            for part, turn in turns.items():
                bone = rig.pose.bones[SIDES[side] + part]
                axes = bone.bone.matrix_local.to_3x3()
                bone.rotation_quaternion = (axes.inverted() @ turn @ axes).to_quaternion()
                bone.keyframe_insert("rotation_quaternion", frame=frame)
    scene.frame_set(1)
    return rig


def add_skin(rig, girth=5.0):
    """A triangle at each end of every bone, as far from it as `girth` in the rig's units."""
    ring = girth * np.array([(1, 0, 0), (-0.5, 0, 0.87), (-0.5, 0, -0.87)])
    points = [
        bone.matrix_local @ (Vector(corner) + Vector((0, along, 0)))
        for bone in rig.data.bones
        for along in (0, bone.length)
        for corner in ring
    ]
    mesh = bpy.data.meshes.new("Skin")
    mesh.from_pydata(points, [], np.arange(len(points)).reshape(-1, 3).tolist())
    skin = bpy.data.objects.new("Skin", mesh)
    bpy.context.scene.collection.objects.link(skin)
    for index, bone in enumerate(rig.data.bones):
        skin.vertex_groups.new(name=bone.name).add(range(6 * index, 6 * index + 6), 1, "REPLACE")
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = rig
    return skin


def through_gltf(rig, folder):
    """Under this scale, the importer guesses bones that are 100 times too long."""
    add_skin(rig)
    path, scene = str(folder / "character.glb"), bpy.context.scene
    timing = scene.render.fps, scene.frame_start, scene.frame_end
    bpy.ops.export_scene.gltf(filepath=path)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = timing
    bpy.ops.import_scene.gltf(filepath=path)
    rig = next(each for each in scene.objects if each.type == "ARMATURE")
    select_objects(rig)
    return rig
