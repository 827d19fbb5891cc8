"""The axes and units that game engines document. None was tried in the engine itself."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Engine:
    label: str
    convention: str
    #: As Blender's exporter names them. A figure that faces -Y in Blender then faces the front.
    up: str
    forward: str
    #: In one of the file's units.
    centimetres: float

    @property
    def options(self) -> dict[str, Any]:
        return {
            "axis_up": self.up,
            "axis_forward": self.forward,
            "apply_scale_options": "FBX_SCALE_ALL",
            "object_types": {"ARMATURE", "MESH", "EMPTY", "OTHER"},
            "mesh_smooth_type": "FACE",
        }


ENGINES = {
    "UNITY": Engine("Unity", "Y up, facing +Z, in metres", "Y", "-Z", 100.0),
    "UNREAL": Engine("Unreal", "Z up, facing -Y, in centimetres", "Z", "Y", 1.0),
    "GODOT": Engine("Godot", "Y up, facing +Z, in metres", "Y", "-Z", 100.0),
}
