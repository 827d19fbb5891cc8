"""Take a figure that walks on the flat over uneven ground."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import (
    IDENTITY,
    Array,
    eased,
    from_rotation_vector,
    length,
    rotate,
    swing,
    to_rotation_vector,
    unit,
)
from ..motion.signals import frames_from, frames_in, running_max, smooth, smooth_ends
from . import soles
from .contacts import Contacts
from .feet import across_foot
from .floor import Floor, Footing
from .settings import Terrain
from .soles import BALL, HEEL, TIP
from .tracks import LEVEL, UP, Figure, LimbTrack, body_size

# Lengths are in leg lengths.
#: The ground is looked for from this far above the last footprint, so that a roof is not it.
HEADROOM = 0.9
#: How far a foot is moved along itself to get off the edge of a step.
NUDGES = np.arange(-9, 10) * 0.02
COST_OF_NUDGE, COST_OF_RISER, GOOD_ENOUGH = 0.05, 0.15, 0.002
#: A foot likes this much room from a step in front of it, and twice as much behind.
ROOM = 0.05
SHORTEST_SOLE, HALF_WIDTH, OVERHANG = 0.06, 0.04, 0.02
#: Ground that is further than this from one plane has an edge, and the foot stays level on it.
EVEN = 0.015
STEEPEST = np.tan(np.radians(45))
CLEARANCE = 0.015
FOLLOW_SECONDS, LANDING_SECONDS = 0.3, 0.07


@dataclass(frozen=True)
class Footprint:
    span: slice
    #: From the flat to the terrain: the move of the ball, and the foot's turn as a vector.
    shift: Array
    tilt: Array
    is_on_terrain: bool = True


@dataclass(frozen=True)
class Draped:
    """The figure on the terrain, with legs that may not reach yet."""

    figure: Figure
    footings: list[Footing]
    travel: Array
    #: On each frame: how far apart in height the feet have been put.
    unevenness: Array
    off_terrain: Array


def drape(
    figure: Figure,
    contacts: list[Contacts],
    footings: list[Footing],
    floor: Floor,
    terrain: Terrain,
    fps: float,
) -> Draped:
    tracks, count = figure.limbs, len(figure.hips)
    prints = _footprints(tracks, contacts, floor, terrain)
    standing = [number for number, own in enumerate(prints) if own and tracks[number].is_leg]
    moves = [_between(own, count) if own else None for own in prints]
    rises = np.array([move[:, 2] for number in standing if (move := moves[number]) is not None])
    rise, lean = _body_over(figure, standing, rises, fps)
    body = figure.with_hips(np.zeros(3), lean).moved(UP * rise[:, None])
    limbs, raised, off_terrain = [], [], np.zeros(count, dtype=bool)
    for number, (flat, move) in enumerate(zip(tracks, moves, strict=True)):
        if move is None:
            move = np.c_[body.limbs[number].ball - flat.ball, np.zeros((count, 3))]
        foot = flat.with_foot(flat.ball + move[:, :3], from_rotation_vector(move[:, 3:]))
        track = replace(foot, hip=body.limbs[number].hip, knee=body.limbs[number].knee)
        limbs.append(track)
        footing = replace(
            footings[number],
            ground=footings[number].ground + move[:, 2:3],
            normal=rotate(from_rotation_vector(move[:, 3:]), UP),
        )
        ground = floor.height + move[:, 2]
        raised.append(_clearing(footing, flat, track, contacts[number], ground, terrain, fps))
        for each in prints[number]:
            off_terrain[each.span] |= contacts[number].planted[each.span] & (not each.is_on_terrain)
    travel = UP * rise[:, None]
    return Draped(replace(body, limbs=limbs), raised, travel, np.ptp(rises, axis=0), off_terrain)


def _footprints(
    tracks: list[LimbTrack], contacts: list[Contacts], floor: Floor, terrain: Terrain
) -> list[list[Footprint]]:
    """In the order of time, each looked for from the height of the one before."""
    spans = [_with_ends(found) for found in contacts]
    order = sorted((x.start, number, x.stop) for number, own in enumerate(spans) for x in own)
    prints: list[list[Footprint]] = [[] for _ in tracks]
    rise = None
    for start, number, stop in order:
        span = slice(start, stop)
        found = _footprint(
            tracks[number], contacts[number], span, floor.height, rise or 0.0, terrain
        )
        if found and rise is None:
            # Those before it were beside the terrain. Start at its height, not with a climb.
            prints = [[replace(x, shift=UP * found.shift[2]) for x in own] for own in prints]
        rise = float(found.shift[2]) if found else rise
        prints[number].append(found or Footprint(span, UP * (rise or 0.0), np.zeros(3), False))
    if rise is None:
        raise IKLockError(
            "No foot lands on the terrain. Move it under the character's path, or choose a height"
        )
    return prints


def _with_ends(contacts: Contacts) -> list[slice]:
    """A foot that starts or ends in the air goes by the ground that is under it then."""
    spans, count = contacts.spans, len(contacts.parts)
    first = [slice(0, 1)] * bool(spans and spans[0].start > 0)
    return [*first, *spans, *[slice(count - 1, count)] * bool(spans and spans[-1].stop < count)]


def _footprint(
    track: LimbTrack, contacts: Contacts, span: slice, flat: float, rise: float, terrain: Terrain
) -> Footprint | None:
    """The foot is moved along itself to where it has the most even ground, and room to swing."""
    row = span.start + int(np.argmax(contacts.parts[span] == BALL))
    foot, size = track.at(slice(row, row + 1)), track.size
    across = unit(across_foot(foot)[0] * LEVEL)
    across = across if across.any() else np.array([0.0, 1.0, 0.0])
    forward, ball = np.cross(across, UP), foot.ball[0]
    ahead = (soles.outline(foot.pose, foot.sole)[0] - ball) @ forward / size
    back, front = (max(float(x), SHORTEST_SOLE / 2) + OVERHANG for x in (-ahead.min(), ahead.max()))
    sole = [(x, y) for x in np.linspace(-back, front, 6) for y in (-HALF_WIDTH, HALF_WIDTH)]
    around = [(-back - ROOM, 0.0), (-back - 2 * ROOM, 0.0), (front + ROOM, 0.0)]
    points = np.array([*sole, *around])
    start = ball * LEVEL + UP * (flat + rise + HEADROOM * size) + points @ [forward, across] * size
    tried: list[tuple[float, float, Array]] = []
    for nudge in sorted(NUDGES, key=abs):
        if tried and min(each[0] for each in tried) <= COST_OF_NUDGE * abs(nudge) + GOOD_ENOUGH:
            break
        heights = terrain(start + forward * nudge * size) / size
        if not np.isnan(heights[: len(sole)]).any():
            cost, plane = _plane_under(points, heights, len(sole))
            tried.append((cost + COST_OF_NUDGE * abs(nudge), nudge, plane))
        elif not tried:
            return None
    _, best, plane = min(tried, key=lambda each: each[0])
    tilt = to_rotation_vector(swing(UP, UP - plane[0] * forward - plane[1] * across))
    return Footprint(span, forward * best * size + UP * (plane[2] * size - flat), tilt)


def _plane_under(points: Array, heights: Array, on_sole: int) -> tuple[float, Array]:
    """How badly the foot lies there, and its slopes and height. The other points are around it."""
    rows, sole = np.c_[points, np.ones(len(points))], slice(on_sole)
    plane = np.linalg.lstsq(rows[sole], heights[sole], rcond=None)[0]
    if np.ptp((heights - rows @ plane)[sole]) > EVEN or length(plane[:2]) > STEEPEST:
        plane = np.array([0.0, 0.0, heights[sole].max()])
    gaps = np.nan_to_num(rows @ plane - heights)
    in_the_way = (-gaps[on_sole:] - EVEN).clip(0).mean()
    return float(np.abs(gaps[sole]).mean() + COST_OF_RISER * in_the_way), plane


def _between(prints: list[Footprint], count: int) -> Array:
    """Shift and tilt on every frame, eased from each footprint to the next."""
    edges = [at for each in prints for at in (each.span.start, each.span.stop - 1)]
    place = np.interp(np.arange(count), edges, np.repeat(np.arange(len(prints)), 2))
    values = np.array([np.r_[each.shift, each.tilt] for each in [*prints, prints[-1]]])
    index = place.astype(int)
    return np.asarray(
        values[index] + np.diff(values, axis=0)[index] * eased(place - index)[:, None]
    )


def _body_over(
    figure: Figure, standing: list[int], rises: Array, fps: float
) -> tuple[Array, Array]:
    """The hips' rise, and the lean of a body on more than two legs."""
    radius, lean = frames_in(FOLLOW_SECONDS, fps), np.tile(IDENTITY, (len(figure.hips), 1))
    if len(standing) > 2:
        places = np.array([(figure.limbs[x].hip - figure.hips)[:, :2] for x in standing])
        around = (places - places.mean(axis=0)).swapaxes(0, 1)
        # The added term keeps a narrow body from rolling with every step.
        spread = around.swapaxes(1, 2) @ around + np.eye(2) * 0.1 * body_size(figure.limbs) ** 2
        slope = np.linalg.solve(spread, around.swapaxes(1, 2) @ rises.T[..., None])[..., 0]
        slope = smooth(slope, radius)
        lean = swing(UP, np.c_[-slope, np.ones(len(slope))])
        rises = rises - (places * slope).sum(axis=2)
    # A leg can bend to a higher foot, but not grow to a lower one.
    return smooth_ends(0.75 * rises.min(axis=0) + 0.25 * rises.mean(axis=0), radius), lean


def _clearing(
    footing: Footing,
    flat: LimbTrack,
    track: LimbTrack,
    contacts: Contacts,
    ground: Array,
    terrain: Terrain,
    fps: float,
) -> Footing:
    """In a swing the foot passes over what is below it. In a contact it lies on its footprint."""
    swings, size = ~contacts.planted, track.size
    now = soles.outline(track.pose, track.sole).swapaxes(0, 1)
    forward = unit((now[BALL] - now[HEEL]) * LEVEL)
    overhang = forward * OVERHANG * size * np.array([-1, 0, 1])[:, None, None]
    above = (now + overhang) * LEVEL + UP * (ground + HEADROOM * size)[:, None]
    # In a contact, the ground under each part is as far off the level as the foot was tilted.
    tilts = (track.heights - track.ball[:, 2:] - flat.heights + flat.ball[:, 2:]).T
    bumps, in_flight = tilts.copy(), frames_from(contacts.planted) > frames_in(LANDING_SECONDS, fps)
    for bump, points in zip(bumps, above, strict=True):
        bump[swings] = np.nan_to_num(terrain(points[swings]) - ground[swings])
        # An edge is cleared with room to spare, also between two frames.
        is_edge = np.pad(np.abs(np.diff(bump, 2)) > 2 * EVEN * size, 1)
        near = running_max(is_edge, frames_in(1 / 30, fps)) & in_flight
        bump[near] = running_max(bump, 1)[near] + CLEARANCE * size
    # A step in front of the ball is not left to the toe.
    toe_up = np.maximum((now[TIP] - now[BALL])[:, 2], tilts[TIP])
    bumps[BALL] = np.where(swings, np.maximum(bumps[BALL], bumps[TIP] - toe_up), bumps[BALL])
    return replace(footing, ground=footing.ground + bumps.T, is_solid=np.ones_like(swings))
