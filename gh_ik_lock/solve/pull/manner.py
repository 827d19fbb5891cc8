"""How the animator wants a body to give."""

from dataclasses import dataclass

from ...motion.arrays import PerFrame


@dataclass(frozen=True)
class Manner:
    """From 0 to 1 on each frame: how much each part gives, 0.5 as in most people; and the gaze."""

    spine: PerFrame
    hips: PerFrame
    knees: PerFrame
    gaze: PerFrame
    #: Not a share: the frames that a sudden change of the body's answer is spread over.
    calm: PerFrame
