"""FBX files come back as they went in, as ufbx reads them."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.cli import main
from gh_ik_lock.formats import fbx_curves, fbx_tree
from gh_ik_lock.formats.fbx_nodes import FbxNodes
from gh_ik_lock.motion import rotations
from tools import walker

from .support.clips import clip_path
from .support.creatures import add_skin
from .support.games import add_clip, swaying_walk
from .support.poses import go_to
from .support.readers import fbx_changes, in_ufbx
from .support.walks import LEGS, heads, open_file, save_as, spread, walking

pytestmark = pytest.mark.slow

SECOND = 46_186_158_000


def clean(source, *options, name="clean.fbx"):
    assert main(["clean", str(source), "-o", str(source.with_name(name)), *options]) == 0
    return source.with_name(name)


def slide(played, walk, *part):
    stances = ((side, np.array(x) - 1) for side in walker.SIDES for x in walk.stances(side, *part))
    return max(spread(played[f"Toe.{side}"][rows]) for side, rows in stances)


def edited(path, change):
    nodes = FbxNodes(fbx_tree.parse(path.read_bytes()))
    change(nodes)
    path.write_bytes(nodes.encode(".fbx"))
    return path


def change_curves(nodes, change):
    for curve in nodes.scene.all("AnimationCurve"):
        change(nodes.keys(curve)).write(nodes.scene.objects[curve], SECOND)


def set_range(nodes, start, stop):
    for name, seconds in (("LocalStart", start), ("LocalStop", stop)):
        stack = nodes.scene.objects[nodes.takes[0].stack]
        stack.set(name, ("KTime", "Time", ""), "L", round(seconds * SECOND))


def starts_late(nodes):
    change_curves(nodes, lambda keys: replace(keys, times=keys.times + 10))
    set_range(nodes, 10, 12)


def ends_inside_its_keys(nodes):
    set_range(nodes, 0, 1)


def says_30_fps(nodes):
    nodes.scene.tree.root.first("GlobalSettings").set("TimeMode", ("enum", "", ""), "I", 6)


def has_no_parent_node(nodes):
    (top,) = (x for x in nodes.models if nodes.name_of(x) == "Walker")
    (hips,) = (x for x in nodes.models if nodes.parent_of(x) == top)
    seconds = nodes.key_times(0)
    whole = nodes.local(0, top, seconds) @ nodes.local(0, hips, seconds)
    nodes.put(0, hips, seconds, whole, {"location", "rotation", "scale"})
    nodes.scene.redirect(hips, top, hips, 0)
    for part in (nodes.scene.tree.root.first(x) for x in ("Objects", "Connections")):
        part.children = [x for x in part.children if top not in map(fbx_tree.unpack, x.raw[:3])]


def has_joint_orients(nodes):
    """As Maya writes a skeleton: with pre-rotations, and with another order of the axes."""
    seconds = nodes.key_times(0)
    poses = {node: nodes.local(0, node, seconds) for node in nodes.models}
    for node in (x for x in nodes.models if nodes.name_of(x) in LEGS):
        model = nodes.scene.objects[node]
        model.set("RotationActive", ("bool", "", ""), "I", 1)
        model.set("RotationOrder", ("enum", "", ""), "I", 4)
        model.set(
            "PreRotation",
            ("Vector3D", "Vector", ""),
            "DDD",
            *model.settings().get("Lcl Rotation", (0, 0, 0)),
        )
        model.set("Lcl Rotation", ("Lcl Rotation", "", "A"), "DDD", 0, 0, 0)
    again = FbxNodes(nodes.scene.tree)
    for node, matrices in poses.items():
        again.put(0, node, seconds, matrices, {"rotation"})


def has_sparse_curved_keys(nodes):
    flags = fbx_curves.CUBIC | fbx_curves.AUTO_SLOPE
    change_curves(nodes, lambda keys: fbx_curves.Keys.new(keys.times[::3], keys.values[::3], flags))


@pytest.mark.parametrize(
    "oddity",
    [
        starts_late,
        ends_inside_its_keys,
        says_30_fps,
        has_no_parent_node,
        has_joint_orients,
        has_sparse_curved_keys,
    ],
)
def test_only_the_cleaned_curves_differ(oddity, tmp_path):
    fps = 120 if oddity is says_30_fps else 30
    _, walk = walking(travel=1.2, cycles=2, fps=fps)
    source = edited(save_as(tmp_path / "walk.fbx"), oddity)
    target = clean(source)
    before, after = in_ufbx(source, fps), in_ufbx(target, fps)
    assert (after.parents, after.ranges, after.fps) == (before.parents, before.ranges, before.fps)
    walk = replace(walk, cycles=1) if oddity is ends_inside_its_keys else walk
    (old,), (new,) = before.played.values(), after.played.values()
    # Few keys blur the ends of a step.
    part = (0.2, 0.4) if oddity is has_sparse_curved_keys else ()
    assert slide(new, walk, *part) < 0.001 and slide(old, walk, *part) > 0.03

    changes = fbx_changes(source, target)
    assert set(changes.values()) == {"AnimationCurve"}
    was, now = (FbxNodes(fbx_tree.parse(path.read_bytes())) for path in (source, target))
    owners = {
        x: node for (node, _), y in now.takes[0].holders.items() for x in now.curves_of(y).values()
    }
    assert {now.name_of(owners[curve]) for curve in changes} <= {"Hips", *LEGS}
    for curve in changes if oddity is not has_sparse_curved_keys else ():
        assert np.array_equal(now.keys(curve).times, was.keys(curve).times)
        outside = was.keys(curve).times > before.ranges.get("Walker|Walk", [0, 99])[1] + 1e-6
        assert np.array_equal(now.keys(curve).values[outside], was.keys(curve).values[outside])


def test_blenders_start_up_scene_with_a_character(tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    rig, walk = walking(travel=1.2, cycles=1)
    add_clip(rig, "Other", travel=0.8, cycles=1)
    source = tmp_path / "scene.fbx"
    bpy.ops.export_scene.fbx(filepath=str(source))
    target = clean(source, "--action", "Walk")
    before, after = in_ufbx(source), in_ufbx(target)
    assert slide(after.played["Walker|Walk"], walk) < 0.001 and after.materials == ["Material"]
    assert after.takes["Walker|Other"] == before.takes["Walker|Other"]
    assert set(fbx_changes(source, target).values()) == {"AnimationCurve"}
    for take in in_ufbx(clean(source, "--all-actions", name="all.fbx")).played.values():
        assert slide(take, walk) < 0.001


@pytest.mark.parametrize("root", ["node", "none", "added"])
def test_root_motion_reaches_the_file(root, tmp_path, capsys):
    _, walk = walking(travel=0, cycles=1)
    source = edited(save_as(tmp_path / "walk.fbx"), has_no_parent_node if root != "node" else id)
    target = clean(source, "--root-motion", "extract", *["--add-root"] * (root == "added"))
    before, after = in_ufbx(source), in_ufbx(target)
    (played,) = after.played.values()
    top = {"node": "Walker", "none": "Hips", "added": "Root"}[root]
    assert played[top][-1] - played[top][0] == pytest.approx((0, 0, 1.1), abs=0.005)
    assert slide(played, walk) < 0.001 and ("--add-root" in capsys.readouterr().err) == (
        root == "none"
    )
    assert after.parents == before.parents | (
        {"Root": "", "Hips": "Root"} if root == "added" else {}
    )


def top_node(nodes):
    return next(x for x in nodes.models if not nodes.parent_of(x))


@pytest.mark.parametrize("kind", ["Root", "Null"])
def test_a_root_that_is_the_files_topmost_node_gets_no_second(kind, tmp_path):
    rig, walk = walking(travel=0, cycles=1)
    rig.name, source = "root", tmp_path / "walk.fbx"
    api.export_fbx(source, engine="UNREAL")
    edited(source, lambda nodes: nodes.scene.objects[top_node(nodes)].__setitem__(2, kind))
    after = in_ufbx(clean(source, "--root-motion", "extract", "--add-root", "--armature", "root"))
    played = after.played["Walk"]
    assert after.parents == in_ufbx(source).parents and slide(played, walk) < 0.001
    assert played["root"][-1] == pytest.approx((0, -1.1, 0), abs=0.005)


@pytest.mark.parametrize(("kind", "add_root"), [("Root", False), ("Root", True), ("Null", True)])
def test_hips_that_are_the_files_topmost_node_keep_their_bob(kind, add_root, tmp_path):
    _, walk = walking(travel=1, cycles=1)
    source = tmp_path / "walk.fbx"
    api.export_fbx(source, engine="UNITY")
    edited(source, has_no_parent_node)
    edited(source, lambda nodes: nodes.scene.objects[top_node(nodes)].__setitem__(2, kind))
    after = in_ufbx(clean(source, "--root-motion", "extract", *["--add-root"] * add_root))
    played, before = after.played["Walk"], in_ufbx(source).played["Walk"]
    assert np.abs(played["Hips"] - before["Hips"]).max() < 0.003 and slide(played, walk) < 0.001
    assert after.parents["Hips"] == "Root" * add_root
    if add_root:
        assert played["Root"][-1] == pytest.approx((0, 0, 1.1), abs=0.005)


def test_a_last_key_that_is_a_hair_late_does_not_jump_back(tmp_path):
    def late(nodes):
        for curve in nodes.curves_in(0)[::2]:
            keys = nodes.keys(curve)
            keys.times[-1] += 1e-6
            keys.write(nodes.scene.objects[curve], SECOND)
        set_range(nodes, 0, 1 + 1e-6)

    walking(travel=0, cycles=1)
    target = clean(edited(save_as(tmp_path / "walk.fbx"), late), "--root-motion", "extract")
    nodes = FbxNodes(fbx_tree.parse(target.read_bytes()))
    ends = nodes.local(0, top_node(nodes), np.array([1, 1.01]))[:, :3, 3]
    assert ends == pytest.approx(np.array([(0, 0, 110)] * 2), abs=0.5)


@pytest.mark.parametrize("name", ["cmu_07_01_walk.fbx", "cmu_09_11_run.fbx"])
def test_real_capture_keeps_every_byte_but_its_curves(name, tmp_path):
    source = tmp_path / name
    source.write_bytes(data := clip_path(name).read_bytes())
    assert fbx_tree.parse(data).encode() == data
    target = clean(source)
    assert set(fbx_changes(source, target).values()) == {"AnimationCurve"}
    rig, feet = open_file(clean(source, name="baked.blend")), ["LeftToeBase", "RightToeBase"]
    baked, ((_, played),) = heads(rig, feet), in_ufbx(target, 120).played.items()
    steps = [rotations.length(x - x[0]) for x in (baked, np.stack([played[x] for x in feet], 1))]
    assert np.abs(steps[0] - steps[1]).max() < 1e-3


@pytest.mark.parametrize(
    ("frame_time", "fps"), [("0.033333", 30), ("0.0333667", 29.97), ("0.08", 12.5)]
)
def test_a_bvh_gets_the_rate_that_it_means(frame_time, fps, tmp_path, capsys):
    walking(travel=1.2, cycles=2)
    source = save_as(tmp_path / "walk.bvh")
    source.write_text(source.read_text().replace("0.033333", frame_time))
    read = in_ufbx(clean(source))
    assert read.fps == pytest.approx(fps, abs=1e-4) and "exported anew" in capsys.readouterr().err
    assert np.ptp(read.ranges["walk"]) == pytest.approx(60 / fps, abs=1e-5)


@pytest.mark.parametrize(
    ("engine", "metres", "up", "travel"),
    [
        ("UNITY", 1, "Y", (0, 0, 1.1)),
        ("UNREAL", 0.01, "Z", (0, -1.1, 0)),
        ("GODOT", 1, "Y", (0, 0, 1.1)),
    ],
)
def test_a_preset_has_its_engines_axes_and_unit_without_scaling_a_node(
    engine, metres, up, travel, tmp_path
):
    rig, _ = swaying_walk(cycles=1)
    add_skin(rig, {"Toe.L": (0.1, -0.2, 0.03)})
    add_clip(rig, "Run | fast", cycles=1)
    api.lock(rig, "Foot.L", frame=3)
    api.export_fbx(tmp_path / "hero.fbx", all_actions=True, engine=engine)
    read = in_ufbx(tmp_path / "hero.fbx")
    assert sorted(read.takes) == ["Run | fast", "Walk"] and len(api.locks(rig)) == 1
    assert read.metres == pytest.approx(metres) and read.up == f"+{up}"
    hips = read.played["Walk"]["Hips"]
    assert hips[-1] - hips[0] == pytest.approx(travel, abs=1e-3)
    assert all(np.allclose(np.array(x)[:, 7:], 1, atol=1e-4) for x in read.takes["Walk"].values())

    def skin(frame):
        go_to(frame)
        mesh = next(x for x in bpy.context.scene.objects if x.type == "MESH")
        mesh = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return np.array([mesh.matrix_world @ each.co for each in mesh.data.vertices])

    shown = skin(20)
    api.export_fbx(tmp_path / "one.fbx", engine=engine)
    assert list(in_ufbx(tmp_path / "one.fbx").takes) == ["Walk"]
    open_file(tmp_path / "one.fbx")
    assert np.abs(skin(21) - shown).max() < 1e-3


@pytest.mark.parametrize(("stop", "is_said"), [(1, True), (2.5, False)])
def test_many_keys_outside_the_only_take_are_named(tmp_path, capfd, stop, is_said):
    walking(travel=1.2)
    clean(edited(save_as(tmp_path / "walk.fbx"), lambda nodes: set_range(nodes, 0, stop)))
    assert ("has keys over 3.0 s" in capfd.readouterr().err) == is_said
