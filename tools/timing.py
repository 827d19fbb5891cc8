"""What the benchmarks share."""

import os
import sys
import time

import bpy

import gh_ik_lock

from .clips import CLIPS, absence

RUNS = 5


def fresh_file():
    gh_ik_lock.register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def clip_path(name):
    if reason := absence(name):
        print(f"  MISS {reason}")
        finish(passed=False)
    return CLIPS / name


def best_seconds(job, prepare=None, runs=RUNS):
    """CPU time, of all threads: Blender's own bake uses several, and the clock would hide that."""
    times = []
    for _ in range(runs):
        if prepare:
            prepare()
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def check(label, figure, *, at_least=None, at_most=None):
    passed = figure >= at_least if at_least is not None else figure <= at_most
    limit = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    print(f"  {'ok  ' if passed else 'MISS'} {figure:.2f} {label} ({limit})")
    return passed


def finish(passed):
    """The 4.x modules can crash while the interpreter shuts down."""
    sys.stdout.flush()
    os._exit(0 if passed else 1)
