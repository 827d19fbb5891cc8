"""Frames are solved alone, and may find answers far apart. A body has inertia, and goes between."""

from collections.abc import Sequence

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, PerFrame
from ...motion.rotations import eased
from ...motion.signals import running_max, smooth_cover, without_jitter

#: Accelerations are measured over this share of the frames that a jerk is spread over.
STEP = 1 / 9
#: In leg lengths or radians: an acceleration that is no jerk; and so many times the animator's.
GENTLE, AS_ANIMATED = 0.015, 2.0


def calming(
    character: Character, motion: Motion, contacts: Sequence[Contact], calm: PerFrame, values: Array
) -> Array:
    """What to add to the unknowns. A pose goes only by those beside it with the same pulls on."""
    pulls = [np.zeros(len(values)), *(x.weight * x.pulling > 0 for x in contacts)]
    kinds = np.unique(pulls, axis=1, return_inverse=True)[1].ravel()
    order, change = np.lexsort((motion.frames, kinds)), np.zeros(values.shape)
    ends = np.flatnonzero((np.diff(kinds[order]) != 0) | (np.diff(motion.frames[order]) > 1))

    trunk = slice(len(character.trunk))
    given = [motion.places[:, trunk], motion.turns[:, 0]]
    pulling = [each for each in contacts if each.pulling.any()]
    given += [x.place - x.point if x.joint in character.trunk else x.goal for x in pulling]
    given += [x.turn for x in contacts if x.joint in character.trunk]
    asked = np.hstack([each.reshape(len(values), -1) for each in given])
    for rows in np.split(order, ends + 1):
        radius = round(calm[rows].min())
        if radius and len(rows) > 2 * (step := max(1, round(STEP * radius))):
            own, meant = (_acceleration(x[rows], step) for x in (values, asked))
            # The steady beat of a run is no reason to jerk. A sudden key is.
            meant = (meant - 2 * np.median(meant)).clip(0)
            jerks = eased(own / (GENTLE + AS_ANIMATED * running_max(meant, radius)) - 1)
            if jerks.any():
                even = without_jitter(values[rows], radius)
                change[rows] = (even - values[rows]) * smooth_cover(jerks, radius)[:, None]
    return change


def _acceleration(values: Array, step: int) -> PerFrame:
    changes = values[2 * step :] - 2 * values[step:-step] + values[: -2 * step]
    return np.pad(np.abs(changes).max(axis=1), step)
