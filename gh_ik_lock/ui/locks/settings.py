"""The options of a new lock, which the operator, the panel and the preferences all show."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, PropertyGroup

from ...locks.arguments import SHAPES
from ...workflows.locks.keying import AUTO, EVERY_FRAME, FEW, TOLERANCE

MODES = (
    ("AUTO", "Auto", "Solve the limb for the end of an FK limb; pin any other bone directly"),
    ("DIRECT", "Direct", "Pin the bone alone"),
    ("LIMB", "Limb", "Turn the two bones above it to hold it"),
)
PIVOTS = (
    ("NONE", "No Pivot", "Hold the bone itself"),
    ("HEEL", "Heel", "Hold the heel, or the wrist, while the foot or hand turns about it"),
    ("BALL", "Ball", "Hold the ball of the foot, or the knuckles"),
    ("TIP", "Tip", "Hold the tip of the toes, or of the middle finger"),
    ("CURSOR", "3D Cursor", "Hold the point of the bone that is at the 3D cursor now"),
)
#: The options that have a default in the preferences.
DEFAULTS = ("length", "blend_in", "blend_out", "hold_now", "shape", "size")

_OPTIONS: dict[str, tuple[Any, str, str, dict[str, Any]]] = {
    "length": (IntProperty, "Length", "Frames that the lock lasts", {"default": 10, "min": 1}),
    "blend_in": (IntProperty, "Blend In", "Frames to take hold", {"default": 3, "min": 0}),
    "blend_out": (IntProperty, "Blend Out", "Frames to let go", {"default": 3, "min": 0}),
    "hold_now": (
        BoolProperty,
        "Hold From This Frame",
        "Start the blend earlier, so that the bone is fully held on the current frame",
        {},
    ),
    "weight": (
        FloatProperty,
        "Weight",
        "From 0, the animation, to 1, the empty",
        {"default": 1.0, "min": 0.0, "max": 1.0, "subtype": "FACTOR"},
    ),
    "pull": (
        FloatProperty,
        "Pull",
        "How far the clavicle, the spine and the hips follow when the lock is out of reach",
        {"min": 0.0, "max": 1.0, "subtype": "FACTOR"},
    ),
    "pivot": (EnumProperty, "Pivot", "The point to hold while the bone turns", {"items": PIVOTS}),
    "mode": (EnumProperty, "Mode", "How the bone is held", {"items": MODES}),
    "position": (BoolProperty, "Position", "Hold the bone's position", {"default": True}),
    "rotation": (BoolProperty, "Rotation", "Hold the bone's rotation", {"default": True}),
    "attach_object": (StringProperty, "Attach To", "An object for the lock to ride on", {}),
    "attach_bone": (StringProperty, "Bone", "A bone of that armature to ride on", {}),
    "shape": (
        EnumProperty,
        "Shape",
        "How the lock's empty is drawn",
        {"items": [(shape, shape.replace("_", " ").title(), "") for shape in SHAPES]},
    ),
    "size": (
        FloatProperty,
        "Size",
        "The size of the lock's empty. At 0 it is in proportion to the bone",
        {"min": 0.0, "subtype": "DISTANCE"},
    ),
}
OPTIONS = tuple(_OPTIONS)
HOLD_OPTIONS = tuple(name for name in OPTIONS if name not in ("length", "hold_now"))


KEYS = (
    (EVERY_FRAME, "Every Frame", "A key on each frame: exact, and right for motion capture"),
    (FEW, "Few Keys", "Bezier keys on frames that the limb shares, within a tolerance"),
    (AUTO, "Auto Keys", "Few keys on sparse animation, and every frame on capture"),
)
STAY = (
    "Stay Where Put Down",
    "Pin the prop in the world once it is put down, whatever its parent and its own keys do",
)
BAKE_OPTIONS = ("keys", "tolerance", "reversible")


def bake_options(*, for_panel: bool) -> dict[str, Any]:
    """A script that passes nothing gets an exact bake that stores nothing."""
    options: Any = set() if for_panel else {"SKIP_SAVE"}
    return {
        "keys": EnumProperty(
            name="Keys", items=KEYS, default=AUTO if for_panel else EVERY_FRAME, options=options
        ),
        "tolerance": FloatProperty(
            name="Tolerance (mm)",
            description="With few keys, how far any joint may be from the live pose",
            default=TOLERANCE * 1000,
            min=0.0,
            soft_min=0.1,
            soft_max=10.0,
            options=options,
        ),
        "reversible": BoolProperty(
            name="Reversible",
            description="Store the old keys and the locks, for Unbake",
            default=for_panel,
            options=options,
        ),
    }


def stay_option(**extra: Any) -> Any:
    return BoolProperty(name=STAY[0], description=STAY[1], **extra)


def lock_options(names: tuple[str, ...] = OPTIONS, **extra: Any) -> dict[str, Any]:
    """Property declarations, for a class's `__annotations__`."""
    return {
        name: kind(name=label, description=tooltip, **limits, **extra)
        for name, (kind, label, tooltip, limits) in _OPTIONS.items()
        if name in names
    }


class GHIKLOCK_PG_settings(PropertyGroup):
    """Kept on the window manager, so that nothing of it is saved in the user's file."""

    __annotations__ = lock_options(options=set()) | bake_options(for_panel=True)
    __annotations__["prop"] = StringProperty(name="Prop", description="The object to pick up")
    __annotations__["stay"] = stay_option(options=set())


def panel_settings(context: Context) -> Any:
    manager: Any = context.window_manager
    return manager.gh_ik_lock


def take_from_panel(operator: Any, context: Any, options: tuple[str, ...]) -> None:
    for name in options:
        if not operator.properties.is_property_set(name):
            setattr(operator, name, getattr(panel_settings(context), name))


def draw_length(layout: Any, options: Any) -> None:
    layout.prop(options, "length")
    layout.prop(options, "hold_now")


def draw_blends(layout: Any, options: Any) -> None:
    row = layout.row(align=True)
    row.prop(options, "blend_in", text="Blend In")
    row.prop(options, "blend_out", text="Out")


def draw_look(layout: Any, options: Any) -> None:
    row = layout.row(align=True)
    row.prop(options, "shape", text="")
    row.prop(options, "size", text="Size" if options.size else "Auto Size")


def draw_holding(layout: Any, options: Any) -> None:
    column = layout.column(align=True)
    column.prop(options, "weight")
    column.prop(options, "pull")
    layout.prop(options, "pivot")
    row = layout.row(align=True)
    row.prop(options, "position", toggle=True)
    row.prop(options, "rotation", toggle=True)
    layout.row().prop(options, "mode", expand=True)
    column = layout.column(align=True)
    column.label(text="Attach To")
    column.prop_search(options, "attach_object", bpy.data, "objects", text="")
    target = bpy.data.objects.get(options.attach_object)
    if target and target.type == "ARMATURE":
        column.prop_search(options, "attach_bone", target.data, "bones", text="")
    draw_look(layout, options)


CLASSES = (GHIKLOCK_PG_settings,)
_manager_type: Any = bpy.types.WindowManager


def register() -> None:
    _manager_type.gh_ik_lock = PointerProperty(type=GHIKLOCK_PG_settings)


def unregister() -> None:
    del _manager_type.gh_ik_lock
