"""The Game Clips panel, with what Clean All Actions last did to each clip."""

import re
from typing import TYPE_CHECKING, cast

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Object, PropertyGroup, UILayout, UIList

from ...blender.typed import assign, named, present
from ...cleanup.settings import GROUNDS
from ...workflows.cleanup.overruling import ground_of
from ...workflows.clips import reversal
from ...workflows.clips.table import CLEANED, FAILED, SKIPPED, CleanedActions, Row
from ..base import Icon, SidebarPanel, active_object, draw_text

ICONS: dict[str, Icon] = {CLEANED: "CHECKMARK", SKIPPED: "REMOVE", FAILED: "CANCEL"}
NOT_STORED = Row(SKIPPED, "", "Its clean-up was taken back, or made final")


class GHIKLOCK_PG_cleaned_clip(PropertyGroup):
    if TYPE_CHECKING:
        state = brief = text = warnings = ""
        #: That of its stored clean-up; 0 without one.
        number, shows_before = 0, False
    __annotations__ = {name: StringProperty() for name in Row._fields} | {
        "number": IntProperty(),
        "shows_before": BoolProperty(),
    }


class GHIKLOCK_PG_cleaned_clips(PropertyGroup):
    if TYPE_CHECKING:
        rig, summary, chosen = "", "", 0
        rows: bpy.types.bpy_prop_collection_idprop[GHIKLOCK_PG_cleaned_clip]
    __annotations__ = {
        "rig": StringProperty(),
        "summary": StringProperty(),
        "rows": CollectionProperty(type=GHIKLOCK_PG_cleaned_clip),
        "chosen": IntProperty(name="Clip"),
    }


MANAGER_PROPERTIES = {"gh_ik_lock_cleaned": PointerProperty(type=GHIKLOCK_PG_cleaned_clips)}


def _shown(context: Context) -> GHIKLOCK_PG_cleaned_clips:
    found = present(context.window_manager).path_resolve("gh_ik_lock_cleaned")
    return cast("GHIKLOCK_PG_cleaned_clips", found)


def show(context: Context, rig: Object, results: CleanedActions) -> None:
    shown = _shown(context)
    shown.rig, shown.summary = rig.name, results.summary
    shown.rows.clear()
    numbers = {each.name: each.keepsake.number for each in reversal.stored(rig)}
    _add(shown, [(name, results.row(name), numbers.get(name, 0)) for name in results.names])
    shown.chosen = 0


def _add(shown: GHIKLOCK_PG_cleaned_clips, rows: list[tuple[str, Row, int]]) -> None:
    """What needs a look comes first."""
    for name, row, number in sorted(rows, key=lambda x: (x[1].state != FAILED, not x[1].warnings)):
        assign(shown.rows.add(), name=name, number=number, **row._asdict())


def rows_of(context: Context, rig: Object) -> GHIKLOCK_PG_cleaned_clips:
    """Blender neither saves the table nor undoes it, so it follows the file's stored clean-ups."""
    shown, stored = _shown(context), {x.keepsake.number: x for x in reversal.stored(rig)}
    if shown.rig != rig.name and stored:
        shown.rig, shown.summary, shown.chosen = rig.name, "", 0
        shown.rows.clear()
    if shown.rig != rig.name:
        return shown
    by_name = {each.name: number for number, each in stored.items()}
    for row in shown.rows:
        number = row.number if row.number in stored else by_name.get(row.name, 0)
        if own := stored.pop(number, None):
            wanted = {} if row.number == number else own.row._asdict()
            _update(row, name=own.name, number=number, shows_before=own.shows_before, **wanted)
        elif row.number:
            _update(row, number=0, shows_before=False, **NOT_STORED._asdict())
    _add(shown, [(x.name, x.row, number) for number, x in stored.items()])
    return rows_of(context, rig) if stored else shown


def _update(row: GHIKLOCK_PG_cleaned_clip, **values: object) -> None:
    """Each write asks for another redraw."""
    assign(row, **{name: x for name, x in values.items() if getattr(row, name) != x})


def shared_start(names: list[str]) -> str:
    """Such as an importer's `Armature|`, which would leave no room for what tells clips apart."""
    starts = (names[0][: x.end()] for x in re.finditer(r"[|:_ ](?=.)", names[0]))
    shared = [start for start in starts if all(name[:-1].startswith(start) for name in names)]
    return shared[-1] if shared and len(names) > 1 else ""


class GHIKLOCK_UL_cleaned_clips(UIList):
    def draw_item(  # type: ignore[override]
        self,
        context: Context,
        layout: UILayout,
        data: GHIKLOCK_PG_cleaned_clips,
        item: GHIKLOCK_PG_cleaned_clip,
        icon: int,
        active: object,
        name: str,
    ) -> None:
        halves = layout.split(factor=0.68)
        halves.alert, halves.active = (
            item.state == FAILED or item.shows_before,
            item.state != SKIPPED,
        )
        title = item.name.removeprefix(shared_start([each.name for each in data.rows]))
        halves.label(
            text=title, icon="ERROR" if item.warnings else ICONS[item.state], translate=False
        )
        halves.label(text="before" if item.shows_before else item.brief)


class GHIKLOCK_PT_clips(SidebarPanel):
    bl_label = "Game Clips"
    bl_parent_id = "GHIKLOCK_PT_cleanup"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator("gh_ik_lock.clean_actions", icon="MOD_DYNAMICPAINT")
        column = layout.column(align=True)
        column.operator("gh_ik_lock.extract_root_motion", icon="CON_FOLLOWPATH")
        column.operator("gh_ik_lock.remove_root_motion", icon="SNAP_FACE_CENTER")
        column.operator("gh_ik_lock.close_loop", icon="FILE_REFRESH")
        rig = active_object(context)
        shown = rows_of(context, rig)
        if shown.rows and shown.rig == rig.name:
            if shown.summary:
                draw_text(layout, context, f"Last run: {shown.summary}")
            heading = layout.split(factor=0.55)
            heading.label(text="Clip")
            heading.label(text="Largest Change")
            layout.template_list(
                "GHIKLOCK_UL_cleaned_clips", "", shown, "rows", shown, "chosen", rows=5, maxrows=5
            )
            row = shown.rows[min(shown.chosen, len(shown.rows) - 1)]
            _draw_comparison(layout, row)
            _draw_ground(layout, row.name)
            draw_text(layout, context, row.text, ICONS[row.state])
            for warning in row.warnings.splitlines():
                draw_text(layout, context, warning, "ERROR")


def _draw_comparison(layout: UILayout, row: GHIKLOCK_PG_cleaned_clip) -> None:
    column = layout.column(align=True)
    sides, ends = column.row(align=True), column.row(align=True)
    for text, before in (("Before", True), ("After", False)):
        is_on = bool(row.number) and row.shows_before == before
        button = sides.operator("gh_ik_lock.show_cleanup", text=text, depress=is_on)
        assign(present(button), action=row.name, before=before)
    back = ends.row(align=True)
    button = back.operator("gh_ik_lock.take_back_cleanup", text="Take Back")
    assign(present(button), action=row.name)
    ends.operator("gh_ik_lock.discard_cleanups", text="Keep All for Good")
    sides.enabled = back.enabled = bool(row.number)


def _draw_ground(layout: UILayout, name: str) -> None:
    if action := named(bpy.data.actions, name):
        chosen = next(label for value, label, _ in GROUNDS if value == ground_of(action))
        menu = layout.operator_menu_enum(
            "gh_ik_lock.set_ground", "ground", text=f"Ground: {chosen}"
        )
        assign(present(menu), action=name)
