"""Automatic contacts share what plays them, and the body's correction is an offset on its keys."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender import scenes
from gh_ik_lock.locks import edit
from gh_ik_lock.ui.locks import snapshot
from gh_ik_lock.workflows.locks import repair

from .support.actions import switch
from .support.games import swaying_walk
from .support.poses import assert_same, difference, file_state, go_to, poses, save_and_reopen
from .support.rigs import add_empty, duplicate, key, select_objects
from .support.walks import first_rig, heads, scene_frames, walking, worst_slide
from .test_libraries import bring_into_a_new_file, either_way, local

MOVE = Matrix.Translation((3, 1, 0.5)) @ Matrix.Rotation(0.7, 4, "Z")


def cleaned(has_keys=False, **options):
    """The rig, a contact in mid-walk, and the frames that it holds."""
    rig, _ = walking(travel=1.3, cycles=2)
    if has_keys:
        key(rig, "scale", {1: (1, 1, 1), 60: (1, 1, 1)})
    api.auto_lock(rig, **{"path": "FEET"} | options)
    lock = [each for each in api.locks(rig) if each.bone == "Foot.L"][1]
    return rig, lock, range(round(lock.held[0]), round(lock.held[1]) + 1)


def look_of(rig):
    return poses(rig, scene_frames())


def others_held(rig, lock):
    spans = (x.held for x in api.locks(rig) if x.bone == lock.bone and x != lock)
    return [frame for first, last in spans for frame in range(round(first), round(last) + 1)]


@pytest.mark.parametrize("path", ["KEEP", "FEET"])
def test_the_hips_follow_their_key_over_planted_feet(path):
    rig, _, frames = cleaned(path=path)
    assert any(lock.bone == "Hips" for lock in api.locks(rig))
    frame, hips = frames[len(frames) // 2], rig.pose.bones["Hips"]
    wanted = heads(rig, ["Hips", "Foot.L", "Toe.L"], [frame])
    wanted[0, 0, 2] -= 0.4
    go_to(frame)
    hips.location += hips.bone.matrix_local.to_3x3().inverted() @ Vector((0, 0, -0.4))
    hips.keyframe_insert("location")
    assert np.abs(heads(rig, ["Hips", "Foot.L", "Toe.L"], [frame]) - wanted).max() < 1e-4
    look = look_of(rig)
    api.bake(api.locks(rig))
    assert_same(look_of(rig), look)


@pytest.mark.parametrize("how", ["object", "without the extension", "keyed", "parent"])
def test_the_figure_goes_whole(how):
    rig, walk = walking(travel=1.3, cycles=2)
    moved = rig
    if how == "keyed":
        key(rig, "location", {1: (0, 0, 0), 60: (0, 0, 0)})
    elif how == "parent":
        key(rig, "location", {1: (0, 0, 0), 60: (0, 0.1, 0)})
        moved = rig.parent = add_empty("Stage")
    api.auto_lock(rig, path="FEET")
    look, contacts = look_of(rig), api.locks(rig)
    places = np.array([lock.empty.matrix_world for lock in contacts])
    if how == "without the extension":
        gh_ik_lock.unregister()
    try:
        if how == "keyed":
            rig.delta_location, rig.delta_rotation_euler = MOVE.translation, MOVE.to_euler()
        else:
            moved.matrix_world = MOVE
        assert_same(look_of(rig), np.array(MOVE) @ look)
    finally:
        gh_ik_lock.register()
    assert_same(np.array([lock.empty.matrix_world for lock in contacts]), np.array(MOVE) @ places)
    assert not set(contacts) & set(api.auto_lock(rig, path="FEET").locks + tuple(api.locks(rig)))
    assert worst_slide(rig, walk) < 1e-3


@pytest.mark.parametrize("how", ["keys", "unkeyed channel", "delta", "travel", "parent's keys"])
def test_it_goes_whole_where_the_object_has_keys(how):
    rig, walk = walking(travel=1.3, cycles=2)
    keyed, move = rig, Matrix.Translation(MOVE.translation)
    if how == "parent's keys":
        keyed = rig.parent = add_empty("Stage")
    key(keyed, "location", {1: (0, 0, 0), 60: (0, 0.1 * (how == "travel"), 0)})
    api.auto_lock(rig, path="FEET")
    look, contacts = look_of(rig), api.locks(rig)
    places = np.array([lock.empty.matrix_world for lock in contacts])
    assert all(lock.is_offset or not lock.empty.parent for lock in contacts)
    if how == "unkeyed channel":
        rig.rotation_euler.z, move = 0.7, Matrix.Rotation(0.7, 4, "Z")
    elif how in ("delta", "travel"):
        rig.delta_location = move.translation
    else:
        for frame in (1, 60):
            key(keyed, "location", {frame: move.translation})
            go_to(frame)
    assert_same(look_of(rig), np.array(move) @ look)
    assert_same(np.array([lock.empty.matrix_world for lock in contacts]), np.array(move) @ places)
    api.bake(contacts, reversible=True)
    rig.delta_location.x += 1
    look = look_of(rig)
    api.unbake(rig)
    assert_same(look_of(rig), look)
    assert not set(contacts) & set(api.auto_lock(rig, path="FEET").locks + tuple(api.locks(rig)))
    assert worst_slide(rig, walk) < 1e-3


def test_applying_the_transform_is_no_edit():
    rig, _, _ = cleaned()
    rig.matrix_world = MOVE
    look, before = look_of(rig), api.locks(rig)
    select_objects(rig)
    bpy.ops.object.transform_apply()
    assert_same(look_of(rig), look)
    api.auto_lock(rig, path="FEET")
    assert not set(before) & set(api.locks(rig))


def test_each_has_its_empty_and_its_strip_and_nothing_else_grows():
    counts = []
    for cycles in (2, 4):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        rig, _ = walking(travel=1.1, cycles=cycles)
        locks = api.auto_lock(rig, ["Foot.L"]).locks
        for lock in locks:
            name = f"Foot.L_Lock_{round(lock.start):04d}"
            assert lock.empty.name == rig.animation_data.nla_tracks[name].strips[0].name == name
            assert lock.empty.animation_data is None
        counts.append((len(bpy.data.actions), len(bpy.data.objects) - len(locks)))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("how", ["mute", "mute track", "delete", "remove", "weight", "empty"])
def test_one_is_switched_off_alone(how):
    rig, lock, frames = cleaned(max_hip_drop=0, path="KEEP")
    rest, placed = others_held(rig, lock), lock.strips[0]
    held = poses(rig, rest)
    with edit.silenced(api.locks(rig)):
        free = poses(rig, frames, ["Foot.L"])
    assert difference(poses(rig, frames, ["Foot.L"]), free)[0] > 0.02
    if how == "mute":
        placed.strip.mute = True
    elif how == "mute track":
        placed.track.mute = True
    elif how == "delete":
        rig.animation_data.nla_tracks.remove(placed.track)
    elif how == "remove":
        api.remove([lock])
    elif how == "weight":
        select_objects(rig)
        snapshot.rows_of(rig)[lock.key].holder.gh_ik_lock_weight = 0
    else:
        bpy.data.objects.remove(lock.empty)
    assert_same(poses(rig, frames, ["Foot.L"]), free)
    assert_same(poses(rig, rest), held)
    api.remove_all(rig)
    assert len(bpy.data.objects) == len(bpy.data.actions) == 1
    assert not rig.animation_data.nla_tracks and not any(x.constraints for x in rig.pose.bones)


def test_a_move_shows_at_the_next_update_and_is_saved(tmp_path):
    rig, lock, frames = cleaned()
    wanted = heads(rig, ["Foot.L"], [frames[3]])[0, 0] + (0.05, 0, 0)
    go_to(frames[3])
    lock.empty.location.x += 0.05
    bpy.context.view_layer.update()
    assert np.abs(np.array(rig.pose.bones["Foot.L"].head) - wanted).max() < 1e-4
    look = look_of(rig)
    gh_ik_lock.unregister()
    try:
        save_and_reopen(tmp_path)
        assert_same(look_of(first_rig()), look)
    finally:
        gh_ik_lock.register()


def test_the_foot_keeps_up_with_a_drag(monkeypatch):
    rig, lock, frames = cleaned()
    go_to(frames[3])
    before = rig.pose.bones["Foot.L"].head.copy()
    monkeypatch.setattr(scenes, "running_operators", lambda: ["TRANSFORM_OT_translate"])
    for step in (1, 2):
        lock.empty.location.x += 0.02
        bpy.context.view_layer.update()
        assert rig.pose.bones["Foot.L"].head.x - before.x == pytest.approx(0.02 * step, abs=1e-4)


def test_a_strip_is_found_when_it_is_renamed_or_retimed():
    rig, lock, frames = cleaned()
    look, strip = poses(rig, frames[:4]), lock.strips[0].strip
    strip.name = lock.empty.name = "Step"
    strip.frame_end_ui -= 5
    assert [x.end for x in api.locks(rig) if x == lock] == [strip.frame_end]
    assert_same(poses(rig, frames[:4]), look)
    look = look_of(rig)
    api.bake(api.locks(rig))
    assert_same(look_of(rig), look)


def test_strips_are_found_when_their_tracks_are_renamed_too():
    rig, lock, _ = cleaned()
    look, before = look_of(rig), {x: x.spans for x in api.locks(rig)}
    for number, each in enumerate(before):
        each.strips[0].strip.name, each.strips[0].track.name = f"Step {number}", "Steps"
    assert_same(look_of(rig), look)
    assert {x: x.spans for x in api.locks(rig) if x.empty} == before
    lock.strips[0].strip.frame_start_ui += 100
    assert [x.empty for x in api.locks(rig) if x.start > 100] == [lock.empty]
    lock.strips[0].strip.frame_start_ui -= 100
    api.bake(api.locks(rig))
    assert_same(look_of(rig), look)


@pytest.mark.parametrize("bone", ["Foot.L", "Hips"])
@pytest.mark.parametrize("is_moved", [False, True])
def test_one_bakes_and_unbakes_alone(bone, is_moved):
    rig, lock, _ = cleaned()
    lock = lock if bone == lock.bone else next(x for x in api.locks(rig) if x.bone == bone)
    lock.empty.location.x += 0.03 * is_moved
    look, before = look_of(rig), api.locks(rig)
    api.bake([lock], reversible=True)
    assert set(api.locks(rig)) == set(before) - {lock}
    assert_same(look_of(rig), look)
    assert api.unbake(rig) == [lock]
    assert_same(look_of(rig), look)


def test_all_come_back_from_a_bake_with_their_edits():
    rig, lock, _ = cleaned()
    select_objects(rig)
    snapshot.rows_of(rig)[lock.key].holder.gh_ik_lock_weight = 0.5
    look, before, actions = look_of(rig), api.locks(rig), len(bpy.data.actions)
    api.bake(before, reversible=True)
    assert_same(look_of(rig), look)
    assert set(api.unbake(rig)) == set(before) and len(bpy.data.actions) == actions
    assert_same(look_of(rig), look)


def test_those_of_a_copy_come_back_when_the_original_was_deleted():
    rig, _, _ = cleaned()
    look, original = look_of(rig), rig.animation_data.action
    original.use_fake_user = True
    switch(rig, original.copy().name)
    everyone = api.locks(rig, all_actions=True)
    first = min(everyone, key=lambda lock: lock.track_number).action
    (other,) = {lock.action for lock in everyone} - {first}
    api.bake(everyone, reversible=True)
    switch(rig, other.name)
    bpy.data.actions.remove(first)
    assert len(api.unbake(rig)) == len(everyone) // 2
    assert_same(look_of(rig), look)


def test_they_follow_renames():
    rig, lock, frames = cleaned()
    look = look_of(rig)
    rig.name, rig.data.bones["Foot.L"].name, rig.data.bones["Hips"].name = "Hero", "Paw.L", "Pelvis"
    assert_same(look_of(rig), look)
    before = heads(rig, ["Paw.L"], frames[:4])
    lock.empty.location.x += 0.05
    assert np.abs(heads(rig, ["Paw.L"], frames[:4]) - before - (0.05, 0, 0)).max() < 1e-4


@pytest.mark.parametrize("part", ["strip", "constraint"])
@pytest.mark.parametrize("bone", ["Foot.L", "Hips"])
def test_repair_brings_a_lost_part_back(part, bone):
    rig, lock, _ = cleaned(path="KEEP")
    lock = lock if bone == lock.bone else next(x for x in api.locks(rig) if x.bone == bone)
    look, count = look_of(rig), len(api.locks(rig))
    if part == "strip":
        rig.animation_data.nla_tracks.remove(lock.strips[0].track)
    elif lock.record.rotation:
        rig.pose.bones[bone].constraints.remove(lock.constraint("COPY_ROTATION"))
    else:
        lock.strips[0].track.strips.remove(lock.strips[0].strip)
    assert difference(look_of(rig), look)[0] > 1e-3
    repair.repair(lock)
    assert len(api.locks(rig)) == count
    assert_same(look_of(rig), look)


def test_one_pulls_the_body_on_top_of_its_offset():
    rig, lock, frames = cleaned()
    wanted = heads(rig, ["Foot.L"], frames[4:8]) + np.array((0.45, 0, 0))
    lock.empty.location.x += 0.45
    assert "out of reach" in " ".join(api.check([lock]))
    api.set_pull([lock], 1.0)
    assert np.abs(heads(rig, ["Foot.L"], frames[4:8]) - wanted).max() < 1e-3
    with pytest.raises(api.IKLockError, match="only adds"):
        api.set_pull([x for x in api.locks(rig) if x.bone == "Hips"], 1.0)
    look = look_of(rig)
    api.bake(api.locks(rig))
    assert_same(look_of(rig), look)


def test_a_lock_made_by_hand_wins_over_the_contacts():
    rig, _, frames = cleaned()
    own = api.hold(rig, "Foot.L", frames[4], frames[6], blend_in=2, blend_out=2)
    own.empty.location.z += 0.1
    assert np.abs(heads(rig, ["Foot.L"], frames[4:7]) - own.empty.location[:]).max() < 1e-4
    look = look_of(rig)
    api.bake(api.locks(rig))
    assert_same(look_of(rig), look)


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_copy_of_the_action_and_a_duplicate_have_their_own(has_keys):
    rig, _, frames = cleaned(has_keys)
    look, action = look_of(rig), rig.animation_data.action
    action.use_fake_user = True
    switch(rig, action.copy().name)
    assert_same(look_of(rig), look)
    twin = duplicate(rig)
    twin.location.x += 2
    for each in (rig, twin):
        before = poses(each, frames)
        [x for x in api.locks(each) if x.bone == "Foot.L"][1].empty.location.x += 0.05
        assert difference(poses(each, frames), before)[0] == pytest.approx(0.05, abs=1e-3)
    assert_same(look_of(twin), np.array(Matrix.Translation((2, 0, 0))) @ look_of(rig))
    switch(rig, action.name)
    assert_same(look_of(rig), look)


@either_way
@pytest.mark.parametrize("has_keys", [False, True])
def test_they_come_along_into_another_file(is_linked, has_keys, tmp_path):
    rig, _, _ = cleaned(has_keys)
    name, frames, count = rig.name, scene_frames(), len(api.locks(rig))
    look = np.array(MOVE) @ look_of(rig)
    bring_into_a_new_file(tmp_path, is_linked)
    local(name).matrix_world = MOVE
    assert_same(poses(local(name), frames), look)
    save_and_reopen(tmp_path)
    assert len(api.locks(local(name))) == count
    assert_same(poses(local(name), frames), look)


def test_an_offset_turns_with_the_motion_when_root_motion_is_removed():
    rig, walk = swaying_walk(1.0, cycles=2, travel=1.3)
    assert any(lock.is_offset for lock in api.auto_lock(rig, path="FEET").locks)

    def against_hips():
        matrices = poses(rig, walk.frames, ["Hips", "Foot.L", "Foot.R"])
        return np.linalg.inv(matrices[:, :1]) @ matrices

    look = against_hips()
    api.remove_root_motion(rig)
    assert_same(against_hips(), look, 3e-4, 0.1)


@pytest.mark.parametrize("frame", [1, 8])
def test_a_run_that_fails_leaves_the_earlier_contacts(monkeypatch, frame):
    rig, _, _ = cleaned()
    bpy.context.scene.frame_set(frame)
    before, look = file_state(), look_of(rig)
    monkeypatch.setattr("gh_ik_lock.workflows.cleanup.run.measure", None)
    with pytest.raises(TypeError):
        api.auto_lock(rig)
    assert file_state() == before
    assert_same(look_of(rig), look)
