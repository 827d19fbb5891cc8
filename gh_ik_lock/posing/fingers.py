"""What each finger is called, and which way it curls."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from .. import names
from ..blender.bones import rest_bones, rest_head
from ..motion import rotations
from ..motion.arrays import Points, Vectors
from ..skeleton import Limb, Skeleton
from ..skeleton.naming import FINGERS, finger_name
from .layout import MECHANISM_PREFIX


@dataclass(frozen=True)
class Finger:
    label: str
    hand: str
    bones: tuple[str, ...]
    knuckle: Points
    tip: Points
    # The way that the tip moves as the finger curls.
    inward: Vectors

    @property
    def control(self) -> str:
        return f"IK_{self.label}"

    @property
    def curl(self) -> str:
        return f"{MECHANISM_PREFIX}{self.label}_Curl"

    @property
    def length(self) -> float:
        return float(rotations.length(self.tip - self.knuckle))


def fingers_of(rig: Object, skeleton: Skeleton, arm: Limb) -> list[Finger]:
    wrist = rest_head(rig, arm.end)
    forearm = wrist - rest_head(rig, arm.lower)
    points = {chain: _points(rig, chain, wrist, forearm) for chain in arm.fingers}
    labels = _labels(points, wrist)
    thumb = next((points[chain] for chain, label in labels.items() if label == "Thumb"), None)
    others = [line for line in points.values() if line is not thumb]
    along = rotations.unit(
        np.sum([line[-1] - wrist for line in others], axis=0) if others else forearm
    )
    thumbward = np.array(skeleton.forward) if thumb is None else thumb[-1] - wrist
    if len(others) > 1:
        # The row of knuckles lies flatter in the palm than the thumb does.
        knuckles = sorted((line[0] for line in others), key=lambda x: float(x @ thumbward))
        thumbward = knuckles[-1] - knuckles[0] + 1e-3 * thumbward
    left = np.cross(skeleton.up, skeleton.forward)
    twin = next(other for other in skeleton.arms if other is not arm)
    is_left = left @ (rest_head(rig, arm.upper) - rest_head(rig, twin.upper)) > 0
    palm = rotations.unit(np.cross(along, thumbward)) * (1 if is_left else -1)
    across = np.cross(along, palm) * (1 if is_left else -1)
    return [
        Finger(
            label=labels[chain] + arm.side.title(),
            hand=arm.end,
            bones=chain,
            knuckle=line[0],
            tip=line[-1],
            inward=palm + across if line is thumb else palm,
        )
        for chain, line in points.items()
    ]


def _points(rig: Object, chain: tuple[str, ...], wrist: Points, forearm: Vectors) -> Points:
    """The joints and the tip. Tails are not trusted: after an import they point anywhere."""
    heads = [rest_head(rig, name) for name in chain]
    last = rest_bones(rig)[chain[-1]]
    steps = (
        *(child.head_local - last.head_local for child in last.children if len(chain) == 1),
        0.8 * (heads[-1] - [wrist, *heads][-2]),
        np.array((last.tail_local - last.head_local).normalized()) * rotations.length(forearm) / 5,
    )
    step = next(
        x for x in map(np.array, steps) if rotations.length(x) > 0.01 * rotations.length(forearm)
    )
    return np.array([*heads, heads[-1] + step])


def _labels(points: dict[tuple[str, ...], Points], wrist: Points) -> dict[tuple[str, ...], str]:
    """By name; otherwise the thumb starts nearest the wrist, and the rest follow in a row."""
    order = sorted(points, key=lambda chain: float(rotations.length(points[chain][0] - wrist)))
    if len(order) > 1:
        start = points[order[0]][-1]
        order[1:] = sorted(order[1:], key=lambda x: float(rotations.length(points[x][0] - start)))
    named = {chain: finger_name(chain[0]) for chain in order}
    spare = [finger for finger in FINGERS[len(order) == 1 :] if finger not in named.values()]
    labels: dict[tuple[str, ...], str] = {}
    for chain, name in named.items():
        label = name or (spare.pop(0) if spare else "finger")
        labels[chain] = names.unique(label.title(), "", list(labels.values()))
    return labels
