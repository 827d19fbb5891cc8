"""Knees and elbows that follow their limbs; the chest, the head, the shoulders and foot roll."""

from itertools import pairwise
from math import degrees, radians

import bpy
import numpy as np
import pytest
from mathutils import Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.skeleton.levers import neck_of

from .support import humanoids
from .support.poses import assert_same, head, keys_of, poses, world
from .support.posing import (
    character,
    drag,
    drag_to,
    in_world,
    key_bones,
    key_fk_poses,
    limb_length,
    own_bones,
    present,
    turn,
    with_controls,
)
from .support.reaching import Figure
from .support.rigs import select_bones

UP, FORWARD, LEFT = Vector((0, 0, 1)), Vector((0, -1, 0)), Vector((1, 0, 0))
some_characters = pytest.mark.parametrize("name", ["mannequin", "centimetres", "cmu"])


def pointing(rig, limb):
    """The way of the knee or the elbow from its limb's line."""
    top, joint, end = (head(rig, bone) for bone in limb.joints)
    return (joint - top - (joint - top).project(end - top)).normalized()


def turned(rig, bone, before):
    """Its axis, times its degrees."""
    change = world(rig, bone).to_quaternion() @ before.to_quaternion().inverted()
    return (change if change.w > 0 else -change).to_exponential_map() * degrees(1)


def posed(scheme="unreal", **options):
    rig = humanoids.humanoid(scheme, **options)
    skeleton = recognise(rig)
    api.add_controls(rig)
    return rig, skeleton


@some_characters
@pytest.mark.parametrize(
    ("foot", "hips", "ahead", "above"),
    [((0.6, 0.8), 0, -0.1, 0.9), ((0.65, 0), -0.4, 0.3, 0.5), ((-0.5, 0.05), -0.42, 0.3, -1)],
    ids=["kick", "lunge", "kneel"],
)
def test_a_knee_does_not_turn_over(name, foot, hips, ahead, above):
    rig, skeleton = with_controls(name)
    leg, forward = skeleton.limb("LEG", "LEFT"), in_world(rig, skeleton.forward)
    up, size = in_world(rig, skeleton.up), limb_length(rig, leg) / 0.85
    drag(rig, "IK_Hips", up * size * (hips - 0.03))
    for _ in range(10):
        drag(rig, "IK_FootLeft", (forward * foot[0] + up * foot[1]) * size / 10)
        line = (head(rig, leg.end) - head(rig, leg.upper)).normalized()
        assert pointing(rig, leg).dot(forward.cross(up).cross(line)) > 0.9
    assert pointing(rig, leg).dot(forward) > ahead and pointing(rig, leg).dot(up) > above


@pytest.mark.parametrize("side", ["Left", "Right"])
def test_an_elbow_goes_smoothly_wherever_a_hand_can(side):
    rig, skeleton = posed()
    arm, out = skeleton.limb("ARM", side.upper()), LEFT * (1 if side == "Left" else -1)
    across, behind_head = FORWARD - out, 2 * UP - FORWARD - out
    stops = [out, -UP, FORWARD, across, UP, behind_head, UP, out, -UP, -UP - FORWARD - out / 2]
    shoulder, last, elbows = head(rig, arm.upper), -FORWARD, []
    for start, end in pairwise(stops):
        for step in range(1, 16):
            way = start.normalized().slerp(end.normalized(), step / 15)
            drag_to(rig, f"IK_Hand{side}", shoulder + 0.4 * way)
            assert degrees(pointing(rig, arm).angle(last)) < 20
            last = pointing(rig, arm)
        elbows.append(last)
    hanging, ahead = elbows[:2]
    assert hanging.dot(-FORWARD) > 0.8 and ahead.dot(-UP) > 0.7


def test_a_target_is_moved_and_then_goes_on_with_its_limb():
    rig, skeleton = posed()
    leg = skeleton.limb("LEG", "LEFT")
    drag(rig, "IK_FootLeft", (0, 0, 0.2))
    goal = head(rig, "TARGET_KneeLeft") + Vector((0.45, 0, 0))
    drag_to(rig, "TARGET_KneeLeft", goal)
    assert (head(rig, "TARGET_KneeLeft") - goal).length < 1e-5 and pointing(rig, leg).x > 0.65
    drag(rig, "IK_FootLeft", (0, -0.6, 0.6))
    assert pointing(rig, leg).x > 0.6 and pointing(rig, leg).z > 0.6


@some_characters
def test_the_chest_and_the_head_are_turned_and_dragged(name):
    rig, skeleton = with_controls(name)
    up, forward = in_world(rig, skeleton.up), in_world(rig, skeleton.forward)
    size, still = limb_length(rig, skeleton.legs[0]), [skeleton.hips, skeleton.legs[0].end]
    for control, bone in (
        ("IK_Head", neck_of(rig, recognise(rig))[-1]),
        ("IK_Chest", skeleton.spine[-1]),
    ):
        before, others = world(rig, bone), present(rig, still)
        turn(rig, control, up, 40)
        assert (turned(rig, bone, before) - 40 * up).length < 0.01
        turn(rig, control, up, -40)
        drag(rig, control, forward * 0.05 * size)
        assert turned(rig, bone, before).dot(up.cross(forward)) > 10
        assert_same(present(rig, still), others, distance=1e-5 * size)
        still.append(skeleton.spine[0])


@pytest.mark.parametrize("side", ["Left", "Right"])
def test_a_shoulder_shrugs_while_its_hand_stays(side):
    rig, skeleton = posed(tails_miss=True)
    arm = skeleton.limb("ARM", side.upper())
    drag(rig, f"IK_Hand{side}", (-0.1 if side == "Left" else 0.1, 0, -0.1))
    shoulder, hand = head(rig, arm.upper), present(rig, [arm.end])
    drag(rig, f"IK_Shoulder{side}", (0, -0.02, 0.04))
    assert (head(rig, arm.upper) - shoulder).yz[:] == pytest.approx((-0.02, 0.04), abs=0.003)
    assert_same(present(rig, [arm.end]), hand)


def test_a_gltf_import_in_centimetres_gets_its_shoulders():
    """Its bones are a hundred times too long, and each is drawn as a ball."""
    rig, ball = humanoids.humanoid(), bpy.data.objects.new("Icosphere", None)
    upper = recognise(rig).limb("ARM", "LEFT").upper
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.length *= 100
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig.pose.bones:
        bone.custom_shape = ball
    api.add_controls(rig)
    shoulder = head(rig, upper)
    drag(rig, "IK_ShoulderLeft", (0, 0, 0.04))
    assert head(rig, upper).z - shoulder.z == pytest.approx(0.04, abs=0.003)


def test_a_nameless_skeleton_gets_them_too():
    rig = humanoids.humanoid()
    name = humanoids.anonymise(rig)
    api.add_controls(rig)
    before = world(rig, name["Head"])
    turn(rig, "IK_Head", UP, 30)
    assert turned(rig, name["Head"], before).z == pytest.approx(30, abs=0.01)
    assert {"IK_Chest", "IK_ShoulderLeft"} <= set(rig.pose.bones.keys())


def test_the_head_looks_at_its_target_wherever_the_body_goes():
    rig = humanoids.humanoid(tails_miss=True)
    key_fk_poses(rig, (1,))
    before = present(rig)
    api.add_controls(rig)
    rig.pose.bones["IK_Head"]["look_at"] = 1.0
    rig.pose.bones["IK_Head"].keyframe_insert('["look_at"]')
    assert_same(poses(rig, [1], own_bones(rig)), [before])
    drag_to(rig, "TARGET_Look", Vector((1, -1, 0.5)))
    drag(rig, "IK_Hips", (0.2, 0, -0.2))
    change = world(rig, "Head") @ rig.data.bones["Head"].matrix_local.inverted()
    gaze, way = change.to_3x3() @ FORWARD, Vector((1, -1, 0.5)) - head(rig, "Head")
    assert gaze.normalized().cross(way.normalized()).length < 1e-4 and gaze.dot(way) > 0
    live = present(rig)
    api.bake_controls(rig)
    assert_same(present(rig), live)


@pytest.mark.parametrize("scheme", ["unreal", "cyberpunk"])
@pytest.mark.parametrize(("pivot", "angle"), [("Heel", -30), ("Ball", 40), ("Tip", 50)])
def test_a_foot_rolls(scheme, pivot, angle):
    rig, skeleton = posed(scheme)
    leg, control = skeleton.limb("LEG", "LEFT"), f"ROLL_{pivot}Left"
    drag(rig, "IK_Hips", (0, 0, -0.15))
    foot, toe, point = world(rig, leg.end), world(rig, leg.toe), head(rig, control)
    assert point.z < 0.021
    rig.pose.bones[control].rotation_quaternion = Quaternion(LEFT, radians(angle))
    assert (turned(rig, leg.end, foot) - angle * LEFT).length < 0.01
    assert (world(rig, leg.end) @ foot.inverted() @ point - point).length < 1e-5
    assert turned(rig, leg.toe, toe).x == pytest.approx(angle * (pivot != "Ball"), abs=0.01)
    assert recognise(rig).limb("LEG", "LEFT").control == "IK_FootLeft"


def test_all_of_them_are_baked_off_exactly():
    rig = humanoids.humanoid("cyberpunk", tails_miss=True)
    key_fk_poses(rig, (1, 8))
    api.add_controls(rig)
    bpy.context.scene.frame_set(8)
    controls = ["IK_Chest", "IK_Head", "IK_ShoulderLeft", "ROLL_BallLeft", "ROLL_HeelRight"]
    for control in controls:
        turn(rig, control, Vector((1, 0.5, 0.2)), 25)
    key_bones(rig, controls, 8)
    api.lock(rig, "IK_Head", frame=2, length=5, position=False)
    live = poses(rig, range(10), own_bones(rig))
    api.bake_controls(rig)
    assert_same(poses(rig, range(10)), live)
    assert not rig.animation_data.drivers


def test_unused_controls_leave_their_bones_keys_alone():
    rig = humanoids.humanoid()
    key_fk_poses(rig, (1, 8))
    before = {key: x for key, x in keys_of(rig).items() if "Neck" in key[0] or "Collar" in key[0]}
    api.add_controls(rig)
    api.bake_controls(rig)
    assert before and before.items() <= keys_of(rig).items()


def test_a_lock_on_the_head_is_baked_under_its_control():
    rig, _ = posed()
    for frame, angle in ((1, 0), (12, 50)):
        turn(rig, "IK_Head", Vector((0.3, 0, 1)), angle)
        key_bones(rig, ["IK_Head"], frame)
    lock = api.lock(rig, "Head", frame=2, position=False)
    live = poses(rig, range(14), own_bones(rig))
    api.bake([lock])
    assert_same(poses(rig, range(14), own_bones(rig)), live)


def test_a_pulled_knee_gets_to_its_pin():
    rig, _ = posed()
    body = Figure(rig)
    leg = body.skeleton.limb("LEG", "LEFT")
    body.hold(body.skeleton.limb("LEG", "RIGHT"), 1, 40, 0)
    lock = api.hold(rig, leg.lower, 10, 20, 8, 8, pull=1)
    lock.empty.location = (0.25, -0.2, 0.15)
    assert body.miss(lock, leg.lower, [10, 20]) < 1e-3
    live = poses(rig, range(30), own_bones(rig))
    assert np.abs(np.diff(body.path(leg.lower, range(30)), axis=0)).max() < 0.12
    api.bake([lock])
    assert_same(poses(rig, range(30), own_bones(rig)), live)


def test_auto_lock_bends_the_toes_and_not_the_roll():
    rig = character("cmu", animated=True)
    toes = {leg.toe for leg in recognise(rig).legs}
    api.add_controls(rig)
    report = api.auto_lock(rig)
    locked = {lock.bone for lock in report.locks}
    assert locked & toes and locked <= {*toes, "IK_FootLeft", "IK_FootRight", "IK_Hips", "IK_ROOT"}
    assert report.slide_after < report.slide_before / 10
    live = poses(rig, range(30), own_bones(rig))
    api.bake_all(rig)
    assert_same(poses(rig, range(30), own_bones(rig)), live, distance=1e-3)


def test_a_pose_is_pasted_flipped():
    rig, _ = posed()
    select_bones(rig, *(bone.name for bone in rig.data.collections["IK Controls"].bones))
    drag(rig, "IK_HandLeft", (-0.4, -0.3, 0))
    drag(rig, "TARGET_ElbowLeft", (0.1, 0, 0.2))
    drag(rig, "IK_ShoulderLeft", (0, 0, 0.03))
    turn(rig, "ROLL_BallLeft", "X", 30)
    wanted = [head(rig, f"{bone}_l") * Vector((-1, 1, 1)) for bone in ("lowerarm", "calf")]
    bpy.ops.pose.copy()
    bpy.ops.pose.paste(flipped=True)
    assert np.allclose([head(rig, "lowerarm_r"), head(rig, "calf_r")], wanted, atol=1e-4)
