"""The main panel, which shows only the buttons that fit the context."""

from bpy.types import Context, Object, UILayout

from ..blender.typed import present
from ..workflows.locks.pin import MANY_LOCKS
from .base import MAIN_PANEL, Icon, SidebarPanel, active_object, active_rig, counted, draw_text
from .cleanup import presets
from .locks import baking, choice, settings, snapshot
from .locks.finishing import selected_empties
from .locks.making import control_for
from .preferences import preferences

ON_ALL: dict[str, Icon] = {"gh_ik_lock.bake_all": "ACTION", "gh_ik_lock.remove_all": "TRASH"}


class GHIKLOCK_PT_main(SidebarPanel):
    bl_idname = MAIN_PANEL
    bl_label = "IK Lock Points"

    def draw_header_preset(self, context: Context) -> None:
        if chosen := preferences():
            is_on = chosen.show_overlay
            self.layout.prop(chosen, "show_overlay", text="", icon="OVERLAY", emboss=is_on)

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        if rig and context.mode == "POSE":
            _draw_for_rig(layout, context, rig)
        elif empties := selected_empties(context):
            title = empties[0].name if len(empties) == 1 else f"{len(empties)} empties"
            layout.label(text=title, icon="EMPTY_DATA", translate=False)
            column = layout.column(align=True)
            if held := choice.listed_rig(context):
                baking.draw_keying(column, context, held)
            column.operator("gh_ik_lock.bake_empties", icon="KEYINGSET")
            column.operator("gh_ik_lock.remove_selected", icon="X")
        elif context.active_object in snapshot.props():
            _draw_for_prop(layout, context, active_object(context))
        else:
            layout.label(text="Select bones in Pose Mode, or a lock")
            if context.active_object:
                baking.draw_unbake(layout, context.active_object)


def _draw_for_prop(layout: UILayout, context: Context, prop: Object) -> None:
    layout.label(text=prop.name, icon="OBJECT_DATA", translate=False)
    present(layout.operator("gh_ik_lock.put_down")).prop = prop.name
    column = layout.column(align=True)
    baking.draw_keying(column, context, prop)
    column.operator("gh_ik_lock.bake_all", icon="ACTION")
    column.operator("gh_ik_lock.remove_all", icon="TRASH")
    baking.draw_unbake(column, prop)


def _draw_for_rig(layout: UILayout, context: Context, rig: Object) -> None:
    rows = snapshot.rows_of(rig)
    title = layout.row()
    title.label(text=rig.name, icon="ARMATURE_DATA", translate=False)
    count = title.row()
    count.alignment = "RIGHT"
    count.label(text=counted(len(rows) + snapshot.carried(rig), "lock"))
    if others := snapshot.elsewhere(rig):
        more = f"{sum(others.values())} more in {counted(len(others), 'other action')}"
        layout.label(text=more, icon="ACTION")

    _draw_new_locks(layout, context, rig)
    options = settings.panel_settings(context)
    if options.pivot != "NONE":
        layout.prop(options, "pivot")
    if options.pull:
        layout.prop(options, "pull")
    if options.attach_object:
        layout.label(text=f"Attached to {options.attach_object}", icon="LINKED", translate=False)
    presets.draw_buttons(layout)

    column = layout.column(align=True)
    baking.draw_keying(column, context, rig)
    column.operator("gh_ik_lock.bake_bones", icon="KEYINGSET")
    for operator, icon in ON_ALL.items():
        line = column.split(factor=0.68, align=True) if others and rows else column
        line.operator(operator, icon=icon)
        if others and rows:
            present(line.operator(operator, text="This Clip")).all_actions = False
    baking.draw_unbake(column, rig)
    if troubled := sum(bool(row.problem) for row in rows.values()):
        draw_text(layout, context, f"{counted(troubled, 'lock')} in trouble: see Locks", "ERROR")
    if len(rows) > MANY_LOCKS:
        draw_text(layout, context, f"Over {MANY_LOCKS} live locks slow playback. Bake some", "INFO")


def _draw_new_locks(layout: UILayout, context: Context, rig: Object) -> None:
    bone = context.active_pose_bone.name if context.active_pose_bone else ""
    question = "control", rig.session_uid, bone
    control = bone and snapshot.remembered(question, lambda: control_for(rig, bone))
    options = settings.panel_settings(context)
    column = layout.column(align=True)
    buttons = column.row(align=True)
    buttons.scale_y = 1.5
    buttons.operator("gh_ik_lock.hold")
    buttons.operator("gh_ik_lock.release")
    ranges = column.row(align=True)
    present(ranges.operator("gh_ik_lock.hold", text="Preview Range")).frames = "PREVIEW"
    present(ranges.operator("gh_ik_lock.hold", text="Selected Keys")).frames = "KEYS"
    settings.draw_blends(column, options)

    line = layout.split(factor=0.75, align=True)
    if control:
        offer = line.operator("gh_ik_lock.lock", text=f"Lock Its Control, {control}", icon="PINNED")
        present(offer).use_controls = True
    else:
        line.operator("gh_ik_lock.lock", icon="PINNED")
    line.prop(options, "length", text="")
