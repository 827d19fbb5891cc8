"""What WolvenKit needs on each animation for Cyberpunk 2077. It refuses one without."""

from collections import defaultdict
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...blender import versions
from ...blender.bones import rest_bones
from ...blender.typed import named
from ...errors import IKLockError
from ...motion.arrays import PerFrame

SCHEMA = "wkit.cp2077.gltf.anims"
EXTRAS: dict[str, object] = {
    "schema": {"type": SCHEMA, "version": 5},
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


#: These name frames of the clip, which a pose does not have.
TIMED = (
    *("frameClamping", "frameClampingStartFrame", "frameClampingEndFrame"),
    *("trackKeys", "fallbackFrameIndices", "animEvents"),
)


def is_cyberpunk(rig: Object) -> bool:
    """Other rigs share its names, but not its heel between the foot and the toe."""
    bones, sides = rest_bones(rig), ("Left", "Right")
    toes = (named(bones, f"{side}ToeBase") for side in sides)
    lines = [[bone.name for bone in toe.parent_recursive[:2]] for toe in toes if toe]
    return "Hips" in bones and lines == [[f"{side}Heel", f"{side}Foot"] for side in sides]


def pose_extras(rig: Object, source: Action, seconds: PerFrame) -> list[dict[str, object]]:
    """What each pose from these times of a clip needs on top of the clip's own properties."""
    own = {key: x for store in versions.property_stores(source) for key, x in store.items()}
    schema = own.get("schema", {})
    if not (is_cyberpunk(rig) or (hasattr(schema, "keys") and schema.get("type") == SCHEMA)):
        return [{}] * len(seconds)
    extras = {name: value for name, value in EXTRAS.items() if name in TIMED or name not in own}
    if "rootMotionType" in own:
        # With "Unknown", WolvenKit would keep that of an animation with the pose's name.
        extras["rootMotionType"] = "None"
    try:
        tracks = _tracks_at(own.get("constTrackKeys", ()), seconds)
        tracks |= _tracks_at(own.get("trackKeys", ()), seconds)
    except (KeyError, TypeError, ValueError, IndexError):
        raise IKLockError(
            f"The track keys of '{source.name}' are not as WolvenKit writes them. Import the clip "
            "again, or delete its custom properties trackKeys and constTrackKeys"
        ) from None
    held = (
        [{"trackIndex": x, "time": 0.0, "value": float(tracks[x][row])} for x in sorted(tracks)]
        for row in range(len(seconds))
    )
    return [extras | {"constTrackKeys": keys} for keys in held]


def _tracks_at(keys: Any, seconds: PerFrame) -> dict[int, PerFrame]:
    """The value of each track. The game's add-on may keep a list as a group of properties."""
    tracks = defaultdict(list)
    for key in keys.values() if hasattr(keys, "values") else keys:
        tracks[int(key["trackIndex"])].append((float(key["time"]), float(key["value"])))
    return {x: np.interp(seconds, *np.array(sorted(own)).T) for x, own in tracks.items()}
