"""Numbers that depend on the unknowns, and what the objective charges for them."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from ..motion.arrays import Array

#: The weights of neighbouring frames in a value, its change, and the change of that.
VALUE, SPEED, ACCELERATION = 0, 1, 2
STENCILS = ((1.0,), (-1.0, 1.0), (1.0, -2.0, 1.0))
#: The weight that keeps an unknown from changing.
FROZEN = 1e14


class Bound(NamedTuple):
    """A limit on values. It gives way at the force `most`."""

    weight: Array | float
    low: Array | float
    high: Array | float
    most: Array | float


class Quantity:
    """`values` are [frame] or [frame, row].

    The Jacobian has one more axis, of the unknowns. For a single row it may instead name the few
    unknowns that count, each with its slope.
    """

    def __init__(self, values: Array, jacobian: Array | Mapping[int, Array | float]) -> None:
        self.values, self.jacobian = values, jacobian
        #: The objective's curvature between frames 0, 1 and 2 apart, and its downhill slope.
        self.bands, self.force = np.zeros((3, *values.shape)), np.zeros(values.shape)
        self.bounds: list[Bound] = []

    def near(self, order: int, weight: Array | float, wanted: Array | float = 0.0) -> Self:
        """Pay `weight` times the square by which its value, speed or acceleration misses."""
        return self._pay(order, weight, self._now(order) - wanted)

    def within(
        self,
        order: int,
        weight: Array | float,
        low: Array | float,
        high: Array | float,
        most: Array | float = np.inf,
    ) -> Self:
        """The same, but only outside these bounds, and with no more force than `most`."""
        self.bounds += [Bound(weight, low, high, most)] * (order == VALUE)
        excess = beyond(self._now(order), low, high)
        if not excess.any():
            return self
        return self._pay(order, yielding(weight, most, excess) * (excess != 0), excess)

    def smooth(self, weight: Array | float, frames: float) -> Self:
        """Keep it small, and make any change take about so many frames."""
        least = float(np.min(weight))
        self.near(VALUE, weight).near(SPEED, least * frames**2)
        return self.near(ACCELERATION, least * frames**4)

    def _now(self, order: int) -> Array:
        return np.diff(self.values, order, axis=0) if order else self.values

    def _pay(self, order: int, weight: Array | float, miss: Array) -> Self:
        if order == VALUE:
            self.force -= weight * miss
            self.bands[0] += weight
            return self
        stencil, count = STENCILS[order], len(miss)
        for at, factor in enumerate(stencil):
            self.force[at : at + count] -= factor * weight * miss
        for at, other in combinations_with_replacement(range(order + 1), 2):
            self.bands[other - at, at : at + count] += stencil[at] * stencil[other] * weight
        return self


def beyond(values: Array, low: Array | float, high: Array | float) -> Array:
    return np.asarray(values - np.minimum(np.maximum(values, low), high))


def yielding(weight: Array | float, most_force: Array | float, miss: Array) -> Array:
    """The weight with which this miss pulls no harder than that force."""
    return np.asarray(np.minimum(weight, most_force / np.maximum(np.abs(miss), 1e-12)))


def unknown(count: int) -> Quantity:
    """The one unknown of a problem, which is zero so far."""
    return Quantity(np.zeros(count), {0: 1.0})
