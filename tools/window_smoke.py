"""Click the panel's buttons and press the shortcuts in a real window, undo included."""

import bpy

from gh_ik_lock import api
from tests.support.actions import add_sway, switch
from tests.support.poses import assert_same, poses
from tests.support.rigs import humanoid, key, select_bones, select_objects
from tools import window

FRAMES = range(1, 40, 3)
SECTIONS = ("Props and Anchors", "Clean Up", "Posing", "Export", "Skeleton")


def rig():
    return bpy.data.objects["Hero"]


def expect(locks, look=None):
    assert len(api.locks(rig())) == locks, [lock.name for lock in api.locks(rig())]
    if look is not None:
        assert_same(poses(rig(), FRAMES), look)


def script():
    window.clear_scene()
    window.draw_plainly()
    key(humanoid(), "location", {1: (0, 0, 0), 250: (0, -0.3, 0)})
    select_bones(rig(), "LeftFoot")
    bpy.context.scene.frame_set(10)
    bpy.ops.ed.undo_push()
    free = poses(rig(), FRAMES)
    yield from window.open_panel()

    yield from window.click("lock(")
    expect(1)
    locked = poses(rig(), FRAMES)
    for button, result in (("bake_bones(", locked), ("bake_all(", locked), ("remove_all(", free)):
        yield from window.click(button)
        expect(0, result)
        yield from window.undo()
        expect(1, locked)
    yield from window.undo()
    expect(0, free)

    yield from window.open_panel("Clean Up")
    yield from window.click("auto_lock(")
    assert api.locks(rig())
    yield from window.undo()
    yield from window.click("Video")
    assert "Hips" in {lock.bone for lock in api.locks(rig())}, "the path is taken from the feet"
    yield from window.undo()
    yield from window.press("L", shift=True, alt=True)
    expect(1, locked)
    yield from window.press("K", shift=True, alt=True)
    expect(0, locked)
    yield from window.undo()

    yield from window.open_panel()
    yield from window.click("muted", across=0.88)
    expect(1, free)
    yield from window.undo()
    expect(1, locked)

    # Another action has none of the lock, and the panel counts it.
    add_sway(rig(), "Kick", (0, 0, -0.05))
    yield from window.open_panel()
    expect(0)
    assert len(api.locks(rig(), all_actions=True)) == 1
    switch(rig(), "HeroAction")
    yield
    expect(1, locked)

    # Every section must draw without an exception.
    for section in SECTIONS:
        yield from window.open_panel(section)

    select_objects(api.locks(rig())[0].empty)
    bpy.ops.ed.undo_push()
    yield from window.open_panel()
    for action, result in (
        (window.click("bake_empties("), locked),
        (window.click("remove_selected("), free),
        (window.press("K", shift=True, alt=True), locked),
    ):
        yield from action
        expect(0, result)
        yield from window.undo()
        expect(1, locked)


window.run(script)
