"""Hold From Here, Release Here and eased blends."""

import bpy
import numpy as np
import pytest

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import transaction
from gh_ik_lock.locks import edit
from gh_ik_lock.workflows.locks.repair import repair

from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    go_to,
    poses,
    save_and_reopen,
    world,
)
from .support.rigs import control_rig, select_bones
from .support.shots import fk_shot
from .test_bake import overridden

ops = bpy.ops.gh_ik_lock
FRAMES = np.arange(1, 91)


def held_frames(rig, bone, place):
    gaps = np.linalg.norm(poses(rig, FRAMES.tolist(), [bone])[:, 0, :3, 3] - place, axis=1)
    return FRAMES[gaps < 1e-4].tolist()


def blend(rig, lock, frames):
    """How far the hand of `control_rig` has gone from its animation to the empty."""
    live = poses(rig, frames, ["Hand"])[:, 0, :3, 3]
    with edit.silenced([lock]):
        free = poses(rig, frames, ["Hand"])[:, 0, :3, 3]
    goal = np.array(lock.empty.location)
    return np.linalg.norm(live - free, axis=1) / np.linalg.norm(goal - free, axis=1)


@pytest.mark.parametrize(("first", "last", "blends"), [(20, 60, 3), (20, 20, 0), (20, 30, 2.5)])
def test_a_hold_is_full_on_exactly_its_frames_and_bakes(first, last, blends):
    rig = fk_shot()
    outside = [*range(1, first - 2), *range(last + 3, 91)]
    pose, free = world(rig, "RightHand", first), poses(rig, outside)
    go_to(70)
    lock = api.hold(rig, "RightHand", first, last, blends, blends)
    assert held_frames(rig, "RightHand", pose.translation) == list(range(first, last + 1))
    assert_same(poses(rig, range(first, last + 1), ["RightHand"]), pose)
    assert_same(poses(rig, outside), free, 1e-6)
    assert lock.name == "RightHand_Lock_0020"
    assert_bake_is_exact([lock], last=70)


def test_on_a_library_override_it_holds_is_retimed_baked_and_unbaked(tmp_path):
    rig = overridden(fk_shot, tmp_path)
    Clip.played_by(rig.animation_data).copy().assign_to(rig.animation_data)
    place = world(rig, "RightHand", 20).translation
    api.hold(rig, "RightHand", 20, 60)
    for step, last in (
        (lambda _: None, 60),
        (lambda _: ops.retime_lock(last=50), 50),
        (lambda own: api.bake(api.locks(own), reversible=True), 50),
        (api.unbake, 50),
    ):
        select_bones(rig, "RightHand")
        step(rig)
        save_and_reopen(tmp_path)
        rig = bpy.data.objects["Hero", None]
        assert held_frames(rig, "RightHand", place) == list(range(20, last + 1))


def test_the_blends_ease_and_follow_the_strip_and_need_no_extension(tmp_path):
    rig = control_rig()
    lock = api.hold(rig, "Hand", 20, 30, 8, 4)
    share = np.arange(8) / 8
    eased = 3 * share**2 - 2 * share**3
    assert np.allclose(blend(rig, lock, range(12, 20)), eased, atol=1e-3)
    lock.strips[0].strip.frame_end_ui = 44
    lock.strips[0].strip.blend_out = 8
    assert np.allclose(blend(rig, lock, range(44, 36, -1)), eased, atol=1e-3)
    look = poses(rig, range(10, 46))
    try:
        gh_ik_lock.unregister()
        save_and_reopen(tmp_path)
        assert_same(poses(bpy.data.objects["Rig"], range(10, 46)), look, 1e-6)
    finally:
        gh_ik_lock.register()


def test_any_lock_can_be_eased_and_stays_so_when_repaired():
    rig = control_rig()
    lock = api.lock(rig, "Hand", frame=10, length=20, blend_out=4)
    for is_eased, share in ((True, 5 / 32), (False, 1 / 4), (True, 5 / 32)):
        with transaction() as journal:
            edit.set_eased(api.locks(rig)[0], is_eased, journal)
        assert blend(rig, lock, [29]) == pytest.approx(share, abs=1e-3)
    rig.pose.bones["Hand"].constraints.remove(lock.constraint("COPY_ROTATION"))
    repair(lock)
    assert blend(rig, api.locks(rig)[0], [29]) == pytest.approx(5 / 32, abs=1e-3)


def test_hold_takes_the_pose_on_show_and_release_moves_its_end_either_way():
    rig = fk_shot()
    select_bones(rig, "RightHand")
    go_to(20)
    rig.pose.bones["RightForeArm"].rotation_quaternion.z += 0.1
    place = world(rig, "RightHand").translation
    ops.hold()
    assert held_frames(rig, "RightHand", place) == list(range(20, 91))
    for last in (60, 72, 20, 45):
        go_to(last)
        ops.release()
        assert bpy.context.scene.frame_current == last
        assert held_frames(rig, "RightHand", place) == list(range(20, last + 1))


def test_release_lets_go_of_the_top_hold_on_that_frame_and_of_no_other():
    rig = control_rig()
    for first, last in ((5, 8), (15, 40), (20, 40), (60, 70)):
        api.hold(rig, "Hand", first, last)
    api.release(rig, "Hand", 30)
    assert [lock.end for lock in api.locks(rig)] == [11, 43, 33, 73]


@pytest.mark.parametrize(("playhead", "posed_on"), [(5, 16), (30, 30)])
@pytest.mark.parametrize("frames", ["PREVIEW", "KEYS"])
def test_it_takes_the_preview_range_or_the_selected_keys(frames, playhead, posed_on):
    rig, scene = fk_shot(), bpy.context.scene
    select_bones(rig, "RightHand")
    scene.use_preview_range = frames == "PREVIEW"
    scene.frame_preview_start, scene.frame_preview_end = 16, 48
    for (path, _), curve in curves_of(rig).items():
        for point in curve.keyframe_points:
            point.select_control_point = "Hand" not in path or point.co.x in (16, 48)
    place = world(rig, "RightHand", posed_on).translation
    go_to(playhead)
    ops.hold(frames=frames)
    assert held_frames(rig, "RightHand", place) == list(range(16, 49))


def test_refusals_name_the_way_out_and_change_nothing():
    rig = control_rig()
    select_bones(rig, "Hand")
    api.hold(rig, "Hand", 20, 30)
    before = file_state()
    with pytest.raises(RuntimeError, match="Hold From Here"):
        ops.release()
    with pytest.raises(RuntimeError, match="Press P"):
        ops.hold(frames="PREVIEW")
    with pytest.raises(api.IKLockError, match="Swap"):
        api.hold(rig, "Hand", 30, 20)
    with pytest.raises(api.IKLockError, match="blend in"):
        api.hold(rig, "Hand", 20, 30, -1)
    assert file_state() == before
