"""Where a foot meets the ground, as far as the rest pose tells."""

from typing import Any

import numpy as np

from ..motion.rotations import Array, length
from .model import Limb, Skeleton

#: In leg lengths: a figure whose ankles are higher, or its toes lower, does not stand on zero.
HIGHEST_ANKLE, LOWEST_BALL = 0.45, -0.01
SAME_HEIGHT = 0.02


def stands_on_zero(rig: Any, skeleton: Skeleton) -> bool:
    """Whether the armature's origin is on the ground. Capture files have it at the hips."""
    bones, up = rig.data.bones, np.array(skeleton.up)
    heights = []
    for leg in skeleton.legs:
        hip, ankle = np.array(bones[leg.upper].head_local), rest_ankle(rig, leg)
        ball = np.array(bones[leg.toe].head_local) if leg.toe else ankle
        size = length(hip - ankle)
        if ankle @ up > HIGHEST_ANKLE * size or ball @ up < LOWEST_BALL * size:
            return False
        heights.append(np.array([ankle @ up, ball @ up]) / size)
    # Some files take a frame of the animation for their rest pose, with a foot in the air.
    pairs = (sum(np.abs(own - x).max() < SAME_HEIGHT for x in heights) > 1 for own in heights)
    return bool(heights) and all(pairs)


def rest_ankle(rig: Any, leg: Limb) -> Array:
    matrix = np.array(rig.data.bones[leg.end].matrix_local)
    return np.asarray((matrix @ (*(leg.tip or (0.0, 0.0, 0.0)), 1.0))[:3])
