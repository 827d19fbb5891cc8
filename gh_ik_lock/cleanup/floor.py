"""The floor: where it is, which contacts lie on it, and the height that holds each."""

from dataclasses import dataclass

import numpy as np

from ..motion.rotations import TINY, Array, length
from .contacts import Contacts
from .settings import PlantSettings
from .tracks import UP, LimbTrack, body_size

# Lengths are in leg lengths.
#: A contact this near the floor is on it: less than half of a stair.
NEAR = 0.08
#: On rough motion that grows with how far planted feet rise and sink, up to the lowest stair.
STAIR = 0.17
#: A wrist or a knee that is this high may still be lying on the floor.
LIMB_THICKNESS = 0.2
#: A body that is further above a given floor is taken to stand on something.
FURTHEST_FALL = 0.5
#: Under this share of the time on the floor, a foot is lower. Lifting a foot is the lesser harm.
LOWER_SHARE = 0.4
#: How far the heel may seem to sink, for its place on the foot is only an estimate.
HEEL_DOUBT = 0.012
ALREADY_THERE = 0.001
TOES_UP = 0.5
DEEPEST_PRESS = 0.012


@dataclass(frozen=True)
class Footing:
    """What the ground asks of one limb on each frame."""

    #: The height of the ball in each contact; NaN outside them.
    level: Array
    on_floor: Array
    lowest_ball: Array
    lowest_heel: Array
    lowest_tip: Array
    normal: Array

    def raised(self, rise: Array | float) -> "Footing":
        ball, heel, tip = (x + rise for x in (self.lowest_ball, self.lowest_heel, self.lowest_tip))
        return Footing(self.level + rise, self.on_floor, ball, heel, tip, self.normal)


@dataclass(frozen=True)
class Floor:
    #: Under the soles.
    height: float
    #: For each limb: the height of its ball on the floor, and of its toe's tip.
    balls: list[float]
    tips: list[float]
    #: How far above that a contact may be, and still be put on the floor.
    near: float

    def raised(self, rise: float) -> "Floor":
        balls, tips = ([each + rise for each in heights] for heights in (self.balls, self.tips))
        return Floor(self.height + rise, balls, tips, self.near)


def find_floor(tracks: list[LimbTrack], contacts: list[Contacts], *, doubt: float) -> Floor | None:
    """The lowest level that the feet stand on.

    A contact may be off it by `doubt` times as much as planted feet rise and sink.
    """
    pairs = [(track, _flat(track, found)) for track, found in zip(tracks, contacts, strict=True)]
    legs = [pair for pair in pairs if pair[0].is_leg and pair[1].spans]
    if not legs:
        return None
    size = body_size(tracks)
    unrest = np.median([np.ptp(x) for track, found in legs for x in _ball_heights(track, found)])
    near = float(np.clip(doubt * (unrest + TINY), NEAR * size, STAIR * size))
    common = _lowest_level(legs, near, size)
    is_biped, balls = sum(track.is_leg for track in tracks) <= 2, []
    for track, found in pairs:
        # Front and hind feet, wrists and knees all have their joints at their own heights.
        is_own = bool(found.spans) and not (is_biped and track.is_leg)
        own = _lowest_level([(track, found)], near, size) if is_own else common
        if track.is_leg and not (is_biped or is_own):
            own = min(common, float(track.ball[:, 2].min()))
        lowest = -np.inf if track.is_leg else common
        balls.append(max(own, lowest) if abs(own - common) < LIMB_THICKNESS * size else common)
    depths = [_toe_depth(track, found) for track, found in pairs]
    shared = min((depth for depth in depths if depth is not None), default=0.0)
    tips = [
        ball - (shared if is_biped or depth is None else depth)
        for ball, depth in zip(balls, depths, strict=True)
    ]
    soles = [
        x - (track.sole or 0.0) for x, track in zip(balls, tracks, strict=True) if track.is_leg
    ]
    return Floor(min(soles), balls, tips, near)


def given_floor(
    height: float, found: Floor | None, tracks: list[LimbTrack], settings: PlantSettings
) -> tuple[Floor, float]:
    """The floor at that height, and how far the whole figure rises to stand on it."""
    size = body_size(tracks)
    if found is None:
        balls = [height + (track.sole or 0.0) for track in tracks]
        depth = max(ball - x.ball[:, 2].min() for ball, x in zip(balls, tracks, strict=True))
        lowest = Floor(height, balls, [height] * len(tracks), NEAR * size)
        return lowest, max(float(depth), 0.0) * settings.moves_body
    rise = height - found.height
    floor = found.raised(rise)
    floor = Floor(height, floor.balls, [max(tip, height) for tip in floor.tips], floor.near)
    comes_down = rise > -FURTHEST_FALL * size or settings.rebuilds_path
    is_needed = abs(rise) > ALREADY_THERE * size
    return floor, rise if comes_down and is_needed and settings.moves_body else 0.0


def footing_on(floor: Floor | None, number: int, track: LimbTrack, contacts: Contacts) -> Footing:
    count, size = len(track.ball), track.size
    ball, tip = (floor.balls[number], floor.tips[number]) if floor else (-np.inf, -np.inf)
    level, on_floor = np.full(count, np.nan), np.zeros(count, dtype=bool)
    flat = _flat(track, contacts).planted
    for span, heights in zip(contacts.spans, _ball_heights(track, contacts), strict=True):
        own = float(np.median(heights))
        on_floor[span] = is_on = bool(floor and own < ball + floor.near * flat[span.start])
        # Off the floor there is no telling what a foot would be pressed into.
        level[span] = ball if is_on else max(own, np.quantile(heights, 0.95) - DEEPEST_PRESS * size)
    at_ball, at_heel, at_tip = (np.full(count, x) for x in (ball, ball - HEEL_DOUBT * size, tip))
    return Footing(level, on_floor, at_ball, at_heel, at_tip, np.tile(UP, (count, 1)))


def only_on_floor(
    floor: Floor | None, track: LimbTrack, contacts: Contacts, size: float
) -> Contacts:
    """For hands and knees, which also rest against the body."""
    top = min(floor.balls) + LIMB_THICKNESS * size if floor else -np.inf
    return contacts.only([x for x in contacts.spans if np.median(track.ball[x, 2]) < top])


def _flat(track: LimbTrack, contacts: Contacts) -> Contacts:
    """Without the contacts on the heel alone, as of a figure that lies on its back."""
    foot = track.ball - track.on_foot(contacts.heel)
    most = TOES_UP * length(foot[0]) + 1e-6 * track.size
    return contacts.only([span for span in contacts.spans if np.median(foot[span, 2]) <= most])


def _ball_heights(track: LimbTrack, contacts: Contacts) -> list[Array]:
    down = contacts.ball_down
    return [track.ball[x, 2][down[x] | ~down[x].any()] for x in contacts.spans]


def _lowest_level(limbs: list[tuple[LimbTrack, Contacts]], near: float, size: float) -> float:
    contacts = [each for pair in limbs for each in _ball_heights(*pair)]
    # A long stand counts for more than a step, but must not outvote all the steps.
    votes = np.ceil(np.sqrt([len(each) for each in contacts])).astype(int)
    heights = np.sort(np.repeat([np.median(each) for each in contacts], votes))
    level = float(heights[len(heights) // 10])
    # A few contacts may be too low by mistake, but not by a whole stair.
    level = float(heights[0]) if heights[0] < level - STAIR * size else level
    for _ in range(3):
        level = float(np.quantile(heights[heights < level + near], LOWER_SHARE))
    return level


def _toe_depth(track: LimbTrack, contacts: Contacts) -> float | None:
    """How far the tip is below the ball when the foot lies flat."""
    if track.tip is None or not (down := contacts.ball_down).any():
        return None
    raised = (track.ankle - track.ball)[down, 2]
    depth = (track.ball - track.tip)[down, 2][raised <= np.median(raised)]
    return max(float(np.median(depth)), 0.0)
