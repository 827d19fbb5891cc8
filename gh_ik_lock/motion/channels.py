"""The values that Blender keys for a rotation, and how to keep them free of flips."""

from dataclasses import dataclass

import numpy as np

from . import rotations
from .arrays import ChannelValues, Mask, Numbers, Quaternions, Radians

WIDTHS = {
    "location": 3,
    "rotation_quaternion": 4,
    "rotation_euler": 3,
    "rotation_axis_angle": 4,
    "scale": 3,
}
DEFAULTS = {
    "location": (0.0, 0.0, 0.0),
    "rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "rotation_euler": (0.0, 0.0, 0.0),
    "rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    "scale": (1.0, 1.0, 1.0),
}
TURN = 2 * np.pi
#: Radians below which two rotations differ by rounding alone.
SAME_ROTATION = 2e-6


@dataclass(frozen=True)
class Rewinding:
    """values × factor + offset: other numbers for the same rotations."""

    factor: ChannelValues
    offset: ChannelValues

    @classmethod
    def none(cls, width: int) -> "Rewinding":
        return cls(np.ones(width), np.zeros(width))

    def __call__(self, values: ChannelValues) -> ChannelValues:
        return np.asarray(values * self.factor + self.offset)


def rotation_property(mode: str) -> str:
    named = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return named.get(mode, "rotation_euler")


def to_quaternions(values: ChannelValues, mode: str) -> Quaternions:
    if mode == "QUATERNION":
        blank = rotations.length(values)[..., None] < rotations.TINY
        return np.where(blank, rotations.IDENTITY, rotations.unit(values))
    if mode == "AXIS_ANGLE":
        return rotations.from_rotation_vector(rotations.unit(values[..., 1:]) * values[..., :1])
    result = rotations.IDENTITY
    for axis in _axes(mode):
        result = rotations.multiply(_about(axis, values[..., axis]), result)
    return result


def angles_apart(quaternions: Quaternions, values: ChannelValues, mode: str) -> Radians:
    between = rotations.multiply(rotations.inverse(to_quaternions(values, mode)), quaternions)
    return rotations.length(rotations.to_rotation_vector(between))


def follow(quaternions: Quaternions, mode: str, source: ChannelValues) -> ChannelValues:
    """Values for consecutive rotations that start at the source's and never flip."""
    unchanged = angles_apart(quaternions, source, mode) < SAME_ROTATION / 5
    values = np.where(unchanged[:, None], source, _any_values(quaternions, mode, source))
    values = np.concatenate([source[:1], values])
    factor, offset, winding = _twin(mode)
    twins = values * factor + offset
    to_twin = _distance(twins[1:], values[:-1], winding) < _distance(
        values[1:], values[:-1], winding
    )
    values = np.where(np.r_[0, np.cumsum(to_twin) % 2][:, None], twins, values)
    values[:, winding] = np.unwrap(values[:, winding], axis=0)
    return values[1:]


def rewinding(source: ChannelValues, reached: ChannelValues, mode: str) -> Rewinding:
    """The rewinding that brings one row of values closest to another."""
    factor, offset, winding = _twin(mode)
    if _distance(source * factor + offset, reached, winding) >= _distance(source, reached, winding):
        factor, offset = np.ones_like(factor), np.zeros_like(offset)
    turns = np.round((reached - source * factor - offset) / TURN) * winding
    return Rewinding(factor, offset + turns * TURN)


def _twin(mode: str) -> tuple[ChannelValues, ChannelValues, Mask]:
    """Factor and offset that give a rotation's other values, and which values are angles."""
    if mode in ("QUATERNION", "AXIS_ANGLE"):
        return -np.ones(4), np.zeros(4), np.array([mode == "AXIS_ANGLE", False, False, False])
    factor = np.ones(3)
    factor[_axes(mode)[1]] = -1
    return factor, np.full(3, np.pi), np.ones(3, bool)


def _distance(a: ChannelValues, b: ChannelValues, winding: Mask) -> Numbers:
    gap = a - b
    return rotations.length(np.where(winding, (gap + np.pi) % TURN - np.pi, gap))


def _any_values(quaternions: Quaternions, mode: str, source: ChannelValues) -> ChannelValues:
    if mode == "QUATERNION":
        # Between sparse keys a quaternion is shorter than 1; matching that avoids a kink.
        size = rotations.length(source)[:, None]
        return np.asarray(quaternions * np.where(size < 1e-3, 1.0, size))
    if mode == "AXIS_ANGLE":
        vectors = rotations.to_rotation_vector(quaternions)
        angles = rotations.length(vectors)[:, None]
        axes = np.where(angles < 1e-7, source[:, 1:], rotations.unit(vectors))
        return np.concatenate([angles, axes], axis=1)
    return _eulers(quaternions, mode, source)


def _axes(order: str) -> list[int]:
    return ["XYZ".index(letter) for letter in order]


def _about(axis: int, angles: Radians) -> Quaternions:
    return rotations.from_rotation_vector(np.eye(3)[axis] * angles[..., None])


def _eulers(quaternions: Quaternions, order: str, source: ChannelValues) -> ChannelValues:
    i, j, k = _axes(order)
    sign = 1.0 if (j - i) % 3 == 1 else -1.0
    matrix = rotations.to_matrix(quaternions)
    gimbal_lock = np.hypot(matrix[:, k, j], matrix[:, k, k]) < 1e-5
    angles = np.empty_like(source)
    first = np.arctan2(sign * matrix[:, k, j], matrix[:, k, k])
    angles[:, i] = np.where(gimbal_lock, source[:, i], first)
    # The other two come from what is left, so the result is exact whatever the first is.
    rest = rotations.to_matrix(rotations.multiply(quaternions, _about(i, -angles[:, i])))
    angles[:, j] = np.arctan2(-sign * rest[:, k, i], rest[:, k, k])
    angles[:, k] = np.arctan2(-sign * rest[:, i, j], rest[:, j, j])
    return angles
