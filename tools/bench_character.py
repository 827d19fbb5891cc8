"""Time the command line on a whole game character: one import, every clip, and one file written."""

import json
import tempfile
from pathlib import Path

import bpy

from gh_ik_lock.cli import main as command_line
from gh_ik_lock.cli.quiet import quiet

from .timing import best_seconds, check, clip_path, finish

CLIP = "Knight.glb"
MOST_SECONDS = 60


def main():
    source, passed = clip_path(CLIP), []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        call = [
            "clean",
            str(source),
            "-o",
            folder,
            "--all-actions",
            "--overwrite",
            "--report",
            str(report),
        ]
        print(f"Blender {bpy.app.version_string}, {CLIP}")
        for more in ([], ["--root-motion", "extract"]):
            with quiet():
                seconds = best_seconds(lambda more=more: command_line([*call, *more]), runs=2)
            rows = json.loads(report.read_text())["files"]
            cleaned = sum("contacts" in row for row in rows)
            label = f"seconds for {cleaned} of {len(rows)} clips {' '.join(more)}".strip()
            passed.append(check(label, seconds, at_most=MOST_SECONDS))
            passed.append(not any("error" in row for row in rows))
    return all(passed)


if __name__ == "__main__":
    finish(main())
