"""Rotations under an unevenly scaled parent, where a bone's world matrix is sheared."""

import numpy as np

from . import rotations
from .arrays import Axes, Matrices, WorldMatrices

EVEN_ENOUGH = 1e-4


def is_uneven(matrices: Matrices) -> bool:
    linear = matrices[..., :3, :3]
    # Axes that are this near to square and of one length need no closer look.
    products = linear.swapaxes(-1, -2) @ linear
    square = products[..., :1, :1]
    if (np.abs(products - square * np.eye(3)) <= EVEN_ENOUGH / 4 * square).all():
        return False
    stretches = np.linalg.svd(linear, compute_uv=False)
    return bool((np.ptp(stretches, axis=-1) > EVEN_ENOUGH * stretches[..., 0]).any())


def squared(linear: Axes) -> Axes:
    """The rotation that Copy Rotation reads from a sheared matrix: Y as it is, X and Z shared."""
    y = rotations.unit(linear[..., 1])
    x, z = (
        rotations.unit(linear[..., i] - y * rotations.dot(linear[..., i], y)[..., None])
        for i in (0, 2)
    )
    between = rotations.unit(x + z)
    across = np.cross(y, between)
    return np.stack([(between + across) / np.sqrt(2), y, (between - across) / np.sqrt(2)], axis=-1)


def unsheared(space: WorldMatrices, world: WorldMatrices) -> WorldMatrices:
    """A matrix without scale or shear that has the rotation of `world`, seen from `space`."""
    to_space = np.linalg.pinv(space[..., :3, :3])
    wanted = rotations.to_matrix(rotations.decompose(np.linalg.pinv(space) @ world)[1])
    sign = np.sign(np.linalg.det(space[..., :3, :3]))[..., None, None]
    axes = squared(sign * space[..., :3, :3] @ wanted)
    # Y is right already. The roll about it has no closed form.
    for _ in range(80):
        seen = squared(sign * to_space @ axes)[..., 0]
        roll = np.arctan2(rotations.dot(seen, wanted[..., 2]), rotations.dot(seen, wanted[..., 0]))
        axes = axes @ rotations.to_matrix(
            rotations.from_rotation_vector(roll[..., None] * [0, 0.4, 0])
        )
    result = np.array(world)
    result[..., :3, :3] = sign * axes
    return result


def is_rigid(matrices: Matrices) -> bool:
    """Whether they only turn and scale evenly: no shear, no mirror and no flat axis."""
    linear = matrices[..., :3, :3]
    products = linear.swapaxes(-1, -2) @ linear
    size = products[..., :1, :1]
    even = np.abs(products - size * np.eye(3)) <= EVEN_ENOUGH / 5 * size
    handed = rotations.dot(rotations.cross(linear[..., 0], linear[..., 1]), linear[..., 2]) > 0
    return bool(even.all() and handed.all())
