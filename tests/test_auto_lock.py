"""Auto Lock Contacts on walks whose contacts are known."""

from math import radians

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.errors import IKLockError
from gh_ik_lock.workflows.cleanup import auto_lock
from tools import walker

from .support import rigs
from .support.grounds import sole
from .support.poses import (
    assert_same,
    difference,
    file_state,
    go_to,
    keys_of,
    poses,
    save_and_reopen,
)
from .support.walks import (
    LEGS,
    fastest_knee,
    first_rig,
    heads,
    scene_frames,
    spread,
    walking,
    worst_slide,
)

MILLIMETRE = 1e-3
both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])


@both_ways
@pytest.mark.parametrize("travel", [0.8, 1.25])
def test_a_wrong_stride_is_held_without_a_knee_pop(travel, bake):
    rig, walk = walking(travel=travel)
    before = heads(rig)
    assert worst_slide(rig, walk) > 0.1

    assert bpy.ops.gh_ik_lock.auto_lock(bake=bake) == {"FINISHED"}

    after = heads(rig)
    assert worst_slide(rig, walk) < MILLIMETRE
    assert fastest_knee(after) < 1.25 * fastest_knee(before) + 1
    assert np.abs(after - before)[:, ::4, :2].max() < 1e-5, "the hips keep their path"
    lengths = [np.linalg.norm(np.diff(p[:, :4], axis=1), axis=2) for p in (before, after)]
    assert np.abs(lengths[1] - lengths[0])[:, :2].max() < 1e-5
    # Blender blends two close rotations along a chord, which shrinks a foot by up to 1 in 10,000.
    assert np.abs(lengths[1] / lengths[0] - 1)[:, 2].max() < (1e-5 if bake else 1.1e-4)
    assert bool(api.locks(rig)) != bake


def test_each_contact_is_one_lock_that_is_fully_on_for_just_that_contact():
    rig, walk = walking(travel=1.15)
    report = auto_lock(rig)
    assert set(report.locks) == set(api.locks(rig))
    # A toe that stays down under a lifting heel has a lock besides.
    feet = [lock for lock in report.locks if not lock.bone.startswith("Toe")]
    assert len(feet) == len(report.contacts) == 7
    for limb, side in zip(report.limbs, walker.SIDES, strict=True):
        strips = [lock.strips[0].strip for lock in report.locks if lock.bone == f"Foot.{side}"]
        held = [(s.frame_start + s.blend_in, s.frame_end - s.blend_out) for s in strips]
        found = [(contact.first, contact.last) for contact in limb.contacts]
        assert found == [(stance[0], stance[-1]) for stance in walk.stances(side, start=0)]
        # A strip cannot blend where the clip starts or ends with the foot still shifted.
        assert np.ravel(held)[1:-1].tolist() == np.ravel(found)[1:-1].tolist()


def test_the_report_gives_the_slide_that_is_there():
    rig, _ = walking(travel=1.2)
    before = sole(rig)
    report = auto_lock(rig, bake=True)
    for points, reported in ((before, report.slide_before), (sole(rig), report.slide_after)):
        # A step lands on the heel, and the ball takes over on the next frame.
        heel, ball = np.diff(points[:, :, :2, :2], axis=0).transpose(2, 1, 0, 3)
        slides = [
            np.linalg.norm(heel[side, x.first - 1] + ball[side, x.first : x.last - 1].sum(axis=0))
            for side, limb in enumerate(report.limbs)
            for x in limb.contacts
        ]
        assert reported == pytest.approx(np.mean(slides), abs=2 * MILLIMETRE)
    assert "7 contacts" in report.summary


@pytest.mark.parametrize("travel", [0.8, 1.45])
def test_the_direct_bake_looks_like_the_live_locks_and_like_their_bake(travel):
    live, _ = walking(travel=travel, cycles=2)
    direct, _ = walking(travel=travel, cycles=2)
    report = auto_lock(live)
    auto_lock(direct, bake=True)
    look = poses(live, scene_frames())
    assert_same(poses(direct, scene_frames()), look, distance=0.2 * MILLIMETRE, degrees=0.05)
    api.bake(report.locks)
    assert_same(poses(live, scene_frames()), look)


def test_a_bake_keys_the_legs_alone_and_keeps_the_actions_length():
    rig, _ = walking(travel=0.85)
    action, before = rig.animation_data.action, keys_of(rig)
    auto_lock(rig, bake=True)
    after = keys_of(rig)
    changed = {path for path, index in after if after[path, index] != before.get((path, index))}
    bones = [name for name in LEGS if not name.startswith("Toe")]
    assert changed <= {f'pose.bones["{name}"].rotation_quaternion' for name in bones}
    assert rig.animation_data.action == action and tuple(action.frame_range) == (1, 91)
    assert len(bpy.data.objects) == len(bpy.data.actions) == 1


@pytest.mark.parametrize("fps", [24, 120])
def test_the_foot_still_rolls_from_heel_to_ball(fps):
    rig, walk = walking(travel=0.8, fps=fps, cycles=2)
    before = poses(rig, walk.frames, ["Foot.L"])[:, 0]
    auto_lock(rig, bake=True)
    after = poses(rig, walk.frames, ["Foot.L"])[:, 0]
    roll = np.degrees(walker.LEAVING_PITCH - walker.LANDING_PITCH)
    assert difference(after, before)[1] < 0.05 * roll
    heel_at_rest = (0.1, 0, 0, 1)
    heel = (after @ np.linalg.inv(rig.data.bones["Foot.L"].matrix_local) @ heel_at_rest)[:, :3]
    for stance in walk.stances("L", start=0, end=walker.HEEL_OFF):
        assert spread(heel[np.array(stance) - 1]) < 6 * MILLIMETRE
        assert np.abs(heel[np.array(stance) - 1, 2]).max() < 3 * MILLIMETRE


def test_a_walk_that_does_not_slide_is_left_as_it_is():
    rig, _ = walking()
    before = poses(rig, scene_frames())
    auto_lock(rig, bake=True)
    assert_same(poses(rig, scene_frames()), before, distance=6 * MILLIMETRE, degrees=2)


def test_the_heel_lifts_before_the_hips_drop_and_a_miss_is_reported():
    drops = {}
    for lift in (0.0, radians(25)):
        rig, _ = walking(travel=1.4, cycles=2)
        before = heads(rig, ["Hips"])
        report = auto_lock(rig, bake=True, max_heel_lift=lift)
        drops[lift] = (before - heads(rig, ["Hips"]))[:, 0, 2].max()
        assert drops[lift] == pytest.approx(report.hip_drop, abs=1e-4)
    assert drops[radians(25)] < 0.7 * drops[0.0]

    rig, _ = walking(travel=1.6, cycles=2)
    report = auto_lock(rig, max_heel_lift=0, max_hip_drop=0)
    assert report.frames_out_of_reach and "out of reach" in report.warnings[0]
    assert {lock.bone for lock in report.locks} == {"Foot.L", "Foot.R"}


@both_ways
@pytest.mark.parametrize(("scale", "tilt"), [(0.01, 0), (100, 0), (1, 90), (-1, 180)])
def test_any_unit_and_up_axis_gives_the_same_result(scale, tilt, bake):
    plain, _ = walking(travel=1.4, cycles=2)
    other, _ = walking(travel=1.4, cycles=2)
    other.scale, other.rotation_euler.x = (scale,) * 3, radians(tilt)
    for rig in (plain, other):
        auto_lock(rig, bake=bake)
    unscaled = np.linalg.inv(other.matrix_world) @ poses(other, scene_frames(), LEGS)
    assert_same(unscaled, poses(plain, scene_frames(), LEGS), distance=MILLIMETRE, degrees=0.2)


@both_ways
def test_a_cycle_on_the_spot_stays_there_and_loops_at_one_ground_speed(bake):
    rig, walk = walking(travel=0, cycles=1)
    # An uneven pace under the planted feet.
    rigs.key(rig, "location", {1: (0, 0, 0), 8: (0.01, 0.03, 0), 22: (0, -0.02, 0), 31: (0, 0, 0)})
    before = heads(rig, ["Hips"])
    report = auto_lock(rig, bake=bake)

    assert report.ground_speed == pytest.approx(walker.STRIDE, rel=0.05)
    assert np.abs(heads(rig, ["Hips"]) - before)[..., :2].max() < 1e-5
    assert_same(*poses(rig, [1, 31]))
    balls = heads(rig, ["Toe.L", "Toe.R"])
    steps = np.concatenate(
        [
            np.diff(balls[np.array(stance) - 1, column], axis=0)
            for column, side in enumerate(walker.SIDES)
            for stance in walk.stances(side)
        ]
    )
    assert spread(steps) < 0.2 * MILLIMETRE
    assert np.linalg.norm(steps[0]) * walk.fps == pytest.approx(report.ground_speed, rel=0.01)


@both_ways
def test_a_scene_that_outlasts_the_action_holds_the_last_pose(bake):
    rig, walk = walking(travel=1.2, cycles=2)
    bpy.context.scene.frame_end = 120
    report = auto_lock(rig, bake=bake)
    assert len(report.contacts) == 5 and worst_slide(rig, walk) < MILLIMETRE
    assert_same(*poses(rig, [61, 62]))
    assert_same(*poses(rig, [61, 120]))
    assert tuple(rig.animation_data.action.frame_range) == (1, 61)


@both_ways
def test_nothing_changes_outside_the_scenes_range_and_its_ends_do_not_jump(bake):
    rig, _ = walking(travel=1.2)
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 20, 69
    outside = [*range(1, 21), *range(69, 92)]
    before = poses(rig, outside)
    assert auto_lock(rig, bake=bake).slide_after < MILLIMETRE
    assert_same(poses(rig, outside), before)


@both_ways
def test_motion_in_an_nla_strip_is_cleaned(bake):
    rig, walk = walking(travel=1.2, cycles=2)
    rigs.push_down(rig)
    auto_lock(rig, bake=bake)
    assert worst_slide(rig, walk) < MILLIMETRE


def test_a_second_run_replaces_the_first_even_after_reopening(tmp_path):
    rig, _ = walking(travel=1.4, cycles=2)
    names = sorted(lock.name for lock in auto_lock(rig).locks)
    look, count = poses(rig, scene_frames()), len(bpy.data.objects)
    save_and_reopen(tmp_path)
    rig = first_rig()
    auto_lock(rig)
    assert sorted(lock.name for lock in api.locks(rig)) == names
    assert len(bpy.data.objects) == count
    assert_same(poses(rig, scene_frames()), look)
    auto_lock(rig, bake=True)
    assert len(bpy.data.objects) == len(bpy.data.actions) == 1


@both_ways
def test_a_lock_made_by_hand_keeps_its_contact(bake):
    rig, walk = walking(travel=1.2)
    own = api.lock(rig, "Foot.L", frame=28, length=10)
    frames = range(25, 44)
    look = poses(rig, frames, LEGS[:4])
    auto_lock(rig)
    report = auto_lock(rig, bake=bake)
    assert own in api.locks(rig) and len(report.contacts) == 6 and "by hand" in report.notes[0]
    assert_same(poses(rig, frames, LEGS[:4]), look)
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[2])[:, 0]) < MILLIMETRE


def test_an_automatic_lock_can_be_moved_by_its_empty():
    rig, _ = walking(travel=0.9)
    lock = [each for each in auto_lock(rig).locks if each.bone == "Foot.L"][1]
    before = heads(rig, ["Foot.L"], range(28, 40))
    lock.empty.location.z += 0.05
    assert np.abs(heads(rig, ["Foot.L"], range(28, 40)) - before - (0, 0, 0.05)).max() < 1e-4


def test_the_selection_chooses_the_limbs_and_is_kept():
    rig, _ = walking(travel=1.2, cycles=2)
    go_to(17)
    for selected, locked in (
        (["Toe.R", "Spine"], "R"),
        (["Foot.L"], "LR"),
        (rig.pose.bones.keys(), "LR"),
    ):
        rigs.select_bones(rig, *selected)
        bpy.ops.gh_ik_lock.auto_lock()
        feet, toes = ({f"{part}.{side}" for side in locked} for part in ("Foot", "Toe"))
        assert {lock.bone for lock in api.locks(rig)} - toes == feet
        assert {bone.name for bone in bpy.context.selected_pose_bones} == set(selected)
    assert (bpy.context.mode, bpy.context.scene.frame_current) == ("POSE", 17)


@both_ways
def test_a_hand_that_rests_on_something_is_held(bake):
    rig, _ = walking()
    rig.animation_data.action = None
    rigs.key(rig.pose.bones["Hips"], "location", {1: (0, 0, 0), 40: (0.05, -0.04, 0.03)})
    rigs.key(rig.pose.bones["Forearm.L"], "rotation_quaternion", {1: (0.9, 0.4, 0, 0)})
    bpy.context.scene.frame_end = 40
    feet = poses(rig, scene_frames(), LEGS)
    auto_lock(rig, ["Hand.L"], bake=bake)
    assert spread(heads(rig, ["Hand.L"])[:, 0]) < MILLIMETRE
    assert_same(poses(rig, scene_frames(), LEGS), feet)


def test_it_is_one_undo_step():
    walking(travel=1.2, cycles=1)
    before = file_state()
    bpy.ops.ed.undo_push()
    bpy.ops.gh_ik_lock.auto_lock("EXEC_DEFAULT", True)
    assert file_state() != before
    bpy.ops.ed.undo()
    assert file_state() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bones": ["Tail"]}, "no bone 'Tail'"),
        ({"bones": ["Head"]}, "neither the end of a limb"),
        ({"frames": (5, 6)}, "frame range"),
        ({"frames": (1, 900_000)}, "frame range"),
        ({"frames": (200, 300)}, "cover its animation"),
        ({"sensitivity": float("nan")}, "sensitivity"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_earlier_locks(options, cause):
    rig, _ = walking(travel=1.2, cycles=1)
    auto_lock(rig)
    before = file_state()
    with pytest.raises(IKLockError, match=cause):
        auto_lock(rig, **options)
    assert file_state() == before


def test_a_rig_without_legs_or_without_animation_is_refused():
    rigs.build_rig([("Stick", (0, 0, 0), (0, 0, 1), None, False)])
    with pytest.raises(RuntimeError, match="No legs"):
        bpy.ops.gh_ik_lock.auto_lock()
    rig, _ = walking()
    rig.animation_data_clear()
    with pytest.raises(IKLockError, match="not animated"):
        auto_lock(rig)
