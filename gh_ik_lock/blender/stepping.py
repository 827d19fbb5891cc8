"""Whether a rig's animation is stepped, and on which frames its pose changes."""

from collections.abc import Collection

import numpy as np
from bpy.types import FCurve, Object

from ..motion import keys as key_tables
from ..motion import steps
from ..motion.arrays import Frames, Mask
from . import layers
from .bones import with_ancestors
from .curves import evaluate, moves
from .layers import Layer
from .paths import split_bone
from .typed import read_all

FRAMES_TO_LOOK_AT = 12
FLICK = 4


def new_poses(rig: Object, bones: Collection[str], frames: Frames) -> Mask | None:
    """For each frame, whether these bones' pose differs from the frame before.

    None unless everything that moves them is stepped, and holds a pose on some of these frames.
    """
    return Stepping(rig, bones).new_poses(frames)


class Stepping:
    """To ask about many stretches: finding out whether curves are stepped reads all their keys."""

    def __init__(self, rig: Object, bones: Collection[str]) -> None:
        stack = layers.playing(rig)
        # A control without keys moves with the rest of the rig.
        moving = _stepped_curves(stack, set(with_ancestors(rig, bones)))
        self._moving = (_stepped_curves(stack, None) if moving == [] else moving) or []

    def new_poses(self, frames: Frames) -> Mask | None:
        is_new = np.zeros(len(frames), bool)
        for layer, curve in self._moving:
            now, before = (evaluate(curve, layer.action_time(frames - back)) for back in (0, 1))
            is_new |= now != before
        return is_new if is_new.any() and not is_new.all() else None


def _stepped_curves(
    stack: list[Layer], bones: set[str] | None
) -> list[tuple[Layer, FCurve]] | None:
    """The curves that move these bones, or any bone; None as soon as one of them is smooth."""
    found, verdicts = [], []
    for layer in stack:
        for curve in layer.clip.curves:
            bone, rest = split_bone(curve.data_path)
            is_wanted = bone and (bones is None or bone in bones) and "constraints[" not in rest
            if is_wanted and moves(curve):
                verdicts.append(_is_stepped(curve))
                if verdicts[-1] is False:
                    return None
                found.append((layer, curve))
    return found if any(verdicts) or not found else None


def _is_stepped(curve: FCurve) -> bool | None:
    kinds = {each.type for each in curve.modifiers if not each.mute}
    if "STEPPED" in kinds:
        return True
    points = curve.keyframe_points
    if points and points[0].interpolation == "CONSTANT":
        modes = read_all(points, "interpolation", kind=np.int32)
        if (modes[:-1] == key_tables.CONSTANT).all():
            return kinds <= {"CYCLES"}
    first, last = curve.range()[:]
    frames = np.arange(np.ceil(first), last + 1)
    # Most curves are smooth, and show it within a few frames.
    early = np.diff(evaluate(curve, frames[:FRAMES_TO_LOOK_AT])) != 0
    if len(early) > 1 and early.all():
        return False
    values = evaluate(curve, frames)
    # A toe that flicks once says nothing either way.
    return steps.looks_stepped(values) or (
        None if np.count_nonzero(np.diff(values)) <= FLICK else False
    )
