"""Time playback with many live locks and contacts, and what the panel reads on each redraw."""

import tempfile
from functools import partial

import bpy
import numpy as np

from gh_ik_lock import api
from gh_ik_lock.locks.request import LockRequest
from gh_ik_lock.ui.locks import finishing, snapshot
from gh_ik_lock.workflows.locks.pin import pin
from tests.support.rigs import add_empty, key, select_bones

from .long_takes import walk_of
from .timing import best_seconds, check, clip_path, finish, fresh_file

CLIP = "cmu_01_01_jump_turn.bvh"
LOCKS = 100
CROWD = 5000
FRAMES = range(1, 2752, 3)
REDRAWS = 200
FEW_CONTACTS, MANY_CONTACTS, CONTACT_FRAMES = 10, 1000, 150


def _play(frames=FRAMES):
    scene = bpy.context.scene
    for frame in frames:
        scene.frame_set(frame)


def _redraw():
    for _ in range(REDRAWS):
        snapshot.rows_of(bpy.context.object)
        finishing.GHIKLOCK_OT_bake_bones.obstacle(bpy.context)
        finishing.GHIKLOCK_OT_bake_all.obstacle(bpy.context)


def _contacts(*, has_keys):
    """Both on one long walk, and in turn, so that a busy moment of the machine hits both alike."""
    scenes = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (FEW_CONTACTS, MANY_CONTACTS):
            fresh_file()
            rig = walk_of(MANY_CONTACTS)
            if has_keys:  # as importers leave it
                key(rig, "location", {1: (0, 0, 0), bpy.context.scene.frame_end: (0, 0, 0)})
            last = bpy.context.scene.frame_end * count // MANY_CONTACTS
            made = len(api.auto_lock(rig, frames=(1, last)).locks)
            scenes[made] = (
                f"{folder}/{count}.blend",
                np.linspace(1, last, CONTACT_FRAMES, dtype=int),
            )
            bpy.ops.wm.save_as_mainfile(filepath=scenes[made][0])
        costs = dict.fromkeys(scenes, np.inf)
        for made, (path, frames) in [*scenes.items()] * 3:
            bpy.ops.wm.open_mainfile(filepath=path)
            cost = best_seconds(partial(_play, frames.tolist())) / len(frames) * 1e3
            costs[made] = min(costs[made], cost)
    print(
        f"A walk{' whose object has keys' * has_keys}, in ms a frame:",
        ", ".join(f"{x:.2f} with {n:,} contacts" for n, x in costs.items()),
    )
    few, many = costs.values()
    return check("times the cost", many / few, at_most=3)


def main():
    fresh_file()
    bpy.ops.import_anim.bvh(filepath=str(clip_path(CLIP)), update_scene_fps=True)
    rig = bpy.context.object
    free = best_seconds(_play)
    feet = "LeftFoot", "RightFoot"
    pin({rig: [LockRequest(feet[i % 2], 10 + 27 * i, length=30) for i in range(LOCKS)]})
    locked = best_seconds(_play)
    print(f"{CLIP}, in ms a frame: {free / len(FRAMES) * 1e3:.2f} without locks,", end=" ")
    print(f"{locked / len(FRAMES) * 1e3:.2f} with {LOCKS} limb locks")
    results = [check("times the cost", locked / free, at_most=20)]

    select_bones(rig, "LeftFoot")
    alone = best_seconds(_redraw)
    for number in range(CROWD):
        add_empty(f"Prop {number}")
    bpy.context.view_layer.update()
    crowded = best_seconds(_redraw)
    print(f"The panel, in ms a redraw: {alone / REDRAWS * 1e3:.3f} alone,", end=" ")
    print(f"{crowded / REDRAWS * 1e3:.3f} with {CROWD} more objects")
    results.append(check("times the cost", crowded / alone, at_most=2))
    return all([*results, _contacts(has_keys=False), _contacts(has_keys=True)])


if __name__ == "__main__":
    finish(main())
