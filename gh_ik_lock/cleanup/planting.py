"""Foot planting from end to end: joint paths in, a correction for every foot and the hips out."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import IDENTITY, Array, inverse, length, multiply, rotate
from ..motion.signals import path_of
from .contacts import Contacts
from .cuts import Loop, continuous_parts, ends_meet, loop_of
from .ground_motion import ground_motion
from .grounding import Grounding
from .settings import PlantSettings, Progress
from .soles import BALL, Sole
from .tracks import LEVEL, UP, Figure, LimbTrack, body_size

FEWEST_FRAMES = 4
TURNS_AROUND, MOST_SECONDS_AROUND = 2, 20.0
#: In leg lengths: a loop that gets no further is on the spot.
SAME_PLACE = 0.2


class Ends(NamedTuple):
    """What holds for the first and the last frame."""

    #: The motion goes on there, uncorrected.
    joined: tuple[bool, bool] = (False, False)
    #: Another clip of the character ends or starts with that pose.
    shared: tuple[bool, bool] = (False, False)


@dataclass(frozen=True)
class Step:
    """One contact."""

    span: slice
    #: On its own frames.
    contact: Contacts
    sole: Sole
    is_on_floor: bool

    def slide(self, track: LimbTrack) -> float:
        return sum(self.contact.slides(replace(track.at(self.span), sole=self.sole)))


@dataclass(frozen=True)
class LimbFix:
    shift: Array  # of the ankle
    turn: Array  # of the foot, about the ankle
    toe: Array  # the toe's turn about the ball, before the foot is turned
    shortfall: Array
    #: [frame, part] the height of the ground under the sole; minus infinity without a floor.
    ground: Array
    normal: Array  # of that ground
    is_down: Array  # the ball is on it
    #: With what the motion has shown of it.
    sole: Sole
    #: The frames that were left as they are, by what would have got worse.
    spared: dict[str, Array] = field(default_factory=dict)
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
    #: Something bears the feet.
    has_ground: Array
    parts: list[slice]

    @classmethod
    def unchanged(cls, figure: Figure, parts: list[slice]) -> "Planting":
        count = len(figure.hips)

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
                np.full((count, 3), -np.inf),
                np.tile(UP, (count, 1)),
                np.zeros(count, dtype=bool),
                track.sole,
            )
            for track in figure.limbs
        ]
        flags = np.zeros((3, count), dtype=bool)
        return cls(
            fixes,
            still(),
            straight(),
            still(),
            still(),
            np.full(count, np.nan),
            flags[0],
            flags[1],
            flags[2],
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
    ends: Ends = Ends(),  # noqa: B008
    done: Progress = lambda _: None,
    *,
    only_find: bool = False,
) -> Planting:
    """With `only_find`, the contacts are found and the travel that they go with, and no more."""
    count = len(figure.hips)
    result = Planting.unchanged(figure, continuous_parts(figure.limbs))
    for part in result.parts:
        if part.stop - part.start >= FEWEST_FRAMES:
            own = Ends(*((x[0] and part.start == 0, x[1] and part.stop == count) for x in ends))
            share = partial(_share_of, done, part, count)
            _plant_part(figure.at(part), fps, settings, own, result, part, share, only_find)
    return result


def _share_of(done: Progress, part: slice, count: int, share: float) -> None:
    done((part.start + share * (part.stop - part.start)) / count)


def _plant_part(
    figure: Figure,
    fps: float,
    settings: PlantSettings,
    ends: Ends,
    result: Planting,
    part: slice,
    done: Progress,
    only_find: bool,
) -> None:
    count, loop = part.stop - part.start, loop_of(figure, in_place=False)
    if loop is None and (open_loop := loop_of(figure, in_place=True)):
        loop = open_loop if ground_motion(figure, fps).is_treadmill else None
    on_terrain = callable(settings.floor) and not only_find
    way = length((figure.hips[-1] - figure.hips[0]) * LEVEL) / body_size(figure.limbs)
    loop = None if on_terrain and way > SAME_PLACE else loop
    shared = np.array(ends.shared) | (loop is None and ends_meet(figure))
    first = min(TURNS_AROUND * (loop.period if loop else 0), round(MOST_SECONDS_AROUND * fps))
    if loop:
        figure, ends = loop.played_on(figure, first), Ends()
    kept = slice(first, first + count)

    grounding = Grounding(
        figure,
        fps,
        settings,
        ends.joined,
        done,
        range(first, first + loop.period) if loop else None,
    )
    if settings.smooth:
        grounding.calm()
    grounding.look(climbs=bool(loop and loop.lap[2, 3]))
    is_treadmill, belt = grounding.seen.ground.is_treadmill, np.zeros_like(figure.hips)
    # Without its path, capture shows no contacts. A character with a floor of its own does.
    may_show = settings.rebuilds_path and figure.floor is None and settings.ground != "NEVER"
    if settings.rebuilds_path and (grounding.seen.has_ground or may_show):
        grounding.rebuild_path(first)
    elif is_treadmill and grounding.seen.has_ground:
        if on_terrain:
            raise IKLockError(
                "The clip walks on the spot, so it crosses no terrain. "
                'Take the path from the feet (path="FEET"), or move the character first'
            )
        belt = grounding.leave_belt(first)
    result.has_ground[part] = grounding.seen.has_ground
    if not (grounding.seen.has_ground or any(x.spans for x in grounding.contacts)):
        return
    if not only_find:
        if not (settings.rebuilds_path or (loop and way < SAME_PLACE)):
            result.path_is_off[part] = grounding.path_is_off() or is_treadmill
        source = grounding.figure
        if not (settings.rebuilds_path or on_terrain):
            grounding.share_poses(_shared_rows(grounding.contacts, loop, shared, kept))
        grounding.hold(source)
        way_back = path_of(belt[1:] / fps)
        grounding.move(way_back - way_back[first])
        rows = np.arange(kept.start, kept.stop)
        if loop and not settings.rebuilds_path and np.allclose(loop.lap[:3, :3], np.eye(3)):
            rows = first + (rows - first) % loop.period  # The solve only nearly repeats.
        _note_changes(figure, grounding, rows, result, part)
    result.travel[part], result.ground_velocity[part] = grounding.travel[kept], belt[kept]
    for number, (track, found) in enumerate(zip(grounding.tracks, grounding.contacts, strict=True)):
        limb = result.limbs[number] = replace(result.limbs[number], sole=track.sole)
        on_floor = grounding.footings[number].on_floor
        limb.steps.extend(
            _steps(found, track.sole, on_floor, kept, part) if track.is_chosen else []
        )


def _shared_rows(
    contacts: list[Contacts], loop: Loop | None, shared: Array, kept: slice
) -> list[int]:
    """A foot that never lifts would also creep on with each lap, unless the seam holds it."""
    if loop is None:
        return [row for row, is_on in zip((0, kept.stop - 1), shared, strict=True) if is_on]
    is_held = any(each.firm[kept].all() for each in contacts) or shared.any()
    return (
        list(range(kept.start % loop.period, len(contacts[0].firm), loop.period)) if is_held else []
    )


def _note_changes(
    source: Figure, grounding: Grounding, kept: Array, result: Planting, part: slice
) -> None:
    before, after = source.at(kept), grounding.figure.at(kept)
    result.hips_shift[part] = after.hips - before.hips
    result.hips_turn[part] = multiply(after.rotation, inverse(before.rotation))
    result.floor[part] = grounding.floor.height if grounding.floor else np.nan
    result.off_terrain[part] = grounding.off_terrain[kept]
    for number, (limb, footing) in enumerate(zip(result.limbs, grounding.footings, strict=True)):
        old, new = before.limbs[number], after.limbs[number]
        limb.shift[part] = new.ankle - old.ankle
        limb.turn[part] = turn = multiply(new.rotation, inverse(old.rotation))
        limb.toe[part] = multiply(inverse(turn), multiply(new.toes, inverse(old.toes)))
        limb.shortfall[part] = grounding.shortfalls[number][kept]
        limb.ground[part] = footing.ground[kept] if footing.is_solid.any() else -np.inf
        limb.normal[part] = footing.normal[kept]
        limb.is_down[part] = grounding.contacts[number].parts[kept] == BALL
        for harm, frames in grounding.spared[number].items():
            limb.spared.setdefault(harm, np.zeros(len(limb.shift), bool))[part] = frames[kept]


def _steps(contacts: Contacts, sole: Sole, on_floor: Array, kept: slice, part: slice) -> list[Step]:
    """The contacts that fall in the kept frames, numbered as in the whole clip."""
    offset, own = part.start, contacts.at(kept)
    return [
        Step(
            slice(x.start + offset, x.stop + offset), own.at(x), sole, bool(on_floor[kept][x.start])
        )
        for x in own.spans
    ]
