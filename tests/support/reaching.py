"""Standing characters whose hands and feet are pinned out of reach."""

from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Vector

from gh_ik_lock import api
from gh_ik_lock.skeleton import recognise

from . import humanoids
from .poses import head, poses
from .rigs import generate_rigify, humanoid, key

FORWARD, UP = Vector((0, -1, 0)), Vector((0, 0, 1))


@dataclass
class Figure:
    rig: object

    def __post_init__(self):
        self.skeleton = recognise(self.rig)
        self.arms, self.legs = self.skeleton.arms, self.skeleton.legs

    def hold(self, limb, first=10, last=30, blend=8, **options):
        return api.hold(self.rig, limb.control or limb.end, first, last, blend, blend, **options)

    def plant(self, first=1, last=40):
        return [self.hold(leg, first, last, 0) for leg in self.legs]

    def length(self, limb, frame=1):
        joints = [head(self.rig, bone, frame) for bone in (limb.upper, limb.lower, limb.end)]
        return (joints[1] - joints[0]).length + (joints[2] - joints[1]).length

    def reach(self, arm, beyond, way=FORWARD, first=10, last=30, pull=1.0):
        """A hold that is this much further from the shoulder than the arm is long."""
        goal = head(self.rig, arm.upper, first) + way.normalized() * (self.length(arm) + beyond)
        lock = self.hold(arm, first, last, pull=pull)
        lock.empty.location = goal
        return lock

    def path(self, bone, frames):
        return poses(self.rig, frames, [bone])[:, 0, :3, 3]

    def miss(self, lock, bone, frames):
        return np.linalg.norm(self.path(bone, frames) - lock.empty.location[:], axis=1).max()

    def stretch(self, frames):
        """The most that any part of a limb changes its length, as a share."""
        joints = [bone for x in self.skeleton.limbs for bone in (x.upper, x.lower, x.end)]
        places = poses(self.rig, frames, joints)[:, :, :3, 3].reshape(len(frames), -1, 3, 3)
        lengths = np.linalg.norm(np.diff(places, axis=2), axis=3)
        return np.abs(lengths / lengths[0] - 1).max()


def sway(rig, frames=60):
    hips = rig.pose.bones[recognise(rig).hips]
    to_bone = (rig.matrix_world @ hips.bone.matrix_local).to_3x3().inverted()
    shifts = [(0, 0, -0.03), (0.03, -0.02, -0.05), (-0.02, 0.02, -0.04)]
    times = np.linspace(1, frames, 3).round()
    key(hips, "location", {f: to_bone @ Vector(v) for f, v in zip(times, shifts, strict=True)})
    bpy.context.scene.frame_set(1)
    return rig


BODIES = {
    "crouched": humanoid,
    "mixamo": lambda: sway(humanoids.mixamo_in_centimetres()),
    "rigify": lambda: sway(generate_rigify()),
}


def figure(kind):
    return Figure(BODIES[kind]())
