"""Save a rig with today's posing controls into `tests/files`. Run it on the oldest Blender."""

import shutil
import sys
import tempfile
from pathlib import Path

import bpy

from gh_ik_lock import api
from tests.support import humanoids
from tests.support.poses import go_to, poses
from tests.support.posing import drag, key_bones, key_control_poses, key_fk_poses, own_bones, turn

from .timing import finish, fresh_file


def _use_the_rest(rig):
    go_to(6)
    api.set_follow(rig, "IK_HandRight", True)
    go_to(9)
    controls = "IK_Chest", "IK_ShoulderLeft", "ROLL_BallLeft", "IK_Head"
    for control in controls:
        turn(rig, control, "X", 20)
    drag(rig, "TARGET_Look", (0.4, 0, 0))
    key_bones(rig, (*controls, "TARGET_Look"), 9)
    rig.pose.bones["IK_Head"]["look_at"] = 1.0
    rig.pose.bones["IK_Head"].keyframe_insert('["look_at"]')


if __name__ == "__main__":
    fresh_file()
    rig = humanoids.humanoid("daz")
    key_fk_poses(rig, (1, 4))
    api.add_controls(rig)
    api.set_ik(rig, "IK_FootRight", False)
    key_control_poses(rig, (6, 9))
    _use_the_rest(rig)
    bpy.context.scene["look"] = poses(rig, range(1, 10), own_bones(rig)).ravel().tolist()
    name = f"posing_controls_{int(sys.argv[1])}.blend"
    # A .blend remembers where it was saved.
    draft = Path(tempfile.gettempdir()) / name
    bpy.ops.wm.save_as_mainfile(filepath=str(draft), compress=True)
    shutil.move(draft, Path(__file__).parents[1] / "tests" / "files" / name)
    finish(passed=True)
