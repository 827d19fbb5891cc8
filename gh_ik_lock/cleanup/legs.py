"""How a leg gets to its shifted foot: by the knee first, then the heel, then the hips."""

from dataclasses import dataclass

import numpy as np

from ..motion.rotations import (
    TINY,
    Array,
    angle_between,
    dot,
    from_rotation_vector,
    length,
    multiply,
    power,
    rotate,
    swing,
    unit,
)
from .contacts import Contacts
from .signals import ease, frames_from, frames_in, slope_limited_cover, smooth, smooth_cover
from .tracks import LEVEL, UP, LimbTrack, PlantSettings

# Slack is how far a leg is short of straight, in leg lengths. Below this much, the knee resists.
RESISTING_SLACK = 0.03
KEPT_SLACK = 0.55
# Shares of the slack that is left, given up before the hips drop and before the foot slides.
SLACK_BEFORE_HIPS, SLACK_BEFORE_SLIDING = 0.3, 0.9
KNEE_SMOOTHING_SECONDS = 0.025
SLOW_KNEE = np.radians(20)  # a second
RELEASE_SECONDS = 0.12
STEADYING_SECONDS = 0.05
SLIGHT_SHAKE = 0.004
HIP_EASE_SECONDS = 0.2
HEEL_PRESS = np.radians(1.5)
TIPTOE = np.radians(20)  # between foot and leg; any straighter gains no reach
POP_MARGIN = np.radians(0.5)
MOST_GIVEN_TO_KNEE = 0.006
NEGLIGIBLE = 5e-4


@dataclass(frozen=True)
class FootGoal:
    """The change to a foot: its ankle's shift, its turn, and how far it falls short of its spot."""

    shift: Array
    turn: Array
    shortfall: Array


@dataclass(frozen=True)
class Shares:
    """On each frame, from 0 to 1: how much of each kind of correction is allowed."""

    hold: Array  # the foot must be at its spot, whatever the knee would like
    heel: Array  # the foot may turn about its ball
    ours: Array  # clear of the user's own locks
    hips: Array


def _shares(contacts: Contacts, joined: tuple[bool, bool], release: int) -> Shares:
    from_contact, from_user = frames_from(contacts.planted), frames_from(contacts.left_alone)
    hold = 1 - ease(from_contact / release)
    off_heel = ease(frames_from(contacts.planted & ~contacts.on_ball) / release)
    ours = ease(from_user / np.clip(from_user + from_contact, 1, 2 * release))
    # Where uncorrected motion joins on, nothing but the foot's own shift may be left.
    ends = np.zeros(len(hold), dtype=bool)
    ends[[0, -1]] = joined
    inside = ease(frames_from(ends) / release)
    return Shares(np.maximum(hold, 1 - inside), hold * inside * off_heel, ours, ours * inside)


class Leg:
    """A limb with its shifted foot, to be solved for a given drop of the hips."""

    def __init__(
        self,
        track: LimbTrack,
        contacts: Contacts,
        shifts: Array,
        fps: float,
        settings: PlantSettings,
        joined: tuple[bool, bool],
    ) -> None:
        self.track, self.fps, self.settings = track, fps, settings
        self.ankle, self.ball = track.ankle + shifts, track.ball + shifts
        self.thigh, self.shin = length(track.knee - track.hip), length(track.ankle - track.knee)
        self.full = self.thigh + self.shin
        self.animated_reach = length(track.ankle - track.hip)
        self.animated_bend = self._bend(self.animated_reach)
        self.fastest_knee = max(np.abs(np.diff(self.animated_bend)).max(), SLOW_KNEE / fps)
        self.planted = contacts.planted
        self.shares = _shares(contacts, joined, frames_in(RELEASE_SECONDS, fps) + 1)
        self.aim = self._steadying_turn(shifts)
        self.ankle = self.ball + rotate(self.aim, self.ankle - self.ball)

    def needed_drop(self) -> Array:
        """How far the hips must come down once knee and heel have done what they can."""
        hip = self.track.hip
        reach = self._easy_reach(hip)
        ankle, _ = self._lift_heel(hip, reach)
        reach = reach + SLACK_BEFORE_HIPS * (self.full - reach) + NEGLIGIBLE * self.track.size
        height, across = (hip - ankle)[:, 2], length((hip - ankle) * LEVEL)
        drop = height - np.sqrt(np.maximum(reach**2 - across**2, 0))
        # Lowering the body does little for a leg that is held out sideways.
        upright = ease(height / self.full / 0.25 - 1)
        return np.asarray(np.maximum(drop, 0) * upright * self.planted)

    def goal(self, drop: Array) -> FootGoal:
        """A limb with no contacts, or on frames that are not ours, just goes with the hips."""
        goal, share = self._solved(drop), self.shares.ours * self.planted.any()
        carried = -UP * drop[:, None] * self.track.hangs_from_hips
        shift = carried + (goal.shift - carried) * share[:, None]
        return FootGoal(shift, power(goal.turn, share), goal.shortfall)

    def _solved(self, drop: Array) -> FootGoal:
        track = self.track
        if not track.is_jointed:
            return FootGoal(self.ankle - track.ankle, self.aim, 0 * drop)
        hip = track.hip - UP * drop[:, None] * track.hangs_from_hips
        easy = self._easy_reach(hip)
        ankle, turn = self._lift_heel(hip, easy)
        needed = length(ankle - hip)
        # A planted foot gets all the leg there is. One in the air gives way to the knee.
        longest = np.maximum(easy + SLACK_BEFORE_SLIDING * (self.full - easy), self.animated_reach)
        reach = easy + (np.minimum(needed, longest) - easy) * self.shares.hold
        shortfall = np.maximum(needed - reach, 0) * self.planted
        # A nearly straight knee turns a millimetre of noise into a pop: let the foot have that.
        calm = slope_limited_cover(self._bend(reach), 1.2 * self.fastest_knee + POP_MARGIN)
        reach = np.maximum(self._reach(calm), reach - MOST_GIVEN_TO_KNEE * track.size)
        reached = hip + unit(ankle - hip) * reach[:, None]
        return FootGoal(reached - track.ankle, multiply(turn, self.aim), shortfall)

    def _steadying_turn(self, shifts: Array) -> Array:
        """Where only the ball shakes, aim the foot at its spot rather than shake the ankle too."""
        radius = frames_in(STEADYING_SECONDS, self.fps)
        shake = smooth(shifts, radius) - shifts
        shake = unit(shake) * np.maximum(length(shake) - SLIGHT_SHAKE * self.track.size, 0)[:, None]
        calming = smooth(self.ankle, radius) - self.ankle
        share = np.clip(dot(calming, shake) / (dot(shake, shake) + TINY * self.full**2), 0, 1)
        foot = self.ankle - self.ball
        share *= self.shares.heel * self.track.has_ball
        return swing(foot, foot + shake * share[:, None])

    def _easy_reach(self, hip: Array) -> Array:
        """The hip-to-ankle distance nearest the needed one at which the knee does not pop."""
        slack = self.full - length(self.ankle - hip)
        soft = np.clip(self.full - self.animated_reach, 0, RESISTING_SLACK * self.full)
        give = (1 - KEPT_SLACK) * soft + TINY
        resisted = soft - give * (1 - np.exp(np.minimum(slack - soft, 0) / give))
        bend = self._bend(self.full - np.where(slack < soft, resisted, slack))
        change = smooth(bend - self.animated_bend, round(KNEE_SMOOTHING_SECONDS * self.fps))
        return self._reach(slope_limited_cover(self.animated_bend + change, self.fastest_knee))

    def _reach(self, bend: Array) -> Array:
        cosine = np.cos(np.clip(bend, 0, np.pi))
        square = self.thigh**2 + self.shin**2 + 2 * self.thigh * self.shin * cosine
        return np.asarray(np.sqrt(np.maximum(square, 0)))

    def _bend(self, reach: Array) -> Array:
        return np.pi - corner_angle(self.thigh, self.shin, reach)

    def _lift_heel(self, hip: Array, reach: Array) -> tuple[Array, Array]:
        """Roll the foot about its ball, towards having the ankle at that distance from the hip."""
        foot, leg = self.ankle - self.ball, hip - self.ball
        angle = angle_between(foot, leg)
        most = np.clip(angle - TIPTOE, 0, self.settings.max_heel_lift) * self.track.has_ball
        lift = angle - corner_angle(length(foot), length(leg), reach)
        lift = np.clip(lift, -np.minimum(HEEL_PRESS, most), most) * self.shares.heel
        turn = from_rotation_vector(unit(np.cross(foot, leg)) * lift[:, None])
        return self.ball + rotate(turn, foot), turn


def corner_angle(first: Array, second: Array, opposite: Array) -> Array:
    """The angle between two sides of a triangle, from the lengths of all three."""
    cosine = (first**2 + second**2 - opposite**2) / np.maximum(2 * first * second, TINY)
    return np.asarray(np.arccos(np.clip(cosine, -1.0, 1.0)))


def hip_drop(legs: list[Leg], fps: float, settings: PlantSettings) -> Array:
    """One smooth drop of the hips that serves every leg."""
    drop = np.zeros(len(legs[0].ankle))
    if not all(leg.track.is_chosen for leg in legs):
        return drop  # a foot that is left alone would sink
    for leg in legs:
        track = leg.track
        if track.is_leg and track.is_jointed and track.hangs_from_hips:
            most = settings.max_hip_drop * track.size
            drop = np.maximum(drop, np.minimum(leg.needed_drop(), most))
    freedom = np.min([leg.shares.hips for leg in legs], axis=0)
    return np.asarray(smooth_cover(drop, frames_in(HIP_EASE_SECONDS, fps)) * freedom)
