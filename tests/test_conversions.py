"""A file that changes its format keeps every take as it was, as outside readers play it."""

from copy import deepcopy

import bpy
import numpy as np
import pytest

from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.versions import slots_of
from gh_ik_lock.cli import main
from gh_ik_lock.formats import gltf_data

from .support import rigs
from .support.creatures import add_skin
from .support.games import add_clip, swaying_walk, with_nod
from .support.readers import in_three, in_ufbx
from .support.walks import open_file, save_as, walking


def converted(source, ending, *options):
    target = source.with_name(f"converted{ending}")
    assert main(["clean", str(source), "-o", str(target), *options]) == 0
    return target


def assert_plays_the_same(after, before, nodes):
    for node in nodes:
        assert np.abs(after[node] - before[node]).max() < 1e-3, node


def test_gltf_to_fbx_keeps_unkeyed_bones_and_props_in_place(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    add_skin(rig, {"Hips": (0, 0, 0.9)}).data.from_pydata([], [], [(0, 1, 2)])
    sword = rigs.add_empty("Sword")
    sword.parent, sword.parent_type, sword.parent_bone = with_nod(rig), "BONE", "Hand.L"
    rig.scale = 3, 3, 3
    gltf = gltf_data.read(source := save_as(tmp_path / "a.glb"))
    nodes = {node["name"]: number for number, node in enumerate(gltf.tree["nodes"])}
    # As optimised files have it: a clip keys only what it moves, and the rest is not the bind pose.
    gltf.tree["nodes"][nodes["Shin.L"]]["rotation"] = [0.6, 0, 0, 0.8]
    (nod,) = (x for x in gltf.animations if x["name"] == "Nod")
    nod["channels"] = [x for x in nod["channels"] if x["target"]["node"] == nodes["Head"]]
    gltf.animations.sort(key=lambda each: each is nod)
    source.write_bytes(gltf.encode(binary=True))
    before = in_three(source, "Nod").played["Nod"]
    after = in_ufbx(converted(source, ".fbx", "--root-motion", "extract")).played["Nod"]
    assert_plays_the_same(after, {x: y[1:] for x, y in before.items()}, ["Toe.L", "Head", "Sword"])


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_a_skipped_clip_does_not_start_where_root_motion_ends(ending, tmp_path):
    rig, _ = swaying_walk(root=False, cycles=1)
    with_nod(rig).location.x = 2
    bpy.context.scene.frame_set(31)
    source = save_as(tmp_path / "a.blend")
    target = converted(source, ending, "--all-actions", "--root-motion", "extract")
    played = (in_ufbx(target) if ending == ".fbx" else in_three(target, "Nod", "Walk")).played
    assert np.abs(played["Nod"]["Hips"][:, [0, 2]] - (2, 0)).max() < 1e-3
    assert played["Walk"]["Hips"][-1, 2] == pytest.approx(1.1, abs=0.01)


def test_an_object_that_moves_with_a_take_stays_in_that_take(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    add_clip(rig, "Other", cycles=1)
    steps = rigs.add_empty("Footsteps")
    steps.parent, steps.parent_type, steps.parent_bone = rig, "BONE", "Hips"
    rigs.key(steps, "location", {1: (0, 0, 0), 31: (1, 0, 0)})
    source = save_as(tmp_path / "a.fbx")
    before = in_ufbx(source).played
    as_gltf = in_three(middle := converted(source, ".glb", "--action", "Walk"), *before)
    assert set(as_gltf.seconds) == set(before) and not as_gltf.errors
    back = in_ufbx(converted(middle, ".fbx", "--action", "Walker|Walk")).played
    assert set(back) == set(before)
    for played in (as_gltf.played, back):
        for name in ("Walker|Other", "Footsteps|FootstepsAction"):
            assert_plays_the_same(played[name], before[name], ["Footsteps", "Toe.L"])


@pytest.mark.parametrize("takes", [1, 2])
def test_shape_keys_play_with_their_take_in_an_fbx(takes, tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    skin = add_skin(rig, {"Hips": (0, 0, 0.9)})
    skin.data.from_pydata([], [], [(0, 1, 2)])
    skin.shape_key_add(name="Basis")
    skin.shape_key_add(name="Smile").data[0].co.x += 0.1
    gltf = gltf_data.read(source := save_as(tmp_path / "a.glb"))
    node = next(number for number, x in enumerate(gltf.tree["nodes"]) if "mesh" in x)
    gltf.tree["animations"] += [deepcopy(gltf.animations[0]) | {"name": "Grin"}] * (takes - 1)
    wanted = dict(list({"Walk": 0.3, "Grin": 0.8}.items())[:takes])
    for animation in gltf.animations:
        times = gltf.add_floats(gltf.key_times(animation)[[0, -1], None])
        values = gltf.add_floats(np.array([[0], [wanted[animation["name"]]]]))
        target = {"node": node, "path": "weights"}
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
        animation["samplers"].append({"input": times, "output": values})
    source.write_bytes(gltf.encode(binary=True))
    open_file(converted(source, ".fbx"))
    ends = {
        action.name.split("|")[1]: curve.keyframe_points[-1].co.y
        for action in bpy.data.actions
        for slot in slots_of(action)
        for curve in Clip(action, slot).curves
        if "Smile" in curve.data_path
    }
    assert ends == pytest.approx(wanted, abs=1e-3)


def test_a_faster_clip_among_slower_ones_keeps_its_keys(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    for name in ("Stroll", "Quick"):
        add_clip(rig, name, travel=0.8, cycles=1)
    gltf = gltf_data.read(source := save_as(tmp_path / "a.glb"))
    for sampler in next(x for x in gltf.animations if x["name"] == "Quick")["samplers"]:
        sampler["input"] = gltf.add_floats(gltf.floats(sampler["input"]) / 2)
    source.write_bytes(gltf.encode(binary=True))
    before = in_three(source, "Quick", fps=60).played["Quick"]
    after = in_ufbx(converted(source, ".fbx", "--action", "Walk"), fps=60).played["Quick"]
    assert_plays_the_same(after, {x: y[1:] for x, y in before.items()}, ["Toe.L"])


def test_a_file_without_animation_is_told_so(tmp_path, capsys):
    rig, _ = walking(cycles=1)
    bpy.data.actions.remove(rig.animation_data.action)
    source = save_as(tmp_path / "a.fbx")
    call = ["clean", str(source), "-o", str(tmp_path / "b.fbx"), "--all-actions", "--loop"]
    assert main(call) == 1 and "with its animation" in capsys.readouterr().err
