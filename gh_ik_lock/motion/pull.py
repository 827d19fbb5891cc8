"""What pins ask of the body, and how that fades in and out with them.

The body is solved for each set of pins that may be on, and those poses are blended by the pins'
strengths. So it moves with the whole of a blend, not only once the limb is straight.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from . import body as solver
from .body import Body, Moved, Tether
from .rotations import Array, dot, length, unit

#: A pin that only holds outweighs one that pulls, and that outweighs the balance.
HOLD_FORCE, PULL_FORCE, BALANCE_FORCE = 600.0, 30.0, 14.0
#: As shares of the limb: where the body starts to help, and how straight the limb then gets.
HELPS_FROM, PULLED_STRAIGHT, HELD_STRAIGHT = 0.96, 0.995, 0.993
MOST_FOLDED = np.radians(155)
#: In limb lengths: how far the weight may be from the line between two planted feet.
FOOTPRINT = 0.1
STEPS, CLOSING_STEPS = 19, 4


@dataclass(frozen=True)
class Pin:
    """A place that a joint of a limb is to reach. Every array has a row for each frame."""

    #: The lever that carries the limb's root, and that root.
    lever: int
    root: Array
    goal: Array
    strength: Array
    #: The share of that strength with which it pulls.
    pull: Array
    #: How near and how far the root may be, while it holds and while it pulls.
    held: tuple[Array, Array]
    pulled: tuple[Array, Array]
    #: Where it bears the body's weight, if it does.
    ground: Array | None = None
    #: The numbers of earlier pins that must be on too.
    needs: tuple[int, ...] = ()
    #: The force at which it gives way while it pulls.
    force: float = PULL_FORCE


def end_pin(
    lever: int, joints: Array, sizes: tuple[Array, Array], goal: Array, strength: Array, pull: Array
) -> Pin:
    """For a hand or a foot. `joints` are the limb's root and end as they are animated."""
    (thigh, shin), (root, end) = sizes, joints
    size, asked = thigh + shin, length(goal - root)
    folded = np.sqrt(thigh**2 + shin**2 + 2 * thigh * shin * np.cos(MOST_FOLDED))
    start = np.clip(length(end - root), HELPS_FROM * size, size)
    beyond = np.tanh((asked - start).clip(0) / ((PULLED_STRAIGHT - HELPS_FROM) * size))
    held = np.minimum(folded, asked), np.maximum(HELD_STRAIGHT * size, asked)
    nearest = np.minimum(folded, length(end - root))
    pulled = nearest, start + (PULLED_STRAIGHT * size - start) * beyond
    return Pin(lever, root, goal, strength, pull, held, pulled)


def knee_pin(lever: int, root: Array, thigh: Array, goal: Array, strength: Array) -> Pin:
    return Pin(lever, root, goal, strength, np.ones(len(root)), (thigh, thigh), (thigh, thigh))


def bend_pin(knee: Pin, folds_to: Array, needs: tuple[int, ...]) -> Pin:
    """With knee and foot both pinned, it keeps the hip on the side that the thigh folds to."""
    thigh, on = knee.held[0], np.ones(len(folds_to))
    goal = knee.goal + unit(folds_to) * thigh[:, None]
    allowed = 0 * on, thigh * np.sqrt(2)
    return Pin(knee.lever, knee.root, goal, on, on, allowed, allowed, needs=needs)


@dataclass(frozen=True)
class Figure:
    body: Body
    #: (lever, place, share) of the points whose mean is its weight.
    weight: list[tuple[int, Array, float]]
    up: Array
    #: How strongly other locks hold the hips' place, and each lever's turn.
    frozen: Array


def pulled(figure: Figure, pins: list[Pin]) -> Moved:
    count, columns = figure.frozen.shape
    chances = [*(x.strength for x in pins), *(x.pull * (x.strength > 0) for x in pins)]
    kinds, kind_of = np.unique(figure.frozen, axis=1, return_inverse=True)
    rows, weights, states = _cases([*chances, *kinds.T])
    on, pulls, frozen = np.split(states, [len(pins), 2 * len(pins)])
    for number, pin in enumerate(pins):
        on[number] &= on[list(pin.needs)].all(axis=0)
    body, free = _on_rows(figure.body, rows), 1.0 - frozen[kind_of.ravel()].T
    tethers = [_tether(*each, rows) for each in zip(pins, on, on & pulls, strict=True)]
    grounds = [(x.ground[rows], y) for x, y in zip(pins, on, strict=True) if x.ground is not None]
    # With no foot on the ground, turning the hips would only swing the legs.
    free[:, 1] *= np.any([is_on for _, is_on in grounds], axis=0)
    balance = [_balance(figure, rows, grounds)] if grounds else []

    motion = np.zeros((len(rows), columns, 3))
    still = Moved(body, motion)
    is_needed = np.any([_excess(still, each) > 0 for each in tethers], axis=0)
    if not is_needed.any():
        return Moved(figure.body, np.zeros((count, columns, 3)))
    busy = [_some(x, is_needed) for x in (*tethers, *balance) if x.strength[is_needed].any()]
    motion[is_needed] = solver.solve(
        _on_rows(body, is_needed), busy, free[is_needed], motion[is_needed], STEPS
    )

    def blended(values: Array) -> Array:
        total = np.zeros((count, *values.shape[1:]))
        np.add.at(total, rows, (values.T * weights).T)
        return total

    moved = Moved(body, motion)
    closing = [
        _as_blended(pin, tether, moved.distance(tether), blended)
        for pin, tether in zip(pins, tethers, strict=True)
    ]
    return _closed(figure.body, closing, blended(free), blended(motion))


def _cases(chances: list[Array]) -> tuple[Array, Array, Array]:
    """Each frame's ways for things to be on or off: its row, its likelihood, and what is on."""
    rows = np.arange(len(chances[0]))
    weights, states = np.ones(len(rows)), np.zeros((0, len(rows)), bool)
    for chance in chances:
        options = np.r_[weights * chance[rows], weights * (1 - chance[rows])]
        states = np.vstack([np.tile(states, 2), np.repeat([True, False], len(rows))])
        kept = options > 1e-9
        rows, weights, states = np.tile(rows, 2)[kept], options[kept], states[:, kept]
    return rows, weights, states


def _on_rows(body: Body, rows: Array) -> Body:
    return replace(body, levers=[each.on(rows) for each in body.levers])


def _some(tether: Tether, rows: Array) -> Tether:
    return Tether(
        [(lever, place[rows], share) for lever, place, share in tether.points],
        (tether.ends[0][rows], tether.ends[1][rows]),
        tether.shortest[rows],
        tether.longest[rows],
        tether.strength[rows],
        None if tether.up is None else tether.up[rows],
    )


def _excess(moved: Moved, tether: Tether) -> Array:
    distance = moved.distance(tether)
    beyond = np.maximum(distance - tether.longest, tether.shortest - distance) - 1e-6
    return np.asarray(beyond * (tether.strength > 0))


def _tether(pin: Pin, on: Array, pulls: Array, rows: Array) -> Tether:
    shortest, longest = (
        np.where(pulls, pulled[rows], held[rows])
        for held, pulled in zip(pin.held, pin.pulled, strict=True)
    )
    force = np.where(pulls, pin.force, HOLD_FORCE) * on
    goal = pin.goal[rows]
    return Tether([(pin.lever, pin.root[rows], 1.0)], (goal, goal), shortest, longest, force)


def _balance(figure: Figure, rows: Array, grounds: list[tuple[Array, Array]]) -> Tether:
    """The weight stays over the two supports that are furthest apart, or gets no further away."""
    first = second = grounds[0][0]
    widest = np.full(len(rows), -1.0)
    for (one, is_on), (other, also_on) in combinations_with_replacement(grounds, 2):
        width = np.where(is_on & also_on, dot(one - other, one - other), -1.0)
        wider = (width > widest)[:, None]
        first, second = np.where(wider, one, first), np.where(wider, other, second)
        widest = np.maximum(widest, width)
    points = [(lever, place[rows], share) for lever, place, share in figure.weight]
    force, nothing = BALANCE_FORCE * (widest >= 0), np.zeros(len(rows))
    tether = Tether(points, (first, second), nothing - np.inf, nothing, force, figure.up[rows])
    animated = length(tether.offset([place for _, place, _ in points]))
    return replace(tether, longest=np.maximum(animated, FOOTPRINT))


def _as_blended(
    pin: Pin, tether: Tether, reached: Array, blended: Callable[[Array], Array]
) -> Tether:
    """The distances that a pin has in the blended poses, which blending their turns may miss."""
    # A pin that only holds must not settle for what the search left over.
    gives = tether.strength < HOLD_FORCE
    shortest = blended(np.where(gives, np.minimum(reached, tether.shortest), tether.shortest))
    longest = blended(np.where(gives, np.maximum(reached, tether.longest), tether.longest))
    force = blended(tether.strength)
    return Tether([(pin.lever, pin.root, 1.0)], (pin.goal, pin.goal), shortest, longest, force)


def _closed(body: Body, tethers: list[Tether], free: Array, motion: Array) -> Moved:
    moved = Moved(body, motion)
    rows = np.any([_excess(moved, each) > 0 for each in tethers], axis=0)
    if rows.any():
        some = [_some(each, rows) for each in tethers]
        motion[rows] = solver.solve(
            _on_rows(body, rows), some, free[rows], motion[rows], CLOSING_STEPS
        )
    return Moved(body, motion)
