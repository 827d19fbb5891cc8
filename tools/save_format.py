"""Write the test file of the current format. Run it on the oldest supported Blender."""

import shutil
import tempfile
from pathlib import Path

import bpy

from gh_ik_lock import api, names
from tests.support.actions import add_sway, switch
from tests.support.poses import poses
from tests.support.rigs import humanoid
from tests.test_saved_files import FRAMES

from .timing import finish, fresh_file


def main():
    fresh_file()
    rig, scene = humanoid(), bpy.context.scene
    add_sway(rig, "Kick", (-0.04, 0.05, -0.06))
    api.lock(rig, "RightFoot", frame=12, length=20).empty.location.z += 0.05
    scene["look of Kick"] = poses(rig, FRAMES).ravel().tolist()
    switch(rig, "HeroAction")
    api.lock(rig, "LeftFoot", frame=5, length=20).empty.location.z += 0.03
    api.lock(rig, "Hips", frame=20)
    anchor = api.create_anchor("RIGHT_HAND")
    anchor.empty.location, anchor.weight = (-0.4, -0.25, 1.3), 0.75
    anchor.activate(rig, frame=25)
    anchor.deactivate(frame=38)
    scene["look"] = poses(rig, FRAMES).ravel().tolist()
    path = Path(__file__).parents[1] / "tests" / "files" / f"format_{names.FORMAT_VERSION}.blend"
    # A .blend remembers where it was saved.
    draft = Path(tempfile.gettempdir()) / path.name
    bpy.ops.wm.save_as_mainfile(filepath=str(draft), compress=True)
    shutil.move(draft, path)


if __name__ == "__main__":
    main()
    finish(passed=True)
