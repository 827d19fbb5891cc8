"""What is stored about a lock. Its timing and weight are its strip's, and its goal its empty's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, TypeAlias

from ..blender.paths import constraint_path
from ..skeleton.model import Jointed

#: (bone, constraint)
Address: TypeAlias = tuple[str, str]
#: (data path, values)
Unkeyed: TypeAlias = tuple[tuple[str, tuple[float, ...]], ...]
#: How many objects animation moves, counted from a rig up; the matrix of those above them; and
#: that of the rig's first bone at rest.
Place: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class LiveLimb(Jointed):
    """The constraints that all the locks on one FK limb share."""

    upper: str
    lower: str
    end: str
    #: On the end bone: it does nothing, but carries what the strips key for the solver.
    carrier: str
    #: The constraints that turn the upper, lower and end bone.
    turns: tuple[str, str, str]
    #: For a free foot or hand, which is no descendant of its limb: the bone that it rides on.
    last: str = ""
    #: For a leg without a foot bone: where it ends, in the space of `end`, which is `lower`.
    tip: tuple[float, float, float] | None = None

    @property
    def top(self) -> str:
        """The highest bone of the limb that is the end or above it."""
        return self.end if self.last else self.upper

    @property
    def bones(self) -> tuple[str, str, str]:
        return self.upper, self.lower, self.end

    @property
    def constraints(self) -> list[Address]:
        return [(self.end, self.carrier), *zip(self.bones, self.turns, strict=True)]

    def path(self, setting: str) -> str:
        return constraint_path(self.end, self.carrier, setting)


@dataclass(frozen=True)
class Placement:
    """When an action plays: its frame f is the scene's frame offset + scale × f."""

    offset: float = 0.0
    scale: float = 1.0
    #: The scene's frame on which a repeat or another clip takes over.
    until: float | None = None


@dataclass(frozen=True)
class Record:
    key: str
    bone: str
    #: The name of one of `kinds`.
    kind: str = "bone"
    #: Its Copy Location and Copy Rotation on that bone; empty for a part that it does not hold.
    location: str = ""
    rotation: str = ""
    #: A contact shares its constraints and its action with the others on its bone. So it has one
    #: more, which only points at its empty, and its strips are known by their name.
    link: str = ""
    title: str = ""
    #: Its other constraints, which remove shear or aim an elbow.
    extras: tuple[Address, ...] = ()
    #: Its copies of the Limit Rotation constraints of the bones that it turns.
    limits: tuple[Address, ...] = ()
    #: (bone, constraint, leader) for each bone that follows a hand or foot that the lock moves.
    followers: tuple[tuple[str, str, str], ...] = ()
    limb: LiveLimb | None = None
    #: The point that it holds while the bone turns freely, and its constraint on the bone in whose
    #: space that is. Where it `holds_target`, the point is in that object's space.
    pivot: tuple[float, float, float] | None = None
    pivot_on: Address = ("", "")
    #: With a pivot on the ball: the constraint that keeps the toes out of the floor.
    toes: Address = ("", "")
    #: How much of what its limb cannot reach the body makes up, and the constraints that move it.
    pull: float = 0.0
    pulled: tuple[Address, ...] = ()
    #: How much the spine, the hips and the knees give to its pull, and whether the head looks.
    give: tuple[float, float, float] = (0.5, 0.5, 0.5)
    gaze: bool = True
    #: A pull from before format 5 keeps its recording while its inputs have this signature.
    #: Empty until it is first read; None for a pull that is solved.
    kept_for: tuple[float, ...] | None = ()
    #: Its skin lies on the mesh that it is attached to.
    rests: bool = False
    #: For a grip: the key of the lock that carries the prop.
    grips: str = ""
    #: The constraints with which it closes the digits, and takes its arcs.
    touching: tuple[Address, ...] = ()
    #: A prop goes on with its own motion after it, by the offset that this constraint adds.
    goes_on: bool = False
    offset: str = ""
    #: While it lasts to the scene's end: the start and the end that its strip was last given.
    open_span: tuple[float, float] | None = None
    is_stepped: bool = False
    is_eased: bool = False
    #: Its position was asked for too, and cannot be held without moving other limbs.
    is_rotation_only: bool = False
    mode: str = "AUTO"
    #: In the upper bone's space: the axis that the limb bends about when it is nearly straight.
    hinge: tuple[float, float, float] = (0.0, 0.0, 0.0)
    #: For a knee that is bent backward: "KEPT" or "FORWARD". By default a slight bend is put right.
    backward: str = ""
    softness: float = 0.0
    #: What made it, if not the user: "auto" or "anchor".
    origin: str = ""
    #: The last known name of the action that it belongs to; empty for a lock in scene time.
    action: str = ""
    slot: int | None = None
    #: The key of the lock that it was first copied from, along with its action.
    copied_from: str = ""
    #: Where its action played when its strips were last laid out.
    placement: Placement = Placement()
    #: Its end and blend out from before `placement.until` cut it short.
    uncut: tuple[float, float] | None = None
    #: While its action does not play: whether the user had muted each strip's track.
    parked: tuple[bool, ...] | None = None
    #: Where its rig stood when it was parked or baked.
    stood: Place = ()
    #: It also holds on the other laps of its action. One that was saved without keeps its look.
    has_echo: bool = False
    #: For the lock that holds on those laps: the other's key, and a digest of its source.
    echo_of: str = ""
    made_from: str = ""
    #: What else moved its bones when it was made, or last parked.
    unkeyed: Unkeyed = ()
    #: Its action was copied, or is a copy, and has not been played since.
    is_spare: bool = False
    #: What its action's curves led to when it was stored. Blender keeps those up with renames.
    keyed: tuple[Address, ...] = ()

    @property
    def constraints(self) -> list[Address]:
        """Those that play it, but for its limb's."""
        own = self.offset, self.location, self.rotation, self.link
        pins = ((self.bone, name) for name in own if name)
        pivot = (each for each in (self.pivot_on, self.toes) if each[1])
        return [*pins, *pivot, *self.gated, *self.recorded]

    @property
    def recorded(self) -> list[Address]:
        """Those that play what was worked out for it."""
        return [*self.pulled, *self.touching]

    @property
    def is_hidden(self) -> bool:
        """It is part of another lock, as far as the user can tell."""
        return bool(self.echo_of or self.grips)

    @property
    def gated(self) -> list[Address]:
        """Those that are fully on during its blends too."""
        return [*self.extras, *self.limits, *(each[:2] for each in self.followers)]

    @property
    def holds_knee(self) -> bool:
        return self.kind == "knee"

    @property
    def holds_target(self) -> bool:
        return self.kind == "target"

    @property
    def bones(self) -> set[str]:
        """Every bone that it names."""
        limb = (*self.limb.bones, self.limb.last or self.limb.end) if self.limb else ()
        leaders = (leader for _, _, leader in self.followers)
        return {self.bone, *limb, *leaders, *(bone for bone, _ in self.constraints)}

    @property
    def shapes_its_blends(self) -> bool:
        """Whether its strips' influence is keyed, from their ends and blends."""
        is_cut = self.has_echo and self.uncut is not None
        return (self.is_stepped or self.is_eased or is_cut) and not self.echo_of

    @property
    def family(self) -> str:
        return self.copied_from or self.key

    def renamed(self, new: Mapping[Address, Address]) -> "Record":
        bones = {before[0]: after[0] for before, after in new.items()}

        def now(bone: str, name: str) -> Address:
            return new.get((bone, name), (bones.get(bone, bone), name))

        limb = self.limb
        if limb:
            carrier, upper, lower, end = (now(*address) for address in limb.constraints)
            turns = upper[1], lower[1], end[1]
            limb = replace(limb, last=bones.get(limb.last, limb.last))
            limb = replace(
                limb, upper=upper[0], lower=lower[0], end=end[0], carrier=carrier[1], turns=turns
            )
        return replace(
            self,
            bone=bones.get(self.bone, self.bone),
            location=now(self.bone, self.location)[1],
            rotation=now(self.bone, self.rotation)[1],
            link=now(self.bone, self.link)[1],
            offset=now(self.bone, self.offset)[1],
            pivot_on=now(*self.pivot_on),
            toes=now(*self.toes),
            pulled=tuple(now(*address) for address in self.pulled),
            touching=tuple(now(*address) for address in self.touching),
            extras=tuple(now(*address) for address in self.extras),
            limits=tuple(now(*address) for address in self.limits),
            followers=tuple((*now(b, c), bones.get(lead, lead)) for b, c, lead in self.followers),
            limb=limb,
        )

    def to_text(self) -> str:
        return json.dumps(self, default=vars)


@lru_cache(maxsize=16384)
def from_text(text: str) -> Record | None:
    """None for a text that is no record."""
    try:
        stored = json.loads(text)
        limb = stored.get("limb") and _filled(LiveLimb, stored["limb"])
        record: Record = _filled(Record, {"kind": kind_before_5(stored)} | stored)
        return replace(record, limb=limb, placement=_filled(Placement, stored["placement"]))
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def kind_before_5(stored: Mapping[str, object]) -> str:
    """Those formats told the kind by other fields."""
    marks = {"holds_knee": "knee", "holds_target": "target", "limb": "limb", "bone": "bone"}
    return next((kind for mark, kind in marks.items() if stored.get(mark)), "prop")


def _filled(kind: Any, stored: dict[str, Any]) -> Any:
    return kind(**{f.name: _frozen(stored[f.name]) for f in fields(kind) if f.name in stored})


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
