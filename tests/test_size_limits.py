"""What is too large is refused before any work, with its cause and a way out that works."""

import re
from dataclasses import replace

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender import keyed, sampling
from gh_ik_lock.cli import main
from gh_ik_lock.formats import bvh_text, fbx_tree, gltf_data
from gh_ik_lock.formats.fbx_curves import Keys
from gh_ik_lock.formats.fbx_nodes import FbxNodes
from gh_ik_lock.size import Strays
from gh_ik_lock.solve import equations
from gh_ik_lock.solve.quantity import Quantity
from gh_ik_lock.workflows.cleanup import trial
from tools.long_takes import free_the_feet, long_walk

from .support.games import add_clip
from .support.poses import curves_of, file_state
from .support.rigs import add_empty, key
from .support.walks import heads, save_as, walking

pytestmark = pytest.mark.slow

STRAY = "The key of 'UpperArm.L' on frame 200,000 lies far from the rest, on frames 1 to 31"


@pytest.fixture(autouse=True)
def no_long_work(monkeypatch):
    """Every job begins by sampling its frames, from the keys or by playing them."""

    def guard(owner, name, frames_at):
        real = getattr(owner, name)

        def guarded(*arguments):
            assert len(arguments[frames_at]) < 5000
            return real(*arguments)

        monkeypatch.setattr(owner, name, guarded)

    guard(keyed, "_values", 3)
    guard(sampling, "_sweep", 3)


def arm_curve(rig):
    return next(x for x in curves_of(rig).values() if "UpperArm.L" in x.data_path)


def with_stray_key(frame=200_000):
    rig, _ = walking(travel=1.2, cycles=1)
    arm_curve(rig).keyframe_points.insert(frame, 1.0)
    return rig


def refusal(job, *arguments, **options):
    before = file_state()
    with pytest.raises(api.IKLockError) as caught:
        job(*arguments, **options)
    assert file_state() == before
    return str(caught.value)


def limit_in(message):
    return int(re.search(r"the limit is ([\d,]*\d)", message)[1].replace(",", ""))


@pytest.mark.parametrize("options", [{}, {"loop": True}, {"root_motion": "EXTRACT"}])
def test_a_stray_key_is_named_and_the_other_actions_are_cleaned(options):
    rig = with_stray_key()
    add_clip(rig, "Other", travel=1.2, cycles=1)
    results = api.clean_actions(rig, **options)
    assert list(results) == ["Other"] and STRAY in results.failed["Walk"]
    assert "manual frame range 1 to 31" in results.failed["Walk"]

    action = rig.animation_data.action
    action.use_frame_range, action.frame_range = True, (1, 31)
    assert api.clean_actions(rig, "Walk", **options)["Walk"].slide_after < 1e-3


def export_all(rig, folder):
    api.export_fbx(folder / "all.fbx", all_actions=True)


@pytest.mark.parametrize(
    "job", [api.close_loop, api.extract_root_motion, api.remove_root_motion, api.add_controls, None]
)
def test_every_job_on_a_whole_clip_names_a_stray_key(job, tmp_path):
    rig, job = with_stray_key(), job or (lambda rig: export_all(rig, tmp_path))
    assert f"{STRAY}. Delete it" in refusal(job, rig)
    points = arm_curve(rig).keyframe_points
    points.remove(points[-1])
    job(rig)


def test_baking_controls_names_a_stray_key():
    rig, _ = walking(cycles=1)
    api.add_controls(rig)
    rig.pose.bones["IK_HandLeft"].keyframe_insert("location", frame=-200_000)
    assert "'IK_HandLeft' on frame -200,000" in refusal(api.bake_controls, rig)


def test_a_stray_key_is_no_obstacle_to_a_job_on_a_frame_range():
    rig = with_stray_key()
    assert api.auto_lock(rig, bake=True).slide_after < 1e-3
    api.bake(api.hold(rig, "Hand.L", 5, 12))
    assert rig.animation_data.action.frame_range[1] == 200_000


def test_a_props_bake_names_its_stray_key():
    rig, _ = walking(cycles=1)
    key(cup := add_empty("Cup"), "location", {1: (0, 0, 0), 200_000: (1, 0, 0)})
    lock = api.carry(cup, (rig, "Hand.L"), 5, 20)
    assert "'location' on frame 200,000" in refusal(api.bake, lock)


def test_which_keys_are_strays():
    walk = "Hips", range(1, 40)
    found = Strays.among([walk, ("Hand", [3, 90_000]), ("Head", [-200_000])])
    assert found == Strays("Head", -200_000, 2, (1, 39)) and "1 more frame lie" in str(found)
    assert Strays.among([("Hand", [1, 200_000])]).frame == 200_000
    for even in ([5], range(0, 200_000, 100), range(0, 200_000, 50_000)):
        assert Strays.among([("Hips", even)]) is None


def test_the_limit_falls_with_the_limbs_and_the_keys():
    def limit(rig, **options):
        with pytest.raises(api.IKLockError) as caught:
            api.auto_lock(rig, frames=(1, 100_001), **options)
        return limit_in(str(caught.value))

    rig, _ = walking(cycles=1)
    feet = limit(rig)
    assert limit(rig, hands_and_knees=True) < feet
    assert f"limit is {feet:,}" in refusal(api.auto_lock, rig, frames=(1, feet + 1))
    bpy.data.objects.remove(rig)
    assert limit(long_walk(2000, 200)) < feet


def test_a_bake_or_an_export_that_is_too_long_is_refused(tmp_path):
    rig = long_walk(8, 200)
    assert "100,000 frames" in refusal(api.bake, api.hold(rig, "Hand.L", 1, 150_000))
    api.remove_all(rig)
    lock = api.hold(rig, "Hips", 1, 90_000)
    assert limit_in(refusal(api.bake, lock, keys="FEW")) < 90_000
    bpy.context.scene.frame_end = 20_000
    message = refusal(api.export_fbx, tmp_path / "long.fbx")
    assert "The scene has 20,000 frames" in message and not list(tmp_path.iterdir())


def test_actions_that_are_too_long_together_are_not_exported(tmp_path):
    rig = long_walk(40, 200)
    for action in (rig.animation_data.action, rig.animation_data.action.copy()):
        action.use_frame_range, action.frame_range = True, (1, 10_000)
    assert "too long for one file" in refusal(export_all, rig, tmp_path)


def test_free_feet_bake_the_same_with_their_locks_made_a_few_at_a_time(monkeypatch):
    looks = []
    for at_once in (100, 3):
        monkeypatch.setattr(trial, "LOCKS_AT_ONCE", at_once)
        free_the_feet(rig := long_walk(150))
        assert api.auto_lock(rig, bake=True).slide_after < 1e-3
        looks.append(heads(rig))
        bpy.data.objects.remove(rig)
    assert np.abs(looks[0] - looks[1]).max() < 1e-5


@pytest.mark.parametrize("count", [33, 34, 35, 64, 65, 66, 67, 200])
@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_a_solve_in_pieces_gives_the_same_step(count, kept_bytes, monkeypatch):
    random = np.random.default_rng(count)
    quantities = [
        Quantity(random.normal(size=count), dict(enumerate(random.normal(size=(3, count)))))
        for _ in range(6)
    ]
    quantities = [each.smooth(1.0, 2.0) for each in quantities]
    whole = equations.best_step(quantities, 3)
    monkeypatch.setattr(equations, "PIECE_BYTES", 1)
    monkeypatch.setattr(equations, "KEPT_BYTES", kept_bytes)
    assert np.allclose(equations.best_step(quantities, 3), whole, rtol=0, atol=1e-9)


def add_stray_key(source, frame):
    """To the first take."""
    if source.suffix == ".glb":
        gltf = gltf_data.read(source)
        take, nodes = gltf.animations[0], gltf.tree["nodes"]
        targets = ((x["target"], take["samplers"][x["sampler"]]) for x in take["channels"])
        sampler = next(
            own
            for x, own in targets
            if nodes[x["node"]]["name"] == "UpperArm.L" and x["path"] == "rotation"
        )
        times, values = gltf.floats(sampler["input"]), gltf.floats(sampler["output"])
        sampler["input"] = gltf.add_floats(np.r_[times, [[frame / 30]]])
        sampler["output"] = gltf.add_floats(np.r_[values, values[:1]])
        source.write_bytes(gltf.encode(binary=True))
        return
    nodes = FbxNodes(fbx_tree.parse(source.read_bytes()))
    scene, take = nodes.scene, nodes.takes[0]
    holder = next(x for (node, _), x in take.holders.items() if nodes.name_of(node) == "UpperArm.L")
    curve = next(iter(nodes.curves_of(holder).values()))
    keys = nodes.keys(curve)
    longer = Keys.new(np.r_[keys.times, frame / 30], np.r_[keys.values, 1.0])
    longer.write(scene.objects[curve], scene.ticks)
    stop = frame * scene.ticks // 30
    scene.objects[take.stack].set("LocalStop", ("KTime", "Time", ""), "L", stop)
    source.write_bytes(nodes.encode(".fbx"))


def clean(source, ending, capsys, *options):
    capsys.readouterr()
    target = source.with_name(f"clean{ending}")
    status = main(["clean", str(source), "-o", str(target), *options])
    return status, target, "".join(capsys.readouterr())


@pytest.mark.parametrize("ending", [".blend", ".glb", ".fbx"])
def test_the_command_line_cleans_the_other_clips_of_a_file(ending, tmp_path, capsys):
    rig = with_stray_key() if ending == ".blend" else walking(travel=1.2, cycles=1)[0]
    add_clip(rig, "Zigzag", travel=1.2, cycles=1)
    source = save_as(tmp_path / f"walk{ending}")
    if ending != ".blend":
        add_stray_key(source, 200_000)

    _, target, said = clean(source, ending, capsys, "--all-actions")
    assert "Cleaned 1 of 2 clips" in said and "'UpperArm.L' on frame 200,000" in said
    if ending == ".glb":
        gltf = gltf_data.read(target)
        assert gltf.key_times(gltf.animations[0])[-1] == pytest.approx(200_000 / 30)
    elif ending == ".fbx":
        times = FbxNodes(fbx_tree.parse(target.read_bytes())).key_times(0)
        assert times[-1] == pytest.approx(200_000 / 30)

    other = ".fbx" if ending == ".glb" else ".glb"
    status, target, said = clean(source, other, capsys, "--all-actions")
    assert status == 1 and not target.exists() and "'UpperArm.L' on frame 200,000" in said


@pytest.mark.parametrize("frame", [99_000, 260_000, 10**8])
@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_files_only_take_is_refused_before_the_import(
    ending, frame, tmp_path, capsys, monkeypatch
):
    long_walk(31, 60)
    add_stray_key(source := save_as(tmp_path / f"walk{ending}"), frame)
    monkeypatch.setattr("gh_ik_lock.formats.operators.run", None)
    status, _, said = clean(source, ending, capsys)
    assert status == 1 and limit_in(said) < frame and "The key of 'UpperArm.L'" in said


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_heavy_meshes_are_refused_before_the_import(ending, tmp_path, capsys, monkeypatch):
    walking(cycles=1)
    bpy.ops.mesh.primitive_cube_add()
    source = save_as(tmp_path / f"walk{ending}")
    monkeypatch.setattr("gh_ik_lock.formats.size.MOST_TRIANGLES", 11)
    monkeypatch.setattr("gh_ik_lock.formats.operators.run", None)
    assert "have 12 triangles, and the limit is 11" in clean(source, ending, capsys)[2]


def test_a_bvh_that_is_too_long_is_refused_whatever_it_states(tmp_path, capsys):
    walking(cycles=1)
    source = save_as(tmp_path / "walk.bvh")
    bvh = bvh_text.parse(source.read_bytes())
    source.write_text(source.read_text().replace("Frames: 31", "Frames: 99000"))
    assert limit_in(clean(source, ".bvh", capsys)[2]) < 99_000
    rows = [" ".join("0" * len(bvh.rows[0].split()))] * 99_000
    source.write_bytes(replace(bvh, rows=rows).encode().replace(b"Frames: 99000", b"Frames: 1"))
    assert "has 99,000 frames" in clean(source, ".bvh", capsys)[2]
