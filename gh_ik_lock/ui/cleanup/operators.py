"""Auto Lock Contacts, as a button and as `blender -c gh_ik_lock`."""

from typing import Annotated

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, OperatorProperties

from ... import cli
from ...blender import versions
from ...blender.bones import pose_bones
from ...skeleton import recognise
from ...workflows.cleanup import auto_lock, limb_ends_among
from ..base import active_object
from .presets import PRESETS
from .settings import CleanUp

_command_handles: list[object] = []


class GHIKLOCK_OT_auto_lock(CleanUp):
    """Find when the feet, or the selected hands and feet, are planted, and stop them sliding"""

    bl_idname = "gh_ik_lock.auto_lock"
    bl_label = "Auto Lock Contacts"

    bake: Annotated[
        bool,
        BoolProperty(
            name="Bake", description="Write keys instead of making live locks. Best for long takes"
        ),
    ]
    preset: Annotated[str, StringProperty(options={"HIDDEN", "SKIP_SAVE"})]

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        return PRESETS[properties.preset].about if properties.preset in PRESETS else ""

    def draw(self, context: Context) -> None:
        self.draw_settings(context, "bake")

    def run(self, context: Context) -> None:
        rig = active_object(context)
        # Outside Pose Mode nobody can see which bones are selected.
        shown = filter(versions.is_visible, pose_bones(rig)) if context.mode == "POSE" else ()
        selected = [bone.name for bone in shown if versions.is_selected(bone)]
        bones = limb_ends_among(rig, recognise(rig), selected)
        report = auto_lock(rig, bones, bake=self.bake, **self.settings())
        is_unchosen = self.floor == "OBJECT" and not self.floor_object
        hint = ["No terrain is chosen yet, so the clip's own floor was used"] * is_unchosen
        self.tell(report.summary, [*report.warnings, *hint])


def _run_command(argv: list[str]) -> int:
    return cli.main(argv, f"blender -c {cli.COMMAND}")


def register() -> None:
    _command_handles.append(bpy.utils.register_cli_command(cli.COMMAND, _run_command))


def unregister() -> None:
    while _command_handles:
        bpy.utils.unregister_cli_command(_command_handles.pop())
