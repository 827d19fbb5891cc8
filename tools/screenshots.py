"""Retake the manual's pictures."""

from pathlib import Path

import bpy

from gh_ik_lock import api
from tests.support.posing import showcase
from tests.support.rigs import fresh_rigify, humanoid, key, select_bones, select_objects
from tools import walker, window

IMAGES = Path("docs/images").resolve()


def _box(name, location, size):
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    box = bpy.context.object
    box.name = name
    box.data.transform(box.matrix_basis.Diagonal((*size, 1)))
    return box


def _hand_on_a_table():
    rig = fresh_rigify()
    bpy.data.objects["metarig"].hide_set(True)
    for collection in rig.data.collections_all:
        collection.is_visible = "(IK)" in collection.name or collection.name in ("Torso", "ORG")
    key(rig.pose.bones["torso"], "location", {1: (0, 0, -0.05), 50: (0.1, -0.08, -0.14)})
    key(rig.pose.bones["hand_ik.L"], "location", {1: (0, 0, 0), 50: (0, -0.1, 0.1)})
    select_objects()
    _box("Table", (0.65, -0.5, 1.0), (0.7, 0.6, 0.05))
    palm = api.lock(rig, "hand_ik.L", frame=1, length=44).empty
    palm.location, palm.rotation_euler = (0.45, -0.24, 1.06), (0, -1.57, 3.5)
    api.lock(rig, "foot_ik.R", frame=30, length=25)
    select_bones(rig, "hand_ik.L")
    window.look_at((0.55, 0, 0.95), 2.9, (1.3, 0, 0.75))
    return 60, 26


def _sliding_walk():
    rig = walker.build(walker.Walk(travel=1.2))
    api.auto_lock(rig)
    select_bones(rig)
    scene = bpy.context.scene
    scene.frame_set(scene.frame_end // 2)
    window.look_at((0, rig.pose.bones[0].head.y - 0.45, 0.35), 4.2, (1.15, 0, -1.2))
    return scene.frame_end, scene.frame_current


def _door_handle():
    rig = humanoid()
    door = _box("Door", (-0.35, -0.52, 1), (0.8, 0.04, 2))
    anchor = api.create_anchor("RIGHT_HAND", attach_to=door)
    anchor.empty.location, anchor.aim_offset = (0.02, 0.15, 0.22), (0, 0, -0.2)
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=45)
    select_objects(anchor.empty)
    window.look_at((0, -0.3, 0.95), 3.4, (1.4, 0, -2.0))
    return 60, 28


def _pose_pack():
    showcase()
    window.look_at((0.16, -0.42, 0.8), 3.1, (1.32, 0, -0.6))
    return 10, bpy.context.scene.frame_current


def script():
    overlay = window.area().spaces.active.overlay
    overlay.show_relationship_lines = overlay.show_cursor = overlay.show_text = False
    yield from window.maximise_views()
    for name, build, section in (
        ("foot-sliding", _sliding_walk, "Locks"),
        ("anchors", _door_handle, "Anchors"),
        ("posing", _pose_pack, "IK Posing"),
        ("locks", _hand_on_a_table, "Locks"),
    ):
        window.clear_scene()
        scene = bpy.context.scene
        scene.frame_start, (scene.frame_end, frame) = 1, build()
        scene.frame_set(frame)
        yield from window.open_panel(section)
        yield from window.fit_timeline()
        yield from window.screenshot(IMAGES / f"{name}.png")


window.run(script)
