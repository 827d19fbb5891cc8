"""Locks keep to a rig's own Limit Rotation constraints, so that they can be baked."""

import numpy as np
import pytest

from gh_ik_lock import api

from .support.poses import assert_same, difference, go_to, head, poses, save_and_reopen
from .support.walks import fastest_knee, first_rig, heads, scene_frames, walking, worst_slide

#: The bone, and the degrees about its X axis. The walk goes past each of them.
LIMITS = {
    "knee may not straighten": ("Shin", 38, 150),
    "knee may not fold": ("Shin", 0, 44),
    "thigh": ("Thigh", -33, 8),
    "foot": ("Foot", -26, 10),
}
each_limit = pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)


def limited_walk(joint, low, high, travel=1.15, order="AUTO"):
    rig, walk = walking(travel=travel, cycles=2)
    for side in "LR":
        limit = rig.pose.bones[f"{joint}.{side}"].constraints.new("LIMIT_ROTATION")
        limit.owner_space, limit.euler_order, limit.use_limit_x = "LOCAL", order, True
        limit.min_x, limit.max_x = np.radians([low, high])
        limit.use_limit_y = limit.use_limit_z = joint == "Shin"
    return rig, walk


def angles(rig, name):
    found = []
    for frame in scene_frames():
        go_to(frame)
        bone = rig.pose.bones[name]
        local = rig.convert_space(
            pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL"
        )
        found.append(local.to_euler().x)
    return np.degrees(found)


def room_within(rig, joint, low, high):
    """How near the joint comes to a limit, neither of which it may pass."""
    own = np.array([angles(rig, f"{joint}.{side}") for side in "LR"])
    assert low - 0.01 < own.min() and own.max() < high + 0.01
    return min(own.min() - low, high - own.max())


def assert_bakes(rig):
    look = poses(rig, scene_frames())
    api.bake(api.locks(rig), reversible=True)
    assert_same(poses(rig, scene_frames()), look)
    assert all(len(bone.constraints) <= 1 for bone in rig.pose.bones)
    api.unbake(rig)
    assert_same(poses(rig, scene_frames()), look)


@each_limit
@pytest.mark.parametrize(("travel", "bake"), [(1.15, False), (1.15, True), (0.85, True)])
def test_auto_lock_holds_the_feet_within_them(limit, travel, bake):
    rig, walk = limited_walk(*limit, travel)
    knee = fastest_knee(heads(rig))
    assert not api.auto_lock(rig, bake=bake).leaves_much_slide
    assert worst_slide(rig, walk) < 1e-3
    assert fastest_knee(heads(rig)) < 1.2 * knee
    room = room_within(rig, *limit)
    assert room < 0.2 or travel < 1, "longer steps use all of the range"
    if not bake:
        assert_bakes(rig)


@each_limit
def test_on_a_figure_that_was_imported_in_centimetres_and_turned(limit):
    rig, walk = limited_walk(*limit, order="XZY")
    rig.scale, rig.rotation_euler.z = (0.01,) * 3, 2
    api.auto_lock(rig, bake=True)
    assert worst_slide(rig, walk) < 1e-5
    assert room_within(rig, *limit) < 0.2


@each_limit
@pytest.mark.parametrize("pivot", [None, "BALL"])
def test_a_hold_stops_at_them_and_bakes(limit, pivot):
    rig, _ = limited_walk(*limit)
    lock = api.hold(rig, "Foot.L", 28, 42, pivot=pivot)
    assert room_within(rig, *limit) < 0.2
    assert pivot or api.check([lock])
    assert_bakes(rig)


def test_a_knee_that_may_not_straighten_still_points_its_leg_at_the_goal():
    rig, _ = limited_walk("Shin", 38, 150)
    goal = api.hold(rig, "Foot.L", 28, 42).empty.location
    hip, ankle = head(rig, "Thigh.L", 42), head(rig, "Foot.L", 42)
    assert (goal - ankle).length > 0.05
    assert (goal - hip).angle(ankle - hip) < 1e-3


@pytest.mark.parametrize("edit", ["widen", "disable", "delete"])
def test_a_lock_follows_an_edit_of_the_limit(edit, tmp_path):
    rig, _ = limited_walk("Shin", 38, 150)
    goal = api.hold(rig, "Foot.L", 28, 37).empty.location.copy()
    assert (head(rig, "Foot.L", 37) - goal).length > 0.01
    stack = rig.pose.bones["Shin.L"].constraints
    if edit == "widen":
        stack[0].min_x = 0
    elif edit == "disable":
        stack[0].enabled = False
    else:
        stack.remove(stack[0])
    assert (head(rig, "Foot.L", 37) - goal).length < 5e-4
    save_and_reopen(tmp_path)
    assert_bakes(first_rig())


def test_a_bone_that_is_locked_alone_keeps_to_its_limit():
    rig, _ = limited_walk("Foot", -26, 10)
    free = poses(rig, [32])
    api.hold(rig, "Foot.L", 28, 36, position=False).empty.rotation_euler.x += 1
    assert difference(poses(rig, [32]), free)[1] > 5
    assert room_within(rig, "Foot", -26, 10) < 0.2
    assert_bakes(rig)
