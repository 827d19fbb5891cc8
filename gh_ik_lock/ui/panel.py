"""The main panel. It has the same rows in every state, so no button moves under the mouse."""

from bpy.types import Context, Menu, UILayout

from ..blender.typed import assign, present
from .base import MAIN_PANEL, SidebarPanel, counted
from .locks import choice, details, lock_list, settings, snapshot, status
from .preferences import preferences


class GHIKLOCK_MT_hold(Menu):
    """Hold the selected bones over a range of frames"""

    bl_label = "Hold"

    def draw(self, context: Context | None) -> None:
        layout = present(self.layout)
        layout.operator_context = "INVOKE_DEFAULT"
        for frames, text in (
            ("PREVIEW", "Hold over the Preview Range"),
            ("KEYS", "Hold Between the Selected Keys"),
        ):
            assign(present(layout.operator("gh_ik_lock.hold", text=text)), frames=frames)


class GHIKLOCK_MT_all_locks(Menu):
    """More for all of this character's locks"""

    bl_label = "All Locks"

    def draw(self, context: Context | None) -> None:
        layout = present(self.layout)
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("gh_ik_lock.check_locks", text="Check All for Reach", icon="CHECKMARK")
        layout.operator(
            "gh_ik_lock.assign_locks", text="Tie Scene-Time Locks to This Action", icon="ACTION"
        )
        layout.separator()
        for operator, verb in (("bake_all", "Bake"), ("remove_all", "Remove")):
            button = layout.operator(f"gh_ik_lock.{operator}", text=f"{verb} in This Action Only")
            assign(present(button), all_actions=False)
        layout.operator("gh_ik_lock.discard_unbake", icon="X")


class GHIKLOCK_PT_main(SidebarPanel):
    bl_idname = MAIN_PANEL
    bl_label = "IK Lock Points"

    def draw_header_preset(self, context: Context) -> None:
        if chosen := preferences():
            is_on = chosen.show_overlay
            self.layout.prop(chosen, "show_overlay", text="", icon="OVERLAY", emboss=is_on)

    def draw(self, context: Context) -> None:
        layout, chosen = self.layout, choice.chosen(context)
        _draw_title(layout.row(align=True), context)
        _draw_making(layout.column(align=True))
        _draw_finishing(layout.column(align=True), context)
        lock_list.draw(layout, context)
        details.draw(layout.column(align=True), chosen)
        status.draw(layout.column(align=True), context, chosen)


def _draw_title(layout: UILayout, context: Context) -> None:
    if rig := choice.listed_rig(context):
        layout.label(
            text=rig.name, icon="ARMATURE_DATA" if rig.pose else "OBJECT_DATA", translate=False
        )
        count = layout.row()
        count.alignment = "RIGHT"
        count.label(text=counted(len(snapshot.listed(rig)), "lock"))
    else:
        layout.label(text="Select an armature or a lock", icon="INFO")
    layout.menu("GHIKLOCK_MT_all_locks", text="", icon="DOWNARROW_HLT")


def _draw_making(layout: UILayout) -> None:
    row = layout.row(align=True)
    row.operator("gh_ik_lock.lock", icon="PINNED")
    row.popover("GHIKLOCK_PT_new_locks", text="", icon="PREFERENCES")
    row = layout.row(align=True)
    row.scale_y = 1.3
    row.operator("gh_ik_lock.hold")
    row.menu("GHIKLOCK_MT_hold", text="", icon="DOWNARROW_HLT")
    row.operator("gh_ik_lock.release")
    row = layout.row(align=True)
    row.operator("gh_ik_lock.rest_on")
    row.operator("gh_ik_lock.attach")
    row.operator("gh_ik_lock.retime")


def _draw_finishing(layout: UILayout, context: Context) -> None:
    keys = settings.panel_settings(context).keys
    label = next(label for value, label, _ in settings.KEYS if value == keys)
    layout.popover("GHIKLOCK_PT_baking", text=f"Keys: {label}")
    selected = "bake_bones" if context.mode == "POSE" else "bake_empties"
    layout.operator(f"gh_ik_lock.{selected}", icon="KEYINGSET")
    row = layout.split(factor=0.66, align=True)
    row.operator("gh_ik_lock.bake_all", icon="ACTION")
    row.operator("gh_ik_lock.unbake")
    layout.operator("gh_ik_lock.remove_selected", icon="X")
    layout.operator("gh_ik_lock.remove_all", icon="TRASH")
