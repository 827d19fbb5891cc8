"""The list of an armature's locks, and the chosen one's settings."""

from bpy.types import Context, Menu, Object, UILayout, UIList

from ...blender.curves import Clip
from ...blender.typed import EditorContext, assign, in_editor, present
from ...blender.units import in_words
from ...workflows.locks.pin import GIVING
from ..base import Icon, SubPanel, counted, draw_text
from . import choice, snapshot
from .row_fields import PREFIX
from .snapshot import Row

MOST_ACTIONS_LISTED = 5
DETAILS = ({"first": "Hold", "last": "To"}, {"lead_in": "In", "lead_out": "Out", "eased": "Ease"})
ROW_BUTTONS: tuple[tuple[str, str, Icon], ...] = (
    ("gh_ik_lock.select_lock", "Select", "RESTRICT_SELECT_OFF"),
    ("gh_ik_lock.jump_to_lock", "Jump To", "TIME"),
    ("gh_ik_lock.bake_lock", "Bake", "KEYINGSET"),
    ("gh_ik_lock.remove_lock", "Remove", "X"),
)


def _problem(rig: Object, row: Row, frame: float) -> str:
    if not row.problem and (short := snapshot.shortfall(rig, row, frame)):
        gap = in_words((short[0] - short[1]).length, rig, decimals=1)
        return f"{'Gives way' if row.pull == 1 else 'Out of reach'} on this frame, by {gap}"
    return row.problem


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
        rig = present(choice.listed_rig(context))
        frame = context.scene.frame_current_final
        row = snapshot.listed(rig).get(item.key)
        if row is None:
            return
        title, line = layout.row(align=True), layout.row(align=True)
        line.alignment = "RIGHT"
        mark: Icon = "RADIOBUT_ON" if row.is_active(frame) else "RADIOBUT_OFF"
        title.active, title.alert = not row.muted, bool(_problem(rig, row, frame))
        title.label(text=row.short_title, icon="ERROR" if title.alert else mark, translate=False)
        if holder := row.holder:
            # Number fields this narrow would cut frame 250 down to 25.
            line.label(text=f"{row.timing.first:.0f}–{row.timing.last:.0f}", translate=False)
            eye: Icon = "HIDE_ON" if row.muted else "HIDE_OFF"
            line.prop(holder, f"{PREFIX}muted", text="", icon=eye, emboss=False)
        line.context_pointer_set("gh_ik_lock_row", item)
        line.menu("GHIKLOCK_MT_row", text="", icon="DOWNARROW_HLT")


class GHIKLOCK_MT_row(Menu):
    """What can be done with this lock"""

    bl_label = "IK Lock"

    def draw(self, context: Context | None) -> None:
        item, layout = getattr(context, "gh_ik_lock_row", None), present(self.layout)
        layout.operator_context = "INVOKE_DEFAULT"
        for operator, text, icon in ROW_BUTTONS:
            present(layout.operator(operator, text=text, icon=icon)).key = item.key if item else ""


class GHIKLOCK_PT_locks(SubPanel):
    bl_label = "Locks"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        rig = choice.listed_rig(context)
        return bool(rig and (snapshot.listed(rig) or snapshot.elsewhere(rig)))

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, present(choice.listed_rig(context))
        rows = list(snapshot.rows_of(rig).values())
        manager, chosen = context.window_manager, choice.chosen(context)
        if chosen is None:
            layout.label(text="No live locks in this clip")
            _draw_clips(layout, context, rig, rows)
            return
        layout.template_list(
            "GHIKLOCK_UL_locks", "", manager, "gh_ik_lock_rows", manager, "gh_ik_lock_row", rows=3
        )
        _draw_details(layout, context, rig, chosen)
        _draw_clips(layout, context, rig, rows)


def _draw_clips(layout: UILayout, context: Context, rig: Object, rows: list[Row]) -> None:
    loose = sum(not row.clip for row in rows if row.bone)
    if loose and rig == context.active_object and Clip.played_by(rig.animation_data):
        draw_text(
            layout, context, f"{counted(loose, 'lock')} in scene time, for every action", "TIME"
        )
        layout.operator("gh_ik_lock.assign_locks", text="Hand to This Action", icon="ACTION")
    if others := sorted(snapshot.elsewhere(rig).items()):
        column = layout.column(align=True)
        column.label(text="In other actions:")
        for name, count in others[:MOST_ACTIONS_LISTED]:
            column.label(text=f"{name}: {count}", icon="ACTION", translate=False)
        if rest := others[MOST_ACTIONS_LISTED:]:
            column.label(text=f"{len(rest)} more: {sum(count for _, count in rest)}", icon="BLANK1")


def _draw_details(layout: UILayout, context: Context, rig: Object, row: Row) -> None:
    if problem := _problem(rig, row, in_editor(context).scene.frame_current_final):
        box = layout.box()
        draw_text(box, context, problem, "ERROR")
        remedy = f"Repair: {row.remedy}"
        repair = box.operator("gh_ik_lock.repair_lock", text=remedy, icon="TOOL_SETTINGS")
        present(repair).key = row.key
        # A problem that no check has noted is a shortfall on this frame.
        if row.can_pull and row.pull < 1 and (row.falls_short or not row.problem):
            offer = box.operator(
                "gh_ik_lock.repair_lock", text="Repair: Pull the Body", icon="ARMATURE_DATA"
            )
            assign(present(offer), key=row.key, pull=True)
    if holder := row.holder:
        column = layout.column(align=True)
        for fields in DETAILS:
            line = column.row(align=True)
            for field, text in fields.items():
                line.prop(holder, PREFIX + field, text=text, toggle=True)
        if not row.anchor:
            column.prop(holder, f"{PREFIX}weight")
        if row.can_pull and not row.anchor:
            column.prop(holder, f"{PREFIX}pull")
        for field in (*GIVING, "gaze") if row.pull else ():
            column.prop(holder, PREFIX + field)
        if not row.bone:
            column.prop(holder, f"{PREFIX}stay")
        if row.limb:
            column.prop(holder, f"{PREFIX}softness")
    buttons = layout.row(align=True)
    if row.bone:
        change = buttons.operator(
            "gh_ik_lock.move_lock", text=row.bone, icon="BONE_DATA", translate=False
        )
        present(change).key = row.key
    else:
        buttons.label(text=row.title, icon="VIEW_PAN", translate=False)
    for operator, _, icon in ROW_BUTTONS:
        present(buttons.operator(operator, text="", icon=icon)).key = row.key
    if rig.pose:
        layout.operator("gh_ik_lock.check_locks", text="Check All for Reach", icon="CHECKMARK")
