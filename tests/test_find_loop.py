"""Find Loop: one whole cycle of a long take."""

import json

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip, evaluate
from gh_ik_lock.cli import main
from gh_ik_lock.motion import keys
from gh_ik_lock.skeleton import recognise

from .support.clips import load_clip
from .support.games import add_clip, swaying_walk
from .support.poses import file_state
from .support.readers import in_three, in_ufbx
from .support.walks import heads, open_file, over_its_action, save_as, walking


def replayed(rig, frames):
    """Have the clip show these of its frames, one after the other."""
    clip, new = Clip.played_by(rig.animation_data), np.arange(len(frames)) + 1
    for curve in clip.curves:
        values = evaluate(curve, np.asarray(frames, float))
        clip.set_keys(curve.data_path, curve.array_index, keys.new(new, values))
    bpy.context.scene.frame_end = len(frames)
    return rig


@pytest.mark.parametrize(("fps", "travel"), [(30, 1), (30, 0), (24, 1), (120, 1)])
def test_it_is_one_stride_and_nothing_changes(fps, travel):
    rig, _ = walking(fps=fps, cycles=4, travel=travel)
    state = file_state()
    first, last = api.find_loop(rig)
    assert last - first == fps and file_state() == state


def test_a_clip_that_is_one_cycle_is_kept_whole():
    assert api.find_loop(walking(cycles=1)[0]) == (1, 31)


def test_it_lies_in_the_steady_part_between_two_stands():
    rig, _ = walking(cycles=6)
    speed = np.r_[
        np.zeros(60), np.linspace(0, 1, 40), np.ones(100), np.linspace(1, 0, 40), np.zeros(60)
    ]
    first, last = api.find_loop(replayed(rig, 1 + np.cumsum(speed)))
    assert last - first == 30 and first >= 99 and last <= 202


def test_a_walk_on_a_curve_has_one():
    first, last = api.find_loop(swaying_walk(turn=2.0, cycles=4)[0])
    assert last - first == 30


@pytest.mark.parametrize(
    "frames",
    [
        np.linspace(1, 16, 60),
        np.full(60, 5),
        np.r_[np.ones(150), np.linspace(1, 12, 15), np.linspace(12, 1, 15), np.ones(150)],
    ],
    ids=["half a stride", "still", "one gesture in a long wait"],
)
def test_a_take_without_a_cycle_is_told_so(frames):
    rig = replayed(walking(cycles=1)[0], frames)
    with pytest.raises(api.IKLockError, match="has no cycle"):
        api.find_loop(rig)
    with pytest.raises(RuntimeError, match="has no cycle"):
        bpy.ops.gh_ik_lock.find_loop()
    assert not rig.animation_data.action.use_frame_range


@pytest.mark.parametrize("call", ["find_loop", "close_loop"])
def test_the_buttons_set_the_range(call):
    rig = replayed(walking(cycles=4)[0], np.linspace(1, 110, 100))
    cycle = api.find_loop(rig)
    getattr(bpy.ops.gh_ik_lock, call)(**({"find": True} if call == "close_loop" else {}))
    assert rig.animation_data.action.frame_range[:] == cycle and cycle[1] - cycle[0] == 27
    assert api.close_loop(rig).was_closed == (call == "close_loop")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cmu_131_01_start_walk_stop.bvh", "cmu_07_01_walk.fbx"])
def test_real_capture_gives_a_stride(name):
    rig = load_clip(name)
    (first, last), skeleton = api.find_loop(rig), recognise(rig)
    bones = [skeleton.hips, *(leg.end for leg in skeleton.legs)]
    hips, left, right = heads(rig, bones, (first, last)).swapaxes(0, 1)
    leg, stride = np.linalg.norm(hips[0] - left[0]), hips[1] - hips[0]
    assert 0.8 < (last - first) / bpy.context.scene.render.fps < 1.6
    assert np.linalg.norm(stride) > leg
    assert all(np.linalg.norm(x[1] - x[0] - stride) < 0.2 * leg for x in (left, right))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "written"),
    [(".glb", ".glb"), (".fbx", ".fbx"), (".bvh", ".bvh"), (".bvh", ".glb"), (".blend", ".fbx")],
)
def test_the_command_line_writes_just_the_closed_cycle(own, written, tmp_path):
    replayed(walking(cycles=4, travel=1.1)[0], np.linspace(1, 110, 100))
    source, target = save_as(tmp_path / f"walk{own}"), tmp_path / f"loop{written}"
    report = tmp_path / "report.json"
    assert (
        main(["clean", str(source), "-o", str(target), "--find-loop", "--report", str(report)]) == 0
    )
    (row,) = json.loads(report.read_text())["files"]
    assert row["last_frame"] - row["first_frame"] == 27
    if written == ".bvh":
        foot, hips = over_its_action(open_file(target), ["Foot.L", "Hips"]).swapaxes(0, 1)
    else:
        read = in_ufbx(target) if written == ".fbx" else in_three(target, "Walk", "walk")
        foot, hips = (next(iter(read.played.values()))[x] for x in ("Foot.L", "Hips"))
    assert len(foot) == 28 and np.abs((foot - hips)[-1] - (foot - hips)[0]).max() < 1e-3


def test_among_many_clips_one_without_a_cycle_is_cleaned_whole():
    rig = replayed(walking(cycles=1)[0], np.linspace(1, 16, 30))
    long, _ = add_clip(rig, "Long", cycles=3)
    results = api.clean_actions(rig, find_loop=True)
    assert np.ptp(long.frame_range) == 30 and len(results["Walk"].frames) == 30
    assert any("no cycle" in each for each in results["Walk"].warnings)
