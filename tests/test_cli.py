"""The command line: what it refuses, and how it goes through many files."""

import json
import math
import subprocess
import sys
from pathlib import Path

import bpy
import pytest

from gh_ik_lock import api
from gh_ik_lock.cleanup.settings import PlantSettings
from gh_ik_lock.cli import arguments, main
from gh_ik_lock.formats import files
from gh_ik_lock.workflows.clips.actions import ClipJob
from tools import walker

from .support import rigs
from .support.grounds import terrain
from .support.poses import keys_of
from .support.walks import LEGS, open_file, over_its_action, save_as, walking, worst_slide

ROOT = Path(__file__).parents[1]
needs_module = pytest.mark.skipif(bool(bpy.app.binary_path), reason="needs bpy as a module")


def clean(*words):
    return main(["clean", *map(str, words)])


@pytest.fixture
def walk_file(tmp_path):
    def make(name="walk.blend"):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        walking(travel=1.2, cycles=2)
        return save_as(tmp_path / name)

    return make


def python(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)


@needs_module
def test_the_program_cleans_a_file_and_says_only_what_it_did(walk_file, tmp_path):
    run = python("-m", "gh_ik_lock", "clean", walk_file("walk.glb"), "-o", tmp_path / "out.glb")
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count("\n") == 1 and "5 contacts" in run.stdout


@needs_module
def test_help_needs_no_blender_and_a_missing_one_is_explained():
    program = "import sys; sys.modules['bpy'] = None; from gh_ik_lock.cli import run; run()"
    assert "clean" in python("-c", program, "--help").stdout
    run = python("-c", program, "clean", "a.bvh", "-o", "b.bvh")
    assert run.returncode == 1 and "pip install" in run.stderr and "Traceback" not in run.stderr


def test_the_report_is_json_with_a_version(walk_file, tmp_path):
    assert clean(walk_file(), "-o", tmp_path / "o.blend", "--report", tmp_path / "r.json") == 0
    report = json.loads((tmp_path / "r.json").read_text())
    (entry,) = report["files"]
    assert (report["format_version"], entry["action"], entry["contacts"]) == (1, "Walk", 5)
    assert entry["slide_after"] < 0.001 and entry["slide_before"] > 0.08
    assert entry["limbs"][1]["contacts"][0]["first"] == 10


@pytest.mark.parametrize("ending", [".blend", ".bvh", ".glb", ".fbx"])
def test_the_path_and_a_floors_height_reach_the_output(ending, walk_file, tmp_path):
    output, report = tmp_path / f"out{ending}", tmp_path / "r.json"
    options = "--path", "feet", "--floor", "-0.2", "--smooth", "0.05", "--report", report
    assert clean(walk_file(f"walk{ending}"), "-o", output, *options) == 0
    hips, ball = over_its_action(open_file(output), ["Hips", "Toe.L"]).swapaxes(0, 1)
    assert hips[0, 1] - hips[-1, 1] == pytest.approx(2 * walker.STRIDE, abs=0.04)
    (entry,) = json.loads(report.read_text())["files"]
    assert entry["floor"] == pytest.approx(-0.2) and entry["path_change"] > 0.4
    assert ball[:, 2].min() == pytest.approx(-0.2, abs=0.002)


def test_the_floor_can_be_a_mesh_in_the_file(tmp_path, capsys):
    walking(cycles=2)
    terrain([(-2, 0.5), (9, 0.5)], "auto stage")
    source, output = save_as(tmp_path / "a.blend"), tmp_path / "b.blend"
    assert clean(source, "-o", output, "--floor", "Stage") == 1
    assert "'auto stage'" in capsys.readouterr().err
    assert clean(source, "-o", output, "--floor", "auto stage") == 0
    balls = over_its_action(open_file(output), ["Toe.L"])
    assert balls[..., 2].min() == pytest.approx(0.5, abs=0.001)


def test_the_plot_takes_any_name_as_text(tmp_path):
    pytest.importorskip("matplotlib")
    rig, _ = walking(travel=1.2, cycles=2)
    rig.data.bones["Foot.L"].name = 'Foot.L $\\x{"足$'
    source = save_as(tmp_path / "$\\frac$.blend")
    assert clean(source, "-o", tmp_path / "o.blend", "--plot", tmp_path / "p.png") == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_live_locks_stay_in_a_blend(tmp_path):
    rig, walk = walking(travel=1.2, cycles=2)
    keys = keys_of(rig)
    assert clean(save_as(tmp_path / "a.blend"), "-o", tmp_path / "b.blend", "--live") == 0
    rig = open_file(tmp_path / "b.blend")
    assert sum(lock.bone.startswith("Foot") for lock in api.locks(rig)) == 5
    assert keys_of(rig) == keys and worst_slide(rig, walk) < 0.001


@pytest.mark.parametrize("state", ["edit mode", "rest position", "hidden"])
def test_a_blend_is_cleaned_however_it_was_left(state, tmp_path):
    rig, walk = walking(travel=1.2, cycles=2)
    if state == "edit mode":
        bpy.ops.object.mode_set(mode="EDIT")
    rig.data.pose_position = "REST" if state == "rest position" else "POSE"
    rig.hide_viewport = state == "hidden"
    source = save_as(tmp_path / "a.blend")
    for name in ("b.blend", "b.bvh", "b.fbx", "b.glb"):
        assert clean(source, "-o", tmp_path / name) == 0
    rig = open_file(tmp_path / "b.blend")
    assert (rig.data.pose_position == "REST") == (state == "rest position")
    assert rig.hide_viewport == (state == "hidden")
    rig.data.pose_position, rig.hide_viewport = "POSE", False
    assert worst_slide(rig, walk) < 0.001
    baked = over_its_action(rig, LEGS)
    for name in ("b.bvh", "b.fbx", "b.glb"):
        assert abs(over_its_action(open_file(tmp_path / name), LEGS) - baked).max() < 0.001, name


def test_options_choose_armature_action_and_bones(tmp_path, capsys):
    walking(travel=1.2, cycles=2)
    rig, _ = walking(travel=0.8, cycles=2)
    rig.animation_data.action.use_fake_user = True
    rig.animation_data.action = None
    rigs.key(rig.pose.bones["Hips"], "location", {1: (0, 0, 0)})
    assigned = rig.animation_data.action.name
    source, target = save_as(tmp_path / "a.blend"), tmp_path / "b.blend"
    assert clean(source, "-o", target) == 1
    assert "'Walker', 'Walker.001'" in capsys.readouterr().err
    assert clean(source, "-o", target, "--armature", "Walker.001", "--action", "Run") == 1
    assert "'Walk.001'" in capsys.readouterr().err

    choice = "--armature", "Walker.001", "--action", "Walk.001", "--bones", "Foot.R"
    assert clean(source, "-o", target, *choice, "--report", tmp_path / "r.json") == 0

    (entry,) = json.loads((tmp_path / "r.json").read_text())["files"]
    assert [(limb["bone"], len(limb["contacts"])) for limb in entry["limbs"]] == [("Foot.R", 2)]
    open_file(target)
    assert bpy.data.objects["Walker.001"].animation_data.action.name == assigned


def test_one_bad_file_does_not_stop_a_folder(walk_file, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    walk_file("in/a.bvh"), walk_file("in/c.fbx")
    (tmp_path / "in/b.bvh").write_text("HIERARCHY\nROOT")
    (tmp_path / "in/notes.txt").write_text("not a clip")
    out, report = tmp_path / "out", tmp_path / "r.json"
    assert clean(tmp_path / "in", "-o", out, "--format", "glb", "--report", report) == 1
    assert sorted(path.name for path in out.iterdir()) == ["a.glb", "c.glb"]
    assert ["error" in entry for entry in json.loads(report.read_text())["files"]] == [0, 1, 0]
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("ending", files.ENDINGS)
def test_a_bad_file_gets_a_short_message_and_leaves_no_output(ending, walk_file, tmp_path, capsys):
    whole = walk_file(f"walk{ending}").read_bytes()
    bad = tmp_path / f"bad{ending}"
    for content, cause in (
        (None, "no such file"),
        (b"", "empty"),
        (b"Dear diary,\n" * 20, "not a"),
        (whole[: len(whole) // 2], "cut off"),
        (whole[: len(whole) * 9 // 10], "cut off"),
    ):
        if content is not None:
            bad.write_bytes(content)
        capsys.readouterr()
        assert clean(bad, "-o", tmp_path / "out/o.blend") == 1
        message = capsys.readouterr().err.splitlines()[-1]
        assert cause in message and message.count(bad.name) == 1
    assert not (tmp_path / "out").exists()


def test_a_place_that_cannot_be_written_is_a_wrong_call(walk_file, tmp_path, capsys):
    source, target = walk_file(), tmp_path / "o.glb"
    assert clean(source, "-o", target, "--report", tmp_path) == 2
    assert clean(source, "-o", target, "--report", source / "r.json") == 2
    assert "is not a folder" in capsys.readouterr().err
    assert not target.exists()


def test_an_armature_in_another_scene_is_pointed_out(tmp_path, capsys):
    rig, _ = walking(cycles=1)
    bpy.data.scenes.new("Stage").collection.objects.link(rig)
    bpy.context.scene.collection.objects.unlink(rig)
    assert clean(save_as(tmp_path / "a.blend"), "-o", tmp_path / "o.blend") == 1
    assert "with 'Stage' open" in capsys.readouterr().err


def test_a_file_with_no_armature_or_no_legs_is_refused(tmp_path, capsys):
    rigs.add_empty("Prop")
    assert clean(save_as(tmp_path / "a.blend"), "-o", tmp_path / "o.blend") == 1
    assert "no armature" in capsys.readouterr().err
    rigs.build_rig([("Stick", (0, 0, 0), (0, 0, 1), None, False)])
    assert clean(save_as(tmp_path / "b.blend"), "-o", tmp_path / "o.blend") == 1
    assert "No legs" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        "a.bvh",
        "a.bvh -o b.obj",
        "a.bvh -o b.bvh --live",
        "a.bvh b.bvh -o c.bvh",
        "x/a.bvh y/a.bvh -o out",
        "a.bvh -o b.bvh --sensitivity nan",
        "a.bvh -o b.bvh --action Run --all-actions",
        "a.bvh -o b.bvh --add-root",
        "a.bvh -o b.blend --live --loop",
        "a.bvh -o b.bvh --max-heel-lift 91",
        "a.bvh -o b.bvh --fade nan",
        "a.bvh -o b.bvh --root-motion keep --root-height",
    ],
)
def test_a_wrong_call_is_status_two(words):
    assert clean(*words.split()) == 2


def test_the_flags_the_operator_and_the_api_have_the_same_settings(walk_file, tmp_path):
    words = [str(walk_file()), "-o", str(tmp_path / "o.blend")]
    defaults = arguments.parse(["clean", *words], "").settings
    properties = bpy.ops.gh_ik_lock.clean_actions.get_rna_type().properties
    assert ClipJob.of(**defaults) == ClipJob.of()
    for name in defaults.keys() - {"bones", "bake"}:
        assert properties[name].default == pytest.approx(defaults[name])
    flags = "--max-heel-lift 90 --fade 0.5 --root-motion extract --no-root-turn --hands-and-knees"
    job = ClipJob.of(**arguments.parse(["clean", *words, *flags.split()], "").settings)
    assert job.cleanup.settings == PlantSettings(
        max_heel_lift=math.pi / 2, fade=0.5, hands_and_knees=True
    )
    assert (job.root_motion.job, job.root_motion.turn) == ("EXTRACT", False)


def test_scripts_in_a_blend_never_run(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    sign = tmp_path / "ran"
    script = bpy.data.texts.new("start_up.py")
    script.write(f"open({str(sign)!r}, 'w')")
    script.use_module = True
    rig.driver_add("location", 0).driver.expression = f"open({str(sign)!r}, 'w') and 0"
    source = save_as(tmp_path / "a.blend")
    sign.unlink(missing_ok=True)
    paths = bpy.context.preferences.filepaths
    allowed, paths.use_scripts_auto_execute = paths.use_scripts_auto_execute, True
    try:
        assert clean(source, "-o", tmp_path / "b.blend") == 0
    finally:
        paths.use_scripts_auto_execute = allowed
    assert not sign.exists()
