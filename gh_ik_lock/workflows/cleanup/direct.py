"""The pose that a plan's locks would give, worked out without making them."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender.bones import pose_bones, with_ancestors
from ...blender.keyed import plain_motion
from ...blender.sampling import PoseSamples, sample_pose
from ...cleanup.ramps import total_influence
from ...locks.live.followers import followers_of
from ...motion import fk
from ...motion.rotations import Array
from ...skeleton import Skeleton
from ...skeleton.limits import final_limits
from .limb_pose import Pose, reaching
from .moves import Move
from .plan import MovePlan
from .trial import Trial


def worked_out(rig: Object, plan: MovePlan, moves: list[Move], rows: Array | slice) -> Trial | None:
    """None where only the locks themselves can tell."""
    skeleton, samples = plan.skeleton, plan.motion.samples
    tops = (bone for move in moves for bone in move.handle.keyed_bones[:1])
    followers = dict(followers_of(rig, skeleton, *tops))
    if not all(_is_plain(rig, move) for move in moves) or not _are_keyed(rig, skeleton, followers):
        return None
    bones = [*(name for move in moves for name in move.handle.keyed_bones), *followers]
    turned = {
        name
        for move in moves
        if move.handle.turns or move.rides_on
        for name in move.handle.keyed_bones
    }
    wanted = replace(samples, pose=_pose_after(rig, plan, moves))
    wanted = _with_followers(rig, samples, wanted, followers)
    parents = [above.name for name in bones if (above := pose_bones(rig)[name].parent)]
    wanted = replace(wanted, pose={name: wanted.pose[name] for name in (*bones, *parents)})
    return Trial(wanted.at(rows), bones, turned)


def _is_plain(rig: Object, move: Move) -> bool:
    handle, limb = move.handle, move.handle.turns
    is_switched = handle.is_on is not None and not handle.is_on.all()
    is_limited = any(final_limits(rig, bone) for bone in handle.keyed_bones)
    return not (is_switched or is_limited or move.left_out or (limb and (limb.is_free or limb.tip)))


def _are_keyed(rig: Object, skeleton: Skeleton, followers: dict[str, str]) -> bool:
    """Whether only keys move the followers and what they follow."""
    if any(limb.is_free and limb.end in followers.values() for limb in skeleton.limbs):
        return False
    bones = [*followers, *followers.values()]
    return not bones or plain_motion(rig, bones, np.zeros(1)) is not None


def _pose_after(rig: Object, plan: MovePlan, moves: list[Move]) -> Pose:
    animated = plan.motion.samples.pose
    pose = {name: plan.placed(name) for name in animated}
    for move in moves:
        goal, bone = move.matrices(move.changed.astype(float)), move.handle.bone
        if move.handle.turns:
            on = total_influence(move.ramps, len(goal))
            pose |= reaching(rig, move.handle.turns, pose, goal, on, move.backward)
        elif move.rides_on:
            foot, parent, above = move.rides_on
            pose[parent] = pose[foot] @ fk.inverted(animated[foot]) @ animated[parent]
            pose[bone] = pose[parent] @ fk.inverted(above) @ goal
        else:
            pose[bone] = goal
    return pose


def _with_followers(
    rig: Object, before: PoseSamples, after: PoseSamples, followers: dict[str, str]
) -> PoseSamples:
    """`followers` has the hand or foot that each goes with."""
    if not followers:
        return after

    def move_of(bone: str) -> Array:
        known = [name for name in with_ancestors(rig, [bone]) if name in after.pose]
        return after.pose[known[-1]] @ fk.inverted(before.pose[known[-1]]) if known else np.eye(4)

    own = sample_pose(rig, followers, before.frames)
    pose = {bone: move_of(followers.get(bone, bone)) @ x for bone, x in own.pose.items()}
    return replace(after, pose=after.pose | pose, channels=after.channels | own.channels)
