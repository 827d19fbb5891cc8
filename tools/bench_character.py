"""Time the clean-up of a whole game character, and see that the size of its skin hardly counts."""

import json
import tempfile
from pathlib import Path

import bpy

from gh_ik_lock import api
from gh_ik_lock.cli import main as command_line
from gh_ik_lock.cli.quiet import quiet

from .long_takes import long_walk
from .skins import add_tubes
from .timing import RUNS, best_seconds, check, clip_path, finish, fresh_file

CLIP = "Knight.glb"
MOST_SECONDS = 60
LIGHT_SKIN, HEAVY_SKIN, MOST_FOR_SKIN = 5_000, 100_000, 1.5
WALK_FRAMES, WALKS = 61, 4


def _command_line():
    """One import, every clip, and one file written."""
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
    return passed


def _skinned_seconds(job, vertices):
    """One run. It ends once the result can be drawn."""
    fresh_file()
    rig = long_walk(WALK_FRAMES)
    for _ in range(WALKS - 1):
        rig.animation_data.action.copy()
    add_tubes(rig, vertices)
    bpy.context.view_layer.update()
    return best_seconds(lambda: (job(rig), bpy.context.view_layer.update()), runs=1)


def _skins():
    jobs = {
        "Auto Lock": api.auto_lock,
        "Auto Lock with Bake": lambda rig: api.auto_lock(rig, bake=True),
        f"Clean All Actions on {WALKS} clips": api.clean_actions,
    }
    passed = []
    for name, job in jobs.items():
        runs = [[_skinned_seconds(job, x) for x in (LIGHT_SKIN, HEAVY_SKIN)] for _ in range(RUNS)]
        light, heavy = map(min, zip(*runs, strict=True))
        label = f"times {light:.2f} s for {name}, with {HEAVY_SKIN:,} vertices for {LIGHT_SKIN:,}"
        passed.append(check(label, heavy / light, at_most=MOST_FOR_SKIN))
    return passed


def main():
    return all([*_command_line(), *_skins()])


if __name__ == "__main__":
    finish(main())
