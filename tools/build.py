"""Build the extension's zip with Blender's own builder, and validate it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tools import scratch

# isort: split
import bpy  # noqa: F401 - it puts bl_pkg on the path
from bl_pkg.bl_extension_cli import cli_extension_handler

ROOT = Path(__file__).resolve().parents[1]


def build(folder):
    """Blender wants the manifest beside __init__.py, so both are staged in one folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as staging:
        stage, made = Path(staging) / "source", Path(staging) / "zip"
        shutil.copytree(ROOT / "gh_ik_lock", stage)
        for name in ("blender_manifest.toml", "LICENSE"):
            shutil.copy(ROOT / name, stage)
        made.mkdir()
        _extension("build", "--source-dir", stage, "--output-dir", made)
        (archive,) = made.iterdir()
        _extension("validate", archive)
        return Path(shutil.copy(archive, folder))


def _extension(*arguments):
    if cli_extension_handler([str(argument) for argument in arguments]):
        raise RuntimeError(f"Blender's extension {arguments[0]} failed")


if __name__ == "__main__":
    print(f"Wrote {build(Path(sys.argv[1]))}", flush=True)
    scratch.delete()
    os._exit(0)  # the 4.x modules can crash while the interpreter shuts down
