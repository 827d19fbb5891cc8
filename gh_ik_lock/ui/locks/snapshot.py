"""What panels and overlays show of a rig's locks, read once per edit and not once per redraw.

It holds names and numbers only: a reference into the file would die on undo.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import bpy
import numpy as np
from bpy.types import Action, Object
from mathutils import Vector

from ...blender import nla, scenes
from ...blender.bones import pose_bones
from ...blender.journal import commit_count
from ...blender.typed import named
from ...locks import check, edit, store
from ...locks.kinds.misses import ball_gap
from ...locks.live.props import holder_of
from ...locks.model import Lock
from ...workflows.locks import repair
from ...workflows.locks.props import carried_by
from ...workflows.locks.timing import Timing, timing_of
from ..base import short_name

Answer = TypeVar("Answer")
ObjectKey: TypeAlias = tuple[str, str | None]

#: A held bone further from its empty than this share of the figure is falling short.
SHORT_PER_HEIGHT = 0.001
NEAR_CONTACTS = 25


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    #: The name and the library of its armature or prop, and of what carries that prop.
    owner: ObjectKey
    carrier: ObjectKey | None
    bone: str
    #: The names of its empty and its action; empty where they were deleted.
    empty: str
    action: str
    #: The name of the action that it belongs to; empty in scene time.
    clip: str
    #: Its bone, or for a prop the one that carries it.
    title: str
    point_bone: str
    point: tuple[float, float, float]
    start: float
    end: float
    timing: Timing
    #: (start, end, blend in, blend out) of each strip, and of those that play.
    pieces: tuple[tuple[float, float, float, float], ...]
    strips: tuple[tuple[float, float, float, float], ...]
    is_eased: bool
    #: Of two locks on a bone, the one with the higher level wins.
    level: int
    weight: float
    softness_percent: float
    pull: float
    #: How much the spine, the hips and the knees give to it, and whether the head looks.
    spine: float
    hips: float
    knees: float
    gaze: bool
    #: Whether more pull might cure a lack of reach.
    can_pull: bool
    muted: bool
    #: Whether a prop is pinned in the world after it.
    stay: bool
    #: The bones that it turns to hold its own; none for a bone that is pinned alone.
    limb: tuple[str, ...]
    is_contact: bool
    is_offset: bool
    #: The name of the object that its bone should be at.
    guide: str
    holds_position: bool
    holds_rotation: bool
    holds_target: bool
    has_pivot: bool
    #: What it rides on, in words.
    attached_to: str
    #: For an activation, its anchor's name.
    anchor: str
    #: What is wrong with it, and what Repair will do.
    problem: str
    remedy: str
    #: Whether the problem is that its limb does not reach, or only by stretching.
    falls_short: bool

    @property
    def rig(self) -> Object:
        """The armature or the prop that has this lock."""
        return _found(self.owner)

    @property
    def prop(self) -> str:
        """The name of the object that it carries; empty for a bone's lock."""
        return "" if self.bone else self.owner[0]

    @property
    def holder(self) -> Action | Object | None:
        """What the fields that edit it belong to; None if it has no strip."""
        if self.is_contact and self.action:
            return bpy.data.objects.get(self.empty)
        return bpy.data.actions.get(self.action)

    def strength(self, frame: float) -> float:
        ramps = (nla.ramp(frame, *strip, is_eased=self.is_eased) for strip in self.strips)
        return max(map(float, ramps), default=0.0)

    @property
    def short_title(self) -> str:
        return short_name(self.title)

    def is_active(self, frame: float) -> bool:
        return any(start <= frame <= end for start, end, _, _ in self.strips)


_answers: dict[object, Any] = {}
_armatures: tuple[int, list[str]] = (-1, [])


def forget() -> None:
    _answers.clear()


def remembered(question: object, work_out: Callable[[], Answer]) -> Answer:
    """The answer, worked out again only after the file has been edited."""
    question = question, commit_count()
    if question not in _answers:
        _answers[question] = work_out()
    answer: Answer = _answers[question]
    return answer


def rows_of(rig: Object) -> dict[str, Row]:
    """By key, earliest first."""
    return remembered(("rows", rig.session_uid), lambda: _read_rows(rig))


def listed(rig: Object) -> dict[str, Row]:
    """The rows of a character and of the props that it carries, by key, earliest first.

    A prop gives the list of the character that first picks it up, with all its own locks.
    """
    return remembered(("listed", rig.session_uid), lambda: _with_props(rig))


def _with_props(rig: Object) -> dict[str, Row]:
    rows = list(rows_of(rig).values())
    carriers = (_found(row.carrier) for row in rows if row.carrier)
    character = rig if rig.pose else next((each for each in carriers if each.pose), rig)
    carries = (row for prop in props() for row in rows_of(prop).values())
    rows += [*rows_of(character).values(), *(x for x in carries if x.carrier == _key(character))]
    return {row.key: row for row in sorted(rows, key=lambda row: (row.start, row.bone))}


def _key(block: Object) -> ObjectKey:
    return block.name, block.library.filepath if block.library else None


def _found(key: ObjectKey) -> Object:
    return bpy.data.objects[key]  # type: ignore[index]


def rows_near(rig: Object, frame: float) -> list[Row]:
    """Of a long take's contacts, only the nearest in time: drawing all would slow playback."""
    rows = list(rows_of(rig).values())
    at = bisect(rows, frame, key=lambda row: row.start)
    return [
        x
        for n, x in enumerate(rows)
        if abs(n - at) <= NEAR_CONTACTS or not x.is_contact or x.end > frame > x.start
    ]


def elsewhere(rig: Object) -> dict[str, int]:
    """How many locks each action has that the rig does not play now."""

    def count() -> dict[str, int]:
        parked = (lock for lock in store.Store(rig).all if lock.is_parked)
        return dict(Counter(lock.action.name for lock in parked if lock.action))

    return remembered(("elsewhere", rig.session_uid), count)


def carried(rig: Object) -> int:
    """How many locks of props it holds."""
    return remembered(("carried", rig.session_uid), lambda: len(carried_by(rig)))


def armatures() -> list[Object]:
    """Every armature. The file is searched only when its objects have changed."""
    global _armatures
    count, names = _armatures
    found = [x for name in names if (x := named(bpy.data.objects, name)) and x.pose]
    if (count, len(names)) != (len(bpy.data.objects), len(found)):
        found = [each for each in bpy.data.objects if each.type == "ARMATURE"]
        _armatures = len(bpy.data.objects), [each.name for each in found]
    return found


def props() -> list[Object]:
    """The objects, other than armatures, that are carried."""

    def find() -> list[str]:
        others = (x for x in bpy.data.objects if x.constraints and not x.pose and x.users)
        return [each.name for each in others if store.may_have_locks(each) and rows_of(each)]

    return list(filter(None, map(bpy.data.objects.get, remembered("props", find))))


def forget_armatures() -> None:
    global _armatures
    _armatures = -1, []


def _read_rows(rig: Object) -> dict[str, Row]:
    live = store.Store(rig)
    locks = sorted(
        (x for x in live.locks if not x.record.is_hidden), key=lambda lock: (lock.start, lock.bone)
    )
    faults = repair.faults(live, locks)
    levels = {lock: level for level, lock in enumerate(live.locks)}
    return {lock.key: _row(lock, levels[lock], faults.get(lock)) for lock in locks}


def _row(lock: Lock, level: int, fault: repair.Fault | None) -> Row:
    strips = [placed.strip for placed in lock.strips]
    problem, falls_short = (fault.problem, False) if fault else check.noted_trouble(lock)
    rides_on = None if lock.is_contact else holder_of(lock)
    holder = None if lock.bone else rides_on
    return Row(
        key=lock.key,
        name=lock.name,
        owner=_key(lock.rig),
        carrier=_key(holder.block) if holder else None,
        bone=lock.bone,
        empty=lock.empty.name if lock.empty else "",
        action=lock.strips[0].action.name if strips else "",
        clip=lock.action.name if lock.action else "",
        title=(holder.bone or holder.block.name) if holder else lock.bone or lock.name,
        point_bone=lock.point_bone,
        point=lock.point,
        start=lock.start,
        end=lock.end,
        timing=timing_of(lock),
        pieces=tuple(map(nla.timing, strips)),
        is_eased=lock.record.is_eased,
        level=level,
        strips=tuple(nla.timing(placed.strip) for placed in lock.strips if not placed.muted),
        weight=edit.weight_of(lock),
        softness_percent=100 * lock.record.softness,
        pull=lock.pull,
        spine=lock.record.give[0],
        hips=lock.record.give[1],
        knees=lock.record.give[2],
        gaze=lock.record.gaze,
        can_pull=bool(lock.record.location) and lock.CAN_PULL,
        stay=not lock.record.goes_on,
        muted=edit.is_muted(lock),
        limb=(lock.limb.upper, lock.limb.lower) if lock.limb else (),
        is_contact=lock.is_contact,
        is_offset=lock.is_offset,
        guide=lock.guide.name if lock.guide else "",
        holds_position=not lock.is_offset and lock.constraint("COPY_LOCATION") is not None,
        holds_rotation=not lock.is_offset and lock.constraint("COPY_ROTATION") is not None,
        holds_target=lock.record.holds_target,
        has_pivot=lock.record.pivot is not None,
        attached_to=short_name(rides_on.bone or rides_on.block.name) if rides_on else "",
        anchor=lock.anchor.name if lock.anchor else "",
        problem=problem,
        falls_short=falls_short,
        remedy=fault.remedy if fault else "Shorten the Lock",
    )


def shortfall(rig: Object, row: Row, frame: float) -> tuple[Vector, Vector] | None:
    """Where the bone is and where it should be, if it is fully locked now and falls short."""
    if not ((row.limb or row.pull) and not row.holds_target and _is_full(row, frame)):
        return None
    empty, bone = bpy.data.objects.get(row.guide), pose_bones(rig).get(row.point_bone)
    others = (each for each in rows_of(rig).values() if each.bone == row.bone and each != row)
    if empty is None or bone is None or any(each.strength(frame) for each in others):
        return None
    head, goal = rig.matrix_world @ bone.matrix @ Vector(row.point), empty.matrix_world.translation
    tolerance = SHORT_PER_HEIGHT * remembered(
        ("size", rig.session_uid), lambda: scenes.figure_size(rig)
    )
    if (head - goal).length <= tolerance:
        return None
    posed, wanted = np.array([[rig.matrix_world @ bone.matrix], [empty.matrix_world]])
    asked = "ball", rig.session_uid, row.key, frame
    is_short = remembered(asked, lambda: ball_gap(rig, bone.name, posed, wanted)[0] > tolerance)
    return (head, goal) if is_short else None


def holding(rig: Object, bone: str, frame: float) -> list[Row | None]:
    """The locks that decide the bone's position and its rotation on this frame, if any do fully.

    For an upper or lower bone of a locked limb, both are the lock on that limb's end.
    """
    rows = sorted(rows_of(rig).values(), key=lambda row: -row.level)
    full = [x for x in rows if bone in (x.bone, *x.limb) and not x.is_offset and _is_full(x, frame)]
    own = [row for row in full if row.bone == bone]
    if not own:
        return [next((row for row in full if row.holds_position), None)] * 2
    return [
        next((row for row in own if row.holds_position), None),
        next((row for row in own if row.holds_rotation and not row.holds_target), None),
    ]


def _is_full(row: Row, frame: float) -> bool:
    anchor = bpy.data.objects.get(row.anchor)
    weight = row.weight * (anchor.get("weight", 1.0) if anchor else 1.0)
    return bool(row.empty) and weight >= 1 and row.strength(frame) == 1
