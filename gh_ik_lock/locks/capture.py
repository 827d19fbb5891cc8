"""Where a new lock's empty goes: the bone's place in the world on the lock's frame."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender import scenes
from ..blender.bones import pose_bones, rest_bones
from ..blender.dependencies import Node
from ..blender.sampling import sample_pose
from ..motion import fk, rotations, shear
from ..motion.rotations import Array
from .live.empties import parent_matrix
from .plan import Plan
from .request import LockRequest

SIZE_PER_BONE_LENGTH = 0.5
#: As a share of the figure.
LONGEST_BONE = 0.5
FRAMES_TO_CHECK_SCALE_ON = 24


@dataclass(frozen=True)
class Capture:
    #: The empty's world matrix: one, or one per frame of the request's path.
    matrices: Array
    size: float
    #: Set where the bone's parent is unevenly scaled: the space to copy rotation in.
    space: Node | None
    #: The bones that turning will shear, because their parents are unevenly scaled.
    sheared: list[str]
    attach_matrix: Array | None


def capture(rig: Object, plans: list[Plan]) -> list[Capture]:
    """Read the poses before anything is added, while unkeyed posing is still there."""
    if plans[0].request.is_carry:
        # Where its empty goes is worked out with the grip.
        size = float(max(rig.dimensions[:])) or rig.empty_display_size
        return [Capture(np.eye(4)[None], size * SIZE_PER_BONE_LENGTH, None, [], np.eye(4))] * len(
            plans
        )
    checked = [_frames_to_check(plan.request) for plan in plans]
    frames = np.unique([*np.concatenate(checked), *(plan.request.frame for plan in plans)])
    shown = {plan.request.bone: _as_shown(rig, plan.request.bone) for plan in plans}
    shown |= {plan.pivot.bone: _as_shown(rig, plan.pivot.bone) for plan in plans if plan.pivot}
    attached = [_attach_matrix(plan) for plan in plans]
    on_show = scenes.is_on_show(rig)
    samples = sample_pose(rig, {*shown, *(b for plan in plans for b in _turned(plan))}, frames)

    captures, longest = [], scenes.figure_size(rig) * LONGEST_BONE
    for plan, spread, attach_matrix in zip(plans, checked, attached, strict=True):
        request, at = plan.request, np.searchsorted(frames, plan.request.frame)
        if plan.target:
            captures.append(_of_target(plan, plan.target, attach_matrix))
            continue
        space = _space_of(rig, request.bone)
        spaces = samples.world(space.bone) if space.bone else samples.rig_world
        world, above = samples.world(request.bone)[at], spaces[at]
        if request.as_shown and on_show:
            world, above = shown[request.bone]
        length = rest_bones(rig)[request.bone].length * float(rotations.length(world[:3, 1]))
        if pivot := plan.pivot:
            is_shown = request.as_shown and on_show
            carrier = shown[pivot.bone][0] if is_shown else samples.world(pivot.bone)[at]
            world = fk.shifted(carrier, pivot.point)
        elif plan.limb and plan.limb.tip:
            world = fk.shifted(world, plan.limb.tip)
        matrices = world[None] if request.path is None else request.path
        rows = np.searchsorted(frames, spread)
        spaces = spaces[rows]
        if uneven := shear.is_uneven(spaces):
            matrices = shear.unsheared(above if request.path is None else spaces, matrices)
        else:
            location, quaternions, _ = rotations.decompose(matrices)
            matrices = rotations.compose(location, quaternions, np.ones(3))
        # A glTF importer guesses a bone's length, at times a hundred times too long.
        size = request.size or min(length, longest) * SIZE_PER_BONE_LENGTH
        parents = {bone: _space_of(rig, bone).bone for bone in _turned(plan)}
        sheared = [b for b, p in parents.items() if p and shear.is_uneven(samples.pose[p][rows])]
        if uneven and request.rotation and request.bone not in sheared:
            sheared.append(request.bone)
        captures.append(Capture(matrices, size, space if uneven else None, sheared, attach_matrix))
    return captures


def _of_target(plan: Plan, target: Object, attach_matrix: Array | None) -> Capture:
    request = plan.request
    as_shown = request.as_shown and scenes.is_on_show(target)
    world = parent_matrix(Node(target), request.frame, as_shown=as_shown)
    world = fk.shifted(world, plan.pivot.point) if plan.pivot else world
    location, turn, _ = rotations.decompose(world[None] if request.path is None else request.path)
    size = request.size or target.empty_display_size * SIZE_PER_BONE_LENGTH
    return Capture(rotations.compose(location, turn, np.ones(3)), size, None, [], attach_matrix)


def _turned(plan: Plan) -> tuple[str, ...]:
    return (plan.limb.upper, plan.limb.lower, plan.limb.end) if plan.limb else ()


def _frames_to_check(request: LockRequest) -> Array:
    count = FRAMES_TO_CHECK_SCALE_ON if request.path is None else len(request.path)
    return np.linspace(request.start, request.end, count).round()


def _space_of(rig: Object, name: str) -> Node:
    """What the bone takes its scale from."""
    bone = rest_bones(rig)[name]
    inherits = bone.inherit_scale == "FULL" and bone.use_inherit_rotation
    return Node(rig, bone.parent.name if bone.parent and inherits else "")


def _as_shown(rig: Object, name: str) -> tuple[Array, Array]:
    world, space = np.array(rig.matrix_world), _space_of(rig, name).bone
    above = world @ np.array(pose_bones(rig)[space].matrix) if space else world
    return world @ np.array(pose_bones(rig)[name].matrix), above


def _attach_matrix(plan: Plan) -> Array | None:
    target, request = plan.attached_to, plan.request
    if target is None:
        return None
    return parent_matrix(
        target, request.frame, as_shown=request.as_shown and scenes.is_on_show(target.block)
    )
