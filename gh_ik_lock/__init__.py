"""GH IK Lock: pin any bone in place, keep the pin editable, and bake it into clean keys.

Importing this package does not import `bpy`, so the command line can answer without Blender.
"""

import importlib
from types import ModuleType
from typing import Any


def register() -> None:
    from . import ui

    ui.register()


def unregister() -> None:
    from . import ui

    ui.unregister()


# The glTF exporter calls these on every enabled add-on.
def glTF2_pre_export_callback(export_settings: dict[str, Any]) -> None:
    from .ui.export import gltf

    gltf.before_export(export_settings)


def glTF2ExportUserExtension() -> object:
    from .ui.export import gltf

    return gltf.Hooks()


def glTF2_post_export_callback(export_settings: dict[str, Any]) -> None:
    from .ui.export import gltf

    gltf.after_export()


def __getattr__(name: str) -> ModuleType:
    if name == "api":
        return importlib.import_module(".api", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
