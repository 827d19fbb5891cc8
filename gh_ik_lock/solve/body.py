"""A character's pose as a function of the unknowns, with its Jacobians.

On each frame the unknowns are the hips' move, a turn for each group of joints, and a swivel for
each limb. A limb's end is given, and its two bones follow in closed form.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..character import Character, Motion, Role
from ..motion.arrays import Array, Axes, Numbers, Points, Rows, Vectors
from ..motion.rotations import apply, crossing, length
from .limbs import Limbs, LimbsJacobians, LimbsPose

MOVE, TURN = slice(0, 3), slice(3, 6)
UNTURNED = np.eye(3)


class Unknowns:
    """Which columns move which joint."""

    def __init__(self, character: Character) -> None:
        joints = [character.joints[number] for number in character.trunk]
        # One curve for a spine or a neck, unless the rig limits its bones one by one.
        own_ranges = (x for x in character.ranges if not x.name and x.child < len(joints))
        shared = {Role.SPINE, Role.NECK} - {joints[each.child].role for each in own_ranges}
        keys = [x.role if x.role in shared else number for number, x in enumerate(joints)]
        turning = (key for key, x in zip(keys, joints, strict=True) if x.role is not Role.CARRIED)
        groups = list(dict.fromkeys(turning))
        self.roles = [joints[keys.index(group)].role for group in groups]
        self.width = 3 + 3 * len(groups) + len(character.limbs)
        self.swivels = slice(3 + 3 * len(groups), self.width)
        group = np.arange(self.width) // 3
        #: [unknown, unknown] 1 where the first comes before the second, and a half within a group.
        self.order = (np.sign(group - group[:, None]) + 1) / 2
        #: [joint, xyz, unknown] gives each joint's turn about its own axes.
        self.turns = np.zeros((len(joints), 3, self.width))
        for number, key in enumerate(keys):
            if key in groups:
                self.turns[number, :, self.of(groups.index(key))] = np.eye(3) / keys.count(key)
        #: [xyz, unknown] gives the hips' move.
        self.move = np.eye(3, self.width)

    def of(self, group: int) -> slice:
        return slice(3 + 3 * group, 6 + 3 * group)


@dataclass(frozen=True)
class Body:
    """What stays the same during a solve."""

    character: Character
    unknowns: Unknowns
    #: [frame, joint of the trunk] as animated.
    places: Points
    turns: Axes
    limbs: Limbs

    @classmethod
    def of(cls, character: Character, motion: Motion, limbs: Limbs) -> "Body":
        trunk = slice(len(character.trunk))
        places, turns = motion.places[:, trunk], motion.turns[:, trunk]
        return cls(character, Unknowns(character), places, turns, limbs)

    def at(self, rows: Rows) -> "Body":
        places, turns = self.places[rows], self.turns[rows]
        return Body(self.character, self.unknowns, places, turns, self.limbs.at(rows))


class Trunk:
    """The trunk alone. Arrays are [frame, joint of the trunk]."""

    def __init__(self, body: Body, values: Array) -> None:
        """`values` are the unknowns, [frame, unknown]."""
        self.body, self.values, character = body, values, body.character
        count, width = values.shape
        vectors = values[:, None] @ body.unknowns.turns.reshape(-1, width).T
        own, self._rates = exponential(vectors.reshape(count, -1, 3))
        #: How each joint has turned from the animation.
        self.changes = body.turns @ own @ body.turns.swapaxes(2, 3)
        for joint, parent in enumerate(character.parents.tolist()[1:], 1):
            self.changes[:, joint] = self.changes[:, parent] @ self.changes[:, joint]
        self.turns = self.changes @ body.turns
        self._above = self.changes[:, character.parents]
        self._above[:, 0] = UNTURNED
        #: From each joint's parent to itself.
        self._arms = apply(self._above, body.places - body.places[:, character.parents])
        hips = body.places[:, :1] + values[:, None, MOVE]
        self.places = hips + character.lineage @ self._arms
        #: [frame, limb]
        self.roots = self.carried(character.carriers, body.limbs.roots)

    def carried(self, joint: int | Rows, point: Points) -> Points:
        """Where a joint takes a point of the animation."""
        arm = apply(self.changes[:, joint], point - self.body.places[:, joint])
        return np.asarray(self.places[:, joint] + arm)

    def jacobians(self) -> tuple[Array, Array]:
        """Of the places, and of the turns as angular velocities."""
        character, unknowns = self.body.character, self.body.unknowns

        def handed_down(own: Array) -> Array:
            sums = character.lineage @ own.reshape(*own.shape[:2], -1)
            return np.asarray(sums.reshape(own.shape))

        spins = handed_down(self._above @ self.body.turns @ self._rates @ unknowns.turns)
        swings = handed_down(crossing(self._arms) @ spins[:, character.parents])
        return unknowns.move - swings, spins


class Jacobians(NamedTuple):
    #: [frame, joint, xyz, unknown] of the places, and of the turns as angular velocities.
    moves: Array
    spins: Array
    limbs: LimbsJacobians


class Pose:
    """Every array is indexed [frame, joint], without the toes."""

    def __init__(self, body: Body, values: Array) -> None:
        """`values` are the unknowns, [frame, unknown]."""
        self.body, self.values, self.character = body, values, body.character
        self.trunk = trunk = Trunk(body, values)
        change = trunk.changes[:, self.character.carriers]
        self.limbs = LimbsPose(body.limbs, trunk.roots, change, values[:, body.unknowns.swivels])
        first = len(self.character.trunk)
        shape = len(values), first + 3 * len(self.character.limbs)
        self.places, self.turns = np.empty((*shape, 3)), np.empty((*shape, 3, 3))
        self.places[:, :first], self.turns[:, :first] = trunk.places, trunk.turns
        self.limbs.fill(self.places[:, first:], self.turns[:, first:])

    @cached_property
    def jacobians(self) -> Jacobians:
        first, carriers = len(self.character.trunk), self.character.carriers
        moves, spins = np.zeros((2, *self.places.shape, self.values.shape[1]))
        moves[:, :first], spins[:, :first] = self.trunk.jacobians()
        arms, carrier_spins = self.limbs.roots - self.places[:, carriers], spins[:, carriers]
        root_moves = moves[:, carriers] - crossing(arms) @ carrier_spins
        limbs = LimbsJacobians(self.limbs, root_moves, carrier_spins)
        limbs.fill(moves[:, first:], spins[:, first:])
        return Jacobians(moves, spins, limbs)

    @property
    def moves(self) -> Array:
        return self.jacobians.moves

    @property
    def spins(self) -> Array:
        return self.jacobians.spins

    def points(self, joints: Rows, offsets: Vectors) -> Points:
        """Those that are given from these joints at rest."""
        return np.asarray(self.places[:, joints] + apply(self.turns[:, joints], offsets))

    def moves_at(self, joint: int | Rows, point: Points) -> Array:
        """The Jacobian of a point that the joint carries."""
        arm = point - self.places[:, joint]
        return np.asarray(self.moves[:, joint] - crossing(arm) @ self.spins[:, joint])

    def reach_curvature(self, tension: Numbers) -> Array:
        """The second derivatives of the limbs' reach, each times its tension, added up."""
        limbs, count, width = self.limbs, *self.values.shape
        moves, spins = self.moves[:, self.character.uppers], self.spins[:, self.character.carriers]
        pulls = tension[..., None, None]
        across = moves + limbs.line[..., None] * self.jacobians.limbs.reach[:, :, None]
        aside = across * (pulls / limbs.reach[..., None, None])
        swung = -crossing(limbs.line) @ spins * pulls
        moves, aside, swung = (x.reshape(count, -1, width) for x in (moves, aside, swung))
        # A joint's turn changes the way in which those after it move the limb.
        onward = swung.swapaxes(1, 2) @ moves * self.body.unknowns.order
        return np.asarray(aside.swapaxes(1, 2) @ moves + onward + onward.swapaxes(1, 2))


def exponential(vectors: Vectors) -> tuple[Axes, Axes]:
    """The turns, and the matrices that make an angular velocity of a change to each vector."""
    angle: Numbers = np.maximum(length(vectors), 1e-5)[..., None, None]
    once = crossing(vectors)
    twice, sine, bulge = once @ once, np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
    turns = UNTURNED + sine * once + bulge * twice
    return turns, UNTURNED + bulge * once + (1 - sine) / angle**2 * twice
