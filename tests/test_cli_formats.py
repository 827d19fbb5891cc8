"""Cleaned files, read back with Blender's own importers."""

import codecs
import json
import re
from dataclasses import replace

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.cli import main
from gh_ik_lock.formats import bvh_text, gltf_data
from gh_ik_lock.formats.files import ENDINGS

from .support.clips import clip_path
from .support.readers import in_ufbx
from .support.walks import LEGS, open_file, over_its_action, save_as, walking, worst_slide

pytestmark = pytest.mark.slow

MILLIMETRE = 1e-3


def clean(source, target, *options):
    assert main(["clean", str(source), "-o", str(target), *options]) == 0
    return target


def skeleton_of(rig):
    return {bone.name: bone.parent and bone.parent.name for bone in rig.data.bones}


@pytest.mark.parametrize("source_ending", ENDINGS)
def test_every_format_gives_the_baked_feet_in_every_other(source_ending, tmp_path):
    rig, _ = walking(travel=1.35, cycles=1, fps=50)
    skeleton = skeleton_of(rig)
    source = save_as(tmp_path / f"walk{source_ending}")
    sliding = over_its_action(open_file(source, 50), LEGS)
    baked = over_its_action(open_file(clean(source, tmp_path / "baked.blend")), LEGS)
    assert 0.03 < np.abs(baked - sliding).max() < 0.2
    for ending in ENDINGS[1:]:
        rig = open_file(clean(source, tmp_path / "out" / f"clean{ending}"), 50)
        assert (skeleton_of(rig), bpy.context.scene.render.fps) == (skeleton, 50), ending
        assert np.abs(over_its_action(rig, LEGS) - baked).max() < MILLIMETRE, ending


@pytest.mark.parametrize("ending", [".bvh", ".fbx", ".glb"])
def test_a_scaled_and_moving_object_arrives_where_it_was(ending, tmp_path):
    rig, _ = walking(travel=0, cycles=1)
    rig.scale, rig.rotation_euler.z = (0.5,) * 3, np.pi / 2
    for frame, x in ((1, 0), (31, 0.6)):
        rig.location.x = x
        rig.keyframe_insert("location", frame=frame)
    source = save_as(tmp_path / "walk.blend")
    baked = over_its_action(open_file(clean(source, tmp_path / "baked.blend")), LEGS)
    rig = open_file(clean(source, tmp_path / f"clean{ending}"))
    assert np.abs(over_its_action(rig, LEGS) - baked).max() < MILLIMETRE


def test_a_knee_at_a_right_angle_survives_a_bvhs_euler_angles(tmp_path):
    source = clip_path("cmu_09_11_run.fbx")
    baked, written = (
        over_its_action(open_file(clean(source, tmp_path / name)), ["LeftFoot", "RightFoot"])
        for name in ("baked.blend", "clean.bvh")
    )
    assert np.abs(written - baked).max() < MILLIMETRE


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_live_locks_are_exported_as_motion_alone(ending, tmp_path):
    rig, _ = walking(travel=1.2, cycles=2)
    api.lock(rig, "Foot.L", frame=20)
    source = save_as(tmp_path / "walk.blend")
    seen = over_its_action(open_file(clean(source, tmp_path / "baked.blend")), LEGS)
    rig = open_file(clean(source, tmp_path / f"clean{ending}"))
    assert not [each.name for each in bpy.data.objects if "_Lock_" in each.name]
    assert np.abs(over_its_action(rig, LEGS) - seen).max() < MILLIMETRE


def test_a_bvh_keeps_every_number_but_those_of_the_legs_and_hips(tmp_path):
    source = clip_path("cmu_131_01_start_walk_stop.bvh")
    before, after = (
        bvh_text.parse(p.read_bytes()) for p in (source, clean(source, tmp_path / "o.bvh"))
    )
    assert (after.joints, after.frame_time) == (before.joints, before.frame_time)
    differs = np.not_equal(*([row.split() for row in each.rows] for each in (before, after)))
    columns = [joint.name for joint in before.joints for _ in joint.channels]
    changed = {columns[column] for column in np.flatnonzero(differs.any(axis=0))}
    legs = {side + part for side in ("Left", "Right") for part in ("Hip", "Knee", "Ankle", "Toe")}
    assert changed - {"Hips"} == legs


BVH_VARIANTS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "comments": lambda text: ("# Take 3, HIERARCHY as agreed\n// {\n" + text).encode(),
    "wrapped rows": lambda text: re.sub(r"(?m)^((?:-?\d\S* ){9})", r"\1\n", text).encode(),
    "braces": lambda text: text.replace("\t", "").replace("\n{", " {").encode(),
}


def test_a_bvh_as_people_save_it_gives_the_same_file(tmp_path):
    rig, _ = walking(travel=1.2, cycles=1)
    rig.data.bones["Head"].name = "Tête 頭"
    source = save_as(tmp_path / "walk.bvh")
    expected = clean(source, tmp_path / "o.bvh").read_bytes()
    assert "Tête 頭".encode() in expected
    for name, rewrite in BVH_VARIANTS.items():
        variant = tmp_path / f"Ünï 歩く {name}.BVH"
        variant.write_bytes(rewrite(source.read_text(encoding="utf-8")))
        assert clean(variant, tmp_path / "O.BVH", "--overwrite").read_bytes() == expected, name


def test_a_bvh_keeps_its_hinged_knees_and_its_names_in_shift_jis(tmp_path):
    _, walk = walking(travel=1.2, cycles=1)
    bvh = bvh_text.parse(save_as(source := tmp_path / "walk.bvh").read_bytes())
    names = {"Foot.L": "Bip01 Left Foot", "Shin.L": "左ひざ", "Head": "頭ボーン表示"}
    columns = [(joint.name, channel) for joint in bvh.joints for channel in joint.channels]
    kept = [not name.startswith("Shin") or channel == "Xrotation" for name, channel in columns]
    joints = [
        replace(
            x,
            name=names.get(x.name, x.name),
            channels=("Xrotation",) if x.name.startswith("Shin") else x.channels,
        )
        for x in bvh.joints
    ]
    rows = [" ".join(np.array(row.split())[kept]) for row in bvh.rows]
    source.write_bytes(replace(bvh, joints=joints, rows=rows, encoding="cp932").encode())
    target = clean(source, tmp_path / "o.bvh", "--bones", "Bip01 Left Foot", "Foot.R")
    after = bvh_text.parse(target.read_bytes())
    assert (after.joints, after.encoding) == (joints, "cp932")
    target.write_bytes(after.for_blender().encode())
    assert worst_slide(open_file(target), walk) < MILLIMETRE


@pytest.mark.parametrize("job", ["extract", "remove"])
def test_root_motion_in_a_bvh(job, tmp_path):
    _, walk = walking(cycles=1, travel=job == "remove")
    options = "--root-motion", job, *["--add-root"] * (job == "extract")
    rig = open_file(clean(save_as(tmp_path / "a.bvh"), tmp_path / "b.bvh", *options))
    top = over_its_action(rig, ["Root" if job == "extract" else "Hips"])[:, 0]
    assert top[0, 1] - top[-1, 1] == pytest.approx(1.1 * (job == "extract"), abs=0.005)
    assert (worst_slide(rig, walk) < MILLIMETRE) == (job == "extract")


def test_a_gltf_with_a_bom_and_crlf_gives_the_same_file(tmp_path):
    walking(travel=1.2, cycles=1)
    source = save_as(tmp_path / "wälk 1.gltf")
    variant = tmp_path / "WALK.GLTF"
    variant.write_bytes(codecs.BOM_UTF8 + source.read_bytes().replace(b"\n", b"\r\n"))
    plain, other = (clean(path, tmp_path / "out" / path.name) for path in (source, variant))
    assert json.loads(plain.read_text()) == json.loads(other.read_text())


@pytest.mark.parametrize(
    ("name", "options", "fps", "feet"),
    [
        ("Fox.glb", ["--action", "Walk"], 24, ["b_LeftFoot02_018", "b_RightHand_08"]),
        ("CesiumMan.glb", [], 24, ["leg_joint_L_5", "leg_joint_R_5"]),
        ("mannequiny.glb", ["--action", "run"], 30, ["ball.l", "ball.r"]),
    ],
)
def test_a_gltf_keeps_all_but_the_cleaned_curves(name, options, fps, feet, tmp_path):
    source = clip_path(name)
    target = clean(source, tmp_path / "o.glb", *options)
    before, after = gltf_data.read(source), gltf_data.read(target)
    for part in set(before.tree) - {"animations", "accessors", "bufferViews", "buffers"}:
        assert after.tree[part] == before.tree[part], part
    assert after.buffers[0].startswith(before.buffers[0])
    pairs = list(zip(before.animations, after.animations, strict=True))
    (old, new), *others = sorted(pairs, key=lambda pair: pair[0] == pair[1])
    assert old != new and all(a == b for a, b in others)
    assert after.key_times(new)[[0, -1]].tolist() == before.key_times(old)[[0, -1]].tolist()

    for each, clip, path in ((before, old, tmp_path / "i.glb"), (after, new, target)):
        each.tree["animations"] = [clip]
        path.write_bytes(each.encode(binary=True))
    rig = open_file(tmp_path / "i.glb", fps, guess_original_bind_pose=False)
    api.clean_actions(rig)
    baked = over_its_action(rig, feet)
    size = 50 if name == "Fox.glb" else 1
    assert np.abs(over_its_action(open_file(target, fps), feet) - baked).max() < MILLIMETRE * size


def test_an_fbx_keeps_its_mesh_and_its_other_takes(tmp_path):
    first = clean(clip_path("Fox.glb"), tmp_path / "fox.fbx", "--action", "Survey")
    second = clean(first, tmp_path / "again.fbx", "--action", "Walk")
    assert sorted(in_ufbx(second).takes) == ["Run", "Survey", "Walk"]
    contents = []
    for path in (first, second):
        rig = open_file(path)
        (mesh,) = (each for each in bpy.data.objects if each.type == "MESH")
        shape = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
        points = np.array([shape.matrix_world @ vertex.co for vertex in shape.data.vertices])
        contents.append((points, over_its_action(rig, ["b_LeftFoot02_018", "b_Head_05"])))
    for one, other in zip(*contents, strict=True):
        assert np.abs(one - other).max() < 0.01
