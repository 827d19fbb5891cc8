"""Straight limbs, centimetres and guessed bone lengths are no cause for a refusal."""

from dataclasses import replace
from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.bake.measure import worst_miss
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.sampling import sample_pose
from gh_ik_lock.blender.versions import slots_of

from .support import humanoids, straight_limbs
from .support.poses import assert_same, curves_of, file_state, go_to, head, poses
from .support.posing import drag, key_bones, key_fk_poses, own_bones, present

pytestmark = pytest.mark.slow

ops = bpy.ops.gh_ik_lock
FRAMES = range(1, 62, 3)
as_built_and_from_gltf = pytest.mark.parametrize("from_gltf", [False, True])


def imported(rig, from_gltf, folder):
    if not from_gltf:
        straight_limbs.add_skin(rig)
        return rig
    rig = straight_limbs.through_gltf(rig, folder)
    assert rig.data.bones["LeftLeg"].length > 4000
    return rig


def skin_points():
    points = []
    for frame in FRAMES:
        go_to(frame)
        skin = bpy.data.objects["Skin"].evaluated_get(bpy.context.evaluated_depsgraph_get())
        points += [skin.matrix_world @ vertex.co for vertex in skin.data.vertices]
    return np.array(points)


def assert_look_is_kept(rig, change):
    bones = own_bones(rig)
    joints, skin = poses(rig, FRAMES, bones), skin_points()
    change()
    assert_same(poses(rig, FRAMES, bones), joints)
    assert np.linalg.norm(skin_points() - skin, axis=1).max() < 1e-4


@as_built_and_from_gltf
@pytest.mark.parametrize("elbow", [None, 0, 0.3, 4])
def test_controls_are_added_and_baked(elbow, from_gltf, tmp_path):
    rig = straight_limbs.t_pose() if elbow is None else straight_limbs.walking(elbow)
    rig = imported(rig, from_gltf, tmp_path)
    assert_look_is_kept(rig, ops.add_controls)
    drag(rig, "IK_Hips", (0, 0, -0.1))
    key_bones(rig, ["IK_Hips"], bpy.context.scene.frame_current)
    assert_look_is_kept(rig, ops.bake_controls)


@as_built_and_from_gltf
def test_split_poses_look_as_their_frames(from_gltf, tmp_path):
    rig = imported(straight_limbs.walking(), from_gltf, tmp_path)
    bones, first = own_bones(rig), round(rig.animation_data.action.frame_range[0])
    wanted = poses(rig, [first + 12], bones)
    ops.add_controls()
    ops.split_poses()
    pose = bpy.data.actions["Pose_13"]
    Clip(pose, slots_of(pose)[0]).assign_to(rig.animation_data)
    assert_same(poses(rig, [0], bones), wanted)


@as_built_and_from_gltf
def test_locks_are_baked(from_gltf, tmp_path):
    rig = imported(straight_limbs.walking(), from_gltf, tmp_path)
    ops.auto_lock()
    assert api.locks(rig)
    assert_look_is_kept(rig, ops.bake_all)
    for bone in ("LeftHand", "RightFoot"):
        api.lock(rig, bone, frame=20)
        assert_look_is_kept(rig, ops.bake_all)


@pytest.mark.parametrize("up", ["Y", "Z"])
@pytest.mark.parametrize("seed", range(4))
def test_joints_that_are_in_line_but_for_rounding(seed, up):
    joints = humanoids.humanoid_joints(humanoids.SCHEMES["mixamo"], arm_drop=90 * (seed % 2))
    noise = np.random.default_rng(seed)
    joints = {
        name: (parent, point + Vector(noise.normal(0, 2e-5 * (1 + seed), 3)))
        for name, (parent, point) in joints.items()
    }
    turn = Matrix.Rotation(radians(-90) * (up == "Y"), 3, "X")
    rig = humanoids.build(joints, turn, connected=True)
    before = present(rig)
    ops.add_controls()
    assert_same(present(rig), before, distance=1e-5, degrees=0.005)


def test_a_straight_limb_far_from_the_origin():
    rig = straight_limbs.walking(elbow=0, travel=20)
    straight_limbs.add_skin(rig)
    assert head(rig, "Hips", 61).length > 40
    assert_look_is_kept(rig, ops.add_controls)


@pytest.mark.parametrize("metres", [100, 500])
def test_a_straight_limb_on_an_object_far_from_the_origin(metres):
    rig = straight_limbs.walking(elbow=0)
    rig.location = (metres, -metres, 0)
    bones, before = own_bones(rig), poses(rig, FRAMES)
    ops.add_controls()
    assert_same(poses(rig, FRAMES, bones), before, distance=2e-6 * metres, degrees=0.1)
    ops.bake_controls()


@as_built_and_from_gltf
@pytest.mark.parametrize(
    ("bone", "small", "large"),
    [
        ("LeftToeBase", Matrix.Translation((0.009, 0, 0)), Matrix.Translation((0.011, 0, 0))),
        ("Head", Matrix.Rotation(radians(0.019), 4, "X"), Matrix.Rotation(radians(0.021), 4, "Y")),
        # Too small a turn to see at the hip, but not at the toe.
        ("LeftUpLeg", *(Matrix.Rotation(radians(x), 4, "X") for x in (0.005, 0.008))),
        # No joint moves, but the skin does.
        ("Head", *(Matrix.Scale(x, 4, (1, 0, 0)) for x in (1.0001, 1.001))),
    ],
)
def test_a_miss_is_judged_at_joints_and_skin(bone, small, large, from_gltf, tmp_path):
    rig = imported(straight_limbs.t_pose(), from_gltf, tmp_path)
    wanted = sample_pose(rig, [bone], [1])
    for change, passes in ((small, True), (large, False), (np.full((4, 4), np.nan), False)):
        got = replace(wanted, pose={bone: wanted.pose[bone] @ np.array(change)})
        miss = worst_miss(rig, [bone], got, wanted)
        assert miss.within_limits == passes
        assert "nan" not in str(miss)


def bent_by(degrees, shorter=0.01):
    """A thigh that is 1 cm shorter is as long as the shin, and folds the ankle onto the hip."""

    def bend(rig):
        shin = rig.pose.bones["calf_l"]
        shin.location = shin.bone.matrix_local.to_3x3().inverted() @ Vector((0, 0, shorter))
        shin.rotation_quaternion = Quaternion((1, 0, 0), radians(degrees))
        key_bones(rig, ["calf_l"], 3)

    return bend


def scaled(bone, *scale):
    return lambda rig: setattr(rig.pose.bones[bone], "scale", scale)


def spoil_a_key(rig):
    curves_of(rig)['pose.bones["pelvis"].location', 0].keyframe_points[1].co.y = np.nan


def delete_the_key(rig):
    rig.pose.bones["pelvis"].keyframe_delete("location", frame=3)
    rig.pose.bones["pelvis"].location = (0, 0, 0)


def placed_at(x):
    return lambda rig: setattr(rig, "location", (x, 0, 0))


@pytest.mark.parametrize(
    "change",
    [
        scaled("thigh_l", 1, 3, 0.4),
        scaled("pelvis", 1.2, 0.8, 1.2),
        scaled("hand_l", 0, 0, 0),
        bent_by(179, shorter=0),
    ],
)
def test_squashed_hidden_and_folded_bones_carry_over(change):
    rig = humanoids.humanoid("unreal")
    key_fk_poses(rig, (1, 3))
    change(rig)
    before = poses(rig, (1, 2, 3))
    ops.add_controls()
    ops.bake_controls()
    assert_same(poses(rig, (1, 2, 3)), before)


@pytest.mark.parametrize(
    ("spoil", "cause", "follow_advice"),
    [
        (bent_by(180), "'calf_l' is folded flat.*Open it by 10°", bent_by(170)),
        (scaled("thigh_l", -1, 1, 1), "'thigh_l' is mirrored", scaled("thigh_l", 1, 1, 1)),
        (spoil_a_key, "'pelvis'.* no valid pose.*Delete its keys", delete_the_key),
        (placed_at(30000), "nearer to the origin", placed_at(10)),
    ],
)
def test_a_refusal_names_the_cause_and_its_way_out_works(spoil, cause, follow_advice):
    rig = humanoids.humanoid("unreal")
    key_fk_poses(rig, (1, 3))
    spoil(rig)
    state = str(file_state())
    with pytest.raises(RuntimeError, match=cause) as refusal:
        ops.add_controls()
    assert "'Character'" in str(refusal.value)
    assert str(file_state()) == state
    follow_advice(rig)
    before = poses(rig, (1, 2, 3))
    ops.add_controls()
    ops.bake_controls()
    assert_same(poses(rig, (1, 2, 3)), before)
