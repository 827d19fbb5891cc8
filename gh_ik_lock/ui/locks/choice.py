"""Which lock is chosen. The list, the bars and the gizmo share it, and it follows the selection."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast

import bpy
from bpy.props import CollectionProperty, IntProperty, StringProperty
from bpy.types import Context, Object, PropertyGroup

from ...blender import nla
from ...blender.bones import rest_bones
from ...blender.typed import present
from ...locks import store
from ...workflows.anchors.storage import is_anchor
from ..base import active_rig, redraw
from . import snapshot
from .snapshot import Row


class GHIKLOCK_PG_row(PropertyGroup):
    if TYPE_CHECKING:
        key: str
    __annotations__ = {"key": StringProperty()}


class _Manager(Protocol):
    gh_ik_lock_rows: "bpy.types.bpy_prop_collection_idprop[GHIKLOCK_PG_row]"
    gh_ik_lock_row: int


@dataclass
class _Seen:
    """What the choice last followed. It moves only when one of these changes."""

    rig: int = 0
    selected: str = ""
    frame: float = 0.0
    #: False once the user has turned to a bone without locks.
    is_at_hand: bool = False


_seen = _Seen()


def listed_rig(context: Context) -> Object | None:
    """The active armature or carried prop, or the one that the active empty holds."""
    active = context.active_object
    if active is None or not (store.is_lock_empty(active) or is_anchor(active)):
        return active_rig(context) or (active if active in snapshot.props() else None)
    rigs = (rig for rig in (*snapshot.armatures(), *snapshot.props()) if nla.tracks(rig))
    users = [rig for rig in rigs if _rows_for(snapshot.rows_of(rig), active.name, "OBJECT")]
    return min(users, key=lambda rig: rig.session_uid != _seen.rig, default=None)


def _rows_for(rows: dict[str, Row], name: str, mode: str) -> list[Row]:
    if mode != "POSE":
        return [row for row in rows.values() if name in (row.empty, row.anchor, row.prop)]
    own = [row for row in rows.values() if row.bone == name]
    return own or [row for row in rows.values() if name in row.limb]


def chosen(context: Context) -> Row | None:
    """Asking brings the list into line with the locks and with the selection."""
    rig, manager = listed_rig(context), cast("_Manager", context.window_manager)
    if rig is None:
        return None
    rows, listed, index = snapshot.listed(rig), manager.gh_ik_lock_rows, manager.gh_ik_lock_row
    key = listed[index].key if 0 <= index < len(listed) else ""
    new = set()
    wanted = [(row.key, f"{row.bone} {row.name}") for row in rows.values()]
    if [(item.key, item.name) for item in listed] != wanted:
        new = rows.keys() - {item.key for item in listed}
        listed.clear()
        for each in wanted:
            item = listed.add()
            item.key, item.name = each
    key = _followed(context, rig, rows.get(key), [rows[each] for each in new]) or key
    keys = list(rows)
    place = keys.index(key) if key in rows else max(0, min(index, len(keys) - 1))
    if place != index:
        was_at_hand, manager.gh_ik_lock_row = _seen.is_at_hand, place
        _seen.is_at_hand = was_at_hand
    return rows[keys[place]] if rows else None


def _followed(context: Context, rig: Object, before: Row | None, new: list[Row]) -> str:
    """The key of the lock that the user has just turned to, if any."""
    bone = rest_bones(rig).active if context.mode == "POSE" else context.active_object
    selected, frame = bone.name if bone else "", present(context.scene).frame_current_final
    has_turned = (rig.session_uid, selected) != (_seen.rig, _seen.selected)
    has_played, is_same_rig = frame != _seen.frame, rig.session_uid == _seen.rig
    _seen.rig, _seen.selected, _seen.frame = rig.session_uid, selected, frame
    if not (new or has_turned or has_played):
        return ""
    own = _rows_for(snapshot.listed(rig), selected, context.mode)
    if new:
        fitting = [row for row in new if row in own] or new
    elif has_turned:
        fitting = own
    elif before and before in own and not before.is_active(frame):
        # The playhead has gone from one lock of the selected bone to another.
        fitting = [row for row in own if row.is_active(frame)]
    else:
        return ""
    if new or has_turned:
        _seen.is_at_hand = bool(own or (new and is_same_rig))

    def distance(row: Row) -> tuple[float, ...]:
        away = max(row.start - frame, frame - row.end, 0)
        return away, -row.strength(frame), row != before, -row.level

    return min(fitting, key=distance).key if fitting else ""


def choose(context: Context, key: str) -> None:
    chosen(context)
    manager = cast("_Manager", context.window_manager)
    keys = [item.key for item in manager.gh_ik_lock_rows]
    if key in keys:
        manager.gh_ik_lock_row = keys.index(key)


def at_hand(context: Context) -> Row | None:
    """The chosen lock, unless the user has since turned to a bone that has none."""
    row = chosen(context)
    return row if _seen.is_at_hand else None


def _on_choice(_: object, context: Context) -> None:
    _seen.is_at_hand = True
    redraw(context)


def forget() -> None:
    _seen.rig = 0


MANAGER_PROPERTIES = {
    "gh_ik_lock_rows": CollectionProperty(type=GHIKLOCK_PG_row),
    "gh_ik_lock_row": IntProperty(name="Lock", update=_on_choice),
}
