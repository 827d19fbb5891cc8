"""Time playback with many live locks, and what the panel reads on each redraw."""

import bpy

from gh_ik_lock.locks.request import LockRequest
from gh_ik_lock.ui.locks import finishing, snapshot
from gh_ik_lock.workflows.locks.pin import pin
from tests.support.rigs import add_empty, select_bones

from .timing import best_seconds, check, clip_path, finish, fresh_file

CLIP = "cmu_01_01_jump_turn.bvh"
LOCKS = 100
CROWD = 5000
FRAMES = range(1, 2752, 3)
REDRAWS = 200


def _play():
    scene = bpy.context.scene
    for frame in FRAMES:
        scene.frame_set(frame)


def _redraw():
    for _ in range(REDRAWS):
        snapshot.rows_of(bpy.context.object)
        finishing.GHIKLOCK_OT_bake_bones.obstacle(bpy.context)
        finishing.GHIKLOCK_OT_bake_all.obstacle(bpy.context)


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
    return all([*results, check("times the cost", crowded / alone, at_most=2)])


if __name__ == "__main__":
    finish(main())
