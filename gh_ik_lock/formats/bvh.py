"""BVH files."""

from decimal import Decimal
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..blender import scenes
from ..blender.bones import armature_of, pose_bones
from ..blender.constraints import add_constraint
from ..blender.curves import Clip
from ..blender.typed import assign, present
from . import bvh_text, operators
from .bvh_nodes import BvhNodes
from .document import Document, Take
from .nodes import Y_UP
from .timing import Timing, tidy_rate

ADD_ON = "io_anim_bvh"
# Euler angles lose precision where the middle one is 90°. A knee bends that far; no leg twists so.
ROTATION_ORDER = "ZYX"
#: A Frame Time is taken for the usual rate that is within this share of it, if its digits allow.
ROUNDED_BY = 2.5e-3


def load(document: Document) -> None:
    bvh = bvh_text.parse(document.path.read_bytes())
    tidy, copy = bvh.for_blender(), document.scratch / "tidy.bvh"
    copy.write_bytes(tidy.encode())
    operators.start_empty(ADD_ON)
    operators.run(
        bpy.ops.import_anim.bvh,
        "Blender could not read this BVH file. Export it again",
        filepath=str(copy),
    )
    rig = scenes.current_scene().objects[0]
    document.spellings = {node: joint.name for node, joint in enumerate(bvh.joints)}
    document.nodes = {(rig, x.name): node for node, x in enumerate(tidy.joints) if x.name}
    if document.keeps_format:
        document.original = BvhNodes(bvh)
        for joint in (each for each in tidy.joints if each.name):
            has_place = any(channel.lower().endswith("position") for channel in joint.channels)
            assign(pose_bones(rig)[joint.name], lock_location=(not has_place,) * 3)
    name = document.path.stem.encode(errors="replace").decode()
    rig.name = armature_of(rig).name = present(present(rig.animation_data).action).name = name
    step = float(bvh.frame_time)
    last_digit = 10.0 ** int(Decimal(bvh.frame_time).as_tuple().exponent)
    rate = tidy_rate(step, max(min(last_digit, ROUNDED_BY * step), 1e-6 * step))
    if clip := Clip.played_by(rig.animation_data):
        timing = Timing(rate, np.arange(len(bvh.rows)) / rate, origin=-1 / rate)
        document.takes[name] = Take({rig: clip}, timing=timing)


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    operators.require_add_on(ADD_ON)
    scene = scenes.current_scene()
    operators.select_only(_follower_in_world(rig))
    operators.run(
        bpy.ops.export_anim.bvh,
        "Blender could not write the BVH file. Try another format",
        filepath=str(path),
        frame_start=scene.frame_start,
        frame_end=scene.frame_end,
        rotate_mode=ROTATION_ORDER,
    )


def _follower_in_world(rig: Object) -> Object:
    """A copy whose bones carry all the motion: the exporter ignores the object's own."""
    scene = scenes.current_scene()
    armature = present(armature_of(rig).copy())
    armature.animation_data_clear()
    armature.transform(Matrix(Y_UP.T.tolist()) @ rig.matrix_world)
    follower = bpy.data.objects.new(rig.name, armature)
    follower.matrix_world = Matrix(Y_UP.tolist())
    scene.collection.objects.link(follower)
    operators.select_only(follower)
    for bone in pose_bones(follower):
        for kind in ("COPY_LOCATION", "COPY_ROTATION"):
            add_constraint(bone, kind, target=rig, subtarget=bone.name)
    return follower
