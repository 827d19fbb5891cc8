"""Auto Lock Contacts on control rigs and on public clips."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.versions import HAS_SLOTS
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.workflows import finalize
from gh_ik_lock.workflows.auto_lock import auto_lock

from .support import rigs
from .support.clips import load_clip
from .support.poses import assert_same, poses
from .support.walks import heads, scene_frames, spread

MILLIMETRE = 1e-3


def play(rig, name=""):
    action = next(each for each in bpy.data.actions if name in each.name)
    Clip(action, action.slots[0] if HAS_SLOTS else None).assign_to(rig.animation_data_create())
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = (round(frame) for frame in action.frame_range)


def live_then_baked(rig, bones, scale=1.0):
    """Bake, check that it looks as the live locks did, and return the report."""
    auto_lock(rig)
    look = heads(rig, bones)
    finalize.remove_all(rig)
    report = auto_lock(rig, bake=True)
    assert np.linalg.norm(heads(rig, bones) - look, axis=2).max() < MILLIMETRE * scale
    return report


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


def test_the_robots_ik_feet_keep_one_ground_speed():
    rig = load_clip("robot.blend")
    play(rig, "Robot_Walking")
    report = live_then_baked(rig, ["Foot.L", "Foot.R", "LowerLeg.L"])
    assert [limb.bone for limb in report.limbs] == ["Foot.L", "Foot.R"]
    for limb in report.limbs:
        contact = max(limb.contacts, key=lambda each: each.last - each.first)
        steps = np.diff(
            heads(rig, [limb.bone], range(contact.first, contact.last + 1))[:, 0], axis=0
        )
        assert len(steps) > 4 and spread(steps[:, :2]) < MILLIMETRE
        assert np.linalg.norm(steps[0, :2]) * report.fps == pytest.approx(report.ground_speed, 0.01)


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
