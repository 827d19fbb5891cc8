"""Auto Lock Contacts on control rigs and on public clips."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip, read_keys, write_keys
from gh_ik_lock.blender.versions import HAS_SLOTS
from gh_ik_lock.motion import keys
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.workflows.cleanup import auto_lock

from .support import humanoids, rigs
from .support.clips import load_clip
from .support.poses import assert_same, curves_of, poses
from .support.skins import assert_held
from .support.walks import heads, scene_frames, spread, walking, worst_slide

pytestmark = pytest.mark.slow

MILLIMETRE = 1e-3


def play(rig, name=""):
    action = next(each for each in bpy.data.actions if name in each.name)
    Clip(action, action.slots[0] if HAS_SLOTS else None).assign_to(rig.animation_data_create())
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = (round(frame) for frame in action.frame_range)


def make_cyclic(rig):
    for curve in curves_of(rig).values():
        curve.modifiers.new("CYCLES")
        curve.id_data.update_tag()


def live_then_baked(rig, bones, scale=1.0):
    """Bake, check that it looks as the live locks did, and return the report."""
    auto_lock(rig)
    look = heads(rig, bones)
    api.remove_all(rig)
    report = auto_lock(rig, bake=True)
    assert np.linalg.norm(heads(rig, bones) - look, axis=2).max() < MILLIMETRE * scale
    return report


@pytest.mark.parametrize("scheme", ["daz", "cyberpunk", "smpl", "mixamo"])
def test_straight_legs_under_drifting_hips_hold_on_any_skeleton(scheme):
    if scheme == "mixamo":
        rig = humanoids.mixamo_in_centimetres()
    else:
        rig = humanoids.humanoid(scheme, tails_miss=True)
    rigs.key(rig, "location", {1: (0, 0, 0), 25: (0.08, 0.05, 0.01), 50: (-0.04, 0.1, 0)})
    bpy.context.scene.frame_end = 50
    name = humanoids.SCHEMES[scheme].name
    hip, knee, ankle, toe = bones = [name(part, "LEFT") for part in humanoids.PARTS[:4]]

    live_then_baked(rig, bones)

    assert spread(heads(rig, [toe])[:, 0]) < MILLIMETRE
    points = heads(rig, [hip, knee, ankle])
    forward = (points[:, 0] + points[:, 2])[:, 1] / 2 - points[:, 1, 1]
    assert forward.min() > -2 * MILLIMETRE, "the knee never bends backward"


def test_a_foot_without_a_toe_is_held_by_its_tip():
    rig, walk = walking(travel=1.2, cycles=2)
    bpy.ops.object.mode_set(mode="EDIT")
    for side in "LR":
        rig.data.edit_bones.remove(rig.data.edit_bones[f"Toe.{side}"])
    bpy.ops.object.mode_set(mode="OBJECT")
    auto_lock(rig, bake=True)
    foot = poses(rig, walk.stances("L")[1], ["Foot.L"])[:, 0]
    assert spread(foot @ (0, rig.data.bones["Foot.L"].length, 0, 1)) < MILLIMETRE


@pytest.mark.parametrize("repeat", ["modifier", "strip"])
def test_a_repeated_cycle_on_a_moving_parent_holds_every_step(repeat):
    rig, cycle = walking(travel=0, cycles=1)
    if repeat == "strip":
        rigs.push_down(rig).repeat = 3
    make_cyclic(rig)
    rig.parent = rigs.add_empty("Path")
    rigs.key(rig.parent, "location", {frame: (0, -frame / 24, 0) for frame in range(-2, 95)})
    walk = replace(cycle, cycles=3)
    bpy.context.scene.frame_end = walk.frames[-1]
    live_then_baked(rig, ["Toe.L", "Toe.R"])
    assert worst_slide(rig, walk) < MILLIMETRE


def test_a_cycle_keeps_its_modifier_and_its_length():
    rig, _ = walking(travel=0, cycles=1)
    rigs.key(rig, "location", {1: (0, 0, 0), 12: (0, 0.04, 0), 31: (0, 0, 0)})
    make_cyclic(rig)
    assert auto_lock(rig, bake=True).slide_before > 0.01
    assert tuple(rig.animation_data.action.frame_range) == (1, 31)
    assert_same(poses(rig, range(61, 92)), poses(rig, range(1, 32)))


def test_rigify_is_held_by_the_controls_that_are_switched_on():
    rig = rigs.generate_rigify()
    rig.pose.bones["thigh_parent.R"]["IK_FK"] = 1.0
    rigs.key(rig, "location", {1: (0, 0, 0), 24: (0.05, 0.12, 0)})
    rig.update_tag()
    bpy.context.scene.frame_end = 24
    assert {lock.bone for lock in auto_lock(rig).locks} - {"torso"} == {"foot_ik.L", "foot_fk.R"}

    live_then_baked(rig, ["DEF-shin.L", "DEF-foot.L", "DEF-shin.R", "DEF-toe.R", "DEF-hand.R"])

    for toe in ("DEF-toe.L", "DEF-toe.R"):
        assert spread(heads(rig, [toe])[:, 0]) < MILLIMETRE


def test_rigify_is_posed_over_its_contacts_and_goes_whole():
    rig = rigs.generate_rigify()
    torso, bones = rig.pose.bones["torso"], ["DEF-spine", "DEF-foot.L", "DEF-toe.R"]
    rigs.key(rig.pose.bones["root"], "location", {1: (0, 0, 0), 24: (0.05, 0.12, 0)})
    bpy.context.scene.frame_end = 24
    assert any(lock.is_offset for lock in auto_lock(rig, path="FEET").locks)
    wanted = heads(rig, bones)
    wanted[:, 0, 2] -= 0.4
    rigs.key(torso, "location", {1: (0, 0, -0.4)})
    assert np.abs(heads(rig, bones) - wanted).max() < MILLIMETRE
    rig.location.x += 3
    assert np.abs(heads(rig, bones) - wanted - (3, 0, 0)).max() < MILLIMETRE
    look = poses(rig, scene_frames(), bones)
    api.bake(api.locks(rig))
    assert np.abs(poses(rig, scene_frames(), bones) - look).max() < MILLIMETRE


def test_the_robots_ik_feet_keep_one_ground_speed():
    rig = load_clip("robot.blend")
    play(rig, "Robot_Walking")
    report = live_then_baked(rig, ["Foot.L", "Foot.R", "LowerLeg.L"])
    assert [limb.bone for limb in report.limbs] == ["Foot.L", "Foot.R"]
    assert report.ground_speed > 0
    assert_held(rig, report)


@pytest.mark.parametrize(
    ("name", "action", "legs"),
    [("Fox.glb", "Walk", 4), ("CesiumMan.glb", "", 2), ("mannequiny.glb", "run", 2)],
)
def test_game_cycles_stay_in_place_and_loop(name, action, legs):
    bpy.context.scene.render.fps = 30 if name == "mannequiny.glb" else 24
    rig = load_clip(name)
    play(rig, action)
    skeleton, frames = recognise(rig), scene_frames()
    feet = [leg.end for leg in skeleton.legs]
    hips, seam = heads(rig, [skeleton.hips]), np.diff(heads(rig, feet)[[0, -1]], axis=0)
    scale = 50 if name == "Fox.glb" else 1

    report = live_then_baked(rig, feet, scale)

    assert len(report.limbs) == legs and all(limb.contacts for limb in report.limbs)
    assert report.ground_speed > 0 and report.slide_after < 0.1 * report.slide_before
    assert np.abs(heads(rig, [skeleton.hips]) - hips)[..., :2].max() < 1e-4 * scale
    ends = heads(rig, feet, [frames[0], frames[-1]])
    assert np.abs(np.diff(ends, axis=0) - seam).max() < MILLIMETRE * scale


@pytest.mark.parametrize("name", ["cmu_07_01_walk.fbx", "cmu_09_11_run.fbx"])
def test_motion_capture_keeps_its_calibration_frame(name):
    rig = load_clip(name)
    play(rig)
    calibration = poses(rig, [1])
    legs = [side + part for side in ("Left", "Right") for part in ("Leg", "Foot", "ToeBase")]
    scale = auto_lock(rig).leg_length
    api.remove(api.locks(rig))
    report = live_then_baked(rig, legs, scale)
    assert len(report.contacts) >= 4 and report.slide_after < 0.1 * report.slide_before
    assert_same(poses(rig, [1]), calibration)


def test_a_creeping_contact_is_split_where_the_foot_moves_and_not_where_it_is_dragged():
    rig = load_clip("cmu_131_01_start_walk_stop.bvh")
    for curve in Clip.played_by(rig.animation_data).curves:
        values = read_keys(curve)["co"][1::5, 1]
        write_keys(curve, keys.new(np.arange(len(values)) + 1, values))
    scene = bpy.context.scene
    scene.render.fps, scene.render.fps_base, scene.frame_end = 24, 1, len(values)
    standing = range(60, 69)
    hips = heads(rig, ["LeftHip", "RightHip"]).mean(axis=1)
    too_far = 0.2 * (hips - hips[0]) * (1, 1, 0)
    rigs.key(rig, "delta_location", dict(zip(scene_frames(), too_far, strict=True)))

    report = auto_lock(rig, bake=True)

    assert spread(heads(rig, ["LeftToe"], standing)[:, 0, :2]) < 0.01 * report.leg_length
