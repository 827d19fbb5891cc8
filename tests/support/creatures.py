"""Exported IK rigs and animals: skeletons whose limbs are not three plain bones."""

from math import pi, sin

import bpy
from mathutils import Matrix, Quaternion, Vector

from .humanoids import SCHEMES, build, humanoid_joints

FRAMES = range(1, 26)


def biped_joints():
    """Unreal's names, with the knees a little bent."""
    joints = humanoid_joints(SCHEMES["unreal"], arm_drop=40, fingers=False)
    for side in "lr":
        joints[f"calf_{side}"][1].y -= 0.03
    return joints


def quadruped_joints(front=1.0, cannon=False, level=False):
    """Front legs `front` times as long as the hind ones.

    The back slopes down to them, unless it is `level`: then they hang short of the floor.
    """
    chest = 1.0 if level else front
    joints = {"root": (None, Vector()), "hips": ("root", Vector((0, 0.5, 1.05)))}
    trunk = [("spine", 0, (1 + chest) / 2), ("chest", -0.5, chest), ("neck", -0.7, chest + 0.1)]
    trunk += [("head", -0.9, chest + 0.2)]
    tail = [(f"tail{n}", 0.6 + 0.2 * n, 1.0) for n in range(4)]
    for parent, line in (("hips", trunk), ("hips", tail)):
        for name, y, z in line:
            joints[name], parent = (parent, Vector((0, y, z + 0.05))), name
    hind = [("thigh", 0.5, 1), ("shin", 0.42, 0.52), ("foot", 0.5, 0.06)]
    if cannon:
        hind[1:2] = [("upper_leg", 0.38, 0.7), ("lower_leg", 0.62, 0.38)]
    drops = (("front_thigh", 0, 0), ("front_shin", -0.03, 0.48), ("front_foot", 0, 0.94))
    fore = [(name, y * front - 0.5, chest - drop * front) for name, y, drop in drops]
    for side, x in (("L", 0.15), ("R", -0.15)):
        for parent, line in (("hips", hind), ("chest", fore)):
            for part, y, z in line:
                name = f"{part}.{side}"
                joints[name], parent = (parent, Vector((x, y, z))), name
    return joints


def swing(rig, bones, action="Walk", hop=False):
    """A new action in which these bones swing about X, in turn or, for a hop, together."""
    rig.animation_data_create().action = None
    for index, name in enumerate(bones):
        bone = rig.pose.bones[name]
        axis = bone.bone.matrix_local.to_3x3().inverted() @ Vector((1, 0, 0))
        phase = 0 if hop else index * 2.0
        for frame in FRAMES:
            bone.rotation_quaternion = Quaternion(axis, 0.3 + 0.3 * sin(frame * pi / 12 + phase))
            bone.keyframe_insert("rotation_quaternion", frame=frame)
    rig.animation_data.action.name = action
    rig.animation_data.action.use_fake_user = True


def ride(rig, carriers):
    """Key each bone as if it were a child of the one that `carriers` gives for it."""
    bones = rig.pose.bones
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        for name, carrier in carriers.items():
            moved = bones[carrier].matrix @ bones[carrier].bone.matrix_local.inverted()
            bones[name].matrix = moved @ bones[name].bone.matrix_local
            bpy.context.view_layer.update()
            for channel in ("location", "rotation_quaternion"):
                bones[name].keyframe_insert(channel, frame=frame)


def exported(joints, ends, *, hop=False, **options):
    """A walking rig whose `ends` hang from the root, each with a pole beside it."""
    root = next(iter(joints))
    carriers = {end: joints[end][0] for end in ends}
    for index, (end, carrier) in enumerate(carriers.items()):
        joints[end] = (root, joints[end][1])
        joints[f"aim{index}"] = (root, joints[carrier][1] + Vector((0, -0.45, 0)))
    rig = build(joints, **options)
    limbs = [name for last in carriers.values() for name in (joints[last][0], last)]
    swing(rig, limbs, hop=hop)
    ride(rig, carriers | {f"aim{n}": joints[last][0] for n, last in enumerate(carriers.values())})
    return rig


def add_skin(rig, boxes):
    """A small box of skin for each bone, at the place given."""
    corners = [Vector((x, y, z)) * 0.03 for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    mesh = bpy.data.meshes.new("Skin")
    mesh.from_pydata([Vector(at) + x for at in boxes.values() for x in corners], [], [])
    skin = bpy.data.objects.new("Skin", mesh)
    bpy.context.scene.collection.objects.link(skin)
    skin.parent = rig
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    for index, bone in enumerate(boxes):
        skin.vertex_groups.new(name=bone).add(range(8 * index, 8 * index + 8), 1.0, "REPLACE")
    return skin


def lying_down():
    """Y up and in centimetres, as an importer may leave a rig."""
    return Matrix.Rotation(-pi / 2, 3, "X") * 100
