"""Blender's properties, made from settings that describe themselves."""

from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..options import Option

BY_TYPE: dict[type, Callable[..., object]] = {
    bool: BoolProperty,
    int: IntProperty,
    float: FloatProperty,
    str: StringProperty,
}


def declared(options: Mapping[str, Option], /, *only: str, **extra: object) -> dict[str, object]:
    """For a class's `__annotations__`: all the options, or only these."""
    return {name: _property(options[name], extra) for name in only or options}


def _property(option: Option, extra: Mapping[str, object]) -> object:
    kind: Callable[..., object] = EnumProperty if option.choices else BY_TYPE[type(option.default)]
    limits = {end: x for end, x in zip(("min", "max"), option.limits, strict=True) if isfinite(x)}
    more = {"items": option.choices} if option.choices else limits
    own = {"name": option.label, "description": option.about, "default": option.default}
    return kind(**{**own, **more, **option.looks, **extra})


def values_of(owner: object, names: Iterable[str]) -> dict[str, Any]:
    """As keyword arguments."""
    return {name: getattr(owner, name) for name in names}
