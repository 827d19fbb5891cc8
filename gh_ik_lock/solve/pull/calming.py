"""Frames are solved alone, and may find answers far apart. A body has inertia, and goes between."""

from collections.abc import Sequence

import numpy as np

from ...character import Character, Contact, Motion
from ...motion.arrays import Array, PerFrame, Rows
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

    for rows in np.split(order, ends + 1):
        radius = round(calm[rows].min())
        if radius and len(rows) > 2 * (step := max(1, round(STEP * radius))):
            asked = _asked(character, motion, contacts, rows)
            own, meant = (_acceleration(x, step) for x in (values[rows], asked))
            # The steady beat of a run is no reason to jerk. A sudden key is.
            meant = (meant - 2 * np.median(meant)).clip(0)
            jerks = eased(own / (GENTLE + AS_ANIMATED * running_max(meant, radius)) - 1)
            if jerks.any():
                even = without_jitter(values[rows], radius)
                change[rows] = (even - values[rows]) * smooth_cover(jerks, radius)[:, None]
    return change


def _asked(character: Character, motion: Motion, contacts: Sequence[Contact], rows: Rows) -> Array:
    """What the animator has given on these rows. A lock on other frames has no part in it."""
    # From the hips, so that it is the same whether they or the armature carry the travel.
    places, hips = motion.places[rows, : len(character.trunk)], motion.places[rows, 0]
    given = [places - hips[:, None], motion.turns[rows, 0]]
    for each in (x for x in contacts if x.weight[rows].any()):
        is_trunk = each.joint in character.trunk
        if each.pulling[rows].any():
            given.append((each.place - each.point)[rows] if is_trunk else each.goal[rows] - hips)
        if is_trunk:
            given.append(each.turn[rows])
    return np.hstack([each.reshape(len(rows), -1) for each in given])


def _acceleration(values: Array, step: int) -> PerFrame:
    changes = values[2 * step :] - 2 * values[step:-step] + values[: -2 * step]
    return np.pad(np.abs(changes).max(axis=1), step)
