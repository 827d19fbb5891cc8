"""The main panel fits the window, and no button moves, whatever the state."""

import bpy

from gh_ik_lock import api
from tests.support.poses import assert_same, poses
from tests.support.reaching import figure
from tests.support.rigs import add_empty, select_bones, select_objects
from tools import window

HAND, FOOT = "mixamorig:LeftHand", "mixamorig:LeftFoot"
FRAMES = range(1, 60, 6)
#: The last is in the next panel, so it shows that all of the main one is in view, at one height.
BUTTONS = ("lock(", "bake_all(", "remove_all(", "pick_up(")


def rig():
    return bpy.data.objects["Character"]


def top_edge(name):
    x, y = yield from window.find(name)
    for step in (16, 8, 4, 2, 1):
        if (yield from window.button_at(x, y + step)).startswith(name):
            y += step
    return x, y


def assert_in_place(edges, state):
    for name, (x, y) in edges.items():
        assert (yield from window.button_at(x, y)).startswith(name), (state, name)
    x, y = edges[BUTTONS[-1]]
    assert not (yield from window.button_at(x, y + 2)).startswith(BUTTONS[-1]), state


def states():
    hand = api.hold(rig(), HAND, 10, 50, 8, 8)
    yield "a lock is chosen"
    hand.empty.location.x += 0.6
    bpy.ops.gh_ik_lock.check_locks()
    yield "it is out of reach"
    api.set_pull(hand, 1.0)
    bpy.context.window_manager.gh_ik_lock.pivot = "BALL"
    for first in range(1, 60, 10):
        api.hold(rig(), FOOT, first, first + 3)
    yield "a pull, an option and a long list"
    api.carry(cup := add_empty("Cup"), (rig(), HAND), 20, 40)
    select_objects(cup)
    yield "a prop"
    select_objects(hand.empty)
    yield "a lock's empty"
    bpy.context.view_layer.objects.active = None
    yield "nothing"
    select_bones(rig(), HAND)


def script():
    window.clear_scene()
    window.draw_plainly()
    figure("mixamo")
    select_bones(rig(), HAND)
    yield from window.open_panel("Props and Anchors", on_top=False)
    edges = {}
    for name in BUTTONS:
        edges[name] = yield from top_edge(name)
    for state in states():
        yield from assert_in_place(edges, state)

    # Each popover and menu draws without an exception.
    for name in ("new_locks", "baking", "chosen_lock"):
        bpy.ops.wm.call_panel(name=f"GHIKLOCK_PT_{name}")
        yield from window.press("ESC")
    for name in ("hold", "all_locks", "pivot"):
        bpy.ops.wm.call_menu(name=f"GHIKLOCK_MT_{name}")
        yield from window.press("ESC")

    bpy.context.window_manager.gh_ik_lock.keys = "EVERY_FRAME"
    live, (x, y) = poses(rig(), FRAMES), edges["bake_all("]
    yield from window.press("LEFTMOUSE", "LEFTMOUSE", at=(x, y - 5))
    yield from assert_in_place(edges, "baked")
    assert not api.locks(rig())
    assert_same(poses(rig(), FRAMES), live)
    assert len(api.unbake(rig())) == 8


window.run(script)
