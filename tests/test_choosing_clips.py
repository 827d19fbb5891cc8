"""Choosing clips: by patterns on the command line, and by ticks in the panel."""

import json

import bpy
import pytest

from gh_ik_lock import api
from gh_ik_lock.cli import main
from gh_ik_lock.ui.clips.table import rows_of
from tools.walker import Walk

from .support import humanoids
from .support.actions import switch
from .support.games import add_clip
from .support.walks import open_file, save_as, walking, worst_slide


@pytest.fixture
def rig():
    rig, _ = walking(travel=1.2, cycles=1)
    for name in ("Run", "Walk [slow]"):
        add_clip(rig, name, travel=1.2, cycles=1)
    return rig


def tried(folder, *words):
    """The exit status, and the clips in the report."""
    report = folder / "report.json"
    status = main([*map(str, words), "--report", str(report), "--overwrite"])
    rows = json.loads(report.read_text())["files"] if report.exists() else []
    return status, sorted(row.get("action", "").split("|")[-1] for row in rows)


@pytest.mark.parametrize(
    ("ending", "options", "wanted"),
    [
        (".blend", "--action Walk --action Run", ["Run", "Walk"]),
        (".fbx", "--action Walk*", ["Walk", "Walk [slow]"]),
        (".blend", "--skip Run --skip Walk", ["Walk [slow]"]),
        (".blend", "--action * --skip W*", ["Run"]),
    ],
)
def test_patterns_choose_the_clips(ending, options, wanted, rig, tmp_path):
    source = save_as(tmp_path / f"hero{ending}")
    call = "clean", source, "-o", tmp_path / f"out{ending}", *options.split()
    assert tried(tmp_path, *call) == (0, wanted)


def test_live_locks_hold_on_a_rig_that_had_no_animation_data(tmp_path):
    rig, walk = walking(travel=1.2, cycles=1)
    rig.animation_data.action.use_fake_user = True
    rig.animation_data_clear()
    source, target = save_as(tmp_path / "walk.blend"), tmp_path / "live.blend"
    assert main(["clean", str(source), "-o", str(target), "--live", "--action", "Walk"]) == 0
    assert worst_slide(open_file(target), walk) < 0.001


def test_a_name_is_no_pattern(rig, tmp_path):
    call = "clean", save_as(tmp_path / "hero.blend"), "-o", tmp_path / "out.blend"
    assert tried(tmp_path, *call, "--action", "Walk [slow]") == (0, ["Walk [slow]"])


@pytest.mark.parametrize("command", ["clean", "retarget"])
@pytest.mark.parametrize("options", ["--action Run --action Swim*", "--skip Swim*"])
def test_a_pattern_that_fits_nothing_is_an_error(command, options, rig, tmp_path, capsys):
    source, target = save_as(tmp_path / "hero.blend"), tmp_path / "out.blend"
    onto = ["--onto", save_as(tmp_path / "other.blend")] * (command == "retarget")
    assert tried(tmp_path, command, source, *onto, "-o", target, *options.split())[0] == 1
    assert "'Swim*'" in capsys.readouterr().err and not target.exists()


def test_among_several_inputs_a_pattern_need_only_fit_in_one(rig, tmp_path, capsys):
    sources = [save_as(tmp_path / "a.blend")]
    bpy.data.actions.remove(bpy.data.actions["Run"])
    sources.append(save_as(tmp_path / "b.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    humanoids.humanoid()
    call = "retarget", *sources, "--onto", save_as(tmp_path / "hero.blend")
    assert tried(tmp_path, *call, "-o", tmp_path / "c.blend", "--action", "R*") == (0, ["Run"])
    call = "clean", *sources, "-o", tmp_path / "out", "--skip", "* *", "--skip"
    assert tried(tmp_path, *call, "Run") == (0, ["Walk", "Walk"])
    assert tried(tmp_path, *call, "Swim")[0] == 1 and "'Swim'" in capsys.readouterr().err


def test_only_ticked_clips_are_cleaned(rig):
    walk, rows = Walk(cycles=1), rows_of(bpy.context, rig).rows
    assert sorted(rows.keys()) == ["Run", "Walk", "Walk [slow]"]
    rows["Walk"].is_ticked = False
    bpy.ops.gh_ik_lock.clean_actions()
    assert set(api.stored_cleanups(rig)) == {"Run", "Walk [slow]"} and worst_slide(rig, walk) > 0.05
    switch(rig, "Run")
    assert worst_slide(rig, walk) < 0.001
    assert [x.name for x in rows_of(bpy.context, rig).rows if not x.is_ticked] == ["Walk"]
    rows_of(bpy.context, rig).are_ticked = False
    with pytest.raises(RuntimeError, match="Tick one"):
        bpy.ops.gh_ik_lock.clean_actions()
