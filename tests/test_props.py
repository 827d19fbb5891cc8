"""Hands carry props."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.ui.locks import choice, snapshot
from gh_ik_lock.workflows.locks import props

from .support.poses import (
    assert_same,
    curves_of,
    file_state,
    go_to,
    head,
    keys_of,
    look_unchanged,
    save_and_reopen,
    world,
)
from .support.rigs import add_empty, duplicate, humanoid, key, select_bones, select_objects
from .support.shots import fk_shot, pose_to_pose, rigify_shot

SHOT = range(1, 101)


def cup(location=(-0.5, -0.2, 1.3)):
    prop = bpy.data.objects.new("Cup", bpy.data.meshes.new("Cup"))
    bpy.context.scene.collection.objects.link(prop)
    prop.location, prop.rotation_euler, prop.scale = location, (0.2, 0.1, 0.5), (0.1, 0.1, 0.2)
    return prop


def path(prop, frames=SHOT):
    found = []
    for frame in frames:
        go_to(frame)
        found.append(prop.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world.copy())
    return found


def assert_carried(prop, rig, bone, first, last):
    frames = range(first, last + 1)
    grips = [
        world(rig, bone, f).inverted() @ m for f, m in zip(frames, path(prop, frames), strict=True)
    ]
    assert_same(grips, [grips[0]] * len(grips))


def assert_still(prop, first, last):
    places = path(prop, range(first, last + 1, 3))
    assert_same(places, [places[0]] * len(places), 1e-5, 0.005)


def friend():
    rig = humanoid("Friend")
    rig.location, rig.rotation_euler.z = (-0.2, -0.8, 0), np.pi
    pose_to_pose(rig.pose.bones["LeftArm"], 0.25, 7)
    pose_to_pose(rig.pose.bones["LeftForeArm"], 0.1, 8, (0, 0, -0.7))
    return rig


@pytest.mark.parametrize(("shot", "bone"), [(fk_shot, "RightHand"), (rigify_shot, "DEF-hand.L")])
def test_it_is_picked_up_carried_and_put_down(shot, bone):
    rig, prop = shot(), cup()
    lying = path(prop, [1])[0]
    lock = api.carry(prop, (rig, bone), 10, 40)
    assert api.locks(prop) == [lock] and api.locks(rig) == []
    assert (lock.name, lock.start, lock.end) == ("Cup_Lock_0010", 10, 40)
    assert lock.name in prop.animation_data.nla_tracks
    assert_same(path(prop, [1, 9, 10]), [lying] * 3)
    assert_carried(prop, rig, bone, 10, 40)
    assert_still(prop, 40, 300)


def test_both_ends_follow_edited_poses_and_timing():
    rig, prop = fk_shot(), cup()
    lying = path(prop, [1])
    lock = api.carry(prop, (rig, "RightHand"), 10, 40)
    before = path(prop, [60])[0]
    arm = rig.pose.bones["RightArm"]
    key(arm, "rotation_quaternion", {10: (1, 0.1, 0.2, 0), 40: (0.9, -0.3, 0, 0.3)})
    assert (path(prop, [60])[0].translation - before.translation).length > 0.05
    assert_same(path(prop, [10]), lying)
    assert_still(prop, 40, 70)
    lock.strips[0].strip.frame_end_ui = 55
    assert_carried(prop, rig, "RightHand", 10, 55)
    assert_still(prop, 55, 70)


@pytest.mark.parametrize("order", [1, -1])
def test_it_is_handed_on_with_no_jump(order):
    rig, other, prop = fk_shot(), friend(), cup()
    legs = [(rig, "RightHand", 10, 30), (rig, "LeftHand", 30, 45), (other, "LeftHand", 55, 80)]
    for holder, bone, first, last in legs[::order]:
        api.carry(prop, (holder, bone), first, last)
    key(rig.pose.bones["RightArm"], "rotation_quaternion", {30: (0.9, -0.3, 0, 0.3)})
    for leg in legs:
        assert_carried(prop, *leg)
    assert_still(prop, 1, 10)
    assert_same(path(prop, [45]), path(prop, [55]))
    assert_still(prop, 80, 120)


@pytest.mark.parametrize("keys", ["EVERY_FRAME", "FEW"])
@pytest.mark.parametrize("own", ["still", "keyed", "parented", "mirrored", "deltas"])
def test_it_bakes_to_the_objects_keys(own, keys):
    rig, prop = fk_shot(), cup()
    if own == "keyed":
        key(prop, "location", {1: (-0.6, -0.2, 1.3), 8: (-0.5, -0.2, 1.3), 90: (0, 0, 1)})
    elif own == "parented":
        prop.parent = add_empty("Tray")
        key(prop.parent, "location", {1: (0, 0, 0), 70: (0.3, 0, 0)})
    elif own == "mirrored":
        prop.scale.x *= -1
    elif own == "deltas":
        prop.delta_location, prop.delta_scale = (0.1, 0, 0), (2, 1, 0.5)
        prop.delta_rotation_euler = (0.5, 0.2, 1)
    lying, rigs_keys = path(prop, [10]), keys_of(rig)
    api.carry(prop, (rig, "RightHand"), 10, 30)
    last = api.carry(prop, (rig, "LeftHand"), 40, 50)
    frames = [*SHOT, 400]
    look = path(prop, frames)
    assert_same(look[9:10], lying)
    assert any("baked too" in note for note in api.bake(last, keys=keys))
    assert_same(path(prop, frames), look, *((0.0005, 0.5) if keys == "FEW" else ()))
    assert not (api.locks(prop) or prop.constraints or prop.animation_data.nla_tracks)
    assert keys_of(rig) == rigs_keys and set(bpy.data.objects) <= {rig, prop, prop.parent}


def test_an_earlier_carry_bakes_alone_and_can_be_taken_back(tmp_path):
    rig, prop = fk_shot(), cup()
    first = api.carry(prop, (rig, "RightHand"), 10, 30)
    api.carry(prop, (rig, "LeftHand"), 40, 50)
    look = path(prop)
    api.bake(first, reversible=True)
    assert_same(path(prop), look)
    save_and_reopen(tmp_path)
    prop = bpy.data.objects["Cup"]
    api.unbake(prop)
    assert len(api.locks(prop)) == 2 and not keys_of(prop)
    assert_same(path(prop), look)


def test_removing_it_leaves_the_file_as_it_was():
    rig, prop = fk_shot(), cup()
    before, look = file_state(), path(prop)
    api.remove(api.carry(prop, (rig, "RightHand"), 10, 30))
    assert file_state() == before
    assert_same(path(prop), look)


def test_two_characters_swap_who_leads(capfd, tmp_path):
    rig, other = fk_shot(), friend()
    api.hold(other, "LeftHand", 10, 30, attach_to=(rig, "RightHand"), pull=1)
    api.hold(rig, "RightHand", 50, 70, attach_to=(other, "LeftHand"), pull=1)
    key(other.pose.bones["LeftArm"], "rotation_quaternion", {60: (1, 0.1, 0, 0.1)})

    def assert_joined():
        hero, mate = bpy.data.objects["Hero"], bpy.data.objects["Friend"]
        for frames in (range(10, 31, 4), range(50, 71, 4)):
            grips = [
                world(hero, "RightHand", f).inverted() @ world(mate, "LeftHand") for f in frames
            ]
            assert_same(grips, [grips[0]] * len(grips), 0.001, 0.05)

    assert_joined()
    gh_ik_lock.unregister()
    try:
        save_and_reopen(tmp_path)
        assert_joined()
    finally:
        gh_ik_lock.register()
    for name in ("Hero", "Friend"):
        api.bake_all(bpy.data.objects[name])
        assert_joined()
    assert len(bpy.data.objects) == 2 and "cycle" not in "".join(capfd.readouterr())


def test_leads_that_are_retimed_to_overlap_are_reported():
    rig, other = fk_shot(), friend()
    api.hold(other, "LeftHand", 10, 30, attach_to=(rig, "RightHand"), pull=1)
    second = api.hold(rig, "RightHand", 50, 70, attach_to=(other, "LeftHand"), pull=1)
    api.release(other, "LeftHand", 60)
    assert any("do not overlap" in message for message in api.check(second))


def test_a_hand_rests_on_a_prop_and_later_carries_it(capfd):
    rig, other, prop = fk_shot(), friend(), cup()
    api.carry(prop, (rig, "RightHand"), 5, 40)
    api.hold(other, "LeftHand", 25, 35, attach_to=prop, pull=1)
    api.carry(prop, (other, "LeftHand"), 40, 70)
    assert_carried(prop, rig, "RightHand", 5, 40)
    assert_carried(prop, other, "LeftHand", 40, 70)
    assert_still(prop, 70, 90)
    assert "cycle" not in "".join(capfd.readouterr())


def test_a_carried_prop_goes_with_a_hand_that_is_pulled():
    rig, prop = fk_shot(), cup()
    api.carry(prop, (rig, "RightHand"), 10, 40)
    lock = api.hold(rig, "RightHand", 35, 45, pull=1)
    lock.empty.location = head(rig, "RightArm", 35) + Vector((0, -0.9, 0))
    assert_still(prop, 36, 60)


def test_what_cannot_be_carried_is_refused():
    rig, other, prop = fk_shot(), friend(), cup()
    api.hold(rig, "RightHand", 10, 30, attach_to=prop)
    before = file_state()
    for arguments, advice in (
        ((prop, (rig, "RightHand"), 20, 40), "dependency cycle"),
        ((rig, (rig, "LeftHand"), 20, 40), "dependency cycle"),
        ((prop, (other, "Paw"), 20, 40), "no bone"),
        ((prop, (other, "LeftHand"), 40, 20), "later frame"),
        (("Cup", (other, "LeftHand"), 20, 40), "not an object"),
    ):
        with pytest.raises(api.IKLockError, match=advice):
            api.carry(*arguments)
    assert file_state() == before


def test_one_character_carries_another():
    rig, other = fk_shot(), friend()
    api.lock(other, "LeftFoot", frame=2, length=5)
    api.carry(other, (rig, "RightHand"), 10, 30)
    assert_carried(other, rig, "RightHand", 10, 30)
    look = path(other)
    api.bake_all(other)
    assert_same(path(other), look)


def test_the_buttons_pick_it_up_hand_it_over_and_put_it_down():
    rig, prop = fk_shot(), cup()
    for frame, bone in ((10, "RightHand"), (30, "LeftHand")):
        select_bones(rig, bone)
        prop.select_set(True)
        go_to(frame)
        assert bpy.ops.gh_ik_lock.pick_up() == {"FINISHED"}
    go_to(50)
    assert bpy.ops.gh_ik_lock.put_down(prop="Cup") == {"FINISHED"}
    select_objects(prop)
    rows = snapshot.rows_of(choice.listed_rig(bpy.context)).values()
    assert [(x.title, x.start, x.end) for x in rows] == [
        ("RightHand", 10, 30),
        ("LeftHand", 30, 50),
    ]
    assert_carried(prop, rig, "LeftHand", 30, 50)
    look = path(prop)
    assert bpy.ops.gh_ik_lock.bake_all() == {"FINISHED"}
    assert_same(path(prop), look)


def test_one_list_has_a_character_with_its_props_and_edits_both():
    rig, prop = fk_shot(), cup()
    foot, carry = api.hold(rig, "LeftFoot", 20, 40), api.carry(prop, (rig, "RightHand"), 10, 30)
    for active in (prop, rig):
        select_objects(active)
        rows = snapshot.listed(active)
        assert [(key, row.rig) for key, row in rows.items()] == [(carry.key, prop), (foot.key, rig)]
    rows[carry.key].holder.gh_ik_lock_last = 35
    assert_carried(prop, rig, "RightHand", 10, 35)
    bpy.ops.gh_ik_lock.remove_lock(key=carry.key)
    assert not api.locks(prop) and list(snapshot.listed(rig)) == [foot.key]


def test_a_deleted_constraint_is_repaired_and_a_deleted_holder_is_reported():
    rig, prop = fk_shot(), cup()
    lock = api.carry(prop, (rig, "RightHand"), 10, 30)
    prop.constraints.remove(prop.constraints[1])
    select_objects(prop)
    assert bpy.ops.gh_ik_lock.repair_lock(key=lock.key) == {"FINISHED"}
    assert_carried(prop, rig, "RightHand", 10, 30)
    assert_still(prop, 30, 50)
    bpy.data.objects.remove(rig)
    bpy.context.view_layer.update()
    (row,) = snapshot.rows_of(prop).values()
    assert "was deleted" in row.problem


@pytest.mark.parametrize("ending", ["glb", "fbx"])
def test_an_export_has_it_carried(ending, tmp_path):
    rig, prop = fk_shot(), cup()
    api.carry(prop, (rig, "RightHand"), 10, 30)
    bpy.context.scene.frame_end = 50
    look, before = [m.translation for m in path(prop, (5, 20, 45))], file_state()
    file = str(tmp_path / f"shot.{ending}")
    if ending == "fbx":
        assert api.export_fbx(file) == []
    else:
        bpy.ops.export_scene.gltf(filepath=file, export_animation_mode="ACTIVE_ACTIONS")
    assert file_state() == before
    bpy.ops.wm.read_homefile(use_empty=True)
    if ending == "fbx":
        bpy.ops.import_scene.fbx(filepath=file, anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=file)
    assert not [each for each in bpy.data.objects if "Lock" in each.name or "GHIK" in each.name]
    back = [m.translation for m in path(bpy.data.objects["Cup"], (5, 20, 45))]
    assert np.allclose(back, look, atol=1e-4)


def test_a_duplicate_has_a_grip_of_its_own():
    rig, prop = fk_shot(), cup()
    api.carry(prop, (rig, "RightHand"), 10, 30)
    look, twin = path(prop), duplicate(prop)
    twin.location.z += 0.3
    assert_still(twin, 1, 10)
    assert_carried(twin, rig, "RightHand", 10, 30)
    assert_same(path(prop), look)


def test_baking_a_prop_that_two_hands_hold_leaves_the_character_as_it_is():
    rig, prop = fk_shot(), cup()
    api.carry(prop, (rig, "RightHand"), 10, 40)
    api.hold(rig, "LeftHand", 15, 35, attach_to=prop, pull=1).empty.location.x += 0.3
    with look_unchanged(rig, range(1, 50, 2)):
        api.bake_all(prop)


def test_a_prop_with_a_cycle_stays_put_until_the_scenes_end():
    rig, prop = fk_shot(), cup()
    key(prop, "rotation_euler", {1: (0, 0, 0), 6: (0, 0, 1), 11: (0, 0, 0)})
    curves_of(prop)["rotation_euler", 2].modifiers.new("CYCLES")
    bpy.context.scene.frame_end = 100
    lock = api.carry(prop, (rig, "RightHand"), 10, 40, stay=True)
    look = path(prop)
    assert any("stays put from frame 40 to 100" in note for note in api.bake(lock))
    assert_same(path(prop), look)


def test_a_hand_that_is_scaled_unevenly_puts_it_down_without_a_turn():
    rig, prop = fk_shot(), cup()
    rig.scale.x = 1.3
    api.carry(prop, (rig, "RightHand"), 10, 40)
    assert_still(prop, 40, 50)


def test_a_carry_that_a_later_one_cuts_short_is_reported():
    rig, prop = fk_shot(), cup()
    first = api.carry(prop, (rig, "RightHand"), 10, 40)
    api.carry(prop, (rig, "LeftHand"), 20, 30, stay=True)
    assert "Pick it up again" in api.check(first)[0]
    assert "Pick it up again" in props.put_down(prop, 25, stay=True).warnings[0]


def on_a_path(rig):
    curve = bpy.data.curves.new("Way", "CURVE")
    points = curve.splines.new("POLY").points
    points.add(1)
    points[1].co = 0, -1, 0, 1
    follow = rig.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_fixed_location = bpy.data.objects.new("Way", curve), True
    bpy.context.scene.collection.objects.link(follow.target)
    key(follow, "offset_factor", {1: 0.0, 80: 1.0})
    return points[1], "co", (0.5, -1, 0, 1)


def child_of(rig):
    constraint = rig.pose.bones["Hips"].constraints.new("CHILD_OF")
    constraint.target, constraint.set_inverse_pending = add_empty("Boat"), False
    return constraint, "inverse_matrix", Matrix.Translation((0, 0, -0.2))


def driven(rig):
    driver = rig.driver_add("location", 1).driver
    driver.expression = "frame*0.001"
    return driver, "expression", "frame*0.005"


def hinged(rig):
    key(rig.pose.bones["Spine"], "rotation_quaternion", {1: (1, 0.2, 0, 0)})
    return rig.data.bones["RightArm"], "use_inherit_rotation", False


@pytest.mark.parametrize("rigged", [on_a_path, child_of, driven, hinged])
def test_both_ends_follow_an_edit_of_the_rigging(rigged):
    rig, prop = fk_shot(), cup()
    edit, lying = rigged(rig), path(prop, [1])
    api.carry(prop, (rig, "RightHand"), 10, 40)
    before = path(prop, [60])[0]
    setattr(*edit)
    assert_same(path(prop, [10]), lying)
    assert_still(prop, 40, 50)
    assert not np.allclose(path(prop, [60])[0], before, atol=0.003)


def test_bake_all_takes_what_the_character_carries_and_unbake_brings_it_back():
    rig, prop = fk_shot(), cup()
    api.hold(rig, "LeftFoot", 10, 30)
    api.carry(prop, (rig, "RightHand"), 20, 60)
    look = path(prop)
    api.bake_all(rig, reversible=True)
    assert not api.locks(prop) and not prop.constraints
    assert_same(path(prop), look)
    assert {lock.rig for lock in api.unbake(rig)} == {rig, prop}
    assert_same(path(prop), look)
    assert not keys_of(prop)
