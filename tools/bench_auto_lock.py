"""Time Auto Lock Contacts against Blender's Bake Action, and see how it grows with the clip."""

import tracemalloc

import bpy
import numpy as np

from gh_ik_lock import api
from gh_ik_lock.blender import versions
from gh_ik_lock.blender.curves import Clip, read_keys, write_keys
from gh_ik_lock.cli.quiet import quiet
from gh_ik_lock.motion import keys
from gh_ik_lock.workflows.cleanup import auto_lock

from .long_takes import walk_of
from .timing import best_seconds, check, clip_path, finish, fresh_file

CLIP = "cmu_01_03_ladder.bvh"
LEG_BONES = [side + part for side in ("Left", "Right") for part in ("UpLeg", "Leg", "Foot")]
TIMES_LONGER = 10
STEPS = 100
#: Growth counts as in line with the length up to this much more per frame.
MOST_PER_FRAME = 1.5


def _ladder(repeats=1):
    """The clip, played forward and backward in turn so that it has no cuts."""
    path = clip_path(CLIP)
    with quiet():
        fresh_file()
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    rig, scene = bpy.context.object, bpy.context.scene
    for curve in Clip.played_by(rig.animation_data).curves if repeats > 1 else ():
        calibration, *motion = read_keys(curve)["co"][:, 1]
        values = np.r_[calibration, np.resize(np.r_[motion, motion[::-1]], repeats * len(motion))]
        write_keys(curve, keys.new(np.arange(len(values)) + 1, values))
    scene.frame_start, scene.frame_end = 1, round(rig.animation_data.action.frame_range[1])
    return rig


def _seconds(job, repeats=1):
    return best_seconds(lambda: job(bpy.context.object), lambda: _ladder(repeats))


def _megabytes(job, rig):
    """The most that Python and NumPy hold at once. Tracing is slow, so it gets a run of its own."""
    tracemalloc.start()
    job(rig)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _clean(rig):
    if not auto_lock(rig, bake=True).contacts:
        raise SystemExit("No contacts were found, so there was nothing to time")


def _bake_action(rig):
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        versions.select(bone, bone.name in LEG_BONES)
    bpy.ops.nla.bake(
        frame_start=1,
        frame_end=bpy.context.scene.frame_end,
        only_selected=True,
        visual_keying=True,
        use_current_action=True,
        bake_types={"POSE"},
    )


def _live_seconds(steps):
    """To make, bake and unbake a walk's contacts."""
    fresh_file()
    # On the spot: far from the origin, a bake must play the frames that rounding decides.
    rig = walk_of(steps, travel=0)
    jobs = {
        "make": lambda: api.auto_lock(rig),
        "bake": lambda: api.bake(api.locks(rig), reversible=True),
        "unbake": lambda: api.unbake(rig),
    }
    seconds = {name: best_seconds(job, runs=1) for name, job in jobs.items()}
    figures = ", ".join(f"{name} {each:.1f} s" for name, each in seconds.items())
    print(f"     {len(api.locks(rig)):,} live contacts: {figures}")
    return seconds


def main():
    ours, theirs = _seconds(_clean), _seconds(_bake_action)
    memory = _megabytes(_clean, _ladder())
    print(f"Blender {bpy.app.version_string}, {bpy.context.scene.frame_end:,} frames")
    print(f"     Auto Lock Contacts {ours:.2f} s, {memory:.0f} MB; Bake Action {theirs:.2f} s")
    long_time = _seconds(_clean, TIMES_LONGER)
    long_memory = _megabytes(_clean, _ladder(TIMES_LONGER))
    print(
        f"     At {bpy.context.scene.frame_end:,} frames: {long_time:.2f} s, {long_memory:.0f} MB"
    )
    most = TIMES_LONGER * MOST_PER_FRAME
    longer = f"at {TIMES_LONGER}× the frames"
    passed = [
        check("times the time of Bake Action on six leg bones", ours / theirs, at_most=1),
        check(f"times the time {longer}", long_time / ours, at_most=most),
        check(f"times the memory {longer}", long_memory / memory, at_most=most),
    ]
    few, many = _live_seconds(STEPS), _live_seconds(STEPS * TIMES_LONGER)
    for job, seconds in many.items():
        label = f"times the time to {job} {TIMES_LONGER}× the contacts"
        passed.append(check(label, seconds / few[job], at_most=most))
    return all(passed)


if __name__ == "__main__":
    finish(main())
