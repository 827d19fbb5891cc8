"""Lay skin on a surface: as low as it goes without entering it."""

from itertools import product

import numpy as np

from ..motion.arrays import Directions, Matrices, Points
from ..motion.rotations import cross, from_rotation_vector, to_matrix, transform, unit
from .hand import GAP, Solid

#: In each round: how far it may tilt either way.
TILTS = np.radians([14, 5, 1.2, 0])
STEPS = np.array(list(product(np.linspace(-1, 1, 9), repeat=2)))
#: In limb lengths: how much lower a radian of tilt must bring it, and which skin is near.
WORTH, NEAR = 0.004, 0.04
#: Skin that a move along the normal brings no nearer than this hangs over an edge.
FACING = 0.3


def settled(
    points: Points, middle: Points, normal: Directions, solid: Solid, size: float, *, tilts: bool
) -> Matrices:
    """The move that takes the points there, along the normal and about their `middle`."""
    across = unit(cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    axes, move = np.array([across, cross(normal, across)]), np.eye(4)
    for most in TILTS if tilts else np.zeros(2):
        now, pivot = transform(move, points), transform(move, middle)
        for within in (NEAR * size, size):
            gaps, ways = solid.gaps(now, within)
            if (near := (gaps < within) & (ways @ normal > FACING)).any():
                break
        else:
            break
        turns = most * STEPS @ axes
        gains = np.einsum("ti,pi->tp", turns, cross(now[near] - pivot, ways[near]))
        rises = ((GAP * size - gaps[near] - gains) / (ways[near] @ normal)).max(axis=1)
        best = (rises + WORTH * size * most * np.hypot(*STEPS.T)).argmin()
        step = np.eye(4)
        step[:3, :3] = to_matrix(from_rotation_vector(turns[best]))
        step[:3, 3] = pivot - step[:3, :3] @ pivot + rises[best] * normal
        move = step @ move
    return move
