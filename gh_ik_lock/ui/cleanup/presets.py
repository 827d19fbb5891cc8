"""Starting points for Auto Lock Contacts. The redo panel shows what each has set."""

from bpy.types import UILayout

from ...blender.typed import present
from ...cleanup.settings import PlantSettings

PRESETS = {
    "Capture": (
        "For optical or suit capture: hold the feet, and change little else",
        PlantSettings(),
    ),
    "Retarget": (
        "For motion from a body of other proportions: fit the travel to the steps",
        PlantSettings(path="FEET", sensitivity=1.2),
    ),
    "Video": (
        "For motion from video or a network: rebuild the path, smooth jitter and stop swivel",
        PlantSettings(path="FEET", smooth=0.08, stop_swivel=True),
    ),
}


def draw_buttons(layout: UILayout) -> None:
    column = layout.column(align=True)
    column.operator("gh_ik_lock.auto_lock", icon="MOD_DYNAMICPAINT")
    row = column.row(align=True)
    for label, (_, preset) in PRESETS.items():
        button = present(row.operator("gh_ik_lock.auto_lock", text=label))
        button.preset = label
        for name in ("path", "sensitivity", "smooth", "stop_swivel"):
            setattr(button, name, getattr(preset, name))
