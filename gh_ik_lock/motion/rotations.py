"""Rotations as arrays: quaternions are [..., wxyz], matrices [..., row, column]."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TINY = 1e-12
IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def length(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(axis=-1))


def unit(vectors: Array) -> Array:
    """Each vector at length 1; a zero vector stays zero."""
    return np.asarray(vectors / np.maximum(length(vectors), TINY)[..., None])


def angle_between(a: Array, b: Array) -> Array:
    return np.asarray(np.arctan2(length(np.cross(a, b)), dot(a, b)))


def multiply(a: Array, b: Array) -> Array:
    """The rotation b, followed by a."""
    w = a[..., :1] * b[..., :1] - dot(a[..., 1:], b[..., 1:])[..., None]
    xyz = a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + np.cross(a[..., 1:], b[..., 1:])
    return np.concatenate([w, xyz], axis=-1)


def inverse(quaternions: Array) -> Array:
    return np.asarray(quaternions * [1.0, -1.0, -1.0, -1.0])


def rotate(quaternions: Array, vectors: Array) -> Array:
    twice = 2 * np.cross(quaternions[..., 1:], vectors)
    return np.asarray(
        vectors + quaternions[..., :1] * twice + np.cross(quaternions[..., 1:], twice)
    )


def from_rotation_vector(vectors: Array) -> Array:
    """Quaternions that turn about each vector by its length."""
    half = length(vectors)[..., None] / 2
    return np.concatenate([np.cos(half), np.sin(half) * unit(vectors)], axis=-1)


def to_rotation_vector(quaternions: Array) -> Array:
    """Axis times angle, the short way round."""
    short = np.where(quaternions[..., :1] < 0, -quaternions, quaternions)
    angle = 2 * np.arctan2(length(short[..., 1:]), short[..., 0])
    return np.asarray(unit(short[..., 1:]) * angle[..., None])


def power(quaternions: Array, exponent: Array | float) -> Array:
    """That share of each rotation."""
    return from_rotation_vector(to_rotation_vector(quaternions) * np.asarray(exponent)[..., None])


def swing(start: Array, end: Array) -> Array:
    """The smallest rotation that turns one direction into the other."""
    return from_rotation_vector(unit(np.cross(start, end)) * angle_between(start, end)[..., None])


def to_matrix(quaternions: Array) -> Array:
    return np.swapaxes(rotate(unit(quaternions)[..., None, :], np.eye(3)), -1, -2)


def from_matrix(matrices: Array) -> Array:
    """Quaternions of pure 3×3 rotations."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(matrices, (-2, -1), (0, 1))
    # Every row is the answer times one of its parts; the longest row is the most precise.
    rows = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    rows = np.moveaxis(rows, (0, 1), (-2, -1))
    best = length(rows).argmax(axis=-1)[..., None, None]
    return unit(np.take_along_axis(rows, best, axis=-2)[..., 0, :])


def same_sign(quaternions: Array) -> Array:
    """A sequence with no sign flip from one row to the next."""
    flips = np.where(dot(quaternions[1:], quaternions[:-1]) < 0, -1.0, 1.0)
    return np.asarray(quaternions * np.cumprod(np.r_[1.0, flips])[:, None])


def decompose(matrices: Array, signs: Array | None = None) -> tuple[Array, Array, Array]:
    """Location, quaternion and scale of 4×4 matrices. `signs` says which axes are mirrored."""
    linear = matrices[..., :3, :3]
    scale = np.linalg.norm(linear, axis=-2) * (1.0 if signs is None else signs)
    mirrored = np.linalg.det(linear) * scale.prod(axis=-1) < 0
    scale = np.where(mirrored[..., None], -scale, scale)
    divisor = np.where(np.abs(scale) < TINY, 1.0, scale)
    return matrices[..., :3, 3], from_matrix(linear / divisor[..., None, :]), scale


def compose(location: Array, quaternions: Array, scale: Array) -> Array:
    matrices = np.zeros((*quaternions.shape[:-1], 4, 4))
    matrices[..., :3, :3] = to_matrix(quaternions) * scale[..., None, :]
    matrices[..., :3, 3] = location
    matrices[..., 3, 3] = 1.0
    return matrices


def transform(matrices: Array, points: Array) -> Array:
    """Points moved by 4×4 matrices."""
    return np.asarray((matrices[..., :3, :3] @ points[..., None])[..., 0] + matrices[..., :3, 3])
