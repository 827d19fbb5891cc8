"""What a pull's tasks and limits start from. `docs/solver.md` has the equation.

No task asks for a change, and no limit is passed, where no contact is out of reach.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...motion.arrays import Array, Numbers, Rows
from ..body import MOVE, TURN, Body, Pose
from .intent import Intent

#: The weights of limits: people's, the rig's own, and those that must be exact.
HUMAN, OWN, EXACT = 2e3, 1e5, 1e6


class Term(NamedTuple):
    """Each has a row for each frame. For a task, both bounds are what is wanted."""

    weight: Array
    low: Array
    high: Array
    #: For a limit: the force at which it gives way.
    most: Array | float = np.inf


class Start:
    """The body as it has risen and leaned, before it bends."""

    def __init__(self, intent: Intent) -> None:
        self.intent, self.character = intent, intent.character
        self.body = Body.of(intent.character, intent.motion, intent.limbs)
        #: [frame, unknown]
        self.values = np.zeros((len(intent.floor), self.body.unknowns.width))
        self.values[:, MOVE] = intent.rise.hips
        self.values[:, TURN] = intent.lean
        self.values[:, self.body.unknowns.swivels] = intent.swivels
        #: [frame, limb] how far a leg does nothing but stand.
        self.stands = intent.standing * (1 - intent.drive) * (1 - intent.knee.weight)
        #: [frame, limb] how far a limb asks for the body to move.
        self.asks = np.maximum(intent.drive, intent.knee.weight)

    @cached_property
    def pose(self) -> Pose:
        return Pose(self.body, self.values)

    def of_limbs(self, values: Numbers, joints: Rows) -> Numbers:
        """For each joint, the value of its limb, or 0."""
        padded = np.concatenate([values, np.zeros((len(values), 1))], axis=1)
        return np.asarray(padded[:, self.character.limb_of[joints]])
