"""Foot planting from end to end: joint paths in, a correction for every foot and the hips out."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..motion.rotations import IDENTITY, Array, inverse, length, multiply, rotate
from .contacts import Contacts, find_contacts, found_again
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
    """One contact, with which part of the foot bears it on each of its frames."""

    span: slice
    on_ball: Array
    rocking: Array
    #: The heel, from the ankle and along the foot's axes.
    heel: Array

    def slide(self, track: LimbTrack) -> float:
        """The diagonal of the box that the planted part covers on the ground."""
        foot = track.at(self.span)
        heel = foot.ankle + rotate(foot.rotation, self.heel)
        return float(
            length(np.ptp(held_path(self.on_ball, self.rocking, foot.ball, heel) * LEVEL, axis=0))
        )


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

    def spread(self, rows: Array) -> "Planting":
        """The same on more frames, each of which shows one of these rows."""

        def widened(span: slice) -> slice:
            return slice(*np.searchsorted(rows, [span.start, span.stop]).tolist())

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

    @property
    def is_finite(self) -> bool:
        arrays = (each for limb in self.limbs for each in (limb.shift, limb.turn, limb.shortfall))
        return all(
            np.isfinite(each).all() for each in (*arrays, self.hip_drop, self.ground_velocity)
        )


def plant(
    tracks: list[LimbTrack],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool] = (False, False),
    *,
    only_find: bool = False,
) -> Planting:
    """`joined` says whether the motion goes on, uncorrected, before and after these frames.

    With `only_find`, the contacts are found and nothing is moved.
    """
    count = len(tracks[0].ankle)
    limbs = [
        LimbFix(np.zeros((count, 3)), np.tile(IDENTITY, (count, 1)), np.zeros(count))
        for _ in tracks
    ]
    result = Planting(limbs, np.zeros(count), np.zeros((count, 3)), continuous_parts(tracks))
    for part in result.parts:
        if part.stop - part.start >= FEWEST_FRAMES:
            ends = joined[0] and part.start == 0, joined[1] and part.stop == count
            _plant_part(
                [track.at(part) for track in tracks], fps, settings, ends, result, part, only_find
            )
    return result


def _plant_part(
    tracks: list[LimbTrack],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
    result: Planting,
    part: slice,
    only_find: bool,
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

    first = TURNS_AROUND * (period or 0)
    kept = slice(first, first + count)
    if not only_find:
        contacts, goals, drop = _held(
            tracks, contacts, fps, settings, joined, treadmill is not None
        )
        result.hip_drop[part] = drop[kept]
        for goal, limb in zip(goals, result.limbs, strict=True):
            limb.shift[part], limb.turn[part] = goal.shift[kept], goal.turn[kept]
            limb.shortfall[part] = goal.shortfall[kept]
    for track, found, limb in zip(tracks, contacts, result.limbs, strict=True):
        limb.steps.extend(_steps(track, found, kept, part))


def _held(
    tracks: list[LimbTrack],
    contacts: list[Contacts],
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
    is_in_place: bool,
) -> tuple[list[Contacts], list[FootGoal], Array]:
    goals, drop = _solve(tracks, contacts, fps, settings, joined)
    held = [_corrected(track, goal) for track, goal in zip(tracks, goals, strict=True)]
    if not is_in_place and (longer := found_again(tracks, held, contacts, fps, settings)):
        return longer, *_solve(tracks, longer, fps, settings, joined)
    if is_in_place:
        # With so wide a tolerance, a contact can take in frames on which the foot has in fact left.
        contacts = [
            found.trimmed(goal.shortfall > OUT_OF_REACH * track.size)
            for track, found, goal in zip(tracks, contacts, goals, strict=True)
        ]
        goals, drop = _solve(tracks, contacts, fps, settings, joined)
    return contacts, goals, drop


def _corrected(track: LimbTrack, goal: FootGoal) -> LimbTrack:
    ball = LimbFix(goal.shift, goal.turn, goal.shortfall).carried(track, track.ball)
    rotation = multiply(goal.turn, track.rotation)
    return replace(track, ankle=track.ankle + goal.shift, ball=ball, rotation=rotation)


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


def _steps(track: LimbTrack, contacts: Contacts, kept: slice, part: slice) -> list[Step]:
    """The contacts that fall in the kept frames, numbered as in the whole clip."""
    heel = rotate(inverse(track.rotation[0]), contacts.heel[0] - track.ankle[0])
    offset, steps = part.start - kept.start, []
    for whole in contacts.spans:
        span = slice(max(whole.start, kept.start), min(whole.stop, kept.stop))
        if span.stop > span.start:
            frames = slice(span.start + offset, span.stop + offset)
            steps.append(Step(frames, contacts.on_ball[span], contacts.rocking[span], heel))
    return steps
