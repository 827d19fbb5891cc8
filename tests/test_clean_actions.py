"""Clean All Actions."""

import json

import bpy
import pytest
from mathutils import Quaternion, Vector

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.cli import main

from .support import rigs
from .support.actions import look_of, switch
from .support.bodies import offsets, opening
from .support.creatures import biped_joints, exported
from .support.games import add_clip, with_root
from .support.humanoids import build
from .support.poses import assert_same, file_state, keys_of
from .support.walks import heads, open_file, save_as, spread, walking, worst_slide


def keyed_clip(rig, name, bone, frames):
    playing, rig.animation_data.action = rig.animation_data.action, None
    rigs.key(rig.pose.bones[bone], "rotation_quaternion", dict.fromkeys(frames, (1, 0, 0, 0)))
    rig.animation_data.action.name, rig.animation_data.action.use_fake_user = name, True
    switch(rig, playing.name)


@pytest.fixture
def cast():
    """A rig with three walks, of which one is protected, a pose and a gesture."""
    rig, walk = walking(travel=1.2, cycles=1)
    rig.animation_data.action.use_fake_user = True
    walks = {"Walk": walk, "Long": add_clip(rig, "Long", travel=0.8, cycles=2)[1]}
    add_clip(rig, "Guarded", travel=1.2, cycles=1)
    switch(rig, "Guarded")
    for curve in Clip.played_by(rig.animation_data).curves:
        curve.lock = True
    switch(rig, "Walk")
    keyed_clip(rig, "Pose", "Thigh.L", [1])
    keyed_clip(rig, "Nod", "Head", [1, 20])
    bpy.context.scene.frame_end = 10
    return rig, walks


def test_each_clip_is_cleaned_over_its_own_range_whatever_happens_to_the_others(cast):
    rig, walks = cast
    guarded, steps = look_of(rig, "Guarded"), []
    switch(rig, "Walk")
    results = api.clean_actions(rig, progress=lambda done, total: steps.append(done / total))
    assert set(results) == {"Walk", "Long"} and steps == [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert results.skipped == {"Nod": "It does not move the legs", "Pose": "It is a single pose"}
    assert "protected" in results.failed["Guarded"] and len(results.table.splitlines()) >= 6
    assert rig.animation_data.action.name == "Walk" and bpy.context.scene.frame_end == 10
    assert not api.locks(rig, all_actions=True)
    for name, walk in walks.items():
        switch(rig, name)
        assert worst_slide(rig, walk) < 0.001 and results[name].frames == walk.frames
        assert rig.animation_data.action.frame_range[:] == (1, walk.frames[-1])
    assert_same(look_of(rig, "Guarded"), guarded)


def test_the_button_fills_the_table(cast):
    assert bpy.ops.gh_ik_lock.clean_actions() == {"FINISHED"}
    rows = bpy.context.window_manager.gh_ik_lock_cleaned.rows
    assert (rows[0].name, rows[0].state, len(rows)) == ("Guarded", "failed", 5)


def test_actions_can_be_chosen_and_a_wrong_call_changes_nothing(cast):
    rig, _ = cast
    state, keys = file_state(), keys_of(rig)
    for wrong in ({"actions": ["Run"]}, {"smoothing": 1}, {"root_motion": "up"}, {"bones": ["x"]}):
        with pytest.raises(api.IKLockError):
            api.clean_actions(rig, **wrong)
    assert file_state() == state
    assert list(api.clean_actions(rig, [bpy.data.actions["Long"], "Long"])) == ["Long"]
    assert keys_of(rig) == keys


def test_a_clip_that_fails_late_keeps_none_of_its_changes():
    rig, _ = walking(travel=1.2, cycles=1)
    rigs.key(with_root(rig).pose.bones["Root"], "location", {1: (0, 0, 0)})
    for curve in (
        each for each in Clip.played_by(rig.animation_data).curves if "Root" in each.data_path
    ):
        curve.lock = True
    keys = keys_of(rig)
    assert "Walk" in api.clean_actions(rig, root_motion="extract").failed and keys_of(rig) == keys


def test_locks_by_hand_stay_and_automatic_ones_are_replaced(cast):
    rig, walks = cast
    switch(rig, "Long")
    api.auto_lock(rig, frames=(1, 61))
    api.lock(rig, "Hand.L", frame=5)
    switch(rig, "Walk")
    api.clean_actions(rig)
    assert [(x.bone, x.action.name) for x in api.locks(rig, all_actions=True)] == [
        ("Hand.L", "Long")
    ]
    switch(rig, "Long")
    assert worst_slide(rig, walks["Long"]) < 0.001


def test_strips_do_not_show_through_and_another_rigs_action_is_left_alone():
    rig, walk = walking(travel=1.2, cycles=1)
    rigs.push_down(rig)
    other, _ = walking(travel=0.8, cycles=1)
    keys = keys_of(other)
    results = api.clean_actions(rig)
    assert results.skipped == {"Walk.001": "It belongs to 'Walker.001'"} and keys_of(other) == keys
    assert rig.animation_data.action is None and worst_slide(rig, walk) < 0.001


def test_loops_and_root_motion_go_on_every_clip():
    rig, walk = walking(travel=1.2, cycles=1)
    add_clip(with_root(rig), "Treadmill", travel=0, cycles=1)
    rig.animation_data.action.use_fake_user = True
    results = api.clean_actions(rig, loop=True, root_motion="extract")
    for name, speed in (("Walk", 1.32), ("Treadmill", 1.1)):
        switch(rig, name)
        assert spread(heads(rig, ["Root"], walk.frames)[:, 0]) == pytest.approx(speed, abs=0.01)
        assert results[name].root_motion.ground_speed == pytest.approx(speed, abs=0.01)
        assert worst_slide(rig, walk) < 0.001 and results[name].loop.gap_after < 2e-4


def test_the_command_line_writes_a_row_for_each_clip(cast, tmp_path, capsys):
    source, target, report = (
        save_as(tmp_path / "a.blend"),
        tmp_path / "b.blend",
        tmp_path / "r.json",
    )
    assert (
        main(["clean", str(source), "-o", str(target), "--all-actions", "--report", str(report)])
        == 1
    )
    rows = {row["action"]: row for row in json.loads(report.read_text())["files"]}
    assert [name for name, row in rows.items() if "contacts" in row] == ["Long", "Walk"]
    assert "error" in rows["Guarded"] and "skipped" in rows["Pose"]
    assert "Cleaned 2 of 5 clips; 2 skipped; 1 failed" in capsys.readouterr().out
    rig = open_file(target)
    assert rig.animation_data.action.name == "Walk"
    switch(rig, "Long")
    assert worst_slide(rig, cast[1]["Long"]) < 0.001


@pytest.mark.parametrize("has_free_feet", [False, True])
def test_a_crouch_that_keys_only_thighs_and_shins_is_cleaned(has_free_feet):
    rig = exported(biped_joints(), ["foot_l", "foot_r"]) if has_free_feet else build(biped_joints())
    legs = [f"{part}_{side}" for side in "lr" for part in ("thigh", "calf")]
    rig.animation_data_create().action = None
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    for name in legs:
        bone = rig.pose.bones[name]
        axis = bone.bone.matrix_local.to_3x3().inverted() @ Vector((1, 0, 0))
        bent = Quaternion(axis, -0.1 if "thigh" in name else 0.16)
        rigs.key(bone, "rotation_quaternion", {1: (1, 0, 0, 0), 16: bent, 31: (1, 0, 0, 0)})
    ankles = offsets(rig, [("foot_l", "calf_l")], range(1, 32))
    results = api.clean_actions(rig, [rig.animation_data.action])
    assert len(results) == 1, results.table
    assert spread(heads(rig, ["ball_l"], range(1, 32))[:, 0, :2]) < 1e-3
    assert opening(offsets(rig, [("foot_l", "calf_l")], range(1, 32)), ankles) < 1e-3
