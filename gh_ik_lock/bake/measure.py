"""How far one pose is from another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender.sampling import PoseSamples
from ..motion import rotations

DISTANCE_LIMIT = 1e-4  # metres
ANGLE_LIMIT = np.radians(0.02)
# Blender's matrices have seven digits, and a chain of bones loses one of them.
RELATIVE_NOISE = 2e-6


@dataclass(frozen=True)
class Miss:
    """The worst difference. An `excess` of 1 is just at the limits."""

    excess: float
    bone: str = ""
    frame: float = 0.0
    distance: float = 0.0
    angle: float = 0.0

    def __str__(self) -> str:
        return (
            f"'{self.bone}' would be {self.distance * 1000:.2f} mm and "
            f"{np.degrees(self.angle):.2f}° off on frame {self.frame:g}"
        )


def rounding_noise(samples: PoseSamples, bone: str) -> float:
    """The distance that single precision cannot tell apart, where this bone is."""
    in_world = samples.world(bone)[:, :3, 3]
    from_rig = in_world - samples.rig_world[:, :3, 3]
    return RELATIVE_NOISE * float(max(np.abs(in_world).max(), np.abs(from_rig).max()))


def worst_miss(rig: Object, bones: Iterable[str], got: PoseSamples, wanted: PoseSamples) -> Miss:
    return max((_miss(rig, bone, got, wanted) for bone in bones), key=lambda miss: miss.excess)


def _miss(rig: Object, bone: str, got: PoseSamples, wanted: PoseSamples) -> Miss:
    actual, ideal = wanted.rig_world @ got.pose[bone], wanted.world(bone)
    # A small turn moves the bones further down a long way, so they are measured too.
    points = _carried_points(rig, bone)
    moved = (actual - ideal)[:, :3] @ points
    distance = np.linalg.norm(moved, axis=1).max(axis=1)
    axes = [np.swapaxes(matrices[:, :3, :3], 1, 2) for matrices in (actual, ideal)]
    angle = rotations.angle_between(*axes).max(axis=1)
    size = float(np.linalg.norm(ideal[0, :3, :3] @ points[:3], axis=0).max())
    limit = max(DISTANCE_LIMIT, rounding_noise(wanted, bone) + 2 * RELATIVE_NOISE * size)
    excess = np.nan_to_num(np.maximum(distance / limit, angle / ANGLE_LIMIT), nan=np.inf)
    at = int(excess.argmax())
    return Miss(float(excess[at]), bone, wanted.frames[at], distance[at], angle[at])


def _carried_points(rig: Object, name: str) -> rotations.Array:
    """The bone's head and tail and its farthest descendant's, as columns in the bone's space."""
    bone = rig.data.bones[name]
    tails = [each.tail_local for each in (bone, *bone.children_recursive)]
    farthest = max(tails, key=lambda tail: (tail - bone.head_local).length)
    points = np.array([(*point, 1.0) for point in (bone.head_local, tails[0], farthest)])
    return np.asarray(np.linalg.inv(np.array(bone.matrix_local)) @ points.T)
