"""A small walking figure whose contacts are known exactly, with a stride that can be made wrong."""

from dataclasses import dataclass
from math import acos, atan2, cos, hypot, pi, radians, sin

import bpy
import numpy as np
from mathutils import Matrix, Vector

from gh_ik_lock.blender.curves import Clip
from gh_ik_lock.motion import keys

SIDES = {"L": 0.0, "R": 0.5}  # where in the cycle each heel lands
THIGH = SHIN = 0.43
ANKLE_HEIGHT, FOOT_LENGTH = 0.08, 0.14
HIP_HEIGHT, STRIDE = 0.88, 1.1
# Shares of the cycle: the foot is flat, the heel leaves the ground, the ball leaves it.
FLAT, HEEL_OFF, BALL_OFF = 0.1, 0.38, 0.6
LANDING_PITCH, LEAVING_PITCH = radians(-15), radians(40)


@dataclass(frozen=True)
class Walk:
    """One cycle takes a second. The figure faces -Y, and its first frame is 1."""

    fps: int = 30
    cycles: int = 3
    #: The hips' travel as a share of what the legs walk: 1 is right, 0 is on the spot.
    travel: float = 1.0

    @property
    def frames(self):
        return range(1, self.fps * self.cycles + 2)

    def stances(self, side, start=FLAT, end=BALL_OFF):
        """The frames of each stretch between two points of the cycle; by default, on the ball."""
        phase = np.round(np.arange(len(self.frames)) / self.fps + 0.2 - SIDES[side], 6)
        inside = (phase % 1 >= start - 1e-9) & (phase % 1 <= end + 1e-9)
        steps = [
            np.flatnonzero(inside & (phase // 1 == step)) + 1 for step in np.unique(phase // 1)
        ]
        return [step.tolist() for step in steps if len(step) > 2]

    def pose(self, frame):
        """The hips' (forward, up), and for each side the pitch of thigh, shin, foot and toe."""
        time = (frame - 1) / self.fps + 0.2
        forward, up = STRIDE * time, HIP_HEIGHT - 0.012 * cos(4 * pi * (time - 0.03))
        legs = {}
        for side, landing in SIDES.items():
            x, z, pitch = _foot(time - landing)
            x, z = x + STRIDE * landing - forward, z - up
            lean, fold = atan2(-x, -z), acos(hypot(x, z) / (THIGH + SHIN))
            legs[side] = lean - fold, lean + fold, pitch, min(pitch, 0.0)
        return (forward * self.travel, up), legs


def _foot(phase):
    """The ankle's (forward, up), and how far the foot is tipped onto its toes."""
    step, share = divmod(phase, 1)
    if share <= BALL_OFF:
        x, z, pitch = _stance(share)
    else:
        done = (share - BALL_OFF) / (1 - BALL_OFF)
        leaving, landing = np.array(_stance(BALL_OFF)), np.add(_stance(0), (STRIDE, 0, 0))
        x, z, pitch = leaving + (landing - leaving) * (0.3 * done + 0.35 * (1 - cos(pi * done)))
        z += 0.06 * sin(pi * done)
    return x + STRIDE * step, z, pitch


def _stance(share):
    """The foot rolls down about its heel, lies flat, and rises about its ball."""
    if share < FLAT:
        pivot, pitch = 0.0, LANDING_PITCH * (1 - share / FLAT) ** 1.5
    else:
        pivot = FOOT_LENGTH
        pitch = LEAVING_PITCH * (max(share - HEEL_OFF, 0) / (BALL_OFF - HEEL_OFF)) ** 1.5
    x = pivot - pivot * cos(pitch) + ANKLE_HEIGHT * sin(pitch)
    return 0.25 + x, pivot * sin(pitch) + ANKLE_HEIGHT * cos(pitch), pitch


def _bones():
    """Rows of (name, head, tail, parent)."""
    top = ANKLE_HEIGHT + SHIN + THIGH
    yield "Hips", (0, 0, top), (0, 0, top + 0.12), None
    yield "Spine", (0, 0, top + 0.12), (0, 0, top + 0.52), "Hips"
    yield "Head", (0, 0, top + 0.52), (0, 0, top + 0.78), "Spine"
    for side, x in zip(SIDES, (0.1, -0.1), strict=True):
        leg = [(0, top), (0, top - THIGH), (0, ANKLE_HEIGHT), (-FOOT_LENGTH, 0), (-0.21, 0)]
        arm = [(0, top + 0.48), (0.04, top + 0.2), (-0.04, top - 0.04), (-0.07, top - 0.14)]
        for parent, parts, points, out in (
            ("Hips", ("Thigh", "Shin", "Foot", "Toe"), leg, x),
            ("Spine", ("UpperArm", "Forearm", "Hand"), arm, 2 * x),
        ):
            for part, head, tail in zip(parts, points, points[1:], strict=False):
                yield f"{part}.{side}", (out, *head), (out, *tail), parent
                parent = f"{part}.{side}"


def _armature(name):
    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(rig)
    bpy.context.view_layer.objects.active = rig
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, head, tail, parent in _bones():
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = head, tail
        bone.parent = rig.data.edit_bones.get(parent or "")
        bone.use_connect = bool(parent) and (bone.parent.tail - bone.head).length < 1e-6
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def _channels(rig, walk, frame):
    """{(bone, property): value} on one frame."""
    (forward, up), legs = walk.pose(frame)
    rest = {bone.name: bone.matrix_local for bone in rig.data.bones}
    values = {("Hips", "location"): rest["Hips"].inverted() @ Vector((0, -forward, up))}
    for side, (thigh, shin, foot, toe) in legs.items():
        turns = {"Thigh": thigh, "Shin": shin - thigh, "Foot": foot - shin, "Toe": toe - foot}
        for part, angle in {**turns, "UpperArm": -0.7 * (thigh + 0.2)}.items():
            axes = rest[f"{part}.{side}"].to_3x3()
            turn = axes.inverted() @ Matrix.Rotation(angle, 3, "X") @ axes
            values[f"{part}.{side}", "rotation_quaternion"] = turn.to_quaternion()
    return values


def build(walk, name="Walker"):
    """Add the figure to the scene, and set the scene's rate and range to its walk."""
    rig, scene = _armature(name), bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = walk.fps, walk.frames[0], walk.frames[-1]
    rows = [_channels(rig, walk, frame) for frame in walk.frames]
    clip = Clip.new("Walk", name)
    for bone, prop in rows[0]:
        path = rig.pose.bones[bone].path_from_id(prop)
        for index, values in enumerate(np.array([row[bone, prop] for row in rows]).T):
            clip.set_keys(path, index, keys.new(np.array(walk.frames), values), bone)
    clip.assign_to(rig.animation_data_create())
    scene.frame_set(1)
    return rig
