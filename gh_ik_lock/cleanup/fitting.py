"""Least squares over a whole clip. A frame is tied to its neighbours alone, so time is linear."""

from collections.abc import Mapping
from itertools import combinations_with_replacement, product

import numpy as np

from ..motion.rotations import Array

#: The weights of neighbouring frames in a value, its change, and the change of that.
VALUE, SPEED, ACCELERATION = 0, 1, 2
STENCILS = ((1.0,), (-1.0, 1.0), (1.0, -2.0, 1.0))
#: Frames in a block: as many as the longest stencil reaches.
BLOCK = 2


class Quantity:
    """A number on each frame, how it changes with the unknowns, and what is wanted of it."""

    def __init__(self, values: Array, slopes: Mapping[int, Array | float]) -> None:
        self.values = values
        self.slopes = {key: np.broadcast_to(each, len(values)) for key, each in slopes.items()}
        self.bands, self.pull = np.zeros((3, len(values))), np.zeros(len(values))

    def near(self, order: int, weight: Array | float, wanted: Array | float = 0.0) -> "Quantity":
        """Pay `weight` times the square by which its value, speed or acceleration misses."""
        return self._pay(order, weight, np.diff(self.values, order) - wanted)

    def within(
        self, order: int, weight: Array | float, low: Array | float, high: Array | float
    ) -> "Quantity":
        """The same, but only where it is now outside these bounds."""
        now = np.diff(self.values, order)
        excess = now - np.clip(now, low, high)
        return self._pay(order, weight * (excess != 0), excess) if excess.any() else self

    def smooth(self, weight: Array | float, frames: float) -> "Quantity":
        """Keep it small, and make any change take about so many frames."""
        least = float(np.min(weight))
        self.near(VALUE, weight).near(SPEED, least * frames**2)
        return self.near(ACCELERATION, least * frames**4)

    def _pay(self, order: int, weight: Array | float, miss: Array) -> "Quantity":
        stencil, count = STENCILS[order], len(miss)
        for at, factor in enumerate(stencil):
            self.pull[at : at + count] -= factor * weight * miss
        for at, other in combinations_with_replacement(range(order + 1), 2):
            self.bands[other - at, at : at + count] += stencil[at] * stencil[other] * weight
        return self


def best_step(quantities: list[Quantity], width: int) -> Array:
    """The change of the unknowns that costs least, indexed [unknown, frame]."""
    count, frames = len(quantities[0].values), BLOCK
    padded = -(-count // frames) * frames
    bands, pull = np.zeros((3, width, width, padded)), np.zeros((width, padded))
    bands[0, range(width), range(width), count:] = 1.0
    for each in quantities:
        for column, slope in each.slopes.items():
            pull[column, :count] += each.pull * slope
        for apart in (lag for lag in range(3) if each.bands[lag].any()):
            rows = count - apart
            for (row, first), (column, second) in product(each.slopes.items(), repeat=2):
                tie = each.bands[apart, :rows] * first[:rows] * second[apart:]
                bands[apart, row, column, :rows] += tie
    return _solve(bands, pull, frames)[:, :count]


def fitted(quantity: Quantity) -> Array:
    """For a quantity of one unknown, which is zero so far."""
    return np.asarray(best_step([quantity], 1)[0])


def unknown(count: int) -> Quantity:
    return Quantity(np.zeros(count), {0: 1.0})


def _solve(bands: Array, pull: Array, frames: int) -> Array:
    """Group the frames into blocks, of which each is tied only to the next."""
    width, size = len(pull), len(pull) * frames
    blocks = pull.shape[1] // frames
    ties = np.zeros((blocks, size, 2 * size))
    for frame, apart in product(range(frames), range(3)):
        own, other = (slice(at * width, (at + 1) * width) for at in (frame, frame + apart))
        ties[:, own, other] = bands[apart, :, :, frame::frames].transpose(2, 0, 1)
        if apart and frame + apart < frames:
            ties[:, other, own] = ties[:, own, other].swapaxes(1, 2)
    result = _halved(ties[..., :size], ties[..., size:], pull.T.reshape(blocks, size, 1))
    return result.reshape(-1, width).T


def _halved(own: Array, onward: Array, pull: Array) -> Array:
    """Eliminate every other block, solve the rest the same way, and fill those in again."""
    if len(own) == 1:
        return np.asarray(np.linalg.solve(own, pull))
    size, odd, inner = own.shape[1], len(own) // 2, (len(own) - 1) // 2
    before, after = onward[: 2 * odd : 2], onward[1::2]
    ties = np.concatenate([before.swapaxes(1, 2), pull[1::2], after], axis=2)
    solved = np.linalg.solve(own[1::2], ties)
    back, forth = before @ solved, after[:inner].swapaxes(1, 2) @ solved[:inner, :, size:]
    own, pull, onward = own[::2].copy(), pull[::2].copy(), np.zeros_like(own[::2])
    own[:odd] -= back[..., :size]
    own[1:] -= forth[..., 1:]
    pull[:odd] -= back[..., size : size + 1]
    pull[1:] -= forth[..., :1]
    onward[:odd] = -back[..., size + 1 :]
    even = _halved(own, onward, pull)
    result = np.empty((len(even) + odd, size, 1))
    result[::2], result[1::2] = even, solved[..., size : size + 1] - solved[..., :size] @ even[:odd]
    result[1 : 2 * inner : 2] -= solved[:inner, :, size + 1 :] @ even[1:]
    return result
