"""glTF files come back as they went in, as Khronos' validator and three.js read them."""

import json

import numpy as np
import pytest

from gh_ik_lock.cli import main
from gh_ik_lock.formats import gltf_data
from tools import walker

from .support.clips import clip_path
from .support.creatures import add_skin
from .support.games import add_clip
from .support.readers import in_three
from .support.skins import CM, leg_length, slips, soles
from .support.walks import heads, open_file, save_as, spread, walking

pytestmark = pytest.mark.slow


def clean(source, target, *options):
    assert main(["clean", str(source), "-o", str(target), *map(str, options)]) == 0
    return target


def slide(played, walk):
    stances = ((side, np.array(x) - 1) for side in walker.SIDES for x in walk.stances(side))
    return max(spread(played[f"Toe.{side}"][rows]) for side, rows in stances)


def walk_file(path, change=None, **options):
    """Its keys start at time zero."""
    rig, walk = walking(**{"travel": 1.2, "cycles": 1, **options})
    mesh = add_skin(rig, {"Hips": (0, 0, 0.9)}).data
    mesh.from_pydata([], [], [(0, 1, 2)])
    gltf = gltf_data.read(save_as(path))
    for sampler in gltf.animations[0]["samplers"]:
        times = gltf.floats(sampler["input"])
        sampler["input"] = gltf.add_floats(times - times[0])
    if change:
        change(gltf)
    path.write_bytes(gltf.encode(binary=True))
    return path, walk


def assert_only_curves_differ(source, target):
    before, after = gltf_data.read(source), gltf_data.read(target)
    for part in set(before.tree) - {"animations", "accessors", "bufferViews", "buffers"}:
        assert after.tree[part] == before.tree[part], part
    assert after.buffers[0].startswith(before.buffers[0]) and after.animations != before.animations
    for old, new in zip(before.animations, after.animations, strict=True):
        assert new["name"] == old["name"]
        assert np.array_equal(after.key_times(new), before.key_times(old))


@pytest.mark.parametrize("fps", [30000 / 1001, 24000 / 1001, 12.5, 10, 45])
def test_the_times_stay_at_any_rate(fps, tmp_path):
    rate = round(fps)
    source, walk = walk_file(
        tmp_path / "a.glb", lambda x: x.stretch_time(rate / fps), fps=rate, cycles=3
    )
    target = clean(source, tmp_path / "b.glb", "--report", tmp_path / "r.json")
    assert_only_curves_differ(source, target)
    assert json.loads((tmp_path / "r.json").read_text())["files"][0]["fps"] == pytest.approx(fps)
    read = in_three(target, "Walk", fps=fps)
    assert not read.errors and slide(read.played["Walk"], walk) < 0.001


def test_clips_at_different_rates_each_keep_their_own(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    add_clip(rig, "Slow", travel=0.8, cycles=1)
    gltf = gltf_data.read(source := save_as(tmp_path / "a.glb"))
    for sampler in gltf.animations[1]["samplers"]:
        sampler["input"] = gltf.add_floats(gltf.floats(sampler["input"]) * 1.25)
    source.write_bytes(gltf.encode(binary=True))
    assert_only_curves_differ(source, clean(source, tmp_path / "b.glb", "--all-actions"))


def test_a_slow_bvh_is_as_long_in_gltf(tmp_path):
    walking(travel=1.2, cycles=4, fps=12)
    source = save_as(tmp_path / "walk.bvh")
    source.write_text(source.read_text().replace("0.083333", "0.08"))
    read = in_three(clean(source, tmp_path / "b.glb"))
    assert not read.errors and read.seconds == {"walk": pytest.approx(48 * 0.08)}


def long_names(gltf):
    gltf.animations[0]["name"] = "歩" * 21 + "!"
    gltf.tree["animations"].append(json.loads(json.dumps(gltf.animations[0])))
    for node in (each for each in gltf.tree["nodes"] if each["name"].startswith("Shin")):
        node["name"] = "Shin" * 20


def has_no_skin(gltf):
    del gltf.tree["skins"], gltf.tree["meshes"]
    for node in gltf.tree["nodes"]:
        node.pop("skin", None), node.pop("mesh", None)


def needs_basisu(gltf):
    gltf.tree["extensionsRequired"] = gltf.tree["extensionsUsed"] = ["KHR_texture_basisu"]
    gltf.tree["images"] = [{"uri": "data:image/ktx2;base64,q0tUWCAyMLsNChoK"}]
    gltf.tree["textures"] = [{"extensions": {"KHR_texture_basisu": {"source": 0}}}]
    gltf.tree["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    gltf.tree["meshes"][0]["primitives"][0]["material"] = 0


@pytest.mark.parametrize("oddity", [long_names, needs_basisu, has_no_skin])
def test_only_the_cleaned_curves_differ(oddity, tmp_path, capsys):
    source, _ = walk_file(tmp_path / "a.glb", oddity)
    assert_only_curves_differ(source, clean(source, tmp_path / "b.glb", "--all-actions"))
    assert "anew" not in capsys.readouterr().err
    clean(source, tmp_path / "b.fbx")
    assert ("textures are lost" in capsys.readouterr().err) == (oddity is needs_basisu)


@pytest.mark.parametrize("add_root", [False, True])
def test_root_motion_keeps_the_planted_feet_still_in_three(add_root, tmp_path):
    source, walk = walk_file(tmp_path / "a.glb", travel=0)
    target = clean(
        source, tmp_path / "b.glb", "--root-motion", "extract", *["--add-root"] * add_root
    )
    read = in_three(target, "Walk")
    played = read.played["Walk"]
    assert not read.errors and slide(played, walk) < 0.001
    assert played["Root" if add_root else "Walker"][-1] == pytest.approx((0, 0, 1.1), abs=0.005)


@pytest.mark.parametrize(
    ("name", "clip", "fps"),
    [
        ("Knight.glb", "Walking_Backwards", 30),
        ("mannequiny.glb", "run", 30),
        ("Fox.glb", "Walk", 24),
    ],
)
def test_a_game_characters_planted_feet_stand_still_in_three(name, clip, fps, tmp_path):
    source, report = clip_path(name), tmp_path / "r.json"
    options = "--action", clip, "--root-motion", "extract", "--report", report
    read = in_three(clean(source, tmp_path / "o.glb", *options), clip, fps=fps)
    (row,), before = json.loads(report.read_text())["files"], in_three(source)
    assert read.errors == before.errors and read.seconds == before.seconds
    played, written = read.played[clip], gltf_data.read(tmp_path / "o.glb")
    assert spread(played[row["root_motion"]["root"] or row["armature"]]) == pytest.approx(
        row["ground_speed"] * (row["last_frame"] - row["first_frame"]) / fps, rel=0.01
    )
    written.tree["animations"] = [x for x in written.animations if x["name"] == clip]
    (tmp_path / "one.glb").write_bytes(written.encode(binary=True))
    rig, step = open_file(tmp_path / "one.glb", fps), row["ground_speed"] / fps
    frames, cm = range(row["first_frame"], row["last_frame"] + 1), CM * leg_length(rig)
    for limb, sole in zip(row["limbs"], soles(rig, frames), strict=True):
        # Blender has the skin, and three.js agrees with it on the joints.
        own = heads(rig, [limb["bone"]], frames)[:, 0]
        assert np.abs(own[:, 2] - played[limb["bone"]][frames, 1]).max() < 0.1 * cm
        held = [range(*x["held"]) for x in limb["contacts"] if x["held"]]
        assert held and slips(sole, 0, cm)[np.concatenate(held) - frames[0]].mean() < 0.1 * step
