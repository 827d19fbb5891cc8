"""A reversible bake can be taken back."""

import bpy
import pytest

from gh_ik_lock import api

from .support.actions import add_sway, switch
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    keys_of,
    look_unchanged,
    poses,
    save_and_reopen,
)
from .support.rigs import add_empty, control_rig, duplicate, key, push_down, select_bones
from .support.shots import fk_shot
from .support.walks import walking

FRAMES = range(1, 80, 2)


def state():
    """But for the helpers, which are built anew."""
    found = file_state()
    found["objects"] = {k: v for k, v in found["objects"].items() if not k.startswith(".GHIK")}
    return found


def a_hold():
    rig = fk_shot()
    api.hold(rig, "RightHand", 20, 60).empty.location.z += 0.03
    return rig


def stacked_and_attached():
    rig, prop = fk_shot(), add_empty("Prop")
    key(prop, "location", {1: (0, 0, 0), 60: (0.03, 0, 0.05)})
    api.hold(rig, "RightHand", 10, 40, attach_to=prop)
    second = api.lock(rig, "RightHand", frame=30, length=30, weight=0.6)
    key(second.empty, "delta_location", {30: (0, 0, 0), 60: (0, 0, 0.05)})
    api.hold(rig, "LeftFoot", 50, 110)
    return rig


def anchored():
    rig, anchor = fk_shot(), api.create_anchor("RIGHT_HAND")
    anchor.empty.location, anchor.weight, anchor.aim_offset = (-0.4, -0.25, 1.3), 0.75, 0.3
    anchor.activate(rig, frame=25)
    anchor.deactivate(frame=38)
    return rig


def under_strips():
    rig = fk_shot()
    push_down(rig).scale = 1.2
    api.hold(rig, "RightHand", 20, 40)
    api.hold(rig, "LeftFoot", 30, 50)
    return rig


def cyclic():
    rig = fk_shot()
    for curve in curves_of(rig).values():
        curve.modifiers.new("CYCLES").cycles_after = 2
    api.hold(rig, "RightHand", 20, 40)
    return rig


def without_an_action():
    rig = control_rig()
    action, rig.animation_data.action = rig.animation_data.action, None
    bpy.data.actions.remove(action)
    api.hold(rig, "Hand", 20, 40).empty.location.x -= 0.1
    return rig


def automatic():
    rig, _ = walking()
    api.auto_lock(rig)
    return rig


@pytest.mark.parametrize(
    ("scene", "keys"),
    [
        *((each, "FEW") for each in (a_hold, stacked_and_attached, anchored, under_strips)),
        *((x, "EVERY_FRAME") for x in (a_hold, cyclic, without_an_action, automatic)),
    ],
)
def test_after_saving_and_reopening_the_file_is_as_before_the_bake(scene, keys, tmp_path):
    rig = scene()
    look, before, name = poses(rig, FRAMES), state(), rig.name
    names = [lock.name for lock in api.locks(rig)]
    api.bake(api.locks(rig), keys=keys, reversible=True)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects[name]
    assert not api.locks(rig)
    assert sorted(lock.name for lock in api.unbake(rig)) == sorted(names)
    assert_same(poses(rig, FRAMES), look, 1e-6)
    assert state() == before
    assert_bake_is_exact(api.locks(rig))
    assert not [each for each in bpy.data.objects if each.name.startswith(".")]


def test_bakes_come_back_latest_first_each_to_its_place_among_live_locks():
    rig = fk_shot()
    for number, first in enumerate((10, 20, 30)):
        api.hold(rig, "RightHand", first, first + 20).empty.location.z += 0.02 * number
    look, before = poses(rig, FRAMES), state()
    for _ in range(2):
        api.bake(api.locks(rig)[0], reversible=True)
    assert [api.unbake(rig)[0].start for _ in range(2)] == [17, 7]
    assert_same(poses(rig, FRAMES), look, 1e-6)
    assert state() == before
    with pytest.raises(api.IKLockError, match="Reversible"):
        api.unbake(rig)


def test_it_follows_renames_and_works_while_another_action_plays():
    rig = a_hold()
    look = poses(rig, FRAMES)
    api.bake(api.locks(rig), reversible=True)
    rig.name, rig.animation_data.action.name = "Star", "Take 2"
    rig.data.bones["RightHand"].name, rig.data.bones["RightArm"].name = 'Hand "R"', "Arm.R"
    add_sway(rig, "Other", (0, 0.05, 0))
    with look_unchanged(rig, FRAMES):
        (lock,) = api.unbake(rig)
    assert (lock.bone, lock.action.name) == ('Hand "R"', "Take 2")
    switch(rig, "Take 2")
    assert_same(poses(rig, FRAMES), look, 1e-6)


def nudge(rig, frame):
    curve = curves_of(rig)['pose.bones["RightArm"].rotation_quaternion', 1]
    next(k for k in curve.keyframe_points if k.co.x == frame).co_ui.y += 0.05
    curve.update()


@pytest.mark.parametrize("keys", ["FEW", "EVERY_FRAME"])
def test_edits_to_the_baked_keys_are_named_and_never_lost(keys):
    rig = a_hold()
    old = keys_of(rig)
    api.bake(api.locks(rig), keys=keys, reversible=True)
    nudge(rig, 63)
    before, edited = file_state(), poses(rig, FRAMES)
    with pytest.raises(api.IKLockError, match="edited since: the rotation of 'RightArm'"):
        api.unbake(rig)
    assert file_state() == before
    api.unbake(rig, keep_edits=True)
    assert keys_of(rig) == old
    switch(rig, "HeroAction_Edited")
    assert_same(poses(rig, FRAMES), edited, 1e-6)


def test_edits_elsewhere_stay():
    rig, twin = a_hold(), a_hold()
    api.bake(api.locks(rig), keys="FEW", reversible=True)
    for each in (rig, twin):
        nudge(each, 100)
        key(each.pose.bones["Head"], "scale", {30: (1, 1, 1), 40: (1.1, 1, 1)})
    api.unbake(rig)
    assert_same(poses(rig, range(1, 101, 3)), poses(twin, range(1, 101, 3)), 1e-6)


def test_a_duplicate_keeps_the_baked_keys():
    rig = a_hold()
    api.bake(api.locks(rig), reversible=True)
    copy = duplicate(rig)
    with look_unchanged(copy, FRAMES), look_unchanged(rig, FRAMES):
        api.unbake(rig)
    assert not api.locks(copy)


@pytest.mark.parametrize("how", ["discard", "delete the rig"])
def test_the_stored_copy_can_go(how):
    rig = a_hold()
    api.bake(api.locks(rig), reversible=True)
    if how == "discard":
        select_bones(rig, "RightHand")
        with look_unchanged(rig, FRAMES):
            bpy.ops.gh_ik_lock.discard_unbake()
    else:
        bpy.data.objects.remove(rig)
        api.hold(control_rig(), "Hand", 5, 9)
    assert not [each for each in bpy.data.objects if each.name.startswith(".")]


@pytest.mark.parametrize("ending", ["glb", "fbx"])
def test_the_stored_copy_reaches_no_export(ending, tmp_path):
    rig, path = stacked_and_attached(), tmp_path / f"shot.{ending}"
    api.bake(api.locks(rig), reversible=True)
    assert sorted(bpy.data.actions.keys()) == ["HeroAction", "PropAction"]
    export = bpy.ops.export_scene.gltf if ending == "glb" else bpy.ops.export_scene.fbx
    export(filepath=str(path))
    assert not any(word in path.read_bytes() for word in (b"GHIK", b"_Lock_", b"gh_ik_lock"))


def test_unbake_is_one_undo_step():
    rig = a_hold()
    select_bones(rig, "RightHand")
    bpy.ops.gh_ik_lock.bake_bones(reversible=True)
    before = file_state()
    bpy.ops.ed.undo_push()
    bpy.ops.gh_ik_lock.unbake("EXEC_DEFAULT", True)
    assert api.locks(rig)
    bpy.ops.ed.undo()
    assert file_state() == before


@pytest.mark.parametrize("keys", ["FEW", "EVERY_FRAME"])
@pytest.mark.parametrize("original_is_deleted", [False, True])
def test_an_assigned_copy_comes_back_and_the_backup_stays_baked(keys, original_is_deleted):
    rig = a_hold()
    look, old, backup = poses(rig, FRAMES), keys_of(rig), rig.animation_data.action
    api.bake(api.locks(rig), keys=keys, reversible=True)
    baked, backup.use_fake_user = file_state()["actions"][backup.name], True
    copy = rig.animation_data.action = backup.copy()
    if original_is_deleted:
        bpy.data.actions.remove(backup)
    (lock,) = api.unbake(rig)
    assert lock.action == copy and api.locks(rig, all_actions=True) == [lock]
    assert keys_of(rig) == old
    assert_same(poses(rig, FRAMES), look, 1e-6)
    assert original_is_deleted or file_state()["actions"][backup.name] == baked


def test_a_copy_from_before_the_bake_is_left_alone():
    rig = fk_shot()
    original, spare = rig.animation_data.action, rig.animation_data.action.copy()
    api.bake([api.hold(rig, "RightHand", 20, 60)], reversible=True)
    rig.animation_data.action = spare
    with look_unchanged(rig, FRAMES):
        assert api.unbake(rig)[0].action == original


@pytest.mark.parametrize("together", [False, True])
def test_a_deleted_clip_does_not_block_the_others(together):
    rig = a_hold()
    look, first = poses(rig, FRAMES), rig.animation_data.action
    if not together:
        api.bake_all(rig, reversible=True)
    second = add_sway(rig, "Other", (0, 0.05, 0))
    api.hold(rig, "LeftFoot", 10, 30)
    api.bake_all(rig, reversible=True)
    switch(rig, first.name)
    bpy.data.actions.remove(second)
    assert [lock.bone for lock in api.unbake(rig)] == ["RightHand"]
    assert_same(poses(rig, FRAMES), look, 1e-6)
    assert not [each for each in bpy.data.objects if each.name.startswith(".GHIK bake")]


@pytest.mark.parametrize("scene", [a_hold, automatic, under_strips])
@pytest.mark.parametrize("by_a_parent", [False, True])
def test_the_locks_come_back_where_the_rig_now_stands(scene, by_a_parent, caplog):
    rig = moved = scene()
    if by_a_parent:
        moved = rig.parent = add_empty("Placer")
    api.bake_all(rig, reversible=True)
    moved.location, moved.rotation_euler.z = (3, 1, 0.5), 1.0
    caplog.clear()
    with look_unchanged(rig, FRAMES):
        api.unbake(rig)
    assert not caplog.messages


def test_the_pose_stays_when_what_a_lock_was_attached_to_is_deleted(caplog):
    rig = stacked_and_attached()
    api.bake_all(rig, reversible=True)
    bpy.data.objects.remove(bpy.data.objects["Prop"])
    with look_unchanged(rig, FRAMES):
        api.unbake(rig)
    assert "'Prop' was deleted" in caplog.text
    assert_bake_is_exact(api.locks(rig))


def test_the_pose_stays_when_an_anchor_is_deleted():
    rig = anchored()
    api.bake_all(rig, reversible=True)
    bpy.data.objects.remove(api.anchors()[0].empty)
    with look_unchanged(rig, FRAMES):
        api.unbake(rig)


def test_the_user_is_told_when_the_pose_moves(caplog):
    rig = stacked_and_attached()
    api.bake_all(rig, reversible=True)
    bpy.data.objects["Prop"].delta_location.z = 0.1
    api.unbake(rig)
    assert "'RightHand' is now 10.00 cm from its baked place" in caplog.text
