"""Vectors, rotations and matrices, many at a time."""

import numpy as np

from .arrays import Array as Array
from .arrays import (
    Axes,
    Directions,
    Matrices,
    Numbers,
    Points,
    Quaternions,
    Radians,
    RotationVectors,
    Vectors,
)

TINY = 1e-12
IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
_SUM = np.ones(3)
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
#: Up to so many numbers, the time goes into NumPy's calls and not into the arithmetic.
FEW = 300
#: A product of more terms wakes BLAS's threads, which then spin for a tenth of a second.
TERMS_AT_ONCE = 1 << 18
#: [part of a, part of b, part of the answer] for the cross product and the product of quaternions.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3))
_CROSSING = _CROSS.swapaxes(1, 2).reshape(3, 9)
_PRODUCT = np.zeros((4, 4, 4))
_PRODUCT[0] = _PRODUCT[:, 0] = np.eye(4)
_PRODUCT[1:, 1:, 0], _PRODUCT[1:, 1:, 1:] = -np.eye(3), _CROSS
_CROSS_OF_PAIRS, _PRODUCT_OF_PAIRS = _CROSS.reshape(9, 3), _PRODUCT.reshape(16, 4)
#: [pair of a quaternion's parts, entry of its matrix], from turning each axis by q v q*.
_SANDWICH = np.einsum("ajm,mbi,b->abij", _PRODUCT[:, 1:], _PRODUCT[..., 1:], _CONJUGATE)
_FROM_MATRIX = (_SANDWICH + _SANDWICH.swapaxes(0, 1)).reshape(16, 9).T / 2
_UNTURNED, _ONES = np.eye(3).ravel(), np.eye(4).ravel()
_TO_MATRIX = _FROM_MATRIX.T - np.outer(_ONES, _UNTURNED)


def times(rows: Array, table: Array) -> Array:
    """As `rows @ table`, on one thread."""
    step = max(TERMS_AT_ONCE // max(table.shape[-2] * table.shape[-1], 1), 1)
    if len(rows) <= step:
        return np.asarray(rows.dot(table) if table.ndim == 2 else rows @ table)
    return np.concatenate([rows[at : at + step] @ table for at in range(0, len(rows), step)], -2)


def _product(a: Array, b: Array, table: Array) -> Array:
    pairs = a[..., :, None] * b[..., None, :]
    return times(pairs.reshape(-1, len(table)), table).reshape(pairs.shape[:-1])


def length(vectors: Vectors) -> Numbers:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def dot(a: Vectors, b: Vectors) -> Numbers:
    a, b = np.asarray(a), np.asarray(b)
    if a.size + b.size <= FEW and a.shape[-1] == 3:
        return np.asarray((a * b).dot(_SUM))
    return np.asarray(np.einsum("...i,...i", a, b))


def cross(a: Vectors, b: Vectors) -> Vectors:
    """As `np.cross`, which takes longer to check its arguments than a few hundred rows take."""
    a, b = np.asarray(a), np.asarray(b)
    if a.size + b.size <= FEW:
        return _product(a, b, _CROSS_OF_PAIRS)
    (ax, ay, az), (bx, by, bz) = ((v[..., 0], v[..., 1], v[..., 2]) for v in (a, b))
    first = ay * bz - az * by
    result = np.empty((*np.shape(first), 3))
    result[..., 0], result[..., 1], result[..., 2] = first, az * bx - ax * bz, ax * by - ay * bx
    return result


def unit(vectors: Vectors) -> Directions:
    """Each vector at length 1; a zero vector stays zero."""
    return np.asarray(vectors / np.maximum(length(vectors), TINY)[..., None])


def angle_between(a: Vectors, b: Vectors) -> Radians:
    return np.asarray(np.arctan2(length(cross(a, b)), dot(a, b)))


def multiply(a: Quaternions, b: Quaternions) -> Quaternions:
    """The rotation b, followed by a."""
    return _product(a, b, _PRODUCT_OF_PAIRS)


def inverse(quaternions: Quaternions) -> Quaternions:
    return np.asarray(quaternions * _CONJUGATE)


def rotate(quaternions: Quaternions, vectors: Vectors) -> Vectors:
    twice = 2 * cross(quaternions[..., 1:], vectors)
    return np.asarray(vectors + quaternions[..., :1] * twice + cross(quaternions[..., 1:], twice))


def from_rotation_vector(vectors: RotationVectors) -> Quaternions:
    """Quaternions that turn about each vector by its length."""
    angle = length(vectors)[..., None]
    return np.concatenate(
        [np.cos(angle / 2), np.sin(angle / 2) / np.maximum(angle, TINY) * vectors], axis=-1
    )


def to_rotation_vector(quaternions: Quaternions) -> RotationVectors:
    """Axis times angle, the short way round."""
    short = np.where(quaternions[..., :1] < 0, -quaternions, quaternions)
    sine = length(short[..., 1:])
    angle = 2 * np.arctan2(sine, short[..., 0])
    return np.asarray(short[..., 1:] * (angle / np.maximum(sine, TINY))[..., None])


def power(quaternions: Quaternions, exponent: Numbers | float) -> Quaternions:
    """That share of each rotation."""
    return from_rotation_vector(to_rotation_vector(quaternions) * np.asarray(exponent)[..., None])


def swing(start: Vectors, end: Vectors) -> Quaternions:
    """The smallest rotation that turns one direction into the other."""
    axis = cross(start, end)
    sine = length(axis)
    angle = np.arctan2(sine, dot(start, end))
    return from_rotation_vector(axis * (angle / np.maximum(sine, TINY))[..., None])


def to_matrix(quaternions: Quaternions) -> Axes:
    own = unit(quaternions)
    pairs = own[..., :, None] * own[..., None, :]
    entries: Array = times(pairs.reshape(-1, 16), _TO_MATRIX) + _UNTURNED
    return entries.reshape(*own.shape[:-1], 3, 3)


def from_matrix(matrices: Axes) -> Quaternions:
    """Quaternions of pure rotations."""
    # Every row is the answer times one of its parts; the longest row is the most precise.
    rows = (times(matrices.reshape(-1, 9), _FROM_MATRIX) + _ONES).reshape(-1, 4, 4)
    longest = rows[np.arange(len(rows)), dot(rows, rows).argmax(axis=1)]
    return unit(longest).reshape(*matrices.shape[:-2], 4)


def same_sign(quaternions: Quaternions) -> Quaternions:
    """A sequence with no sign flip from one row to the next."""
    flips = np.where(dot(quaternions[1:], quaternions[:-1]) < 0, -1.0, 1.0)
    return np.asarray(quaternions * np.concatenate([[1.0], flips]).cumprod()[:, None])


def decompose(
    matrices: Matrices, signs: Vectors | None = None
) -> tuple[Points, Quaternions, Vectors]:
    """Location, quaternion and scale. `signs` says which axes are mirrored."""
    linear = matrices[..., :3, :3]
    scale = length(linear.swapaxes(-1, -2)) * (1.0 if signs is None else signs)
    mirrored = np.linalg.det(linear) * scale.prod(axis=-1) < 0
    scale = np.where(mirrored[..., None], -scale, scale)
    divisor = np.where(np.abs(scale) < TINY, 1.0, scale)
    return matrices[..., :3, 3], from_matrix(linear / divisor[..., None, :]), scale


def compose(location: Points, quaternions: Quaternions, scale: Vectors) -> Matrices:
    rows = np.broadcast_shapes(*(np.shape(part)[:-1] for part in (location, quaternions, scale)))
    matrices = np.zeros((*rows, 4, 4))
    matrices[..., :3, :3] = to_matrix(quaternions) * scale[..., None, :]
    matrices[..., :3, 3] = location
    matrices[..., 3, 3] = 1.0
    return matrices


def transform(matrices: Matrices, points: Points) -> Points:
    return np.asarray((matrices[..., :3, :3] @ points[..., None])[..., 0] + matrices[..., :3, 3])


def blend(start: Quaternions, end: Quaternions, share: Numbers) -> Quaternions:
    """The turn that takes one rotation that share of the short way to another."""
    return power(multiply(end, inverse(start)), share)


def apply(axes: Array, vectors: Array) -> Array:
    """Vectors turned by 3×3 matrices."""
    return np.asarray(np.einsum("...ij,...j->...i", axes, vectors))


def cofactors(axes: Axes) -> tuple[Axes, Numbers]:
    """Of 3×3 matrices, with their determinants."""
    rows = cross(axes[..., [1, 2, 0], :], axes[..., [2, 0, 1], :])
    return rows, dot(rows[..., 0, :], axes[..., 0, :])


def undone(axes: Axes) -> Axes:
    """Inverses of 3×3 matrices. `np.linalg.inv` wakes threads, which then spin for a while."""
    rows, volume = cofactors(axes)
    return np.asarray(rows.swapaxes(-1, -2) / volume[..., None, None])


def crossing(vectors: Array) -> Array:
    """The matrices that take the cross product of each vector with another."""
    return times(vectors.reshape(-1, 3), _CROSSING).reshape(*vectors.shape, 3)


def angle_about(axis: Array, start: Array, end: Array) -> Array:
    """The turn about a direction that brings one vector's side of it to the other's."""
    square: Array = dot(start, end) - dot(start, axis) * dot(end, axis)
    return np.asarray(np.arctan2(dot(cross(start, end), axis), square))


def about(axis: Array, angle: Array) -> Array:
    return from_rotation_vector(unit(axis) * angle[..., None])


def between(start: Array, end: Array, share: Array) -> Array:
    """The point at this share of the straight way."""
    return np.asarray(start + (end - start) * share[..., None])


def eased(share: Array) -> Array:
    """From 0 to 1 as the share is, but level at both ends."""
    share = np.minimum(np.maximum(share, 0), 1)
    return np.asarray(share * share * (3 - 2 * share))
