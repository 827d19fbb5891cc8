"""How far one pose is from another, where a user would see it: at the joints and on the skin."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from bpy.types import Object, PoseBone
from mathutils import Vector

from ..blender import scenes
from ..blender.bones import rest_bones
from ..blender.sampling import PoseSamples
from ..blender.typed import object_of, read_all
from ..blender.units import in_words
from ..motion import rotations
from ..motion.arrays import Array

DISTANCE_LIMIT = 1e-4  # metres
ANGLE_LIMIT = np.radians(0.02)
#: The skin is judged this far from a joint along each axis: 29 cm, where the two limits meet.
SKIN_REACH = DISTANCE_LIMIT / ANGLE_LIMIT
# Blender's matrices have seven digits, and a chain of bones loses one of them.
RELATIVE_NOISE = 2e-6
TALLEST_PERSON = 3.0
#: A bone this many times as long as its whole skeleton shows that an importer guessed the tails.
LONGEST_REAL_BONE = 2.0
MATRICES_AT_ONCE = 4000
#: A long bake is played in pieces, so that only what it keeps has to fit in memory.
PLAYED_AT_ONCE, FRAMES_AT_ONCE = 500_000, 10_000


@dataclass(frozen=True)
class Miss:
    """The worst difference. An `excess` of 1 is just at the limits for a figure of human size."""

    excess: float
    bone: str = ""
    frame: float = 0.0
    distance: float = 0.0
    angle: float = 0.0
    #: By the limits for this figure, which grow with a giant.
    within_limits: bool = False
    rig: Object | None = None

    def __str__(self) -> str:
        if self.rig is None or not np.isfinite(self.distance + self.angle):
            return f"'{self.bone}' would have no valid pose on frame {self.frame:g}"
        return (
            f"'{self.bone}' would be {in_words(self.distance, self.rig, unit='mm')} and "
            f"{np.degrees(self.angle):.2f}° off on frame {self.frame:g}"
        )


def pieces(frames: int, bones: int) -> list[slice]:
    size = min(FRAMES_AT_ONCE, PLAYED_AT_ONCE // max(bones, 1))
    return [slice(start, start + size) for start in range(0, frames, size)]


def rounding_noise(samples: PoseSamples) -> float:
    """The distance that single precision cannot tell apart, where these bones are."""
    heads = np.array([np.abs(matrices[:, :3, 3]).max() for matrices in samples.pose.values()])
    scale = np.abs(samples.rig_world[:, :3, :3]).max()
    farthest = heads.max() * scale + np.abs(samples.rig_world[:, :3, 3]).max()
    return RELATIVE_NOISE * float(farthest) if np.isfinite(farthest) else 0.0


def worst_miss(
    rig: Object,
    bones: Iterable[str],
    got: PoseSamples,
    wanted: PoseSamples,
    leniency: float = 1.0,
    noise: float = 0.0,
) -> Miss:
    """`leniency` multiplies the limits that `within_limits` goes by.

    `noise` is the `rounding_noise` of the motion that this is a piece of.
    """
    names, figure = list(bones), Figure(rig)
    size = max(1, MATRICES_AT_ONCE // len(wanted.frames))
    batches = (names[start : start + size] for start in range(0, len(names), size))
    distance, angle = np.concatenate([_gaps(figure, x, got, wanted) for x in batches], axis=1)
    limit = max(DISTANCE_LIMIT, noise or rounding_noise(wanted))
    excess = np.maximum(distance / limit, angle / ANGLE_LIMIT)
    excess[np.isnan(excess)] = np.inf
    within = excess <= leniency
    if not within.all():
        limit = max(limit, DISTANCE_LIMIT * _giant_factor(rig, wanted))
        within = (distance <= leniency * limit) & (angle <= leniency * ANGLE_LIMIT)
    at = np.unravel_index(np.where(within & ~within.all(), 0, excess).argmax(), excess.shape)
    bone, frame = names[at[0]], float(wanted.frames[at[1]])
    return Miss(float(excess[at]), bone, frame, distance[at], angle[at], bool(within[at]), rig)


def lever(bone: PoseBone, samples: PoseSamples) -> float:
    """How far from a bone's head the joints and the skin that it carries reach, in the world."""
    axes = samples.rig_world[0, :3, :3] @ samples.pose[bone.name][0, :3, :3]
    reach = Figure(object_of(bone)).carried_points([bone.name])[0, :, :3] @ axes.T
    return max(SKIN_REACH, float(rotations.length(reach).max()))


class Figure:
    """A rig's joints at rest."""

    def __init__(self, rig: Object) -> None:
        self.bones = rest_bones(rig)
        self.heads, tails = (
            read_all(self.bones, x, 3).T.copy() for x in ("head_local", "tail_local")
        )
        size = (self.heads.max(axis=1) - self.heads.min(axis=1)).max()
        are_guessed = np.abs(tails - self.heads).max() > LONGEST_REAL_BONE * size
        #: Where each bone ends, as far as is known. Indexed [axis, bone].
        self.ends = self.heads if are_guessed else tails

    def size(self, samples: PoseSamples) -> float:
        """How large it is in the world, along its longest side."""
        points = samples.rig_world[0, :3, :3] @ np.hstack([self.heads, self.ends])
        return float(np.ptp(points, axis=1).max())

    def carried_points(self, names: list[str]) -> Array:
        """Each bone's head, its end and the farthest end below it, as rows in its own space."""
        points = np.zeros((len(names), 3, 4))
        points[..., 3] = 1
        for rows, name in zip(points, names, strict=True):
            bone = last = self.bones[name]
            while children := last.children:
                last = children[-1]
            # Blender lists a bone's descendants right after it.
            first, stop = self.bones.find(name), self.bones.find(last.name) + 1
            reach = self.ends[:, first:stop].T - self.heads[:, first]
            for row, index in ((1, 0), (2, (reach * reach).sum(axis=1).argmax())):
                rows[row, :3] = (Vector(reach[index].tolist()) @ bone.matrix_local.to_3x3())[:]
        return points


def _giant_factor(rig: Object, samples: PoseSamples) -> float:
    """How many times larger than any person a rig is, as one imported in centimetres is."""
    heads = scenes.read_bones(rig, "head", 3) @ samples.rig_world[0, :3, :3].T
    return max(1.0, float(np.ptp(heads, axis=0).max()) / TALLEST_PERSON)


def _gaps(figure: Figure, names: list[str], got: PoseSamples, wanted: PoseSamples) -> Array:
    """The distances and the angles, each indexed [bone, frame]."""
    place, count = wanted.rig_world[:, :3, :3], len(wanted.frames)
    both = np.concatenate([x.pose[name][:, :3] for x in (got, wanted) for name in names], axis=2)
    # Indexed [got or wanted, bone, column of its matrix, axis of the world, frame].
    world = (place @ both).T.copy().reshape(2, len(names), 4, 3, count)
    # A small turn moves the joints further down a long way, so they are measured too.
    moved = figure.carried_points(names) @ (world[0] - world[1]).reshape(len(names), 4, -1)
    joints = _lengths(moved.reshape(len(names), 3, 3, count))
    scales = _lengths(world[:, :, :3])
    # A wrong scale need not move a joint, but it moves the skin.
    full_size = np.maximum(scales[1], max(np.abs(place).max(), rotations.TINY))
    skin = SKIN_REACH * np.abs(scales[0] - scales[1]) / full_size
    axes = world[:, :, :3] / np.maximum(scales, rotations.TINY)[..., None, :]
    chords = _lengths(axes[0] - axes[1]).max(axis=1)
    angles = 2 * np.arcsin(np.minimum(chords / 2, 1))
    return np.array([np.maximum(joints, skin).max(axis=1), angles])


def _lengths(vectors: Array) -> Array:
    """Of vectors that are indexed [..., axis, frame]."""
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=-2)))
