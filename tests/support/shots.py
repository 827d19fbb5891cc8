"""Hand-keyed shots: few Bezier keys, with a hand that needs holding."""

import bpy
import numpy as np
from mathutils import Euler

from gh_ik_lock import api
from gh_ik_lock.blender.curves import evaluate, write_keys
from gh_ik_lock.motion import keys

from .poses import curves_of, go_to
from .rigs import generate_rigify, humanoid, key

ARM = ("RightArm", "RightForeArm", "RightHand")
POSES = (1, 16, 33, 48, 66, 80, 100)
#: Frame: how many cycles have been walked. The figure stands from frame 42 to 110.
BLOCKING = {1: 0, 14: 0.25, 28: 0.5, 42: 0.75, 76: 0.75, 110: 0.75}
BLOCKING |= {110 + 11 * step: 0.75 + step / 4 for step in range(1, 11)}


def pose_to_pose(bone, spread, seed, around=(0, 0, 0)):
    angles = around + np.random.default_rng(seed).uniform(-spread, spread, (len(POSES), 3))
    if bone.rotation_mode == "QUATERNION":
        turns = [Euler(each).to_quaternion() for each in angles]
        key(bone, "rotation_quaternion", dict(zip(POSES, turns, strict=True)))
    else:
        key(bone, "rotation_euler", dict(zip(POSES, angles, strict=True)))


def fk_shot(mode="QUATERNION", seed=0):
    """`humanoid`, whose spine sways while its bent right arm gestures."""
    rig = humanoid()
    bones = rig.pose.bones
    for name in ARM:
        bones[name].rotation_mode = mode
    pose_to_pose(bones["Spine"], 0.07, seed)
    pose_to_pose(bones["RightArm"], 0.25, seed + 1)
    pose_to_pose(bones["RightForeArm"], 0.12, seed + 2, (0, 0, 0.7))
    pose_to_pose(bones["RightHand"], 0.3, seed + 3)
    return rig


def rigify_shot():
    """The torso sways, and the left hand's IK control drifts in front of it."""
    rig = generate_rigify()
    bones, random = rig.pose.bones, np.random.default_rng(1)
    pose_to_pose(bones["torso"], 0.07, 0)
    key(bones["torso"], "location", {f: random.uniform(-0.04, 0, 3) for f in POSES})
    hand = bones["hand_ik.L"]
    inward = np.array(hand.bone.matrix_local.to_3x3().inverted()) @ (-0.25, -0.2, -0.05)
    key(hand, "location", {f: inward + random.uniform(-0.06, 0.06, 3) for f in POSES})
    pose_to_pose(hand, 0.3, 2)
    return rig


def blocked_shot(rig, hand, cycle=30):
    """From a walk of four cycles: 220 frames on 16 poses, with Auto Lock and a lean from 45."""
    first = rig.animation_data.action.frame_range[0]
    for curve in curves_of(rig).values():
        values = evaluate(curve, first + cycle * np.array(list(BLOCKING.values())))
        write_keys(curve, keys.new(np.array(list(BLOCKING)), values, keys.BEZIER))
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 1, 220
    go_to(1)
    api.auto_lock(rig)
    api.hold(rig, hand, 57, 95, 12, 12, pull=1.0).empty.location.y -= 0.55
    bpy.context.view_layer.update()
    return rig
