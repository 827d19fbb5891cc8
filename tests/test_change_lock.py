"""Changing a lock after it was made: what it rides on, and what it holds."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.locks.live.props import holder_of

from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    difference,
    file_state,
    go_to,
    head,
    keys_of,
    poses,
    save_and_reopen,
    world,
)
from .support.rigs import (
    add_empty,
    control_rig,
    drifting_leg,
    duplicate,
    humanoid,
    key,
    select_bones,
    select_objects,
    wave_hand,
)
from .support.shots import fk_shot
from .support.touching import cup_in, right_arm, standing

ops = bpy.ops.gh_ik_lock
HAND = "RightHand"


def tray():
    prop = add_empty("Tray", (-0.5, 0, 1.3))
    key(prop, "location", {1: (-0.5, 0, 1.3), 50: (-0.45, 0.03, 1.25)})
    key(prop, "rotation_euler", {1: (0, 0, 0), 50: (0.1, 0.05, 0.2)})
    prop.scale = (2, 2, 2)
    return prop


def partner():
    other = humanoid("Other")
    other.location = (-1.25, 0, 0)
    bpy.context.view_layer.update()
    return other


def assert_rides(rig, bone, holder, frames=(20, 30, 40)):
    """`holder` gives a matrix on the current frame."""
    seen = []
    for frame in frames:
        go_to(frame)
        seen.append(holder().inverted() @ world(rig, bone))
    assert_same(seen, [seen[0]] * len(seen), 3e-4)


def test_attaching_and_letting_go_keep_the_first_held_pose():
    rig, prop, other = fk_shot(), tray(), partner()
    lock = api.lock(rig, HAND, frame=12, length=31, blend_in=8, attach_to=prop)
    first = poses(rig, [20])
    for target, holder in (
        ((other, "LeftHand"), lambda: world(other, "LeftHand")),
        (None, lambda: rig.matrix_world),
        (prop, lambda: prop.matrix_world),
    ):
        assert api.attach(lock, target) == lock
        assert_same(poses(rig, [20]), first)
        assert_rides(rig, HAND, holder)
    assert_bake_is_exact([lock])


def test_an_attached_hold_keeps_its_keys():
    rig, prop = fk_shot(), tray()
    lock = api.hold(rig, HAND, 20, 40)
    place = lock.empty.location.copy()
    key(lock.empty, "location", {20: place, 40: place + Vector((0.05, 0, 0))})
    look, keys = poses(rig, range(15, 45)), keys_of(lock.empty)
    api.attach(lock, prop)
    assert_same(poses(rig, [20]), look[5:6])
    assert difference(poses(rig, [40]), look[25:26])[0] > 0.02
    api.attach(lock, None)
    assert_same(poses(rig, range(15, 45)), look)
    assert keys_of(lock.empty) == keys


def test_two_characters_can_swap_the_lead_afterwards():
    rig, other = fk_shot(), partner()
    api.hold(other, "LeftHand", 4, 10, attach_to=(rig, HAND))
    lock = api.hold(rig, HAND, 20, 40)
    before, first = file_state()["objects"].keys(), poses(rig, [20])
    for target in ((other, "Head"), (other, "LeftHand"), (other, "LeftHand")):
        api.attach(lock, target)
        assert_same(poses(rig, [20]), first)
        assert_rides(rig, HAND, lambda bone=target[1]: world(other, bone))
    api.attach(lock, None)
    assert_same(poses(rig, [20]), first)
    assert not lock.empty.constraints and len(bpy.data.objects) == len(before)


def test_a_prop_can_be_given_to_another_hand():
    rig, cup = fk_shot(), add_empty("Cup", (0, -0.3, 1.3))
    lock = api.carry(cup, (rig, "LeftHand"), 20, 40)
    api.attach(lock, (rig, HAND))
    go_to(20)
    assert (cup.matrix_world.translation - Vector((0, -0.3, 1.3))).length < 1e-5
    assert_rides(rig, HAND, lambda: cup.matrix_world)


@pytest.mark.slow
def test_the_hand_that_gives_a_prop_away_no_longer_grips_it():
    rig = standing("mannequiny.glb")
    arm = right_arm(rig)
    plain = poses(rig, [30])
    lock = api.carry(cup_in(rig, arm, 20), (rig, arm.end), 20, 40, grip=True)
    gripping = poses(rig, [30])
    assert difference(gripping, plain)[1] > 10
    api.attach(lock, (rig, arm.end))
    assert_same(poses(rig, [30]), gripping)
    api.attach(lock, (rig, arm.lower))
    assert_same(poses(rig, [30]), plain)


def test_a_duplicate_stays_as_it_is():
    rig = drifting_leg()
    lock = api.hold(rig, "Foot", 10, 30)
    look = poses(twin := duplicate(rig), range(5, 35))
    api.attach(api.change(lock, pivot="BALL"), tray())
    assert difference(poses(rig, range(5, 35)), look)[0] > 0.01
    assert_same(poses(twin, range(5, 35)), look)


def test_what_cannot_be_done_changes_nothing():
    rig, prop, cup = fk_shot(), tray(), add_empty("Cup")
    lock, carry = api.hold(rig, HAND, 20, 40), api.carry(cup, (rig, "LeftHand"), 5, 9)
    held = api.hold(rig, "LeftFoot", 20, 40, attach_to=prop)
    held.empty.constraints.new("COPY_LOCATION").target = prop
    held.empty.constraints[0].use_offset = True
    before, look = file_state(), poses(rig, [20, 30])
    for refused, words in (
        (lambda: api.attach(lock, (rig, "RightForeArm")), "cycle"),
        (lambda: api.attach(lock, lock.empty), "own empty"),
        (lambda: api.attach(lock, (rig, "Tail")), "no bone"),
        (lambda: api.attach(lock, "Tray"), "Cannot attach"),
        (lambda: api.attach(carry, None), "Nothing would carry"),
        (lambda: api.attach(held, None), "would jump"),
        (lambda: api.change(lock, position=False, rotation=False), "hold nothing"),
        (lambda: api.change(lock, pivot="ELBOW"), "pivot is"),
        (lambda: api.change(carry, rotation=False), "by hand"),
    ):
        with pytest.raises(api.IKLockError, match=words):
            refused()
        assert file_state() == before
    assert_same(poses(rig, [20, 30]), look)


@pytest.mark.parametrize("is_held", [False, True])
def test_select_two_hands_and_press_attach(is_held):
    rig, other = fk_shot(), partner()
    if is_held:
        api.hold(rig, HAND, 20, 40)
    first = poses(rig, [20])
    select_bones(rig, HAND)
    select_bones(other, "LeftHand")
    select_objects(rig, other)
    bpy.context.view_layer.objects.active = other
    bpy.ops.object.mode_set(mode="POSE")
    other.data.bones.active = other.data.bones["LeftHand"]
    go_to(20)
    ops.attach()
    (lock,) = api.locks(rig)
    assert holder_of(lock)[:2] == (other, "LeftHand") and not api.locks(other)
    assert_same(poses(rig, [20]), first)
    assert_rides(rig, HAND, lambda: world(other, "LeftHand"))


def test_attach_to_does_not_carry_over_to_the_next_lock():
    """Case 80."""
    rig, other = fk_shot(), partner()
    panel = bpy.context.window_manager.gh_ik_lock
    panel.attach_object, panel.attach_bone = other.name, "LeftHand"
    select_bones(rig, HAND)
    go_to(20)
    ops.hold(attach_object=panel.attach_object, attach_bone=panel.attach_bone)
    assert (panel.attach_object, panel.attach_bone) == ("", "")
    select_bones(rig, "LeftFoot")
    ops.hold("INVOKE_DEFAULT")
    assert_rides(rig, HAND, lambda: world(other, "LeftHand"))
    assert_rides(rig, "LeftFoot", lambda: rig.matrix_world)


@pytest.mark.parametrize(
    "options",
    [
        {"pivot": "BALL"},
        {"pivot": "HEEL"},
        {"pivot": (0.1, -0.1, 0.1)},
        {"rotation": False},
        {"position": False},
    ],
)
def test_a_changed_lock_is_like_one_that_was_made_so(options, tmp_path):
    rig, frames = drifting_leg(), range(5, 36)
    made = api.hold(rig, "Foot", 10, 30, **options)
    wanted = poses(rig, frames)
    api.remove(made)
    lock = api.hold(rig, "Foot", 10, 30)
    plain, before = poses(rig, frames), file_state()
    assert difference(plain, wanted)[1] > 1
    changed = api.change(lock, **options)
    assert (changed.key, changed.empty) == (lock.key, lock.empty) and api.locks(rig) == [changed]
    assert changed.strips[0].action.name == changed.name == "Foot_Lock_0010"
    assert_same(poses(rig, frames), wanted)
    api.change(lock, position=True, rotation=True)
    assert_same(poses(rig, frames), plain)
    assert file_state()["objects"]["Rig"] == before["objects"]["Rig"]
    assert file_state()["actions"].keys() == before["actions"].keys()
    api.change(lock, **options)
    save_and_reopen(tmp_path)
    assert_same(poses(bpy.data.objects["Rig"], frames), wanted)
    assert_bake_is_exact(api.locks(bpy.data.objects["Rig"]))


def test_a_changed_lock_keeps_its_path_its_holder_and_its_place_in_the_stack():
    rig, prop = control_rig(), tray()
    wave_hand(rig)
    lock = api.hold(rig, "Hand", 10, 40, rotation=False, attach_to=prop, weight=0.8)
    place = lock.empty.location.copy()
    key(lock.empty, "location", {10: place * 0.98, 40: place * 0.95})
    api.hold(rig, "Hand", 25, 30)
    first, later = poses(rig, [10]), poses(rig, [25, 30])
    path = [head(rig, "Hand", frame).copy() for frame in range(5, 45)]
    select_bones(rig, "Hand")
    ops.change_lock(key=lock.key, rotation=True)
    assert_same(poses(rig, [10]), first)
    assert_same(poses(rig, [25, 30]), later)
    assert np.allclose([head(rig, "Hand", frame) for frame in range(5, 45)], path, atol=1e-5)


def test_a_lock_that_pulls_goes_on_pulling():
    rig = fk_shot()
    lock = api.hold(rig, HAND, 20, 30, pull=1.0)
    lock.empty.location.y -= 0.6
    goal = head(rig, HAND, 25).copy()
    api.change(lock, rotation=False)
    assert (goal - lock.empty.location).length < 1e-3
    assert (head(rig, HAND, 25) - goal).length < 1e-3
    assert_bake_is_exact([lock])
