"""A character's pose as a function of the unknowns, with its Jacobians.

On each frame the unknowns are the hips' move, a turn for each group of joints, and a swivel for
each limb. A limb's end is given, and its two bones follow in closed form.
"""

from dataclasses import dataclass

import numpy as np

from ..character import Character, Motion, Role
from ..motion.arrays import Array, Axes, Numbers, Points, Rows, Vectors
from ..motion.rotations import apply, crossing, length
from .limbs import Limbs, LimbsPose

MOVE, TURN = slice(0, 3), slice(3, 6)


class Unknowns:
    """Which columns move which joint."""

    def __init__(self, character: Character) -> None:
        joints = [character.joints[number] for number in character.trunk]
        # One curve for a spine or a neck, unless the rig limits its bones one by one.
        limited = {
            joints[x.child].role for x in character.ranges if not x.name and x.child < len(joints)
        }
        shared = {Role.SPINE, Role.NECK} - limited
        keys = [
            joint.role if joint.role in shared else number for number, joint in enumerate(joints)
        ]
        groups = list(
            dict.fromkeys(
                x for x, own in zip(keys, joints, strict=True) if own.role is not Role.CARRIED
            )
        )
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


class Pose:
    """Every array is indexed [frame, joint], without the toes. A Jacobian adds [xyz, unknown]."""

    def __init__(self, body: Body, values: Array) -> None:
        """`values` are the unknowns, [frame, unknown]."""
        self.body, self.values, self.character = body, values, body.character
        character, unknowns, trunk = body.character, body.unknowns, body.character.trunk
        shape = len(values), len(trunk) + 3 * len(character.limbs)
        self.places, self.turns = np.empty((*shape, 3)), np.empty((*shape, 3, 3))
        #: The Jacobians of the places, and of the turns as angular velocities.
        self.moves, self.spins = np.zeros((2, *shape, 3, unknowns.width))
        #: [frame, joint of the trunk] how it has turned from the animation.
        self.changes = np.empty((len(values), len(trunk), 3, 3))

        own, rates = exponential(
            (values @ unknowns.turns.reshape(-1, unknowns.width).T).reshape(len(values), -1, 3)
        )
        undone = body.turns.swapaxes(2, 3)
        own, rates = body.turns @ own @ undone, body.turns @ rates
        self.places[:, 0] = body.places[:, 0] + values[:, MOVE]
        self.moves[:, 0, :, MOVE] = np.eye(3)
        self.changes[:, 0], self.spins[:, 0] = own[:, 0], rates[:, 0] @ unknowns.turns[0]
        for joint in trunk[1:]:
            parent = character.joints[joint].parent
            self.places[:, joint], self.moves[:, joint] = self.carried(
                parent, body.places[:, joint]
            )
            above = self.changes[:, parent]
            self.changes[:, joint] = above @ own[:, joint]
            spin = above @ rates[:, joint] @ unknowns.turns[joint]
            self.spins[:, joint] = self.spins[:, parent] + spin
        self.turns[:, : len(trunk)] = self.changes @ body.turns

        carriers = character.carriers
        self.limbs = LimbsPose(
            body.limbs,
            *self.carried(carriers, body.limbs.roots),
            self.changes[:, carriers],
            self.spins[:, carriers],
            values[:, unknowns.swivels],
        )
        self.limbs.fill(
            *(x[:, len(trunk) :] for x in (self.places, self.turns, self.moves, self.spins))
        )

    def carried(self, joint: int | Rows, point: Points) -> tuple[Points, Array]:
        """Where a joint of the trunk takes a point of the animation, and the Jacobian of that."""
        return self._at(joint, apply(self.changes[:, joint], point - self.body.places[:, joint]))

    def points(self, joints: Rows, offsets: Vectors) -> tuple[Points, Array]:
        """The same for points that are given from any joints at rest."""
        return self._at(joints, apply(self.turns[:, joints], offsets))

    def reach_curvature(self, tension: Numbers) -> Array:
        """The second derivatives of the limbs' reach, each times its tension, added up."""
        limbs, count, width = self.limbs, *self.values.shape
        moves, spins = self.moves[:, self.character.uppers], self.spins[:, self.character.carriers]
        line, pulls = limbs.line[..., None], tension[..., None, None]
        aside = (
            (moves + line * limbs.reach_jacobian[:, :, None]) * pulls / limbs.reach[..., None, None]
        )
        swung = -crossing(limbs.line) @ spins * pulls
        moves, aside, swung = (x.reshape(count, -1, width) for x in (moves, aside, swung))
        # A joint's turn changes the way in which those after it move the limb.
        onward = swung.swapaxes(1, 2) @ moves * self.body.unknowns.order
        return np.asarray(aside.swapaxes(1, 2) @ moves + onward + onward.swapaxes(1, 2))

    def _at(self, joint: int | Rows, arm: Vectors) -> tuple[Points, Array]:
        jacobian = self.moves[:, joint] - crossing(arm) @ self.spins[:, joint]
        return self.places[:, joint] + arm, jacobian


def exponential(vectors: Vectors) -> tuple[Axes, Axes]:
    """The turns, and the matrices that make an angular velocity of a change to each vector."""
    angle: Numbers = np.maximum(length(vectors), 1e-5)[..., None, None]
    once = crossing(vectors)
    twice, sine, bulge = once @ once, np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
    turns = np.eye(3) + sine * once + bulge * twice
    return turns, np.eye(3) + bulge * once + (1 - sine) / angle**2 * twice
