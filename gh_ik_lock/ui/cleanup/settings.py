"""The settings of a clean-up, as the properties of an operator."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

from ...blender.terrain import object_named
from ...cleanup.settings import SETTING_LIMITS, PlantSettings

SWITCHES = ("path", "stop_swivel", "hands_and_knees")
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


def _setting(name: str, label: str, description: str, **options: Any) -> Any:
    low, high = SETTING_LIMITS[name]
    default = getattr(PlantSettings, name)
    return FloatProperty(
        name=label, description=description, default=default, min=low, max=high, **options
    )


PROPERTIES = {
    "sensitivity": _setting(
        "sensitivity",
        "Sensitivity",
        "Raise it if steps are missed; lower it if a moving foot is held",
        soft_max=3.0,
    ),
    "shortest_contact": _setting(
        "shortest_contact",
        "Shortest Contact",
        "A foot must rest for this long to count as planted",
        subtype="TIME_ABSOLUTE",
        soft_max=0.5,
    ),
    "fade": _setting(
        "fade",
        "Fade",
        "How long the correction takes to build up before a contact and to die away after it",
        subtype="TIME_ABSOLUTE",
        soft_max=0.6,
    ),
    "max_shift": _setting(
        "max_shift",
        "Foot Shift",
        "The furthest that a foot is moved, as a share of the leg's length",
    ),
    "max_heel_lift": _setting(
        "max_heel_lift",
        "Heel Lift",
        "How far the heel may rise so that the leg can reach",
        subtype="ANGLE",
    ),
    "max_hip_drop": _setting(
        "max_hip_drop",
        "Hip Drop",
        "How far the hips may sink once the heel is up, as a share of the leg's length",
        precision=3,
    ),
    "smooth": _setting(
        "smooth",
        "Smooth",
        "Take out jitter of the hips and feet that is quicker than this. Contacts stay crisp",
        subtype="TIME_ABSOLUTE",
        soft_max=0.3,
    ),
    "path": EnumProperty(name="Path", description="The body's way and height", items=PATHS),
    "floor": EnumProperty(name="Floor", description="What the feet stand on", items=FLOORS),
    "floor_height": FloatProperty(
        name="Height", description="The floor's height in the world", subtype="DISTANCE"
    ),
    "floor_object": StringProperty(name="Terrain", description="The mesh to walk over"),
    "stop_swivel": BoolProperty(
        name="Stop Swivel",
        description="Keep a planted foot's heading, unless it turns by 30° or more",
    ),
    "hands_and_knees": BoolProperty(
        name="Hands and Knees", description="Also hold hands and knees that are on the floor"
    ),
}


def draw(operator: Any, context: Any, *more: str) -> None:
    layout = operator.layout
    layout.use_property_split = True
    layout.row().prop(operator, "path", expand=True)
    layout.prop(operator, "floor")
    if operator.floor == "HEIGHT":
        layout.prop(operator, "floor_height")
    elif operator.floor == "OBJECT":
        layout.prop_search(operator, "floor_object", context.scene, "objects")
    for name in ("sensitivity", "smooth", "stop_swivel", "hands_and_knees", *more):
        layout.prop(operator, name)
    for heading, settings in (
        ("Timing", ("shortest_contact", "fade")),
        ("Limits", ("max_shift", "max_heel_lift", "max_hip_drop")),
    ):
        column = layout.column(align=True)
        column.label(text=heading)
        for name in settings:
            column.prop(operator, name)


def arguments(operator: Any) -> dict[str, Any]:
    """For `auto_lock`."""
    floor = operator.floor_height if operator.floor == "HEIGHT" else operator.floor
    if operator.floor == "OBJECT":
        floor = object_named(operator.floor_object) if operator.floor_object else "AUTO"
    return {name: getattr(operator, name) for name in (*SETTING_LIMITS, *SWITCHES)} | {
        "floor": floor
    }
