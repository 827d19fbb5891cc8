"""Whole-body posing on one frame."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.ui.overlay import paint
from gh_ik_lock.ui.posing import balance
from gh_ik_lock.workflows.posing.parts import pinned_bones, usual_parts
from gh_ik_lock.workflows.posing.reach import Reach

from .support import humanoids
from .support.actions import switch
from .support.bodies import character
from .support.clips import load_clip
from .support.poses import assert_same, curves_of, file_state, go_to, head, keys_of, poses, world
from .support.posing import drag, key_bones, key_fk_poses, own_bones, present, turn
from .support.rigs import generate_rigify, select_bones
from .support.skins import skin

ops = bpy.ops.gh_ik_lock
MM = 1e-3


def with_controls(rig):
    api.add_controls(rig)
    return rig


def rigify_in_fk():
    rig = generate_rigify()
    for bone in (x for x in rig.pose.bones if "IK_FK" in x):
        bone["IK_FK"] = 1.0
    rig.update_tag()
    return rig


def moved_and_turned():
    rig = humanoids.humanoid("daz", tails_miss=True)
    rig.location, rig.rotation_euler.z = (0.02, 0.03, 3), 0.2
    for number, bone in enumerate(rig.pose.bones):
        bone.rotation_mode = ("ZXY", "AXIS_ANGLE")[number % 2]
    return rig


def with_every_switch():
    rig = with_controls(humanoids.humanoid("cyberpunk"))
    api.set_ik(rig, "IK_FootRight", False)
    api.set_follow(rig, "IK_HandLeft", True)
    drag(rig, "IK_Hips", (0, 0, -0.03))
    turn(rig, "IK_Chest", "Z", 20)
    turn(rig, "ROLL_BallLeft", "X", 15)
    return rig


RIGS = {
    "plain": humanoids.mixamo_in_centimetres,
    "moved": moved_and_turned,
    "controls": lambda: with_controls(humanoids.mixamo_in_centimetres()),
    "switched": with_every_switch,
    "rigify": generate_rigify,
    "rigify_fk": rigify_in_fk,
}


class Body:
    def __init__(self, rig):
        self.rig, skeleton = rig, recognise(rig)
        self.hips, self.chest, self.head, *_ = usual_parts(rig, skeleton)
        self.arm, self.leg = skeleton.limb("ARM", "LEFT"), skeleton.limb("LEG", "LEFT")
        self.hand, self.foot = self.arm.end, self.leg.end
        self.other_hand = skeleton.limb("ARM", "RIGHT").end
        self.other_foot = skeleton.limb("LEG", "RIGHT").end

    def reach(self, bone, way, **options):
        """Move a bone by so much, and see that it gets there while the feet stay."""
        rig, feet = self.rig, [x for x in (self.foot, self.other_foot) if x != bone]
        goal, before = head(rig, bone) + Vector(way), present(rig, feet)
        assert api.reach(rig, {bone: goal}, **options) == []
        assert (head(rig, bone) - goal).length < MM
        assert_same(present(rig, feet), before, distance=MM, degrees=0.2)


def lowest_skin():
    graph = bpy.context.evaluated_depsgraph_get()
    meshes = (x.evaluated_get(graph) for x in bpy.data.objects if x.find_armature())
    return min((x.matrix_world @ vertex.co).z for x in meshes for vertex in x.data.vertices)


@pytest.mark.parametrize("kind", RIGS)
def test_the_body_follows_a_hand_the_head_the_chest_and_a_foot(kind):
    body = Body(RIGS[kind]())
    rig, state = body.rig, keys_of(body.rig)
    hips, thigh = head(rig, body.leg.upper), head(rig, body.leg.lower) - head(rig, body.leg.upper)
    body.reach(body.head, (0.05, -0.2, -0.1))
    body.reach(body.chest, (0, 0.05, -0.1))
    body.reach(body.hand, (-0.3, -0.4, -0.75))
    assert head(rig, body.leg.upper).z < hips.z - 0.1
    body.reach(body.head, (0, 0.2, 0.3))
    body.reach(body.foot, (0, -0.5, 0.5))
    now = head(rig, body.leg.lower) - head(rig, body.leg.upper)
    assert now.length == pytest.approx(thigh.length, rel=0.03) and now.y < -0.3
    assert keys_of(rig) == state and not api.locks(rig)


def test_a_hand_within_reach_moves_its_arm_alone_and_keeps_its_wrist():
    body = Body(humanoids.humanoid())
    rig, arm = body.rig, body.arm
    others = [body.hips, body.head, body.other_hand, arm.upper]
    before, wrist = present(rig, others[:3]), world(rig, arm.lower).inverted() @ world(rig, arm.end)
    body.reach(body.hand, (-0.5, -0.3, -0.2))
    assert_same(present(rig, others[:3]), before, distance=MM, degrees=0.2)
    assert_same([world(rig, arm.lower).inverted() @ world(rig, arm.end)], [wrist], degrees=0.1)
    assert head(rig, arm.lower).z < head(rig, arm.upper).z - 0.15


def test_the_weight_goes_over_the_standing_foot_and_back():
    body = Body(humanoids.humanoid())
    body.reach(body.foot, (0, -0.4, 0.5))
    assert head(body.rig, body.hips).x < -0.05
    body.reach(body.foot, (0, 0.4, -0.5))
    assert abs(head(body.rig, body.hips).x) < 0.03
    rest = body.rig.data.bones[body.foot].matrix_local
    change = (world(body.rig, body.foot) @ rest.inverted()).to_3x3()
    assert (change @ Vector((0, 0, 1))).z > 0.999


@pytest.mark.parametrize("kind", ["plain", "controls", "rigify"])
def test_a_pinned_hand_and_head_stay(kind):
    body = Body(RIGS[kind]())
    rig, pinned = body.rig, [body.other_hand, body.head]
    body.reach(body.other_hand, (0.3, -0.3, -0.2))
    body.reach(body.head, (0, -0.25, -0.2), pinned=pinned[:1])
    before, chest = present(rig, pinned), head(rig, body.chest)
    body.reach(body.hips, (0, -0.06, 0), pinned=pinned)
    assert_same(present(rig, pinned), before, distance=MM, degrees=0.5)
    assert (head(rig, body.chest) - chest).length > 0.01


@pytest.mark.parametrize("kind", ["plain", "controls"])
def test_a_pinned_knee_stays(kind):
    body = Body(RIGS[kind]())
    body.reach(body.hips, (0, 0.05, -0.15))
    knee = head(body.rig, body.leg.lower)
    body.reach(body.hand, (0, -0.3, -0.4), pinned=[body.leg.lower])
    assert (head(body.rig, body.leg.lower) - knee).length < MM


def test_two_hands_and_a_fingertip():
    body = Body(humanoids.humanoid("unreal"))
    goals = {"Index3_l": (0.2, -0.9, 1.0), "hand_r": (-0.2, -0.7, 0.9)}
    assert api.reach(body.rig, goals) == []
    assert all((head(body.rig, bone) - Vector(x)).length < MM for bone, x in goals.items())


@pytest.mark.parametrize("part", ["hand", "foot", "head", "hips"])
def test_nothing_goes_through_the_floor(part):
    rig = load_clip("mannequiny.glb")
    switch(rig, next(x.name for x in bpy.data.actions if x.name.startswith("idle")))
    go_to(1)
    body = Body(rig)
    bone, floor = getattr(body, part), lowest_skin()
    goal = head(body.rig, bone) * Vector((0.5, 1, 0)) + Vector((0, -0.35, -0.5))
    (note,) = api.reach(body.rig, {bone: goal})
    assert "short" in note and lowest_skin() > floor - 0.01


@pytest.mark.parametrize(
    ("name", "clip", "part", "goal", "has_controls"),
    [
        pytest.param("robot.glb", "Idle", "head", (0, 1.27, 0.36), False, id="a free arm"),
        pytest.param("robot.glb", "Idle", "head", (1.27, 0, 0.36), False, id="a large head"),
        pytest.param("Knight.glb", "Idle", "head", (0, -0.22, -0.1), False, id="a helmet"),
        pytest.param("mannequiny.glb", "idle", "hips", (-0.25, -0.67, 0.07), True, id="a knee"),
    ],
)
def test_what_goes_along_stays_out_of_the_floor(name, clip, part, goal, has_controls):
    rig = character(name, clip)
    go_to(1)
    rig.animation_data_clear()
    # What a hand merely holds is not kept out of the floor.
    bpy.data.batch_remove([x for x in rig.children if x.parent_bone.startswith("handslot")])
    body, bones = Body(rig), set(rig.pose.bones.keys())
    if has_controls:
        api.add_controls(rig)
    floor = skin(rig, bones, [1])[..., 2].min()
    notes = api.reach(rig, {getattr(body, part): goal})
    assert skin(rig, bones, [1])[..., 2].min() > floor - 0.01
    assert all("short" in note for note in notes)


def test_a_goal_that_is_far_away_leaves_the_feet():
    body = Body(humanoids.humanoid())
    before = present(body.rig, [body.foot, body.other_foot])
    for goal in ((0, 0, 4), (0, -1e9, 1)):
        assert len(api.reach(body.rig, {body.hand: goal})) == 1
        assert_same(present(body.rig, [body.foot, body.other_foot]), before, distance=MM)


@pytest.mark.parametrize("control", ["IK_HandLeft", "IK_Head", "IK_Chest", "IK_FootLeft"])
def test_keying_the_controls_keeps_the_pose(control):
    rig = with_controls(humanoids.humanoid())
    controls, bones = [x.name for x in rig.data.collections["IK Controls"].bones], own_bones(rig)
    key_bones(rig, controls, 1)
    rest = present(rig)
    go_to(5)
    goal = head(rig, control) + Vector((0.1, -0.4, 0.3 if "Foot" in control else -0.3))
    assert api.reach(rig, {control: goal}) == []
    assert (head(rig, control) - goal).length < MM
    wanted = present(rig)
    key_bones(rig, controls, 5)
    assert_same(poses(rig, (1, 5), bones), [rest, wanted])


def test_it_is_an_unkeyed_pose_over_the_animation():
    body = Body(humanoids.humanoid())
    key_bones(body.rig, own_bones(body.rig), 1)
    rig, before = body.rig, poses(body.rig, [20])
    go_to(20)
    state = keys_of(rig), bpy.data.objects.keys(), bpy.data.actions.keys()
    body.reach(body.hand, (-0.3, -0.5, -0.9))
    assert (keys_of(rig), bpy.data.objects.keys(), bpy.data.actions.keys()) == state
    assert not any(bone.constraints for bone in rig.pose.bones)
    go_to(21)
    assert_same(poses(rig, [20]), before)


def test_the_operator_keys_with_auto_key_and_is_one_undo_step():
    body = Body(humanoids.humanoid("unreal"))
    select_bones(body.rig, body.other_hand)
    ops.pin_bones()
    assert pinned_bones(body.rig) == [body.other_hand]
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    rest, other = present(body.rig), present(body.rig, [body.other_hand])
    bpy.ops.ed.undo_push()
    ops.reach("EXEC_DEFAULT", True, bone=body.hand, offset=(0, -0.3, -0.3))
    wanted = present(body.rig)
    assert_same(present(body.rig, [body.other_hand]), other)
    assert not any("Index" in path or "scale" in path for path, _ in curves_of(body.rig))
    for bone in body.rig.pose.bones:
        bone.location, bone.rotation_quaternion = (0, 0, 0), (1, 0, 0, 0)
    assert_same(poses(body.rig, [2]), [wanted])
    bpy.ops.ed.undo()
    assert_same(present(bpy.data.objects["Character"]), rest)


def test_a_drag_goes_smoothly_and_can_be_taken_back():
    body = Body(RIGS["controls"]())
    rig, start = body.rig, present(body.rig)
    posing, path, colours = Reach(rig, [body.hand]), [], []
    for share in np.linspace(0, 1, 40):
        posing.show([posing.origins[0] + share * np.array((-0.5, -1.3, -0.4))])
        path.append([each.translation for each in present(rig)])
        colours.append(balance.shapes_of(posing.balance())[0][2])
    assert np.linalg.norm(np.diff(path, axis=0), axis=2).max() < 0.15
    assert (colours[0], colours[-1]) == (paint.HELD, paint.TROUBLED)
    posing.take_back()
    assert_same(present(rig), start, distance=1e-6)


def test_a_locked_hand_stays_and_cannot_be_dragged():
    body = Body(humanoids.humanoid())
    body.reach(body.other_hand, (0.3, -0.3, -0.2))
    key_bones(body.rig, own_bones(body.rig), 1)
    lock = api.hold(body.rig, body.other_hand, 1, 10)
    body.reach(body.hand, (0.1, -0.3, -0.3))
    assert (head(body.rig, body.other_hand) - lock.empty.location).length < MM
    with pytest.raises(api.IKLockError, match="holds"):
        api.reach(body.rig, {body.other_hand: (0, 0, 1)})


def test_an_animal_keeps_its_four_feet():
    rig = load_clip("Fox.glb")
    skeleton = recognise(rig)
    feet, bone = [leg.end for leg in skeleton.legs], usual_parts(rig, skeleton)[2]
    go_to(1)
    before, size = present(rig, feet), head(rig, bone).z
    goal = head(rig, bone) - Vector((0, 0, 0.3 * size))
    assert api.reach(rig, {bone: goal}) == []
    assert (head(rig, bone) - goal).length < MM * size
    assert_same(present(rig, feet), before, distance=MM * size, degrees=0.2)


@pytest.mark.parametrize(
    ("goals", "pinned", "message"),
    [
        ({}, (), "no goal"),
        ({"Nose": (0, 0, 0)}, (), "no bone 'Nose'"),
        ({"Head": (0, float("nan"), 0)}, (), "three numbers"),
        ({"Origin": (0, 0, 0)}, (), "cannot follow"),
        ({"hand_l": (0, 0, 1), "Index1_l": (0, 0, 1)}, (), "one part"),
        ({"Head": (0, 0, 1)}, [3], "no bone 3"),
    ],
)
def test_a_refusal_changes_nothing(goals, pinned, message):
    rig = humanoids.humanoid("unreal")
    key_fk_poses(rig, (1,))
    state, before = file_state(), present(rig)
    with pytest.raises(api.IKLockError, match=message):
        api.reach(rig, goals, pinned)
    assert file_state() == state
    assert_same(present(rig), before)
