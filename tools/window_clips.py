"""Clean All Actions, then compare a clip in the table and take it back."""

import bpy

from gh_ik_lock import api
from gh_ik_lock.ui.clips import table
from gh_ik_lock.workflows.cleanup.overruling import ground_of
from tests.support.games import add_clip
from tests.support.poses import assert_same, difference, poses
from tests.support.rigs import select_objects
from tests.support.walks import first_rig, walking
from tools import window

FRAMES = range(1, 32, 3)


def look():
    return poses(first_rig(), FRAMES)


def script():
    window.clear_scene()
    window.draw_plainly()
    rig, _ = walking(travel=1.3, cycles=1)
    rig.animation_data.action.name = "Amble"
    add_clip(rig, "Stroll", travel=0.8, cycles=1)
    select_objects(rig)
    bpy.ops.ed.undo_push()
    old = look()
    yield from window.open_panel("Clean Up")

    # The table lists the clips before any run.
    yield from window.click("are_ticked", across=0.11)
    assert len(table.unticked(first_rig())) == 2
    yield from window.click("are_ticked", across=0.11)
    assert not table.unticked(first_rig())

    at = yield from window.find("clean_actions(")
    yield from window.press("LEFTMOUSE", "RET", at=at)
    new = look()
    assert difference(new, old)[0] > 0.05

    yield from window.click("before=True")
    assert_same(look(), old)
    yield from window.click("before=False", across=0.8)
    assert_same(look(), new)

    yield from window.click("take_back_cleanup(")
    assert_same(look(), old)
    assert api.stored_cleanups(first_rig()) == {"Stroll": "AFTER"}
    yield from window.undo()
    assert_same(look(), new)
    yield from window.click("before=True")
    assert api.stored_cleanups(first_rig()) == {"Amble": "BEFORE", "Stroll": "AFTER"}

    # The Ground menu is for the clip chosen in the table, not the one that plays.
    bpy.context.window_manager.gh_ik_lock_cleaned.chosen = 1
    x, y = yield from window.find("take_back_cleanup(")
    yield from window.press("LEFTMOUSE", "N", at=(x, y - 1.4 * window.ROW))
    grounds = {name: ground_of(bpy.data.actions[name]) for name in ("Amble", "Stroll")}
    assert grounds == {"Amble": "AUTO", "Stroll": "NEVER"}, grounds


window.run(script)
