"""Save a rig with today's posing controls into `tests/files`. Run it on the oldest Blender."""

import shutil
import sys
import tempfile
from pathlib import Path

import bpy

from gh_ik_lock import api
from tests.support import humanoids
from tests.support.poses import poses
from tests.support.posing import key_control_poses, key_fk_poses, own_bones

from .timing import finish, fresh_file

if __name__ == "__main__":
    fresh_file()
    rig = humanoids.humanoid("daz")
    key_fk_poses(rig, (1, 4))
    api.add_controls(rig)
    key_control_poses(rig, (6, 9))
    bpy.context.scene["look"] = poses(rig, range(1, 10), own_bones(rig)).ravel().tolist()
    name = f"posing_controls_{int(sys.argv[1])}.blend"
    # A .blend remembers where it was saved.
    draft = Path(tempfile.gettempdir()) / name
    bpy.ops.wm.save_as_mainfile(filepath=str(draft), compress=True)
    shutil.move(draft, Path(__file__).parents[1] / "tests" / "files" / name)
    finish(passed=True)
