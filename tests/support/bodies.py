"""What an animator would measure on a whole character."""

import bpy
import numpy as np

from gh_ik_lock.skeleton import recognise

from .actions import switch
from .clips import load_clip
from .poses import poses
from .walks import scene_frames


def character(name, action=None):
    """A public character that plays one clip, over the scene's whole range."""
    load_clip(name)
    rig = max((each for each in bpy.data.objects if each.pose), key=lambda x: len(x.pose.bones))
    if action:
        switch(rig, min((a.name for a in bpy.data.actions if action in a.name), key=len))
    first, last = rig.animation_data.action.frame_range
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = int(np.ceil(first)), int(min(last + 1e-3, first + 240))
    return rig


def height(rig):
    heads = np.array([rig.matrix_world @ bone.head_local for bone in rig.data.bones])
    return float(np.ptp(heads, axis=0).max())


def lowest_skin(rig, frame):
    bpy.context.scene.frame_set(frame)
    graph = bpy.context.evaluated_depsgraph_get()
    worn = (x.evaluated_get(graph) for x in bpy.data.objects if x.find_armature() == rig)
    return min((x.matrix_world @ point.co).z for x in worn for point in x.data.vertices)


def offsets(rig, pairs, frames=None):
    """For each (bone, carrier): its head along the carrier's axes; indexed [frame, pair, axis]."""
    bones = [bone for pair in pairs for bone in pair]
    matrices = poses(rig, frames or scene_frames(), bones)
    own, carrier = matrices[:, ::2], matrices[:, 1::2]
    axes = carrier[..., :3, :3] / np.linalg.norm(carrier[..., :3, :3], axis=-2, keepdims=True)
    # Under a stretched bone the axes are not square to each other.
    return np.linalg.solve(axes, (own - carrier)[..., :3, 3:])[..., 0]


def joints(rig):
    """(bone, the bone that carries it) down every limb, free feet included."""
    chains = (limb.chain for limb in recognise(rig).limbs if limb.control != limb.end)
    return [pair for chain in chains for pair in zip(chain[1:], chain, strict=False)]


def opening(now, before):
    return float(np.linalg.norm(now - before, axis=-1).max(initial=0))
