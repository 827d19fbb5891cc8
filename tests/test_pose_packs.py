"""Split Poses and Export Pose Pack."""

import json

import bpy
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender import nla
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.paths import split_bone
from gh_ik_lock.formats import gltf_data
from gh_ik_lock.workflows.posing.pack import export_poses
from gh_ik_lock.workflows.posing.split import split_poses

from .support import humanoids
from .support.poses import assert_same, difference, file_state, go_to, poses
from .support.posing import (
    character,
    drag,
    key_bones,
    key_control_poses,
    key_fk_poses,
    own_bones,
    pose_at_random,
    present,
)
from .support.readers import in_three
from .support.rigs import select_bones

pytestmark = pytest.mark.slow

ops = bpy.ops.gh_ik_lock
FRAMES = (1, 2, 5, 10, 11, 20)
NAMES = ["Pose_01", "Kneel", "Pose_03", "Pose_04", "Pose_05", "Pose_06"]


def six_poses():
    rig = humanoids.humanoid()
    key_fk_poses(rig, FRAMES)
    bpy.context.scene.timeline_markers.new("Kneel", frame=2)
    return rig


def pose_clips(rig):
    return {placed.strip.name: placed.clip for placed in nla.placed_strips(rig)}


def played(rig, clip, bones=None):
    """The pose on frames 0 and 1 of a clip."""
    before = Clip.played_by(rig.animation_data)
    clip.assign_to(rig.animation_data)
    shown = poses(rig, (0, 1), bones)
    if before:
        before.assign_to(rig.animation_data)
    return shown


def test_six_poses_split_twice_are_six_actions():
    rig = six_poses()
    source = rig.animation_data.action
    source["game"] = {"type": "Normal", "tracks": [1, 2]}
    ops.split_poses()
    first_run = bpy.data.actions["Kneel"]
    pose_at_random(rig, 99)
    key_bones(rig, own_bones(rig), 2)
    wanted = poses(rig, FRAMES)
    ops.split_poses()

    assert set(bpy.data.actions.keys()) == {source.name, *NAMES}
    assert (rig.animation_data.action, bpy.data.actions["Kneel"]) == (source, first_run)
    assert_same(poses(rig, FRAMES), wanted)
    tracks = [(t.name, [(s.name, s.action.name) for s in t.strips]) for t in nla.tracks(rig)]
    assert tracks == [(name, [(name, name)]) for name in NAMES]
    for clip, pose in zip(pose_clips(rig).values(), wanted, strict=True):
        assert_same(played(rig, clip), [pose, pose])
        assert {split_bone(curve.data_path)[0] for curve in clip.curves} == set(own_bones(rig))
        assert all([key.co.x for key in c.keyframe_points] == [0, 1] for c in clip.curves)
        assert clip.action["game"].to_dict() == {"type": "Normal", "tracks": [1, 2]}


def test_an_unrelated_action_keeps_its_name_and_a_renamed_pose_leaves_nothing():
    rig = six_poses()
    unrelated = Clip.new("Kneel", "Other")
    unrelated.hold("location", 3.0, (7,))
    ops.split_poses()
    ops.split_poses()
    assert [key.co[:] for curve in unrelated.curves for key in curve.keyframe_points] == [(7, 3)]
    assert list(pose_clips(rig))[1] == "Kneel_2"
    bpy.context.scene.timeline_markers[0].name = "Bow"
    ops.split_poses()
    assert list(pose_clips(rig)) == ["Pose_01", "Bow", *NAMES[2:]]
    assert len(bpy.data.actions) == 8


def test_the_poses_of_another_action_are_not_overwritten():
    rig = six_poses()
    ops.split_poses()
    rig.animation_data.action.use_fake_user = True
    kept = file_state()["actions"]
    rig.animation_data.action = None
    key_fk_poses(rig, (30,))
    ops.split_poses()
    assert kept.items() <= file_state()["actions"].items()
    assert list(pose_clips(rig)) == [*NAMES, "Pose_01_2"]


@pytest.mark.parametrize("bake", ["never", "before", "after"])
def test_six_poses_stay_six_through_the_controls(bake):
    rig = six_poses()
    ops.add_controls()
    key_control_poses(rig, (5,))
    bones = own_bones(rig)
    wanted = poses(rig, FRAMES, bones)
    if bake == "before":
        ops.bake_controls()
    ops.split_poses()
    if bake == "after":
        ops.bake_controls()
    assert list(pose_clips(rig)) == NAMES
    for clip, pose in zip(pose_clips(rig).values(), wanted, strict=True):
        assert_same(played(rig, clip, bones), [pose, pose])


def test_keying_an_in_between_makes_it_a_pose():
    rig = six_poses()
    ops.add_controls()
    go_to(15)
    drag(rig, "IK_HandLeft", (0, 0.1, 0))
    rig.pose.bones["IK_HandLeft"].keyframe_insert("location")
    ops.split_poses()
    assert len(pose_clips(rig)) == 7


def read_glb(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])


def assert_reimports(path, bones, wanted):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.import_scene.gltf(filepath=str(path))
    rig = next(each for each in bpy.context.scene.objects if each.type == "ARMATURE")
    assert set(rig.data.bones.keys()) == set(bones)
    clips = {placed.track.name: placed.clip for placed in nla.placed_strips(rig)}
    assert clips.keys() == wanted.keys()
    for name, pose in wanted.items():
        assert difference(played(rig, clips[name], bones), [pose, pose])[0] < 1e-3


@pytest.mark.parametrize("name", ["mannequin", "cmu", "centimetres", "game"])
def test_a_pack_holds_the_original_joints_and_the_poses(name, tmp_path):
    rig, path = character(name), tmp_path / "pack.glb"
    bones = own_bones(rig)
    ops.add_controls()
    key_control_poses(rig, (1, 6))
    rig.animation_data.action["schema"] = {"version": 4}
    bpy.context.scene.timeline_markers.new("Kneel", frame=6)
    wanted = dict(zip(NAMES, poses(rig, (1, 6), bones), strict=False))
    select_bones(rig, "IK_Hips")
    drag(rig, "IK_Hips", (0, 0, -0.1))
    state, on_screen = file_state(), present(rig)
    ops.export_poses(filepath=str(path))

    assert file_state() == state
    assert_same(present(rig), on_screen)
    assert (bpy.context.mode, bpy.context.scene.frame_current) == ("POSE", 6)
    pack = read_glb(path)
    assert {node["name"] for node in pack["nodes"]} == {*bones, rig.name}
    assert sorted(animation["name"] for animation in pack["animations"]) == sorted(wanted)
    for animation in pack["animations"]:
        assert animation["extras"]["schema"] == {"version": 4}
        assert len(animation["channels"]) == 3 * len(bones)
        assert {pack["accessors"][x["input"]]["count"] for x in animation["samplers"]} == {2}
    assert "meshes" not in pack
    assert [each.name for each in tmp_path.iterdir()] == ["pack.glb"]
    assert_reimports(path, bones, wanted)


def test_export_after_a_split_and_with_a_live_lock(tmp_path):
    rig = six_poses()
    ops.add_controls()
    ops.split_poses()
    api.lock(rig, "IK_FootLeft", frame=5)
    bones = own_bones(rig)
    wanted, state = dict(zip(NAMES, poses(rig, FRAMES, bones), strict=True)), file_state()
    ops.export_poses(filepath=str(tmp_path / "pack"))
    assert file_state() == state
    assert_reimports(tmp_path / "pack.glb", bones, wanted)


@pytest.mark.parametrize(
    ("path", "message"), [("", "No file"), ("missing/a.glb", "folder"), ("a.blend", r"\.glb")]
)
def test_a_bad_destination(path, message, tmp_path):
    six_poses()
    with pytest.raises(RuntimeError, match=message):
        ops.export_poses(filepath=path and str(tmp_path / path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["centimetres", "twist_bones"])
@pytest.mark.parametrize("has_controls", [False, True])
def test_poses_keep_how_the_object_moves_between_them(name, has_controls, tmp_path):
    rig = character(name)
    bones = own_bones(rig)
    key_fk_poses(rig, (1, 2))
    for frame in (1, 2):
        rig.location.x, rig.rotation_euler.z = frame, 0.7 * frame
        rig.keyframe_insert("location", index=0, frame=frame)
        rig.keyframe_insert("rotation_euler", frame=frame)
    if has_controls:
        ops.add_controls()
    go_to(2)
    wanted = dict(zip(("Pose_01", "Pose_02"), poses(rig, (1, 2), bones), strict=True))
    assert export_poses(rig, tmp_path / "pack.glb")[1] == split_poses(rig)[1] == []
    for label, clip in pose_clips(rig).items():
        assert_same(played(rig, clip, bones), [wanted[label]] * 2)
    assert_reimports(tmp_path / "pack.glb", bones, wanted)


def test_nothing_to_split():
    rig = humanoids.humanoid()
    with pytest.raises(RuntimeError, match="no keyed poses"):
        ops.split_poses()
    key_fk_poses(rig, (1,))
    ops.split_poses()
    pose_clips(rig)["Pose_01"].assign_to(rig.animation_data)
    with pytest.raises(RuntimeError, match="already a single pose"):
        ops.split_poses()


@pytest.mark.parametrize("scheme", ["cyberpunk", "mixamo"])
def test_a_cyberpunk_pack_has_the_extras_that_its_action_lacks(scheme, tmp_path):
    rig = humanoids.humanoid(scheme)
    key_fk_poses(rig, (1, 2))
    source = rig.animation_data.action
    source["animationType"] = "Additive"
    assert api.export_poses(rig, tmp_path / "pack.glb") == ["Pose_01", "Pose_02"]
    wanted = {"animationType": "Additive"}
    if scheme == "cyberpunk":
        wanted = {
            "schema": {"type": "wkit.cp2077.gltf.anims", "version": 5},
            "rootMotionType": "Unknown",
            "frameClamping": False,
            **dict.fromkeys(("frameClampingStartFrame", "frameClampingEndFrame"), -1),
            **dict.fromkeys(("numExtraJoints", "numExtraTracks"), 0),
            **{
                x: [] for x in ("constTrackKeys", "trackKeys", "fallbackFrameIndices", "animEvents")
            },
            "optimizationHints": {"preferSIMD": False, "maxRotationCompression": 0},
            **wanted,
        }
    for animation in gltf_data.read(tmp_path / "pack.glb").animations:
        assert json.dumps(animation["extras"], sort_keys=True) == json.dumps(wanted, sort_keys=True)
    assert list(source.keys()) == ["animationType"] and not in_three(tmp_path / "pack.glb").errors


def game_clip(scheme):
    """With the extras that WolvenKit gives a run."""
    rig = humanoids.humanoid(scheme)
    bpy.context.scene.render.fps = 30
    key_fk_poses(rig, (0, 15, 60))
    extras = {
        "schema": {"type": "wkit.cp2077.gltf.anims", "version": 4},
        "animationType": "Normal",
        "rootMotionType": "TransformLinearEveryFrame",
        "frameClamping": True,
        "frameClampingStartFrame": 5,
        "frameClampingEndFrame": 50,
        "numExtraTracks": 2,
        "constTrackKeys": [{"trackIndex": 1, "time": 2.0, "value": 0.75}],
        "trackKeys": [{"trackIndex": 4, "time": t, "value": t + 1} for t in (1.0, 0.0)],
        "fallbackFrameIndices": [0, 31, 59],
        "animEvents": [{"type": "Sound", "eventName": "step", "startFrame": 15}],
    }
    for name, value in extras.items():
        rig.animation_data.action[name] = value
    return rig


@pytest.mark.parametrize("scheme", ["cyberpunk", "mixamo"])
def test_a_pose_from_a_games_clip_has_no_root_motion_and_no_time_past_its_end(scheme, tmp_path):
    rig = game_clip(scheme)
    actions = api.split_poses(rig)
    api.export_poses(rig, tmp_path / "pack.glb")
    animations = sorted(read_glb(tmp_path / "pack.glb")["animations"], key=lambda x: x["name"])
    for action, animation, value in zip(actions, animations, (1, 1.5, 2), strict=True):
        extras = animation["extras"]
        assert extras["rootMotionType"] == action["rootMotionType"] == "None"
        assert extras["constTrackKeys"] == [
            {"trackIndex": 1, "time": 0, "value": 0.75},
            {"trackIndex": 4, "time": 0, "value": value},
        ]
        assert extras["trackKeys"] == extras["fallbackFrameIndices"] == extras["animEvents"] == []
        assert extras["frameClamping"] is False and extras["frameClampingEndFrame"] == -1
        assert (extras["numExtraTracks"], extras["schema"]["version"]) == (2, 4)
    assert len(rig.animation_data.action["trackKeys"]) == 2


def test_track_keys_of_another_shape_are_refused():
    rig = game_clip("cyberpunk")
    rig.animation_data.action["trackKeys"] = [1, 2]
    state = file_state()
    with pytest.raises(api.IKLockError, match="track keys"):
        api.split_poses(rig)
    assert file_state() == state


def test_posing_works_through_the_api_without_an_active_object():
    rig = six_poses()
    bpy.context.view_layer.objects.active = None
    bones = own_bones(rig)
    before = poses(rig, FRAMES, bones)
    api.add_controls(rig)
    api.snap_controls(rig, all_frames=True)
    api.bake_controls(rig)
    assert [action.name for action in api.split_poses(rig)] == NAMES
    assert_same(poses(rig, FRAMES, bones), before)
    for wrong in (lambda: api.add_controls(None), lambda: api.export_poses(rig, None)):
        with pytest.raises(api.IKLockError):
            wrong()
