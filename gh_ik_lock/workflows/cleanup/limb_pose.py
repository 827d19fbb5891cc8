"""The matrices of an FK limb whose end is moved, as rotation keys can give them."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_bones
from ...motion import rotations, two_bone
from ...motion.fk import inverted, turned
from ...motion.rotations import Array, length
from ...skeleton import Limb

Pose: TypeAlias = dict[str, Array]

MOST_PASSES = 4
NO_SHEAR = 1e-6


def reaching(rig: Object, limb: Limb, pose: Pose, goal: Array, on: Array, backward: str) -> Pose:
    """The limb's chain, turned so that its end has the goal's place and rotation.

    `on` is the strength that its locks would have.
    """
    hip, knee, ankle = (pose[name][:, :3, 3] for name in (limb.upper, limb.lower, limb.end))
    knee_points = np.array(rest_bones(rig)[limb.upper].matrix_local)[:3, :3].T @ limb.bend
    hinge = two_bone.natural_hinge(pose[limb.upper], knee, ankle, knee_points)
    hinge = two_bone.leaning(hinge, knee - hip, ankle - knee, backward)
    aim, at_knee = goal[:, :3, 3], limb.chain.index(limb.lower)
    for _ in range(MOST_PASSES):
        upper, lower = two_bone.solve(knee - hip, ankle - knee, aim - hip, hinge, on)
        new_knee = hip + rotations.rotate(upper, knee - hip)
        rigid = {}
        for number, name in enumerate(limb.chain):
            turn, old, new = (upper, hip, hip) if number < at_knee else (lower, knee, new_knee)
            rigid[name] = turned(pose[name], turn)
            rigid[name][:, :3, 3] = new + rotations.rotate(turn, pose[name][:, :3, 3] - old)
        rigid[limb.end][:, :3, :3] = goal[:, :3, :3]
        keyable = _without_shear(rig, limb.chain, pose, rigid)
        # Under a stretched bone, a turn also changes the lengths of the bones below.
        miss = (rigid[limb.end] - keyable[limb.end])[:, :3, 3]
        if length(miss).max() < NO_SHEAR * length(knee - hip).max():
            break
        aim = goal[:, :3, 3] + miss
    return keyable


def _without_shear(rig: Object, chain: tuple[str, ...], before: Pose, wanted: Pose) -> Pose:
    """The nearest pose in which each bone has only turned within its parent."""
    result = dict(wanted)
    for parent, name in pairwise(chain):
        bone = rest_bones(rig)[name]
        if bone.inherit_scale != "FULL" or not bone.use_inherit_rotation:
            continue
        local = inverted(before[parent]) @ before[name]
        change = inverted(result[parent]) @ wanted[name] @ inverted(local)
        turn = rotations.from_matrix(change[:, :3, :3])
        result[name] = result[parent] @ turned(local, turn)
    return result
