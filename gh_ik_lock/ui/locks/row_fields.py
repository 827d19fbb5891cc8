"""The properties behind the lock list. They store nothing: each reads and edits a live lock.

The editable ones belong to the lock's action, because Blender makes an undo step only for a
property of something in the file.
"""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Action, Context, Object, PropertyGroup

from ... import names
from ...blender.journal import Journal, transaction
from ...locks import edit, store
from ...locks.model import Lock
from ..base import active_rig
from . import snapshot

PREFIX = "gh_ik_lock_"


class GHIKLOCK_PG_row(PropertyGroup):
    __annotations__ = {"key": StringProperty()}


def listed_rows(context: Context, rig: Object) -> Any:
    """The window manager, with its list brought into line with the rig's locks."""
    manager: Any = context.window_manager
    listed = manager.gh_ik_lock_rows
    wanted = [(row.key, f"{row.bone} {row.name}") for row in snapshot.rows_of(rig).values()]
    if [(item.key, item.name) for item in listed] != wanted:
        keys, index = [key for key, _ in wanted], manager.gh_ik_lock_row
        chosen = listed[index].key if 0 <= index < len(listed) else ""
        listed.clear()
        for key, name in wanted:
            item = listed.add()
            item.key, item.name = key, name
        manager.gh_ik_lock_row = (
            keys.index(chosen) if chosen in keys else max(0, min(index, len(keys) - 1))
        )
    return manager


def _timing(name: str) -> Callable[[Lock, Any, Journal], None]:
    return lambda lock, value, journal: edit.set_timing(lock, journal, **{name: value})


#: Field of the row: kind, label, tooltip, how to set it, and limits.
FIELDS: dict[str, tuple[Any, str, str, Callable[[Lock, Any, Journal], None], dict[str, Any]]] = {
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
    "softness": (
        FloatProperty,
        "Softness",
        "The share of the limb's length over which it eases into full extension. "
        "More is smoother, but lets go a little sooner",
        edit.set_softness,
        {"min": 0.0, "max": 0.1, "precision": 3, "subtype": "FACTOR"},
    ),
    "muted": (
        BoolProperty,
        "Mute",
        "Switch the lock off without deleting it",
        lambda lock, muted, _: edit.set_muted(lock, muted),
        {},
    ),
}


def _declare(field: str) -> Any:
    kind, label, tooltip, change, limits = FIELDS[field]

    def read(action: Action) -> Any:
        rig = active_rig(bpy.context)
        row = rig and snapshot.rows_of(rig).get(action.get(names.ID_TAG))
        value = getattr(row, field) if row else False
        return round(value) if kind is IntProperty else value

    def write(action: Action, value: Any) -> None:
        rig = active_rig(bpy.context)
        for lock in store.locks_of(rig) if rig else ():
            if lock.key == action.get(names.ID_TAG):
                with transaction() as journal:
                    change(lock, value, journal)
        snapshot.forget()

    return kind(name=label, description=tooltip, get=read, set=write, options=set(), **limits)


CLASSES = (GHIKLOCK_PG_row,)
_manager_type: Any = bpy.types.WindowManager


def register() -> None:
    _manager_type.gh_ik_lock_rows = CollectionProperty(type=GHIKLOCK_PG_row)
    _manager_type.gh_ik_lock_row = IntProperty(name="Lock")
    for field in FIELDS:
        setattr(Action, PREFIX + field, _declare(field))


def unregister() -> None:
    del _manager_type.gh_ik_lock_rows, _manager_type.gh_ik_lock_row
    for field in FIELDS:
        delattr(Action, PREFIX + field)
