"""A pelvis anchor leans the body, and leaves it its travel and bob."""

from math import radians

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector

from gh_ik_lock import api

from .support.poses import assert_bake_is_exact, assert_same, go_to, head, poses, world
from .support.reaching import BODIES, figure
from .support.rigs import key, select_bones

FRAMES = range(10, 50, 3)


def running(kind):
    body = figure(kind)
    hips = body.rig.pose.bones[body.skeleton.hips]
    to_bone = (body.rig.matrix_world @ hips.bone.matrix_local).to_3x3().inverted()
    steps = {f: to_bone @ Vector((0, -0.1 * f, 0.03 * (-1) ** f)) for f in range(1, 61, 5)}
    key(hips, "location", steps)
    return body, hips.name


def leaning(body):
    anchor = api.create_anchor("PELVIS", attach_to=body.rig)
    anchor.empty.rotation_euler.x, anchor.lean = radians(15), True
    anchor.activate(body.rig, frame=1)
    return anchor


def turn_of(body, hips, before):
    now = poses(body.rig, FRAMES, [hips])[:, 0]
    assert np.abs(now[:, :3, 3] - before[:, :3, 3]).max() < 1e-5
    return now[:, :3, :3] @ np.linalg.inv(before[:, :3, :3])


@pytest.mark.parametrize("kind", BODIES)
def test_the_body_leans_and_keeps_its_path(kind):
    body, hips = running(kind)
    before = poses(body.rig, FRAMES, [hips])[:, 0]
    anchor = leaning(body)
    assert anchor.warnings == []
    assert np.allclose(turn_of(body, hips, before), Matrix.Rotation(radians(15), 3, "X"), atol=1e-4)
    anchor.weight = 0.5
    assert np.allclose(
        turn_of(body, hips, before), Matrix.Rotation(radians(7.5), 3, "X"), atol=1e-3
    )
    assert_bake_is_exact(anchor.locks)


def test_the_lean_turns_with_the_body():
    body, hips = running("crouched")
    to_bone = world(body.rig, hips, 1).to_3x3().inverted()
    about_up = Matrix.Rotation(radians(90), 3, to_bone @ Vector((0, 0, 1))).to_quaternion()
    key(body.rig.pose.bones[hips], "rotation_quaternion", {1: about_up})
    leaning(body)
    up = head(body.rig, "Head", 20) - head(body.rig, hips)
    assert up.x == pytest.approx(0.5 * np.sin(radians(15)), abs=1e-3) and abs(up.y) < 1e-3


def test_switched_off_it_holds_the_hips_again_and_other_anchors_refuse_it():
    body, hips = running("crouched")
    anchor = leaning(body)
    anchor.lean = False
    assert (head(body.rig, hips, 30) - anchor.empty.matrix_world.translation).length < 1e-5
    with pytest.raises(api.IKLockError, match="Use a PELVIS anchor"):
        api.create_anchor("LEFT_HAND").lean = True


def test_a_mirrored_character_leans_forward_too():
    body, hips = running("crouched")
    body.rig.scale.x = -1
    before = poses(body.rig, FRAMES, [hips])[:, 0]
    leaning(body)
    assert np.allclose(turn_of(body, hips, before), Matrix.Rotation(radians(15), 3, "X"), atol=1e-4)


@pytest.mark.parametrize("heading", [0, 2])
@pytest.mark.parametrize("kind", BODIES)
def test_an_anchor_that_is_added_at_the_bone_leans_over_standing_feet(kind, heading):
    body = figure(kind)
    body.rig.rotation_euler.z = heading
    hips, feet = body.skeleton.hips, [leg.toe for leg in body.legs]
    before, stood = poses(body.rig, FRAMES, [hips])[:, 0], poses(body.rig, FRAMES, feet)
    go_to(1)
    select_bones(body.rig, hips)
    assert bpy.ops.gh_ik_lock.add_anchor(at="BONE") == {"FINISHED"}
    (anchor,) = api.anchors()
    anchor.lean = True
    anchor.empty.rotation_euler.x += radians(15)
    anchor.activate(body.rig, frame=1)
    left = np.cos(heading), np.sin(heading), 0
    assert np.allclose(
        turn_of(body, hips, before), Matrix.Rotation(radians(15), 3, left), atol=1e-3
    )
    assert_same(poses(body.rig, FRAMES, feet), stood, 0.001, 0.5)
