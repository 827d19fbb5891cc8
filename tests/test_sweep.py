"""Every public character through a hand lock, a foot lock, Auto Lock, a bake and the controls."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from tools.clips import PINS

from .support.bodies import character, height, joints, offsets, opening
from .support.poses import assert_same, poses
from .support.rigs import select_bones
from .support.walks import scene_frames

#: File: clip, legs, and whether it is a humanoid without IK of its own.
CHARACTERS = {
    "CesiumMan.glb": (None, 2, True),
    "Fox.glb": ("Walk", 4, False),
    "Horse.glb": ("Walk", 4, False),
    "Knight.glb": ("Walking_A", 2, True),
    "mannequiny.glb": ("run", 2, True),
    "m2m_addon_clips.glb": ("Jumping Jacks", 2, True),
    "m2m_base_clips.glb": ("Walk_Loop", 2, True),
    "robot.blend": ("Robot_Walking", 2, False),
    "robot.glb": ("Robot_Walking", 2, True),
    "cmu_01_01_jump_turn.bvh": (None, 2, True),
    "cmu_01_03_ladder.bvh": (None, 2, True),
    "cmu_05_06_dance.bvh": (None, 2, True),
    "cmu_07_01_walk.fbx": (None, 2, True),
    "cmu_09_11_run.fbx": (None, 2, True),
    "cmu_131_01_start_walk_stop.bvh": (None, 2, True),
    "cmu_143_04_run_no_toes.bvh": (None, 2, True),
    "generated_jump.bvh": (None, 2, True),
    "generated_jump_published_fix.bvh": (None, 2, True),
    "generated_walk.bvh": (None, 2, True),
    "generated_walk_published_fix.bvh": (None, 2, True),
}
#: Over their thousands of frames the controls take minutes, and show nothing that the others don't.
LONG_TAKES = ("cmu_01_01", "cmu_01_03", "cmu_05_06", "cmu_131_01")
#: Characters that come without a clip. They are retargeted onto.
WITHOUT_CLIPS = {"m2m_bunny.glb", "m2m_zombie.glb"}


def test_the_sweep_has_every_public_clip():
    assert CHARACTERS.keys() | WITHOUT_CLIPS == PINS.keys()


def assert_bakes_exactly(rig):
    look = poses(rig, scene_frames())
    api.bake_all(rig)
    # An unscaled capture is measured as if it were a person.
    assert_same(poses(rig, scene_frames()), look, 1e-4 * max(1, height(rig) / 3))


def assert_limb_holds(rig, limb, size):
    """Its end is sent a little toward its top, which is always within reach."""
    frame, bone = scene_frames()[3], limb.control or limb.end
    top, end = poses(rig, [frame], [limb.upper, bone])[0, :, :3, 3]
    others = [name for other in recognise(rig).limbs if other != limb for name in other.chain]
    still = poses(rig, scene_frames(), others)
    lock = api.lock(rig, bone, frame=frame, length=4, blend_in=1, blend_out=2)
    lock.empty.location = end + 0.2 * (top - end)
    assert api.check(lock) == []
    held = poses(rig, [frame + 1, frame + 2], [bone])[:, 0, :3, 3]
    assert np.linalg.norm(held - lock.empty.location, axis=1).max() < 1e-3 * size
    assert_same(poses(rig, scene_frames(), others), still, 1e-5 * size)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHARACTERS)
def test_a_public_character(name):
    action, legs, is_humanoid = CHARACTERS[name]
    rig = character(name, action)
    skeleton, size, pairs = recognise(rig), height(rig), joints(rig)
    source = offsets(rig, pairs)
    assert len(skeleton.legs) == legs

    report = api.auto_lock(rig)
    assert report.contacts and report.slide_after <= max(0.5 * report.slide_before, 2e-3 * size)
    assert "nan" not in " ".join([report.summary, *report.warnings]).lower()
    assert opening(offsets(rig, pairs), source) < 0.005 * size
    assert_bakes_exactly(rig)

    for limb in (skeleton.legs[0], (skeleton.arms or skeleton.legs)[-1]):
        assert_limb_holds(rig, limb, size)
    assert opening(offsets(rig, pairs), source) < 0.005 * size
    assert_bakes_exactly(rig)

    if is_humanoid and not name.startswith(LONG_TAKES):
        bones = [bone for limb in skeleton.limbs for bone in limb.chain]
        look = poses(rig, scene_frames(), bones)
        select_bones(rig)
        bpy.ops.gh_ik_lock.add_controls()
        assert_same(poses(rig, scene_frames(), bones), look, 3e-4 * size, 0.12)
        assert {lock.bone for lock in api.auto_lock(rig).locks} & {"IK_FootLeft", "IK_FootRight"}
        look = poses(rig, scene_frames(), bones)
        bpy.ops.gh_ik_lock.bake_controls()
        assert_same(poses(rig, scene_frames(), bones), look, 1e-4 * max(1, size / 3))
        assert opening(offsets(rig, pairs), source) < 0.005 * size
