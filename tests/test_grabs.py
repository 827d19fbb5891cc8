"""Moving a lock's point from Pose Mode, by our operators and by Blender's own transforms."""

from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix, Vector

from gh_ik_lock import api
from gh_ik_lock.ui.grabs import watch
from gh_ik_lock.ui.locks import snapshot
from gh_ik_lock.ui.overlay import notice, timeline

from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    keys_of,
    poses,
    world,
)
from .support.rigs import (
    add_empty,
    control_rig,
    duplicate,
    humanoid,
    key,
    select_bones,
    wave_hand,
)
from .support.shots import fk_shot
from .support.walks import walking
from .test_operators import selection

ops = bpy.ops.gh_ik_lock
MOVE, TURN = (-0.02, 0.03, 0.04), (0.2, -0.1, 0.3)


def changed(matrix, move=(0, 0, 0), turn=(0, 0, 0)):
    result = (Euler(turn).to_matrix() @ matrix.to_3x3()).to_4x4()
    result.translation = matrix.translation + Vector(move)
    return result


def held(rig, bone, auto_key=True, **options):
    lock = api.hold(rig, bone, 20, 40, **options)
    select_bones(rig, bone)
    go_to(25)
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = auto_key
    bpy.context.preferences.edit.use_keyframe_insert_available = False
    bpy.context.view_layer.update()
    return lock


@pytest.fixture(autouse=True)
def preferences_kept():
    edit = bpy.context.preferences.edit
    before = edit.use_keyframe_insert_available
    yield
    edit.use_keyframe_insert_available = before


def as_the_user(operator, **settings):
    """Registered and with an undo step, then redrawn. Without a window, no timer runs by itself."""
    operator("EXEC_DEFAULT", True, **settings)
    bpy.context.view_layer.update()
    watch.settle()


def moving_prop():
    prop = add_empty("Prop")
    key(prop, "rotation_euler", {1: (0, 0, 0), 60: (0.02, 0.03, 0.05)})
    prop.scale = (-2, 2, 2)
    return prop


@pytest.mark.parametrize("kind", ["plain", "object", "bone", "keyed", "child of", "anchor"])
def test_the_point_moves_and_turns_in_the_world_without_a_key(kind):
    rig = fk_shot()
    if kind == "anchor":
        anchor = api.create_anchor("RIGHT_HAND", attach_to=moving_prop())
        anchor.empty.matrix_world = Matrix.Translation((-0.45, -0.15, 1.3))
        anchor.activate(rig, frame=5)
        select_bones(rig, "RightHand")
        go_to(25)
    else:
        target = {"object": moving_prop(), "bone": (rig, "Head")}.get(kind)
        empty = held(rig, "RightHand", attach_to=target).empty
    if kind == "keyed":
        key(empty, "location", {20: empty.location.copy(), 40: empty.location * 0.98})
        key(empty, "rotation_euler", {20: empty.rotation_euler.copy(), 40: (1, 1, 1)})
    if kind == "child of":
        empty.constraints.new("CHILD_OF").target = bpy.data.objects["Prop"]
    wanted = changed(world(rig, "RightHand", 25), MOVE, TURN)
    before, free = (file_state(), selection()), poses(rig, [1])
    ops.move_point(offset=MOVE)
    ops.turn_point(rotation=TURN)
    assert_same(world(rig, "RightHand", 25), wanted)
    assert (file_state(), selection()) == before
    assert_same(poses(rig, [1]), free)


def test_an_automatic_lock_keeps_its_roll_when_it_is_moved():
    rig, _ = walking(travel=1.2, cycles=1)
    api.auto_lock(rig)
    lock = next(each for each in api.locks(rig) if each.bone == "Foot.L")
    frames = range(round(lock.held[0]), round(lock.held[1]) + 1)
    wanted = poses(rig, frames, ["Foot.L"])
    assert np.ptp(wanted[:, 0, :3, 3], axis=0).max() > 0.02
    wanted[..., :3, 3] += MOVE
    ops.move_point(key=lock.key, offset=MOVE)
    assert_same(poses(rig, frames, ["Foot.L"]), wanted)


def test_the_hips_are_posed_over_their_offset_and_a_planted_foot_turns_its_contact():
    rig, _ = walking(travel=1.3, cycles=2)
    locks = api.auto_lock(rig, path="FEET").locks
    foot = [each for each in locks if each.bone == "Foot.L"][1]
    frame = round(sum(foot.held) / 2)
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True

    def transformed(bone, operator, **settings):
        select_bones(rig, bone)
        shown, keys = world(rig, bone, frame), keys_of(rig)
        before = {each: each.empty.matrix_basis.copy() for each in locks}
        bpy.context.view_layer.update()
        as_the_user(operator, **settings)
        edited = [each for each in locks if each.empty.matrix_basis != before[each]]
        return shown, world(rig, bone, frame), edited, keys_of(rig) != keys

    shown, now, edited, is_keyed = transformed("Hips", bpy.ops.transform.translate, value=MOVE)
    assert_same(now, changed(shown, MOVE))
    assert is_keyed and not edited
    shown, now, edited, is_keyed = transformed("Foot.L", bpy.ops.transform.rotate, value=0.3)
    turn = now.to_quaternion().rotation_difference(shown.to_quaternion())
    assert turn.angle == pytest.approx(0.3, abs=1e-3) and edited == [foot] and not is_keyed


def test_a_duplicate_keeps_its_point_and_reach_is_checked():
    rig = fk_shot()
    held(rig, "RightHand")
    copy = duplicate(rig)
    look = poses(copy, [30])
    ops.move_point(offset=(-1, 0, 0))
    assert_same(poses(copy, [30]), look)
    assert "out of reach" in next(iter(snapshot.rows_of(rig).values())).problem


def test_a_point_that_cannot_move_says_why():
    rig = fk_shot()
    empty = held(rig, "RightHand").empty
    empty.constraints.new("COPY_LOCATION").target = add_empty("Nail", empty.location)
    before, place = file_state(), empty.location.copy()
    with pytest.raises(RuntimeError, match="constraint of its own"):
        ops.move_point(offset=MOVE)
    as_the_user(bpy.ops.transform.translate, value=MOVE)
    assert "constraint of its own" in notice.on_show()
    assert file_state() == before and empty.location == place


def hand_control(kind):
    if kind == "limb":
        return fk_shot("XYZ"), "RightHand"
    rig = control_rig()
    rig.rotation_euler, rig.scale = (1.2, 0, 0.4), (0.5, 0.5, 0.5)
    if kind == "child of":
        rig.pose.bones["Hand"].constraints.new("CHILD_OF").target = add_empty("Space")
    if kind != "unkeyed":
        wave_hand(rig)
    return rig, "Hand"


@pytest.mark.parametrize("kind", ["limb", "control", "child of", "unkeyed"])
@pytest.mark.parametrize("auto_key", [False, True])
def test_blenders_move_and_rotate_edit_the_lock_and_never_key_the_bone(kind, auto_key):
    rig, bone = hand_control(kind)
    empty, first = held(rig, bone, auto_key).empty, poses(rig, [20])
    wanted = changed(world(rig, bone, 25), MOVE, (0, radians(20), 0))
    before, free = file_state(), poses(rig, [10, 50])
    as_the_user(bpy.ops.transform.translate, value=MOVE)
    # Blender's versions differ on which way a positive value turns.
    unturned = world(rig, bone).to_quaternion()
    as_the_user(bpy.ops.transform.rotate, value=radians(20), orient_axis="Y", orient_type="GLOBAL")
    if (world(rig, bone).to_quaternion() @ unturned.inverted()).to_euler().y < 0:
        wanted = changed(wanted, turn=(0, radians(-40), 0))
    assert_same([world(rig, bone), world(rig, bone, 38)], [wanted, wanted])
    assert_same(poses(rig, [10, 50]), free)
    if not auto_key:
        assert file_state() == before
        return
    assert_same(poses(rig, [20]), first)
    assert all(file_state()["actions"][x] == keys for x, keys in before["actions"].items())
    assert {key[0] for keys in keys_of(empty).values() for key in keys} == {20, 25}


def test_a_keyed_path_shows_on_the_bar_moves_whole_without_auto_key_and_bakes():
    rig = fk_shot()
    lock = held(rig, "RightHand", attach_to=moving_prop())
    frames = [20, 25, 35]
    wanted = poses(rig, frames, ["RightHand"])
    for row, way in ((1, 1), (2, -1), (1, 1)):
        go_to(frames[row])
        now = world(rig, "RightHand").translation.copy()
        bpy.context.view_layer.update()
        as_the_user(bpy.ops.transform.translate, value=Vector(MOVE) * way / 2)
        wanted[row, 0, :3, 3] = now + Vector(MOVE) * way / 2
    assert_same(poses(rig, frames, ["RightHand"]), wanted)
    assert timeline.keyed_frames(snapshot.rows_of(rig)[lock.key]) == frames
    assert {path for path, _ in keys_of(lock.empty)} == {"location"}

    bpy.context.scene.tool_settings.use_keyframe_insert_auto = False
    keys = keys_of(lock.empty)
    as_the_user(bpy.ops.transform.translate, value=(0, 0, -0.03))
    wanted[..., 2, 3] -= 0.03
    # What it rides on turns a little meanwhile.
    assert_same(poses(rig, frames, ["RightHand"]), wanted, 1e-3)
    assert keys_of(lock.empty) == keys
    assert_bake_is_exact([lock])


def test_free_bones_free_channels_and_scripts_are_keyed_as_ever():
    rig = humanoid()
    lock = held(rig, "LeftHand", rotation=False)
    place = lock.empty.location.copy()
    select_bones(rig, "LeftHand", "Head")

    def keyed():
        found = (path.split('"') for path, _ in keys_of(rig))
        return {(bone, channel[2:]) for _, bone, channel in found if bone != "Hips"}

    as_the_user(bpy.ops.transform.translate, value=MOVE)
    assert {bone for bone, _ in keyed()} == {"Head"}
    assert np.allclose(lock.empty.location - place, MOVE, atol=1e-6)
    select_bones(rig, "LeftHand")
    as_the_user(bpy.ops.transform.rotate, value=0.3)
    assert {channel for bone, channel in keyed() if bone == "LeftHand"} == {"rotation_quaternion"}
    key(rig.pose.bones["LeftHand"], "location", {25: (0, 0.01, 0)})
    bpy.context.view_layer.update()
    assert ("LeftHand", "location") in keyed()
    assert np.allclose(lock.empty.location - place, MOVE, atol=1e-6)


def test_in_a_blend_the_bone_itself_is_moved_and_keyed_and_that_is_said():
    rig, bone = hand_control("control")
    empty = held(rig, bone).empty
    place = empty.location.copy()
    go_to(18)
    as_the_user(bpy.ops.transform.translate, value=MOVE)
    assert 18 in [each[0] for each in keys_of(rig)['pose.bones["Hand"].location', 0]]
    assert empty.location == place and "26% locked" in notice.on_show()


def test_clearing_a_locked_bone_keys_nothing_and_says_why():
    rig, bone = hand_control("control")
    held(rig, bone)
    before, look = file_state(), poses(rig, [19, 25, 42])
    as_the_user(bpy.ops.pose.loc_clear)
    as_the_user(bpy.ops.transform.translate, value=(0, 0, 0))
    assert file_state() == before and "is locked on this frame" in notice.on_show()
    assert_same(poses(rig, [19, 25, 42]), look)


def test_undo_and_redo_bring_no_hidden_key_back():
    rig, bone = hand_control("control")
    held(rig, bone)
    keys, place = keys_of(rig), world(rig, bone).copy()
    bpy.ops.ed.undo_push()
    as_the_user(bpy.ops.transform.translate, value=MOVE)
    for step, move in ((bpy.ops.ed.undo, (0, 0, 0)), (bpy.ops.ed.redo, MOVE)):
        step()
        rig = bpy.data.objects["Rig"]
        assert keys_of(rig) == keys
        assert_same(world(rig, bone), changed(place, move))
