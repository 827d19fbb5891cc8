"""Each generation of the controls goes on working. `tools.save_controls` saves another.

The files were saved in Blender 4.2. The skeleton is keyed on frames 1 and 4, and the controls also
on 6 and 9. The scene's property `look` holds the skeleton's world matrices on FRAMES.
"""

from pathlib import Path

import bpy
import numpy as np
import pytest

from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.versions import slots_of
from gh_ik_lock.skeleton import driving_control

from .support.poses import assert_same, go_to, poses
from .support.posing import own_bones, pose_at_random, present

ops = bpy.ops.gh_ik_lock
FRAMES = range(1, 10)


@pytest.fixture(params=[1, 2, 3])
def rig(request):
    path = Path(__file__).parent / "files" / f"posing_controls_{request.param}.blend"
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    return bpy.data.objects["Character"]


def saved_look():
    return np.reshape(list(bpy.context.scene["look"]), (len(FRAMES), -1, 4, 4))


def test_it_opens_and_bakes_with_the_same_look(rig):
    assert_same(poses(rig, FRAMES, own_bones(rig)), saved_look(), 1e-5)
    assert driving_control(rig, "lFoot") == "IK_FootLeft"
    ops.bake_controls()
    assert_same(poses(rig, FRAMES), saved_look())


def test_snapping_one_pose_leaves_the_others(rig):
    go_to(6)
    ops.snap_controls()
    look = poses(rig, (1, 4, 6, 9), own_bones(rig))
    assert_same(look[[0, 1, 3]], saved_look()[[0, 3, 8]], 1e-5)
    assert_same(look[2], saved_look()[3])


def test_snapping_all_frames_brings_back_the_skeletons_motion(rig):
    ops.snap_controls(all_frames=True)
    assert_same(poses(rig, FRAMES, own_bones(rig)), saved_look()[np.minimum(range(9), 3)])


def test_snapping_restores_cleared_drivers(rig):
    go_to(4)
    rig.animation_data_clear()
    pose_at_random(rig, 4)
    ops.snap_controls()
    assert_same(present(rig), saved_look()[3])


def test_split_poses(rig):
    actions = set(bpy.data.actions)
    ops.split_poses()
    made = sorted(set(bpy.data.actions) - actions, key=lambda action: action.name)
    for action, frame in zip(made, (1, 4, 6, 9), strict=True):
        Clip(action, slots_of(action)[0]).assign_to(rig.animation_data)
        assert_same(poses(rig, [0], own_bones(rig))[0], saved_look()[frame - 1])
