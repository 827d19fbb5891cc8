"""How far one pose is from another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import scenes
from ..blender.bones import rest_bones
from ..blender.sampling import PoseSamples
from ..motion import rotations

DISTANCE_LIMIT = 1e-4  # metres
ANGLE_LIMIT = np.radians(0.02)
# Blender's matrices have seven digits, and a chain of bones loses one of them.
RELATIVE_NOISE = 2e-6
TALLEST_PERSON = 3.0


@dataclass(frozen=True)
class Miss:
    """The worst difference. An `excess` of 1 is just at the limits."""

    excess: float
    bone: str = ""
    frame: float = 0.0
    distance: float = 0.0
    angle: float = 0.0
    within_limits: bool = False

    def __str__(self) -> str:
        return (
            f"'{self.bone}' would be {self.distance * 1000:.2f} mm and "
            f"{np.degrees(self.angle):.2f}° off on frame {self.frame:g}"
        )


def rounding_noise(samples: PoseSamples) -> float:
    """The distance that single precision cannot tell apart, where these bones are."""
    heads = np.array([matrices[:, :3, 3] for matrices in samples.pose.values()])
    scale = np.abs(samples.rig_world[:, :3, :3]).max()
    farthest = np.abs(heads).max() * scale + np.abs(samples.rig_world[:, :3, 3]).max()
    return RELATIVE_NOISE * float(farthest)


def worst_miss(rig: Object, bones: Iterable[str], got: PoseSamples, wanted: PoseSamples) -> Miss:
    noise, giant = rounding_noise(wanted), _giant_factor(rig, wanted)
    misses = (_miss(rig, bone, got, wanted, noise, giant) for bone in bones)
    return max(misses, key=lambda miss: (not miss.within_limits, miss.excess))


def lever(bone: Any, samples: PoseSamples) -> float:
    """How far from a bone's head the bones that it carries reach, in the world."""
    reach = samples.world(bone.name)[0, :3, :3] @ _carried_points(bone.id_data, bone.name)[:3]
    return float(np.linalg.norm(reach, axis=0).max())


def _giant_factor(rig: Object, samples: PoseSamples) -> float:
    """How many times larger than any person a rig is, as one imported in centimetres is."""
    heads = scenes.read_bones(rig, "head", 3) @ samples.rig_world[0, :3, :3].T
    return max(1.0, float(np.ptp(heads, axis=0).max()) / TALLEST_PERSON)


def _miss(
    rig: Object, bone: str, got: PoseSamples, wanted: PoseSamples, noise: float, giant: float
) -> Miss:
    actual, ideal = wanted.rig_world @ got.pose[bone], wanted.world(bone)
    # A small turn moves the bones further down a long way, so they are measured too.
    points = _carried_points(rig, bone)
    moved = (actual - ideal)[:, :3] @ points
    distance = np.linalg.norm(moved, axis=1).max(axis=1)
    axes = [np.swapaxes(matrices[:, :3, :3], 1, 2) for matrices in (actual, ideal)]
    angle = rotations.angle_between(*axes).max(axis=1)
    limit = max(DISTANCE_LIMIT, noise)
    excess = np.nan_to_num(np.maximum(distance / limit, angle / ANGLE_LIMIT), nan=np.inf)
    at = int(excess.argmax())
    # The distance limit is meant for a figure of human size, and grows with a larger one.
    within = distance.max() <= max(limit, DISTANCE_LIMIT * giant) and angle.max() <= ANGLE_LIMIT
    return Miss(float(excess[at]), bone, wanted.frames[at], distance[at], angle[at], bool(within))


def _carried_points(rig: Object, name: str) -> rotations.Array:
    """The bone's head and tail and its farthest descendant's, as columns in the bone's space."""
    bone = rest_bones(rig)[name]
    family = [bone]
    for member in family:  # much faster than children_recursive
        family += member.children
    tails = [each.tail_local for each in family]
    farthest = max(tails, key=lambda tail: (tail - bone.head_local).length)
    points = np.array([(*point, 1.0) for point in (bone.head_local, tails[0], farthest)])
    return np.asarray(np.linalg.inv(np.array(bone.matrix_local)) @ points.T)
