"""Posing controls on free feet and hands, wrist bones, legs without feet, and followers."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.blender.versions import slots_of
from gh_ik_lock.skeleton import driving_control, recognise

from .support import humanoids
from .support.clips import load_clip
from .support.poses import assert_same, go_to, head, look_unchanged, poses, save_and_reopen, world
from .support.posing import drag, drag_to, key_bones, key_fk_poses, own_bones, present
from .support.rigs import select_objects

pytestmark = pytest.mark.slow

ops = bpy.ops.gh_ik_lock
FRAMES = range(1, 10)
UNREAL = humanoids.SCHEMES["unreal"]
ENDS = {"foot_l": "calf_l", "foot_r": "calf_r", "hand_l": "lowerarm_l", "hand_r": "lowerarm_r"}


def key_to_ride(rig, riders):
    """Key each bone to move as a child of another would, as an exporter does."""
    key_fk_poses(rig, (1, 5, 9))
    for frame in FRAMES:
        go_to(frame)
        for name, host in riders.items():
            bone, above = rig.pose.bones[name], rig.pose.bones[host]
            bone.matrix = above.matrix @ above.bone.matrix_local.inverted() @ bone.bone.matrix_local
            bpy.context.view_layer.update()
        key_bones(rig, riders, frame)
    go_to(3)
    return rig


def free_ended(parent="Origin"):
    joints = humanoids.humanoid_joints(UNREAL)
    joints |= {name: (parent, joints[name][1]) for name in ENDS}
    return key_to_ride(humanoids.build(joints), ENDS)


def with_followers():
    joints = humanoids.humanoid_joints(UNREAL)
    joints["ik_foot_l"] = (None, joints["foot_l"][1])
    joints["ik_hand_gun"] = ("Origin", joints["hand_r"][1])
    joints["ik_hand_l"] = ("ik_hand_gun", joints["hand_l"][1])
    riders = {"ik_foot_l": "foot_l", "ik_hand_gun": "hand_r", "ik_hand_l": "hand_l"}
    return key_to_ride(humanoids.build(joints, tails_miss=True), riders), riders


def playing(file, action_name, bone):
    load_clip(file)
    rig = next(x for x in bpy.data.objects if x.pose and bone in x.pose.bones and x.animation_data)
    action = next(x for x in bpy.data.actions if x.name.startswith(action_name))
    slots = slots_of(action)
    slot = next((x for x in slots if x and x.name_display == rig.name), slots[0])
    Clip(action, slot).assign_to(rig.animation_data)
    select_objects(rig)
    go_to(3)
    return rig


def opening(rig, end, above):
    """How far a bone is from where it would be as the other's child."""
    bones = rig.data.bones
    seat = bones[above].matrix_local.inverted() @ bones[end].head_local
    return (world(rig, above) @ seat - head(rig, end)).length


def add_controls_unseen(rig):
    bones, before = own_bones(rig), poses(rig, FRAMES)
    ops.add_controls()
    assert_same(poses(rig, FRAMES, bones), before)


def bake_unseen(rig):
    key_bones(rig, rig.data.collections["IK Controls"].bones.keys(), 3)
    bones = own_bones(rig)
    live = poses(rig, FRAMES, bones)
    ops.bake_controls()
    assert rig.data.bones.keys() == bones
    assert_same(poses(rig, FRAMES), live)


def assert_carried(rig, control, upper, joints):
    """In reach, out of reach and as the body moves, these (end, bone above) open no further."""
    end, gaps = joints[0][0], [opening(rig, *joint) for joint in joints]
    size = (head(rig, end) - head(rig, upper)).length
    goal = head(rig, end).lerp(head(rig, upper), 0.3)
    drag_to(rig, control, goal)
    assert (head(rig, end) - goal).length < 1e-4 * size
    for name, offset in (
        (control, (0.1, 0, 0)),
        ("IK_Hips", (0, 0.2, 1.5)),
        (control, (3, 1, -2)),
        ("IK_ROOT", (1, 1, 0)),
    ):
        drag(rig, name, Vector(offset) * size)
        assert [opening(rig, *x) for x in joints] == pytest.approx(gaps, abs=1e-4 * size)


@pytest.mark.parametrize("parent", ["Origin", None])
def test_free_feet_and_hands_stay_on_their_limbs(parent):
    rig = free_ended(parent)
    add_controls_unseen(rig)
    assert driving_control(rig, "foot_l") == driving_control(rig, "calf_l") == "IK_FootLeft"
    assert_carried(rig, "IK_FootLeft", "thigh_l", [("foot_l", "calf_l")])
    assert_carried(rig, "IK_HandRight", "upperarm_r", [("hand_r", "lowerarm_r")])
    bake_unseen(rig)


def test_a_free_foot_stays_put_under_the_hips_and_turns_with_its_control():
    rig = free_ended()
    ops.add_controls()
    before = world(rig, "foot_l")
    drag(rig, "IK_Hips", (head(rig, "foot_l") - head(rig, "thigh_l")) * 0.2)
    assert_same(present(rig, ["foot_l"]), [before])
    rig.pose.bones["IK_FootLeft"].rotation_quaternion @= Quaternion((1, 0, 0), 0.5)
    turn = world(rig, "foot_l").to_quaternion() @ before.to_quaternion().inverted()
    assert abs(turn.w) == pytest.approx(np.cos(0.25), abs=1e-5)
    assert opening(rig, "foot_l", "calf_l") < 1e-5


def test_a_lock_on_the_control_of_a_free_foot_is_baked():
    rig = free_ended()
    ops.add_controls()
    api.lock(rig, "IK_FootLeft", frame=1, length=8)
    bake_unseen(rig)
    for frame in FRAMES:
        go_to(frame)
        assert opening(rig, "foot_l", "calf_l") < 1e-4


@pytest.mark.parametrize("make", [free_ended, lambda: with_followers()[0]])
def test_snap_and_split_after_a_reload(make, tmp_path):
    rig = make()
    bones, wanted = own_bones(rig), poses(rig, FRAMES)
    ops.add_controls()
    drag(rig, "IK_FootLeft", (0, 0.2, 0.3))
    key_bones(rig, ["IK_FootLeft"], 3)
    save_and_reopen(tmp_path)
    rig = bpy.context.object
    ops.snap_controls(all_frames=True)
    assert_same(poses(rig, FRAMES, bones), wanted)
    ops.split_poses()
    pose = bpy.data.actions["Pose_04"]
    Clip(pose, slots_of(pose)[0]).assign_to(rig.animation_data)
    assert_same(poses(rig, [0], bones)[0], wanted[3])


def test_followers_follow_while_posing_and_after_the_bake():
    rig, riders = with_followers()
    add_controls_unseen(rig)
    assert_carried(rig, "IK_FootLeft", "thigh_l", [("foot_l", "calf_l"), *riders.items()])
    assert_carried(rig, "IK_HandRight", "upperarm_r", [("hand_r", "lowerarm_r"), *riders.items()])
    rig.pose.bones["IK_FootLeft"].rotation_quaternion @= Quaternion((1, 0, 0), 0.5)
    bake_unseen(rig)
    rest = {bone.name: bone.matrix_local for bone in rig.data.bones}
    for frame in FRAMES:
        for name, host in riders.items():
            riding = world(rig, host, frame) @ rest[host].inverted() @ rest[name]
            assert_same(present(rig, [name]), [riding])


def test_legs_without_feet():
    joints = humanoids.humanoid_joints(UNREAL)
    rig = humanoids.build({x: y for x, y in joints.items() if not x.startswith(("foot", "ball"))})
    with edit_bones(rig) as bones:
        for side in "lr":
            bones[f"calf_{side}"].tail = joints[f"foot_{side}"][1]
    rest_tip = rig.data.bones["calf_l"].matrix_local.inverted()
    key_fk_poses(rig, (1, 9))
    go_to(3)
    add_controls_unseen(rig)
    tip = rest_tip @ rig.data.bones["IK_FootLeft"].head_local
    assert rig.data.bones["IK_FootLeft"].head_local.z < 0.15
    assert driving_control(rig, "calf_l") == "IK_FootLeft"
    goal = head(rig, "IK_FootLeft").lerp(head(rig, "thigh_l"), 0.3)
    drag_to(rig, "IK_FootLeft", goal)
    drag(rig, "IK_Hips", (0.05, 0, -0.05))
    assert (world(rig, "calf_l") @ tip - goal).length < 1e-4
    ops.split_poses()
    bake_unseen(rig)


def test_the_robot():
    rig = playing("robot.glb", "Robot_Walking", "Foot.L")
    add_controls_unseen(rig)
    assert_carried(rig, "IK_FootLeft", "UpperLeg.L", [("Foot.L", "LowerLeg.L")])
    bake_unseen(rig)


def test_the_robots_palm_bones_turn_as_one_hand():
    rig = playing("robot.glb", "Robot_Walking", "Foot.L")
    ops.add_controls()
    fingers = ["Thumb2.L", "Index.L", "Middle1.L", "Ring1.L"]
    before, control = present(rig, fingers), world(rig, "IK_HandLeft")
    rig.pose.bones["IK_HandLeft"].rotation_quaternion @= Quaternion((1, 1, 0), 0.7)
    turn = world(rig, "IK_HandLeft") @ control.inverted()
    assert_same(present(rig, fingers), [turn @ each for each in before])
    bake_unseen(rig)


@pytest.mark.parametrize("by", ["anchor", "lock"])
def test_they_also_do_under_an_anchor_or_a_lock(by):
    rig = playing("robot.glb", "Robot_Walking", "Foot.L")
    hand = recognise(rig).limb("ARM", "LEFT").end
    fingers = [hand, "Thumb2.L", "Index.L", "Middle1.L", "Ring1.L"]
    before = poses(rig, [12], fingers)[0]
    if by == "anchor":
        anchor = api.create_anchor("LEFT_HAND")
        anchor.empty.location, anchor.blend_in_time = before[0, :3, 3], 0.1
        anchor.activate(rig, frame=3)
        anchor.deactivate(frame=14)
    else:
        api.hold(rig, hand, 10, 14).empty.rotation_euler.y += 0.8
    held = poses(rig, [12], fingers)[0]
    assert_same(held @ np.linalg.inv(before) @ before[0], [held[0]] * len(held))
    with look_unchanged(rig, range(1, 24)):
        api.bake(api.locks(rig))


def test_each_finger_on_the_robots_palm_bones_has_a_control():
    rig = playing("robot.glb", "Robot_Walking", "Foot.L")
    ops.add_controls()
    for finger, bone in (("Index", "Index"), ("Middle", "Middle1"), ("Ring", "Ring1")):
        before = world(rig, f"{bone}.L").to_quaternion()
        rig.pose.bones[f"IK_{finger}Left"].rotation_quaternion @= Quaternion((1, 0, 0), 0.5)
        turn = world(rig, f"{bone}.L").to_quaternion().rotation_difference(before)
        assert abs(turn.w) == pytest.approx(np.cos(0.25), abs=1e-3)
    bake_unseen(rig)


@pytest.mark.parametrize("has_clip", [True, False])
def test_followers_are_carried_though_no_clip_plays(has_clip):
    rig, riders = with_followers()
    action, rig.animation_data.action = rig.animation_data.action, None
    if not has_clip:
        bpy.data.actions.remove(action)
        del riders["ik_hand_gun"]  # only its keys tell which hand it goes with
    ops.add_controls()
    before = {x: world(rig, y).inverted() @ world(rig, x) for x, y in riders.items()}
    for control in ("IK_FootLeft", "IK_HandLeft", "IK_HandRight"):
        drag_to(rig, control, head(rig, control).lerp(head(rig, "IK_Hips"), 0.2))
    for rider, leader in riders.items():
        assert_same([world(rig, rider)], [world(rig, leader) @ before[rider]])


@pytest.mark.parametrize("scheme", ["unreal", "mixamo"])
@pytest.mark.parametrize("tails_miss", [False, True])
def test_arms_without_hands_are_found_and_posed(scheme, tails_miss):
    names = humanoids.SCHEMES[scheme]
    joints = humanoids.humanoid_joints(names, arm_drop=45, fingers=False)
    wrist = joints[names.name("hand", "LEFT")][1]
    for side in humanoids.SIDES:
        del joints[names.name("hand", side)]
    rig = humanoids.build(joints, tails_miss=tails_miss)
    forearm = names.name("forearm", "LEFT")
    if not tails_miss:
        with edit_bones(rig) as bones:
            bones[forearm].tail = wrist
    skeleton = recognise(rig)
    assert [arm.end for arm in skeleton.arms] == [names.name("forearm", x) for x in humanoids.SIDES]
    tip = Vector(skeleton.arms[0].tip)
    assert (world(rig, forearm) @ tip - wrist).length < 0.025
    ops.add_controls()
    drag_to(rig, "IK_HandLeft", goal := wrist + Vector((-0.1, -0.15, 0.1)))
    assert (world(rig, forearm) @ tip - goal).length < 1e-4


def test_corrections_follow_renamed_bones():
    rig = humanoids.humanoid("unreal")
    ops.correct_limb(upper="thigh_l", lower="calf_l", end="foot_l", flip_bend=True)
    ops.ignore_limb(end="hand_r")
    ops.correct_hips(hips="Origin")
    name = humanoids.anonymise(rig)
    skeleton = recognise(rig)
    bends = {limb.end: limb.bend[1] for limb in skeleton.limbs}
    assert bends[name["foot_l"]] == pytest.approx(1) and name["hand_r"] not in bends
    assert skeleton.hips == name["Origin"]


def test_the_knights_wrists_and_followers():
    rig = playing("Knight.glb", "Walking_A", "wrist.l")
    add_controls_unseen(rig)
    apart = (head(rig, "IK-foot.l") - head(rig, "foot.l")).length
    assert_carried(rig, "IK_HandLeft", "upperarm.l", [("hand.l", "wrist.l")])
    assert (head(rig, "IK-foot.l") - head(rig, "foot.l")).length == pytest.approx(apart, abs=1e-4)
    bake_unseen(rig)
