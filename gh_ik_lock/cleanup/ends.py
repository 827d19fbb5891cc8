"""A pose that other clips share must come out alike in all. So its change goes by it alone."""

from dataclasses import replace

import numpy as np

from ..motion.arrays import Mask, PerFrame
from ..motion.rotations import IDENTITY, length, power
from .feet import toe_bend
from .floor import TOUCHING
from .soles import TIP
from .tracks import UP, Figure

#: In leg lengths. A foot that is deeper belongs to a pose in the air.
DEEPEST = 0.06
#: And one that is this near the floor is left where it is.
ALREADY_ON = 0.003


def settled(figure: Figure, row: int, share: PerFrame, fixed: list[Mask], fps: float) -> Figure:
    """With the soles of that row on the shared floor, and that share of their change elsewhere."""
    if figure.floor is None:
        return figure
    limbs = []
    for track, is_fixed in zip(figure.limbs, fixed, strict=True):
        pose = track.at(np.array([row]))
        gaps = pose.heights - figure.floor
        if (
            track.is_leg
            and track.is_chosen
            and not is_fixed.any()
            and gaps.min() > -DEEPEST * track.size
        ):
            bend = toe_bend(pose, gaps[:, TIP] - min(gaps[:, :TIP].min(), 0), fps)
            gap = pose.with_toes(bend).heights.min() - figure.floor
            rise = -gap * (gap < TOUCHING * track.size * pose.flatness[0])
            rise *= abs(gap) > ALREADY_ON * track.size
            slack = track.size - length(pose.ankle - pose.hip)[0] if track.is_jointed else np.inf
            rise = max(rise, -max(slack, 0) / 2)
            moved = track.with_foot(track.ball + np.outer(share * rise, UP), IDENTITY)
            track = moved.with_toes(power(np.tile(bend, (len(share), 1)), share))
        limbs.append(track)
    return replace(figure, limbs=limbs)
