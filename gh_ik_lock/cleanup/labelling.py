"""The one pass that decides what is down: the likeliest sequence of states, by Viterbi."""

import numpy as np

from ..motion.arrays import Array, Rows

AIR = -1
#: As a share of what a contact must be worth: the cost of rolling from one part to another.
ROLLING = 0.1


def labels(evidence: Array, least: float) -> Rows:
    """[limb, frame] the part that is down, or `AIR`, from evidence [limb, frame, part].

    A contact, or a gap in one, must be worth the `least` evidence.
    """
    limbs, count, parts = evidence.shape
    gains = np.concatenate([evidence, np.zeros((limbs, count, 1))], axis=2).swapaxes(0, 1)
    costs = np.full((parts + 1, parts + 1), ROLLING * least)
    costs[AIR], costs[:, AIR] = least / 2, least / 2
    np.fill_diagonal(costs, 0)
    # Half of the cost is spared at an end, where a contact may be cut short.
    totals = gains.copy()
    totals[[0, -1], :, :AIR] -= least / 4
    for frame in range(1, count):
        totals[frame] += (totals[frame - 1, :, None] - costs).max(axis=2)
    came_from = (totals[:-1, :, None] - costs).argmax(axis=3).astype(np.int8)
    states = np.empty((limbs, count), int)
    for limb in range(limbs):
        state = states[limb, -1] = int(totals[-1, limb].argmax())
        for frame, choices in zip(
            range(count - 2, -1, -1), came_from[::-1, limb].tolist(), strict=True
        ):
            state = states[limb, frame] = choices[state]
    return np.where(states == parts, AIR, states)
