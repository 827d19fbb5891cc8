"""The weights of a pull's tasks on each frame, and what they want."""

from functools import cached_property

import numpy as np

from ...character import Role
from ...motion.arrays import Array, Numbers, PerFrame, Points, Vectors
from ...motion.rotations import TINY, between, dot, eased, length, unit
from ..body import MOVE, TURN, Trunk
from ..limbs import bend_at
from ..quantity import FROZEN
from .manner import Manner
from .terms import EXACT, Start, Term

#: What a leg length or a radian costs, along or about left, back and top.
HIPS_MOVE = 2.6, 2.6, 3.2
TURNS = {
    Role.HIPS: (1.8, 5.5, 0.4),
    Role.SPINE: (3.5, 4.0, 1.7),
    Role.CLAVICLE: (3.0, 0.5, 0.2),
    Role.NECK: (0.1, 0.4, 0.1),
}
ELBOW_SWIVEL, KNEE_SWIVEL, KNEE = 0.2, 2.0, 0.1
BALANCE, GAZE, FACING = 75.0, 0.13, 1.5
#: Of the way down past the arm's reach, the knees take this share. For each leg length of the
#: rest, the hips and the spine fold by so many radians.
SQUAT, FOLD = 0.42, {Role.HIPS: 1.1, Role.SPINE: 0.4}
#: For a goal that is further across the body than this, hips and spine turn by these shares.
ACROSS, WIND = np.radians(50), {Role.HIPS: 0.6, Role.SPINE: 0.4}
#: Of the room that the feet leave on the side of the goal, the weight moves over by this share.
SHIFT = 0.25


def _stiffness(give: PerFrame) -> Array:
    return np.asarray((((1 - give) / np.maximum(give, TINY)) ** 2).clip(0.1, EXACT)[:, None])


def _mean(points: Points, weights: Numbers) -> Points:
    total = np.maximum(weights.sum(axis=1, keepdims=True), TINY)
    return np.asarray(np.einsum("nj,nji->ni", weights, points) / total)


def _most(values: Numbers) -> PerFrame:
    """Over the limbs."""
    return np.asarray(values.max(axis=1, initial=0))


class Wishes:
    def __init__(self, start: Start, manner: Manner) -> None:
        self.start, self.manner = start, manner
        self.intent, self.character = start.intent, start.character
        drive = self.intent.drive * self.character.arms
        #: What the body looks at, and how intently.
        self.sight, self.attention = _mean(self.intent.end.goal, drive), _most(drive)
        #: How much the hips and the spine turn. Other parts do as in most people.
        self._gives = {Role.HIPS: manner.hips * self.character.hips_turn, Role.SPINE: manner.spine}

    @cached_property
    def costs(self) -> Array:
        """[frame, unknown] the weights of the posture."""
        unknowns, character = self.start.body.unknowns, self.character
        costs = np.empty(self.start.values.shape)
        costs[:, unknowns.swivels] = np.where(character.legs, KNEE_SWIVEL, ELBOW_SWIVEL)
        costs[:, MOVE] = HIPS_MOVE
        costs[:, :2] *= _stiffness(self.manner.hips)
        costs[:, MOVE] += FROZEN * (not character.hips_move)
        for group, role in enumerate(unknowns.roles):
            stiffness = _stiffness(self._gives[role]) if role in self._gives else np.ones(1)
            costs[:, unknowns.of(group)] = TURNS[role] * stiffness * self._groups_with(role)
        costs[:, TURN] += FROZEN * (not character.hips_turn)
        return costs

    def _groups_with(self, role: Role) -> int:
        """A spine whose bones turn one by one is as stiff as one that bends as a curve."""
        return self.start.body.unknowns.roles.count(role) if role is Role.SPINE else 1

    @cached_property
    def posture(self) -> Term:
        intent, unknowns, wanted = self.intent, self.start.body.unknowns, self.start.values.copy()
        # Whether to squat or to stoop would be a toss-up from frame to frame, so it is given.
        room = np.min(intent.spans - 0.2, axis=1, where=intent.standing > 0, initial=1.0).clip(TINY)
        squat = room * np.tanh(2 * self.manner.knees * SQUAT * intent.down / room)
        squat *= self.character.hips_move
        wanted[:, 2] -= squat + self._kneeling_drop() * self.character.hips_move
        stoop = (intent.down - squat).clip(0) * (1 - self._behind) + intent.bow
        wind = self._wind()
        for group, role in enumerate(unknowns.roles):
            if role in self._gives:
                own, share = unknowns.of(group), 2 * self._gives[role] / self._groups_with(role)
                wanted[:, own.start] += FOLD[role] * share * stoop
                wanted[:, own.stop - 1] += WIND[role] * share * wind
        return Term(self.costs, wanted, wanted)

    def _kneeling_drop(self) -> PerFrame:
        intent, knee = self.intent, self.intent.knee
        drops = (knee.animated - intent.knees)[..., 2] * (knee.weight > 0) * intent.standing
        return np.asarray(_most(drops) * _most(knee.weight))

    @cached_property
    def bends(self) -> Term:
        body = self.start.body
        reach = body.limbs.reach_from(Trunk(body, self.posture.low).roots)
        bends = bend_at(reach, body.limbs.lengths)[0]
        return Term(KNEE * _stiffness(self.manner.knees) * self.start.stands, bends, bends)

    @cached_property
    def masses(self) -> Numbers:
        joints = np.arange(self.start.pose.places.shape[1])
        switched_off = self.start.of_limbs(1 - self.intent.motion.shares, joints)
        masses = self.character.masses[joints] * (1 - switched_off)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    @cached_property
    def balance(self) -> Term:
        """The weight stays where it was over what bears it."""
        intent, end, masses = self.intent, self.intent.end, self.masses
        feet = between(end.animated, end.goal, intent.engaged * end.weight)
        bears = intent.standing * (1 - eased((feet - end.animated)[..., 2] / 0.3))
        knee_heights = intent.knees[..., 2] - intent.floor[:, None]
        kneels = intent.knee.weight * (1 - eased(knee_heights / 0.4))
        support = _mean(between(feet, intent.knees, kneels), bears)
        shift = support - _mean(end.animated, intent.stood)

        animated = _mean(intent.motion.places[:, : masses.shape[1]], masses) + intent.rise.hips
        legs_ask = _most(self.start.asks * intent.legs)
        wanted = between(_mean(self.start.pose.places, masses), animated, legs_ask) + shift
        ahead = dot(feet + intent.heels.to_ball - wanted[:, None], unit(self.heading)[:, None])
        room = _most(ahead * bears) * self.attention
        wanted += self.heading * SHIFT * room[:, None]

        weight = BALANCE * self.character.is_upright * _most(bears)
        for hips in (each for each in intent.on_trunk if each.joint == 0):
            # Hips that are brought somewhere sit down on it. On the way, the trunk makes up.
            sits = hips.weight * hips.ramp**2 * (1 - hips.pulling * hips.is_posed)
            weight = weight * (1 - sits)
        return Term(weight[:, None], wanted[:, :2], wanted[:, :2])

    @cached_property
    def heading(self) -> Vectors:
        """A goal overhead or underfoot lies to no side."""
        way = (self.sight - self.intent.motion.places[:, 0] - self.intent.rise.hips) * (1, 1, 0)
        return np.asarray(way / np.hypot(length(way), 0.4)[:, None])

    def _wind(self) -> PerFrame:
        """A turn to the left. Without it, an arm might as well go round behind the back."""
        left, back = (dot(self.heading, self.intent.motion.turns[:, 0, :, n]) for n in (0, 1))
        side = (self.intent.drive * self.character.arms * self.character.sides[:, 0]).sum(axis=1)
        angle = np.arctan2(-left * np.sign(side), -back)
        turn = (angle - ACROSS).clip(0) * eased((np.pi - angle) / ACROSS)
        return np.asarray(-turn * side.clip(-1, 1) * length(self.heading) ** 2)

    @cached_property
    def _behind(self) -> PerFrame:
        """From 0 to 1. Nobody looks at what is right behind them, or bends forward for it."""
        back = self.intent.motion.turns[:, self.character.chest, :, 1]
        return eased(2.5 * dot(self.heading, back) - 1)

    @cached_property
    def gaze(self) -> PerFrame:
        has_neck = self.character.head != self.character.chest
        return np.asarray(GAZE * self.attention * self.manner.gaze * (1 - self._behind) * has_neck)
