"""An anchor's empty and the settings on it. They are custom properties, so they can be keyed."""

from typing import Any
from uuid import uuid4

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ... import names
from ...blender import scenes, tags
from ...blender.bones import pose_bones
from ...blender.dependencies import Node
from ...blender.journal import Journal
from ...blender.paths import set_path
from ...errors import IKLockError
from ...locks.attaching import attach_node
from ...locks.live import empties
from ...locks.request import AttachTarget
from ...motion import rotations
from ...motion.rotations import Array
from ...skeleton import recognise
from .orientation import ANCHOR_TYPES, upright_frame

TYPE_TAG = names.ANCHOR_TYPE_TAG
#: On an anchor that was added at a bone: the rotation that it had there, which is no lean.
UPRIGHT_TAG = "gh_ik_lock_upright"
SIZE = 0.12
#: Name: default, limits, subtype and tooltip.
SETTINGS: dict[str, tuple[object, dict[str, object]]] = {
    "weight": (1.0, {"min": 0.0, "max": 1.0, "subtype": "FACTOR"}),
    "pull": (0.0, {"min": 0.0, "max": 1.0, "subtype": "FACTOR"}),
    "lean": (False, {}),
    "blend_in_time": (0.25, {"min": 0.0}),
    "blend_out_time": (0.25, {"min": 0.0}),
    "aim_offset": ((0.0, 0.0, 0.0), {"subtype": "TRANSLATION"}),
    "aim_angle": (0.0, {"subtype": "ANGLE"}),
    "active": (0.0, {"min": 0.0, "max": 1.0}),
}
DESCRIPTIONS = {
    "weight": "From 0, the animation, to 1, the anchor",
    "pull": "How far the body follows when the anchor is out of the limb's reach",
    "lean": "Add the anchor's rotation to the hips, and keep their animated travel and bob",
    "blend_in_time": "Seconds from the activation to the full hold",
    "blend_out_time": "Seconds from the deactivation to the full release",
    "aim_offset": "Pulls the elbow or knee this way, along the anchor's axes",
    "aim_angle": "Turns the elbow or knee about the limb",
    "active": "1 from each activation to its deactivation, else 0. For drivers to read",
}


def is_anchor(candidate: Object | None) -> bool:
    return tags.role_of(candidate) == names.ANCHOR_ROLE


def anchor_empties() -> list[Object]:
    return [each for each in bpy.data.objects if each.users and is_anchor(each)]


def new_anchor(
    anchor_type: str, attach_to: AttachTarget | None, world: Array | None, journal: Journal
) -> Object:
    """By default it stands at what it is attached to, or at the world's origin."""
    if anchor_type not in ANCHOR_TYPES:
        raise IKLockError(
            f"{anchor_type!r} is not an anchor type. Use one of {', '.join(ANCHOR_TYPES)}"
        )
    target = attach_node(attach_to)
    scene = scenes.scene_of(target.block) if target else scenes.current_scene()
    name = f"Anchor_{anchor_type.title().replace('_', '')}"
    size = SIZE / scene.unit_settings.scale_length
    empty = empties.new_empty(name, "ARROWS", size, scene.collection, journal)
    tags.stamp(empty, names.ANCHOR_ROLE)
    empty[TYPE_TAG], empty[names.ID_TAG] = anchor_type, uuid4().hex
    add_settings(empty)
    frame = _attach(empty, target) if target else np.eye(4)
    if world is not None:
        location, quaternion, _ = rotations.decompose(np.linalg.inv(frame) @ world)
        empties.place(empty, rotations.compose(location, quaternion, np.ones(3)))
    return empty


def add_settings(anchor: Object) -> None:
    """An anchor from an earlier format lacks some."""
    for setting, (default, options) in SETTINGS.items():
        if anchor.get(setting) is None and not anchor.library:
            anchor[setting] = default
            shown: Any = anchor.id_properties_ui(setting)
            shown.update(default=default, description=DESCRIPTIONS[setting], **options)


def set_setting(anchor: Object, setting: str, value: float, journal: Journal) -> None:
    add_settings(anchor)
    set_path(anchor, f'["{setting}"]', value, journal)


def _attach(empty: Object, target: Node) -> Array:
    """Parent the anchor, and return the world matrix that its own transform is relative to.

    That frame has no scale, and on a character it has the body's axes, so that a place or a tilt
    means the same whatever the parent's unit and up axis.
    """
    scenes.refresh()
    owner = target.block
    now = scenes.current_frame(owner)
    parent = empties.parent_matrix(target, now, as_shown=scenes.is_on_show(owner))
    frame = parent
    skeleton = recognise(owner) if owner.type == "ARMATURE" and not target.bone else None
    if target.bone:
        frame = np.array(owner.matrix_world @ pose_bones(owner)[target.bone].matrix)
    elif skeleton and skeleton.hips:
        frame = parent @ np.array(Matrix(upright_frame(skeleton).tolist()).to_4x4())
    location, quaternion, _ = rotations.decompose(frame)
    frame = rotations.compose(location, quaternion, np.ones(3))
    empties.attach(empty, target, np.linalg.inv(frame) @ parent)
    if skeleton and skeleton.hips and empty[TYPE_TAG] == "PELVIS":
        hips = rotations.transform(parent, np.array(pose_bones(owner)[skeleton.hips].head))
        empty.location = rotations.transform(np.linalg.inv(frame), hips).tolist()
    return frame
