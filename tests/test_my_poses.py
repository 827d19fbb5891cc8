"""Bake to My Poses."""

import re

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.workflows.locks.unbake import unbake

from .support.poses import assert_same, curves_of, keys_of, poses
from .support.rigs import control_rig, key, push_down, select_bones, wave_hand
from .support.shots import ARM, BLOCKING, POSES, blocked_shot, fk_shot, rigify_shot
from .support.walks import walking
from .test_few_keys import joints, key_times
from .test_props import cup, path

HIPS_KEY = 30


def bake_poses(rig, moments, **options):
    """Checks the figure that the bake gives, and returns it in metres."""
    live = joints(rig, moments)
    note = " ".join(api.bake(api.locks(rig), keys="POSES", **options))
    measured = np.linalg.norm(joints(rig, moments) - live, axis=-1).max()
    told = float(re.search(r"live lock is ([\d.]+) mm", note)[1]) / 1000
    assert told == pytest.approx(measured, abs=2e-5)
    return told


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_it_keys_the_poses_and_the_ends_exactly_and_measures_the_rest(mode):
    rig = fk_shot(mode)
    api.hold(rig, "RightHand", 20, 60, 4, 5)
    exact = [*np.arange(1, 16, 0.5), 16, 20, 33, 48, 60, *np.arange(65, 101, 0.5)]
    live, before = poses(rig, exact), keys_of(rig)
    assert 0 < bake_poses(rig, np.arange(10, 72, 0.25).tolist(), reversible=True) < 0.02
    assert [key_times(rig)[bone] for bone in ARM] == [{*POSES, 20, HIPS_KEY, 60, 65}] * 3
    assert_same(poses(rig, exact), live)
    points = (k for curve in curves_of(rig).values() for k in curve.keyframe_points)
    assert "FREE" not in {k.handle_left_type for k in points if k.co.x in (33, 48)}
    assert len(api.unbake(rig)) == 1 and keys_of(rig) == before


def test_unbake_does_not_take_the_drift_for_a_change():
    rig = fk_shot()
    empty = api.hold(rig, "RightHand", 49, 65).empty
    here = empty.location.copy()
    key(empty, "location", {55: here, 57: here + Vector((0.05, 0, 0.05)), 59: here})
    assert bake_poses(rig, np.arange(44, 70, 0.25).tolist(), reversible=True) > 0.01
    assert unbake(rig)[1] == []


def test_a_bone_without_keys_takes_those_of_the_action():
    rig = fk_shot()
    api.hold(rig, "LeftHand", 20, 60)
    bake_poses(rig, np.arange(10, 72, 0.25).tolist())
    assert key_times(rig)["LeftArm"] == {17, 20, HIPS_KEY, 33, 48, 60, 63}


def test_a_whole_shot_with_contacts_and_a_lean():
    rig = blocked_shot(walking(cycles=4, travel=0.9)[0], "Hand.R")
    ends = {frame for x in api.locks(rig) for frame in (x.start, *x.held, x.end)}
    bake_poses(rig, np.arange(1, 220, 0.25).tolist())
    times = key_times(rig)
    assert times["Spine"] <= {*BLOCKING, 45, 57, 95, 107}
    # Where a lock is cut off by the scene's end, the old curve takes over in a jump.
    assert {round(frame) for own in times.values() for frame in own} <= {*BLOCKING, *ends}


def test_an_ik_control_by_the_button():
    rig = rigify_shot()
    api.hold(rig, "hand_ik.L", 20, 60)
    live = poses(rig, (20, 33, 48, 60), ["DEF-hand.L"])
    select_bones(rig, "hand_ik.L")
    assert bpy.ops.gh_ik_lock.bake_bones(keys="POSES") == {"FINISHED"}
    assert key_times(rig)["hand_ik.L"] == {*POSES, 17, 20, 60, 63}
    assert_same(poses(rig, (20, 33, 48, 60), ["DEF-hand.L"]), live)


def test_a_prop_is_keyed_on_its_carriers_poses():
    rig, prop = fk_shot(), cup()
    lock = api.carry(prop, (rig, "RightHand"), 10, 50)
    live = path(prop, (10, 16, 33, 48, 50, 70))
    assert "largest difference" in api.bake(lock, keys="POSES")[-1]
    assert {key[0] for keys in keys_of(prop).values() for key in keys} == {
        10,
        16,
        HIPS_KEY,
        33,
        48,
        50,
    }
    assert_same(path(prop, (10, 16, 33, 48, 50, 70)), live)


@pytest.mark.parametrize("under", ["strip", "cycle"])
def test_poses_count_where_they_play(under):
    rig = control_rig()
    wave_hand(rig)
    own = np.array(sorted(key_times(rig)["Hand"]))
    first, lap = own[0], np.ptp(own)
    if under == "strip":
        push_down(rig).scale = 2
        played = first + 2 * (own - first)
    else:
        for curve in curves_of(rig).values():
            curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
        played = own + lap
    start, end = int(played[0]) + 5, int(played[-1]) - 5
    api.hold(rig, "Hand", start, end)
    between = [frame for frame in played.tolist() if start < frame < end]
    live = poses(rig, between)
    bake_poses(rig, np.arange(start - 4, end + 4, 0.25).tolist())
    assert between
    assert_same(poses(rig, between), live)
