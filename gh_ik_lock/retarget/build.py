"""What a figure is made of, and where its joints are on each frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.arrays import Array, Axes, Matrices, Numbers, Points, Rows
from ..motion.rotations import apply

#: For a joint that a figure lacks.
NONE = -1


@dataclass(frozen=True)
class Member:
    """A leg or an arm, by the numbers of its joints."""

    is_leg: bool
    #: As the user would say it: "left arm", "right front leg".
    title: str
    clavicle: int
    upper: int
    lower: int
    end: int
    toe: int
    #: The bones from `upper` on that bend, without `end`.
    segments: tuple[int, ...]
    #: By the name of the finger, from its knuckle on.
    fingers: dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Cloud:
    """Points of the skin at rest."""

    points: Points
    #: [point, joint]
    weights: Numbers


@dataclass(frozen=True, eq=False)
class Build:
    name: str
    #: Each comes after the joint that carries it. The first is the armature, and has no name.
    bones: tuple[str, ...]
    parents: Rows
    #: At rest, along the armature's axes.
    rest: Points
    #: [joint] its left, back and top at rest. They are alike in all figures that pose alike.
    axes: Axes
    #: [joint] the bone's own axes at rest.
    rolls: Axes
    #: What carries it over the ground: a bone, or else the armature.
    root: int
    hips: int
    spine: tuple[int, ...]
    neck: tuple[int, ...]
    tail: tuple[int, ...]
    limbs: tuple[Member, ...]
    skin: Cloud | None
    #: From its rest pose to the space of its motion.
    home: Matrices

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {bone: number for number, bone in enumerate(self.bones)}

    @cached_property
    def carried(self) -> Array:
        """[joint, another] true for the joint itself and for all that it carries."""
        carried = np.eye(len(self.bones), dtype=bool)
        for joint, parent in reversed(list(enumerate(self.parents.tolist()))):
            if parent != NONE:
                carried[parent] |= carried[joint]
        return carried

    @property
    def chest(self) -> int:
        return (self.hips, *self.spine)[-1]

    @property
    def legs(self) -> list[Member]:
        return [limb for limb in self.limbs if limb.is_leg]

    @property
    def arms(self) -> list[Member]:
        return [limb for limb in self.limbs if not limb.is_leg]

    @cached_property
    def named(self) -> set[int]:
        """The joints that have a part in every body. Others are told apart only by their names."""
        found = {self.root, self.hips, *self.spine, *self.neck, *self.tail}
        for limb in self.limbs:
            found |= {limb.clavicle, *limb.segments, limb.end, limb.toe}
            found |= {joint for finger in limb.fingers.values() for joint in finger}
        return found - {NONE}

    def has_bones_of(self, other: "Build") -> bool:
        """Whether it is the same skeleton, at whatever size. Either may have bones to spare."""
        if {self.bones[x] for x in self.named} != {other.bones[x] for x in other.named}:
            return False
        shared = self.numbers.keys() & other.numbers.keys()
        own, its = ([x.numbers[bone] for bone in shared] for x in (self, other))
        pairs = (self.rest[own], other.rest[its]), (self.rolls[own], other.rolls[its])
        return all(np.allclose(*pair, atol=1e-3) for pair in pairs)


@dataclass(frozen=True)
class Pose:
    """Indexed [frame, joint]."""

    places: Points
    #: From the armature at rest.
    turns: Axes

    def __len__(self) -> int:
        return len(self.places)

    def at(self, rows: Rows | slice) -> "Pose":
        return Pose(self.places[rows], self.turns[rows])

    def copy(self) -> "Pose":
        return Pose(self.places.copy(), self.turns.copy())

    def moved(self, moves: Array) -> "Pose":
        """By a matrix, or by one for each frame. Its scale goes for the places alone."""
        axes, shift = moves[..., None, :3, :3], moves[..., None, :3, 3]
        turn = axes / np.linalg.norm(axes[..., :1], axis=-2, keepdims=True)
        return Pose(self.places @ axes[..., 0, :, :].swapaxes(-1, -2) + shift, turn @ self.turns)

    def axes(self, build: Build, joint: int) -> Axes:
        return np.asarray(self.turns[:, joint] @ build.axes[joint])

    def point(self, build: Build, joint: int, at_rest: Points) -> Points:
        """Where a joint takes a point."""
        arm = self.turns[:, joint] @ (at_rest - build.rest[joint])
        return np.asarray(self.places[:, joint] + arm)

    def seat(self, build: Build) -> Points:
        """Between the tops of the legs."""
        return np.asarray(self.places[:, [x.upper for x in build.legs]].mean(axis=1))

    def turn(self, build: Build, joint: int, change: Axes) -> None:
        """About the joint, with all that it carries."""
        own, pivot = build.carried[joint], self.places[:, joint, None].copy()
        self.places[:, own] = pivot + apply(change[:, None], self.places[:, own] - pivot)
        self.turns[:, own] = change[:, None] @ self.turns[:, own]

    def shift(self, build: Build, shift: Array) -> None:
        """The whole body. The root stays."""
        self.places[:, build.carried[build.hips]] += shift[:, None]
