"""Editing an armature's bones without touching the user's mode or selection."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..motion.channels import WIDTHS
from . import scenes, versions
from .journal import temporarily


@contextmanager
def pose_kept_by_name(rig: Any, rekeyed: Collection[str] = ()) -> Iterator[None]:
    """Like `scenes.unkeyed_posing_kept`, for a block that adds or removes bones."""
    scenes.refresh()
    owners = {"": rig, **{bone.name: bone for bone in rig.pose.bones if bone.name not in rekeyed}}
    before = {key: {name: tuple(getattr(x, name)) for name in WIDTHS} for key, x in owners.items()}
    try:
        yield
    finally:
        scenes.refresh()
        for key, owner in (("", rig), *rig.pose.bones.items()):
            for name, values in before.get(key, {}).items():
                if tuple(getattr(owner, name)) != values:
                    setattr(owner, name, values)
        scenes.refresh()


@contextmanager
def edit_bones(rig: Any) -> Iterator[Any]:
    """Opens Edit Mode on a second user of the armature, alone in a scratch scene."""
    posed: Any = rig.pose.bones if rig.pose else ()
    selected = {bone.name for bone in posed if versions.is_selected(bone)}
    context: Any = bpy.context
    with temporarily() as scratch:
        scene = scratch.created(bpy.data.scenes.new("GH IK Lock editing"))
        holder = scratch.created(bpy.data.objects.new("GH IK Lock editing", rig.data))
        scratch.set(rig.data, "use_mirror_x", False)
        scene.collection.objects.link(holder)
        layer = scene.view_layers[0]
        layer.objects.active = holder
        with context.temp_override(
            scene=scene, view_layer=layer, active_object=holder, object=holder
        ):
            bpy.ops.object.mode_set(mode="EDIT")
            try:
                yield rig.data.edit_bones
            finally:
                bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig.pose.bones:
        versions.select(bone, bone.name in selected)
