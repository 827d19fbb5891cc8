"""A hold over a Cycles modifier happens once, however long the scene gets."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.bake import repeats

from .support.poses import assert_same, curves_of, file_state, keys_of, poses, save_and_reopen
from .support.rigs import key
from .test_clip_length import assert_plays, exported, hand_path, rig  # noqa: F401

ARM = ["LeftArm", "LeftForeArm", "LeftHand"]


@pytest.fixture
def waving(rig):  # noqa: F811
    """A cycle of 24 frames, in which the left forearm has no keys."""
    bpy.data.actions.remove(rig.animation_data.action)
    bones = rig.pose.bones
    key(bones["Hips"], "location", {1: (0, 0, 0), 13: (0.04, -0.03, 0), 25: (0, 0, 0)})
    turns = {1: (1, 0, 0, 0), 9: (0.99, 0.1, 0, 0.1), 25: (1, 0, 0, 0)}
    key(bones["LeftArm"], "rotation_quaternion", turns)
    for curve in curves_of(rig).values():
        curve.modifiers.new("CYCLES")
    bpy.context.scene.frame_end = 60
    return rig


def hold(owner, first=30, last=40):
    lock = api.hold(owner, "LeftHand", first, last)
    lock.empty.location.x -= 0.15
    return lock


def look_in_scene(owner, first, last):
    bpy.context.scene.frame_end = last
    return poses(owner, np.linspace(first, last, 400).round().tolist(), ARM)


@pytest.mark.parametrize("keys", ["EVERY_FRAME", "FEW"])
@pytest.mark.parametrize("mode", ["REPEAT", "REPEAT_OFFSET", "MIRROR"])
def test_the_hold_happens_once_in_a_longer_scene(waving, mode, keys):
    for curve in curves_of(waving).values():
        curve.modifiers[0].mode_before = curve.modifiers[0].mode_after = mode
    lock = hold(waving)
    near, far = look_in_scene(waving, -200, 199), look_in_scene(waving, -900, 5000)
    bpy.context.scene.frame_end = 60
    api.bake([lock], keys=keys)
    limits = (1e-3, 0.3) if keys == "FEW" else ()
    assert_same(look_in_scene(waving, -200, 199), near, *limits)
    assert_same(look_in_scene(waving, -900, 5000), far, *limits)
    assert_same(poses(waving, range(2050, 2200), ARM), poses(waving, range(130, 280), ARM))


def test_a_cycle_that_travels_or_jumps_goes_on_doing_so(waving):
    key(waving.pose.bones["Hips"], "location", {25: (0, 0, 0.3)})
    key(waving.pose.bones["LeftArm"], "rotation_quaternion", {25: (0.99, 0, 0.1, 0)})
    for (path, _), curve in curves_of(waving).items():
        curve.modifiers[0].mode_after = "REPEAT_OFFSET" if "location" in path else "REPEAT"
    locks = [hold(waving, 30, 33), api.hold(waving, "Hips", 50, 52)]
    look = look_in_scene(waving, -100, 3000)
    bpy.context.scene.frame_end = 60
    api.bake(locks)
    assert_same(look_in_scene(waving, -100, 3000), look)


def test_it_does_not_return_in_a_preview_range_long_before_the_start(waving):
    lock, frames, scene = hold(waving), range(-2200, -1950), bpy.context.scene
    look = poses(waving, frames, ARM)
    api.bake([lock])
    scene.use_preview_range, scene.frame_preview_start = True, frames[0]
    assert_same(poses(waving, frames, ARM), look)


def test_a_counted_cycle_still_ends(waving):
    for curve in curves_of(waving).values():
        curve.modifiers[0].cycles_before = curve.modifiers[0].cycles_after = 3
    lock = hold(waving)
    look = look_in_scene(waving, -150, 249)
    api.bake([lock])
    assert_same(look_in_scene(waving, -150, 249), look)


def test_a_second_hold_after_reopening_in_a_longer_scene(waving, tmp_path):
    api.bake([hold(waving)])
    save_and_reopen(tmp_path)
    again = bpy.data.objects["Hero"]
    bpy.context.scene.frame_end = 2500
    lock = hold(again, 2400, 2410)
    frames = [*range(20, 50), *range(2040, 2130), *range(2390, 2420)]
    look = poses(again, frames, ARM)
    api.bake([lock])
    assert_same(poses(again, frames, ARM), look)
    assert_same(poses(again, range(2040, 2130), ARM), poses(again, range(120, 210), ARM))


def test_unbake_brings_the_cycle_back_after_the_scene_has_grown(waving):
    before, lock = keys_of(waving), hold(waving)
    look = look_in_scene(waving, -100, 4000)
    bpy.context.scene.frame_end = 60
    api.bake([lock], reversible=True)
    look_in_scene(waving, -100, 4000)
    api.unbake(waving)
    assert keys_of(waving) == before and not waving.animation_data.action.use_frame_range
    assert_same(look_in_scene(waving, -100, 4000), look)


def test_a_widened_range_exports_the_hold_on_a_later_lap(waving, tmp_path):
    lock = hold(waving)
    look = hand_path(waving, 1, 49)
    api.bake([lock])
    waving.animation_data.action.frame_end = 49
    assert_plays(exported(tmp_path, "glb", waving, "LeftHand"), look)


def test_a_scene_that_is_far_too_long_adds_only_so_many_keys(waving, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_KEYS", 2000)
    api.bake([hold(waving)])
    look_in_scene(waving, 1, 1_000_000)
    assert 1900 < max(map(len, keys_of(waving).values())) <= 2000


def test_a_refused_bake_leaves_the_cycle(waving):
    lock = hold(waving)
    waving.pose.bones["LeftHand"].driver_add("rotation_quaternion", 1)
    before = file_state()
    with pytest.raises(api.IKLockError):
        api.bake([lock])
    assert file_state() == before
    assert {curve.modifiers[0].name for curve in curves_of(waving).values()} <= {"Cycles", ""}


@pytest.mark.parametrize("ending", ["glb", "fbx"])
@pytest.mark.parametrize("is_baked", [False, True])
@pytest.mark.parametrize("held", [(10, 15), (30, 40)])
def test_an_export_is_one_lap(waving, tmp_path, ending, is_baked, held):
    lock = hold(waving, *held)
    look = hand_path(waving, 1, 25)
    if is_baked:
        assert ("another lap" in " ".join(api.bake([lock]))) == (held[0] > 25)
    assert_plays(exported(tmp_path, ending, waving, "LeftHand"), look)
