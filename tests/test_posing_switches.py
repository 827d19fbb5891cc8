"""IK and FK for each limb, and hands that follow the body."""

import bpy
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.skeleton import driving_control
from gh_ik_lock.workflows.posing.frames import posed_frames

from .support import humanoids
from .support.actions import switch
from .support.poses import assert_same, file_state, go_to, head, poses, world
from .support.posing import (
    LIMB_CONTROLS,
    character,
    drag,
    key_control_poses,
    limb_length,
    own_bones,
    present,
    turn,
    with_controls,
)
from .support.reaching import Figure
from .support.rigs import select_bones

ops = bpy.ops.gh_ik_lock


def keyed():
    rig = humanoids.humanoid("unreal")
    api.add_controls(rig)
    key_control_poses(rig, (1, 6, 12, 18))
    return rig, own_bones(rig)


@pytest.mark.parametrize("name", ["mannequin", "centimetres", "twist_bones"])
def test_switching_to_fk_and_back_keeps_the_pose(name):
    rig, skeleton = with_controls(name)
    drag(rig, "IK_Hips", (0.05, 0, -0.2))
    turn(rig, "IK_ROOT", "Z", 40)
    rig.pose.bones["IK_ROOT"].scale = (1.5,) * 3
    turn(rig, "ROLL_BallLeft", "X", 20)
    for limb in skeleton.limbs:
        before, control = present(rig), driving_control(rig, limb.end)
        api.set_ik(rig, control, False)
        assert_same(present(rig), before)
        end = head(rig, limb.end)
        turn(rig, limb.upper, "Y", 25)
        turn(rig, limb.lower, Vector((1, 0.4, 0.7)), 35)
        assert (head(rig, limb.end) - end).length > 0.03
        before = present(rig)
        api.set_ik(rig, limb.lower, True)
        assert_same(present(rig), before)
        end, step = head(rig, limb.end), (head(rig, limb.upper) - head(rig, limb.end)) / 10
        drag(rig, control, step)
        assert (head(rig, limb.end) - end - step).length < 1e-4
    assert rig.animation_data.action is None


def test_a_switch_is_keyed_from_its_frame_and_keeps_every_pose():
    rig, bones = keyed()
    frames = (1, 2, 3, 4, 5, 6, 12, 18)
    before = poses(rig, frames, bones)
    go_to(6)
    select_bones(rig, "IK_HandLeft")
    rig.data.bones.active = rig.data.bones["IK_HandLeft"]
    ops.switch_limb()
    assert_same(poses(rig, frames, bones), before)
    go_to(18)
    api.set_ik(rig, "IK_HandLeft", True)
    assert_same(poses(rig, frames[5:], bones), before[5:])
    states = [(go_to(x), rig.pose.bones["IK_HandLeft"]["ik"])[1] for x in (1, 5, 6, 17, 18)]
    assert states == [1, 1, 0, 0, 1]
    assert posed_frames(Clip.played_by(rig.animation_data)).tolist() == [1, 6, 12, 18]
    live = poses(rig, range(20), bones)
    api.bake_controls(rig)
    assert_same(poses(rig, range(20)), live)


def test_real_motion_is_kept_through_every_switch():
    rig = character("cmu", animated=True)
    bones, size = own_bones(rig), limb_length(rig, Figure(rig).legs[0])
    before = poses(rig, range(1, 30), bones)
    api.add_controls(rig)
    for frame, control in enumerate(LIMB_CONTROLS, 5):
        go_to(frame)
        api.set_ik(rig, control, False)
        go_to(frame + 10)
        api.set_ik(rig, control, True)
    api.set_follow(rig, "IK_HandLeft", True)
    assert_same(poses(rig, range(1, 30), bones), before, distance=1e-4 * size)


def test_a_hand_follows_the_body_or_stays():
    rig, bones = keyed()
    frames = (1, 3, 5, 6, 12, 18)
    before = poses(rig, frames, bones)
    go_to(6)
    ops.switch_limb(bone="IK_HandLeft", follow=True)
    assert_same(poses(rig, frames, bones), before)
    assert posed_frames(Clip.played_by(rig.animation_data)).tolist() == [1, 6, 12, 18]
    on_chest, other = (
        world(rig, "Spine2").inverted() @ world(rig, "hand_l"),
        head(rig, "IK_HandRight"),
    )
    turn(rig, "IK_Chest", "X", 30)
    drag(rig, "IK_Hips", (0, 0.1, -0.1))
    assert_same(present(rig, ["hand_l"]), [world(rig, "Spine2") @ on_chest])
    assert (head(rig, "IK_HandRight") - other).length < 1e-6
    now = present(rig)
    api.set_follow(rig, "hand_l", False)
    assert_same(present(rig), now)


def test_split_poses_keep_their_switches():
    rig, bones = keyed()
    go_to(6)
    api.set_ik(rig, "IK_FootLeft", False)
    api.set_follow(rig, "IK_HandLeft", True)
    wanted = poses(rig, (1, 6, 12, 18), bones)
    for action, pose in zip(api.split_poses(rig), wanted, strict=True):
        switch(rig, action.name)
        assert_same(poses(rig, [0], bones), [pose])


def test_a_limb_in_fk_is_locked_pulled_and_baked():
    rig, bones = keyed()
    go_to(1)
    api.set_ik(rig, "IK_HandLeft", False)
    lock, body = api.hold(rig, "hand_l", 6, 12, pull=1), Figure(rig)
    lock.empty.location += Vector((0.3, -0.3, 0))
    assert body.miss(lock, "hand_l", [6, 12]) < 1e-3
    live = poses(rig, range(20), bones)
    api.bake([lock])
    assert_same(poses(rig, range(20), bones), live)


@pytest.mark.parametrize(
    ("bone", "follow", "message"),
    [
        ("Head", False, "no part of a limb"),
        ("foot_l", True, "Only a hand"),
        ("hand_l", False, "lock"),
    ],
)
def test_a_refusal_changes_nothing(bone, follow, message):
    rig, _ = keyed()
    api.lock(rig, "IK_HandLeft", frame=15)
    state = file_state()
    with pytest.raises(RuntimeError, match=message):
        ops.switch_limb(bone=bone, follow=follow)
    assert file_state() == state
