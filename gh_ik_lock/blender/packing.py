"""Keys, curves and settings as plain values, which can be stored as text.

As text they are no action, so no exporter and no list of actions shows them.
"""

import base64
import zlib
from typing import Any

import numpy as np
from bpy.types import FCurve, FModifierEnvelope
from numpy.typing import DTypeLike

from ..motion import keys as key_tables
from ..motion.arrays import Keys, Matrices
from .curves import Clip, read_keys, write_keys
from .typed import Struct, present

PLAIN = ("BOOLEAN", "INT", "FLOAT", "STRING", "ENUM")


def pack_keys(keys: Keys) -> str:
    return base64.b64encode(zlib.compress(keys.tobytes())).decode()


def unpack_keys(text: str, kind: DTypeLike = key_tables.KEY) -> Keys:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).copy()


def pack_matrices(matrices: Matrices) -> str:
    return pack_keys(matrices.astype("<f4"))


def unpack_matrices(text: str) -> Matrices:
    return unpack_keys(text, "<f4").reshape(-1, 4, 4).astype(float)


def settings_of(struct: Struct) -> dict[str, Any]:
    """All that can be set on it, but for pointers."""
    own = (p for p in struct.bl_rna.properties if p.type in PLAIN and not p.is_readonly)
    return {p.identifier: np.array(getattr(struct, p.identifier)).tolist() for p in own}


def apply_settings(struct: Struct, settings: dict[str, Any]) -> None:
    """Twice over, as one setting may limit another. Another Blender may lack some."""
    for name, value in [*settings.items()] * 2:
        known = struct.bl_rna.properties.get(name)
        if known and not known.is_readonly and np.array(getattr(struct, name)).tolist() != value:
            setattr(struct, name, value)


def pack_curve(curve: FCurve) -> dict[str, Any]:
    return {
        "settings": settings_of(curve),
        "group": curve.group.name if curve.group else "",
        "keys": pack_keys(read_keys(curve)),
        "modifiers": pack_modifiers(curve),
    }


def pack_modifiers(curve: FCurve) -> list[Any]:
    return [
        [x.type, settings_of(x), list(map(settings_of, getattr(x, "control_points", ())))]
        for x in curve.modifiers
    ]


def unpack_curve(packed: dict[str, Any], clip: Clip, path: str | None = None) -> None:
    settings = packed["settings"] | ({"data_path": path} if path else {})
    curve = clip.add(settings["data_path"], settings["array_index"], packed["group"])
    apply_settings(curve, settings)
    unpack_modifiers(packed["modifiers"], curve)
    write_keys(curve, unpack_keys(packed["keys"]), settle_handles=False)


def unpack_modifiers(packed: list[Any], curve: FCurve) -> None:
    """In place of those that it has."""
    while curve.modifiers:
        curve.modifiers.remove(curve.modifiers[-1])
    for kind, own, points in packed:
        modifier = present(curve.modifiers.new(kind))
        apply_settings(modifier, own)
        if isinstance(modifier, FModifierEnvelope):
            for point in points:
                apply_settings(modifier.control_points.add(point["frame"]), point)
