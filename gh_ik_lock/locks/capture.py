"""Where a new lock's empty goes: the bone's place in the world on the lock's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Object

from ..blender import scenes
from ..blender.bones import pose_bones, rest_bones, with_ancestors
from ..blender.dependencies import Node
from ..blender.sampling import PoseSamples, sample_pose
from ..motion import fk, rotations, shear
from ..motion.arrays import Frames, Rows, WorldMatrices
from .attaching import attach_node
from .live.empties import parent_matrix
from .request import LockRequest, Pivot

SIZE_PER_BONE_LENGTH = 0.5
#: As a share of the figure.
LONGEST_BONE = 0.5
FRAMES_TO_CHECK_SCALE_ON = 24


@dataclass(frozen=True)
class Capture:
    #: The empty's: one, or one per frame of the request's path.
    matrices: WorldMatrices
    size: float
    #: That of what it is attached to.
    attach_matrix: WorldMatrices | None
    #: Set where the bone's parent is unevenly scaled: the space to copy rotation in.
    space: Node | None = None
    #: The bones that turning will shear, because their parents are unevenly scaled.
    sheared: Sequence[str] = ()
    #: The settings of the Limit Rotation on its pivot's toe.
    toe_limit: Mapping[str, object] | None = None


class Poses:
    """These bones, read once for all requests before anything is added, with unkeyed posing."""

    def __init__(self, rig: Object, requests: list[LockRequest], bones: set[str]) -> None:
        self.rig, self.bones, self.on_show = rig, bones, scenes.is_on_show(rig)
        self.frames = np.unique(np.concatenate([[x.frame, *_frames_to_check(x)] for x in requests]))
        self.shown = {"": (world := np.array(rig.matrix_world))}
        for bone in with_ancestors(rig, bones) if bones else ():
            self.shown[bone] = world @ np.array(pose_bones(rig)[bone].matrix)

    @cached_property
    def samples(self) -> PoseSamples:
        return sample_pose(self.rig, self.bones, self.frames)

    @cached_property
    def longest(self) -> float:
        """A glTF importer guesses a bone's length, at times a hundred times too long."""
        return scenes.figure_size(self.rig) * LONGEST_BONE

    def world(self, request: LockRequest, bone: str) -> WorldMatrices:
        """On the request's frame. Without a bone, the rig's own."""
        if request.as_shown and self.on_show:
            return self.shown[bone]
        return self._sampled(bone, np.searchsorted(self.frames, request.frame))

    def holder(self, request: LockRequest) -> WorldMatrices | None:
        if (node := attach_node(request.attach_to)) is None:
            return None
        as_shown = request.as_shown and scenes.is_on_show(node.block)
        return parent_matrix(node, request.frame, as_shown=as_shown)

    def capture(
        self, request: LockRequest, point: Pivot | None, turned: Sequence[str] = ()
    ) -> Capture:
        """At the bone's head or at a point, for a lock that also turns some other bones."""
        rig, space = self.rig, _space_of(self.rig, request.bone)
        world = self.world(request, request.bone)
        length = rest_bones(rig)[request.bone].length * float(rotations.length(world[:3, 1]))
        world = fk.shifted(self.world(request, point.bone), point.point) if point else world
        matrices = world[None] if request.path is None else request.path
        rows = np.searchsorted(self.frames, _frames_to_check(request))
        spaces = self._sampled(space.bone, rows)
        if uneven := shear.is_uneven(spaces):
            above = self.world(request, space.bone) if request.path is None else spaces
            matrices = shear.unsheared(above, matrices)
        else:
            matrices = unscaled(matrices)
        size = request.size or min(length, self.longest) * SIZE_PER_BONE_LENGTH
        parents, pose = {bone: _space_of(rig, bone).bone for bone in turned}, self.samples.pose
        sheared = [b for b, p in parents.items() if p and shear.is_uneven(pose[p][rows])]
        if uneven and request.rotation and request.bone not in sheared:
            sheared.append(request.bone)
        return Capture(matrices, size, self.holder(request), space if uneven else None, sheared)

    def _sampled(self, bone: str, rows: Rows | np.intp) -> WorldMatrices:
        world = self.samples.rig_world[rows]
        return np.asarray(world @ self.samples.pose[bone][rows] if bone else world)


def unscaled(matrices: WorldMatrices) -> WorldMatrices:
    return rotations.compose(*rotations.decompose(matrices)[:2], np.ones(3))


def _frames_to_check(request: LockRequest) -> Frames:
    count = FRAMES_TO_CHECK_SCALE_ON if request.path is None else len(request.path)
    return np.linspace(request.start, request.end, count).round()


def _space_of(rig: Object, name: str) -> Node:
    """What the bone takes its scale from."""
    bone = rest_bones(rig)[name]
    inherits = bone.inherit_scale == "FULL" and bone.use_inherit_rotation
    return Node(rig, bone.parent.name if bone.parent and inherits else "")
