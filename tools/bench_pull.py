"""Time how long a pull takes to follow an edit."""

import time

import bpy

from tests.support import humanoids
from tests.support.reaching import Figure, sway
from tests.support.rigs import generate_rigify, key

from .timing import RUNS, check, finish, fresh_file

FRAMES = 300


def _seconds(edit):
    """On the clock, for that is what the user waits."""
    times = []
    for run in range(RUNS):
        start = time.perf_counter()
        edit(0.01 * (run + 1))
        bpy.context.view_layer.update()
        times.append(time.perf_counter() - start)
    return min(times)


def _measure(label, rig):
    body = Figure(sway(rig, FRAMES))
    body.plant(1, FRAMES)
    hand, hips = body.reach(body.arms[0], 0.45, last=FRAMES - 8), rig.pose.bones[body.skeleton.hips]
    bpy.context.view_layer.update()

    def move(by):
        hand.empty.location.x += by

    def turn(by):
        key(hips, "rotation_quaternion", {FRAMES // 2: (1, by, 0, 0)})

    print(f"{label}, a reach 45 cm past the arm on {FRAMES} frames:")
    return [
        check("s to follow its empty", _seconds(move), at_most=0.5),
        check("s to follow a key on the hips", _seconds(turn), at_most=0.5),
    ]


def main():
    fresh_file()
    results = _measure("An FK skeleton", humanoids.mixamo_in_centimetres())
    return all([*results, *_measure("Rigify", generate_rigify())])


if __name__ == "__main__":
    finish(main())
