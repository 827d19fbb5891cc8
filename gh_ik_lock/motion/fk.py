"""Forward kinematics over all frames at once: from a bone's channels to its matrix, and back."""

from collections.abc import Mapping, Sequence

import numpy as np

from . import channels, rotations
from .arrays import ChannelValues, LocalMatrices, Matrices, Quaternions


def basis(values: Mapping[str, ChannelValues], mode: str) -> LocalMatrices:
    """The matrices that location, rotation and scale channels make."""
    turn = channels.to_quaternions(values[channels.rotation_property(mode)], mode)
    return rotations.compose(values["location"], turn, values["scale"])


def posed(parent: Matrices | None, offset: Matrices, local: LocalMatrices) -> Matrices:
    """A bone that inherits everything. `offset` is its rest matrix within its parent."""
    return np.asarray(offset @ local if parent is None else parent @ offset @ local)


def unposed(parent: Matrices | None, offset: Matrices, pose: Matrices) -> LocalMatrices:
    """The local matrices for which `posed` gives this pose."""
    return np.asarray(inverted(offset if parent is None else parent @ offset) @ pose)


def inverted(matrices: Matrices) -> Matrices:
    """Inverses; a bone scaled to nothing, which has none, gives the identity."""
    rows, volume = rotations.cofactors(np.asarray(matrices[..., :3, :3], float))
    is_flat = np.abs(volume) < 1e-24
    result = np.zeros(matrices.shape)
    result[..., :3, :3] = rows.swapaxes(-1, -2) / (volume + is_flat)[..., None, None]
    result[..., :3, 3] = -rotations.apply(result[..., :3, :3], matrices[..., :3, 3])
    result[..., 3, 3] = 1
    if is_flat.any():
        result[is_flat] = np.eye(4)
    return result


def turned(matrices: Matrices, turn: Quaternions) -> Matrices:
    """Each matrix turned about its own origin."""
    result = matrices.copy()
    result[..., :3, :3] = rotations.to_matrix(turn) @ matrices[..., :3, :3]
    return result


def shifted(matrices: Matrices, point: Sequence[float]) -> Matrices:
    """Each matrix with its origin moved to this point of its own space."""
    result = matrices.copy()
    result[..., :3, 3] = rotations.transform(matrices, np.array(point))
    return result
