"""What every kind of lock answers, with the answers that most of them share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from bpy.types import Object

from ...blender.dependencies import Node
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.sampling import PoseSamples
from ...motion import ranges
from ...skeleton import Limb, Skeleton
from ..attaching import is_tied
from ..capture import Capture, Poses
from ..live.naming import Names
from ..live.props import holder_of
from ..live.tracking import leader_of
from ..model import GATE, Lock
from ..record import Record
from ..request import LockRequest, Pivot
from ..store import Store
from . import misses
from .misses import Trouble


@dataclass(frozen=True)
class Plan:
    """How a request is to be held, decided before anything is changed."""

    kind: type["Kind"]
    request: LockRequest
    limb: Limb | None = None
    #: (bone, leader) for the bones that follow a hand or a foot that the lock moves.
    followers: tuple[tuple[str, str], ...] = ()
    #: What only its kind stores.
    record: Record = Lock.record
    pivot: Pivot | None = None
    attached_to: Node | None = None
    #: What it is attached to goes by its bone at other times, so it follows a recording of that.
    is_tracked: bool = False

    @property
    def toe(self) -> str:
        return self.pivot.toe if self.pivot else ""

    @property
    def turned(self) -> list[str]:
        own = self.request.bone * (self.request.rotation and self.kind.TURNS), self.toe
        return [x for x in dict.fromkeys((*(self.limb.joints if self.limb else ()), *own)) if x]

    @property
    def bones(self) -> set[str]:
        """Those whose poses it needs."""
        own = self.request.bone, self.toe, self.pivot.bone if self.pivot else ""
        return {*own, *(self.limb.joints if self.limb else ())} - {""}


class Kind(Lock):
    #: Whether it wants its limb's IK switch the other way round than its bone does.
    OPPOSES_SWITCH: ClassVar = False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        """None leaves the request to a later kind."""
        raise NotImplementedError

    @classmethod
    def pivot_for(cls, rig: Object, plan: Plan) -> Pivot | None:
        """None where it cannot turn about one."""
        return None

    @classmethod
    def capture(cls, plan: Plan, poses: Poses) -> Capture:
        return poses.capture(plan.request, plan.pivot)

    @classmethod
    def prepare(cls, store: Store, plans: list[Plan], taken: Names, journal: Journal) -> list[Plan]:
        """Build what its locks share, and note it in their plans. Returns all the plans."""
        return plans

    @classmethod
    def adjust(cls, rig: Object, record: Record, name: str) -> None:
        """Change a Copy Location or a Copy Rotation that was just made for it."""

    @classmethod
    def influences(cls, rig: Object, record: Record, weight: float) -> dict[str, float]:
        """What a new lock's strip keys."""
        keyed = (x for x in record.constraints if x[1] != record.link)
        return {constraint_path(*x): GATE if x in record.gated else weight for x in keyed}

    @property
    def goal(self) -> Object | None:
        """The object that it should be at, if it may be anywhere else."""
        return self.guide if self.pull and self.record.location and not self.leans else None

    def led_limb(self, skeleton: Skeleton) -> Limb | None:
        """The limb that the rig's own IK brings after it."""
        return None

    def misses(self, played: PoseSamples, skeleton: Skeleton) -> Iterator[Trouble]:
        """How far it is from holding, on frames where it alone has its bone."""
        return misses.of_pull(self, played) if self.goal else iter(())

    def side_effects(self, stack: Iterable[Lock], skeleton: Skeleton) -> Iterator[Trouble]:
        """What it does besides holding. What its mode asks for is none."""
        holder, own = holder_of(self), self.limb.bones if self.limb else [self.bone]
        if holder and leader_of(self) and is_tied(self.rig, [*own], holder, (self.start, self.end)):
            text = (
                f"'{self.name}' follows '{holder.bone or holder.block.name}', which follows it "
                "on the same frames. Retime one of the two locks, so that they do not overlap"
            )
            yield Trouble(self, "OFF", ranges.whole_frames(self.spans), text)
