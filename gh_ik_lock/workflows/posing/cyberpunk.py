"""What WolvenKit needs on each animation for Cyberpunk 2077. It refuses one without."""

from bpy.types import Action, Object

from ...blender import versions
from ...blender.bones import rest_bones
from ...blender.typed import named

EXTRAS: dict[str, object] = {
    "schema": {"type": "wkit.cp2077.gltf.anims", "version": 5},
    "animationType": "Normal",
    "rootMotionType": "Unknown",
    "frameClamping": False,
    "frameClampingStartFrame": -1,
    "frameClampingEndFrame": -1,
    "numExtraJoints": 0,
    "numExtraTracks": 0,
    "constTrackKeys": [],
    "trackKeys": [],
    "fallbackFrameIndices": [],
    "animEvents": [],
    "optimizationHints": {"preferSIMD": False, "maxRotationCompression": 0},
}


def is_cyberpunk(rig: Object) -> bool:
    """Other rigs share its names, but not its heel between the foot and the toe."""
    bones, sides = rest_bones(rig), ("Left", "Right")
    toes = (named(bones, f"{side}ToeBase") for side in sides)
    lines = [[bone.name for bone in toe.parent_recursive[:2]] for toe in toes if toe]
    return "Hips" in bones and lines == [[f"{side}Heel", f"{side}Foot"] for side in sides]


def add_missing_extras(action: Action) -> None:
    """What the action has from the game's own add-on stays as it is."""
    for name, value in EXTRAS.items():
        if not any(name in list(store.keys()) for store in versions.property_stores(action)):
            action[name] = value
