"""IK anchors."""

from itertools import permutations
from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender.modes import edit_bones

from .support.clips import load_clip
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    file_state,
    go_to,
    head,
    look_unchanged,
    poses,
    save_and_reopen,
    world,
)
from .support.rigs import (
    add_empty,
    drifting_leg,
    duplicate,
    generate_rigify,
    humanoid,
    key,
    select_bones,
)

HOLD = 2e-5
GRIP = Vector((-0.4, -0.25, 1.3))


def anchor_at(place=GRIP, anchor_type="RIGHT_HAND", **settings):
    """At 24 frames a second, its blends last 6 frames."""
    anchor = api.create_anchor(anchor_type)
    anchor.empty.location = place
    for name, value in settings.items():
        setattr(anchor, name, value)
    return anchor


def share_of_the_way(rig, frame, free, goal=GRIP, bone="RightHand"):
    start = Vector(free[frame - 1])
    return (head(rig, bone, frame) - start).length / (goal - start).length


def free_path(rig, bone="RightHand"):
    return poses(rig, range(1, 90), [bone])[:, 0, :3, 3]


def test_the_blends_start_on_the_frames_given_and_follow_later_changes():
    rig, anchor = humanoid(), anchor_at()
    free = free_path(rig)
    anchor.activate(rig, frame=10)
    assert (head(rig, "RightHand", 250) - GRIP).length < HOLD
    anchor.deactivate(frame=40)

    def shares(*frames):
        return pytest.approx([share_of_the_way(rig, frame, free) for frame in frames], abs=1e-3)

    assert shares(10, 13, 16, 40, 43, 46) == [0, 0.5, 1, 1, 0.5, 0]
    anchor.blend_in_time, anchor.blend_out_time, anchor.weight = 0.5, 1.0, 0.8
    assert shares(10, 16, 22, 40, 52, 64) == [0, 0.4, 0.8, 0.8, 0.4, 0]
    anchor.empty["blend_out_time"] = 0.25  # as the panel does it
    assert shares(40, 43, 46) == [0.8, 0.4, 0]
    for frame, target in ((9, None), (10, rig), (39, rig), (40, None)):
        go_to(frame)
        assert anchor.target == target and anchor.empty["active"] == bool(target)


def test_a_release_during_the_blend_in_turns_back_from_there():
    rig, anchor = humanoid(), anchor_at()
    free = free_path(rig)
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=13)
    shares = [share_of_the_way(rig, frame, free) for frame in (12, 13, 16, 19)]
    assert shares == pytest.approx([1 / 3, 0.5, 0.25, 0], abs=1e-3)


def test_an_open_activation_follows_the_scenes_end():
    rig, anchor = humanoid(), anchor_at()
    anchor.activate(rig, frame=10)
    bpy.context.scene.frame_end = 400
    assert (head(rig, "RightHand", 400) - GRIP).length < HOLD and anchor.target == rig
    anchor.locks[0].strips[0].strip.frame_end_ui = 50
    bpy.context.view_layer.update()
    assert (head(rig, "RightHand", 60) - GRIP).length > 0.1 and anchor.target is None


@pytest.mark.parametrize(
    ("anchor_type", "bone", "place"),
    [("RIGHT_HAND", "RightHand", GRIP), ("PELVIS", "Hips", Vector((0, 0.1, 0.8)))],
)
def test_a_keyed_weight_plays_after_reopening_and_bakes(anchor_type, bone, place, tmp_path):
    rig, anchor = humanoid(), anchor_at(place, anchor_type, blend_in_time=0)
    free = free_path(rig, bone)
    anchor.activate(rig, frame=1)
    anchor.deactivate(frame=44)
    for frame, weight in ((10, 0.0), (20, 0.25), (30, 1.0)):
        anchor.weight = weight
        anchor.empty.keyframe_insert('["weight"]', frame=frame)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Hero"]
    shares = [share_of_the_way(rig, frame, free, place, bone) for frame in (10, 20, 30)]
    assert shares == pytest.approx([0, 0.25, 1], abs=1e-3)
    assert_bake_is_exact(anchor.locks, last=55)
    assert anchor.target is None and set(bpy.data.objects) == {rig, anchor.empty}
    go_to(20)
    assert anchor.empty["active"] == 1


@pytest.mark.parametrize(
    ("anchor_type", "bone", "place"),
    [
        ("LEFT_HAND", "LeftHand", (0.4, -0.25, 1.3)),
        ("RIGHT_FOOT", "RightFoot", (-0.2, -0.2, 0.3)),
        ("PELVIS", "Hips", (0, 0, 0.9)),
    ],
)
def test_one_anchor_means_the_same_on_rigs_with_other_axes_and_units(anchor_type, bone, place):
    rigs = [humanoid(), humanoid("Other", size=100, bone_axis=(1, 0.3, -0.2))]
    rigs[1].scale = (0.01,) * 3
    anchor = anchor_at(place, anchor_type)
    anchor.empty.rotation_euler = (0.3, -0.2, 0.5)
    anchor.activate(rigs[1], frame=40)
    anchor.activate(rigs[0], frame=10)
    turns = []
    for rig, frame in zip(rigs, (30, 60), strict=True):
        posed = world(rig, bone, frame)
        assert anchor.target == rig and (posed.translation - Vector(place)).length < HOLD
        rest = rig.data.bones[bone].matrix_local.to_quaternion()
        turns.append((posed.to_quaternion() @ rest.inverted()).to_matrix().to_4x4())
    assert_same(*turns)
    assert (head(rigs[0], bone, 60) - Vector(place)).length > 0.01


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_latest_activation_wins_whatever_the_order_of_the_calls(order):
    rig = humanoid()
    places = [GRIP + Vector((0, 0, 0.1 * i)) for i in range(3)]
    for number in order:
        anchor = anchor_at(places[number])
        anchor.activate(rig, frame=1 + 12 * number)
        anchor.deactivate(frame=64 - 12 * number)
    for frame, number in ((10, 0), (22, 1), (35, 2), (49, 1), (61, 0)):
        assert (head(rig, "RightHand", frame) - places[number]).length < HOLD
    assert (head(rig, "RightHand", 43) - places[1].lerp(places[2], 0.5)).length < HOLD
    assert_bake_is_exact(api.locks(rig), last=72)


@pytest.mark.parametrize("frames", [(10, 30), (30, 10)])
def test_activating_twice_holds_steadily_in_either_order(frames):
    rig, anchor, heard = humanoid(), anchor_at(), []
    anchor.activated.connect(lambda *_: heard.append(bpy.context.scene.frame_current))
    for frame in frames:
        anchor.activate(rig, frame=frame)
    assert all((head(rig, "RightHand", frame) - GRIP).length < HOLD for frame in range(16, 50))
    assert heard == [16]


def test_blends_follow_the_frame_rate():
    rig, anchor = humanoid(), anchor_at()
    free = free_path(rig)
    anchor.activate(rig, frame=10)
    bpy.context.scene.render.fps = 48
    assert share_of_the_way(rig, 16, free) == pytest.approx(0.5, abs=1e-3)


def test_a_duplicated_rig_fades_toward_its_own_animation():
    rig, anchor = humanoid(), anchor_at(weight=0.5)
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=30)
    copy = duplicate(rig)
    copy.location.x = 0.05
    with look_unchanged(copy, range(8, 40)):
        assert_bake_is_exact(api.locks(rig))
        bpy.data.objects.remove(rig)


def test_the_lean_is_forward_on_a_character_whose_rest_pose_leans_back():
    rig = load_clip("mannequiny.glb")
    anchor = api.create_anchor("PELVIS", attach_to=rig)
    anchor.empty.rotation_euler.x = radians(15)
    bpy.context.view_layer.update()
    assert np.allclose(anchor.empty.matrix_world.to_euler(), (radians(15), 0, 0), atol=1e-4)


def test_a_pelvis_anchor_warns_that_it_stops_the_hips_travel():
    rig = load_clip("cmu_09_11_run.fbx")
    anchor = api.create_anchor("PELVIS", attach_to=rig)
    anchor.activate(rig, frame=5)
    assert "travels" in anchor.warnings[0]


def assert_aim_steers(rig, anchor, elbow, hand, hold):
    before = poses(rig, [20], [elbow, hand])[0]
    for offset, sign in (((0, 0, 0.2), 1), ((0, 0, -0.2), -1), (0.5, 0)):
        anchor.aim_offset = offset
        assert np.allclose(anchor.aim_offset, offset)
        after = poses(rig, [20], [elbow, hand])[0]
        rise = after[0, 2, 3] - before[0, 2, 3]
        assert (rise * sign if sign else abs(rise)) > 0.02
        assert_same(after[1], before[1], hold, 0.05)
    anchor.aim_offset = 0
    assert_same(poses(rig, [20], [elbow, hand])[0], before, hold, 0.05)
    anchor.aim_offset = (0, 0, 0.2)
    anchor.deactivate(frame=24)
    with look_unchanged(rig, range(8, 33)):
        api.bake(anchor.locks)
    assert not api.locks(rig)


def test_the_aim_steers_the_elbow_while_the_hand_stays():
    rig, anchor = humanoid(), anchor_at()
    anchor.activate(rig, frame=10)
    assert_aim_steers(rig, anchor, "RightForeArm", "RightHand", HOLD)


def test_anchors_find_and_aim_the_posing_controls():
    rig, anchor = humanoid(), anchor_at()
    select_bones(rig)
    bpy.ops.gh_ik_lock.add_controls()
    assert anchor.activate(rig, frame=10).bone == "IK_HandRight"
    assert (head(rig, "RightHand", 20) - GRIP).length < 1e-4
    assert_aim_steers(rig, anchor, "RightForeArm", "RightHand", 1e-4)


def test_anchors_find_and_aim_rigify_controls():
    rig = generate_rigify()
    for pole, side, x in ((False, "R", -1), (True, "L", 1)):
        place = Vector((0.45 * x, -0.2, 1.45))
        rig.pose.bones[f"upper_arm_parent.{side}"]["pole_vector"] = pole
        anchor = anchor_at(place, "LEFT_HAND" if x > 0 else "RIGHT_HAND")
        assert anchor.activate(rig, frame=10).bone == f"hand_ik.{side}"
        assert (head(rig, f"DEF-hand.{side}", 20) - place).length < 1e-3
        assert_aim_steers(rig, anchor, f"DEF-forearm.{side}", f"DEF-hand.{side}", 1e-3)
    rig.pose.bones["thigh_parent.L"]["IK_FK"] = 1.0
    assert anchor_at((0.1, -0.2, 0.3), "LEFT_FOOT").activate(rig, frame=1).bone == "foot_fk.L"


def test_an_anchor_rides_on_a_prop_but_not_on_its_own_limb():
    rig, door = humanoid(), add_empty("Door")
    key(door, "location", {1: GRIP, 40: GRIP + Vector((0.1, 0, 0.1))})
    api.create_anchor("RIGHT_HAND", attach_to=door).activate(rig, frame=1)
    assert (head(rig, "RightHand", 25) - door.location).length < HOLD
    with pytest.raises(api.IKLockError, match="cycle"):
        api.create_anchor("LEFT_HAND", attach_to=(rig, "LeftForeArm")).activate(rig, frame=1)


def test_a_pelvis_anchor_tilts_a_y_up_centimetre_rig_forward():
    rig = humanoid(size=100)
    rig.data.transform(rig.matrix_basis.Rotation(radians(-90), 4, "X"))
    rig.animation_data_clear()
    rig.scale, rig.rotation_euler = (0.01,) * 3, (radians(90), 0, 0)
    anchor = api.create_anchor("PELVIS", attach_to=rig)
    anchor.empty.rotation_euler.x = radians(15)
    anchor.activate(rig, frame=1)
    spine = head(rig, "Head", 20) - head(rig, "Hips", 20)
    assert spine.angle((0, 0, 1)) == pytest.approx(radians(15), abs=1e-3) and spine.y < 0
    assert (head(rig, "Hips", 20) - Vector((0, 0, 1))).length < HOLD


def test_events_fire_once_on_entering_and_leaving_and_never_in_a_bake(caplog):
    rig, anchor, heard = humanoid(), anchor_at(), []
    anchor.activated.connect(lambda *_: 1 / 0)
    for name in ("activated", "deactivated"):
        getattr(anchor, name).connect(
            lambda a, r, name=name: heard.append((name, a, r, bpy.context.scene.frame_current))
        )
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=40)
    for frame in (*range(1, 50), 20, 21, 5, 60):
        go_to(frame)
    expected = (("activated", 10), ("deactivated", 40), ("activated", 20), ("deactivated", 5))
    assert heard == [(name, anchor, rig, frame) for name, frame in expected]
    assert "ZeroDivisionError" in caplog.text
    api.bake(anchor.locks)
    assert len(heard) == 4


def test_an_anchor_outlives_its_locks_and_undo():
    rig, anchor = humanoid(), anchor_at()
    before = file_state()["objects"].keys()
    anchor.activate(rig, frame=10)
    bpy.ops.ed.undo_push()
    api.remove_all(rig)
    go_to(20)
    assert file_state()["objects"].keys() == before and anchor.empty["active"] == 0
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    rig = bpy.data.objects["Hero"]
    assert (head(rig, "RightHand", 20) - GRIP).length < HOLD and anchor.target == rig


def test_the_panels_operators_add_at_a_bone_without_moving_it():
    rig = humanoid()
    select_bones(rig, "LeftFoot")
    go_to(12)
    pinned = world(rig, "LeftFoot")
    bpy.ops.gh_ik_lock.add_anchor(at="BONE")
    bpy.ops.gh_ik_lock.activate_anchor()
    assert_same(world(rig, "LeftFoot", 30), pinned, HOLD)
    bpy.ops.gh_ik_lock.deactivate_anchor()
    assert [(lock.start, lock.end) for lock in api.anchors()[0].locks] == [(12, 36)]
    assert bpy.context.mode == "POSE" and api.anchors()[0].anchor_type == "LEFT_FOOT"


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("weight", 1.1),
        ("weight", -0.1),
        ("blend_in_time", -1),
        ("blend_out_time", "1"),
        ("aim_offset", (1, 2)),
    ],
)
def test_a_bad_setting_is_refused(setting, value):
    with pytest.raises(api.IKLockError, match="Use"):
        setattr(anchor_at(), setting, value)


def test_a_wrong_type_a_missing_limb_and_an_early_deactivation_are_refused():
    rig, leg, anchor = humanoid(), drifting_leg(), anchor_at()
    with pytest.raises(api.IKLockError, match="not activated"):
        anchor.deactivate(frame=5)
    anchor.activate(rig, frame=10)
    before = file_state()
    with pytest.raises(api.IKLockError, match="not an anchor type"):
        api.create_anchor("HEAD")
    with pytest.raises(api.IKLockError, match="No right hand"):
        anchor.activate(leg, frame=50)
    with pytest.raises(api.IKLockError, match="first activated on frame 10"):
        anchor.deactivate(frame=5)
    assert file_state() == before


@pytest.mark.parametrize("thumb", [(0, -0.04, -0.02), (0, 0, 0.04), (0, 0.04, 0)])
def test_the_thumb_of_a_mitten_tells_the_back_of_the_hand(thumb):
    start = np.add((0.68, 0, 1.42), thumb)
    with edit_bones(rig := humanoid()) as bones:
        bone = bones.new("LeftHandThumb1")
        bone.head, bone.tail, bone.parent = start, start + thumb, bones["LeftHand"]
    anchor = api.create_anchor("LEFT_HAND")
    anchor.empty.location = (0.3, -0.3, 1.3)
    anchor.activate(rig, frame=1)
    # With its fingers forward and its back up, a left hand has its thumb on its right.
    side = head(rig, "LeftHandThumb1", 40) - head(rig, "LeftHand")
    assert side.x < -0.02 and abs(side.z) < 0.025
