"""A hand is dragged out of reach, pulls the body, and carries a cup."""

import bpy
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.ui.overlay import notice
from tests.support.poses import head
from tests.support.reaching import figure
from tests.support.rigs import add_empty, select_bones, select_objects
from tools import window

HAND = "mixamorig:LeftHand"


def rig():
    return bpy.data.objects["Character"]


def miss():
    (lock,) = (each for each in api.locks(rig()) if each.bone == HAND)
    return (head(rig(), HAND) - lock.empty.matrix_world.translation).length


def script():
    window.clear_scene()
    window.draw_plainly()
    body = figure("mixamo")
    body.plant(1, 60)
    add_empty("Cup", (0.9, -0.3, 1.3)).empty_display_size = 0.05
    api.hold(rig(), HAND, 10, 50, 8, 8)
    select_bones(rig(), HAND)
    window.look_at((0.3, 0, 1), 3, (1.4, 0, 0.2))
    yield from window.open_panel()
    yield from window.go_to(20)
    bpy.ops.ed.undo_push()

    yield from window.press("G", "X", 0.25, "RET")
    assert miss() > 0.2
    yield from window.click("pull=True", across=0.8)
    assert miss() < 1e-3
    hips = head(rig(), body.skeleton.hips).copy()
    yield from window.press("G", "Y", -0.3, "RET")
    for _ in range(12):
        yield
    assert (head(rig(), body.skeleton.hips) - hips).length > 0.01 and miss() < 1e-3
    yield from window.undo()
    assert (head(rig(), body.skeleton.hips) - hips).length < 1e-4 and miss() < 1e-3

    bpy.context.window_manager.gh_ik_lock.prop = "Cup"
    yield from window.open_panel("Props and Anchors")
    yield from window.click("pick_up(")
    yield from window.go_to(55)
    yield from window.click("put_down(", across=0.8)
    cup = bpy.data.objects["Cup"]
    assert [(lock.start, lock.end) for lock in api.locks(cup)] == [(20, 55)]
    assert (cup.matrix_world.translation - Vector((0.9, -0.3, 1.3))).length > 0.05
    select_objects(cup)
    yield from window.press("G", "X", 0.25, "ESC")
    assert "Pose the hand" in notice.on_show()
    yield from window.go_to(58)
    yield from window.press("G", "X", 0.25, "ESC")
    assert "first key it on frame 55" in notice.on_show()
    yield from window.open_panel()
    yield from window.click("gh_ik_lock_stay")
    assert not api.locks(cup)[0].record.goes_on
    yield from window.click("bake_all(")
    assert not api.locks(cup) and cup.animation_data.action


window.run(script)
