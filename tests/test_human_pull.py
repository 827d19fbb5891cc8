"""A pulled body moves as a person's does."""

from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.motion import rotations
from gh_ik_lock.skeleton.levers import neck_of
from gh_ik_lock.ui.locks import snapshot

from .support.bodies import character, lowest_skin
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    go_to,
    head,
    look_unchanged,
    poses,
    world,
)
from .support.reaching import BODIES, FORWARD, UP, Figure, figure
from .support.rigs import add_empty, key, select_bones
from .support.walks import walking

MM, SHOT = 0.001, range(1, 42, 2)
every_body = pytest.mark.parametrize("kind", BODIES)


def reach_to(body, goal, blend=8, arm=0, **options):
    lock = body.hold(body.arms[arm], 20, 24, blend, **{"pull": 1, "rotation": False, **options})
    lock.empty.location = goal
    return lock


def to_the_floor(body, **options):
    toe = head(body.rig, body.legs[0].toe, 1)
    return reach_to(body, (toe.x, toe.y - 0.2, 0.2), **options)


def turn_of(body, bone, frame=20):
    """In the world, from the first frame."""
    return (world(body.rig, bone, frame) @ world(body.rig, bone, 1).inverted()).to_quaternion()


def bend_of(body, limb, frame=20):
    top, middle, end = (head(body.rig, bone, frame) for bone in limb.joints)
    return np.degrees((middle - top).angle(end - middle))


def lean_of(body, frame=20):
    shoulders, hips = (
        sum((head(body.rig, x.upper, frame) for x in limbs), Vector())
        for limbs in (body.arms, body.legs)
    )
    return np.degrees((shoulders - hips).angle(UP))


def ankle_of(body, leg, frame=20):
    """How far the shin leans over the foot."""
    rest = body.rig.matrix_world @ body.rig.data.bones[leg.end].matrix_local
    shin = head(body.rig, leg.lower, frame) - head(body.rig, leg.end, frame)
    shin.rotate((rest @ world(body.rig, leg.end, frame).inverted()).to_quaternion())
    return np.degrees(np.arctan2(-shin.y, shin.z))


def hang_arms(body):
    for arm, side in zip(body.arms, (1, -1), strict=True):
        axis = world(body.rig, arm.upper, 1).to_quaternion().inverted() @ Vector((0, side, 0))
        key(body.rig.pose.bones[arm.upper], "rotation_quaternion", {1: Quaternion(axis, 1.35)})


def feet_of(body, frames=SHOT):
    return poses(body.rig, frames, [bone for leg in body.legs for bone in (leg.end, leg.toe)])


@pytest.mark.slow
@pytest.mark.parametrize("place", [(0, -0.05), (0, -0.35), (0.25, 0.15), (0, -1.2)])
def test_a_skinned_figure_reaches_the_floor_and_stays_out_of_it(place):
    body = Figure(character("mannequiny.glb", "idle"))
    floor, feet, toe = lowest_skin(body.rig, 1), body.plant(), head(body.rig, body.legs[0].toe, 1)
    hips = head(body.rig, body.skeleton.hips, 20).copy()
    hand = reach_to(body, (toe.x + place[0], toe.y + place[1], floor + 0.15))
    assert min(lowest_skin(body.rig, frame) for frame in range(12, 33, 2)) > floor - 0.01
    assert lean_of(body) > 45 and max(ankle_of(body, leg) for leg in body.legs) < 50
    if place[1] > -1:
        assert (
            api.check([hand, *feet]) == []
            and head(body.rig, body.skeleton.hips, 20).y > hips.y + 0.08
        )
    assert_bake_is_exact([hand, *feet], last=42)


@every_body
def test_standing_feet_stay_without_a_lock(kind):
    body = figure(kind)
    feet, hips = feet_of(body), head(body.rig, body.skeleton.hips, 20).copy()
    hand = to_the_floor(body)
    assert body.miss(hand, body.arms[0].end, range(20, 25)) < MM
    assert_same(feet_of(body), feet, MM, 0.5)
    moved = head(body.rig, body.skeleton.hips, 20) - hips
    assert moved.y > 0.05 and moved.z < -0.15 and lean_of(body) > 50
    assert all(body.path(leg.lower, SHOT)[:, 2].min() > 0.1 for leg in body.legs)
    assert 12 < bend_of(body, body.arms[0]) < 40
    assert_bake_is_exact([hand], last=42)


@every_body
def test_a_high_goal_lifts_the_heels_before_the_toes(kind):
    body = figure(kind)
    arm, before = body.arms[0], feet_of(body, [20])[0, :, :3, 3]
    top = head(body.rig, arm.upper, 20) + UP * body.length(arm)
    hand, rises = reach_to(body, top), []
    for more in np.arange(0, 0.4, 0.02):
        hand.empty.location = top + UP * more
        assert body.miss(hand, arm.end, [20]) < MM
        rises.append((feet_of(body, [20])[0, :2, :3, 3] - before[:2])[:, 2])
    ankles, toes = np.transpose(rises)
    assert abs(ankles[0]) < MM and ankles[toes < MM].max() > 0.02 and toes[-1] > 0.1


@every_body
def test_heels_lift_where_the_ankle_runs_out_and_the_feet_still_hold(kind):
    body = figure(kind)
    feet, before = body.plant(), feet_of(body, [20])[0]
    hips = api.hold(body.rig, body.skeleton.hips, 20, 24, 12, 12, pull=1)
    hips.empty.location += Vector((0, -0.12, -0.45))
    after = feet_of(body, [20])[0]
    assert_same(after[1::2], before[1::2], MM, 0.5)
    assert (after[::2, 2, 3] > before[::2, 2, 3] + 0.01).all()
    assert max(ankle_of(body, leg) for leg in body.legs) < 50
    assert api.check([hips, *feet]) == []
    go_to(20)
    assert not any(
        snapshot.shortfall(body.rig, row, 20) for row in snapshot.rows_of(body.rig).values()
    )
    assert_bake_is_exact([hips, *feet], last=42)


def test_the_free_arm_hangs_and_the_chest_turns_to_the_side():
    body = figure("mixamo")
    hang_arms(body)
    hand, free = to_the_floor(body), body.arms[1]
    assert np.degrees((head(body.rig, free.end, 20) - head(body.rig, free.upper)).angle(-UP)) < 35
    hand.empty.location = 1.2, 0, 1.3
    assert (turn_of(body, "Spine2") @ FORWARD).x > 0.15


@pytest.mark.parametrize("kind", ["mixamo", "rigify"])
def test_the_head_looks_unless_told_not_to(kind):
    body = figure(kind)
    skull, hand = neck_of(body.rig, body.skeleton)[-1], reach_to(body, (1.2, -0.3, 1.5))

    def off():
        return np.degrees(
            (turn_of(body, skull) @ FORWARD).angle(hand.empty.location - head(body.rig, skull, 20))
        )

    looking = off()
    api.set_pull(hand, gaze=False)
    assert looking < off() - 12 and hand.pull == 1
    assert (
        np.degrees(
            turn_of(body, skull).rotation_difference(turn_of(body, body.skeleton.spine[-1])).angle
        )
        < 1
    )


def test_the_body_leads_and_the_hand_arrives_last():
    body = figure("mixamo")
    hang_arms(body)
    reach_to(body, (0.2, -1.0, 1.3), blend=16)
    paths = [body.path(bone, range(4, 21)) for bone in (body.arms[0].upper, body.arms[0].end)]
    shoulder, hand = ((x - x[0]) @ (x[-1] - x[0]) / np.sum((x[-1] - x[0]) ** 2) for x in paths)
    assert shoulder[8] > hand[8] + 0.05 and (np.diff(hand) > 0).all()


def test_the_animator_sets_what_gives():
    body = figure("mixamo")
    hand = reach_to(body, (0.15, -0.4, 0.55))

    def shape(**settings):
        assert api.set_pull(hand, **{"spine": 0.5, "hips": 0.5, "knees": 0.5, **settings}) == []
        hips = turn_of(body, body.skeleton.hips)
        spine = hips.rotation_difference(turn_of(body, "Spine2")).angle
        return np.degrees(spine), np.degrees(hips.angle), bend_of(body, body.legs[0]) - still

    still = bend_of(body, body.legs[0], 10)
    usual = shape()
    for number, part in enumerate(("spine", "hips", "knees")):
        assert abs(shape(**{part: 0})[number]) < 4 and usual[number] > 8
        assert shape(**{part: 1})[number] > usual[number] + 5
    with pytest.raises(api.IKLockError, match="from 0 to 1"):
        api.set_pull(hand, knees=2)
    select_bones(body.rig, hand.bone)
    hand.strips[0].action.gh_ik_lock_knees = 0
    assert abs(bend_of(body, body.legs[0]) - still) < 4


def test_a_stylised_pose_is_not_corrected():
    body = figure("mixamo")
    for bone in ("Spine", "Spine1", "Spine2"):
        key(body.rig.pose.bones[bone], "rotation_quaternion", {1: Quaternion((0, 1, 0), 0.5)})
    before, arm = poses(body.rig, [20], ["Spine2"]), body.arms[1]
    shoulder = head(body.rig, arm.upper, 20)
    reach_to(body, shoulder + (head(body.rig, arm.end, 20) - shoulder) * 1.03, arm=1)
    assert_same(poses(body.rig, [20], ["Spine2"]), before, 0.02, 3)


@pytest.mark.parametrize("order", ["XYZ", "ZXY", "XZY"])
def test_it_keeps_to_limit_rotation_and_bakes(order):
    body = figure("crouched")
    feet = body.plant()
    for bone, most in {"Spine": 10, **{leg.lower: 30 for leg in body.legs}}.items():
        limit = body.rig.pose.bones[bone].constraints.new("LIMIT_ROTATION")
        limit.owner_space, limit.euler_order, limit.use_limit_x = "LOCAL", order, True
        limit.min_x, limit.max_x = -radians(most), radians(most)
    hand = reach_to(body, (0.15, -0.4, 0.45))
    assert api.check([hand, *feet]) == []
    go_to(20)
    shins = (body.rig.pose.bones[leg.lower] for leg in body.legs)
    local = (
        body.rig.convert_space(pose_bone=x, matrix=x.matrix, from_space="POSE", to_space="LOCAL")
        for x in shins
    )
    assert radians(25) < max(abs(each.to_euler(order).x) for each in local) <= radians(30)
    assert_bake_is_exact([hand, *feet], last=42)


def test_the_forearm_shares_a_twist_of_the_wrist():
    body = figure("mixamo")
    arm = body.arms[0]
    hand = body.hold(arm, 20, 24, pull=1)
    along = (head(body.rig, arm.end, 20) - head(body.rig, arm.lower)).normalized()
    hand.empty.rotation_euler.rotate(Matrix.Rotation(radians(100), 3, along))
    turns = [np.degrees(turn_of(body, bone).angle) for bone in arm.joints]
    assert turns == pytest.approx([0, 50, 100], abs=4) and body.miss(hand, arm.end, [20]) < MM


@every_body
def test_a_pull_changes_only_its_own_frames(kind):
    body = figure(kind)
    body.reach(body.arms[0], 0.3, first=30, last=40)
    with look_unchanged(body.rig, range(22, 49)):
        knee = api.hold(body.rig, body.legs[0].lower, 6, 10)
        knee.empty.location += Vector((0, -0.05, -0.03))
    with look_unchanged(body.rig, range(1, 49)):
        assert not any("baked too" in note for note in api.bake(knee))


@every_body
def test_what_posing_shows_is_what_plays_once_it_is_keyed(kind):
    body = figure(kind)
    feet, hand, hips = body.plant(), to_the_floor(body), body.rig.pose.bones[body.skeleton.hips]
    joints = [bone for limb in body.skeleton.limbs for bone in limb.joints]
    go_to(22)
    before = poses(body.rig, [22], joints)

    def shown():
        bpy.context.view_layer.update()
        return np.array([[body.rig.matrix_world @ body.rig.pose.bones[x].matrix for x in joints]])

    def pose():
        hips.location += (
            body.rig.matrix_world @ hips.bone.matrix_local
        ).to_3x3().inverted() @ Vector((0, 0.15, 0))
        return shown()

    assert np.abs(pose() - before)[..., :3, 3].max() > 0.02
    assert_same(poses(body.rig, [21, 22], joints)[1:], before)
    posed = pose()
    assert (head(body.rig, body.arms[0].end) - hand.empty.location).length < MM
    hips.keyframe_insert("location")
    assert_same(shown(), posed, MM, 0.2)
    assert_same(poses(body.rig, [1, 22], joints)[1:], posed, MM, 0.2)
    assert api.check([hand, *feet]) == []


@pytest.mark.parametrize("frame", [16, 22])
@pytest.mark.parametrize("kind", ["mixamo", "rigify"])
def test_the_frame_on_show_follows_a_drag_as_all_frames_will(kind, frame):
    body = figure(kind)
    hand, joints = (
        to_the_floor(body),
        [bone for limb in body.skeleton.limbs for bone in limb.joints],
    )
    go_to(frame)
    for _ in range(5):
        hand.empty.location += Vector((0.03, -0.03, 0.04))
        bpy.context.view_layer.update()
    shown = np.array([[body.rig.matrix_world @ body.rig.pose.bones[x].matrix for x in joints]])
    assert_same(poses(body.rig, [1, frame], joints)[1:], shown, MM, 0.2)
    assert body.miss(hand, body.arms[0].end, range(20, 25)) < MM


def test_repair_lengthens_the_blends_to_suit_the_reach():
    body, blends = figure("mixamo"), []
    for first, beyond in ((40, 0.05), (140, 0.4)):
        arm = body.arms[0]
        lock = body.hold(arm, first, first + 5, 3)
        lock.empty.location.x += beyond
        select_bones(body.rig, arm.end)
        assert bpy.ops.gh_ik_lock.repair_lock(key=lock.key, pull=True) == {"FINISHED"}
        assert lock.held == (first, first + 5) and body.miss(lock, arm.end, [first]) < MM
        blends.append(first - lock.start)
    assert 3 < blends[0] < blends[1] < 30


def test_a_walker_does_not_lunge_for_what_it_is_about_to_walk_up_to():
    rig, _ = walking(travel=1.25)
    before = poses(rig, range(10, 34), ["Hips"])
    lock = api.hold(rig, "Hand.L", 30, 32, 18, 3, pull=1, rotation=False)
    lock.empty.location = head(rig, "Hips", 31) + Vector((0.2, -0.65, 0.1))
    moved = np.linalg.norm((poses(rig, range(10, 34), ["Hips"]) - before)[:, 0, :3, 3], axis=1)
    assert (
        Figure(rig).miss(lock, "Hand.L", [30]) < MM
        and 0 < moved[:20].max() < 1.3 * moved[20:].max()
    )


def fastest_turn(body, bones, frames=range(8, 38)):
    """In degrees a frame."""
    turns = rotations.decompose(poses(body.rig, frames, bones))[1]
    cosines = np.abs((turns[1:] * turns[:-1]).sum(axis=2)).clip(0, 1)
    return np.degrees(2 * np.arccos(cosines)).max()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "action"), [("CesiumMan.glb", None), ("Knight.glb", "Walking_A")])
def test_a_low_reach_from_a_walk_does_not_jerk_the_body(name, action):
    body = Figure(character(name, action))
    for curve in Clip.played_by(body.rig.animation_data).curves:
        curve.modifiers.new("CYCLES")
    size = head(body.rig, body.arms[0].upper, 1).z
    hand = body.hold(body.arms[0], 15, 62, 12, pull=1, rotation=False)
    hand.empty.location = Vector((0.2, -0.3, 0.25)) * size
    jerks = np.diff(body.path(body.skeleton.hips, range(15, 63)), 2, axis=0)
    assert np.linalg.norm(jerks, axis=1).max() < 0.03 * size


def test_a_goal_that_crosses_the_body_is_followed_round_the_front():
    body, prop = figure("mixamo"), add_empty("Prop")
    hang_arms(body)
    angles = dict(enumerate(np.linspace(0, 1.8, 100), 1))
    key(prop, "location", {f: (-np.sin(x), -np.cos(x), 1.1) for f, x in angles.items()})
    go_to(1)
    hand = api.hold(
        body.rig, body.arms[0].end, 1, 100, 0, 0, pull=1, rotation=False, attach_to=prop
    )
    hand.empty.matrix_world = prop.matrix_world.copy()
    assert fastest_turn(body, [body.skeleton.hips, body.arms[0].upper], range(1, 101)) < 8
    assert (turn_of(body, "Spine2", 100) @ FORWARD).x < -0.7


@pytest.mark.parametrize("ahead", [-0.3, 0, 0.15])
def test_the_foot_of_a_knee_that_goes_down_slides_back_along_the_floor(ahead):
    body = figure("mixamo")
    leg = body.legs[0]
    knee = api.hold(body.rig, leg.lower, 20, 24, 12, 12)
    knee.empty.location = knee.empty.location * Vector((1, 1, 0)) + Vector((0, -ahead, 0.06))
    shin = head(body.rig, leg.end, 22) - knee.empty.location
    assert shin.y > 0.3 and 0 < shin.z < 0.15 and api.check(knee) == []
    assert fastest_turn(body, [body.skeleton.hips, leg.upper, leg.lower, leg.end]) < 25


def test_the_forearm_of_an_elbow_on_a_table_lies_level():
    body = figure("mixamo")
    hang_arms(body)
    arm = body.arms[0]
    elbow = api.hold(body.rig, arm.lower, 20, 24, 12, 12)
    elbow.empty.location = 0.2, -0.5, 0.85
    forearm = head(body.rig, arm.end, 22) - elbow.empty.location
    assert abs(forearm.z) < 0.02 and forearm.y < -0.15 and api.check(elbow) == []
    assert fastest_turn(body, [arm.upper, arm.lower, arm.end]) < 35


def test_hips_that_are_pulled_up_take_the_feet_along():
    body = figure("mixamo")
    hips = api.hold(body.rig, body.skeleton.hips, 20, 24, 12, 12, pull=1)
    hips.empty.location.z += 0.3
    assert api.check(hips) == [] and head(body.rig, body.legs[0].toe, 22).z > 0.15


def test_a_switch_of_rigifys_legs_to_fk_does_not_move_the_body():
    body = figure("rigify")
    for bone in (body.rig.pose.bones[f"thigh_parent.{side}"] for side in "LR"):
        for frame, value in {16: 0.0, 28: 1.0}.items():
            bone["IK_FK"] = value
            bone.keyframe_insert('["IK_FK"]', frame=frame)
    toes = body.path(body.legs[0].toe, range(18, 27))
    to_the_floor(body)
    assert np.abs(np.diff(body.path("torso", range(20, 25)), axis=0)).max() < 0.02
    assert np.abs(body.path(body.legs[0].toe, range(18, 27)) - toes).max() < 0.03


def test_a_pulling_anchor_is_removed_beside_another_pull():
    body = figure("mixamo")
    before = poses(body.rig, [20])
    hand, anchor = to_the_floor(body), api.create_anchor("RIGHT_HAND")
    anchor.pull, anchor.empty.location = 1, (-0.2, -0.5, 0.3)
    anchor.activate(body.rig, frame=10)
    anchor.deactivate(frame=26)
    go_to(20)
    api.remove([lock for lock in api.locks(body.rig) if lock != hand])
    assert api.check(hand) == []
    api.remove_all(body.rig)
    assert_same(poses(body.rig, [20]), before)


def test_a_lean_under_a_pull_is_no_miss():
    body = figure("mixamo")
    pelvis = api.create_anchor("PELVIS", attach_to=body.rig)
    pelvis.lean, pelvis.empty.rotation_euler.x = True, radians(15)
    pelvis.activate(body.rig, frame=1)
    to_the_floor(body)
    assert api.check(api.locks(body.rig)) == []
