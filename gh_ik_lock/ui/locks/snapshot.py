"""What panels and overlays show of a rig's locks, read once per edit and not once per redraw.

It holds names and numbers only: a reference into the file would die on undo.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import bpy
from bpy.types import Object
from mathutils import Vector

from ...blender import nla, scenes
from ...blender.bones import pose_bones
from ...blender.journal import commit_count
from ...locks import check, edit, store
from ...locks.model import Lock
from ...workflows.locks import repair

Answer = TypeVar("Answer")

#: A held bone further from its empty than this share of the figure is falling short.
SHORT_PER_HEIGHT = 0.001


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    bone: str
    #: The names of its empty and its action; empty where they were deleted.
    empty: str
    action: str
    #: The name of the action that it belongs to; empty in scene time.
    clip: str
    point: tuple[float, float, float]
    start: float
    end: float
    blend_in: float
    blend_out: float
    #: (start, end, blend in, blend out) of each strip that plays.
    strips: tuple[tuple[float, float, float, float], ...]
    weight: float
    softness: float
    muted: bool
    on_limb: bool
    holds_position: bool
    is_activation: bool
    #: What is wrong with it, and what Repair will do.
    problem: str
    remedy: str

    def strength(self, frame: float) -> float:
        return max((float(nla.ramp(frame, *strip)) for strip in self.strips), default=0.0)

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


def elsewhere(rig: Object) -> dict[str, int]:
    """How many locks each action has that the rig does not play now."""

    def count() -> dict[str, int]:
        parked = (lock for lock in store.Store(rig).all if lock.is_parked)
        return dict(Counter(lock.action.name for lock in parked if lock.action))

    return remembered(("elsewhere", rig.session_uid), count)


def armatures() -> list[Object]:
    """Every armature. The file is searched only when its objects have changed."""
    global _armatures
    count, names = _armatures
    found: list[Any] = [bpy.data.objects.get(name) for name in names]
    if count != len(bpy.data.objects) or not all(each and each.pose for each in found):
        found = [each for each in bpy.data.objects if each.type == "ARMATURE"]
        _armatures = len(bpy.data.objects), [each.name for each in found]
    return found


def forget_armatures() -> None:
    global _armatures
    _armatures = -1, []


def _read_rows(rig: Object) -> dict[str, Row]:
    live = store.Store(rig)
    locks = sorted(live.locks, key=lambda lock: (lock.start, lock.bone))
    faults = repair.faults(live, locks)
    return {lock.key: _row(lock, faults.get(lock)) for lock in locks}


def _row(lock: Lock, fault: repair.Fault | None) -> Row:
    strips = [placed.strip for placed in lock.strips]
    return Row(
        key=lock.key,
        name=lock.name,
        bone=lock.bone,
        empty=lock.empty.name if lock.empty else "",
        action=lock.strips[0].action.name if strips else "",
        clip=lock.action.name if lock.action else "",
        point=lock.point,
        start=lock.start,
        end=lock.end,
        blend_in=strips[0].blend_in if strips else 0.0,
        blend_out=strips[-1].blend_out if strips else 0.0,
        strips=tuple(nla.timing(placed.strip) for placed in lock.strips if not placed.muted),
        weight=edit.weight_of(lock),
        softness=lock.record.softness,
        muted=edit.is_muted(lock),
        on_limb=lock.limb is not None,
        holds_position=lock.constraint("COPY_LOCATION") is not None,
        is_activation=lock.anchor is not None,
        problem=fault.problem if fault else check.noted_trouble(lock),
        remedy=fault.remedy if fault else "Shorten the Lock",
    )


def shortfall(rig: Object, row: Row, frame: float) -> tuple[Any, Any] | None:
    """Where the bone is and where it should be, if it is fully locked now and falls short."""
    if not (row.on_limb and row.weight == 1 and row.strength(frame) == 1):
        return None
    empty, bone = bpy.data.objects.get(row.empty), pose_bones(rig).get(row.bone)
    others = (each for each in rows_of(rig).values() if each.bone == row.bone and each != row)
    if empty is None or bone is None or any(each.strength(frame) for each in others):
        return None
    head, goal = rig.matrix_world @ bone.matrix @ Vector(row.point), empty.matrix_world.translation
    tolerance = SHORT_PER_HEIGHT * remembered(
        ("size", rig.session_uid), lambda: scenes.figure_size(rig)
    )
    return (head, goal) if (head - goal).length > tolerance else None
