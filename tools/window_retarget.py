"""Retarget from the panel, correct its map, and undo."""

import bpy
import numpy as np

from gh_ik_lock.workflows.retarget import bone_map
from tests.support import humanoids
from tests.support.rigs import select_objects
from tests.support.walks import heads, walking
from tools import window

#: Pixels below the top of the sidebar.
BUTTON, MAP = 46, 115


def rigs():
    """An undo leaves no object as it was."""
    target = bpy.context.view_layer.objects.active
    return next(x for x in bpy.data.objects if x.pose and x != target), target


def travel():
    return np.ptp(heads(rigs()[1], ["pelvis"], [1, 31])[:, 0, 1])


def script():
    window.clear_scene()
    window.draw_plainly()
    source, target = walking(cycles=1)[0], humanoids.humanoid("unreal")
    select_objects(source, target)
    bpy.context.view_layer.objects.active = target
    bpy.ops.ed.undo_push()
    yield from window.open_panel("Retarget")

    sidebar = window.region("UI")
    x, top = sidebar.x + 60, sidebar.y + sidebar.height
    assert (yield from window.button_at(x, top - BUTTON)) == "retarget()"
    yield from window.press("LEFTMOUSE", at=(x, top - BUTTON))
    assert travel() > 1
    yield from window.undo()
    assert travel() == 0

    yield from window.press("LEFTMOUSE", at=(x, top - MAP))
    yield from window.click('bone="pelvis"', across=0.7)
    yield from window.press("RET")
    assert bone_map.stored(rigs()[1]) == {"pelvis": ["Hips"]}
    yield from window.click("reset=True", across=0.92)
    assert not bone_map.stored(rigs()[1])


window.run(script)
