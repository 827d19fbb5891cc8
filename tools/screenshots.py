"""Retake the manual's pictures."""

from pathlib import Path

import bpy

from gh_ik_lock import api
from tests.support.posing import showcase
from tests.support.rigs import humanoid, select_bones, select_objects
from tools import table_shot, walker, window

IMAGES = Path("docs/images").resolve()


def _hand_on_a_table():
    rig = table_shot.build()
    for collection in rig.data.collections_all:
        collection.is_visible = "(IK)" in collection.name or collection.name in ("Torso", "ORG")
    api.hold(rig, "foot_ik.R", 44, 58)
    api.hold(rig, table_shot.CONTROL, 20, 50, blend_in=8, blend_out=10).empty.location.z -= 0.03
    window.look_at((0.6, 0, 1.0), 2.6, (1.3, 0, 0.6))
    return 100, 34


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
    door = table_shot.box("Door", (-0.35, -0.52, 1), (0.8, 0.04, 2))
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
    yield from window.maximise_views(timeline=62)
    for name, build, section in (
        ("foot-sliding", _sliding_walk, "Clean Up"),
        ("anchors", _door_handle, "Props and Anchors"),
        ("posing", _pose_pack, "Posing"),
        ("locks", _hand_on_a_table, ""),
    ):
        window.clear_scene()
        scene = bpy.context.scene
        scene.frame_start, (scene.frame_end, frame) = 1, build()
        scene.frame_set(frame)
        yield from window.open_panel(section)
        yield from window.fit_timeline()
        yield from window.screenshot(IMAGES / f"{name}.png")


window.run(script)
