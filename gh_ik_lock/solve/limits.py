"""What a body must keep within. Each is a quantity, for the caller to give its bounds."""

import numpy as np

from ..character import Character, Motion
from ..motion.arrays import Axes, Directions, Radians, Rows
from ..motion.rotations import apply, cross, dot
from .body import Pose
from .quantity import Quantity

#: Where the middle angle nears a right angle, the other two have no slope to follow.
LEAST_COSINE = 0.05


def reach(pose: Pose) -> Quantity:
    """From each limb's root to its end."""
    return Quantity(pose.limbs.reach, pose.jacobians.limbs.reach)


def heights(pose: Pose) -> Quantity:
    """Of the underside of each of the character's balls."""
    joints, offsets, radii = pose.character.all_balls
    places = pose.points(joints, offsets)
    return Quantity(places[..., 2] - radii, pose.moves_at(joints, places)[:, :, 2])


def alignments(pose: Pose, limbs: Rows, joint: int, ways: Directions) -> Quantity:
    """For each of these limbs: how far its upper bone points along a direction of the joint."""
    bones, uppers = pose.limbs.axes[:, :, 0, :, 2][:, limbs], pose.character.uppers[limbs]
    turned = apply(pose.turns[:, joint, None], ways)
    spins = pose.spins[:, uppers] - pose.spins[:, joint, None]
    return Quantity(dot(bones, turned), np.einsum("nli,nliw->nlw", cross(bones, turned), spins))


def parent_axes(character: Character, motion: Motion) -> Axes:
    """[frame, range] as its parent joint carries them. The rig's own parent may lie in between."""
    parents, children, _ = character.all_ranges
    axes = np.reshape([each.parent_axes for each in character.ranges], (-1, 3, 3))
    between = motion.turns[:, parents].swapaxes(2, 3) @ motion.sockets[:, children]
    is_own = np.array([not each.name for each in character.ranges], bool)
    return np.where(is_own[:, None, None], between @ axes, axes)


def joint_angles(pose: Pose, axes: Axes) -> Quantity:
    """Three for each of the character's ranges. `axes` are from `parent_axes`."""
    (parents, children, _), count = pose.character.all_ranges, len(axes)
    above, own = _axes(pose.character, pose.turns, axes)
    angles = angles_between(above, own)
    # The rates of the three angles, from the angular velocity about their three axes.
    first, third = above[..., 0], own[..., 2]
    sine = np.sin(angles[..., 1:2])
    square = np.maximum(1 - sine**2, LEAST_COSINE**2)
    rows = first - sine * third, cross(third, first) * np.sqrt(square), third - sine * first
    spins = pose.spins[:, children] - pose.spins[:, parents]
    jacobian = np.stack(rows, axis=2) / square[..., None] @ spins
    return Quantity(angles.reshape(count, -1), jacobian.reshape(count, -1, spins.shape[-1]))


def angles_in(character: Character, turns: Axes, axes: Axes) -> Radians:
    """The same angles for any turns of the joints, [frame, range, 3]."""
    return angles_between(*_axes(character, turns, axes))


def _axes(character: Character, turns: Axes, axes: Axes) -> tuple[Axes, Axes]:
    parents, children, child_axes = character.all_ranges
    return turns[:, parents] @ axes, turns[:, children] @ child_axes


def angles_between(above: Axes, own: Axes) -> Radians:
    turn = above.swapaxes(2, 3) @ own
    first = np.arctan2(-turn[..., 1, 2], turn[..., 2, 2])
    third = np.arctan2(-turn[..., 0, 1], turn[..., 0, 0])
    return np.stack([first, np.arcsin(turn[..., 0, 2].clip(-1, 1)), third], axis=-1)
