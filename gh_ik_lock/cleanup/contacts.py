"""When each foot is planted, and on which part."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array, length
from ..motion.signals import both_ends, frames_in, path_of, span_mask
from .deliberate import (
    gliding,
    hovers,
    is_alike,
    is_in_the_air,
    is_kneeling,
    turning_on_heel,
    without_hanging,
)
from .drift import stride_error, wander
from .settings import PlantSettings
from .stillness import Stillness
from .support import ROUGH, SKATING, Support
from .tracks import LEVEL, UP, LimbTrack, body_size, legs_of
from .treadmill import carried_by_belt

#: The ground wanders at up to this many times the calm speed of a foot, less its noise.
WANDER, CAPTURE_NOISE = 4.0, 0.04
FASTEST_WANDER = 0.6
MOSTLY = 0.7
ROCKING_SECONDS = 0.15
SHORTEST_SWING_SECONDS = 0.1


@dataclass(frozen=True)
class Contacts:
    """The contacts of one limb. The ball is held where it is planted, and else the heel."""

    spans: list[slice]
    on_ball: Array
    #: From the ankle, along the foot's axes.
    heel: Array
    rocking: Array  # the ball is slow enough to hold, but it is the heel that bears the foot
    dangling: Array  # the ball is still, but does not seem to bear any weight
    left_alone: Array  # the user's own locks, and the contacts that they touch

    @property
    def planted(self) -> Array:
        return span_mask(self.spans, len(self.on_ball))

    @property
    def ball_down(self) -> Array:
        return np.asarray(self.on_ball & ~self.rocking)

    def only(self, spans: list[slice]) -> "Contacts":
        return replace(
            self, spans=spans, on_ball=self.on_ball & span_mask(spans, len(self.on_ball))
        )

    def trimmed(self, unwanted: Array) -> "Contacts":
        """The same, with the unwanted frames taken off both ends of each contact."""
        kept = (span.start + np.flatnonzero(~unwanted[span]) for span in self.spans)
        return self.only([slice(int(rows[0]), int(rows[-1]) + 1) for rows in kept if len(rows)])


def held_steps(track: LimbTrack, on_ball: Array, heel: Array) -> Array:
    """From each frame to the next: the move of the ball where that is held, else of the heel."""
    ball, back = (np.diff(points, axis=0) for points in (track.ball, track.on_foot(heel)))
    return np.where(both_ends(on_ball)[:, None], ball, back)


def slide(track: LimbTrack, on_ball: Array, heel: Array) -> float:
    """The diagonal of the box that the planted part covers on the ground."""
    path = path_of(held_steps(track, on_ball, heel))
    return float(length(np.ptp(path * LEVEL, axis=0)))


class Finder:
    """Finds the contacts of every limb.

    `belt` is the velocity of a treadmill, which must already be taken out of the tracks.
    """

    def __init__(
        self, tracks: list[LimbTrack], fps: float, settings: PlantSettings, belt: Array
    ) -> None:
        self.tracks, self.fps, self.settings, self.belt = tracks, fps, settings, belt
        self.limbs = [Stillness(track, fps, settings) for track in tracks]
        self.legs = [number for number, track in enumerate(tracks) if track.is_leg]
        still = np.zeros_like(tracks[0].ball)
        self.drag = still if belt.any() else stride_error(tracks, fps)
        self.grounds, self.roughness, fastest = [still, self.drag], 0.0, FASTEST_WANDER
        if self.legs:
            level, whole = (
                Support(legs_of(tracks), [self.drag], fps, axes).calm_speed()
                for axes in (LEVEL, LEVEL + UP)
            )
            self.roughness = level if ROUGH < level < SKATING and not belt.any() else 0.0
            fastest = float(np.clip(WANDER * (whole - CAPTURE_NOISE), 0, fastest)) * (
                level < SKATING
            )
        # The contacts so far show how the ground wanders, and that shows more of the contacts.
        balls = [track.ball - self.drag for track in tracks]
        for _ in range(2 if fastest else 0):
            drift = wander(balls, self._still_balls(), fastest * body_size(tracks), fps)
            self.grounds[2:] = [self.drag + drift]

    def contacts(self, roughness: float | None = None) -> list[Contacts]:
        """`roughness` is given where the tracks have been mended since it was measured."""
        roughness = self.roughness if roughness is None else roughness
        on_ball = np.array(self._still_balls())
        bearing = np.zeros_like(on_ball)
        if self.legs and self.belt.any():
            bearing[self.legs] = self._on_the_belt(on_ball[self.legs])
        elif self.legs:
            bearing[self.legs] = self._bearing(on_ball[self.legs], roughness)
        on_ball |= bearing
        is_rough = bool(roughness > ROUGH or self.belt.any())
        found = [
            self._contacts(n, on_ball, bearing[n], is_rough, is_rough or roughness > 0)
            for n in range(len(self.tracks))
        ]
        if not is_rough and hovers(
            legs_of(self.tracks), [found[n].spans for n in self.legs], self.fps
        ):
            return [each.only([]) if n in self.legs else each for n, each in enumerate(found)]
        return found

    def _on_the_belt(self, still: Array) -> Array:
        """Only for the steps that are too uneven to be found by their speed."""
        legs, sensitivity = legs_of(self.tracks), self.settings.sensitivity
        found = carried_by_belt(legs, self.belt, self.fps, sensitivity)
        for own, is_still in zip(found, still, strict=True):
            for run in true_runs(own):
                own[run] = is_still[run].mean() < MOSTLY
        return found

    def _still_balls(self) -> list[Array]:
        return [limb.planted(limb.track.ball, self.grounds) for limb in self.limbs]

    def _bearing(self, still: Array, roughness: float) -> Array:
        # Rough motion is as wrong in its heights, so there a rise or a fall says less.
        axes = LEVEL + UP * (0.5 if roughness > ROUGH else 1.0)
        support = Support(legs_of(self.tracks), self.grounds, self.fps, axes)
        found = np.zeros_like(still)
        if roughness:
            found = support.bearing(roughness, self.settings.sensitivity)
            found = np.array([self._tidied(*each) for each in zip(found, still, strict=True)])
        return np.asarray(found | support.touchdowns(still | found, self.settings.sensitivity))

    def _tidied(self, bearing: Array, still: Array) -> Array:
        """Without gaps too short for a step, and without contacts of a moment."""
        count, planted = len(still), bearing | still
        gaps = (gap for gap in true_runs(~planted) if gap.start and gap.stop < count)
        shortest = SHORTEST_SWING_SECONDS * self.fps
        added = bearing | span_mask(
            [gap for gap in gaps if gap.stop - gap.start <= shortest], count
        )
        least = max(2, self.settings.shortest_contact * self.fps)
        runs = [run for run in true_runs(added | still) if run.stop - run.start >= least]
        return np.asarray(added & span_mask(runs, count))

    def _contacts(
        self, number: int, on_balls: Array, bearing: Array, is_rough: bool, is_generous: bool
    ) -> Contacts:
        limb, track, on_ball = self.limbs[number], self.tracks[number], on_balls[number]
        count, heel = len(on_ball), limb.heel(on_ball, self.grounds[-1])
        heel_path = track.on_foot(heel)
        on_heel = limb.planted(heel_path, self.grounds)
        stances = []
        others = [(self.tracks[x], on_balls[x]) for x in self.legs if x != number]
        # Front and hind feet have their joints at different heights.
        others = [x for x in others if track.is_leg and is_alike(track, x[0])]
        if not is_rough:
            # A foot that is not chosen may stand still only because it is locked already.
            beside = [each for each in others if each[0].is_chosen]
            on_heel &= ~(moving := gliding(track, on_ball | on_heel, beside, self.fps))
            on_ball = on_ball & ~moving & ~turning_on_heel(track, heel_path, on_heel, self.fps)
        if not is_generous:
            on_heel = limb.without_travel(on_heel, heel_path, self.grounds, keeps_all=False)
            on_ball = limb.without_travel(on_ball, track.ball, self.grounds, keeps_all=True)
        # The wandering ground is fitted to the feet, so against it they are still by chance.
        speed = limb.slowest_point(heel_path, self.grounds[:2])
        for run in true_runs(on_ball | on_heel):
            is_sure = bearing[run].any()
            if on_ball[run].any() and (is_sure or not is_in_the_air(track, run, others, self.fps)):
                stances.append(run if is_sure and is_generous else limb.to_the_pin(run, speed))
        if track.is_leg and not is_generous:
            stances = without_hanging(track, stances, others)
        if track.knee_of is not None:
            stances = [run for run in stances if is_kneeling(track, run)]
        spans = [part for run in stances for part in limb.within_shift(run, self.grounds[-1])]
        rocking = self._rocking(spans, on_ball, on_heel & limb.is_rocking(heel_path))
        reserved = span_mask([], count) if track.reserved is None else track.reserved
        free = [span for span in spans if not reserved[span].any()]
        left_alone = (reserved | span_mask(spans, count)) & ~span_mask(free, count)
        dangling = on_balls[number] & ~span_mask(spans, count)
        return Contacts([], on_ball, heel, rocking, dangling, left_alone).only(free)

    def _rocking(self, spans: list[slice], on_ball: Array, seems_to: Array) -> Array:
        """Only as the ball arrives or leaves. In between it is the noise of a planted foot."""
        rocking, longest = np.zeros_like(on_ball), frames_in(ROCKING_SECONDS, self.fps)
        for run in true_runs(on_ball & span_mask(spans, len(on_ball))):
            most = min(longest, (run.stop - run.start - 1) // 2)
            for way in (1, -1):
                rocking[run][::way][:most] = np.logical_and.accumulate(seems_to[run][::way][:most])
        return rocking
