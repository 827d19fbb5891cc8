"""Bring a body to contacts that are out of reach, as a person would.

Nothing ties one frame to another. So a pull changes only its own frames, and the frame on show can
be solved before the others.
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

    poses, travels = (np.zeros((*blends.shares.shape, x)) for x in (values.shape[1], 3))
    poses[blends.used], travels[blends.used] = values, ended.intent.rise.hips
    values = blends.mixed(poses)
    values[:, MOVE] += terms.intent.rise.hips - blends.mixed(travels)
    if len(blends.mixes):
        values = minimise(Closing(terms, values), values, ROUNDS, SETTLED, blends.mixes)
    return finished(terms.intent, Pose(terms.body, values), poses)
