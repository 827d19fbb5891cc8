"""Locks on the ends of plain FK limbs, and locks that ride on other things."""

from itertools import pairwise
from math import radians

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mathutils import Euler, Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.locks import pose
from gh_ik_lock.motion import rotations
from gh_ik_lock.motion.channels import rotation_property
from gh_ik_lock.skeleton import recognise

from .support.clips import load_clip
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    head,
    look_unchanged,
    poses,
    save_and_reopen,
    with_subframes,
    world,
)
from .support.rigs import (
    LEG,
    add_empty,
    build_rig,
    drifting_leg,
    duplicate,
    fk_leg,
    key,
    rigify_metarig,
)
from .test_bake import MODES
from .test_lock import PARTS, delete_part


def joints(rig, frames, bones=LEG):
    return poses(rig, frames, bones)[..., :3, 3]


def segment_lengths(points):
    return rotations.length(np.diff(points, axis=1))


def bend_degrees(points):
    segments = np.diff(points, axis=1)
    return np.degrees(rotations.angle_between(segments[:, 0], segments[:, 1]))


def assert_holds(lock, frames, bones=LEG):
    """On the frames where the goal is within reach; there must be some."""
    points = joints(lock.rig, frames, bones)
    length = segment_lengths(points).sum(axis=1)
    goal = np.array(lock.empty.matrix_world.translation)
    reachable = rotations.length(goal - points[:, 0]) <= length
    assert reachable.any()
    assert (rotations.length(points[:, 2] - goal) / length)[reachable].max() <= 5e-4


@pytest.mark.parametrize("connected", [True, False])
def test_a_foot_holds_with_its_joints_together_and_bakes_to_rotations(connected):
    rig = drifting_leg(connected=connected)
    rest = [bone.matrix_local.copy() for bone in rig.data.bones]
    lengths, channels = segment_lengths(joints(rig, range(1, 41))), set(curves_of(rig))
    with look_unchanged(rig, [f for f in with_subframes(1, 40) if not 5 < f < 30]):
        lock = api.lock(rig, "Foot", frame=5, length=25)
    for frame in range(8, 28):
        assert_same(world(rig, "Foot", frame), lock.empty.matrix_world, 1e-5, 0.005)
    assert np.allclose(segment_lengths(joints(rig, range(1, 41))), lengths, atol=1e-5)
    assert list(bpy.context.scene.objects) == [rig, lock.empty]

    assert_bake_is_exact([lock])
    assert all(path.endswith("rotation_quaternion") for path, _ in set(curves_of(rig)) - channels)
    assert [bone.matrix_local for bone in rig.data.bones] == rest
    assert list(bpy.data.objects) == [rig] and not any(b.constraints for b in rig.pose.bones)


def test_the_knee_stays_a_hinge_and_keeps_its_direction():
    rig = drifting_leg()
    key(rig.pose.bones["Thigh"], "rotation_quaternion", {1: (0.8, -0.2, 0.5, 0)})

    def hinges():
        matrices = poses(rig, range(5, 25), LEG)
        segments = np.diff(matrices[..., :3, 3], axis=1)
        axes = rotations.unit(np.cross(segments[:, 0], segments[:, 1]))
        return np.einsum("fji,fj->fi", matrices[:, 0, :3, :3], axes)

    before = hinges()
    api.lock(rig, "Foot", frame=5, length=20).empty.location += Vector((0.1, 0, 0.1))
    assert np.allclose(hinges(), before, atol=1e-4)


def test_a_weight_and_a_ramp_blend_the_goal_and_position_only_keeps_the_rotation():
    rig = drifting_leg()
    free = [world(rig, "Foot", frame) for frame in (11, 16)]
    lock = api.lock(rig, "Foot", frame=10, weight=0.6, rotation=False)
    for frame, source, share in zip((11, 16), free, (0.2, 0.6), strict=True):
        source.translation = source.translation.lerp(lock.empty.location, share)
        assert_same(world(rig, "Foot", frame), source, 1e-5, 0.005)


def test_many_locks_on_one_limb_cross_fade_and_bake_one_at_a_time():
    rig = drifting_leg()
    locks = [api.lock(rig, "Foot", frame=frame, length=14) for frame in (2, 10, 18, 26)]
    for number, lock in enumerate(locks):
        lock.empty.location += Vector((0.05 * (-1) ** number, 0, 0.02 * number + 0.02))
    for earlier, later in pairwise(locks):
        assert_holds(later, [later.start + 3, later.start + 8])
        between = earlier.empty.location.lerp(later.empty.location, 1 / 3)
        assert (head(rig, "Foot", later.start + 1) - between).length < 1e-5
    for lock in locks:
        assert_bake_is_exact([lock])


def test_locking_a_still_straight_leg_changes_nothing():
    rig = fk_leg(knee_forward=0)
    with look_unchanged(rig, range(1, 15)):
        api.lock(rig, "Foot", frame=2)


@pytest.mark.parametrize("overstretched", [0, -2])
def test_a_straight_leg_bends_forward_and_eases_into_full_extension(overstretched):
    rig = fk_leg(knee_forward=0)
    rig.pose.bones["Shin"].rotation_quaternion = Quaternion((1, 0, 0), radians(overstretched))
    heights = {1: 0, **{10 + i: 0.9 * (-0.05 + 0.0025 * i) for i in range(41)}}
    key(rig.pose.bones["Hips"], "location", {frame: (0, y, 0) for frame, y in heights.items()})
    lock = api.lock(rig, "Foot", frame=1, length=55)
    points = joints(rig, range(10, 51))
    assert_holds(lock, range(10, 51))
    assert (
        points[0, 1, 1] < -0.1
        and (points[:, 1, 1] - points[:, [0, 2], 1].mean(axis=1) < 1e-4).all()
    )
    steps = -np.diff(bend_degrees(points))
    # A plain solve ends with a step of 8.1° and then stops dead.
    assert steps.min() > -0.02 and steps.max() < 5 and 0.1 < steps[21] < steps[20] < steps[19]
    assert np.allclose(segment_lengths(points), 0.45, atol=1e-5)
    assert "out of reach on frames 31–53, by up to 4." in api.check(lock)[0]
    assert_bake_is_exact([lock], last=60)


def test_a_twist_bone_does_not_bend():
    rig = build_rig(
        [
            ("hips", (0, 0, 1), (0, 0, 1.2), None, False),
            ("thigh", (0.1, 0, 1), (0.1, -0.04, 0.78), "hips", False),
            ("twist", (0.1, -0.04, 0.78), (0.1, -0.08, 0.56), "thigh", True),
            ("shin", (0.1, -0.08, 0.56), (0.1, 0, 0.1), "twist", True),
            ("foot", (0.1, 0, 0.1), (0.1, -0.15, 0), "shin", True),
        ]
    )
    key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 20: (0.1, -0.2, 0.1)})
    key(rig.pose.bones["twist"], "rotation_quaternion", {1: (1, 0, 0, 0), 20: (0.97, 0, 0.2, 0)})
    lock = api.lock(rig, "foot", frame=1, length=25)
    assert_holds(lock, range(4, 22), ("thigh", "shin", "foot"))
    assert bend_degrees(joints(rig, range(1, 25), ("thigh", "twist", "shin"))).max() < 0.01
    assert_bake_is_exact([lock])


def test_a_toe_is_held_by_the_whole_leg():
    rig = drifting_leg()
    key(rig.pose.bones["Foot"], "rotation_quaternion", {1: (1, 0, 0, 0), 30: (0.97, 0.2, 0, 0)})
    lock = api.lock(rig, "Toe", frame=5, length=20)
    assert_same(world(rig, "Toe", 20), lock.empty.matrix_world, 1e-5, 0.005)
    assert_bake_is_exact([lock])


def test_a_bone_without_a_limb_is_refused():
    rig = drifting_leg()
    with pytest.raises(api.IKLockError, match="two bones above"):
        api.lock(rig, "Thigh", mode="LIMB")


@pytest.mark.parametrize("bone", LEG)
@pytest.mark.parametrize(
    "setting",
    [("use_inherit_rotation", False), ("use_local_location", False), ("inherit_scale", "NONE")],
)
def test_limb_bones_that_do_not_inherit_everything(bone, setting):
    rig = drifting_leg(connected=False)
    setattr(rig.data.bones[bone], *setting)
    rig.pose.bones[bone].location = (0.01, 0.02, 0.005)
    key(rig.pose.bones["Hips"], "rotation_quaternion", {1: (1, 0, 0, 0), 40: (0.98, 0.1, 0.2, 0)})
    rig.pose.bones["Hips"].scale = (1.1, 1.1, 1.1)
    lock = api.lock(rig, "Foot", frame=10)
    assert_holds(lock, range(13, 18))
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("scale", [(0.01,) * 3, (-1, 1, 1), (1, 1.4, 0.8)])
def test_a_limb_on_a_scaled_armature(scale):
    rig = drifting_leg()
    rig.scale, rig.rotation_euler = scale, (radians(90), 0, 0.4)
    lock = api.lock(rig, "Foot", frame=10)
    assert_holds(lock, range(13, 18))
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("stretched", ["Thigh", "Shin"])
@pytest.mark.parametrize("rotation", [True, False])
def test_a_limb_with_squash_and_stretch_holds_and_bakes(stretched, rotation):
    rig = drifting_leg()
    key(rig.pose.bones[stretched], "scale", {1: (1, 1, 1), 20: (0.95, 1.1, 0.95)})
    lock = api.lock(rig, "Foot", frame=10, rotation=rotation)
    assert_holds(lock, range(13, 18))
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("inherit_scale", ["NONE", "ALIGNED", "AVERAGE"])
def test_a_shin_under_a_stretched_thigh_holds_whatever_it_inherits(inherit_scale):
    rig = drifting_leg()
    rig.pose.bones["Thigh"].scale.y, rig.data.bones["Shin"].inherit_scale = 1.1, inherit_scale
    lock = api.lock(rig, "Foot", frame=10)
    assert_holds(lock, range(13, 18))
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("kind", ["DAMPED_TRACK", "COPY_ROTATION"])
def test_a_thigh_with_a_constraint_in_the_world_holds(kind):
    rig = drifting_leg()
    rig.rotation_euler.z = 0.5
    constraint = rig.pose.bones["Thigh"].constraints.new(kind)
    constraint.target, constraint.influence = add_empty("Ball", (0.3, -1, 0)), 0.3
    assert_holds(api.lock(rig, "Foot", frame=10), range(13, 18))


def test_a_limb_under_squashed_hips_reports_its_miss_and_bakes():
    rig = drifting_leg()
    key(rig.pose.bones["Hips"], "scale", {1: (1, 1, 1), 20: (0.95, 1.1, 0.95)})
    lock = api.lock(rig, "Foot", frame=10)
    assert "frames 13–17, though within reach" in api.check(lock)[0]
    assert_bake_is_exact([lock])


def test_a_crowded_limb_holds_through_renames_edits_and_bakes():
    rig = drifting_leg()
    locks = [
        api.lock(rig, "Foot", frame=1 + 4 * i, length=3, blend_in=0, blend_out=0) for i in range(9)
    ]
    for constraint in rig.pose.bones["Foot"].constraints:
        constraint.name = "Mine"
    assert api.locks(rig) == locks
    locks[6].strips[0].strip.mute = True
    for lock in (*locks[:6], *locks[7:]):
        assert_holds(lock, [lock.start + 2])
    assert (head(rig, "Foot", locks[6].start + 3) - locks[6].empty.location).length > 1e-3
    assert_bake_is_exact(locks[5:8])
    assert_bake_is_exact(api.locks(rig))
    assert not any(bone.constraints for bone in rig.pose.bones)


def test_a_limit_on_the_knee_is_part_of_the_animation():
    rig = drifting_leg()
    limit = rig.pose.bones["Shin"].constraints.new("LIMIT_ROTATION")
    limit.owner_space, limit.use_limit_x, limit.min_x, limit.max_x = "LOCAL", True, 0.7, 3
    assert_holds(api.lock(rig, "Foot", frame=10), range(13, 18))


def test_a_limb_lock_survives_renames_and_plays_without_scripts(tmp_path):
    rig = drifting_leg()
    api.lock(rig, "Foot", frame=10)
    live = poses(rig, range(5, 25))
    rig.data.bones["Foot"].name, rig.data.bones["Shin"].name = 'fo"ot\\', "すね"
    for bone in rig.pose.bones:
        for number, constraint in enumerate(bone.constraints):
            constraint.name = f"Mine {number}"
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Rig"]
    assert_same(poses(rig, range(5, 25)), live, 1e-6)
    drivers = [d for o in bpy.data.objects if o.animation_data for d in o.animation_data.drivers]
    assert drivers and all(d.driver.is_simple_expression and d.driver.is_valid for d in drivers)
    assert_bake_is_exact(api.locks(rig))
    assert list(bpy.data.objects) == [rig] and not any(b.constraints for b in rig.pose.bones)


@pytest.mark.parametrize("part", [*PARTS, None])
def test_remove_all_leaves_no_helper_behind(part):
    rig = drifting_leg()
    before = file_state()
    api.lock(rig, "Foot", frame=25)
    lock = api.lock(rig, "Foot", frame=10)
    if part:
        delete_part(lock, part)
    api.remove_all(rig)
    assert file_state() == before


@pytest.mark.parametrize("first", [0, 1])
def test_a_duplicate_keeps_its_look_when_the_other_is_baked(first):
    rigs = [drifting_leg()]
    api.lock(rigs[0], "Foot", frame=10)
    rigs.append(duplicate(rigs[0]))
    rigs[1].location.x = 1
    with look_unchanged(rigs[1 - first], range(5, 25)):
        assert_bake_is_exact(api.locks(rigs[first]))
    assert_bake_is_exact(api.locks(rigs[1 - first]))
    assert set(bpy.data.objects) == set(rigs)


def test_a_foot_rides_on_a_platform_without_a_jump():
    rig, platform = drifting_leg(), add_empty("Platform")
    platform.scale = (2, 2, 2)
    key(platform, "location", {1: (1, 0, 0), 40: (1, -0.2, 0.2)})
    key(platform, "rotation_euler", {1: (0, 0, 0.5), 40: (0, 0, 0.55)})
    with look_unchanged(rig, [10]):
        lock = api.lock(rig, "Foot", frame=10, length=20, blend_in=0, attach_to=platform)
    relative = []
    for frame in (10, 18, 27):
        foot = world(rig, "Foot", frame)
        relative.append(platform.matrix_world.inverted() @ foot)
    assert_same(relative, [relative[0]] * 3, 1e-5)
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("through_gun", [True, False])
def test_the_left_hand_holds_a_gun_in_the_right_but_the_right_cannot(through_gun, capfd):
    rig = rigify_metarig()
    for side in "LR":
        key(rig.pose.bones[f"forearm.{side}"], "rotation_quaternion", {1: (0.7, 0.7, 0, 0)})
    key(rig.pose.bones["hand.R"], "rotation_quaternion", {1: (1, 0, 0, 0), 30: (1, 0.02, 0.03, 0)})
    gun = add_empty("Gun")
    gun.parent, gun.parent_type, gun.parent_bone = rig, "BONE", "hand.R"
    target = gun if through_gun else (rig, "hand.R")
    before = file_state()
    with pytest.raises(api.IKLockError, match="cycle"):
        api.lock(rig, "hand.R", frame=5, attach_to=target)
    assert file_state() == before

    lock = api.lock(rig, "hand.L", frame=5, length=60, attach_to=target)
    grips = [world(rig, "hand.R", f).inverted() @ world(rig, "hand.L", f) for f in (5, 12, 25)]
    assert_same(grips, [grips[0]] * 3, 1e-5)
    with pytest.raises(api.IKLockError, match="cycle"):
        api.lock(rig, "hand.R", frame=5, attach_to=(rig, "hand.L"))
    assert_bake_is_exact([lock], last=20)
    assert "cycle" not in "".join(capfd.readouterr()).lower()


@pytest.mark.parametrize(
    "clip",
    [
        "cmu_07_01_walk.fbx",
        "cmu_09_11_run.fbx",
        "cmu_131_01_start_walk_stop.bvh",
        "CesiumMan.glb",
        "mannequiny.glb",
        "Fox.glb",
    ],
)
def test_every_limb_of_a_real_clip(clip):
    rig = load_clip(clip)
    limbs = recognise(rig).limbs
    assert len(limbs) == 4
    locks = [api.lock(rig, limb.end, frame=8, blend_in=0, length=14) for limb in limbs]
    for lock, limb in zip(locks, limbs, strict=True):
        assert lock.limb
        assert_holds(lock, range(8, 20), (limb.upper, limb.lower, limb.end))
    with look_unchanged(rig, range(5, 26)):
        api.bake(locks)


angles = st.tuples(*[st.floats(-3, 3)] * 3)
offsets = st.tuples(*[st.floats(-0.1, 0.1)] * 3)


@given(
    st.lists(angles, min_size=6, max_size=6),
    st.lists(st.sampled_from(MODES), min_size=3, max_size=3),
    st.floats(0.2, 0.6),
    st.floats(0, 2),
    offsets,
)
def test_any_limb_holds_and_bakes(turns, modes, shin_length, rest_bend, drift):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    along = Euler(turns[0]).to_matrix()
    hip = Vector((0.1, 0, 1))
    knee = hip + along @ Vector((0, 0.4, 0))
    ankle = knee + along @ Quaternion((1, 0, 0), rest_bend).to_matrix() @ Vector(
        (0, shin_length, 0)
    )
    rows = [("Hips", (0, 0, 1), (0, 0, 1.2), None, False)]
    for name, joint, turn in zip(LEG, (hip, knee, ankle), turns[1:], strict=False):
        # Tails point anywhere, as after a glTF import.
        rows.append((name, joint, joint + Euler(turn).to_matrix().col[1] * 0.1, rows[-1][0], False))
    rig = build_rig(rows)
    key(rig.pose.bones["Hips"], "location", {1: (0, 0, 0), 20: drift})
    for name, mode, turn in zip(LEG, modes, turns[3:], strict=True):
        bone, poses_by_frame = rig.pose.bones[name], {}
        bone.rotation_mode = mode
        for frame, share in ((1, 0.2), (20, 0.25)):
            rotation = Euler(np.array(turn) * share).to_quaternion()
            axis, angle = rotation.to_axis_angle()
            plain = {"QUATERNION": rotation, "AXIS_ANGLE": (angle, *axis)}
            poses_by_frame[frame] = plain[mode] if mode in plain else rotation.to_euler(mode)
        key(bone, rotation_property(mode), poses_by_frame)
    lengths = segment_lengths(joints(rig, range(4, 20)))
    lock = api.lock(rig, "Foot", frame=5, length=14, blend_in=0, mode="LIMB")
    assert_holds(lock, range(5, 17))
    assert np.allclose(segment_lengths(joints(rig, range(4, 20))), lengths, atol=1e-5)
    assert_bake_is_exact([lock], last=22)


@pytest.mark.parametrize("weight", [1.0, 0.6])
@pytest.mark.parametrize("mode", ["LIMB", "DIRECT"])
def test_a_plain_skeleton_is_baked_without_playing_every_frame(monkeypatch, mode, weight):
    """A wrong solve in NumPy fails its spot checks, and the bake is then right but slow."""
    rig = drifting_leg(connected=False)
    locks = [api.lock(rig, LEG[2], frame=f, length=20, weight=weight, mode=mode) for f in (3, 15)]
    for lock in locks:
        lock.empty.location.z += 0.08
        lock.empty.rotation_euler.z += 0.3
    played, play_pose = [], pose.play_pose

    def counting(rig, bones, frames, **options):
        played.extend(frames)
        return play_pose(rig, bones, frames, **options)

    monkeypatch.setattr(pose, "play_pose", counting)
    assert_bake_is_exact(locks)
    assert 0 < len(played) <= pose.SPOT_CHECKS
