"""What the rise and fall of the hips tell about what bears the body."""

import numpy as np

from ..motion.arrays import PerFrame
from ..motion.rotations import eased
from ..motion.signals import frames_in, smooth
from .tracks import GRAVITY, LimbTrack, body_path, body_size

#: As a share of gravity: only the ground, or the lack of it, shakes a body so.
BOUNCE = 0.45


def upward(limbs: list[LimbTrack], fps: float) -> PerFrame:
    """The acceleration of the limbs' tops, as a share of gravity."""
    height = body_path(limbs)[:, 2] / body_size(limbs)
    step = min(frames_in(1 / 30, fps), (len(height) - 1) // 2)
    changes = height[2 * step :] - 2 * height[step:-step] + height[: -2 * step]
    return np.pad(changes * (fps / step) ** 2 / GRAVITY, step, "edge")


def falling(limbs: list[LimbTrack], fps: float) -> PerFrame:
    """From 0 for a body that is borne to 1 for one that falls."""
    return eased(-smooth(upward(limbs, fps), frames_in(0.05, fps)) / BOUNCE)
