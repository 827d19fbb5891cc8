"""What the contacts ask of the body on each frame. Arrays are [frame, limb] unless they say more.

A weight moves a task's target and a limit's bound, starting from where the animation has them.
"""

from collections.abc import Sequence

import numpy as np

from ...character import Character, Contact, Motion
from ...character.model import BACK, LEFT, UP
from ...motion import rotations
from ...motion.arrays import Directions, PerFrame, Radians, RotationVectors
from ...motion.rotations import angle_about, apply, between, cross, eased, length, rotate, unit
from ..limbs import Limbs, bend_at, bone_axes, hinge_across, swivelled, transported
from .given import Given
from .kneeling import pinned
from .rising import rise_of

#: What a limit is widened by while its limb is partly free.
SLACK = 1.5
#: For the left arm: the middle of its range, and where the elbow likes to point there.
ARM_HOME, ELBOW = unit(0.6 * LEFT - BACK - 0.15 * UP), 0.6 * LEFT - UP
#: A knee this far from its limb's line shows clearly which way it points.
CLEARLY_BENT = 0.1
#: In radians for each leg length that the hips sink.
BOW = 0.9


class Intent(Given):
    def __init__(self, character: Character, motion: Motion, contacts: Sequence[Contact]) -> None:
        super().__init__(character, motion, contacts)
        end, knee, self.rise = self.end, self.knee, rise_of(self)
        #: [frame] about the hips' own axes. The body starts from there.
        self.lean: RotationVectors = np.zeros((len(motion.places), 3))
        for hips in (each for each in contacts if each.leans):
            leaned = rotations.from_matrix(motion.turns[:, 0].swapaxes(1, 2) @ hips.turn)
            self.lean = rotations.to_rotation_vector(leaned)

        #: [frame] who sits down bows on the way.
        self.bow: Radians = np.zeros(len(motion.places))
        for hips in (each for each in self.on_trunk if each.joint == 0 and character.is_upright):
            sinks = (hips.point - hips.goal)[:, 2].clip(0) * hips.pulling
            self.bow += BOW * sinks * 4 * hips.weight * (1 - hips.ramp)

        ends = self.heels.lifted(self.rise.lifts) + self.rise.feet[:, None] * self.legs[:, None]
        #: Where the knees and the ends are while no end pulls, and the heels' lifts.
        self.knees, self.ends, self.lifts = pinned(self, ends, self.rise.lifts)
        # A limb that pulls aims short of its goal, by what the body is not to make up.
        way = end.goal - self.roots - self.rise.hips[:, None]
        short = (length(way) - self.soft).clip(0) * (1 - end.lead * end.pull)
        self.aims = between(self.ends, end.goal - unit(way) * short[..., None], self.engaged)
        self.limbs = self._limbs()
        self.swivels = self._easy_swivels() + self._pinned_swivels()

        free = 1 - np.max([end.weight, knee.weight, self.standing], axis=0)
        free = np.maximum(free + (1 - end.ramp - free) * self.engaged, 1 - motion.shares)
        #: What the limits of a limb are widened by. One that is all free takes no part.
        self.slack = SLACK * free / np.maximum(1 - free**8, 0.01)

        below = ((self.roots - end.goal)[..., 2] - self.soft) * self.drive * character.arms
        #: [frame] how far a goal lies below its arm's reach, for a body that stands.
        self.down: PerFrame = below.max(axis=1, initial=0) * self.standing.max(axis=1, initial=0)
        goes_down = [eased(2 * self.down), *(x.weight * x.pulling for x in self.on_trunk)]
        #: A heel that is held lifts only for a body that goes down. One that is posed never does.
        self.may_lift = np.maximum(1 - end.weight, np.max(goes_down, axis=0)[:, None])
        self.may_lift *= ~end.is_posed

    def _of_chest(self, way: Directions) -> Directions:
        return apply(self.motion.turns[:, self.character.chest, None], way * self.character.sides)

    def _limbs(self) -> Limbs:
        character, motion, end = self.character, self.motion, self.end
        line = unit(end.animated - self.roots)
        hinge = hinge_across(line, self.hinges)
        home = np.where(character.arms[:, None], self._of_chest(ARM_HOME), line)
        home_hinge = transported(hinge, line, home)
        # A limb that does not pull points its knee as its locks alone do.
        plain, locked = unit(end.place - self.roots), rotate(self.plain, self.hinges)
        swivel = angle_about(plain, transported(home_hinge, home, plain), locked)
        home_hinge = swivelled(home_hinge, home, swivel * (1 - self.own_way))

        axes = bone_axes(line, hinge, bend_at(self.spans, motion.lengths)[0], motion.lengths)
        turns = motion.turns[:, character.uppers[:, None] + np.arange(3)]
        turns[:, :, :2] = axes.swapaxes(3, 4) @ turns[:, :, :2]
        turns[:, :, 2] = rotations.to_matrix(self.heels.turns(self.lifts)) @ end.turn
        follows = np.broadcast_to(1.0 * ~self.legs, self.spans.shape)
        return Limbs(self.roots, self.aims, motion.lengths, home, home_hinge, follows, turns)

    def _easy_swivels(self) -> Radians:
        """The further an arm goes from its animation, the more its elbow finds its own way."""
        home, end = self.limbs.home, self.end
        easy = angle_about(home, self.limbs.home_hinge, cross(self._of_chest(ELBOW), home))
        # Near half a turn, either way round is as short.
        share = eased(self.gone) * eased(np.pi - np.abs(easy)) * self.own_way * end.weight
        return np.asarray(easy * share * self.character.arms)

    def _pinned_swivels(self) -> Radians | float:
        if not self.knee.weight.any():
            return 0.0
        line, to_knee = unit(self.aims - self.roots), self.knees - self.roots
        now = cross(line, transported(self.limbs.home_hinge, self.limbs.home, line))
        share = self.knee.weight * eased(length(cross(line, to_knee)) / CLEARLY_BENT)
        return np.asarray(angle_about(line, now, to_knee) * share)
