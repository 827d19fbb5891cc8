"""Rotations as arrays: quaternions are [..., wxyz], matrices [..., row, column]."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TINY = 1e-12
IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i", a, b))


def cross(a: Array, b: Array) -> Array:
    """As `np.cross`, which takes longer to check its arguments than a few hundred rows take."""
    (ax, ay, az), (bx, by, bz) = (
        (v[..., 0], v[..., 1], v[..., 2]) for v in map(np.asarray, (a, b))
    )
    first = ay * bz - az * by
    result = np.empty((*np.shape(first), 3))
    result[..., 0], result[..., 1], result[..., 2] = first, az * bx - ax * bz, ax * by - ay * bx
    return result


def unit(vectors: Array) -> Array:
    """Each vector at length 1; a zero vector stays zero."""
    return np.asarray(vectors / np.maximum(length(vectors), TINY)[..., None])


def angle_between(a: Array, b: Array) -> Array:
    return np.asarray(np.arctan2(length(cross(a, b)), dot(a, b)))


def multiply(a: Array, b: Array) -> Array:
    """The rotation b, followed by a."""
    w = a[..., :1] * b[..., :1] - dot(a[..., 1:], b[..., 1:])[..., None]
    xyz = a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + cross(a[..., 1:], b[..., 1:])
    return np.concatenate([w, xyz], axis=-1)


def inverse(quaternions: Array) -> Array:
    return np.asarray(quaternions * [1.0, -1.0, -1.0, -1.0])


def rotate(quaternions: Array, vectors: Array) -> Array:
    twice = 2 * cross(quaternions[..., 1:], vectors)
    return np.asarray(vectors + quaternions[..., :1] * twice + cross(quaternions[..., 1:], twice))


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
    return from_rotation_vector(unit(cross(start, end)) * angle_between(start, end)[..., None])


def to_matrix(quaternions: Array) -> Array:
    scaled = unit(quaternions) * np.sqrt(2)
    w, x, y, z = (scaled[..., part] for part in range(4))
    matrices = np.empty((*quaternions.shape[:-1], 3, 3))
    matrices[..., 0, 0], matrices[..., 0, 1] = 1 - y * y - z * z, x * y - w * z
    matrices[..., 0, 2], matrices[..., 1, 0] = x * z + w * y, x * y + w * z
    matrices[..., 1, 1], matrices[..., 1, 2] = 1 - x * x - z * z, y * z - w * x
    matrices[..., 2, 0], matrices[..., 2, 1] = x * z - w * y, y * z + w * x
    matrices[..., 2, 2] = 1 - x * x - y * y
    return matrices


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
    rows = np.broadcast_shapes(*(np.shape(part)[:-1] for part in (location, quaternions, scale)))
    matrices = np.zeros((*rows, 4, 4))
    matrices[..., :3, :3] = to_matrix(quaternions) * scale[..., None, :]
    matrices[..., :3, 3] = location
    matrices[..., 3, 3] = 1.0
    return matrices


def transform(matrices: Array, points: Array) -> Array:
    """Points moved by 4×4 matrices."""
    return np.asarray((matrices[..., :3, :3] @ points[..., None])[..., 0] + matrices[..., :3, 3])


def blend(start: Array, end: Array, share: Array) -> Array:
    """The turn that takes one rotation that share of the short way to another."""
    return power(multiply(end, inverse(start)), share)
