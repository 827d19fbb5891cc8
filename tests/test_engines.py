"""Root motion as game engines read it: played in Godot, and by the others' documented rules."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.cli import main
from gh_ik_lock.formats import gltf_data
from gh_ik_lock.skeleton import recognise
from tools import walker

from .support import humanoids, rigs
from .support.actions import switch
from .support.clips import clip_path
from .support.creatures import add_skin
from .support.games import add_clip, swaying_walk
from .support.godot import in_godot
from .support.poses import file_state, go_to
from .support.posing import key_control_poses
from .support.readers import in_three, in_ufbx
from .support.walks import heads, open_file, save_as, spread, walking
from .test_fbx_files import edited

pytestmark = pytest.mark.slow

EXTRACT = "--root-motion", "extract"
AT_REST = pytest.approx([0, 0, 0, 1, 1, 1, 1], abs=1e-5)


def run(*words, output):
    assert main([*map(str, words), "-o", str(output)]) == 0
    return output


def slide(played, walk, toe="Toe.{}"):
    stances = ((side, np.array(x) - 1) for side in walker.SIDES for x in walk.stances(side))
    return max(spread(played[toe.format(side)][rows]) for side, rows in stances)


def like_mixamo(**options):
    """In centimetres and with Y up, on an object that undoes both. It has no root."""
    rig, walk = walking(**options)
    skin = add_skin(rig, {"Hips": (0, 0, 0.9), "Toe.L": (0.1, -0.2, 0.03)})
    skin.data.from_pydata([], [], [(0, 1, 2), (8, 9, 10)])
    lying = Matrix.Rotation(-np.pi / 2, 4, "X") @ Matrix.Scale(100, 4)
    for data in (rig.data, skin.data):
        data.transform(lying)
    rig.matrix_basis = lying.inverted()
    for curve in Clip.played_by(rig.animation_data).curves:
        for key in curve.keyframe_points if curve.data_path.endswith("location") else ():
            key.co.y *= 100
        curve.update()
    bpy.context.view_layer.update()
    return rig, walk


def knight(folder):
    """With only two of its clips."""
    gltf = gltf_data.read(clip_path("Knight.glb"))
    gltf.tree["animations"] = [x for x in gltf.animations if x["name"] in ("Idle", "Walking_A")]
    (path := folder / "knight.glb").write_bytes(gltf.encode(binary=True))
    return path


def vertices(frame):
    go_to(frame)
    graph = bpy.context.evaluated_depsgraph_get()
    meshes = (x.evaluated_get(graph) for x in bpy.context.scene.objects if x.type == "MESH")
    worn = (x for x in meshes if not x.name.startswith("Icosphere"))
    return np.array([x.matrix_world @ each.co for x in worn for each in x.data.vertices])


def assert_same_skin(after, before):
    """A format may split vertices, or put them in another order."""
    before = before[:: 1 + len(before) // 300]
    assert np.linalg.norm(before[:, None] - after, axis=2).min(axis=1).max() < 1e-3


def test_a_cleaned_walk_from_any_format_goes_ahead_in_godot_and_its_feet_stay(tmp_path):
    _, walk = walking(travel=1.2, cycles=1)
    sources = [save_as(tmp_path / "walk.bvh")]
    bpy.ops.wm.read_homefile(use_empty=True)
    like_mixamo(travel=1.2, cycles=1)
    sources += [save_as(tmp_path / f"walk{ending}") for ending in (".blend", ".fbx", ".glb")]
    files = [
        run("clean", x, *EXTRACT, "--engine", "godot", output=tmp_path / f"{x.suffix[1:]}{ending}")
        for x in sources
        for ending in (".glb", ".fbx")
    ]
    for clips in in_godot(*files):
        (played,) = clips.values()
        toe = "Toe.{}" if "Toe.L" in played else "Toe_{}"
        assert played["body"][25] == pytest.approx((0, 0, 1.1), abs=0.005)
        assert slide(played, walk, toe) < 0.005 and abs(played["Hips"][:, 1].mean() - 0.86) < 0.04


def test_a_retargeted_walk_in_godot(tmp_path):
    _, walk = walking(cycles=2)
    source = save_as(tmp_path / "walk.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    toes = {x.side[0]: x.toe for x in recognise(humanoids.mixamo_in_centimetres()).legs}
    files = []
    for ending in (".glb", ".fbx"):
        hero = save_as(tmp_path / f"hero{ending}")
        files.append((hero, tmp_path / f"out{ending}"))
    call = "retarget", source, *EXTRACT, "--engine", "godot", "--onto"
    for clips in in_godot(*(run(*call, hero, output=out) for hero, out in files)):
        played = clips["walk"]
        for side, toe in toes.items():
            played[f"Toe.{side}"] = next(
                x for name, x in played.items() if name.endswith(toe.split(":")[-1])
            )
        assert played["body"][30] == pytest.approx((0, 0, 1.1), abs=0.05)
        assert abs(played["body"][30, 1]) < 1e-4 and slide(played, walk) < 0.005


def test_the_knight_through_the_presets(tmp_path):
    source = knight(tmp_path)
    rig = open_file(source)
    switch(rig, next(x.name for x in bpy.data.actions if "Walk" in x.name))
    api.clean_actions(rig, rig.animation_data.action, root_motion="EXTRACT")
    skin, state = vertices(10), file_state()
    api.export_fbx(godot := tmp_path / "godot.fbx", engine="GODOT")
    api.export_gltf(gltf := tmp_path / "godot.glb", all_actions=True, engine="GODOT")
    api.export_fbx(unreal := tmp_path / "unreal.fbx", all_actions=True, engine="UNREAL")
    assert file_state() == state and rig.data.pose_position == "POSE"
    for clips in in_godot(godot, gltf):
        played = next(x for name, x in clips.items() if "Walk" in name)
        assert played["body"][30] == pytest.approx((0, 0, 0.745), abs=0.03)
    read = in_ufbx(unreal)
    assert [x for x in read.joints if not read.parents[x]] == ["root"] and "Rig" not in read.parents
    assert len(read.joints) == 23 and "handslot.l" in read.joints
    assert not in_three(gltf).errors
    open_file(godot)
    assert_same_skin(vertices(11), skin)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_file_that_keeps_its_format_loses_its_controls_and_no_vertex_moves(ending, tmp_path):
    source = knight(tmp_path)
    if ending == ".fbx":
        source = run("clean", source, "--action", "Idle", output=tmp_path / "knight.fbx")
    call = "clean", source, "--action", "Walking_A", *EXTRACT
    plain = run(*call, output=tmp_path / f"plain{ending}")
    fitted = run(*call, "--engine", "unreal", output=tmp_path / f"fitted{ending}")
    assert len(open_file(plain).data.bones) == 41
    skin = vertices(10)
    assert not [x for x in open_file(fitted).data.bones if "IK" in x.name or "control" in x.name]
    assert_same_skin(vertices(10), skin)


@pytest.mark.parametrize("has_root", [False, True])
@pytest.mark.parametrize(("engine", "travel"), [("UNITY", (0, 0, 1.1)), ("UNREAL", (0, -1.1, 0))])
def test_the_root_is_the_topmost_joint_and_nothing_is_scaled(engine, travel, has_root, tmp_path):
    rig, walk = like_mixamo(travel=0, cycles=1)
    rig.name = "Armature"
    api.clean_actions(rig, root_motion="EXTRACT", add_root=has_root)
    skin = vertices(20)
    api.export_fbx(path := tmp_path / "hero.fbx", engine=engine)
    read = in_ufbx(path)
    played = read.played["Walk"]
    assert [x for x in read.joints if not read.parents[x]] == ["Root"] and read.rests[
        "Root"
    ] == AT_REST
    assert all(x[4:] == pytest.approx([1, 1, 1], abs=1e-5) for x in read.rests.values())
    assert all(np.allclose(np.array(x)[:, 7:], 1, atol=1e-4) for x in read.takes["Walk"].values())
    assert played["Root"][-1] - played["Root"][0] == pytest.approx(travel, abs=0.005)
    assert slide(played, walk) < 0.001
    open_file(path)
    assert_same_skin(vertices(21), skin)


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_posing_controls_are_not_written_but_a_socket_is(ending, tmp_path):
    rig = humanoids.mixamo_in_centimetres()
    hand, own = recognise(rig).arms[0].end, set(rig.data.bones.keys())
    tip = rig.data.bones[hand].children[0]
    tip.use_deform = False
    api.add_controls(rig)
    key_control_poses(rig, (1, 10))
    bpy.context.scene.frame_end, bpy.context.scene.render.fps = 10, 30
    wanted, path = heads(rig, [hand])[:, 0], tmp_path / f"hero{ending}"
    (api.export_fbx if ending == ".fbx" else api.export_gltf)(path, engine="UNITY")
    name = rig.animation_data.action.name
    played = (in_ufbx(path) if ending == ".fbx" else in_three(path, name)).played[name]
    assert set(played) - {"undefined"} == own
    assert np.abs(played[hand][:, [0, 2, 1]] * (1, -1, 1) - wanted).max() < 1e-3


def test_rigify_gives_one_tree_of_its_deforming_bones(tmp_path):
    rig = rigs.generate_rigify()
    rigs.key(rig.pose.bones["root"], "location", {1: (0, 0, 0), 4: (0, -1, 0)})
    rigs.key(rig.pose.bones["torso"], "location", {1: (0, 0, 0), 4: (0, 0, -0.2)})
    bpy.context.scene.frame_end, bpy.context.scene.render.fps = 4, 30
    own = [x.name for x in rig.data.bones if x.use_deform]
    rigs.select_objects(rig)
    api.export_fbx(path := tmp_path / "rig.fbx", selected_only=True, engine="UNREAL")
    read = in_ufbx(path)
    (played,) = read.played.values()
    assert set(read.parents) == {"root", *own}
    assert [x for x in own if read.parents[x] == "root"] == ["DEF-spine"]
    assert read.parents["DEF-thigh.L"] == "DEF-spine"
    assert read.parents["DEF-upper_arm.L"] == "DEF-shoulder.L"
    api.export_fbx(path, selected_only=True)
    (whole,) = in_ufbx(path).played.values()
    assert max(np.abs(played[x] - whole[x][:, [0, 2, 1]] * (1, -1, 1)).max() for x in own) < 1e-4


@pytest.mark.parametrize("engine", [(), ("--engine", "unity")])
@pytest.mark.parametrize("source", [".fbx", ".glb"])
def test_hips_under_an_added_root_still_bob_in_blender(source, engine, tmp_path):
    like_mixamo(travel=0, cycles=1)
    path = save_as(tmp_path / f"walk{source}")
    target = run("clean", path, *EXTRACT, "--add-root", *engine, output=tmp_path / "out.fbx")
    importers = [bpy.ops.import_scene.fbx] + [bpy.ops.wm.fbx_import] * (bpy.app.version >= (4, 5))
    for importer in importers:
        bpy.ops.wm.read_homefile(use_empty=True)
        importer(filepath=str(target))
        (rig,) = (each for each in bpy.data.objects if each.pose)
        assert np.ptp(heads(rig, ["Hips"], range(1, 31))[:, 0, 2]) == pytest.approx(
            0.024, abs=0.003
        )


@pytest.mark.parametrize(
    ("ending", "options", "is_said"),
    [(".glb", EXTRACT, True), (".fbx", EXTRACT, True), (".glb", (), False)],
)
def test_without_a_preset_the_nodes_stay_and_a_warning_names_it(
    ending, options, is_said, tmp_path, capsys
):
    like_mixamo(travel=0, cycles=1)
    source = save_as(tmp_path / f"walk{ending}")
    target = run(
        "clean", source, *options, *["--add-root"] * is_said, output=tmp_path / f"out{ending}"
    )
    warnings = [x for x in capsys.readouterr().err.splitlines() if "--engine" in x]
    assert len(warnings) == is_said and all("'Walker'" in each for each in warnings)
    assert open_file(target).name == "Walker"


def test_a_file_that_fits_gets_no_warning(tmp_path, capsys):
    swaying_walk(cycles=1)
    source = save_as(tmp_path / "walk.blend")
    for ending in (".glb", ".fbx"):
        fitted = run("clean", source, *EXTRACT, "--engine", "unity", output=tmp_path / f"a{ending}")
        run("clean", fitted, *EXTRACT, output=tmp_path / f"b{ending}")
    assert "--engine" not in capsys.readouterr().err


def test_a_skin_that_a_file_connects_twice_is_bound_once(tmp_path):
    def connect_twice(nodes):
        links = nodes.scene.tree.root.first("Connections").children
        links += [x for x in links if x[2] in nodes.scene.all("Deformer")]

    like_mixamo(cycles=1)
    source = save_as(tmp_path / "walk.fbx")
    open_file(run("clean", source, output=tmp_path / "plain.fbx"))
    skin, source = vertices(10), edited(source, connect_twice)
    target = run("clean", source, "--engine", "unreal", output=tmp_path / "out.fbx")
    open_file(edited(target, _connect_once))
    assert_same_skin(vertices(10), skin)


def _connect_once(nodes):
    links = nodes.scene.tree.root.first("Connections")
    links.children = list({tuple(each.raw): each for each in links.children}.values())


def test_a_bvh_in_centimetres_gets_metres(tmp_path, capsys):
    walking(cycles=1)
    source = save_as(tmp_path / "walk.bvh")
    bpy.ops.export_anim.bvh(
        filepath=str(source), frame_end=31, root_transform_only=True, global_scale=100
    )
    target = run("clean", source, *EXTRACT, "--engine", "unity", output=tmp_path / "out.fbx")
    assert in_ufbx(target).played["walk"]["Root"][-1] == pytest.approx((0, 0, 1.1), abs=0.01)
    assert "centimetres" in capsys.readouterr().err


def test_every_clip_starts_at_zero_in_gltf(tmp_path):
    rig, _ = walking(cycles=1)
    add_clip(rig, "Late", cycles=1)
    api.retime(rig, 1, 31, 130, new_first=100)
    source = save_as(tmp_path / "walk.blend")
    for path in (source, run("clean", source, "--all-actions", output=tmp_path / "walk.fbx")):
        target = run("clean", path, "--all-actions", output=tmp_path / f"{path.suffix[1:]}.glb")
        assert list(in_three(target).seconds.values()) == pytest.approx([1, 1])


@pytest.mark.parametrize("ending", [".bvh", ".blend"])
def test_a_preset_needs_a_format_that_a_game_reads(ending, tmp_path, capsys):
    assert main(["clean", "a.fbx", "-o", str(tmp_path / f"b{ending}"), "--engine", "unity"]) == 2
    assert ".fbx, .glb" in capsys.readouterr().err
