"""What carries a posing control's knee or elbow target along with its limb.

A bone at the hip swings from the middle of the limb's range onto its goal. So the target keeps its
side of the limb wherever that points, except straight through the body.
"""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object, TransformConstraint

from ..blender.bones import pose_bones, rest_offset
from ..blender.typed import named
from ..motion import rotations
from ..motion.arrays import Matrices, Points, PoseMatrices
from ..motion.shear import squared
from .controls import POSING_PREFIX

POSING_SWING, POSING_DROP = f"{POSING_PREFIX}Swing", f"{POSING_PREFIX}Drop"


@dataclass(frozen=True)
class Swing:
    #: The bone that the limb hangs from, and the swinging bone's rest matrix in that.
    above: str
    offset: Matrices
    #: How far it turns about the limb for each radian of swing about X. That lowers an elbow.
    drop: float

    def carrier(self, above: PoseMatrices, goal: Points) -> PoseMatrices:
        """The pose of the target's parent."""
        matrices = above @ self.offset
        home = squared(above[..., :3, :3]) @ self.offset[:3, :3]
        line = rotations.apply(home.swapaxes(-1, -2), goal - matrices[..., :3, 3])
        along = np.array([0.0, 1.0, 0.0])
        swing = rotations.swing(along, line)
        twist = rotations.about(along, self.drop * 2 * np.arcsin(swing[..., 1].clip(-1, 1)))
        scale = np.abs(np.linalg.det(above[..., :3, :3]))[..., None, None] ** (1 / 3)
        matrices[..., :3, :3] = home @ rotations.to_matrix(rotations.multiply(swing, twist)) * scale
        return np.asarray(matrices)


def swing_of(rig: Object, pole: str) -> Swing | None:
    """None for a pole target that does not follow its limb."""
    bone, drop = pose_bones(rig)[pole].parent, 0.0
    if bone and isinstance(own := named(bone.constraints, POSING_DROP), TransformConstraint):
        bone, drop = bone.parent, own.to_max_y_rot
    if bone is None or bone.parent is None or POSING_SWING not in bone.constraints:
        return None
    return Swing(bone.parent.name, rest_offset(bone.bone), drop)
