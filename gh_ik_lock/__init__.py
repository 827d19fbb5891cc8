"""GH IK Lock: pin any bone in place, keep the pin editable, and bake it into clean keys.

Importing this package does not import `bpy`, so the command line can answer without Blender.
"""

import importlib
from types import ModuleType


def register() -> None:
    from . import ui

    ui.register()


def unregister() -> None:
    from . import ui

    ui.unregister()


def __getattr__(name: str) -> ModuleType:
    if name == "api":
        return importlib.import_module(".api", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
