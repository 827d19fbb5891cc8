"""Close each digit until it touches. A joint stops once any part beyond it does."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..motion.arrays import Directions, Matrices, Numbers, Quaternions, Radians, Rows
from ..motion.rotations import (
    IDENTITY,
    about,
    angle_about,
    cross,
    length,
    multiply,
    rotate,
    swing,
    transform,
    unit,
)
from .hand import GAP, Digit, Hand, Solid, thinned

#: From straight, for each joint: where closing starts, and the most for a grip and for lying flat.
OPEN = np.radians([-18, 0, 0])
FIST, THUMB, RESTING = np.radians([[88, 100, 70], [50, 50, 65], [25, 22, 12]])
STEP, HALVINGS = np.radians(8), 4
#: Where a thumb would rather point before it closes: forward, to its side, and out of the palm.
OPPOSED = unit(np.array([0.55, 0.45, 0.7]))
THUMB_WAYS = unit(np.array(list(product((0.0, 0.5, 1.0), (0.15, 0.5, 1.0), (-0.2, 0, 0.5, 1)))))
#: In radians for each limb length: what its gap to the prop, and its depth in it, count for.
FOR_A_GAP, FOR_DEPTH = 6.0, 100.0
THUMB_CELL, TAKEN_ALONG = 0.02, 0.25


@dataclass(frozen=True)
class Closing:
    """How one digit closes."""

    digit: Digit
    axis: Directions
    #: From rest, for each joint.
    start: Radians
    end: Radians
    #: A turn of the whole digit that comes first.
    aside: Quaternions

    def turns(self, angles: Radians) -> Quaternions:
        turns = about(self.axis, angles)
        turns[0] = multiply(self.aside, turns[0])
        return turns


def flat(hand: Hand, digit: Digit, most: Radians = RESTING) -> Closing:
    """From lying straight in the plane of the palm."""
    ways = np.diff(digit.joints, axis=0)
    along = unit(ways[0]) + (not digit.is_thumb) * hand.forward / 2
    axis = unit(cross(hand.up, along))
    ways = np.r_[[cross(axis, hand.up)], ways]
    # A thumb and toes are no straighter for it, and lie flat as they are.
    straight = -angle_about(axis, ways[:-1], ways[1:]) * (digit.count > 1 or digit.is_thumb)
    count = digit.count
    return Closing(digit, axis, straight + OPEN[:count], straight + most[:count], IDENTITY)


def opened(hand: Hand) -> list[Quaternions]:
    """Just clear of what the palm lies on."""
    return [(own := flat(hand, each)).turns(own.start) for each in hand.digits]


def resting(hand: Hand, placed: Matrices, solid: Solid) -> list[Quaternions]:
    """`placed` takes the hand from rest to the solid's space."""
    return [_lying(hand, each, placed, solid) for each in hand.digits]


def _lying(hand: Hand, digit: Digit, placed: Matrices, solid: Solid) -> Quaternions:
    """Round a rail or a knob it curls further, but only if that brings its tip there."""
    angles, stopped = _closed(hand, closing := flat(hand, digit), placed, solid)
    if digit.count > max(stopped, 1):
        further = flat(hand, digit, THUMB if digit.is_thumb else FIST)
        curled, stopped = _closed(hand, further, placed, solid)
        angles = curled if stopped == digit.count else angles
    return closing.turns(angles)


def gripping(hand: Hand, placed: Matrices, solid: Solid) -> list[Quaternions] | None:
    """None if no digit gets to the solid."""
    closings = [
        _opposed(hand, x, placed, solid) if x.is_thumb else flat(hand, x, FIST) for x in hand.digits
    ]
    closed = [_closed(hand, each, placed, solid) for each in closings]
    shares = [
        ((angles - x.start) / (x.end - x.start)).mean()
        for x, (angles, touches) in zip(closings, closed, strict=True)
        if touches
    ]
    if not shares:
        return None
    # One that misses closes as far as the others do, and not into the palm.
    return [
        x.turns(angles if touches else x.start + np.mean(shares) * (x.end - x.start))
        for x, (angles, touches) in zip(closings, closed, strict=True)
    ]


def _opposed(hand: Hand, digit: Digit, placed: Matrices, solid: Solid) -> Closing:
    """Swung to where it is clear of the solid and near it, and closing toward it."""
    way, size = digit.joints[-1] - digit.joints[0], hand.size * hand.scale_in(placed)
    side = cross(hand.up, hand.forward)
    axes = np.array(
        [hand.forward, side * np.sign(side @ (digit.joints[-1] - hand.wrist)), -hand.up]
    )
    asides = swing(way, THUMB_WAYS @ axes)
    rows, turns = _skin_of(hand, digit), np.tile(IDENTITY, (len(asides), digit.count, 1))
    rows, turns[:, 0] = rows[thinned(hand.points[rows], THUMB_CELL * hand.size)], asides
    tips = digit.joints[0] + rotate(asides, way)
    skin = hand.points[rows] + hand.bending(digit, turns, rows)
    tried = transform(placed, np.concatenate([skin, tips[:, None]], axis=1))
    gaps, ways_out = solid.gaps(tried.reshape(-1, 3), size)
    gaps = gaps.reshape(len(asides), -1).clip(max=size) / size
    costs = FOR_A_GAP * gaps[:, -1].clip(0) + FOR_DEPTH * (-gaps.min(axis=1)).clip(0)
    best = int((costs + np.arccos((THUMB_WAYS @ OPPOSED).clip(-1, 1))).argmin())
    toward = -ways_out.reshape(len(asides), -1, 3)[best, -1] @ placed[:3, :3]
    axis = cross(way, rotate(asides[best] * (1, -1, -1, -1), toward))
    axis = unit(axis) if length(axis) else flat(hand, digit).axis
    return Closing(digit, axis, np.zeros(digit.count), THUMB[: digit.count], asides[best])


def _skin_of(hand: Hand, digit: Digit) -> Rows:
    """With the palm's, as far as the digit takes that along."""
    return np.flatnonzero(hand.weights[:, digit.columns].sum(axis=1) > TAKEN_ALONG)


def _closed(hand: Hand, closing: Closing, placed: Matrices, solid: Solid) -> tuple[Radians, int]:
    """The angles, and how many joints a touch has stopped: none if it misses."""
    digit, size = closing.digit, hand.size * hand.scale_in(placed)
    rows = _skin_of(hand, digit)
    parts = hand.weights[rows, digit.columns].argmax(axis=1)

    def gaps_at(angles: Radians, of: Numbers) -> Numbers:
        points = hand.points[rows[of]] + hand.bending(digit, closing.turns(angles), rows[of])
        return solid.gaps(transform(placed, points), 2 * GAP * size)[0]

    # Skin that starts inside, as at the root of a finger, may stay about that deep.
    least = np.minimum(gaps_at(closing.start, parts >= 0) - GAP * size, GAP * size)
    angles, first, step = closing.start, 0, STEP
    pace = (closing.end - closing.start) / (closing.end - closing.start).max()
    while first < digit.count and (angles < closing.end)[first:].any():
        tried = np.minimum(angles + step * pace * (np.arange(digit.count) >= first), closing.end)
        moving = parts >= first
        hit = parts[moving][gaps_at(tried, moving) < least[moving]]
        if not len(hit):
            angles = tried
        elif step > STEP / 2**HALVINGS:
            step /= 2
        else:
            first, step = int(hit.max()) + 1, STEP
    return angles, first
