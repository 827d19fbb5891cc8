"""Starting points for Auto Lock Contacts. The redo panel shows what each has set."""

from typing import NamedTuple

from ...cleanup.settings import PlantSettings


class Preset(NamedTuple):
    label: str
    about: str
    settings: PlantSettings


PRESETS = {
    "Capture": Preset(
        "Suit or Optical Capture", "Hold the feet, and change little else", PlantSettings()
    ),
    "Retarget": Preset(
        "Motion from Another Body",
        "For retargeted motion: hold the feet, and fit the travel to the steps",
        PlantSettings(path="FEET", sensitivity=1.2),
    ),
    "Video": Preset(
        "Motion from Video or AI",
        "Hold the feet, rebuild the path, smooth jitter and stop swivel",
        PlantSettings(path="FEET", smooth=0.08, stop_swivel=True),
    ),
}
