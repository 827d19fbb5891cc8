"""The weights of a pull's limits on each frame, and their bounds."""

from functools import cached_property

import numpy as np

from ...character.model import BACK, LEFT
from ...motion.arrays import Array, Axes, Directions, Rows
from ...motion.rotations import TINY, apply, dot, length, unit
from .. import limits
from ..quantity import beyond
from .given import STRAIGHT
from .terms import EXACT, HUMAN, OWN, Start, Term

#: The weights of an ankle's three angles, and of an elbow that would be straighter than it likes.
ANKLE, SOFT_ELBOW = (0.7, 1.0, 1.0), 600.0
#: A contact that pulls gives way at this force. It is more than a posture resists with.
PULL_FORCE = 20.0
#: An ankle's limit gives way at this force, and its heel then lifts.
HEEL_FORCE = 4.0
#: A posed foot stays flat. Its ankle gives way this much as readily, so before a drag does.
FLAT_FOOT = 0.5
MOST_FOLDED = np.radians(150)
#: For the left upper arm: behind the chest and across it, and how far it may point there.
SHOULDER_WAYS, SHOULDER = np.array([BACK, -LEFT]), np.sin(np.radians([50, 35]))
#: A rig's own limits are kept with this to spare, or the rig would cut the pose short.
MARGIN = np.radians(1)


class Bounds:
    def __init__(self, start: Start) -> None:
        self.start, self.intent, self.character = start, start.intent, start.character
        #: [frame, limb] how far a limb's contact gives way before the others.
        self.gives = self.intent.end.pulling * (self.intent.end.weight > 0)

    @cached_property
    def reach(self) -> Term:
        intent = self.intent
        upper, lower = intent.motion.lengths[..., 0], intent.motion.lengths[..., 1]
        folded = np.sqrt(upper**2 + lower**2 + 2 * upper * lower * np.cos(MOST_FOLDED))
        longest = np.maximum(STRAIGHT * intent.sizes, intent.soft)
        # A pinned knee is a shin from its foot, so that its thigh alone decides.
        longest += intent.sizes * intent.knee.weight
        # What the animation or a lock without a pull falls short by stays as it is.
        plain = length(intent.end.place - intent.roots)
        if (leans := intent.lean.any(axis=1)).any():
            plain = np.maximum(plain, self.start.pose.limbs.reach * leans[:, None])
        asks = np.maximum(self.gives, intent.knee.weight)
        longest += (plain - longest).clip(0) * (1 - asks)
        shortest = np.minimum(folded, np.minimum(intent.spans, plain + asks))
        weight, force = np.full(plain.shape, EXACT), PULL_FORCE / np.maximum(self.gives, TINY)
        return Term(weight, shortest - intent.slack, longest + intent.slack, force)

    @cached_property
    def soft_elbows(self) -> Term:
        intent = self.intent
        longest = intent.soft + intent.slack
        return Term(SOFT_ELBOW * intent.engaged, 0 * longest, longest, self.reach.most / 2)

    def _limit(
        self, weight: Array | float, low: Array, high: Array, at_start: Array, joints: Rows
    ) -> Term:
        """It takes in what a lock alone does, until that limb pulls."""
        excess = beyond(at_start, low, high) * (1 - self.start.of_limbs(self.start.asks, joints))
        slack = self.start.of_limbs(self.intent.slack, joints)
        low = low + np.minimum(excess, 0) - slack
        high = high + np.maximum(excess, 0) + slack
        return Term(weight + 0 * at_start, low, high)

    @cached_property
    def axes(self) -> Axes:
        return limits.parent_axes(self.character, self.intent.motion)

    def _angles_in(self, turns: Axes) -> Array:
        return limits.angles_in(self.character, turns, self.axes).reshape(len(turns), -1)

    @cached_property
    def angles(self) -> tuple[Term, Term]:
        """The ankles' task, and all the ranges. What is animated past a range widens it."""
        intent, ranges = self.intent, self.character.ranges
        animated = self._angles_in(intent.motion.turns)
        at_start = self._angles_in(self.start.pose.turns)
        joints = np.repeat([each.child for each in ranges], 3)
        is_own = np.repeat([not each.name for each in ranges], 3)
        is_ankle = np.repeat([each.name == "ankle" for each in ranges], 3)

        low, high = np.ravel([x.low for x in ranges]), np.ravel([x.high for x in ranges])
        margin = np.minimum(MARGIN, (high - low) / 2) * is_own
        low, high = np.minimum(low + margin, animated), np.maximum(high - margin, animated)
        # A knee that is pinned leaves the ankles no choice.
        kneels = (intent.knee.weight * intent.legs).max(axis=1, initial=0, keepdims=True)
        weight = np.where(is_own, OWN, HUMAN * (1 - kneels * is_ankle) ** 8)
        gives = np.maximum(intent.may_lift, FLAT_FOOT * intent.end.is_posed)
        heel_force = HEEL_FORCE / self.start.of_limbs(gives, joints).clip(TINY)
        limit = self._limit(weight, low, high, at_start, joints)
        limit = limit._replace(most=np.where(is_ankle, heel_force, np.inf))

        stands = self.start.of_limbs(self.start.stands, joints)
        return Term(np.tile(ANKLE, len(ranges)) * is_ankle * stands, at_start, at_start), limit

    @cached_property
    def arms(self) -> tuple[Rows, Directions]:
        """Those that are held, once for each way in which a shoulder is limited; and those ways."""
        is_held = (self.intent.end.weight + self.intent.knee.weight).any(axis=0)
        arms = np.flatnonzero(is_held & self.character.arms)
        return np.repeat(arms, 2), (SHOULDER_WAYS * self.character.sides[arms, None]).reshape(-1, 3)

    @cached_property
    def shoulders(self) -> Term:
        (arms, ways), chest, pose = self.arms, self.character.chest, self.start.pose

        def alignments(bones: Directions, turns: Axes) -> Array:
            return dot(unit(bones[:, arms]), apply(turns[:, chest, None], ways))

        animated = alignments(self.intent.bones[0], self.intent.motion.turns)
        at_start = alignments(pose.limbs.axes[:, :, 0, :, 2], pose.turns)
        high = np.maximum(np.resize(SHOULDER, len(arms)), animated)
        return self._limit(HUMAN / 4, at_start - 9, high, at_start, self.character.uppers[arms])

    @cached_property
    def heights(self) -> Term:
        """What is animated or pinned lower than the floor is there on purpose."""
        intent, floor = self.intent, self.intent.floor[:, None]
        joints, offsets, radii = self.character.all_balls
        animated = intent.motion.ball_heights(self.character)
        for contact in (each for each in intent.on_trunk if not each.is_posed):
            lowered = (contact.place - contact.point)[:, 2:].clip(max=0)
            animated[:, joints == contact.joint] += lowered
        pins = np.where(intent.knee.weight > 0, intent.knees[..., 2], intent.aims[..., 2] + 0.1)
        sunk = self.start.of_limbs(pins - floor - 1, joints) + 1 - radii
        low = np.minimum(animated, floor + sunk.clip(max=0))
        at_start = self.start.pose.points(joints, offsets)[..., 2] - radii
        return self._limit(OWN, low, at_start + 1e3, at_start, joints)

    @property
    def settled_heights(self) -> Term:
        """Without elbows and pinned knees, which get their places after the solve."""
        comes_later = ~self.intent.legs | (self.intent.knee.weight > 0)
        left_out = self.start.of_limbs(comes_later, self.character.all_balls[0])
        return self.heights._replace(weight=self.heights.weight * (1 - left_out))
