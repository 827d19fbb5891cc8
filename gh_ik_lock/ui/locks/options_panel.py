"""The main panel's popovers: the options of new locks, and of a bake."""

from bpy.types import Context

from ...locks import store
from ...workflows.locks import keying
from ..base import Popover
from . import choice, settings, snapshot


class GHIKLOCK_PT_new_locks(Popover):
    bl_label = "Options for New Locks"

    def draw(self, context: Context) -> None:
        layout, options = self.layout, settings.panel_settings(context)
        layout.label(text="Lock IK Position")
        settings.draw_length(layout, options)
        layout.label(text="Every new lock and hold")
        settings.draw_blends(layout, options)
        settings.draw_holding(layout, options)


class GHIKLOCK_PT_baking(Popover):
    bl_label = "Which Frames a Bake Keys"

    def draw(self, context: Context) -> None:
        layout, options = self.layout, settings.panel_settings(context)
        layout.column().prop(options, "keys", expand=True)
        tolerance = layout.row()
        tolerance.enabled = options.keys in (keying.FEW, keying.AUTO)
        tolerance.prop(options, "tolerance")
        layout.prop(options, "reversible")
        rig, choice_now = choice.listed_rig(context), ""
        if rig and options.keys == keying.AUTO and snapshot.rows_of(rig):
            choice_now = snapshot.remembered(
                ("keys", rig.session_uid), lambda: keying.chosen(store.locks_of(rig))[1]
            )
        layout.label(text=choice_now)
