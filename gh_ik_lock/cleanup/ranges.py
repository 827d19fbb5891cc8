"""What the rig's own limits allow a limb's joints."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion import two_bone
from ..motion.arrays import Axes, Quaternions, Radians, Rows, Vectors
from ..motion.rotations import inverse, multiply, rotate, to_matrix
from ..solve.limits import angles_between


@dataclass(frozen=True)
class Ranges:
    """Of a hip and an ankle. The limb is as it was animated, and the arrays go by frame."""

    thigh: Vectors
    shin: Vectors
    hinge: Vectors
    foot: Quaternions
    #: [frame, range, 2] the axes that the parent and the bone carry.
    axes: Axes
    #: [range] whether it is the ankle's; and [range, 3] its bounds.
    of_ankle: Rows
    low: Radians
    high: Radians

    def at(self, frames: Rows | slice) -> "Ranges":
        own = "thigh", "shin", "hinge", "foot", "axes"
        return replace(self, **{name: getattr(self, name)[frames] for name in own})

    def swung(self, turn: Quaternions) -> "Ranges":
        thigh, shin, hinge = (rotate(turn, x) for x in (self.thigh, self.shin, self.hinge))
        axes = to_matrix(turn)[..., None, None, :, :] @ self.axes
        foot = multiply(turn, self.foot)
        return replace(self, thigh=thigh, shin=shin, hinge=hinge, foot=foot, axes=axes)

    def angles(self, leg: Vectors, foot: Quaternions) -> Radians:
        """[frame, range, 3] with the ankle there from the hip, and the foot so."""
        upper, lower = two_bone.solve(self.thigh, self.shin, leg, self.hinge)
        at_ankle = multiply(inverse(lower), multiply(foot, inverse(self.foot)))
        turns = to_matrix(np.stack([upper, at_ankle], axis=1))[:, self.of_ankle]
        return angles_between(self.axes[:, :, 0], turns @ self.axes[:, :, 1])
