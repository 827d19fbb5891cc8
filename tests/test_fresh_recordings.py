"""A pull and a carried prop follow every edit at once. So they look as if made after it."""

import bpy
import numpy as np
import pytest

from gh_ik_lock import api

from .support.poses import assert_same, curves_of, poses, save_and_reopen
from .support.rigs import add_empty, key, push_down
from .support.shots import fk_shot
from .test_props import cup, path

FRAMES = range(5, 60, 4)


def spine_keys(rig):
    key(rig.pose.bones["Spine"], "rotation_quaternion", {1: (1, 0, 0, 0), 66: (0.9, 0.3, 0, 0.2)})
    curve = curves_of(rig)['pose.bones["Spine"].rotation_quaternion', 1]
    for point in reversed(curve.keyframe_points[1:-3]):
        curve.keyframe_points.remove(point)
    curve.keyframe_points[0].interpolation = "BACK"
    return curve.keyframe_points[0]


def easing(rig):
    first = spine_keys(rig)
    return lambda: setattr(first, "easing", "EASE_IN")


def back(rig):
    first = spine_keys(rig)
    return lambda: setattr(first, "back", 6.0)


def moved_strip(rig):
    strip = push_down(rig)
    return lambda: setattr(strip, "frame_start_ui", strip.frame_start + 12)


def _riding(rig):
    """The hips go with this empty."""
    rider = add_empty("Rider")
    constraint = rig.pose.bones["Hips"].constraints.new("COPY_LOCATION")
    constraint.target, constraint.use_offset = rider, True
    return rider


def shape_key(rig):
    mesh = bpy.data.meshes.new("Deck")
    mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
    deck = bpy.data.objects.new("Deck", mesh)
    bpy.context.scene.collection.objects.link(deck)
    deck.shape_key_add()
    sag = deck.shape_key_add(name="Sag")
    sag.value, sag.data[0].co = 0.0, (0.3, 0, 0)
    rider = _riding(rig)
    rider.parent, rider.parent_type = deck, "VERTEX"
    return lambda: key(sag, "value", {1: 0.0, 50: 1.0})


def scene_property(rig):
    scene = bpy.context.scene
    scene["drift"] = 0.0
    driver = _riding(rig).driver_add("location", 0).driver
    target = driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "SCENE", scene, '["drift"]'
    driver.expression = "var * frame / 50"

    def edit():
        scene["drift"] = 0.3
        scene.update_tag()

    return edit


def carried(rig):
    prop = cup()
    api.carry(prop, (rig, "RightHand"), 10, 40)
    return lambda: np.array(path(bpy.data.objects["Cup"], FRAMES))


def pulled(rig):
    lock = api.hold(rig, "RightHand", 20, 40, pull=1, rotation=False)
    lock.empty.location = -0.75, -0.55, 1.2
    return lambda: poses(bpy.data.objects["Hero"], FRAMES)[..., :3, 3]


@pytest.mark.parametrize("recorded", [carried, pulled])
@pytest.mark.parametrize("rigged", [easing, back, moved_strip, shape_key, scene_property])
def test_the_pose_follows_at_once(rigged, recorded, tmp_path):
    rig = fk_shot()
    rigged(rig)()
    expected = recorded(rig)()

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    rig = fk_shot()
    edit, look = rigged(rig), recorded(rig)
    assert np.abs(look() - expected).max() > 0.01
    edit()
    assert np.abs(look() - expected).max() < 1e-3
    save_and_reopen(tmp_path)
    assert np.abs(look() - expected).max() < 1e-3
    api.bake_all(bpy.data.objects["Hero"])
    assert np.abs(look() - expected).max() < 1e-3


@pytest.mark.parametrize("before", ["bake", "save"])
def test_an_edit_that_blender_does_not_report_is_found(before, tmp_path):
    rig, prop = fk_shot(), cup()
    scene_property(rig)
    lying = path(prop, [10])
    api.carry(prop, (rig, "RightHand"), 10, 40)
    bpy.context.scene["drift"] = 0.3
    if before == "bake":
        api.bake_all(prop)
    else:
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert_same(path(prop, [10]), lying)
