"""Starting points for Auto Lock Contacts. The redo panel shows what each has set."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preset:
    purpose: str
    path: str = "KEEP"
    sensitivity: float = 1.0
    smooth: float = 0.0
    stop_swivel: bool = False


PRESETS = {
    "Capture": Preset("For optical or suit capture: hold the feet, and change little else"),
    "Retarget": Preset(
        "For motion from a body of other proportions: fit the travel to the steps",
        path="FEET",
        sensitivity=1.2,
    ),
    "Video": Preset(
        "For motion from video or a network: rebuild the path, smooth jitter and stop swivel",
        path="FEET",
        smooth=0.08,
        stop_swivel=True,
    ),
}


def draw_buttons(layout: Any) -> None:
    column = layout.column(align=True)
    column.operator("gh_ik_lock.auto_lock", icon="MOD_DYNAMICPAINT")
    row = column.row(align=True)
    for label, preset in PRESETS.items():
        button = row.operator("gh_ik_lock.auto_lock", text=label)
        button.preset = label
        for name in ("path", "sensitivity", "smooth", "stop_swivel"):
            setattr(button, name, getattr(preset, name))
