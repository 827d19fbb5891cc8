"""Click the panel's buttons and press the shortcuts in a real window, undo included."""

import bpy

from gh_ik_lock import api
from tests.support.actions import add_sway, switch
from tests.support.poses import assert_same, poses
from tests.support.rigs import humanoid, key, select_bones, select_objects
from tools import window

FRAMES = range(1, 40, 3)
#: Pixels from the sidebar's top to each button.
LOCK, AUTO_LOCK, PRESETS, BAKE_BONES, BAKE_ALL, REMOVE_ALL = 80, 183, 203, 229, 249, 269
BAKE_EMPTIES, REMOVE_SELECTED = 74, 94
FIRST_ROW, MUTE = 365, 0.81
SECTIONS = ("New Lock Options", "Locks", "Anchors", "Game Clips", "IK Posing", "Skeleton", "Export")


def rig():
    return bpy.data.objects["Hero"]


def expect(locks, look=None):
    assert len(api.locks(rig())) == locks, [lock.name for lock in api.locks(rig())]
    if look is not None:
        assert_same(poses(rig(), FRAMES), look)


def undo():
    yield from window.press("Z", ctrl=True)


def script():
    window.clear_scene()
    key(humanoid(), "location", {1: (0, 0, 0), 250: (0, -0.3, 0)})
    select_bones(rig(), "LeftFoot")
    bpy.context.scene.frame_set(10)
    bpy.ops.ed.undo_push()
    free = poses(rig(), FRAMES)
    yield from window.open_panel()

    yield from window.click_panel(LOCK)
    expect(1)
    locked = poses(rig(), FRAMES)
    for button, result in ((BAKE_BONES, locked), (BAKE_ALL, locked), (REMOVE_ALL, free)):
        yield from window.click_panel(button)
        expect(0, result)
        yield from undo()
        expect(1, locked)
    yield from undo()
    expect(0, free)

    yield from window.click_panel(AUTO_LOCK)
    assert api.locks(rig())
    yield from undo()
    yield from window.click_panel(PRESETS, across=0.75)
    assert "Hips" in {lock.bone for lock in api.locks(rig())}, "the path is taken from the feet"
    yield from undo()
    yield from window.press("L", shift=True, alt=True)
    expect(1, locked)
    yield from window.press("K", shift=True, alt=True)
    expect(0, locked)
    yield from undo()

    yield from window.open_panel("Locks")
    yield from window.click_panel(FIRST_ROW, across=MUTE)
    expect(1, free)
    yield from undo()
    expect(1, locked)

    # Another action has none of the lock, and the panel counts it.
    add_sway(rig(), "Kick", (0, 0, -0.05))
    yield from window.open_panel("Locks")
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
        (window.click_panel(BAKE_EMPTIES), locked),
        (window.click_panel(REMOVE_SELECTED), free),
        (window.press("K", shift=True, alt=True), locked),
    ):
        yield from action
        expect(0, result)
        yield from undo()
        expect(1, locked)


window.run(script)
