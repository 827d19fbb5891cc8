"""Operators, panels and everything else that Blender's window shows."""

import bpy

from . import auto_lock, posing, skeleton

# Each has CLASSES, and may have register() and unregister() for anything else it adds.
MODULES = (auto_lock, posing, skeleton)


def register() -> None:
    for module in MODULES:
        for cls in module.CLASSES:
            bpy.utils.register_class(cls)
        if hasattr(module, "register"):
            module.register()


def unregister() -> None:
    for module in reversed(MODULES):
        if hasattr(module, "unregister"):
            module.unregister()
        for cls in reversed(module.CLASSES):
            bpy.utils.unregister_class(cls)
