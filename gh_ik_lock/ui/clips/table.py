"""The Game Clips panel, with what Clean All Actions last did to each clip."""

from typing import TYPE_CHECKING, cast

import bpy
from bpy.props import CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Object, PropertyGroup, UILayout, UIList

from ...blender.typed import present
from ...workflows.clips.table import CLEANED, FAILED, SKIPPED, CleanedActions
from ..base import Icon, SubPanel, active_object, draw_text

ICONS: dict[str, Icon] = {CLEANED: "CHECKMARK", SKIPPED: "REMOVE", FAILED: "CANCEL"}


class GHIKLOCK_PG_cleaned_clip(PropertyGroup):
    if TYPE_CHECKING:
        state = brief = text = warnings = ""
    __annotations__ = {name: StringProperty() for name in ("state", "brief", "text", "warnings")}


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
    """What needs a look comes first."""
    shown = _shown(context)
    shown.rig, shown.summary, shown.chosen = rig.name, results.summary, 0
    shown.rows.clear()
    warned = {name for name, report in results.items() if report.warnings}
    for name in sorted(results.names, key=lambda x: (x not in results.failed, x not in warned)):
        row, report = shown.rows.add(), results.get(name)
        row.name, (row.state, row.text) = name, results.row(name)
        row.brief = report.in_words(report.slide_after) if report else row.state
        row.warnings = "\n".join(report.warnings) if report else ""


class GHIKLOCK_UL_cleaned_clips(UIList):
    def draw_item(  # type: ignore[override]
        self,
        context: Context,
        layout: UILayout,
        data: object,
        item: GHIKLOCK_PG_cleaned_clip,
        icon: int,
        active: object,
        name: str,
    ) -> None:
        halves = layout.split(factor=0.68)
        halves.alert, halves.active = item.state == FAILED, item.state != SKIPPED
        halves.label(
            text=item.name, icon="ERROR" if item.warnings else ICONS[item.state], translate=False
        )
        halves.label(text=item.brief)


class GHIKLOCK_PT_clips(SubPanel):
    bl_label = "Game Clips"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator("gh_ik_lock.clean_actions", icon="MOD_DYNAMICPAINT")
        column = layout.column(align=True)
        column.operator("gh_ik_lock.extract_root_motion", icon="CON_FOLLOWPATH")
        column.operator("gh_ik_lock.remove_root_motion", icon="SNAP_FACE_CENTER")
        column.operator("gh_ik_lock.close_loop", icon="FILE_REFRESH")
        shown = _shown(context)
        if shown.rows and shown.rig == active_object(context).name:
            draw_text(layout, context, f"Last run: {shown.summary}")
            layout.template_list(
                "GHIKLOCK_UL_cleaned_clips", "", shown, "rows", shown, "chosen", rows=5
            )
            row = shown.rows[min(shown.chosen, len(shown.rows) - 1)]
            draw_text(layout, context, row.text, ICONS[row.state])
            for warning in row.warnings.splitlines():
                draw_text(layout, context, warning, "ERROR")
