"""Clip tools leave hand-made locks live, and Auto Lock leaves the contacts that were edited."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api, names
from gh_ik_lock.blender.journal import transaction
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.locks import edit
from gh_ik_lock.workflows.clips import root_motion

from .support.actions import switch
from .support.games import add_clip, swaying_walk, trim, with_root
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    difference,
    file_state,
    poses,
    save_and_reopen,
)
from .support.rigs import add_empty, key, push_down
from .support.walks import LEGS, first_rig, heads, scene_frames, spread, walking, worst_slide
from .test_loops import JOINTS, seam


def against_hips(rig, frames):
    matrices = poses(rig, frames, JOINTS)
    return np.linalg.inv(matrices[:, :1]) @ matrices


def hold_hand(rig, kind, first=20, last=24):
    if kind == "anchor":
        anchor = api.create_anchor("LEFT_HAND")
        anchor.empty.location = heads(rig, ["Hand.L"], [first])[0, 0] + (0, 0, 0.1)
        anchor.activate(rig, frame=first)
        anchor.deactivate(frame=last)
        return api.locks(rig)[-1]
    rail = add_empty("Rail")
    key(rail, "location", {1: (0, 0, 0), 60: (0, -1, 0)})
    targets = {"rail": rail, "rig": rig, "hips": (rig, "Hips"), "hand": (rig, "Hand.R")}
    lock = api.hold(
        rig, "Hand.L", first, last, attach_to=targets.get(kind), pull=0.5 * (kind == "pull")
    )
    lock.empty.location.z += 0.08
    if kind == "keyed":
        start = lock.empty.location.copy()
        key(lock.empty, "location", {first: start, last: np.add(start, (0, -0.1, 0))})
    return lock


@pytest.mark.parametrize(
    "kind", ["world", "keyed", "rail", "rig", "hips", "hand", "pull", "anchor"]
)
def test_remove_root_motion_takes_a_lock_along(kind):
    rig, walk = swaying_walk(1.0, cycles=2)
    lock = hold_hand(rig, kind)
    look = against_hips(rig, walk.frames)
    api.remove_root_motion(rig)
    assert api.locks(rig) == [lock] and spread(heads(rig, ["Hips"])[:, 0]) < 0.2
    assert_same(against_hips(rig, walk.frames), look, 3e-4, 0.1)
    assert_bake_is_exact([lock], 10, 35)


def test_after_remove_the_lock_can_still_be_unmuted_moved_and_removed():
    plain, walk = walking(cycles=2)
    api.remove_root_motion(plain)
    rig, _ = walking(cycles=2)
    lock = hold_hand(rig, "world")
    look = against_hips(rig, walk.frames)
    edit.set_muted(lock, True)
    api.remove_root_motion(rig)
    edit.set_muted(lock, False)
    assert_same(against_hips(rig, walk.frames), look, 3e-4, 0.1)
    before = heads(rig, ["Hand.L"], [22])
    lock.empty.location.z += 0.03
    assert np.abs(heads(rig, ["Hand.L"], [22]) - before - (0, 0, 0.03)).max() < 1e-3
    api.remove([lock])
    assert_same(poses(rig, walk.frames), poses(plain, walk.frames))
    assert len(bpy.data.actions) == 3


@pytest.mark.parametrize(("travel", "kind"), [(0, "world"), (1, "rig")])
@pytest.mark.parametrize("in_all_actions", [False, True])
def test_extract_keeps_a_lock_live(travel, kind, in_all_actions):
    rig, walk = walking(travel=travel, cycles=2)
    lock = hold_hand(rig, kind)
    look = against_hips(rig, walk.frames)[:, :3]
    if in_all_actions:
        assert not api.clean_actions(rig, root_motion="EXTRACT").failed
    else:
        api.extract_root_motion(rig)
    assert api.locks(rig) == [lock] and spread(heads(rig, ["Hips"])[:, 0]) > 1
    assert_same(against_hips(rig, walk.frames)[:, :3], look, 1e-3, 0.5)


def test_a_clip_that_fails_later_keeps_its_goals(monkeypatch):
    rig, walk = walking(cycles=2)
    hold_hand(rig, "world")
    before, look = file_state(), poses(rig, walk.frames)
    monkeypatch.setattr(root_motion, "_report", None)
    with pytest.raises(TypeError):
        api.remove_root_motion(rig)
    assert file_state() == before
    assert_same(poses(rig, walk.frames), look)


def test_a_lock_above_the_root_is_refused_and_nothing_changes():
    rig, _ = walking(cycles=2)
    api.extract_root_motion(with_root(rig))
    api.lock(with_root(rig, "Base"), "Base", frame=20)
    before = file_state()
    with pytest.raises(api.IKLockError, match="Bake it first"):
        api.remove_root_motion(rig)
    assert file_state() == before


@pytest.mark.parametrize(
    ("bone", "first", "last"),
    [
        ("Hand.L", 20, 24),
        ("Hand.L", 1, 4),
        ("Hand.L", 60, 63),
        ("Hand.L", 56, 61),
        ("Foot.L", 61, 66),
        ("Hips", 62, 63),
    ],
)
def test_close_loop_closes_the_look_and_the_lock_holds(bone, first, last):
    rig, walk = walking(cycles=3)
    frames = trim(rig, 63)
    api.auto_lock(rig, frames=(1, 40))
    lock = api.hold(rig, bone, first, last)
    lock.empty.location.z += 0.08 * (bone == "Hand.L")
    held = range(first, min(last, 63) + 1)
    look = poses(rig, held[:1], [bone])
    api.close_loop(rig)
    assert api.locks(rig) == [lock] and seam(rig, frames)[0] < 2e-4
    assert_same(poses(rig, held[:1], [bone]), look)
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[1])[:, 0]) < 4e-3
    api.bake([lock])
    assert seam(rig, frames)[0] < 3e-4 and rig.animation_data.action.frame_range[:] == (1, 63)


def test_close_loop_on_a_control_that_moves_along_its_parents_axes():
    rig, _ = walking(cycles=2)
    with edit_bones(rig) as bones:
        bones["Hand.L"].use_connect = bones["Hand.L"].use_local_location = False
    lock = api.hold(rig, "Hand.L", 59, 61, mode="DIRECT")
    lock.empty.location.z += 0.1
    api.close_loop(rig)
    assert api.locks(rig) == [lock] and seam(rig, scene_frames())[0] < 2e-4


def test_locks_on_both_sides_of_the_seam_meet_halfway():
    rig, _ = walking(cycles=3)
    frames = trim(rig, 63)
    locks = [api.hold(rig, "Foot.L", 1, 6), api.hold(rig, "Foot.L", 61, 63)]
    locks[1].empty.location.x += 0.04
    api.close_loop(rig)
    assert api.locks(rig) == locks and seam(rig, frames)[0] < 2e-4
    assert spread(heads(rig, ["Foot.L"], range(1, 7))[:, 0]) < 1e-3


def test_clean_all_actions_keeps_the_lock_of_a_clip_that_does_not_play():
    rig, _ = walking(cycles=2)
    add_clip(rig, "Other", cycles=1)
    rig.animation_data.action.use_fake_user = True
    frames, lock = trim(rig, 59), hold_hand(rig, "world", 56, 59)
    switch(rig, "Other")
    assert not api.clean_actions(rig, ["Walk"], loop=True, root_motion="REMOVE").failed
    switch(rig, "Walk")
    assert api.locks(rig) == [lock] and seam(rig, frames)[0] < 2e-4
    look = poses(rig, frames)
    api.remove([lock])
    assert difference(poses(rig, frames), look)[0] > 0.03


def cleaned():
    rig, walk = walking(travel=1.3, cycles=2)
    locks = api.auto_lock(rig).locks
    return rig, walk, [each for each in locks if each.bone == "Foot.L"][1]


def change(lock, how):
    with transaction() as journal:
        if how == "move":
            lock.empty.location.x += 0.1
        elif how == "turn":
            lock.empty.rotation_euler.z += 0.2
        elif how == "retime":
            edit.set_timing(lock, journal, end=lock.end - 3)
        elif how == "reweight":
            edit.set_weight(lock, 0.5, journal)
        elif how == "mute":
            edit.set_muted(lock, True)
        elif how == "attach":
            lock.empty.parent = add_empty("Raft")
            key(lock.empty.parent, "location", {1: (0, 0, 0), 60: (0.1, 0, 0)})


@pytest.mark.parametrize("how", ["move", "turn", "retime", "reweight", "mute", "attach"])
def test_an_edited_contact_stays_and_the_clip_looks_the_same(how, tmp_path):
    rig, _, lock = cleaned()
    change(lock, how)
    look, keys = poses(rig, scene_frames()), {each.key for each in api.locks(rig)}
    edited = lock.key
    save_and_reopen(tmp_path)
    rig = first_rig()
    report = api.auto_lock(rig)
    now = {each.key for each in api.locks(rig)}
    assert now & keys == {edited} and len(now) == len(keys)
    assert_same(poses(rig, scene_frames()), look)
    assert "edited" in report.notes[0] and report.slide_after < 1e-3
    assert not report.frames_out_of_reach


@pytest.mark.parametrize("how", ["move", "mute"])
@pytest.mark.parametrize("tool", ["bake", "all actions"])
def test_keys_go_around_an_edited_contact(how, tool):
    rig, walk, lock = cleaned()
    change(lock, how)
    held = [f for side in "LR" for stance in walk.stances(side) for f in stance]
    frames = sorted({*range(round(lock.held[0]), round(lock.held[1]) + 1)} & {*held})
    look = poses(rig, frames, LEGS)
    api.auto_lock(rig, bake=True) if tool == "bake" else api.clean_actions(rig)
    assert api.locks(rig) == [lock]
    assert_same(poses(rig, frames, LEGS), look, 1e-3, 0.2)
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[0])[:, 0]) < 1e-3


def test_an_edit_of_the_hips_is_no_obstacle_to_a_new_path():
    rig, _ = walking(travel=1.3, cycles=2)
    (hips,) = (each for each in api.auto_lock(rig, path="FEET").locks if each.bone == "Hips")
    hips.empty.location.z -= 0.02
    look = poses(rig, scene_frames())
    api.auto_lock(rig, path="FEET")
    assert hips in api.locks(rig)
    assert_same(poses(rig, scene_frames()), look)


def live_through(rig, event):
    action = rig.animation_data.action
    move = Matrix.Translation((3, 1, 0)) @ Matrix.Rotation(0.7, 4, "Z")
    if event == "parked and moved":
        action.use_fake_user, rig.animation_data.action = True, None
        api.locks(rig)
        rig.matrix_world = move
        switch(rig, action.name)
    elif event == "moved together":
        for each in (rig, *(lock.empty for lock in api.locks(rig) if not lock.empty.parent)):
            turn = (move @ each.rotation_euler.to_matrix().to_4x4()).to_euler()
            each.location, each.rotation_euler = move @ each.location, turn
    elif event == "copied":
        switch(rig, action.copy().name)
    elif event == "pushed down":
        strip = push_down(rig)
        strip.frame_start_ui += 7
        bpy.context.scene.frame_start += 7
        bpy.context.scene.frame_end += 7
    elif event == "unbaked":
        api.bake(api.locks(rig), reversible=True)
        api.unbake(rig)
    elif event == "on the spot":
        api.remove_root_motion(rig)
    bpy.context.view_layer.update()


@pytest.mark.parametrize(
    "event",
    ["parked and moved", "moved together", "copied", "pushed down", "unbaked", "on the spot"],
)
def test_only_an_edit_makes_a_contact_the_users(event):
    rig, _, lock = cleaned()
    change(lock, "move")
    live_through(rig, event)
    before = api.locks(rig)
    api.auto_lock(rig)
    (stayed,) = set(before) & set(api.locks(rig))
    assert stayed == [each for each in before if each.bone == "Foot.L"][1]


def test_of_an_older_files_contacts_a_muted_one_stays():
    rig, _, lock = cleaned()
    before = api.locks(rig)
    for each in before:
        del each.empty[names.AS_MADE_TAG]
    change(lock, "mute")
    api.auto_lock(rig)
    assert set(before) & set(api.locks(rig)) == {lock} and len(api.locks(rig)) == len(before)


def test_close_loop_keeps_an_edited_contact():
    rig, _, lock = cleaned()
    change(lock, "move")
    frames = range(round(lock.held[0]), round(lock.held[1]) + 1)
    look = poses(rig, frames, ["Foot.L"])
    api.close_loop(rig)
    assert api.locks(rig) == [lock] and seam(rig, scene_frames())[0] < 2e-4
    assert_same(poses(rig, frames, ["Foot.L"]), look, 1e-3)


def test_the_contacts_of_a_rig_that_was_moved_away_from_them_are_replaced():
    rig, walk, _ = cleaned()
    before = api.locks(rig)
    rig.location.x += 2
    api.auto_lock(rig)
    assert not set(before) & set(api.locks(rig)) and worst_slide(rig, walk) < 1e-3
