"""Adding the control rig's bones, collections and widget, and taking all of it away again."""

from itertools import combinations, product
from typing import Final

import bpy
from bpy.types import Object
from mathutils import Matrix, Vector

from ..blender import tags
from ..blender.bones import armature_of, pose_bones
from ..blender.dependencies import drivers_of
from ..blender.modes import edit_bones
from ..blender.paths import split_bone, split_constraint
from ..blender.typed import assign, present
from ..skeleton.controls import POSING_PREFIX
from . import layout
from .parts import Part, Triple

CONTROL_COLLECTION, MECHANISM_COLLECTION = "IK Controls", "IK Mechanism"
WIDGET = "WGT-IK_Box"
YELLOW: Final = "THEME09"
COLLECTION_ROLE, WIDGET_ROLE = "posing collection", "posing widget"
SWITCHES = {
    layout.IK: "At 1 this control poses the limb. At 0 the limb's own bones do",
    layout.FOLLOW: "At 1 the hand goes along with the chest. At 0 it stays in the world",
    layout.LOOK_AT: f"How far the head turns to {layout.LOOK}",
}


def add(rig: Object, parts: list[Part]) -> None:
    with edit_bones(rig) as bones:
        for part in parts:
            bone = bones.new(part.name)
            bone.tail, bone.use_deform = Vector((0, part.length, 0)), False
            bone.matrix = Matrix(part.rest.tolist())
            if part.copy_of:
                twin = bones[part.copy_of]
                bone.head, bone.tail, bone.roll = twin.head, twin.tail, twin.roll
            bone.parent = bones[part.parent] if part.parent else None
            assign(bone, **part.options)
            tags.stamp(bone, part.name)
    collections = armature_of(rig).collections
    active = collections.active
    controls, mechanism = map(collections.new, (CONTROL_COLLECTION, MECHANISM_COLLECTION))
    controls.is_solo, mechanism.is_visible = collections.is_solo_active, False
    collections.active = active
    for collection in (controls, mechanism):
        tags.stamp(collection, COLLECTION_ROLE)
    widget = _box()
    for part in parts:
        posed = pose_bones(rig)[part.name]
        (controls if part.box else mechanism).assign(posed)
        for name, value in part.settings.items():
            posed[name] = value
            # The NLA blends from a property's default.
            shown = present(posed.id_properties_ui(name))
            shown.update(default=value)
            if name in SWITCHES:
                shown.update(min=0.0, max=1.0, description=SWITCHES[name])
        if part.box:
            _draw_as_box(rig, part, part.box, widget)


def _draw_as_box(rig: Object, part: Part, box: tuple[Triple, Triple], widget: Object) -> None:
    posed, axes = pose_bones(rig)[part.name], Matrix.Identity(3)
    centre = Vector([x * part.length for x in box[1]])
    if part.shown_on:
        posed.custom_shape_transform = other = pose_bones(rig)[part.shown_on]
        offset = other.bone.matrix_local.inverted() @ posed.bone.matrix_local
        axes, centre = offset.to_3x3(), offset @ centre
    posed.custom_shape, posed.custom_shape_scale_xyz = widget, Vector(box[0])
    posed.custom_shape_translation, posed.custom_shape_rotation_euler = centre, axes.to_euler()
    assign(posed, lock_scale=(part.name != layout.ROOT,) * 3, lock_location=(part.only_turns,) * 3)
    present(posed.bone.color).palette, posed.bone.show_wire = YELLOW, True
    posed.custom_shape_wire_width = 2


def remove(rig: Object) -> None:
    """Everything but the controls' keys."""
    added = set(layout.added_bones(rig).values())
    for curve in drivers_of(rig):
        is_tie = split_constraint(curve.data_path)[1].startswith(POSING_PREFIX)
        if is_tie or split_bone(curve.data_path)[0] in added:
            present(rig.animation_data).drivers.remove(curve)
    for bone, constraint in list(layout.skeleton_constraints(rig)):
        bone.constraints.remove(constraint)
    widgets = {pose_bones(rig)[name].custom_shape for name in added}
    for name in added:
        pose_bones(rig)[name].custom_shape = None
    with edit_bones(rig) as bones:
        for own in reversed([bone for bone in bones if bone.name in added]):
            bones.remove(own)
    for collection in list(armature_of(rig).collections_all):
        if tags.role_of(collection) == COLLECTION_ROLE:
            armature_of(rig).collections.remove(collection)
    for widget in filter(None, widgets):
        if tags.role_of(widget) == WIDGET_ROLE and not widget.users:
            bpy.data.batch_remove([widget, present(widget.data)])


def _box() -> Object:
    """The edges of a unit cube. It is in no scene, so it is never rendered or exported."""
    corners = list(product((-0.5, 0.5), repeat=3))
    edges = [(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1]
    mesh = bpy.data.meshes.new(WIDGET)
    mesh.from_pydata(corners, edges, [])
    widget = bpy.data.objects.new(WIDGET, mesh)
    tags.stamp(widget, WIDGET_ROLE)
    return widget
