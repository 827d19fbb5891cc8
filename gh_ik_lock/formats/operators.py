"""Driving Blender's file operators without a window."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import addon_utils
import bpy
from bpy.types import Object, Scene

from ..blender import scenes, versions
from ..blender.journal import Journal
from ..errors import IKLockError

LONGEST_CAUSE = 160


def start_empty(add_on: str) -> None:
    """An empty file, and the importer at hand. The user's preferences stay loaded."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    versions.forget_freed_scene()
    require_add_on(add_on)


def require_add_on(name: str) -> None:
    if not addon_utils.check(name)[1]:
        addon_utils.enable(name, default_set=True)
    if not addon_utils.check(name)[1]:
        raise IKLockError(f"Blender's add-on {name} is missing. Install a complete Blender")


def run(operator: Any, failure: str, **options: object) -> None:
    """Call an operator with those of the options that this Blender has."""
    known = operator.get_rna_type().properties.keys()
    try:
        result = operator(**{name: value for name, value in options.items() if name in known})
    except RuntimeError as error:
        raise IKLockError(_explained(failure, str(error), options.get("filepath"))) from error
    finally:
        versions.forget_freed_scene()
    if result != {"FINISHED"}:
        raise IKLockError(failure)


def _explained(failure: str, message: str, path: object) -> str:
    """Of an add-on's crash, only what the system said means anything to a user."""
    if "Traceback (most recent call last)" in message:
        if "MemoryError" in message:
            return "There is not enough memory for it. Close other programs, or split the file"
        said = re.findall(r"\[(?:Errno|WinError) \d+\] ([^:\n]+)", message)
        advice = "Check the folder, its permissions and the free space"
        return f"{failure.rpartition('. ')[0]} ({said[-1]}). {advice}" if said else failure
    cause = message.strip().rpartition("\n")[2].removeprefix("Error: ")
    if cause.startswith("Couldn't open file"):  # It goes on with a Python error's text.
        return failure
    # Blender repeats the path, which would crowd out the cause that follows it.
    cause = cause.rpartition(f"{path}': ")[2].strip()[:LONGEST_CAUSE]
    return f"{failure} ({cause})"


def write_fbx(path: Path, failure: str, **options: object) -> None:
    require_add_on("io_scene_fbx")
    run(bpy.ops.export_scene.fbx, failure, filepath=str(path), **options)


def leave_edit_mode(owner: Object) -> None:
    if owner.mode == "EDIT":
        bpy.ops.object.mode_set(mode="OBJECT")


def keep_mode_and_frame(scene: Scene, journal: Journal) -> None:
    if (active := scenes.current_layer().objects.active) and active.mode != "OBJECT":
        journal.on_failure(partial(bpy.ops.object.mode_set, mode=active.mode))
    journal.on_failure(partial(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe))


def reveal(owner: Object) -> None:
    """Exporters see a hidden rig standing still."""
    collection = scenes.current_scene().collection
    if owner.name not in collection.objects:
        collection.objects.link(owner)
    owner.hide_viewport = False
    owner.hide_set(False)


def select_only(owner: Object) -> None:
    layer = scenes.current_layer()
    layer.update()
    if layer.objects.active and layer.objects.active.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for each in layer.objects:
        each.select_set(each == owner)
    layer.objects.active = owner
