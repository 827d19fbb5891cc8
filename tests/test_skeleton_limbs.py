"""Animal legs, wrist bones, legs without a foot, and digits among helper joints."""

import bpy
import pytest
from mathutils import Vector

from gh_ik_lock.skeleton import limb_ending_at, recognise

from .support.clips import load_clip
from .support.creatures import add_skin, biped_joints, lying_down, quadruped_joints
from .support.humanoids import FINGERS, SCHEMES, build, humanoid_joints
from .test_skeleton import named_or_not, names_now


@named_or_not
@pytest.mark.parametrize("level", [False, True], ids=["sloping", "level"])
@pytest.mark.parametrize("front", [0.7, 0.5, 0.35, 0.25])
def test_short_front_legs(nameless, level, front):
    rig = build(quadruped_joints(front, level=level))
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    feet = [name[f"{x}foot.{side}"] for x in ("", "front_") for side in "LR"]
    assert [limb.end for limb in skeleton.limbs] == feet
    # Those that hang far short of the floor are a dinosaur's arms.
    assert len(skeleton.legs) == 4 or (level and front < 0.5)
    assert skeleton.forward == pytest.approx((0, -1, 0))


@named_or_not
def test_a_three_segment_leg_swings_at_the_hip(nameless):
    rig = build(quadruped_joints(cannon=True))
    name = names_now(rig, nameless)
    leg = limb_ending_at(rig, name["foot.L"])
    assert leg.chain == tuple(name[f"{x}.L"] for x in ("thigh", "upper_leg", "lower_leg", "foot"))
    assert leg.lower == name["upper_leg.L"]
    assert leg.bend[1] < -0.9


def test_a_wrist_bone_is_part_of_the_arm():
    rig = load_clip("Knight.glb")
    arm = recognise(rig).limb("ARM", "LEFT")
    assert (arm.end, arm.chain) == ("hand.l", ("upperarm.l", "lowerarm.l", "wrist.l", "hand.l"))
    assert limb_ending_at(rig, "hand.l") == arm
    for nameless in (False, True):
        name = names_now(rig, nameless)
        for end, count in (("wrist.l", 3), ("hand.l", 4)):
            limb = limb_ending_at(rig, name[end])
            assert limb.chain == tuple(name[bone] for bone in arm.chain[:count])
            assert (limb.lower, limb.end) == (name["lowerarm.l"], name[end])
        assert limb_ending_at(rig, name["handslot.l"]) is None


def test_a_wrist_that_is_named_after_its_joint_is_the_hand():
    joints = humanoid_joints(SCHEMES["smpl"], fingers=False)
    joints["left_hand"] = ("left_wrist", joints["left_wrist"][1] + Vector((0.08, 0, 0)))
    assert recognise(build(joints)).limb("ARM", "LEFT").end == "left_wrist"


def footless(tail, **options):
    """`tail` gives a shin's tail from its head and its thigh's."""
    joints = biped_joints()
    rig = build({x: row for x, row in joints.items() if x[:4] not in ("foot", "ball")}, **options)
    bpy.ops.object.mode_set(mode="EDIT")
    for shin in (rig.data.edit_bones[f"calf_{side}"] for side in "lr"):
        shin.tail = tail(shin.head, shin.parent.head)
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def tip_of(rig, shin):
    limb = limb_ending_at(rig, shin)
    assert limb in recognise(rig).legs
    assert (limb.lower, limb.end, limb.chain) == (shin, shin, (limb.upper, shin))
    return tuple(rig.data.bones[shin].matrix_local @ Vector(limb.tip))


@named_or_not
def test_a_leg_without_a_foot_ends_at_a_drawn_tail(nameless):
    rig = footless(lambda knee, hip: Vector((knee.x, 0, 0.04)))
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    assert (skeleton.hips, len(skeleton.legs), len(skeleton.arms)) == (name["pelvis"], 2, 2)
    assert tip_of(rig, name["calf_l"]) == pytest.approx((0.1, 0, 0.04), abs=1e-5)
    assert skeleton.legs[0].bend == pytest.approx((0, -1, 0), abs=1e-4)


@named_or_not
@pytest.mark.parametrize("length", [0.01, 100])
def test_a_guessed_tail_gives_way_to_the_skin_or_the_floor(nameless, length):
    rig = footless(lambda knee, hip: knee - Vector((0, 0, length)), tails_miss=True)
    name = names_now(rig, nameless)
    assert tip_of(rig, name["calf_l"]) == pytest.approx((0.1, -0.03, 0), abs=1e-4)
    add_skin(rig, {name["calf_l"]: (0.1, 0, 0.13)})
    assert tip_of(rig, name["calf_l"]) == pytest.approx((0.1, 0, 0.1), abs=1e-4)


@named_or_not
def test_four_legs_without_feet(nameless):
    joints = {name: row for name, row in quadruped_joints().items() if "foot" not in name}
    rig = build(joints, lying_down(), tails_miss=True)
    name = names_now(rig, nameless)
    shins = [name[f"{x}shin.{side}"] for x in ("", "front_") for side in "LR"]
    assert [leg.end for leg in recognise(rig).legs] == shins
    assert [tip_of(rig, shin)[1] for shin in shins] == pytest.approx([0] * 4, abs=1e-3)


def test_a_correction_may_end_at_the_shin():
    rig = footless(lambda knee, hip: Vector((knee.x, 0, 0.04)))
    bpy.ops.gh_ik_lock.correct_limb(upper="thigh_l", lower="calf_l", end="calf_l", flip_bend=True)
    assert tip_of(rig, "calf_l") == pytest.approx((0.1, 0, 0.04), abs=1e-5)
    assert [leg.bend[1] for leg in recognise(rig).legs] == pytest.approx([1, -1], abs=1e-4)


def add_joints(joints, rows):
    for name, parent, offset in rows:
        joints[name] = (parent, joints[parent][1] + Vector(offset))


@pytest.mark.parametrize("word", ["mscl", "bulk"], ids=["muscle", "unknown word"])
def test_cyberpunks_fingers_among_muscle_joints(word):
    joints = humanoid_joints(SCHEMES["cyberpunk"], fingers=False)
    expected = set()
    for index, finger in enumerate(FINGERS):
        line = [f"LeftHand{finger}{n}" for n in ((1, 2, 3) if index else (1, 2))]
        palm = f"LeftInHand{finger}"
        add_joints(joints, [(palm, "LeftHand", (0.02, 0.015 * (index - 2), 0))])
        add_joints(
            joints, [(x, up, (0.03, 0, 0)) for x, up in zip(line, [palm, *line], strict=False)]
        )
        expected.add(tuple(line))
    helpers = {
        "thumb_side": "LeftInHandThumb",
        "thumb_thumb_A_top": "LeftInHandIndex",
        "pinkyBase_A_bot": "LeftInHandPinky",
        "ind_knuckle_top": "LeftHandIndex1",
    }
    add_joints(joints, [(f"l_{x}_{word}_JNT", up, (0, 0, 0.07)) for x, up in helpers.items()])
    fingers = recognise(build(joints, tails_miss=True)).limb("ARM", "LEFT").fingers
    assert (len(fingers), set(fingers)) == (5, expected)


def test_character_creators_middle_finger_and_toe():
    plain = humanoid_joints(SCHEMES["character_creator"])
    joints = {}
    for name, (parent, head) in plain.items():
        if name.endswith("ToeBase"):
            joints[f"{name}ShareBone"] = (parent, head)
        joints[name.replace("Middle", "Mid")] = (parent and parent.replace("Middle", "Mid"), head)
    add_joints(joints, [("CC_Base_L_MidToe1", "CC_Base_L_ToeBase", (0, -0.03, 0))])
    skeleton = recognise(build(joints))
    assert [leg.toe for leg in skeleton.legs] == ["CC_Base_L_ToeBase", "CC_Base_R_ToeBase"]
    fingers = skeleton.limb("ARM", "LEFT").fingers
    assert len(fingers) == 5
    assert tuple(f"CC_Base_L_Mid{n}" for n in (1, 2, 3)) in fingers
