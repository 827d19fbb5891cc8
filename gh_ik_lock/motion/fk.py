"""Forward kinematics over all frames at once: from a bone's channels to its matrix, and back."""

from collections.abc import Mapping, Sequence

import numpy as np

from . import channels, rotations
from .rotations import Array


def basis(values: Mapping[str, Array], mode: str) -> Array:
    """The matrices that location, rotation and scale channels make."""
    turn = channels.to_quaternions(values[channels.rotation_property(mode)], mode)
    return rotations.compose(values["location"], turn, values["scale"])


def posed(parent: Array | None, offset: Array, local: Array) -> Array:
    """A bone that inherits everything. `offset` is its rest matrix within its parent."""
    return np.asarray(offset @ local if parent is None else parent @ offset @ local)


def unposed(parent: Array | None, offset: Array, pose: Array) -> Array:
    """The local matrices for which `posed` gives this pose."""
    return np.asarray(inverted(offset if parent is None else parent @ offset) @ pose)


def inverted(matrices: Array) -> Array:
    """Inverses; a bone scaled to nothing, which has none, gives the identity."""
    flat = np.abs(np.linalg.det(matrices)) < 1e-24
    return np.linalg.inv(np.where(flat[..., None, None], np.eye(4), matrices))


def turned(matrices: Array, turn: Array) -> Array:
    """Each matrix turned about its own origin."""
    result = matrices.copy()
    result[..., :3, :3] = rotations.to_matrix(turn) @ matrices[..., :3, :3]
    return result


def shifted(matrices: Array, point: Sequence[float]) -> Array:
    """Each matrix with its origin moved to this point of its own space."""
    result = matrices.copy()
    result[..., :3, 3] = rotations.transform(matrices, np.array(point))
    return result
