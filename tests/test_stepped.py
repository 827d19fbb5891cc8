"""Stepped animation stays stepped, through a live lock, Auto Lock and a bake."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api
from gh_ik_lock.blender.curves import read_keys, write_keys
from gh_ik_lock.motion import keys as key_tables

from .support.poses import assert_same, curves_of, head, look_unchanged, poses
from .support.rigs import key, push_down
from .support.walks import heads, spread, walking


def stepped(step=2, kind="constant keys", **options):
    rig, walk = walking(**options)
    for curve in curves_of(rig).values():
        keys = read_keys(curve)
        if kind == "modifier":
            modifier = curve.modifiers.new("STEPPED")
            modifier.frame_step, modifier.frame_offset = step, 1
        elif kind == "baked":
            keys["co"][:, 1] = np.repeat(keys["co"][::step, 1], step)[: len(keys)]
        else:
            keys = keys[::step]
            keys["interpolation"] = key_tables.CONSTANT
        write_keys(curve, keys)
    return rig, walk


def assert_steps(rig, step, between_frames=True):
    starts = np.arange(1, 88, step)
    look = poses(rig, starts.tolist())
    for later in (*range(1, step), *([step - 0.5] if between_frames else ())):
        assert_same(poses(rig, (starts + later).tolist()), look, 2e-5, 0.01)


@pytest.mark.parametrize("bake", [False, True])
def test_a_clean_walk_on_twos_is_nearly_unchanged(bake):
    rig, _ = stepped()
    before = heads(rig)
    api.auto_lock(rig, bake=bake)
    assert np.abs(heads(rig) - before).max() < 0.005
    assert_steps(rig, 2)


@pytest.mark.parametrize("how", ["live", "then baked", "with bake"])
@pytest.mark.parametrize(
    ("step", "kind"), [(2, "constant keys"), (3, "constant keys"), (2, "baked"), (2, "modifier")]
)
def test_a_sliding_walk_is_cleaned_and_keeps_its_steps(step, kind, how):
    rig, walk = stepped(step, kind, travel=1.2)
    report = api.auto_lock(rig, bake=how == "with bake")
    if how == "then baked":
        with look_unchanged(rig, walk.frames):
            api.bake_all(rig)
    assert report.slide_after < 0.001 < 0.05 < report.slide_before
    assert spread(heads(rig, ["Toe.L"], walk.stances("L")[1][step:-step])[:, 0]) < 0.001
    assert_steps(rig, step, between_frames=kind != "baked")


def test_baked_steps_with_some_poses_on_ones_keep_every_hold():
    rig, walk = walking()
    rows = np.repeat(np.cumsum([0, *[2, 2, 2, 1] * 13]), [2, 2, 2, 1] * 13 + [1])[:91]
    for curve in curves_of(rig).values():
        keys = read_keys(curve)
        keys["co"][:, 1] = keys["co"][rows, 1]
        write_keys(curve, keys)
    before = heads(rig)
    api.auto_lock(rig, bake=True)
    assert np.abs(heads(rig) - before).max() < 0.01
    assert_same(poses(rig, walk.frames), poses(rig, (rows + 1).tolist()), 2e-5, 0.01)


def test_the_slide_within_a_step_is_reported_where_the_object_moves_on():
    rig, _ = stepped(travel=0)
    key(rig, "location", {frame: (0, -1.1 * frame / 30, 0) for frame in range(-1, 94)})
    report = api.auto_lock(rig)
    assert report.slide_after == pytest.approx(1.1 / 30, rel=0.05) and report.warnings


@pytest.mark.parametrize("frame", [26, 27])
@pytest.mark.parametrize("kind", ["constant keys", "modifier", "in a strip"])
def test_a_lock_steps_with_the_animation_and_bakes_to_stepped_keys(kind, frame):
    rig, walk = stepped(2, kind, travel=1.2)
    if kind == "in a strip":
        push_down(rig)
    lock = api.lock(rig, "Foot.L", frame=frame)
    for held in range(frame + 3, frame + 8):
        assert (head(rig, "Foot.L", held) - lock.empty.location).length < 1e-5
    assert_steps(rig, 2)
    with look_unchanged(rig, walk.frames):
        api.bake([lock])
    assert_steps(rig, 2)
    if kind == "constant keys":
        keys = np.concatenate([read_keys(curve) for curve in curves_of(rig).values()])
        assert (keys["co"][:, 0] % 2 == 1).all()
        assert (keys["interpolation"] == key_tables.CONSTANT).all()


def test_a_stepped_lock_follows_its_strip_and_is_smooth_once_the_keys_are():
    rig, _ = stepped(travel=0.2)
    lock = api.lock(rig, "Hips", frame=11)
    strip = lock.strips[0].strip
    strip.frame_start_ui, strip.blend_in = 40, 6
    assert (head(rig, "Hips", 47) - lock.empty.location).length < 1e-5
    assert_steps(rig, 2)
    for curve in curves_of(rig).values():
        for point in curve.keyframe_points:
            point.interpolation = "LINEAR"
    bpy.context.view_layer.update()
    strip.mute = True
    free = head(rig, "Hips", 42)
    strip.mute = False
    assert (head(rig, "Hips", 42) - free.lerp(lock.empty.location, 1 / 3)).length < 1e-5
