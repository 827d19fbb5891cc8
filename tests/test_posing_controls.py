"""Add IK Controls, posing with them, and Snap Controls to Pose."""

from math import radians

import bpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mathutils import Matrix, Quaternion, Vector

from gh_ik_lock.skeleton import driving_control, limb_ending_at, recognise

from .support import humanoids
from .support.clips import load_clip
from .support.poses import (
    assert_same,
    file_state,
    go_to,
    head,
    keys_of,
    poses,
    save_and_reopen,
    world,
)
from .support.posing import (
    CHARACTERS,
    LIMB_CONTROLS,
    character,
    drag,
    drag_to,
    in_world,
    key_bones,
    key_control_poses,
    key_fk_poses,
    limb_length,
    own_bones,
    pose_at_random,
    present,
    with_controls,
)
from .support.rigs import push_down, select_bones, select_objects

ops = bpy.ops.gh_ik_lock
every_character = pytest.mark.parametrize("name", CHARACTERS)


def test_controls_are_yellow_boxes_in_their_own_collection():
    rig = character("game")
    select_bones(rig, "Head")
    rig.data.bones.active = rig.data.bones["Head"]
    ops.add_controls()
    fingers = {f"IK_{finger}{side}" for finger in humanoids.FINGERS for side in ("Left", "Right")}
    poles = {f"TARGET_{joint}{side}" for joint in ("Elbow", "Knee") for side in ("Left", "Right")}
    trunk = {"IK_ROOT", "IK_Hips", "IK_Pelvis", "IK_SPINE", "IK_Chest", "IK_Head", "TARGET_Look"}
    sided = ("IK_Shoulder", "ROLL_Heel", "ROLL_Ball", "ROLL_Tip")
    trunk |= {part + side for part in sided for side in ("Left", "Right")}
    controls = rig.data.collections["IK Controls"].bones
    assert {bone.name for bone in controls} == {*LIMB_CONTROLS, *fingers, *poles, *trunk}
    for bone in controls:
        assert (bone.color.palette, bone.use_deform) == ("THEME09", False)
        assert len(rig.pose.bones[bone.name].custom_shape.data.edges) == 12
    assert bpy.context.mode == "POSE"
    assert [bone.name for bone in bpy.context.selected_pose_bones] == ["Head"]
    assert rig.data.bones.active.name == "Head"
    assert all(curve.driver.is_simple_expression for curve in rig.animation_data.drivers)


@settings(max_examples=12)
@given(
    style=st.sampled_from(["mixamo", "daz", "cyberpunk"]),
    seed=st.integers(0, 1000),
    amount=st.sampled_from([0, 0.002, 0.05, 0.2, 1.2]),
    scale=st.sampled_from([(1, 1, 1), (-1, 1, 1), (0.5, 1, 2)]),
    mode=st.sampled_from(["QUATERNION", "ZXY", "AXIS_ANGLE"]),
    connected=st.booleans(),
)
def test_adding_keeps_any_pose(style, seed, amount, scale, mode, connected):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    rig = humanoids.humanoid(style, connected=connected, tails_miss=not connected)
    rig.scale = scale
    for bone in rig.pose.bones:
        bone.rotation_mode = mode
    pose_at_random(rig, seed, amount)
    before = present(rig)
    ops.add_controls()
    assert_same(present(rig), before)


@every_character
def test_limbs_follow_their_controls_as_hinges(name):
    rig, skeleton = with_controls(name)
    forward = in_world(rig, skeleton.forward)
    for limb, found in zip(skeleton.limbs, recognise(rig).limbs, strict=True):
        assert driving_control(rig, limb.end) == found.control in LIMB_CONTROLS
        assert limb_ending_at(rig, limb.end) is limb_ending_at(rig, found.control) is None
        front = forward if limb.kind == "LEG" else -forward
        assert (head(rig, found.pole) - head(rig, limb.lower)).normalized().dot(front) > 0.9
        hip, ankle, length = head(rig, limb.upper), head(rig, limb.end), limb_length(rig, limb)
        side = front.cross(ankle - hip)
        bends = []
        for share, sway in ((0.9, 0), (0.7, 0.3), (0.5, -0.3), (0.3, 0.1)):
            goal = hip.lerp(ankle, share) + sway * side
            drag_to(rig, found.control, goal)
            assert (head(rig, limb.end) - goal).length < 1e-4 * length
            assert limb_length(rig, limb) == pytest.approx(length, rel=1e-5)
            assert (head(rig, limb.lower) - hip.lerp(goal, 0.5)).dot(front) > 0.1 * length
            drag(rig, found.pole, sway * side)
            upper, lower = (world(rig, x).to_quaternion() for x in (limb.upper, limb.lower))
            bends.append(upper.inverted() @ lower)
        axes = [(bend @ bends[0].inverted()).axis for bend in bends[1:]]
        assert all(axis.cross(axes[0]).length < 1e-3 for axis in axes)
        drag_to(rig, found.control, hip.lerp(ankle, 1.5))
        assert (head(rig, limb.end) - hip).length == pytest.approx(length, rel=1e-4)


def test_a_stretched_thigh_still_reaches_its_control():
    rig = humanoids.humanoid("unreal")
    pose_at_random(rig, 3, 0.3)
    rig.pose.bones["thigh_l"].scale.y = 1.15
    rig.pose.bones["pelvis"].scale = (1.2, 1.2, 1.2)
    rig.pose.bones["Spine"].scale = (0.9, 1.1, 1)
    before = present(rig)
    ops.add_controls()
    assert_same(present(rig), before)
    for share in (0.95, 0.7, 0.7):
        goal = head(rig, "thigh_l").lerp(head(rig, "foot_l"), share)
        drag_to(rig, "IK_FootLeft", goal)
        assert (head(rig, "foot_l") - goal).length < 1e-4
    live = present(rig)
    ops.bake_controls()
    assert_same(poses(rig, [1]), [live])


def test_scaling_the_root_scales_the_pose():
    rig = humanoids.humanoid()
    pose_at_random(rig, 4)
    ops.add_controls()
    before, centre = [each.translation for each in present(rig)], head(rig, "IK_ROOT")
    rig.pose.bones["IK_ROOT"].scale = (2, 2, 2)
    for old, new in zip(before, present(rig), strict=True):
        assert (new.translation - centre.lerp(old, 2)).length < 1e-4


def test_a_knee_that_was_locked_backwards_bends_forwards():
    rig = humanoids.humanoid("unreal")
    calf = rig.pose.bones["calf_l"]
    back = calf.bone.matrix_local.to_3x3().inverted() @ Vector((1, 0, 0))
    calf.rotation_quaternion = Quaternion(back, radians(-4))
    ops.add_controls()
    drag(rig, "IK_Hips", (0, 0, -0.01))
    assert head(rig, "calf_l").y < head(rig, "thigh_l").lerp(head(rig, "foot_l"), 0.5).y - 0.05


@every_character
def test_trunk_controls(name):
    rig, skeleton = with_controls(name)
    size = limb_length(rig, skeleton.legs[0])
    up, forward = in_world(rig, skeleton.up), in_world(rig, skeleton.forward)
    assert recognise(rig).hips == "IK_Hips"

    before = present(rig)
    drag(rig, "IK_ROOT", (size, 0, size))
    assert_same(present(rig), [Matrix.Translation((size, 0, size)) @ each for each in before])

    ends, hips = [limb.end for limb in skeleton.limbs], head(rig, skeleton.hips)
    for arm in recognise(rig).arms:
        drag_to(rig, arm.control, head(rig, arm.end).lerp(head(rig, arm.upper), 0.5))
    before = present(rig, ends)
    drag(rig, "IK_Hips", -0.1 * size * up)
    assert_same(present(rig, ends), before, distance=1e-4 * size)
    assert (head(rig, skeleton.hips) - hips + 0.1 * size * up).length < 1e-5 * size

    shift, hips = 0.05 * size * up.cross(forward), head(rig, skeleton.hips)
    chest = skeleton.spine[-1]
    before, still = present(rig, [chest]), present(rig, ends)
    drag(rig, "IK_Pelvis", shift)
    assert (head(rig, skeleton.hips) - hips - shift).length < 1e-5 * size
    assert_same(present(rig, ends), still, distance=1e-4 * size)
    # A spine whose joints are all connected cannot lengthen, so its chest dips a little.
    is_rigid = all(rig.data.bones[x].use_connect for x in (skeleton.spine[0], chest))
    assert_same(present(rig, [chest]), before, distance=(0.005 if is_rigid else 1e-5) * size)

    drag(rig, "IK_Pelvis", -shift)
    lowest, hips = world(rig, skeleton.spine[0]), present(rig, [skeleton.hips])
    rig.pose.bones["IK_SPINE"].rotation_quaternion = Quaternion((1, 0, 0), 0.4)
    turn = world(rig, skeleton.spine[0]).to_quaternion() @ lowest.to_quaternion().inverted()
    assert abs(turn.w) == pytest.approx(np.cos(0.2), abs=1e-5)
    assert_same(present(rig, [skeleton.hips]), hips)


@pytest.mark.parametrize("nameless", [False, True])
@pytest.mark.parametrize("side", ["Left", "Right"])
def test_a_finger_curls_toward_the_palm_and_still_poses(side, nameless):
    rig = humanoids.humanoid("cyberpunk", tails_miss=True)
    name = humanoids.anonymise(rig) if nameless else {x: x for x in own_bones(rig)}
    ops.add_controls()
    for finger in humanoids.FINGERS:
        tip, control = name[f"{side}{finger}3"], rig.pose.bones[f"IK_{finger}{side}"]
        start = head(rig, tip)
        control.rotation_quaternion = Quaternion((1, 0, 0), 0.6)
        assert head(rig, tip).z < start.z - 0.02
        control.rotation_quaternion = Quaternion()
        drag(rig, control.name, (0, 0, -0.05))
        curled = head(rig, tip)
        assert curled.z < start.z - 0.02
        rig.pose.bones[name[f"{side}{finger}2"]].rotation_quaternion = Quaternion((1, 1, 1), 1)
        assert (head(rig, tip) - curled).length > 0.005


@pytest.mark.parametrize("name", ["mannequin", "cmu"])
def test_real_animation_carries_over_and_is_kept(name):
    rig = character(name, animated=True)
    bones, frames, keys = own_bones(rig), range(-2, 70), keys_of(rig)
    before, size = poses(rig, frames, bones), limb_length(rig, recognise(rig).legs[0])
    ops.add_controls()
    assert_same(poses(rig, frames, bones), before, distance=1e-4 * size)
    assert keys.items() <= keys_of(rig).items()


def test_motion_in_the_nla_and_unkeyed_posing_carry_over():
    rig = humanoids.humanoid()
    key_fk_poses(rig, (1, 9))
    push_down(rig)
    bones, before = own_bones(rig), poses(rig, range(12))
    go_to(4)
    pose_at_random(rig, 77)
    unkeyed = present(rig)
    ops.add_controls()
    assert_same(present(rig), unkeyed)
    assert_same(poses(rig, range(12), bones), before)


@every_character
def test_snap_to_a_pasted_pose(name):
    rig = character(name)
    pose_at_random(rig, 5)
    wanted, size = present(rig), limb_length(rig, recognise(rig).legs[0])
    pose_at_random(rig, 6)
    ops.add_controls()
    drag(rig, "IK_ROOT", (1, 2, 3))
    rig.pose.bones["IK_IndexLeft"].location.z = 0.01
    pose_at_random(rig, 5)
    ops.snap_controls()
    assert_same(present(rig), wanted, distance=1e-4 * size)


def test_snapping_one_pose_leaves_the_other_poses():
    rig = humanoids.humanoid()
    pose_at_random(rig, 1)
    wanted, bones = present(rig), own_bones(rig)
    pose_at_random(rig, 2)
    ops.add_controls()
    key_control_poses(rig, (1, 5))
    key_bones(rig, bones, 1)
    key_bones(rig, bones, 5)
    others = poses(rig, (1, 5), bones)
    go_to(3)
    pose_at_random(rig, 1)
    ops.snap_controls()
    key_bones(rig, bones, 3)
    assert_same(poses(rig, (1, 5), bones), others)
    assert_same(poses(rig, [3], bones), [wanted])


def test_snap_all_frames_brings_in_another_action_after_renames_and_reload(tmp_path):
    rig = humanoids.humanoid()
    key_fk_poses(rig, (1, 6))
    wanted, action = poses(rig, range(8)), rig.animation_data.action
    rig.animation_data_clear()
    ops.add_controls()
    rig.animation_data_clear()
    rig.keyframe_insert("hide_render")
    rig.animation_data.action = action
    rig.data.bones["IK_HandLeft"].name = 'odd "name" \\'
    save_and_reopen(tmp_path)
    rig = bpy.context.object
    ops.snap_controls(all_frames=True)
    assert_same(poses(rig, range(8), own_bones(rig)), wanted)


def linked(folder):
    humanoids.humanoid()
    path = str(folder / "library.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        wanted.objects = ["Character"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    return wanted.objects[0]


def sharing_bones(_):
    rig = humanoids.humanoid()
    bpy.context.scene.collection.objects.link(rig.copy())
    return rig


def with_a_taken_name(_):
    rig = humanoids.humanoid()
    rig.data.bones["Head"].name = "IK_ROOT"
    return rig


def folded_flat(_):
    rig = humanoids.humanoid()
    key_fk_poses(rig, (1, 3))
    shin = rig.pose.bones["mixamorig:LeftLeg"]
    # Thigh and shin are then equally long, so the ankle is on the hip.
    shin.location = shin.bone.matrix_local.to_3x3().inverted() @ Vector((0, 0, 0.01))
    shin.rotation_quaternion = Quaternion((1, 0, 0), radians(180))
    key_bones(rig, [shin.name], 3)
    return rig


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: load_clip("Fox.glb"), "humanoid"),
        (lambda _: load_clip("robot.blend"), "already has IK"),
        (lambda _: with_controls("twist_bones")[0], "already has these controls"),
        (linked, "linked"),
        (sharing_bones, "Single User"),
        (with_a_taken_name, "Rename"),
        (folded_flat, "cannot hold this pose"),
    ],
)
def test_a_refusal_changes_nothing(make, message, tmp_path):
    rig = make(tmp_path)
    select_objects(rig)
    state, bones, pose = file_state(), rig.data.bones.keys(), present(rig)
    with pytest.raises(RuntimeError, match=message):
        ops.add_controls()
    assert (file_state(), rig.data.bones.keys()) == (state, bones)
    assert_same(present(rig), pose)


def test_adding_is_one_undo_step():
    bones = humanoids.humanoid().data.bones.keys()
    bpy.ops.ed.undo_push()
    ops.add_controls("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == ["Character"]
    assert bpy.data.objects["Character"].data.bones.keys() == bones
