"""One step where nothing ties the frames. It heeds the limits that it runs into, and leaves."""

from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array, Mask
from .equations import factored, stacked
from .quantity import Quantity, beyond, yielding

#: How often a step is taken again with other limits in force, and how finely it is then shortened.
MOST_PASSES, HALVINGS = 8, 16
LEAST_CURVATURE = 0.1
#: For more frames than this, eliminating all at once is faster than LAPACK on each.
FEW_FRAMES = 48


class _Model(NamedTuple):
    """The objective as the Jacobians foresee it. Its limits are [frame, limit's row]."""

    #: Of the tasks alone.
    curvature: Array
    pull: Array
    slopes: Array
    values: Array
    weights: Array
    low: Array
    high: Array
    most: Array

    def at(self, rows: Mask) -> "_Model":
        return _Model(*(each[rows] for each in self))

    def forces(self, change: Array) -> Array:
        force = self.weights * beyond(self.values + change, self.low, self.high)
        return np.asarray(np.minimum(np.maximum(force, -self.most), self.most))

    def change(self, steps: Array) -> Array:
        return np.asarray((self.slopes @ steps)[..., 0])

    def stages(self, forces: Array) -> Array:
        """Signed: 0 for a limit that is idle, 1 where it holds, and 2 where it gives way."""
        gives = np.abs(forces) >= self.most
        return np.where((self.low == self.high) & ~gives, 1, np.sign(forces) * (1 + gives))

    def step(self, stages: Array) -> Array:
        """The best, if the limits stay in these stages."""
        weights = self.weights * (np.abs(stages) == 1)
        forces = weights * (self.values - np.where(stages > 0, self.high, self.low))
        forces += np.where(np.abs(stages) == 2, self.most, 0) * np.sign(stages)
        return _downhill(
            self.curvature + self.slopes.swapaxes(1, 2) @ (self.slopes * weights[..., None]),
            self.pull - (forces[:, None] @ self.slopes).swapaxes(1, 2),
        )

    def least_between(self, start: Array, end: Array) -> Array:
        way = end - start
        first, rate = self.change(start), self.change(way)
        slope = (way * (self.curvature @ start - self.pull)).sum(axis=(1, 2))
        bend = (way * (self.curvature @ way)).sum(axis=(1, 2))
        share = np.ones(len(way))
        for halving in range(1, HALVINGS + 1):
            less = share - 0.5**halving
            of_limits = (self.forces(first + rate * less[:, None]) * rate).sum(axis=1)
            share = np.where(slope + bend * less + of_limits > 0, less, share)
        return np.asarray(start + way * share[:, None, None])


def best_steps(
    quantities: list[Quantity], width: int, curvature: Array | float, forces: Array | None
) -> tuple[Array, Array]:
    """The steps, and the force of each limit after them, [frame, limit's row].

    `forces` are those after the step before, which tell the limits that are likely in force.
    """
    jacobian, bands, force = stacked(quantities, width, slice(None))
    numbers, (values, weights, low, high, most) = _bounds(quantities)
    # What the limits have added so far comes out, as each pass puts it back.
    excess, is_on = beyond(values, low, high), np.eye(force.shape[1])[numbers]
    paid = yielding(weights, most, excess) * (excess != 0)
    task_weights = bands[0, :, None] - paid[:, None] @ is_on
    task_forces = force[:, None] + (paid * excess)[:, None] @ is_on
    own = jacobian.swapaxes(1, 2) @ (jacobian * task_weights.swapaxes(1, 2)) + curvature
    pull = (task_forces @ jacobian).swapaxes(1, 2)
    whole = model = _Model(own, pull, jacobian[:, numbers], values, weights, low, high, most)

    steps, rows = np.zeros(pull.shape), np.arange(len(pull))
    stages = model.stages(model.forces(0 * values) if forces is None else forces)
    for _ in range(MOST_PASSES):
        step = model.step(stages)
        is_wrong = (model.stages(model.forces(model.change(step))) != stages).any(axis=1)
        steps[rows[~is_wrong]] = step[~is_wrong]
        if not is_wrong.any():
            break
        # Going only as far as it gets better keeps the passes from going round in circles.
        rows, model = rows[is_wrong], model.at(is_wrong)
        steps[rows] = model.least_between(steps[rows], step[is_wrong])
        stages = model.stages(model.forces(model.change(steps[rows])))
    return steps[..., 0], whole.forces(whole.change(steps))


def _downhill(curvature: Array, pull: Array) -> Array:
    """Gaussian elimination. Where the objective curves down, the step goes on downhill."""
    if len(pull) <= FEW_FRAMES and (found := factored(curvature)):
        pivots, inverse = found
        if pivots.min(initial=np.inf) >= LEAST_CURVATURE:
            return np.asarray(inverse @ (inverse.swapaxes(1, 2) @ pull))
    table = np.concatenate([curvature, pull], axis=2).transpose(1, 2, 0).copy()
    for at, row in enumerate(table):
        below = row[at + 1 : -1, None].copy()
        row[at + 1 :] /= np.maximum(np.abs(row[at]), LEAST_CURVATURE)
        table[at + 1 :, at + 1 :] -= below * row[at + 1 :]
    steps = table[:, -1]
    for at in range(len(table) - 1, 0, -1):
        steps[:at] -= table[:at, at] * steps[at]
    return steps.T[..., None]


def _bounds(quantities: list[Quantity]) -> tuple[list[int], Array]:
    """For each limit's rows: their numbers; and [frame, row] their values and `Bound`."""
    numbers, first = list[int](), 0
    for each in quantities:
        size = each.values[0].size
        numbers += [*range(first, first + size)] * len(each.bounds)
        first += size
    table, first = np.empty((5, len(quantities[0].values), len(numbers))), 0
    for each, bound in ((own, bound) for own in quantities for bound in own.bounds):
        size = each.values[0].size
        for part, given in zip(table, (each.values, *bound), strict=True):
            part[:, slice(first, first + size) if each.values.ndim > 1 else first] = given
        first += size
    return numbers, table
