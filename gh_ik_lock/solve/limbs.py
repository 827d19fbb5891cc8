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
    return np.asarray(
        hinge * np.cos(angle)[..., None] + cross(line, hinge) * np.sin(angle)[..., None]
    )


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
    angles = np.stack([-back, bend - back], axis=-1)[..., None]
    along, aside = line[..., None, :], cross(hinge, line)[..., None, :]
    cosine, sine = np.cos(angles), np.sin(angles)
    axes = np.empty((*angles.shape[:-1], 3, 3))
    axes[..., 0], axes[..., 1] = hinge[..., None, :], along * sine - aside * cosine
    axes[..., 2] = along * cosine + aside * sine
    return axes


class LimbsPose:
    def __init__(
        self,
        limbs: Limbs,
        roots: Points,
        moves: Array,
        change: Axes,
        spins: Array,
        swivels: Radians,
    ) -> None:
        """`change` is how the trunk has turned there. `moves` and `spins` are their Jacobians."""
        self.limbs, self.roots, self._moves = limbs, roots, moves
        self.reach = np.maximum(length(limbs.ends - roots), 1e-6)
        self.line = line = (limbs.ends - roots) / self.reach[..., None]
        self.reach_jacobian = -np.einsum("nli,nliw->nlw", line, moves)
        self.bend, self._per_reach = bend_at(self.reach, limbs.lengths)
        self.bend_jacobian = self.reach_jacobian * self._per_reach[..., None]

        home, hinge = limbs.homes(change)
        self.hinge = swivelled(transported(hinge, home, line), line, swivels)
        self.axes = bone_axes(line, self.hinge, self.bend, limbs.lengths)
        # A line that is swung away from home also twists, by this much for each way that it goes.
        drift = cross(home, line) / np.maximum(1 + dot(home, line), 0.01)[..., None]
        self._per_move = (line[..., None] * drift[..., None, :] - crossing(line)) / self.reach[
            ..., None, None
        ]
        carried = (line + cross(line, drift)) * limbs.follows[..., None]
        self._twist = np.einsum("nli,nliw->nlw", carried, spins)
        count = swivels.shape[1]
        self._twist[..., self._twist.shape[2] - count :] += np.eye(count)

    def fill(self, places: Points, turns: Axes, moves: Array, spins: Array) -> None:
        """Write each limb's three joints, as `Pose` has them."""
        limbs, hinge = self.limbs, self.hinge[..., None]
        upper, lower = limbs.lengths[..., 0], limbs.lengths[..., 1]
        thigh, cosine = self.axes[:, :, 0, :, 2] * upper[..., None], np.cos(self.bend)
        places[:, 0::3], places[:, 1::3], places[:, 2::3] = (
            self.roots,
            self.roots + thigh,
            limbs.ends,
        )
        bones = self.axes @ limbs.turns[:, :, :2]
        turns[:, 0::3], turns[:, 1::3], turns[:, 2::3] = (
            bones[:, :, 0],
            bones[:, :, 1],
            limbs.turns[:, :, 2],
        )

        square = np.maximum(upper**2 + lower**2 + 2 * upper * lower * cosine, TINY)
        back = lower * (lower + upper * cosine) / square * self._per_reach
        per_move = self._per_move + hinge * (self.line * back[..., None])[..., None, :]
        spins[:, 0::3] = per_move @ self._moves + self.line[..., None] * self._twist[:, :, None]
        spins[:, 1::3] = spins[:, 0::3] + hinge * self.bend_jacobian[:, :, None]
        moves[:, 0::3], moves[:, 1::3] = self._moves, self._moves - crossing(thigh) @ spins[:, 0::3]


def hinge_across(line: Directions, hinge: Directions) -> Directions:
    return unit(hinge - line * dot(hinge, line)[..., None])
