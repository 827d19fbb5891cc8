"""Auto Lock Contacts, as a button and as `blender -c gh_ik_lock`."""

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Context

from ... import cli
from ...blender import versions
from ...blender.terrain import object_named
from ...cleanup.settings import SETTING_LIMITS, PlantSettings
from ...skeleton import recognise
from ...workflows.cleanup import auto_lock, limb_ends_among
from ..base import Command
from .presets import PRESETS

SWITCHES = ("bake", "path", "stop_swivel", "hands_and_knees")
PATHS = (
    ("KEEP", "Keep", "Keep the body's way over the ground, and bend the legs to the footprints"),
    ("FEET", "From Feet", "Rebuild the body's travel and height so that planted feet stand still"),
)
FLOORS = (
    ("AUTO", "From the Clip", "The lowest level that the feet stand on"),
    ("HEIGHT", "At a Height", "A level floor at a height in the world"),
    ("OBJECT", "Terrain", "Take a clip that was made on the flat over a mesh"),
    ("NONE", "None", "Hold each contact at its own height"),
)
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
        path: str
        floor: str
        floor_height: float
        floor_object: str
        stop_swivel: bool
        hands_and_knees: bool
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
        smooth: _setting(
            "smooth",
            "Smooth",
            "Take out jitter of the hips and feet that is quicker than this. Contacts stay crisp",
            subtype="TIME_ABSOLUTE",
            soft_max=0.3,
        )
        path: EnumProperty(name="Path", description="The body's way and height", items=PATHS)
        floor: EnumProperty(name="Floor", description="What the feet stand on", items=FLOORS)
        floor_height: FloatProperty(
            name="Height", description="The floor's height in the world", subtype="DISTANCE"
        )
        floor_object: StringProperty(name="Terrain", description="The mesh to walk over")
        stop_swivel: BoolProperty(
            name="Stop Swivel",
            description="Keep a planted foot's heading, unless it turns by 30° or more",
        )
        hands_and_knees: BoolProperty(
            name="Hands and Knees", description="Also hold hands and knees that are on the floor"
        )
        preset: StringProperty(options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return PRESETS[properties.preset].purpose if properties.preset in PRESETS else ""

    def draw(self, context: Context) -> None:
        layout: Any = self.layout
        layout.use_property_split = True
        layout.row().prop(self, "path", expand=True)
        layout.prop(self, "floor")
        if self.floor == "HEIGHT":
            layout.prop(self, "floor_height")
        elif self.floor == "OBJECT":
            layout.prop_search(self, "floor_object", context.scene, "objects")
        for name in ("sensitivity", "smooth", "stop_swivel", "hands_and_knees", "bake"):
            layout.prop(self, name)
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
        switches = {name: getattr(self, name) for name in SWITCHES}
        report = auto_lock(rig, bones, floor=self._floor(), **switches, **settings)
        is_unchosen = self.floor == "OBJECT" and not self.floor_object
        hint = ["No terrain is chosen yet, so the clip's own floor was used"] * is_unchosen
        self.tell(report.summary, [*report.warnings, *hint])

    def _floor(self) -> Any:
        if self.floor == "OBJECT":
            return object_named(self.floor_object) if self.floor_object else "AUTO"
        return self.floor_height if self.floor == "HEIGHT" else self.floor


CLASSES = (GHIKLOCK_OT_auto_lock,)


def _run_command(argv: list[str]) -> int:
    return cli.main(argv, f"blender -c {cli.COMMAND}")


def register() -> None:
    _command_handles.append(bpy.utils.register_cli_command(cli.COMMAND, _run_command))


def unregister() -> None:
    while _command_handles:
        bpy.utils.unregister_cli_command(_command_handles.pop())
