"""A control rig is played on a stand-in, which must move as the rig does."""

import bpy
import numpy as np
import pytest

from gh_ik_lock.blender.sampling import play_pose

from .support.poses import poses
from .support.rigs import generate_rigify, key, push_down

FRAMES, BONES = range(1, 41), ["ORG-hand.L", "ORG-hand.R"]


@pytest.mark.parametrize("switched_by", ["keys", "a strip", "a driver", "the frame"])
def test_drivers_follow_what_changes_and_keep_what_is_set(switched_by):
    rig = generate_rigify()
    bones = rig.pose.bones
    key(bones["torso"], "location", {1: (0, 0, 0), 40: (0.1, 0, -0.2)})
    bones["upper_arm_parent.R"]["IK_FK"] = 0.5
    switch = bones["upper_arm_parent.L"]
    if switched_by == "a driver":
        switch.driver_add('["IK_FK"]').driver.expression = "frame / 40"
    elif switched_by == "the frame":
        for curve in rig.animation_data.drivers:
            if curve.data_path.startswith('pose.bones["ORG-upper_arm.L"].constraints'):
                curve.driver.type, curve.driver.expression = "SCRIPTED", "1 - frame / 40"
    else:
        for frame, value in ((1, 0.0), (40, 1.0)):
            switch["IK_FK"] = value
            switch.keyframe_insert('["IK_FK"]', frame=frame)
    if switched_by == "a strip":
        push_down(rig)
    rig.update_tag()
    bpy.context.scene.frame_set(1)

    played = play_pose(rig, BONES, FRAMES)

    found = np.stack([played.world(bone) for bone in BONES], axis=1)
    assert np.allclose(found, poses(rig, FRAMES, BONES), atol=1e-4)
