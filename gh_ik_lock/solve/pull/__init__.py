"""Bring a body to contacts that are out of reach, as a person would.

Each frame is solved alone, so the frame on show can come before the others. Jerks between them are
then evened out, within the pull's own frames.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, Rows
from ..body import MOVE, Pose
from ..correction import Correction
from ..solver import minimise
from .blends import Blends, on_rows
from .calming import calming
from .finish import finished
from .intent import Intent
from .objective import Closing, reaching
from .terms import Manner, Terms

__all__ = ["Manner", "pulled"]

ROUNDS, SETTLED = 40, 5e-4


def pulled(
    character: Character,
    motion: Motion,
    contacts: Sequence[Contact],
    manner: Manner,
    start: Array | None = None,
) -> Correction:
    """`start` are the unknowns of a correction that is nearly right."""
    terms = ended = Terms(Intent(character, motion, contacts), manner)
    blends = Blends(character, contacts, len(motion.places))
    if not np.array_equal(blends.rows, np.arange(len(motion.places))):
        contacts = blends.contacts()
        intent = Intent(character, on_rows(motion, blends.rows), contacts)
        ended = Terms(intent, on_rows(manner, blends.rows))
    solve = partial(minimise, partial(reaching, ended, True), rounds=ROUNDS, settled=SETTLED)
    if start is None or start.shape[1] < blends.shares.shape[1]:
        values = solve(_first_guess(ended, blends.seeds(contacts)))
        change = calming(character, ended.intent.motion, contacts, ended.manner.calm, values)
    else:
        values, change = np.split(start[blends.used], 2, axis=1)
        values = solve(values)

    travel = terms.intent.rise.hips - blends.mixed(ended.intent.rise.hips)
    mixed, wanted = blends.mixed(values), blends.mixed(values + change)
    mixed[:, MOVE] += travel
    wanted[:, MOVE] += travel
    if len(rough := np.union1d(blends.mixes, np.flatnonzero((wanted != mixed).any(axis=1)))):
        mixed = minimise(Closing(terms, mixed, wanted), wanted, ROUNDS, SETTLED, rough)
    return finished(terms.intent, Pose(terms.body, mixed), blends.by_frame(np.c_[values, change]))


def _first_guess(terms: Terms, seeds: Rows) -> Array:
    values = minimise(partial(reaching, terms, False), terms.posture.low, ROUNDS, SETTLED, seeds)
    return np.column_stack([np.interp(range(len(values)), seeds, x) for x in values[seeds].T])
