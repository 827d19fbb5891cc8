"""The options of a new lock, which the operator, the panel and the preferences all show."""

from dataclasses import dataclass
from functools import partial
from math import inf
from typing import cast

import bpy
from bpy.props import PointerProperty
from bpy.types import Context, Operator, PropertyGroup, UILayout

from ...blender.typed import named, present
from ...locks.arguments import SHAPES
from ...locks.request import LockRequest
from ...options import Settings, option
from ...workflows.locks.keying import AUTO, EVERY_FRAME, FEW, POSES, TOLERANCE
from .. import pickers
from ..properties import declared

MODES = (
    (
        "AUTO",
        "Auto: by the Kind of Bone",
        "Solve the limb for the end of an FK limb; pin any other bone directly",
    ),
    ("DIRECT", "Direct: Pin the Bone Alone", "Even if that pulls it off its parent"),
    ("LIMB", "Limb: Bend the Limb to Hold It", "Turn the two bones above it to hold it"),
)
PIVOTS = (
    ("NONE", "No Pivot", "Hold the bone itself"),
    ("HEEL", "Heel", "Hold the heel, or the wrist, while the foot or hand turns about it"),
    ("BALL", "Ball", "Hold the ball of the foot, or the knuckles"),
    ("TIP", "Tip", "Hold the tip of the toes, or of the middle finger"),
    ("CURSOR", "3D Cursor", "Hold the point of the bone that is at the 3D cursor now"),
)
LOOKS = tuple((shape, shape.replace("_", " ").title(), "") for shape in SHAPES)
share = partial(option, limits=(0, 1), subtype="FACTOR")
#: The options that have a default in the preferences.
DEFAULTS = ("length", "blend_in", "blend_out", "hold_now", "shape", "size")


@dataclass(frozen=True)
class LockOptions(Settings):
    length: int = option(
        LockRequest.length, "Length in Frames", "Frames that the lock lasts", (1, inf)
    )
    blend_in: float = option(LockRequest.blend_in, "Blend In", "Frames to take hold", (0, inf))
    blend_out: float = option(LockRequest.blend_out, "Blend Out", "Frames to let go", (0, inf))
    hold_now: bool = option(
        False,
        "Blend In Before the Current Frame",
        "Start the blend earlier, so that the bone is fully held on the current frame",
    )
    weight: float = share(1.0, "Weight", "From 0, the animation, to 1, the empty")
    pull: float = share(0.0, "Pull Body", "How far the body follows when the lock is out of reach")
    pivot: str = option("NONE", "Pivot", "The point to hold while the bone turns", choices=PIVOTS)
    mode: str = option("AUTO", "Mode", "How the bone is held", choices=MODES)
    position: bool = option(True, "Hold Position", "Hold the bone's position")
    rotation: bool = option(True, "Hold Rotation", "Hold the bone's rotation")
    attach_object: str = option(
        "", "Attach To", "An object for the next lock to ride on", search=pickers.targets
    )
    attach_bone: str = option("", "Bone", "A bone of that armature to ride on")
    shape: str = option(LockRequest.shape, "Shape", "How the lock's empty is drawn", choices=LOOKS)
    size: float = option(
        0.0,
        "Size",
        "The size of the lock's empty. At 0 it is in proportion to the bone",
        (0, inf),
        subtype="DISTANCE",
    )


OPTIONS = tuple(LockOptions.options())
HOLD_OPTIONS = tuple(name for name in OPTIONS if name not in ("length", "hold_now"))


KEYS = (
    (EVERY_FRAME, "Every Frame", "A key on each frame: exact, and right for motion capture"),
    (FEW, "Few Keys", "Bezier keys on frames that the limb shares, within a tolerance"),
    (AUTO, "Match the Animation", "Few keys on hand-keyed animation, and every frame on capture"),
    (
        POSES,
        "Bake to My Poses",
        "Keys only on the frames that you keyed, and at the ends of holds and blends. "
        "Between them the bone may drift: the bake says how far",
    ),
)
GRIP = ("Close the Fingers", "On picking up, they close until they touch the prop")
STAY = (
    "Stay Where Put Down",
    "Pin the prop in the world once it is put down, whatever its parent and its own keys do",
)


@dataclass(frozen=True)
class BakeOptions(Settings):
    """A script that passes nothing gets an exact bake that stores nothing."""

    keys: str = option(EVERY_FRAME, "Keys", choices=KEYS)
    tolerance: float = option(
        TOLERANCE * 1000,
        "Tolerance (mm)",
        "With few keys, how far any joint may be from the live pose",
        (0, inf),
        soft_min=0.1,
        soft_max=10,
    )
    reversible: bool = option(
        False, "Reversible, with Unbake", "Store the old keys and the locks, for Unbake"
    )


BAKE_OPTIONS = tuple(BakeOptions.options())


@dataclass(frozen=True)
class PanelOptions(LockOptions, BakeOptions):
    prop: str = option("", "Prop", "The object to pick up", search=pickers.props)
    grip: bool = option(True, *GRIP)
    stay: bool = option(False, *STAY)


def properties(*names: str, **extra: object) -> dict[str, object]:
    """Some of the panel's, for a class's `__annotations__`."""
    return declared(PanelOptions.options(), *names, **extra)


class GHIKLOCK_PG_settings(PropertyGroup):
    """Kept on the window manager, so that nothing of it is saved in the user's file."""

    __annotations__ = (
        properties(options=set())
        | properties("keys", default=AUTO, options=set())
        | properties("reversible", default=True, options=set())
    )


def panel_settings(context: Context) -> PanelOptions:
    return cast("PanelOptions", present(context.window_manager).path_resolve("gh_ik_lock"))


def clear_attach_to(context: Context) -> None:
    for name in ("attach_object", "attach_bone"):
        setattr(panel_settings(context), name, "")


def unusual(context: Context) -> list[str]:
    """In words: the options for new locks that are easy to forget behind their button."""
    options, usual = panel_settings(context), LockOptions()
    words = {
        "weight": f"weight {options.weight:.2g}",
        "pull": f"pull {options.pull:.2g}",
        "pivot": f"a pivot at the {options.pivot.lower()}",
        "mode": f"the mode {options.mode.title()}",
        "position": "a free position",
        "rotation": "a free rotation",
        "attach_object": f"attached to {options.attach_object}",
    }
    return [text for name, text in words.items() if getattr(options, name) != getattr(usual, name)]


def take_from_panel(operator: Operator, context: Context, options: tuple[str, ...]) -> None:
    for name in options:
        if not operator.properties.is_property_set(name):
            setattr(operator, name, getattr(panel_settings(context), name))


def draw_length(layout: UILayout, options: object) -> None:
    layout.prop(options, "length")
    layout.prop(options, "hold_now")


def draw_blends(layout: UILayout, options: object) -> None:
    row = layout.row(align=True)
    row.prop(options, "blend_in")
    row.prop(options, "blend_out")


def draw_look(layout: UILayout, options: object) -> None:
    layout.label(text="Its empty is drawn as")
    row = layout.row(align=True)
    row.prop(options, "shape", text="")
    row.prop(options, "size", text="Size" if cast("LockOptions", options).size else "Auto Size")


def draw_holding(layout: UILayout, options: object) -> None:
    column = layout.column(align=True)
    column.prop(options, "weight")
    column.prop(options, "pull")
    layout.prop(options, "pivot")
    row = layout.row(align=True)
    row.prop(options, "position", toggle=True)
    row.prop(options, "rotation", toggle=True)
    layout.prop(options, "mode")
    column = layout.column(align=True)
    column.label(text="Attach To")
    column.prop(options, "attach_object", text="", icon="OBJECT_DATA")
    target = named(bpy.data.objects, cast("LockOptions", options).attach_object)
    if target and target.type == "ARMATURE":
        column.prop_search(options, "attach_bone", target.data, "bones", text="")
    draw_look(layout, options)


MANAGER_PROPERTIES = {"gh_ik_lock": PointerProperty(type=GHIKLOCK_PG_settings)}
