"""The body solve: turn clavicles, spine and hips until every limb's root is near enough its pin.

All frames are solved at once, each by the same number of steps, so that neighbours get like
answers. Lengths are in limb lengths. Forces are only compared with each other.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from . import rotations
from .rotations import Array, cross, dot, length, unit


class Give(NamedTuple):
    """How a part of the body yields: from the force `start` on, and hardly past its `limit`."""

    limit: float
    start: float
    slope: float
    wall: float = 30.0


#: Each starts when the one before is well on its way. Limits are radians, or limb lengths.
CLAVICLE = Give(np.radians(25), 0.0, 1.0)
SPINE = Give(np.radians(45), 0.8, 2.0)
HIPS_TURN = Give(np.radians(40), 2.6, 3.0)
HIPS_MOVE = Give(1.0, 3.5, 3.0, wall=0.0)
#: The share of its limit over which a part's resistance builds up.
ONSET = 0.02
WALL_POWER = 12
#: As a share of a part's limit.
LONGEST_STEP = 0.25
#: Parts that turn together curve more than each alone.
CAUTION = 1.5
SWEEPS = 6


@dataclass(frozen=True)
class Lever:
    """A bone that turns about its head, with all that hangs from it. Parents come first."""

    parent: int
    head: Array
    #: The part that it belongs to, and its share of that part's turn.
    part: int
    share: float = 1.0
    #: On each frame, a symmetric matrix that makes it turn further about some axes than others.
    ranges: Array | None = None
    #: The share of its parent's turn that it takes on, if not all.
    inherits: Array | None = None

    def ranged(self, turn: Array) -> Array:
        return turn if self.ranges is None else np.einsum("nij,...nj->...ni", self.ranges, turn)

    def on(self, rows: Array) -> "Lever":
        ranges, inherits = (None if x is None else x[rows] for x in (self.ranges, self.inherits))
        return replace(self, head=self.head[rows], ranges=ranges, inherits=inherits)


@dataclass(frozen=True)
class Body:
    """Part 0 moves the first lever. Each of the others turns levers."""

    levers: list[Lever]
    gives: list[Give]
    #: For each part: how far the limbs are from it, which makes a force a torque.
    arms: list[float]


@dataclass(frozen=True)
class Tether:
    """A point of the body that must stay within some distances of a place."""

    #: (lever, place on it, share); the point is their weighted mean. Lever -1 stands still.
    points: list[tuple[int, Array, float]]
    #: It is measured to the nearest point between these two.
    ends: tuple[Array, Array]
    shortest: Array
    longest: Array
    #: The force at which it gives way; 0 where it is off.
    strength: Array
    #: A direction that does not count.
    up: Array | None = None

    def offset(self, points: list[Array]) -> Array:
        way = sum(x * each[2] for x, each in zip(points, self.points, strict=True)) - self.ends[0]
        if self.up is None:
            return np.asarray(way)
        way, line = (x - self.up * dot(x, self.up)[:, None] for x in (way, self._line))
        along = (dot(way, line) / dot(line, line).clip(rotations.TINY)).clip(0, 1)
        return np.asarray(way - line * along[:, None])

    @property
    def _line(self) -> Array:
        return np.asarray(self.ends[1] - self.ends[0])


@dataclass
class Moved:
    """The body, with its first lever moved by `motion[:, 0]` and each turned by the next row."""

    body: Body
    motion: Array
    #: Each lever's whole turn as a matrix, and where its head is.
    turns: list[Array] = field(default_factory=list)
    heads: list[Array] = field(default_factory=list)
    #: The part of that turn which comes from its parent.
    inherited: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        own = rotations.to_matrix(rotations.from_rotation_vector(self.motion[:, 1:]))
        for number, lever in enumerate(self.body.levers):
            head = self.carry(lever.parent, lever.head)
            self.heads.append(head if number else head + self.motion[:, 0])
            above = self.turns[lever.parent] if lever.parent >= 0 else np.eye(3)[None]
            if lever.inherits is not None:
                above = rotations.to_matrix(
                    rotations.power(self.turn(lever.parent), lever.inherits)
                )
            self.inherited.append(above)
            self.turns.append(above @ own[:, number])

    def carry(self, lever: int, point: Array) -> Array:
        if lever < 0:
            return point
        way = point - self.body.levers[lever].head
        return np.asarray(self.heads[lever] + np.einsum("nij,nj->ni", self.turns[lever], way))

    def turn(self, lever: int) -> Array:
        """As quaternions."""
        if lever < 0:
            return np.tile(rotations.IDENTITY, (len(self.motion), 1))
        return rotations.from_matrix(self.turns[lever])

    def distance(self, tether: Tether) -> Array:
        return length(tether.offset([self.carry(*each[:2]) for each in tether.points]))


def solve(body: Body, tethers: list[Tether], free: Array, start: Array, steps: int) -> Array:
    """The least motion, beyond `start`, that satisfies the tethers.

    `free` has, like a motion, a column for the move and one for each lever: 0 where it is held.
    """
    shares = free * [1.0, *(lever.share for lever in body.levers)]
    state = np.zeros((len(start), len(body.gives), 3))
    forces = np.zeros((len(tethers), len(start)))
    limits = np.array([give.limit for give in body.gives])
    for left in reversed(range(steps)):
        moved = Moved(body, start + _motion(body, state, shares))
        distances, slopes, bends = _linearised(moved, tethers, shares)
        # The last steps are stiff: they stop the search, and only close the gaps that are left.
        damping = np.einsum("mn,mng->ng", np.abs(forces), bends)
        pushed, drift = _yielding(body, state, slopes, damping, 4.0 ** max(0, 3 - left))
        _balance_forces(tethers, forces, distances, slopes, pushed, drift)
        step = -drift - np.einsum("mn,mngi->ngi", forces, pushed)
        longest = (length(step) / limits).max(axis=1) / LONGEST_STEP
        state += step / np.maximum(longest, 1)[:, None, None]
    return np.asarray(start + _motion(body, state, shares))


def _motion(body: Body, state: Array, shares: Array) -> Array:
    turns = [lever.ranged(state[:, lever.part]) for lever in body.levers]
    return np.asarray(np.stack([state[:, 0], *turns], axis=1) * shares[..., None])


def _linearised(moved: Moved, tethers: list[Tether], shares: Array) -> tuple[Array, Array, Array]:
    """Each tether's length; how each part changes that; and how much that change curves."""
    levers, count = moved.body.levers, len(moved.motion)
    distances = np.empty((len(tethers), count))
    torques = np.zeros((len(tethers), count, len(levers), 3))
    slopes = np.zeros((len(tethers), count, len(moved.body.gives), 3))
    reach = np.zeros(slopes.shape[:3])
    for row, tether in enumerate(tethers):
        points = [moved.carry(*each[:2]) for each in tether.points]
        offset = tether.offset(points)
        distances[row], way = length(offset), unit(offset)
        for place, (lever_number, _, weight) in zip(points, tether.points, strict=True):
            point, number = place, lever_number
            while number >= 0:
                arm = (point - moved.heads[number]) * weight
                torques[row, :, number] += cross(arm, way)
                reach[row, :, levers[number].part] += length(arm) * shares[:, 1 + number]
                if number == 0:
                    slopes[row, :, 0] += way * weight * shares[:, :1]
                if (inherits := levers[number].inherits) is not None:
                    point = moved.heads[number] + (point - moved.heads[number]) * inherits[:, None]
                number = levers[number].parent
    for number, lever in enumerate(levers):
        torque, turn = torques[:, :, number], moved.motion[:, 1 + number]
        if lever.parent >= 0:
            torque = np.einsum("nji,mnj->mni", moved.inherited[number], torque)
        # A rotation vector turns the body about other axes once it is long.
        aside = cross(turn, torque)
        torque = torque - aside / 2 + cross(turn, aside) / 6
        slopes[:, :, lever.part] += lever.ranged(torque) * shares[:, 1 + number, None]
    near = 1 / distances.clip(0.25)
    bends = reach * (1 + reach * near[..., None]) * CAUTION
    bends[:, :, 0] = near
    return distances, slopes, bends


def _yielding(
    body: Body, state: Array, slopes: Array, damping: Array, stiffness: float
) -> tuple[Array, Array]:
    """How the parts move under each tether's unit force, and how they would spring back."""
    limit, start, slope, wall = np.array(body.gives).T
    used = length(state) / limit
    walled = wall * used ** (WALL_POWER - 1)
    spring = (start / np.hypot(used, ONSET) + slope + walled) * body.arms / limit
    across = (spring + damping) * stiffness
    along = across + (WALL_POWER - 1) * walled * body.arms / limit * stiffness
    outward = unit(state)
    extra = dot(slopes, outward) * (1 / along - 1 / across)
    pushed = slopes / across[..., None] + outward * extra[..., None]
    return pushed, state * (spring / along)[..., None]


def _balance_forces(
    tethers: list[Tether], forces: Array, lengths: Array, slopes: Array, pushed: Array, drift: Array
) -> None:
    """Each tether in turn takes the force that it needs, given those of the others."""
    flat, given = (x.reshape(*forces.shape, -1).swapaxes(0, 1) for x in (slopes, pushed))
    coupling = np.ascontiguousarray((flat @ given.swapaxes(1, 2)).transpose(1, 2, 0))
    ahead = lengths - np.einsum("mngi,ngi->mn", slopes, drift) - (coupling * forces).sum(axis=1)
    for _ in range(SWEEPS):
        for row, tether in enumerate(tethers):
            own = coupling[row, row] + 1e-9
            slack = ahead[row] + own * forces[row]
            excess = slack - np.minimum(np.maximum(slack, tether.shortest), tether.longest)
            force = np.minimum(np.maximum(excess / own, -tether.strength), tether.strength)
            ahead -= coupling[row] * (force - forces[row])
            forces[row] = force
