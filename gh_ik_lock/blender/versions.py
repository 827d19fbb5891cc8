"""Everything that differs between the supported versions of Blender."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import bpy
from bpy.types import ID, Action, ActionConstraint, PoseBone, Theme

from .typed import Player, Slot, Struct, present

HAS_SLOTS = bpy.app.version >= (4, 4, 0)
POINT_SHADER = "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5, 0) else "UNIFORM_COLOR"
#: Earlier ones crash if a scene is edited between its graph's first build and first evaluation.
SURVIVES_EDITS_TO_NEW_SCENES = bpy.app.version >= (4, 5, 0)
#: Renaming a constraint also changes the drivers that read one of that name on any other bone.
RENAMES_NAMESAKES_IN_DRIVERS = bpy.app.version >= (5, 3, 0)
READS_OLD_FBX = bpy.app.version >= (4, 5, 0)
SELECTS_POSE_BONES = bpy.app.version >= (5, 0, 0)
TIMELINE_LISTS_CHANNELS = bpy.app.version < (5, 0, 0)


def slot_of(player: Player | ActionConstraint) -> Slot:
    """The slot that animation data or an NLA strip plays, or None."""
    return player.action_slot if HAS_SLOTS else None


def assign_slot(player: Player, slot: Slot) -> None:
    if HAS_SLOTS and slot is not None:
        player.action_slot = slot


def new_slot(action: Action, name: str) -> Slot:
    if HAS_SLOTS:
        return action.slots.new("OBJECT", name)
    action.id_root = "OBJECT"  # type: ignore[attr-defined]
    return None


def slots_of(action: Action) -> list[Slot]:
    return list(action.slots) if HAS_SLOTS else [None]


def slot_number(slot: Slot) -> int | None:
    """It stays the same when the slot is renamed, and in a copy of its action."""
    return None if slot is None else slot.handle


def same_slot_in(action: Action, slot: Slot) -> Slot:
    """The counterpart of a slot in a copy of its action."""
    return None if slot is None else action.slots[slot.identifier]


def channel_bag(
    action: Action, slot: Slot, *, create: bool = False
) -> "bpy.types.ActionChannelbag | None":
    """What holds a slot's `fcurves` and `groups`, or None while it has no curves."""
    if not HAS_SLOTS:
        return cast("bpy.types.ActionChannelbag", action)
    if slot is None:
        return None
    if create and not action.layers:
        action.layers.new("Layer")
    if create and not action.layers[0].strips:
        action.layers[0].strips.new(type="KEYFRAME")
    if not action.layers or not action.layers[0].strips:
        return None
    strip = cast("bpy.types.ActionKeyframeStrip", action.layers[0].strips[0])
    return strip.channelbag(slot, ensure=create)


def _selectable(bone: PoseBone) -> PoseBone:
    return bone if SELECTS_POSE_BONES else cast("PoseBone", bone.bone)


def is_selected(bone: PoseBone) -> bool:
    return _selectable(bone).select


def select(bone: PoseBone, state: bool = True) -> None:
    _selectable(bone).select = state


def is_visible(bone: PoseBone) -> bool:
    collections = bone.bone.collections
    in_sight = not collections or any(each.is_visible_effectively for each in collections)
    return in_sight and not _selectable(bone).hide


def playhead_colour(theme: Theme) -> tuple[float, float, float]:
    common = getattr(theme, "common", None)
    editor = theme.dopesheet_editor
    colour = common.anim.playhead if common else editor.frame_current  # type: ignore[attr-defined]
    return colour[0], colour[1], colour[2]


def property_stores(block: ID | PoseBone) -> list[Struct]:
    """What holds custom properties and, from 5.0 on apart from them, those of add-ons."""
    if hasattr(block, "bl_system_properties_get"):
        return [block, present(block.bl_system_properties_get(do_create=True))]
    return [block]


def forget_freed_scene() -> None:
    """Call this once the current scene has been replaced.

    In 4.2, reading `context.tool_settings` makes the context remember that scene. Once it is freed,
    the glTF exporter can crash. Reading it again points the context at the scene that there is now.
    """
    getattr(bpy.context, "tool_settings", None)


@contextmanager
def fbx_lights_readable() -> Iterator[None]:
    """The FBX importer of 5.0 gives each light a Cycles setting that is gone, and fails on it."""
    settings: Any = bpy.types.PropertyGroup.bl_rna_get_subclass_py("CyclesLightSettings")
    is_gone = settings is not None and "cast_shadow" not in settings.bl_rna.properties
    if is_gone:
        settings.cast_shadow = bpy.props.BoolProperty()
    try:
        yield
    finally:
        if is_gone:
            del settings.cast_shadow
