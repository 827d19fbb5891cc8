"""The properties behind the lock list. They store nothing: each reads and edits a live lock.

The editable ones belong to the lock's action, or to a contact's empty, because Blender makes an
undo step only for a property of something in the file.
"""

from collections.abc import Callable
from itertools import product
from operator import attrgetter
from typing import Any, TypeAlias

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty
from bpy.types import ID, Action, Object

from ... import names
from ...blender.journal import Journal, transaction
from ...errors import IKLockError
from ...locks import edit, store
from ...locks.live import build
from ...locks.model import Lock
from ...workflows.locks.pin import GIVING, change_pull
from ...workflows.locks.props import set_stay
from ...workflows.locks.timing import set_timing, timing_of
from ..base import redraw
from ..overlay import notice
from . import snapshot
from .choice import listed_rig
from .settings import STAY

PREFIX = "gh_ik_lock_"
#: Sets a field of a lock. Each takes its own type of value.
Change: TypeAlias = Callable[[Lock, Any, Journal], None]


def _timing(name: str) -> Change:
    return lambda lock, value, journal: edit.set_timing(lock, journal, **{name: value})


def _held(part: str) -> Change:
    def change(lock: Lock, value: float, journal: Journal) -> None:
        set_timing(lock, timing_of(lock).with_part(part, value), journal)

    return change


def _pull(setting: str) -> Change:
    def change(lock: Lock, value: float, journal: Journal) -> None:
        change_pull(lock, journal, **{setting: value})
        build.update(store.Store(lock.rig), journal)

    return change


#: Field: kind, label, tooltip, how to set it, and limits.
FIELDS: dict[str, tuple[Callable[..., object], str, str, Change, dict[str, object]]] = {
    "first": (IntProperty, "First Frame", "The first frame of the hold", _held("first"), {}),
    "last": (IntProperty, "Last Frame", "The last frame of the hold", _held("last"), {}),
    "lead_in": (
        IntProperty,
        "Blend In",
        "Frames to take hold, before the first frame",
        _held("blend_in"),
        {"min": 0},
    ),
    "lead_out": (
        IntProperty,
        "Blend Out",
        "Frames to let go, after the last frame",
        _held("blend_out"),
        {"min": 0},
    ),
    "eased": (
        BoolProperty,
        "Ease the Blends",
        "Start and end each blend gently, instead of at an even speed",
        edit.set_eased,
        {},
    ),
    # These four go by the strip, as the NLA editor does: its ends stay while a blend changes.
    "start": (IntProperty, "Start", "The frame where the blend starts", _timing("start"), {}),
    "end": (IntProperty, "End", "The frame where the lock has let go", _timing("end"), {}),
    "blend_in": (IntProperty, "Blend In", "Frames to take hold", _timing("blend_in"), {"min": 0}),
    "blend_out": (IntProperty, "Blend Out", "Frames to let go", _timing("blend_out"), {"min": 0}),
    "weight": (
        FloatProperty,
        "Weight",
        "From 0, the animation, to 1, the empty",
        edit.set_weight,
        {"min": 0.0, "max": 1.0, "default": 1.0, "subtype": "FACTOR"},
    ),
    "pull": (
        FloatProperty,
        "Pull Body",
        "How far the body follows when the lock is out of reach",
        _pull("pull"),
        {"min": 0.0, "max": 1.0, "subtype": "FACTOR"},
    ),
    **{
        part: (
            FloatProperty,
            part.title(),
            f"How much a pull moves the {part}: not at all at 0, and as in most people at 0.5",
            _pull(part),
            {"min": 0.0, "max": 1.0, "default": 0.5, "subtype": "FACTOR"},
        )
        for part in GIVING
    },
    "gaze": (
        BoolProperty,
        "Look at the Hand",
        "Turn the head toward what the hand reaches for",
        _pull("gaze"),
        {"default": True},
    ),
    "softness": (
        FloatProperty,
        "Knee or Elbow Softness",
        "The share of the limb's length over which it eases into full extension. "
        "More is smoother, but lets go a little sooner",
        lambda lock, percent, journal: edit.set_softness(lock, percent / 100, journal),
        {"min": 0.0, "max": 10.0, "precision": 2, "subtype": "PERCENTAGE"},
    ),
    "stay": (BoolProperty, *STAY, set_stay, {}),
    "muted": (
        BoolProperty,
        "Mute",
        "Switch the lock off without deleting it",
        lambda lock, muted, _: edit.set_muted(lock, muted),
        {},
    ),
}


#: Where a row has the fields that are not its own attributes.
SOURCES = {
    **{name: f"timing.{name}" for name in ("first", "last", "blend_in", "blend_out")},
    "lead_in": "timing.blend_in",
    "lead_out": "timing.blend_out",
    "eased": "is_eased",
    "softness": "softness_percent",
}


def _row_of(holder: ID) -> snapshot.Row | None:
    # Blender also reads the fields while it compares an override, with no active object to ask for.
    rig = listed_rig(bpy.context) if hasattr(bpy.context, "active_object") else None
    return snapshot.listed(rig).get(holder.get(names.ID_TAG)) if rig else None


def _declare(field: str) -> object:
    kind, label, tooltip, change, limits = FIELDS[field]

    def read(holder: ID) -> float:
        row = _row_of(holder)
        value = attrgetter(SOURCES.get(field, field))(row) if row else False
        return round(value) if kind is IntProperty else value

    def write(holder: ID, value: float) -> None:
        row = _row_of(holder)
        for lock in store.locks_of(row.rig) if row else ():
            if lock.key == holder.get(names.ID_TAG):
                try:
                    with transaction() as journal:
                        change(lock, value, journal)
                except IKLockError as error:
                    # A field has no operator to report with.
                    notice.show(str(error), is_warning=True)
        snapshot.forget()
        redraw(bpy.context)

    return kind(name=label, description=tooltip, get=read, set=write, options=set(), **limits)


def register() -> None:
    for kind, field in product((Action, Object), FIELDS):
        setattr(kind, PREFIX + field, _declare(field))


def unregister() -> None:
    for kind, field in product((Action, Object), FIELDS):
        delattr(kind, PREFIX + field)
