"""An arm's pose as a function of its unknowns, with its Jacobians.

The unknowns are the turns of the clavicle and the upper arm in the chest's axes, the elbow's bend,
and the hand's turn in the forearm's axes.
"""

import numpy as np

from ..motion import two_bone
from ..motion.arrays import Array, Axes, Directions, Points
from ..motion.rotations import cross, dot
from ..solve.body import exponential
from .build import NONE, Build, Member, Pose

WIDTH = 10
CLAVICLE, UPPER, ELBOW, WRIST = COLUMNS = slice(0, 3), slice(3, 6), slice(6, 7), slice(7, 10)


class Arm:
    """What stays the same during a solve."""

    def __init__(self, build: Build, pose: Pose, limb: Member, size: float, first: int) -> None:
        """`first` is the number of its first unknown. Lengths are in `size`."""
        self.limb, self.columns = limb, slice(first, first + WIDTH)
        self.has_clavicle = limb.clavicle != NONE
        top = limb.clavicle if self.has_clavicle else limb.upper
        self.joints = [top, limb.upper, limb.lower, limb.end]
        self.places = [pose.places[:, joint] / size for joint in self.joints]
        self.axes = [pose.axes(build, joint) for joint in self.joints]
        upper, lower = np.diff(self.places[1:], axis=0)
        # An elbow points back, so the arm bends about its right.
        self.hinge = two_bone.hinge_of(upper, lower, -self.axes[1][..., 0])
        self.bend = np.arctan2(dot(cross(upper, lower), self.hinge), dot(upper, lower))
        chest = pose.axes(build, build.chest)
        #: For each joint: the axes that its unknowns turn it about.
        self.ways = [chest * self.has_clavicle, chest, self.hinge[..., None], self.axes[2]]


class ArmPose:
    def __init__(self, arm: Arm, values: Array) -> None:
        """`values` are all the unknowns, [frame, unknown]."""
        self.arm, own = arm, values[:, arm.columns]
        #: For each joint: its own turn, where it is, and its axes.
        self.changes: list[Axes] = []
        self.frames: list[tuple[Points, Axes]] = []
        #: For each joint: [frame, 6, unknown] its spin, and the move of its point at the arm's top.
        self._twists: list[Array] = []
        above, place = np.eye(3)[None], arm.places[0]
        twist = np.zeros((len(values), 6, values.shape[1]), "f4")
        for number, (ways, columns) in enumerate(zip(arm.ways, COLUMNS, strict=True)):
            bone = arm.places[number] - arm.places[max(number - 1, 0)]
            place = place + (above @ bone[..., None])[..., 0]
            turn, rates = exponential((ways @ own[:, columns, None])[..., 0])
            spins, twist = above @ rates @ ways, twist.copy()
            moves = cross((place - arm.places[0])[:, None], spins.swapaxes(1, 2)).swapaxes(1, 2)
            twist[..., arm.columns][..., columns] = np.concatenate([spins, moves], axis=1)
            self.changes.append(above @ turn @ above.swapaxes(1, 2))
            above = above @ turn
            self.frames.append((place, above @ arm.axes[number]))
            self._twists.append(twist)

    def frame(self, joint: int) -> tuple[Points, Axes]:
        return self.frames[self._number(joint)]

    def spins(self, joint: int) -> Array:
        return self._twists[self._number(joint)][:, :3]

    def slopes(self, joint: int, points: Points, ways: Directions) -> Array:
        """[frame, point, unknown] how points that a joint carries move along these directions."""
        (points, ways), origin = np.broadcast_arrays(points, ways), self.arm.places[0]
        lines = np.concatenate([cross(points - origin[:, None], ways), ways], axis=2, dtype="f4")
        return np.asarray(lines @ self._twists[self._number(joint)])

    def _number(self, joint: int) -> int:
        return self.arm.joints.index(joint, 1)

    def apply(self, build: Build, pose: Pose) -> None:
        for joint, change in zip(self.arm.joints, self.changes, strict=True):
            pose.turn(build, joint, change)
