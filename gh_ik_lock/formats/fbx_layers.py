"""How an FBX animation layer changes the values of those below it."""

from typing import Any

import numpy as np

from ..motion import channels, rotations
from ..motion.arrays import Numbers, Vectors

ADDITIVE, OVERRIDE = 0, 1


def is_on(settings: dict[str, Any], *, any_solo: bool) -> bool:
    return not settings.get("Mute") and (not any_solo or bool(settings.get("Solo")))


def mixed(
    below: Vectors, own: Vectors, weight: Numbers, prop: str, order: str, settings: dict[str, Any]
) -> Vectors:
    """`order` is that of the node's rotation, whose values are in degrees."""
    mode, share = settings.get("BlendMode", ADDITIVE), weight[:, None]
    if mode == OVERRIDE:
        return own
    kept = 1.0 if mode == ADDITIVE else 1 - share
    if prop == "Lcl Scaling" and not settings.get("ScaleAccumulationMode"):
        size = np.abs(below) ** kept * np.abs(own) ** share
        return np.asarray(size * np.sign(below * own if mode == ADDITIVE else own))
    if prop == "Lcl Rotation" and not settings.get("RotationAccumulationMode"):
        lower, upper = (channels.to_quaternions(np.radians(x), order) for x in (below, own))
        if mode != ADDITIVE:
            upper = rotations.multiply(rotations.inverse(lower), upper)
        turn = rotations.multiply(lower, rotations.power(upper, weight))
        return np.degrees(channels.follow(turn, order, np.radians(below)))
    return np.asarray(below * kept + own * share)
