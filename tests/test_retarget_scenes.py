"""Retargeting in scenes as users have them, and onto unlike builds."""

from itertools import product

import bpy
import numpy as np
import pytest
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.blender.modes import edit_bones
from gh_ik_lock.skeleton import recognise

from .support import humanoids
from .support.bodies import lowest_skin
from .support.clips import load_clip
from .support.rigs import add_empty, generate_rigify, key
from .support.skins import skin
from .support.walks import heads, spread
from .test_retarget import frames_of, joints, leg_of, playing, slide, walking, with_children


def find_pole_angle(ik, thigh):
    def miss(angle):
        ik.pole_angle = angle
        bpy.context.view_layer.update()
        return np.abs(np.subtract(thigh.matrix, thigh.bone.matrix_local)).max()

    miss(min(np.radians(range(-180, 180)), key=miss))


def aim_legs_at_empties(rig):
    """Each foot also turns with its empty, which carries the pole."""
    for leg in recognise(rig).legs:
        bones = rig.pose.bones
        goal, pole = add_empty(f"Goal {leg.side}"), add_empty(f"Pole {leg.side}")
        goal.matrix_world = rig.matrix_world @ bones[leg.end].matrix
        pole.parent = goal
        pole.location = goal.matrix_world.inverted() @ rig.matrix_world @ bones[leg.lower].head
        pole.location += goal.matrix_world.inverted().to_3x3() @ Vector((0, -1, 0))
        ik = bones[leg.lower].constraints.new("IK")
        ik.target, ik.pole_target, ik.chain_count = goal, pole, 2
        bones[leg.end].constraints.new("COPY_ROTATION").target = goal
        find_pole_angle(ik, bones[leg.upper])


def test_an_ik_that_aims_at_empties_gets_the_motion_on_them():
    source, plain, target = walking(), humanoids.humanoid(), humanoids.humanoid()
    aim_legs_at_empties(target)
    goal = bpy.data.objects["Goal LEFT"]
    key(goal, "location", {1: goal.location.copy()})
    before = goal.animation_data.action
    api.retarget(source, plain)
    (report,) = api.retarget(source, target).values()
    assert "'Goal LEFT'" in report.warnings[0]
    assert np.abs(heads(target, joints(target)) - heads(plain, joints(plain))).max() < 0.01
    assert slide(target) < 0.005
    assert before.users
    assert before != goal.animation_data.action
    baked = heads(target, joints(target))
    api.retarget(source, target, bake=False)
    assert np.abs(heads(target, joints(target)) - baked).max() < 2e-3


def test_an_empty_that_cannot_be_keyed_is_refused():
    source, target = walking(), humanoids.humanoid()
    aim_legs_at_empties(target)
    bpy.data.objects["Goal LEFT"].constraints.new("COPY_LOCATION").target = add_empty("Pedal")
    with pytest.raises(api.IKLockError, match="follows 'Goal LEFT'"):
        api.retarget(source, target)
    assert len(bpy.data.actions) == 1


@pytest.mark.parametrize("scale", [(-1, 1, 1), (1.1, 0.9, 1.3)])
@pytest.mark.parametrize("scaled", ["source", "target"])
def test_a_mirrored_or_unevenly_scaled_figure_walks_on_the_floor(scaled, scale):
    pair = {"source": walking(), "target": humanoids.humanoid()}
    api.retarget(**pair)
    target = pair["target"]
    even = heads(target, joints(target))
    pair[scaled].scale = scale
    api.retarget(**pair)
    assert slide(target) < 0.005
    assert np.abs(heads(target, joints(target)) / tuple(target.scale) - even).max() < 0.02
    with pytest.raises(api.IKLockError, match="mirrored or unevenly"):
        api.retarget(**pair, travel="EXACT")


@pytest.mark.slow
def test_baking_the_live_contacts_gives_the_keys_and_followers_keep_up():
    source, target = walking(cycles=2), load_clip("Knight.glb")
    bones, frames = target.pose.bones.keys(), frames_of(source)[::2]
    api.retarget(source, target)
    baked = heads(target, bones, frames)
    follower, foot = heads(target, ["IK-foot.r", "foot.r"], frames).swapaxes(0, 1)
    assert np.ptp(np.linalg.norm(follower - foot, axis=1)) < 1e-3
    api.retarget(source, target, bake=False)
    assert np.abs(heads(target, bones, frames) - baked).max() < 1e-3
    api.bake(api.locks(target))
    assert not api.locks(target)
    assert np.abs(heads(target, bones, frames) - baked).max() < 1e-3


def test_exact_travel_keeps_a_hand_on_its_rail():
    source, target = walking(), humanoids.humanoid()
    frames, hands = range(21, 32), [recognise(x).limb("ARM", "LEFT").end for x in (source, target)]
    lock = api.hold(source, hands[0], frames[0] - 2, frames[-1] + 2)
    lock.empty.location = heads(source, ["UpperArm.L"], [26])[0, 0] + (0.2, 0, -0.2)
    api.bake([lock])
    target.scale = (1.1, 1.1, 1.1)
    (report,) = api.retarget(source, target, travel="EXACT").values()
    rail, own = heads(source, hands[:1], frames)[:, 0], heads(target, hands[1:], frames)[:, 0]
    assert spread(rail) < 1e-3
    assert np.abs(own - rail).max() < 0.01
    assert not report.warnings


def gap(rig, first, second, frame):
    own, other = (skin(rig, bones, [frame])[0] for bones in (first, second))
    return np.linalg.norm(own[:, None] - other, axis=2).min()


@pytest.mark.slow
def test_a_source_without_skin_still_brings_the_hands_together():
    source = playing("m2m_addon_clips.glb", "Bow")
    bpy.data.batch_remove([x for x in bpy.data.objects if x.type == "MESH"])
    target = load_clip("m2m_bunny.glb")
    api.retarget(source, target)
    assert gap(target, *(with_children(target, x) for x in ("hand_l", "hand_r")), 10) < 0.06


@pytest.mark.slow
def test_a_large_head_on_the_floor_does_not_lift_the_body():
    source, target = playing("m2m_addon_clips.glb", "Sleeping"), load_clip("m2m_zombie.glb")
    api.retarget(source, target)
    trunk = skin(target, ["pelvis", "spine_01", "thigh_l", "thigh_r"], [20])[0]
    assert trunk[:, 2].min() < 0.03
    assert lowest_skin(target, 20) > -0.03


@pytest.mark.slow
def test_a_long_foot_jolts_neither_knees_nor_hips():
    source, target = load_clip("cmu_07_01_walk.fbx"), load_clip("Knight.glb")
    api.retarget(source, target)
    jolts = []
    for rig in (source, target):
        legs = heads(rig, joints(rig), frames_of(source)[8::4]).reshape(-1, 2, 3, 3) / leg_of(rig)
        points = np.stack([legs[:, :, 0].mean(axis=1), *legs[:, :, 1].swapaxes(0, 1)], axis=1)
        jolts.append(np.linalg.norm(np.diff(points, 2, axis=0), axis=2).max(axis=0))
    assert (jolts[1] < jolts[0] + 0.015).all()


def test_a_pole_that_is_a_child_of_its_foot_still_aims_the_knee():
    source, plain, target = walking(), humanoids.humanoid(), humanoids.humanoid()
    leg = recognise(target).legs[0]
    with edit_bones(target) as bones:
        for name, head in (("Goal", bones[leg.end].head), ("Pole", bones[leg.lower].head)):
            bone = bones.new(name)
            bone.head, bone.use_deform = head + Vector((0, -(name == "Pole"), 0)), False
            bone.tail = bone.head + Vector((0, 0.1, 0))
    ik = target.pose.bones[leg.lower].constraints.new("IK")
    ik.target, ik.subtarget, ik.chain_count = target, "Goal", 2
    ik.pole_target, ik.pole_subtarget = target, "Pole"
    tie = target.pose.bones["Pole"].constraints.new("CHILD_OF")
    tie.target, tie.subtarget = target, "Goal"
    tie.inverse_matrix = target.data.bones["Goal"].matrix_local.inverted()
    find_pole_angle(ik, target.pose.bones[leg.upper])
    for each in (plain, target):
        api.retarget(source, each)
    assert np.abs(heads(target, leg.joints) - heads(plain, leg.joints)).max() < 0.01


@pytest.mark.slow
def test_a_skinned_rigify_stands_on_its_skin():
    target = generate_rigify()
    deforming = [x for x in target.data.bones if x.use_deform and x.length > 0.05]
    corners = np.array(list(product((-0.04, 0.04), repeat=3)))
    points = [np.add(end, corners) for x in deforming for end in (x.head_local, x.tail_local)]
    mesh = bpy.data.meshes.new("Skin")
    mesh.from_pydata(np.vstack(points).clip((-9, -9, 0)).tolist(), [], [])
    body = bpy.data.objects.new("Skin", mesh)
    bpy.context.scene.collection.objects.link(body)
    for number, bone in enumerate(deforming):
        own = range(16 * number, 16 * number + 16)
        body.vertex_groups.new(name=bone.name).add(list(own), 1, "REPLACE")
    body.modifiers.new("Armature", "ARMATURE").object = target
    source = walking(cycles=1)
    (report,) = api.retarget(source, target).values()
    assert np.abs([lowest_skin(target, frame) for frame in frames_of(source)[::3]]).max() < 0.015
    assert report.slide_after < 0.005 * report.leg_length
