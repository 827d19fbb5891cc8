"""A live lock, as read from the file, and the request for a new one."""

from dataclasses import dataclass, field
from typing import Any

from bpy.types import Object

from .. import names
from ..blender.bones import pose_bones
from ..blender.nla import Placed
from ..blender.paths import constraint_path
from ..blender.tags import role_of
from ..motion.rotations import Array

#: A strip keys this in place of 1 where a constraint must be fully on during the whole blend:
#: the NLA scales it by the ramp, and Blender clamps the influence to 1.
GATE = 1e4
#: The limb constraint's otherwise unused setting through which strips blend the softness.
SOFTNESS_SETTING = "min_x"

AttachTarget = Object | tuple[Object, str]


def acts_through_limb(constraint: Any) -> bool:
    """A limb lock's Copy Location has no axes: it only tells the solver where to reach."""
    is_location = constraint is not None and constraint.type == "COPY_LOCATION"
    return is_location and not (constraint.use_x or constraint.use_y or constraint.use_z)


@dataclass(frozen=True)
class LiveLimb:
    """The constraints that all the locks on one FK limb share."""

    upper: str
    lower: str
    end: str
    #: On the end bone: it does nothing, but carries what the strips key for the solver.
    carrier: str
    #: The constraints that turn the upper, lower and end bone.
    turns: tuple[str, str, str]

    @property
    def bones(self) -> tuple[str, str, str]:
        return self.upper, self.lower, self.end

    @property
    def constraints(self) -> list[tuple[str, str]]:
        return [(self.end, self.carrier), *zip(self.bones, self.turns, strict=True)]

    def path(self, setting: str) -> str:
        return constraint_path(self.end, self.carrier, setting)


@dataclass(frozen=True)
class Lock:
    """One pin. It shows the file as it was when read; `find.current` reads it again."""

    rig: Object
    #: Stays the same through renames.
    key: str
    bone: str = field(compare=False)
    name: str = field(compare=False)
    #: None once the user has deleted it.
    empty: Object | None = field(compare=False, repr=False)
    #: (bone, name) of the constraints that serve this lock alone.
    constraints: tuple[tuple[str, str], ...] = field(compare=False, repr=False)
    strips: tuple[Placed, ...] = field(compare=False, repr=False)
    limb: LiveLimb | None = field(compare=False, repr=False)
    #: What made it, if not the user: "auto" or "anchor".
    origin: str = field(compare=False, default="")

    def constraint(self, kind: str) -> Any:
        """Its constraint of this type on its own bone, or None."""
        stack = pose_bones(self.rig)[self.bone].constraints
        own = (stack[name] for bone, name in self.constraints if bone == self.bone)
        return next((each for each in own if each.type == kind), None)

    @property
    def weighted(self) -> list[str]:
        """Paths of the influences that its strips key to the lock's weight; position first."""
        pinning = (self.constraint(kind) for kind in ("COPY_LOCATION", "COPY_ROTATION"))
        paths = (constraint_path(self.bone, each.name) for each in pinning if each)
        return [path for path in paths if self.strips and self.strips[0].clip.find(path)]

    @property
    def anchor(self) -> Object | None:
        """The anchor's empty, if this lock is an activation and the anchor is still there."""
        parent = self.empty.parent if self.empty else None
        return parent if role_of(parent) == names.ANCHOR_ROLE else None

    @property
    def has_lost_its_limb(self) -> bool:
        """Whether it needs a limb's shared constraints, and the user deleted one of them."""
        return self.limb is None and acts_through_limb(self.constraint("COPY_LOCATION"))

    @property
    def moved_bones(self) -> list[str]:
        limb = self.limb.bones if self.limb else ()
        return list(dict.fromkeys([*limb, *(bone for bone, _ in self.constraints)]))

    @property
    def spans(self) -> list[tuple[float, float]]:
        """(start, end) of each strip that plays."""
        outermost = [(*each.metas, each.strip)[0] for each in self.strips if not each.muted]
        return [(strip.frame_start, strip.frame_end) for strip in outermost]

    @property
    def start(self) -> float:
        return min((each.strip.frame_start for each in self.strips), default=0.0)

    @property
    def end(self) -> float:
        return max((each.strip.frame_end for each in self.strips), default=0.0)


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
    #: Pin the pose on show, unkeyed posing included. `frame` must then be the current one.
    as_shown: bool = False
    attach_to: AttachTarget | None = None
    shape: str = "SPHERE"
    #: In metres; 0 is in proportion to the bone.
    size: float = 0.0
    origin: str = ""
    #: World matrices for the empty, one per frame of the strip; by default it stands still.
    path: Array | None = None

    @property
    def start(self) -> int:
        return self.frame - round(self.blend_in) * self.hold_now

    @property
    def end(self) -> int:
        return self.frame + self.length
