"""Small animated rigs."""

from functools import cache

import addon_utils
import bpy
from mathutils import Vector

from gh_ik_lock.blender import nla, versions
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from tools import scratch


def build_rig(bones, name="Rig"):
    """An armature from rows of (name, head, tail, parent, connected)."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(rig)
    select_objects(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, head, tail, parent, connected in bones:
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = head, tail
        bone.parent = rig.data.edit_bones[parent] if parent else None
        bone.use_connect = connected
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def select_objects(*objects):
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.view_layer.update()
    for each in bpy.context.view_layer.objects:
        each.select_set(each in objects)
    bpy.context.view_layer.objects.active = objects[0] if objects else None


def select_bones(rig, *names):
    select_objects(rig)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        versions.select(bone, bone.name in names)
    if names:
        rig.data.bones.active = rig.data.bones[names[0]]


def key(owner, attribute, values):
    """Key {frame: value} on a bone or an object."""
    for frame, value in values.items():
        setattr(owner, attribute, value)
        owner.keyframe_insert(attribute, frame=frame)


def add_empty(name, location=(0, 0, 0)):
    empty = bpy.data.objects.new(name, None)
    empty.location = location
    bpy.context.scene.collection.objects.link(empty)
    return empty


def duplicate(rig):
    copy = rig.copy()
    bpy.context.scene.collection.objects.link(copy)
    return copy


def push_down(rig):
    """Move the active action to a strip of its own, as the NLA editor's button does."""
    clip = Clip.played_by(rig.animation_data)
    track = nla.add_track(rig, "Motion", Journal())
    strip = nla.add_strip(track, "Motion", clip, *clip.action.frame_range, "HOLD")
    rig.animation_data.action = None
    return strip


def control_rig(name="Rig", hand="Hand"):
    """A swaying torso that carries a free hand control, which an IK arm follows."""
    rig = build_rig(
        [
            ("Torso", (0, 0, 1), (0, 0, 1.4), None, False),
            ("UpperArm", (0.2, 0, 1.4), (0.5, 0.1, 1.4), "Torso", False),
            ("Forearm", (0.5, 0.1, 1.4), (0.7, -0.1, 1.4), "UpperArm", True),
            (hand, (0.7, -0.1, 1.4), (0.8, -0.15, 1.42), "Torso", False),
            ("Finger", (0.8, -0.15, 1.42), (0.9, -0.15, 1.42), hand, True),
        ],
        name,
    )
    reach = rig.pose.bones["Forearm"].constraints.new("IK")
    reach.target, reach.subtarget, reach.chain_count = rig, hand, 2
    torso = rig.pose.bones["Torso"]
    key(torso, "location", {1: (0, 0, 0), 25: (0.1, 0.03, 0.05), 50: (0.2, -0.05, 0)})
    key(torso, "rotation_quaternion", {1: (1, 0, 0, 0), 50: (0.95, 0.1, 0.28, 0.05)})
    return rig


def wave_hand(rig, hand="Hand"):
    """Sparse Bezier keys on the hand of `control_rig`."""
    bone = rig.pose.bones[hand]
    key(
        bone,
        "location",
        {1: (0, 0, 0), 14: (0.03, -0.1, 0.05), 27: (0, -0.05, 0), 48: (0.1, -0.1, 0)},
    )
    key(bone, "rotation_quaternion", {1: (1, 0, 0, 0), 33: (0.9, 0.3, -0.2, 0.25)})


LEG = ("Thigh", "Shin", "Foot")


def fk_leg(knee_forward=0.1, connected=True, name="Rig"):
    """Hips, one plain leg that faces -Y, and a toe; not animated."""
    knee = (0.1, -knee_forward, 0.55)
    return build_rig(
        [
            ("Hips", (0, 0, 1), (0, 0, 1.2), None, False),
            ("Thigh", (0.1, 0, 1), knee, "Hips", False),
            ("Shin", knee, (0.1, 0, 0.1), "Thigh", connected),
            ("Foot", (0.1, 0, 0.1), (0.1, -0.14, 0.02), "Shin", connected),
            ("Toe", (0.1, -0.14, 0.02), (0.1, -0.2, 0.02), "Foot", connected),
        ],
        name,
    )


def drifting_leg(**options):
    """`fk_leg`, crouched and swinging, while the hips drift 0.2 m."""
    rig = fk_leg(**options)
    bones = rig.pose.bones
    key(bones["Hips"], "location", {1: (0, 0, 0), 40: (0.05, -0.08, 0.2)})
    key(
        bones["Thigh"], "rotation_quaternion", {1: (0.98, -0.2, 0, 0), 40: (0.99, -0.1, 0.05, 0.03)}
    )
    key(bones["Shin"], "rotation_quaternion", {1: (0.94, 0.34, 0, 0), 40: (0.97, 0.24, 0, 0)})
    return rig


def rigify_metarig():
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    return bpy.context.object


def fresh_rigify():
    rigify_metarig()
    bpy.ops.pose.rigify_generate()
    return bpy.data.objects["rig"]


@cache
def _generated_file():
    """Generating takes ten seconds, so it is done once, and the file is opened from then on."""
    fresh_rigify()
    path = str(scratch.FOLDER / "rigify.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True)
    return path


def generate_rigify():
    """It replaces the open file."""
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.wm.open_mainfile(filepath=_generated_file(), load_ui=False)
    return bpy.data.objects["rig"]


def humanoid(name="Hero", size=1.0, bone_axis=None):
    """A plain FK character, a little crouched and with bent arms, that sways over 60 frames.

    With `bone_axis`, every bone points that way instead of at the next joint.
    """
    rows = [
        ("Hips", (0, 0, 1), (0, 0, 1.15), None),
        ("Spine", (0, 0, 1.15), (0, 0, 1.45), "Hips"),
        ("Head", (0, 0, 1.5), (0, 0, 1.75), "Spine"),
    ]
    for side, x in (("Left", 1), ("Right", -1)):
        leg = [(0.1, 0, 0.95), (0.1, -0.14, 0.52), (0.1, 0, 0.09), (0.1, -0.14, 0), (0.1, -0.2, 0)]
        arm = [(0.18, 0, 1.42), (0.44, 0.13, 1.42), (0.66, 0, 1.42), (0.76, -0.05, 1.42)]
        for parent, parts, points in (
            ("Hips", ("UpLeg", "Leg", "Foot", "ToeBase"), leg),
            ("Spine", ("Arm", "ForeArm", "Hand"), arm),
        ):
            for part, start, end in zip(parts, points, points[1:], strict=False):
                rows.append(
                    (side + part, (start[0] * x, *start[1:]), (end[0] * x, *end[1:]), parent)
                )
                parent = side + part
    bones = []
    for bone, start, end, parent in rows:
        end = Vector(start) + Vector(bone_axis) * 0.1 if bone_axis else Vector(end)
        bones.append((bone, Vector(start) * size, end * size, parent, False))
    rig = build_rig(bones, name)
    to_bone = rig.data.bones["Hips"].matrix_local.to_3x3().inverted()
    sway = {1: (0, 0, 0), 30: (0.03, -0.02, -0.04), 60: (-0.02, 0.02, -0.02)}
    key(
        rig.pose.bones["Hips"], "location", {f: to_bone @ Vector(v) * size for f, v in sway.items()}
    )
    bpy.context.scene.frame_set(1)
    return rig
