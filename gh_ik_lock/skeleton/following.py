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
    clip = _playing_clip(rig)
    return _topmost(next(_following(rig, bone, [clip]), [])) if clip else []


def usual_followers(rig: Object, bone: str) -> list[str]:
    """Also those of most of the file's clips, or without any, those that rest as followers do."""
    above = [each.name for each in pose_bones(rig)[bone].parent_recursive[:2]]
    clips = list(islice(clips_moving(rig, [bone, *above]), MOST_CLIPS))
    votes = Counter(joint for found in _following(rig, bone, clips or [None]) for joint in found)
    usual = [joint for joint, count in votes.items() if 2 * count >= len(clips)]
    playing = [read_tree(rig).joints[name] for name in followers(rig, bone)]
    return _topmost(list(dict.fromkeys([*playing, *usual])))


def _topmost(joints: list[Joint]) -> list[str]:
    return [joint.name for joint in joints if set(joints).isdisjoint(joint.ancestors())]


def _following(rig: Object, bone: str, clips: Sequence[Clip | None]) -> Iterator[list[Joint]]:
    """The followers in each clip. None stands for the rest pose."""
    tree = read_tree(rig)
    if (leader := tree.joints.get(bone)) is None:
        return
    skeleton = recognise(rig)
    limb = next((x for x in skeleton.limbs if bone in (*x.chain, x.toe, x.control)), None)
    size, loose = _size(leader, limb, tree), _loose_bones(rig, tree, skeleton, leader)
    rivals = [x.end for x in skeleton.limbs if x is not limb and limb and x.kind == limb.kind]
    for clip in clips:
        frames = np.unique(np.round(np.linspace(*clip.span, POSES))) if clip else np.zeros(1)
        moving = {x for x in loose if clip and _travels(clip, x, frames, STILL * size)}
        possible = [
            joint
            for joint in loose
            if _is_named_after(joint, leader, limb)
            or not moving.isdisjoint((joint, *joint.ancestors()))
        ]
        if not possible or not size:
            yield []
            continue
        pose = _pose(rig, [bone, *rivals, *(x.name for x in possible)], frames, clip)
        yield [
            joint
            for joint in possible
            if _is_nearest(pose, joint, leader, rivals, size)
            and any(_follows(pose, joint, x, limb, size) for x in _with_wrist(leader, limb))
        ]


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


def _travels(clip: Clip, joint: Joint, frames: Frames, least: float) -> bool:
    """Only location keys can keep a bone with a limb that bends."""
    curves = (clip.find(bone_path(joint.name, "location"), index) for index in range(3))
    return any(x and is_playing(x) and np.ptp(evaluate(x, frames)) > least for x in curves)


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
