"""Recognising hips, limbs, toes and fingers."""

import addon_utils
import bpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mathutils import Euler, Vector

from gh_ik_lock.skeleton import Skeleton, limb_ending_at, recognise

from .support.clips import load_clip
from .support.humanoids import (
    FINGERS,
    PARTS,
    SCHEMES,
    SIDES,
    anonymise,
    build,
    game_character,
    humanoid,
    humanoid_joints,
)

named_or_not = pytest.mark.parametrize("nameless", [False, True], ids=["named", "nameless"])


def names_now(rig, nameless):
    return anonymise(rig) if nameless else {bone.name: bone.name for bone in rig.data.bones}


def joints_of(skeleton, side):
    leg, arm = skeleton.limb("LEG", side), skeleton.limb("ARM", side)
    return [leg.upper, leg.lower, leg.end, leg.toe, arm.upper, arm.lower, arm.end]


def assert_found(rig, scheme, name):
    skeleton = recognise(rig)
    assert len(skeleton.limbs) == 4
    assert skeleton.hips == name[scheme.hips]
    assert skeleton.spine == (name["Spine"], name["Spine1"], name["Spine2"])
    for side in SIDES:
        assert joints_of(skeleton, side) == [name[scheme.name(part, side)] for part in PARTS]
    return skeleton


def line(*bones, **options):
    """One chain of (name, head)."""
    parents = [None, *(name for name, _ in bones)]
    joints = {name: (up, Vector(head)) for (name, head), up in zip(bones, parents, strict=False)}
    return build(joints, **options)


@named_or_not
@pytest.mark.parametrize("style", SCHEMES)
def test_every_naming_scheme(style, nameless):
    rig, scheme = humanoid(style), SCHEMES[style]
    name = names_now(rig, nameless)
    skeleton = assert_found(rig, scheme, name)
    fingers = {tuple(name[scheme.sided(f"{x}{n}", "LEFT")] for n in (1, 2, 3)) for x in FINGERS}
    assert set(skeleton.limb("ARM", "LEFT").fingers) == fingers
    for limb in skeleton.limbs:
        assert limb_ending_at(rig, limb.end) == limb
        assert limb.bend == pytest.approx((0, -1 if limb.kind == "LEG" else 1, 0), abs=1e-4)
    for bone in (skeleton.hips, *skeleton.spine, name["Head"], name["Origin"]):
        assert limb_ending_at(rig, bone) is None


@given(
    style=st.sampled_from(sorted(SCHEMES)),
    turn=st.tuples(*[st.floats(-3.1, 3.1)] * 3),
    size=st.sampled_from([0.01, 1.0, 100.0]),
    arm_drop=st.floats(0, 85),
    fingers=st.booleans(),
    tails_miss=st.booleans(),
    nameless=st.booleans(),
)
def test_any_axes_unit_and_rest_pose(style, turn, size, arm_drop, fingers, tails_miss, nameless):
    scheme, rotation = SCHEMES[style], Euler(turn).to_matrix()
    rig = build(humanoid_joints(scheme, arm_drop, fingers), rotation * size, tails_miss=tails_miss)
    skeleton = assert_found(rig, scheme, names_now(rig, nameless))
    forward = rotation @ Vector((0, -1, 0))
    assert Vector(skeleton.up).dot(rotation.col[2]) > 0.95
    assert Vector(skeleton.forward).dot(forward) > 0.93
    assert all(Vector(leg.bend).dot(forward) > 0.93 for leg in skeleton.legs)
    assert all(Vector(arm.bend).dot(forward) < -0.93 for arm in skeleton.arms)


@named_or_not
def test_hundreds_of_helper_joints(nameless):
    rig = game_character()
    skeleton = assert_found(rig, SCHEMES["cyberpunk"], names_now(rig, nameless))
    assert [len(arm.fingers) for arm in skeleton.arms] == [5, 5]


@named_or_not
def test_hair_skirt_and_tail_are_not_limbs(nameless):
    scheme = SCHEMES["vroid"]
    joints = humanoid_joints(scheme)
    strands = [("Hair", "Head", x, 0.1) for x in (-0.1, 0.1)] + [("Tail", scheme.hips, 0, 0.15)]
    strands += [("Skirt", scheme.hips, x, y) for x in (-0.15, 0.15) for y in (-0.1, 0.1)]
    for word, parent, x, y in strands:
        top = joints[parent][1] + Vector((x, y, 0))
        for step in range(6):
            joints[f"{word}_{x}_{y}_{step}"] = (parent, top - Vector((0, 0, 0.13 * step)))
            parent = f"{word}_{x}_{y}_{step}"
    rig = build(joints)
    assert_found(rig, scheme, names_now(rig, nameless))


CMU = "LeftUpLeg LeftLeg LeftFoot LeftToeBase LeftArm LeftForeArm LeftHand"
CLIP_JOINTS = {
    "cmu_07_01_walk.fbx": CMU,
    "cmu_09_11_run.fbx": CMU,
    "cmu_01_01_jump_turn.bvh": CMU,
    "cmu_01_03_ladder.bvh": CMU,
    "cmu_131_01_start_walk_stop.bvh": (
        "LeftHip LeftKnee LeftAnkle LeftToe LeftShoulder LeftElbow LeftWrist"
    ),
    "mannequiny.glb": "thigh.l calf.l foot.l ball.l upperarm.l lowerarm.l hand.l",
    "CesiumMan.glb": (
        "leg_joint_L_1 leg_joint_L_2 leg_joint_L_3 leg_joint_L_5 "
        "Skeleton_arm_joint_L__4_ Skeleton_arm_joint_L__3_ Skeleton_arm_joint_L__2_"
    ),
}


def assert_found_with_and_without_names(rig, expected):
    for nameless in (False, True):
        name = names_now(rig, nameless)
        skeleton = recognise(rig)
        assert (len(skeleton.legs), len(skeleton.arms)) == (2, 2)
        assert joints_of(skeleton, "LEFT") == [name[bone] for bone in expected]


@pytest.mark.parametrize("clip", CLIP_JOINTS)
def test_real_skeletons(clip):
    assert_found_with_and_without_names(load_clip(clip), CLIP_JOINTS[clip].split())


def test_rigify_metarig():
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    assert recognise(bpy.context.object).hips == "spine"
    assert_found_with_and_without_names(bpy.context.object, [f"{part}.L" for part in PARTS])


@named_or_not
def test_a_fox_has_four_legs(nameless):
    rig = load_clip("Fox.glb")
    name = names_now(rig, nameless)
    skeleton = recognise(rig)
    ends = ("b_LeftFoot01_017", "b_RightFoot01_021", "b_LeftHand_011", "b_RightHand_08")
    assert [leg.end for leg in skeleton.legs] == [name[end] for end in ends]
    assert [leg.side for leg in skeleton.legs] == [*SIDES, *SIDES]
    assert (skeleton.hips, skeleton.arms) == (name["b_Hip_01"], ())


@named_or_not
@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("first", [0, 1], ids=["hips", "alone"])
@pytest.mark.parametrize("twist", [False, True])
def test_a_lone_limb(nameless, connected, first, twist):
    heights = {"hips": 1.05, "thigh": 0.9, "twist": 0.7, "shin": 0.5, "foot": 0.1}
    bones = [(name, (0, 0, z)) for name, z in heights.items() if twist or name != "twist"]
    rig = line(*bones[first:], connected=connected)
    name = names_now(rig, nameless)
    limb = limb_ending_at(rig, name["foot"])
    assert (limb.upper, limb.lower) == (name["thigh"], name["shin"])
    assert limb.chain == tuple(name[bone] for bone, _ in bones[1:])
    assert limb.bend == pytest.approx((0, -1, 0))


@pytest.mark.parametrize(
    "bones",
    [
        [("Root", (0, 0, 0)), ("Hips", (0, 0, 1)), ("Foot.L", (0.1, 0, 0.1))],
        [("Root", (0, 0, 0)), ("Torso", (0, 0, 1)), ("Hand", (0.6, 0, 1.3))],
        [("a", (0, 0, 0)), ("b", (0, 0, 1)), ("c", (0.1, 0, 0.1))],
    ],
)
def test_a_free_bone_ends_a_limb_only_by_force(bones):
    rig, names = line(*bones), tuple(name for name, _ in bones)
    assert recognise(rig).limbs == ()
    assert limb_ending_at(rig, names[2]) is None
    assert limb_ending_at(rig, names[2], force=True).chain == names
    assert limb_ending_at(rig, names[1], force=True) is None


def test_a_toe_is_held_by_its_whole_leg():
    limb = limb_ending_at(humanoid("unreal"), "ball_l")
    assert (limb.upper, limb.lower, limb.end) == ("thigh_l", "calf_l", "ball_l")


def test_nothing_to_find():
    for data in (bpy.data.armatures.new("Bare"), None):
        rig = bpy.data.objects.new("Bare", data)
        assert recognise(rig) == Skeleton()
        assert limb_ending_at(rig, "Missing", force=True) is None


@given(st.lists(st.tuples(st.integers(0, 30), *[st.integers(-1, 1)] * 3), min_size=1, max_size=20))
def test_any_tangle_of_bones_gives_a_sound_answer(rows):
    words = ["thigh.L", "Hand", "shin", "foot_r", "Bone", "hips", "arm"]
    bones = [f"{words[row[0] % len(words)]}.{index}" for index, row in enumerate(rows)]
    rig = build({"first": (None, Vector())})
    bpy.ops.object.mode_set(mode="EDIT")
    for name, (parent, *head) in zip(bones, rows, strict=True):
        earlier = list(rig.data.edit_bones)
        bone = rig.data.edit_bones.new(name)
        bone.head, bone.tail = head, Vector(head) + Vector((0, 0, 1))
        bone.parent = earlier[-1 - parent % min(len(earlier), 3)]
    bpy.ops.object.mode_set(mode="OBJECT")
    forced = [limb_ending_at(rig, name, force=True) for name in bones]
    for name, limb in zip(bones, forced, strict=True):
        assert (limb is None) == (len(rig.data.bones[name].parent_recursive) < 2)
    for limb in filter(None, [*recognise(rig).limbs, *forced]):
        assert Vector(limb.bend).length == pytest.approx(1, abs=1e-5)
        assert (limb.chain[0], limb.chain[-1]) == (limb.upper, limb.end)


@pytest.mark.parametrize("kind", ["legs", "arms"])
def test_one_end_whose_name_says_nothing_is_found_by_its_twin(kind):
    rig = humanoid()
    left, right = getattr(recognise(rig), kind)
    rig.data.bones[left.end].name = "Bone.017"
    found = [(limb.upper, limb.end, limb.side) for limb in getattr(recognise(rig), kind)]
    assert found == [(left.upper, "Bone.017", left.side), (right.upper, right.end, right.side)]
