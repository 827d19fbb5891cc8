"""Time a retarget onto a skinned character, beside Blender's Bake Action."""

import runpy
import tomllib
import tracemalloc
from functools import partial
from pathlib import Path

import bpy

from gh_ik_lock import api
from gh_ik_lock.cli.quiet import quiet
from gh_ik_lock.workflows.retarget.bone_map import bone_map

from .clips import CLIPS
from .long_takes import long_walk
from .timing import best_seconds, check, clip_path, finish, fresh_file

CHARACTERS = ("mannequiny.glb", "m2m_zombie.glb", "m2m_bunny.glb", "Knight.glb")
CAPTURE, SCORER = "cmu_07_01_walk.fbx", Path("../shared/tools/score_retarget.py")
FRAMES, MOST_SECONDS = 300, 2.0
LONG, LONGEST, MOST_GROWTH = 3_000, 30_000, 1.5


def _pair(name, frames=FRAMES):
    fresh_file()
    source = long_walk(frames)
    with quiet():
        bpy.ops.import_scene.gltf(filepath=str(clip_path(name)))
    return source, next(x for x in bpy.data.objects if x.pose and x != source)


def _bake_action(source, target):
    """As the free tools do it: a constraint on each bone, and Bake Action."""
    target.animation_data_clear()
    for bone, other in bone_map(source, target).items():
        if other:
            copy = target.pose.bones[bone].constraints.new("COPY_ROTATION")
            copy.target, copy.subtarget = source, other
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.nla.bake(
        frame_start=1,
        frame_end=FRAMES,
        only_selected=False,
        visual_keying=True,
        clear_constraints=True,
        bake_types={"POSE"},
    )


def _seconds(job, name, runs=3):
    pair = []
    return best_seconds(lambda: job(*pair[-1]), lambda: pair.append(_pair(name)), runs=runs)


def _seconds_and_megabytes(frames):
    pair = _pair(CHARACTERS[1], frames)
    tracemalloc.start()
    seconds = best_seconds(lambda: api.retarget(*pair), runs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def _beside_the_baseline():
    """The scorer's plain copy of the rotations, on a captured walk."""
    scorer = runpy.run_path(str(SCORER))
    skeletons = tomllib.loads((CLIPS / "retarget_cases.toml").read_text())["skeleton"]
    for name in ("by_product", "copy_rotations"):
        fresh_file()
        pair = [scorer["load"](x, [CLIPS], skeletons) for x in (CAPTURE, CHARACTERS[0])]
        seconds = best_seconds(partial(scorer[name], *pair), runs=1)
        print(f"       {seconds:.2f} seconds for {CAPTURE} {name.replace('_', ' ')}")


def main():
    print(f"Blender {bpy.app.version_string}, {FRAMES} frames at 30 a second")
    passed = []
    for name in CHARACTERS:
        with quiet():
            own, baked = _seconds(api.retarget, name), _seconds(_bake_action, name, runs=1)
        label = f"seconds onto {name}; Bake Action, with no contacts, takes {baked:.2f}"
        passed.append(check(label, own, at_most=MOST_SECONDS))
    if SCORER.exists() and (CLIPS / "retarget_cases.toml").exists():
        _beside_the_baseline()
    for unit, short, long in zip(
        ("s", "MB"), *map(_seconds_and_megabytes, (LONG, LONGEST)), strict=True
    ):
        label = f"times linear: {short:.0f} {unit} for {LONG:,} frames, {long:.0f} for {LONGEST:,}"
        passed.append(check(label, long / short * LONG / LONGEST, at_most=MOST_GROWTH))
    finish(all(passed))


if __name__ == "__main__":
    main()
