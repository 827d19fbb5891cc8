"""Clean a sliding walk, or the clip that is given, and save the result in build/.

Usage: python -m tools.demo [CLIP [options of gh-ik-lock clean]]

CLIP is a path, or the name of one of the public clips.
"""

import os
import sys
from pathlib import Path

import bpy

from gh_ik_lock import cli

from . import walker
from .clips import CLIPS

BUILD = Path("build")
STRIDE_TOO_LONG = 1.2


def _sliding_walk():
    """A walk whose hips travel further than its legs do, as after a retarget."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    walker.build(walker.Walk(cycles=4, travel=STRIDE_TOO_LONG))
    path = BUILD / "walk.blend"
    path.unlink(missing_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.absolute()))
    return path


def main(arguments):
    BUILD.mkdir(exist_ok=True)
    source = Path(arguments[0]) if arguments else _sliding_walk()
    if not source.exists() and (CLIPS / source).exists():
        source = CLIPS / source
    target = BUILD / f"{source.stem}_clean.blend"
    status = cli.main(["clean", str(source), "-o", str(target), "--overwrite", *arguments[1:]])
    if status == 0:
        print(f"Saved {target}. Open it in Blender, and compare it with {source}")
    return status


if __name__ == "__main__":
    status = main(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # the 4.x modules can crash while the interpreter shuts down
