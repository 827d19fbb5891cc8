"""Turning the elbow or knee of a held limb."""

from math import radians

import bpy
import numpy as np
import pytest

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.ui.grabs.elbow import handle_of
from gh_ik_lock.ui.locks import snapshot

from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    head,
    keys_of,
    poses,
    save_and_reopen,
)
from .support.rigs import drifting_leg, humanoid, push_down, select_bones
from .support.shots import fk_shot, rigify_shot

ops = bpy.ops.gh_ik_lock
HAND, ANGLE = "RightHand", radians(30)


def handle(lock, frame):
    go_to(frame)
    return handle_of(snapshot.rows_of(lock.rig)[lock.key])


def turned(lock, frame, before):
    """By how many degrees the handle has gone round since it was as `before`."""
    now = handle(lock, frame).arm
    return np.degrees(np.arctan2(before.arm.cross(now).dot(before.axis), before.arm.dot(now)))


def held_limb(kind):
    if kind == "rigify":
        lock = api.hold(rigify_shot(), "hand_ik.L", 20, 40)
        lock.empty.location = (0.35, -0.25, 1.3)
        return lock
    if kind == "pivot":
        return api.hold(drifting_leg(), "Foot", 20, 40, pivot="BALL")
    rig = fk_shot()
    if kind == "anchor":
        anchor = api.create_anchor("RIGHT_HAND")
        anchor.empty.location = (-0.45, -0.15, 1.3)
        anchor.activate(rig, frame=14)
        anchor.deactivate(frame=40)
        return api.locks(rig)[0]
    rig.scale.x = -1 if kind == "mirrored" else 1
    return api.hold(rig, HAND, 20, 40, pull=float(kind == "pull"))


@pytest.mark.parametrize("kind", ["limb", "pivot", "mirrored", "pull", "anchor", "rigify"])
def test_the_elbow_goes_round_plays_without_the_extension_and_bakes(kind, tmp_path):
    lock = held_limb(kind)
    rig, name = lock.rig, lock.rig.name
    select_bones(rig, lock.bone)
    outside, end = poses(rig, [10, 50]), poses(rig, [25, 38], [lock.bone])
    before = {frame: handle(lock, frame) for frame in (25, 38)}
    ops.turn_elbow(angle=ANGLE)
    assert [turned(lock, *each) for each in before.items()] == pytest.approx([30, 30], abs=0.5)
    assert_same(poses(rig, [25, 38], [lock.bone]), end)
    assert_same(poses(rig, [10, 50]), outside)
    look = poses(rig, [18, 30])
    save_and_reopen(tmp_path)
    gh_ik_lock.unregister()
    try:
        bpy.ops.wm.revert_mainfile(use_scripts=False)
        assert_same(poses(bpy.data.objects[name], [18, 30]), look)
    finally:
        gh_ik_lock.register()
    rig = bpy.data.objects[name]
    api.bake(api.locks(rig), reversible=True)
    assert_same(poses(rig, [18, 30]), look)
    api.unbake(rig)
    assert_same(poses(rig, [18, 30]), look)
    if kind != "anchor":
        api.change(api.locks(rig)[0], rotation=False)
        assert turned(api.locks(rig)[0], 25, before[25]) == pytest.approx(30, abs=0.5)


def test_a_keyed_elbow_turns_as_a_whole_without_a_key_and_moves_with_its_bar():
    lock = held_limb("limb")
    select_bones(lock.rig, HAND)
    before = {frame: handle(lock, frame) for frame in (20, 40, 30)}
    ops.turn_elbow(angle=ANGLE, sets_keys=True)
    assert [turned(lock, *each) for each in before.items()] == pytest.approx([0, 30, 30], abs=0.1)
    ops.turn_elbow(angle=-ANGLE)
    assert [turned(lock, *each) for each in before.items()] == pytest.approx([-30, 0, 0], abs=0.1)
    api.move(lock, 5)
    assert [[key[0] for key in keys] for keys in keys_of(lock.empty).values()] == [[25, 35]]
    assert_bake_is_exact([lock])


def test_a_knee_is_turned_on_every_lap():
    rig = humanoid()
    api.hold(rig, "LeftFoot", 20, 40)
    push_down(rig).repeat = 2
    select_bones(rig, "LeftFoot")
    plain = head(rig, "LeftLeg", 30).copy()
    for sets_keys in (False, True):
        ops.turn_elbow(angle=ANGLE, sets_keys=sets_keys)
        assert_same(poses(rig, [25 + 59, 30 + 59]), poses(rig, [25, 30]))
    assert (head(rig, "LeftLeg", 89) - plain).length > 0.1


def test_a_bone_without_a_limb_has_no_handle():
    rig = humanoid()
    lock = api.hold(rig, "Hips", 20, 40)
    select_bones(rig, "Hips")
    before = file_state()
    with pytest.raises(RuntimeError, match="no elbow or knee"):
        ops.turn_elbow(angle=ANGLE)
    assert handle(lock, 30) is None and file_state() == before
