"""Blender runs every driver on every frame, though most of a control rig's only read a setting."""

from collections.abc import Container

from bpy.types import FCurve, Object

from . import nla
from .curves import Clip
from .dependencies import drivers_of
from .paths import custom_property_path, split_bone
from .typed import driver_of


def rest_still_drivers(copy: Object, evaluated: Object) -> None:
    """Mute them on a throw-away rig's evaluated twin, which keeps the values that they gave it."""
    data = evaluated.animation_data
    if data is None or data.use_tweak_mode or evaluated == copy:
        return
    clips = [Clip.played_by(copy.animation_data), *(x.clip for x in nla.placed_strips(copy))]
    keyed = {curve.data_path for clip in clips if clip for curve in clip.curves}
    drivers = drivers_of(copy)
    changing = keyed | {curve.data_path for curve in drivers}
    muted = [x.mute or (x.data_path not in keyed and _is_still(x, changing)) for x in drivers]
    # Unlike an assignment, this does not make Blender evaluate the rig afresh.
    data.drivers.foreach_set("mute", muted)


def _is_still(curve: FCurve, changing: Container[str]) -> bool:
    driver = driver_of(curve)
    is_plain = driver.is_simple_expression and "frame" not in driver.expression
    return (driver.type != "SCRIPTED" or is_plain) and all(
        variable.type == "SINGLE_PROP"
        and target.id == curve.id_data
        and _is_setting(target.data_path)
        and target.data_path not in changing
        for variable in driver.variables
        for target in variable.targets
    )


def _is_setting(path: str) -> bool:
    """A bone's custom property, spelled as its keys would spell it."""
    bone, rest = split_bone(path)
    return bool(bone) and path == custom_property_path(bone, rest[2:-2])
