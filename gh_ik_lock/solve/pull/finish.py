"""Pose the limbs on the solved trunk, in closed form. Arrays are [frame, limb]."""

from dataclasses import replace

import numpy as np

from ...character import Role
from ...motion import rotations
from ...motion.arrays import Array, Axes, Directions, Points, Quaternions, Radians
from ...motion.rotations import (
    about,
    angle_about,
    between,
    cross,
    length,
    multiply,
    power,
    rotate,
    unit,
)
from ..body import Trunk
from ..correction import Correction
from ..limbs import bend_at, bone_axes, hinge_across, swivelled, transported
from . import arms
from .heels import MOST_BENT
from .intent import Intent

#: As shares of a limb: where IK starts to stretch, and the change that turns a backward knee.
UNSTRETCHED, UNLOCKING = 0.996, 0.002
#: An ankle bends this much past its range, or its animation, before the heel lifts.
ANKLE_GIVE = np.radians(6)
#: A knee this near its limb's line points nowhere.
ON_THE_LINE = 0.002


def finished(intent: Intent, pose: Trunk, unknowns: Array) -> Correction:
    character, end, limbs = intent.character, intent.end, _Limbs(intent, pose)
    (places, turns), uppers = _trunk(intent, pose), character.uppers
    lifts, aims = limbs.heel_lifts(limbs.ends())
    line, hinge = limbs.plane(aims)
    upper, lower = limbs.turns(aims, line, hinge)
    locked = _change(end.turn, intent.motion.turns[:, uppers + 2])
    level = multiply(arms.hand_turns(intent, limbs.free, lower), locked)
    fingers = arms.finger_lifts(intent, places[:, :1], aims, level)
    lift = multiply(intent.heels.turns(lifts), fingers)
    own = multiply(lift, level)
    twisted = arms.twisted(intent, lower, own)

    # Toes stay flat for as long as they are on the floor.
    turns[:, character.toes] = multiply(power(lift, intent.rise.hanging[:, None]), level)
    turns[:, uppers], turns[:, uppers + 1], turns[:, uppers + 2] = upper, twisted, own
    places[:, uppers], places[:, uppers + 2] = limbs.roots, limbs.reached(aims)
    places[:, uppers + 1] = limbs.roots + rotate(upper, intent.bones[0])
    changes = pose.values, intent.own_way, intent.knee.weight, lift[..., 1:], twisted - lower
    is_needed = np.hstack([x.reshape(len(x), -1) for x in changes]).round(6).any(axis=1)
    swings = limbs.swings(line, hinge)
    return Correction(places, turns, aims, lift, swings, intent.knees, is_needed, unknowns)


def _change(turns: Axes, before: Axes) -> Quaternions:
    return rotations.from_matrix(turns @ before.swapaxes(-1, -2))


def _trunk(intent: Intent, pose: Trunk) -> tuple[Points, Quaternions]:
    """With room for the other joints."""
    motion, trunk = intent.motion, slice(len(intent.character.trunk))
    places, turns = motion.places.copy(), np.empty((*motion.places.shape[:2], 4))
    places[:, trunk], turns[:, trunk] = pose.places, rotations.from_matrix(pose.changes)
    for contact in (each for each in intent.on_trunk if each.joint):
        # As far as it does not pull, a lock takes its bone off the joint.
        joint, gap = contact.joint, contact.goal - pose.carried(contact.joint, contact.point)
        places[:, joint] += gap * (contact.weight * (1 - contact.pull))[:, None]
        if intent.character.joints[joint].role is Role.CARRIED:
            locked = _change(contact.turn, motion.turns[:, joint])
            turns[:, joint] = multiply(power(turns[:, joint], 1 - contact.turn_weight), locked)
    return places, turns


class _Limbs:
    def __init__(self, intent: Intent, pose: Trunk) -> None:
        self.intent, self.end, self.roots = intent, intent.end, pose.roots
        change = pose.changes[:, intent.character.carriers]
        self.home, self.home_hinge = intent.limbs.homes(change)
        carried = np.where(intent.legs[:, None], rotations.IDENTITY, rotations.from_matrix(change))
        #: How a limb turns as one piece if nothing holds it, and the way to its end then.
        self.free = multiply(arms.falling(intent, pose, carried), carried)
        self.way = rotate(self.free, self.end.animated - intent.roots)
        self.loose = (1 - self.end.weight) * (1 - intent.knee.weight) * ~intent.legs

        line = unit(self.end.animated - intent.roots)
        hinge, fallen = hinge_across(line, intent.hinges), unit(self.way)
        at_home = transported(rotate(carried, hinge), rotate(carried, line), self.home)
        unfallen = transported(at_home, self.home, fallen)
        fall = angle_about(fallen, unfallen, rotate(self.free, hinge))
        self.swivels = pose.values[:, pose.body.unknowns.swivels] + fall * self.loose

    def ends(self) -> Points:
        intent, end = self.intent, self.end
        plain = intent.ends + (self.roots + self.way - end.animated) * self.loose[..., None]
        steps = between(intent.ends - end.place + end.animated, end.goal, end.lag)
        arcs = self.roots + arms.arcs(intent, self.home, self.way, end.goal - self.roots)
        reaching = np.where((intent.legs | (end.lag == 1))[..., None], steps, arcs)
        return arms.above_the_floor(intent, between(plain, reaching, intent.own_way))

    def plane(self, ends: Points) -> tuple[Directions, Directions]:
        """The line of each limb, and its hinge."""
        line, weight = unit(ends - self.roots), self.intent.knee.weight
        hinge = swivelled(transported(self.home_hinge, self.home, line), line, self.swivels)
        if weight.any():
            hinge = swivelled(hinge, line, self._to_pins(line, cross(line, hinge)))
        return line, hinge

    def _to_pins(self, line: Directions, knees: Directions) -> Radians:
        """The turn about its line that brings each pinned knee to its side."""
        to_knee = self.intent.knees - self.roots
        clear = length(cross(line, to_knee)) ** 2
        share = self.intent.knee.weight * clear / (clear + ON_THE_LINE**2)
        return np.asarray(angle_about(line, knees, to_knee) * share)

    def heel_lifts(self, ends: Points) -> tuple[Radians, Points]:
        """With them, the ends. A heel lifts where its ankle runs out, or its leg is too short."""
        intent, heels, lengths = self.intent, self.intent.heels, self.intent.motion.lengths
        before = heels.bend(0 * intent.lifts, intent.roots + rotate(intent.plain, intent.bones[0]))
        heels = replace(heels, ankles=ends - heels.lifted(intent.lifts) + heels.ankles)
        hinge = self.plane(ends)[1]
        stands = intent.standing * (intent.knee.weight == 0)

        def knees(ankles: Points) -> Points:
            line, bend = unit(ankles - self.roots), bend_at(length(ankles - self.roots), lengths)[0]
            thigh = bone_axes(line, hinge_across(line, hinge), bend, lengths)[:, :, 0, :, 2]
            return np.asarray(self.roots + thigh * lengths[..., :1])

        short = (length(ends - self.roots) - np.maximum(intent.sizes, intent.spans)).clip(0)
        least = intent.lifts + heels.lifts_by(1.05 * short) * stands * (self.end.weight == 0)
        share = stands * intent.may_lift * any(x.name == "ankle" for x in intent.character.ranges)
        most = np.maximum(MOST_BENT, before + ANKLE_GIVE) + ANKLE_GIVE + np.pi * (share == 0)
        lifts = least + (heels.lifts_within(most, least, knees) - least) * share
        return lifts, heels.lifted(lifts)

    def turns(
        self, ends: Points, line: Directions, hinge: Directions
    ) -> tuple[Quaternions, Quaternions]:
        """Of the upper and the lower bone."""
        intent, way = self.intent, ends - self.roots
        change = np.abs(length(way) - intent.spans) / (UNLOCKING * intent.sizes)
        upper, lower = intent.solved(way, np.clip(change.round(3), self.end.weight, 1))
        twist = about(line, angle_about(line, rotate(upper, intent.hinges), hinge))
        if (weight := intent.knee.weight).any():
            # A leg that is nearly straight may be animated a little off its hinge.
            rest = self._to_pins(line, rotate(multiply(twist, upper), intent.bones[0]))
            twist = multiply(about(line, rest * (weight == 1)), twist)
        return multiply(twist, upper), multiply(twist, lower)

    def swings(self, line: Directions, hinge: Directions) -> Quaternions:
        intent, end = self.intent, self.end
        before = unit(between(end.place, end.animated, intent.engaged) - intent.roots)
        own = hinge_across(before, rotate(power(intent.plain, 1 - intent.engaged), intent.hinges))
        swing = rotations.swing(before, line)
        return multiply(about(line, angle_about(line, rotate(swing, own), hinge)), swing)

    def reached(self, ends: Points) -> Points:
        """A limb that pulls stretches no more than it is animated to; any other, than it did."""
        intent, end, way = self.intent, self.end, ends - self.roots
        before = length(between(end.place, end.animated, end.pulling) - intent.roots)
        longest = np.maximum(before, intent.spans.clip(UNSTRETCHED * intent.sizes, intent.sizes))
        return np.asarray(self.roots + unit(way) * np.minimum(length(way), longest)[..., None])
