"""Time how long the whole body takes to follow the mouse, on one frame."""

import time

import bpy
import numpy as np

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise
from gh_ik_lock.ui.posing import balance
from gh_ik_lock.workflows.posing.parts import usual_parts
from gh_ik_lock.workflows.posing.reach import Reach
from tests.support import humanoids
from tests.support.poses import head
from tests.support.rigs import generate_rigify

from .timing import check, finish, fresh_file

STEPS, DRAGS, MOST_MS, MOST_MM = 30, 3, 30, 10


def _drag(rig, bone, way, foot):
    """The median step in ms, and the furthest that the bone or a standing foot is off, in mm.

    It is the CPU time of the solve, the rig and the overlay, on all threads.
    """
    posing, stands, times, misses = Reach(rig, [bone]), head(rig, foot), [], []
    for share in np.linspace(0, 1, STEPS + 1)[1:]:
        start, goal = time.process_time(), posing.origins[0] + share * np.array(way)
        posing.show([goal])
        balance.shapes_of(posing.balance())
        bpy.context.view_layer.update()
        times.append(time.process_time() - start)
        misses += [np.linalg.norm(goal - head(rig, bone)), (head(rig, foot) - stands).length]
    posing.take_back()
    return 1000 * np.median(times), 1000 * max(misses)


def _measure(label, rig):
    skeleton = recognise(rig)
    _, chest, top, *_ = usual_parts(rig, skeleton)
    drags = {
        "a hand to the floor": (skeleton.limb("ARM", "LEFT").end, (-0.4, -0.6, -1.2)),
        "a foot into a kick": (skeleton.limb("LEG", "LEFT").end, (0, -0.6, 0.8)),
        "the head": (top, (0.1, -0.4, -0.3)),
        "the chest": (chest, (0, -0.15, -0.35)),
    }
    print(f"{label}, a step of a drag:")
    foot, results = skeleton.limb("LEG", "RIGHT").end, []
    for name, drag in drags.items():
        ms, mm = min(_drag(rig, *drag, foot) for _ in range(DRAGS))
        results += [check(f"ms for {name}", ms, at_most=MOST_MS)]
        results += [check("mm off at worst, before it is let go", mm, at_most=MOST_MM)]
    return results


def main():
    fresh_file()
    rig = humanoids.mixamo_in_centimetres()
    results = _measure("An FK skeleton", rig)
    api.add_controls(rig)
    results += _measure("With the posing controls", rig)
    fresh_file()
    return all([*results, *_measure("Rigify", generate_rigify())])


if __name__ == "__main__":
    finish(main())
