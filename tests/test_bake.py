"""A bake looks like the live lock, and changes nothing else."""

from math import pi

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.motion.channels import rotation_property

from .support.clips import load_clip
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    go_to,
    keys_of,
    look_unchanged,
    poses,
    save_and_reopen,
    world,
)
from .support.rigs import (
    add_empty,
    control_rig,
    drifting_leg,
    duplicate,
    generate_rigify,
    humanoid,
    key,
    push_down,
    wave_hand,
)

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]


@pytest.fixture
def rig():
    rig = control_rig()
    wave_hand(rig)
    return rig


def hand_curves(rig):
    return [curve for (path, _), curve in curves_of(rig).items() if '"Hand"' in path]


def assert_refused(locks, cause):
    before = file_state()
    with look_unchanged(locks[0].rig, range(5, 40, 3)), pytest.raises(api.IKLockError, match=cause):
        api.bake(locks)
    assert file_state() == before


def test_sparse_keys_keep_their_action_and_their_other_curves(rig):
    action, before = rig.animation_data.action, keys_of(rig)
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10), api.lock(rig, "Hand", frame=30)])
    after = keys_of(rig)
    assert rig.animation_data.action == action and after.keys() == before.keys()
    assert all(after[channel] == keys for channel, keys in before.items() if "Torso" in channel[0])
    assert not rig.animation_data.nla_tracks and not rig.pose.bones["Hand"].constraints
    assert bpy.data.objects.keys() == ["Rig"] and list(bpy.data.actions) == [action]
    assert not bpy.data.collections


def test_a_posed_bone_without_curves_keeps_its_pose_and_gets_no_needless_ones():
    rig = control_rig()
    rig.pose.bones["Hand"].location = (0.02, -0.05, 0.01)
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10, rotation=False, blend_in=0)])
    assert {curve.data_path.rpartition(".")[2] for curve in hand_curves(rig)} == {"location"}


def test_a_lock_from_end_to_end_does_not_lengthen_the_clip(rig):
    lock = api.lock(rig, "Hand", frame=1, length=49, blend_in=0, blend_out=0)
    lock.empty.location.z += 0.05
    assert_bake_is_exact([lock], first=-5, last=55)
    assert tuple(rig.animation_data.action.frame_range) == (1, 50)


def test_a_lock_that_changes_nothing_adds_no_keys(rig):
    before = keys_of(rig)
    assert_bake_is_exact([api.lock(rig, "Hand", frame=60)], last=80)
    assert keys_of(rig) == before


@pytest.mark.parametrize("degrees", [360, 720])
@pytest.mark.parametrize("mode", MODES)
def test_a_parent_that_spins_leaves_no_flip(mode, degrees):
    rig = control_rig()
    torso, hand = rig.pose.bones["Torso"], rig.pose.bones["Hand"]
    torso.rotation_mode, hand.rotation_mode = "XYZ", mode
    key(torso, "rotation_euler", {13: (0, 0, 0), 73: (0, degrees * pi / 180, 0)})
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10, length=66)], last=90)
    assert hand.rotation_mode == mode
    rows = []
    for frame in range(5, 85):
        go_to(frame)
        rows.append(tuple(getattr(hand, rotation_property(mode))))
    steps = np.abs(np.diff(rows, axis=0))
    # An axis is arbitrary where its angle is a whole number of turns.
    assert (steps[:, 0] if mode == "AXIS_ANGLE" else steps).max() < (
        0.3 if mode == "QUATERNION" else pi / 2
    )


@pytest.mark.parametrize(
    "interpolation", ["CONSTANT", "LINEAR", "SINE", "BOUNCE", "ELASTIC", "BACK", "CIRC"]
)
def test_easing_segments_survive_outside_the_range(rig, interpolation):
    for curve in hand_curves(rig):
        for point in curve.keyframe_points:
            point.interpolation = interpolation
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


@pytest.mark.parametrize("frame", [-20, -4, 1, 38, 44, 55])
def test_linear_extrapolation_keeps_its_slope(rig, frame):
    for curve in hand_curves(rig):
        curve.extrapolation = "LINEAR"
        curve.update()
    lock = api.lock(rig, "Hand", frame=frame)
    lock.empty.location.z += 0.05
    assert_bake_is_exact([lock], first=-30, last=75)


def test_noise_is_not_applied_twice(rig):
    for curve in hand_curves(rig):
        curve.modifiers.new("NOISE").strength = 0.05
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


def walk_in_a_curve(rig, closed=True):
    rig.animation_data_clear()
    hand = rig.pose.bones["Hand"]
    key(hand, "location", {1: (0, 0, 0), 9: (0, -0.1, 0.05), 25: (0, 0, 0 if closed else 0.02)})
    key(hand, "rotation_quaternion", {1: (1, 0, 0, 0), 13: (0.9, 0.3, 0, 0), 25: (1, 0, 0, 0)})
    rig.parent = add_empty("Path")
    key(rig.parent, "location", {1: (0, 0, 0), 50: (0.5, 0.2, 0), 100: (0.6, 0.9, 0)})
    key(rig.parent, "rotation_euler", {1: (0, 0, 0), 100: (0, 0, 1.5)})
    bpy.context.scene.frame_end = 97


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("mode", ["REPEAT", "REPEAT_OFFSET", "MIRROR"])
def test_baking_one_step_of_a_cycle_leaves_the_other_repeats(rig, mode, closed):
    walk_in_a_curve(rig, closed)
    for curve in hand_curves(rig):
        modifier = curve.modifiers.new("CYCLES")
        modifier.mode_before = modifier.mode_after = mode
    with look_unchanged(rig, [-20, 10, 60, 90]):
        lock = api.lock(rig, "Hand", frame=30)
    assert_bake_is_exact([lock], first=-60, last=190)


def test_motion_in_a_repeated_strip_is_baked_to_a_strip(rig):
    walk_in_a_curve(rig)
    rig.pose.bones["Torso"].location = (0.1, 0, 0)
    strip = push_down(rig)
    strip.repeat = 4
    before = file_state()["actions"][strip.action.name]
    locks = [api.lock(rig, bone, frame=f) for bone in ("Hand", "Torso") for f in (30, 54)]
    assert_bake_is_exact(locks, last=110)
    assert_bake_is_exact([api.lock(rig, "Hand", frame=36)], last=110)
    assert rig.animation_data.action is None
    assert file_state()["actions"][strip.action.name] == before


@pytest.mark.parametrize("influence", [1.0, 0.6])
@pytest.mark.parametrize("blend", ["REPLACE", "COMBINE", "ADD", "SUBTRACT", "MULTIPLY"])
@pytest.mark.parametrize("layered_bone", ["Hand", "Finger"])
def test_a_layered_action_is_baked_through_its_blend(rig, blend, influence, layered_bone):
    push_down(rig)
    bone = rig.pose.bones[layered_bone]
    key(bone, "location", {1: (0.01, 0.02, 0.03), 40: (0.03, 0.01, 0.02)})
    key(bone, "rotation_quaternion", {1: (0.5, 0.1, 0.1, 0.1), 40: (0.4, 0.1, 0.2, 0.1)})
    rig.animation_data.action_blend_type, rig.animation_data.action_influence = blend, influence
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


@pytest.mark.parametrize("scale", [(0.01,) * 3, (-1, 1, 1), (1, 1.6, 0.7), (-1, 2, 1)])
def test_a_scaled_and_animated_armature(rig, scale):
    rig.scale = scale
    key(rig, "location", {1: (0, 0, 0), 50: (0.1 * scale[1], 0, 0)})
    key(rig, "rotation_euler", {1: (0.2, 0, 0), 50: (0.2, 0.1, 0.6)})
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


def test_a_squashed_parent(rig):
    key(rig.pose.bones["Torso"], "scale", {1: (1, 1, 1), 30: (1.2, 0.8, 1.2)})
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


@pytest.mark.parametrize(
    "setting",
    [("use_inherit_rotation", False), ("use_local_location", False), ("inherit_scale", "NONE")],
)
def test_bones_that_do_not_inherit_everything(rig, setting):
    setattr(rig.data.bones["Hand"], *setting)
    key(rig.pose.bones["Torso"], "scale", {1: (1, 1, 1), 30: (1.2, 1.2, 1.2)})
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])


@pytest.mark.parametrize("kind", ["CHILD_OF", "half CHILD_OF", "COPY_ROTATION", "COPY_LOCATION"])
def test_a_bones_own_constraint_is_not_applied_twice(rig, kind):
    prop = add_empty("Prop")
    key(prop, "location", {1: (0, 0, 0), 40: (0.1, 0, 0.1)})
    key(prop, "rotation_euler", {1: (0, 0, 0), 40: (0.3, 0, 0.4)})
    constraint = rig.pose.bones["Hand"].constraints.new(kind.split()[-1])
    constraint.target, constraint.influence = prop, 0.5 if "half" in kind else 1
    if kind == "COPY_ROTATION":
        constraint.mix_mode = "AFTER"
    if kind == "COPY_LOCATION":
        constraint.use_offset = True
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])
    assert list(rig.pose.bones["Hand"].constraints) == [constraint]


def test_a_constraint_that_cannot_be_undone_is_refused(rig):
    constraint = rig.pose.bones["Hand"].constraints.new("COPY_TRANSFORMS")
    constraint.name, constraint.target, constraint.subtarget = "Glue", rig, "Torso"
    assert_refused([api.lock(rig, "Hand", frame=10)], "constraint 'Glue'")


@pytest.mark.parametrize(("setting", "cause"), [("mute", "muted"), ("lock", "protected")])
def test_a_muted_or_protected_curve_is_refused(rig, setting, cause):
    setattr(hand_curves(rig)[1], setting, True)
    assert_refused([api.lock(rig, "Hand", frame=10)], cause)


def test_a_driven_channel_is_refused(rig):
    rig.pose.bones["Hand"].driver_add("location", 0).driver.expression = "0.01"
    assert_refused([api.lock(rig, "Hand", frame=10)], "driver")


def test_tweak_mode_is_refused(rig):
    strip = push_down(rig)
    lock = api.lock(rig, "Hand", frame=10)
    rig.animation_data.nla_tracks.active, strip.select = rig.animation_data.nla_tracks[0], True
    rig.animation_data.use_tweak_mode = True
    assert_refused([lock], "tweak mode")


def test_a_keyed_influence_and_a_holding_strip_are_refused(rig):
    lock = api.lock(rig, "Hand", frame=10)
    lock.strips[0].strip.extrapolation, lock.strips[0].strip.blend_out = "HOLD_FORWARD", 0
    assert_refused([lock], "Extrapolation")
    key(rig.pose.bones["Hand"].constraints[0], "influence", {1: 0.5})
    assert_refused([lock], "is keyed")


def test_a_holding_strip_that_blends_out_is_baked(rig):
    lock = api.lock(rig, "Hand", frame=10)
    lock.strips[0].strip.extrapolation = "HOLD"
    assert_bake_is_exact([lock])


def test_of_two_overlapping_locks_only_the_earlier_bakes_alone(rig):
    first = api.lock(rig, "Hand", frame=10, length=16)
    second = api.lock(rig, "Hand", frame=20, length=16)
    second.empty.location.z += 0.1
    assert_refused([second], "bake them together")
    assert_bake_is_exact([first])
    assert api.locks(rig) == [second]
    assert_bake_is_exact([second])


def test_a_childs_lock_bakes_while_its_parents_stays_live(rig):
    api.lock(rig, "Torso", frame=8)
    assert_bake_is_exact([api.lock(rig, "Hand", frame=12)])
    assert_bake_is_exact(api.locks(rig))


def test_renamed_parts_are_still_one_lock(rig):
    lock = api.lock(rig, "Hand", frame=10)
    placed = lock.strips[0]
    lock.empty.name = placed.strip.name = placed.track.name = placed.strip.action.name = "Grip"
    for number, constraint in enumerate(rig.pose.bones["Hand"].constraints):
        constraint.name = f"Mine {number}"
    rig.data.bones["Hand"].name, rig.name = "Paw", "Cat"
    assert [(each.bone, each.name) for each in api.locks(rig)] == [("Paw", "Grip")]
    assert_bake_is_exact([lock])
    assert not rig.pose.bones["Paw"].constraints and not rig.animation_data.nla_tracks


def test_a_split_strip_is_baked_over_both_parts(rig):
    lock = api.lock(rig, "Hand", frame=10)
    placed = lock.strips[0]
    nla.set_blends(nla.add_strip(placed.track, "Second", placed.clip, 30.5, 41.25), 2, 2)
    assert_bake_is_exact(api.locks(rig))
    assert not rig.animation_data.nla_tracks


def test_a_duplicate_that_shares_the_action_looks_the_same(rig):
    lock = api.lock(rig, "Hand", frame=10)
    copy = duplicate(rig)
    copy.location.x = 0.1
    with look_unchanged(copy, range(1, 30)):
        assert_bake_is_exact([lock])
    assert_bake_is_exact(api.locks(copy))
    assert sorted(bpy.data.objects.keys()) == ["Rig", "Rig.001"]


def test_a_hidden_rig_is_not_baked_frozen(rig):
    lock = api.lock(rig, "Hand", frame=10)
    with look_unchanged(rig, range(1, 30)):
        rig.hide_viewport = True
        api.bake([lock])
        rig.hide_viewport = False


def test_a_driver_that_reads_the_scene_is_followed(rig):
    variable = rig.driver_add("location", 0).driver.variables.new()
    variable.targets[0].id_type, variable.targets[0].id = "SCENE", bpy.context.scene
    variable.targets[0].data_path = "frame_current"
    rig.animation_data.drivers[0].driver.expression = f"{variable.name}/200"
    assert_bake_is_exact([api.lock(rig, "Hand", frame=10)])
    assert bpy.context.scene.frame_current == 1


def test_keying_preferences_do_not_matter(rig):
    preferences = bpy.context.preferences.edit
    before = preferences.use_keyframe_insert_available
    preferences.use_keyframe_insert_available = True
    try:
        assert_bake_is_exact([api.lock(rig, "Torso", frame=10)])
    finally:
        preferences.use_keyframe_insert_available = before


def overridden(make_rig, tmp_path):
    rig = make_rig()
    holder = bpy.data.collections.new("Character")
    holder.objects.link(rig)
    library = str(tmp_path / "library.blend")
    bpy.data.libraries.write(library, {holder})
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(library, link=True) as (_, wanted):
        wanted.collections = ["Character"]
    scene = bpy.context.scene
    linked = wanted.collections[0]
    scene.collection.children.link(linked)
    local = linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    return local.objects[0]


@pytest.mark.parametrize(("make_rig", "bone"), [(control_rig, "Hand"), (drifting_leg, "Foot")])
def test_a_library_override_locks_reopens_and_bakes(make_rig, bone, tmp_path):
    rig = overridden(make_rig, tmp_path)
    with pytest.raises(api.IKLockError, match="linked"):
        api.lock(rig.override_library.reference, bone)
    api.lock(rig, bone, frame=10)
    api.lock(rig, bone, frame=30)
    live = poses(rig, range(1, 45))

    def reopened():
        save_and_reopen(tmp_path)
        rig = bpy.data.objects["Rig", None]
        assert np.allclose(poses(rig, range(1, 45)), live, atol=1e-4)
        return rig

    rig = reopened()
    assert_refused(api.locks(rig), "is linked")
    Clip.played_by(rig.animation_data).copy().assign_to(rig.animation_data)
    api.bake(api.locks(rig)[:1])
    rig = reopened()
    api.remove_all(rig)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Rig", None]
    assert not api.locks(rig) and not rig.animation_data.nla_tracks


def test_the_robots_foot():
    rig = load_clip("robot.blend")
    action = bpy.data.actions["Robot_Walking"]
    rig.animation_data.action = action
    if getattr(action, "slots", None):
        rig.animation_data.action_slot = action.slots[0]
    lock = api.lock(rig, "Foot.L", frame=6)
    assert (world(rig, "Foot.L", 11).translation - lock.empty.location).length < 1e-5
    assert_bake_is_exact([lock], last=30)


def test_rigify_controls_and_their_warnings():
    rig = generate_rigify()
    bones = rig.pose.bones
    key(bones["root"], "location", {1: (0, 0, 0), 60: (-0.05, 0, 0)})
    key(bones["torso"], "location", {1: (0.08, 0, -0.1), 60: (0.1, 0.05, -0.15)})
    key(bones["foot_ik.L"], "location", {1: (0, 0, 0), 60: (0, -0.2, 0)})
    locks = [api.lock(rig, bone, frame=10, length=30) for bone in ("hand_ik.L", "foot_ik.L")]
    assert api.check(locks) == []
    assert_bake_is_exact(locks, first=8, last=42)

    with pytest.raises(api.IKLockError, match=r"control 'foot_ik\.L'"):
        api.lock(rig, "DEF-foot.L")
    hand = api.lock(rig, "hand_ik.R", frame=50)
    hand.empty.location.x -= 0.1
    assert "stretches by up to" in api.check(hand)[0]
    bones["upper_arm_parent.R"]["IK_Stretch"] = 0.0
    assert "out of reach on frames 53–57" in api.check(hand)[0]

    bones["thigh_parent.L"]["IK_FK"] = 1.0
    assert "switched off" in api.check(api.lock(rig, "foot_ik.L", frame=50))[0]
    key(bones["shin_fk.L"], "rotation_quaternion", {1: (0.9, 0.4, 0, 0)})
    foot = api.lock(rig, "foot_fk.L", frame=20, length=20)
    assert (world(rig, "ORG-foot.L", 35).translation - foot.empty.location).length < 1e-4
    assert_bake_is_exact([foot], first=18, last=42)


values = st.floats(-0.3, 0.3)


@given(
    st.dictionaries(st.integers(-5, 55), st.tuples(values, values, values), min_size=1, max_size=6),
    st.integers(-8, 45),
    st.integers(0, 4),
    st.sampled_from(MODES[2:]),
)
def test_any_sparse_animation_is_kept_outside_the_range(keys, frame, blend, mode):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    rig = control_rig()
    hand = rig.pose.bones["Hand"]
    hand.rotation_mode = mode
    rig.pose.bones["Forearm"].constraints[0].enabled = False
    key(hand, "location", keys)
    key(hand, "rotation_euler", {at: np.array(value) * 9 for at, value in keys.items()})
    lock = api.lock(rig, "Hand", frame=frame, blend_in=blend, blend_out=blend)
    assert_bake_is_exact([lock], first=-12, last=60)


@pytest.mark.parametrize("keys", ["EVERY_FRAME", "FEW"])
@pytest.mark.parametrize("is_inside_another", [False, True])
def test_a_blend_of_0_jumps_as_sharply_baked_as_live(keys, is_inside_another):
    rig = control_rig()
    wave_hand(rig)
    locks = [api.hold(rig, "Hand", 8, 35)] if is_inside_another else []
    locks.append(api.hold(rig, "Hand", 15, 25, blend_in=0, blend_out=0))
    locks[-1].empty.location.z += 0.2
    moments = [14, 14.25, 14.5, 14.9, 15, 15.1, 24.9, 25, 25.1, 25.5, 25.75, 26]
    look = poses(rig, moments, ["Hand"])
    api.bake(locks, keys=keys)
    # Between frames keys only interpolate. A jump that was spread out would be 10 cm off.
    assert_same(poses(rig, moments, ["Hand"]), look, 0.004, 0.3)


def test_a_held_hand_bakes_while_the_hips_jump_onto_a_lock():
    rig = humanoid()
    api.hold(rig, "RightHand", 10, 40)
    api.hold(rig, "Hips", 20, 30, 0, 0).empty.location.z -= 0.05
    with look_unchanged(rig, range(1, 50)):
        api.bake_all(rig)
