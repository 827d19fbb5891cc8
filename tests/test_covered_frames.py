"""Auto Lock goes beyond the scene's range only where that would leave a jump."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.blender.warping import warp_clip
from gh_ik_lock.motion.warp import Warp

from .support import rigs
from .support.poses import assert_same, poses
from .support.walks import heads, spread, walking, worst_slide

both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])


def longest_step(rig, frames):
    return np.linalg.norm(np.diff(heads(rig, ["Hips"], frames), axis=0), axis=-1).max()


@both_ways
def test_a_loop_from_frame_0_still_loops_in_a_scene_from_frame_1(bake):
    rig, _ = walking(travel=0, cycles=1)
    warp_clip(Clip.played_by(rig.animation_data), Warp.even(1, -1), Journal())
    bpy.context.scene.frame_end = 250
    bpy.ops.gh_ik_lock.auto_lock(bake=bake, floor="HEIGHT", floor_height=0.05)
    assert_same(*poses(rig, (0, 30))[:, None])
    assert heads(rig, ["Toe.L"], range(31))[:, 0, 2].min() > 0.045
    assert longest_step(rig, range(31)) < 0.01 and bpy.context.scene.frame_start == 1


@both_ways
@pytest.mark.parametrize("in_strip", [False, True])
def test_a_path_from_the_feet_goes_on_to_the_clips_end(in_strip, bake):
    rig, walk = walking(travel=0.7)
    if in_strip:
        rigs.push_down(rig)
    bpy.context.scene.frame_end = 50
    report = api.auto_lock(rig, path="FEET", bake=bake)
    assert report.frames == walk.frames and "1 to 91 were cleaned" in report.notes[-1]
    assert longest_step(rig, walk.frames) < 0.05 and worst_slide(rig, walk) < 1e-3
    assert set(report.locks) == set(api.locks(rig))
    assert all("." not in x.name.rpartition("_")[2] for x in report.locks)


@both_ways
def test_a_given_floor_takes_the_whole_clip_and_a_second_run_does_too(bake):
    rig, walk = walking()
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 20, 69
    hips, count = heads(rig, ["Hips"], walk.frames), len(api.auto_lock(rig, floor=0.2).locks)
    api.auto_lock(rig, floor=0.2, bake=bake)
    assert np.abs(heads(rig, ["Hips"], walk.frames) - hips - (0, 0, 0.2)).max() < 0.02
    assert len(api.locks(rig)) == count * (not bake)


def test_a_part_that_needs_no_jump_stays_a_part_also_with_a_given_floor():
    rig, _ = walking(travel=1.1)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 20, 69
    outside = [*range(1, 20), *range(70, 92)]
    before = poses(rig, outside)
    assert api.auto_lock(rig, floor=0.0).frames == range(20, 70)
    assert_same(poses(rig, outside), before)


def test_frames_that_are_given_are_kept_to():
    rig, _ = walking(travel=0.7)
    before = poses(rig, range(51, 92))
    report = api.auto_lock(rig, path="FEET", frames=(1, 50))
    assert_same(poses(rig, range(51, 92)), before)
    assert any("jumps" in each for each in report.warnings)


def test_posing_that_is_not_keyed_outlasts_both_tries():
    rig, walk = walking(travel=0.7)
    rigs.key(rig.pose.bones["Head"], "location", {1: (0, 0, 0)})
    bpy.context.scene.frame_end = 50
    bpy.context.view_layer.update()
    rig.pose.bones["Head"].location.x = 0.1
    api.auto_lock(rig, path="FEET", bake=True)
    assert rig.pose.bones["Head"].location.x == pytest.approx(0.1)
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[-1])[:, 0]) < 1e-3
