"""Live locks on controls and free bones."""

import random
from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.blender.versions import HAS_SLOTS

from .support.poses import (
    assert_same,
    file_state,
    go_to,
    head,
    look_unchanged,
    poses,
    save_and_reopen,
    with_subframes,
    world,
)
from .support.rigs import add_empty, build_rig, control_rig, duplicate, key, push_down, wave_hand

HOLD = 1e-5


def strip_of(lock):
    return lock.rig.animation_data.nla_tracks[lock.name].strips[lock.name]


def assert_held(lock, frames):
    for frame in frames:
        assert_same(world(lock.rig, lock.bone, frame), lock.empty.matrix_world, HOLD, 0.005)


def test_a_lock_leaves_the_documented_parts():
    rig = control_rig()
    lock = api.lock(rig, "Hand", frame=123)
    strip = strip_of(lock)
    assert lock.name == lock.empty.name == strip.action.name == "Hand_Lock_0123"
    assert (lock.rig, lock.bone) == (rig, "Hand")
    assert list(bpy.data.collections["GH_IK_Lock_Points"].objects) == [lock.empty]
    assert (strip.frame_start, strip.frame_end, strip.blend_in, strip.blend_out) == (123, 133, 3, 3)
    location, rotation = rig.pose.bones["Hand"].constraints
    assert location.name.startswith("GHIKLockLocation") and location.type == "COPY_LOCATION"
    assert rotation.name.startswith("GHIKLockRotation") and rotation.type == "COPY_ROTATION"
    assert api.locks(rig) == [lock]
    assert api.lock(rig, "Hand", frame=123).name == "Hand_Lock_0123.001"


def test_two_locks_hold_and_leave_no_jump_at_their_edges():
    rig = control_rig()
    wave_hand(rig)
    outside = [f for f in with_subframes(1, 50) if not (10 < f < 20 or 30 < f < 40)]
    pinned = poses(rig, [10, 30], ["Hand"])
    with look_unchanged(rig, outside):
        first, second = api.lock(rig, "Hand", frame=10), api.lock(rig, "Hand", frame=30)
    assert_held(first, range(13, 18))
    assert_held(second, range(33, 38))
    assert_same(poses(rig, [15, 35], ["Hand"]), pinned, HOLD)


def test_the_ramp_is_linear_and_the_weight_scales_it():
    rig = control_rig()
    free = [head(rig, "Hand", frame) for frame in (11, 15)]
    lock = api.lock(rig, "Hand", frame=10, weight=0.6)
    for frame, source, share in zip((11, 15), free, (0.2, 0.6), strict=True):
        assert (head(rig, "Hand", frame) - source.lerp(lock.empty.location, share)).length < HOLD


def test_hold_now_starts_the_ramp_early():
    lock = api.lock(control_rig(), "Hand", frame=10, hold_now=True)
    assert (lock.name, lock.start, lock.end) == ("Hand_Lock_0010", 7, 20)
    assert_held(lock, range(10, 18))


def test_blends_too_long_for_the_lock_still_let_it_take_hold():
    assert_held(api.lock(control_rig(), "Hand", frame=10, length=4), [12])


def test_the_pose_depends_on_the_frame_alone(tmp_path):
    rig = control_rig()
    frames = list(range(1, 120, 3))
    free = poses(rig, frames)
    lock = api.lock(rig, "Hand", frame=50, length=50)
    locked = poses(rig, frames)
    order = random.Random(4).sample(range(len(frames)), len(frames))
    assert_same(poses(rig, [frames[i] for i in order]), locked[order], HOLD)

    go_to(70)
    strip_of(lock).mute = True
    assert_same(poses(rig, frames), free, HOLD)
    strip_of(lock).mute = False
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Rig"]
    assert_same(poses(rig, frames), locked, HOLD)
    track = rig.animation_data.nla_tracks["Hand_Lock_0050"]
    track.strips.remove(track.strips[0])
    assert_same(poses(rig, frames), free, HOLD)


def test_edits_to_the_strip_and_the_empty_act_at_once():
    rig = control_rig()
    free = head(rig, "Hand", 15)
    lock = api.lock(rig, "Hand", frame=10)
    strip_of(lock).frame_start_ui = 20
    strip_of(lock).frame_end_ui = 45
    key(lock.empty, "location", {20: (0.6, -0.1, 1.4), 45: (0.7, -0.2, 1.5)})
    assert_held(lock, range(23, 43))
    assert (head(rig, "Hand", 15) - free).length < HOLD


def test_overlapping_locks_cross_fade():
    rig = control_rig()
    first = api.lock(rig, "Hand", frame=10, length=16)
    second = api.lock(rig, "Hand", frame=20, length=16)
    second.empty.location.z += 0.09
    for frame, share in ((20, 0), (21, 1 / 3), (22, 2 / 3), (23, 1), (26, 1)):
        expected = first.empty.location.lerp(second.empty.location, share)
        assert (head(rig, "Hand", frame) - expected).length < HOLD


@pytest.mark.parametrize("part", ["position", "rotation"])
def test_a_lock_can_leave_out_position_or_rotation(part):
    rig = control_rig()
    free = world(rig, "Hand", 16)
    lock = api.lock(rig, "Hand", frame=10, **{part: False})
    shown, empty = world(rig, "Hand", 16), lock.empty.matrix_world
    place, turn = (free, empty) if part == "position" else (empty, free)
    assert (shown.translation - place.translation).length < HOLD
    assert np.allclose(shown.to_3x3(), turn.to_3x3(), atol=1e-5)


def test_unkeyed_posing_is_pinned_and_kept():
    rig = control_rig()
    wave_hand(rig)
    go_to(10)
    rig.pose.bones["Hand"].location.z += 0.2
    rig.pose.bones["Torso"].location.x += 0.3
    posed = world(rig, "Hand")
    lock = api.lock(rig, "Hand")
    assert_same(lock.empty.matrix_world, posed, HOLD)
    assert_same(world(rig, "Hand"), posed, HOLD)
    assert bpy.context.scene.frame_current == 10


@pytest.mark.parametrize("scale", [(-1, 1, 1), (1, 1.6, 0.7), (-1, 2, 1)])
def test_a_mirrored_or_uneven_armature_does_not_jump(scale):
    rig = control_rig()
    rig.scale, rig.rotation_euler = scale, (0.3, 0.2, 1)
    with look_unchanged(rig, [10]):
        lock = api.lock(rig, "Hand", frame=10, blend_in=0)
    assert (head(rig, "Hand", 16) - lock.empty.location).length < HOLD


def test_the_result_and_the_empty_size_do_not_depend_on_the_unit():
    results = []
    for scale, turn in ((1, 0), (0.01, radians(90))):
        to_rig = Matrix.Rotation(-turn, 3, "X") * (1 / scale)
        points = [
            to_rig @ Vector(p) for p in ((0, 0, 1), (0, -0.2, 1), (0.2, 0, 0), (0.2, -0.2, 0))
        ]
        rig = build_rig([("Root", *points[:2], None, False), ("Foot", *points[2:], "Root", False)])
        rig.scale, rig.rotation_euler = (scale,) * 3, (turn, 0, 0)
        key(rig.pose.bones["Root"], "location", {1: (0, 0, 0), 30: (0, 1 / scale, 0)})
        size = api.lock(rig, "Foot", frame=10).empty.empty_display_size
        api.bake(api.locks(rig))
        results.append((size, poses(rig, range(1, 30))[..., :3, 3]))
        assert tuple(rig.scale) == pytest.approx((scale,) * 3)
    assert results[0][0] == pytest.approx(results[1][0], rel=1e-4)
    assert np.allclose(results[0][1], results[1][1], atol=1e-5)


def test_the_first_strip_does_not_wake_dormant_settings():
    rig = control_rig()
    hand = rig.pose.bones["Hand"]
    hand.rotation_quaternion = (0.8, 0.2, 0.5, 0.1)
    hand.keyframe_insert("rotation_quaternion", index=1, frame=1)
    data = rig.animation_data
    data.action_influence, data.action_blend_type, data.action_extrapolation = 0.4, "ADD", "NOTHING"
    before = file_state()
    with look_unchanged(rig, [1, 5, 30, 70]):
        api.lock(rig, "Hand", frame=10)
    with look_unchanged(rig, [1, 5, 30, 70]):
        api.remove_all(rig)
    assert file_state() == before


@pytest.mark.parametrize("bone", ['a"b\\c]["', "手.左", "x" * 63, "足" * 21, "%s {0} $(x)"])
def test_odd_names_stay_text(bone):
    rig = control_rig(hand=bone)
    lock = api.lock(rig, bone, frame=12)
    assert lock.name.endswith("_Lock_0012") and len(lock.name.encode()) <= 63
    assert strip_of(lock).action.name == lock.name
    assert_held(lock, [16])
    with look_unchanged(rig, range(8, 25)):
        api.bake([lock])


def test_a_rig_without_animation_locks_saves_and_is_restored(tmp_path):
    rig = build_rig([("Bone", (0, 0, 0), (0, 0, 1), None, False)])
    before = file_state()
    api.lock(rig, "Bone", frame=-8).empty.location.x = 1
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Rig"]
    assert_held(api.locks(rig)[0], [-5, -1])
    api.remove_all(rig)
    assert file_state() == before


def test_remove_leaves_other_rigs_and_the_users_things():
    rig, other = control_rig(), control_rig("Other")
    push_down(rig)
    nla.add_track(rig, "Mine", Journal())
    rig.pose.bones["Hand"].constraints.new("COPY_LOCATION").target = add_empty("Mine")
    theirs = api.lock(other, "Hand", frame=10)
    before = file_state()
    api.lock(rig, "Hand", frame=10)
    api.lock(rig, "Torso", frame=15)
    api.remove_all(rig)
    assert file_state() == before
    assert_held(theirs, [15])


def delete_part(lock, part):
    data, bone = lock.rig.animation_data, lock.rig.pose.bones[lock.bone]
    track = data.nla_tracks[lock.name]
    if part == "empty":
        bpy.data.objects.remove(lock.empty)
    elif part == "strip":
        track.strips.remove(track.strips[0])
    elif part == "track":
        data.nla_tracks.remove(track)
    elif part == "action":
        bpy.data.actions.remove(track.strips[0].action)
    elif part == "base":
        data.nla_tracks.remove(data.nla_tracks["GH_IK_Lock_Base"])
    elif part == "collection":
        bpy.data.collections.remove(bpy.data.collections["GH_IK_Lock_Points"])
    else:
        for constraint in list(bone.constraints)[: None if part == "constraints" else 1]:
            bone.constraints.remove(constraint)


PARTS = ["empty", "strip", "track", "action", "base", "collection", "constraint", "constraints"]


@pytest.mark.parametrize("part", PARTS)
def test_remove_all_clears_what_is_left_of_a_broken_lock(part):
    rig = control_rig()
    before = file_state()
    delete_part(api.lock(rig, "Hand", frame=10), part)
    api.remove_all(rig)
    assert file_state() == before


def test_a_lock_can_be_removed_after_its_strip_was_deleted():
    rig = control_rig()
    before = file_state()
    lock = api.lock(rig, "Hand", frame=10)
    delete_part(lock, "strip")
    api.remove([lock])
    assert file_state() == before


def test_an_empty_that_carries_a_users_object_stays():
    rig = control_rig()
    lock = api.lock(rig, "Hand", frame=10)
    cup = add_empty("Cup")
    cup.parent = lock.empty
    api.remove([lock])
    assert cup.parent is not None and not api.locks(rig)


def test_removing_from_a_duplicate_leaves_the_original_locked():
    rig = control_rig()
    lock = api.lock(rig, "Hand", frame=10)
    copy = duplicate(rig)
    with look_unchanged(rig, range(5, 25)):
        api.lock(copy, "Torso", frame=12)
        api.remove_all(copy)
    assert_held(lock, [15])
    assert not copy.pose.bones["Hand"].constraints


def test_a_stale_curve_does_not_drive_a_new_lock():
    rig = control_rig()
    stale = 'pose.bones["Hand"].constraints["GHIKLockLocation_0010"].influence'
    Clip.played_by(rig.animation_data).hold(stale, 1.0, (0,))
    with look_unchanged(rig, [1, 30]):
        api.lock(rig, "Hand", frame=10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bone": "Nose"}, "no bone 'Nose'"),
        ({"length": 0}, "length"),
        ({"length": 10**9}, "length"),
        ({"frame": float("nan")}, "frame"),
        ({"weight": 1.5}, "weight"),
        ({"blend_in": -1}, "blend in"),
        ({"mode": "IK"}, "mode"),
        ({"position": False, "rotation": False}, "hold nothing"),
        ({"attach_to": "Cube"}, "Cannot attach"),
        ({"bone": "Forearm"}, "control 'Hand'"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(arguments, cause):
    rig = control_rig()
    before = file_state()
    with pytest.raises(api.IKLockError, match=cause):
        api.lock(rig, **{"bone": "Hand", "frame": 10, **arguments})
    assert file_state() == before


def test_a_solo_track_and_a_non_armature_are_refused():
    rig = control_rig()
    push_down(rig)
    rig.animation_data.nla_tracks[0].is_solo = True
    with pytest.raises(api.IKLockError, match="solo"):
        api.lock(rig, "Hand")
    with pytest.raises(api.IKLockError, match="not an armature"):
        api.lock(add_empty("Cube"), "Hand")


def test_a_lock_that_is_gone_or_too_new_is_refused():
    rig = control_rig()
    lock = api.lock(rig, "Hand")
    lock.empty["gh_ik_lock_version"] += 1
    with pytest.raises(api.IKLockError, match="newer"):
        api.bake([lock])
    lock.empty["gh_ik_lock_version"] -= 1
    api.remove([lock])
    with pytest.raises(api.IKLockError, match="baked, removed or undone"):
        api.bake([lock])


@pytest.mark.skipif(not HAS_SLOTS, reason="slots came with Blender 4.4")
def test_only_the_rigs_own_slot_changes():
    rig, other = control_rig(), control_rig("Other")
    action = rig.animation_data.action
    other.animation_data.action = action
    other.animation_data.action_slot = action.slots.new("OBJECT", "Other")
    wave_hand(other)
    slot = rig.animation_data.action_slot
    lock = api.lock(rig, "Hand", frame=10)
    with look_unchanged(other, range(1, 30)), look_unchanged(rig, range(1, 30)):
        api.bake([lock])
    assert (rig.animation_data.action, rig.animation_data.action_slot) == (action, slot)


def test_a_driver_that_reads_a_constraint_with_a_default_name_keeps_its_path():
    rig = control_rig()
    own = rig.pose.bones["Finger"].constraints.new("COPY_LOCATION")
    target = add_empty("Reader").driver_add("location", 0).driver.variables.new().targets[0]
    target.id, target.data_path = rig, own.path_from_id("influence")
    api.lock(rig, "Hand", frame=10)
    assert target.data_path == own.path_from_id("influence")
