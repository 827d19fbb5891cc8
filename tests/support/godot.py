"""Files as the game engine Godot imports and plays them, without a window."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .readers import READERS

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PRESET = """[preset.0]
name="Pack"
platform="Linux/X11"
runnable=false
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
"""
# By default Godot samples a clip 15 times a second, and then thins its keys.
PROJECT = """config_version=4
[importer_defaults]
scene={"animation/optimizer/enabled": false, "animation/fps": %d}
"""


def _godot():
    options = (os.environ.get("GODOT"), CACHE / "gh-ik-lock/godot/godot", "godot3-server")
    for program in filter(None, map(shutil.which, map(str, filter(None, options)))):
        version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if version.startswith(("3.5", "3.6")):
            return program
    return pytest.skip("needs Godot 3.5 or 3.6 without a window; tools/get_godot.sh gets it")


def in_godot(*paths, fps=30):
    """For each file, `played[clip][bone]`: its place on each frame. "body" is the character's."""
    program, project = _godot(), paths[0].parent / "godot"
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    for path in (*paths, READERS / "play.gd"):
        shutil.copy(path, project)
    (project / "project.godot").write_text(PROJECT % fps)
    (project / "export_presets.cfg").write_text(PRESET)
    own = {f"XDG_{x}_HOME": str(project / ".home") for x in ("CONFIG", "DATA", "CACHE")}
    # Only an export imports the files and then quits.
    for call in (
        ("--export-pack", "Pack", "out.pck"),
        ("-s", "play.gd", fps, *(x.name for x in paths)),
    ):
        run = subprocess.run(
            [program, *map(str, call)],
            cwd=project,
            env=os.environ | own,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert "PLAYED " in run.stdout, run.stdout + run.stderr
    found = json.loads(run.stdout.partition("PLAYED ")[2].splitlines()[0])
    return [
        {clip: {x: np.array(y) for x, y in own.items()} for clip, own in found[path.name].items()}
        for path in paths
    ]
