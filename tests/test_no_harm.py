"""What Auto Lock Contacts must find, what it must leave, and its two calming options."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.motion import rotations
from tools import walker

from .support import rigs
from .support.clips import load_clip
from .support.grounds import BALLS, change_keys, crouch, knee_bends, posed, sole
from .support.poses import assert_same, keys_of, poses
from .support.walks import LEGS, heads, scene_frames, spread, walking, worst_slide
from .test_auto_lock_rigs import play

pytestmark = pytest.mark.slow

MILLIMETRE = 1e-3
both_ways = pytest.mark.parametrize("bake", [False, True], ids=["live", "baked"])


def standing(seconds, drift=(0, 0, 0), angle=0.2):
    height, pitches = crouch(angle)
    return np.multiply(drift, seconds) + np.array([0, 0, height]), pitches


def turn_about(rig, pivot, degrees):
    """Key the whole figure to turn about a point on the floor."""
    angles = np.radians(degrees)
    turns = rotations.from_rotation_vector(np.outer(angles, (0, 0, 1)))
    places = pivot - rotations.rotate(turns, np.array(pivot, float))
    rigs.key(rig, "location", dict(zip(scene_frames(), places, strict=True)))
    rigs.key(
        rig, "rotation_euler", {f: (0, 0, x) for f, x in zip(scene_frames(), angles, strict=True)}
    )


@pytest.mark.parametrize("fps", [12, 15, 240])
def test_every_step_is_held_whole_at_any_rate(fps):
    rig, walk = walking(travel=1.15, fps=fps, cycles=2)
    report = api.auto_lock(rig, bake=True)
    assert len(report.contacts) == 5 and report.unheld_share < 0.1
    assert worst_slide(rig, walk) < MILLIMETRE


def test_each_step_of_a_cartoon_run_is_found():
    bpy.context.scene.render.fps = 24
    rig = load_clip("Knight.glb")
    play(rig, "Running_A")
    lowest = heads(rig, ["toes.l", "toes.r"])[..., 2].argmin(axis=0) + scene_frames()[0]
    report = api.auto_lock(rig)
    assert report.ground_speed > 0
    for limb, frame in zip(report.limbs, lowest, strict=True):
        assert [each.first <= frame <= each.last for each in limb.contacts] == [True]
    api.remove_all(rig)
    play(rig, "Jump_Idle")
    assert not api.auto_lock(rig).contacts, "feet that dangle in a fall are not held"


@both_ways
@pytest.mark.parametrize("before", [5, -25], ids=["only backward", "forward first"])
def test_a_knee_that_is_bent_backward_stays_so_and_never_jumps(before, bake):
    def pose(seconds):
        backward = np.interp(seconds, [0, 1.5, 4], [before, 5, 12])
        return standing(seconds, (0.004, 0.006, 0), np.radians(-backward / 2))

    rig = posed(121, pose)
    knees, bends = heads(rig, ["Shin.L", "Shin.R"]), knee_bends(rig)
    api.auto_lock(rig, bake=bake)
    assert spread(heads(rig, BALLS)[:, 0]) < MILLIMETRE
    steps = [np.abs(np.diff(x, axis=0)).max() for x in (knees, heads(rig, ["Shin.L", "Shin.R"]))]
    assert steps[1] < steps[0] + 2 * MILLIMETRE
    assert np.abs(knee_bends(rig) - bends).max() < 4


def test_a_lock_by_hand_does_not_flip_a_knee_that_is_bent_backward():
    def pose(seconds):
        backward = np.interp(seconds, [0, 1, 3], [-40, 5, 12])
        return standing(seconds, (0, 0.004, 0), np.radians(-backward / 2))

    rig = posed(91, pose)
    lock = api.lock(rig, "Foot.L", frame=32, length=58)
    assert np.abs(np.diff(heads(rig, ["Shin.L"], range(31, 92)), axis=0)).max() < 4 * MILLIMETRE
    look = poses(rig, scene_frames())
    api.bake(lock)
    assert_same(poses(rig, scene_frames()), look)


@both_ways
@pytest.mark.parametrize("angle", [0, 0.02, 0.3])
@pytest.mark.parametrize("way", [(0, 1, 0), (0.7, 0, 0.7)])
def test_an_idle_that_hardly_slides_is_nearly_unchanged(angle, way, bake):
    rig = posed(61, lambda t: standing(np.sin(2 * t), np.multiply(way, 0.00075), angle))
    before = poses(rig, scene_frames())
    api.auto_lock(rig, bake=bake)
    assert_same(poses(rig, scene_frames()), before, distance=5 * MILLIMETRE, degrees=0.7)


def test_a_clip_that_is_right_gets_no_keys():
    rig, _ = walking()
    before = keys_of(rig)
    api.auto_lock(rig, bake=True)
    assert keys_of(rig).keys() == before.keys()
    assert {lock.bone for lock in api.auto_lock(rig).locks} == {"Foot.L", "Foot.R"}


def test_a_foot_that_rests_in_the_air_is_not_held():
    def pose(seconds):
        place, pitches = standing(seconds, (0.01, 0, 0))
        return place, pitches | {"Thigh.R": -1.1 + 0.04 * np.sin(2 * seconds), "Shin.R": 0.4}

    rig = posed(91, pose)
    before = heads(rig, ["Toe.R"])
    left, right = api.auto_lock(rig).limbs
    assert len(left.contacts) == 1 and not right.contacts
    assert np.abs(heads(rig, ["Toe.R"]) - before).max() < MILLIMETRE


def test_a_slow_glide_beside_a_planted_foot_survives():
    def pose(seconds):
        (place, pitches), ahead = standing(0, angle=0.5), np.interp(seconds, [1, 3], [0, 0.4])
        down = place[2] - walker.ANKLE_HEIGHT
        lean, fold = np.arctan2(-ahead, down), np.arccos(np.hypot(ahead, down) / 0.86)
        return place, pitches | {"Thigh.R": lean - fold, "Shin.R": lean + fold}

    rig = posed(121, pose)
    before = heads(rig, BALLS)
    api.auto_lock(rig)
    assert np.abs(heads(rig, BALLS) - before).max() < 0.015


@pytest.mark.parametrize("stop_swivel", [False, True])
@pytest.mark.parametrize("ahead", [0, walker.FOOT_LENGTH], ids=["heel", "ball"])
def test_a_pivot_survives(ahead, stop_swivel):
    rig = posed(91, lambda t: (standing(0)[0], standing(0)[1] | {"Thigh.R": -1.1, "Shin.R": 0.4}))
    turn_about(rig, (0.1, -ahead, 0), np.interp(range(91), [20, 65], [0, 80]))
    before = sole(rig)
    api.auto_lock(rig, stop_swivel=stop_swivel)
    assert np.abs(sole(rig) - before).max() < 0.012


@both_ways
def test_a_planted_foot_swivels_only_until_asked_not_to(bake):
    rig, walk = walking(cycles=2)
    change_keys(
        rig,
        '"Shin.L"].rotation_quaternion',
        lambda curve, x: x + 0.06 * np.sin(np.arange(len(x)) / 3) * (curve.array_index == 2),
    )
    rows, swivels = np.array(walk.stances("L", 0.14, walker.HEEL_OFF)[1]) - 1, []
    for stop_swivel in (False, True):
        api.auto_lock(rig, stop_swivel=stop_swivel, bake=bake and stop_swivel)
        swivels.append(spread(sole(rig)[rows, 0, 0, :2]))
    assert swivels[0] > 0.01 and swivels[1] < 2 * MILLIMETRE
    assert spread(sole(rig)[rows, 0, 1]) < MILLIMETRE


@both_ways
def test_smoothing_takes_out_jitter_and_leaves_contacts_crisp(bake):
    rig, walk = walking(cycles=2, fps=60)
    clean, random = heads(rig), np.random.default_rng(1)
    change_keys(rig, "location", lambda _, x: x + random.normal(0, 0.003, len(x)))
    for bone in ("Hips", *LEGS):
        ending = f'"{bone}"].rotation_quaternion'
        change_keys(rig, ending, lambda _, x: x + random.normal(0, 0.003, len(x)))

    def jitter():
        return np.linalg.norm(np.diff(heads(rig) - clean, 2, axis=0), axis=2).mean(axis=0)

    before = jitter()
    api.auto_lock(rig, smooth=0.08, bake=bake)
    assert (jitter() < 0.35 * before).all()
    assert worst_slide(rig, walk) < MILLIMETRE
    assert np.abs(heads(rig) - clean).max() < 0.04


def on_all_fours(seconds):
    height = 0.05 + walker.THIGH * np.cos(0.1)
    pitches = {"Hips": 0.0, "Spine": 1.4, "Thigh": -0.1, "Shin": 1.85, "Foot": 1.0, "Toe": 0.0}
    return (0.015 * seconds, -0.02 * seconds, height), pitches | {"UpperArm": -0.1, "Forearm": -0.3}


@both_ways
@pytest.mark.parametrize(
    "how", [{"hands_and_knees": True}, {"bones": ["Shin.L", "Shin.R", "Hand.L", "Hand.R"]}]
)
def test_hands_and_knees_are_held_when_asked_for(how, bake):
    rig = posed(61, on_all_fours)
    points = ["Shin.L", "Shin.R", "Hand.L", "Hand.R", *BALLS]
    assert {limb.bone for limb in api.auto_lock(rig).limbs} == {"Foot.L", "Foot.R"}
    assert spread(heads(rig, ["Shin.L"])[:, 0]) > 0.01
    report = api.auto_lock(rig, bake=bake, **how)
    assert len(report.limbs) == len(report.contacts) == 6
    assert max(spread(path) for path in heads(rig, points).swapaxes(0, 1)) < 2 * MILLIMETRE


def test_hands_and_knees_that_are_off_the_floor_are_left():
    rig = posed(61, lambda seconds: standing(seconds, (0.02, 0, 0)))
    report = api.auto_lock(rig, hands_and_knees=True)
    assert {lock.bone for lock in report.locks} == {"Foot.L", "Foot.R"} and not report.warnings


def test_feet_that_are_tucked_up_in_a_jump_on_the_spot_are_not_held():
    bpy.context.scene.render.fps = 30
    rig = load_clip("Knight.glb")
    play(rig, "Jump_Full_Long")
    heights = heads(rig, ["toes.l", "toes.r"])[..., 2].T
    report = api.auto_lock(rig)
    for limb, height in zip(report.limbs, heights, strict=True):
        assert limb.contacts
        assert max(height[x.first : x.last + 1].mean() for x in limb.contacts) < height[0] + 0.01
