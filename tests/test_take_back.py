"""A reversible Clean All Actions: before and after, and taking one clip back."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.cli import main
from gh_ik_lock.ui.clips.table import rows_of

from .support import rigs
from .support.actions import look_of, switch
from .support.bodies import character
from .support.games import add_clip, trim, with_root
from .support.poses import (
    assert_same,
    curves_of,
    difference,
    file_state,
    keys_of,
    poses,
    save_and_reopen,
)
from .support.walks import first_rig, open_file, save_as, walking, worst_slide
from .test_loops import overlapping_cycle

ops = bpy.ops.gh_ik_lock


@pytest.fixture
def rig():
    own, _ = walking(travel=1.3, cycles=1)
    own.animation_data.action.use_fake_user = True
    add_clip(with_root(own), "Spot", travel=0, cycles=1)
    return own


def table(rig):
    return {x.name: (bool(x.number), x.shows_before) for x in rows_of(bpy.context, rig).rows}


def edit(rig):
    curves_of(rig)['pose.bones["Thigh.L"].rotation_quaternion', 1].keyframe_points[9].co.y += 0.1
    rig.animation_data.action.update_tag()


def test_before_and_after_outlast_reopening_and_renames(rig, tmp_path):
    old = look_of(rig, "Spot")
    switch(rig, "Walk")
    ops.clean_actions(root_motion="EXTRACT")
    new = look_of(rig, "Spot")
    assert difference(new, old)[0] > 1
    switch(rig, "Walk")
    ops.show_cleanup(action="Spot", before=True)
    assert_same(poses(rig, range(1, 32)), old)
    assert bpy.data.actions.keys() == ["Spot", "Walk"]
    rig.animation_data.action.name, rig.data.bones["Root"].name = "Still", "Base"
    bpy.context.window_manager.gh_ik_lock_cleaned.rows.clear()
    save_and_reopen(tmp_path)
    rig = first_rig()
    assert table(rig) == {"Still": (True, True), "Walk": (True, False)}
    assert_same(poses(rig, range(1, 32)), old)
    ops.show_cleanup()
    assert_same(poses(rig, range(1, 32)), new)


def test_one_clip_is_taken_back_in_one_undo_step_and_the_other_stays_clean(rig):
    keys = keys_of(rig)
    ops.clean_actions(root_motion="EXTRACT", loop=True)
    cleaned = file_state()
    bpy.ops.ed.undo_push()
    ops.take_back_cleanup("EXEC_DEFAULT", True, action="Walk")
    assert keys_of(rig) == keys and table(rig) == {"Walk": (False, False), "Spot": (True, False)}
    assert file_state()["actions"]["Spot"] == cleaned["actions"]["Spot"]
    bpy.ops.ed.undo()
    assert file_state() == cleaned and table(first_rig())["Walk"] == (True, False)


def test_taking_every_clean_up_back_leaves_the_file_as_it_was(rig):
    trim(rig, 29)
    api.hold(rig, "Hand.L", 10, 14).empty.location.z += 0.05
    old, state = poses(rig, range(1, 30)), file_state()
    api.clean_actions(rig, ["Walk"], reversible=True)
    once = poses(rig, range(1, 30))
    api.clean_actions(rig, ["Walk"], reversible=True, loop=True, root_motion="REMOVE")
    api.take_back_cleanup(rig, "Walk")
    assert_same(poses(rig, range(1, 30)), once)
    api.take_back_cleanup(rig, "Walk")
    assert_same(poses(rig, range(1, 30)), old)
    assert file_state()["actions"] == state["actions"]
    assert file_state()["objects"].keys() == state["objects"].keys()


def test_a_cycle_gets_its_modifiers_back():
    rig = with_root(overlapping_cycle(3, 0))
    old = poses(rig, range(1, 80, 3))
    api.clean_actions(rig, reversible=True, root_motion="EXTRACT")
    new = poses(rig, range(1, 80, 3))
    for before, look in ((True, old), (False, new)):
        api.show_cleanup(rig, "Walk", before)
        assert_same(poses(rig, range(1, 80, 3)), look)


@pytest.mark.parametrize("shows_before", [False, True])
def test_edits_are_never_lost_unasked(rig, shows_before):
    old = look_of(rig, "Walk")
    api.clean_actions(rig, reversible=True)
    edit(rig)
    edited = look_of(rig, "Walk")
    api.show_cleanup(rig, "Walk", shows_before)
    state = file_state()
    with pytest.raises(api.IKLockError, match=r"rotation of 'Thigh\.L'"):
        api.take_back_cleanup(rig, "Walk")
    if shows_before:
        assert "edited" in api.clean_actions(rig, "Walk", reversible=True).failed["Walk"]
        with pytest.raises(api.IKLockError, match="shows its old keys"):
            api.discard_cleanups(rig)
    assert file_state() == state
    api.take_back_cleanup(rig, "Walk", keep_edits=True)
    assert_same(look_of(rig, "Walk"), old)
    assert_same(look_of(rig, "Walk_Edited"), edited)


def test_an_edit_of_another_channel_stays_and_a_selection_is_no_edit(rig):
    api.clean_actions(rig, reversible=True)
    rigs.key(rig.pose.bones["Head"], "scale", {1: (2, 2, 2)})
    for curve in Clip.played_by(rig.animation_data).curves:
        curve.keyframe_points[0].select_control_point ^= True
    api.take_back_cleanup(rig, "Walk")
    assert np.linalg.det(poses(rig, [5], ["Head"])[0, 0]) == pytest.approx(8, abs=1e-3)


def test_cleaning_what_shows_before_is_another_try(rig):
    keys = keys_of(rig)
    api.clean_actions(rig, "Walk", reversible=True)
    api.show_cleanup(rig, "Walk", before=True)
    api.clean_actions(rig, "Walk", reversible=True, path="FEET")
    assert api.stored_cleanups(rig) == {"Walk": "AFTER"}
    api.take_back_cleanup(rig, "Walk")
    assert keys_of(rig) == keys and not api.stored_cleanups(rig)


def test_a_duplicate_keeps_the_cleaned_keys():
    rig, walk = walking(travel=1.3, cycles=1)
    api.clean_actions(rig, reversible=True)
    twin = rigs.duplicate(rig)
    twin.animation_data.action = rig.animation_data.action
    api.take_back_cleanup(rig, "Walk")
    assert worst_slide(twin, walk) < 1e-3 and worst_slide(rig, walk) > 0.1


def test_nothing_is_stored_unasked_or_for_an_action_that_was_deleted(rig, tmp_path):
    source, target = save_as(tmp_path / "a.blend"), tmp_path / "b.blend"
    api.clean_actions(rig, "Spot", root_motion="EXTRACT")
    assert len(bpy.data.objects) == 1
    with pytest.raises(api.IKLockError, match="Reversible"):
        api.show_cleanup(rig, "Spot")
    api.clean_actions(rig, reversible=True, floor=0.1)
    bpy.data.actions.remove(bpy.data.actions["Spot"])
    save_and_reopen(tmp_path)
    assert len(bpy.data.objects) == 2 and api.discard_cleanups(first_rig()) == 1
    assert len(bpy.data.objects) == 1
    assert main(["clean", str(source), "-o", str(target), "--all-actions"]) == 0
    open_file(target)
    assert len(bpy.data.objects) == 1


def test_a_control_rig_is_taken_back():
    rig = character("robot.blend", "Robot_Walking")
    old = poses(rig, range(24))
    api.clean_actions(rig, rig.animation_data.action, reversible=True, root_motion="EXTRACT")
    assert difference(poses(rig, range(24)), old)[0] > 1
    api.take_back_cleanup(rig, rig.animation_data.action)
    assert_same(poses(rig, range(24)), old)
