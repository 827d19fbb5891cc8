"""The body's path from the feet."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api
from gh_ik_lock.errors import IKLockError
from tools import walker

from .support import rigs
from .support.clips import load_clip
from .support.grounds import BALLS, change_keys, crouch, posed, stairs, terrain
from .support.poses import assert_same, file_state, poses
from .support.walks import heads, scene_frames, spread, walking, worst_slide
from .test_auto_lock_rigs import play

MILLIMETRE = 1e-3
both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])


def fix_the_hips(rig):
    change_keys(rig, '"Hips"].location', lambda _, values: 0 * values + values[0])


@both_ways
@pytest.mark.parametrize(
    "travel", [0.6, 1.4, 0, None], ids=["short", "long", "on the spot", "fixed"]
)
def test_a_walk_gets_its_true_path_back(travel, bake):
    truth = heads(walking()[0], ["Hips"])[:, 0]
    rig, walk = walking(travel=travel or 0)
    if travel is None:
        fix_the_hips(rig)
    start = heads(rig, ["Hips"], [1])[0, 0]

    report = api.auto_lock(rig, path="FEET", bake=bake)

    hips = heads(rig, ["Hips"])[:, 0]
    assert hips[0, :2] == pytest.approx(start[:2], abs=MILLIMETRE)
    assert np.abs(hips - truth - (hips - truth)[0]).max() < 0.04
    assert worst_slide(rig, walk) < MILLIMETRE and not report.warnings
    assert report.path_change > 1 and not report.ground_speed


@both_ways
def test_in_a_squat_with_fixed_hips_the_feet_stay_down_and_the_hips_sink(bake):
    def angle(seconds):
        return 0.1 + 0.8 * np.sin(np.pi * seconds / 3) ** 2

    rig = posed(91, lambda seconds: ((0, 0, crouch(0.1)[0]), crouch(angle(seconds))[1]))
    assert np.ptp(heads(rig, BALLS)[..., 2]) > 0.3
    api.auto_lock(rig, path="FEET", bake=bake)
    assert np.abs(heads(rig, BALLS)[..., 2]).max() < 2 * MILLIMETRE
    true_height = [crouch(angle(frame / 30))[0] for frame in range(91)]
    assert heads(rig, ["Hips"])[:, 0, 2] == pytest.approx(true_height, abs=0.01)


@pytest.mark.parametrize("fps", [30, 120])
def test_a_jump_with_fixed_hips_flies_as_gravity_has_it(fps):
    leaving, flight, low, high = 1.0, 0.5, 0.62, 0.92
    speed = 9.81 * flight / 2
    push = 2 * (high - low) / speed

    def pose(seconds):
        grounded = max(leaving - seconds, seconds - leaving - flight, 0)
        height = low + (high - low) * max(1 - grounded / push, 0) ** 2
        return (0, 0, low), crouch(np.arccos((height - walker.ANKLE_HEIGHT) / 0.86))[1]

    rig = posed(round(2.4 * fps), pose, fps)
    api.auto_lock(rig, path="FEET")
    hips, balls = heads(rig, ["Hips"])[:, 0, 2], heads(rig, BALLS)[:, 0, 2]
    rows = np.arange(round((leaving + 0.07) * fps), round((leaving + flight - 0.07) * fps))
    assert 2 * np.polyfit(rows / fps, hips[rows], 2)[0] == pytest.approx(-9.81, rel=0.12)
    assert balls.max() - balls[0] == pytest.approx(speed**2 / 2 / 9.81, rel=0.25)
    assert balls[-1] == pytest.approx(balls[0], abs=MILLIMETRE)


@pytest.mark.parametrize(
    ("travel", "is_off"), [(1.0, False), (1.05, False), (1.3, True), (0, False)]
)
def test_with_the_path_kept_the_report_says_when_the_feet_would_do_better(travel, is_off):
    report = api.auto_lock(walking(travel=travel)[0], bake=True)
    assert bool(report.advice) == ("path from the feet" in report.summary) == is_off


def test_the_advice_on_a_generated_walk_is_good():
    rig = load_clip("generated_walk.bvh")
    play(rig)
    kept = api.auto_lock(rig)
    assert 'path="FEET"' in kept.advice
    rebuilt = api.auto_lock(rig, path="FEET")
    assert not rebuilt.advice and not rebuilt.frames_out_of_reach
    assert rebuilt.slide_after < 0.002 * rebuilt.leg_length and rebuilt.unheld_share < 0.1


@pytest.mark.parametrize(("name", "action"), [("robot.blend", "Walking"), ("robot.glb", "Walking")])
def test_controls_and_free_feet_travel_with_the_body(name, action):
    rig = load_clip(name)
    play(rig, action)
    bones = [bone.name for bone in rig.pose.bones]
    before = heads(rig, bones)
    report = api.auto_lock(rig, path="FEET")
    look = heads(rig, bones)
    travel = (look - before)[-1, :, :2]
    assert np.linalg.norm(travel[0]) > report.leg_length
    assert np.abs(travel - travel[0]).max() < 0.2 * report.leg_length
    api.auto_lock(rig, path="FEET", bake=True)
    assert not api.locks(rig)
    assert np.abs(heads(rig, bones) - look).max() < 2 * MILLIMETRE


def test_rigify_comes_to_a_given_floor_whole_and_bends_its_toes():
    rig = rigs.generate_rigify()
    bpy.context.scene.frame_end = 24
    heel = rig.pose.bones["foot_ik.L"]
    heel.rotation_mode = "XYZ"
    rigs.key(rig.pose.bones["torso"], "location", {1: (0, 0, -0.1), 24: (0, 0, -0.15)})
    rigs.key(heel, "rotation_euler", {1: (0, 0, 0), 12: (0, 0, 0), 24: (0.6, 0, 0)})
    bones = ["DEF-hand.L", "DEF-hand.R", "DEF-toe.R", "DEF-spine.006"]
    before = heads(rig, bones)
    api.auto_lock(rig, floor=0.5)
    look = poses(rig, scene_frames(), [*bones, "DEF-toe.L"])
    assert np.abs(look[:, :-1, :3, 3] - before - (0, 0, 0.5)).max() < 0.05
    tip = look[:, -1] @ (0, rig.data.bones["DEF-toe.L"].length, 0, 1)
    assert tip[:, 2].min() > 0.5 - 4 * MILLIMETRE
    api.auto_lock(rig, floor=0.5, bake=True)
    assert_same(poses(rig, scene_frames(), [*bones, "DEF-toe.L"]), look, MILLIMETRE, 0.1)


def test_a_range_that_ends_inside_the_clip_warns_of_the_jump():
    rig, _ = walking(travel=1.3)
    before = poses(rig, range(1, 21))
    report = api.auto_lock(rig, path="FEET", frames=(20, 70))
    assert "jumps by" in report.warnings[0] and "frame 70" in report.warnings[0]
    assert_same(poses(rig, range(1, 21)), before)


def test_a_body_that_cannot_move_is_refused_and_the_way_out_works():
    rig, _ = walking(travel=0)
    rig.pose.bones["Hips"].lock_location = True, True, True
    before = file_state()
    with pytest.raises(IKLockError, match="location of 'Hips' is locked"):
        api.auto_lock(rig, path="FEET")
    with pytest.raises(IKLockError, match="The path is 'ROOT'"):
        api.auto_lock(rig, path="ROOT")
    assert file_state() == before
    rig.pose.bones["Hips"].lock_location = False, False, False
    api.auto_lock(rig, path="FEET")
    assert spread(heads(rig, ["Hips"])[:, 0]) > 3


def test_a_long_walk_with_fixed_hips_does_not_climb():
    rig, _ = walking(travel=0, cycles=12)
    fix_the_hips(rig)
    # A tracker that leans the body has each foot land lower than the one before leaves.
    rigs.key(rig, "rotation_euler", {1: (0.03, 0, 0), 361: (0.05, 0, 0)})
    api.auto_lock(rig, path="FEET", bake=True)
    assert np.ptp(heads(rig, BALLS)[..., 2].min(axis=1)) < 0.03


def test_a_free_foot_without_a_parent_is_carried_on_every_frame():
    rig, walk = walking(travel=0, cycles=2)
    feet = {bone: poses(rig, scene_frames(), [bone])[:, 0] for bone in ("Foot.L", "Foot.R")}
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in feet:
        rig.data.edit_bones[bone].parent = None
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone, matrices in feet.items():
        own = [rig.data.bones[bone].matrix_local.inverted() @ Matrix(x) for x in matrices]
        for prop, part in (("location", 0), ("rotation_quaternion", 1)):
            values = {frame: x.decompose()[part] for frame, x in enumerate(own, 1)}
            rigs.key(rig.pose.bones[bone], prop, values)
    before = heads(rig, ["Foot.L", "Foot.R"]) - heads(rig, ["Hips"])
    api.auto_lock(rig, path="FEET")
    assert np.abs(heads(rig, ["Foot.L", "Foot.R"]) - heads(rig, ["Hips"]) - before).max() < 0.02
    assert worst_slide(rig, walk) < MILLIMETRE


@pytest.mark.parametrize("path", ["KEEP", "FEET"])
def test_stairs_that_are_in_the_clip_stay(path):
    rig, walk = walking()
    api.auto_lock(rig, floor=terrain(stairs(0.12, 0.55, start=0.87)), bake=True)
    before = heads(rig, ["Hips"])
    rigs.key(rig, "location", {frame: (0, -0.003 * frame, 0) for frame in walk.frames})
    report = api.auto_lock(rig, path=path)
    assert len(report.contacts) == 7 and worst_slide(rig, walk) < MILLIMETRE
    assert np.abs(heads(rig, ["Hips"]) - before)[..., 2].max() < 0.015
    levels = [heads(rig, ["Toe.L"], stance[2:3])[0, 0, 2] for stance in walk.stances("L")]
    assert levels == pytest.approx([0, 0.24, 0.48, 0.72], abs=0.005)
