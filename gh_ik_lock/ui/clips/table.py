"""The Game Clips panel, with a tick for each clip and what Clean All Actions last did to it."""

import re
from typing import TYPE_CHECKING, cast

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Action, Context, Object, PropertyGroup, UILayout, UIList

from ... import names
from ...blender.curves import Clip, clips_for
from ...blender.typed import assign, named, present
from ...cleanup.settings import GROUNDS
from ...workflows.cleanup.overruling import ground_of
from ...workflows.clips import reversal
from ...workflows.clips.table import CLEANED, FAILED, SKIPPED, CleanedActions, Row
from ..base import Icon, SidebarPanel, active_object, draw_text

ICONS: dict[str, Icon] = {CLEANED: "CHECKMARK", SKIPPED: "REMOVE", FAILED: "CANCEL", "": "ACTION"}
WAITING = Row("", "", "")
NOT_STORED = Row(SKIPPED, "", "Its clean-up was taken back, or made final")


def unticked(rig: Object) -> list[Action]:
    return [clip.action for clip in clips_for(rig) if clip.action.get(names.UNTICKED_TAG)]


def _tick(row: PropertyGroup, is_ticked: bool) -> None:
    action = named(bpy.data.actions, row.name)
    if action and is_ticked:
        action.pop(names.UNTICKED_TAG, None)
    elif action:
        action[names.UNTICKED_TAG] = True


def _tick_all(shown: "GHIKLOCK_PG_cleaned_clips", is_ticked: bool) -> None:
    for row in shown.rows:
        _tick(row, is_ticked)


def _is_ticked(row: PropertyGroup) -> bool:
    action = named(bpy.data.actions, row.name)
    return not (action and action.get(names.UNTICKED_TAG))


class GHIKLOCK_PG_cleaned_clip(PropertyGroup):
    if TYPE_CHECKING:
        state = brief = text = warnings = ""
        #: That of its stored clean-up; 0 without one.
        number, shows_before = 0, False
    __annotations__ = {name: StringProperty() for name in Row._fields} | {
        "number": IntProperty(),
        "shows_before": BoolProperty(),
        "is_ticked": BoolProperty(
            name="Clean",
            description="Clean All Actions takes this clip",
            get=_is_ticked,
            set=_tick,
        ),
    }


class GHIKLOCK_PG_cleaned_clips(PropertyGroup):
    if TYPE_CHECKING:
        rig, summary, chosen = "", "", 0
        #: A digest of the actions that the rows were last matched with.
        listed = 0
        rows: bpy.types.bpy_prop_collection_idprop[GHIKLOCK_PG_cleaned_clip]
    __annotations__ = {
        "rig": StringProperty(),
        "summary": StringProperty(),
        "rows": CollectionProperty(type=GHIKLOCK_PG_cleaned_clip),
        "chosen": IntProperty(name="Clip"),
        "listed": IntProperty(),
        "are_ticked": BoolProperty(
            name="All Clips",
            description="Tick every clip for Clean All Actions, or none",
            get=lambda shown: all(map(_is_ticked, shown.rows)),
            set=_tick_all,
        ),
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
    shown.chosen = shown.listed = 0


def _add(shown: GHIKLOCK_PG_cleaned_clips, rows: list[tuple[str, Row, int]]) -> None:
    """What needs a look comes first."""
    for name, row, number in sorted(rows, key=lambda x: (x[1].state != FAILED, not x[1].warnings)):
        assign(shown.rows.add(), name=name, number=number, **row._asdict())


def rows_of(context: Context, rig: Object) -> GHIKLOCK_PG_cleaned_clips:
    """Blender neither saves the table nor undoes it, so it follows the file's stored clean-ups."""
    shown, stored = _shown(context), {x.keepsake.number: x for x in reversal.stored(rig)}
    if shown.rig != rig.name:
        assign(shown, rig=rig.name, summary="", chosen=0, listed=0)
        shown.rows.clear()
    by_name = {each.name: number for number, each in stored.items()}
    for row in shown.rows:
        number = row.number if row.number in stored else by_name.get(row.name, 0)
        if own := stored.pop(number, None):
            wanted = {} if row.number == number else own.row._asdict()
            _update(row, name=own.name, number=number, shows_before=own.shows_before, **wanted)
        elif row.number:
            _update(row, number=0, shows_before=False, **NOT_STORED._asdict())
    _add(shown, [(x.name, x.row, number) for number, x in stored.items()])
    if stored:
        return rows_of(context, rig)
    _list_every_clip(shown, rig)
    return shown


def _list_every_clip(shown: GHIKLOCK_PG_cleaned_clips, rig: Object) -> None:
    """Going through every action's curves is too slow for each redraw."""
    playing = Clip.played_by(rig.animation_data)
    digest = hash((*bpy.data.actions.keys(), playing and playing.action.name)) % 2**30 + 1
    if shown.listed != digest:
        own, shown.listed = [clip.action.name for clip in clips_for(rig)], digest
        for number in reversed(range(len(shown.rows))):
            if shown.rows[number].name not in own and not shown.rows[number].number:
                shown.rows.remove(number)
        _add(shown, [(name, WAITING, 0) for name in own if name not in shown.rows])


def _update(row: GHIKLOCK_PG_cleaned_clip, **values: object) -> None:
    """Each write asks for another redraw."""
    assign(row, **{name: x for name, x in values.items() if getattr(row, name) != x})


def shared_start(titles: list[str]) -> str:
    """Such as an importer's `Armature|`, which would leave no room for what tells clips apart."""
    starts = (titles[0][: x.end()] for x in re.finditer(r"[|:_ ](?=.)", titles[0]))
    shared = [start for start in starts if all(name[:-1].startswith(start) for name in titles)]
    return shared[-1] if shared and len(titles) > 1 else ""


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
        left = halves.row(align=True)
        left.prop(item, "is_ticked", text="")
        state: Icon = "ERROR" if item.warnings else ICONS[item.state]
        left.label(
            text=title,
            icon=state if item.warnings or item.state == FAILED else "NONE",
            translate=False,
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
        loops = column.row(align=True)
        loops.operator("gh_ik_lock.find_loop", icon="VIEWZOOM")
        loops.operator("gh_ik_lock.close_loop", icon="FILE_REFRESH")
        rig = active_object(context)
        shown = rows_of(context, rig)
        if shown.rows:
            if shown.summary:
                draw_text(layout, context, f"Last run: {shown.summary}")
            heading = layout.split(factor=0.55)
            left = heading.row(align=True)
            left.prop(shown, "are_ticked", text="")
            left.label(text="Clip")
            heading.label(text="Largest Change")
            layout.template_list(
                "GHIKLOCK_UL_cleaned_clips", "", shown, "rows", shown, "chosen", rows=5, maxrows=5
            )
            row = shown.rows[min(shown.chosen, len(shown.rows) - 1)]
            _draw_comparison(layout, row)
            _draw_ground(layout, row.name)
            if row.text:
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
