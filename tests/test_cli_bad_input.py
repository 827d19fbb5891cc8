"""Files that are odd, broken or too large: each works, or is told its cause in one line."""

import base64
import json
import os
import re

import bpy
import numpy as np
import pytest

from gh_ik_lock.cli import main
from gh_ik_lock.formats import fbx_tree, files, gltf_data
from gh_ik_lock.formats.fbx_curves import Keys
from gh_ik_lock.formats.fbx_nodes import FbxNodes

from .support.creatures import add_skin
from .support.walks import save_as, walking

NOTES = b"My private notes, which nobody else is to read. " * 9


@pytest.fixture
def walk(tmp_path):
    def make(ending):
        rig, _ = walking(travel=1.2, cycles=1)
        if ending != ".bvh":
            add_skin(rig, {"Hips": (0, 0, 0.9)}).data.from_pydata([], [], [(0, 1, 2)])
        (tmp_path / "asset").mkdir()
        return save_as(tmp_path / "asset" / f"walk{ending}")

    return make


def cleaned(source, ending=None):
    target = source.parents[1] / f"out{ending or source.suffix}"
    assert main(["clean", str(source), "-o", str(target), "--overwrite"]) == 0
    return target


def refusal(source, capsys):
    capsys.readouterr()
    target = source.with_stem("refused")
    assert main(["clean", str(source), "-o", str(target)]) == 1 and not target.exists()
    line = capsys.readouterr().err.splitlines()[-1]
    assert not re.search(r"Error|Traceback|object is", line.removeprefix(str(source)))
    return line


def changed(text, path, value):
    tree = holder = json.loads(text)
    *steps, last = (int(x) if x.isdigit() else x for x in path.split("."))
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return json.dumps(tree)


def test_a_pointer_of_git_lfs_is_named(tmp_path, capsys):
    (source := tmp_path / "walk.fbx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(source, capsys)


def test_whole_numbers_with_a_point_and_nulls_give_the_same_gltf(walk):
    source = walk(".gltf")
    text = changed(source.read_text(), "nodes.0.extras", {"mass": 2.0})
    source.write_text(text)
    expected = cleaned(source).read_text()
    assert '"mass": 2.0' in expected
    source.write_text(changed(json.dumps(json.loads(text, parse_int=float)), "nodes.1.mesh", None))
    assert '"scene": 0.0' in source.read_text() and cleaned(source).read_text() == expected


def test_a_gltf_that_breaks_a_rule_is_told_which(walk, capsys):
    source = walk(".gltf")
    text = source.read_text()
    top, sampler = json.loads(text)["scenes"][0]["nodes"][0], "animations.0.samplers.0"
    for path, value, cause in (
        (f"{sampler}.interpolation", "BEZIER", 'interpolation is "BEZIER", and must be one of LIN'),
        (f"{sampler}.interpolation", "CUBICSPLINE", "values, where its keys need"),
        (f"{sampler}.input", 12.5, "input is 12.5, and must be an index"),
        (f"{sampler}.input", 0, "has no times"),
        (f"{sampler}.output", None, "samplers[0] has no output"),
        ("animations.0.channels.0.sampler", -1, "channels[0].sampler is -1"),
        ("animations.0.channels.0.target.node", "3", 'node is "3"'),
        ("animations.0.channels.0.target.path", "rotation", "values of the type VEC3"),
        ("nodes.0.rotation", [0, 0, 0], "must be 4 numbers"),
        ("nodes.0.translation", [0, float("nan"), 0], "must be 3 numbers"),
        ("nodes.0.children", [top], "in a circle"),
        ("nodes.0.children", [1], "as a child twice"),
        ("skins.0.joints", [999], "joints[0] is 999"),
        ("skins.0.inverseBindMatrices", 0, "bind matrix"),
        ("accessors.0.componentType", 5130, "componentType is 5130"),
        ("accessors.0.count", 10**12, "accessors[0] runs past"),
        ("bufferViews.0.byteOffset", 10**7, "bufferViews[0] runs past"),
        ("meshes", {}, "must be a list"),
        ("asset", None, "not a glTF file"),
    ):
        source.write_text(changed(text, path, value))
        assert cause in refusal(source, capsys), path


@pytest.mark.parametrize(("factor", "cause"), [(-1, "go backwards"), (np.nan, "must be a number")])
def test_broken_keys_in_a_gltf(factor, cause, walk, capsys):
    gltf = gltf_data.read(source := walk(".glb"))
    gltf.stretch_time(factor)
    source.write_bytes(gltf.encode(binary=True))
    assert cause in refusal(source, capsys)


def test_an_fbx_that_breaks_a_rule_is_told_which(walk, capsys):
    source = walk(".fbx")
    data = source.read_bytes()

    def keys(times, values):
        return lambda x: Keys.new(np.array(times), np.array(values)).write(
            x.scene.objects[x.curves_in(0)[0]], x.scene.ticks
        )

    def setting(element, name, *values):
        element.set(name, (name, "", ""), "D" * len(values), *values)

    for change, cause in (
        (keys([0, 1], [0, np.nan]), "a key is not a number"),
        (keys([1, 0], [0, 1]), "go backwards"),
        (keys([0, 1], [0]), "2 times for 1 values"),
        (lambda x: x.scene.connect(x.models[-1], x.models[-1]), "in a circle"),
        (
            lambda x: setting(x.scene.tree.root.first("GlobalSettings"), "UnitScaleFactor", 0),
            "unit",
        ),
        (lambda x: setting(x.scene.objects[x.models[2]], "Lcl Scaling", 1, np.inf, 1), "transform"),
        (lambda x: x.scene.tree.root.first("Connections").children.clear(), "no objects"),
        (lambda x: x.scene.objects[x.takes[0].layer].raw.pop(), "Blender could not read"),
    ):
        change(nodes := FbxNodes(fbx_tree.parse(data)))
        source.write_bytes(nodes.encode(".fbx"))
        assert cause in refusal(source, capsys)


def test_a_bvh_that_breaks_a_rule_is_told_which(walk, capsys):
    source = walk(".bvh")
    text, expected = source.read_text(), cleaned(source).read_bytes()
    for old, new, cause in (
        ("Xposition", "Xscale", "'Xscale' on line 5"),
        ("Yposition", "Xposition", "line 5 has 'Xposition' twice"),
        ("CHANNELS 6", "CHANNELS 5", "count on line 5"),
        ("JOINT Shin.L", "End Site", "is not understood"),
        ("HIERARCHY", "HIERARCHY\n{", "no joint as its parent"),
        *(("\n0.000000 ", f"\n{x} ", "not a number") for x in ("nan", "1e39", "1_0", "\uff11")),
    ):
        source.write_text(text.replace(old, new, 1), encoding="utf-8")
        assert cause in refusal(source, capsys)
    source.write_text(text.replace("Frames: 31", "Frames: 31.0"))
    assert cleaned(source).read_bytes() == expected


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", "Tête\u2019s"), ("cp932", "ボ"), ("cp1251", "Голова"), ("gbk", "头部")],
)
def test_a_bvhs_names_come_back_in_their_own_bytes(encoding, name, walk):
    source = walk(".bvh")
    source.write_bytes(source.read_text().replace("Head", name).encode(encoding))
    assert f"JOINT {name}\n".encode(encoding) in cleaned(source).read_bytes()


def with_image(text, uri):
    tree = json.loads(text) | {"images": [{"uri": uri}], "textures": [{"source": 0}]}
    tree["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
    tree["meshes"][0]["primitives"][0]["material"] = 0
    return json.dumps(tree)


def holds(path, data):
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
        return any(x.packed_file and data in x.packed_file.data for x in bpy.data.images)
    whole = path.read_bytes()
    embedded = map(base64.b64decode, re.findall(rb"base64,([^\"]*)", whole))
    return any(data in each for each in (whole, *embedded))


def picture(path):
    image = bpy.data.images.new("Picture", 4, 4)
    image.filepath_raw, image.file_format = str(path), "PNG"
    image.save()
    return path.read_bytes()


@pytest.mark.parametrize("ending", [".gltf", ".glb", ".fbx", ".blend"])
def test_of_a_gltfs_images_only_real_ones_are_embedded(ending, walk, tmp_path, capsys):
    source = walk(".gltf")
    text, real = source.read_text(), picture(tmp_path / "skin.png")
    for name in ("notes.txt", "asset/notes.png"):
        (tmp_path / name).write_bytes(NOTES)
    for uri in ("../notes.txt", str(tmp_path / "notes.txt"), "notes.png"):
        source.write_text(with_image(text, uri))
        assert not holds(cleaned(source, ending), NOTES)
        assert f"'{uri}' is named as an image but is none" in capsys.readouterr().err
    (tmp_path / "asset/own.png").write_bytes(real)
    (tmp_path / "asset/link.png").symlink_to("../skin.png")
    for uri in ("../skin.png", "link.png", "own.png"):
        source.write_text(with_image(text, uri))
        assert holds(cleaned(source, ending), real)
        assert (f"'{uri}' lies outside" in capsys.readouterr().err) == (uri != "own.png")


def test_a_gltfs_buffer_must_be_a_data_file(walk, tmp_path, capsys):
    source = walk(".gltf")
    text = source.read_text()
    (tmp_path / "notes.txt").write_bytes(NOTES)
    notes = {"uri": "../notes.txt", "byteLength": len(NOTES)}
    source.write_text(changed(text, "buffers", [*json.loads(text)["buffers"], notes]))
    assert "'../notes.txt' as its data" in refusal(source, capsys)
    source.with_suffix(".bin").rename(tmp_path / "shared.bin")
    source.write_text(changed(text, "buffers.0.uri", "../shared.bin"))
    cleaned(source)
    assert "'../shared.bin' lies outside" in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "ending"), [(".blend", ".fbx"), (".fbx", ".glb")])
def test_other_formats_embed_only_real_images_too(kind, ending, walk, tmp_path, capsys):
    source, path = walk(kind), tmp_path / "skin.png"
    real, material = picture(path), bpy.data.materials.new("Skin")
    material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(str(path))
    tree.links.new(node.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.data.meshes["Skin"].materials.append(material)
    save_as(source)
    assert holds(cleaned(source, ending), real) and "skin.png' lies out" in capsys.readouterr().err
    path.write_bytes(NOTES)
    assert not holds(cleaned(source, ending), NOTES) and "but is none" in capsys.readouterr().err


@pytest.mark.parametrize("ending", files.ENDINGS)
def test_a_file_past_the_limit_is_refused(ending, walk, capsys):
    source = walk(ending)
    limit = 1024 if ending == ".blend" else 512
    os.truncate(source.with_suffix(".bin") if ending == ".gltf" else source, (limit << 20) + 1)
    assert f"the limit is {limit:,} MiB" in refusal(source, capsys)
