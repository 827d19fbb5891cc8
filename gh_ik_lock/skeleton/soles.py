"""Where a foot meets the ground, as far as the rest pose tells."""

from typing import Any

import numpy as np

from ..motion.rotations import Array, length
from .model import Limb, Skeleton

#: In leg lengths: a figure whose ankles are higher, or its toes lower, does not stand on zero.
HIGHEST_ANKLE, LOWEST_BALL = 0.45, -0.01


def stands_on_zero(rig: Any, skeleton: Skeleton) -> bool:
    """Whether the armature's origin is on the ground. Capture files have it at the hips."""
    bones, up = rig.data.bones, np.array(skeleton.up)
    for leg in skeleton.legs:
        hip, ankle = np.array(bones[leg.upper].head_local), rest_ankle(rig, leg)
        ball = np.array(bones[leg.toe].head_local) if leg.toe else ankle
        size = length(hip - ankle)
        if ankle @ up > HIGHEST_ANKLE * size or ball @ up < LOWEST_BALL * size:
            return False
    return bool(skeleton.legs)


def rest_ankle(rig: Any, leg: Limb) -> Array:
    matrix = np.array(rig.data.bones[leg.end].matrix_local)
    return np.asarray((matrix @ (*(leg.tip or (0.0, 0.0, 0.0)), 1.0))[:3])
