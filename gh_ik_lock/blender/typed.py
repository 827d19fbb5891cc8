"""What is known of Blender's objects, and its type stubs leave open. Nothing here checks."""

from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import bpy
import numpy as np
from bpy.types import (
    AnimData,
    Constraint,
    Context,
    CopyRotationConstraint,
    Driver,
    FCurve,
    NlaStrip,
    Object,
    PoseBone,
)
from numpy.typing import DTypeLike

from ..motion.arrays import Array

Item = TypeVar("Item")

# In quotes, because Blender's collections take no subscript, and it has slots only from 4.4 on.
PoseBones: TypeAlias = "bpy.types.bpy_prop_collection[PoseBone]"
Struct: TypeAlias = "bpy.types.bpy_struct[object]"
Slot: TypeAlias = "bpy.types.ActionSlot | None"
Constraints: TypeAlias = bpy.types.ObjectConstraints | bpy.types.PoseBoneConstraints
#: What plays an action.
Player: TypeAlias = AnimData | NlaStrip


if TYPE_CHECKING:

    class EditorContext(Context):
        """While an editor is drawn, or has the mouse."""

        area: bpy.types.Area
        region: bpy.types.Region
        scene: bpy.types.Scene
        screen: bpy.types.Screen
        window: bpy.types.Window
        workspace: bpy.types.WorkSpace
else:
    EditorContext = Context


def in_editor(context: Context) -> EditorContext:
    return cast("EditorContext", context)


def present(value: Item | None) -> Item:
    """A pointer that cannot be empty here, such as a panel's layout or the copy of a block."""
    return cast("Item", value)


def named(items: "bpy.types.bpy_prop_collection[Item]", name: str) -> Item | None:
    """As `get`, which the stubs take to give nothing but None."""
    return items.get(name)


def assign(owner: Struct, /, **settings: object) -> None:
    """In the order given. It also takes tuples for Blender's arrays, which the stubs do not."""
    for setting, value in settings.items():
        setattr(owner, setting, value)


def object_of(part: Struct) -> Object:
    """The object that a pose bone or a constraint is part of."""
    return cast("Object", part.id_data)


def as_copy(constraint: Constraint) -> CopyRotationConstraint:
    """A constraint that copies its target, for the settings that those kinds share."""
    return cast("CopyRotationConstraint", constraint)


def driver_of(curve: FCurve) -> Driver:
    return present(curve.driver)


def read_all(
    items: "bpy.types.bpy_prop_collection[Item]",
    attribute: str,
    width: int = 1,
    kind: DTypeLike = np.float32,
) -> Array:
    """One property of every item, a row each. It is fast only if `kind` is what Blender stores."""
    values = np.empty((len(items), width), kind)
    items.foreach_get(attribute, values.ravel())
    return values
