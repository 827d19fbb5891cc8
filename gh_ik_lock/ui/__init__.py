"""Operators, panels and everything else that Blender's window shows."""

from types import ModuleType

import bpy

from . import (
    anchors,
    auto_lock,
    export,
    handlers,
    keymap,
    lock_list,
    lock_rows,
    locks,
    menus,
    overlay,
    panel,
    posing,
    preferences,
    row_operators,
    settings,
    skeleton,
)

# Each has CLASSES, and may have register() and unregister() for anything else it adds.
# Sub-panels appear in this order.
MODULES = (
    *(settings, preferences, locks, auto_lock, row_operators, lock_rows),
    *(panel, lock_list, anchors, posing, skeleton, export),
    *(menus, keymap, overlay, handlers),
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
