"""Foot planting from end to end: joint paths in, a correction for every foot and the hips out."""

from dataclasses import dataclass, field, replace
from functools import partial
from operator import is_not
from typing import Any, TypeVar

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import IDENTITY, Array, inverse, length, multiply, rotate
from ..motion.signals import both_ends
from .contacts import Contacts, held_steps, slide
from .cuts import SAME_POSE, continuous_parts, loop_of
from .grounding import Grounding
from .settings import PlantSettings, Progress
from .tracks import LEVEL, UP, Figure, LimbTrack, body_size
from .treadmill import treadmill_velocity

FEWEST_FRAMES = 4
TURNS_AROUND, MOST_SECONDS_AROUND = 2, 20.0
#: In leg lengths: a loop that gets no further is on the spot.
SAME_PLACE = 0.2
BALL_LIFTS = 0.02


@dataclass(frozen=True)
class Step:
    """One contact, with the frames of it on which the ball is held and not the heel."""

    span: slice
    on_ball: Array
    #: The heel, from the ankle and along the foot's axes.
    heel: Array
    is_on_floor: bool

    def slide(self, track: LimbTrack) -> float:
        return slide(track.at(self.span), self.on_ball, self.heel)


@dataclass(frozen=True)
class LimbFix:
    shift: Array  # of the ankle
    turn: Array  # of the foot, about the ankle
    toe: Array  # the toe's turn about the ball, before the foot is turned
    shortfall: Array
    #: The height of the ball on the ground below it; minus infinity without a floor.
    ground: Array
    ground_at_tip: Array
    normal: Array  # of that ground
    is_down: Array  # the ball is on it
    steps: list[Step] = field(default_factory=list)

    @property
    def is_on_floor(self) -> bool:
        return any(step.is_on_floor for step in self.steps)

    def carried(self, track: LimbTrack, points: Array) -> Array:
        """Where points of the foot end up."""
        return np.asarray(track.ankle + self.shift + rotate(self.turn, points - track.ankle))


@dataclass(frozen=True)
class Planting:
    limbs: list[LimbFix]
    hips_shift: Array
    hips_turn: Array  # about their head
    #: The part of the hips' shift that takes the whole figure along.
    travel: Array
    ground_velocity: Array  # on each frame, in units a second; zero unless the clip is in place
    #: The floor's height on each frame; NaN where there is no one height.
    floor: Array
    off_terrain: Array
    #: The frames of each part whose feet a path from the feet would hold better.
    path_is_off: Array
    parts: list[slice]

    @classmethod
    def unchanged(cls, limbs: int, count: int, parts: list[slice]) -> "Planting":
        def still() -> Array:
            return np.zeros((count, 3))

        def straight() -> Array:
            return np.tile(IDENTITY, (count, 1))

        fixes = [
            LimbFix(
                still(),
                straight(),
                straight(),
                np.zeros(count),
                np.full(count, -np.inf),
                np.full(count, -np.inf),
                np.tile(UP, (count, 1)),
                np.zeros(count, dtype=bool),
            )
            for _ in range(limbs)
        ]
        flags = np.zeros((2, count), dtype=bool)
        return cls(
            fixes,
            still(),
            straight(),
            still(),
            still(),
            np.full(count, np.nan),
            flags[0],
            flags[1],
            parts,
        )

    def spread(self, rows: Array) -> "Planting":
        """The same on more frames, each of which shows one of these rows."""

        def widened(span: slice) -> slice:
            return slice(*np.searchsorted(rows, [span.start, span.stop]).tolist())

        limbs = [
            replace(_at(limb, rows), steps=[replace(x, span=widened(x.span)) for x in limb.steps])
            for limb in self.limbs
        ]
        return replace(_at(self, rows), limbs=limbs, parts=[widened(part) for part in self.parts])

    @property
    def is_finite(self) -> bool:
        arrays = (
            x for limb in self.limbs for x in (limb.shift, limb.turn, limb.toe, limb.shortfall)
        )
        body = self.hips_shift, self.hips_turn, self.ground_velocity
        return all(np.isfinite(each).all() for each in (*arrays, *body))


Arrays = TypeVar("Arrays", LimbFix, Planting)


def _at(owner: Arrays, rows: Array) -> Arrays:
    arrays: Any = {name: x[rows] for name, x in vars(owner).items() if isinstance(x, np.ndarray)}
    return replace(owner, **arrays)


def plant(
    figure: Figure,
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool] = (False, False),
    done: Progress = lambda _: None,
    *,
    only_find: bool = False,
) -> Planting:
    """`joined` says whether the motion goes on, uncorrected, before and after these frames.

    With `only_find`, the contacts are found and the travel that they go with, and no limb is moved.
    """
    count = len(figure.hips)
    result = Planting.unchanged(len(figure.limbs), count, continuous_parts(figure.limbs))
    for part in result.parts:
        if part.stop - part.start >= FEWEST_FRAMES:
            ends = joined[0] and part.start == 0, joined[1] and part.stop == count
            _plant_part(
                figure.at(part),
                fps,
                settings,
                ends,
                result,
                part,
                partial(_share_of, done, part, count),
                only_find,
            )
    return result


def _share_of(done: Progress, part: slice, count: int, share: float) -> None:
    done((part.start + share * (part.stop - part.start)) / count)


def _plant_part(
    figure: Figure,
    fps: float,
    settings: PlantSettings,
    joined: tuple[bool, bool],
    result: Planting,
    part: slice,
    done: Progress,
    only_find: bool,
) -> None:
    treadmill = treadmill_velocity(figure.limbs, fps)
    loop = loop_of(figure, in_place=treadmill is not None)
    if callable(settings.floor) and not only_find:
        if treadmill is not None and not settings.rebuilds_path:
            raise IKLockError(
                "The clip walks on the spot, so it crosses no terrain. "
                'Take the path from the feet (path="FEET"), or move the character first'
            )
        loop = None if treadmill is None else loop
    way = length((figure.hips[-1] - figure.hips[0]) * LEVEL) / body_size(figure.limbs)
    is_meant_to_stay = bool(loop) and way < SAME_PLACE
    first = min(TURNS_AROUND * (loop.period if loop else 0), round(MOST_SECONDS_AROUND * fps))
    if loop:
        figure, joined = loop.played_on(figure, first), (False, False)
    elif settings.rebuilds_path:
        treadmill = None  # It need not keep one speed and heading.
    kept = slice(first, first + part.stop - part.start)

    grounding = Grounding(figure, fps, settings, joined, done)
    if settings.smooth:
        grounding.calm()
    velocity = np.zeros(3) if treadmill is None else treadmill
    seconds = (np.arange(len(figure.hips)) - first)[:, None] / fps
    grounding.move(-velocity * seconds)
    if settings.rebuilds_path:
        grounding.rebuild_path(velocity, first)
        velocity = np.zeros(3)
    else:
        grounding.find_contacts(velocity)
    if loop:
        pairs = zip(grounding.tracks, grounding.contacts, strict=True)
        steady = [_without_shuffle(track, found, kept) for track, found in pairs]
        if any(map(is_not, steady, grounding.contacts)):
            grounding.take(steady)
    if not only_find:
        if not (settings.rebuilds_path or is_meant_to_stay):
            result.path_is_off[part] = grounding.path_is_off() or treadmill is not None
        grounding.hold(belt=velocity * seconds)
        _note_changes(figure, grounding, kept, result, part)
    result.travel[part], result.ground_velocity[part] = grounding.travel[kept], velocity
    for track, found, footing, limb in zip(
        figure.limbs, grounding.contacts, grounding.footings, result.limbs, strict=True
    ):
        limb.steps.extend(_steps(found, footing.on_floor, kept, part) if track.is_chosen else [])
        if loop and loop.period == part.stop - part.start - 1 and found.planted[kept].all():
            _keep_closed(limb.shift[part], found.on_ball[kept])


def _without_shuffle(track: LimbTrack, found: Contacts, lap: slice) -> Contacts:
    """A foot that never lifts, held by heel and ball in turn, would move on with each lap."""
    own, on_ball = track.at(lap), found.on_ball[lap]
    way = length(held_steps(own, on_ball, found.heel).sum(axis=0) * LEVEL)
    is_down = found.planted[lap].all() and np.ptp(own.ball[:, 2]) < BALL_LIFTS * track.size
    if on_ball.all() or not is_down or way < SAME_POSE * track.size:
        return found
    return replace(found, on_ball=found.planted)


def _keep_closed(shift: Array, on_ball: Array) -> None:
    """Where the ball does leave the ground, the heel gives instead."""
    on_heel = np.r_[0, np.cumsum(~both_ends(on_ball))]
    if on_heel[-1]:
        shift -= np.outer(on_heel / on_heel[-1], (shift[-1] - shift[0]) * LEVEL)


def _note_changes(
    source: Figure, grounding: Grounding, kept: slice, result: Planting, part: slice
) -> None:
    before, after = source.at(kept), grounding.figure.at(kept)
    result.hips_shift[part] = after.hips - before.hips
    result.hips_turn[part] = multiply(after.rotation, inverse(before.rotation))
    result.floor[part] = grounding.floor.height if grounding.floor else np.nan
    result.off_terrain[part] = grounding.off_terrain[kept]
    for number, (limb, bend) in enumerate(zip(result.limbs, grounding.toe_bends(), strict=True)):
        old, new = before.limbs[number], after.limbs[number]
        limb.shift[part] = new.ankle - old.ankle
        limb.turn[part] = turn = multiply(new.rotation, inverse(old.rotation))
        limb.toe[part] = multiply(inverse(turn), multiply(bend[kept], turn))
        limb.shortfall[part] = grounding.shortfalls[number][kept]
        limb.ground[part] = grounding.footings[number].lowest_ball[kept]
        limb.ground_at_tip[part] = grounding.footings[number].lowest_tip[kept]
        limb.normal[part] = grounding.footings[number].normal[kept]
        limb.is_down[part] = grounding.contacts[number].ball_down[kept]


def _steps(contacts: Contacts, on_floor: Array, kept: slice, part: slice) -> list[Step]:
    """The contacts that fall in the kept frames, numbered as in the whole clip."""
    offset, steps = part.start - kept.start, []
    for whole in contacts.spans:
        span = slice(max(whole.start, kept.start), min(whole.stop, kept.stop))
        if span.stop > span.start:
            frames = slice(span.start + offset, span.stop + offset)
            steps.append(
                Step(frames, contacts.on_ball[span], contacts.heel, bool(on_floor[span.start]))
            )
    return steps
