"""Tables and cups, and how far a character's skin is from them."""

import bpy
import numpy as np
from mathutils import Vector

from gh_ik_lock.skeleton import recognise

from .bodies import character
from .poses import go_to, head
from .rigs import select_objects
from .skins import skin

MILLIMETRE = 1e-3
IDLES = {"m2m_base_clips.glb": "Idle_Loop", "mannequiny.glb": "idle", "Knight.glb": "Idle"}


def standing(name="m2m_base_clips.glb"):
    """With only its idle, which the scene outlasts."""
    rig = character(name, IDLES[name])
    bpy.data.batch_remove([x for x in bpy.data.actions if x != rig.animation_data.action])
    for track in list(rig.animation_data.nla_tracks):
        rig.animation_data.nla_tracks.remove(track)
    bpy.data.batch_remove([x for x in rig.children if x.parent_type == "BONE"])
    bpy.context.scene.frame_end = 60
    go_to(1)
    return rig


def box(name, low, high):
    select_objects()
    bpy.ops.mesh.primitive_cube_add(size=1, location=(Vector(low) + Vector(high)) / 2)
    made = bpy.context.object
    made.name, made.scale = name, Vector(high) - Vector(low)
    bpy.context.view_layer.update()
    return made


def cylinder(name, matrix, radius=0.035, depth=0.12):
    select_objects()
    bpy.ops.mesh.primitive_cylinder_add(vertices=48, radius=radius, depth=depth)
    made = bpy.context.object
    made.name, made.matrix_world = name, matrix
    bpy.context.view_layer.update()
    return made


def gaps(points, solid):
    """From a box or a cylinder as it stands now; negative inside."""
    place, turn, scale = solid.matrix_world.decompose()
    own = np.abs((points - place[:]) @ np.array(turn.to_matrix()))
    half = np.abs(np.array(solid.bound_box)[0] * scale)
    if len(solid.data.vertices) == 96:
        own, half = np.c_[np.hypot(own[:, 0], own[:, 1]), own[:, 2]], half[1:]
    beyond = own - half
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)


def under(rig, bone):
    """It, what hangs from it, and on Rigify the bones that carry their skin."""
    tops = (rig.data.bones[name] for name in {bone, bone.replace("ORG-", "DEF-")})
    names = {each.name for top in tops for each in (top, *top.children_recursive)}
    return names | {name.replace("ORG-", "DEF-") for name in names}


def gap(rig, bones, solid, frame):
    """Of the nearest skin of these bones."""
    return gaps(skin(rig, bones, [frame])[0], solid).min()


def palm_of(rig, limb):
    """With the ball of the thumb."""
    digits = (under(rig, line["thumb" in line[0].lower()]) for line in limb.fingers)
    return under(rig, limb.end).difference(*digits)


def table_for(rig, arm, drop=0.72, ahead=0.4):
    """Its top is this share of the arm below the shoulder. Returns a spot on it too."""
    shoulder, elbow, wrist = (head(rig, bone, 1) for bone in arm.joints)
    size = (elbow - shoulder).length + (wrist - elbow).length
    top, edge = shoulder.z - drop * size, shoulder.y - ahead * size
    table = box("Table", (-1, edge - 0.8, top - 0.05), (1, edge, top))
    return table, (shoulder.x, edge - 0.25 * size, top)


def right_arm(rig):
    return recognise(rig).limb("ARM", "RIGHT")


def palm_at(rig, arm, frame):
    """The wrist, the middle of the knuckles, and the way across them toward the thumb."""
    knuckles = {x[0].lower(): head(rig, x[0], frame) for x in arm.fingers}
    knuckles = {name: place for name, place in knuckles.items() if "thumb" not in name}
    middle = sum(knuckles.values(), Vector()) / len(knuckles)
    index = next(place for name, place in knuckles.items() if "index" in name)
    return head(rig, arm.end), middle, index - middle


def cup_in(rig, arm, frame, radius=0.033):
    """A cylinder that lies across the palm, just clear of it."""
    wrist, middle, across = palm_at(rig, arm, frame)
    out = across.cross(middle - wrist).normalized() * (1 if arm.side == "RIGHT" else -1)
    matrix = across.to_track_quat("Z", "Y").to_matrix().to_4x4()
    matrix.translation = wrist.lerp(middle, 0.9) + out * (radius + 0.04)
    cup = cylinder("Cup", matrix, radius)
    cup.location -= out * (gap(rig, palm_of(rig, arm), cup, frame) - 2 * MILLIMETRE)
    bpy.context.view_layer.update()
    return cup
