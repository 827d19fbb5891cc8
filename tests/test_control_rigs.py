"""Control rigs of any make, judged on the bones that deform the skin."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.skeleton import driving_control, limb_handles, recognise

from .support.control_rigs import add_bone, bendy_rig, bent_skeleton, nameless_rigify, tie
from .support.poses import assert_bake_is_exact, head, poses
from .support.rigs import add_empty, key

MILLIMETRE = 0.001


def move(rig, bone, shifts):
    """In the world's axes."""
    own = rig.pose.bones[bone]
    axes = own.bone.matrix_local.to_3x3().inverted()
    key(own, "location", {frame: axes @ Vector(shift) for frame, shift in shifts.items()})


def sway(rig, hips="pelvis"):
    move(rig, hips, {1: (0, 0, -0.06), 25: (0.06, 0, -0.06), 50: (-0.04, 0, -0.06)})
    return rig


def drift(rig, bone, frames=range(10, 41, 3)):
    return np.ptp(poses(rig, frames, [bone])[:, 0, :3, 3], axis=0).max()


def switch(rig, holder, limb, value):
    holder[limb] = value
    holder.id_data.update_tag()
    rig.update_tag()
    bpy.context.view_layer.update()


def walk_on_the_spot(rig, controls):
    """Each foot goes back unevenly."""
    bpy.context.scene.frame_end = 60
    move(rig, "pelvis", {1: (0, 0, -0.08)})
    for lead, control in enumerate(controls):
        phases = (np.arange(61) / 30 + lead / 2) % 1
        down, up = (phases / 0.6).clip(0, 1), ((phases - 0.6) / 0.4).clip(0, 1)
        back = 0.5 * (down - 0.5 - up**2 * (3 - 2 * up)) + 0.03 * np.sin(2 * np.pi * down)
        move(rig, control, {n + 1: (0, back[n], 0.11 * np.sin(np.pi * up[n])) for n in range(61)})


def unevenness(rig, foot):
    way = poses(rig, range(33, 48), [foot])[:, 0, 1, 3]
    return np.ptp(way - np.linspace(way[0], way[-1], len(way)))


def test_limbs_are_found_from_the_skin_and_controls_by_what_they_move():
    rig = bendy_rig()
    skeleton = recognise(rig)
    assert (skeleton.hips, skeleton.spine) == ("pelvis", ("Spine", "Spine1", "Spine2"))
    assert [(x.chain, x.toe, x.skinned) for x in skeleton.limbs[::2]] == [
        (("thigh_l", "calf_l", "foot_l"), "ball_l", "skin foot_l"),
        (("upperarm_l", "lowerarm_l", "hand_l"), None, "skin hand_l"),
    ]
    handles = [(name, x.prop, x.active_value) for name, x in limb_handles(rig, skeleton.legs[0])]
    assert handles == [("goal leg l", "leg l", 1), ("posed foot_l", "leg l", 0)]
    assert driving_control(rig, "skin foot_l") == "goal leg l"
    switch(rig, rig.pose.bones["Origin"], "leg l", 0.0)
    assert driving_control(rig, "skin foot_l") == "posed foot_l"
    assert recognise(rig) == skeleton


def test_rigify_needs_none_of_its_names():
    rig, names = nameless_rigify()
    skeleton = recognise(rig)
    assert skeleton.hips == names["torso"]
    assert skeleton.spine[:2] == (names["spine_fk.002"], names["spine_fk.003"])
    ends = [(end, side) for end in ("foot", "hand") for side in "LR"]
    for limb, (end, side) in zip(skeleton.limbs, ends, strict=True):
        assert (limb.end, limb.skinned) == (names[f"ORG-{end}.{side}"], f"DEF-{end}.{side}")
        handles = [(name, x.prop, x.active_value) for name, x in limb_handles(rig, limb)]
        assert handles == [
            (names[f"{end}_ik.{side}"], "IK_FK", 0),
            (names[f"{end}_fk.{side}"], "IK_FK", 1),
        ]


def test_a_walk_on_the_spot():
    rig = bendy_rig()
    walk_on_the_spot(rig, ["goal leg l", "goal leg r"])
    assert unevenness(rig, "skin foot_l") > 0.02
    locks = api.auto_lock(rig).locks
    assert unevenness(rig, "skin foot_l") < MILLIMETRE
    assert_bake_is_exact(locks)


@pytest.mark.parametrize("control", ["goal arm l", "posed hand_l"])
def test_a_pull(control):
    rig = sway(bendy_rig())
    switch(rig, rig.pose.bones["Origin"], "arm l", float("goal" in control))
    foot, goal = head(rig, "skin foot_l", 25), Vector((0.15, -0.7, 0.85))
    lock = api.hold(rig, control, 20, 30, 12, 12, pull=1)
    lock.empty.location = goal
    assert (head(rig, "skin hand_l", 25) - goal).length < MILLIMETRE
    assert (head(rig, "skin foot_l", 25) - foot).length < MILLIMETRE and not api.check(lock)
    assert_bake_is_exact([lock])


@pytest.mark.parametrize("ik", [1.0, 0.0])
def test_an_anchor(ik):
    rig, anchor = sway(bendy_rig()), api.create_anchor("RIGHT_HAND")
    switch(rig, rig.pose.bones["Origin"], "arm r", ik)
    anchor.empty.location = (-0.3, -0.3, 1.2)
    anchor.activate(rig, frame=1)
    assert (head(rig, "skin hand_r", 30) - anchor.empty.location).length < MILLIMETRE


@pytest.mark.parametrize("switch_on", ["bone", "armature"])
def test_only_the_control_that_is_switched_on_holds_and_the_other_says_so(switch_on):
    rig = sway(bendy_rig(switch_on))
    switch(rig, rig.pose.bones["Origin"] if switch_on == "bone" else rig.data, "arm l", 0.0)
    (warning,) = api.check(api.hold(rig, "goal arm l", 10, 40))
    assert "switched off on frames 10–40" in warning and drift(rig, "skin hand_l") > 0.05
    key(rig.pose.bones["posed lowerarm_l"], "rotation_quaternion", {1: (0.8, 0, 0, 0.6)})
    lock = api.hold(rig, "posed hand_l", 10, 40)
    assert drift(rig, "skin hand_l") < MILLIMETRE and not api.check(lock)


def test_a_hand_that_leaves_its_control_is_reported():
    rig = sway(bendy_rig())
    move(rig, "goal arm l", {1: (-0.15, -0.1, 0.05)})
    lock = api.hold(rig, "goal arm l", 10, 40)
    assert not api.check(lock)
    move(rig, "handle head hand_l", {10: (0, 0, 0), 40: (0, 0, 0.05)})
    (warning,) = api.check(lock)
    assert "'skin hand_l' moves by up to 5.0" in warning


@pytest.mark.parametrize("has_shapes", [False, True])
def test_an_ik_foot_under_the_sole_that_the_animator_keys(has_shapes):
    rig = bent_skeleton()
    with edit_bones(rig) as bones:
        for side in "lr":
            add_bone(bones, f"sole {side}", f"foot_{side}", "Origin", (0, 0.05, -0.09))
            add_bone(bones, f"foot_ik.{side}", f"foot_{side}", f"sole {side}")
    for side in "lr":
        tie(rig, f"calf_{side}", "IK", f"foot_ik.{side}", chain_count=2)
        tie(rig, f"foot_{side}", "COPY_ROTATION", f"foot_ik.{side}")
        for name in (f"sole {side}", f"foot_ik.{side}") * has_shapes:
            rig.pose.bones[name].custom_shape = add_empty("Shape")
    walk_on_the_spot(rig, ["sole l", "sole r"])
    locks = api.auto_lock(rig).locks
    assert {lock.bone for lock in locks} - {"pelvis"} == {"sole l", "sole r"}
    assert unevenness(rig, "foot_l") < MILLIMETRE
    assert_bake_is_exact(locks)


def test_root_motion_takes_a_deforming_root_along():
    rig = bendy_rig()
    with edit_bones(rig) as bones:
        add_bone(bones, "game root", "Origin").use_deform = True
    tie(rig, "game root", "COPY_TRANSFORMS", "Origin")
    for bone in ("pelvis", "goal leg l", "goal leg r", "goal arm l", "goal arm r"):
        move(rig, bone, {1: (0, 0, 0), 20: (0, -1, 0)})
    foot = head(rig, "skin foot_l", 20)
    api.extract_root_motion(rig)
    assert (head(rig, "skin foot_l", 20) - foot).length < MILLIMETRE
    assert head(rig, "game root", 20).y == pytest.approx(-1, abs=0.05)


def with_a_gun():
    """Unreal's layout: the gun's bone goes with the right hand, and carries both hands' goals."""
    rig = sway(bent_skeleton())
    followers = {"ik_hand_gun": "hand_r", "ik_hand_r": "hand_r", "ik_hand_l": "hand_l"}
    with edit_bones(rig) as bones:
        add_bone(bones, "ik_hand_root", "Origin", "Origin")
        for name, hand in followers.items():
            add_bone(bones, name, hand, "ik_hand_root" if "gun" in name else "ik_hand_gun")
    for side in "lr":
        bends = {1: (0.75, 0, 0, 0.66), 50: (0.6, 0, 0, 0.8)}
        key(rig.pose.bones[f"lowerarm_{side}"], "rotation_quaternion", bends)
    for frame in range(1, 51):
        bpy.context.scene.frame_set(frame)
        for name, hand in followers.items():
            bone = rig.pose.bones[name]
            bone.matrix = rig.pose.bones[hand].matrix
            bone.keyframe_insert("location"), bone.keyframe_insert("rotation_quaternion")
            bpy.context.view_layer.update()
    return rig, followers


@pytest.mark.parametrize("hands", ["r", "l", "lr", "rl"])
def test_each_of_unreals_followers_stays_on_its_own_hand(hands):
    rig, followers = with_a_gun()
    locks = [api.hold(rig, f"hand_{side}", 10 + 5 * n, 40) for n, side in enumerate(hands)]
    for step in (lambda: None, lambda: api.bake(locks)):
        assert not api.check(api.locks(rig))
        step()
        own = poses(rig, range(1, 51, 3), list(followers))
        wanted = poses(rig, range(1, 51, 3), list(followers.values()))
        assert np.abs(own - wanted).max() < MILLIMETRE


def test_a_weapon_that_is_a_bone_is_handed_over_without_a_warning():
    rig = sway(bent_skeleton())
    with edit_bones(rig) as bones:
        add_bone(bones, "weapon_r", "hand_r", "hand_r", (-0.05, 0, 0)).use_deform = True
    lock = api.hold(rig, "weapon_r", 10, 40, attach_to=(rig, "hand_l"))
    bends = {10: (1, 0, 0, 0), 40: (0.8, 0, 0, 0.6)}
    key(rig.pose.bones["lowerarm_l"], "rotation_quaternion", bends)
    apart = [(head(rig, "weapon_r", x) - head(rig, "hand_l", x)).length for x in (10, 40)]
    assert np.ptp(apart) < MILLIMETRE and not api.check(lock)
