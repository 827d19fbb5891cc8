"""The command `retarget`."""

import json

import bpy
import numpy as np
import pytest

from gh_ik_lock.cli import main
from gh_ik_lock.formats import gltf_data

from .support.actions import switch
from .support.clips import clip_path
from .support.walks import heads, open_file, save_as, walking
from .test_retarget import frames_of, joints, slide

pytestmark = pytest.mark.slow


@pytest.fixture
def takes(tmp_path):
    folder = tmp_path / "takes"
    folder.mkdir()
    walking()
    for name in ("walk.bvh", "stroll.fbx"):
        save_as(folder / name)
    return folder


def retarget(*words):
    return main(["retarget", *map(str, words)])


def character(tmp_path, ending):
    open_file(clip_path("m2m_zombie.glb"))
    save_as(path := tmp_path / f"hero{ending}")
    return path


def assert_walks(path, name):
    rig = open_file(path)
    switch(rig, next(x.name for x in bpy.data.actions if name in x.name))
    frames = frames_of(rig)
    assert len(frames) == 91
    toes = heads(rig, ["ball_l", "ball_r"], frames)
    assert np.ptp(toes[..., 1]) > 2.5
    assert toes[..., 2].min(axis=1).max() < 0.08
    assert np.median(np.linalg.norm(np.diff(toes, axis=0), axis=2).min(axis=1)) < 1e-3
    return rig


@pytest.mark.parametrize(
    ("own", "written"),
    [
        (".glb", ".glb"),
        (".fbx", ".fbx"),
        (".blend", ".blend"),
        (".glb", ".fbx"),
        (".fbx", ".glb"),
        (".blend", ".glb"),
        (".glb", ".blend"),
    ],
)
def test_the_character_gets_a_clip_for_each_input(takes, tmp_path, own, written):
    output = tmp_path / f"out{written}"
    assert retarget(takes, "--onto", character(tmp_path, own), "-o", output) == 0
    for name in ("walk", "stroll"):
        assert_walks(output, name)


def test_the_characters_own_file_is_kept_and_a_bad_clip_stops_nothing(takes, tmp_path, capsys):
    (takes / "broken.fbx").write_text("no clip")
    hero, output, report = clip_path("mannequiny.glb"), tmp_path / "out.glb", tmp_path / "r.json"
    assert retarget(takes, "--onto", hero, "-o", output, "--report", report) == 1
    assert "broken.fbx" in capsys.readouterr().err
    before, after = (gltf_data.read(x).tree for x in (hero, output))
    assert all(after[part] == before[part] for part in ("nodes", "meshes", "skins"))
    assert after["animations"][:-2] == before["animations"]
    assert [x["name"] for x in after["animations"][-2:]] == ["stroll", "walk"]
    rows = json.loads(report.read_text())["files"]
    assert ["error" in row for row in rows] == [True, False, False]
    assert rows[2]["contacts"] >= 6


def test_an_fbx_with_takes_gets_more(takes, tmp_path):
    first, second = tmp_path / "first.fbx", tmp_path / "second.fbx"
    assert retarget(takes / "walk.bvh", "--onto", character(tmp_path, ".fbx"), "-o", first) == 0
    assert retarget(takes / "stroll.fbx", "--onto", first, "-o", second) == 0
    for name in ("walk", "stroll"):
        assert_walks(second, name)


def test_the_options_of_clean_apply(takes, tmp_path):
    output, hero = tmp_path / "out.glb", clip_path("m2m_zombie.glb")
    assert (
        retarget(takes / "walk.bvh", "--onto", hero, "-o", output, "--root-motion", "extract") == 0
    )
    rig = assert_walks(output, "walk")
    assert np.ptp(heads(rig, ["root"], frames_of(rig))[..., 1]) > 2.5


def test_live_locks_and_a_bvh(takes, tmp_path):
    call = takes / "walk.bvh", "--onto", clip_path("m2m_zombie.glb"), "-o"
    assert retarget(*call, tmp_path / "out.blend", "--live") == 0
    rig = open_file(tmp_path / "out.blend")
    assert any(rig.pose.bones[bone].constraints for bone in joints(rig))
    assert slide(rig) < 0.03
    assert retarget(*call, tmp_path / "out.bvh") == 0
    assert_walks(tmp_path / "out.bvh", "out")


def test_a_damaged_input_is_named_and_no_output_is_claimed(takes, tmp_path, capsys):
    (broken := takes / "broken.fbx").write_text("no clip")
    output, report = tmp_path / "out.glb", tmp_path / "r.json"
    call = "--onto", clip_path("m2m_zombie.glb"), "-o", output, "--report", report
    assert retarget(broken, *call) == 1 and not report.exists()
    assert retarget(broken, takes / "walk.bvh", *call, "--action", "brok*") == 1
    (row,) = json.loads(report.read_text())["files"]
    assert "FBX" in row["error"] and "output" not in row and not output.exists()


def test_feet_without_toes_hold(tmp_path):
    call = clip_path("generated_walk.bvh"), "--onto"
    output, report = tmp_path / "out.blend", tmp_path / "r.json"
    assert retarget(*call, clip_path("robot.blend"), "-o", output, "--report", report) == 0
    (row,) = json.loads(report.read_text())["files"]
    assert row["slide_after"] < 0.01 * row["leg_length"]


def test_a_cleaned_clip_is_still_compared_with_a_plain_copy(tmp_path):
    report, rows = tmp_path / "r.json", []
    call = clip_path("generated_walk.bvh"), "--onto", clip_path("CesiumMan.glb"), "--overwrite"
    for more in ((), ("--root-motion", "extract", "--add-root")):
        assert retarget(*call, "-o", tmp_path / "out.glb", "--report", report, *more) == 0
        rows += json.loads(report.read_text())["files"]
    assert rows[1]["slide_before"] == rows[0]["slide_before"] > 0.05
    assert not any("keeps its last value" in each for each in rows[1]["warnings"])


def test_no_input_is_replaced(takes, tmp_path):
    take, hero = takes / "stroll.fbx", character(tmp_path, ".glb")
    assert retarget(take, "--onto", hero, "-o", take, "--overwrite") == 2
    assert retarget(take, "--onto", hero, "-o", hero) == 2
    assert retarget(take, "--onto", tmp_path / "none.glb", "-o", tmp_path / "out.glb") == 1
