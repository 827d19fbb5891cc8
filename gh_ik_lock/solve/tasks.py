"""What a body may be asked for. Each is a quantity that is zero, or given, where it is met."""

import numpy as np

from ..motion import rotations
from ..motion.arrays import Axes, Directions, Numbers, Points
from ..motion.rotations import crossing, dot, length
from .body import Pose, exponential
from .quantity import Quantity


def posture(pose: Pose) -> Quantity:
    """The unknowns themselves, which are zero in the animation."""
    count, width = pose.values.shape
    return Quantity(pose.values, np.eye(width)[None].repeat(count, axis=0))


def bends(pose: Pose) -> Quantity:
    """Of each knee and elbow."""
    return Quantity(pose.limbs.bend, pose.jacobians.limbs.bend)


def point(pose: Pose, joint: int, animated: Points, goal: Points) -> Quantity:
    """From a goal to a point that a joint of the trunk carries."""
    place = pose.trunk.carried(joint, animated)
    return Quantity(place - goal, pose.moves_at(joint, place))


def joint_at(pose: Pose, joint: int, goal: Points) -> Quantity:
    return Quantity(pose.places[:, joint] - goal, pose.moves[:, joint])


def distance(pose: Pose, joint: int, goal: Points) -> Quantity:
    way = pose.places[:, joint] - goal
    return Quantity(length(way), np.einsum("ni,niw->nw", rotations.unit(way), pose.moves[:, joint]))


def orientation(pose: Pose, joint: int, goal: Axes) -> Quantity:
    """The rotation vector from a goal to the joint's turn."""
    turn = rotations.from_matrix(pose.turns[:, joint] @ goal.swapaxes(1, 2))
    miss = rotations.to_rotation_vector(turn)
    return Quantity(miss, rotations.undone(exponential(miss)[1]) @ pose.spins[:, joint])


def centre_of_mass(pose: Pose, masses: Numbers) -> Quantity:
    """Seen from above. `masses` are [frame, joint], and add up to 1."""
    shares, (count, joints, _, width) = masses[:, None], pose.moves.shape
    jacobian = (shares @ pose.moves.reshape(count, joints, -1)).reshape(count, 3, width)
    return Quantity((shares @ pose.places)[:, 0, :2], jacobian[:, :2])


def gaze(pose: Pose, joint: int, goal: Points) -> Quantity:
    """From the direction of a goal to the joint's front."""
    front, way = -pose.turns[:, joint, :, 1], goal - pose.places[:, joint]
    size = np.maximum(length(way), 1e-6)[:, None]
    line = way / size
    across = (np.eye(3) - line[:, :, None] * line[:, None]) / size[..., None]
    jacobian = across @ pose.moves[:, joint] - crossing(front) @ pose.spins[:, joint]
    return Quantity(front - line, jacobian)


def facing(pose: Pose, joint: int, way: Directions) -> Quantity:
    """How far a direction lies to the joint's left. Bending forward does not change that."""
    left = pose.turns[:, joint, :, 0]
    jacobian = np.einsum("ni,niw->nw", rotations.cross(left, way), pose.spins[:, joint])
    return Quantity(dot(left, way), jacobian)
