"""A clip's locks hold wherever the NLA plays it."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.journal import Journal

from .support.actions import press_push_down
from .support.poses import assert_same, file_state, look_unchanged, poses, save_and_reopen
from .support.rigs import humanoid
from .support.walks import walking

LAP = np.arange(1, 50)


def locked_and_pushed_down():
    rig = humanoid()
    lock = api.hold(rig, "LeftFoot", 10, 30)
    lock.empty.location.z += 0.1
    api.hold(rig, "RightHand", 35, 70).empty.location.x += 0.1
    look = poses(rig, LAP)
    return rig, press_push_down(rig), look


def lap_length(strip):
    return strip.action_frame_end - strip.action_frame_start


def seen(rig, frames):
    bpy.context.view_layer.update()
    return poses(rig, frames)


def test_each_repeat_has_the_locks_live_saved_baked_and_unbaked(tmp_path):
    rig, strip, look = locked_and_pushed_down()
    strip.repeat, length = 3, lap_length(strip)
    for lap in range(3):
        assert_same(seen(rig, LAP + lap * length), look)
    assert len(api.locks(rig)) == 2
    frames = range(-5, 200, 2)
    everywhere = poses(rig, frames)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Hero"]
    assert_same(seen(rig, frames), everywhere)
    with look_unchanged(rig, frames):
        api.bake_all(rig, reversible=True)
    assert not any(bone.constraints for bone in rig.pose.bones)
    with look_unchanged(rig, frames):
        assert len(api.unbake(rig)) == 2


def test_an_edit_to_a_lock_shows_on_every_lap():
    rig, strip, _ = locked_and_pushed_down()
    strip.repeat = 2
    api.locks(rig)[0].empty.location.y -= 0.05
    assert_same(seen(rig, LAP + lap_length(strip)), seen(rig, LAP))


def test_a_second_strip_and_a_reversed_one_have_them_too():
    rig, strip, look = locked_and_pushed_down()
    placed = next(each for each in nla.placed_strips(rig) if each.strip == strip)
    again = placed.track.strips.new("Again", 101, strip.action)
    assert_same(seen(rig, LAP + 100), look)
    again.use_reverse = True
    assert_same(seen(rig, again.frame_end + 1 - LAP), look)
    assert_same(seen(rig, LAP), look)
    with look_unchanged(rig, range(0, 180, 3)):
        api.bake_all(rig)


def test_nothing_of_the_other_laps_is_left():
    rig, strip, _ = locked_and_pushed_down()
    before = len(bpy.data.objects), len(nla.tracks(rig))
    for repeat in (2, 1):
        strip.repeat = repeat
        bpy.context.view_layer.update()
    assert (len(bpy.data.objects), len(nla.tracks(rig))) == before
    strip.repeat = 2
    api.remove_all(rig)
    assert bpy.data.objects.keys() == ["Hero"]
    assert list(file_state()["actions"]) == [strip.action.name]


@pytest.mark.parametrize("travel", [0.8, 1.25])
@pytest.mark.parametrize("later_strip", [False, True])
def test_the_poses_that_a_strip_holds_are_the_same_live_and_baked(travel, later_strip):
    rig, _ = walking(travel=travel)
    api.auto_lock(rig)
    strip = press_push_down(rig)
    end = int(strip.frame_end)
    if later_strip:
        other = strip.action.copy()
        del other["gh_ik_lock_locks"]
        nla.add_track(rig, "Later", Journal()).strips.new("Later", end + 20, other)
    frames = [-500, *range(-12, 14), *range(end - 8, end + 40), 3 * end, 5000]
    bpy.context.view_layer.update()
    with look_unchanged(rig, frames):
        api.bake_all(rig, reversible=True)
    with look_unchanged(rig, frames):
        api.unbake(rig)


def test_a_lap_that_ends_between_two_frames_repeats_exactly():
    rig, _ = walking(travel=0.8, cycles=1)
    api.auto_lock(rig)
    strip = press_push_down(rig)
    strip.action_frame_end, strip.repeat = 30.4, 2
    first = np.arange(2, 30)
    assert_same(seen(rig, first + lap_length(strip)), seen(rig, first))


@pytest.mark.parametrize("keys", ["EVERY_FRAME", "FEW"])
def test_a_lock_over_the_seam_bakes(keys):
    rig = humanoid()
    api.hold(rig, "LeftFoot", 1, 60)
    press_push_down(rig).repeat = 2
    look = seen(rig, range(1, 125))
    api.bake_all(rig, keys=keys)
    assert_same(poses(rig, range(1, 125)), look, *((0.0005, 0.5) if keys == "FEW" else ()))


@pytest.mark.parametrize(("repeat", "last"), [(1, 31), (2, 31), (1, 30.4), (2, 30.4)])
def test_a_strip_holds_the_ends_that_auto_lock_has_mended(repeat, last):
    rig, _ = walking(travel=0.8, cycles=1)
    api.auto_lock(rig)
    ends = poses(rig, [1, last])
    strip = press_push_down(rig)
    strip.action_frame_end, strip.repeat = last, repeat
    beyond = [-300, 0, 70, 900]
    assert_same(seen(rig, beyond), ends[[0, 0, 1, 1]])
    with look_unchanged(rig, [*range(-3, 70), *beyond]):
        api.bake_all(rig)
    assert repeat > 1 or len(nla.tracks(rig)) == 1


def test_a_hold_over_both_ends_lets_go_after_the_bake_too():
    rig = humanoid()
    api.hold(rig, "LeftFoot", -5, 70).empty.location.z += 0.1
    press_push_down(rig)
    with look_unchanged(rig, [-500, *range(-12, 80), 5000]):
        api.bake_all(rig)
