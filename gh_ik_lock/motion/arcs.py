"""Shape the way of a blending hand or foot, by where its lock's straight line starts."""

import numpy as np

from .rotations import TINY, Array, angle_between, dot, length, multiply, power, swing, unit

#: Between these angles to the goal, going round sets in, and then going by the front.
ROUND, BY_THE_FRONT = np.radians([60, 120]), np.radians([110, 160])
#: The two-bone solve unbends a limb and then swings it. A wider swing would also spin it.
WIDEST_SWING = np.radians(100)
#: As a share of the limb.
SHORTEST = 0.2


def swing_round(start: Array, goal: Array, front: Array, share: Array) -> Array:
    """This share of the turn from one direction to the other; none where the two are near."""
    angle = angle_between(start, goal)
    share = share * _setting_in(angle, ROUND)
    # Opposite directions have no shortest way, and nearly opposite ones no steady one.
    midway = unit(start + goal + front * _setting_in(angle, BY_THE_FRONT)[:, None])
    out, on = swing(start, midway), swing(midway, goal)
    return multiply(power(on, share**2), power(out, share * (2 - share)))


def drawn_in(start: Array, goal: Array, strength: Array, longest: Array, size: Array) -> Array:
    """The start, nearer to the limb's root, so that the blend is no further out than `longest`."""
    way, pulled = unit(start), goal * strength[:, None]
    along = dot(pulled, way)
    own = np.sqrt((along**2 - dot(pulled, pulled) + longest**2).clip(0)) - along
    folds = (WIDEST_SWING - angle_between(start, goal)).clip(0)
    least = size * np.maximum(np.cos(folds), SHORTEST)
    distance = np.maximum(own / (1 - strength).clip(TINY), least)
    return np.asarray(way * np.minimum(distance, length(start))[:, None])


def _setting_in(angle: Array, between: Array) -> Array:
    share = np.interp(angle, between, [0, 1])
    return np.asarray(share**2 * (3 - 2 * share))
