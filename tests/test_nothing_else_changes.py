"""Locks, bakes and exports leave names, lengths, other locks and other files as they were."""

import resource
import signal
from contextlib import contextmanager
from math import radians

import addon_utils
import bpy
import numpy as np
import pytest
from mathutils import Quaternion

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.journal import Journal
from gh_ik_lock.formats import gltf_data

from .support.actions import add_sway, frames_of, look_of, press_push_down, switch
from .support.poses import (
    assert_bake_is_exact,
    assert_same,
    curves_of,
    file_state,
    go_to,
    look_unchanged,
    poses,
    save_and_reopen,
)
from .support.rigs import add_empty, control_rig, humanoid, key, push_down, select_bones
from .support.walks import walking

ops = bpy.ops.gh_ik_lock
FRAMES = range(1, 61)


@pytest.fixture(autouse=True)
def exporters():
    for name in ("io_scene_gltf2", "io_scene_fbx"):
        addon_utils.enable(name, default_set=True)


def exported_lengths(path, **options):
    """{clip: frames from its first key to its last}"""
    bpy.ops.export_scene.gltf(filepath=str(path), **options)
    gltf, fps = gltf_data.read(path), bpy.context.scene.render.fps
    return {clip["name"]: round(np.ptp(gltf.key_times(clip)) * fps) for clip in gltf.animations}


def reimported(path, **options):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    load = bpy.ops.import_scene.fbx if path.suffix == ".fbx" else bpy.ops.import_scene.gltf
    load(filepath=str(path), **options)
    return next(each for each in bpy.data.objects if each.type == "ARMATURE")


def test_an_action_that_is_also_on_an_unmuted_track_holds_the_bake(tmp_path):
    rig = humanoid()
    action = push_down(rig).action
    rig.animation_data.action, name = action, action.name
    api.lock(rig, "LeftFoot", frame=10, length=30)
    look = poses(rig, FRAMES)
    api.bake(api.locks(rig))
    add_sway(rig, "Other", (0, 0, -0.1))
    save_and_reopen(tmp_path)
    assert sorted(bpy.data.actions.keys()) == sorted([name, "Other"])
    assert_same(look_of(bpy.data.objects["Hero"], name), look)


def _auto_lock(rig):
    api.auto_lock(rig)


def _over_both_ends(rig):
    for frame in (-5, 25):
        api.lock(rig, "Foot.L", frame=frame, length=20)


def _never_released(rig):
    anchor = api.create_anchor("RIGHT_HAND", attach_to=(rig, "Spine"))
    anchor.empty.location = (-0.2, 0.1, 0.3)
    anchor.activate(rig, frame=5)


def _over_cycles(rig):
    for curve in curves_of(rig).values():
        curve.modifiers.new("CYCLES")
    rig.animation_data.action.update_tag()
    api.lock(rig, "Foot.L", frame=40)


@pytest.mark.parametrize("baked", [False, True])
@pytest.mark.parametrize("lock", [_auto_lock, _over_both_ends, _never_released, _over_cycles])
def test_a_short_clip_in_a_long_scene_keeps_its_name_and_length(lock, baked, tmp_path):
    rig, _ = walking(cycles=1, travel=1.2)
    bpy.context.scene.frame_end = 250
    lock(rig)
    if baked:
        with look_unchanged(rig, range(1, 251, 3)):
            api.bake_all(rig)
    assert exported_lengths(tmp_path / "walk.glb") == {"Walk": 30}
    assert tuple(rig.animation_data.action.frame_range) == (1, 31)
    assert baked or not rig.animation_data.action.use_frame_range


def test_baking_an_anchors_second_character_leaves_the_first():
    first, second = humanoid("A"), humanoid("B")
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location = (-0.4, -0.25, 1.3)
    anchor.activate(first, frame=5)
    anchor.activate(second, frame=20)
    with look_unchanged(first, FRAMES), look_unchanged(second, FRAMES):
        api.bake(api.locks(second))


def test_an_anchor_neither_moves_a_toe_lock_nor_changes_it_when_baked():
    rig = humanoid()
    api.lock(rig, "LeftToeBase", frame=10, length=8)
    with look_unchanged(rig, range(1, 34)):
        anchor = api.create_anchor("LEFT_FOOT")
        anchor.empty.location = (0.15, -0.1, 0.2)
        anchor.activate(rig, frame=35)
        anchor.deactivate(frame=48)
    assert_bake_is_exact(anchor.locks, last=60)


def test_the_user_is_told_of_a_new_channel_that_other_clips_lack():
    rig = humanoid()
    add_sway(rig, "Run", (0, 0, -0.1))
    switch(rig, "HeroAction")
    lock = api.lock(rig, "Spine", frame=10, mode="DIRECT")
    (note,) = api.bake([lock])
    assert "'Spine'" in note and "'Run'" in note


def test_a_bake_does_not_move_a_rig_that_uses_the_action_in_a_constraint():
    rig, other = humanoid(), humanoid("Other")
    constraint = other.pose.bones["Hips"].constraints.new("ACTION")
    Clip.played_by(rig.animation_data).assign_to(constraint)
    constraint.use_eval_time, constraint.eval_time, constraint.frame_end = True, 0.5, 30
    locks = [api.lock(rig, "Hips", frame=frame) for frame in (10, 30)]
    with look_unchanged(other, FRAMES), look_unchanged(rig, FRAMES):
        (note,) = api.bake(locks[:1])
    assert "own copy" in note and rig.animation_data.action.use_fake_user
    assert [lock.action for lock in api.locks(rig, all_actions=True)] == [rig.animation_data.action]


@contextmanager
def disk_fills_at(size):
    before = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[0][1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before[0])
        signal.signal(signal.SIGXFSZ, before[1])


@pytest.mark.parametrize("ending", [".fbx", ".glb"])
def test_a_full_disk_leaves_the_old_file_and_the_locks_whole(ending, tmp_path):
    rig = humanoid()
    api.lock(rig, "LeftFoot", frame=10)
    path, before = tmp_path / f"walk{ending}", file_state()
    path.write_bytes(b"the old file")
    export = ops.export_fbx if ending == ".fbx" else ops.export_gltf
    with look_unchanged(rig, FRAMES), pytest.raises(RuntimeError), disk_fills_at(4000):
        export(filepath=str(path))
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"the old file"
    assert file_state() == before


def test_a_gltf_export_that_fails_half_way_takes_its_bake_back(tmp_path):
    rig = humanoid()
    api.lock(rig, "LeftFoot", frame=10)
    (tmp_path / "taken").write_text("a file where a folder should be")
    before, look = file_state(), poses(rig, FRAMES)
    with pytest.raises(RuntimeError):
        path = str(tmp_path / "taken" / "walk.gltf")
        bpy.ops.export_scene.gltf(filepath=path, export_format="GLTF_SEPARATE")
    assert file_state() == before
    assert_same(poses(rig, FRAMES), look, 1e-6)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("blend", ["COMBINE", "ADD"])
def test_auto_lock_bakes_under_a_layer(blend, live):
    rig, _ = walking(travel=1.2)
    push_down(rig)
    turn = Quaternion((1, 0, 0), radians(2)) if blend == "COMBINE" else (0, 0.02, 0, 0)
    key(rig.pose.bones["Thigh.L"], "rotation_quaternion", {1: turn})
    rig.animation_data.action_blend_type = blend
    api.auto_lock(rig)
    look = poses(rig, range(1, 92))
    if live:
        api.bake_all(rig)
    else:
        api.auto_lock(rig, bake=True)
    assert not api.locks(rig)
    assert_same(poses(rig, range(1, 92)), look, 1e-4 if live else 1e-3, 0.02 if live else 0.5)


@pytest.mark.parametrize("cycles", ["REPEAT", "REPEAT_OFFSET"])
@pytest.mark.parametrize("mode", ["AXIS_ANGLE", "QUATERNION", "XYZ"])
def test_a_cycle_is_exact_before_the_scene_when_the_bake_winds_its_rotation(mode, cycles):
    rig = control_rig()
    hand, torso = rig.pose.bones["Hand"], rig.pose.bones["Torso"]
    hand.rotation_mode, torso.rotation_mode = mode, "XYZ"
    name = {"AXIS_ANGLE": "rotation_axis_angle", "QUATERNION": "rotation_quaternion"}
    values = {
        "AXIS_ANGLE": [(0.3, 1, 0, 0), (-0.4, 1, 0.2, 0)],
        "QUATERNION": [(1, 0.2, 0, 0), (1, -0.2, 0.1, 0)],
        "XYZ": [(0.3, 0, 0), (-0.4, 0.1, 0)],
    }[mode]
    key(hand, name.get(mode, "rotation_euler"), {1: values[0], 13: values[1], 25: values[0]})
    for (path, _), curve in curves_of(rig).items():
        if '"Hand"' in path:
            modifier = curve.modifiers.new("CYCLES")
            modifier.mode_before = modifier.mode_after = cycles
    key(torso, "rotation_euler", {42: (0, 0, 0), 46: (0, 2 * np.pi, 0)})
    bpy.context.scene.frame_end = 100
    assert_bake_is_exact([api.lock(rig, "Hand", frame=39)], first=-40, last=100)


@pytest.mark.parametrize("new", [200, 150, 80])
@pytest.mark.parametrize("blend", [3, 0])
def test_with_time_stretching_every_rendered_frame_is_exact(new, blend):
    rig, _ = walking(travel=1.2)
    scene = bpy.context.scene
    scene.render.frame_map_old, scene.render.frame_map_new = 100, new
    lock = api.lock(rig, "Foot.L", frame=10, length=20, blend_in=blend, blend_out=blend)
    with look_unchanged(rig, range(1, 90)):
        api.bake([lock])


def test_fbx_with_all_actions_has_the_users_takes_as_they_look(tmp_path):
    rig, _ = walking(travel=1.2)
    bpy.data.actions["Walk"].use_fake_user = True
    Clip.new("Nod", rig.name).assign_to(rig.animation_data)
    key(rig.pose.bones["Head"], "rotation_quaternion", {1: (1, 0, 0, 0), 9: (1, 0.2, 0, 0)})
    rig.animation_data.action.use_fake_user = True
    switch(rig, "Walk")
    api.auto_lock(rig)
    api.lock(rig, "Spine", frame=10, length=20, mode="DIRECT")
    walk = look_of(rig, "Walk")[..., :3, 3]
    go_to(20)
    ops.export_fbx(filepath=str(tmp_path / "all.fbx"), all_actions=True)
    names = rig.pose.bones.keys()
    rig = reimported(tmp_path / "all.fbx")
    takes = {action.name.split("|")[-1]: action.name for action in bpy.data.actions}
    assert sorted(takes) == ["Nod", "Walk"] and len(bpy.data.actions) == 2
    assert np.abs(look_of(rig, takes["Walk"], bones=names)[..., :3, 3] - walk).max() < 1e-4
    hips, spine = look_of(rig, takes["Nod"], bones=["Hips", "Spine"])[0]
    assert np.linalg.norm((hips - spine)[:3, 3]) == pytest.approx(0.12, abs=1e-5)


@pytest.mark.parametrize("arrangement", ["pushed down first", "pushed down after", "stashed"])
def test_gltf_nla_tracks_have_a_hand_locked_to_a_moving_prop(arrangement, tmp_path):
    rig, prop = humanoid(), add_empty("Prop", (-0.5, -0.1, 1.3))
    key(prop, "location", {1: (-0.5, -0.1, 1.3), 60: (-0.3, -0.25, 1.2)})
    if arrangement == "pushed down first":
        press_push_down(rig)
    api.lock(rig, "RightHand", frame=5, length=50, attach_to=prop)
    if arrangement == "pushed down after":
        press_push_down(rig)
    elif arrangement == "stashed":
        track = nla.add_track(rig, "HeroAction", Journal())
        nla.add_strip(track, "HeroAction", Clip.played_by(rig.animation_data), 1, 60)
        track.mute = True
    look, before = poses(rig, FRAMES, ["RightHand"])[..., :3, 3], file_state()
    lengths = exported_lengths(tmp_path / "tracks.glb", export_animation_mode="NLA_TRACKS")
    assert list(lengths.values()) == [59] and file_state() == before
    shown = poses(reimported(tmp_path / "tracks.glb"), FRAMES, ["RightHand"])[..., :3, 3]
    assert np.abs(shown - look).max() < 1e-4


def test_exported_extras_have_nothing_of_the_locks(tmp_path):
    rig = humanoid()
    select_bones(rig)
    api.lock(rig, "LeftFoot", frame=10)
    assert exported_lengths(tmp_path / "walk.glb", export_extras=True) == {"HeroAction": 59}
    assert b"gh_ik_lock" not in (tmp_path / "walk.glb").read_bytes()
    assert len(frames_of("HeroAction")) == 60
