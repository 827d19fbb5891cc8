"""Each joint's left, back and top at rest, so that rest poses and bone rolls do not count."""

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_head
from ...motion.arrays import Axes, Directions, Vectors
from ...motion.rotations import angle_between, cross, length, swing, to_matrix, unit
from ...skeleton import Limb, Skeleton
from ...skeleton.soles import rest_ankle, stands_on_zero
from ...skeleton.surface import Surface

#: A rest pose that is no further than this from the usual one is taken for that. Less is build.
CLEARLY_POSED = np.radians(30)


def body_axes(skeleton: Skeleton) -> Axes:
    up = np.array(skeleton.up)
    return _axes(up, cross(up, np.array(skeleton.forward)))


def limb_axes(
    surface: Surface, limb: Limb, end: str, fingers: dict[str, tuple[str, ...]]
) -> dict[str, Axes]:
    """A limb's are those that it has when it hangs straight down, with the palm inward."""
    rig, skeleton = surface.rig, surface.skeleton
    body = body_axes(skeleton)
    if len(skeleton.legs) > 2 and limb.kind == "LEG":
        # An animal rests as it stands, and the angles of its legs are part of its build.
        return dict.fromkeys(filter(None, (*limb.chain, limb.toe)), body)
    hip, knee = rest_head(rig, limb.upper), rest_head(rig, limb.lower)
    ankle = rest_head(rig, end) if end else rest_ankle(rig, limb)
    thigh, shin, way = knee - hip, ankle - knee, 1 if limb.kind == "LEG" else -1
    # Straight up and down, or out to the side, a limb has its front where the body has.
    left = cross(body[:, 1], unit(hip - ankle))
    if length(left) < np.sin(CLEARLY_POSED):
        left = body[:, 0]
    if angle_between(thigh, shin) > CLEARLY_POSED:
        left = way * cross(thigh, shin)
    found = {limb.upper: _axes(-thigh, left), limb.lower: _axes(-shin, left)}
    if end and limb.kind == "LEG":
        foot = _foot(surface, limb, found[limb.lower])
        found |= dict.fromkeys(filter(None, (end, limb.toe)), foot)
    elif end:
        found[end] = hand = _hand(rig, end, fingers, found[limb.lower])
        for finger in fingers.values():
            ways = np.diff([rest_head(rig, bone) for bone in finger], axis=0)
            for bone, along in zip(finger, [*ways, ways[-1]], strict=True):
                found[bone] = to_matrix(swing(-hand[:, 2], along)) @ hand
    return found


def _foot(surface: Surface, limb: Limb, shin: Axes) -> Axes:
    rig, skeleton = surface.rig, surface.skeleton
    if pad := surface.pad(limb):
        up = -pad.down
    else:
        # Capture may rest with its legs apart, and its feet tilted with them.
        up = np.array(skeleton.up) if stands_on_zero(rig, skeleton) else shin[:, 2]
    usual = _axes(up, body_axes(skeleton)[:, 0])
    if not limb.toe:
        return usual
    left = cross(up, rest_head(rig, limb.toe) - rest_ankle(rig, limb))
    is_turned = length(left) and angle_between(left, usual[:, 0]) > CLEARLY_POSED
    return _axes(up, left) if is_turned else usual


def _hand(rig: Object, hand: str, fingers: dict[str, tuple[str, ...]], forearm: Axes) -> Axes:
    """As its forearm, unless its knuckles clearly say otherwise."""
    order = [x for x in ("index", "middle", "ring", "pinky") if x in fingers]
    if len(order) < 2:
        return forearm
    knuckles = np.array([rest_head(rig, fingers[name][0]) for name in order])
    up = rest_head(rig, hand) - knuckles.mean(axis=0)
    own = _axes(up, cross(knuckles[-1] - knuckles[0], up))
    return own if np.trace(own.T @ forearm) < 1 + 2 * np.cos(CLEARLY_POSED) else forearm


def _axes(up: Vectors, left: Directions) -> Axes:
    back = unit(cross(up, left))
    return np.column_stack([cross(back, unit(up)), back, unit(up)])
