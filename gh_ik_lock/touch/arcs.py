"""The way of a hand onto a surface, or off it: clear of it, and along its normal at the end.

It is a Bezier curve in the lock's strength. Of a family of those, the least that is clear is taken.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import comb

import numpy as np

from ..motion import fk
from ..motion.arrays import Matrices, PerFrame, Quaternions, Vectors
from ..motion.rotations import (
    decompose,
    dot,
    length,
    power,
    rotate,
    to_matrix,
    transform,
    unit,
)
from .hand import FOREARM, GAP, Arm, Hand, Solid, thinned

# Lengths are in limb lengths.
#: It rises by this share of its way, up to so far, even where nothing is in the way.
RISE, HIGHEST_RISE = 0.35, 0.18
#: What is tried on top: a higher rise, and drawing back toward the body first.
DETOURS = sorted(product((0, 0.08, 0.18, 0.32, 0.5), (0, 0.12, 0.3, 0.55)), key=sum)
#: The spacing of the skin that is looked at, and the room that it keeps in mid-air.
CELL, ROOM = 0.022, 0.012
#: So near to either end of a blend, no detour makes a difference.
ENDS = 0.04


@dataclass(frozen=True)
class Blend:
    """A lock's blend in or out, without an arc. Arrays have a row for each moment."""

    strength: PerFrame
    arm: Arm
    #: The hand's move from rest where the lock wants it.
    goal: Matrices
    #: For each digit: [moment, joint].
    turns: Sequence[Quaternions]
    #: From the world to the solid's space.
    to_solid: Matrices


def arc(hand: Hand, blend: Blend, solid: Solid) -> tuple[Vectors, Quaternions]:
    """In the world: the wrist's shift, and the hand's turn about it."""
    arm, share, size = blend.arm, blend.strength, hand.size * hand.scale_in(blend.goal[0])
    wrist, goal = (transform(x, hand.wrist) for x in (arm.hand, blend.goal))
    normal = _normal(hand, blend, solid, size)
    # The hand has turned to the surface before it gets there.
    turn = power(decompose(blend.goal @ fk.inverted(arm.hand))[1], share)
    turned = arm.hand.copy()
    turned[:, :3, :3] = to_matrix(turn) @ turned[:, :3, :3]
    turned[:, :3, 3] = wrist + rotate(turn, turned[:, :3, 3] - wrist)

    start = (wrist - goal) / (1 - share).clip(1e-3)[:, None]
    above, back = dot(start, normal), arm.shoulder - goal
    beside, back = start - normal * above[:, None], unit(back - normal * dot(back, normal)[:, None])
    rise = min(RISE * length(start[share < 0.5]).max(initial=0), HIGHEST_RISE * size)
    weights = [(comb(5, n) * share**n * (1 - share) ** (5 - n))[:, None] for n in range(5)]

    def shift_for(higher: float, further: float) -> Vectors:
        height, away = rise + higher * size, back * further * size
        over = normal * np.maximum(height, above / 2)[:, None]
        corners = start, start + away, beside + away + over, normal * height, normal * height / 2
        return np.asarray(sum(map(np.multiply, weights, corners)) + goal - wrist)

    rows = thinned(hand.points, CELL * hand.size)
    posed = hand.posed(blend.turns, rows)
    room = size * (ROOM * 4 * share * (1 - share) - GAP)[:, None]
    # A forearm may lie close along the surface.
    room = np.where(hand.owners[rows] == FOREARM, -GAP * size, room)
    best, least, worst = shift_for(0, 0), np.inf, np.zeros(len(share))
    moments = np.flatnonzero(np.minimum(share, 1 - share) > ENDS)
    for shift in (shift_for(*each) for each in DETOURS):
        moved = turned.copy()
        moved[:, :3, 3] += shift
        reached = arm.reaching(hand.wrist, moved)
        points = hand.placed(posed, reached.hand, reached.forearm, rows)
        depth = 0.0
        # What was in the way before most likely rules this one out too.
        for at in moments[np.argsort(-worst[moments])]:
            gaps = solid.gaps(transform(blend.to_solid[at], points[at]), ROOM * size)[0]
            # What is merely close counts for little beside what is inside.
            worst[at] = max((room[at] - gaps).max(), 0) / 10 + max(-GAP * size - gaps.min(), 0)
            depth += worst[at]
            if depth >= least:
                break
        if depth < least:
            # A wider detour has to be clearly better.
            best, least = shift, 0.8 * depth - GAP * size / 2
        if least <= 0:
            break
    return best, turn


def _normal(hand: Hand, blend: Blend, solid: Solid, size: float) -> Vectors:
    """The surface's under the palm, or the palm's own once the user has moved it away."""
    back = unit(blend.goal[:, :3, :3] @ hand.up)
    above = transform(blend.goal, hand.middle) + back * ROOM * size
    gaps, ways = solid.gaps(transform(blend.to_solid, above), HIGHEST_RISE * size)
    ways = np.einsum("nji,nj->ni", blend.to_solid[:, :3, :3], ways)
    return np.where(((gaps < HIGHEST_RISE * size) & (dot(ways, back) > 0.5))[:, None], ways, back)
