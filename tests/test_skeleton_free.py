"""Feet and hands that only their keys hold to the limb, and the bones that follow them."""

import time

import bpy
import pytest
from mathutils import Vector

from gh_ik_lock import names
from gh_ik_lock.blender import tags, versions
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.skeleton import followers, limb_ending_at, recognise

from .support.clips import load_clip
from .support.creatures import (
    add_skin,
    biped_joints,
    exported,
    lying_down,
    quadruped_joints,
    ride,
    swing,
)
from .support.humanoids import anonymise, build, game_character
from .support.rigs import add_empty, push_down

ops = bpy.ops.gh_ik_lock
named_or_not = pytest.mark.parametrize("nameless", [False, True], ids=["named", "nameless"])
FEET = ("foot_l", "foot_r")
LEGS = ("thigh_l", "calf_l", "thigh_r", "calf_r")


def all_clips():
    return [Clip(action, x) for action in bpy.data.actions for x in versions.slots_of(action)]


def names_now(rig, nameless):
    """Blender renames a bone's curves only in the actions that the rig uses."""
    if not nameless:
        return {bone.name: bone.name for bone in rig.data.bones}
    name = anonymise(rig)
    for curve in (curve for clip in all_clips() for curve in clip.curves):
        parts = curve.data_path.split('"')
        if len(parts) == 3 and parts[1] in name:
            curve.data_path = f'{parts[0]}"{name[parts[1]]}"{parts[2]}'
    return name


def load_character(file):
    load_clip(file)
    rigs = (each for each in bpy.context.scene.objects if each.type == "ARMATURE")
    return max(rigs, key=lambda rig: len(rig.data.bones))


def play(rig, word):
    clips = (clip for clip in all_clips() if word in clip.action.name)
    max(clips, key=lambda clip: len(clip.curves)).assign_to(rig.animation_data)


def free_chains(rig):
    return {limb.chain for limb in recognise(rig).limbs if limb.is_free}


@named_or_not
def test_the_exported_robot(nameless):
    rig = load_character("robot.glb")
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    assert (skeleton.hips, len(skeleton.legs), len(skeleton.arms)) == (name["Body"], 2, 2)
    for leg, side in zip(skeleton.legs, "LR", strict=True):
        assert leg.chain == tuple(name[f"{x}.{side}"] for x in ("UpperLeg", "LowerLeg", "Foot"))
        assert leg.is_free
        assert limb_ending_at(rig, leg.end) == leg
        assert limb_ending_at(rig, name[f"PoleTarget.{side}"]) is None


def test_a_foot_that_live_ik_holds_is_not_free():
    legs = recognise(load_clip("robot.blend")).legs
    assert [(x.end, x.control, x.is_free) for x in legs] == [
        (foot, foot, False) for foot in ("Foot.L", "Foot.R")
    ]


@named_or_not
def test_the_exported_horse(nameless):
    rig = load_character("Horse.glb")
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    assert [(leg.side, leg.is_free) for leg in skeleton.legs] == [
        ("LEFT", True),
        ("RIGHT", True),
    ] * 2
    hind, _, front, _ = skeleton.legs
    bones = [
        name[f"{x}.L"] for x in ("BackLeg", "BackUpperLeg", "BackLowerLeg", "IKBackLeg", "FFB")
    ]
    assert ([*hind.chain, hind.toe], hind.lower) == (bones, bones[1])
    assert limb_ending_at(rig, hind.toe).chain == tuple(bones)
    assert front.chain == tuple(
        name[f"{x}.L"] for x in ("FrontUpperLeg", "FrontLowerLeg", "IKFrontLeg")
    )
    assert skeleton.hips == name["Back"]
    # A horse's stifle and its front knee both point forward.
    assert all(Vector(leg.bend).dot(skeleton.forward) > 0.9 for leg in skeleton.legs)


@pytest.mark.parametrize("file", ["robot.glb", "Horse.glb"])
def test_the_answer_does_not_depend_on_what_plays(file):
    rig = load_character(file)
    first = recognise(rig)
    for word, frame in (("Death", 20), ("Idle", 3), ("Walk", 400)):
        play(rig, word)
        bpy.context.scene.frame_set(frame)
        assert recognise(rig) == first
    rig.animation_data.action = None
    pin = rig.pose.bones[first.legs[0].end].constraints.new("COPY_LOCATION")
    pin.name, pin.target = f"{names.CONSTRAINT_PREFIX}Pin", add_empty("Pin")
    assert recognise(rig) == first
    for action in list(bpy.data.actions):
        bpy.data.actions.remove(action)
    assert recognise(rig) == first


@named_or_not
@pytest.mark.parametrize("hop", [False, True], ids=["walk", "hop"])
@pytest.mark.parametrize("tails_miss", [False, True])
def test_free_feet_whatever_the_tails(nameless, hop, tails_miss):
    rig = exported(biped_joints(), FEET, hop=hop, tails_miss=tails_miss)
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    assert (skeleton.hips, len(skeleton.limbs)) == (name["pelvis"], 4)
    assert [(*leg.chain, leg.toe, leg.is_free) for leg in skeleton.legs] == [
        (*(name[f"{x}_{side}"] for x in ("thigh", "calf", "foot", "ball")), True) for side in "lr"
    ]


@named_or_not
def test_free_hands_and_feet(nameless):
    rig = exported(biped_joints(), (*FEET, "hand_l", "hand_r"))
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    assert [limb.end for limb in skeleton.legs] == [name[foot] for foot in FEET]
    assert [(arm.lower, arm.end, arm.is_free) for arm in skeleton.arms] == [
        (name[f"lowerarm_{side}"], name[f"hand_{side}"], True) for side in "lr"
    ]


@named_or_not
@pytest.mark.parametrize("front", [1.0, 0.35])
def test_a_free_footed_quadruped(nameless, front):
    feet = [f"{x}foot.{side}" for x in ("", "front_") for side in "LR"]
    rig = exported(quadruped_joints(front, cannon=True), feet)
    name = names_now(rig, nameless)
    legs = recognise(rig).legs
    assert [(leg.end, leg.is_free) for leg in legs] == [(name[foot], True) for foot in feet]
    assert (legs[0].upper, len(legs[0].chain)) == (name["thigh.L"], 4)


def test_a_foot_that_stays_behind_is_not_free_until_it_is_keyed():
    joints = biped_joints()
    for foot in FEET:
        joints[foot] = ("Origin", joints[foot][1])
    rig = build(joints)
    swing(rig, LEGS)
    assert free_chains(rig) == set()
    ride(rig, {"foot_l": "calf_l", "foot_r": "calf_r"})
    assert len(free_chains(rig)) == 2


def test_the_extensions_own_actions_are_no_evidence():
    rig = exported(biped_joints(), FEET, tails_miss=True)
    anonymise(rig)
    assert len(free_chains(rig)) == 2
    tags.stamp(rig.animation_data.action, names.LOCK_ROLE)
    assert free_chains(rig) == set()


def test_another_characters_clips_do_no_harm():
    for _ in range(3):
        swing(build(biped_joints()), LEGS, action="Amble")
    assert len(free_chains(exported(biped_joints(), FEET))) == 2


@pytest.mark.parametrize("carries_skin", [False, True])
def test_a_second_bone_at_the_ankle_is_the_foot_if_it_has_the_skin(carries_skin):
    joints = {name: row for name, row in biped_joints().items() if "ball" not in name}
    joints |= {f"loose_{side}": ("Origin", joints[f"foot_{side}"][1]) for side in "lr"}
    rig = build(joints)
    swing(rig, LEGS)
    ride(rig, {f"loose_{side}": f"foot_{side}" for side in "lr"})
    ends = [f"{'loose' if carries_skin else 'foot'}_{side}" for side in "lr"]
    add_skin(rig, {end: joints[end][1] for end in ends})
    assert [leg.end for leg in recognise(rig).legs] == ends


def test_a_free_limb_can_be_corrected():
    feet = ("foot.L", "foot.R")
    rig = exported(quadruped_joints(cannon=True), feet, matrix=lying_down())
    ops.ignore_limb(end="foot.L")
    assert "foot.L" not in [leg.end for leg in recognise(rig).legs]
    for lower in ("upper_leg.L", "lower_leg.L"):
        ops.correct_limb(upper="thigh.L", lower=lower, end="foot.L")
        limb = limb_ending_at(rig, "foot.L")
        assert (limb.lower, limb.is_free) == (lower, True)
        assert limb.chain == ("thigh.L", "upper_leg.L", "lower_leg.L", "foot.L")
        assert len(recognise(rig).legs) == 4
    for end in ("hips", "front_foot.L"):
        with pytest.raises(RuntimeError, match="do not form a limb"):
            ops.correct_limb(upper="thigh.L", lower="upper_leg.L", end=end)


def engine_character(**options):
    """With Unreal's followers, a pole, and a bone below a follower."""
    joints = biped_joints()
    joints["ik_foot_root"] = ("Origin", Vector((0, 0, 0.001)))
    carriers = {"ik_foot_l": "foot_l", "ik_foot_r": "foot_r", "ik_hand_l": "hand_l"}
    for name, carrier in carriers.items():
        joints[name] = ("ik_foot_root" if "foot" in name else None, joints[carrier][1])
    joints["sole"] = ("ik_foot_l", joints["ball_l"][1])
    joints["aim"] = ("Origin", joints["calf_l"][1] + Vector((0, -0.45, 0)))
    rig = build(joints)
    swing(rig, (*LEGS, "Spine"), **options)
    ride(rig, carriers | {"aim": "foot_l"})
    return rig


@named_or_not
@pytest.mark.parametrize("hop", [False, True], ids=["walk", "hop"])
def test_followers_are_found_from_the_motion(nameless, hop):
    rig = engine_character(hop=hop)
    name = names_now(rig, nameless)
    assert free_chains(rig) == set()
    for bone in (*FEET, "hand_l"):
        assert followers(rig, name[bone]) == [name[f"ik_{bone}"]]
    assert followers(rig, name["hand_r"]) == []


def test_followers_belong_to_the_clip_that_plays():
    rig = engine_character()
    strip = push_down(rig)
    assert followers(rig, "foot_l") == ["ik_foot_l"]
    strip.mute = True
    assert followers(rig, "foot_l") == []
    swing(rig, LEGS, action="Legs only")
    assert followers(rig, "foot_l") == []


def test_names_decide_in_a_still_clip():
    rig = engine_character()
    swing(rig, ["Neck"], action="Nod")
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    assert followers(rig, "foot_l") == ["ik_foot_l"]
    name = names_now(rig, nameless=True)
    assert followers(rig, name["foot_l"]) == []


def test_a_constrained_bone_is_no_follower():
    rig = engine_character()
    tie = rig.pose.bones["ik_foot_l"].constraints.new("COPY_TRANSFORMS")
    tie.target, tie.subtarget = rig, "foot_l"
    assert followers(rig, "foot_l") == []


def test_the_other_free_foot_is_no_follower():
    assert followers(exported(biped_joints(), FEET, hop=True), "foot_l") == []


def test_the_knights_followers():
    rig = load_clip("Knight.glb")
    for clip in ("Walking_A", "Running_A", "2H_Melee_Idle"):
        play(rig, clip)
        found = followers(rig, "foot.l")
        goal = rig.data.bones["IK-foot.l"]
        assert len({x.name for x in (goal, *goal.parent_recursive)} & set(found)) == 1
        assert not {"kneeIK.l", "root"} & set(found)
        assert all(name.endswith(".l") for name in found)
        assert followers(rig, "hand.l") == followers(rig, "wrist.l") == ["handIK.l"]


def least_seconds(call):
    def once():
        start = time.process_time()
        call()
        return time.process_time() - start

    return min(once() for _ in range(5))


def test_it_is_quick():
    rig = game_character(160)
    swing(rig, ["LeftUpLeg", "LeftLeg"])
    assert least_seconds(lambda: followers(rig, "LeftFoot")) < 0.02
    bpy.data.objects.remove(rig)
    horse = load_character("Horse.glb")
    assert least_seconds(lambda: recognise(horse)) < 0.1
