"""Locks and Auto Lock on limbs as people really have them."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.motion import keys as key_tables
from gh_ik_lock.skeleton import recognise

from .support.bodies import character, height, joints, offsets, opening
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    head,
    keys_of,
    look_unchanged,
    poses,
    save_and_reopen,
    world,
)
from .support.rigs import add_empty, generate_rigify, humanoid, key, rigify_metarig, select_bones
from .support.skins import assert_held
from .support.walks import heads, scene_frames, spread, walking, worst_slide

pytestmark = pytest.mark.slow

MILLIMETRE = 1e-3


def key_to_follow(rig, follower, leader_path):
    """Key a parentless bone to these armature-space matrices."""
    to_rest = np.linalg.inv(np.array(rig.data.bones[follower].matrix_local))
    bone = rig.pose.bones[follower]
    for frame, matrix in zip(scene_frames(), to_rest @ leader_path, strict=True):
        bone.matrix_basis = matrix.T
        bone.keyframe_insert("location", frame=frame)
        bone.keyframe_insert("rotation_quaternion", frame=frame)


def free_footed(**options):
    rig, walk = walking(**options)
    paths = poses(rig, scene_frames(), ["Foot.L", "Foot.R"])
    with edit_bones(rig) as bones:
        for side in "LR":
            bones[f"Foot.{side}"].use_connect, bones[f"Foot.{side}"].parent = False, None
    for column, side in enumerate("LR"):
        key_to_follow(rig, f"Foot.{side}", paths[:, column])
    return rig, walk


ANKLES = [("Foot.L", "Shin.L"), ("Foot.R", "Shin.R")]


@pytest.mark.parametrize("bake", [False, True])
@pytest.mark.parametrize("travel", [0.8, 1.3])
def test_auto_lock_carries_free_feet_also_when_the_hips_sink(travel, bake):
    rig, walk = free_footed(travel=travel)
    source = offsets(rig, ANKLES)
    report = api.auto_lock(rig, bake=bake, max_heel_lift=0)
    assert worst_slide(rig, walk) < MILLIMETRE and report.slide_after < 0.02 * report.slide_before
    assert opening(offsets(rig, ANKLES), source) < 1e-4 and (report.hip_drop > 0) == (travel > 1)


@pytest.mark.parametrize("bone", ["Foot.L", "Toe.L"])
def test_a_free_foot_holds_and_stays_on_its_leg_out_of_reach(bone, tmp_path):
    rig, _ = free_footed(travel=1.0)
    source = offsets(rig, ANKLES)
    with look_unchanged(rig, [30]):
        lock = api.lock(rig, bone, frame=30, length=30, blend_in=0)
    assert (head(rig, bone, 34) - lock.empty.location).length < 1e-5
    assert "out of reach" in api.check(lock)[0]
    assert opening(offsets(rig, ANKLES), source) < 1e-4
    save_and_reopen(tmp_path)
    assert_bake_is_exact(api.locks(bpy.data.objects["Walker"]), last=65)


def test_an_anchor_takes_a_free_foot_and_fades_back_to_it():
    rig, _ = free_footed(travel=0.0)
    source, free = offsets(rig, ANKLES), head(rig, "Foot.L", 25)
    anchor = api.create_anchor("LEFT_FOOT")
    anchor.empty.location, anchor.weight, anchor.aim_offset = (0.15, -0.2, 0.3), 0.5, 0.3
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=30)
    assert (head(rig, "Foot.L", 25) - free.lerp(anchor.empty.location, 0.5)).length < 1e-4
    assert opening(offsets(rig, ANKLES), source) < 1e-4
    assert_bake_is_exact(anchor.locks)


def test_a_lock_on_the_hips_says_that_free_feet_come_off_until_they_are_locked_too():
    rig, _ = free_footed(travel=0.3)
    source = offsets(rig, ANKLES)
    hips = api.lock(rig, "Hips", frame=16, length=7)
    assert "apart from 'Shin" in api.check(hips)[0] and "Lock 'Foot" in api.check(hips)[0]
    for side in "LR":
        api.lock(rig, f"Foot.{side}", frame=16, length=7)
    assert api.check(hips) == [] and opening(offsets(rig, ANKLES), source) < 1e-4
    assert_bake_is_exact(api.locks(rig))


@pytest.mark.parametrize(
    ("name", "action"), [("Horse.glb", "Walk"), ("robot.glb", "Robot_Walking")]
)
@pytest.mark.parametrize("chosen", [False, True])
def test_exported_ik_rigs_keep_their_feet_on_and_hold_them(name, action, chosen):
    rig = character(name, action)
    feet, pairs = [leg.end for leg in recognise(rig).legs], joints(rig)
    source = offsets(rig, pairs)
    report = api.auto_lock(rig, feet if chosen else None, bake=chosen)
    assert opening(offsets(rig, pairs), source) < 0.001 * height(rig)
    assert_held(rig, report)


def footless(**options):
    rig, walk = walking(**options)
    with edit_bones(rig) as bones:
        for name in ("Toe.L", "Toe.R", "Foot.L", "Foot.R"):
            bones.remove(bones[name])
    return rig, walk


def tip(rig, frame):
    return world(rig, "Shin.L", frame) @ Vector((0, rig.data.bones["Shin.L"].length, 0))


def test_a_leg_without_a_foot_is_held_by_its_tip():
    rig, _ = footless(travel=1.2)
    lock = api.lock(rig, "Shin.L", frame=27, length=9, blend_in=1, blend_out=2)
    assert (tip(rig, 27) - lock.empty.location).length < 1e-5
    assert (tip(rig, 33) - lock.empty.location).length < 1e-5 and api.check(lock) == []
    assert_bake_is_exact([lock])
    anchor = api.create_anchor("LEFT_FOOT")
    anchor.empty.location = tip(rig, 60) + Vector((0, 0, 0.1))
    anchor.activate(rig, frame=50)
    assert (tip(rig, 60) - anchor.empty.location).length < 1e-4


@pytest.mark.parametrize("bake", [False, True])
def test_auto_lock_holds_legs_without_feet(bake):
    rig, _ = footless(travel=1.2)
    contact = api.auto_lock(rig, bake=bake).limbs[0].contacts[1]
    path = np.array([tip(rig, frame) for frame in range(contact.held[0], contact.held[1] + 1)])
    assert len(path) > 8 and spread(path[:, :2]) < 0.05 * contact.slide_before
    assert spread(path[:, :2]) == pytest.approx(contact.slide_after, abs=1e-4)


def test_a_hand_below_a_wrist_bone_is_held_by_its_arm():
    rig = character("Knight.glb", "Walking_A")
    pairs = [("hand.l", "wrist.l"), ("wrist.l", "lowerarm.l"), ("handIK.l", "hand.l")]
    source = offsets(rig, pairs)
    lock = api.lock(rig, "hand.l", frame=5, length=8)
    assert lock.limb.upper == "upperarm.l" and opening(offsets(rig, pairs), source) < 1e-4
    assert_bake_is_exact([lock], last=25)


@pytest.mark.parametrize("how", ["live", "then baked", "with bake"])
def test_a_bone_that_follows_a_foot_by_its_keys_still_follows(how):
    rig, walk = walking(travel=1.3)
    with edit_bones(rig) as bones:
        follower = bones.new("ik_foot_l")
        follower.head, follower.tail = bones["Foot.L"].head, bones["Foot.L"].tail
    key_to_follow(rig, "ik_foot_l", poses(rig, scene_frames(), ["Foot.L"])[:, 0])
    assert api.auto_lock(rig, bake=how == "with bake", max_heel_lift=0).hip_drop > 0
    if how == "then baked":
        assert_bake_is_exact(api.locks(rig), last=91)
    assert worst_slide(rig, walk) < MILLIMETRE
    assert_same(poses(rig, scene_frames(), ["ik_foot_l"]), poses(rig, scene_frames(), ["Foot.L"]))


def test_the_parent_of_an_ik_target_is_no_follower():
    rig, _ = walking(travel=1.3)
    with edit_bones(rig) as bones:
        for name in ("Slider", "Goal"):
            made = bones.new(name)
            made.head, made.tail = bones["Foot.L"].head, bones["Foot.L"].tail
        bones["Goal"].parent = bones["Slider"]
    key_to_follow(rig, "Slider", poses(rig, scene_frames(), ["Foot.L"])[:, 0])
    for bone, kind in (("Shin.L", "IK"), ("Foot.L", "COPY_ROTATION")):
        tie = rig.pose.bones[bone].constraints.new(kind)
        tie.target, tie.subtarget = rig, "Goal"
    rig.pose.bones["Shin.L"].constraints[0].chain_count = 2
    lock = api.hold(rig, "Goal", 28, 34)
    assert lock.moved_bones == ["Goal"]
    assert_bake_is_exact([lock])


def aimed_at_an_empty(**options):
    rig, walk = walking(**options)
    for side in "LR":
        target = add_empty(f"Target.{side}")
        path = heads(rig, [f"Foot.{side}"])[:, 0]
        key(target, "location", dict(zip(scene_frames(), path, strict=True)))
        reach = rig.pose.bones[f"Shin.{side}"].constraints.new("IK")
        reach.target, reach.chain_count = target, 2
    return rig, walk


def test_a_leg_whose_ik_aims_at_an_empty_is_held_by_that_empty():
    rig, _ = aimed_at_an_empty(travel=1.2)
    before, own_keys = file_state(), keys_of(rig)
    select_bones(rig, "Foot.L")
    go_to(27)
    bpy.ops.gh_ik_lock.lock(length=9, blend_in=1, blend_out=2)
    assert spread(heads(rig, ["Foot.L"], range(28, 35))[:, 0]) < MILLIMETRE
    assert api.check(api.locks(rig)) == []
    api.remove_all(rig)
    assert file_state() == before and not bpy.data.objects["Target.L"].constraints
    far = api.lock(rig, "Foot.L", frame=55, length=30)
    assert "out of reach" in api.check(far)[0]
    api.remove(far)
    assert_bake_is_exact([api.lock(rig, "Foot.L", frame=27, length=9)])
    assert keys_of(rig) == own_keys and not bpy.data.objects["Target.L"].constraints


@pytest.mark.parametrize("bake", [False, True])
def test_auto_lock_holds_the_empties_that_ik_aims_at(bake):
    rig, walk = aimed_at_an_empty(travel=0.8)
    report = api.auto_lock(rig, bake=bake)
    flat = walk.stances("L", end=0.38)[1]
    assert spread(heads(rig, ["Foot.L"], flat)[:, 0, :2]) < 0.2 * report.slide_before
    assert report.slide_after == pytest.approx(worst_slide(rig, walk), abs=0.02)
    assert bool(api.locks(rig)) != bake


@pytest.mark.parametrize("playhead", [1, 40])
@pytest.mark.parametrize("bake", [False, True])
def test_a_leg_that_switches_from_ik_to_fk_is_clean_in_both_halves(playhead, bake):
    rig = generate_rigify()
    key(rig, "location", {1: (0, 0, 0), 40: (0.08, 0.12, 0)})
    for side in "LR":
        owner = rig.pose.bones[f"thigh_parent.{side}"]
        for frame, value in ((19, 0.0), (20, 1.0)):
            owner["IK_FK"] = value
            owner.keyframe_insert('["IK_FK"]', frame=frame)
    bpy.context.scene.frame_end = 40
    go_to(playhead)
    report = api.auto_lock(rig, bake=bake)
    slide = spread(heads(rig, ["DEF-toe.L"])[:, 0, :2])
    assert slide < 2 * MILLIMETRE and report.slide_after == pytest.approx(slide, abs=MILLIMETRE)


@pytest.mark.parametrize("playhead", [10, 80])
@pytest.mark.parametrize("aims_at", ["bone", "empty"])
def test_a_plain_leg_whose_ik_is_keyed_off_is_clean_in_both_halves(aims_at, playhead):
    rig, walk = aimed_at_an_empty(travel=0.8)
    for side in "LR":
        reach = rig.pose.bones[f"Shin.{side}"].constraints[0]
        if aims_at == "bone":
            path = poses(rig, scene_frames(), [f"Foot.{side}"])[:, 0]
            with edit_bones(rig) as bones:
                control = bones.new(f"IK.{side}")
                control.head, control.tail = bones[f"Foot.{side}"].head, bones[f"Foot.{side}"].tail
            key_to_follow(rig, f"IK.{side}", path)
            reach = rig.pose.bones[f"Shin.{side}"].constraints[0]
            reach.target, reach.subtarget = rig, f"IK.{side}"
        key(reach, "influence", {47: 1.0, 48: 0.0})
    go_to(playhead)
    report = api.auto_lock(rig)
    for flat in walk.stances("L", end=0.38)[1:3]:
        assert spread(heads(rig, ["Foot.L"], flat)[:, 0, :2]) < 0.2 * report.slide_before
    api.remove_all(rig)
    lock = api.lock(rig, "Foot.L", frame=57)
    assert (head(rig, "Foot.L", 62) - lock.empty.location).length < 1e-4
    if aims_at == "bone":
        assert "switched off" in api.check(api.lock(rig, "IK.R", frame=70))[0]


def test_a_bone_above_or_below_an_ik_targets_foot_is_refused_with_that_foot():
    rig, _ = aimed_at_an_empty()
    for bone in ("Toe.L", "Shin.L"):
        with pytest.raises(api.IKLockError, match=r"Lock 'Foot\.L'"):
            api.lock(rig, bone, frame=27)


def test_a_connected_head_is_held_by_its_rotation_and_leaves_the_arms():
    rig = rigify_metarig()
    key(rig.pose.bones["spine"], "location", {1: (0, 0, 0), 30: (0.1, -0.05, 0.1)})
    limbs = ["hand.L", "hand.R", "foot.L"]
    still = poses(rig, range(1, 30), limbs)
    for bone in ("spine.006", "spine.003"):
        lock = api.lock(rig, bone, frame=5, length=20, rotation=True)
        assert_same(poses(rig, range(1, 30), limbs), still, 1e-5)
        gap = (head(rig, bone, 20) - lock.empty.location).length
        assert gap < 1e-4 or api.check(lock)
        api.remove(lock)


def test_a_head_that_is_pulled_off_its_neck_is_reported_and_the_advice_works():
    rig = humanoid()
    lock = api.lock(rig, "Head", frame=5, length=25)
    assert "pulls 'Head' apart from 'Spine'" in api.check(lock)[0]
    api.remove(lock)
    assert api.check(api.lock(rig, "Head", frame=5, length=25, position=False)) == []
    assert api.check(api.lock(rig, "Head", frame=35, mode="DIRECT")) == []


@pytest.mark.parametrize("bone", ["toe_ik.L", "shin_fk.L", "shoulder.L"])
def test_rigifys_toe_shoulder_and_switched_off_shin_move_nothing_else_unannounced(bone):
    rig = generate_rigify()
    key(rig.pose.bones["root"], "location", {1: (0, 0, 0), 30: (0.05, 0.15, 0)})
    others = ["DEF-hand.R", "DEF-foot.R", "DEF-spine.006"]
    still = poses(rig, range(1, 30, 4), others)
    lock = api.lock(rig, bone, frame=5, length=20)
    assert_same(poses(rig, range(1, 30, 4), others), still, 1e-5)
    assert any(cause in " ".join(api.check(lock)) for cause in ("apart from", "switched off"))


def following_another_rig():
    source, _ = walking(travel=1.2)
    source.name = "Source"
    rig, walk = walking(travel=1.2)
    clip = Clip.played_by(rig.animation_data)
    for curve in clip.curves:
        if "Hips" not in curve.data_path:
            clip.remove(curve)
    for bone in rig.pose.bones[1:]:
        constraint = bone.constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget = source, bone.name
    return rig, walk


@pytest.mark.parametrize("bake", [False, True])
def test_bones_that_copy_another_rig_are_refused_with_a_way_out_that_works(bake):
    rig, walk = following_another_rig()
    before = file_state()
    with pytest.raises(api.IKLockError, match=r"'Walker'.*'Copy Rotation'.*Bake Action"):
        api.auto_lock(rig, bake=bake)
    assert file_state() == before
    select_bones(rig, *rig.pose.bones.keys())
    bpy.ops.nla.bake(
        frame_end=walk.frames[-1], visual_keying=True, clear_constraints=True, bake_types={"POSE"}
    )
    api.auto_lock(rig, bake=bake)
    assert worst_slide(rig, walk) < MILLIMETRE


def test_a_second_run_finds_what_the_first_said_was_left():
    rig = character("generated_walk.bvh")
    first = api.auto_lock(rig, bake=True)
    second = api.auto_lock(rig, bake=True)
    assert second.slide_before == pytest.approx(first.slide_after, abs=0.003 * first.leg_length)
    assert first.slide_after < 0.3 * first.slide_before and first.unheld_share < 0.5
    assert second.largest_change < 0.01 * first.leg_length


def test_a_foot_without_contacts_and_much_slide_are_warned_of():
    rig, _ = walking(travel=1.3)
    warnings = " ".join(api.auto_lock(rig, max_shift=0.02).warnings)
    assert "of slide is left" in warnings
    api.remove_all(rig)
    circles = np.arange(1, 92) * 0.9
    path = rig.pose.bones["Thigh.R"].path_from_id("rotation_quaternion")
    for index, wave in ((1, np.cos(circles)), (3, np.sin(circles))):
        keys = key_tables.new(np.arange(1, 92), 0.5 * wave)
        Clip.played_by(rig.animation_data).set_keys(path, index, keys)
    assert "No contacts were found for 'Foot.R'" in " ".join(api.auto_lock(rig).warnings)
