"""The source's turns on the target's joints, before anything is held."""

import numpy as np

from ..motion import rotations, two_bone
from ..motion.arrays import Axes, Points
from .build import NONE, Build, Member, Pose
from .pairing import Link
from .performance import Performance

#: A limb that rests bent by this much shows its hinge.
BENT = np.radians(0.5)


def copied(source: Performance, target: Build, links: dict[int, Link]) -> Pose:
    count, size = len(source.pose), len(target.bones)
    pose = Pose(np.empty((count, size, 3)), np.empty((count, size, 3, 3)))
    pose.turns[:, 0], pose.places[:, 0] = target.home[:3, :3], target.home[:3, 3]
    is_twin, own = target.has_bones_of(source.build), source.unscaled.places
    for joint, parent in enumerate(target.parents.tolist()[1:], 1):
        pose.turns[:, joint] = pose.turns[:, parent]
        pose.places[:, joint] = pose.point(target, parent, target.rest[joint])
        if (link := links.get(joint)) is None:
            continue
        if joint == target.root:
            pose.places[:, joint], pose.turns[:, joint] = _travel(source, target, link.first)
        elif is_twin and source.build.bones[link.first] == target.bones[joint]:
            # Its bones may also slide, as they do in its own clips.
            pose.turns[:, joint] = source.pose.turns[:, link.first]
            above = source.build.numbers.get(target.bones[parent], 0)
            pose.places[:, joint] = pose.places[:, parent] + own[:, link.first] - own[:, above]
        else:
            pose.turns[:, joint] = _turns(source, target, pose, joint, link)
    pose.shift(target, source.pose.seat(source.build) - pose.seat(target))
    return pose


def onto_hinge(build: Build, pose: Pose, limb: Member, rests: Points) -> None:
    """Twist both bones about themselves, so that the limb bends as these joints do at rest."""
    joints = [limb.upper, limb.lower, limb.end]
    at_rest, bones = np.diff(rests, axis=0), np.diff(pose.places[:, joints], axis=1)
    own = build.axes[limb.upper][:, 0] * (1 if limb.is_leg else -1)
    if rotations.angle_between(*at_rest) > BENT:
        own = rotations.unit(rotations.cross(*at_rest))
    hinge = two_bone.hinge_of(bones[:, 0], bones[:, 1], pose.turns[:, limb.upper] @ own)
    for joint, bone in zip(joints, rotations.unit(bones).swapaxes(0, 1), strict=False):
        angle = rotations.angle_about(bone, pose.turns[:, joint] @ own, hinge)
        twist = rotations.to_matrix(rotations.about(bone, angle))
        pose.turns[:, joint] = twist @ pose.turns[:, joint]


def _travel(source: Performance, target: Build, root: int) -> tuple[Points, Axes]:
    """The root goes as far from where it rests as the source's does."""
    build = source.build
    turn = source.pose.turns[:, root] @ build.home[:3, :3].T
    own = rotations.transform(build.home, build.rest[root]) * source.scale
    its = rotations.transform(target.home, target.rest[target.root])
    return source.pose.places[:, root] + turn @ (its - own), turn @ target.home[:3, :3]


def _turns(source: Performance, target: Build, pose: Pose, joint: int, link: Link) -> Axes:
    build, parent = source.build, int(target.parents[joint])
    turns = source.pose.axes(build, link.first)
    if link.share:
        way = rotations.from_matrix(source.pose.axes(build, link.second) @ turns.swapaxes(1, 2))
        turns = rotations.to_matrix(rotations.power(way, link.share)) @ turns
    above = int(build.parents[link.first])
    if joint not in target.named and NONE not in (parent, above):
        # Nothing tells how such a bone rests, so it takes only the turn against its parent.
        own = build.axes[link.first].T @ source.pose.turns[:, above].swapaxes(1, 2) @ turns
        turns = pose.turns[:, parent] @ target.axes[joint] @ own
    return np.asarray(turns @ target.axes[joint].T)
