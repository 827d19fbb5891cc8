"""Bakes to few Bezier keys."""

import re

import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.poses import assert_same, curves_of, file_state, keys_of, poses
from .support.rigs import control_rig, key, push_down, select_bones, wave_hand
from .support.shots import ARM, BLOCKING, blocked_shot, fk_shot, rigify_shot
from .support.walks import walking

MOMENTS = np.arange(10, 72, 0.125).tolist()


def joints(rig, moments=MOMENTS):
    """Heads and tails."""
    matrices = poses(rig, moments)
    tails = matrices[..., :3, 1] * np.array([bone.bone.length for bone in rig.pose.bones])[:, None]
    return np.concatenate([matrices[..., :3, 3], matrices[..., :3, 3] + tails], axis=1)


def bake_few(locks, tolerance=0.0005, moments=MOMENTS, **options):
    rig = locks[0].rig
    live = joints(rig, moments)
    notes = api.bake(locks, keys="FEW", tolerance=tolerance, **options)
    misses = np.linalg.norm(joints(rig, moments) - live, axis=-1).max(axis=1)
    measured = np.array(moments) % 0.25 == 0
    assert misses[measured].max() <= tolerance and misses.max() <= 1.1 * tolerance
    return notes, misses[measured].max()


def keyed_frames(rig, bones, first=17, last=63):
    """For each curve of these bones."""
    own = (c for (path, _), c in curves_of(rig).items() if path.split('"')[1] in bones)
    return [[k.co.x for k in curve.keyframe_points if first <= k.co.x <= last] for curve in own]


@pytest.mark.parametrize(("mode", "seed"), [("QUATERNION", 0), ("XYZ", 4), ("ZXY", 8)])
def test_a_hold_on_an_fk_arm_takes_few_shared_keys_and_says_so(mode, seed):
    rig = fk_shot(mode, seed)
    outside = [*np.arange(1, 17, 0.5), *np.arange(63, 101, 0.5)]
    look = poses(rig, outside)
    (note,), miss = bake_few([api.hold(rig, "RightHand", 20, 60)])
    (frames,) = {tuple(each) for each in keyed_frames(rig, ARM)}
    assert len(frames) <= 16 and all(frame % 1 == 0 for frame in frames)
    count, within = map(float, re.findall(r"[\d.]+", note))
    assert count == len(frames) and within == pytest.approx(miss * 1000, abs=0.01)
    assert_same(poses(rig, outside), look, 1e-5)


def test_a_hold_on_rigifys_ik_control_takes_at_most_twelve():
    rig = rigify_shot()
    bake_few([api.hold(rig, "hand_ik.L", 20, 60)], moments=np.arange(16, 65, 0.5).tolist())
    assert len({frame for each in keyed_frames(rig, ["hand_ik.L"]) for frame in each}) <= 12


def test_the_figure_on_rigify_is_that_of_its_worst_joint_with_fingers_that_flick():
    rig = rigify_shot()
    turns = {frame: (1, frame != 33, 0, 0) for frame in (31, 33, 35)}
    for name in ("f_index", "f_middle", "f_ring", "f_pinky"):
        key(rig.pose.bones[f"{name}.01_master.L"], "rotation_quaternion", turns)
    locks = [api.hold(rig, bone, 26, 38, 6, 6) for bone in ("chest", "hand_ik.L")]
    (note,), miss = bake_few(locks, 0.002, np.arange(20, 44, 0.25).tolist())
    assert float(re.findall(r"[\d.]+", note)[1]) == pytest.approx(miss * 1000, abs=0.02)


def test_keys_outside_keep_their_handle_types_and_the_new_ones_are_aligned():
    rig = fk_shot()
    bake_few([api.hold(rig, "RightHand", 20, 60)])
    points = [
        k for (path, _), c in curves_of(rig).items() if "Right" in path for k in c.keyframe_points
    ]
    far = {k.handle_left_type for k in points if k.co.x in (1, 80, 100)}
    beside = {k.handle_left_type for k in points if k.co.x in (16, 66)}
    held = {k.handle_left_type for k in points if 20 < k.co.x < 60}
    assert far == {"AUTO_CLAMPED"} and beside <= {"AUTO_CLAMPED", "ALIGNED"} and held == {"ALIGNED"}


@pytest.mark.parametrize("blend", [0, 4])
def test_straight_blends_and_jumps_do_not_overshoot(blend):
    rig = fk_shot()
    lock = api.lock(rig, "RightHand", frame=20, length=40, blend_in=blend, blend_out=blend)
    moments = [each for each in MOMENTS if blend or not 60 < each < 61]
    bake_few([lock], moments=moments)
    assert len(keyed_frames(rig, ARM)[0]) <= 16
    places = poses(rig, np.linspace(60, 61, 9), ["RightHand"])[:, 0, :3, 3]
    assert (np.diff(np.linalg.norm(places - places[0], axis=1)) > 0).all()


def test_a_wider_tolerance_takes_fewer_keys():
    counts = []
    for tolerance in (0.0001, 0.005):
        rig = fk_shot()
        bake_few([api.hold(rig, "RightHand", 20, 60, 6, 6)], tolerance)
        counts.append(len(keyed_frames(rig, ARM)[0]))
    assert counts[1] < counts[0] - 3


@pytest.mark.parametrize("keys", ["FEW", "EVERY_FRAME"])
def test_each_limb_is_keyed_on_its_own_frames_only(keys):
    rig = fk_shot()
    locks = [api.hold(rig, "RightHand", 20, 30), api.hold(rig, "LeftFoot", 40, 60)]
    bake_few(locks) if keys == "FEW" else api.bake(locks)
    assert {tuple(each) for each in keyed_frames(rig, ARM, 35)} == {(48,)}


def test_limbs_on_held_hips_stay_within_the_tolerance_together():
    rig = fk_shot()
    bake_few([api.hold(rig, bone, 20, 50) for bone in ("Hips", "RightHand", "LeftFoot")])


def key_times(rig):
    """For each bone."""
    times = {}
    for (path, _), keys in keys_of(rig).items():
        times.setdefault(path.split('"')[1], set()).update(key[0] for key in keys)
    return times


def test_no_bone_gets_a_key_where_it_does_not_change():
    rig = blocked_shot(walking(cycles=4, travel=0.9)[0], "Hand.R")
    bones, frames = rig.pose.bones, list(range(221))
    parents = [bones.find((bone.parent or bone).name) for bone in bones]

    def local_poses():
        world = poses(rig, frames)
        return np.concatenate([world[:, :1], (np.linalg.inv(world[:, parents]) @ world)[:, 1:]], 1)

    live, moments = local_poses(), np.arange(1, 220, 0.5).tolist()
    bake_few(api.locks(rig), moments=moments, reversible=True)
    added = {bone: times - set(BLOCKING) for bone, times in key_times(rig).items()}
    assert min(added["Spine"]) >= 45 and max(added["Spine"]) <= 107

    api.remove(api.unbake(rig))
    changes = np.abs(local_poses() - live).max(axis=(2, 3)) > 5e-6
    for bone, times in added.items():
        # A change starts and ends on a key, and may pass through the old pose.
        near = np.convolve(changes[:, bones.find(bone)], np.ones(5), "same") > 0
        assert [frame for frame in times if not near[min(round(frame), 220)]] == [], bone


@pytest.mark.parametrize("under", ["strip", "cycle", "noise", "child of"])
def test_it_holds_wherever_the_motion_comes_from(under):
    rig = control_rig()
    wave_hand(rig)
    for (path, _), curve in curves_of(rig).items():
        if under == "cycle":
            curve.modifiers.new("CYCLES").mode_after = "MIRROR"
        if under == "noise" and path.endswith('Hand"].location'):
            noise = curve.modifiers.new("NOISE")
            noise.scale, noise.strength = 20, 0.02
    if under == "strip":
        push_down(rig).scale = 1.5
    if under == "child of":
        leader = bpy.data.objects.new("Leader", None)
        bpy.context.scene.collection.objects.link(leader)
        key(leader, "location", {1: (0, 0, 0), 70: (-0.1, 0, 0.05)})
        rig.pose.bones["Hand"].constraints.new("CHILD_OF").target = leader
    (*_, note), _ = bake_few([api.hold(rig, "Hand", 20, 40, 5, 5)])
    assert int(note.split()[2]) <= 14


def test_auto_picks_few_keys_by_hand_and_every_frame_on_capture_and_says_which():
    rig = fk_shot()
    assert "Few keys" in api.bake(api.hold(rig, "RightHand", 20, 60), keys="AUTO")[0]
    rig, _ = walking()
    lock = api.hold(rig, "Foot.L", 20, 24)
    assert "every frame" in api.bake(lock, keys="AUTO")[0]


def test_stepped_animation_stays_stepped():
    rig = fk_shot()
    for curve in curves_of(rig).values():
        for point in curve.keyframe_points:
            point.interpolation = "CONSTANT"
    notes, _ = bake_few([api.hold(rig, "RightHand", 20, 60)], moments=range(10, 72))
    assert "stepped" in notes[0]
    assert {k[6] for own in keys_of(rig).values() for k in own[:-1]} == {"CONSTANT"}


def test_the_operators_key_every_frame_unless_asked():
    for options, most in (({}, 47), ({"keys": "FEW"}, 16)):
        rig = fk_shot()
        select_bones(rig, "RightHand")
        api.hold(rig, "RightHand", 20, 60)
        bpy.ops.gh_ik_lock.bake_bones(**options)
        assert most - 8 <= len(keyed_frames(rig, ARM)[0]) <= most


@pytest.mark.parametrize("options", [{"keys": "SOME"}, {"keys": "FEW", "tolerance": -1}])
def test_wrong_options_are_refused(options):
    lock = api.hold(fk_shot(), "RightHand", 20, 60)
    before = file_state()
    with pytest.raises(api.IKLockError, match="Use "):
        api.bake(lock, **options)
    assert file_state() == before
