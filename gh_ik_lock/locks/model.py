"""A live lock: its record, with the parts of the file that play it."""

from dataclasses import dataclass, field
from typing import ClassVar, Final

from bpy.types import Action, CopyRotationConstraint, Object

from .. import names
from ..blender.bones import constraints_of
from ..blender.curves import Clip
from ..blender.nla import Extrapolation, Placed, is_from_library
from ..blender.paths import constraint_path
from ..blender.tags import is_shared, role_of
from ..blender.typed import as_copy, present
from .arguments import LONGEST_PULL
from .record import Address, LiveLimb, Record

#: A strip keys this in place of 1 where a constraint must be fully on during the whole blend:
#: the NLA scales it by the ramp, and Blender clamps the influence to 1.
GATE = 1e4
#: The setting of the limb's carrier through which strips hand their softness to the solver.
SOFTNESS_SETTING = "min_x"
#: The type of a contact's link. It has no axes.
LINK_TYPE: Final = "COPY_SCALE"


@dataclass(frozen=True)
class Lock:
    """One pin. It shows the file as it was when read; `store.current` reads it again."""

    #: Its kind, as its record names it. Each is a subclass, in `kinds`.
    NAME: ClassVar = ""
    #: Whether its own constraints place and turn its bone. If not, they only tell where to reach.
    PLACES: ClassVar = True
    TURNS: ClassVar = True
    #: Whether the user sets its pull, and the pull that it has whatever they set.
    CAN_PULL: ClassVar = True
    LEAST_PULL: ClassVar = 0.0
    #: Whether it belongs to the clip that its rig plays. What an object does is in its own action.
    IS_IN_CLIP: ClassVar = True
    #: The extrapolation that its strip is made with.
    AFTER: ClassVar[Extrapolation] = "NOTHING"

    rig: Object
    #: Stays the same through renames.
    key: str
    bone: str = field(compare=False)
    name: str = field(compare=False)
    #: None once the user has deleted it.
    empty: Object | None = field(compare=False, repr=False)
    #: What its constraints aim at: its empty, or the helper that plays a bone's contacts.
    guide: Object | None = field(compare=False, repr=False)
    #: (bone, name) of the constraints that play it, but for its limb's, as far as they are there.
    constraints: tuple[Address, ...] = field(compare=False, repr=False)
    strips: tuple[Placed, ...] = field(compare=False, repr=False)
    limb: LiveLimb | None = field(compare=False, repr=False)
    #: What made it, if not the user: "auto" or "anchor".
    origin: str = field(compare=False, default="")
    record: Record = field(compare=False, repr=False, default=Record("", ""))
    #: The action and slot that it belongs to; None for a lock in scene time.
    clip: Clip | None = field(compare=False, repr=False, default=None)

    @property
    def action(self) -> Action | None:
        """The action that it belongs to; None for a lock in scene time."""
        return self.clip.action if self.clip else None

    @property
    def is_carry(self) -> bool:
        """Whether it holds a whole object, which is then its `rig`."""
        return not self.bone

    @property
    def is_contact(self) -> bool:
        """Whether it plays through constraints that the bone's other contacts share."""
        return bool(self.record.link)

    @property
    def is_offset(self) -> bool:
        """Whether it adds to its bone's animation, and holds nothing."""
        return self.NAME == "offset"

    @property
    def shares_its_action(self) -> bool:
        """A contact does, until it needs other curves than its neighbours."""
        return self.is_contact and all(is_shared(each.action) for each in self.strips)

    @property
    def own_constraints(self) -> list[Address]:
        """Those that serve it alone."""
        own = {(self.bone, self.record.link), *self.record.recorded}
        return [each for each in self.constraints if each in own or not self.is_contact]

    @property
    def shared_constraints(self) -> set[Address]:
        limb = self.limb.constraints if self.limb else ()
        return {*self.constraints, *limb}.difference(self.own_constraints)

    @property
    def is_parked(self) -> bool:
        """Whether it is switched off because the rig does not play its action."""
        return self.record.parked is not None

    @property
    def is_from_library(self) -> bool:
        return any(is_from_library(self.rig, placed.track) for placed in self.strips)

    @property
    def is_leaving(self) -> bool:
        """Whether it has been baked or removed in a transaction that is still open."""
        own = self.own_constraints or self.constraints
        return not (self.spans or any(constraints_of(self.rig, b)[name].enabled for b, name in own))

    def constraint(self, kind: str) -> CopyRotationConstraint | None:
        """Its constraint of this type on its own bone, or None."""
        stack = constraints_of(self.rig, self.bone)
        own = (stack[name] for bone, name in self.constraints if bone == self.bone)
        return next((as_copy(each) for each in own if each.type == kind), None)

    @property
    def weighted(self) -> list[str]:
        """Paths of the influences that its strips key to the lock's weight; position first."""
        pins = [(self.bone, name) for name in (self.record.location, self.record.rotation)]
        pins += [self.record.toes, *[self.record.pivot_on] * self.PLACES]
        keyed = self.record.keyed if self.strips else ()
        return [constraint_path(*pin) for pin in pins if pin in keyed and pin in self.constraints]

    @property
    def weight(self) -> float:
        curves = (self.strips[0].clip.find(path) for path in self.weighted)
        return max((curve.evaluate(self.start) for curve in curves if curve), default=0.0)

    @property
    def anchor(self) -> Object | None:
        """The anchor's empty, if this lock is an activation and the anchor is still there."""
        parent = self.empty.parent if self.empty else None
        return parent if role_of(parent) == names.ANCHOR_ROLE else None

    @property
    def has_lost_its_limb(self) -> bool:
        """Whether it needs a limb's shared constraints, and the user deleted one of them."""
        return self.limb is None and self.record.limb is not None

    @property
    def moved_bones(self) -> list[str]:
        record, limb = self.record, self.limb.bones if self.limb else ()
        idle = [(self.bone, record.link), *([] if self.PLACES else [record.pivot_on])]
        idle += [] if self.TURNS else [(self.bone, record.location), (self.bone, record.rotation)]
        own = (address[0] for address in self.constraints if address[0] and address not in idle)
        return list(dict.fromkeys([*limb, *own]))

    @property
    def pull(self) -> float:
        """From 0 to 1: how much of what its limb cannot reach the body makes up."""
        return 0.0 if self.is_too_long_to_pull else self.wanted_pull

    @property
    def is_too_long_to_pull(self) -> bool:
        """A drag in the NLA editor cannot be refused, and solving it would stall Blender."""
        return bool(self.wanted_pull) and self.end - self.start > LONGEST_PULL

    @property
    def wanted_pull(self) -> float:
        pull = float(self.anchor.get("pull", 0.0)) if self.anchor else self.record.pull
        # The feet stay under a lean.
        leans = self.leans and self.end - self.start <= LONGEST_PULL
        return max(pull, self.LEAST_PULL, float(leans))

    @property
    def leans(self) -> bool:
        anchor = self.anchor
        return bool(anchor and anchor.get("lean") and anchor.get(names.ANCHOR_TYPE_TAG) == "PELVIS")

    @property
    def point(self) -> tuple[float, float, float]:
        """What it holds, in the space of `point_bone`: a pivot, a leg's tip, or the head."""
        return self.record.pivot or (self.limb.ankle if self.limb else (0.0, 0.0, 0.0))

    @property
    def point_bone(self) -> str:
        on = self.record.pivot_on
        return on[0] if on in self.constraints else self.bone

    @property
    def spans(self) -> list[tuple[float, float]]:
        """(start, end) of each strip that plays."""
        outermost = [(*each.metas, each.strip)[0] for each in self.strips if not each.muted]
        return [(strip.frame_start, strip.frame_end) for strip in outermost]

    @property
    def track_number(self) -> int:
        """The place of its first strip in the NLA, from the bottom."""
        data = present(self.rig.animation_data)
        return int(data.nla_tracks.find(self.strips[0].track.name))

    @property
    def start(self) -> float:
        return min((each.strip.frame_start for each in self.strips), default=0.0)

    @property
    def end(self) -> float:
        return max((each.strip.frame_end for each in self.strips), default=0.0)

    @property
    def held(self) -> tuple[float, float]:
        """The first and the last frame on which it is fully on."""
        if not self.strips:
            return 0.0, 0.0
        first, last = self.strips[0].strip, self.strips[-1].strip
        return self.start + first.blend_in, self.end - last.blend_out


#: By name. `kinds` fills it.
KINDS: dict[str, type[Lock]] = {}
