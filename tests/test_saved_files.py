"""Files saved by each released format open whole.

Each holds a rig with a limb lock, a direct lock and an anchor, and in the scene's property `look`
the bones' world matrices on FRAMES, as they were when it was saved in Blender 4.2. From format
2 on, the action Kick has a lock too. `format_1_walk` has a walk with many automatic locks, one of
them renamed, one muted and one without its strip. Each `_shot` has eased holds with a pivot, a
knee and a pull, a carried prop, two characters who take turns at leading, and a stored bake.
Each `_laps` has a locked clip in a strip that repeats. `format_4_pulls` has a pull that was baked
reversibly, a live one, and a lean. From format 4 on, each `_walk` has automatic locks, and those of
the right foot are baked reversibly. Each `_toes` has a hold on the ball that bends the toes.
Each `_touch` has one hand on a table, and one that grips a cup.
"""

from pathlib import Path

import bpy
import numpy as np
import pytest

from gh_ik_lock import api, names
from tools.walker import Walk

from .support.actions import press_push_down, switch
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    go_to,
    head,
    look_unchanged,
    poses,
    save_and_reopen,
)
from .support.rigs import key, select_bones
from .support.walks import worst_slide

FRAMES = range(1, 50, 4)


def opened(name):
    path = Path(__file__).parent / "files" / f"{name}.blend"
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    return next(each for each in bpy.data.objects if each.pose)


def assert_looks_as_saved(rig, name="look", distance=1e-5):
    look = poses(rig, FRAMES)
    assert_same(look, np.reshape(list(bpy.context.scene[name]), look.shape), distance)


@pytest.mark.parametrize("version", range(1, names.FORMAT_VERSION + 1))
def test_it_opens_with_its_locks_live_and_bakes(version):
    rig = opened(f"format_{version}")
    assert_looks_as_saved(rig)
    assert [lock.bone for lock in api.locks(rig)] == ["LeftFoot", "Hips", "RightHand"]
    (anchor,) = api.anchors()
    assert (anchor.anchor_type, anchor.weight, len(anchor.locks)) == ("RIGHT_HAND", 0.75, 1)
    assert_bake_is_exact(api.locks(rig))
    if version > 1:
        api.bake_all(rig)
        switch(rig, "Kick")
        assert_looks_as_saved(rig, "look of Kick", 1e-4)
    assert set(bpy.data.objects) == {rig, anchor.empty}


def test_the_locks_of_format_1_are_in_scene_time_until_they_are_handed_over(tmp_path):
    rig = opened("format_1_walk")
    assert_looks_as_saved(rig)
    locks = api.locks(rig)
    assert sorted(lock.key.split("/")[-1] for lock in locks) == list(bpy.context.scene["keys"])
    assert {(lock.action, lock.origin) for lock in locks} == {(None, "auto")}
    api.assign(locks, rig.animation_data.action)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Walker"]
    assert_looks_as_saved(rig)
    assert {lock.action.name for lock in api.locks(rig)} == {"Walk"}
    assert_bake_is_exact(api.locks(rig))
    assert list(bpy.data.objects) == [rig] and not any(b.constraints for b in rig.pose.bones)


@pytest.mark.parametrize("version", [4, 5, 6])
@pytest.mark.parametrize("then", ["bake", "run again"])
def test_automatic_locks_open_live_and_come_back_from_their_bake(version, then):
    rig = opened(f"format_{version}_walk")
    assert_looks_as_saved(rig, distance=1e-4)
    assert {(x.bone, x.origin) for x in api.locks(rig)} == {("Hips", "auto"), ("Foot.L", "auto")}
    assert [lock.bone for lock in api.unbake(rig)] == ["Foot.R"] * 2
    assert_looks_as_saved(rig, distance=1e-4)
    before = api.locks(rig)
    if then == "bake":
        api.bake(before)
        assert list(bpy.data.objects) == [rig]
        assert_looks_as_saved(rig, distance=1e-4)
    else:
        assert set(api.auto_lock(rig, path="FEET").locks) == set(api.locks(rig)) - set(before)
        assert len(api.locks(rig)) == len(before)
        assert worst_slide(rig, Walk(travel=1.3, cycles=2)) < 1e-3


@pytest.mark.parametrize("version", [5, 6])
def test_a_hold_on_the_ball_still_bends_its_toes(version):
    rig = opened(f"format_{version}_toes")
    assert_looks_as_saved(rig, distance=1e-4)
    (lock,) = api.locks(rig)
    assert "Toe.L" in lock.moved_bones
    assert_bake_is_exact([lock])


def test_a_hand_still_rests_and_a_grip_still_closes():
    rig = opened("format_6_touch")
    assert_looks_as_saved(rig, distance=1e-4)
    assert [lock.record.rests for lock in api.locks(rig) if "Left" in lock.bone] == [True]
    api.bake_all(rig)
    assert not any(bone.constraints for bone in rig.pose.bones)
    assert_looks_as_saved(rig, distance=1e-4)


def test_a_linked_rig_of_format_1_shows_its_locks():
    path = Path(__file__).parent / "files" / "format_1.blend"
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.objects = ["Hero"]
    assert [lock.bone for lock in api.locks(wanted.objects[0])] == ["LeftFoot", "Hips", "RightHand"]


@pytest.mark.parametrize("version", [3, 4, 5, 6])
def test_a_repeating_strip_looks_as_it_was_saved(version):
    rig = opened(f"format_{version}_laps")
    assert_looks_as_saved(rig)
    assert len(api.locks(rig)) == 1
    api.bake_all(rig)
    assert_looks_as_saved(rig, distance=1e-4)


def test_a_prop_of_format_3_stays_where_it_was_put_down():
    opened("format_3_shot")
    cup = bpy.data.objects["Cup"]
    key(cup, "location", {35: cup.location.copy(), 50: (0, -1, 1)})
    go_to(FRAMES[-1])
    assert np.allclose(cup.matrix_world.translation, list(bpy.context.scene["cup"]), atol=1e-4)


@pytest.mark.parametrize("version", [3, 4, 5, 6])
def test_a_shot_opens_whole(version):
    rig = opened(f"format_{version}_shot")
    assert_looks_as_saved(rig, distance=1e-4)
    go_to(FRAMES[-1])
    cup = bpy.data.objects["Cup"]
    assert np.allclose(cup.matrix_world.translation, list(bpy.context.scene["cup"]), atol=1e-4)
    assert (len(api.locks(rig)), len(api.locks(cup))) == (4, 1)
    assert [lock.bone for lock in api.unbake(rig)] == ["LeftHand"]
    assert_bake_is_exact(api.locks(rig))


def test_an_older_lock_holds_in_a_second_strip_that_is_added_later():
    rig = opened("format_3")
    api.remove(api.anchors()[0].locks)
    look, strip = poses(rig, FRAMES), press_push_down(rig)
    again = rig.animation_data.nla_tracks.new().strips.new("Again", 101, strip.action)
    again.extrapolation = "NOTHING"
    assert_same(poses(rig, [100 + frame for frame in FRAMES]), look)


def test_an_old_pull_keeps_its_look_until_it_is_edited(tmp_path):
    rig = opened("format_4_pulls")
    assert_looks_as_saved(rig)
    select_bones(rig, "Head")
    rig.name = "Renamed"
    api.hold(rig, "LeftFoot", 70, 80, pull=1).empty.location.z -= 0.2
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Renamed"]
    assert_looks_as_saved(rig)
    rig.animation_data.action = rig.animation_data.action.copy()
    assert_looks_as_saved(rig)
    (hand,) = (lock for lock in api.locks(rig) if lock.bone == "RightHand")
    others, look = [*range(1, 18), *range(34, 50)], poses(rig, [25])
    with look_unchanged(rig, others):
        hand.empty.location.x += 0.002
    assert (head(rig, "RightHand", 25) - hand.empty.location).length < 0.001
    assert np.abs(poses(rig, [25]) - look)[..., :3, 3].max() > 0.03


def test_an_old_pull_comes_back_from_its_bake_as_it_was(tmp_path):
    rig = opened("format_4_pulls")
    (hand,) = api.unbake(rig)
    assert hand.pull == 1
    assert_looks_as_saved(rig, distance=2e-4)
    save_and_reopen(tmp_path)
    rig = bpy.data.objects["Hero"]
    assert_looks_as_saved(rig, distance=2e-4)
    api.bake_all(rig)
    assert_looks_as_saved(rig, distance=2e-4)
