"""The settings of the chosen lock. Every kind of lock takes the same rows."""

import numpy as np
from bpy.types import ID, Context, Menu, UILayout

from ...blender.bones import rest_bones, rest_matrix
from ...blender.typed import assign, present
from ...motion import rotations
from ...skeleton import recognise
from ...skeleton.pivots import PIVOTS, limb_held_by, pivots_of
from ...workflows.locks.pin import GIVING
from ..base import Icon, Popover
from . import choice, settings, snapshot
from .row_fields import PREFIX
from .snapshot import Row

LINES = 7
BUTTONS: dict[str, Icon] = {
    "gh_ik_lock.select_lock": "RESTRICT_SELECT_OFF",
    "gh_ik_lock.jump_to_lock": "TIME",
    "gh_ik_lock.bake_lock": "KEYINGSET",
    "gh_ik_lock.remove_lock": "X",
}


def draw(layout: UILayout, row: Row | None) -> None:
    lines = [layout.row(align=True) for _ in range(LINES)]
    holder = row.holder if row else None
    if row:
        _draw_title(lines[0], row)
    else:
        _part(lines[0], enabled=False).label(text="A lock's settings show here")
    if row and holder:
        _draw_fields(lines[1:4], row, holder)
        _draw_place(lines[4:], row, holder)
    for line in lines[1:] if holder is None else ():
        line.label(text="")


def _button(layout: UILayout, row: Row, operator: str, text: str, icon: Icon = "NONE") -> None:
    assign(present(layout.operator(operator, text=text, icon=icon, translate=False)), key=row.key)


def _part(layout: UILayout, *, enabled: bool) -> UILayout:
    part = layout.row(align=True)
    part.enabled = enabled
    return part


def _draw_title(layout: UILayout, row: Row) -> None:
    name = _part(layout, enabled=bool(row.bone))
    icon: Icon = "BONE_DATA" if row.bone else "OBJECT_DATA"
    _button(name, row, "gh_ik_lock.move_lock", row.prop or row.short_title, icon)
    for operator, icon in BUTTONS.items():
        _button(layout, row, operator, "", icon)
    layout.popover("GHIKLOCK_PT_chosen_lock", text="", icon="PREFERENCES")


def _draw_fields(lines: list[UILayout], row: Row, holder: ID) -> None:
    frames, blends, amounts = lines
    frames.prop(holder, f"{PREFIX}first", text="From")
    frames.prop(holder, f"{PREFIX}last", text="To")
    blends.prop(holder, f"{PREFIX}lead_in")
    blends.prop(holder, f"{PREFIX}lead_out")
    # An anchor has its own.
    _part(amounts, enabled=not row.anchor).prop(holder, f"{PREFIX}weight")
    _part(amounts, enabled=row.can_pull and not row.anchor).prop(holder, f"{PREFIX}pull")


def _draw_place(lines: list[UILayout], row: Row, holder: ID) -> None:
    attach, parts, pivot = lines
    is_by_hand = not (row.is_contact or row.anchor)
    attach.enabled = parts.enabled = is_by_hand
    target = row.attached_to or "Nothing"
    _button(attach, row, "gh_ik_lock.attach", f"Attach To: {target}", "LINKED")
    if row.prop:
        parts.prop(holder, f"{PREFIX}stay")
        pivot.label(text="")
        return
    for name, is_on in (("position", row.holds_position), ("rotation", row.holds_rotation)):
        toggle = parts.operator(
            "gh_ik_lock.change_lock", text=f"Hold {name.title()}", depress=is_on
        )
        assign(present(toggle), key=row.key, **{name: not is_on})
    _part(pivot, enabled=is_by_hand).menu("GHIKLOCK_MT_pivot", text=f"Pivot: {pivot_name(row)}")
    _button(_part(pivot, enabled=not row.is_contact), row, "gh_ik_lock.rest_on", "Rest On")


def pivot_name(row: Row) -> str:
    """A lock stores only the point."""

    def find() -> str:
        rig, skeleton = row.rig, recognise(row.rig)
        limb = limb_held_by(rig, skeleton, row.bone)
        if limb is None or limb.tip or row.point_bone not in rest_bones(rig):
            return "Point"
        point = rotations.transform(rest_matrix(rig, row.point_bone), np.array(row.point))
        places = np.array([place for _, place in pivots_of(rig, skeleton, limb)])
        gaps = rotations.length(places - point)
        return PIVOTS[gaps.argmin()].title() if gaps.min() < 1e-3 * gaps.max() else "Point"

    return snapshot.remembered(("pivot", row.owner, row.key), find) if row.has_pivot else "None"


class GHIKLOCK_MT_pivot(Menu):
    """The point that this lock holds, while the bone turns about it as animated"""

    bl_label = "Pivot"

    def draw(self, context: Context | None) -> None:
        for pivot, label, _ in settings.PIVOTS:
            button = present(self.layout).operator("gh_ik_lock.change_lock", text=label)
            assign(present(button), pivot=pivot)


class GHIKLOCK_PT_chosen_lock(Popover):
    bl_label = "More Settings of This Lock"

    def draw(self, context: Context) -> None:
        layout, row = self.layout, choice.chosen(context)
        if not (row and (holder := row.holder)):
            layout.label(text="Repair the lock first")
            return
        layout.prop(holder, f"{PREFIX}eased")
        _part(layout, enabled=bool(row.limb)).prop(holder, f"{PREFIX}softness")
        pulling = layout.column(align=True)
        pulling.enabled = bool(row.pull)
        pulling.label(text="When it pulls the body, these give:")
        for field in (*GIVING, "gaze"):
            pulling.prop(holder, PREFIX + field)
