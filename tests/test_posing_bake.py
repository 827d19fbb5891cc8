"""Bake and Remove Controls."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.skeleton import recognise

from .support import humanoids
from .support.poses import assert_same, curves_of, file_state, go_to, head, keys_of, poses
from .support.posing import (
    CHARACTERS,
    character,
    drag,
    key_bones,
    key_control_poses,
    key_fk_poses,
    limb_length,
    own_bones,
    present,
)
from .support.rigs import add_empty, push_down

ops = bpy.ops.gh_ik_lock


def structure(rig):
    return {
        "bones": [
            (x.name, x.parent and x.parent.name, x.use_connect, np.array(x.matrix_local).tolist())
            for x in rig.data.bones
        ],
        "constraints": [x.name for bone in rig.pose.bones for x in bone.constraints],
        "collections": rig.data.collections_all.keys(),
        "data": [x.keys() for x in (bpy.data.objects, bpy.data.meshes, bpy.data.armatures)],
        "drivers": len(rig.animation_data.drivers) if rig.animation_data else 0,
    }


def posed_humanoid():
    rig = humanoids.humanoid()
    ops.add_controls()
    key_control_poses(rig, (1, 10, 20))
    return rig, own_bones(rig)


@pytest.mark.parametrize("name", CHARACTERS)
def test_the_bake_looks_the_same_on_the_original_skeleton(name):
    rig = character(name)
    original, bones = structure(rig), own_bones(rig)
    ops.add_controls()
    key_control_poses(rig, (1, 4, 9))
    live = poses(rig, range(12), bones)
    ops.bake_controls()
    assert structure(rig) == original
    assert_same(poses(rig, range(12)), live)
    for path, _ in curves_of(rig):
        rig.path_resolve(path)


def test_a_round_trip_leaves_real_motion_as_it_was():
    rig = character("mannequin", animated=True)
    actions, before = bpy.data.actions.keys(), poses(rig, range(40))
    ops.add_controls()
    ops.bake_controls()
    assert_same(poses(rig, range(40)), before)
    assert bpy.data.actions.keys() == actions


@pytest.mark.parametrize("animated", [False, True])
def test_posing_without_keys_stays_on_screen(animated):
    rig = character("mannequin", animated)
    ops.add_controls()
    drag(rig, "IK_Hips", (0.05, 0, -0.2))
    live = present(rig)
    ops.bake_controls()
    assert_same(present(rig), live)
    if not animated:
        assert_same(poses(rig, [30]), [live])


def test_a_lock_on_a_control_holds_and_is_baked_with_it():
    rig, bones = posed_humanoid()
    leg = recognise(rig).legs[0]
    api.lock(rig, leg.control, frame=8)
    other = api.lock(rig, "Head", frame=2, position=False)
    held = head(rig, leg.end, 8)
    assert all(
        (head(rig, leg.end, f) - held).length < 1e-4 * limb_length(rig, leg) for f in (11, 15)
    )
    live = poses(rig, range(25), bones)
    ops.bake_controls()
    assert_same(poses(rig, range(25)), live)
    assert [lock.name for lock in api.locks(rig)] == [other.name]


def test_every_action_that_keys_the_controls_is_baked():
    rig, bones = posed_humanoid()
    first = Clip.played_by(rig.animation_data)
    first.action.use_fake_user = True
    rig.animation_data.action = None
    key_control_poses(rig, (3, 6))
    second, live = Clip.played_by(rig.animation_data), {}
    for clip in (first, second):
        clip.assign_to(rig.animation_data)
        live[clip] = poses(rig, range(22), bones)
    ops.bake_controls()
    assert Clip.played_by(rig.animation_data) == second
    for clip in (first, second):
        clip.assign_to(rig.animation_data)
        assert_same(poses(rig, range(22)), live[clip])
        assert not any("IK_" in path for path, _ in curves_of(rig))


@pytest.mark.parametrize("pushed_first", [False, True])
def test_motion_in_the_nla(pushed_first):
    rig = humanoids.humanoid()
    key_fk_poses(rig, (1, 8))
    if pushed_first:
        push_down(rig)
    ops.add_controls()
    key_control_poses(rig, (8,))
    if not pushed_first:
        push_down(rig)
    live = poses(rig, range(12), own_bones(rig))
    ops.bake_controls()
    assert_same(poses(rig, range(12)), live)
    assert rig.animation_data.action is None


def test_motion_that_the_controls_hid_is_not_lost():
    rig = humanoids.humanoid()
    ops.add_controls()
    key_fk_poses(rig, (1, 5))
    hidden, live = keys_of(rig), poses(rig, range(7), own_bones(rig))
    ops.bake_controls()
    assert_same(poses(rig, range(7)), live)
    spare = next(action for action in bpy.data.actions if action.name.endswith("_FK"))
    rig.animation_data.action = spare
    assert keys_of(rig) == hidden


def protect_a_curve(rig):
    key_bones(rig, ["mixamorig:LeftLeg"], 1)
    for curve in curves_of(rig).values():
        curve.lock = "LeftLeg" in curve.data_path


def parent_a_prop(rig):
    prop = add_empty("Prop")
    prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", "IK_HandLeft"


@pytest.mark.parametrize(
    ("spoil", "message"), [(protect_a_curve, "protected"), (parent_a_prop, "parented")]
)
def test_a_refusal_keeps_the_controls(spoil, message):
    rig, _ = posed_humanoid()
    spoil(rig)
    go_to(7)
    state, live = file_state(), present(rig)
    with pytest.raises(RuntimeError, match=message):
        ops.bake_controls()
    assert file_state() == state
    assert_same(present(rig), live)


@pytest.mark.parametrize("operator", ["bake_controls", "snap_controls"])
def test_without_controls(operator):
    humanoids.humanoid()
    with pytest.raises(RuntimeError, match="Add IK Controls"):
        getattr(ops, operator)()
