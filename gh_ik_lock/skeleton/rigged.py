"""A rig with its `Character`, whose sampled bones it reads as that character's `Motion`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender.bones import parent_of, rest_head, rest_matrix
from ..blender.sampling import PoseSamples
from ..character import Motion, Role
from ..character.model import LEFT, UP
from ..motion import fk, rotations
from ..motion.arrays import Array, Axes, Numbers, PerFrame, Points, PoseMatrices, Quaternions
from ..motion.rotations import length, unit
from .character import Reader
from .drives import Drive
from .model import Skeleton


@dataclass(frozen=True)
class Space:
    """From the armature's space to a motion's, on each frame."""

    axes: Axes
    size: PerFrame

    def points(self, points: Points) -> Points:
        return _times(self.axes / self.size[:, None, None], points)

    def points_back(self, points: Points) -> Points:
        return _times(self.axes.swapaxes(1, 2) * self.size[:, None, None], points)

    def turns_back(self, turns: Quaternions) -> Quaternions:
        return np.concatenate(
            [turns[..., :1], _times(self.axes.swapaxes(1, 2), turns[..., 1:])], -1
        )


def _times(matrices: Axes, vectors: Array) -> Array:
    return np.asarray(np.einsum("nij,n...j->n...i", matrices, vectors))


class Rigged:
    def __init__(
        self, rig: Object, skeleton: Skeleton, drives: Sequence[Drive], trunk: dict[str, Role]
    ) -> None:
        reader, self.drives = Reader(rig, skeleton, drives), list(drives)
        self.character, self.axes, self.size = reader.read(trunk), reader.axes, reader.size
        own = [joint.name for joint in self.character.joints]
        parents = [name and parent_of(rig, name) for name in own]
        #: The joints' bones and their parents, and what takes the rest pose out of each.
        self._bones = list(dict.fromkeys([*own, *parents]))
        self._joints, self._parents = (list(map(self._bones.index, x)) for x in (own, parents))
        rests = [rest_matrix(rig, name)[:3, :3] if name else np.eye(3) for name in self._bones]
        self._undone = np.swapaxes(rests, 1, 2) @ self.axes
        ends = [
            [rest_head(rig, x) for x in (*each.limb.joints[:2], each.aim or each.limb.end)]
            for each in drives
        ]
        self._lengths = length(np.diff(np.reshape(ends, (-1, 3, 3)), axis=1)) / self.size

    def space(self, samples: PoseSamples) -> Space:
        up = unit(fk.inverted(samples.rig_world)[:, :3, 2]) @ self.axes
        # Exactly upside down, there is no smallest turn.
        axes = rotations.to_matrix(rotations.swing(up + 1e-9 * LEFT, UP)) @ self.axes.T
        hips = samples.pose.get(self._bones[0], axes)
        scale = np.abs(np.linalg.det(hips[:, :3, :3])) ** (1 / 3)
        return Space(axes, self.size * np.where(scale > 1e-9, scale, 1.0))

    def motion(self, samples: PoseSamples, space: Space) -> Motion:
        character, count, uppers = self.character, len(samples.frames), self.character.uppers
        pose = {"": np.tile(np.eye(4), (count, 1, 1))} | samples.pose
        heads, own, _ = rotations.decompose(np.stack([pose[x] for x in self._bones], axis=1))
        own = space.axes[:, None] @ rotations.to_matrix(own) @ self._undone
        heads, turns, sockets = heads[:, self._joints], own[:, self._joints], own[:, self._parents]
        for limb, drive in zip(character.limbs, self.drives, strict=True):
            heads[:, limb.end] = ankle_of(drive, pose)
        places = space.points(heads)
        lengths = length(np.diff(places[:, uppers[:, None] + np.arange(3)], axis=2))
        for at in (n for n, drive in enumerate(self.drives) if drive.control):
            span = length(places[:, uppers[at] + 2] - places[:, uppers[at]])
            lengths[:, at] = _unstretched(self._lengths[at], lengths[:, at], span)
        hinges = rotations.apply(turns[:, uppers], character.hinges)
        shares = np.reshape([share_of(drive, samples) for drive in self.drives], (-1, count)).T
        return Motion(
            samples.frames, places, turns, sockets, lengths, hinges, (2 * shares).clip(0, 1)
        )


def ankle_of(drive: Drive, pose: Mapping[str, PoseMatrices]) -> Points:
    """Where a limb ends, or what its IK aims at."""
    if drive.aim:
        return pose[drive.aim][:, :3, 3]
    return rotations.transform(pose[drive.limb.end], np.array(drive.limb.ankle))


def share_of(drive: Drive, samples: PoseSamples) -> PerFrame:
    """How much of its limb it has."""
    if drive.switch is None:
        return np.ones(len(samples.frames))
    return np.asarray(1 - np.abs(samples.values[drive.switch.path] - drive.switch.value).clip(0, 1))


def _unstretched(rest: Numbers, seen: Array, span: PerFrame) -> Array:
    """A limb that is longer than at rest and still bent was scaled on purpose."""
    now = seen[:, 0] / rest[0]
    is_scaled = (now < 0.95) | ((now > 1.01) & (span < 0.99 * now * rest.sum()))
    return np.asarray(np.where(is_scaled, now, 1.0)[:, None] * rest)
