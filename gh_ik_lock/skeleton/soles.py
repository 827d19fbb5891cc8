"""Where a foot meets the ground, as far as the rest pose tells."""

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_head, rest_matrix
from ..motion.arrays import Points
from ..motion.rotations import length
from .model import Limb, Skeleton

#: In leg lengths: a figure whose ankles are higher, or its toes lower, does not stand on zero.
HIGHEST_ANKLE, LOWEST_BALL = 0.45, -0.01
SAME_HEIGHT = 0.02


def stands_on_zero(rig: Object, skeleton: Skeleton) -> bool:
    """Whether the armature's origin is on the ground. Capture files have it at the hips."""
    up = np.array(skeleton.up)
    heights = []
    for leg in skeleton.legs:
        hip, ankle = rest_head(rig, leg.upper), rest_ankle(rig, leg)
        ball = rest_head(rig, leg.toe) if leg.toe else ankle
        size = length(hip - ankle)
        if ankle @ up > HIGHEST_ANKLE * size or ball @ up < LOWEST_BALL * size:
            return False
        heights.append(np.array([ankle @ up, ball @ up]) / size)
    # Some files take a frame of the animation for their rest pose, with a foot in the air.
    pairs = (sum(np.abs(own - x).max() < SAME_HEIGHT for x in heights) > 1 for own in heights)
    return bool(heights) and all(pairs)


def rest_ankle(rig: Object, leg: Limb) -> Points:
    return np.asarray((rest_matrix(rig, leg.end) @ (*leg.ankle, 1.0))[:3])
