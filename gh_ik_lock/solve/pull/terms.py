"""The weights and bounds of a pull's terms on each frame. `docs/solver.md` has the equation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...character import Role
from ...character.model import BACK, LEFT
from ...motion.arrays import Array, Numbers, PerFrame, Points, Rows
from ...motion.rotations import TINY, apply, between, dot, eased, length, unit
from .. import limits
from ..body import MOVE, TURN, Body, Pose
from ..quantity import FROZEN, beyond
from .given import STRAIGHT
from .intent import Intent

#: What a leg length or a radian costs, along or about left, back and top.
HIPS_MOVE = 2.6, 2.6, 3.2
TURNS = {
    Role.HIPS: (1.8, 5.5, 0.4),
    Role.SPINE: (3.5, 4.0, 1.7),
    Role.CLAVICLE: (3.0, 0.5, 0.2),
    Role.NECK: (0.1, 0.4, 0.1),
}
ELBOW_SWIVEL, KNEE_SWIVEL, KNEE, ANKLE = 0.2, 2.0, 0.1, (0.7, 1.0, 1.0)
BALANCE, GAZE, FACING, SOFT_ELBOW = 75.0, 0.13, 1.5, 600.0
#: The weights of limits: people's, the rig's own, and those that must be exact.
HUMAN, OWN, EXACT = 2e3, 1e5, 1e6
#: A contact that pulls gives way at this force. It is more than a posture resists with.
PULL_FORCE = 20.0
#: An ankle's limit gives way at this force, and its heel then lifts.
HEEL_FORCE = 4.0
#: Of the way down past the arm's reach, the knees take this share. For each leg length of the
#: rest, the hips and the spine fold by so many radians.
SQUAT, FOLD = 0.42, {Role.HIPS: 1.1, Role.SPINE: 0.4}
#: For a goal that is further across the body than this, hips and spine turn by these shares.
ACROSS, WIND = np.radians(50), {Role.HIPS: 0.6, Role.SPINE: 0.4}
#: Of the room that the feet leave on the side of the goal, the weight moves over by this share.
SHIFT = 0.25
MOST_FOLDED = np.radians(150)
#: For the left upper arm: behind the chest and across it, and how far it may point there.
SHOULDER_WAYS, SHOULDER = np.array([BACK, -LEFT]), np.sin(np.radians([50, 35]))
#: A rig's own limits are kept with this to spare, or the rig would cut the pose short.
MARGIN = np.radians(1)


@dataclass(frozen=True)
class Manner:
    """From 0 to 1 on each frame: how much each part gives, 0.5 as in most people; and the gaze."""

    spine: PerFrame
    hips: PerFrame
    knees: PerFrame
    gaze: PerFrame
    #: Not a share: the frames that a sudden change of the body's answer is spread over.
    calm: PerFrame


class Term(NamedTuple):
    """Each has a row for each frame. For a task, both bounds are what is wanted."""

    weight: Array
    low: Array
    high: Array
    #: For a limit: the force at which it gives way.
    most: Array | float = np.inf


def _stiffness(give: PerFrame) -> Array:
    return np.asarray(np.clip(((1 - give) / np.maximum(give, TINY)) ** 2, 0.1, EXACT)[:, None])


def _mean(points: Points, weights: Numbers) -> Points:
    total = np.maximum(weights.sum(axis=1, keepdims=True), TINY)
    return np.asarray(np.einsum("nj,nji->ni", weights, points) / total)


class Terms:
    """No task asks for a change, and no limit is passed, where no contact is out of reach."""

    def __init__(self, intent: Intent, manner: Manner) -> None:
        self.intent, self.manner, self.character = intent, manner, intent.character
        self.body = Body.of(intent.character, intent.motion, intent.limbs)
        self._unbent = np.zeros((len(intent.floor), self.body.unknowns.width))
        self._unbent[:, MOVE], self._unbent[:, self.body.unknowns.swivels] = (
            intent.rise.hips,
            intent.swivels,
        )
        self._unbent[:, TURN] = intent.lean
        self._stands = intent.standing * (1 - intent.drive) * (1 - intent.knee.weight)
        drive = intent.drive * self.character.arms
        #: What the body looks at, and how intently.
        self.sight, self.attention = _mean(intent.end.goal, drive), drive.max(axis=1, initial=0)
        #: How far a limb's contact gives way before the others.
        self.gives = intent.end.pulling * (intent.end.weight > 0)

    @cached_property
    def _start(self) -> Pose:
        return Pose(self.body, self._unbent)

    @cached_property
    def posture(self) -> Term:
        unknowns, character, manner, intent = (
            self.body.unknowns,
            self.character,
            self.manner,
            self.intent,
        )
        costs, wanted = np.empty(self._unbent.shape), self._unbent.copy()
        costs[:, unknowns.swivels] = np.where(intent.legs, KNEE_SWIVEL, ELBOW_SWIVEL)
        costs[:, MOVE] = HIPS_MOVE
        costs[:, :2] *= _stiffness(manner.hips)
        costs[:, MOVE] += FROZEN * (not character.hips_move)
        # Whether to squat or to stoop would be a toss-up from frame to frame, so it is given.
        down = intent.down
        room = np.min(intent.spans - 0.2, axis=1, where=intent.standing > 0, initial=1.0).clip(TINY)
        drop = room * np.tanh(2 * manner.knees * SQUAT * down / room) * character.hips_move
        kneels = (
            (intent.knee.animated - intent.knees)[..., 2]
            * (intent.knee.weight > 0)
            * intent.standing
        )
        wanted[:, 2] -= drop + kneels.max(
            axis=1, initial=0
        ) * character.hips_move * intent.knee.weight.max(axis=1, initial=0)
        folds = (down - drop).clip(0) * (1 - self._behind) + intent.bow
        gives = {Role.HIPS: manner.hips * character.hips_turn, Role.SPINE: manner.spine}
        for group, role in enumerate(unknowns.roles):
            give, own = gives.get(role, np.full(len(down), 0.5)), unknowns.of(group)
            count = unknowns.roles.count(role) if role is Role.SPINE else 1
            costs[:, own] = TURNS[role] * _stiffness(give) * count
            wanted[:, own.start] += FOLD.get(role, 0) * 2 * give / count * folds
            wanted[:, own.stop - 1] += WIND.get(role, 0) * 2 * give / count * self._across
        costs[:, TURN] += FROZEN * (not character.hips_turn)
        return Term(costs, wanted, wanted)

    @cached_property
    def bends(self) -> Term:
        bends = Pose(self.body, self.posture.low).limbs.bend
        return Term(KNEE * _stiffness(self.manner.knees) * self._stands, bends, bends)

    @cached_property
    def reach(self) -> Term:
        intent, (upper, lower) = self.intent, np.moveaxis(self.intent.motion.lengths, 2, 0)
        folded = np.sqrt(upper**2 + lower**2 + 2 * upper * lower * np.cos(MOST_FOLDED))
        longest = np.maximum(STRAIGHT * intent.sizes, intent.soft)
        # A pinned knee is a shin from its foot, so that its thigh alone decides.
        longest += intent.sizes * intent.knee.weight
        # What the animation or a lock without a pull falls short by stays as it is.
        plain, asks = (
            length(intent.end.place - intent.roots),
            np.maximum(self.gives, intent.knee.weight),
        )
        if intent.lean.any():
            plain = np.maximum(plain, self._start.limbs.reach * intent.lean.any(axis=1)[:, None])
        longest += (plain - longest).clip(0) * (1 - asks)
        shortest = np.minimum(folded, np.minimum(intent.spans, plain + asks))
        return Term(
            np.full(plain.shape, EXACT),
            shortest - intent.slack,
            longest + intent.slack,
            PULL_FORCE / np.maximum(self.gives, TINY),
        )

    @cached_property
    def soft_elbows(self) -> Term:
        intent = self.intent
        return Term(
            SOFT_ELBOW * intent.engaged,
            0 * intent.soft,
            intent.soft + intent.slack,
            self.reach.most / 2,
        )

    def _of_limbs(self, values: Numbers, joints: Rows) -> Numbers:
        """For each joint, the value of its limb, or 0."""
        return np.hstack([values, np.zeros((len(values), 1))])[:, self.character.limb_of[joints]]

    def _limit(
        self, weight: Array | float, low: Array, high: Array, start: Array, joints: Rows
    ) -> Term:
        """It takes in what a lock alone does, until that limb pulls."""
        asks = self._of_limbs(np.maximum(self.intent.drive, self.intent.knee.weight), joints)
        excess, slack = (
            beyond(start, low, high) * (1 - asks),
            self._of_limbs(self.intent.slack, joints),
        )
        return Term(
            weight + 0 * start, low + excess.clip(max=0) - slack, high + excess.clip(0) + slack
        )

    @cached_property
    def axes(self) -> Array:
        return limits.parent_axes(self.character, self.intent.motion)

    @cached_property
    def angles(self) -> tuple[Term, Term]:
        """The ankles' task, and all the ranges. What is animated past a range widens it."""
        character, ranges, count = self.character, self.character.ranges, len(self.axes)
        animated, start = (
            limits.angles_in(character, x.turns, self.axes).reshape(count, -1)
            for x in (self.intent.motion, self._start)
        )
        is_own, is_ankle = (
            np.repeat([x.name == name for x in ranges], 3) for name in ("", "ankle")
        )
        low, high = np.ravel([x.low for x in ranges]), np.ravel([x.high for x in ranges])
        margin, joints = (
            np.minimum(MARGIN, (high - low) / 2) * is_own,
            np.repeat([x.child for x in ranges], 3),
        )
        # A knee that is pinned leaves the ankles no choice.
        kneels = (
            np.max(self.intent.knee.weight * self.intent.legs, axis=1, initial=0)[:, None]
            * is_ankle
        )
        weight = np.where(is_own, OWN, HUMAN * (1 - kneels) ** 8)
        costs = np.tile(ANKLE, len(ranges)) * is_ankle * self._of_limbs(self._stands, joints)
        bounds = np.minimum(low + margin, animated), np.maximum(high - margin, animated)
        most = HEEL_FORCE / self._of_limbs(self.intent.may_lift, joints).clip(TINY)
        limit = self._limit(weight, *bounds, start, joints)
        return Term(costs, start, start), limit._replace(most=np.where(is_ankle, most, np.inf))

    @cached_property
    def arms(self) -> tuple[Rows, Array]:
        """Those that are held, once for each way in which a shoulder is limited; and those ways."""
        is_held = (self.intent.end.weight + self.intent.knee.weight).any(axis=0)
        arms = np.flatnonzero(is_held & self.character.arms)
        return np.repeat(arms, 2), (SHOULDER_WAYS * self.character.sides[arms, None]).reshape(-1, 3)

    @cached_property
    def shoulders(self) -> Term:
        (arms, ways), chest = self.arms, self.character.chest
        animated = dot(
            unit(self.intent.bones[0][:, arms]),
            apply(self.intent.motion.turns[:, chest, None], ways),
        )
        start = limits.alignments(self._start, arms, chest, ways).values
        high = np.maximum(np.resize(SHOULDER, len(arms)), animated)
        return self._limit(HUMAN / 4, start - 9, high, start, self.character.uppers[arms])

    @cached_property
    def heights(self) -> Term:
        """What is animated or pinned lower than the floor is there on purpose."""
        intent, balls = self.intent, self.character.balls
        joints, radii = np.array([x.joint for x in balls]), np.array([x.radius for x in balls])
        animated = (
            np.transpose([intent.motion.point(x.joint, x.offset)[:, 2] for x in balls]) - radii
        )
        for contact in intent.on_trunk:
            animated[:, joints == contact.joint] += (contact.place - contact.point)[:, 2:].clip(
                max=0
            )
        pins = np.where(intent.knee.weight > 0, intent.knees[..., 2], intent.aims[..., 2] + 0.1)
        pins = self._of_limbs(pins - intent.floor[:, None] - 1, joints) + 1 - radii
        low, start = (
            np.minimum(animated, intent.floor[:, None] + pins.clip(max=0)),
            limits.heights(self._start).values,
        )
        return self._limit(OWN, low, start + 1e3, start, joints)

    @property
    def settled_heights(self) -> Term:
        """Without elbows and pinned knees, which get their places after the solve."""
        joints = np.array([ball.joint for ball in self.character.balls])
        is_placed = self._of_limbs(~self.intent.legs | (self.intent.knee.weight > 0), joints)
        return self.heights._replace(weight=self.heights.weight * (1 - is_placed))

    @cached_property
    def masses(self) -> Numbers:
        joints = np.arange(self._start.places.shape[1])
        masses = self.character.masses[joints] * (
            1 - self._of_limbs(1 - self.intent.motion.shares, joints)
        )
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    @cached_property
    def balance(self) -> Term:
        """The weight stays where it was over what bears it."""
        intent, end = self.intent, self.intent.end
        feet = between(end.animated, end.goal, intent.engaged * end.weight)
        bears = intent.standing * (1 - eased((feet - end.animated)[..., 2] / 0.3))
        kneels = intent.knee.weight * (
            1 - eased((intent.knees[..., 2] - intent.floor[:, None]) / 0.4)
        )
        shift = _mean(between(feet, intent.knees, kneels), bears) - _mean(
            end.animated, intent.standing
        )
        animated = (
            _mean(intent.motion.places[:, : self.masses.shape[1]], self.masses) + intent.rise.hips
        )
        asks = np.max(np.maximum(intent.drive, intent.knee.weight) * intent.legs, axis=1, initial=0)
        wanted = between(_mean(self._start.places, self.masses), animated, asks) + shift
        room = dot(feet + intent.heels.to_ball - wanted[:, None], unit(self.heading)[:, None])
        room = np.max(room * bears, axis=1, initial=0) * self.attention
        wanted += self.heading * SHIFT * room[:, None]
        weight = BALANCE * self.character.is_upright * bears.max(axis=1, initial=0)
        for hips in (each for each in intent.on_trunk if each.joint == 0):
            # Hips that are brought somewhere sit down on it. On the way, the trunk makes up.
            weight = weight * (1 - hips.weight * hips.ramp**2)
        return Term(weight[:, None], wanted[:, :2], wanted[:, :2])

    @cached_property
    def heading(self) -> Array:
        """A goal overhead or underfoot lies to no side."""
        way = (self.sight - self.intent.motion.places[:, 0] - self.intent.rise.hips) * (1, 1, 0)
        return np.asarray(way / np.hypot(length(way), 0.4)[:, None])

    @cached_property
    def _across(self) -> PerFrame:
        """A turn to the left. Without it, an arm might as well go round behind the back."""
        left, back = (dot(self.heading, self.intent.motion.turns[:, 0, :, n]) for n in (0, 1))
        side = (self.intent.drive * self.character.arms) @ self.character.sides[:, 0]
        angle = np.arctan2(-left * np.sign(side), -back)
        turn = (angle - ACROSS).clip(0) * eased((np.pi - angle) / ACROSS)
        return np.asarray(-turn * side.clip(-1, 1) * length(self.heading) ** 2)

    @cached_property
    def _behind(self) -> PerFrame:
        """From 0 to 1. Nobody looks at what is right behind them, or bends forward for it."""
        return eased(
            2.5 * dot(self.heading, self.intent.motion.turns[:, self.character.chest, :, 1]) - 1
        )

    @cached_property
    def gaze(self) -> PerFrame:
        has_neck = self.character.head != self.character.chest
        return np.asarray(GAZE * self.attention * self.manner.gaze * (1 - self._behind) * has_neck)
