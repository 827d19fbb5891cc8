"""The Clean Up panel."""

from bpy.types import Context

from ...blender.typed import present
from ..base import ClosedPanel
from .presets import PRESETS


class GHIKLOCK_PT_cleanup(ClosedPanel):
    bl_label = "Clean Up"

    def draw(self, context: Context) -> None:
        self.layout.operator("gh_ik_lock.auto_lock", icon="MOD_DYNAMICPAINT")
        column = self.layout.column(align=True)
        column.label(text="The same, with settings for:")
        for name, preset in PRESETS.items():
            button = present(column.operator("gh_ik_lock.auto_lock", text=preset.label))
            button.preset = name
            for setting in ("path", "sensitivity", "smooth", "stop_swivel"):
                setattr(button, setting, getattr(preset.settings, setting))
