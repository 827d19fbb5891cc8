"""Auto Lock Contacts, as a button and as `blender -c gh_ik_lock`."""

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, FloatProperty
from bpy.types import Context

from ... import cli
from ...blender import versions
from ...cleanup.tracks import SETTING_LIMITS, PlantSettings
from ...skeleton import recognise
from ...workflows.cleanup import auto_lock, limb_ends_among
from ..base import Command

COMMAND = "gh_ik_lock"
_command_handles: list[Any] = []


def _setting(name: str, label: str, description: str, **options: Any) -> Any:
    low, high = SETTING_LIMITS[name]
    default = getattr(PlantSettings, name)
    return FloatProperty(
        name=label, description=description, default=default, min=low, max=high, **options
    )


class GHIKLOCK_OT_auto_lock(Command):
    """Find when the feet, or the selected hands and feet, are planted, and stop them sliding"""

    bl_idname = "gh_ik_lock.auto_lock"
    bl_label = "Auto Lock Contacts"

    if TYPE_CHECKING:
        bake: bool
    else:
        bake: BoolProperty(
            name="Bake",
            description="Write keys instead of making live locks. Best for long takes",
        )
        sensitivity: _setting(
            "sensitivity",
            "Sensitivity",
            "Raise it if steps are missed; lower it if a moving foot is held",
            soft_max=3.0,
        )
        shortest_contact: _setting(
            "shortest_contact",
            "Shortest Contact",
            "A foot must rest for this long to count as planted",
            subtype="TIME_ABSOLUTE",
            soft_max=0.5,
        )
        fade: _setting(
            "fade",
            "Fade",
            "How long the correction takes to build up before a contact and to die away after it",
            subtype="TIME_ABSOLUTE",
            soft_max=0.6,
        )
        max_shift: _setting(
            "max_shift",
            "Foot Shift",
            "The furthest that a foot is moved, as a share of the leg's length",
        )
        max_heel_lift: _setting(
            "max_heel_lift",
            "Heel Lift",
            "How far the heel may rise so that the leg can reach",
            subtype="ANGLE",
        )
        max_hip_drop: _setting(
            "max_hip_drop",
            "Hip Drop",
            "How far the hips may sink once the heel is up, as a share of the leg's length",
            precision=3,
        )

    def draw(self, context: Context) -> None:
        layout: Any = self.layout
        layout.use_property_split = True
        layout.prop(self, "sensitivity")
        layout.prop(self, "bake")
        for heading, settings in (
            ("Timing", ("shortest_contact", "fade")),
            ("Limits", ("max_shift", "max_heel_lift", "max_hip_drop")),
        ):
            column = layout.column(align=True)
            column.label(text=heading)
            for name in settings:
                column.prop(self, name)

    def run(self, context: Context) -> None:
        rig: Any = context.active_object
        # Outside Pose Mode nobody can see which bones are selected.
        shown = filter(versions.is_visible, rig.pose.bones) if context.mode == "POSE" else ()
        selected = [bone.name for bone in shown if versions.is_selected(bone)]
        settings = {name: getattr(self, name) for name in SETTING_LIMITS}
        bones = limb_ends_among(rig, recognise(rig), selected)
        report = auto_lock(rig, bones, bake=self.bake, **settings)
        self.tell(report.summary, report.warnings)


CLASSES = (GHIKLOCK_OT_auto_lock,)


def _run_command(argv: list[str]) -> int:
    return cli.main(argv, f"blender -c {COMMAND}")


def register() -> None:
    _command_handles.append(bpy.utils.register_cli_command(COMMAND, _run_command))


def unregister() -> None:
    while _command_handles:
        bpy.utils.unregister_cli_command(_command_handles.pop())
