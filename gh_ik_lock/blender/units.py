"""Distances as the user reads them."""

import numpy as np
from bpy.types import Object

from . import scenes
from .bones import rest_bones

#: In metres. A figure outside this range has come in units of its own, as motion capture does.
LIFE_SIZE = (0.05, 12.0)
PER_METRE = {"cm": 100.0, "mm": 1000.0, "in": 1 / 0.0254}


def in_words(distance: float, owner: Object, *, unit: str = "cm", decimals: int = 2) -> str:
    """A distance in the world, on this rig or object. `unit` is the one for a metric scene."""
    settings = scenes.scene_of(owner).unit_settings
    figure = scenes.figure_size(owner) if owner.pose and rest_bones(owner) else 0.0
    if figure and not LIFE_SIZE[0] <= figure * settings.scale_length <= LIFE_SIZE[1]:
        return (
            f"{_rounded(distance, 3)} units ({_rounded(100 * distance / figure, 2)}% of the figure)"
        )
    if settings.system == "NONE":
        return f"{_rounded(distance, 3)} units"
    if settings.system == "IMPERIAL":
        unit, decimals = "in", decimals + (unit == "mm")
    return f"{distance * settings.scale_length * PER_METRE[unit]:.{decimals}f} {unit}"


def _rounded(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")
