"""Characters to pose, and ways to pose them."""

import random
from math import radians

import bpy
from mathutils import Matrix, Quaternion, Vector

from gh_ik_lock.blender import tags
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.versions import select, slots_of
from gh_ik_lock.skeleton import recognise

from . import humanoids
from .clips import load_clip
from .poses import head, world
from .rigs import select_objects

LIMB_CONTROLS = ("IK_HandLeft", "IK_HandRight", "IK_FootLeft", "IK_FootRight")
CHARACTERS = {
    "mannequin": lambda: load_clip("mannequiny.glb"),
    "cmu": lambda: load_clip("cmu_09_11_run.fbx"),
    "centimetres": humanoids.mixamo_in_centimetres,
    "game": humanoids.game_character,
    "twist_bones": lambda: humanoids.humanoid("daz"),
}


def character(name, animated=False):
    rig = CHARACTERS[name]()
    select_objects(rig)
    if not animated:
        rig.animation_data_clear()
        for bone in rig.pose.bones:
            bone.matrix_basis = Matrix()
    bpy.context.view_layer.update()
    return rig


def own_bones(rig):
    return [bone.name for bone in rig.data.bones if not tags.role_of(bone)]


def present(rig, bones=None):
    """World matrices as they are on screen, without a change of frame."""
    return [world(rig, name) for name in bones or own_bones(rig)]


def drag(rig, bone, offset):
    """What G does, by an offset in the world."""
    moved = Matrix.Translation(offset) @ world(rig, bone)
    rig.pose.bones[bone].matrix = rig.matrix_world.inverted() @ moved
    bpy.context.view_layer.update()


def drag_to(rig, bone, point):
    drag(rig, bone, point - head(rig, bone))


def limb_length(rig, limb):
    hip, knee, ankle = (head(rig, name) for name in (limb.upper, limb.lower, limb.end))
    return (knee - hip).length + (ankle - knee).length


def pose_at_random(rig, seed, amount=0.5):
    """Turn the skeleton's own bones every way, with no regard for anatomy."""
    rng = random.Random(seed)
    for name in own_bones(rig):
        bone = rig.pose.bones[name]
        turn = Quaternion(Vector([rng.uniform(-amount, amount) for _ in range(3)]))
        bone.matrix_basis = turn.to_matrix().to_4x4()
    bpy.context.view_layer.update()


def key_bones(rig, bones, frame):
    for bone in (rig.pose.bones[name] for name in bones):
        rotation = "rotation_quaternion" if bone.rotation_mode == "QUATERNION" else "rotation_euler"
        bone.keyframe_insert("location", frame=frame)
        bone.keyframe_insert(rotation, frame=frame)


def key_fk_poses(rig, frames):
    for frame in frames:
        pose_at_random(rig, frame)
        key_bones(rig, own_bones(rig), frame)


def key_control_poses(rig, frames):
    """A deeper crouch, with other hands and fingers, on each frame."""
    size = (head(rig, "IK_Hips") - head(rig, "IK_ROOT")).length
    controls = [bone.name for bone in rig.data.collections["IK Controls"].bones]
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        drag(rig, "IK_ROOT", Vector((0.1, 0, 0)) * size)
        drag(rig, "IK_Hips", Vector((0, 0, -0.04)) * size)
        drag(rig, "IK_Pelvis", Vector((0.01, 0, 0)) * size)
        drag_to(rig, "IK_HandLeft", head(rig, "IK_HandLeft").lerp(head(rig, "IK_SPINE"), 0.12))
        rig.pose.bones["IK_IndexLeft"].rotation_quaternion @= Quaternion((1, 0, 0), 0.2)
        key_bones(rig, controls, frame)


def showcase():
    """The mannequin in a lunge, posed with its controls: the scene of docs/images/posing.png."""
    rig = load_clip("mannequiny.glb")
    select_objects(rig)
    idle = next(action for action in bpy.data.actions if action.name in ("idle", "idle_root"))
    Clip(idle, slots_of(idle)[0]).assign_to(rig.animation_data)
    bpy.context.scene.frame_set(1)
    rig.animation_data_clear()
    bpy.ops.gh_ik_lock.add_controls()
    bpy.ops.object.mode_set(mode="POSE")
    drag(rig, "IK_Hips", (0, -0.05, -0.22))
    drag(rig, "IK_FootLeft", (0.1, -0.3, 0))
    drag(rig, "IK_FootRight", (-0.15, 0.25, 0))
    drag_to(rig, "IK_HandLeft", Vector((0.45, -0.15, 0.9)))
    drag_to(rig, "IK_HandRight", Vector((-0.4, -0.4, 1.0)))
    for bone in rig.pose.bones:
        bone.bone.hide = not tags.role_of(bone.bone)
        select(bone, False)
    rig.show_in_front = True
    return rig


def turn(rig, bone, axis, degrees):
    """What R does, about an axis of the world."""
    before = world(rig, bone)
    about = Matrix.Translation(before.translation)
    turned = about @ Matrix.Rotation(radians(degrees), 4, axis) @ about.inverted() @ before
    rig.pose.bones[bone].matrix = rig.matrix_world.inverted() @ turned
    bpy.context.view_layer.update()


def with_controls(name):
    rig = character(name)
    skeleton = recognise(rig)
    bpy.ops.gh_ik_lock.add_controls()
    return rig, skeleton


def in_world(rig, direction):
    return (rig.matrix_world.to_3x3() @ Vector(direction)).normalized()
