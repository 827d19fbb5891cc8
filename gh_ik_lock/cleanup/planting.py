"""Foot planting from end to end: joint paths in, a correction for every foot and the hips out."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..motion.rotations import IDENTITY, Array, length, rotate
from .contacts import Contacts, find_contacts
from .cuts import continuous_parts, loop_period
from .ground import treadmill_velocity
from .legs import FootGoal, Leg, hip_drop
from .pinning import held_path, pin_shifts
from .tracks import LEVEL, LimbTrack, PlantSettings, body_path

FEWEST_FRAMES = 4
TURNS_AROUND = 2
MOST_BELT_TOLERANCE = 0.6
#: A planted foot that is further than this from its spot is out of reach, in leg lengths.
OUT_OF_REACH = 0.002


@dataclass(frozen=True)
class Step:
    """One contact. Slide is the diagonal of the box that the planted point covers on the ground."""

    span: slice
    slide_before: float
    slide_after: float


@dataclass(frozen=True)
class LimbFix:
    shift: Array  # of the ankle
    turn: Array  # of the foot, about the ankle
    shortfall: Array
    steps: list[Step] = field(default_factory=list)

    def carried(self, track: LimbTrack, points: Array) -> Array:
        """Where points of the foot end up."""
        return np.asarray(track.ankle + self.shift + rotate(self.turn, points - track.ankle))


@dataclass(frozen=True)
class Planting:
    limbs: list[LimbFix]
    hip_drop: Array
    ground_velocity: Array  # on each frame, in units a second; zero unless the clip is in place
    parts: list[slice]

    def held(self, before: int, after: int) -> "Planting":
        """The same, kept up over so many frames at each end on which nothing moves."""
        count = len(self.hip_drop)
        rows = np.arange(-before, count + after).clip(0, count - 1)

        def widened(span: slice) -> slice:
            start = span.start + before if span.start else 0
            return slice(start, span.stop + before + after * (span.stop == count))

        limbs = [
            LimbFix(
                limb.shift[rows],
                limb.turn[rows],
                limb.shortfall[rows],
                [replace(step, span=widened(step.span)) for step in limb.steps],
            )
            for limb in self.limbs
        ]
        parts = [widened(part) for part in self.parts]
        return Planting(limbs, self.hip_drop[rows], self.ground_velocity[rows], parts)


def plant(
    tracks: list[LimbTrack],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool] = (False, False),
) -> Planting:
    """`joined` says whether the motion goes on, uncorrected, before and after these frames."""
    count = len(tracks[0].ankle)
    limbs = [
        LimbFix(np.zeros((count, 3)), np.tile(IDENTITY, (count, 1)), np.zeros(count))
        for _ in tracks
    ]
    result = Planting(limbs, np.zeros(count), np.zeros((count, 3)), continuous_parts(tracks))
    for part in result.parts:
        if part.stop - part.start >= FEWEST_FRAMES:
            ends = joined[0] and part.start == 0, joined[1] and part.stop == count
            _plant_part([track.at(part) for track in tracks], fps, settings, ends, result, part)
    return result


def _plant_part(
    tracks: list[LimbTrack],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
    result: Planting,
    part: slice,
) -> None:
    count = part.stop - part.start
    treadmill = treadmill_velocity(tracks, fps)
    period = loop_period(tracks, in_place=treadmill is not None)
    if period:
        tracks, joined = _repeated(tracks, period, treadmill is not None), (False, False)
    if treadmill is None:
        contacts = find_contacts(tracks, fps, settings)
    else:
        tracks, contacts, velocity = _off_the_treadmill(tracks, treadmill, fps, settings)
        result.ground_velocity[part] = velocity

    goals, drop = _solve(tracks, contacts, fps, settings, joined)
    if treadmill is not None:
        # With so wide a tolerance, a contact can take in frames on which the foot has in fact left.
        contacts = [
            found.trimmed(goal.shortfall > OUT_OF_REACH * track.size)
            for track, found, goal in zip(tracks, contacts, goals, strict=True)
        ]
        goals, drop = _solve(tracks, contacts, fps, settings, joined)

    first = TURNS_AROUND * (period or 0)
    kept = slice(first, first + count)
    result.hip_drop[part] = drop[kept]
    for track, found, goal, limb in zip(tracks, contacts, goals, result.limbs, strict=True):
        limb.shift[part], limb.turn[part] = goal.shift[kept], goal.turn[kept]
        limb.shortfall[part] = goal.shortfall[kept]
        whole = LimbFix(goal.shift, goal.turn, goal.shortfall)
        limb.steps.extend(_steps(track, found, whole, kept, part))


def _solve(
    tracks: list[LimbTrack],
    contacts: list[Contacts],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
) -> tuple[list[FootGoal], Array]:
    legs = [
        Leg(track, found, pin_shifts(track, found, fps, settings, joined), fps, settings, joined)
        for track, found in zip(tracks, contacts, strict=True)
    ]
    drop = hip_drop(legs, fps, settings)
    return [leg.goal(drop) for leg in legs], drop


def _repeated(tracks: list[LimbTrack], period: int, in_place: bool) -> list[LimbTrack]:
    """A loop played over and over. What is solved for the middle turn then loops as well."""
    turn, frame = np.divmod(np.arange((2 * TURNS_AROUND + 1) * period + 1), period)
    path = body_path(tracks) * LEVEL
    travel = np.zeros(3) if in_place else path[-1] - path[0]
    return [track.at(frame).moved(turn[:, None] * travel) for track in tracks]


def _off_the_treadmill(
    tracks: list[LimbTrack], velocity: Array, fps: float, settings: PlantSettings
) -> tuple[list[LimbTrack], list[Contacts], Array]:
    """The same walk over fixed ground, its contacts, and the ground's velocity as they show it."""
    seconds = np.arange(len(tracks[0].ankle))[:, None] / fps
    # A cycle made by hand keeps only roughly to one speed. Allow much, then what it needs.
    belt_tolerance = MOST_BELT_TOLERANCE * float(length(velocity))
    for _ in range(3):
        walked = [track.moved(-velocity * seconds) for track in tracks]
        contacts = find_contacts(walked, fps, settings, belt_tolerance)
        speeds = fps * np.concatenate(
            [
                np.diff(track.ball * LEVEL, axis=0)[found.on_ball[1:] & found.on_ball[:-1]]
                for track, found in zip(tracks, contacts, strict=True)
            ]
        )
        if len(speeds):
            strays = length(speeds - np.median(speeds, axis=0))
            usual = 3 * float(np.median(strays))
            velocity, belt_tolerance = (
                speeds[strays <= usual].mean(axis=0),
                min(belt_tolerance, usual),
            )
    walked = [track.moved(-velocity * seconds) for track in tracks]
    return walked, find_contacts(walked, fps, settings, belt_tolerance), velocity


def _steps(
    track: LimbTrack, contacts: Contacts, fix: LimbFix, kept: slice, part: slice
) -> list[Step]:
    """The contacts that fall in the kept frames, measured, and numbered as in the whole clip."""
    before = track.ball, contacts.heel
    after = fix.carried(track, track.ball), fix.carried(track, contacts.heel)
    offset, steps = part.start - kept.start, []
    for whole in contacts.spans:
        span = slice(max(whole.start, kept.start), min(whole.stop, kept.stop))
        if span.stop > span.start:
            paths = (held_path(contacts, span, *points) for points in (before, after))
            slides = (float(length(np.ptp(path * LEVEL, axis=0))) for path in paths)
            steps.append(Step(slice(span.start + offset, span.stop + offset), *slides))
    return steps
