"""A character with live locks is appended, duplicated and deleted."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.poses import assert_same, look_unchanged, poses
from .support.rigs import select_objects
from .support.shots import fk_shot
from .support.walks import walking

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


def append(path, name):
    bpy.ops.wm.append(directory=f"{path}/Object/", filename=name)


@pytest.mark.parametrize("scene", [held, pulled, automatic])
def test_an_appended_character_moves_whole(scene, tmp_path):
    rig, path = scene(), str(tmp_path / "library.blend")
    look, name, count = poses(rig, FRAMES), rig.name, len(api.locks(rig))
    fps = bpy.context.scene.render.fps
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = fps
    append(path, name)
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
