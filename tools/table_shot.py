"""A hand-keyed Rigify character who reaches for a table, and whose hand then drifts over it."""

import bpy
from mathutils import Euler

from tests.support.rigs import fresh_rigify, key, select_bones, select_objects

CONTROL = "hand_ik.L"
TORSO = {1: (0, 0, -0.03), 16: (0.02, -0.04, -0.06), 48: (0.08, -0.1, -0.12), 80: (0, 0, -0.04)}
LEAN = {1: (0, 0, 0), 33: (0.12, 0.08, -0.1), 66: (0.05, 0.1, 0.1), 100: (0, 0, 0)}
#: From the hand's place at rest. On frame 20 it is three centimetres above the table.
REACH = {1: (-0.2, -0.2, 0.05), 20: (-0.22, -0.3, -0.15), 48: (-0.17, -0.36, -0.1)}
REACH |= {66: (-0.25, -0.3, -0.08), 100: (-0.25, -0.1, -0.05)}
PALM = {1: (0, 0, 0), 20: (0.6, 0, -0.5), 66: (0.5, 0.2, -0.4), 100: (0, 0, 0)}
POSES = {*TORSO, *LEAN, *REACH, *PALM}


def box(name, location, size):
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    made = bpy.context.object
    made.name = name
    made.data.transform(made.matrix_basis.Diagonal((*size, 1)))
    return made


def build():
    rig = fresh_rigify()
    bpy.data.objects["metarig"].hide_set(True)
    for name, places, turns in (("torso", TORSO, LEAN), (CONTROL, REACH, PALM)):
        bone = rig.pose.bones[name]
        key(bone, "location", places)
        key(bone, "rotation_quaternion", {f: Euler(x).to_quaternion() for f, x in turns.items()})
    select_objects()
    box("Table", (0.7, -0.5, 1.04), (0.7, 0.6, 0.05))
    select_bones(rig, CONTROL)
    return rig
