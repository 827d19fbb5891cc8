"""Plain, evenly lit renders for the manual."""

import tempfile
from pathlib import Path

import bpy
from mathutils import Vector
from PIL import Image

from tests.support.poses import go_to

IMAGES = Path(__file__).parents[1] / "docs" / "images"
COLOURS = {"Table": (0.55, 0.38, 0.22), "Chair": (0.55, 0.38, 0.22), "Cup": (0.8, 0.1, 0.05)}


def stage(scene, size, samples=12):
    for each in (x for x in scene.objects if x.type == "MESH"):
        paint = bpy.data.materials.new("Paint")
        paint.use_nodes = True
        colour = COLOURS.get(each.name.partition(".")[0], (0.1, 0.35, 0.7))
        paint.node_tree.nodes["Principled BSDF"].inputs[0].default_value = (*colour, 1)
        each.data.materials.clear()
        each.data.materials.append(paint)
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle, sun.rotation_euler = 2, 0.4, (0.6, 0.2, 0.5)
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.75, 0.75, 0.75, 1)
    for each in (sun, scene.camera):
        scene.collection.objects.link(each)
    scene.render.engine, scene.cycles.samples = "CYCLES", samples
    scene.view_settings.view_transform = "Standard"
    scene.render.resolution_x, scene.render.resolution_y = size


def view(scene, frame, at, way):
    go_to(frame)
    scene.camera.location = at + Vector(way)
    scene.camera.rotation_euler = Vector(way).to_track_quat("Z", "Y").to_euler()
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder, "view.png"))
        bpy.ops.render.render(write_still=True)
        return Image.open(scene.render.filepath).convert("RGB")


def side_by_side(pictures):
    width, height = pictures[0].size
    whole = Image.new("RGB", (width * len(pictures), height))
    for number, picture in enumerate(pictures):
        whole.paste(picture, (number * width, 0))
    return whole
