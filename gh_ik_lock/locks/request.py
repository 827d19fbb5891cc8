"""What a new lock is to be."""

from collections.abc import Sequence
from dataclasses import dataclass

from bpy.types import Object

from ..motion.rotations import Array
from ..skeleton import Limb

AttachTarget = Object | tuple[Object, str]


@dataclass(frozen=True)
class Pivot:
    bone: str
    #: In that bone's space.
    point: tuple[float, float, float]
    #: For the ball of a foot: the bone that keeps its toes out of the floor.
    toe: str = ""


@dataclass(frozen=True)
class LockRequest:
    bone: str
    frame: int
    length: int = 10
    blend_in: float = 3
    blend_out: float = 3
    weight: float = 1.0
    mode: str = "AUTO"
    position: bool = True
    rotation: bool = True
    #: Start the ramp early, so that the bone is fully held on `frame`.
    hold_now: bool = False
    #: The same for an earlier frame.
    full_from: int | None = None
    is_eased: bool = False
    #: Pin the pose on show, unkeyed posing included. `frame` must then be the current one.
    as_shown: bool = False
    attach_to: AttachTarget | None = None
    #: "HEEL", "BALL", "TIP", or a point in the world on `frame`.
    pivot: str | Sequence[float] | Pivot | None = None
    pull: float = 0.0
    shape: str = "SPHERE"
    #: In metres; 0 is in proportion to the bone.
    size: float = 0.0
    #: The limb to solve, or the IK target to hold, where the caller has chosen it.
    turns: Limb | None = None
    target: Object | None = None
    origin: str = ""
    #: It holds the object itself, and has no bone.
    is_carry: bool = False
    #: The prop goes on with its own motion afterwards.
    goes_on: bool = False
    #: It is the grip of the carry with this key.
    grips: str = ""
    #: It lasts to the scene's end, wherever that goes.
    is_open: bool = False
    #: It makes a contact: the goal's world matrices, one per frame of the strip.
    path: Array | None = None
    #: Where a contact's empty stands in the world; by default where its path is stillest.
    resting: Array | None = None
    #: Its path is the bone's rest pose with an offset, for a rig that stays as it is on `frame`.
    is_offset: bool = False
    #: A frame on which the limb is clearly bent, where the caller knows one.
    bent_on: int | None = None
    #: As in the record. With "KEPT", the knee must be straight wherever it changes sides.
    backward: str = ""

    @property
    def start(self) -> int:
        if self.full_from is not None:
            return self.full_from - round(self.blend_in)
        return self.frame - round(self.blend_in) * self.hold_now

    @property
    def end(self) -> int:
        return self.frame + self.length
