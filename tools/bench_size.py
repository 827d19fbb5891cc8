"""Run every long job in 4 GB: at a quarter of its limit and at the limit, on two skeletons.

Name jobs to run only those, as in `python -m tools.bench_size "Auto Lock"`. It needs Linux.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import bpy

from gh_ik_lock import api
from gh_ik_lock.cli.quiet import quiet
from gh_ik_lock.workflows.clips.clean_file import CleanOptions, clean_file

from .long_takes import free_the_feet, long_file, long_walk
from .timing import check, finish, fresh_file

CAP = 4 << 30
SKELETONS = (17, 200)
#: Growth counts as in line with the length up to this much more per frame.
MOST_PER_FRAME = 1.75
SLOWEST_REFUSAL = 5


def _walk(job, prepare=lambda rig: None):
    def ready(frames, bones, folder):
        prepare(rig := long_walk(frames, bones))
        return partial(job, rig)

    return ready


def _hold(bone, **options):
    return lambda rig: api.hold(rig, bone, 4, bpy.context.scene.frame_end - 3, **options)


def _pull(frames, bones, folder):
    """A hand reaches far ahead, for the whole of a walk on the spot."""
    rig = long_walk(frames, bones, travel=0)

    def reach():
        api.hold(rig, "Hand.L", 4, frames - 3, pull=1).empty.location.y -= 0.9
        bpy.context.scene.frame_set(frames // 2)

    return reach


def _export(frames, bones, folder):
    long_walk(frames, bones)
    return partial(api.export_fbx, folder / "out.fbx")


def _file(source, target):
    def ready(frames, bones, folder):
        paths = folder / f"in{source}", folder / f"out{target}"
        return partial(clean_file, *paths, CleanOptions(overwrite=True), lambda *_: None)

    ready.source = source
    return ready


def _controls(rig):
    api.add_controls(rig)
    api.bake_controls(rig)


JOBS = {
    "Auto Lock": _walk(partial(api.auto_lock, bake=True)),
    "Auto Lock, free feet": _walk(partial(api.auto_lock, bake=True), free_the_feet),
    "Auto Lock, hands and knees": _walk(partial(api.auto_lock, bake=True, hands_and_knees=True)),
    "Close Loop": _walk(api.close_loop),
    "Root motion": _walk(api.extract_root_motion),
    "Bake": _walk(api.bake_all, _hold("Foot.L")),
    "Bake, few keys": _walk(partial(api.bake_all, keys="FEW"), _hold("Hips")),
    "Pull": _pull,
    "Controls": _walk(_controls),
    "Export FBX": _export,
    **{f"{x} file": _file(x, x) for x in (".bvh", ".glb", ".fbx", ".blend")},
    ".blend to .glb": _file(".blend", ".glb"),
}


def _run(name, frames, bones, folder):
    """In a process of its own: prints the CPU time, the peaks, and any refusal."""
    with quiet():
        fresh_file()
        job, refusal = JOBS[name](frames, bones, folder), ""
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
        start = time.process_time()
        try:
            job()
        except api.IKLockError as error:
            refusal = str(error)
    status = Path("/proc/self/status").read_text()
    peaks = (re.search(rf"{x}:\s*(\d+)", status)[1] for x in ("VmHWM", "VmPeak"))
    print("Result:", time.process_time() - start, *peaks, refusal)


def _write(name, frames, bones, folder):
    with quiet():
        fresh_file()
        long_file(folder / f"in{JOBS[name].source}", frames, bones)


def _measured(name, frames, bones):
    """Seconds, GB in use, GB of address space, and the refusal; None if it crashed."""
    with tempfile.TemporaryDirectory() as folder:
        for step in ("--write", "--run")[not hasattr(JOBS[name], "source") :]:
            call = [
                sys.executable,
                "-m",
                __spec__.name,
                step,
                name,
                str(frames),
                str(bones),
                folder,
            ]
            done = subprocess.run(call, capture_output=True, text=True, check=False)
    if not (found := re.search(r"Result: (\S+) (\d+) (\d+) (.*)", done.stdout)):
        print(f"  MISS {name} crashed on {frames:,} frames: {done.stderr[-300:]}")
        return None
    return float(found[1]), int(found[2]) / 2**20, int(found[3]) / 2**20, found[4]


def _holds(name, bones):
    """The limit is taken from the refusal of a clip that is too long."""
    frames, refusals = 100_001 if bones < 100 else 12_000, [0.0]
    while (long := _measured(name, frames, bones)) and long[3]:
        if not (limit := re.search(r"(?:the limit is|the body on over) ([\d,]*\d)", long[3])):
            print(f"  MISS {name} was refused: {long[3]}")
            return False
        frames = int(limit[1].replace(",", ""))
        refusals.append(long[0])
    if not (long and (short := _measured(name, frames // 4, bones))):
        return False
    print(
        f"{name}, {bones} bones, {frames:,} frames: {long[0]:.0f} s, {long[1]:.1f} GB, "
        f"{long[2]:.1f} GB mapped. A quarter: {short[0]:.0f} s, {short[1]:.1f} GB"
    )
    growth = long[0] / short[0] / 4
    passed = [
        check("times the time per frame at the limit", growth, at_most=MOST_PER_FRAME),
        check("s to refuse a longer clip", max(refusals), at_most=SLOWEST_REFUSAL),
    ]
    sys.stdout.flush()
    return all(passed)


def main(arguments):
    if step := {"--run": _run, "--write": _write}.get(next(iter(arguments), "")):
        name, frames, bones, folder = arguments[1:]
        step(name, int(frames), int(bones), Path(folder))
        return True
    passed = [_holds(name, bones) for name in arguments or JOBS for bones in SKELETONS]
    return all(passed)


if __name__ == "__main__":
    finish(main(sys.argv[1:]))
