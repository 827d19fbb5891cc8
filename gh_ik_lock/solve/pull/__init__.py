"""Bring a body to contacts that are out of reach, as a person would.

Each frame is solved alone, so the frame on show can come before the others. Jerks between them are
then evened out, within the pull's own frames.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array
from ..body import MOVE, Pose
from ..correction import Correction
from ..solver import minimise
from .blends import Blends, on_rows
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
    if start is None or start.shape[1] < blends.shares.shape[1]:
        seeds, rows = blends.seeds(contacts), np.arange(len(blends.rows))
        values = minimise(
            partial(reaching, ended, False), ended.posture.low, ROUNDS, SETTLED, seeds
        )
        values = np.column_stack([np.interp(rows, seeds, column) for column in values[seeds].T])
    else:
        values = start[blends.used]
    values = minimise(partial(reaching, ended, True), values, ROUNDS, SETTLED)

    calmed = blends.calmed(values, contacts, motion.frames, manner.calm)

    travel = terms.intent.rise.hips - blends.mixed(ended.intent.rise.hips)
    mixed, wanted = blends.mixed(values), blends.mixed(calmed)
    mixed[:, MOVE] += travel
    wanted[:, MOVE] += travel
    if len(rough := np.union1d(blends.mixes, np.flatnonzero((wanted != mixed).any(axis=1)))):
        mixed = minimise(Closing(terms, mixed, wanted), wanted, ROUNDS, SETTLED, rough)
    return finished(terms.intent, Pose(terms.body, mixed), blends.by_frame(calmed))
