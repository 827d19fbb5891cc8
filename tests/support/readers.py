"""Files as programs other than Blender read them: Khronos' validator, three.js and ufbx."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gh_ik_lock.formats import fbx_tree
from gh_ik_lock.motion import rotations

READERS = Path(__file__).parents[1] / "readers"


def _read(command, **environment):
    run = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=os.environ | environment
    )
    assert run.returncode == 0, run.stderr
    return SimpleNamespace(**json.loads(run.stdout))


def in_three(path, *clips, fps=30):
    """`errors`, the `seconds` of every clip, and `played[clip][node]`: its place on each frame."""
    # A Blender in a sandbox sees the checkout, but not the programs that filled it.
    if not (shutil.which("node") and (READERS / "node_modules").is_dir()):
        pytest.skip("needs Node.js; `make test` installs three.js and the validator")
    found = _read(["node", READERS / "read_gltf.js", path, fps, *clips])
    found.played = {
        clip: {x: np.array(y) for x, y in own.items()} for clip, own in found.played.items()
    }
    return found


def in_ufbx(path, fps=30, whole=False):
    """Its settings, `parents`, `ranges`, and `played[take][node]`: its place on each frame.

    `whole` is for a file whose nodes inherit their scale in other ways than a matrix does.
    """
    module = importlib.util.find_spec("ufbx") or pytest.skip("needs ufbx")
    folder = Path(module.origin).parents[1]
    call = [sys.executable, READERS / "read_fbx.py", path, fps, *["whole"] * whole]
    found = _read(call, PYTHONPATH=str(folder))

    def world(take, node):
        rows = np.array(take[node])
        local = rotations.compose(rows[:, :3], rows[:, [6, 3, 4, 5]], rows[:, 7:])
        return world(take, found.parents[node]) @ local if found.parents[node] else local

    found.played = {
        name: {node: world(take, node)[:, :3, 3] * found.metres for node in take}
        for name, take in found.takes.items()
    } | {
        name: {node: np.array(rows) * found.metres for node, rows in take.items() if node}
        for name, take in found.worlds.items()
    }
    return found


def fbx_changes(before, after):
    """The ids of the objects that differ or are new, and the names of other parts that differ."""

    def whole(element):
        return element.name, element.raw, [whole(each) for each in element.children]

    def parts(path):
        root = fbx_tree.parse(path.read_bytes()).root
        found = {each.name: whole(each) for each in root.children if each.name != "Objects"}
        return found | {each[0]: whole(each) for each in root.first("Objects").children}

    old, new = parts(before), parts(after)
    assert set(old) <= set(new)
    return {key: new[key][0] for key in new if new[key] != old.get(key)}
