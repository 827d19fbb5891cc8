"""Extract and Remove Root Motion."""

import re

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.cleanup.course import yaw
from gh_ik_lock.motion import rotations
from tools import walker

from .support import rigs
from .support.actions import look_of, switch
from .support.bodies import character
from .support.clips import load_clip
from .support.games import (
    add_clip,
    in_steps,
    lowest_foot_speed,
    move_hips,
    set_curves,
    swaying_walk,
    trim,
    with_nod,
    with_root,
)
from .support.grounds import posed
from .support.poses import assert_same, file_state, go_to, poses
from .support.readers import in_ufbx
from .support.walks import heads, spread, walking, worst_slide

ops = bpy.ops.gh_ik_lock


def body(rig, root="Root"):
    return [bone.name for bone in rig.data.bones if bone.name != root]


def root_path(rig, frames, root="Root"):
    if root in rig.data.bones:
        return poses(rig, frames, [root])[:, 0]
    return np.array([go_to(frame) or rig.matrix_world.copy() for frame in frames])


def turned(matrices):
    """Degrees about the vertical, from the first to the last."""
    change = matrices[-1, :3, :3] @ np.linalg.inv(matrices[0, :3, :3])
    return np.degrees(np.arctan2(change[1, 0], change[0, 0]))


@pytest.mark.parametrize("has_root", [True, False])
def test_the_path_and_heading_go_to_the_root_and_no_bone_moves(has_root):
    rig, walk = swaying_walk(turn=np.radians(120), root=has_root)
    before, bones = poses(rig, walk.frames, body(rig)), rig.data.bones.keys()
    assert ops.extract_root_motion() == {"FINISHED"}
    assert_same(poses(rig, walk.frames, body(rig)), before)
    root, hips = root_path(rig, walk.frames), heads(rig, ["Hips"])[:, 0]
    assert np.abs(root[:, :2, 3] - hips[:, :2]).max() < 1e-3 and np.abs(root[:, 2, 3]).max() < 1e-5
    assert turned(root) == pytest.approx(120, abs=0.1) and rig.data.bones.keys() == bones
    assert (np.array(rig.matrix_world) == np.eye(4)).all() == has_root


def test_the_report_gives_speed_direction_and_turn():
    rig, _ = swaying_walk(turn=np.radians(-90))
    report = api.extract_root_motion(rig)
    assert report.ground_speed == pytest.approx(walker.STRIDE, rel=0.02)
    assert report.ground_direction == pytest.approx((0, -1, 0), abs=0.03)
    assert "1.10 m/s forward; turns 90° to the right" in report.summary and report.root == "Root"


def test_a_smoothed_root_leaves_the_sway_to_the_hips():
    rig, walk = swaying_walk()
    before = poses(rig, walk.frames, body(rig))
    api.extract_root_motion(rig, smooth=1.0)
    assert_same(poses(rig, walk.frames, body(rig)), before)
    root = root_path(rig, walk.frames)[:, :3, 3]
    assert np.ptp(root[:, 0]) < 0.003 and root[0, 1] - root[-1, 1] == pytest.approx(3.3, abs=1e-3)


def test_height_and_turn_are_options():
    rig, walk = swaying_walk(turn=1.0)
    rise = np.outer(np.linspace(0, 0.9, len(walk.frames)), (0, 0, 1))
    move_hips(rig, walk.frames, rise)
    before = poses(rig, walk.frames, body(rig))
    api.extract_root_motion(rig, height=True, turn=False)
    root = root_path(rig, walk.frames)
    assert_same(poses(rig, walk.frames, body(rig)), before)
    assert np.abs(root[:, :3, 3] - rise)[:, 2].max() < 0.03 and abs(turned(root)) < 0.01
    api.remove_root_motion(rig, height=True, turn=False)
    hips = poses(rig, walk.frames, ["Hips"])[:, 0]
    assert spread(hips[:, :3, 3]) < 0.1 and turned(hips) == pytest.approx(57.3, abs=0.5)


@pytest.mark.parametrize(
    ("way", "bearing"), [("as built", "forward"), ("backwards", "backward"), ("sideways", "left")]
)
def test_a_clip_on_the_spot_gets_the_travel_that_keeps_its_feet_still(way, bearing):
    rig, walk = walking(travel=0, cycles=1)
    if way == "backwards":
        for curve in Clip.played_by(rig.animation_data).curves:
            for point, value in zip(
                curve.keyframe_points, [x.co.y for x in curve.keyframe_points][::-1], strict=True
            ):
                point.co.y = value
    elif way == "sideways":
        move_hips(rig, walk.frames, heading=np.pi / 2)
    report = api.extract_root_motion(with_root(rig))
    direction = {"forward": (0, -1, 0), "backward": (0, 1, 0), "left": (1, 0, 0)}[bearing]
    assert root_path(rig, walk.frames)[-1, :3, 3] == pytest.approx(
        1.1 * np.array(direction), abs=0.005
    )
    assert lowest_foot_speed(heads(rig, ["Toe.L", "Toe.R"]).swapaxes(0, 1)) < 2e-4
    assert report.bearing == bearing and report.slide < 0.003


@pytest.mark.parametrize("extracted", [False, True])
def test_removal_plays_on_the_spot_and_keeps_the_sway(extracted):
    rig, walk = swaying_walk(turn=np.radians(100))
    heights = heads(rig, ["Hips", "Toe.L"])[..., 2]
    if extracted:
        api.extract_root_motion(rig)
    report = api.remove_root_motion(rig)
    hips = poses(rig, walk.frames, ["Hips"])[:, 0]
    assert np.ptp(hips[:, 0, 3]) == pytest.approx(0.06, abs=0.006) and np.ptp(hips[:, 1, 3]) < 0.01
    assert abs(turned(hips)) < 0.1 and spread(root_path(rig, walk.frames)[:, :3, 3]) < 1e-5
    assert np.abs(heads(rig, ["Hips", "Toe.L"])[..., 2] - heights).max() < 1e-4
    assert (report.ground_speed, report.bearing) == (pytest.approx(1.1, rel=0.02), "forward")


def test_travel_that_was_added_comes_off_again():
    rig, walk = swaying_walk(travel=0, cycles=1)
    before = poses(rig, walk.frames)
    api.extract_root_motion(rig)
    assert spread(heads(rig, ["Root"])[:, 0]) > 1
    api.remove_root_motion(rig)
    assert_same(poses(rig, walk.frames), before, distance=2e-3)


def test_travel_that_is_keyed_on_a_scaled_object_moves_to_the_root_bone():
    rig, walk = walking(travel=0, cycles=2)
    rig.scale, rig.rotation_euler.z = (0.01,) * 3, np.pi / 2
    set_curves(rig, "", "location", (1, 61), [(0, 0, 0), (0.022, 0, 0)])
    before = poses(with_root(rig), walk.frames, body(rig))
    api.extract_root_motion(rig)
    assert_same(poses(rig, walk.frames, body(rig)), before, distance=2e-6)
    assert spread(root_path(rig, walk.frames, "the object")[:, :3, 3]) < 1e-7


def test_a_root_bone_is_added_only_when_asked():
    rig, walk = swaying_walk(root=False)
    before = poses(rig, walk.frames)
    assert api.extract_root_motion(rig, add_root=True).root == "Root"
    assert rig.data.bones["Hips"].parent.name == "Root" and not any(rig.location)
    assert_same(poses(rig, walk.frames, body(rig)), before)


def test_a_cycle_that_repeats_walks_on():
    rig, _ = walking(travel=0, cycles=1)
    for curve in Clip.played_by(rig.animation_data).curves:
        curve.modifiers.new("CYCLES")
    api.extract_root_motion(with_root(rig))
    assert worst_slide(rig, walker.Walk(cycles=3)) < 0.002


def test_live_locks_stay_where_the_body_does_and_go_along_where_it_moves():
    rig, walk = walking(travel=1.2, cycles=2)
    api.auto_lock(with_root(rig))
    before, count = poses(rig, walk.frames, body(rig)), len(api.locks(rig))
    api.extract_root_motion(rig)
    assert len(api.locks(rig)) == count
    assert_same(poses(rig, walk.frames, body(rig)), before)
    assert not api.remove_root_motion(rig).warnings and len(api.locks(rig)) == count
    feet = heads(rig, ["Foot.L"]) - heads(rig, ["Hips"])
    names = body(rig)
    assert (
        np.abs(
            feet[:, 0]
            - (before[:, names.index("Foot.L")] - before[:, names.index("Hips")])[:, :3, 3]
        ).max()
        < 2e-4
    )


@pytest.mark.parametrize("job", [api.extract_root_motion, api.remove_root_motion])
@pytest.mark.parametrize("has_root", [True, False])
def test_frames_outside_a_manual_range_look_as_before(job, has_root):
    rig, _ = swaying_walk(turn=1.0, root=has_root)
    action, outside = rig.animation_data.action, [*range(1, 31), *range(62, 92)]
    action.use_frame_range, action.frame_start, action.frame_end = True, 31, 61
    before = poses(rig, outside, body(rig))
    assert job(rig).ground_speed == pytest.approx(1.1, rel=0.03)
    assert_same(poses(rig, outside, body(rig)), before)


@pytest.mark.parametrize("start", [0, 3])
@pytest.mark.parametrize("has_root", [True, False])
def test_other_actions_are_named_and_exported_where_they_were(has_root, start, tmp_path):
    rig, walk = swaying_walk(root=has_root, cycles=1)
    move_hips(rig, walk.frames, (start, 0, 0))
    add_clip(with_nod(rig), "Other", cycles=1)
    api.export_fbx(tmp_path / "before.fbx", all_actions=True)
    go_to(31)
    (warning,) = api.extract_root_motion(rig).warnings
    assert "no keys in 'Nod' and 1 more" in warning
    for playing in ("Walk", "Other"):
        switch(rig, playing)
        go_to(31)
        state = file_state()
        api.export_fbx(tmp_path / f"{playing}.fbx", all_actions=True)
        assert file_state() == state
    before = in_ufbx(tmp_path / "before.fbx").played
    for playing in ("Walk", "Other"):
        for name, take in in_ufbx(tmp_path / f"{playing}.fbx").played.items():
            assert np.abs(take["Toe.L"] - before[name]["Toe.L"]).max() < 1e-4, (playing, name)


def test_each_clip_starts_where_it_did_after_another_has_moved_the_object():
    rig, walk = swaying_walk(root=False, cycles=1)
    add_clip(with_nod(rig), "Other", cycles=1)
    before = look_of(rig, "Other", [1], ["Hips"])[..., :3, 3]
    switch(rig, "Walk")
    api.extract_root_motion(rig)
    go_to(31)
    results = api.clean_actions(rig, root_motion="extract")
    (warning,) = (x for report in results.values() for x in report.warnings if "no keys" in x)
    assert "no keys in 'Nod'." in warning
    switch(rig, "Other")
    assert np.abs(heads(rig, ["Hips"], walk.frames[:1]) - before)[..., :2].max() < 1e-3


@pytest.mark.parametrize(
    ("rows", "smooth"),
    [
        (slice(None, None, 3), "Hips"),
        ([0, 4, 8, 12, 16, 20, 24, 28, 30], "Hips"),
        ([0, 2, 3, 7, 9, 10, 15, 17, 18, 22, 24, 25, 30], None),
    ],
)
def test_a_stepped_walk_gets_travel_that_steps_with_it(rows, smooth):
    rig, walk = walking(travel=0, cycles=1)
    in_steps(rig, rows, but=smooth)
    report = api.extract_root_motion(rig)
    assert root_path(rig, walk.frames)[-1, :3, 3] == pytest.approx((0, -1.1, 0), abs=0.02)
    shown = np.array(walk.frames)[rows].tolist()
    feet = heads(rig, ["Toe.L", "Toe.R"], shown).swapaxes(0, 1)
    assert lowest_foot_speed(feet) < 0.003 and report.bearing == "forward"
    if smooth is None:
        assert_same(poses(rig, [x + 0.6 for x in shown]), poses(rig, shown))


def test_stepped_keys_on_live_ik():
    rig = character("robot.blend", "Robot_Walking")
    in_steps(rig, slice(None))
    frames, bones = [x for x in range(24) if x != 10], ["LowerLeg.L", "LowerLeg.R", "Foot.R"]
    before = heads(rig, bones, frames) - heads(rig, ["Body"], frames)
    report = api.extract_root_motion(rig)
    assert np.abs(heads(rig, bones, frames) - heads(rig, ["Body"], frames) - before).max() < 1e-3
    assert spread(heads(rig, ["Bone"], frames)[:, 0]) > 3
    assert all("frame 10" in each for each in report.warnings if "IK" in each)


def test_a_walk_that_stands_still_for_the_rest_of_its_clip():
    rig, _ = walking(travel=0, cycles=1)
    # It does not stand quite still.
    set_curves(rig, "Thigh.L", "location", (1, 70), [(0, 0, 0), (0.002, 0, 0)])
    api.extract_root_motion(rig)
    way = root_path(rig, [31, 70])[:, :3, 3]
    assert way == pytest.approx(np.array([(0, -1.1, 0)] * 2), abs=0.01)


def test_an_objects_delta_transforms_stay():
    rig, walk = swaying_walk(turn=1.5, root=False, cycles=2)
    rig.delta_rotation_euler, rig.delta_location, rig.delta_scale = (0, 0, 1), (1, 2, 0), (2, 2, 2)
    before = poses(rig, walk.frames)
    api.extract_root_motion(rig)
    assert_same(poses(rig, walk.frames), before)
    assert turned(root_path(rig, walk.frames)) == pytest.approx(np.degrees(1.5), abs=0.1)
    assert api.close_loop(rig).gap_after < 1e-3
    api.remove_root_motion(rig)
    assert spread(heads(rig, ["Hips"])[:, 0]) < 0.3 and rig.delta_rotation_euler.z == 1


@pytest.mark.parametrize("job", [api.extract_root_motion, api.remove_root_motion])
@pytest.mark.parametrize(
    ("heading", "twist", "start", "bearing"),
    [(0, 0.7, 0, "forward"), (np.pi / 2, 0, 0, "left"), (np.pi / 2, 0.7, 4, "forward")],
)
def test_the_direction_of_a_clip_that_nearly_loops(job, heading, twist, start, bearing):
    """It starts with its hips twisted, as a game's cycle over its root or as capture anywhere."""
    rig, walk = swaying_walk(travel=0, cycles=2)
    seconds = np.arange(len(walk.frames)) / walk.fps
    way = np.array([np.sin(heading), -np.cos(heading), 0])
    shift = np.outer(1.1 * seconds, way) + np.array([start, 0, 0])
    move_hips(rig, walk.frames, shift, heading + twist * np.cos(2 * np.pi * seconds))
    trim(rig, 60)
    report = job(rig)
    assert report.bearing == bearing and report.ground_direction == pytest.approx(way, abs=0.1)


def test_a_throw_or_a_spin_gets_no_travel():
    rig = character("Knight.glb")
    names = [x.name for x in bpy.data.actions if re.search("Throw|Block|Aiming|Spinning", x.name)]
    for name in names:
        switch(rig, name)
        assert api.extract_root_motion(rig).ground_speed == 0, name
        assert spread(heads(rig, ["root"], range(0, 30, 3))[:, 0]) < 1e-5, name
    assert len(names) > 5


def test_a_moving_parent_is_refused_and_nothing_changes():
    rig, _ = walking(travel=0, cycles=1)
    rig.parent = rigs.add_empty("Cart")
    rigs.key(rig.parent, "location", {1: (0, 0, 0), 31: (0, -1.1, 0)})
    state = file_state()
    with pytest.raises(api.IKLockError, match="parent"):
        api.extract_root_motion(rig, add_root=True)
    assert file_state() == state


def test_rigifys_controls_keep_their_place_under_its_root():
    rig, frames = rigs.generate_rigify(), range(1, 22, 4)
    for name in ("torso", "foot_ik.L", "foot_ik.R", "hand_ik.L", "hand_ik.R"):
        rigs.key(
            rig.pose.bones[name],
            "location",
            {
                1: (0, 0, 0),
                21: rig.data.bones[name].matrix_local.to_3x3().inverted()
                @ rig.location.__class__((0, -1.5, 0)),
            },
        )
    rigs.key(
        rig.pose.bones["torso"], "rotation_quaternion", {1: (1, 0, 0, 0), 21: (0.98, 0, 0, 0.2)}
    )
    skin = [bone.name for bone in rig.data.bones if bone.use_deform]
    before = poses(rig, frames, skin)
    assert api.extract_root_motion(rig).root == "root"
    assert_same(poses(rig, frames, skin), before, distance=5e-4, degrees=0.1)
    assert spread(heads(rig, ["root"], frames)[:, 0]) == pytest.approx(1.5, abs=0.02)


def test_real_capture_with_a_calibration_pose():
    rig = load_clip("cmu_01_01_jump_turn.bvh")
    frames = range(2, round(rig.animation_data.action.frame_range[1]), 7)
    before, size = poses(rig, frames), 14
    api.extract_root_motion(rig)
    assert_same(poses(rig, frames), before, distance=1e-4 * size)
    api.remove_root_motion(rig)
    assert (
        spread(heads(rig, ["Hips"], frames)[:, 0, :2])
        < 0.4 * size
        < spread(before[:, 0, :2, 3]) / 4
    )


@pytest.mark.parametrize(("name", "clip"), [("Horse.glb", "Walk"), ("Fox.glb", "Walk")])
def test_a_game_animal_walks_off_in_one_piece(name, clip):
    rig = character(name, clip)
    frames = range(0, round(rig.animation_data.action.frame_range[1]))
    before = heads(rig, None, frames)
    report = api.extract_root_motion(rig)
    moved = (heads(rig, None, frames) - before)[
        :, [not x.children_recursive for x in rig.data.bones]
    ]
    assert np.ptp(moved, axis=1).max() < 1e-3 * report.leg_length
    # The horse's topmost bone leaves its hooves behind, so it is no root.
    assert report.root == {"Horse.glb": "", "Fox.glb": "b_Root_00"}[name]
    assert report.bearing == "forward" and rotations.length(moved[-1, 0]) > report.leg_length / 2


def test_a_leap_on_the_spot_goes_with_the_foot_that_is_down():
    """For half a second each way, a foot gets no lower than where it swings past the other."""
    frames = [0, 5, 7, 12, 21, 25, 27, 30]
    feet = {  # forward and up, in metres
        "L": ([-0.5, -0.35, -0.1, 0.5, 0.35, 0.2, -0.2, -0.5], [5, 3, 3, 5, 3, 0, 0, 5]),
        "R": ([0.4, 0.2, -0.2, -0.5, -0.5, -0.15, 0.15, 0.4], [3, 0, 0, 6, 5, 2.5, 2.5, 3]),
    }

    def leap(seconds):
        pitches = {"Foot": 0.0}
        for side, (forward, up) in feet.items():
            x, z = (np.interp(seconds * 24, frames, each) for each in (forward, up))
            z = 0.78 - z / 10
            lean, fold = np.arctan2(-x, z), np.arccos(np.hypot(x, z) / 0.86)
            pitches |= {f"Thigh.{side}": lean - fold, f"Shin.{side}": lean + fold}
        return (0, 0, 0.86), pitches

    rig = posed(31, leap, fps=24)
    report = api.auto_lock(rig, bake=True)
    assert report.bearing == "forward" and report.contacts
    for limb in report.limbs:
        for contact in limb.contacts:
            assert heads(rig, [limb.bone], [(contact.first + contact.last) // 2])[0, 0, 2] < 0.15


def test_a_rest_pose_that_stands_at_an_angle_still_walks_forward():
    rig, walk = walking(travel=0, cycles=1)
    before = poses(rig, walk.frames, ["Hips"])[:, 0]
    with edit_bones(rig) as bones:
        for bone in bones:
            bone.use_connect = False
        for bone in bones:
            bone.matrix = Matrix.Rotation(np.radians(44), 4, "Z") @ bone.matrix
    move_hips(rig, walk.frames, heading=np.radians(-44))
    assert np.allclose(
        poses(rig, walk.frames, ["Hips"])[:, 0, :3, :3], before[:, :3, :3], atol=1e-4
    )
    report = api.extract_root_motion(rig)
    assert report.ground_direction == pytest.approx((0, -1, 0), abs=0.02)
    assert report.bearing == "forward"


def test_a_rest_pose_that_lies_down_still_walks_forward():
    rig, walk = walking(cycles=2)
    before = poses(rig, walk.frames, ["Hips"])[:, 0]
    with edit_bones(rig) as bones:
        for bone in bones:
            bone.use_connect = False
        for bone in bones:
            bone.matrix = Matrix.Rotation(np.pi / 2, 4, "X") @ bone.matrix
    place, turn, _ = rotations.decompose(
        np.linalg.inv(rig.data.bones["Hips"].matrix_local) @ before
    )
    set_curves(rig, "Hips", "location", walk.frames, place)
    set_curves(rig, "Hips", "rotation_quaternion", walk.frames, turn)
    assert api.extract_root_motion(rig).bearing == "forward"


def test_a_body_that_falls_with_level_legs_keeps_its_fall():
    rig = posed(40, lambda time: ((0, 0, 2.5 - 1.4 * time**2), {"Thigh": -np.pi / 2}))
    before = poses(rig, range(1, 41))
    assert not api.remove_root_motion(rig).ground_speed
    assert_same(poses(rig, range(1, 41)), before)


def test_a_walk_on_a_wall_is_cleaned_there_with_a_note():
    rig, walk = walking(cycles=2)
    rest, hips = rig.data.bones["Hips"].matrix_local, poses(rig, walk.frames, ["Hips"])[:, 0]
    tipped = np.array(rest.inverted() @ Matrix.Rotation(np.pi / 2, 4, "X")) @ hips
    for name, rows in zip(
        ("location", "rotation_quaternion"), rotations.decompose(tipped), strict=False
    ):
        set_curves(rig, "Hips", name, walk.frames, rows)
    report = api.extract_root_motion(rig)
    assert report.ground_direction == pytest.approx((0, 0, -1), abs=0.02)
    assert "Y was taken for up" in report.warnings[0]


def test_a_cycle_that_leans_far_out_keeps_its_place_over_the_root():
    rig, walk = swaying_walk(travel=0, cycles=1)
    move_hips(rig, walk.frames, (0, -0.4, 0))
    api.extract_root_motion(rig)
    root = root_path(rig, walk.frames)[:, :3, 3]
    assert np.abs(root[0]).max() < 1e-5 and root[-1, 1] == pytest.approx(-1.1, abs=0.02)


def test_a_turn_that_is_keyed_on_the_root_comes_off_under_hips_that_twist_further():
    rig = with_root(posed(30, lambda _: ((0, 0, 0.88), {})))
    frames, share = range(1, 31), np.linspace(0, 1, 30)
    move_hips(rig, frames, heading=0.4 * share)
    set_curves(rig, "Root", "rotation_quaternion", frames, yaw(0.45 * share))
    api.remove_root_motion(rig)
    assert turned(poses(rig, frames, ["Hips"])[:, 0]) == pytest.approx(np.degrees(0.4), abs=0.1)


@pytest.mark.parametrize("last", [61, 60])
@pytest.mark.parametrize("travel", [1, 0])
def test_a_straight_run_whose_hips_swing_gets_a_straight_root(travel, last):
    rig, walk = swaying_walk(cycles=2, travel=travel)
    swing = np.radians(30) * np.sin(np.arange(61) * np.pi / 15 + 1)
    for bone, turn in (("Thigh.L", -swing), ("Thigh.R", -swing), ("Hips", swing)):
        turn_about_the_vertical(rig, bone, walk.frames, turn)
    frames = trim(rig, last)
    before = poses(rig, frames, body(rig))
    report = api.extract_root_motion(rig)
    root = root_path(rig, frames)
    along = rotations.unit(root[-1, :3, 3] - root[0, :3, 3])
    assert np.abs(root[:, :3, :3] - root[0, :3, :3]).max() < 1e-5 and abs(report.turn) < 1e-5
    assert np.ptp(root[:, :3, 3] @ np.cross(along, (0, 0, 1))) < 1e-4 and along[1] < -0.99
    if travel:
        assert_same(poses(rig, frames, body(rig)), before)
        assert root[0, 1, 3] - root[-1, 1, 3] == pytest.approx(1.1 * (last - 1) / 30, abs=1e-3)


def turn_about_the_vertical(rig, bone, frames, angles):
    own = poses(rig, frames, [bone])[:, 0, :3, :3]
    basis = np.array([go_to(x) or rig.pose.bones[bone].matrix_basis.to_3x3() for x in frames])
    turn = basis @ np.linalg.inv(own) @ rotations.to_matrix(yaw(angles)) @ own
    rows = [Matrix(each.tolist()).to_quaternion() for each in turn]
    set_curves(rig, bone, "rotation_quaternion", frames, rotations.same_sign(np.array(rows)))


@pytest.mark.parametrize("rise", [0, 0.5])
def test_a_rope_climb_gets_no_way_over_the_ground(rise):
    """Each foot pushes down and a little back, and is then drawn up quickly."""

    def climbs(seconds):
        pitches = {"Foot": 0.0}
        for side, delay in (("L", 0), ("R", 0.5)):
            pushed = np.interp((seconds + delay) % 1, (0, 0.8, 1), (0, 1, 0))
            x, z = 0.3 - 0.28 * pushed, 0.4 + 0.42 * pushed
            lean, fold = np.arctan2(-x, z), np.arccos(np.hypot(x, z) / 0.86)
            pitches |= {f"Thigh.{side}": lean - fold, f"Shin.{side}": lean + fold}
        return (0, 0, 1.5 + rise * seconds), pitches

    rig, frames = with_root(posed(121, climbs)), range(1, 122)
    before = poses(rig, frames, body(rig))
    assert not api.extract_root_motion(rig).ground_speed
    assert_same(poses(rig, frames, body(rig)), before)


@pytest.mark.parametrize("lies_on_root", [True, False])
def test_the_root_ends_under_a_figure_that_stands_up(lies_on_root):
    """Its feet stay where they are, either 80 cm from the root or on it."""

    def stands_up(seconds):
        pitch = -1.2 * (1 - seconds)
        place = 0, -0.86 * np.sin(pitch) - 0.8 * lies_on_root, 0.08 + 0.86 * np.cos(pitch)
        return place, {"Hips": pitch, "Foot": 0.0}

    rig, frames = with_root(posed(31, stands_up)), range(1, 32)
    before = poses(rig, frames, body(rig))
    assert spread(heads(rig, ["Foot.L"], frames)[:, 0]) < 1e-3
    assert api.extract_root_motion(rig).is_changed == lies_on_root
    assert_same(poses(rig, frames, body(rig)), before)
    root, hips = heads(rig, ["Root", "Hips"], (1, 31)).swapaxes(0, 1)
    assert np.abs(root[0]).max() < 1e-5 and np.abs(root[1] - hips[1])[:2].max() < 0.01
