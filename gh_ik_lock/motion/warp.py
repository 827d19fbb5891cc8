"""A change of timing: where each frame goes."""

from dataclasses import dataclass

import numpy as np

from . import keys as key_tables
from .arrays import Frames, Keys, Mask, PerFrame

#: In frames.
NEAR = 0.005


@dataclass(frozen=True)
class Warp:
    """Each of the `old` frames goes to one of the `new`, and those between go evenly."""

    old: tuple[float, ...]
    new: tuple[float, ...]
    #: How much longer a frame gets before the first of them, and after the last.
    scale: float = 1.0

    @classmethod
    def even(cls, scale: float, offset: float) -> "Warp":
        return cls((0.0,), (offset,), scale)

    def __call__(self, frame: float) -> float:
        return float(self.of(np.array([frame]))[0])

    def of(self, frames: Frames) -> Frames:
        beyond = frames - np.clip(frames, self.old[0], self.old[-1], dtype=float)
        return np.asarray(np.interp(frames, self.old, self.new) + self.scale * beyond)

    @property
    def _scales(self) -> PerFrame:
        return np.array([self.scale, *np.diff(self.new) / np.diff(self.old), self.scale])

    def scale_at(self, frames: Frames) -> PerFrame:
        return np.asarray(self._scales[np.searchsorted(self.old, frames)])

    def bends(self, start: float, end: float) -> Frames:
        """The frames between these two on which the speed changes."""
        old = np.array(self.old)
        is_inside = (start + NEAR < old) & (old < end - NEAR)
        return np.asarray(old[is_inside & ~np.isclose(np.diff(self._scales), 0)])

    def leaves(self, start: float, end: float) -> bool:
        """Whether all of these frames stay."""
        frames = np.r_[start, self.bends(start, end), end]
        return bool((self.of(frames) == frames).all())

    def within(self, scale: float, offset: float) -> "Warp":
        """For an action whose frame f plays on offset + scale × f."""
        old, new = (tuple((x - offset) / scale for x in each) for each in (self.old, self.new))
        return Warp(old, new, self.scale)

    def keys(self, keys: Keys) -> Keys:
        """Each handle goes with the stretch on its own side."""
        old, result = key_tables.times(keys).astype(float), keys.copy()
        new = self.of(old)
        if (np.diff(new) < 0.99 * key_tables.JUMP).any():
            # The two keys of a jump are as near as keys can be.
            is_beside = np.abs(old - old.round()) < 2 * key_tables.JUMP
            new = np.where(is_beside, self.of(old.round()) + old - old.round(), new)
        result["co"][:, 0] = new
        for handle, side in (("handle_left", -NEAR), ("handle_right", NEAR)):
            result[handle][:, 0] = new + (keys[handle][:, 0] - old) * self.scale_at(old + side)
        result["period"] *= self.scale_at(old + NEAR)
        return result


def is_in_motion(keys: Keys, frames: Frames) -> Mask:
    """For frames within the keys: whether each lies between two, where the curve changes."""
    after = np.searchsorted(key_tables.times(keys), frames)
    left, right = keys[after - 1], keys[after]
    heights = np.array([right["co"], left["handle_right"], right["handle_left"]])[..., 1]
    differs = heights != left["co"][:, 1]
    changes = differs[0] | (differs.any(axis=0) & (left["interpolation"] == key_tables.BEZIER))
    is_apart = np.minimum(frames - left["co"][:, 0], right["co"][:, 0] - frames) > key_tables.JUMP
    return np.asarray(changes & is_apart & (left["interpolation"] != key_tables.CONSTANT))


def bent_apart(wanted: Keys, found: Keys) -> Mask:
    """The keys with a handle that shapes the curve, and is not where it is wanted."""
    is_curved = wanted["interpolation"] == key_tables.BEZIER
    shapes = {
        "handle_left": np.r_[False, is_curved[:-1]],
        "handle_right": np.r_[is_curved[:-1], False],
    }
    apart = np.zeros(len(wanted), bool)
    for handle, matters in shapes.items():
        apart |= matters & ~np.isclose(wanted[handle], found[handle], 1e-6, 1e-6).all(axis=1)
    return apart
