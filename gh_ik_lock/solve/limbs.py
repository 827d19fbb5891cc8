"""Limbs in closed form: from a root, an end and a swivel to both bones. Indexed [frame, limb]."""

from dataclasses import dataclass, fields

import numpy as np

from ..motion.arrays import Array, Axes, Directions, Numbers, Points, Radians, Rows
from ..motion.rotations import TINY, apply, cross, crossing, dot, length, unit

#: A straight limb's bend has no slope, so it is rounded off to about 8°.
ROUNDING = 0.01
MOST_FOLD = 0.99


@dataclass(frozen=True)
class Limbs:
    """What stays the same during a solve."""

    #: As animated, and where the solve is to put the end.
    roots: Points
    ends: Points
    #: [frame, limb, 2] the upper and the lower bone.
    lengths: Array
    #: A direction in the middle of the limb's range, and its hinge when it points there.
    home: Directions
    home_hinge: Directions
    #: 1 where those turn with the trunk, and 0 where they keep to the world.
    follows: Numbers
    #: [frame, limb, 3] the turns of its three joints; the first two in the axes of `bone_axes`.
    turns: Axes

    def at(self, rows: Rows) -> "Limbs":
        return Limbs(*(getattr(self, each.name)[rows] for each in fields(self)))

    def reach_from(self, roots: Points) -> Numbers:
        return np.asarray(np.maximum(length(self.ends - roots), 1e-6))

    def homes(self, change: Axes) -> tuple[Directions, Directions]:
        """Once the trunk has turned by this."""
        follows = self.follows[..., None] > 0
        home, hinge = (np.where(follows, apply(change, x), x) for x in (self.home, self.home_hinge))
        return home, hinge


def transported(vector: Directions, start: Directions, end: Directions) -> Directions:
    """A vector that is square to `start`, after the smallest turn from there to `end`."""
    share = dot(vector, end) / np.maximum(1 + dot(start, end), TINY)
    return np.asarray(vector - (start + end) * share[..., None])


def swivelled(hinge: Directions, line: Directions, angle: Radians) -> Directions:
    angle = angle[..., None]
    return np.asarray(hinge * np.cos(angle) + cross(line, hinge) * np.sin(angle))


def bend_at(reach: Numbers, lengths: Array) -> tuple[Radians, Numbers]:
    """The bend that gives this distance from root to end, and its slope."""
    area = np.maximum(4 * lengths[..., 0] * lengths[..., 1], TINY)
    fold = (lengths.sum(axis=-1) ** 2 - reach**2) / area
    smooth = np.hypot(fold, ROUNDING)
    rounded = np.minimum((fold + smooth) / 2, MOST_FOLD)
    slope = -2 * reach / area * np.sqrt(rounded / (1 - rounded)) / smooth
    return 2 * np.arcsin(np.sqrt(rounded)), slope * (rounded < MOST_FOLD)


def bone_axes(line: Directions, hinge: Directions, bend: Radians, lengths: Array) -> Axes:
    """[frame, limb, 2] for the upper and the lower bone: the hinge, a third axis, and the bone."""
    upper, lower = lengths[..., 0], lengths[..., 1]
    back = np.arctan2(lower * np.sin(bend), upper + lower * np.cos(bend))
    angles = (bend[..., None] * (0, 1) - back[..., None])[..., None]
    along, aside = line[..., None, :], cross(hinge, line)[..., None, :]
    cosine, sine = np.cos(angles), np.sin(angles)
    axes = np.empty((*angles.shape[:-1], 3, 3))
    axes[..., 0], axes[..., 1] = hinge[..., None, :], along * sine - aside * cosine
    axes[..., 2] = along * cosine + aside * sine
    return axes


class LimbsPose:
    def __init__(self, limbs: Limbs, roots: Points, change: Axes, swivels: Radians) -> None:
        """`change` is how the trunk has turned at each root."""
        self.limbs, self.roots = limbs, roots
        self.reach = limbs.reach_from(roots)
        self.line = (limbs.ends - roots) / self.reach[..., None]
        self.bend, self.bend_per_reach = bend_at(self.reach, limbs.lengths)
        self.home, hinge = limbs.homes(change)
        self.hinge = swivelled(transported(hinge, self.home, self.line), self.line, swivels)
        self.axes = bone_axes(self.line, self.hinge, self.bend, limbs.lengths)
        self.thigh = self.axes[:, :, 0, :, 2] * limbs.lengths[..., :1]

    def fill(self, places: Points, turns: Axes) -> None:
        """Write each limb's three joints, as `Pose` has them."""
        places[:, 0::3] = self.roots
        places[:, 1::3] = self.roots + self.thigh
        places[:, 2::3] = self.limbs.ends
        bones = self.axes @ self.limbs.turns[:, :, :2]
        turns[:, 0::3] = bones[:, :, 0]
        turns[:, 1::3] = bones[:, :, 1]
        turns[:, 2::3] = self.limbs.turns[:, :, 2]


class LimbsJacobians:
    def __init__(self, pose: LimbsPose, moves: Array, spins: Array) -> None:
        """`moves` and `spins` are the Jacobians of its roots, and of the trunk's turn there."""
        self._pose, self._moves, line = pose, moves, pose.line
        self.reach = -(line[:, :, None] @ moves)[:, :, 0]
        self.bend = self.reach * pose.bend_per_reach[..., None]
        # A line that is swung away from home also twists, by this much for each way that it goes.
        drift = cross(pose.home, line) / np.maximum(1 + dot(pose.home, line), 0.01)[..., None]
        swing = line[..., None] * drift[..., None, :] - crossing(line)
        self._per_move = swing / pose.reach[..., None, None]
        carried = (line + cross(line, drift)) * pose.limbs.follows[..., None]
        self._twist = carried[:, :, None] @ spins
        count, width = line.shape[1], spins.shape[-1]
        self._twist[:, :, 0, width - count :] += np.eye(count)

    def fill(self, moves: Array, spins: Array) -> None:
        """Write those of each limb's three joints. Its end stays where it is."""
        pose, hinge = self._pose, self._pose.hinge[..., None]
        upper, lower = pose.limbs.lengths[..., 0], pose.limbs.lengths[..., 1]
        cosine = np.cos(pose.bend)
        square = np.maximum(upper**2 + lower**2 + 2 * upper * lower * cosine, TINY)
        back = lower * (lower + upper * cosine) / square * pose.bend_per_reach
        per_move = self._per_move + hinge * (pose.line * back[..., None])[..., None, :]
        thigh_spins = per_move @ self._moves + pose.line[..., None] * self._twist
        spins[:, 0::3] = thigh_spins
        spins[:, 1::3] = thigh_spins + hinge * self.bend[:, :, None]
        moves[:, 0::3] = self._moves
        moves[:, 1::3] = self._moves - crossing(pose.thigh) @ thigh_spins


def hinge_across(line: Directions, hinge: Directions) -> Directions:
    return unit(hinge - line * dot(hinge, line)[..., None])
