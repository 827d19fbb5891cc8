"""A baked or exported clip covers all motion that the user made, and no more."""

import addon_utils
import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.poses import file_state, head, poses, save_and_reopen
from .support.readers import in_three, in_ufbx
from .support.rigs import add_empty, humanoid, key, push_down
from .test_props import cup, path

both_formats = pytest.mark.parametrize("ending", ["glb", "fbx"])
live_or_baked = pytest.mark.parametrize("is_baked", [False, True])


@pytest.fixture
def rig():
    for name in ("io_scene_gltf2", "io_scene_fbx"):
        addon_utils.enable(name, default_set=True)
    bpy.context.scene.frame_end, bpy.context.scene.render.fps = 100, 30
    return humanoid()


def exported(folder, ending, owner, node):
    """Where the node is on each frame of the owner's clip, from frame 1 if that is its first."""
    file, before = folder / f"clips.{ending}", file_state()
    had = owner.animation_data.action
    ranges = [(x.use_frame_range, x.frame_range[:]) for x in bpy.data.actions]
    if ending == "glb":
        bpy.ops.export_scene.gltf(filepath=str(file), export_anim_slide_to_zero=True)
        names = list(in_three(file).seconds)
    else:
        bpy.ops.gh_ik_lock.export_fbx(filepath=str(file), all_actions=True)
        names = list((read := in_ufbx(file)).played)
    assert file_state() == before
    assert ranges == [(x.use_frame_range, x.frame_range[:]) for x in bpy.data.actions]
    name = had.name if had else next(x for x in names if x.startswith(owner.name) and "|" not in x)
    x, up, back = (in_three(file, name) if ending == "glb" else read).played[name][node].T
    return np.column_stack([x, -back, up])


def assert_plays(played, look):
    assert len(played) == len(look) and np.abs(played - look).max() < 2e-4


def hand_path(rig, first, last, bone="LeftHand"):
    return poses(rig, range(first, last + 1), [bone])[:, 0, :3, 3]


def cup_path(prop, first, last):
    return np.array(path(prop, range(first, last + 1)))[:, :3, 3]


def length_of(owner):
    return owner.animation_data.action.frame_range[:]


def swing_arm(rig):
    turns = {1: (1, 0, 0, 0), 30: (0.9, 0.4, 0, 0), 60: (0.9, 0, 0, 0.4)}
    key(rig.pose.bones["RightArm"], "rotation_quaternion", turns)


@both_formats
@live_or_baked
def test_a_second_carry_is_in_the_clip(rig, tmp_path, ending, is_baked):
    swing_arm(rig)
    prop = cup()
    api.bake([api.carry(prop, (rig, "RightHand"), 5, 15)])
    second = api.carry(prop, (rig, "RightHand"), 25, 45)
    look = cup_path(prop, 1, 60)
    if is_baked:
        api.bake([second])
    played = exported(tmp_path, ending, prop, "Cup")
    first = round(length_of(prop)[0])
    assert first <= 5 and first + len(played) > 45
    assert_plays(played, look[first - 1 :][: len(played)])


@both_formats
@live_or_baked
def test_a_prop_with_keys_before_its_pick_up_is_carried(rig, tmp_path, ending, is_baked):
    swing_arm(rig)
    prop = cup()
    key(prop, "location", {1: (-0.5, -0.4, 1.3), 10: (-0.5, -0.2, 1.3)})
    lock = api.carry(prop, (rig, "RightHand"), 20, 50)
    look = cup_path(prop, 1, 50)
    if is_baked:
        api.bake([lock])
    assert_plays(exported(tmp_path, ending, prop, "Cup"), look)


@both_formats
@live_or_baked
def test_a_hold_after_the_last_key_is_in_the_clip(rig, tmp_path, ending, is_baked):
    lock = api.hold(rig, "LeftHand", 70, 80)
    lock.empty.location.x -= 0.2
    look = hand_path(rig, 1, 83)
    if is_baked:
        api.bake([lock])
    assert_plays(exported(tmp_path, ending, rig, "LeftHand"), look)


@both_formats
@live_or_baked
def test_a_rider_posed_on_one_frame_pedals(rig, tmp_path, ending, is_baked):
    bpy.data.actions.remove(rig.animation_data.action)
    key(rig.pose.bones["Hips"], "location", {1: (0, -0.1, 0)})
    pedal = add_empty("Pedal")
    key(pedal, "location", {1: (0, 0, 0), 20: (0, -0.1, 0.15), 40: (0, 0.1, 0.1)})
    lock = api.hold(rig, "LeftFoot", 1, 40, attach_to=pedal)
    look = hand_path(rig, 1, 40, "LeftFoot")
    if is_baked:
        api.bake([lock])
    assert_plays(exported(tmp_path, ending, rig, "LeftFoot"), look)


@both_formats
@live_or_baked
@pytest.mark.parametrize("held", [(1, 60), (50, 90)])
def test_a_blend_or_still_hold_over_an_end_adds_nothing(rig, tmp_path, ending, is_baked, held):
    lock = api.hold(rig, "LeftFoot", *held)
    look = hand_path(rig, 1, 60, "LeftFoot")
    if is_baked:
        api.bake([lock])
    assert_plays(exported(tmp_path, ending, rig, "LeftFoot"), look)


@both_formats
def test_keys_that_the_user_adds_later_make_the_clip_longer(rig, tmp_path, ending):
    api.bake([api.hold(rig, "LeftFoot", 50, 62)])
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Hero"]
    assert length_of(rig) == (1, 60)
    key(rig.pose.bones["Hips"], "location", {90: (0.2, 0, 0)})
    bpy.context.view_layer.update()
    assert_plays(exported(tmp_path, ending, rig, "LeftHand"), hand_path(rig, 1, 90))


def test_an_edit_inside_the_clip_leaves_its_length(rig):
    api.bake([api.hold(rig, "LeftFoot", 50, 62)])
    key(rig.pose.bones["Hips"], "location", {20: (0.1, 0, 0)})
    rig.data.bones["LeftFoot"].name = "Foot"
    api.bake([api.hold(rig, "RightFoot", 10, 20)])
    assert length_of(rig) == (1, 60)


def test_a_range_that_the_user_set_stays_and_they_are_told(rig, tmp_path):
    action = rig.animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end = True, 5, 50
    lock = api.hold(rig, "LeftHand", 70, 80)
    lock.empty.location.x -= 0.2
    assert "Widen" in " ".join(api.export_fbx(str(tmp_path / "clips.fbx"), all_actions=True))
    assert "Widen" in " ".join(api.bake([lock])) and length_of(rig) == (5, 50)


def test_unbake_gives_the_length_back_bake_by_bake(rig):
    api.bake([api.hold(rig, "LeftFoot", 50, 62)], reversible=True)
    lock = api.hold(rig, "LeftHand", 70, 80)
    lock.empty.location.x -= 0.2
    api.bake([lock], reversible=True)
    assert length_of(rig) == (1, 83)
    api.unbake(rig)
    assert length_of(rig) == (1, 60)
    api.unbake(rig)
    assert length_of(rig) == (1, 60) and not rig.animation_data.action.use_frame_range


def test_unbake_cuts_off_no_key_that_was_added_since(rig):
    api.bake([api.hold(rig, "LeftFoot", 50, 62)])
    api.bake([api.hold(rig, "RightFoot", 50, 62)], reversible=True)
    key(rig.pose.bones["Hips"], "location", {90: (0.2, 0, 0)})
    api.unbake(rig)
    assert length_of(rig) == (1, 90)


def test_a_hold_after_the_end_of_a_strip_is_exported(rig, tmp_path):
    action = push_down(rig).action
    lock = api.hold(rig, "LeftHand", 70, 80)
    lock.empty.location.x -= 0.2
    wanted, file = head(rig, "LeftHand", 75), tmp_path / "clips.glb"
    bpy.ops.export_scene.gltf(filepath=str(file))
    (name,) = in_three(file).seconds
    x, up, back = in_three(file, name).played[name]["LeftHand"][75]
    assert np.abs(np.subtract((x, -back, up), wanted)).max() < 2e-4
    assert action.frame_range[:] == (1, 60)


@pytest.mark.parametrize("keys", ["EVERY_FRAME", "FEW"])
def test_few_keys_and_every_frame_give_the_same_length(rig, keys):
    lock = api.hold(rig, "LeftHand", 50, 90)
    start = lock.empty.location.copy()
    key(lock.empty, "location", {50: start, 75: np.add(start, (-0.2, 0, 0))})
    api.bake([lock], keys=keys)
    assert length_of(rig) == (1, 75)
