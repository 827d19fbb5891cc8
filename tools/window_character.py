"""A character with live locks is duplicated with Shift D, and then deleted."""

import bpy
import numpy as np

from gh_ik_lock import api
from tests.support.poses import assert_same, poses
from tests.support.rigs import select_objects
from tests.support.shots import fk_shot
from tools import window

FRAMES = range(5, 50, 5)


def script():
    window.clear_scene()
    window.draw_plainly()
    rig = fk_shot()
    api.hold(rig, "LeftFoot", 10, 40)
    api.hold(rig, "RightHand", 20, 30, pull=1).empty.location.y -= 0.4
    select_objects(rig)
    look, count = poses(rig, FRAMES), len(bpy.data.objects)
    bpy.ops.ed.undo_push()
    yield

    yield from window.press("D", shift=True)
    yield from window.press("X", 3, "RET")
    moved = look.copy()
    moved[..., 0, 3] += 3
    copy = bpy.context.active_object
    assert copy != rig and np.isclose(copy.location.x, 3)
    assert_same(poses(copy, FRAMES), moved, 1e-3, 0.1)
    assert_same(poses(rig, FRAMES), look)

    yield from window.press("DEL")
    assert len(bpy.data.objects) == count
    assert_same(poses(rig, FRAMES), look)
    yield from window.undo()
    assert_same(poses(bpy.data.objects["Hero.001"], FRAMES), moved, 1e-3, 0.1)


window.run(script)
