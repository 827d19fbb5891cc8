"""From where it is put down, a prop goes on with its parent and its own keys."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api
from gh_ik_lock.workflows.locks import props

from .support.poses import assert_same, curves_of, keys_of, save_and_reopen, world
from .support.rigs import add_empty, key
from .support.shots import fk_shot
from .test_props import assert_carried, assert_still, cup, path

SHOT = [*range(1, 101), 130]
KEYS = {"EVERY_FRAME": (), "FEW": (0.0005, 1.0)}


def places(prop, frames):
    return np.array(path(prop, frames))[:, :3, 3]


def sword_on(rig):
    sword = cup((0.1, 0, 0))
    sword.parent, sword.parent_type, sword.parent_bone = rig, "BONE", "Hips"
    return sword


def thrown_ball():
    ball = cup()
    key(ball, "location", {30: (-0.5, -0.2, 1.3), 45: (-0.5, -2, 2.5), 60: (-0.5, -4, 0.1)})
    key(ball, "rotation_euler", {30: (0.2, 0.1, 0.5), 60: (4, 0.1, 0.5)})
    return ball


def assert_bakes_and_unbakes(prop, keys):
    look, old = path(prop, SHOT), keys_of(prop)
    api.bake_all(prop, keys=keys, reversible=True)
    assert not prop.constraints
    assert_same(path(prop, SHOT), look, *KEYS[keys])
    api.unbake(prop)
    assert_same(path(prop, SHOT), look)
    assert keys_of(prop) == old


@pytest.mark.parametrize("keys", KEYS)
def test_a_sword_that_is_put_back_goes_on_with_the_hips(keys):
    rig = fk_shot()
    sword = sword_on(rig)
    api.carry(sword, (rig, "RightHand"), 10, 30)
    assert_carried(sword, rig, "RightHand", 10, 30)
    assert_carried(sword, rig, "Hips", 30, 70)
    assert_bakes_and_unbakes(sword, keys)
    api.bake_all(sword, keys=keys)
    key(rig.pose.bones["Hips"], "location", {200: (1, 0, 0)})
    assert_carried(sword, rig, "Hips", 190, 200)
    assert (world(rig, "Hips", 200).translation - path(sword, [200])[0].translation).length < 1


@pytest.mark.parametrize("keys", KEYS)
def test_a_ball_flies_by_its_keys_from_where_it_is_let_go(keys):
    rig, ball, flight = fk_shot(), thrown_ball(), range(30, 70)
    keyed = places(ball, flight)
    api.carry(ball, (rig, "RightHand"), 10, 30)
    assert_carried(ball, rig, "RightHand", 10, 30)
    flown = places(ball, flight)
    assert np.linalg.norm(flown[0] - keyed[0]) > 0.02
    assert np.allclose(flown - flown[0], keyed - keyed[0], atol=1e-5)
    assert_bakes_and_unbakes(ball, keys)
    api.bake_all(ball, keys=keys)
    later = [frame for frame, *_ in keys_of(ball)["location", 1] if frame > 32]
    assert later == [45, 60]


@pytest.mark.parametrize("keys", KEYS)
def test_a_carry_before_a_baked_one_keeps_its_motion(keys):
    rig, prop, later = fk_shot(), cup(), range(35, 70)
    api.bake(api.carry(prop, (rig, "RightHand"), 40, 60))
    before = places(prop, later)
    api.carry(prop, (rig, "RightHand"), 5, 15)
    after = places(prop, later)
    assert np.allclose(after - after[0], before - before[0], atol=1e-5)
    assert_bakes_and_unbakes(prop, keys)


def test_a_cycle_goes_on_for_ever():
    rig, prop = fk_shot(), cup()
    key(prop, "rotation_euler", {1: (0, 0, 0), 6: (0, 0, 1), 11: (0, 0, 0)})
    curves_of(prop)["rotation_euler", 2].modifiers.new("CYCLES")
    lock = api.carry(prop, (rig, "RightHand"), 10, 40)
    frames = [*SHOT, 400, 405]
    look = path(prop, frames)
    assert not np.allclose(look[-1], look[-2], atol=0.01)
    api.bake(lock)
    assert_same(path(prop, frames), look)


@pytest.mark.parametrize("keys", KEYS)
def test_stay_pins_it_in_the_world(keys):
    rig = fk_shot()
    sword = sword_on(rig)
    api.carry(sword, (rig, "RightHand"), 10, 30, stay=True)
    assert_still(sword, 30, 130)
    assert_bakes_and_unbakes(sword, keys)


def test_an_open_carry_lasts_as_the_scene_grows(tmp_path):
    rig, prop = fk_shot(), cup()
    bpy.context.scene.frame_end = 40
    props.pick_up(prop, (rig, "RightHand"), 10)
    save_and_reopen(tmp_path)
    rig, prop = bpy.data.objects["Hero"], bpy.data.objects["Cup"]
    bpy.context.scene.frame_end = 100
    assert_carried(prop, rig, "RightHand", 10, 100)
    api.bake_all(rig)
    assert_carried(prop, rig, "RightHand", 10, 100)


def test_few_keys_go_by_the_mesh_under_a_centimetre_empty():
    rig, hilt, blade = fk_shot(), add_empty("Hilt", (-0.66, 0, 1.42)), cup((0, 0, 0))
    blade.data.from_pydata([(0, 0, 0), (0, 0, 100), (3, 3, 0)], [], [(0, 1, 2)])
    hilt.scale, blade.parent, blade.matrix_basis = (0.01,) * 3, hilt, Matrix()
    api.carry(hilt, (rig, "RightHand"), 10, 60)
    tips = np.array(path(blade)) @ (0, 0, 100, 1)
    api.bake_all(hilt, keys="FEW")
    assert np.abs(np.array(path(blade)) @ (0, 0, 100, 1) - tips).max() <= 0.0005


def test_a_character_takes_back_a_bake_of_nothing_but_its_props():
    rig, prop = fk_shot(), cup()
    api.bake(api.hold(rig, "LeftFoot", 5, 20), reversible=True)
    api.carry(prop, (rig, "RightHand"), 10, 30)
    api.bake_all(rig, reversible=True)
    assert [[lock.rig for lock in api.unbake(rig)] for _ in range(2)] == [[prop], [rig]]
