"""Bones that are keyed to move with a foot or a hand, such as those that game engines read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from bpy.types import Constraint, Object

from ..blender import layers, tags
from ..blender.bones import pose_bones, rest_matrix, with_ancestors
from ..blender.curves import Clip, evaluate, is_playing
from ..blender.dependencies import bones_behind
from ..blender.keyed import KeyedBones
from ..blender.paths import bone_path
from ..motion import fk, rotations
from ..motion.arrays import Frames, Points, PoseMatrices
from .controls import ik_chains
from .joints import Joint, Tree, common_ancestor, read_tree
from .lines import length_along
from .model import Limb, Skeleton
from .naming import Role
from .recognition import recognise
from .samples import clips_moving

POSES = 16
MOST_CLIPS = 8
# Distances are shares of the limb's length.
STILL = 0.01
TIGHT = 0.03
NEAR = 0.6
# An IK goal leaves its foot behind wherever the leg could not reach it.
MOST = 0.6


def followers(rig: Object, bone: str) -> list[str]:
    """The bones outside this one's hierarchy that follow it by their keys, in the clip that plays.

    Of a group that follows together, only the topmost.
    """
    return followers_by_bone(rig, [bone]).get(bone, [])


def followers_by_bone(rig: Object, bones: Sequence[str]) -> dict[str, list[str]]:
    """The same for several, from one reading of the clip. Those without any may be left out."""
    clip = _playing_clip(rig) if bones else None
    found = next(_following(rig, bones, [clip])) if clip else {}
    return {bone: _topmost(joints) for bone, joints in found.items()}


def usual_followers(rig: Object, bone: str) -> list[str]:
    """Also those of most of the file's clips, or without any, those that rest as followers do."""
    return usual_followers_by_bone(rig, [bone])[bone]


def usual_followers_by_bone(rig: Object, bones: Sequence[str]) -> dict[str, list[str]]:
    """The same for several, from one reading of the clips."""
    above = [each.name for bone in bones for each in pose_bones(rig)[bone].parent_recursive[:2]]
    clips = list(islice(clips_moving(rig, [*bones, *above]), MOST_CLIPS))
    in_each, playing = list(_following(rig, bones, clips or [None])), followers_by_bone(rig, bones)
    joints, result = read_tree(rig).joints, {}
    for bone in bones:
        votes = Counter(joint for found in in_each for joint in found.get(bone, ()))
        usual = [joint for joint, count in votes.items() if 2 * count >= len(clips)]
        own = [joints[name] for name in playing.get(bone, ())]
        result[bone] = _topmost(list(dict.fromkeys([*own, *usual])))
    return result


def _topmost(joints: list[Joint]) -> list[str]:
    return [joint.name for joint in joints if set(joints).isdisjoint(joint.ancestors())]


class _Leader:
    """A bone, and those that might follow it."""

    def __init__(self, rig: Object, tree: Tree, skeleton: Skeleton, bone: str) -> None:
        self.joint, limbs = tree.joints[bone], skeleton.limbs
        self.limb = limb = next((x for x in limbs if bone in (*x.chain, x.toe, x.control)), None)
        self.size = _size(self.joint, limb, tree)
        self.loose = _loose_bones(rig, tree, skeleton, self.joint) if self.size else []
        self.rivals = [x.end for x in limbs if x is not limb and limb and x.kind == limb.kind]

    def candidates(self, travels: dict[Joint, float]) -> list[Joint]:
        moving = {joint for joint in self.loose if travels[joint] > STILL * self.size}
        return [
            joint
            for joint in self.loose
            if _is_named_after(joint, self.joint, self.limb)
            or not moving.isdisjoint((joint, *joint.ancestors()))
        ]

    def is_followed_by(self, joint: Joint, pose: dict[str, PoseMatrices]) -> bool:
        return _is_nearest(pose, joint, self.joint, self.rivals, self.size) and any(
            _follows(pose, joint, each, self.limb, self.size)
            for each in _with_wrist(self.joint, self.limb)
        )


def _following(
    rig: Object, bones: Sequence[str], clips: Sequence[Clip | None]
) -> Iterator[dict[str, list[Joint]]]:
    """The followers of each bone, in each clip. None stands for the rest pose."""
    tree, skeleton = read_tree(rig), recognise(rig)
    leaders = [_Leader(rig, tree, skeleton, bone) for bone in bones if bone in tree.joints]
    loose = {joint for leader in leaders for joint in leader.loose}
    for clip in clips:
        frames = np.unique(np.round(np.linspace(*clip.span, POSES))) if clip else np.zeros(1)
        travels = {joint: _travel(clip, joint, frames) if clip else 0.0 for joint in loose}
        possible = {leader: own for leader in leaders if (own := leader.candidates(travels))}
        needed = [name for leader in possible for name in (leader.joint.name, *leader.rivals)]
        needed += [joint.name for own in possible.values() for joint in own]
        pose = _pose(rig, list(dict.fromkeys(needed)), frames, clip) if needed else {}
        yield {
            leader.joint.name: [joint for joint in own if leader.is_followed_by(joint, pose)]
            for leader, own in possible.items()
        }


def _pose(
    rig: Object, bones: list[str], frames: Frames, clip: Clip | None
) -> dict[str, PoseMatrices]:
    if clip:
        return KeyedBones(rig, bones, frames, clip).pose()
    return {x: rest_matrix(rig, x)[None] for x in with_ancestors(rig, bones)}


def _playing_clip(rig: Object) -> Clip | None:
    """The topmost layer that sets the pose, rather than adding to it."""
    stack = [layer for layer in layers.playing(rig) if layer.clip.curves]
    whole = [layer for layer in stack if layer.replaces] or stack
    return max(reversed(whole), key=lambda layer: len(layer.clip.curves)).clip if whole else None


def _size(leader: Joint, limb: Limb | None, tree: Tree) -> float:
    line = [tree.joints[x] for x in limb.chain] if limb else [leader, *leader.ancestors()][:3]
    return length_along(line) + (float(np.linalg.norm(limb.ankle)) if limb else 0.0)


def _loose_bones(rig: Object, tree: Tree, skeleton: Skeleton, leader: Joint) -> list[Joint]:
    """What is no part of the body, and has only its keys to move it."""
    body = {tree.joints[name] for limb in skeleton.limbs for name in limb.chain} | {leader}
    carriers = {above for joint in body for above in joint.ancestors()}
    # The parent of an IK target keeps with the foot too, but it leads.
    carriers |= {tree.joints[x] for x in bones_behind(rig, [leader.name]) if x in tree.joints}
    controls = {name for limb in skeleton.limbs for name in (limb.pole, limb.control)}
    controls |= {chain.target for chain in ik_chains(rig)}
    loose = []
    waiting = [joint for joint in tree.joints.values() if joint.parent is None]
    for joint in waiting:
        if joint in body or (joint.role is Role.HEAD and joint not in carriers):
            continue
        if joint not in carriers:
            constraints = pose_bones(rig)[joint.name].constraints
            is_tied = any(_is_tie(constraint) for constraint in constraints)
            # Moving only the end of a spare chain would pull that chain apart.
            is_chain = joint.role in (Role.UPPER, Role.LOWER)
            if is_tied or is_chain or joint.hint.is_pole or joint.name in controls:
                continue
            loose.append(joint)
        waiting += joint.children
    return loose


def _is_tie(constraint: Constraint) -> bool:
    is_ours = tags.is_ours(constraint)
    has_target = getattr(constraint, "target", None) or constraint.type == "ARMATURE"
    return bool(has_target and not (is_ours or constraint.mute))


def _travel(clip: Clip, joint: Joint, frames: Frames) -> float:
    """Only location keys can keep a bone with a limb that bends."""
    curves = (clip.find(bone_path(joint.name, "location"), index) for index in range(3))
    return max(
        (float(np.ptp(evaluate(x, frames))) for x in curves if x and is_playing(x)), default=0.0
    )


def _is_named_after(joint: Joint, leader: Joint, limb: Limb | None) -> bool:
    name = joint.hint
    kind, side = (limb.kind, limb.side) if limb else (leader.hint.kind, leader.hint.side)
    is_end = name.role is Role.END or (name.is_ik and name.role in (Role.HEEL, Role.TOE))
    return is_end and (name.kind, name.side) == (kind, side)


def _with_wrist(leader: Joint, limb: Limb | None) -> list[Joint]:
    """A hand's IK goal sits at the wrist, which may be a bone of its own."""
    wrist = leader.parent
    is_wrist = wrist and limb and wrist.role is Role.END and wrist.name in limb.chain
    return [leader, wrist] if wrist and is_wrist else [leader]


def _is_nearest(
    pose: dict[str, PoseMatrices], joint: Joint, leader: Joint, rivals: list[str], size: float
) -> bool:
    """Poles keep their distance, and in a hop the other foot's followers move alike."""

    def distance(bone: str) -> float:
        return float(np.median(rotations.length(pose[bone][:, :3, 3] - pose[joint.name][:, :3, 3])))

    own = distance(leader.name)
    return own < NEAR * size and all(own < distance(rival) for rival in rivals)


def _follows(
    pose: dict[str, PoseMatrices], joint: Joint, leader: Joint, limb: Limb | None, size: float
) -> bool:
    # What moves both, such as the root, shows nothing about the one following the other.
    shared = common_ancestor([joint, leader])
    base = fk.inverted(pose[shared.name]) if shared else np.eye(4)
    lead, place = base @ pose[leader.name], (base @ pose[joint.name])[:, :3, 3]
    travel = _extent(lead[:, :3, 3])
    apart = place - lead[:, :3, 3]
    if travel < 2 * STILL * size and _is_named_after(joint, leader, limb):
        return bool(np.median(rotations.length(apart)) < 0.1 * size)
    offsets = rotations.transform(fk.inverted(lead), place)
    carried = rotations.transform(lead, np.median(offsets, axis=0))
    held = rotations.length(place - carried) < min(TIGHT * size, 0.15 * travel)
    if held.mean() < MOST:
        return False
    return _extent(place[held]) > max(STILL * size, 0.3 * travel) or (
        _is_named_after(joint, leader, limb) and _extent(place) > 0.3 * travel
    )


def _extent(points: Points) -> float:
    return float(rotations.length(np.ptp(points, axis=0)))
