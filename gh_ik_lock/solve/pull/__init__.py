"""Bring a body to contacts that are out of reach, as a person would.

Each frame is solved alone, so the frame on show can come before the others. Jerks between them are
then evened out, within the pull's own frames.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, Rows
from ..body import MOVE, Trunk
from ..correction import Correction
from ..solver import Drag, minimise_each
from .blends import Blends, on_rows
from .bounds import Bounds
from .calming import calming
from .finish import finished
from .intent import Intent
from .manner import Manner
from .objective import Closing, reaching
from .terms import Start
from .wishes import Wishes

__all__ = ["Manner", "pulled"]

ROUNDS, SETTLED = 40, 5e-4


def pulled(
    character: Character,
    motion: Motion,
    contacts: Sequence[Contact],
    manner: Manner,
    start: Array | None = None,
    drag: Drag | None = None,
) -> Correction:
    """`start` are the unknowns of a correction that is nearly right."""
    count = len(motion.places)
    blends = Blends(character, contacts, count)
    motion, manner = on_rows(motion, blends.sources), on_rows(manner, blends.sources)
    contacts, poses = blends.contacts(), blends.rows
    intent = Intent(character, motion, contacts)
    unbent = Start(intent)
    wishes, bounds = Wishes(unbent, manner), Bounds(unbent)

    def solved(guess: Array) -> Array:
        values = np.zeros(unbent.values.shape)
        values[poses] = guess
        objective = partial(reaching, wishes, bounds, True)
        own, settled = (
            (partial(drag.round, objective), drag.settled) if drag else (objective, SETTLED)
        )
        return np.asarray(minimise_each(own, values, ROUNDS, settled, np.sort(poses))[poses])

    if start is None or start.shape[1] < blends.shares.shape[1]:
        values = solved(_first_guess(wishes, bounds, poses, blends.seeds(contacts)))
        held = [on_rows(contact, poses) for contact in contacts]
        change = calming(character, on_rows(motion, poses), held, manner.calm[poses], values)
    else:
        guess, change = np.split(start[blends.used], 2, axis=1)
        values = solved(guess)

    mixed, calmed = np.zeros((2, *unbent.values.shape))
    mixed[:count], calmed[:count] = blends.mixed(values), blends.mixed(values + change)
    travel = intent.rise.hips[:count] - blends.mixed(intent.rise.hips[poses])
    mixed[:count, MOVE] += travel
    calmed[:count, MOVE] += travel
    is_rough = blends.is_mix | (calmed != mixed).any(axis=1)[:count]
    if is_rough.any():
        closing = Closing(wishes, bounds, mixed, calmed)
        mixed = minimise_each(closing, calmed, ROUNDS, SETTLED, np.flatnonzero(is_rough))
    unknowns = blends.by_frame(np.hstack([values, change]))
    return on_rows(finished(intent, Trunk(unbent.body, mixed), unknowns), slice(count))


def _first_guess(wishes: Wishes, bounds: Bounds, poses: Rows, seeds: Rows) -> Array:
    """For these rows. `seeds` are numbers among them."""
    objective, rows = partial(reaching, wishes, bounds, False), poses[seeds]
    values = minimise_each(objective, wishes.posture.low, ROUNDS, SETTLED, np.sort(rows))[rows]
    numbers = np.arange(len(poses))
    return np.column_stack([np.interp(numbers, seeds, each) for each in values.T])
