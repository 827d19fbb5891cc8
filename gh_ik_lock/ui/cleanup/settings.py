"""The settings of a clean-up, as the properties of an operator."""

from typing import Annotated, Any

from bpy.props import EnumProperty, FloatProperty, StringProperty
from bpy.types import Context

from ...blender.terrain import object_named
from ...cleanup.settings import PlantSettings
from .. import pickers
from ..base import Command
from ..properties import declared, values_of

OPTIONS = PlantSettings.options()
FLOORS = (
    ("AUTO", "From the Clip", "The lowest level that the feet stand on"),
    ("HEIGHT", "At a Height", "A level floor at a height in the world"),
    ("OBJECT", "Terrain", "Take a clip that was made on the flat over a mesh"),
    ("NONE", "None", "Hold each contact at its own height"),
)


class CleanUp(Command):
    """An operator with the settings of Auto Lock Contacts. The floor takes three properties."""

    __annotations__ = declared(OPTIONS)
    floor: Annotated[
        str, EnumProperty(name="Floor", description=OPTIONS["floor"].about, items=FLOORS)
    ]
    floor_height: Annotated[
        float,
        FloatProperty(
            name="Height", description="The floor's height in the world", subtype="DISTANCE"
        ),
    ]
    floor_object: Annotated[
        str,
        StringProperty(
            name="Terrain", description="The mesh to walk over", search=pickers.terrains
        ),
    ]

    def draw_settings(self, context: Context, *more: str) -> None:
        layout = self.layout
        layout.use_property_split = True
        layout.row().prop(self, "path", expand=True)
        layout.prop(self, "floor")
        if self.floor == "HEIGHT":
            layout.prop(self, "floor_height")
        elif self.floor == "OBJECT":
            layout.prop(self, "floor_object", icon="MESH_DATA")
        for name in ("ground", "sensitivity", "smooth", "stop_swivel", "hands_and_knees", *more):
            layout.prop(self, name)
        for heading, settings in (
            ("Timing", ("shortest_contact", "fade")),
            ("Limits", ("max_shift", "max_heel_lift", "max_hip_drop")),
        ):
            column = layout.column(align=True)
            column.label(text=heading)
            for name in settings:
                column.prop(self, name)

    def settings(self) -> dict[str, Any]:
        """For `auto_lock`."""
        floor: object = self.floor_height if self.floor == "HEIGHT" else self.floor
        if self.floor == "OBJECT":
            floor = object_named(self.floor_object) if self.floor_object else "AUTO"
        return values_of(self, OPTIONS) | {"floor": floor}
