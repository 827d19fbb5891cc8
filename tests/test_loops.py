"""Close Loop."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip, evaluate, write_keys
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.blender.warping import warp_clip
from gh_ik_lock.motion import keys as key_tables
from gh_ik_lock.motion import rotations
from gh_ik_lock.motion.warp import Warp

from .support.actions import switch
from .support.bodies import character
from .support.clips import load_clip
from .support.games import move_hips, set_curves, swaying_walk, trim, with_root
from .support.grounds import change_keys, crouch, posed
from .support.poses import assert_same, curves_of, difference, file_state, keys_of, poses
from .support.skins import CM, leg_length
from .support.walks import LEGS, heads, spread, walking
from .test_root_motion import turned

JOINTS = ["Hips", "Hand.L", "Hand.R", *LEGS]


def two_laps(rig, frames, bones=JOINTS):
    """The joints as a game plays the clip twice: the second lap starts where the first ends."""
    matrices = poses(rig, frames, bones)
    points, lap = matrices[..., :3, 3], matrices[-1, 0] @ np.linalg.inv(matrices[0, 0])
    assert lap[2] == pytest.approx((0, 0, 1, 0), abs=1e-3), "it neither tips over nor rises"
    return points, rotations.transform(lap, points)


def seam(rig, frames, bones=JOINTS):
    """The gap, and the change of speed there as a share of the largest elsewhere."""
    first, second = two_laps(rig, frames, bones)
    kink = rotations.length(second[1] - second[0] - first[-1] + first[-2]).max()
    return np.abs(second[0] - first[-1]).max(), kink / rotations.length(
        np.diff(first, 2, axis=0)
    ).max()


@pytest.mark.parametrize("kind", ["travelling", "on the spot", "on a curve", "root", "object"])
def test_a_walk_cut_too_late_loops_with_its_foot_held_across_the_seam(kind):
    rig, _ = walking(travel=kind != "on the spot") if kind != "on a curve" else swaying_walk(1.5)
    frames = trim(rig, 63)
    if kind in ("root", "object"):
        api.extract_root_motion(with_root(rig) if kind == "root" else rig)
    assert bpy.ops.gh_ik_lock.close_loop() == {"FINISHED"}
    gap, kink = seam(rig, frames)
    assert gap < 2e-4 and kink < 0.5
    assert rig.animation_data.action.frame_range[:] == (1, 63)
    hips = heads(rig, ["Hips"], frames)[:, 0]
    assert (spread(hips) > 1.9) == (kind != "on the spot")
    if kind == "on the spot":
        api.extract_root_motion(rig)
    ball = np.concatenate(two_laps(rig, frames))[59:71, JOINTS.index("Toe.L")]
    assert spread(ball) < 0.002


def test_the_report_is_measured_before_and_after():
    rig, _ = walking(cycles=2)
    frames = trim(rig, 58)
    points = heads(rig, JOINTS, frames)
    gap = rotations.length(
        points[-1] - points[0] - (points[-1, 0] - points[0, 0]) * (1, 1, 0)
    ).max()
    report = api.close_loop(rig)
    assert report.gap_before == pytest.approx(gap, rel=0.01) and report.gap_after < 2e-4
    assert report.kink_after < report.kink_before / 2 and not report.warnings


def test_a_good_loop_is_left_as_it_is():
    rig, walk = walking(cycles=1)
    before = poses(rig, walk.frames)
    api.close_loop(rig)
    assert_same(poses(rig, walk.frames), before, distance=2e-3, degrees=0.5)


def test_a_clip_that_ends_between_two_frames_closes_there():
    rig, _ = walking(cycles=2, travel=0)
    trim(rig, 59)
    warp_clip(Clip.played_by(rig.animation_data), Warp.even(0.8, 0.2), Journal())
    api.close_loop(rig)
    assert rig.animation_data.action.frame_range[:] == pytest.approx((1, 47.4))
    assert not rig.animation_data.action.use_frame_range
    assert_same(*poses(rig, (1, 47.4))[:, None], distance=2e-4, degrees=0.05)


def test_live_locks_are_baked_into_the_loop():
    rig, _ = walking(cycles=2, travel=1.2)
    frames = trim(rig, 59)
    api.auto_lock(rig)
    assert "baked" in api.close_loop(rig).warnings[0] and not api.locks(rig)
    assert seam(rig, frames)[0] < 2e-4


def test_a_stride_of_real_capture_loops_once_its_calibration_pose_is_left_out():
    rig = load_clip("cmu_07_01_walk.fbx")
    state, action = file_state(), rig.animation_data.action
    with pytest.raises(api.IKLockError, match="manual frame range 2 to"):
        api.close_loop(rig)
    assert file_state() == state
    action.use_frame_range, action.frame_start, action.frame_end = True, 100, 230
    report = api.close_loop(rig)
    gap, kink = seam(rig, range(100, 231), rig.data.bones.keys())
    assert gap < 1e-3 * report.leg_length < report.gap_before and kink < 0.6


def test_closing_what_is_no_cycle_is_done_with_a_warning():
    def kneels(seconds):
        height, pitches = crouch(1.3 * seconds)
        return (0, 0, height), pitches

    report = api.close_loop(posed(31, kneels))
    assert report.gap_after < 2e-4 and any("no cycle" in each for each in report.warnings)


@pytest.mark.parametrize(("degrees", "last", "kept"), [(6, 61, 6), (14, 60, 13.8), (6, 60, 0)])
def test_a_gentle_curve_stays_and_a_drift_is_closed(degrees, last, kept):
    rig, _ = swaying_walk(np.radians(degrees), cycles=2)
    frames = trim(rig, last)
    api.close_loop(rig)
    assert turned(poses(rig, frames, ["Hips"])[:, 0]) == pytest.approx(kept, abs=0.3)
    assert seam(rig, frames)[0] < 2e-4


def test_cleaning_keeps_a_loop_closed_whose_foot_turns_out_and_back():
    bpy.context.scene.render.fps = 30
    rig = character("Knight.glb", "Cheer")
    before = heads(rig, ["toes.l", "foot.l"], range(51))
    api.clean_actions(rig, [rig.animation_data.action])
    points, cm = heads(rig, ["toes.l", "foot.l"], range(51)), CM * leg_length(rig)
    assert np.abs(points[-1] - points[0]).max() < 1e-4
    assert np.abs(points - before).max() < cm, "it turns on the spot, which is no slide"


def test_a_closed_loop_keeps_its_keys_even_if_it_slides():
    rig, _ = walking(cycles=1, travel=1.2)
    keys = keys_of(rig)
    assert "closed already" in api.close_loop(rig).summary and keys_of(rig) == keys


def bouncing(gap):
    """It lands on the seam, where its speed turns round. The last pose is a little off."""

    def pose(seconds):
        height, pitches = crouch(0.9 - 0.7 * np.sin(np.pi * seconds))
        return (0, 0, height + gap * seconds), pitches

    return posed(31, pose)


@pytest.mark.parametrize("gap", [0.002, 0.01])
def test_a_footfall_at_the_seam_stays_and_so_does_the_first_pose(gap):
    rig, frames = bouncing(gap), range(1, 32)
    before = poses(rig, frames)
    api.close_loop(rig)
    after = poses(rig, frames)
    assert difference(after, before)[0] < 1.5 * gap
    assert_same(after[[0, -1]], before[[0, 0]])


def test_a_gap_in_a_bone_without_children_is_closed():
    rig, walk = walking(cycles=1, travel=0)
    legs = poses(rig, walk.frames, LEGS)
    set_curves(rig, "Head", "rotation_quaternion", (1, 31), [(1, 0, 0, 0), (0.99, 0.14, 0, 0)])
    api.close_loop(rig)
    assert_same(*poses(rig, (1, 31))[:, None])
    assert_same(poses(rig, walk.frames, LEGS), legs)


def test_over_all_actions_the_cycles_are_closed_and_a_sit_down_is_only_cleaned():
    def sits(seconds):
        height, pitches = crouch(0.9 * seconds)
        return (0.05 * seconds, 0, height), pitches

    other = posed(31, sits)
    other.animation_data.action.name, other.animation_data.action.use_fake_user = "Sit", True
    bpy.data.objects.remove(other)
    rig, _ = walking(cycles=2)
    frames, rig.animation_data.action.use_fake_user = trim(rig, 59), True
    results = api.clean_actions(rig, loop=True)
    assert seam(rig, frames)[0] < 2e-4 and not results["Walk"].loop.is_left_open
    switch(rig, "Sit")
    hips, ball = heads(rig, ["Hips", "Toe.L"], range(1, 32)).swapaxes(0, 1)
    assert hips[0, 2] - hips[-1, 2] == pytest.approx(0.325, abs=0.01) and spread(ball) < 0.002
    assert "Left open" in results["Sit"].summary and "no cycle" in results["Sit"].warnings[0]


def test_over_all_actions_a_clip_with_a_cut_is_cleaned_and_left_open():
    rig, walk = walking(cycles=2, travel=1.2)
    move_hips(rig, walk.frames, np.outer(np.array(walk.frames) == 1, (0.5, 0, 0)))
    trim(rig, 59)
    (report,) = api.clean_actions(rig, loop=True).values()
    assert report.loop.is_left_open and "range 2 to 59" in report.loop.warnings[0]
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[1])[:, 0]) < 1e-3


def overlapping_cycle(delay, travel):
    """24 frames that repeat, with the left arm's keys this many frames late."""
    rig, _ = walking(fps=24, cycles=1, travel=travel)
    swing = [(1, 0, 0, 0), (0.9, 0.44, 0, 0), (1, 0, 0, 0)]
    set_curves(rig, "Forearm.L", "rotation_quaternion", np.array([1, 13, 25]) + delay, swing)
    for (path, _), curve in curves_of(rig).items():
        cycles = curve.modifiers.new("CYCLES")
        cycles.mode_before = cycles.mode_after = "REPEAT_OFFSET" if "location" in path else "REPEAT"
    return rig


def assert_repeats(rig):
    first, second, third = poses(rig, np.arange(1, 73)).reshape(3, 24, -1, 4, 4)
    for earlier, later in ((first, second), (second, third)):
        lap = later[0, 0] @ np.linalg.inv(earlier[0, 0])
        assert_same(later, lap @ earlier)


@pytest.mark.parametrize("delay", [3, -3])
@pytest.mark.parametrize("travel", [0, 1.3])
@pytest.mark.parametrize("job", ["clean", "clean and close", "close", "extract"])
def test_a_cycle_with_a_late_arm_keeps_its_period(job, travel, delay):
    rig = overlapping_cycle(delay, travel)
    if "close" in job:
        change_keys(rig, '"Thigh.L"].rotation_quaternion', lambda _, x: np.r_[x[:-1], x[-2]])
    arm = {name: keys for name, keys in keys_of(rig).items() if "Forearm.L" in name[0]}
    if job == "extract":
        api.extract_root_motion(with_root(rig))
    elif job == "close":
        assert api.close_loop(rig).gap_before > 0.005
    else:
        (report,) = api.clean_actions(rig, loop="close" in job).values()
        assert report.frames == range(1, 26) and report.slide_after < 1e-3
    assert_repeats(rig)
    assert arm.items() <= keys_of(rig).items() and not rig.animation_data.action.use_frame_range


@pytest.mark.parametrize("has_range", [False, True])
def test_a_late_leg_and_hips_without_keys_still_repeat_once_they_are_cleaned(has_range):
    rig = overlapping_cycle(0, 0)
    clip = Clip.played_by(rig.animation_data)
    for (path, _), curve in curves_of(rig).items():
        if "Shin.L" in path:
            write_keys(curve, key_tables.new(np.arange(4, 29), evaluate(curve, np.arange(4, 29))))
        elif "Toe" in path or "Hips" in path:
            clip.remove(curve)
    if has_range:
        clip.fix_span(1, 25, Journal())
    before = heads(rig, ["Hips"], [1])
    api.clean_actions(rig, floor=0.1)
    assert np.abs(heads(rig, ["Hips"], [1]) - before).max() > 0.02
    assert_repeats(rig)


def test_a_late_curve_with_a_seam_of_its_own_is_named():
    rig = overlapping_cycle(3, 0)
    change_keys(rig, '"Forearm.L"].rotation_quaternion', lambda _, x: np.r_[x[:-1], x[-2]])
    assert "Forearm.L" in api.close_loop(rig).warnings[0]
