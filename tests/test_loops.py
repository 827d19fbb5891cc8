"""Close Loop."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.motion import rotations

from .support.bodies import character
from .support.clips import load_clip
from .support.games import swaying_walk, trim, with_root
from .support.grounds import crouch, posed
from .support.poses import assert_same, file_state, poses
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
    Clip.played_by(rig.animation_data).retime(0.8, 0.2, Journal())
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
    api.clean_actions(rig, [rig.animation_data.action])
    points = heads(rig, ["toes.l", "foot.l"], range(51))
    assert np.abs(points[-1] - points[0]).max() < 1e-4 and spread(points[:, 0]) < 1e-3
