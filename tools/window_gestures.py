"""Drag bars and grab locked bones in a real window, by each route and in both built-in keymaps.

With GH_IK_LOCK_PICTURES set to a folder, it leaves screenshots there.
"""

import os
from pathlib import Path

import bpy
import numpy as np

from gh_ik_lock import api
from gh_ik_lock.ui.grabs.elbow import handle_of
from gh_ik_lock.ui.locks import choice
from gh_ik_lock.ui.overlay import notice, placing, timeline
from gh_ik_lock.workflows.locks.timing import Timing, timing_of
from tests.support.poses import assert_same, difference, file_state, keys_of, poses, world
from tests.support.rigs import add_empty, drifting_leg, humanoid, select_bones
from tests.support.shots import fk_shot
from tools import window

HAND = "RightHand"


def rig():
    return bpy.context.active_object


def shown(bone=HAND):
    return world(rig(), bone).copy()


def timing():
    return next(timing_of(lock) for lock in api.locks(rig()) if lock.bone == HAND)


def bars(editor):
    def drag(start, end, **options):
        yield from window.drag(*(window.on_bar(HAND, f, editor) for f in (start, end)), **options)

    for start, end, result in (
        (40, 45, Timing(25, 65, 6, 6)),
        (25, 21, Timing(21, 65, 6, 6)),
        (71, 75, Timing(21, 65, 6, 10)),
    ):
        yield from drag(start, end)
        assert timing() == result, timing()
    yield from drag(40, 50, cancel_with="ESC" if editor == "VIEW_3D" else "RIGHTMOUSE")
    assert timing() == result
    for bone in ("LeftFoot", HAND):
        yield from window.press("LEFTMOUSE", at=window.on_bar(bone, 35, editor))
        assert choice.chosen(bpy.context).bone == bone
    for _ in range(3):
        yield from window.undo()
    assert timing() == Timing(20, 60, 6, 6)


def edits_the_lock(gesture, bone=HAND, move=None):
    """The bone moves or turns and stays so, with no key, in one undo step."""
    keys, before = keys_of(rig()), shown(bone)
    yield from gesture
    after = shown(bone)
    assert np.abs(np.subtract(after, before)).max() > 0.01
    assert move is None or np.allclose(after.translation - before.translation, move, atol=1e-4)
    assert keys_of(rig()) == keys
    assert_same(world(rig(), bone, bpy.context.scene.frame_current), after)
    yield from window.undo()
    assert keys_of(rig()) == keys
    assert_same(shown(bone), before)
    return before, after


def from_point(start, end, **options):
    centre = window.on_screen(shown().translation)
    yield from window.drag(centre + start, centre + end, **options)


def grabs():
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = False
    bpy.ops.ed.undo_push()
    keys = keys_of(rig())
    _, after = yield from edits_the_lock(window.press("G", "Z", 0.1, "RET"), move=(0, 0, 0.1))
    yield from window.undo(shift=True)
    assert keys_of(rig()) == keys, "a redo brings no hidden key back"
    assert_same(shown(), after)
    yield from window.undo()
    turn = yield from edits_the_lock(window.press("R", "X", 25, "RET"), move=(0, 0, 0))
    assert 15 < difference(*turn)[1] < 25.01

    before = shown()
    yield from window.press("G", "Z", 0.1, "ESC")
    assert keys_of(rig()) == keys
    assert_same(shown(), before)
    yield from window.press("G", "Z", 0.02, "RET")
    yield from window.press("R", shift=True)
    assert keys_of(rig()) == keys and abs((shown() - before).translation.z - 0.04) < 1e-4

    # The lock's own gizmo: its centre, and its upward arrow.
    yield from edits_the_lock(from_point((0, 0), (20, -20)))
    before, after = yield from edits_the_lock(from_point((0, 70), (15, 40)))
    assert (after.translation - before.translation).xy.length < 1e-4


def keyed_frames():
    return timeline.keyed_frames(choice.chosen(bpy.context))


def keyed_path():
    """With auto-key on, each route keys the hold's own path, and a cancel leaves nothing."""
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    bpy.ops.ed.undo_push()
    first, before = poses(rig(), [20]), file_state()
    yield from window.press("G", "Z", 0.1, "ESC")
    yield from from_point((0, 0), (20, -20), cancel_with="ESC")
    assert file_state() == before
    for gesture in (
        window.press("G", "Z", 0.1, "RET"),
        window.press("R", "X", 25, "RET"),
        from_point((0, 0), (20, -20)),
    ):
        _, after = yield from edits_the_lock(gesture)
        assert file_state() == before
        yield from window.undo(shift=True)
        assert keyed_frames() == [20, 30]
        assert_same(world(rig(), HAND, 30), after)
        assert_same(poses(rig(), [20]), first)
        yield from window.undo()
    yield from window.go_to(45)
    yield from window.press("G", "Z", -0.1, "RET")
    yield from window.go_to(30)
    assert keyed_frames() == [20, 45]


def elbow():
    def handle(angle=0):
        return window.on_screen(handle_of(choice.chosen(bpy.context)).at(angle))

    hand, joint, wanted = shown(), shown("RightForeArm"), handle(0.6)
    yield from window.drag(handle(), wanted, cancel_with="ESC")
    assert_same(shown("RightForeArm"), joint)
    yield from window.drag(handle(), wanted)
    assert np.abs(handle() - wanted).max() < 3, "the handle follows the mouse"
    assert difference(shown("RightForeArm"), joint)[0] > 0.03 and keyed_frames() == [20, 30, 45]
    assert_same(shown(), hand)
    yield from picture("elbow")
    yield from window.undo()
    assert_same(shown("RightForeArm"), joint)


def several_bars(editor):
    """A hand with keys, a foot and a prop go together, and take another character's hand along."""

    def frames():
        owners = (rig(), bpy.data.objects["Cup"], bpy.data.objects["Other"])
        return {(x.rig.name, x.bone): x.held[0] for owner in owners for x in api.locks(owner)}

    def heights():
        return [window.on_bar(bone, 0, editor)[1] for bone in (HAND, "LeftFoot", "")]

    before, rows = frames(), heights()
    yield from window.press("LEFTMOUSE", at=window.on_bar("LeftFoot", 35, editor))
    for bone, frame in (("", 80), (HAND, 40)):
        yield from window.press("LEFTMOUSE", at=window.on_bar(bone, frame, editor), shift=True)
    yield from window.drag(*(window.on_bar(HAND, frame, editor) for frame in (40, 60)))
    assert frames() == {name: frame + 20 for name, frame in before.items()}, frames()
    assert keyed_frames() == [40, 65] and heights() == rows
    yield from picture(f"bars in {editor}")
    yield from window.press("LEFTMOUSE", at=window.on_bar("", 100, editor))
    yield from window.drag(*(window.on_bar("", frame, editor) for frame in (100, 40)))
    assert frames()["Cup", ""] == 30 and frames()["Hero", HAND] == 40 and heights() == rows
    for _ in range(2):
        yield from window.undo()
    assert frames() == before
    yield from window.press("LEFTMOUSE", at=window.on_bar(HAND, 40, editor))


def partners():
    other = humanoid("Other")
    other.location.x = -1.25
    api.hold(other, "LeftHand", 25, 55, attach_to=(bpy.data.objects["Hero"], HAND))
    api.carry(add_empty("Cup"), (bpy.data.objects["Hero"], "LeftHand"), 70, 90)
    select_bones(bpy.data.objects["Hero"], HAND)
    bpy.context.scene.frame_set(30)
    bpy.ops.ed.undo_push()
    yield


def clear_of_the_sidebar():
    api.move([x for x in api.locks(rig()) if x.bone == HAND], 150)
    yield from window.open_panel()
    (band,) = placing.bands(bpy.context)
    assert window.region("WINDOW").x + band.right <= window.region("UI").x
    yield from picture("sidebar")
    api.move([x for x in api.locks(rig()) if x.bone == HAND], -150)
    window.area().spaces.active.show_region_ui = False
    yield


def dialogs():
    """Each opens with the lock or the shot as it is, so that OK alone changes no pose."""
    ops, look = bpy.ops.gh_ik_lock, poses(rig(), [20, 30, 45])
    for name in ("attach", "change_lock", "retime"):
        at = yield from window.hover()
        assert getattr(ops, name)("INVOKE_DEFAULT") == {"RUNNING_MODAL"}
        yield from picture(name)
        # Over a field, Enter would edit that.
        yield from window.press("RET", at=np.add(at, (0, 250)))
        assert_same(poses(rig(), [20, 30, 45]), look)


def picture(name):
    if folder := os.environ.get("GH_IK_LOCK_PICTURES"):
        yield from window.screenshot(Path(folder) / f"{name}.png")


def keys_and_sliders():
    """Dragged keys change the channels of a held bone too, but they are no grab."""
    curve, place = (f'pose.bones["{HAND}"].rotation_quaternion', 1), shown()
    keys, start = keys_of(rig()), window.on_ruler(150) - np.array((0, 30))
    yield from window.press("A", "G", at=start)
    for frame in (155, 160):
        yield from window.hover((window.on_ruler(frame)[0], start[1]))
    yield from window.press("RET", at=(window.on_ruler(160)[0], start[1]))
    assert [key[0] - 10 for key in keys_of(rig())[curve]] == [key[0] for key in keys[curve]]
    assert timing() == Timing(20, 60, 6, 6)
    assert_same(shown(), place)
    yield from window.undo()

    yield from window.press("E", shift=True)  # the breakdowner
    yield from window.press("RET", at=window.on_screen(place.translation))
    assert keys_of(rig()) == keys and "it stays" in notice.on_show()
    assert_same(shown(), place)


def connected_bone():
    api.hold(drifting_leg(), "Foot", 20, 40)
    select_bones(rig(), "Foot")
    bpy.ops.ed.undo_push()
    gesture = window.press("G", "Z", 0.1, "RET")
    yield from edits_the_lock(gesture, "Foot", move=(0, 0, 0.1))
    select_bones(rig(), "Hips")
    yield from window.press("G", "Z", -0.1, "RET")
    assert 30 in [key[0] for key in keys_of(rig())['pose.bones["Hips"].location', 1]]


def industry_compatible():
    select_bones(bpy.data.objects["Hero"], HAND)
    bpy.utils.keyconfig_set(bpy.utils.preset_find("Industry_Compatible", "keyconfig"))
    bpy.ops.ed.undo_push()
    yield from window.press("W")
    before, after = yield from edits_the_lock(from_point((0, 70), (15, 40)))
    assert (after.translation - before.translation).xy.length < 1e-4
    yield from window.drag(*(window.on_bar(HAND, f, "DOPESHEET_EDITOR") for f in (60, 50)))
    assert timing().last == 50


def script():
    window.clear_scene()
    window.draw_plainly()
    api.hold(fk_shot(), HAND, 20, 60, blend_in=6, blend_out=6)
    api.hold(rig(), "LeftFoot", 30, 40)
    select_bones(rig(), HAND)
    bpy.context.scene.frame_set(30)
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    window.look_at((0, 0, 1), 3, (1.4, 0, -0.5))
    bpy.ops.ed.undo_push()
    yield
    # The default timeline is too low for bars.
    yield from bars("VIEW_3D")
    yield from window.maximise_views(timeline=80)
    bpy.ops.ed.undo_push()
    yield from bars("DOPESHEET_EDITOR")
    yield from keys_and_sliders()
    yield from grabs()
    yield from keyed_path()
    yield from elbow()
    yield from dialogs()
    yield from partners()
    yield from several_bars("DOPESHEET_EDITOR")
    yield from window.resize_timeline(-80)
    yield from several_bars("VIEW_3D")
    yield from clear_of_the_sidebar()
    yield from window.resize_timeline(80)
    yield from connected_bone()
    yield from industry_compatible()


window.run(script)
