"""Rest On, its arcs, and grips, measured on the skin."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.ui.locks.resting import surface_along
from tools.skins import add_tubes

from .support.actions import switch
from .support.poses import (
    assert_same,
    difference,
    file_state,
    go_to,
    head,
    poses,
    save_and_reopen,
    world,
)
from .support.reaching import figure
from .support.rigs import add_empty, key, select_bones, select_objects
from .support.touching import (
    MILLIMETRE,
    box,
    cup_in,
    cylinder,
    gap,
    palm_at,
    palm_of,
    right_arm,
    standing,
    table_for,
    under,
)

FRAMES, ops = range(1, 61), bpy.ops.gh_ik_lock
LIBRARY, MANNEQUIN, KNIGHT = "m2m_base_clips.glb", "mannequiny.glb", "Knight.glb"
pytestmark = pytest.mark.slow
NEAR = 5 * MILLIMETRE


def rested(name=MANNEQUIN, blend=10, **options):
    rig = standing(name)
    arm = right_arm(rig)
    table, spot = table_for(rig, arm)
    lock = api.hold(rig, arm.end, 20, 40, blend, blend, **options)
    return rig, arm, table, api.rest(lock, table, spot)


def assert_lies(rig, limb, surface, frame=30):
    parts = [palm_of(rig, limb), *(under(rig, line[-1]) for line in limb.fingers)]
    gaps = [gap(rig, each, surface, frame) for each in parts]
    assert np.abs(gaps).max() < NEAR, gaps


def assert_clear(rig, limb, surface, frames=FRAMES):
    gaps = {frame: gap(rig, under(rig, limb.lower), surface, frame) for frame in frames}
    assert min(gaps.values()) > -3 * MILLIMETRE, gaps


def assert_bakes(rig, locks):
    look = poses(rig, FRAMES)
    api.bake(locks, reversible=True)
    assert_same(poses(rig, FRAMES), look)
    assert not any(x.name.startswith("GHIK") for bone in rig.pose.bones for x in bone.constraints)
    api.unbake(locks[0].rig)
    assert_same(poses(rig, FRAMES), look)


@pytest.mark.parametrize("name", [LIBRARY, MANNEQUIN, KNIGHT])
def test_a_hand_goes_from_its_side_onto_a_table_and_back(name):
    rig, arm, table, lock = rested(name)
    assert_lies(rig, arm, table)
    assert_clear(rig, arm, table, np.arange(10, 50.5, 0.5))
    for first, second in ((19, 20), (41, 40)):
        step = head(rig, arm.end, first) - head(rig, arm.end, second)
        assert np.degrees(step.angle((0, 0, 1))) < 10
    assert not api.check(lock)
    assert_bakes(rig, [lock])


def test_it_changes_only_its_own_frames_and_leaves_nothing_behind():
    rig = standing(MANNEQUIN)
    table, spot = table_for(rig, arm := right_arm(rig))
    free, before = poses(rig, FRAMES), file_state()
    lock = api.rest(api.hold(rig, arm.end, 20, 40), table, spot)
    outside = np.r_[:17, 42:60]
    assert_same(poses(rig, FRAMES)[outside], free[outside])
    assert_clear(rig, arm, table, range(17, 44))
    api.remove(lock)
    assert file_state() == before


def test_a_subdivided_skin_touches_with_what_shows():
    rig = standing(KNIGHT)
    for mesh in rig.children:
        mesh.modifiers.new("Weld", "WELD")
        with bpy.context.temp_override(object=mesh):
            bpy.ops.object.modifier_apply(modifier="Weld")
        mesh.modifiers.new("Subdivision", "SUBSURF")
    table, spot = table_for(rig, arm := right_arm(rig))
    api.rest(api.hold(rig, arm.end, 20, 40), table, spot)
    assert_lies(rig, arm, table)


def test_it_rides_along_and_follows_edits():
    rig, arm, table, lock = rested()
    key(
        table, "location", {20: table.location.copy(), 40: table.location + Vector((0.03, 0, 0.05))}
    )
    assert_lies(rig, arm, table, 40)
    assert_clear(rig, arm, table, range(40, 51))
    api.move(lock, 6)
    assert_lies(rig, arm, table, 26)
    assert_clear(rig, arm, table, range(16, 57))


def test_attaching_it_to_its_own_surface_changes_nothing():
    rig, _, table, lock = rested()
    look = poses(rig, FRAMES[::5])
    api.attach(lock, table)
    assert_same(poses(rig, FRAMES[::5]), look)


def test_it_plays_without_the_extension(tmp_path):
    rig, _, _, _ = rested()
    name, look = rig.name, poses(rig, FRAMES)
    gh_ik_lock.unregister()
    try:
        save_and_reopen(tmp_path)
        assert_same(poses(bpy.data.objects[name], FRAMES), look)
    finally:
        gh_ik_lock.register()
    save_and_reopen(tmp_path)
    assert_same(poses(bpy.data.objects[name], FRAMES), look)


def test_a_hand_that_is_sunk_comes_up_to_the_top():
    rig, arm, table, lock = rested()
    api.rest(lock, None)
    assert not lock.rig.pose.bones[arm.fingers[0][0]].constraints
    lock.empty.location.z -= 0.06
    api.rest(lock, table)
    assert_lies(rig, arm, table)
    assert head(rig, arm.end, 30).z > table.location.z


def test_animation_that_ploughs_through_the_table_gets_a_longer_blend():
    rig, arm, table, lock = rested(blend=15)
    api.rest(lock, None)
    api.bake(lock)
    assert min(gap(rig, under(rig, arm.end), table, frame) for frame in range(6, 17)) < -0.01
    lock = api.rest(api.hold(rig, arm.end, 20, 40), table)
    assert lock.held == (20, 40)
    assert_clear(rig, arm, table)


def test_a_mirrored_wall_and_a_slope():
    rig = standing(MANNEQUIN)
    arm = right_arm(rig)
    ahead = head(rig, arm.upper, 1) + Vector((0, -0.42, -0.1))
    wall = box("Wall", ahead + Vector((-1, -0.1, -1)), ahead + Vector((1, 0, 1)))
    wall.scale.x *= -1
    lock = api.rest(api.hold(rig, arm.end, 20, 40, 10, 10), wall, ahead)
    assert_lies(rig, arm, wall)
    assert_clear(rig, arm, wall)
    assert head(rig, arm.fingers[1][-1], 30).z > head(rig, arm.end, 30).z + 0.08
    wall.rotation_euler.x = 0.5
    api.rest(lock, wall, ahead)
    assert_lies(rig, arm, wall)


def test_an_anchor_on_a_table():
    rig = standing(MANNEQUIN)
    table, spot = table_for(rig, arm := right_arm(rig))
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location = spot
    lock = anchor.activate(rig, frame=10)
    anchor.deactivate(25)
    assert gap(rig, under(rig, arm.end), table, 22) < -0.01
    api.rest(lock, table)
    anchor.activate(rig, frame=40)
    table.location.z += 0.02
    for frame in (22, 55):
        assert_lies(rig, arm, table, frame)
    assert_clear(rig, arm, table)
    assert_bakes(rig, api.locks(rig))


def test_a_sole_on_a_step():
    rig = standing(MANNEQUIN)
    leg = recognise(rig).legs[0]
    ankle = head(rig, leg.end, 1)
    step = box("Step", (ankle.x - 0.3, ankle.y - 0.7, 0), (ankle.x + 0.3, ankle.y - 0.26, 0.18))
    lock = api.rest(api.hold(rig, leg.end, 20, 40, 10, 10), step, (ankle.x, ankle.y - 0.42, 0.18))
    for part in (under(rig, leg.toe), {leg.end}):
        assert abs(gap(rig, part, step, 30)) < NEAR
    assert_clear(rig, leg, step)
    assert not api.check(lock)


def test_a_seat():
    rig = standing(LIBRARY)
    skeleton = recognise(rig)
    hips = head(rig, skeleton.hips, 1)
    seat = box("Seat", (-0.3, hips.y + 0.25, 0.3), (0.3, hips.y + 0.7, 0.48))
    feet = poses(rig, [40], [x.end for x in skeleton.legs])
    select_bones(rig, skeleton.hips)
    go_to(30)
    ops.rest_on(surface="Seat", at=(0, hips.y + 0.35, 0.48))
    assert abs(gap(rig, {skeleton.hips, *(x.upper for x in skeleton.legs)}, seat, 30)) < NEAR
    seated = world(rig, skeleton.hips, 30).copy()
    seat.scale.x *= -1
    assert difference(world(rig, skeleton.hips, 30), seated)[1] < 0.01
    assert difference(poses(rig, [40], [x.end for x in skeleton.legs]), feet)[0] < 0.02


@pytest.mark.parametrize("control", ["hand_ik.R", "hand_fk.R"])
def test_on_rigify(control):
    rig = figure("rigify").rig
    rig.pose.bones["upper_arm_parent.R"]["IK_FK"] = float("fk" in control)
    add_tubes(rig, 40_000, radius=0.008, only_deforming=True)
    table, spot = table_for(rig, arm := right_arm(rig))
    lock = api.rest(api.hold(rig, control, 20, 40, 10, 10), table, spot)
    assert not api.check(lock)
    assert_lies(rig, arm, table)
    assert_clear(rig, arm, table, range(10, 51))
    assert_bakes(rig, [lock])


@pytest.mark.parametrize("kind", ["crouched", "mixamo"])
def test_a_skeleton_without_skin(kind):
    rig = figure(kind).rig
    table, spot = table_for(rig, arm := right_arm(rig))
    lock = api.rest(api.hold(rig, arm.end, 20, 40, 10, 10), table, spot)
    for bone in (arm.end, *(line[-1] for line in arm.fingers)):
        assert 0 < head(rig, bone, 30).z - spot[2] < 0.04
    assert_bakes(rig, [lock])


def test_a_spot_out_of_reach_takes_the_body_along():
    rig = standing(MANNEQUIN)
    table, spot = table_for(rig, arm := right_arm(rig), drop=0.95, ahead=0.6)
    select_bones(rig, arm.end)
    go_to(25)
    ops.rest_on(surface="Table", at=spot)
    go_to(35)
    ops.release()
    (lock,) = api.locks(rig)
    assert lock.pull == 1 and lock.held == (25, 35) and not api.check(lock)
    assert_lies(rig, arm, table)
    assert_clear(rig, arm, table)
    assert_bakes(rig, [lock])


def test_the_chosen_lock_rests_whatever_is_selected_and_stops_with_another_target():
    rig = standing(MANNEQUIN)
    table, spot = table_for(rig, arm := right_arm(rig))
    lock = api.hold(rig, arm.end, 20, 40, 10, 10)
    select_bones(rig, recognise(rig).hips)
    ops.rest_on(key=lock.key, surface="Table", at=spot)
    assert_lies(rig, arm, table)
    assert not api.attach(*api.locks(rig), None).record.rests


def test_a_copy_of_the_action_and_a_duplicate_rest_too():
    rig, _, _, _ = rested()
    look = poses(rig, FRAMES)
    switch(rig, rig.animation_data.action.copy().name)
    assert_same(poses(rig, FRAMES), look)
    select_objects(rig, *rig.children)
    bpy.ops.object.duplicate()
    (twin,) = (each for each in bpy.context.selected_objects if each.pose)
    api.remove_all(rig)
    assert_same(poses(twin, FRAMES), look)


def test_what_is_no_surface_is_refused():
    rig = standing(MANNEQUIN)
    lock = api.hold(rig, right_arm(rig).end, 20, 40)
    bare = bpy.data.objects.new("Bare", bpy.data.meshes.new("Bare"))
    bpy.context.scene.collection.objects.link(bare)
    table, own = table_for(rig, right_arm(rig))[0], rig.children[0]
    cases = {"no mesh": (add_empty("Spot"),), "no faces": (bare,), "moves with": (own,)}
    cases["no point"] = table, (0, np.nan, 0)
    before = file_state()
    for message, arguments in cases.items():
        with pytest.raises(api.IKLockError, match=message):
            api.rest(lock, *arguments)
        assert file_state() == before


def gripped(name=MANNEQUIN):
    rig = standing(name)
    cup = cup_in(rig, arm := right_arm(rig), 20)
    return rig, arm, cup, api.carry(cup, (rig, arm.end), 20, 40, grip=True)


def assert_grips(rig, arm, cup, frame):
    for line in arm.fingers:
        assert abs(gap(rig, under(rig, line[-1]), cup, frame)) < NEAR
        assert gap(rig, under(rig, line[0]), cup, frame) > -NEAR


@pytest.mark.parametrize("name", [LIBRARY, MANNEQUIN])
def test_fingers_close_round_a_cup_and_open_again(name):
    rig = standing(name)
    cup, free = cup_in(rig, arm := right_arm(rig), 20), poses(rig, FRAMES)
    lock = api.carry(cup, (rig, arm.end), 20, 40, grip=True)
    for frame in (20, 40):
        assert_grips(rig, arm, cup, frame)
    outside = np.r_[:14, 45:60]
    assert_same(poses(rig, FRAMES)[outside], free[outside])
    assert not api.locks(rig) and api.locks(cup) == [lock]
    assert_bakes(rig, [lock])


def test_a_grip_follows_its_lock():
    rig, arm, cup, lock = gripped()
    tip = world(rig, arm.fingers[1][-1], 30).copy()
    cup.scale *= 0.7
    assert_grips(rig, arm, cup, 30)
    assert difference(world(rig, arm.fingers[1][-1], 30), tip)[0] > 0.005
    api.move(lock, 10)
    assert_grips(rig, arm, cup, 50)
    api.set_grip(lock, False)
    assert not rig.pose.bones[arm.fingers[1][0]].constraints
    api.set_grip(lock)
    assert_grips(rig, arm, cup, 50)
    api.remove(lock)
    bpy.context.view_layer.update()
    assert not any(bone.constraints for bone in rig.pose.bones)
    assert not [x for x in bpy.data.objects if "Lock" in x.name or "GHIK" in x.name]


def test_the_buttons_grip_and_bake_all_takes_it():
    rig = standing(MANNEQUIN)
    cup = cup_in(rig, arm := right_arm(rig), 20)
    select_bones(rig, arm.end)
    go_to(20)
    ops.pick_up(prop="Cup")
    assert_grips(rig, arm, cup, 60)
    go_to(30)
    ops.put_down(prop="Cup")
    look = poses(rig, FRAMES)
    assert_grips(rig, arm, cup, 30)
    api.bake_all(rig)
    assert_same(poses(rig, FRAMES), look)
    assert not any(bone.constraints for bone in rig.pose.bones)


def test_what_cannot_be_gripped_is_refused(caplog):
    rig = standing(MANNEQUIN)
    hand = rig, right_arm(rig).end
    wrist = head(*hand, 20)
    crate = box("Crate", wrist + Vector((-0.7, -0.3, -0.4)), wrist + Vector((-0.05, 0.3, 0.2)))
    spot, before = add_empty("Spot"), file_state()
    for prop, message in ((crate, "too large"), (spot, "no mesh")):
        with pytest.raises(api.IKLockError, match=message):
            api.carry(prop, hand, 20, 40, grip=True)
        assert file_state() == before
    api.carry(box("Far", (2, 2, 0), (2.05, 2.05, 0.05)), hand, 20, 40, grip=True)
    assert "do not reach" in caplog.text


def test_a_hand_without_fingers_just_carries(caplog):
    rig = standing(KNIGHT)
    wrist = head(rig, hand := right_arm(rig).end, 20)
    cup = box("Cup", wrist, wrist + Vector((0.05, 0.05, 0.1)))
    assert api.carry(cup, (rig, hand), 20, 40, grip=True) and "no finger bones" in caplog.text


def test_fingers_close_on_top_of_the_posing_controls():
    rig = standing(MANNEQUIN)
    api.add_controls(rig)
    key(
        rig.pose.bones["IK_IndexRight"],
        "rotation_quaternion",
        {1: (1, 0, 0, 0), 60: (1, 0.3, 0, 0)},
    )
    table, spot = table_for(rig, arm := right_arm(rig))
    lock = api.rest(api.hold(rig, "IK_HandRight", 12, 20, 10, 10), table, spot)
    assert_lies(rig, arm, table, 15)
    assert_clear(rig, arm, table, range(2, 31))
    assert_bakes(rig, [lock])
    cup = cup_in(rig, arm, 40)
    api.carry(cup, (rig, arm.end), 40, 50, grip=True)
    assert_grips(rig, arm, cup, 45)
    api.bake_controls(rig)
    assert_grips(rig, arm, cup, 45)


@pytest.mark.parametrize("stretch", [(-1, 1, 1), (1.3, 1, 1), (1, 1, 2)])
def test_a_surface_that_is_mirrored_or_stretched_later_does_not_distort_the_hand(stretch):
    rig = standing(MANNEQUIN)
    table, spot = table_for(rig, arm := right_arm(rig))
    table.location.x = spot[0] + 0.02
    api.rest(api.hold(rig, arm.end, 20, 40), table, spot)
    look, scale = world(rig, arm.end, 30).copy(), table.scale.copy()
    table.scale *= Vector(stretch)
    assert_lies(rig, arm, table)
    assert difference(world(rig, arm.end, 30), look)[1] < 0.01
    table.scale = scale
    assert_same(world(rig, arm.end, 30), look)


def test_fingers_curl_round_a_rail():
    rig = standing(LIBRARY)
    spot = head(rig, (arm := right_arm(rig)).upper, 1) + Vector((0, -0.34, -0.3))
    along_x = Matrix.Translation(spot - Vector((0, 0, 0.022))) @ Matrix.Rotation(np.pi / 2, 4, "Y")
    rail = cylinder("Rail", along_x, 0.022, 1)
    api.rest(api.hold(rig, arm.end, 20, 40, 10, 10), rail, spot)
    assert_lies(rig, arm, rail)
    assert_clear(rig, arm, rail, range(10, 51))


def test_a_cup_that_is_pressed_into_the_palm_is_told_of_and_clear_of_the_thumb(caplog):
    rig = standing(LIBRARY)
    cup = cup_in(rig, arm := right_arm(rig), 20)
    wrist, middle, across = palm_at(rig, arm, 20)
    out = across.cross(middle - wrist).normalized()
    cup.location -= out * (gap(rig, {arm.end}, cup, 20) - MILLIMETRE)
    api.carry(cup, (rig, arm.end), 20, 40, grip=True)
    assert gap(rig, under(rig, "DEF-thumb.01.R"), cup, 30) > -3 * MILLIMETRE
    assert gap(rig, {arm.end}, cup, 30) < -NEAR and "inside the palm" in caplog.text


def test_a_table_that_ends_out_of_reach_does_not_shift_the_hand_before_that():
    rig, arm, table, _ = rested()
    place = table.location.copy()
    key(table, "location", {34: place, 40: place + Vector((0, -0.3, -0.2))})
    assert_lies(rig, arm, table, 33)


def test_an_instance_under_the_mouse_is_refused():
    rig, table = standing(MANNEQUIN), box("Table", (1, 0, 0), (2, 1, 1))
    assert surface_along(bpy.context, Vector((1.5, 0.5, 3)), Vector((0, 0, -1)), rig)[0] == table
    copy = add_empty("Copy", (5, 0, 0))
    copy.instance_type, copy.instance_collection = "COLLECTION", bpy.data.collections.new("Set")
    copy.instance_collection.objects.link(table)
    with pytest.raises(api.IKLockError, match="Make Instances Real"):
        surface_along(bpy.context, Vector((6.5, 0.5, 3)), Vector((0, 0, -1)), rig)


def test_the_wall_of_a_room():
    rig = standing(MANNEQUIN)
    arm = right_arm(rig)
    ahead = head(rig, arm.upper, 1) + Vector((0, -0.42, -0.1))
    room = box("Room", (-2, ahead.y, -1), (2, 2, 3))
    wall = box("Wall", ahead + Vector((-1, -0.5, -1)), ahead + Vector((1, 0, 1)))
    api.rest(api.hold(rig, arm.end, 20, 40, 10, 10), room, ahead)
    assert_lies(rig, arm, wall)
    assert_clear(rig, arm, wall)
