"""One limb's part in the solve: what its foot, heel and knee may do, and at what cost.

Lengths are in leg lengths. Its unknowns are the ball's shift against the body, and the heel's lift.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..motion import two_bone
from ..motion.rotations import (
    TINY,
    Array,
    about,
    angle_between,
    cross,
    dot,
    eased,
    length,
    multiply,
    rotate,
    unit,
)
from ..motion.signals import both_ends, frames_from, frames_in, path_of
from ..solve.quantity import FROZEN, SPEED, VALUE, Quantity, beyond
from .contacts import Contacts, held_steps
from .feet import across_foot
from .floor import Footing
from .hips import Hips
from .knees import Knee
from .ranges import Ranges
from .settings import PlantSettings
from .tracks import LEVEL, UP, LimbTrack

#: Weights, beside 1 for shifting a foot. What is held is so to a thousandth of a millimetre.
HELD, KNEEL = 1e10, 1e5
SIDEWAYS_COST, DANGLING_COST = 3.0, 10.0
LIFT_COST, LIFT_OFF_THE_GROUND_COST = 0.08, 1.0
#: How long a change takes, in seconds.
FOOT_SECONDS, LIFT_SECONDS = 0.05, 0.05
RELEASE_SECONDS = 0.12
HEEL_PRESS = np.radians(1.5)
TIPTOE = np.radians(20)  # between foot and leg; any straighter gains no reach
#: Shares of a leg's slack. With less left, the heel helps, and then the hips.
SLACK_BEFORE_HEEL, SLACK_BEFORE_HIPS = 0.45, 0.2
#: A knee may be this much quicker on terrain than on the flat.
ON_TERRAIN = 1.4
STRAY, STRAY_COST = 0.004, 1000.0
HEEL_DOWN = 0.01
ROUNDING, NUDGE = 1e-4, 1e-5
#: A joint's range that cannot be kept gives way at this force, before it distorts the whole leg.
MOST_RANGE_FORCE = 10.0
#: With more weight, a step lands just inside the range, and the next one leaves it again.
FIRMEST_RANGE = 1000.0


@dataclass(frozen=True)
class Aim:
    """What is asked of one limb."""

    #: As animated. Its knee keeps as near to this as it can.
    source: LimbTrack
    #: Where it would be if nothing held it.
    start: LimbTrack
    contacts: Contacts
    footing: Footing
    #: Whether it must keep to its way over the ground, whose heights were taken there.
    keeps_course: bool = False


class Leg:
    def __init__(
        self,
        aim: Aim,
        first: int,
        size: float,
        untouched: Array,
        fps: float,
        settings: PlantSettings,
    ) -> None:
        """`first` is the number of its first unknown. Nothing changes where it is `untouched`."""
        self.aim, self.first, self.size, self.fps = aim, first, size, fps
        track, contacts = aim.start, aim.contacts
        self.hip, self.ball = track.hip / size, track.ball / size
        self.to_ankle = track.ankle / size - self.ball
        self.to_heel = track.on_foot(contacts.heel) / size - self.ball
        self.axis = across_foot(track, contacts.heel)
        haste = ON_TERRAIN if aim.keeps_course else 1.0
        self.knee = Knee(aim.source, size, fps, haste) if track.is_jointed else None
        self.planted, self.frozen = contacts.planted, untouched | contacts.left_alone
        self.fade = frames_in(settings.fade, fps)
        self.dangling = contacts.dangling & (not aim.keeps_course)
        self.far = frames_from(self.planted | self.dangling) > self.fade
        #: The frames near one on which the foot has had to be lifted out of the ground.
        self.lifted = np.zeros_like(self.far)
        #: The frames near one on which the knee has needed help.
        self.helped = np.zeros_like(self.far)
        self.freedom = eased(frames_from(self.frozen) / (frames_in(RELEASE_SECONDS, fps) + 1))
        self.lowest = [
            self._eased_in(lowest / size, points[:, 2])
            for lowest, points in (
                (aim.footing.lowest_ball, self.ball),
                (aim.footing.lowest_heel, self.ball + self.to_heel),
            )
        ]
        self.level = self._level()
        self.lift_limits = self._lift_limits(settings.max_heel_lift)
        self.slid = self._slid()
        self.most_shift = settings.max_shift

    def free_near(self, frames: Array) -> None:
        self.far &= frames_from(frames) > self.fade

    def _eased_in(self, lowest: Array, height: Array) -> Array:
        """Beside frames that must not change, a foot comes out of the ground by degrees."""
        return np.asarray(lowest - np.maximum(lowest - height, 0) * (1 - self.freedom))

    def _level(self) -> Array:
        level, down = self.aim.footing.level / self.size, self.aim.contacts.ball_down
        for span in self.aim.contacts.spans:
            if len(stuck := span.start + np.flatnonzero((self.frozen & down)[span])):
                level[span] = np.interp(range(span.start, span.stop), stuck, self.ball[stuck, 2])
                self.lowest[0][span] = self.lowest[1][span] = -np.inf
        return np.asarray(np.nan_to_num(level))

    def _slid(self) -> Array:
        """How far each contact slides along X and Y. Its spot is kept within that."""
        contacts, slid = self.aim.contacts, np.full((len(self.ball), 2), np.inf)
        path = path_of(held_steps(self.aim.start, contacts.on_ball, contacts.heel)) / self.size
        for span in contacts.spans:
            slid[span] = np.ptp(path[span, :2], axis=0) + STRAY
        return slid

    def _lift_limits(self, most: float) -> tuple[Array, Array]:
        """A heel that is up may come half of the way down, and one under the floor must rise."""
        foot = length(self.to_heel) + TINY
        raised = np.arcsin(np.clip(self.to_heel[:, 2] / foot, -1, 1))
        room = angle_between(self.to_ankle, self.hip - self.ball) - TIPTOE
        return -np.minimum(HEEL_PRESS + raised.clip(0) / 2, most), np.clip(room, 0, most)

    def _lift(self, own: Array) -> Array:
        return about(self.axis, own[3])

    def _leg(self, own: Array) -> Array:
        """From the hip to the ankle."""
        return np.asarray(self.ball + own[:3].T + rotate(self._lift(own), self.to_ankle) - self.hip)

    def loosen(self, hips: Hips, own: Array) -> Array:
        """Free the foot where it is in the ground, and the heel where the knee needs help.

        Returns the frames on which the knee needs the hips too.
        """
        turn = self._lift(own)
        ball = self.ball + own[:3].T
        height = (ball + hips.shift * self.aim.start.hangs_from_hips)[:, 2] + ROUNDING
        is_heel_sunk = height + rotate(turn, self.to_heel)[:, 2] < self.lowest[1]
        self.lifted |= frames_from((height < self.lowest[0]) | is_heel_sunk) <= self.fade
        reach = length(self._leg(own))
        stretched = taut = pops = straight = limited = np.zeros_like(self.far)
        if self.knee:
            stretched, taut = (
                self.knee.is_stretched(reach, x) for x in (SLACK_BEFORE_HEEL, SLACK_BEFORE_HIPS)
            )
            pops, straight = self.knee.pops(reach), self.knee.leaves_straight(reach)
            limited = self.knee.is_past_a_limit(reach) & (reach < self.knee.full)
        if ranges := self.aim.start.ranges:
            excess = beyond(self._angles(ranges, own), ranges.low, ranges.high)
            limited = limited | (np.abs(excess) > ROUNDING).any(axis=(1, 2))
        is_strained = pops | straight | limited
        self.helped |= frames_from(stretched | is_strained | is_heel_sunk) <= self.fade
        is_heel_spent = (own[3] >= self.lift_limits[1] / 2) | ~self.aim.contacts.on_ball
        is_heel_spent |= not self.aim.start.has_ball
        return np.asarray(((taut & is_heel_spent) | is_strained) & self.planted)

    def quantities(self, hips: Hips, own: Array, firmness: float) -> list[Quantity]:
        """`own` are its unknowns so far. `firmness` weighs the limits."""
        shift, turn = own[:3].T, self._lift(own)
        to_ankle, to_heel = rotate(turn, self.to_ankle), rotate(turn, self.to_heel)
        ball = self.ball + shift + hips.shift * self.aim.start.hangs_from_hips
        found = [*self._costs(own), *self._holds(hips, ball, to_heel, firmness)]
        low, high = self.lift_limits
        found[3].within(VALUE, firmness, low, high)
        for each, most in zip(found, self.slid.T, strict=False):
            each.within(VALUE, min(firmness, STRAY_COST), -most, most)
        if self.knee:
            leg = self._leg(own)
            slopes = self._slopes(unit(leg), cross(self.axis, to_ankle))
            of_knee, pull = self.knee.quantities(length(leg), slopes, firmness)
            found += of_knee
            # Slopes do not show that a leg swings on a circle. Pulled hard, it would overshoot.
            for at, arm in enumerate((1.0, 1.0, 1.0, length(to_ankle))):
                found.append(Quantity(0 * pull, {self.first + at: 1.0}).near(VALUE, pull * arm))
        return found + self._ranges(own, firmness)

    def _angles(self, ranges: Ranges, own: Array) -> Array:
        foot = multiply(self._lift(own), self.aim.start.rotation)
        return ranges.angles(self._leg(own) * self.size, foot)

    def _ranges(self, own: Array, firmness: float) -> list[Quantity]:
        if (ranges := self.aim.start.ranges) is None:
            return []
        angles = self._angles(ranges, own)
        nudged = (self._angles(ranges, own + NUDGE * way[:, None]) for way in np.eye(4))
        slopes, weight = [(x - angles) / NUDGE for x in nudged], min(firmness, FIRMEST_RANGE)
        return [
            Quantity(
                angles[:, number, axis],
                {self.first + at: each[:, number, axis] for at, each in enumerate(slopes)},
            ).within(VALUE, weight, low, ranges.high[number, axis], MOST_RANGE_FORCE)
            for (number, axis), low in np.ndenumerate(ranges.low)
        ]

    def is_fixed(self) -> Array:
        """Which of its unknowns stay zero, on each frame."""
        on_heel = self.planted & ~self.aim.contacts.on_ball
        level = self.frozen | (self.far if not self.aim.keeps_course else ~on_heel)
        height = self.frozen | (self.far & ~self.lifted & (not self.aim.keeps_course))
        rigid = not (self.aim.start.has_ball and self.lift_limits[1].any())
        return np.array([level, level, height, height | rigid | ~self.helped])

    def _costs(self, own: Array) -> list[Quantity]:
        found = [Quantity(values, {self.first + at: 1.0}) for at, values in enumerate(own)]
        for each, cost in zip(found, (SIDEWAYS_COST, SIDEWAYS_COST, 1.0), strict=False):
            each.smooth(cost, FOOT_SECONDS * self.fps)
        is_flat = self.planted & (self.to_heel[:, 2] < HEEL_DOWN)
        found[3].smooth(LIFT_COST + LIFT_OFF_THE_GROUND_COST * is_flat, LIFT_SECONDS * self.fps)
        for each, fixed in zip(found, self.is_fixed(), strict=True):
            each.near(VALUE, FROZEN * fixed)
        return found

    def _holds(self, hips: Hips, ball: Array, to_heel: Array, firmness: float) -> list[Quantity]:
        contacts, found = self.aim.contacts, []
        held, lever = both_ends(self.planted), cross(self.axis, to_heel)
        on_ball, down = both_ends(contacts.on_ball), contacts.ball_down
        for axis in range(3):
            slopes = {self.first + axis: 1.0, **hips.slopes(axis, self.aim.start)}
            front = Quantity(ball[:, axis], slopes)
            back = Quantity((ball + to_heel)[:, axis], {**slopes, self.first + 3: lever[:, axis]})
            if axis < 2:
                front.near(SPEED, HELD * on_ball)
                back.near(SPEED, HELD * (held & ~on_ball))
            else:
                front.near(VALUE, HELD * down, self.level)
                back.near(SPEED, firmness * self.fps**2 / 1000 * (held & ~both_ends(down)))
                # It may yet be resting on something, so it does not sink with the hips.
                front.near(
                    VALUE, DANGLING_COST * self.dangling, self.aim.source.ball[:, 2] / self.size
                )
                front.within(VALUE, firmness * ~down, self.lowest[0], np.inf)
                back.within(VALUE, firmness / 10, self.lowest[1], np.inf)
            found += [front, back]
        return found

    def _slopes(self, direction: Array, lever: Array) -> dict[int, Array]:
        """How the ankle's place along a direction changes with the unknowns."""
        columns = range(self.first, self.first + 4)
        return dict(zip(columns, [*direction.T, dot(direction, lever)], strict=True))

    def kneeling(self, hips: Hips, own: Array, aim: Aim) -> list[Quantity]:
        """Holds its knee through the contacts of `aim`."""
        to_ankle, leg = rotate(self._lift(own), self.to_ankle), self._leg(own)
        knee = self.knee_from_hip(leg)
        moves = [(self.knee_from_hip(leg + NUDGE * way) - knee) / NUDGE for way in np.eye(3)]
        found, planted = [], aim.contacts.planted
        for axis in range(3):
            slopes = self._slopes(np.array(moves)[:, :, axis].T, cross(self.axis, to_ankle))
            place = (self.hip + hips.shift + knee)[:, axis]
            found.append(Quantity(place, {**slopes, **hips.slopes(axis, self.aim.start)}))
            found[-1].near(SPEED, KNEEL * self.fps**2 * both_ends(planted))
        found[2].near(VALUE, KNEEL / 100 * planted, np.nan_to_num(aim.footing.level) / self.size)
        return found

    def knee_from_hip(self, leg: Array) -> Array:
        source = self.aim.source
        thigh, shin = (
            (source.knee - source.hip) / self.size,
            (source.ankle - source.knee) / self.size,
        )
        return rotate(two_bone.solve(thigh, shin, leg, unit(cross(thigh, shin)))[0], thigh)

    def result(self, hips: Hips, own: Array) -> tuple[LimbTrack, Array]:
        """The limb as solved, and how far its foot falls short of its spot."""
        track = self.aim.start
        carried = hips.shift * track.hangs_from_hips
        turn = self._lift(own)
        wanted = self.ball + carried + own[:3].T
        # The solve comes very near to the limits. From here on they are kept exactly.
        shift = own[:3].T.copy()
        shift[:, :2] *= (self.most_shift / length(shift * LEVEL).clip(self.most_shift))[:, None]
        ball = self.ball + carried + shift
        ball += UP * (np.maximum(self.lowest[0] - ball[:, 2], 0) * ~self.frozen)[:, None]
        leg = ball + rotate(turn, self.to_ankle) - self.hip - carried
        if self.knee:
            given = (self.knee.calm_reach(length(leg)) - length(leg)) * ~self.frozen
            ball += unit(leg) * given[:, None]
            leg += unit(leg) * given[:, None]
        solved = track.moved(carried * self.size).with_foot(ball * self.size, turn)
        if self.knee:
            solved = replace(solved, knee=solved.hip + self.knee_from_hip(leg) * self.size)
        return solved, length(wanted - ball) * self.planted * self.size
