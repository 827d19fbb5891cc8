"""A hand-keyed Rigify character leans on a table: from the first hold to a late change."""

import bpy
import numpy as np
from mathutils import Vector

from gh_ik_lock import api
from tests.support.poses import assert_same, difference, keys_of, poses, world
from tools import table_shot, window
from tools.table_shot import CONTROL, POSES

ARM = ("DEF-upper_arm.L", "DEF-forearm.L", "DEF-hand.L")
FRAMES = range(1, 101)
#: In metres: what a bake to few keys may miss by, and what the rig's own IK leaves.
TOLERANCE, IK_ERROR = 5e-4, 1e-4


def rig():
    return bpy.data.objects["rig"]


def arm():
    return poses(rig(), FRAMES, [*ARM, CONTROL])


def assert_holds(first, last, place, free, blends=(3, 3)):
    """On just these frames. Outside the blends, the arm moves as it was keyed."""
    now, frames = arm(), np.array(FRAMES)
    held = (first <= frames) & (frames <= last)
    outside = (frames <= first - blends[0]) | (frames >= last + blends[1])
    assert_same(now[held, -1], [place])
    assert np.ptp(now[held, -2, :3, 3], axis=0).max() < IK_ERROR, "the real hand holds too"
    assert_same(now[outside], free[outside])
    assert all(difference(now[frames == f, -1], [place])[0] > 1e-4 for f in (first - 1, last + 1))
    return now


def drag_bar(start, end):
    yield from window.drag(window.on_bar(CONTROL, start), window.on_bar(CONTROL, end))


def bake(live):
    yield from window.click("bake_all(")
    assert not api.locks(rig())
    miss = difference(arm(), live)[0]
    assert miss <= TOLERANCE, miss
    keys = (keys for (path, _), keys in keys_of(rig()).items() if CONTROL in path)
    added = {key[0] for own in keys for key in own} - POSES
    assert 0 < len(added) <= 12, sorted(added)


def set_up():
    window.clear_scene()
    window.draw_plainly()
    table_shot.build()
    for collection in rig().data.collections_all:
        collection.is_visible = collection.name in ("Torso", "Arm.L (IK)")
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    window.look_at((0.5, 0, 1.2), 2, (1.4, 0, 0.4))
    bpy.ops.ed.undo_push()
    yield from window.open_panel()


def script():
    yield from set_up()
    keys, free = keys_of(rig()), arm()

    yield from window.go_to(20)
    place = world(rig(), CONTROL).copy()
    yield from window.click("hold(")
    yield from window.go_to(60)
    yield from window.press("L", ctrl=True, alt=True)
    assert_holds(20, 60, place, free)

    # Down onto the table with G, then along it by the gizmo. Auto-key keys the hold's path.
    yield from window.go_to(20)
    yield from window.press("G", "Z", -0.03, "RET")
    place.translation += Vector((0, 0, -0.03))
    assert_same(world(rig(), CONTROL), place)
    start = window.on_screen(place.translation)
    yield from window.drag(start, np.add(start, (-20, 0)))
    place = world(rig(), CONTROL).copy()
    assert np.allclose(window.on_screen(place.translation) - start, (-20, 0), atol=0.5)
    assert keys_of(rig()) == keys and bpy.context.mode == "POSE"

    yield from drag_bar(40, 44)
    yield from drag_bar(67, 71)
    live = assert_holds(24, 64, place, free, blends=(3, 7))
    assert not api.check(api.locks(rig()))

    yield from bake(live)
    yield from window.click("unbake(", across=0.8)
    assert keys_of(rig()) == keys
    assert_same(arm(), live)

    # The director wants the hand to leave sooner.
    yield from drag_bar(64, 52)
    yield from bake(assert_holds(24, 52, place, free, blends=(3, 7)))


window.run(script)
