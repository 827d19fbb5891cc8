"""Least squares over a whole clip. A frame is tied to its neighbours alone, so time is linear."""

from collections.abc import Mapping
from itertools import combinations_with_replacement, product

import numpy as np

from ..motion.rotations import Array

#: The weights of neighbouring frames in a value, its change, and the change of that.
VALUE, SPEED, ACCELERATION = 0, 1, 2
STENCILS = ((1.0,), (-1.0, 1.0), (1.0, -2.0, 1.0))
#: Unknowns to solve at once: fewer waste time in Python, and more in arithmetic.
BLOCK = 20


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
    count, frames = len(quantities[0].values), max(2, BLOCK // width)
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
    """Eliminate one block of frames after the other, then go back."""
    width, size = len(pull), len(pull) * frames
    blocks = pull.shape[1] // frames
    # A block's rows: its ties to itself, to the next block, and last the right-hand side.
    rows = np.zeros((blocks, size, 2 * size + 1))
    rows[:, :, -1] = pull.T.reshape(blocks, size)
    for frame, apart in product(range(frames), range(3)):
        own, other = (slice(at * width, (at + 1) * width) for at in (frame, frame + apart))
        ties = bands[apart, :, :, frame::frames].transpose(2, 0, 1)
        rows[:, own, other] = ties
        if apart and frame + apart < frames:
            rows[:, other, own] = ties.swapaxes(1, 2)
    passed_on = np.zeros((size, size + 1))
    for block in rows:
        block[:, -1] -= passed_on[:, -1]
        solved = np.linalg.solve(block[:, :size] - passed_on[:, :size], block[:, size:])
        passed_on = block[:, size:-1].T @ solved
        block[:, size:] = solved
    result = np.zeros((blocks + 1, size))
    for at in reversed(range(blocks)):
        result[at] = rows[at, :, -1] - rows[at, :, size:-1] @ result[at + 1]
    return result[:-1].reshape(-1, width).T
