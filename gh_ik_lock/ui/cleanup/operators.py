"""Auto Lock Contacts, as a button and as `blender -c gh_ik_lock`."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context

from ... import cli
from ...blender import versions
from ...skeleton import recognise
from ...workflows.cleanup import auto_lock, limb_ends_among
from ..base import Command
from . import settings
from .presets import PRESETS

_command_handles: list[Any] = []


class GHIKLOCK_OT_auto_lock(Command):
    """Find when the feet, or the selected hands and feet, are planted, and stop them sliding"""

    bl_idname = "gh_ik_lock.auto_lock"
    bl_label = "Auto Lock Contacts"

    __annotations__ = {
        "bake": BoolProperty(
            name="Bake", description="Write keys instead of making live locks. Best for long takes"
        ),
        **settings.PROPERTIES,
        "preset": StringProperty(options={"HIDDEN", "SKIP_SAVE"}),
    }

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return PRESETS[properties.preset].purpose if properties.preset in PRESETS else ""

    def draw(self, context: Context) -> None:
        settings.draw(self, context, "bake")

    def run(self: Any, context: Context) -> None:
        rig: Any = context.active_object
        # Outside Pose Mode nobody can see which bones are selected.
        shown = filter(versions.is_visible, rig.pose.bones) if context.mode == "POSE" else ()
        selected = [bone.name for bone in shown if versions.is_selected(bone)]
        bones = limb_ends_among(rig, recognise(rig), selected)
        report = auto_lock(rig, bones, bake=self.bake, **settings.arguments(self))
        is_unchosen = self.floor == "OBJECT" and not self.floor_object
        hint = ["No terrain is chosen yet, so the clip's own floor was used"] * is_unchosen
        self.tell(report.summary, [*report.warnings, *hint])


CLASSES = (GHIKLOCK_OT_auto_lock,)


def _run_command(argv: list[str]) -> int:
    return cli.main(argv, f"blender -c {cli.COMMAND}")


def register() -> None:
    _command_handles.append(bpy.utils.register_cli_command(cli.COMMAND, _run_command))


def unregister() -> None:
    while _command_handles:
        bpy.utils.unregister_cli_command(_command_handles.pop())
