"""The list of a character's locks, and those of its props."""

from bpy.types import Context, UI_UL_list, UILayout, UIList

from ...blender.typed import EditorContext, present
from ..base import Icon
from . import choice, snapshot
from .row_fields import PREFIX
from .snapshot import Row
from .status import problem_of

ROWS = 4


def title_of(row: Row) -> str:
    return f"{row.prop} in {row.short_title}" if row.carrier else row.short_title


class GHIKLOCK_UL_locks(UIList):
    def draw_item(  # type: ignore[override]
        self,
        context: EditorContext,
        layout: UILayout,
        data: object,
        item: choice.GHIKLOCK_PG_row,
        icon: int,
        active: object,
        name: str,
    ) -> None:
        frame = context.scene.frame_current_final
        row = snapshot.listed(present(choice.listed_rig(context))).get(item.key)
        if row is None:
            return
        title, line = layout.row(align=True), layout.row(align=True)
        line.alignment = "RIGHT"
        mark: Icon = "RADIOBUT_ON" if row.is_active(frame) else "RADIOBUT_OFF"
        title.active, title.alert = not row.muted, bool(problem_of(row, frame))
        title.label(text=title_of(row), icon="ERROR" if title.alert else mark, translate=False)
        if holder := row.holder:
            # Number fields this narrow would cut frame 250 down to 25.
            line.label(text=f"{row.timing.first:.0f}–{row.timing.last:.0f}", translate=False)
            eye: Icon = "HIDE_ON" if row.muted else "HIDE_OFF"
            line.prop(holder, f"{PREFIX}muted", text="", icon=eye, emboss=False)

    def filter_items(  # type: ignore[override]
        self, context: Context, data: object, name: str
    ) -> tuple[list[int], list[int]]:
        """The items outlast the selection, so that the choice is still there when it returns."""
        items = getattr(data, name)
        if choice.listed_rig(context) is None:
            return [0] * len(items), []
        order = UI_UL_list.sort_items_by_name(items) if self.use_filter_sort_alpha else []
        shown = UI_UL_list.filter_items_by_name(self.filter_name, self.bitflag_filter_item, items)
        return shown, order


def draw(layout: UILayout, context: Context) -> None:
    manager = context.window_manager
    items, index = (manager, "gh_ik_lock_rows"), (manager, "gh_ik_lock_row")
    layout.template_list("GHIKLOCK_UL_locks", "", *items, *index, rows=ROWS, maxrows=ROWS)
