"""Exports with live locks look like the viewport, and leave the locks as they were."""

import addon_utils
import bpy
import numpy as np
import pytest

import gh_ik_lock
from gh_ik_lock import api
from gh_ik_lock.formats import gltf_data

from .support.actions import press_push_down
from .support.poses import file_state, look_unchanged, poses
from .support.rigs import humanoid, push_down, select_objects

BONES = ["LeftFoot", "LeftLeg", "RightHand", "Hips"]
FRAMES = range(1, 61)


@pytest.fixture
def rig():
    for name in ("io_scene_gltf2", "io_scene_fbx"):
        addon_utils.enable(name, default_set=True)
    bpy.context.scene.frame_end = 60
    return humanoid()


def exported(rig, export):
    """The joints as they looked, once the export has been shown to change nothing."""
    select_objects(api.lock(rig, "LeftFoot", frame=10, length=30).empty)
    api.lock(rig, "Hips", frame=45)
    look, before = poses(rig, FRAMES, BONES)[..., :3, 3], file_state()
    selected = bpy.context.selected_objects
    with look_unchanged(rig, FRAMES):
        export()
    assert file_state() == before and bpy.context.selected_objects == selected
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return look


def assert_reimported_like(look):
    (rig,) = (each for each in bpy.context.scene.objects if each.type == "ARMATURE")
    assert not [each for each in bpy.data.objects if "Lock" in each.name or "GHIK" in each.name]
    assert len(bpy.data.actions) == 1
    assert np.abs(poses(rig, FRAMES[: len(look)], BONES)[..., :3, 3] - look).max() < 1e-4


@pytest.mark.parametrize("pushed_down", [False, True])
def test_gltf_with_default_settings_has_one_clip_as_in_the_viewport(rig, tmp_path, pushed_down):
    path, action = tmp_path / "walk.glb", rig.animation_data.action.name
    if pushed_down:
        press_push_down(rig)
    look = exported(rig, lambda: bpy.ops.export_scene.gltf(filepath=str(path)))
    assert [clip["name"] for clip in gltf_data.read(path).tree["animations"]] == [action]
    bpy.ops.import_scene.gltf(filepath=str(path))
    assert_reimported_like(look)


@pytest.mark.parametrize("all_actions", [False, True])
def test_the_fbx_export_bakes_without_touching_the_file(rig, tmp_path, all_actions):
    path = str(tmp_path / "walk.fbx")
    look = exported(
        rig, lambda: bpy.ops.gh_ik_lock.export_fbx(filepath=path, all_actions=all_actions)
    )
    bpy.ops.import_scene.fbx(filepath=path, anim_offset=0 if not all_actions else 1)
    assert_reimported_like(look)


@pytest.mark.parametrize("all_actions", [False, True])
def test_our_gltf_export_starts_at_zero_and_leaves_the_frame(rig, tmp_path, all_actions):
    path, action = tmp_path / "walk.glb", rig.animation_data.action.name

    def export():
        bpy.context.scene.frame_set(7)
        bpy.ops.gh_ik_lock.export_gltf(filepath=str(path), all_actions=all_actions)
        assert bpy.context.scene.frame_current == 7

    look = exported(rig, export)
    assert [clip["name"] for clip in gltf_data.read(path).tree["animations"]] == [action]
    bpy.ops.import_scene.gltf(filepath=str(path))
    assert_reimported_like(look[1:])


def test_gltf_has_the_lock_of_a_shifted_strip_and_no_part_of_an_anchor(rig, tmp_path):
    path = str(tmp_path / "walk.glb")
    push_down(rig).frame_start_ui += 4
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location, anchor.aim_offset = (-0.4, -0.25, 1.3), (0, 0, 0.1)
    anchor.activate(rig, frame=20)
    anchor.deactivate(frame=30)
    look = exported(rig, lambda: bpy.ops.export_scene.gltf(filepath=path))
    bpy.ops.import_scene.gltf(filepath=path)
    assert_reimported_like(look[4:])


def test_a_gltf_export_that_never_ended_is_taken_back_before_saving(rig, tmp_path):
    api.lock(rig, "LeftFoot", frame=10)
    before = file_state()
    gh_ik_lock.glTF2_pre_export_callback({})
    assert file_state() != before
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    assert file_state() == before
