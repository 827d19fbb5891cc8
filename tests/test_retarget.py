"""Retargeting, judged on the evaluated poses."""

from math import pi

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip, key_points
from gh_ik_lock.retarget import reaching
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.workflows.retarget.bone_map import bone_map
from tools import walker

from .support import creatures, humanoids, walks
from .support.actions import switch
from .support.bodies import lowest_skin
from .support.clips import load_clip
from .support.rigs import generate_rigify, select_objects
from .support.skins import skin
from .support.walks import heads, spread

WALK = walker.Walk()


def walking(**options):
    return walks.walking(**options)[0]


def joints(rig, kind="LEG"):
    limbs = (x for x in recognise(rig).limbs if x.kind == kind)
    return [bone for limb in limbs for bone in limb.joints]


def directions(rig, frames, kind="LEG"):
    points = heads(rig, joints(rig, kind), frames).reshape(len(frames), -1, 3, 3)
    ways = np.diff(points, axis=2)
    return ways / np.linalg.norm(ways, axis=-1, keepdims=True)


def degrees_apart(first, second):
    return np.degrees(np.arccos((first * second).sum(axis=-1).clip(-1, 1)))


def leg_of(rig):
    return np.linalg.norm(np.diff(heads(rig, joints(rig)[:3], [1])[0], axis=0), axis=1).sum()


def slide(rig, walk=WALK):
    """In leg lengths: the furthest that a ball goes while the walker's is down."""
    skeleton, sides = recognise(rig), {"L": "LEFT", "R": "RIGHT"}
    return max(
        spread(heads(rig, [skeleton.limb("LEG", side).toe], frames)[:, 0])
        for letter, side in sides.items()
        for frames in walk.stances(letter, 0.15, 0.55)
    ) / leg_of(rig)


def frames_of(rig):
    first, last = Clip.played_by(rig.animation_data).frames
    return range(first, last + 1)


def playing(name, action):
    rig = load_clip(name)
    switch(rig, min((x.name for x in bpy.data.actions if action in x.name), key=len))
    return rig


def all_keys():
    clips = (Clip(x, x.slots[0] if hasattr(x, "slots") else None) for x in bpy.data.actions)
    return {x.action.name: [key_points(curve).tobytes() for curve in x.curves] for x in clips}


TARGETS = {
    "plain": humanoids.humanoid,
    "unreal": lambda: humanoids.humanoid("unreal"),
    "twist bones": lambda: humanoids.humanoid("daz"),
    "tails miss": lambda: humanoids.humanoid(tails_miss=True),
    "centimetres": humanoids.mixamo_in_centimetres,
    "lying": lambda: humanoids.humanoid(matrix=creatures.lying_down()),
    "leaning": lambda: humanoids.humanoid(matrix=Matrix.Rotation(0.6, 3, "X")),
    "heel bone": lambda: humanoids.game_character(100),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_walk_keeps_its_steps_and_its_look(kind):
    source, target = walking(), TARGETS[kind]()
    (report,) = api.retarget(source, target).values()
    assert frames_of(target) == WALK.frames
    assert len(report.contacts) >= 6
    assert slide(target) < 0.005
    apart = degrees_apart(*(directions(x, WALK.frames) for x in (source, target)))
    assert apart.mean() < 5
    ways = [np.ptp(heads(x, joints(x)[:1])[:, 0, 1]) / leg_of(x) for x in (source, target)]
    assert ways[1] == pytest.approx(ways[0], rel=0.02)


def test_a_character_sets_off_from_where_it_stands():
    source, target = walking(), humanoids.humanoid()
    target.location, target.rotation_euler.z, target.scale = (5, 2, 1), pi / 2, (2, 2, 2)
    api.retarget(source, target)
    toes = heads(target, [recognise(target).legs[0].toe])[:, 0]
    assert np.ptp(toes[:, 0]) > 5
    assert np.ptp(toes[:, 1]) < 0.05
    assert toes[:, 2].min() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("drop", [0.0, 0.8])
def test_arms_point_as_the_sources_from_a_t_or_an_a_pose(drop):
    source = load_clip("cmu_09_11_run.fbx")
    target = humanoids.build(humanoids.humanoid_joints(humanoids.SCHEMES["unreal"], arm_drop=drop))
    api.retarget(source, target)
    frames = frames_of(source)[::8]
    assert degrees_apart(*(directions(x, frames, "ARM") for x in (source, target))).max() < 0.1


@pytest.mark.parametrize(
    ("name", "action"),
    [("Knight.glb", "Dodge_Left"), ("robot.glb", "Dance"), ("cmu_09_11_run.fbx", "")],
)
def test_a_character_onto_itself_is_unchanged(name, action):
    source = playing(name, action)
    target, frames = load_clip(name), frames_of(source)[:-1:3]
    api.retarget(source, target)
    bones = source.pose.bones.keys()
    assert np.abs(heads(source, bones, frames) - heads(target, bones, frames)).max() < 1e-3


def test_nothing_else_changes():
    source, target = walking(), humanoids.humanoid()
    creatures.swing(target, joints(target, "ARM"), "Wave")
    bpy.context.scene.frame_set(7)
    keys, pose = all_keys(), heads(source)
    rest = [bone.matrix_local.copy() for bone in target.data.bones]
    bpy.context.scene.frame_set(7)
    (name,) = api.retarget(source, target)
    assert bpy.context.scene.frame_current == 7
    assert target.animation_data.action.name == name
    assert {x: own for x, own in all_keys().items() if x != name} == keys
    assert np.array_equal(heads(source), pose)
    assert [bone.matrix_local for bone in target.data.bones] == rest


def test_skeletons_that_do_not_fit_are_refused_by_their_missing_limbs():
    source, target = walking(), creatures.build(creatures.quadruped_joints())
    with pytest.raises(api.IKLockError, match="has no left front leg, right front leg"):
        api.retarget(source, target)
    assert len(bpy.data.actions) == 1
    assert target.animation_data is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"travel": "far"}, "travel"),
        ({"bones": {"Nose": "Hips"}}, "no bone 'Nose'"),
        ({"bones": ["Hips"]}, "dict"),
        ({"bones": {"Hips": ["Hips"]}}, "dict"),
        ({"actions": 5}, "no action"),
        ({"actions": ["Swim"]}, "no action"),
        ({"actions": []}, "No action"),
    ],
)
def test_bad_input_is_refused(options, message):
    source, target = walking(), humanoids.humanoid()
    with pytest.raises(api.IKLockError, match=message):
        api.retarget(source, target, **options)
    assert len(bpy.data.actions) == 1


def test_a_source_in_its_rest_position_is_refused():
    source, target = walking(), humanoids.humanoid()
    source.data.pose_position = "REST"
    with pytest.raises(api.IKLockError, match="rest position"):
        api.retarget(source, target)


def test_exact_travel_keeps_the_footprints():
    source, target = walking(), humanoids.humanoid()
    target.scale, target.location.x = (1.2, 1.2, 1.2), 3
    api.retarget(source, target, travel="EXACT")
    for frames in WALK.stances("L", 0.15, 0.55):
        own = heads(target, [recognise(target).limb("LEG", "LEFT").toe], frames)
        assert np.abs(own - heads(source, ["Toe.L"], frames))[..., :2].max() < 0.01


def test_a_cycle_on_the_spot_stays_there_and_loops():
    source, target = walking(travel=0.0, cycles=1), load_clip("m2m_bunny.glb")
    (report,) = api.retarget(source, target).values()
    points = heads(target, target.pose.bones.keys(), frames_of(target))
    assert np.abs(points[0] - points[-1]).max() < 1e-3
    assert report.ground_speed / report.leg_length == pytest.approx(1.1 / 0.86, rel=0.03)


def test_root_motion_stays_on_the_root():
    source, target = walking(), load_clip("m2m_zombie.glb")
    api.extract_root_motion(source, add_root=True)
    api.retarget(source, target)
    root, hips = heads(target, ["root", "pelvis"], WALK.frames).swapaxes(0, 1)
    assert np.ptp(root[:, 1]) > 2.5
    assert np.ptp((hips - root)[:, 1]) < 0.1


def test_a_swim_is_only_copied():
    source, target = playing("m2m_base_clips.glb", "Swim_Fwd"), humanoids.humanoid()
    (report,) = api.retarget(source, target).values()
    assert report.no_ground
    frames = frames_of(source)[:-1]
    assert degrees_apart(*(directions(x, frames) for x in (source, target))).max() < 0.1


def test_live_contacts_look_like_the_keys_and_can_be_moved():
    source, target = walking(), humanoids.humanoid()
    api.retarget(source, target)
    baked = heads(target, joints(target))
    (report,) = api.retarget(source, target, bake=False).values()
    assert len(report.locks) == len(api.locks(target)) == len(report.contacts)
    assert np.abs(heads(target, joints(target)) - baked).max() < 1e-3
    report.locks[1].empty.location.z += 0.05
    assert np.abs(heads(target, joints(target)) - baked)[:, 2::3].max() == pytest.approx(0.05, 0.02)
    api.bake(api.locks(target))
    assert not api.locks(target)


def test_live_contacts_on_a_character_that_was_never_animated():
    source, target, twin = walking(), humanoids.humanoid(), humanoids.humanoid()
    api.retarget(source, twin)
    baked = heads(twin, joints(twin))
    (report,) = api.retarget(source, target, bake=False).values()
    assert np.abs(heads(target, joints(target)) - baked).max() < 1e-3
    report.locks[1].empty.location.z += 0.05
    assert np.abs(heads(target, joints(target)) - baked)[:, 2::3].max() == pytest.approx(0.05, 0.02)
    api.retarget(source, target)
    assert np.abs(heads(target, joints(target)) - baked).max() < 1e-4


def test_the_operator_takes_a_whole_set_and_a_pose():
    source, target = walking(), humanoids.humanoid()
    walk = source.animation_data.action
    walk.use_fake_user, source.animation_data.action = True, None
    source.pose.bones["Thigh.L"].keyframe_insert("location", frame=4)
    source.animation_data.action.name, source.animation_data.action.use_fake_user = "Pose", True
    source.animation_data.action = walk
    select_objects(source, target)
    bpy.context.view_layer.objects.active = target
    assert bpy.ops.gh_ik_lock.retarget(all_actions=True) == {"FINISHED"}
    assert bpy.data.actions[f"Pose_{target.name}"].frame_range[0] == 4
    assert source.animation_data.action == walk
    switch(target, f"{walk.name}_{target.name}")
    assert slide(target) < 0.005


def test_a_corrected_map_is_remembered():
    source, target = load_clip("cmu_09_11_run.fbx"), humanoids.humanoid("unreal")
    assert bone_map(source, target)["lowerarm_l"] == "LeftForeArm"
    select_objects(source, target)
    bpy.context.view_layer.objects.active = target
    bpy.ops.gh_ik_lock.map_bone(bone="lowerarm_l", source_bone="")
    api.retarget(source, target)
    arm = directions(target, frames_of(source)[::8], "ARM")
    assert degrees_apart(arm[:, 0, 0], arm[:, 0, 1]).max() < 0.1
    assert degrees_apart(arm[:, 1, 0], arm[:, 1, 1]).max() > 45
    bpy.ops.gh_ik_lock.map_bone(bone="lowerarm_l", reset=True)
    assert bone_map(source, target)["lowerarm_l"] == "LeftForeArm"


def test_posing_controls_get_the_motion():
    source, plain, target = walking(), humanoids.humanoid(), humanoids.humanoid()
    api.add_controls(target)
    for each in (plain, target):
        api.retarget(source, each)
    bones = joints(plain) + joints(plain, "ARM")
    assert np.abs(heads(target, bones) - heads(plain, bones)).max() < 2e-3
    again = humanoids.humanoid("unreal")
    api.retarget(target, again)
    assert slide(again) < 0.005


def test_rigify_gets_the_motion_on_ik_and_on_fk():
    target, source = generate_rigify(), load_clip("cmu_09_11_run.fbx")
    api.retarget(source, target)
    frames, found = frames_of(source)[2::8], []
    for value in (0.0, 1.0):
        for bone in (x for x in target.pose.bones if "IK_FK" in x):
            bone["IK_FK"] = value
        target.update_tag()
        found.append(heads(target, joints(target) + joints(target, "ARM"), frames))
        for kind in ("LEG", "ARM"):
            assert (
                degrees_apart(*(directions(x, frames, kind) for x in (source, target))).mean() < 5
            )
    gaps = np.linalg.norm(found[0] - found[1], axis=2).reshape(len(frames), 4, 3)
    assert gaps[..., ::2].max() < 1e-3
    # Rigify's IK also stretches and shrinks the bones a little, which moves a knee.
    assert gaps[..., 1].mean() < 0.015
    again = humanoids.humanoid()
    api.retarget(target, again)
    assert degrees_apart(*(directions(x, frames, "ARM") for x in (source, again))).mean() < 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "action", "onto"),
    [
        ("Fox.glb", "Walk", "Horse.glb"),
        ("Horse.glb", "Walk", "Fox.glb"),
        ("m2m_base_clips.glb", "Walk_Loop", "robot.glb"),
        ("robot.glb", "Walking", "mannequiny.glb"),
    ],
)
def test_quadrupeds_and_free_feet_stand_on_the_floor(name, action, onto):
    source, target = playing(name, action), load_clip(onto)
    (report,) = api.retarget(source, target).values()
    assert len(report.limbs) >= len(recognise(target).legs)
    assert all(limb.contacts for limb in report.limbs)
    assert report.slide_after < 0.02 * report.leg_length
    lowest = [lowest_skin(target, frame) / report.leg_length for frame in frames_of(target)[:-1]]
    assert abs(np.median(lowest)) < 0.04


@pytest.mark.slow
def test_hands_meet_in_front_of_a_belly():
    source, target = playing("m2m_addon_clips.glb", "Bow"), load_clip("m2m_bunny.glb")
    api.retarget(source, target)
    left, right = (skin(target, with_children(target, x), [10])[0] for x in ("hand_l", "hand_r"))
    trunk = skin(target, ["spine_02", "spine_03"], [10])[0]
    assert np.linalg.norm(left[:, None] - right, axis=2).min() < 0.06
    behind = trunk[np.abs(trunk - left.mean(axis=0))[:, [0, 2]].max(axis=1) < 0.25]
    assert left[:, 1].mean() < behind[:, 1].min()


@pytest.mark.slow
def test_the_pieces_of_a_long_take_join(monkeypatch):
    source, target = walking(cycles=8), load_clip("m2m_bunny.glb")
    api.retarget(source, target)
    whole = heads(target, joints(target, "ARM"))
    monkeypatch.setattr(reaching, "FRAMES_AT_ONCE", 180)
    api.retarget(source, target)
    assert np.abs(heads(target, joints(target, "ARM")) - whole).max() < 0.05


def with_children(rig, bone):
    return [bone, *(child.name for child in rig.data.bones[bone].children_recursive)]
