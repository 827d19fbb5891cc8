"""Time how long a pull takes to follow an edit: on the frame on show, and on all its frames."""

import time

import bpy
import numpy as np

from gh_ik_lock import api
from tests.support import humanoids
from tests.support.reaching import Figure, sway
from tests.support.rigs import generate_rigify, key

from .timing import RUNS, check, finish, fresh_file

FRAMES, STEPS_OF_A_DRAG = 300, 20


def _seconds(edit, then, runs):
    """On the clock, for that is what the user waits."""
    times = []
    for run in range(runs):
        start = time.perf_counter()
        edit(0.01 * (run + 1))
        then()
        times.append(time.perf_counter() - start)
    return times


def _measure(label, rig, most_ms):
    body, scene = Figure(sway(rig, FRAMES)), bpy.context.scene
    feet, hips = body.plant(1, FRAMES), rig.pose.bones[body.skeleton.hips]
    hand = body.reach(body.arms[0], 0.45, last=FRAMES - 8)

    def move(_):
        hand.empty.location.z -= 0.01

    def turn(by):
        key(hips, "rotation_quaternion", {FRAMES // 2: (1, by, 0, 0)})

    def drag(frame):
        scene.frame_set(frame)
        return 1000 * np.median(_seconds(move, bpy.context.view_layer.update, STEPS_OF_A_DRAG))

    def whole(edit):
        scene.frame_set(100)
        return min(_seconds(edit, lambda: scene.frame_set(100), RUNS))

    print(f"{label}, a reach 45 cm past the arm on {FRAMES} frames:")
    results = [
        check("ms for the frame on show in a drag", drag(100), at_most=most_ms),
        check("ms for one in its blend", drag(6), at_most=most_ms),
        check("s for all frames to follow its empty", whole(move), at_most=0.5),
        check("s for all to follow a key on the hips", whole(turn), at_most=0.5),
    ]
    api.remove([hand, *feet])
    limbs = (*body.legs, *body.arms)
    *_, other, hand = (body.hold(x, 10, FRAMES - 8, weight=0.9, pull=0.5) for x in limbs)
    other.empty.location.y -= 0.5
    hand.empty.location.y -= 0.8
    return [*results, check("s for all, with four locks partly on", whole(move), at_most=0.5)]


def main():
    fresh_file()
    results = _measure("An FK skeleton", humanoids.mixamo_in_centimetres(), 30)
    fresh_file()
    return all([*results, *_measure("Rigify", generate_rigify(), 60)])


if __name__ == "__main__":
    finish(main())
