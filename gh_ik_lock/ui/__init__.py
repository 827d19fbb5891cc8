"""Operators, panels and everything else that Blender's window shows."""

from types import ModuleType

import bpy

from . import handlers, keymap, menus, panel, preferences
from .anchors import operators as anchors
from .anchors import panel as anchors_panel
from .cleanup import operators as cleanup
from .cleanup import panel as cleanup_panel
from .clips import comparing, table
from .clips import operators as clips
from .export import gltf
from .export import operators as export
from .grabs import elbow, gizmo
from .grabs import operators as grabs
from .locks import (
    baking,
    changing,
    choice,
    details,
    finishing,
    hold,
    lock_list,
    making,
    options_panel,
    props,
    resting,
    retiming,
    row_fields,
    row_operators,
    settings,
    shot,
)
from .overlay import bar_gizmo, drawing
from .posing import handles, reach
from .posing import operators as posing
from .posing import panel as posing_panel
from .retarget import operators as retarget
from .retarget import panel as retarget_panel
from .skeleton import operators as skeleton

# Each may have classes whose names start with GHIKLOCK_, MANAGER_PROPERTIES for the window manager,
# and register() and unregister() for anything else it adds.
# Panels appear in this order.
MODULES = (
    *(settings, preferences, making, finishing, hold, baking, cleanup, clips, row_operators),
    *(row_fields, choice, retiming, changing, shot, grabs, gizmo, elbow, bar_gizmo),
    *(panel, lock_list, details, options_panel, props, resting, anchors, anchors_panel),
    *(cleanup_panel, table, comparing, retarget, retarget_panel),
    *(posing, reach, handles, posing_panel, export, gltf, skeleton),
    *(menus, keymap, drawing, handlers),
)

_registered: list[ModuleType] = []


def classes_of(module: ModuleType) -> list[type]:
    own = (each for name, each in vars(module).items() if name.startswith("GHIKLOCK_"))
    return [each for each in own if each.__module__ == module.__name__]


def register() -> None:
    for module in MODULES[len(_registered) :]:
        for cls in classes_of(module):
            bpy.utils.register_class(cls)
        for name, declared in getattr(module, "MANAGER_PROPERTIES", {}).items():
            setattr(bpy.types.WindowManager, name, declared)
        if hasattr(module, "register"):
            module.register()
        _registered.append(module)
    preferences.apply_tab_name()


def unregister() -> None:
    while _registered:
        module = _registered.pop()
        if hasattr(module, "unregister"):
            module.unregister()
        for name in getattr(module, "MANAGER_PROPERTIES", ()):
            delattr(bpy.types.WindowManager, name)
        for cls in reversed(classes_of(module)):
            bpy.utils.unregister_class(cls)
