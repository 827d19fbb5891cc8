"""What recognition finds. Directions are unit vectors in armature space, at rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..motion import fk
from ..motion.arrays import Matrices, Points

Kind: TypeAlias = Literal["LEG", "ARM"]
Side: TypeAlias = Literal["LEFT", "RIGHT", ""]
Direction: TypeAlias = tuple[float, float, float]


class Jointed:
    """A hip, a knee and an ankle, whether or not the limb has a bone for its foot or hand."""

    upper: str
    lower: str
    end: str
    tip: Direction | None

    @property
    def joints(self) -> tuple[str, str, str]:
        return self.upper, self.lower, self.end

    @property
    def ankle(self) -> Direction:
        """In the space of `end`."""
        return self.tip or (0.0, 0.0, 0.0)

    def places(self, matrices_of: Callable[[str], Matrices]) -> Points:
        """[joint, ..., xyz] of the hip, the knee and the ankle, in the space of the matrices."""
        upper, lower, end = map(matrices_of, self.joints)
        return np.array([upper, lower, fk.shifted(end, self.ankle)])[..., :3, 3]


@dataclass(frozen=True)
class Limb(Jointed):
    """A solver swings the limb at the head of `upper`, bends it at the head of `lower`, and
    carries the other bones of `chain` rigidly.

    Plain: `chain == (upper, lower, end)`, with any twist bones in between.
    Three segments: `upper` is the thigh, and `lower` whichever of the other two gives more reach:
        `chain == (thigh, shin, cannon, foot)`.
    Wrist bone: `chain == (upper, lower, wrist, hand)`, and `end` is the hand.
    Free foot or hand: `is_free`, and `chain == (upper, ..., last limb bone, end)`. The ankle is
        the head of `end` at rest, as the last limb bone carries it.
    No foot bone: `end == lower`, `chain == (upper, lower)`, and the leg ends at `tip`.
    """

    kind: Kind
    side: Side
    upper: str
    lower: str
    end: str
    # Upper to end. Each is the child of the one before, but for a free foot, and for an IK control
    # that stands in for a missing foot.
    chain: tuple[str, ...]
    toe: str | None = None
    fingers: tuple[tuple[str, ...], ...] = ()
    # Where there is no hand bone: the palm bones beside `end`.
    palms: tuple[str, ...] = ()
    # Where the knee or elbow naturally points.
    bend: Direction = (0.0, -1.0, 0.0)
    control: str | None = None
    pole: str | None = None
    # The end is no descendant of the lower bone, and only its keys hold it to the limb.
    is_free: bool = False
    # A limb without a foot or hand bone ends at this point, in its last bone's space at rest.
    # That bone is then both `end` and, on a limb of two bones, `lower`.
    tip: Direction | None = None
    # On a control rig: the bone that deforms the hand or foot.
    skinned: str | None = None

    @property
    def last(self) -> str:
        """The bone that a free end rides on; empty for any other limb."""
        return self.chain[-2] if self.is_free else ""


@dataclass(frozen=True)
class Skeleton:
    # The bone that moves the whole body: on a control rig, its control.
    hips: str | None = None
    spine: tuple[str, ...] = ()
    limbs: tuple[Limb, ...] = ()
    forward: Direction = (0.0, -1.0, 0.0)
    up: Direction = (0.0, 0.0, 1.0)

    @property
    def legs(self) -> tuple[Limb, ...]:
        return tuple(limb for limb in self.limbs if limb.kind == "LEG")

    @property
    def arms(self) -> tuple[Limb, ...]:
        return tuple(limb for limb in self.limbs if limb.kind == "ARM")

    def limb(self, kind: str, side: str) -> Limb | None:
        """The first limb of that kind and side. Hind legs come before front legs."""
        return next((x for x in self.limbs if (x.kind, x.side) == (kind, side)), None)


@dataclass(frozen=True)
class IKSwitch:
    """The property on the pose bone `owner` that blends a limb between IK and FK."""

    owner: str
    prop: str
    # The value at which the control that was asked about has its full effect.
    active_value: float
