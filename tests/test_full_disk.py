"""When the disk fills up, every old file stays whole and no scratch file is left."""

import addon_utils
import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.cli import main
from gh_ik_lock.formats.files import ENDINGS

from .support import humanoids
from .support.creatures import add_skin
from .support.poses import file_state
from .support.posing import key_fk_poses
from .support.walks import save_as, walking
from .test_nothing_else_changes import disk_fills_at


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def textured_walk(folder):
    addon_utils.enable("io_scene_gltf2", default_set=True)
    rig, _ = walking(travel=1.2, cycles=1)
    mesh = add_skin(rig, {"Hips": (0, 0, 0.9)}).data
    mesh.from_pydata([], [], [(0, 1, 2)])
    image = bpy.data.images.new("Skin", 64, 64)
    image.pixels = np.random.default_rng(0).random(64 * 64 * 4).tolist()
    image.filepath_raw, image.file_format = str(folder / "original.png"), "PNG"
    image.save()
    material = bpy.data.materials.new("Skin")
    material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(image.filepath_raw)
    tree.links.new(node.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    mesh.materials.append(material)
    return rig


@pytest.mark.parametrize("name", ["a walk.gltf", "a walk.glb"])
def test_a_gltf_export_replaces_its_file_as_a_whole(name, tmp_path):
    rig, path = textured_walk(tmp_path), tmp_path / name
    api.lock(rig, "Foot.L", frame=10)
    api.export_gltf(path)
    size = path.stat().st_size
    path.write_text("old")
    old, state = contents(tmp_path), file_state()
    for room in (500, size // 2, size - 500):
        with pytest.raises(api.IKLockError, match="free space"), disk_fills_at(room):
            api.export_gltf(path)
        assert contents(tmp_path) == old and file_state() == state


@pytest.mark.parametrize("kind", ["GLB", "GLTF_SEPARATE"])
def test_blenders_gltf_exporter_has_given_the_locks_back_before_it_writes(kind, tmp_path):
    api.lock(textured_walk(tmp_path), "Foot.L", frame=10)
    state = file_state()
    with pytest.raises(RuntimeError), disk_fills_at(500):
        bpy.ops.export_scene.gltf(filepath=str(tmp_path / "walk"), export_format=kind)
    assert file_state() == state


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_command_line_says_so_and_keeps_the_old_files(ending, tmp_path, capsys):
    if ending == ".bvh":
        walking(travel=1.2, cycles=1)
    else:
        textured_walk(tmp_path)
    other, own = save_as(tmp_path / "source.blend"), save_as(tmp_path / f"walk{ending}")
    old = contents(tmp_path)
    for source in (own, other):
        with disk_fills_at(8000):
            status = main(["clean", str(source), "-o", str(own), "--overwrite"])
        assert status == 1 and contents(tmp_path) == old
        message = capsys.readouterr().err.splitlines()[-1]
        assert "free space" in message and "Error" not in message and "None" not in message


def test_a_pose_pack_keeps_the_old_one(tmp_path):
    rig, path = humanoids.humanoid(), tmp_path / "pack.glb"
    key_fk_poses(rig, (1, 2))
    path.write_text("old")
    state = file_state()
    with pytest.raises(api.IKLockError, match="free space"), disk_fills_at(4000):
        api.export_poses(rig, path)
    assert contents(tmp_path) == {"pack.glb": b"old"} and file_state() == state
