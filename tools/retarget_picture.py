"""Render docs/images/retarget.png: one clip on three builds, a plain copy beside a retarget."""

from math import radians
from pathlib import Path
from unittest.mock import patch

import bpy

from gh_ik_lock import api
from gh_ik_lock.retarget import transfer

from .timing import clip_path, finish, fresh_file

PICTURE = Path(__file__).resolve().parents[1] / "docs/images/retarget.png"
ACTION, FRAME = "Bow", 4
#: With the scale that makes each about 1.8 m tall.
BUILDS = {"m2m_bunny.glb": 0.45, "Knight.glb": 0.72, "m2m_zombie.glb": 0.72}
APART = 1.3


def _load(name):
    before = set(bpy.data.objects)
    bpy.ops.import_scene.gltf(filepath=str(clip_path(name)), disable_bone_shape=True)
    own = set(bpy.data.objects) - before
    return next(each for each in own if each.pose), own


def _label(text, x):
    bpy.ops.object.text_add(location=(x, -0.8, -0.3), rotation=(radians(90), 0, 0))
    words = bpy.context.object.data
    words.body, words.size, words.align_x = text, 0.16, "CENTER"
    words.materials.append(ink := bpy.data.materials.new("Ink"))
    ink.use_nodes = True
    ink.node_tree.nodes["Principled BSDF"].inputs[0].default_value = (0.01, 0.01, 0.01, 1)


def _figure(source, name, x, *, is_plain):
    rig, own = _load(name)
    bpy.data.batch_remove([each for each in own if each.parent_type == "BONE"])
    rig.location.x, rig.scale = x, [BUILDS[name]] * 3
    # A figure that is taken for the source's own gets only the copy.
    with patch.object(transfer, "_is_same_figure", return_value=is_plain):
        api.retarget(source, rig, ACTION)
    _label("Plain copy" if is_plain else "Retarget", x)


def main():
    fresh_file()
    scene = bpy.context.scene
    scene.render.fps = 30
    source, own = _load("m2m_addon_clips.glb")
    for each in own:
        each.hide_render = True
    for number, name in enumerate(BUILDS):
        for side in (0, 1):
            _figure(source, name, (2.2 * (number - 1) + side - 0.5) * APART, is_plain=not side)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, -0.04))
    bpy.context.object.scale = 20, 1.4, 0.08
    bpy.ops.object.light_add(type="SUN", rotation=(radians(55), 0, radians(-35)))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 2.0, radians(25)
    bpy.ops.object.camera_add(location=(0, -20, 0.85), rotation=(radians(90), 0, 0))
    scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("Sky")
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 6.8 * APART
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (0.45, 0.5, 0.55, 1)
    scene.render.engine, scene.cycles.samples = "CYCLES", 12
    scene.view_settings.view_transform = "Standard"
    scene.render.resolution_x, scene.render.resolution_y = 1200, 370
    scene.render.image_settings.color_mode, scene.render.filepath = "RGB", str(PICTURE)
    for stamp in (name for name in dir(scene.render) if name.startswith("use_stamp_")):
        setattr(scene.render, stamp, False)
    scene.frame_set(FRAME)
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main()
    finish(passed=True)
