"""Measure poses the way a user sees them: by moving the playhead and looking."""

from contextlib import contextmanager

import bpy
import numpy as np

from gh_ik_lock import api
from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.blender.versions import HAS_SLOTS
from gh_ik_lock.motion import rotations

BAKE_DISTANCE = 1e-4
BAKE_DEGREES = 0.02


def go_to(frame):
    bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


def world(rig, bone, frame=None):
    if frame is not None:
        go_to(frame)
    evaluated = rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return evaluated.matrix_world @ evaluated.pose.bones[bone].matrix


def head(rig, bone, frame=None):
    return world(rig, bone, frame).translation


def poses(rig, frames, bones=None):
    """World matrices, indexed [frame, bone]."""
    scene = bpy.context.scene
    before = scene.frame_current
    names = bones or rig.pose.bones.keys()
    rows = []
    for frame in frames:
        go_to(frame)
        evaluated = rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
        rows.append([evaluated.matrix_world @ evaluated.pose.bones[n].matrix for n in names])
    scene.frame_set(before)
    return np.array(rows)


def difference(a, b):
    """The largest distance and the largest angle, in degrees, between two sets of matrices."""
    a, b = np.array(a), np.array(b)
    axes = [np.swapaxes(m[..., :3, :3], -1, -2) for m in (a, b)]
    distance = rotations.length(a[..., :3, 3] - b[..., :3, 3]).max()
    return float(distance), float(np.degrees(rotations.angle_between(*axes).max()))


def assert_same(a, b, distance=BAKE_DISTANCE, degrees=BAKE_DEGREES):
    apart = difference(a, b)
    assert apart[0] <= distance and apart[1] <= degrees, f"{apart[0]} m and {apart[1]}° apart"


def with_subframes(first, last, except_between=()):
    """Every frame, and the moments between them outside the given (start, end) ranges."""
    moments = np.arange(first, last + 0.1, 0.25).tolist()
    return [m for m in moments if m % 1 == 0 or not any(a < m < b for a, b in except_between)]


@contextmanager
def look_unchanged(rig, frames):
    before = poses(rig, frames)
    yield
    assert_same(poses(rig, frames), before)


def curves_of(owner):
    clip = Clip.played_by(owner.animation_data)
    return {(c.data_path, c.array_index): c for c in clip.curves} if clip else {}


def _keys(curve):
    return [
        (*k.co, *k.handle_left, *k.handle_right, k.interpolation, k.handle_left_type)
        for k in curve.keyframe_points
    ]


def keys_of(owner):
    return {channel: _keys(curve) for channel, curve in curves_of(owner).items()}


def _all_keys(action):
    clips = [Clip(action, slot) for slot in action.slots] if HAS_SLOTS else [Clip(action)]
    return [{(c.data_path, c.array_index): _keys(c) for c in clip.curves} for clip in clips]


def _animation(owner):
    data = owner.animation_data
    return data and (
        data.action and data.action.name,
        (data.action_blend_type, data.action_extrapolation, data.action_influence),
        [
            (t.name, t.mute, [(s.name, s.frame_start, s.frame_end, s.mute) for s in t.strips])
            for t in data.nla_tracks
        ],
        len(data.drivers),
    )


def file_state():
    """What a refusal or a removal must leave as it was."""
    return {
        "objects": {o.name: (_animation(o), sorted(o.keys())) for o in bpy.data.objects},
        "constraints": {
            (o.name, b.name): [(c.name, c.enabled) for c in b.constraints]
            for o in bpy.data.objects
            if o.pose
            for b in o.pose.bones
        },
        "actions": {action.name: _all_keys(action) for action in bpy.data.actions},
        "others": [d.keys() for d in (bpy.data.collections, bpy.data.scenes, bpy.data.armatures)],
    }


def save_and_reopen(folder):
    path = str(folder / "saved.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.open_mainfile(filepath=path, use_scripts=False)


def assert_bake_is_exact(locks, first=1, last=50):
    """Bake, and compare every frame, and the moments between frames outside the locks."""
    rig = locks[0].rig
    baked = [
        (
            strip.frame_start // 1 - (not strip.blend_in),
            -(-strip.frame_end // 1) + (not strip.blend_out),
        )
        for lock in api.locks(rig)
        if lock in locks
        for strip in (placed.strip for placed in lock.strips)
    ]
    with look_unchanged(rig, with_subframes(first, last, baked)):
        api.bake(locks)
    assert not set(locks) & set(api.locks(rig))
