"""Moving locks in time, and retiming a shot with its locks and props."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.workflows.locks.timing import Timing, timing_of

from .support.actions import add_sway
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    go_to,
    head,
    keys_of,
    poses,
    save_and_reopen,
)
from .support.rigs import add_empty, drifting_leg, duplicate, humanoid, key, push_down, select_bones
from .support.shots import fk_shot
from .support.touching import cup_in, right_arm, standing, table_for
from .support.walks import walking
from .test_change_lock import HAND, partner
from .test_operators import selection

ops = bpy.ops.gh_ik_lock
FRAMES = np.arange(1, 101)


def stretched(frames, first, last, new_last):
    return np.interp(
        frames, (-1e4, first, last, last + 1e4), (-1e4, first, new_last, new_last + 1e4)
    )


def places(owner, frames):
    return np.array([(go_to(frame), owner.matrix_world.copy())[1] for frame in frames])


def shake(lock, *frames):
    place = lock.empty.location.copy()
    key(
        lock.empty,
        "location",
        {f: place + Vector((0.02, 0, 0.02)) * (n % 2) for n, f in enumerate(frames)},
    )


def held(rig):
    return [lock.held for lock in api.locks(rig)]


def test_a_moved_lock_takes_its_keys_and_its_partner_along():
    """Case 79."""
    rig, other, cup = fk_shot(), partner(), add_empty("Cup", (-0.6, 0, 1.4))
    lock = api.hold(rig, HAND, 20, 40)
    shake(lock, 20, 25, 30, 35, 40)
    api.hold(other, "LeftHand", 22, 38, attach_to=(rig, HAND))
    api.hold(other, "LeftHand", 80, 90, attach_to=(rig, HAND))
    api.hold(other, "Head", 20, 40, attach_to=(rig, "Head"), position=False)
    api.carry(cup, (other, "LeftHand"), 24, 36)
    frames, keys = np.arange(24, 37), keys_of(rig)
    looks = poses(rig, frames, [HAND]), poses(other, frames, ["LeftHand"]), places(cup, frames)
    assert api.move(lock, 20) == []
    assert held(other) == [(20, 40), (42, 58), (80, 90)] and keys_of(rig) == keys
    assert_same(poses(rig, frames + 20, [HAND]), looks[0])
    assert_same(poses(other, frames + 20, ["LeftHand"]), looks[1])
    assert_same(places(cup, frames + 20), looks[2])


def test_a_lock_and_its_partner_move_once_and_a_duplicate_stays():
    rig = fk_shot()
    lock = api.hold(rig, HAND, 20, 40)
    shake(lock, 20, 30, 40)
    second = api.hold(rig, "LeftHand", 20, 40, attach_to=(rig, HAND))
    twin = duplicate(rig)
    look = poses(twin, FRAMES[:60:3])
    api.move([lock, second], -5)
    assert held(rig) == [(15, 35)] * 2
    assert_same(poses(twin, FRAMES[:60:3]), look)


def table_shot():
    rig, cup = fk_shot(), add_empty("Cup", (0.6, 0, 1.4))
    key(cup, "location", {1: (0.6, 0, 1.2), 30: (0.6, 0, 1.4), 70: (0.6, 0, 1.4), 95: (0, 0, 0)})
    shake(api.hold(rig, HAND, 20, 60), 20, 28, 44, 60)
    api.lock(rig, "LeftFoot", frame=70)
    api.lock(rig, "RightFoot", frame=2)
    api.carry(cup, (rig, "LeftHand"), 36, 64)
    return rig, cup


@pytest.mark.parametrize("span", [(16, 48, 80), (33, 66, 50), (25, 41, 57), (0, 100, 125)])
def test_every_pose_comes_on_its_new_frame(span, tmp_path):
    rig, cup = table_shot()
    looks, new = (poses(rig, FRAMES), places(cup, FRAMES)), stretched(FRAMES, *span)
    assert api.retime(rig, *span) == []
    # Blender works the automatic handles out again whenever a key is edited.
    for curve in curves_of(rig).values():
        curve.update()
    save_and_reopen(tmp_path)
    rig, cup = bpy.data.objects["Hero"], bpy.data.objects["Cup"]
    assert_same(poses(rig, new), looks[0])
    assert_same(places(cup, new), looks[1])
    frames = range(1, 130, 2)
    look = poses(rig, frames)
    api.bake_all(rig)
    assert_same(poses(rig, frames), look)


def test_a_change_of_frame_rate_adds_no_key_and_frees_no_handle():
    rig, _ = table_shot()
    before = keys_of(rig)
    api.retime(rig, 0, 100, 250)
    for channel, keys in keys_of(rig).items():
        assert [(x[0], x[1], *x[6:]) for x in keys] == [
            (2.5 * x[0], x[1], *x[6:]) for x in before[channel]
        ]


def test_a_range_moves_up_to_the_keys_before_it():
    rig, _ = table_shot()
    later, earlier = np.arange(48, 100), np.arange(1, 34)
    looks = poses(rig, later), poses(rig, earlier)
    api.retime(rig, 48, 66, 60, new_first=42)
    assert_same(poses(rig, later - 6), looks[0])
    assert_same(poses(rig, earlier), looks[1])


def test_stepped_keys_stay_stepped():
    rig = fk_shot()
    for curve in curves_of(rig).values():
        for point in curve.keyframe_points:
            point.interpolation = "CONSTANT"
    api.hold(rig, HAND, 20, 60, blend_in=8)
    look, count = poses(rig, FRAMES), sum(map(len, keys_of(rig).values()))
    api.retime(rig, 10, 50, 90)
    assert_same(poses(rig, stretched(FRAMES, 10, 50, 90)), look)
    assert sum(map(len, keys_of(rig).values())) == count


@pytest.mark.parametrize("span", [(1, 100, 199), (-20, -10, 30), (33, 48, 63)])
@pytest.mark.parametrize("is_in_the_clip", [False, True])
def test_clips_in_strips(span, is_in_the_clip):
    rig = fk_shot()
    first = rig.animation_data.action
    if is_in_the_clip:
        shake(api.hold(rig, HAND, 20, 60), 20, 40, 60)
    push_down(rig)
    if not is_in_the_clip:
        shake(api.hold(rig, HAND, 20, 60), 20, 40, 60)
    track = next(x.track for x in nla.placed_strips(rig) if x.action == first)
    second = first.copy()
    second.pop("gh_ik_lock_locks", None)
    track.strips.new("Later", 101, second)
    frames = np.arange(1, 200, 3)
    look = poses(rig, frames)
    api.retime(rig, *span)
    assert_same(poses(rig, stretched(frames, *span)), look)


def test_a_repeating_strip_is_retimed_whole_with_every_lap():
    rig = humanoid()
    api.hold(rig, "LeftFoot", 20, 40)
    push_down(rig).repeat = 2
    frames = np.arange(2, 119, 3)
    look, before = poses(rig, frames), file_state()
    with pytest.raises(api.IKLockError, match="more than once"):
        api.retime(rig, 10, 30, 40)
    assert file_state() == before
    api.retime(rig, 1, 119, 237)
    assert_same(poses(rig, 2 * frames - 1), look)


def test_other_clips_and_other_players_stay():
    rig = fk_shot()
    shot = rig.animation_data.action
    api.hold(rig, HAND, 20, 60)
    add_sway(rig, "Other", (0.1, 0, 0))
    api.hold(rig, "LeftFoot", 20, 40)
    twin = duplicate(rig)
    twin.animation_data.action = rig.animation_data.action
    look, keys = poses(twin, FRAMES[::5]), file_state()["actions"][shot.name]
    api.retime(rig, 1, 60, 119)
    assert [x.held for x in api.locks(rig, all_actions=True) if x.action == shot] == [(20, 60)]
    assert held(rig) == [(39, 79)] and file_state()["actions"][shot.name] == keys
    assert_same(poses(twin, FRAMES[::5]), look)


def test_contacts_go_along_and_a_new_run_still_replaces_them():
    rig, _ = walking()
    scene = bpy.context.scene
    api.auto_lock(rig)
    frames, count = np.arange(scene.frame_start, scene.frame_end), len(api.locks(rig))
    look, span = poses(rig, frames), (10, 30, 50)
    keys = {lock.key for lock in api.locks(rig)}
    api.retime(rig, *span)
    assert_same(poses(rig, stretched(frames, *span)), look)
    scene.frame_end += 20
    api.auto_lock(rig)
    assert count and not keys & {lock.key for lock in api.locks(rig)}


def test_a_pull_goes_along():
    rig = fk_shot()
    lock = api.hold(rig, HAND, 20, 30, pull=1.0)
    lock.empty.location.y -= 0.6
    api.retime(rig, 1, 16, 31)
    assert (head(rig, HAND, 45) - lock.empty.location).length < 1e-3
    assert_bake_is_exact(api.locks(rig))


def test_an_anchor_keeps_its_blends_in_seconds_and_its_open_end():
    rig, anchor = fk_shot(), api.create_anchor("RIGHT_HAND")
    key(anchor.empty, "location", {10: (-0.45, -0.15, 1.3), 50: (-0.4, -0.2, 1.3)})
    anchor.activate(rig, frame=10)
    anchor.deactivate(frame=40)
    anchor.activate(rig, frame=60)
    look = poses(rig, [30, 40, 70])
    api.retime(rig, 65, 80, 90)
    api.retime(rig, 0, 50, 100)
    assert timing_of(api.locks(rig)[0]) == Timing(26, 80, 6, 6)
    assert_same(poses(rig, [60, 80, 115 + 5 * 25 / 15]), look)
    bpy.context.scene.frame_end = 400
    assert held(rig)[1] == (116, 400)


def test_two_characters_one_after_the_other():
    (rig, cup), other = table_shot(), partner()
    api.hold(other, "LeftHand", 25, 50, attach_to=(rig, HAND))
    api.carry(cup, (other, "RightHand"), 64, 80)
    looks = poses(other, FRAMES), places(cup, FRAMES)
    (note,) = api.retime(rig, 0, 100, 200)
    assert "Retime 'Other'" in note
    assert api.retime(other, 0, 100, 200) == []
    assert_same(poses(other, 2 * FRAMES), looks[0])
    assert_same(places(cup, 2 * FRAMES), looks[1])


def test_unbake_after_a_retime():
    rig, cup = table_shot()
    looks, span = (poses(rig, FRAMES), places(cup, FRAMES)), (25, 48, 71)
    new = stretched(FRAMES, *span)
    api.bake_all(rig, reversible=True)
    api.retime(rig, *span)
    for _ in ("baked", "live"):
        assert_same(poses(rig, new), looks[0])
        assert_same(places(cup, new), looks[1])
        if not api.locks(rig):
            assert len(api.unbake(rig)) == 4
    assert (20, 83) in held(rig) and held(cup) == [(47, 87)]


def test_an_ik_target_goes_along():
    rig, target = drifting_leg(), add_empty("Target")
    key(target, "location", {1: (0.1, 0, 0.2), 40: (0.1, -0.1, 0.25)})
    reach = rig.pose.bones["Shin"].constraints.new("IK")
    reach.target, reach.chain_count = target, 2
    api.hold(rig, "Foot", 10, 30)
    look = poses(rig, FRAMES[:50])
    api.retime(rig, 15, 25, 35)
    assert_same(poses(rig, stretched(FRAMES[:50], 15, 25, 35)), look)


def test_a_hold_that_was_never_released_still_lasts_to_the_end():
    rig = fk_shot()
    select_bones(rig, HAND)
    go_to(20)
    ops.hold()
    api.retime(rig, 30, 60, 40)
    bpy.context.scene.frame_end = 300
    assert held(rig) == [(20, 300)]


@pytest.mark.slow
def test_a_resting_hand_and_a_grip_go_along():
    rig = standing("mannequiny.glb")
    arm = right_arm(rig)
    api.rest(api.hold(rig, arm.end, 20, 30, 10, 10), *table_for(rig, arm))
    api.carry(cup := cup_in(rig, arm, 60), (rig, arm.end), 60, 70, grip=True)
    frames = np.array([1, 20, 30, 50, 58, 65, 72, 80])
    looks = poses(rig, frames), places(cup, frames)
    api.retime(rig, 0, 1000, 2000)
    assert_same(poses(rig, 2 * frames), looks[0])
    assert_same(places(cup, 2 * frames), looks[1])


def test_what_cannot_be_retimed_changes_nothing():
    rig, _ = table_shot()
    lock, before = api.locks(rig)[0], file_state()
    for refused, words in (
        (lambda: api.retime(rig, 33, 66, 20), "cross the keys"),
        (lambda: api.retime(rig, 48, 66, 48, new_first=30), "cross the keys on frame 33"),
        (lambda: api.retime(rig, 66, 33, 80), "later last frame"),
        (lambda: api.retime(rig, 33, 33, 40), "later last frame"),
        (lambda: api.retime(rig, 1, 100, 1.01), "fall on each other"),
        (lambda: api.retime(rig, 1, 100, 1e6), "too late"),
        (lambda: api.retime(rig, 1, float("nan"), 5), "Use a number"),
        (lambda: api.retime("Hero", 1, 10, 20), "not an armature"),
        (lambda: api.move(lock, "far"), "Use a number"),
        (lambda: api.move(lock, 2e6), "Use a number"),
    ):
        with pytest.raises(api.IKLockError, match=words):
            refused()
        assert file_state() == before, words
    next(iter(curves_of(rig).values())).modifiers.new("CYCLES")
    before = file_state()
    with pytest.raises(api.IKLockError, match="Cycles"):
        api.retime(rig, 40, 90, 100)
    assert file_state() == before


def test_retime_shot_is_one_undo_step():
    rig, _ = table_shot()
    select_bones(rig, HAND)
    look, selected, before = poses(rig, FRAMES[::3]), selection(), file_state()
    ops.retime()
    assert file_state() == before
    bpy.ops.ed.undo_push()
    ops.retime("EXEC_DEFAULT", True, first=16, last=48, new_last=80)
    assert selection() == selected
    assert_same(poses(rig, stretched(FRAMES[::3], 16, 48, 80)), look)
    bpy.ops.ed.undo()
    assert_same(poses(bpy.data.objects["Hero"], FRAMES[::3]), look)


def face_on(rig, name="Face"):
    """A point that a shape key raises, in a mesh that the rig deforms."""
    face = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    bpy.context.scene.collection.objects.link(face)
    face.data.from_pydata([(0, 0, 0)], [], [])
    face.modifiers.new("Armature", "ARMATURE").object = rig
    face.shape_key_add()
    smile = face.shape_key_add(name="Smile")
    smile.data[0].co.z = 1
    key(smile, "value", {10: 0.0, 30: 1.0, 70: 0.0})
    return face


def smiles(face, frames):
    graph = bpy.context.evaluated_depsgraph_get
    return [(go_to(x), face.evaluated_get(graph()).data.vertices[0].co.z)[1] for x in frames]


@pytest.mark.parametrize("in_a_strip", [False, True])
def test_shape_keys_stay_in_step_with_the_body(in_a_strip):
    rig = fk_shot()
    face, teeth, stranger = face_on(rig), face_on(rig, "Teeth"), face_on(partner(), "Stranger")
    Clip.played_by(face.data.shape_keys.animation_data).assign_to(
        teeth.data.shape_keys.animation_data, Journal()
    )
    if in_a_strip:
        push_down(face.data.shape_keys)
    look, new = smiles(face, FRAMES[::4]), stretched(FRAMES[::4], 20, 50, 80)
    assert api.retime(rig, 20, 50, 80) == []
    for mesh, frames in ((face, new), (teeth, new), (stranger, FRAMES[::4])):
        assert smiles(mesh, frames) == pytest.approx(look, abs=1e-4)


def test_shape_keys_that_another_character_shows_keep_their_timing():
    rig = fk_shot()
    face, twin = face_on(rig), face_on(partner(), "Twin")
    twin.data = face.data
    look, body = smiles(twin, FRAMES[::4]), poses(rig, [50])
    (note,) = api.retime(rig, 20, 50, 80)
    assert "'Face' keep their timing" in note and "'Twin'" in note
    assert smiles(twin, FRAMES[::4]) == look
    assert_same(poses(rig, [80]), body)
