"""A body's limbs as they are animated and locked. Arrays are [frame, limb] unless they say more."""

from collections.abc import Sequence

import numpy as np

from ...character import Character, Contact, Motion
from ...motion import two_bone
from ...motion.arrays import Numbers, PerFrame, Points, Quaternions, Rows
from ...motion.rotations import TINY, angle_between, eased, length, unit
from .heels import Heels

#: As shares of a limb: how straight it likes to be, and how straight it may get.
SOFT, STRAIGHT = 0.98, 0.993
#: As a share of a limb: a goal that is this far out of reach has the whole body's attention.
ENGAGING = 0.2
#: A sole this near the floor stands on it, and one this far above bears nothing.
STANDING, LIFTED = 0.04, 0.24
#: The powers with which the body runs ahead of a blend, and the hand lags behind it.
LEAD, LAG = 1.2, 1.5
#: An arm that is swung so far starts to find its own way, and does so fully a little further on.
SWUNG, FURTHER = np.radians([110, 35])
NO_FLOOR = -1e6


def lead_of(weight: Numbers, ramp: Numbers) -> Numbers:
    return np.asarray(weight * (1 - (1 - ramp) ** LEAD) / np.maximum(ramp, TINY))


class Held:
    """The contacts on one joint of each limb. A limb without any has the weight 0."""

    def __init__(self, motion: Motion, contacts: Sequence[Contact], joints: Rows) -> None:
        self.animated, self.turn = motion.places[:, joints], motion.turns[:, joints]
        self.place, self.goal, self.arrival = (self.animated.copy() for _ in range(3))
        (self.is_pivot, self.is_posed), numbers = np.zeros((2, len(joints)), bool), joints.tolist()
        shares = np.zeros((5, *motion.shares.shape))
        for own in (each for each in contacts if each.joint in numbers):
            at = numbers.index(own.joint)
            self.place[:, at], self.goal[:, at] = own.place, own.goal
            self.arrival[:, at] = self.goal[:, at] - own.ahead
            self.turn[:, at], self.is_pivot[at] = own.turn, own.is_pivot
            self.is_posed[at] = own.is_posed
            shares[:, :, at] = own.weight, own.ramp, own.pull, own.pulling, own.turn_weight
        self.weight, self.ramp, self.pull, self.pulling, self.turn_weight = shares
        self.lead, self.lag = lead_of(self.weight, self.ramp), self.weight * self.ramp ** (LAG - 1)


class Given:
    def __init__(self, character: Character, motion: Motion, contacts: Sequence[Contact]) -> None:
        self.character, self.motion, self.legs = character, motion, character.legs
        self.on_trunk = [x for x in contacts if x.joint in character.trunk and not x.leans]
        self.knee, self.end = (Held(motion, contacts, character.uppers + x) for x in (1, 2))
        end, self.roots = self.end, motion.places[:, character.uppers]
        self.heels = Heels.of(character, end.place, end.turn)

        upper, lower = self.knee.animated - self.roots, end.animated - self.knee.animated
        self.bones = unit(upper) * motion.lengths[..., :1], unit(lower) * motion.lengths[..., 1:]
        self.hinges = two_bone.hinge_of(*self.bones, motion.hinges)
        #: The length of both bones, and from root to end as they are animated.
        self.sizes, self.spans = motion.lengths.sum(axis=2), length(end.animated - self.roots)
        #: The upper bone's turn under the locks alone.
        self.plain = self.solved(end.place - self.roots, end.weight)[0]

        easy = np.clip(self.spans, SOFT * self.sizes, self.sizes)
        excess = (length(end.arrival - self.roots) - easy) / (ENGAGING * self.sizes)
        # A foot that is put somewhere else takes the body's weight along, however near that is.
        steps = length(end.goal - end.animated) / (ENGAGING * self.sizes)
        excess = np.where(end.is_posed & self.legs, np.maximum(excess, steps), excess)
        #: How far a limb is out of reach and pulls, and how much of that is in play on the frame.
        self.engaged = eased(excess) * end.pulling * (1 - self.knee.weight)
        self.drive = self.engaged * end.lead * end.pull * motion.shares
        #: How far an arm has left its animation's side. A plain lock would go through the shoulder.
        self.gone = angle_between(end.animated - self.roots, end.goal - self.roots)
        swung = np.maximum(eased((self.gone - SWUNG) / FURTHER), end.is_posed)
        swung = swung * end.pulling * character.arms
        #: How far a limb finds its own way.
        self.own_way = np.maximum(self.engaged, swung * (1 - self.knee.weight))
        #: The span at which the body starts to help.
        self.soft = easy + (SOFT * self.sizes - easy) * self.engaged

        before = np.where(motion.shares > 0.5, motion.sole_heights(character), np.inf)
        soles = before + (end.place - end.animated)[..., 2]
        self.floor = self._floor(soles)
        heights = np.array([soles, np.where(end.is_posed, before, soles)]) - self.floor[:, None]
        #: How far a foot stands, and how far it did before it was dragged.
        self.standing, self.stood = (
            1 - eased((heights - STANDING) / (LIFTED - STANDING))
        ) * self.legs

    def solved(self, reach: Points, on: Numbers) -> tuple[Quaternions, Quaternions]:
        """The turns of both bones that a plain lock makes."""
        return two_bone.solve(*self.bones, reach, self.motion.hinges, on)

    def _floor(self, soles: Numbers) -> PerFrame:
        """It is under the lowest sole, or a trunk that lies. A hand may reach over an edge."""
        if not self.legs.any():
            return np.full(len(soles), NO_FLOOR)
        is_on_trunk = self.character.all_balls[0] < len(self.character.trunk)
        parts = self.motion.ball_heights(self.character)[:, is_on_trunk]
        return np.asarray(np.hstack([soles[:, self.legs], parts]).min(axis=1))
