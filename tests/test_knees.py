"""Knees and elbows can be pinned."""

import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api

from .support.poses import assert_bake_is_exact, head, look_unchanged
from .support.reaching import BODIES, figure
from .support.rigs import drifting_leg, key

MM = 0.001
HELD = range(10, 31)
every_body = pytest.mark.parametrize("kind", BODIES)


def kneel(body, leg, lock):
    """Put the knee on the floor, a shin's length in front of the foot."""
    ankle, knee = (head(body.rig, bone, 1) for bone in (leg.end, leg.lower))
    lock.empty.location = ankle + Vector((0, -1, -0.05)).normalized() * (knee - ankle).length


@every_body
@pytest.mark.parametrize("limb", ["legs", "arms"])
def test_it_stays_put_while_the_body_sways(kind, limb):
    body = figure(kind)
    feet, limb = body.plant(), getattr(body, limb)[0]
    with look_unchanged(body.rig, [1, 2, 38, 40]):
        lock = api.hold(body.rig, limb.lower, 10, 30, 8, 8)
    assert body.miss(lock, limb.lower, HELD) < MM
    assert all(body.miss(x, y.end, range(1, 41)) < MM for x, y in zip(feet, body.legs, strict=True))
    assert api.check([lock, *feet]) == []
    assert_bake_is_exact([lock, *feet], last=42)


@every_body
def test_kneeling_brings_the_body_down_while_both_feet_hold(kind):
    body = figure(kind)
    feet, leg = body.plant(), body.legs[0]
    lock = api.hold(body.rig, leg.lower, 10, 30, 8, 8)
    kneel(body, leg, lock)
    assert body.miss(lock, leg.lower, HELD) < MM
    assert all(body.miss(x, y.end, range(1, 41)) < MM for x, y in zip(feet, body.legs, strict=True))
    assert head(body.rig, body.skeleton.hips, 20).z < 0.7
    steps = np.linalg.norm(np.diff(body.path(leg.lower, range(1, 41)), axis=0), axis=1)
    assert steps.max() < 0.2


@every_body
def test_an_elbow_holds_while_its_hand_is_locked_and_let_go(kind):
    body = figure(kind)
    body.plant()
    arm = body.arms[0]
    elbow = api.hold(body.rig, arm.lower, 4, 38)
    hand = body.hold(arm, 14, 26, 6)
    forearm = hand.empty.location - elbow.empty.location
    elbow.empty.location += Vector((-0.1, -0.15, -0.2))
    hand.empty.location = elbow.empty.location + Vector((0, -1, 0.3)).normalized() * forearm.length
    assert body.miss(hand, arm.end, range(14, 27)) < MM
    assert body.miss(elbow, arm.lower, range(4, 39)) < MM


def test_a_knee_too_far_from_its_locked_foot_gives_way_and_says_so():
    body = figure("crouched")
    feet, leg = body.plant(), body.legs[0]
    lock = api.hold(body.rig, leg.lower, 10, 30)
    lock.empty.location.y -= 0.4
    (message,) = api.check([lock, *feet])
    assert f"'{lock.name}' gave way" in message
    assert body.miss(feet[0], leg.end, HELD) < MM


def test_rigify_in_fk_holds_its_knee_control():
    body = figure("rigify")
    body.rig.pose.bones["thigh_parent.L"]["IK_FK"] = 1.0
    body.rig.update_tag()
    lock = api.hold(body.rig, "shin_fk.L", 10, 30)
    lock.empty.location += Vector((0, -0.15, -0.1))
    assert body.miss(lock, "DEF-shin.L", HELD) < MM
    assert_bake_is_exact([lock], last=36)


def test_a_knee_with_nothing_above_it_to_move_says_that_it_gave_way():
    rig = drifting_leg()
    rig.pose.bones[0].constraints.new("COPY_SCALE").target = rig
    lock = api.hold(rig, "Shin", 10, 30)
    lock.empty.location.z -= 5
    assert "gave way" in api.check(lock)[0]


def test_an_elbow_that_flips_under_a_hold_is_reported():
    body = figure("mixamo")
    arm = body.arms[0]
    bends = {1: (1, 0.3, 0, 0), 40: (1, -0.3, 0, 0)}
    key(body.rig.pose.bones[arm.lower], "rotation_quaternion", bends)
    lock = body.hold(arm, 3, 38, 2)
    assert "flips to the other side" in api.check(lock)[0]
