"""Recognising control rigs, and correcting what was recognised."""

import json

import bpy
import pytest

from gh_ik_lock import names
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.skeleton import (
    IKSwitch,
    corrections,
    driving_control,
    driving_object,
    limb_ending_at,
    limb_handles,
    recognise,
    setting_for,
)

from .support.clips import load_clip
from .support.humanoids import SCHEMES, build, humanoid, humanoid_joints
from .support.poses import save_and_reopen
from .support.rigs import add_empty, generate_rigify, key, select_objects

ops = bpy.ops.gh_ik_lock


def test_a_hand_made_ik_rig():
    rig = load_clip("robot.blend")
    skeleton = recognise(rig)
    leg = skeleton.limb("LEG", "LEFT")
    assert (skeleton.hips, len(skeleton.legs), len(skeleton.arms)) == ("Body", 2, 2)
    assert (leg.lower, leg.control, leg.pole) == ("LowerLeg.L", "Foot.L", "PoleTarget.L")
    assert driving_control(rig, "LowerLeg.R") == "Foot.R"
    for bone in ("Foot.L", "PoleTarget.L", "Body"):
        assert driving_control(rig, bone) is limb_ending_at(rig, bone) is None


def test_a_generated_rigify_rig():
    rig = generate_rigify()
    skeleton = recognise(rig)
    assert skeleton.hips == "torso"
    assert [(limb.end, limb.control) for limb in skeleton.limbs] == [
        (f"ORG-{end}.{side}", f"{end}_ik.{side}") for end in ("foot", "hand") for side in "LR"
    ]
    assert (skeleton.legs[0].toe, skeleton.legs[0].pole) == ("ORG-toe.L", "thigh_ik_target.L")
    assert [len(arm.fingers) for arm in skeleton.arms] == [5, 5]

    leg = limb_ending_at(rig, "foot_fk.L")
    assert leg.chain == ("thigh_fk.L", "shin_fk.L", "MCH-foot_fk.L", "foot_fk.L")
    assert limb_ending_at(rig, "hand_fk.R").upper == "upper_arm_fk.R"
    for bone in (
        "DEF-foot.L",
        "ORG-foot.L",
        "DEF-shin.L",
        "MCH-shin_ik.L",
        "MCH-thigh_ik_target.L",
    ):
        assert driving_control(rig, bone) == "foot_ik.L"
    for bone in (
        "foot_ik.L",
        "hand_ik.R",
        "torso",
        "root",
        "head",
        "foot_tweak.L",
        "foot_heel_ik.L",
    ):
        assert driving_control(rig, bone) is limb_ending_at(rig, bone) is None

    bones = "foot_ik.L", "foot_heel_ik.L", "forearm_fk.R", "spine_fk.002", "torso"
    settings = (setting_for(rig, skeleton.limbs, bone) for bone in bones)
    assert [x and (x.label, x.value) for x in settings] == [
        *[("IK_FK on 'thigh_parent.L'", 0.0)] * 2,
        ("IK_FK on 'upper_arm_parent.R'", 1.0),
        *[None] * 2,
    ]
    rig.pose.bones["thigh_parent.L"]["IK_FK"] = 1.0
    rig.update_tag()
    bpy.context.view_layer.update()
    assert recognise(rig) == skeleton
    assert driving_control(rig, "DEF-foot.L") == "foot_fk.L"


def test_only_the_rigs_own_working_ik_counts():
    rig = humanoid("unreal")
    constraint = rig.pose.bones["calf_l"].constraints.new("IK")
    constraint.target, constraint.chain_count = add_empty("Goal"), 2
    assert [driving_control(rig, x) for x in ("thigh_l", "foot_l", "pelvis")] == [
        "Goal",
        "Goal",
        None,
    ]
    assert limb_ending_at(rig, "foot_l") is None
    for attribute, value in (("influence", 0), ("enabled", False), ("name", "GHIKLockSolver")):
        before = getattr(constraint, attribute)
        setattr(constraint, attribute, value)
        assert driving_control(rig, "foot_l") is None
        assert limb_ending_at(rig, "foot_l").upper == "thigh_l"
        setattr(constraint, attribute, before)


def leg_with_ik(target_name=None):
    joints = humanoid_joints(SCHEMES["unreal"])
    joints["goal"] = ("Origin", joints["foot_l"][1])
    rig = build(joints)
    constraint = rig.pose.bones["calf_l"].constraints.new("IK")
    constraint.target = add_empty(target_name) if target_name else rig
    constraint.subtarget, constraint.chain_count = "" if target_name else "goal", 2
    return rig, constraint


@pytest.mark.parametrize("name", ["Empty", "goal", "foot_l"])
def test_an_ik_target_object_is_told_from_a_bone_of_its_name(name):
    rig, constraint = leg_with_ik(name)
    assert driving_object(rig, "foot_l") == driving_object(rig, "calf_l") == constraint.target
    assert driving_object(rig, "foot_r") is driving_object(rig, "goal") is None
    leg = recognise(rig).legs[0]
    assert (leg.end, leg.control, limb_handles(rig, leg)) == ("foot_l", None, [])
    constraint.influence = 0
    assert driving_object(rig, "foot_l") is None
    constraint.influence, constraint.target, constraint.subtarget = 1, rig, "goal"
    assert (driving_control(rig, "foot_l"), driving_object(rig, "foot_l")) == ("goal", None)


def test_rigifys_handles_wherever_the_playhead_is():
    rig = generate_rigify()
    owner = rig.pose.bones["thigh_parent.L"]
    for frame, value in ((10, 0.0), (11, 1.0)):
        owner["IK_FK"] = value
        owner.keyframe_insert('["IK_FK"]', frame=frame)
    first = recognise(rig)
    for frame in (1, 20):
        bpy.context.scene.frame_set(frame)
        assert recognise(rig) == first
        assert limb_handles(rig, first.legs[0]) == [
            ("foot_ik.L", IKSwitch(owner.name, "IK_FK", 0.0)),
            ("foot_fk.L", IKSwitch(owner.name, "IK_FK", 1.0)),
        ]
        assert [bone for bone, _ in limb_handles(rig, first.arms[1])] == ["hand_ik.R", "hand_fk.R"]


def test_the_handles_of_hand_made_ik():
    rig, constraint = leg_with_ik()
    left, right = recognise(rig).legs
    assert limb_handles(rig, right) == [("foot_r", None)]
    assert limb_handles(rig, left) == [("goal", None)]
    constraint.influence = 0
    assert limb_handles(rig, left) == [("foot_l", None)]
    key(constraint, "influence", {1: 1, 10: 0})
    assert limb_handles(rig, left) == [("goal", None), ("foot_l", None)]

    rig.pose.bones["goal"]["fk"] = 0.0
    driver = constraint.driver_add("influence").driver
    source = driver.variables.new().targets[0]
    source.id, source.data_path = rig, 'pose.bones["goal"]["fk"]'
    driver.expression = "1.0 - var"
    assert limb_handles(rig, left) == [
        ("goal", IKSwitch("goal", "fk", 0.0)),
        ("foot_l", IKSwitch("goal", "fk", 1.0)),
    ]


def correct():
    ops.correct_limb(upper="thigh_l", lower="calf_l", end="ball_l", replaces="foot_l")
    ops.ignore_limb(end="hand_r")
    ops.correct_hips(hips="Origin")


def assert_corrected(rig):
    skeleton = recognise(rig)
    assert skeleton.hips == "Origin"
    assert [limb.end for limb in skeleton.limbs] == ["ball_l", "foot_r", "hand_l"]
    assert limb_ending_at(rig, "hand_r") is None


def test_corrections_are_saved_and_can_be_reset(tmp_path):
    found = recognise(humanoid("unreal"))
    assert not ops.reset_skeleton.poll()
    correct()
    save_and_reopen(tmp_path)
    rig = bpy.context.object
    assert_corrected(rig)
    assert json.loads(getattr(rig, corrections.PROPERTY))["version"] == names.FORMAT_VERSION
    ops.reset_skeleton()
    assert recognise(rig) == found


def test_corrections_follow_renamed_bones():
    rig = humanoid("unreal")
    correct()
    for old, new in (("Origin", "Seat"), ("ball_l", "paw"), ("hand_r", "claw")):
        rig.data.bones[old].name = new
    skeleton = recognise(rig)
    assert skeleton.hips == "Seat"
    assert [limb.end for limb in skeleton.limbs] == ["paw", "foot_r", "hand_l"]


def test_named_arms_without_hands_end_at_their_forearms():
    rig = humanoid("unreal")
    with edit_bones(rig) as bones:
        for hand in (bones["hand_l"], bones["hand_r"]):
            for bone in (*hand.children_recursive, hand):
                bones.remove(bone)
    assert [arm.end for arm in recognise(rig).arms] == ["lowerarm_l", "lowerarm_r"]


def test_flipping_a_bend():
    rig = humanoid("unreal")
    ops.correct_limb(upper="thigh_l", lower="calf_l", end="foot_l", flip_bend=True)
    assert [leg.bend[1] for leg in recognise(rig).legs] == pytest.approx([1, -1])


def test_corrections_survive_on_a_library_override(tmp_path):
    humanoid("unreal")
    library = str(tmp_path / "library.blend")
    bpy.ops.wm.save_as_mainfile(filepath=library)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(library, link=True) as (_, wanted):
        wanted.objects = ["Character"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    select_objects(wanted.objects[0])
    with pytest.raises(RuntimeError, match="override"):
        correct()
    select_objects(wanted.objects[0].override_create(remap_local_usages=True))
    correct()
    save_and_reopen(tmp_path)
    assert_corrected(bpy.context.scene.objects[0])


def test_bad_and_stale_corrections():
    rig = humanoid("unreal")
    with pytest.raises(RuntimeError, match="do not form a limb"):
        ops.correct_limb(upper="thigh_l", lower="calf_r", end="foot_l")
    with pytest.raises(RuntimeError, match="no bone"):
        ops.correct_hips(hips="Missing")
    assert not corrections.is_corrected(rig)
    ops.correct_limb(upper="thigh_l", lower="calf_l", end="foot_l")
    rig.data.bones["calf_l"].name = "shin_l"
    assert recognise(rig).limb("LEG", "LEFT").lower == "shin_l"
    for text in ("{", "[1]", '{"version": 1, "hips": [], "limbs": [], "ignored": []}'):
        setattr(rig, corrections.PROPERTY, text)
        assert len(recognise(rig).limbs) == 4
