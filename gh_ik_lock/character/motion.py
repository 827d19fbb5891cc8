"""Where a character's joints are on each frame."""

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import (
    Array,
    Axes,
    Directions,
    Frames,
    Numbers,
    PerFrame,
    Points,
    Rows,
    Vectors,
)
from ..motion.rotations import apply
from .model import Character


@dataclass(frozen=True)
class Motion:
    frames: Frames
    #: [frame, joint]
    places: Points
    #: [frame, joint] each joint's turn from rest, which is its own left, back and top.
    turns: Axes
    #: [frame, joint] the same for the bone that is its parent in the rig.
    sockets: Axes
    #: [frame, limb, 2] the upper and the lower bone, without what IK stretches them by.
    lengths: Array
    #: [frame, limb] the axis that it bends about when nearly straight, as for `two_bone.solve`.
    hinges: Directions
    #: [frame, limb] from 0 to 1. A rig may have an IK and an FK limb that take turns.
    #: Halfway, both count in full.
    shares: Numbers

    def point(self, joint: int | Rows, offset: Vectors) -> Points:
        """[frame] a point that the joint carries, given from the joint at rest."""
        return np.asarray(self.places[:, joint] + apply(self.turns[:, joint], offset))

    def ball_heights(self, character: Character) -> Numbers:
        """[frame, ball] of their undersides."""
        joints, offsets, radii = character.all_balls
        return np.asarray(self.point(joints, offsets)[..., 2] - radii)

    def lowest(self, joint: int, offsets: Vectors) -> PerFrame:
        """The height of the lowest of these points."""
        heights = self.turns[:, joint, 2] @ offsets.T
        return np.asarray(self.places[:, joint, 2] + heights.min(axis=1, initial=np.inf))

    def sole_heights(self, character: Character) -> Numbers:
        """[frame, limb]"""
        heights = np.empty(self.shares.shape)
        for number, limb in enumerate(character.limbs):
            heights[:, number] = np.minimum(*map(self.lowest, (limb.end, limb.toe), limb.sole))
        return heights
