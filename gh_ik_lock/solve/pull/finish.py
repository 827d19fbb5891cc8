"""Pose the limbs on the solved trunk, in closed form. Arrays are [frame, limb]."""

import numpy as np

from ...character import Role, anatomy
from ...character.model import LEFT, UP
from ...motion import rotations
from ...motion.arrays import Array, Axes, Directions, Numbers, Points, Quaternions, Radians, Vectors
from ...motion.rotations import (
    IDENTITY,
    about,
    angle_about,
    angle_between,
    apply,
    between,
    cross,
    dot,
    eased,
    inverse,
    length,
    multiply,
    power,
    rotate,
    swing,
    unit,
)
from ..body import Pose
from ..correction import Correction
from ..limbs import bend_at, bone_axes, hinge_across, swivelled, transported
from .heels import Heels
from .intent import Intent

#: The share of the trunk's tilt by which a free arm falls back.
FALLS = 0.9
#: As a share of the arm: how far the hand is drawn in halfway through a reach.
DRAWN_IN = 0.12
#: As shares of a limb: where IK starts to stretch, and the change that turns a backward knee.
UNSTRETCHED, UNLOCKING = 0.996, 0.002
#: An ankle bends this much past its range before the heel lifts.
ANKLE_GIVE = np.radians(6)
#: The forearm takes this share of a wrist's twist, past what a wrist does without it.
FOREARM_SHARE, WRIST_TWIST = 0.5, np.radians(15)
PALM = 0.02
ON_THE_LINE = 0.002


def finished(intent: Intent, pose: Pose, unknowns: Array) -> Correction:
    character, motion, end, limbs = (
        intent.character,
        intent.motion,
        intent.end,
        _Limbs(intent, pose),
    )
    trunk, uppers = len(character.trunk), character.uppers
    places, turns = motion.places.copy(), np.tile(IDENTITY, (*motion.places.shape[:2], 1))
    places[:, :trunk], turns[:, :trunk] = (
        pose.places[:, :trunk],
        rotations.from_matrix(pose.changes),
    )
    for contact in (each for each in intent.on_trunk if each.joint):
        # As far as it does not pull, a lock takes its bone off the joint.
        joint, gap = contact.joint, contact.goal - pose.carried(contact.joint, contact.point)[0]
        places[:, joint] += gap * (contact.weight * (1 - contact.pull))[:, None]
        if character.joints[joint].role is Role.CARRIED:
            locked = _change(contact.turn, motion.turns[:, joint])
            turns[:, joint] = multiply(power(turns[:, joint], 1 - contact.turn_weight), locked)

    lifts, aims = limbs.heel_lifts(limbs.ends())
    upper, lower = limbs.turns(aims)
    level = multiply(limbs.hand_turns(lower), _change(end.turn, motion.turns[:, uppers + 2]))
    lift = multiply(intent.heels.turns(lifts), limbs.finger_lifts(aims, level))
    own = multiply(lift, level)
    toes = np.array([limb.toe for limb in character.limbs], int)
    turns[:, toes] = multiply(power(lift, intent.hanging[:, None]), level)
    turns[:, uppers], turns[:, uppers + 1], turns[:, uppers + 2] = (
        upper,
        limbs.twisted(lower, own),
        own,
    )
    places[:, uppers], places[:, uppers + 1] = (
        limbs.roots,
        limbs.roots + rotate(upper, intent.bones[0]),
    )
    places[:, uppers + 2] = limbs.reached(aims)
    changes = (
        pose.values,
        intent.engaged * end.weight,
        intent.knee.weight,
        lift[..., 1:],
        turns[:, uppers + 1] - lower,
    )
    is_needed = np.any(
        [(np.abs(x) > 1e-6).reshape(len(x), -1).any(axis=1) for x in changes], axis=0
    )
    return Correction(
        places, turns, aims, lift, limbs.swings(aims), intent.knees, is_needed, unknowns
    )


def _change(turns: Axes, before: Axes) -> Quaternions:
    return rotations.from_matrix(turns @ before.swapaxes(-1, -2))


class _Limbs:
    def __init__(self, intent: Intent, pose: Pose) -> None:
        self.intent, self.end, self.pose, character = intent, intent.end, pose, intent.character
        self.roots, self.arms = pose.limbs.roots, ~intent.legs
        self.chest = pose.turns[:, character.chest, None]
        change = pose.changes[:, character.carriers]
        self.home, self.home_hinge = intent.limbs.homes(change)
        self.carried = np.where(self.arms[:, None], rotations.from_matrix(change), IDENTITY)
        self.free = multiply(self._falling(), self.carried)
        self.swivels = pose.values[:, pose.body.unknowns.swivels]

    def _falling(self) -> Quaternions:
        """An arm that hangs goes on hanging while the trunk tilts, but not into the trunk."""
        intent = self.intent
        own = unit(self.end.animated - intent.roots)
        share = FALLS * eased(-1.4 * own[..., 2]) * intent.character.is_upright * self.arms
        # A lean takes the arms along.
        leaned = rotate(
            rotations.from_rotation_vector(apply(intent.motion.turns[:, 0], intent.lean)), UP
        )[:, None]
        carried = rotate(self.carried, own)
        fall = power(swing(rotate(self.carried, UP), leaned), share)
        outward = apply(self.chest, LEFT * intent.sides)
        fallen = rotate(fall, carried)
        inward = dot(carried - fallen, outward).clip(0)
        return multiply(swing(fallen, fallen + outward * inward[..., None]), fall)

    def ends(self) -> Points:
        intent, end = self.intent, self.end
        way = rotate(self.free, end.animated - intent.roots)
        carried = (self.roots + way - end.animated) * (self.arms * (intent.knee.weight == 0))[
            ..., None
        ]
        plain = intent.idle + carried * (1 - end.weight)[..., None]
        if intent.knee.weight.any():
            moved = (self.roots + way - end.animated) * self.arms[:, None]
            plain += (moved - carried) * ((1 - end.weight) * (1 - intent.knee.weight))[..., None]
        start = intent.idle - end.place + end.animated
        reaching = np.where(self.arms[:, None], self._arcs(way), between(start, end.goal, end.lag))
        ends = between(plain, np.where(end.lag[..., None] < 1, reaching, end.goal), intent.engaged)
        # On its way, a hand keeps its fingers' length from the floor.
        hands = length(np.reshape([limb.tip for limb in intent.character.limbs], (-1, 3)))
        lowest = np.minimum(
            intent.floor[:, None] + hands + PALM, np.minimum(end.animated, end.goal)[..., 2]
        )
        ends[..., 2] = np.where(
            self.arms & (intent.knee.weight == 0), np.maximum(ends[..., 2], lowest), ends[..., 2]
        )
        return ends

    def _arcs(self, start: Vectors) -> Points:
        """A hand goes round its shoulder, by the middle of the arm's range."""
        intent, end, share = self.intent, self.end, self.end.lag
        goal = end.goal - self.roots
        first, last = (rotations.to_rotation_vector(swing(self.home, x)) for x in (start, goal))
        line = rotate(rotations.from_rotation_vector(between(first, last, share)), self.home)
        longest = length(goal) - (length(goal) - intent.soft).clip(0) * (1 - share**16)
        reach = length(start) + (longest - length(start)) * share
        reach -= DRAWN_IN * intent.sizes * 16 * (share * (1 - share)) ** 2 * end.pull
        return np.asarray(self.roots + line * reach[..., None])

    def _hinges(self, ends: Points) -> tuple[Directions, Directions]:
        """The line of each limb, and its hinge."""
        intent, line = self.intent, unit(ends - self.roots)
        hinge = transported(self.home_hinge, self.home, line)
        # A free arm turns as one piece.
        free = unit(rotate(self.free, self.end.animated - intent.roots))
        own = rotate(self.free, hinge_across(unit(self.end.animated - intent.roots), intent.hinges))
        carried = rotate(self.carried, unit(self.end.animated - intent.roots))
        via_home = transported(
            transported(
                rotate(multiply(self.carried, inverse(self.free)), own), carried, self.home
            ),
            self.home,
            free,
        )
        fall = angle_about(free, via_home, own) * (
            1 - np.maximum(self.end.weight, intent.knee.weight)
        )
        hinge = swivelled(hinge, line, self.swivels + fall)
        if intent.knee.weight.any():
            to_knee = intent.knees - self.roots
            clear = length(cross(line, to_knee)) ** 2
            share = intent.knee.weight * clear / (clear + ON_THE_LINE**2)
            hinge = swivelled(hinge, line, angle_about(line, cross(line, hinge), to_knee) * share)
        return line, hinge

    def heel_lifts(self, ends: Points) -> tuple[Radians, Points]:
        """With them, the ends. A heel lifts where its ankle has run out."""
        intent, end = self.intent, self.end
        heels, lengths = intent.heels, intent.motion.lengths
        heels = Heels(
            ends - heels.lifted(intent.lifts) + heels.ankles,
            heels.to_ball,
            heels.axes,
            heels.upright,
        )
        hinge = self._hinges(ends)[1]

        def knees(ankles: Points) -> Points:
            line, bend = unit(ankles - self.roots), bend_at(length(ankles - self.roots), lengths)[0]
            thigh = bone_axes(line, hinge_across(line, hinge), bend, lengths)[:, :, 0, :, 2]
            return np.asarray(self.roots + thigh * lengths[..., :1])

        before = intent.heels.bend(
            0 * intent.lifts, intent.roots + rotate(intent.plain, intent.bones[0])
        )
        most = np.maximum(np.radians(anatomy.ANKLE[1][0]), before + 0.1) + ANKLE_GIVE
        has_ankles = any(each.name == "ankle" for each in intent.character.ranges)
        free = intent.standing * (intent.knee.weight == 0) * has_ankles * intent.may_lift
        # And where a foot without a lock has been left too far away.
        short = length(ends - self.roots) - np.maximum(intent.sizes, intent.spans)
        least = intent.lifts + heels.lifts_by(1.05 * short.clip(0)) * intent.standing * (
            end.weight + intent.knee.weight == 0
        )
        lifts = (
            least + (heels.lifts_within(most + np.pi * (free == 0), least, knees) - least) * free
        )
        return lifts, heels.lifted(lifts)

    def turns(self, ends: Points) -> tuple[Quaternions, Quaternions]:
        """Of the upper and the lower bone."""
        intent, (line, hinge) = self.intent, self._hinges(ends)
        change = np.abs(length(ends - self.roots) - intent.spans) / (UNLOCKING * intent.sizes)
        upper, lower = intent.solved(
            ends - self.roots, np.clip(change.round(3), self.end.weight, 1)
        )
        twist = about(line, angle_about(line, rotate(upper, intent.hinges), hinge))
        return multiply(twist, upper), multiply(twist, lower)

    def swings(self, ends: Points) -> Quaternions:
        intent = self.intent
        start = power(intent.plain, 1 - intent.engaged)
        before = unit(between(self.end.place, self.end.animated, intent.engaged) - intent.roots)
        line, hinge = self._hinges(ends)
        turn = swing(before, line)
        own = rotate(turn, hinge_across(before, rotate(start, intent.hinges)))
        return multiply(about(line, angle_about(line, own, hinge)), turn)

    def reached(self, ends: Points) -> Points:
        """A limb that pulls stretches no more than it is animated to; any other, than it did."""
        intent, way = self.intent, ends - self.roots
        before = between(self.end.place, self.end.animated, self.end.pulling) - intent.roots
        longest = np.maximum(
            UNSTRETCHED * intent.sizes,
            np.maximum(length(before), np.minimum(intent.spans, intent.sizes)) + 1e-9,
        )
        return np.asarray(self.roots + unit(way) * np.minimum(length(way), longest)[..., None])

    def hand_turns(self, lower: Quaternions) -> Quaternions:
        """A hand that reaches goes with its forearm, unless a lock holds its turn or a pivot."""
        end = self.end
        is_loose = 1 - end.turn_weight / np.maximum(end.weight, np.maximum(end.turn_weight, 1e-9))
        follows = (
            np.maximum(
                self.intent.engaged * is_loose * ~end.is_pivot,
                self.intent.knee.weight * (1 - end.weight),
            )
            * self.arms
        )
        held = power(self.free, (1 - end.weight) * (1 - end.turn_weight))
        return multiply(rotations.blend(held, lower, follows * (1 - end.turn_weight)), held)

    def finger_lifts(self, wrists: Points, turns: Quaternions) -> Quaternions:
        """The wrist bends back until the fingers are out of the floor."""
        intent, motion = self.intent, self.intent.motion
        tips = np.reshape([limb.tip for limb in intent.character.limbs], (-1, 3))
        own = apply(motion.turns[:, intent.character.uppers + 2], tips)
        way, size = rotate(turns, own), np.maximum(length(tips), 1e-6)
        lowest = np.minimum(
            intent.floor[:, None] + PALM,
            (self.end.place + apply(self.end.turn, tips))[..., 2]
            + intent.engaged * self.end.weight,
        )
        lowest = np.minimum(lowest, wrists[..., 2])
        wanted = np.arccos(((wrists[..., 2] - lowest) / size).clip(0, 1))
        needed: Numbers = (wanted - angle_between(way, -UP)).clip(0) * (1 - self.end.turn_weight)
        outward = unit((wrists - self.pose.places[:, :1]) * (1, 1, 0))
        axis = cross(-UP, unit(way) + outward)
        return about(axis, needed * (self.arms & ~self.end.is_pivot))

    def twisted(self, lower: Quaternions, hand: Quaternions) -> Quaternions:
        """The forearm takes its share of a twist of the wrist."""
        line = unit(rotate(lower, self.intent.bones[1]))
        wrist = multiply(hand, inverse(lower))
        twist = 2 * np.arctan2(
            dot(wrist[..., 1:], line) * np.sign(wrist[..., 0]), np.abs(wrist[..., 0])
        )
        size = np.minimum(FOREARM_SHARE * np.abs(twist), (np.abs(twist) - WRIST_TWIST).clip(0))
        # Near half a turn, either way round is as short.
        size *= eased(2 * (np.pi - np.abs(twist))) * eased(
            5 * np.hypot(wrist[..., 0], dot(wrist[..., 1:], line))
        )
        return multiply(about(line, np.sign(twist) * size * self.end.pulling * self.arms), lower)
