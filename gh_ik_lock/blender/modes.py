"""Editing an armature's bones without touching the user's mode or selection."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import ArmatureEditBones, Object, Scene

from . import versions
from .bones import armature_of, pose_bones
from .journal import temporarily


@contextmanager
def editing(holder: Object, scene: Scene) -> Iterator[ArmatureEditBones]:
    """The edit bones of an armature object, which is put into a scratch scene for it."""
    scene.collection.objects.link(holder)
    layer = scene.view_layers[0]
    layer.objects.active = holder
    with bpy.context.temp_override(
        scene=scene, view_layer=layer, active_object=holder, object=holder
    ):
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            yield armature_of(holder).edit_bones
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")


@contextmanager
def edit_bones(rig: Object) -> Iterator[ArmatureEditBones]:
    """Opens Edit Mode on a second user of the armature, alone in a scratch scene."""
    posed = rig.pose.bones if rig.pose else ()
    selected = {bone.name for bone in posed if versions.is_selected(bone)}
    with temporarily() as scratch:
        scene = scratch.created(bpy.data.scenes.new("GH IK Lock editing"))
        holder = scratch.created(bpy.data.objects.new("GH IK Lock editing", rig.data))
        scratch.set(rig.data, "use_mirror_x", False)
        with editing(holder, scene) as bones:
            yield bones
    for bone in pose_bones(rig):
        versions.select(bone, bone.name in selected)
