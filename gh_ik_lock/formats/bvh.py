"""BVH files."""

from math import pi
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from ..blender import scenes
from ..blender.curves import Clip
from . import bvh_text, operators
from .document import Cleaned, Document
from .files import ending

ADD_ON = "io_anim_bvh"
# Euler angles lose precision where the middle one is 90°. A knee bends that far; no leg twists so.
ROTATION_ORDER = "ZYX"


def _upright() -> Any:
    """BVH has Y up."""
    return Matrix.Rotation(pi / 2, 4, "X")


def load(document: Document, target: Path) -> None:
    document.original = bvh_text.parse(document.path.read_bytes())
    tidy, copy = document.original.with_bone_names(), document.scratch / "tidy.bvh"
    copy.write_bytes(tidy.encode())
    operators.start_empty(ADD_ON)
    # The exporter converts no axes, so for a BVH the bones keep the file's and the object turns.
    keeps_axes = ending(target) == ".bvh"
    operators.run(
        bpy.ops.import_anim.bvh,
        "Blender could not read this BVH file. Export it again",
        filepath=str(copy),
        update_scene_fps=True,
        **({"axis_forward": "Y", "axis_up": "Z"} if keeps_axes else {}),
    )
    rig: Any = scenes.current_scene().objects[0]
    if keeps_axes:
        rig.matrix_world = _upright()
        movable = {name for name, channel in tidy.columns() if channel.endswith("position")}
        for bone in rig.pose.bones:
            bone.lock_location = (bone.name not in movable,) * 3
    name = document.path.stem.encode(errors="replace").decode()
    rig.name = rig.data.name = rig.animation_data.action.name = name
    if clip := Clip.played_by(rig.animation_data):
        document.takes[name] = {rig: clip}


def save(document: Document, cleaned: Cleaned, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    is_bvh = isinstance(document.original, bvh_text.Bvh)
    operators.select_only(cleaned.rig if is_bvh else _follower_in_world(cleaned.rig))
    operators.run(
        bpy.ops.export_anim.bvh,
        "Blender could not write the BVH file. Try another format",
        filepath=str(path),
        frame_start=cleaned.first,
        frame_end=cleaned.last,
        rotate_mode="NATIVE" if is_bvh else ROTATION_ORDER,
    )
    if is_bvh:
        kinds = {"location": "position", "rotation_euler": "rotation"}
        changed = {(bone, kinds[name]) for bone, name in cleaned.channels if name in kinds}
        if whole := bvh_text.grafted(document.original, bvh_text.parse(path.read_bytes()), changed):
            path.write_bytes(whole.encode())


def _follower_in_world(rig: Any) -> Any:
    """A copy whose bones carry all the motion: the exporter ignores the object's own."""
    scene = scenes.current_scene()
    armature = rig.data.copy()
    armature.animation_data_clear()
    armature.transform(_upright().inverted() @ rig.matrix_world)
    follower: Any = bpy.data.objects.new(rig.name, armature)
    follower.matrix_world = _upright()
    scene.collection.objects.link(follower)
    operators.select_only(follower)
    for bone in follower.pose.bones:
        for kind in ("COPY_LOCATION", "COPY_ROTATION"):
            constraint = bone.constraints.new(kind)
            constraint.target, constraint.subtarget = rig, bone.name
    return follower
