"""The panel of options for new locks."""

from typing import Any

from bpy.types import Context

from ..base import SubPanel
from . import settings


class GHIKLOCK_PT_options(SubPanel):
    bl_label = "New Lock Options"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode == "POSE"

    def draw(self, context: Context) -> None:
        layout: Any = self.layout
        settings.draw_holding(layout, settings.panel_settings(context))
        layout.prop(settings.panel_settings(context), "hold_now")
