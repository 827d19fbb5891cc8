"""Rigs, pulls and carried props from another file, appended or overridden."""

import bpy
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip

from .support.poses import assert_same, look_unchanged, poses, save_and_reopen
from .support.reaching import UP, Figure, figure
from .support.shots import fk_shot
from .test_props import assert_carried, assert_still, cup, path

either_way = pytest.mark.parametrize("is_linked", [True, False])


def bring_into_a_new_file(tmp_path, is_linked):
    bpy.context.scene.frame_set(1)
    shot, library = bpy.data.collections.new("Shot"), str(tmp_path / "library.blend")
    for each in bpy.context.scene.objects:
        shot.objects.link(each)
    bpy.data.libraries.write(library, {shot})
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(library, link=is_linked) as (_, wanted):
        wanted.collections = ["Shot"]
    scene, (shot,) = bpy.context.scene, wanted.collections
    scene.collection.children.link(shot)
    if is_linked:
        shot.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)


def local(name):
    return bpy.data.objects[name, None]


@either_way
def test_a_pull_follows_a_moved_rig(is_linked, tmp_path):
    body = figure("crouched")
    body.plant()
    name, goal = body.rig.name, body.reach(body.arms[0], 0.3).empty.location.copy()
    bring_into_a_new_file(tmp_path, is_linked)
    body = Figure(local(name))
    body.rig.location.x += 0.1
    assert abs(body.path(body.arms[0].end, range(10, 31)) - goal[:]).max() < 1e-4
    assert api.check(api.locks(body.rig)) == []
    look = poses(body.rig, range(1, 40))
    save_and_reopen(tmp_path)
    assert_same(poses(local(name), range(1, 40)), look)


def test_an_overridden_hang_follows_a_moved_rig_as_an_appended_one_does(tmp_path):
    def moved(is_linked):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        body = figure("crouched")
        for arm in body.arms:
            body.reach(arm, 0.3, UP)
        bring_into_a_new_file(tmp_path, is_linked)
        rig = local("Hero")
        rig.location.x, rig.rotation_euler.z = 0.1, 0.2
        return poses(rig, range(1, 40))

    assert_same(moved(is_linked=True), moved(is_linked=False))


@either_way
def test_a_prop_is_put_down_where_a_moved_rig_has_it(is_linked, tmp_path):
    rig, prop = fk_shot(), cup()
    api.carry(prop, (rig, "RightHand"), 10, 40)
    lying = path(prop, [10])
    bring_into_a_new_file(tmp_path, is_linked)
    rig, prop = local("Hero"), local("Cup")
    rig.location.x, rig.rotation_euler.z = 0.2, 0.4
    assert_same(path(prop, [10]), lying)
    assert_carried(prop, rig, "RightHand", 10, 40)
    assert_still(prop, 40, 70)
    look = path(prop)
    save_and_reopen(tmp_path)
    assert_same(path(local("Cup")), look)


def test_an_overridden_rigify_rig_holds_and_pulls(tmp_path):
    figure("rigify")
    bring_into_a_new_file(tmp_path, is_linked=True)
    body, armatures = Figure(local("rig")), len(bpy.data.armatures)
    Clip.played_by(body.rig.animation_data).copy().assign_to(body.rig.animation_data)
    body.plant(1, 80)
    assert body.miss(body.reach(body.arms[0], 0.3), body.arms[0].end, range(10, 31)) < 0.001
    with look_unchanged(body.rig, range(1, 42, 4)):
        api.bake_all(body.rig)
    assert len(bpy.data.armatures) == armatures and body.rig.data.override_library
