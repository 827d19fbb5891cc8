"""Time baking a lock against Blender's Bake Action, on the same bones and frames."""

import bpy
import numpy as np

from gh_ik_lock import api
from tests.support.rigs import generate_rigify, key, rigify_metarig, select_bones
from tests.support.shots import blocked_shot

from . import walker
from .timing import RUNS, best_seconds, check, finish, fresh_file

FRAMES = 300
SKIN_SIDE = 174  # a grid of 30,276 vertices
MOST_PER_FRAME = 1.5
WALK_FPS, LONG_WALK = 50, 3000


def _add_skin(rig):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=SKIN_SIDE - 1, y_subdivisions=SKIN_SIDE - 1)
    skin = bpy.context.object
    deforming = [bone.name for bone in rig.data.bones if bone.use_deform]
    parts = np.array_split(np.arange(len(skin.data.vertices)), len(deforming))
    for number, name in enumerate(deforming):
        shared = np.concatenate([parts[number - 1], parts[number]]).tolist()
        skin.vertex_groups.new(name=name).add(shared, 0.5, "REPLACE")
    skin.modifiers.new("Armature", "ARMATURE").object = rig


def _scene(make_rig, body, bone):
    fresh_file()
    rig = make_rig()
    _add_skin(rig)
    sway = {frame: (0.02 * (-1) ** (frame // 25), -0.05, -0.03) for frame in range(1, 3100, 25)}
    key(rig.pose.bones[body], "location", sway)
    key(rig.pose.bones[bone], "location", {1: (0, 0, 0), 3000: (0, 0.1, 0)})
    return rig


def _timed(rig, bone, mode, frames, bake):
    """One run, from the same action each time and with a fresh lock."""
    action = rig.animation_data.action

    def prepare():
        api.remove_all(rig)
        rig.animation_data.action = action.copy()
        select_bones(rig, *api.lock(rig, bone, frame=1, length=frames - 1, mode=mode).moved_bones)
        # As the viewport has, before anyone can press a button.
        bpy.context.view_layer.update()

    seconds = best_seconds(bake, prepare, runs=1)
    api.remove_all(rig)
    rig.animation_data.action = action
    return seconds


def _bake_action():
    bpy.ops.nla.bake(
        frame_start=1,
        frame_end=FRAMES,
        only_selected=True,
        visual_keying=True,
        use_current_action=True,
        bake_types={"POSE"},
    )


def _walk_seconds(frames):
    """Of a live Auto Lock on a sliding walk, and of Bake All after it; and how many locks."""

    def walk():
        fresh_file()
        walker.build(walker.Walk(fps=WALK_FPS, cycles=frames // WALK_FPS, travel=0.9))

    def locked_walk():
        walk()
        bpy.ops.gh_ik_lock.auto_lock()

    locking = best_seconds(bpy.ops.gh_ik_lock.auto_lock, walk)
    count = len(api.locks(bpy.context.object))
    return locking, best_seconds(bpy.ops.gh_ik_lock.bake_all, locked_walk), count


def _bake_all_checks():
    (_, shorter, _), (locking, baking, count) = map(_walk_seconds, (LONG_WALK // 4, LONG_WALK))
    print(
        f"{count} locks on {LONG_WALK:,} frames: Auto Lock {locking:.2f} s, Bake All {baking:.2f} s"
    )
    return [
        check("times the time of the Auto Lock before it", baking / locking, at_most=1),
        check("time per frame at 4× the frames", baking / shorter / 4, at_most=MOST_PER_FRAME),
    ]


def _unbake_seconds(cycles):
    def baked_walk():
        fresh_file()
        walker.build(walker.Walk(cycles=cycles, travel=0.9))
        api.auto_lock(bpy.context.object)
        api.bake_all(bpy.context.object, reversible=True)

    seconds = best_seconds(bpy.ops.gh_ik_lock.unbake, baked_walk, runs=2)
    return seconds, len(api.locks(bpy.context.object))


def _unbake_check():
    (shorter, few), (longer, many) = map(_unbake_seconds, (42, 168))
    print(f"Unbake of {few} locks {shorter:.2f} s, of {many} locks {longer:.2f} s")
    ratio = longer / many / (shorter / few)
    return check("time per lock at 4× the locks", ratio, at_most=MOST_PER_FRAME)


def _few_keys_check():
    counts = []

    def shot():
        fresh_file()
        rig = blocked_shot(walker.build(walker.Walk(cycles=4, travel=0.9)), "Hand.R")
        counts.append(len(api.locks(rig)))

    seconds = best_seconds(lambda: bpy.ops.gh_ik_lock.bake_all(keys="FEW"), shot, runs=3)
    print(f"Few Keys on 220 frames, with {counts[0]} locks and a lean")
    return check("seconds", seconds, at_most=3)


def main():
    results = []
    for label, make_rig, body, bone, mode, least in (
        ("Rigify metarig, one bone", rigify_metarig, "spine", "shoulder.L", "DIRECT", 40),
        ("Rigify metarig, FK leg", rigify_metarig, "spine", "foot.L", "LIMB", 40),
        ("Generated Rigify rig, IK control", generate_rigify, "torso", "hand_ik.L", "DIRECT", 20),
    ):
        rig = _scene(make_rig, body, bone)
        bake = bpy.ops.gh_ik_lock.bake_bones
        # They take turns, so that a slow spell of the machine falls on all alike.
        jobs = (FRAMES, _bake_action), (FRAMES, bake), (10 * FRAMES, bake)
        rounds = [[_timed(rig, bone, mode, *job) for job in jobs] for _ in range(RUNS)]
        theirs, ours, longer = np.min(rounds, axis=0)
        print(f"{label}: Bake Action {theirs:.2f} s, lock bake {ours:.3f} s")
        results.append(check("times faster", theirs / ours, at_least=least))
        results.append(
            check("time per frame at 10× the frames", longer / ours / 10, at_most=MOST_PER_FRAME)
        )
    return all([*results, *_bake_all_checks(), _unbake_check(), _few_keys_check()])


if __name__ == "__main__":
    finish(main())
