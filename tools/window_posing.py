"""The whole body is dragged by its dots, pinned, keyed and undone; a limb is switched to FK."""

import bpy
import numpy as np
from mathutils import Vector

from gh_ik_lock.ui.overlay import paint
from gh_ik_lock.workflows.posing.parts import pinned_bones
from tests.support import humanoids
from tests.support.poses import curves_of, head
from tests.support.posing import present
from tests.support.rigs import select_bones
from tools import window

FEET = "foot_l", "foot_r"


def rig():
    return bpy.data.objects["Character"]


def dot(bone):
    return window.on_screen(head(rig(), bone))


def is_as(pose, bones=None):
    return np.allclose(present(rig(), bones), pose, atol=1e-3)


def drag_by_hand(goal, drawn):
    """The body follows before the button is let go, and its weight is drawn."""
    start, end, hips = dot("hand_l"), window.on_screen(goal), head(rig(), "pelvis")
    yield from window.hover(start)
    window.send("LEFTMOUSE", "PRESS", start)
    yield
    for share in np.linspace(0.2, 1, 5):
        drawn.clear()
        yield from window.move_to(*(start + share * (end - start)))
    yield
    assert np.linalg.norm(dot("hand_l") - end) < 3 and head(rig(), "pelvis").z < hips.z - 0.1
    assert ("POINTS", 2) in drawn and not rig().animation_data
    window.send("LEFTMOUSE", "RELEASE", end)
    yield
    yield
    assert np.linalg.norm(dot("hand_l") - end) < 3


def script():
    window.clear_scene()
    window.draw_plainly()
    humanoids.humanoid("unreal")
    select_bones(rig())
    window.look_at((0.3, 0, 0.9), 3.5, (1.5, 0, 0.6))
    drawn, draw = [], paint.draw
    paint.draw = lambda *shape: (drawn.append((shape[0], len(shape[1]))), draw(*shape))
    yield from window.open_panel("Posing")
    x, y = yield from window.find("add_controls(")
    yield from window.press("LEFTMOUSE", at=(x, y + 25))
    assert bpy.context.window_manager.gh_ik_lock_whole_body
    bpy.ops.ed.undo_push()
    rest, feet = present(rig()), present(rig(), FEET)

    yield from drag_by_hand(Vector((0.5, -0.3, 0.35)), drawn)
    assert is_as(feet, FEET) and not rig().animation_data
    drawn.clear()
    yield from window.undo()
    assert is_as(rest) and not drawn
    yield from window.drag(dot("Head"), np.add(dot("Head"), (60, -40)), cancel_with="ESC")
    assert is_as(rest)

    yield from window.press("LEFTMOUSE", at=dot("hand_r"))
    assert pinned_bones(rig()) == ["hand_r"] and is_as(rest)
    yield from window.click("add_controls(")
    hand, top = present(rig(), ["hand_r"]), head(rig(), "Head")
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    yield from window.drag(dot("Head"), np.add(dot("Head"), (-30, -40)))
    assert head(rig(), "Head").z < top.z - 0.05 and is_as(hand, ["hand_r"]) and is_as(feet, FEET)
    assert all('"IK_' in path for path, _ in curves_of(rig())) and curves_of(rig())

    posed = present(rig())
    yield from window.click('bone="IK_FootRight"', across=0.85)
    yield from window.go_to(10)
    assert rig().pose.bones["IK_FootRight"]["ik"] == 0 and is_as(posed)


window.run(script)
