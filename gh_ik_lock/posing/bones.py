"""Adding the control rig's bones, collections and widget, and taking all of it away again."""

from itertools import combinations, product
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ..blender import tags
from ..blender.dependencies import drivers_of
from ..blender.modes import edit_bones
from ..blender.paths import split_bone
from . import layout
from .parts import Part

CONTROL_COLLECTION, MECHANISM_COLLECTION = "IK Controls", "IK Mechanism"
WIDGET = "WGT-IK_Box"
YELLOW = "THEME09"
COLLECTION_ROLE, WIDGET_ROLE = "posing collection", "posing widget"


def add(rig: Any, parts: list[Part]) -> None:
    with edit_bones(rig) as bones:
        for part in parts:
            bone = bones.new(part.name)
            bone.tail, bone.use_deform = (0, part.length, 0), False
            bone.matrix = Matrix(part.rest.tolist())
            if part.copy_of:
                twin = bones[part.copy_of]
                bone.head, bone.tail, bone.roll = twin.head, twin.tail, twin.roll
            bone.parent = bones[part.parent] if part.parent else None
            for name, value in part.options.items():
                setattr(bone, name, value)
            tags.stamp(bone, part.name)
    collections = rig.data.collections
    active = collections.active
    controls, mechanism = map(collections.new, (CONTROL_COLLECTION, MECHANISM_COLLECTION))
    controls.is_solo, mechanism.is_visible = collections.is_solo_active, False
    collections.active = active
    for collection in (controls, mechanism):
        tags.stamp(collection, COLLECTION_ROLE)
    widget = _box()
    for part in parts:
        bone = rig.pose.bones[part.name]
        (controls if part.box else mechanism).assign(bone)
        for name, value in part.settings.items():
            bone[name] = value
            # The NLA blends from a property's default.
            bone.id_properties_ui(name).update(default=value)
        if part.box:
            bone.custom_shape, bone.custom_shape_scale_xyz = widget, part.box[0]
            bone.custom_shape_translation = [x * part.length for x in part.box[1]]
            bone.lock_scale = (part.name != layout.ROOT,) * 3
            bone.custom_shape_wire_width = 2
            bone.bone.color.palette, bone.bone.show_wire = YELLOW, True


def remove(rig: Any) -> None:
    """Everything but the controls' keys."""
    added = set(layout.added_bones(rig).values())
    for bone, constraint in list(layout.skeleton_constraints(rig)):
        bone.constraints.remove(constraint)
    for curve in drivers_of(rig):
        if split_bone(curve.data_path)[0] in added:
            rig.animation_data.drivers.remove(curve)
    widgets = {rig.pose.bones[name].custom_shape for name in added}
    for name in added:
        rig.pose.bones[name].custom_shape = None
    with edit_bones(rig) as bones:
        for bone in reversed([bone for bone in bones if bone.name in added]):
            bones.remove(bone)
    for collection in list(rig.data.collections_all):
        if tags.role_of(collection) == COLLECTION_ROLE:
            rig.data.collections.remove(collection)
    for widget in widgets:
        if tags.role_of(widget) == WIDGET_ROLE and not widget.users:
            bpy.data.batch_remove([widget, widget.data])


def _box() -> Object:
    """The edges of a unit cube. It is in no scene, so it is never rendered or exported."""
    corners = list(product((-0.5, 0.5), repeat=3))
    edges = [(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1]
    mesh = bpy.data.meshes.new(WIDGET)
    mesh.from_pydata(corners, edges, [])
    widget = bpy.data.objects.new(WIDGET, mesh)
    tags.stamp(widget, WIDGET_ROLE)
    return widget
