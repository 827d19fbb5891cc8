"""A pin out of reach brings the body along."""

import bpy
import numpy as np
import pytest
from mathutils import Quaternion, Vector

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender.units import in_words
from gh_ik_lock.motion import rotations
from gh_ik_lock.ui.locks import snapshot

from .support.actions import add_sway, switch
from .support.bodies import character
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    head,
    look_unchanged,
    poses,
    save_and_reopen,
    world,
)
from .support.reaching import BODIES, FORWARD, UP, Figure, figure
from .support.rigs import add_empty, duplicate, key, select_bones
from .support.walks import walking

MM = 0.001
HELD, SHOT = range(10, 31, 2), range(1, 42, 2)
every_body = pytest.mark.parametrize("kind", BODIES)


def reaching(kind, beyond=0.45, **options):
    body = figure(kind)
    feet = body.plant()
    return body, feet, body.reach(body.arms[0], beyond, **options)


def assert_feet_hold(body, feet, frames=SHOT):
    for leg, lock in zip(body.legs, feet, strict=True):
        assert body.miss(lock, leg.end, [frame for frame in frames if frame <= 40]) < MM


def local_turns(body, bones, frame=20):
    """In degrees: how far each bone is turned on its parent, compared with the first frame."""
    turns = []
    for name in bones:
        parent = body.rig.pose.bones[name].parent.name
        own = [world(body.rig, parent, f).inverted() @ world(body.rig, name, f) for f in (1, frame)]
        turns.append(np.degrees((own[0].inverted() @ own[1]).to_quaternion().angle))
    return turns


@every_body
def test_a_hand_reaches_far_past_its_arm_while_the_feet_hold(kind):
    body, feet, hand = reaching(kind)
    rest = {limb: body.length(limb) for limb in body.skeleton.limbs}
    assert body.miss(hand, body.arms[0].end, HELD) < MM
    assert_feet_hold(body, feet)
    assert api.check([hand, *feet]) == []
    # Rigify's own IK leaves a bent limb up to a hundredth short.
    assert all(body.length(limb, 20) < 1.011 * rest[limb] for limb in rest)
    hips, ankle = head(body.rig, body.skeleton.hips, 20), head(body.rig, body.legs[0].end, 20)
    assert abs(hips.y - ankle.y) < 0.2
    assert_bake_is_exact([hand, *feet], last=42)


@every_body
def test_a_body_hangs_from_two_hands(kind):
    body = figure(kind)
    goals = [head(body.rig, x.upper, 10) + UP * (body.length(x) + 0.4) for x in body.arms]
    ground = body.path(body.legs[0].end, [20])[0, 2]
    hands = [body.hold(arm, pull=1) for arm in body.arms]
    for lock, goal in zip(hands, goals, strict=True):
        lock.empty.location = goal
    assert all(body.miss(x, arm.end, HELD) < MM for x, arm in zip(hands, body.arms, strict=True))
    left, right = (body.path(leg.end, [20])[0] for leg in body.legs)
    assert left[2] > ground + 0.25 and abs(left[2] - right[2]) < MM
    assert_bake_is_exact(hands, last=42)


def test_a_short_reach_is_the_shoulders_and_a_long_one_the_whole_body():
    body, _, hand = reaching("mixamo", 0.0)
    start, moved = hand.empty.location.copy(), []
    for beyond in (0.03, 0.45):
        hand.empty.location = start + FORWARD * beyond
        collar, *spine = local_turns(body, ["mixamorig:LeftCollar", "Spine", "Spine1", "Spine2"])
        moved.append((collar, sum(spine), local_turns(body, [body.skeleton.hips])[0]))
    assert moved[0][0] > max(moved[0][1:]) and moved[0][1] < 5
    assert 10 < moved[1][0] < 45 and 10 < moved[1][1] < 60 and 10 < moved[1][2] < 63


@every_body
def test_it_starts_and_ends_smoothly_within_the_blends(kind):
    body = figure(kind)
    body.plant()
    outside = [1, 2, 38, 39]
    with look_unchanged(body.rig, outside):
        body.reach(body.arms[0], 0.45)
    steps = np.diff(body.path(body.arms[0].upper, range(1, 41)), axis=0)
    speed, change = (np.linalg.norm(x, axis=1) for x in (steps, np.diff(steps, axis=0)))
    # An eased blend of 8 frames is at most one and a half times as fast as its mean.
    assert speed.max() < speed[:10].sum() * 1.6 / 8 and change.max() < 0.5 * speed.max()
    assert change[10:27].max() < MM


def test_within_reach_it_changes_nothing():
    body = figure("crouched")
    lock = body.hold(body.arms[0])
    lock.empty.location.x -= 0.1
    with look_unchanged(body.rig, SHOT):
        assert api.set_pull(lock, 1.0) == []


def test_half_a_pull_closes_half_the_gap_and_none_leaves_nothing_behind():
    body, _, hand = reaching("mixamo", 0.3, pull=0)
    go_to(20)
    before = file_state()
    assert "turn its Pull up" in api.set_pull(hand, 0.5)[0]
    assert body.miss(hand, body.arms[0].end, [10]) == pytest.approx(0.15, abs=0.02)
    api.set_pull(hand, 0)
    assert body.miss(hand, body.arms[0].end, [10]) == pytest.approx(0.3, abs=MM)
    after = file_state()
    assert after["constraints"] == before["constraints"]
    assert len(after["objects"]) == len(before["objects"])


@every_body
def test_the_pin_that_gives_way_is_named_and_the_others_hold(kind):
    body, feet, hand = reaching(kind, 2.0)
    (message,) = api.check([hand, *feet])
    assert f"'{hand.name}' gave way on frames 10–30" in message
    worst = body.miss(hand, body.arms[0].end, range(10, 31))
    assert in_words(worst, body.rig)[:4] in message
    assert_feet_hold(body, feet)
    assert body.stretch(SHOT) < (0.03 if kind == "rigify" else 1e-4)


@every_body
def test_the_other_hand_holds(kind):
    body = figure(kind)
    feet, other = body.plant(), body.hold(body.arms[1], 1, 40, 0)
    other.empty.location = head(body.rig, body.arms[1].upper, 10) + Vector((-0.2, 0.2, -0.25))
    hand = body.reach(body.arms[0], 0.3)
    assert body.miss(hand, body.arms[0].end, HELD) < MM
    assert body.miss(other, body.arms[1].end, range(1, 41)) < MM
    assert_feet_hold(body, feet, range(1, 41))


def test_a_lock_on_the_hips_holds_too():
    body, _, hand = reaching("mixamo", 0.15)
    hips = api.hold(body.rig, body.skeleton.hips, 1, 40)
    assert_same(world(body.rig, hips.bone, 20), hips.empty.matrix_world)
    assert body.miss(hand, body.arms[0].end, HELD) < MM


def test_a_foot_pulls_the_hips_down_to_a_step():
    body = figure("mixamo")
    still, stepping = body.hold(body.legs[0], 1, 40, 0), body.hold(body.legs[1], pull=1)
    stepping.empty.location += Vector((0, -0.3, -0.25))
    assert body.miss(stepping, body.legs[1].end, HELD) < MM
    assert body.miss(still, body.legs[0].end, range(1, 41)) < MM


def test_a_pinned_head_brings_the_body_and_stays_on_its_neck():
    body = figure("crouched")
    feet, neck = body.plant(), (head(body.rig, "Head", 1) - head(body.rig, "Spine", 1)).length
    lock = api.hold(body.rig, "Head", 10, 30, pull=1)
    lock.empty.location += Vector((0.05, -0.25, -0.15))
    assert (head(body.rig, "Head", 20) - head(body.rig, "Spine", 20)).length == pytest.approx(
        neck, abs=MM
    )
    assert api.check(lock) == []
    assert_feet_hold(body, feet)


@pytest.mark.parametrize("kind", ["mixamo", "rigify"])
def test_it_follows_edits_of_keys_timing_and_posing(kind):
    body, feet, hand = reaching(kind, 0.3)
    api.set_pull(feet, 1)
    hips, end = body.rig.pose.bones[body.skeleton.hips], body.arms[0].end
    go_to(20)
    key(hips, "rotation_quaternion", {20: (0.97, 0.1, 0.1, 0.2)})
    bpy.context.view_layer.update()
    assert (head(body.rig, end) - hand.empty.location).length < MM
    api.release(body.rig, hand.bone, 36)
    assert body.miss(hand, end, [34, 36]) < MM
    body.rig.location.y += 0.05
    assert body.miss(hand, end, [20]) < MM
    assert_feet_hold(body, feet, [20])


def test_unkeyed_posing_survives_a_new_solve():
    body, _, hand = reaching("rigify", 0.3)
    go_to(20)
    torso = body.rig.pose.bones["torso"]
    torso.location.x = 0.07
    hand.empty.location.z += 0.05
    bpy.context.view_layer.update()
    assert torso.location.x == pytest.approx(0.07)


def test_it_plays_without_the_extension(tmp_path):
    body, _, _ = reaching("mixamo")
    look = poses(body.rig, SHOT)
    gh_ik_lock.unregister()
    try:
        save_and_reopen(tmp_path)
        assert_same(poses(bpy.data.objects["Character"], SHOT), look)
    finally:
        gh_ik_lock.register()


def test_baking_a_foot_takes_the_pull_that_goes_by_it_along():
    body, feet, hand = reaching("mixamo")
    with look_unchanged(body.rig, SHOT):
        notes = api.bake(feet[0])
    assert any(f"'{hand.name}' was baked too" in note for note in notes)
    assert api.locks(body.rig) == [feet[1]]


@pytest.mark.parametrize("kind", ["mixamo", "rigify"])
def test_few_keys_and_the_way_back(kind):
    body, feet, hand = reaching(kind, 0.3)
    joints = [limb.end for limb in body.skeleton.limbs]
    look, before = poses(body.rig, SHOT, joints), file_state()["constraints"]
    api.bake([hand, *feet], keys="FEW", reversible=True)
    assert_same(poses(body.rig, SHOT, joints), look, 0.0005, 1)
    api.unbake(body.rig)
    assert_same(poses(body.rig, SHOT, joints), look)
    assert file_state()["constraints"] == before


def test_removing_it_leaves_the_file_as_it_was():
    body = figure("mixamo")
    before, look = file_state(), poses(body.rig, SHOT)
    body.plant()
    body.reach(body.arms[0], 0.4)
    go_to(20)
    api.remove_all(body.rig)
    assert_same(poses(body.rig, SHOT), look)
    assert file_state() == before


def test_it_goes_with_its_action_and_a_duplicate_has_its_own():
    body, _, hand = reaching("crouched", 0.3)
    look = poses(body.rig, SHOT)
    add_sway(body.rig, "Other", (0.1, 0, 0))
    assert api.locks(body.rig) == []
    switch(body.rig, "HeroAction")
    twin = duplicate(body.rig)
    bpy.context.view_layer.update()
    twin.location.y += 0.05
    assert Figure(twin).miss(hand, "LeftHand", HELD) < MM
    assert_same(poses(body.rig, SHOT), look)


@every_body
def test_an_anchor_pulls(kind):
    body = figure(kind)
    feet, arm = body.plant(), body.skeleton.limb("ARM", "RIGHT")
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location = head(body.rig, arm.upper, 10) + FORWARD * (body.length(arm) + 0.3)
    anchor.pull = 1
    lock = anchor.activate(body.rig, frame=5)
    anchor.deactivate(frame=30)
    assert anchor.warnings == []
    assert (head(body.rig, arm.end, 20) - lock.empty.matrix_world.translation).length < MM
    assert_feet_hold(body, feet)
    anchor.pull = 0
    assert (head(body.rig, arm.end, 20) - head(body.rig, arm.upper)).length > 0.99 * body.length(
        arm
    )
    assert api.check(lock)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("Knight.glb", "Idle"),
        ("robot.glb", "Idle"),
        ("mannequiny.glb", "idle"),
        ("CesiumMan.glb", None),
    ],
)
def test_real_characters_reach(name, action):
    body = Figure(character(name, action))
    feet = body.plant()
    api.set_pull(feet, 1)
    size = body.length(body.legs[0]) / 0.85
    hand = body.reach(body.arms[0], 0.25 * size)
    assert body.miss(hand, body.arms[0].end, HELD) < MM
    assert_feet_hold(body, feet)
    assert_bake_is_exact([hand, *feet], last=42)


def test_a_pull_out_of_range_is_refused():
    body = figure("crouched")
    with pytest.raises(api.IKLockError, match="from 0 to 1"):
        body.hold(body.arms[0], pull=2)
    with pytest.raises(api.IKLockError, match="over 20,000 frames"):
        body.hold(body.arms[0], 1, 500_000, pull=1)


@pytest.mark.slow
def test_a_pull_that_grows_too_long_is_refused_or_reported_and_repaired():
    body = figure("crouched")
    end = body.arms[0].end
    lock = body.reach(body.arms[0], 0.2)
    look = poses(body.rig, HELD)
    with pytest.raises(api.IKLockError, match="over 20,000 frames"):
        api.release(body.rig, end, 30_000)
    lock.strips[0].strip.frame_end_ui = 30_000
    assert body.miss(lock, end, HELD) > 0.1
    assert any("moves no body" in message for message in api.check(lock))
    assert "moves no body" in snapshot.rows_of(body.rig)[lock.key].problem
    select_bones(body.rig, end)
    assert bpy.ops.gh_ik_lock.repair_lock(key=lock.key) == {"FINISHED"}
    assert lock.end - lock.start == 20_000 and body.miss(lock, end, HELD) < MM
    assert_same(poses(body.rig, HELD), look, 0.002, 0.5)

    anchor = api.create_anchor("RIGHT_FOOT")
    anchor.activate(body.rig, frame=1)
    anchor.deactivate(frame=30_000)
    with pytest.raises(api.IKLockError, match="over 20,000 frames"):
        anchor.pull = 1
    assert anchor.pull == 0


def test_the_panel_passes_it_on_and_repair_offers_it():
    body = figure("mixamo")
    body.plant()
    arm = body.arms[0]
    select_bones(body.rig, arm.end)
    go_to(10)
    assert bpy.ops.gh_ik_lock.hold() == {"FINISHED"}
    lock = api.locks(body.rig)[-1]
    lock.empty.location.x += 0.2
    bpy.ops.gh_ik_lock.check_locks()
    row = snapshot.rows_of(body.rig)[lock.key]
    assert row.can_pull and row.falls_short and "out of reach" in row.problem
    assert bpy.ops.gh_ik_lock.repair_lock(key=lock.key, pull=True) == {"FINISHED"}
    assert body.miss(lock, arm.end, HELD) < MM
    assert not snapshot.rows_of(body.rig)[lock.key].problem
    bpy.ops.gh_ik_lock.lock(pull=0.5, pivot="TIP")
    assert sorted(lock.pull for lock in api.locks(body.rig)) == [0, 0, 0.5, 1]


def test_a_copy_of_its_action_and_renamed_bones_keep_it():
    body, _, _ = reaching("mixamo", 0.3)
    look = poses(body.rig, SHOT)
    body.rig.animation_data.action = body.rig.animation_data.action.copy()
    assert_same(poses(body.rig, SHOT), look)
    body.rig.data.bones["Spine1"].name = 'Spine "1"'
    assert_same(poses(body.rig, SHOT), look)
    api.bake_all(body.rig)
    assert_same(poses(body.rig, SHOT), look)


def test_a_deleted_constraint_is_repaired_with_its_pull_and_pivot():
    body = figure("crouched")
    body.plant()
    lock = body.hold(body.arms[0], pivot="TIP", pull=1)
    lock.empty.location.x += 0.3
    look = poses(body.rig, SHOT)
    hand = body.rig.pose.bones["LeftHand"]
    hand.constraints.remove(hand.constraints[lock.record.pivot_on[1]])
    select_bones(body.rig, "LeftHand")
    assert bpy.ops.gh_ik_lock.repair_lock(key=lock.key) == {"FINISHED"}
    assert_same(poses(body.rig, SHOT), look)


@pytest.mark.parametrize("kind", ["crouched", "rigify"])
def test_the_arm_does_not_snap_straight_in_the_middle_of_a_blend(kind):
    body = figure(kind)
    body.plant(1, 60)
    arm = body.arms[0]
    goal = head(body.rig, arm.upper, 45) + Vector((body.length(arm) + 0.4, -0.2, 0))
    body.hold(arm, 45, 50, 40, pull=1).empty.location = goal
    assert (
        np.linalg.norm(np.diff(body.path(arm.lower, range(1, 50)), 2, axis=0), axis=1).max() < 0.007
    )


@pytest.mark.parametrize("kind", ["crouched", "mixamo"])
@pytest.mark.parametrize(
    ("way", "beyond", "fastest"),
    [((0, -0.35, -1), 0.7, 25), ((0, 0, 1), 0.1, 40), ((0, 0.2, 1), 0.1, 40)],
)
def test_a_hanging_arm_goes_to_the_floor_or_overhead_without_a_spin(kind, way, beyond, fastest):
    body = figure(kind)
    body.plant(1, 50)
    arm = body.arms[0]
    axis = world(body.rig, arm.upper, 1).to_quaternion().inverted() @ Vector((0, 1, 0))
    key(body.rig.pose.bones[arm.upper], "rotation_quaternion", {1: Quaternion(axis, 1.4)})
    goal = head(body.rig, arm.upper, 20) + Vector(way).normalized() * (body.length(arm) + beyond)
    body.hold(arm, 20, 25, 15, pull=1).empty.location = goal
    places, turns, _ = rotations.decompose(poses(body.rig, range(1, 44), [arm.upper, arm.end]))
    steps = 2 * np.arccos(np.abs((turns[1:, 0] * turns[:-1, 0]).sum(axis=1)).clip(0, 1))
    assert np.degrees(steps).max() < fastest
    assert rotations.length(places[:, 1] - places[:, 0]).min() > 0.4 * body.length(arm)


def test_a_walk_that_auto_lock_has_cleaned_can_be_pulled_down():
    rig, _ = walking(travel=1.25)
    api.auto_lock(rig, path="FEET")
    assert "Hips" in {lock.bone for lock in api.locks(rig)}
    feet, hips = poses(rig, range(30, 33), ["Toe.L"]), head(rig, "Hips", 31).copy()
    lock = api.hold(rig, "Hand.L", 30, 32, 10, 10, pull=1)
    lock.empty.location = hips + Vector((0.25, -0.3, -0.65))
    assert Figure(rig).miss(lock, "Hand.L", range(30, 33)) < MM
    assert head(rig, "Hips", 31).z < hips.z - 0.03
    assert_same(poses(rig, range(30, 33), ["Toe.L"]), feet, MM, 0.5)
    with look_unchanged(rig, range(15, 50)):
        api.bake_all(rig)


def test_a_hand_whose_ik_aims_at_an_empty_pulls_and_bakes():
    body = figure("crouched")
    body.plant()
    reach = body.rig.pose.bones["LeftForeArm"].constraints.new("IK")
    reach.target, reach.chain_count = add_empty("Target", (0.6, -0.1, 1.4)), 2
    lock = api.hold(body.rig, "LeftHand", 10, 30, pull=1)
    lock.empty.location.x += 0.3
    assert body.miss(lock, "LeftHand", HELD) < MM
    with look_unchanged(body.rig, SHOT):
        api.bake_all(body.rig)


def test_posing_controls_are_pulled():
    rig = figure("mixamo").rig
    api.add_controls(rig)
    body = Figure(rig)
    feet = body.plant()
    assert body.miss(body.reach(body.arms[0], 0.4), body.arms[0].end, HELD) < MM
    assert_feet_hold(body, feet)


@pytest.mark.parametrize("bone", ["Spine1", "mixamorig:LeftArm", "mixamorig:LeftUpLeg"])
def test_a_bone_that_does_not_inherit_rotation_is_allowed_for(bone):
    body = figure("mixamo")
    body.rig.data.bones[bone].use_inherit_rotation = False
    feet = body.plant()
    assert body.miss(body.reach(body.arms[0], 0.35), body.arms[0].end, HELD) < MM
    assert_feet_hold(body, feet)


def test_a_head_that_is_held_on_a_pulled_pose_stays_on_its_neck():
    body, _, hand = reaching("crouched", 0.3)
    neck = (head(body.rig, "Head", 20) - head(body.rig, "Spine")).length
    lock = api.hold(body.rig, "Head", 18, 26)
    assert (head(body.rig, "Head", 22) - head(body.rig, "Spine")).length == pytest.approx(
        neck, abs=MM
    )
    assert body.miss(lock, "Head", [18, 26]) < MM and body.miss(hand, "LeftHand", HELD) < MM


def test_without_its_empty_it_leaves_the_body_alone():
    body = figure("crouched")
    look = poses(body.rig, SHOT, ["Spine"])
    lock = body.reach(body.arms[0], 0.3)
    go_to(20)
    bpy.data.objects.remove(lock.empty)
    assert_same(poses(body.rig, SHOT, ["Spine"]), look)
