"""Gauss–Newton: linearise the tasks and limits, take the best step, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..motion.arrays import Array, Mask, Rows
from . import lone_frames
from .equations import best_step
from .quantity import Quantity

FRAMES_AT_ONCE = 500


@dataclass(frozen=True)
class Linearised:
    """A problem's objective, near its present unknowns."""

    quantities: list[Quantity]
    #: [frame, unknown] those that stay zero.
    fixed: Mask | None = None
    #: False while the objective still changes from round to round.
    is_final: Mask | bool = True
    #: The Jacobians ignore that joints swing on circles, so no unknown changes by more than this.
    longest_step: float = np.inf
    #: [frame, unknown, unknown] second derivatives that the Jacobians leave out.
    curvature: Array | float = 0.0


class Round(NamedTuple):
    number: int
    #: The frames that have not settled, and their unknowns.
    rows: Rows
    values: Array
    #: [frame, limit's row] for lone frames, after the first round. Positive is against a rise.
    forces: Array | None
    #: [frame] the longest part of the step before.
    last_step: Array


@dataclass
class Drag:
    """What one solve of a lone frame hands to the next, whose goals have moved a little.

    Without the limits' forces, the first step overshoots, and the solve takes twice the rounds.
    """

    #: For `minimise`.
    settled: float
    forces: Array | None = None

    def round(self, objective: Callable[[Round], Linearised], this: Round) -> Linearised:
        self.forces = self.forces if this.forces is None else this.forces
        return objective(this._replace(forces=self.forces))


def minimise(
    objective: Callable[[Round], Linearised],
    start: Array,
    rounds: int,
    settled: float,
    rows: Rows | None = None,
) -> Array:
    """The unknowns, [frame, unknown], at which the objective is least.

    It ends once no step is longer than `settled`. Frames that nothing ties to each other end one
    by one, so that each gets the answer that it would get alone. Of those, `rows` may name some.
    """
    unknowns, width, forces = start.copy(), start.shape[1], None
    rows = np.arange(len(start)) if rows is None else rows
    longest = np.zeros(len(rows))
    for number in range(rounds):
        now = objective(Round(number, rows, unknowns[rows], forces, longest))
        if are_tied := any(each.bands[1:].any() for each in now.quantities):
            step = best_step(now.quantities, width)
        else:
            step, forces = lone_frames.best_steps(now.quantities, width, now.curvature, forces)
        longest = np.abs(step).max(axis=1)
        unknowns[rows] += step / np.maximum(longest / now.longest_step, 1)[:, None]
        if now.fixed is not None:
            unknowns[rows] *= ~now.fixed
        goes_on = (np.minimum(longest, now.longest_step) >= settled) | np.logical_not(now.is_final)
        if not goes_on.any():
            break
        if forces is not None and not are_tied:
            rows, forces, longest = rows[goes_on], forces[goes_on], longest[goes_on]
    return unknowns


def minimise_each(
    objective: Callable[[Round], Linearised], start: Array, rounds: int, settled: float, rows: Rows
) -> Array:
    """For these frames, which nothing ties. In pieces, their Jacobians take little memory."""
    for first in range(0, len(rows), FRAMES_AT_ONCE):
        start = minimise(objective, start, rounds, settled, rows[first : first + FRAMES_AT_ONCE])
    return start


def fitted(quantity: Quantity) -> Array:
    """For a quantity of one unknown, which is zero so far."""
    return best_step([quantity], 1)[:, 0]
