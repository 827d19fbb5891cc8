"""Render the README's picture: a hand that falls short, and the same with Pull."""

from math import radians
from pathlib import Path

import bpy
from mathutils import Matrix, Vector

from gh_ik_lock import api
from tests.support import humanoids
from tests.support.poses import go_to, head
from tests.support.reaching import Figure
from tests.support.rigs import select_objects

from .timing import finish, fresh_file

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "before-after.png"
FRAME, APART = 20, 2.15
#: In metres, by the end of a bone's name.
THICKNESS = {"Hips": 0.125, "Spine": 0.115, "Spine1": 0.12, "Spine2": 0.135, "Neck": 0.05}
THICKNESS |= {"UpLeg": 0.085, "Leg": 0.058, "Foot": 0.045, "ToeBase": 0.03, "Collar": 0.06}
THICKNESS |= {"ForeArm": 0.04, "Arm": 0.052, "Hand": 0.032, "Head": 0.045}


def _material(colour):
    material = bpy.data.materials.new("Paint")
    material.use_nodes = True
    material.node_tree.nodes["Principled BSDF"].inputs[0].default_value = (*colour, 1)
    return material


def _shape(make, place, colour, scale=(1, 1, 1), **options):
    make(location=place, **options)
    shape = bpy.context.object
    shape.scale = scale
    shape.data.materials.append(_material(colour))
    return shape


def _thickness(bone):
    return next((size for name, size in THICKNESS.items() if bone.name.endswith(name)), 0.011)


def _dress(rig, colour):
    """A row of balls along each bone, melted into one surface and weighted by Blender."""
    import bmesh

    balls = bmesh.new()
    for bone in rig.data.bones:
        bone.use_deform = bone.parent is not None
        ends = [(child.head_local, _thickness(child)) for child in bone.children]
        tip = bone.tail_local + (bone.tail_local - bone.head_local) * 1.2
        for end, size in (ends or [(tip, _thickness(bone))]) if bone.parent else ():
            for share in (step / 12 for step in range(13)):
                place = Matrix.Translation(bone.head_local.lerp(end, share))
                radius = _thickness(bone) + (size - _thickness(bone)) * share
                bmesh.ops.create_icosphere(balls, subdivisions=2, radius=radius, matrix=place)
    skull = Matrix.Translation((0, -0.015, 1.66)) @ Matrix.Diagonal((0.85, 1, 1.15, 1))
    bmesh.ops.create_icosphere(balls, subdivisions=3, radius=0.105, matrix=skull)
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    balls.to_mesh(skin.data)
    bpy.context.scene.collection.objects.link(skin)
    skin.modifiers.new("Melt", "REMESH").voxel_size = 0.012
    skin.modifiers.new("Smooth", "SMOOTH").iterations = 6
    select_objects(skin)
    bpy.ops.object.convert(target="MESH")
    bpy.ops.object.shade_smooth()
    skin.data.materials.append(_material(colour))
    select_objects(rig, skin)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")


def _shot(title, offset, colour, *, is_locked):
    rig = humanoids.build(humanoids.humanoid_joints(humanoids.SCHEMES["mixamo"], 74, fingers=False))
    _dress(rig, colour)
    rig.location.y = offset
    body = Figure(rig)
    cup = Vector((-0.15, offset - 1.05, 1.0))
    _shape(bpy.ops.mesh.primitive_cylinder_add, cup, (0.8, 0.1, 0.05), radius=0.04, depth=0.11)
    table = cup + Vector((0, 0.1, -0.075)), (0.45, 0.3, 0.18), (0.4, 0.33, 0.02)
    _shape(bpy.ops.mesh.primitive_cube_add, *table)
    _shape(bpy.ops.mesh.primitive_cube_add, (*table[0][:2], 0.46), table[1], (0.04, 0.04, 0.46))
    bpy.context.view_layer.update()
    body.plant()
    arm = body.skeleton.limb("ARM", "RIGHT")
    hand = body.hold(arm, pull=float(is_locked))
    way = (cup - head(rig, arm.upper, 1)).normalized()
    along = hand.empty.rotation_euler.to_matrix() @ Vector((0, 1, 0))
    hand.empty.rotation_euler.rotate(along.rotation_difference(way))
    hand.empty.location = cup + Vector((-0.03, 0.15, 0.05))
    if not is_locked:
        api.bake_all(rig)
    label = _shape(bpy.ops.object.text_add, (0, offset - 0.5, 1.84), (0.01, 0.01, 0.01), [0.16] * 3)
    label.data.body, label.data.align_x = title, "CENTER"
    label.rotation_euler = radians(90), 0, radians(-90)


def main():
    fresh_file()
    _shot("Before", 0, (0.35, 0.37, 0.4), is_locked=False)
    _shot("Hand pinned, with Pull", -APART, (0.05, 0.3, 0.65), is_locked=True)
    _shape(bpy.ops.mesh.primitive_plane_add, (0, 0, -0.012), (0.58, 0.58, 0.58), size=4000)
    bpy.ops.object.light_add(type="SUN", rotation=(radians(40), 0, radians(-50)))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 1.6, radians(25)
    bpy.ops.object.camera_add(location=(-9, -1.6, 2.0), rotation=(radians(83.6), 0, radians(-90)))
    scene = bpy.context.scene
    scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("Sky")
    scene.camera.data.lens, scene.world.use_nodes = 72, True
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.75, 0.75, 0.75, 1)
    scene.camera.data.clip_end = 5000
    scene.render.engine, scene.cycles.samples = "CYCLES", 16
    scene.view_settings.view_transform = "Standard"
    scene.render.resolution_x, scene.render.resolution_y = 840, 430
    scene.render.image_settings.color_mode, scene.render.filepath = "RGB", str(PICTURE)
    for stamp in (name for name in dir(scene.render) if name.startswith("use_stamp_")):
        setattr(scene.render, stamp, False)
    go_to(FRAME)
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main()
    finish(passed=True)
