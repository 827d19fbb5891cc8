"""What a body is made of, whatever rig it was read from."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from ..motion.arrays import Array, Axes, Directions, Numbers, Points, Radians, Rows, Vectors

LEFT, BACK, UP = np.eye(3)
#: Percent of the mass, after de Leva (1996). Each part's is put on the joints at its ends.
LEG_MASSES, SHOULDER_MASS, HEAD_MASS = (19.0, 8.3, 3.3), 16.0, 7.0


class Role(Enum):
    HIPS = auto()
    SPINE = auto()
    CLAVICLE = auto()
    NECK = auto()
    #: It only goes along with its parent.
    CARRIED = auto()
    LIMB = auto()
    TOE = auto()


@dataclass(frozen=True)
class Joint:
    name: str
    #: The number of the joint that carries it, or -1.
    parent: int
    role: Role
    #: Its place at rest.
    rest: Points


@dataclass(frozen=True)
class Limb:
    """Two bones and a hand or foot. A free foot and a leg without a foot are ordinary here."""

    is_leg: bool
    #: 1 on the left, -1 on the right, and 0 in the middle.
    side: int
    #: The numbers of its joints. Without a toe, `toe` is `end`.
    upper: int
    toe: int
    #: The axis that it bends about at rest, from the upper bone to the lower.
    hinge: Directions
    #: At rest: where the lower bone points from its end while that is not bent.
    upright: Directions
    #: From its end at rest: the ball of the foot, or the tips of the fingers.
    tip: Vectors
    #: [point, xyz] from its end and from its toe at rest: the skin that may touch the floor.
    sole: tuple[Vectors, Vectors]
    #: How far a hand's skin is from its line.
    girth: float

    @property
    def lower(self) -> int:
        return self.upper + 1

    @property
    def end(self) -> int:
        return self.upper + 2


@dataclass(frozen=True)
class Ball:
    """The simple shape of a part that must stay out of the floor."""

    joint: int
    offset: Vectors
    radius: float


@dataclass(frozen=True)
class Range:
    """How far a joint turns against another: about the first axis, then the second and third."""

    parent: int
    child: int
    low: Radians
    high: Radians
    #: The axes at rest that each carries, and that coincide where all three angles are zero.
    parent_axes: Axes
    child_axes: Axes
    #: For a range of people, its name. The rig's own have none, and go by the child's socket.
    name: str = ""


@dataclass(frozen=True, eq=False)
class Character:
    #: The hips and the rest of the trunk, parents first; three for each limb; and the toes.
    joints: tuple[Joint, ...]
    limbs: tuple[Limb, ...]
    ranges: tuple[Range, ...]
    balls: tuple[Ball, ...]
    #: The joints that stand for the chest and the head. Without either, that is the one below.
    chest: int
    head: int
    #: Whether the rig lets the hips be moved, and turned.
    hips_move: bool = True
    hips_turn: bool = True
    #: It stands on two legs, so that it balances, and its joints bend as people's do.
    is_upright: bool = True

    @cached_property
    def trunk(self) -> range:
        return range(sum(joint.role not in (Role.LIMB, Role.TOE) for joint in self.joints))

    @cached_property
    def parents(self) -> Rows:
        """For each joint of the trunk. The hips are their own."""
        return np.array([max(self.joints[number].parent, 0) for number in self.trunk], int)

    @cached_property
    def lineage(self) -> Array:
        """[joint of the trunk, another] 1 for the joint itself and for those that carry it."""
        lineage = np.eye(len(self.trunk))
        for joint in self.trunk[1:]:
            lineage[joint] += lineage[self.parents[joint]]
        return lineage

    @cached_property
    def uppers(self) -> Rows:
        return np.array([limb.upper for limb in self.limbs], int)

    @cached_property
    def carriers(self) -> Rows:
        """For each limb, the joint of the trunk that it hangs from."""
        return np.array([self.joints[limb.upper].parent for limb in self.limbs], int)

    @cached_property
    def legs(self) -> Array:
        """[limb] booleans."""
        return np.array([limb.is_leg for limb in self.limbs], bool)

    @cached_property
    def arms(self) -> Array:
        """[limb] booleans: those that move as a person's arms do."""
        return np.asarray(~self.legs & self.is_upright)

    @cached_property
    def toes(self) -> Rows:
        return np.array([limb.toe for limb in self.limbs], int)

    @cached_property
    def sides(self) -> Vectors:
        """[limb] what makes a direction for the left side one for the limb's own."""
        return np.reshape([(limb.side or 1, 1, 1) for limb in self.limbs], (-1, 3))

    @cached_property
    def tips(self) -> Vectors:
        return np.reshape([limb.tip for limb in self.limbs], (-1, 3))

    @cached_property
    def hinges(self) -> Directions:
        return np.reshape([limb.hinge for limb in self.limbs], (-1, 3))

    @cached_property
    def limb_of(self) -> Rows:
        """For each joint, the number of its limb; for the trunk, one past the last."""
        numbers = np.full(len(self.joints), len(self.limbs))
        for number, limb in enumerate(self.limbs):
            numbers[[limb.upper, limb.lower, limb.end, limb.toe]] = number
        return numbers

    @cached_property
    def masses(self) -> Numbers:
        """For each joint."""
        masses = np.zeros(len(self.joints))
        # On the root of the neck, which is then not bent for balance.
        masses[min(self.with_role(Role.NECK), default=self.head)] = HEAD_MASS
        for limb in self.limbs:
            masses[limb.upper : limb.end + 1] = LEG_MASSES if limb.is_leg else (SHOULDER_MASS, 0, 0)
        return masses

    @cached_property
    def all_balls(self) -> tuple[Rows, Vectors, Numbers]:
        """Their joints, offsets and radii."""
        joints = np.array([ball.joint for ball in self.balls], int)
        offsets = np.reshape([ball.offset for ball in self.balls], (-1, 3))
        return joints, offsets, np.array([ball.radius for ball in self.balls])

    @cached_property
    def all_ranges(self) -> tuple[Rows, Rows, Axes]:
        """Their parents, their children, and the children's axes."""
        parents = np.array([each.parent for each in self.ranges], int)
        children = np.array([each.child for each in self.ranges], int)
        return parents, children, np.reshape([x.child_axes for x in self.ranges], (-1, 3, 3))

    def with_role(self, role: Role) -> list[int]:
        return [number for number, joint in enumerate(self.joints) if joint.role is role]
