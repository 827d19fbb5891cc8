"""What the contacts ask of the body on each frame. Arrays are [frame, limb] unless they say more.

A weight moves a task's target and a limit's bound, starting from where the animation has them.
"""

from collections.abc import Sequence

import numpy as np

from ...character import Character, Contact, Motion, Role, anatomy
from ...character.model import BACK, LEFT, UP
from ...motion import two_bone
from ...motion.arrays import Array, Numbers, PerFrame, Points, Quaternions, RotationVectors
from ...motion.rotations import (
    TINY,
    angle_about,
    angle_between,
    apply,
    between,
    cross,
    eased,
    from_matrix,
    length,
    rotate,
    to_rotation_vector,
    unit,
)
from ..limbs import Limbs, bend_at, bone_axes, hinge_across, swivelled, transported
from .heels import Heels

#: As shares of a limb: how straight it likes to be, and how straight it may get.
SOFT, STRAIGHT = 0.98, 0.993
#: As a share of a limb: a goal that is this far out of reach has the whole body's attention.
ENGAGING = 0.2
#: A sole this near the floor stands on it, and one this far above bears nothing.
STANDING, LIFTED = 0.04, 0.24
#: What a limit is widened by while its limb is free.
SLACK = 1.5
#: The powers with which the body runs ahead of a blend, and the hand lags behind it.
LEAD, LAG = 1.1, 1.5
#: Once the feet are this far off the floor, the body hangs under its hands.
HANGING = 0.25
#: The share of its length by which a clavicle raises its shoulder.
SHRUG = 0.3
#: For the left arm: the middle of its range, and where the elbow likes to point there.
ARM_HOME, ELBOW = unit(0.6 * LEFT - BACK - 0.15 * UP), 0.6 * LEFT - UP


def lead_of(weight: Numbers, ramp: Numbers) -> Numbers:
    return np.asarray(weight * (1 - (1 - ramp) ** LEAD) / np.maximum(ramp, TINY))


class Held:
    """The contacts on one joint of each limb. A limb without any has the weight 0."""

    def __init__(self, motion: Motion, contacts: Sequence[Contact], joints: Array) -> None:
        self.animated = motion.places[:, joints]
        self.place, self.goal = self.animated.copy(), self.animated.copy()
        self.turn, self.is_pivot = motion.turns[:, joints], np.zeros(len(joints), bool)
        numbers = np.zeros((5, *motion.shares.shape))
        for contact in (each for each in contacts if each.joint in joints):
            at = joints.tolist().index(contact.joint)
            self.place[:, at], self.goal[:, at] = contact.place, contact.goal
            self.turn[:, at], self.is_pivot[at] = contact.turn, contact.is_pivot
            numbers[:, :, at] = (
                contact.weight,
                contact.ramp,
                contact.pull,
                contact.pulling,
                contact.turn_weight,
            )
        self.weight, self.ramp, self.pull, self.pulling, self.turn_weight = numbers
        self.lead = lead_of(self.weight, self.ramp)
        self.lag = self.weight * self.ramp ** (LAG - 1)


class Intent:
    def __init__(self, character: Character, motion: Motion, contacts: Sequence[Contact]) -> None:
        self.character, self.motion, uppers = character, motion, character.uppers
        self.on_trunk = [x for x in contacts if x.joint in character.trunk and not x.leans]
        #: [frame] about the hips' own axes. The body starts from there.
        self.lean: RotationVectors = np.zeros((len(motion.places), 3))
        for hips in (each for each in contacts if each.leans):
            self.lean = to_rotation_vector(
                from_matrix(motion.turns[:, 0].swapaxes(1, 2) @ hips.turn)
            )
        self.end, self.knee = (Held(motion, contacts, uppers + part) for part in (2, 1))
        end, self.legs, self.sizes = self.end, character.legs, motion.lengths.sum(axis=2)
        self.sides = np.reshape([(limb.side or 1, 1, 1) for limb in character.limbs], (-1, 3))
        self.roots = roots = motion.places[:, uppers]
        ways = self.knee.animated - roots, end.animated - self.knee.animated
        self.bones = (
            unit(ways[0]) * motion.lengths[..., :1],
            unit(ways[1]) * motion.lengths[..., 1:],
        )
        self.hinges = two_bone.hinge_of(*self.bones, motion.hinges)
        #: The upper bone's turn under the locks alone.
        self.plain = self.solved(end.place - roots, end.weight)[0]
        self.heels = Heels.of(character, end.place, end.turn)

        self.spans = length(end.animated - roots)
        easy = np.clip(self.spans, SOFT * self.sizes, self.sizes)
        excess = (length(end.goal - roots) - easy) / (ENGAGING * self.sizes)
        #: How far a limb is out of reach and pulls, and how much of that is in play on the frame.
        self.engaged = eased(excess) * end.pulling * (1 - self.knee.weight)
        self.drive = self.engaged * end.lead * end.pull * motion.shares
        self.soft = easy + (SOFT * self.sizes - easy) * self.engaged

        self._find_floor()
        self._rise()
        self._aim()
        self._pin_knees()
        self.limbs = self._limbs()

        below = (
            ((roots - end.goal)[..., 2] - self.soft)
            * self.drive
            * ~self.legs
            * character.is_upright
        )
        #: [frame] how far a goal lies below its arm's reach, for a body that stands.
        self.down: PerFrame = below.max(axis=1, initial=0) * self.standing.max(axis=1, initial=0)
        goes_down = [eased(2 * self.down), *(x.weight * x.pulling for x in self.on_trunk)]
        #: A heel that is held lifts only for a body that goes down.
        self.may_lift = np.maximum(1 - end.weight, np.max(goes_down, axis=0)[:, None])

    def solved(self, reach: Points, on: Numbers) -> tuple[Quaternions, Quaternions]:
        """The turns of both bones that a plain lock makes."""
        return two_bone.solve(*self.bones, reach, self.motion.hinges, on)

    def _find_floor(self) -> None:
        """It is where the lowest part of the body is."""
        motion, character, end = self.motion, self.character, self.end
        soles = motion.sole_heights(character) + (end.place - end.animated)[..., 2]
        soles = np.where(motion.shares > 0.5, soles, np.inf)
        parts = [
            motion.point(x.joint, x.offset)[:, 2] - x.radius
            for x in character.balls
            if x.joint in character.trunk
        ]
        # A hand may reach down over an edge.
        self.floor: PerFrame = np.min([*soles.T[self.legs], *parts], axis=0)
        self.floor = np.where(self.legs.any(), self.floor, -1e6)
        self.standing = (
            1 - eased((soles - self.floor[:, None] - STANDING) / (LIFTED - STANDING))
        ) * self.legs

    def _rise(self) -> None:
        """A goal above all that a body can stretch to lifts its heels, and then its feet."""
        end, roots, count = self.end, self.roots, len(self.floor)
        hips = self.motion.places[:, :1]
        unbent = np.min(
            STRAIGHT * self.sizes - self.spans, axis=1, where=self.standing > 0, initial=1.0
        )
        unbent = unbent.clip(0) * self.standing.any(axis=1)
        collars = self.motion.places[:, self.character.carriers]
        has_collar = np.isin(self.character.carriers, self.character.with_role(Role.CLAVICLE))
        shrug = SHRUG * length(roots - collars) * has_collar
        upright = hips[..., 2] + length(roots - hips) + unbent[:, None] + shrug
        aside = np.minimum(length((end.goal - roots)[..., :2]), self.sizes / 2)
        short = end.goal[..., 2] - upright - np.sqrt(self.sizes**2 - aside**2)
        holds = [*(np.maximum(end.weight, self.knee.weight) * self.motion.shares).T[self.legs]]
        holds += [each.weight for each in self.on_trunk]
        drive = self.drive * ~self.legs * (1 - np.max([np.zeros(count), *holds], axis=0))[:, None]
        drive *= self.character.hips_move
        # A body does not float up ahead of its hands.
        rise = np.max(short * drive * end.ramp**2, axis=1, initial=0)

        self.lifts = self.heels.lifts_by(rise[:, None]) * self.standing
        raised = (self.heels.lifted(self.lifts) - end.place)[..., 2]
        air = (rise - raised.max(axis=1, initial=0)).clip(0)
        #: From 0 to 1. Legs that hang are as they are animated, and no longer stretch.
        self.hanging: PerFrame = eased(air / HANGING)
        weights = drive * short.clip(0) + TINY
        under = np.einsum("nl,nli->ni", weights * drive, end.goal - roots) / (
            weights.sum(axis=1)[:, None] + TINY
        )
        self.feet_travel = under * (1, 1, 0) * self.hanging[:, None]
        self.feet_travel[:, 2] = air + unbent * self.hanging
        self.travel = self.feet_travel + UP * (rise - air)[:, None]

    def _aim(self) -> None:
        """A limb that pulls aims short of its goal, by what the body is not to make up yet."""
        end, roots = self.end, self.roots + self.travel[:, None]
        #: Where the ends are if the body's pull does not concern them.
        self.idle = self.heels.lifted(self.lifts) + self.feet_travel[:, None] * self.legs[:, None]
        way = end.goal - roots
        left = (length(way) - self.soft).clip(0) * (1 - end.lead * end.pull)
        self.aims = between(self.idle, end.goal - unit(way) * left[..., None], self.engaged)

        free = 1 - np.max([end.weight, self.knee.weight, self.standing], axis=0)
        free += (1 - end.ramp - free) * self.engaged
        free = np.maximum(free, 1 - self.motion.shares)
        #: What the limits of a limb are widened by. One that is all free takes no part.
        self.slack = SLACK * free / np.maximum(1 - free**8, 0.01)

    def _pin_knees(self) -> None:
        """A held foot keeps its knee a shin's length away. Any other goes where the shin can."""
        knee, end, shins = self.knee, self.end, self.motion.lengths[..., 1:]
        self.knees = between(self.roots + rotate(self.plain, self.bones[0]), knee.goal, knee.weight)
        if not knee.weight.any():
            return
        self.knees = between(
            self.knees,
            end.goal + unit(self.knees - end.goal) * shins,
            end.weight * np.minimum(5 * knee.weight, 1),
        )
        bent = self.heels.bend(0 * self.lifts, knee.animated)
        most = np.maximum(np.radians(anatomy.ANKLE[1][0]), bent) + np.pi * (
            1 - self.standing * (knee.weight > 0)
        )
        self.lifts = self.heels.lifts_within(most, self.lifts, lambda _: self.knees) * (
            1 - end.weight
        )
        loose = between(self.knees + self.bones[1], self.heels.lifted(self.lifts), self.standing)
        shin = unit(between(loose, end.goal, end.weight) - self.knees)
        # A foot slides back rather than into the floor.
        drop = np.maximum(shin[..., 2], ((loose - self.knees) / shins)[..., 2].clip(max=1))
        level = unit(shin * (1, 1, 0) + 0.01 * cross(UP, self.heels.axes))
        slid = level * np.sqrt(1 - drop**2)[..., None] + UP * drop[..., None]
        shin = unit(between(shin, slid, self.standing * (1 - end.weight) * (drop > shin[..., 2])))
        share = (
            np.minimum(5 * knee.weight, 1) * (1 - end.weight)
            + (1.25 * knee.weight - 0.25).clip(0) * end.weight
        )
        self.aims = between(self.aims, self.knees + shin * shins, share)
        self.idle = between(self.idle, self.aims, knee.weight > 0)

    def _limbs(self) -> Limbs:
        character, motion, end = self.character, self.motion, self.end
        line = unit(end.animated - self.roots)
        hinge = hinge_across(line, self.hinges)
        is_arm = ~self.legs & character.is_upright
        chest = motion.turns[:, character.chest, None]
        home = np.where(is_arm[:, None], apply(chest, ARM_HOME * self.sides), line)
        home_hinge = transported(hinge, line, home)

        plain = unit(end.place - self.roots)
        locked = angle_about(
            plain, transported(home_hinge, home, plain), rotate(self.plain, self.hinges)
        )
        home_hinge = swivelled(home_hinge, home, locked * (1 - self.engaged))
        # The further an arm goes from its animation, the more its elbow finds its own way.
        easy = angle_about(home, home_hinge, cross(apply(chest, ELBOW * self.sides), home))
        far = eased(angle_between(line, end.goal - self.roots)) * eased(np.pi - np.abs(easy))
        self.swivels = easy * far * self.engaged * is_arm
        if self.knee.weight.any():
            aimed = unit(self.aims - self.roots)
            now = cross(aimed, transported(home_hinge, home, aimed))
            bent = eased(length(cross(aimed, self.knees - self.roots)) / 0.1)
            self.swivels += (
                angle_about(aimed, now, self.knees - self.roots) * self.knee.weight * bent
            )

        axes = bone_axes(line, hinge, bend_at(self.spans, motion.lengths)[0], motion.lengths)
        turns = motion.turns[:, character.uppers[:, None] + np.arange(3)]
        turns[:, :, :2] = axes.swapaxes(3, 4) @ turns[:, :, :2]
        turns[:, :, 2] = self.heels.axes_after(self.lifts, end.turn)
        follows = np.broadcast_to(1.0 * ~self.legs, self.spans.shape)
        return Limbs(self.roots, self.aims, motion.lengths, home, home_hinge, follows, turns)
