"""Whether a clip has a floor, where it is, and the height that holds each contact.

Lengths are in leg lengths.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrays import Array, Directions, Mask, Numbers, PerFrame
from ..motion.rotations import TINY
from ..motion.signals import frames_in, least_speed
from .contacts import Contacts
from .settings import PlantSettings
from .soles import BALL, TIP
from .tracks import UP, Figure, LimbTrack, bearers_of, body_size, legs_of
from .weight import BOUNCE, falling, upward

#: A contact this near the floor is on it: less than half of a stair.
NEAR = 0.08
#: On rough motion that grows with how far planted feet rise and sink, up to the lowest stair.
STAIR = 0.17
#: Feet that are no higher touch the character's floor. None that stand on it sink further.
TOUCHING, DEEPEST = 0.03, 0.35
#: A body that is further above a given floor is taken to stand on something.
FURTHEST_FALL = 0.5
#: Under this share of the time on the floor, a foot is lower. Lifting a foot is the lesser harm.
LOWER_SHARE = 0.4
ALREADY_THERE = 0.001
DEEPEST_PRESS = 0.012
#: A toe's tip that is no deeper needs no bend.
SLIGHTLY_SUNK = 0.001
#: A sole that rises or sinks more slowly, in leg lengths a second, for this share of a clip rests.
LEVEL_SPEED, RESTS = 0.3, 0.2
#: A body is on its feet, or falls between two steps, for this share of the time at least.
BORNE = 0.5


@dataclass(frozen=True)
class Footing:
    """What the ground asks of one limb on each frame."""

    #: [frame, part] the ground's height under the sole. Where it is not solid, it is only a zero.
    ground: Numbers
    is_solid: Mask
    #: How far above that the sole is held in a contact.
    level: PerFrame
    #: [frame, part] what is held on that level, whichever of it is the lowest.
    bears: Mask
    on_floor: Mask
    normal: Directions

    def gaps(self, track: LimbTrack) -> Numbers:
        give = SLIGHTLY_SUNK * track.size * (track.tip is not None)
        return np.asarray(track.heights - self.ground + give * np.eye(3)[TIP])

    def errors(self, track: LimbTrack) -> PerFrame:
        """How far the sole is above its level."""
        lowest = self.gaps(track).min(axis=1, where=self.bears, initial=np.inf)
        return np.where(self.bears.any(axis=1), lowest - self.level, 0.0)


@dataclass(frozen=True)
class Floor:
    height: float
    #: How far above that a contact may be, and still be put on it.
    near: float


def own_level(figure: Figure) -> float:
    """A first guess at what the feet stand on."""
    lowest = np.min([x.heights.min(axis=1) for x in bearers_of(figure.limbs)], axis=0)
    return float(np.quantile(lowest, 0.1))


def is_on_shared_floor(figure: Figure, fps: float, *, takes_steps: bool) -> bool:
    """Whether it rests, steps or bounces there. In a fall, feet only dangle about its level."""
    if figure.floor is None:
        return False
    legs, size = legs_of(figure.limbs), body_size(figure.limbs)
    gaps = (np.array([x.heights.min(axis=1) for x in legs]) - figure.floor) / size
    # A sole that lies flat is meant to stand, also where it is a little off.
    is_near = np.abs(gaps) < TOUCHING + (STAIR - TOUCHING) * np.array([x.flatness for x in legs])
    is_near &= gaps < gaps.min(axis=0) + TOUCHING
    is_level = least_speed(gaps.T[..., None], frames_in(1 / 30, fps)).T * fps < LEVEL_SPEED
    others = [x.heights.min(axis=1) for x in figure.limbs if x.needs_floor]
    lies = np.min([figure.lowest, *others], axis=0) < figure.floor + TOUCHING * size
    lies &= figure.hips[:, 2] > figure.floor
    rests = (is_near & is_level).any(axis=0) | (lies & (gaps.min(axis=0) > -STAIR))
    touches = is_near & (is_level | (np.abs(gaps) < TOUCHING))
    bounces = np.quantile(np.abs(upward(legs, fps)), 0.9) > BOUNCE
    steps = takes_steps and (np.abs(gaps.min(axis=1)) < TOUCHING).all()
    return bool(
        rests.mean() > RESTS or ((bounces or steps) and touches.any(axis=0).mean() > RESTS / 4)
    )


def is_borne(figure: Figure, contacts: list[Contacts], fps: float) -> bool:
    """Whether the contacts account for the body's weight."""
    falls = falling(legs_of(figure.limbs), fps)
    down = np.any([each.planted | each.left_alone for each in contacts], axis=0)
    return bool(down.mean() > BORNE / 2 and np.maximum(down, falls).mean() > BORNE)


def find_floor(
    figure: Figure, contacts: list[Contacts], shared: float | None, doubt: float
) -> Floor | None:
    """The character's own, or else the lowest level that two steps share and no foot goes under.

    A contact may be off it by `doubt` times as much as planted feet rise and sink.
    """
    pairs = [
        (x, own) for x, own in zip(figure.limbs, contacts, strict=True) if x.is_leg or x.needs_floor
    ]
    heights = [each for pair in pairs for each in _heights(*pair)]
    size = body_size(figure.limbs)
    if not heights:
        return None if shared is None else Floor(shared, NEAR * size)
    unrest = np.median([np.ptp(each) for each in heights])
    near = float(np.clip(doubt * (unrest + TINY), NEAR * size, STAIR * size))
    level = _lowest_level(heights, near, size)
    if shared is not None:
        return Floor(shared, near + np.clip(level - shared, 0, STAIR * size))
    is_passed = own_level(figure) < level - DEEPEST * size
    is_a_rung = sum(np.median(each) < level + near for each in heights) < min(2, len(heights))
    return None if is_passed or is_a_rung else Floor(level, near)


def given_floor(
    height: float, found: Floor | None, figure: Figure, settings: PlantSettings
) -> tuple[Floor, float]:
    """The floor at that height, and how far the whole figure rises to stand on it."""
    size = body_size(figure.limbs)
    if found is None:
        depth = height - min(track.heights.min() for track in figure.limbs)
        return Floor(height, NEAR * size), max(float(depth), 0.0) * settings.moves_body
    rise = height - found.height
    comes_down = rise > -FURTHEST_FALL * size or settings.rebuilds_path
    is_needed = abs(rise) > ALREADY_THERE * size
    return replace(found, height=height), rise * (comes_down and is_needed and settings.moves_body)


def footing_on(floor: Floor | None, track: LimbTrack, contacts: Contacts) -> Footing:
    count, height = len(track.ball), floor.height if floor else 0.0
    level, on_floor = np.zeros(count), np.zeros(count, dtype=bool)
    bears = _bearing(track, contacts)
    for span, heights in zip(contacts.spans, _heights(track, contacts), strict=True):
        on_floor[span] = is_on = bool(floor and np.median(heights) < height + floor.near)
        if not is_on:
            # A rung is under one part alone, and there is no telling what it would be pressed into.
            parts = contacts.parts[span]
            part = BALL if BALL in parts else np.bincount(parts).argmax()
            bears[span] = np.outer(parts == part, np.arange(3) == part)
            usual, highest = np.quantile(track.heights[span, part][parts == part], [0.5, 0.95])
            level[span] = max(usual, highest - DEEPEST_PRESS * track.size) - height
    ground, normal = np.full((count, 3), height), np.tile(UP, (count, 1))
    return Footing(ground, np.full(count, floor is not None), level, bears, on_floor, normal)


def _bearing(track: LimbTrack, contacts: Contacts) -> Mask:
    """A toe that can bend gives way, unless the foot stands on it."""
    bears = np.ones(track.heights.shape, bool)
    bears[:, TIP] = (contacts.parts == TIP) | (track.tip is None)
    return bears


def _heights(track: LimbTrack, contacts: Contacts) -> list[Array]:
    lowest = track.heights.min(axis=1, where=_bearing(track, contacts), initial=np.inf)
    firm = contacts.firm
    return [lowest[x][firm[x] | ~firm[x].any()] for x in contacts.spans]


def _lowest_level(contacts: list[Array], near: float, size: float) -> float:
    # A long stand counts for more than a step, but must not outvote all the steps.
    votes = np.ceil(np.sqrt([len(each) for each in contacts])).astype(int)
    heights = np.sort(np.repeat([np.median(each) for each in contacts], votes))
    level = float(heights[len(heights) // 10])
    # A few contacts may be too low by mistake, but not by a whole stair.
    level = float(heights[0]) if heights[0] < level - STAIR * size else level
    for _ in range(3):
        level = float(np.quantile(heights[heights < level + near], LOWER_SHARE))
    return level
