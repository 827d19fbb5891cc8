"""A throw-away copy of a rig that has only the bones a sample needs.

Blender evaluates every bone of an armature, wanted or not. On a control rig that is nearly all
the cost of a bake.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import ID, Armature, DriverTarget, Object, Scene

from . import scenes
from .bones import armature_of, pose_bones, rest_bones
from .dependencies import EVERY_BONE, Node, drivers_of, is_idle, object_pointers, variables_of
from .journal import Journal, temporarily
from .modes import editing
from .paths import split_bone
from .typed import Constraints, present

# Making the copy costs about as much as evaluating this many bones once.
WORTHWHILE_BONE_FRAMES = 8000
# Edit Mode rebuilds the rest pose from heads, tails and rolls, which is not always faithful.
REST_TOLERANCE = 2e-6


_keepers: list[tuple[Journal, dict[Object, Armature]]] = []
_no_edit_mode: list[bool] = []


def stand_ins(
    rig: Object, needed: set[Node], frame_count: int, scene: Scene, scratch: Journal
) -> dict[Object, Object]:
    """Copies of the rig and of the empties that it needs, by original; none if not worthwhile."""
    kept = {node.bone for node in needed if node.block in (rig, rig.data)}
    spared = len(pose_bones(rig)) - len(kept)
    if EVERY_BONE in kept:
        return {}
    kept &= set(rest_bones(rig).keys())
    if not _is_made(rig, kept) and spared * frame_count < WORTHWHILE_BONE_FRAMES:
        return {}
    kept |= {above.name for name in kept for above in rest_bones(rig)[name].parent_recursive}
    whole = armature_of(rig)
    small = whole if _no_edit_mode else _cut_down_once(rig, kept, scene, scratch)
    if small != whole and not _same_rest_pose(small, whole):
        return {}
    armature = scratch.created(present(small.copy()))
    kept = kept if _no_edit_mode else set(armature.bones.keys())

    empties = {n.block for n in needed if isinstance(n.block, Object) and n.block.type == "EMPTY"}
    objects = {each: present(each.copy()) for each in (rig, *empties)}
    scratch.on_failure(lambda: bpy.data.batch_remove(list(objects.values())))
    objects[rig].data = armature
    copies: dict[ID, ID] = dict([*objects.items(), (whole, armature)])
    for block in (objects[rig], armature):
        for curve in drivers_of(block):
            if split_bone(curve.data_path)[0] not in {"", *kept}:
                present(block.animation_data).drivers.remove(curve)
    for bone in pose_bones(objects[rig]):
        if bone.custom_shape:
            bone.custom_shape = None
        if bone.name not in kept:
            if (rest := armature.bones[bone.name]).bbone_segments > 1:
                rest.bbone_segments = 1
            for constraint in list(bone.constraints):
                bone.constraints.remove(constraint)
        _redirect_constraints(bone.constraints, copies)
    for copy in objects.values():
        if copy.parent in objects:
            scenes.set_parent(copy, objects[copy.parent], scenes.parenting(copy))
        _redirect_constraints(copy.constraints, copies)
    for target in (target for copy in copies.values() for target in _driver_targets(copy)):
        if target.id in copies:
            target.id = copies[target.id]
    return objects


@contextmanager
def skeletons_unchanged() -> Iterator[None]:
    """Within this block, a cut-down armature is made once and serves every later sample."""
    with temporarily() as keeper:
        _keepers.append((keeper, {}))
        keeper.on_failure(_keepers.pop)
        yield


@contextmanager
def without_edit_mode() -> Iterator[None]:
    """For a handler, which must not switch modes: spare bones stay, and only lose their work."""
    _no_edit_mode.append(True)
    try:
        yield
    finally:
        _no_edit_mode.pop()


def _is_made(rig: Object, kept: set[str]) -> bool:
    made = _keepers[-1][1].get(rig) if _keepers else None
    return made is not None and kept.issubset(made.bones.keys())


def _cut_down_once(rig: Object, kept: set[str], scene: Scene, scratch: Journal) -> Armature:
    keeper, made = _keepers[-1] if _keepers else (scratch, {})
    if not _is_made(rig, kept):
        made[rig] = _cut_down(rig, kept, scene, keeper)
    return made[rig]


def _cut_down(rig: Object, kept: set[str], scene: Scene, scratch: Journal) -> Armature:
    armature = scratch.created(present(armature_of(rig).copy()))
    if armature.override_library:
        # The copy of an override is one too, and could not enter Edit Mode.
        armature.make_local(clear_liboverride=True)
    holder = bpy.data.objects.new("GH IK Lock stand-in", armature)
    # Its drivers read the real rig, which would be evaluated along with it.
    sources = [(target, target.id) for target in _driver_targets(armature)]
    for target, _ in sources:
        target.id = None
    try:
        with editing(holder, scene) as bones:
            for bone in reversed([bone for bone in bones if bone.name not in kept]):
                bones.remove(bone)
    finally:
        bpy.data.objects.remove(holder)
    for target, block in sources:
        target.id = block
    return armature


def _same_rest_pose(copy: Armature, original: Armature) -> bool:
    if not copy.bones:
        return False
    new = np.array([bone.matrix_local for bone in copy.bones])
    old = np.array([original.bones[bone.name].matrix_local for bone in copy.bones])
    error = np.abs(new - old)
    size = max(1.0, np.abs(old[:, :3, 3]).max())
    return bool(max(error[:, :3, :3].max(), error[:, :3, 3].max() / size) < REST_TOLERANCE)


def _driver_targets(block: ID) -> list[DriverTarget]:
    return [target for variable in variables_of(block) for target in variable.targets]


def _redirect_constraints(constraints: Constraints, copies: Mapping[ID, ID]) -> None:
    for constraint in constraints:
        for holder, attribute in list(object_pointers(constraint)):
            if is_idle(constraint):
                setattr(holder, attribute, None)
            elif getattr(holder, attribute) in copies:
                setattr(holder, attribute, copies[getattr(holder, attribute)])
