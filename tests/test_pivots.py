"""A foot or a hand turns about the point that is held."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

from gh_ik_lock import api
from gh_ik_lock.blender.journal import transaction
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.locks import edit
from gh_ik_lock.workflows.locks.repair import repair

from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    head,
    poses,
    save_and_reopen,
    world,
)
from .support.reaching import BODIES, Figure, figure
from .support.rigs import add_empty, duplicate, key, push_down

HELD = range(10, 31, 2)
every_body = pytest.mark.parametrize("kind", BODIES)


def rolling(kind, limbs="legs", angle=0.5):
    """Its first foot or hand tips forward from frame 10 to 30."""
    body = figure(kind)
    limb = getattr(body, limbs)[0]
    tip_about_x(body.rig, limb.control or limb.end, {10: 0, 30: angle})
    return body, limb


def drift(body, bone, point, frames=HELD):
    matrices = poses(body.rig, frames, [bone])[:, 0]
    path = matrices @ np.linalg.inv(matrices[0]) @ (*point, 1)
    return np.linalg.norm(path[:, :3] - point[:], axis=1).max()


@every_body
@pytest.mark.parametrize("pivot", ["HEEL", "BALL", "TIP"])
def test_the_point_stays_and_the_foot_turns_as_animated(kind, pivot):
    body, leg = rolling(kind)
    bone = leg.control or leg.end
    turns = poses(body.rig, HELD, [bone])[:, 0, :3, :3]
    lock = body.hold(leg, pivot=pivot)
    lock.empty.location.z += 0.05
    point, ankle = lock.empty.location, head(body.rig, leg.end, 10)
    assert drift(body, leg.end, point) < 0.001
    assert np.allclose(
        poses(body.rig, HELD, [bone])[:, 0, :3, :3], turns, atol=1e-4 * abs(turns).max()
    )
    ball = head(body.rig, leg.toe, 10)
    assert point.z < ankle.z - 0.03
    assert {
        "HEEL": point.y > ankle.y,
        "BALL": (point - ball).length < 0.001,
        "TIP": point.y < ball.y - 0.02,
    }[pivot]
    assert api.check(lock) == []
    assert_bake_is_exact([lock], last=40)


@every_body
def test_a_hand_turns_about_any_point(kind):
    body, arm = rolling(kind, "arms")
    point = head(body.rig, arm.end, 10) + Vector((0.02, -0.08, -0.03))
    lock = body.hold(arm, pivot=point)
    assert (lock.empty.location - point).length < 1e-5
    lock.empty.location.x -= 0.15
    assert drift(body, arm.end, lock.empty.location) < 0.001


def test_the_tip_goes_with_a_toe_that_bends_also_after_a_rename():
    body, leg = rolling("crouched")
    key(body.rig.pose.bones[leg.toe], "rotation_quaternion", {10: (1, 0, 0, 0), 30: (1, 0.3, 0, 0)})
    lock = body.hold(leg, pivot="TIP")
    body.rig.data.bones[leg.toe].name = "Toes"
    tip = Vector((0, body.rig.data.bones["Toes"].length, 0))
    assert all((world(body.rig, "Toes", f) @ tip - lock.empty.location).length < 1e-4 for f in HELD)
    assert_bake_is_exact([lock], last=40)


@every_body
def test_it_holds_on_top_of_a_lock_that_holds_the_rotation(kind):
    body, leg = rolling(kind)
    body.hold(leg, 10, 16, 6).empty.location.z += 0.03
    lock = body.hold(leg, 14, 30, 2, pivot="BALL")
    assert drift(body, leg.end, lock.empty.location, range(14, 31)) < 0.001


@every_body
def test_a_pull_leaves_a_pivoting_foot_its_turn(kind):
    body, leg = rolling(kind)
    ball, _ = body.hold(leg, 1, 40, 0, pivot="BALL"), body.hold(body.legs[1], 1, 40, 0)
    foot = poses(body.rig, HELD, [leg.end])
    hand = body.reach(body.arms[0], 0.4)
    assert body.miss(hand, body.arms[0].end, HELD) < 0.001
    assert_same(poses(body.rig, HELD, [leg.end]), foot, 0.001, 0.1)
    assert api.check(ball) == []


def toe_tips(body, leg, frames=HELD):
    """The path of a point 7 cm ahead of the ball, as the toe carries it."""
    ball = head(body.rig, leg.toe, 10).copy()
    ahead = ball - head(body.rig, leg.end, 10)
    tip = ball + Vector((ahead.x, ahead.y, 0)).normalized() * 0.07
    matrices = poses(body.rig, [10, *frames], [leg.toe])[:, 0]
    return (matrices[1:] @ np.linalg.inv(matrices[0]) @ (*tip, 1))[:, :3] - tip[:]


def tip_about_x(rig, name, angles):
    axis = world(rig, name, 1).to_3x3().inverted() @ Vector((1, 0, 0))
    turns = {f: Matrix.Rotation(x, 3, axis).to_quaternion() for f, x in angles.items()}
    key(rig.pose.bones[name], "rotation_quaternion", turns)


LIFT = np.radians(35)


@every_body
def test_the_toes_stay_on_the_floor_as_the_heel_lifts(kind, tmp_path):
    body, leg = rolling(kind, angle=LIFT)
    assert toe_tips(body, leg)[-1, 2] < -0.03
    before = file_state()
    api.remove(body.hold(leg, pivot="BALL"))
    assert file_state() == before
    lock = body.hold(leg, pivot="BALL")
    assert abs(toe_tips(body, leg)).max() < 0.002 and api.check(lock) == []
    name, look = body.rig.name, poses(body.rig, range(1, 45))
    api.bake(lock, reversible=True)
    assert_same(poses(body.rig, range(1, 45)), look)
    save_and_reopen(tmp_path)
    api.unbake(bpy.data.objects[name])
    assert_same(poses(bpy.data.objects[name], range(1, 45)), look)


@pytest.mark.parametrize("bend", [-0.5 * LIFT, -LIFT, -1.5 * LIFT])
def test_toes_that_the_animator_bends_are_not_bent_twice(bend):
    body, leg = rolling("crouched", angle=LIFT)
    tip_about_x(body.rig, leg.toe, {10: 0, 30: bend})
    animated = poses(body.rig, HELD, [leg.toe])[:, 0, :3, :3]
    body.hold(leg, pivot="BALL")
    if bend > -LIFT:
        assert abs(toe_tips(body, leg)).max() < 0.001
    else:
        assert np.allclose(poses(body.rig, HELD, [leg.toe])[:, 0, :3, :3], animated, atol=1e-4)


@pytest.mark.parametrize(
    ("way", "roll"), [((1, 0, 0), 0), ((0, 0, 1), 0), ((0, 1, 0), 0.7), ((0, -1, -0.3), 2.5)]
)
def test_toes_stay_however_their_bone_lies(way, roll):
    body, leg = rolling("crouched", angle=LIFT)
    with edit_bones(body.rig) as bones:
        toe = bones[leg.toe]
        toe.tail = toe.head + Vector(way) * 0.05
        toe.roll = roll
    body.hold(leg, pivot="BALL")
    assert abs(toe_tips(body, leg)).max() < 0.001


@pytest.mark.parametrize(
    ("tilt", "scale"), [(0.3, (1, 1, 1)), (-0.3, (1, 1, 1)), (0, (-1, 1, 1)), (0, (1, 1.2, 0.9))]
)
def test_toes_stay_on_a_slope_and_under_any_scale(tilt, scale):
    body, leg = rolling("crouched", angle=LIFT)
    body.rig.rotation_euler.x, body.rig.scale = tilt, scale
    first = poses(body.rig, [10], [leg.toe])
    lock = body.hold(leg, pivot="BALL")
    assert_same(poses(body.rig, [10], [leg.toe]), first, 0.001, 0.5)
    assert abs(toe_tips(body, leg)[:, 2]).max() < 0.002
    assert_bake_is_exact([lock], last=40)


@pytest.mark.parametrize("control", ["foot_ik.L", "foot_fk.L"])
def test_rigify_toes_stay_under_the_locked_control_whichever_is_on_at_the_playhead(control):
    body = figure("rigify")
    is_fk = float("fk" in control)
    key(body.rig.pose.bones["thigh_parent.L"], '["IK_FK"]', {1: 1 - is_fk, 5: is_fk})
    tip_about_x(body.rig, control, {10: 0, 30: LIFT})
    assert toe_tips(body, body.legs[0])[-1, 2] < -0.03
    go_to(1)
    lock = api.hold(body.rig, control, 10, 30, pivot="BALL")
    assert abs(toe_tips(body, body.legs[0])[:, 2]).max() < 0.002
    assert_bake_is_exact([lock], last=40)


def test_toes_stay_on_each_repeat_of_a_strip():
    body, leg = rolling("crouched", angle=LIFT)
    body.hold(leg, 10, 26, 2, pivot="BALL")
    strip = push_down(body.rig)
    lap, strip.repeat = round(strip.frame_end - strip.frame_start), 2
    assert abs(toe_tips(body, leg, range(12 + lap, 27 + lap))[:, 2]).max() < 0.003


def test_raised_toes_land_and_then_stay():
    body, leg = rolling("crouched", angle=LIFT)
    flat = poses(body.rig, [10], [leg.toe])[:, :, :3, :3]
    tip_about_x(body.rig, leg.toe, {10: -0.4, 14: 0})
    body.hold(leg, pivot="BALL")
    assert np.allclose(poses(body.rig, [20, 30], [leg.toe])[:, :, :3, :3], flat, atol=1e-3)


def test_toes_follow_the_weight_a_rename_a_duplicate_and_a_repair():
    body, leg = rolling("crouched", angle=LIFT)
    animated = poses(body.rig, HELD)
    lock = body.hold(leg, pivot="BALL")
    with transaction() as journal:
        edit.set_weight(lock, 0.0, journal)
    assert_same(poses(body.rig, HELD), animated)
    with transaction() as journal:
        edit.set_weight(lock, 1.0, journal)
    body.rig.data.bones[leg.toe].name = "Toes"
    leg = replace(leg, toe="Toes")
    twin = Figure(duplicate(body.rig))
    assert api.locks(twin.rig)[0].empty != lock.empty
    bpy.data.objects.remove(lock.empty)
    assert abs(toe_tips(twin, leg)).max() < 0.001
    assert_same(poses(body.rig, HELD), animated)
    repair(api.locks(body.rig)[0])
    assert abs(toe_tips(body, leg)[:, 2]).max() < 0.001


def test_a_tip_that_takes_over_from_the_ball_is_not_reported():
    body, leg = rolling("crouched", angle=LIFT)
    locks = body.hold(leg, 10, 20, 4, pivot="BALL"), body.hold(leg, 20, 30, 4, pivot="TIP")
    assert api.check(locks) == []
    assert_bake_is_exact(locks, last=40)


def test_the_heel_of_a_rig_whose_foot_rests_in_line_with_its_leg():
    body = figure("crouched")
    leg = body.legs[0]
    ankle, knee = (body.rig.data.bones[x].head_local.copy() for x in (leg.end, leg.upper))
    foot = body.rig.data.bones[leg.toe].head_local - ankle
    turn = foot.rotation_difference(ankle - knee)
    about = Matrix.Translation(ankle) @ turn.to_matrix().to_4x4() @ Matrix.Translation(-ankle)
    before = body.rig.data.bones[leg.end].matrix_local.copy()
    with edit_bones(body.rig) as bones:
        bones[leg.toe].use_connect = False
        for name in (leg.end, leg.toe):
            bones[name].matrix = about @ bones[name].matrix
    back = body.rig.data.bones[leg.end].matrix_local.inverted() @ before
    key(body.rig.pose.bones[leg.end], "rotation_quaternion", {1: back.to_quaternion()})
    heel = body.hold(leg, pivot="HEEL").empty.location
    ankle, ball = (head(body.rig, name, 10).copy() for name in (leg.end, leg.toe))
    assert abs(heel.z - ball.z) < 0.03 and 0.02 < heel.y - ankle.y < 0.08


def aimed_at_an_empty(turns_the_foot=True):
    body = figure("crouched")
    leg, target = body.legs[0], add_empty("Target")
    target.matrix_world = world(body.rig, leg.end, 1)
    target.scale = (0.2, 0.2, 0.2)
    first, turn = target.location.copy(), target.rotation_euler.copy()
    key(target, "location", {1: first, 10: first, 30: first + Vector((0, -0.06, 0.03))})
    key(target, "rotation_euler", {10: turn, 30: (turn.x + 0.5, turn.y, turn.z)})
    reach = body.rig.pose.bones[leg.lower].constraints.new("IK")
    reach.target, reach.chain_count = target, 2
    if turns_the_foot:
        body.rig.pose.bones[leg.end].constraints.new("COPY_ROTATION").target = target
    return body, leg


@pytest.mark.parametrize("pivot", ["BALL", "TIP"])
def test_a_foot_whose_ik_aims_at_an_empty_turns_about_it(pivot, tmp_path):
    body, leg = aimed_at_an_empty()
    before, ball = file_state(), head(body.rig, leg.toe, 10)
    api.remove(body.hold(leg, pivot=pivot))
    assert file_state() == before
    lock = body.hold(leg, pivot=pivot)
    assert ((lock.empty.location - ball).length < 0.001) == (pivot == "BALL")
    assert drift(body, leg.end, lock.empty.location) < 0.001 and api.check(lock) == []
    assert pivot == "TIP" or abs(toe_tips(body, leg)).max() < 0.001
    name, look = body.rig.name, poses(body.rig, range(1, 40))
    api.bake(lock, reversible=True)
    assert_same(poses(body.rig, range(1, 40)), look)
    assert not bpy.data.objects["Target"].constraints
    save_and_reopen(tmp_path)
    assert len(api.unbake(bpy.data.objects[name])) == 1
    assert_same(poses(bpy.data.objects[name], range(1, 40)), look)


def test_a_foot_that_does_not_turn_with_its_ik_target_is_reported():
    body, leg = aimed_at_an_empty(turns_the_foot=False)
    assert "slips off the pivot" in api.check(body.hold(leg, pivot="BALL"))[0]
    body, leg = rolling("rigify")
    roll = body.rig.pose.bones["foot_heel_ik.L"]
    key(roll, "rotation_euler", {10: (0, 0, 0), 30: (0.5, 0, 0)})
    assert "slips off the pivot" in " ".join(api.check(body.hold(leg, pivot="HEEL")))


@pytest.mark.parametrize(
    ("bone", "pivot", "advice"),
    [
        ("LeftFoot", "TOE", "Use HEEL"),
        ("LeftFoot", (1, 2), "Use HEEL"),
        ("Head", "HEEL", "as a point"),
    ],
)
def test_a_pivot_that_makes_no_sense_is_refused(bone, pivot, advice):
    rig = figure("crouched").rig
    before = file_state()
    with pytest.raises(api.IKLockError, match=advice):
        api.hold(rig, bone, 10, 20, pivot=pivot)
    assert file_state() == before
