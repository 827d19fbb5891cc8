"""The controls of the chest, the head and the shoulders.

Each adds a turn to a line of bones, in equal shares, on top of their own pose. So those bones keep
their keys, and pose as usual.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender.bones import parent_of, pose_bones, rest_bones, rest_head
from ..motion.arrays import Points, Vectors
from ..motion.rotations import length, unit
from ..skeleton import Skeleton
from ..skeleton.joints import read_tree
from ..skeleton.levers import levers_of, neck_of
from ..skeleton.ties import POSING_BEND
from . import layout
from .layout import Layout

CHEST, HEAD, SHOULDERS = "Chest", "Head", ("ShoulderLeft", "ShoulderRight")
#: In leg lengths: how far above its joint the middle of a chest or a head is taken to be.
MIDDLE = 0.12
#: The cosine within which a nameless neck stands upright.
UPRIGHT = 0.7


@dataclass(frozen=True)
class Bend:
    label: str
    bones: tuple[str, ...]

    @property
    def control(self) -> str:
        return f"IK_{self.label}"

    @property
    def share(self) -> str:
        """The mechanism bone that holds each bone's share of the turn."""
        return f"{layout.MECHANISM_PREFIX}{self.label}_Share"

    @property
    def constraint(self) -> str:
        return f"{POSING_BEND} {self.control}"


@dataclass(frozen=True)
class PlannedBend(Bend):
    parent: str
    joint: Points
    #: From the middle of its joints to what is dragged.
    lever: Vectors


def plan(rig: Object, skeleton: Skeleton, body: Layout, size: float) -> Iterator[PlannedBend]:
    """A skeleton gets those that it has bones for."""
    up = np.array(skeleton.up)

    def upright(label: str, bones: list[str], parent: str) -> PlannedBend:
        joints = np.array([rest_head(rig, bone) for bone in bones])
        lever = up * (max((joints[-1] - joints.mean(axis=0)) @ up, 0) + MIDDLE * size)
        return PlannedBend(label, tuple(bones), parent, joints[-1], lever)

    if body.lowest_spine:
        spine = list(skeleton.spine[skeleton.spine.index(body.lowest_spine) :])
        yield upright(CHEST, spine[1:] or spine, layout.SPINE)
    if neck := neck_of(rig, skeleton) or _nameless_neck(rig, skeleton):
        yield upright(HEAD, neck, parent_of(rig, neck[0]))
    for label, side in zip(SHOULDERS, ("HandLeft", "HandRight"), strict=True):
        upper = layout.limb_of(rig, skeleton, side).upper
        if clavicle := levers_of(rig, skeleton, upper)[1]:
            joint = rest_head(rig, upper)
            lever = joint - rest_head(rig, clavicle)
            if length(lever) > 0.01 * size:
                yield PlannedBend(label, (clavicle,), parent_of(rig, clavicle), joint, lever)


def _nameless_neck(rig: Object, skeleton: Skeleton) -> list[str]:
    """The first two bones of the longest line that rises from the chest and carries no arm."""
    joints = read_tree(rig).joints
    if not skeleton.spine:
        return []
    chest = joints[skeleton.spine[-1]]
    arms = {above for arm in skeleton.arms for above in joints[arm.upper].ancestors()}
    arms |= {joints[arm.upper] for arm in skeleton.arms}
    rising = (
        each
        for each in chest.children
        if each not in arms and unit(np.array(each.head - chest.head)) @ skeleton.up > UPRIGHT
    )
    neck = max(rising, key=chest.reach_through, default=None)
    return [joint.name for joint in neck.main_path()[:2]] if neck else []


def read(rig: Object) -> list[Bend]:
    """Those that are there, with their bones from the hips outward."""
    added, found = layout.added_bones(rig), []
    for bend in (Bend(label, ()) for label in (CHEST, HEAD, *SHOULDERS)):
        own = (x.name for x in rest_bones(rig))
        bones = tuple(x for x in own if bend.constraint in pose_bones(rig)[x].constraints)
        if bones and bend.control in added and bend.share in added:
            found.append(Bend(bend.label, bones))
    return found
