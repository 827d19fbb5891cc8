"""Render the manual's picture of an arc, a hand on a table and a grip."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tests.support.poses import go_to, head
from tests.support.rigs import select_bones

from . import leaning_shot as shot
from .timing import finish, fresh_file

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "touch.png"
SIDE = 280
COLOURS = {"Table": (0.55, 0.38, 0.22), "Chair": (0.55, 0.38, 0.22), "Cup": (0.8, 0.1, 0.05)}


def _stage(scene):
    for each in (x for x in scene.objects if x.type == "MESH"):
        paint = bpy.data.materials.new("Paint")
        paint.use_nodes = True
        colour = COLOURS.get(each.name, (0.1, 0.35, 0.7))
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
    scene.render.engine, scene.cycles.samples = "CYCLES", 12
    scene.view_settings.view_transform = "Standard"
    scene.render.resolution_x = scene.render.resolution_y = SIDE


def _view(scene, frame, at, way):
    go_to(frame)
    scene.camera.location = at + Vector(way)
    scene.camera.rotation_euler = Vector(way).to_track_quat("Z", "Y").to_euler()
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder, "view.png"))
        bpy.ops.render.render(write_still=True)
        return np.reshape(bpy.data.images.load(scene.render.filepath).pixels, (SIDE, SIDE, 4))


def main():
    fresh_file()
    rig, spot, _ = shot.build()
    scene, cup = bpy.context.scene, bpy.data.objects["Cup"]
    left, right = (recognise(rig).limb("ARM", side) for side in ("LEFT", "RIGHT"))
    select_bones(rig, left.end)
    go_to(shot.LANDS)
    bpy.ops.gh_ik_lock.rest_on(surface="Table", at=spot)
    api.carry(cup, (rig, right.end), shot.PICKS_UP, shot.PUTS_DOWN, grip=True)
    _stage(scene)
    lifted = (shot.PICKS_UP + shot.PUTS_DOWN) // 2
    views = [
        (shot.LANDS - 6, spot + Vector((0, 0.15, 0.1)), (1.3, -0.2, 0.15)),
        (shot.LANDS, spot, (0.3, -0.3, 0.2)),
        (lifted, head(rig, right.fingers[1][0], lifted), (0.05, -0.42, 0.25)),
    ]
    image = bpy.data.images.new("Picture", SIDE * len(views), SIDE)
    image.pixels = np.hstack([_view(scene, *each) for each in views]).ravel()
    image.file_format = "PNG"
    image.save(filepath=str(PICTURE))


if __name__ == "__main__":
    main()
    finish(passed=True)
