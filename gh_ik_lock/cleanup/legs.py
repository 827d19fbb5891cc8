"""One limb's part in the solve: what its foot, heel and knee may do, and at what cost.

Lengths are in leg lengths. Its unknowns are the ball's shift against the body, and the heel's lift.
"""

import itertools
from dataclasses import replace

import numpy as np

from ..motion import two_bone
from ..motion.rotations import (
    TINY,
    Array,
    about,
    angle_between,
    cross,
    dot,
    length,
    multiply,
    rotate,
    unit,
)
from ..motion.signals import both_ends, frames_from, frames_in
from ..solve.quantity import FROZEN, SPEED, VALUE, Quantity, beyond
from . import soles
from .feet import across_foot
from .hips import Hips
from .jolts import Calming
from .knees import Knee
from .leeway import ROUNDING, Aim, Leeway
from .ranges import Ranges
from .settings import PlantSettings
from .soles import BALL, HEEL, PARTS, TIP
from .tracks import LimbTrack

#: Weights, beside 1 for shifting a foot. What is held is so to a thousandth of a millimetre.
HELD, KNEEL = 1e10, 1e5
SIDEWAYS_COST = 3.0
LIFT_COST, LIFT_OFF_THE_GROUND_COST = 0.08, 1.0
#: How long a change takes, in seconds.
FOOT_SECONDS, LIFT_SECONDS = 0.05, 0.05
HEEL_PRESS = np.radians(1.5)
#: Toes go with a foot whose heel is pressed or lifted so little, and so need no lock.
STIFF_TOES = np.radians(3)
TIPTOE = np.radians(20)  # between foot and leg; any straighter gains no reach
#: Shares of a leg's slack. With less left, the heel helps, and then the hips.
SLACK_BEFORE_HEEL, SLACK_BEFORE_HIPS = 0.45, 0.2
#: A knee may be this much quicker on terrain than on the flat.
ON_TERRAIN = 1.4
#: For going further than its leeway: over the ground, and down.
STRAY_COST, SINKING_COST = 1000.0, 100.0
#: A foot that is moved further turns its shin, which takes the heel's skin along.
FAR = 0.03
HEEL_DOWN, NEAR_KNEE = 0.01, 0.1
NUDGE = 1e-5
#: A joint's range that cannot be kept gives way at this force, before it distorts the whole leg.
MOST_RANGE_FORCE = 10.0
#: With more weight, a step lands just inside the range, and the next one leaves it again.
FIRMEST_RANGE = 1000.0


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
        self.to_heel, self.axis = track.to_heel / size, across_foot(track)
        spots, bends = track.sole.spots(pose := track.pose), track.tip is not None
        #: [frame, part] from the ball to the skin that touches, as far as the heel's lift turns it.
        self.arms = soles.from_ball(pose, spots, with_toes=not bends) / size
        self.paths = track.touches / size
        haste = ON_TERRAIN if aim.keeps_course else 1.0
        # Stairs jolt a leg, and so does a crisp contact in motion that was smoothed.
        self.is_calmed = not (aim.keeps_course or settings.smooth)
        self.knee = Knee(aim.source, size, fps, haste) if track.is_jointed else None
        self.planted, self.frozen = contacts.planted, untouched | contacts.left_alone
        self.fade = frames_in(settings.fade, fps)
        self.far = frames_from(self.planted) > self.fade
        #: The frames near one on which the foot has had to be lifted out of the ground.
        self.lifted = np.zeros_like(self.far)
        #: The frames near one on which the knee has needed help.
        self.helped = np.zeros_like(self.far)
        self.leeway = Leeway(aim, size, self.frozen, fps, self.fade)
        self.start_gaps = self.gaps = self.leeway.gaps
        self.calming = [Calming(x / size, fps) for x in (aim.source.knee, aim.source.ankle)]
        self.lift_limits = self._lift_limits(settings.max_heel_lift)
        self.most_shift = settings.max_shift

    def free_near(self, frames: Array) -> None:
        is_near = frames_from(frames) <= self.fade
        self.far[is_near], self.leeway.slid[is_near & ~self.planted] = False, np.inf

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

    def _solved(self, hips: Hips, own: Array) -> LimbTrack:
        """A toe that can bend stays as it lies while the heel lifts."""
        start, source = self.aim.start, self.aim.source
        track = start.moved(hips.shift * start.hangs_from_hips * self.size)
        track = track.with_foot(track.ball + own[:3].T * self.size, self._lift(own))
        track = replace(track, toes=track.toes if start.tip is None else start.toes)
        if self.knee is None:
            return track
        upper, lower = self._turns(self._leg(own))
        knee = track.hip + rotate(upper, source.knee - source.hip)
        return replace(track, knee=knee, shin=multiply(lower, source.shin))

    def follow(self, hips: Hips, own: Array) -> None:
        """Take the pose of these unknowns, with a sole that touches where it did."""
        self.shift = own[:3].T + hips.shift * self.aim.start.hangs_from_hips
        self.turned = rotate(self._lift(own)[:, None], self.arms) if own[3].any() else self.arms
        self.gaps = self.start_gaps + self.shift[:, 2:] + (self.turned - self.arms)[..., 2]
        self.pressing = np.zeros(self.gaps.shape, bool)

    def _moves(self) -> Array:
        """[frame, part] of the skin that touches."""
        return np.asarray(self.shift[:, None] + self.turned - self.arms)

    def measure(self, hips: Hips, own: Array) -> None:
        """Take in how the skin has really moved: it also rolls, and goes with the shin."""
        self.follow(hips, own)
        if self.aim.start.sole.is_skin:
            solved = self._solved(hips, own)
            gaps = self.aim.footing.gaps(solved) / self.size
            if np.abs(own[:2]).max() > FAR:
                self.paths = solved.touches / self.size - self._moves()
            # What pressed on the ground still does, or it would fall through for a round.
            self.pressing = (self.gaps < self.leeway.lowest) & (gaps >= self.leeway.lowest)
            self.start_gaps, self.gaps = self.start_gaps + gaps - self.gaps, gaps

    def loosen(self, own: Array) -> Array:
        """Free the foot where it is in the ground, and the heel where the knee needs help.

        Returns the frames on which the knee needs the hips too.
        """
        is_sunk = self.gaps + ROUNDING < self.leeway.lowest
        self.lifted |= frames_from(is_sunk.any(axis=1)) <= self.fade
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
        self.helped |= frames_from(stretched | is_strained) <= self.fade
        is_heel_spent = (own[3] >= self.lift_limits[1] / 2) | (self.aim.contacts.parts != BALL)
        is_heel_spent |= not self.aim.start.has_ball
        return np.asarray(((taut & is_heel_spent) | is_strained) & self.planted)

    def quantities(self, hips: Hips, own: Array, firmness: float) -> list[Quantity]:
        """`own` are its unknowns so far. `firmness` weighs the limits."""
        found = [
            *self._costs(own),
            *self._holds(hips, firmness),
            *self._knee_height(hips, own, firmness),
        ]
        low, high = self.lift_limits
        found[3].within(VALUE, firmness, low, high)
        for each, most in zip(found, self.leeway.slid.T, strict=False):
            each.within(VALUE, min(firmness, STRAY_COST), -most, most)
        lowest = -self.leeway.most_sunk - hips.shift[:, 2].clip(0)
        found[2].within(VALUE, min(firmness, SINKING_COST), lowest, np.inf)
        if self.knee:
            leg = self._leg(own)
            slopes = self._slopes(unit(leg), self._lever(own))
            of_knee, pull = self.knee.quantities(length(leg), slopes, firmness)
            found += of_knee
            # Slopes do not show that a leg swings on a circle. Pulled hard, it would overshoot.
            for at, arm in enumerate((1.0, 1.0, 1.0, length(self.to_ankle))):
                found.append(Quantity(0 * pull, {self.first + at: 1.0}).near(VALUE, pull * arm))
        return found + self._ranges(own, firmness) + self._jolts(hips, own)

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
        on_heel = self.planted & (self.aim.contacts.parts != BALL)
        level = self.frozen | (self.far if not self.aim.keeps_course else ~on_heel)
        height = self.frozen | (self.far & ~self.lifted & (not self.aim.keeps_course))
        rigid = not (self.aim.start.has_ball and self.lift_limits[1].any())
        # A heel whose place is a guess is nothing to turn the foot about.
        bears = (
            self.aim.contacts.firm
            & (self.leeway.touching == HEEL)
            & (not self.aim.start.sole.is_known)
        )
        return np.array([level, level, height, height | rigid | bears | ~self.helped])

    def _costs(self, own: Array) -> list[Quantity]:
        found = [Quantity(values, {self.first + at: 1.0}) for at, values in enumerate(own)]
        for each, cost in zip(found, (SIDEWAYS_COST, SIDEWAYS_COST, 1.0), strict=False):
            each.smooth(cost, FOOT_SECONDS * self.fps)
        is_flat = self.planted & (self.to_heel[:, 2] < HEEL_DOWN)
        found[3].smooth(LIFT_COST + LIFT_OFF_THE_GROUND_COST * is_flat, LIFT_SECONDS * self.fps)
        for each, fixed in zip(found, self.is_fixed(), strict=True):
            each.near(VALUE, FROZEN * fixed)
        return found

    def _holds(self, hips: Hips, firmness: float) -> list[Quantity]:
        """The skin that touches stays, the lowest part is on its level, and none is under it."""
        contacts, track, found = self.aim.contacts, self.aim.start, []
        leeway = self.leeway
        levers = cross(self.axis[:, None], self.turned)
        paths = self.paths + self._moves()
        for part, axis in itertools.product(PARTS, range(3)):
            slopes: dict[int, Array | float] = {self.first + axis: 1.0, **hips.slopes(axis, track)}
            slopes[self.first + 3] = levers[:, part, axis]
            if axis == 2:
                is_down = contacts.firm & (leeway.touching == part)
                height = Quantity(self.gaps[:, part], slopes).near(
                    VALUE, HELD * is_down, leeway.level
                )
                presses = self.pressing[:, part] & ~is_down
                height.near(VALUE, firmness * presses, np.where(presses, leeway.lowest[:, part], 0))
                height.near(VALUE, leeway.grazing * (leeway.touching == part), leeway.grazed)
                found.append(
                    height.within(VALUE, firmness * ~is_down, leeway.lowest[:, part], np.inf)
                )
            elif contacts.held[:, part].any():
                held = HELD * contacts.held[:, part]
                found.append(
                    Quantity(paths[:, part, axis], slopes).near(SPEED, held, leeway.creep[:, axis])
                )
        return found

    def _jolts(self, hips: Hips, own: Array) -> list[Quantity]:
        """A heel that is down has no part in calming them, or it would leave the floor."""
        if self.knee is None or not self.is_calmed:
            return []
        leg, top = self._leg(own), self.hip + hips.shift * self.aim.start.hangs_from_hips
        lever, found = self._lever(own) * (self.to_heel[:, 2:] > HEEL_DOWN), []
        if self.calming[0].look_at(top + self._thigh(leg)):
            found += self.calming[0].drawn(self._knee(hips, own, lever))
        if self.calming[1].look_at(top + leg):
            found += self.calming[1].drawn(
                self._point(hips, top + leg, np.eye(3)[:, None] + 0 * leg, lever)
            )
        return found + self.knee.jolts(length(leg), self._slopes(unit(leg), lever))

    def _lever(self, own: Array) -> Array:
        """How the ankle moves with the heel's lift."""
        return cross(self.axis, rotate(self._lift(own), self.to_ankle))

    def _thigh(self, leg: Array) -> Array:
        source = self.aim.source
        return rotate(self._turns(leg)[0], (source.knee - source.hip) / self.size)

    def _knee_height(self, hips: Hips, own: Array, firmness: float) -> list[Quantity]:
        """A knee is pushed no further into the floor than it is animated."""
        source, footing = self.aim.source, self.aim.footing
        # Without a sole, the floor is at the level of a joint already.
        floor = (footing.ground[:, BALL] + source.thickness * source.sole.is_known) / self.size
        animated = source.knee[:, 2] / self.size
        if not (self.knee and (footing.is_solid & (animated < floor + NEAR_KNEE)).any()):
            return []
        least = np.where(footing.is_solid, np.minimum(floor, animated), -np.inf)
        return [
            self._knee(hips, own, self._lever(own))[2].within(
                VALUE, min(firmness, FIRMEST_RANGE), least, np.inf, MOST_RANGE_FORCE
            )
        ]

    def _slopes(self, direction: Array, lever: Array) -> dict[int, Array]:
        """How the ankle's place along a direction changes with the unknowns."""
        columns = range(self.first, self.first + 4)
        return dict(zip(columns, [*direction.T, dot(direction, lever)], strict=True))

    def _knee(self, hips: Hips, own: Array, lever: Array) -> list[Quantity]:
        knee, *nudged = self._thigh(self._leg(own) + NUDGE * np.eye(4, 3, -1)[:, None])
        moves = (np.array(nudged) - knee) / NUDGE
        return self._point(hips, self.hip + hips.shift + knee, moves, lever)

    def _point(self, hips: Hips, place: Array, moves: Array, lever: Array) -> list[Quantity]:
        """Its place along each axis. `moves` is [ankle's axis, frame, axis]."""
        return [
            Quantity(
                place[:, axis],
                self._slopes(moves[:, :, axis].T, lever) | hips.slopes(axis, self.aim.start),
            )
            for axis in range(3)
        ]

    def kneeling(self, hips: Hips, own: Array, aim: Aim) -> list[Quantity]:
        """Holds its knee through the contacts of `aim`."""
        found, firm = self._knee(hips, own, self._lever(own)), aim.contacts.firm
        creep = np.broadcast_to(aim.creep / self.size, (len(firm) - 1, 3))
        for each, wanted in zip(found, creep.T, strict=True):
            each.near(SPEED, aim.grip * KNEEL * self.fps**2 * both_ends(firm), wanted)
        level = aim.start.knee[:, 2] - aim.footing.errors(aim.start)
        found[2].near(VALUE, KNEEL / 100 * firm, level / self.size)
        return found

    def _turns(self, leg: Array) -> tuple[Array, Array]:
        """Of the thigh and the shin."""
        source = self.aim.source
        thigh, shin = np.diff([source.hip, source.knee, source.ankle], axis=0) / self.size
        return two_bone.solve(thigh, shin, leg, unit(cross(thigh, shin)))

    def result(self, hips: Hips, own: Array) -> tuple[LimbTrack, Array]:
        """The limb as solved, and how far its foot falls short of its spot."""
        # The solve comes very near to the limits. From here on they are kept exactly.
        kept = own.copy()
        most = np.sqrt((self.most_shift**2 - own[2] ** 2).clip(self.most_shift**2 / 2))
        kept[:2] *= most / length(own[:2].T).clip(most)
        self.measure(hips, kept)
        kept[2] += (self.leeway.lowest - self.gaps).max(axis=1).clip(0) * ~self.frozen
        if self.knee:
            leg = self._leg(kept)
            given = (self.knee.calm_reach(length(leg)) - length(leg)) * ~self.frozen
            kept[:3] += unit(leg).T * given
        shortfall = length((own - kept)[:3].T) * self.aim.contacts.firm * self.size
        track, is_free = self._solved(hips, kept), self.aim.contacts.parts != TIP
        if track.tip is not None:
            room = self.gaps[:, TIP] * self.size / (length(track.tip - track.sole.ball) + TINY)
            along = kept[3].clip(-STIFF_TOES, room.clip(0, STIFF_TOES)) * is_free
            track = track.with_toes(about(self.axis, along))
        return track, shortfall
