"""The extension's zip, installed into a clean profile."""

import os
import subprocess
import sys
import tomllib

import bpy
import pytest

from tools.build import ROOT, build

from .support.rigs import humanoid

USE_IT = """
import os, sys
import bpy
install = bpy.ops.extensions.package_install_files
install(filepath={archive!r}, repo="user_default", enable_on_install=True)
bpy.ops.wm.open_mainfile(filepath={scene!r})
from bl_ext.user_default.gh_ik_lock import api
rig = bpy.data.objects["Hero"]
goal = api.lock(rig, "LeftFoot", frame=10).empty.location.copy()
bpy.ops.gh_ik_lock.bake_all()
bpy.context.scene.frame_set(16)
assert (rig.pose.bones["LeftFoot"].head - goal).length < 1e-4 and not api.locks(rig)
assert bpy.context.preferences.addons["bl_ext.user_default.gh_ik_lock"].preferences.length == 10
assert "gh_ik_lock" not in sys.modules
print("It works", flush=True)
os._exit(0)
"""


def test_the_zip_validates_installs_and_works(tmp_path):
    humanoid()
    scene = str(tmp_path / "scene.blend")
    bpy.ops.wm.save_as_mainfile(filepath=scene)
    script = USE_IT.format(archive=str(build(tmp_path)), scene=scene)
    program = (
        [bpy.app.binary_path, "-b", "--python-expr"]
        if bpy.app.binary_path
        else [sys.executable, "-c"]
    )
    (tmp_path / "profile").mkdir()
    environment = {**os.environ, "BLENDER_USER_RESOURCES": str(tmp_path / "profile")}
    run = subprocess.run(
        [*program, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "It works" in run.stdout, run.stdout + run.stderr


def test_the_package_and_the_extension_have_one_version():
    manifest, project = (
        tomllib.loads((ROOT / name).read_text())
        for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == project["project"]["version"]


@pytest.mark.every_share
@pytest.mark.skipif(not os.environ.get("GH_IK_LOCK_EXPECTED_BLENDER"), reason="any version will do")
def test_this_is_the_blender_that_was_asked_for():
    assert bpy.app.version_string.startswith(os.environ["GH_IK_LOCK_EXPECTED_BLENDER"])
