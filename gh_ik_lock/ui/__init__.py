"""Operators, panels and everything else that Blender's window shows."""

from types import ModuleType

import bpy

from . import handlers, keymap, menus, panel, preferences
from .anchors import operators as anchors
from .anchors import panel as anchors_panel
from .cleanup import operators as cleanup
from .clips import operators as clips
from .clips import table
from .export import gltf
from .export import operators as export
from .grabs import gizmo
from .grabs import operators as grabs
from .locks import (
    baking,
    choice,
    finishing,
    hold,
    lock_list,
    making,
    options_panel,
    props,
    retiming,
    row_fields,
    row_operators,
    settings,
)
from .overlay import bar_gizmo, drawing
from .posing import operators as posing
from .skeleton import operators as skeleton

# Each has CLASSES, and may have register() and unregister() for anything else it adds.
# Sub-panels appear in this order.
MODULES = (
    *(settings, preferences, making, finishing, hold, baking, cleanup, clips, row_operators),
    *(row_fields, choice, retiming, grabs, gizmo, bar_gizmo, panel, lock_list, options_panel),
    *(props, anchors, anchors_panel, table, posing, skeleton, export, gltf),
    *(menus, keymap, drawing, handlers),
)

_registered: list[ModuleType] = []


def register() -> None:
    for module in MODULES[len(_registered) :]:
        for cls in module.CLASSES:
            bpy.utils.register_class(cls)
        if hasattr(module, "register"):
            module.register()
        _registered.append(module)
    preferences.apply_tab_name()


def unregister() -> None:
    while _registered:
        module = _registered.pop()
        if hasattr(module, "unregister"):
            module.unregister()
        for cls in reversed(module.CLASSES):
            bpy.utils.unregister_class(cls)
