"""A character with live locks is appended, duplicated and deleted."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.actions import add_sway, switch
from .support.poses import assert_same, head, look_unchanged, poses
from .support.rigs import add_empty, key, select_objects
from .support.shots import fk_shot
from .support.walks import walking
from .test_props import cup, path

FRAMES = range(1, 70, 3)


def held():
    rig = fk_shot()
    api.hold(rig, "LeftFoot", 10, 40)
    api.hold(rig, "RightHand", 20, 60).empty.location.z += 0.05
    return rig


def pulled():
    rig = held()
    api.hold(rig, "LeftHand", 20, 40, pull=1).empty.location.x += 0.2
    return rig


def automatic():
    rig, _ = walking()
    api.auto_lock(rig)
    return rig


def shifted(look, by):
    moved = look.copy()
    moved[..., :3, 3] += by
    return moved


def move_selection(by):
    """As G does. The operator itself needs a window."""
    bpy.context.view_layer.update()
    selected = bpy.context.selected_objects
    for each in (x for x in selected if x.parent not in selected):
        each.location = np.add(each.location, by)
    bpy.context.view_layer.update()


@pytest.mark.parametrize("scene", [held, pulled, automatic])
def test_an_appended_character_moves_whole(scene, tmp_path):
    rig, library = scene(), str(tmp_path / "library.blend")
    look, name, count = poses(rig, FRAMES), rig.name, len(api.locks(rig))
    fps = bpy.context.scene.render.fps
    bpy.ops.wm.save_as_mainfile(filepath=library)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = fps
    bpy.ops.wm.append(directory=f"{library}/Object/", filename=name)
    move_selection((3, 0, 0))
    rig = bpy.data.objects[name]
    assert_same(poses(rig, FRAMES), shifted(look, (3, 0, 0)))
    assert len(bpy.context.scene.objects) == count + 1
    with look_unchanged(rig, FRAMES):
        api.bake_all(rig)
    assert bpy.data.objects.keys() == [name]


@pytest.mark.parametrize("scene", [held, pulled])
@pytest.mark.parametrize("with_its_empties", [False, True])
def test_a_duplicate_has_locks_of_its_own(scene, with_its_empties):
    rig = scene()
    look = poses(rig, FRAMES)
    select_objects(rig, *(lock.empty for lock in api.locks(rig) if with_its_empties))
    bpy.ops.object.duplicate()
    copy = bpy.context.active_object
    bpy.context.view_layer.update()
    assert_same(poses(copy, FRAMES), look)
    first, second, *_ = api.locks(copy)
    first.empty.location.z += 0.1
    second.strips[0].strip.frame_end_ui -= 5
    api.release(copy, "RightHand", 30)
    assert np.abs(poses(copy, FRAMES) - look).max() > 0.05
    assert_same(poses(rig, FRAMES), look)
    with look_unchanged(copy, FRAMES):
        api.bake_all(copy)
    assert_same(poses(rig, FRAMES), look)


@pytest.mark.parametrize("scene", [held, pulled, automatic])
def test_a_deleted_character_leaves_nothing(scene):
    select_objects(scene())
    bpy.ops.object.delete()
    bpy.context.view_layer.update()
    bpy.data.orphans_purge(do_recursive=True)
    left = (bpy.data.objects, bpy.data.actions, bpy.data.armatures, bpy.data.collections)
    assert [name for blocks in left for name in blocks.keys()] == []  # noqa: SIM118


def test_a_deleted_duplicate_leaves_the_original_as_it_was():
    rig = pulled()
    look, count = poses(rig, FRAMES), len(bpy.data.objects)
    select_objects(rig)
    for step in (bpy.ops.object.duplicate, bpy.ops.object.delete):
        step()
        bpy.context.view_layer.update()
    assert len(bpy.data.objects) == count and len(api.locks(rig, all_actions=True)) == 3
    assert_same(poses(rig, FRAMES), look)


def shift_d(*objects):
    select_objects(*objects)
    bpy.ops.object.duplicate_move(TRANSFORM_OT_translate={"value": (2, 0, 0)})
    bpy.context.view_layer.update()


def test_a_duplicate_takes_its_locks_to_its_place_and_no_further():
    rig = pulled()
    look = poses(rig, FRAMES)
    shift_d(rig)
    copy = bpy.data.objects["Hero.001"]
    assert_same(poses(copy, FRAMES), shifted(look, (2, 0, 0)), 1e-3, 0.1)
    foot = head(copy, "LeftFoot", 20)
    copy.location.z -= 0.05
    assert (head(copy, "LeftFoot", 20) - foot).length < 1e-4


def test_a_duplicate_holds_the_things_that_were_duplicated_with_it():
    rig, rail, prop = fk_shot(), add_empty("Rail", (0.5, 0, 1.4)), cup()
    api.hold(rig, "LeftHand", 10, 30, attach_to=rail)
    api.carry(prop, (rig, "RightHand"), 10, 30)
    look, way = poses(rig, FRAMES), np.array(path(prop, FRAMES))
    shift_d(rig, rail, prop)
    assert_same(poses(bpy.data.objects["Hero.001"], FRAMES), shifted(look, (2, 0, 0)))
    assert_same(path(bpy.data.objects["Cup.001"], FRAMES), shifted(way, (2, 0, 0)))
    assert_same(poses(rig, FRAMES), look)
    assert_same(path(prop, FRAMES), way)


def test_a_prop_whose_carrier_is_deleted_lies_still():
    rig, prop = fk_shot(), cup()
    lying = path(prop, [1])
    lock = api.carry(prop, (rig, "RightHand"), 10, 30)
    select_objects(rig)
    bpy.ops.object.delete()
    assert_same(path(prop, FRAMES), lying * len(FRAMES))
    assert "was deleted" in api.check(lock)[0]


@pytest.mark.parametrize("is_keyed", [False, True])
def test_parked_locks_come_back_where_the_rig_now_stands(is_keyed):
    rig = held()
    if is_keyed:
        key(rig, "location", {1: (0, 0, 0), 60: (0, -0.1, 0)})
    look, name = poses(rig, FRAMES), rig.animation_data.action.name
    add_sway(rig, "Other", (0, 0.05, 0))
    bpy.context.view_layer.update()
    getattr(rig, "delta_location" if is_keyed else "location").x = 3
    switch(rig, name)
    assert_same(poses(rig, FRAMES), shifted(look, (3, 0, 0)))


def test_applied_transforms_move_no_parked_lock():
    rig = fk_shot()
    rig.location, rig.rotation_euler.z = (1, 2, 0), 1
    api.hold(rig, "LeftFoot", 10, 40)
    look, name = poses(rig, FRAMES), rig.animation_data.action.name
    add_sway(rig, "Other", (0, 0.05, 0))
    select_objects(rig)
    bpy.ops.object.transform_apply()
    switch(rig, name)
    assert_same(poses(rig, FRAMES), look)
