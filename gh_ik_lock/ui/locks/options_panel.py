"""The panel of options for new locks."""

from bpy.types import Context

from ..base import SubPanel
from . import settings


class GHIKLOCK_PT_options(SubPanel):
    bl_label = "New Lock Options"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode == "POSE"

    def draw(self, context: Context) -> None:
        options = settings.panel_settings(context)
        settings.draw_holding(self.layout, options)
        self.layout.prop(options, "hold_now")
