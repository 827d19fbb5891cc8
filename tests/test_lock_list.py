"""The lock list's edits and repairs, and the overlay's shapes."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.ui.locks import choice, snapshot
from gh_ik_lock.ui.overlay import drawing, paint
from gh_ik_lock.workflows.locks.timing import Timing

from .support.poses import assert_bake_is_exact, assert_same, go_to, head, look_unchanged, poses
from .support.rigs import duplicate, humanoid, key, select_bones, select_objects
from .test_lock import PARTS, delete_part

ops = bpy.ops.gh_ik_lock


@pytest.fixture
def rig():
    rig = humanoid()
    select_bones(rig)
    return rig


def rows(rig):
    bpy.context.view_layer.update()
    return list(snapshot.rows_of(rig).values())


def test_range_blends_weight_and_mute_are_edited_in_place(rig):
    free = head(rig, "LeftFoot", 30)
    lock = api.lock(rig, "LeftFoot", frame=10)
    copy = duplicate(rig)
    fields = bpy.data.actions[lock.name]
    fields.gh_ik_lock_end, fields.gh_ik_lock_start, fields.gh_ik_lock_blend_out = 40, 5, 8
    assert (head(rig, "LeftFoot", 30) - lock.empty.location).length < 1e-5
    fields.gh_ik_lock_weight = 0.5
    assert (head(rig, "LeftFoot", 30) - free.lerp(lock.empty.location, 0.5)).length < 1e-5
    (row,) = rows(rig)
    assert (row.start, row.end, row.timing, row.weight) == (5, 40, Timing(8, 32, 3, 8), 0.5)
    assert rows(copy)[0].weight == 1
    assert row.is_active(30) and not row.is_active(41)
    fields.gh_ik_lock_muted = True
    assert (head(rig, "LeftFoot", 30) - free).length < 1e-5 and fields.gh_ik_lock_muted


def test_each_rows_buttons(rig):
    first, second, third = (api.lock(rig, "LeftFoot", frame=frame) for frame in (5, 20, 35))
    ops.jump_to_lock(key=second.key)
    assert bpy.context.scene.frame_current == 23
    with look_unchanged(rig, range(1, 50)):
        ops.bake_lock(key=first.key)
    ops.remove_lock(key=second.key)
    ops.move_lock(key=third.key, bone="RightFoot")
    (moved,) = api.locks(rig)
    assert (moved.bone, moved.start, moved.end) == ("RightFoot", 35, 45)
    ops.select_lock(key=moved.key)
    assert bpy.context.selected_objects == [moved.empty] and bpy.context.mode == "OBJECT"


@pytest.mark.parametrize("bone", ["LeftFoot", "Hips"])
@pytest.mark.parametrize("part", sorted(set(PARTS) - {"collection", "constraints"}))
def test_a_broken_lock_is_flagged_and_repaired(rig, bone, part):
    lock = api.lock(rig, bone, frame=10)
    if part != "empty":
        lock.empty.location.z += 0.05
    look = poses(rig, range(1, 30))
    delete_part(lock, part)
    (row,) = rows(rig)
    assert "deleted" in row.problem
    ops.repair_lock(key=row.key)
    assert [row.problem for row in rows(rig)] == [""]
    assert_same(poses(rig, range(1, 30)), look)
    assert_bake_is_exact(api.locks(rig))
    assert list(bpy.data.objects) == [rig] and not rig.animation_data.nla_tracks


def test_an_unreachable_lock_is_flagged_drawn_and_shortened(rig):
    key(rig, "location", {15: (0, 0, 0), 40: (0, -0.8, 0)})
    lock = api.lock(rig, "LeftFoot", frame=5, length=40)
    assert "out of reach" in rows(rig)[0].problem
    go_to(38)
    start, end = drawing.viewport_shapes([rig], 38)["LINES", paint.TROUBLED][:2]
    assert np.allclose([start, end], [head(rig, "LeftFoot"), lock.empty.location], atol=1e-6)
    ops.repair_lock(key=lock.key)
    (row,) = rows(rig)
    assert not row.problem and row.start == 5 and 20 < row.end < 35 and not api.check(lock)


def test_a_duplicate_takes_its_locks_to_where_it_is_put(rig):
    lock = api.lock(rig, "LeftFoot", frame=10)
    copy = duplicate(rig)
    copy.location.x = 0.1
    assert (head(rig, "LeftFoot", 15) - lock.empty.location).length < 1e-5
    apart = head(copy, "LeftFoot", 15) - head(rig, "LeftFoot", 15)
    assert apart[:] == pytest.approx((0.1, 0, 0), abs=1e-5)


def test_a_changed_rotation_mode_is_followed(rig):
    lock = api.lock(rig, "LeftFoot", frame=10)
    rig.pose.bones["LeftLeg"].rotation_mode = "XYZ"
    rig.pose.bones["LeftLeg"].rotation_euler.x = 0.3
    assert (head(rig, "LeftFoot", 15) - lock.empty.location).length < 1e-5


def test_the_overlay_shows_footprints_on_the_floor(rig):
    api.lock(rig, "LeftFoot", frame=1)
    api.lock(rig, "RightHand", frame=30)
    go_to(5)
    shapes = drawing.viewport_shapes([rig], 5)
    sole = np.array(shapes["LINES", paint.HELD])
    assert np.allclose(sole[:, 2], 0, atol=1e-5) and sole[:, 1].min() < -0.14
    assert ("LINES", paint.WAITING) not in shapes and len(shapes["POINTS", paint.WAITING]) == 1


def test_the_held_frames_stay_while_their_blends_change_and_any_lock_eases(rig):
    lock = api.lock(rig, "Hips", frame=10)
    fields = bpy.data.actions[lock.name]
    fields.gh_ik_lock_last, fields.gh_ik_lock_first = 40, 20
    fields.gh_ik_lock_lead_in, fields.gh_ik_lock_lead_out = 8, 0
    assert (lock.start, lock.end, fields.gh_ik_lock_first) == (12, 40, 20)
    for is_eased, share in ((True, 5 / 32), (False, 1 / 4)):
        fields.gh_ik_lock_eased = is_eased
        go_to(14)
        assert lock.constraint("COPY_LOCATION").influence == pytest.approx(share, abs=1e-4)
        assert rows(rig)[0].strength(14) == share and fields.gh_ik_lock_eased == is_eased


def test_the_list_follows_the_new_lock_the_bone_the_playhead_and_the_empty(rig):
    def chosen():
        bpy.context.view_layer.update()
        return choice.chosen(bpy.context).key

    early, late = (api.lock(rig, "LeftFoot", frame=frame) for frame in (5, 30))
    chosen()
    hand = api.lock(rig, "RightHand", frame=15)
    assert chosen() == hand.key
    select_bones(rig, "LeftFoot")
    assert chosen() == early.key
    go_to(33)
    assert chosen() == late.key
    choice.choose(bpy.context, early.key)
    assert chosen() == early.key and choice.at_hand(bpy.context)
    select_bones(rig, "Head")
    assert chosen() == early.key and not choice.at_hand(bpy.context)

    select_objects(hand.empty)
    assert chosen() == hand.key
    bpy.data.actions[hand.name].gh_ik_lock_last = 28
    ops.select_lock()
    assert hand.end == 31 and bpy.context.active_pose_bone.name == "RightHand"


@pytest.mark.parametrize(
    ("size", "system", "scale", "words"),
    [
        (1, "METRIC", 1, "by up to {cm:.2f} cm."),
        (100, "METRIC", 0.01, "by up to {cm:.2f} cm."),
        (1, "IMPERIAL", 1, "by up to {inches:.2f} in."),
        (1, "NONE", 1, "by up to {units:.3g} units."),
        (17, "METRIC", 1, "by up to {units:.3g} units ({share:.0f}% of the figure)."),
    ],
)
def test_distances_suit_the_figure_and_the_scenes_units(size, system, scale, words):
    units = bpy.context.scene.unit_settings
    units.system, units.scale_length = system, scale
    rig = humanoid(size=size)
    lock = api.lock(rig, "LeftFoot", frame=10)
    lock.empty.location.z -= 0.3 * size
    gap = max((head(rig, "LeftFoot", f) - lock.empty.location).length for f in range(13, 18))
    cm = 100 * gap * scale
    (message,) = api.check(lock)
    assert words.format(cm=cm, inches=cm / 2.54, units=gap, share=gap / size / 0.015) in message
