"""A lock belongs to its action: it applies, is baked and is copied with that action alone."""

import bpy
import numpy as np
import pytest

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.blender.versions import HAS_SLOTS
from gh_ik_lock.ui.locks import snapshot

from .support.actions import add_sway, frames_of, look_of, press_push_down, switch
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
from .support.rigs import duplicate, humanoid, key, push_down, select_bones
from .support.walks import walking
from .test_bake import overridden

ops = bpy.ops.gh_ik_lock
FRAMES = range(1, 61, 2)


@pytest.fixture
def rig():
    rig = humanoid()
    rig.animation_data.action.name = "Walk"
    add_sway(rig, "Kick", (-0.04, 0.05, -0.06))
    switch(rig, "Walk")
    return rig


def keys(action):
    return file_state()["actions"][action]


def lock_foot_and_hips(rig):
    locks = [api.lock(rig, "LeftFoot", frame=10, length=25), api.lock(rig, "Hips", frame=40)]
    locks[0].empty.location.z += 0.04
    return locks


def test_a_lock_applies_to_its_own_action_alone(rig):
    kick = look_of(rig, "Kick")
    switch(rig, "Walk")
    locks = lock_foot_and_hips(rig)
    walk = look_of(rig, "Walk")
    assert {lock.action.name for lock in locks} == {"Walk"}
    assert_same(look_of(rig, "Kick"), kick, 1e-6)
    assert api.locks(rig) == [] and api.locks(rig, all_actions=True) == locks
    assert not snapshot.rows_of(rig) and snapshot.elsewhere(rig) == {"Walk": 2}
    assert not any(lock.empty.visible_get() for lock in locks)
    assert_same(look_of(rig, "Walk"), walk, 1e-6)
    assert api.locks(rig) == locks and all(lock.empty.visible_get() for lock in locks)


def test_the_pose_is_right_by_the_next_update(rig):
    go_to(20)
    switch(rig, "Kick")
    free = world(rig, "LeftFoot")
    switch(rig, "Walk")
    lock = lock_foot_and_hips(rig)[0]
    for action, expected in (("Kick", free.translation), ("Walk", lock.empty.location)):
        switch(rig, action)
        bpy.context.view_layer.update()
        assert (rig.pose.bones["LeftFoot"].head - expected).length < 1e-5


def test_a_muted_lock_stays_muted_and_a_renamed_action_keeps_its_locks(rig):
    foot, hips = lock_foot_and_hips(rig)
    foot.strips[0].track.mute = True
    walk = look_of(rig, "Walk")
    look_of(rig, "Kick")
    bpy.data.actions["Walk"].name = "Stroll"
    assert_same(look_of(rig, "Stroll"), walk, 1e-6)
    assert foot.strips[0].track.mute and not hips.strips[0].muted


def test_what_is_saved_straight_after_a_switch_plays_without_the_extension(rig, tmp_path):
    kick = look_of(rig, "Kick")
    switch(rig, "Walk")
    lock_foot_and_hips(rig)
    switch(rig, "Kick")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    gh_ik_lock.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
        assert_same(poses(bpy.data.objects["Hero"], frames_of("Kick")), kick, 1e-6)
    finally:
        gh_ik_lock.register()


def test_an_action_with_locks_is_saved_though_nothing_plays_it(rig, tmp_path):
    lock_foot_and_hips(rig)
    walk = look_of(rig, "Walk")
    bpy.data.actions["Walk"].use_fake_user = False
    switch(rig, "Kick")
    save_and_reopen(tmp_path)
    assert_same(look_of(bpy.data.objects["Hero"], "Walk"), walk, 1e-6)


def test_a_lock_is_baked_into_its_action_whichever_is_assigned(rig):
    locks = lock_foot_and_hips(rig)
    walk = look_of(rig, "Walk")
    switch(rig, "Kick")
    own = api.lock(rig, "LeftFoot", frame=15)
    before = keys("Kick")
    go_to(22)
    with look_unchanged(rig, FRAMES):
        assert api.check(locks) == []
        api.bake(locks)
    assert rig.animation_data.action.name == "Kick" and keys("Kick") == before
    assert api.locks(rig, all_actions=True) == [own]
    assert_same(look_of(rig, "Walk"), walk)
    assert list(bpy.data.actions["Walk"].keys()) == []


def test_a_refusal_in_one_clip_leaves_every_clip_as_it_was(rig):
    lock_foot_and_hips(rig)
    switch(rig, "Kick")
    api.lock(rig, "Hips", frame=10)
    rig.pose.bones["Hips"].driver_add("location", 0).driver.expression = "0"
    api.locks(rig)[0].empty.location.x += 0.1
    before = file_state()
    with look_unchanged(rig, FRAMES), pytest.raises(api.IKLockError, match="driver"):
        api.bake_all(rig)
    assert file_state() == before


def test_the_buttons_can_keep_to_the_current_clip(rig):
    walks = lock_foot_and_hips(rig)
    switch(rig, "Kick")
    select_bones(rig, "LeftFoot")
    for finish in (ops.bake_all, ops.remove_all):
        ops.lock()
        finish(all_actions=False)
        assert api.locks(rig, all_actions=True) == walks
    ops.remove_all()
    assert not rig.animation_data.nla_tracks and list(bpy.data.objects) == [rig]


def test_the_locks_of_a_deleted_action_go_with_it(rig):
    kick = look_of(rig, "Kick")
    switch(rig, "Walk")
    lock_foot_and_hips(rig)
    bpy.data.actions.remove(bpy.data.actions["Walk"])
    assert_same(look_of(rig, "Kick"), kick, 1e-6)
    assert api.locks(rig, all_actions=True) == [] and list(bpy.data.objects) == [rig]


@pytest.mark.skipif(not HAS_SLOTS, reason="slots came with Blender 4.4")
def test_a_lock_keeps_to_its_slot(rig):
    data = rig.animation_data
    lock, first = api.lock(rig, "LeftFoot", frame=10), data.action_slot
    data.action_slot = data.action.slots.new("OBJECT", "Other")
    assert api.locks(rig) == []
    first.name_display, data.action_slot = "Renamed", first
    assert api.locks(rig) == [lock]
    data.action_slot = data.action.slots[1]
    data.action.slots.remove(first)
    assert api.locks(rig) == []


@pytest.mark.parametrize("how", ["old handles", "api.locks", "bake_all", "bake_lock"])
@pytest.mark.parametrize("update_between", [False, True])
def test_a_copy_takes_its_locks_along_and_the_original_is_untouched(rig, how, update_between):
    locks = lock_foot_and_hips(rig)
    walk, before = look_of(rig, "Walk"), keys("Walk")
    select_bones(rig)
    copy = bpy.data.actions["Walk"].copy()
    if update_between:
        go_to(3)
    rig.animation_data.action = copy
    if how == "bake_all":
        ops.bake_all()
    elif how == "bake_lock":
        for lock in locks:
            ops.bake_lock(key=lock.key)
    else:
        api.bake(locks if how == "old handles" else api.locks(rig))
    assert api.locks(rig) == [] and keys(copy.name) != before and keys("Walk") == before
    assert_same(poses(rig, frames_of("Walk")), walk)
    assert_same(look_of(rig, "Walk"), walk, 1e-6)
    assert [lock.bone for lock in api.locks(rig)] == [lock.bone for lock in locks]


def test_a_script_goes_on_editing_the_locks_that_a_copy_took_along(rig):
    lock = lock_foot_and_hips(rig)[0]
    walk, before = look_of(rig, "Walk"), keys("Walk")
    rig.animation_data.action = bpy.data.actions["Walk"].copy()
    go_to(20)
    lock.empty.location.z += 0.05
    assert (head(rig, "LeftFoot", 20) - lock.empty.location).length < 1e-5
    for _ in range(2):
        api.lock(rig, "RightFoot", frame=5)
        api.bake_all(rig)
    assert keys("Walk") == before
    assert_same(look_of(rig, "Walk"), walk, 1e-6)


def test_a_copy_keeps_the_locks_of_an_original_that_is_deleted(rig):
    locks = lock_foot_and_hips(rig)
    with look_unchanged(rig, FRAMES):
        rig.animation_data.action = bpy.data.actions["Walk"].copy()
        bpy.data.actions.remove(bpy.data.actions["Walk"])
        api.bake(locks)


def test_a_bake_leaves_an_action_alone_in_which_another_rig_has_locks(rig):
    lock_foot_and_hips(rig)
    walk = look_of(rig, "Walk")
    look_of(rig, "Kick")
    api.bake_all(duplicate(rig))
    assert_same(look_of(rig, "Walk"), walk, 1e-6)


def test_a_clip_is_baked_as_it_was_last_seen_whatever_other_clips_have_left_behind(rig):
    add_sway(rig, "Lean", (0, 0, -0.02))
    key(rig.pose.bones["Hips"], "rotation_quaternion", {1: (1, 0.1, 0, 0)})
    switch(rig, "Walk")
    lock_foot_and_hips(rig)
    walk = look_of(rig, "Walk")
    look_of(rig, "Lean")
    rig.animation_data.action = bpy.data.actions["Kick"]
    go_to(1)
    key(rig, "location", {1: (0.1, 0.1, 0)})
    api.bake_all(rig)
    assert tuple(rig.location) == pytest.approx((0.1, 0.1, 0))
    rig.location = (0, 0, 0)
    assert_same(look_of(rig, "Walk"), walk)


def test_blenders_own_fbx_exporter_leaves_the_locks_as_they_were(rig, tmp_path):
    lock_foot_and_hips(rig)
    before = file_state()
    with look_unchanged(rig, FRAMES):
        bpy.ops.export_scene.fbx(filepath=str(tmp_path / "own.fbx"))
    assert file_state() == before


def test_an_anchors_settings_and_handovers_reach_a_clip_that_is_not_playing(rig):
    other, anchor = humanoid("Other"), api.create_anchor("RIGHT_HAND")
    anchor.empty.location = (-0.4, -0.25, 1.3)
    anchor.activate(other, frame=5)
    anchor.activate(rig, frame=25)
    with look_unchanged(other, FRAMES):
        look_of(rig, "Kick")
    anchor.blend_in_time = 1.0
    with look_unchanged(other, FRAMES):
        api.bake_all(rig)
    switch(rig, "Walk")
    gaps = [(head(rig, "RightHand", frame) - anchor.empty.location).length for frame in (37, 49)]
    assert gaps[0] > 0.05 and gaps[1] < 1e-4


def test_locks_in_the_part_that_a_strip_leaves_out_do_not_play(rig):
    free = poses(rig, [38])
    lock_foot_and_hips(rig)
    strip = press_push_down(rig)
    strip.action_frame_start, strip.action_frame_end = 36, 38
    strip.frame_start_ui = 36
    assert_same(poses(rig, [45]), free, 1e-6)
    assert api.locks(rig) == []


def test_a_copys_locks_are_its_own():
    rig, _ = walking(travel=1.2)
    api.auto_lock(rig)
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location, anchor.weight = (-0.3, -0.6, 1.1), 0.7
    anchor.activate(rig, frame=5)
    anchor.deactivate(frame=15)
    walk = look_of(rig, "Walk")
    bpy.data.actions["Walk"].copy().name = "Copy"
    assert_same(look_of(rig, "Copy"), walk, 1e-5)
    for lock in api.locks(rig):
        lock.empty.location.z += 0.03
    api.remove(api.locks(rig)[:2])
    assert_same(look_of(rig, "Walk"), walk, 1e-5)


def test_a_rig_duplicated_with_its_action_has_each_lock_once(rig):
    lock_foot_and_hips(rig)
    twin = duplicate(rig)
    twin.animation_data.action = rig.animation_data.action.copy()
    assert_same(poses(twin, FRAMES), poses(rig, FRAMES), 1e-6)
    for each in (rig, twin):
        owners = [lock.action for lock in api.locks(each, all_actions=True)]
        assert owners == [each.animation_data.action] * 2


def test_locks_over_strips_are_in_scene_time_until_they_are_handed_to_an_action(rig):
    strip = push_down(rig)
    lock = api.lock(rig, "LeftFoot", frame=10)
    strip.mute = True
    switch(rig, "Kick")
    assert lock.action is None and api.locks(rig) == [lock]
    select_bones(rig)
    with look_unchanged(rig, FRAMES):
        ops.assign_locks()
    assert api.locks(rig)[0].action.name == "Kick"
    switch(rig, "Walk")
    assert api.locks(rig) == []
    api.assign(lock, None)
    assert api.locks(rig) == [lock]


def test_strips_that_the_action_hides_do_not_count(rig):
    push_down(rig)
    switch(rig, "Kick")
    assert api.lock(rig, "LeftFoot", frame=10).action.name == "Kick"


@pytest.mark.parametrize("parked_on_top", [False, True])
def test_push_down_keeps_the_look_and_the_next_action_is_free(rig, parked_on_top):
    kick = look_of(rig, "Kick")
    switch(rig, "Walk")
    locks = [*lock_foot_and_hips(rig), api.lock(rig, "RightFoot", frame=70)]
    if parked_on_top:
        add_sway(rig, "Idle", (0, 0, -0.01))
        api.lock(rig, "Hips", frame=80)
    walk = look_of(rig, "Walk")
    press_push_down(rig)
    assert_same(poses(rig, frames_of("Walk")), walk, 1e-6)
    assert api.locks(rig) == locks
    assert_same(look_of(rig, "Kick"), kick, 1e-6)
    rig.animation_data.action = None
    assert_same(poses(rig, frames_of("Walk")), walk, 1e-6)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (17, 1), (-4, 2)])
def test_locks_move_with_their_strip_and_bake_exactly(shift, scale):
    rig, _ = walking(travel=1.2, cycles=2)
    bpy.context.scene.frame_end = 140
    api.auto_lock(rig)
    frames = np.array(frames_of("Walk"))
    walk = poses(rig, frames)
    strip = press_push_down(rig)
    strip.frame_start_ui += shift
    strip.scale = scale
    assert_same(poses(rig, 1 + shift + scale * (frames - 1)), walk, 2e-5)
    with look_unchanged(rig, range(1, 141)):
        api.bake_all(rig)
    if not shift:
        assert [track.strips[0].action.name for track in rig.animation_data.nla_tracks] == ["Walk"]
    if scale == 1:
        assert_same(look_of(rig, "Walk"), walk)


def test_a_lock_past_its_clips_end_does_not_reach_into_a_repeat(rig):
    lock = api.lock(rig, "LeftFoot", frame=50, length=60)
    walk = poses(rig, range(1, 115))
    strip = press_push_down(rig)
    strip.repeat = 2
    assert (head(rig, "LeftFoot", 59) - lock.empty.location).length < 1e-5
    assert_same(poses(rig, range(62, 100)), walk[2:40], 1e-5)
    strip.repeat = 1
    assert_same(poses(rig, range(1, 115)), walk, 1e-5)


def test_a_pushed_down_lock_under_an_additive_layer_still_holds_and_bakes(rig):
    lock = lock_foot_and_hips(rig)[0]
    press_push_down(rig)
    key(rig.pose.bones["LeftUpLeg"], "rotation_quaternion", {1: (1, 0.02, 0, 0)})
    rig.animation_data.action_blend_type = "COMBINE"
    assert (head(rig, "LeftFoot", 20) - lock.empty.location).length < 1e-5
    assert_bake_is_exact(api.locks(rig))


@pytest.mark.parametrize("at", [30, 10])
def test_an_override_adds_locks_to_a_limb_that_its_library_locks(tmp_path, at):
    def locked():
        rig = humanoid()
        api.lock(rig, "LeftFoot", frame=5).empty.location.z += 0.06
        return rig

    def reopened():
        look = poses(bpy.data.objects["Hero", None], range(1, 50))
        save_and_reopen(tmp_path)
        rig = bpy.data.objects["Hero", None]
        assert_same(poses(rig, range(1, 50)), look, 1e-5)
        return rig

    rig = overridden(locked, tmp_path)
    for frame in (at, 42, 46, 50):
        api.lock(rig, "LeftFoot", frame=frame).empty.location.y -= 0.05
    rig = reopened()
    look = poses(rig, FRAMES)
    gh_ik_lock.unregister()
    try:
        rig = reopened()
    finally:
        gh_ik_lock.register()
    rig.animation_data.action = rig.animation_data.action.copy()
    assert_same(poses(rig, FRAMES), look, 1e-5)
    rig = reopened()
    api.bake_all(rig)
    assert_same(poses(reopened(), FRAMES), look)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("mannequiny.glb", ("run", "fight_kick", "idle")),
        ("Knight.glb", ("Walking_A", "Running_B", "Walking_Backwards")),
    ],
)
def test_three_clips_of_a_game_character(name, actions, tmp_path):
    rig = load_clip(name)
    rig_name = rig.name
    actions = [next(a.name for a in bpy.data.actions if a.name.startswith(x)) for x in actions]
    bones = [bone.name for bone in rig.data.bones if bone.use_deform][:60]
    looks, before = {}, file_state()["actions"]
    for action in actions:
        free = look_of(rig, action, bones=bones)
        api.auto_lock(rig)
        api.lock(rig, "hand.l", frame=2, length=9).empty.location.z += 0.03
        looks[action] = look_of(rig, action, bones=bones)
        assert np.abs(looks[action] - free).max() > 0.01

    def assert_looks(rig):
        for action, look in looks.items():
            assert_same(look_of(rig, action, bones=bones), look)

    assert_looks(rig)
    # FBX counts from a clip's own start, which may lie between two frames.
    starts = {action: bpy.data.actions[action].frame_range[0] for action in actions}
    in_fbx = {x: look_of(rig, x, list(starts[x] + np.arange(12)), bones) for x in actions}
    save_and_reopen(tmp_path)
    assert_looks(bpy.data.objects[rig_name])
    select_bones(bpy.data.objects[rig_name])
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "all.glb"))
    ops.export_fbx(filepath=str(tmp_path / "all.fbx"), all_actions=True)
    assert_looks(bpy.data.objects[rig_name])
    ops.bake_all()
    assert_looks(bpy.data.objects[rig_name])
    after = file_state()["actions"]
    assert after.keys() == before.keys()
    assert {action for action in before if before[action] != after[action]} == set(actions)

    for ending, load, expected in (
        (".glb", bpy.ops.import_scene.gltf, looks),
        (".fbx", bpy.ops.import_scene.fbx, in_fbx),
    ):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        load(filepath=str(tmp_path / f"all{ending}"))
        (rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
        assert len(bpy.data.actions) == len(before)
        with edit_bones(rig) as imported:
            for bone in imported:
                bone.use_connect = False  # the FBX importer connects bones that have location keys
        for action, look in expected.items():
            named = (a.name for a in bpy.data.actions if a.name.split("|")[-1].startswith(action))
            joints = look_of(rig, min(named, key=len), bones=bones)[: len(look), :, :3, 3]
            assert np.abs(joints - look[..., :3, 3]).max() < 3e-4, (ending, action)


def test_a_full_copy_of_the_scene_has_the_locks_too(rig):
    lock_foot_and_hips(rig)
    look = poses(rig, FRAMES)
    bpy.ops.scene.new(type="FULL_COPY")
    (copy,) = (each for each in bpy.context.scene.objects if each.pose)
    assert copy != rig
    assert_same(poses(copy, FRAMES), look, 1e-5)


def test_push_down_onto_the_track_of_a_deleted_lock_strip_names_it_after_the_clip(rig):
    (placed,) = api.lock(rig, "LeftFoot", frame=5, length=10).strips
    placed.track.strips.remove(placed.strip)
    bpy.context.view_layer.update()
    action = rig.animation_data.action
    press_push_down(rig)
    api.remove_all(rig)
    (track,) = rig.animation_data.nla_tracks
    assert [strip.action for strip in track.strips] == [action]
    assert "Lock" not in track.name
