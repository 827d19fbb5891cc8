"""Put a correction straight into keys."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bake.core import InexactBakeError, key_pose
from ...blender import layers
from ...blender.bones import pose_bones, with_ancestors
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...blender.keyed import plain_motion
from ...blender.sampling import PoseSamples, sample_pose
from ...cleanup.signals import running_max
from ...locks.create import create_locks
from ...locks.edit import silenced
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...motion import fk
from ...motion.rotations import Array
from ...skeleton import Skeleton
from ..locks.bake import bake_within
from .correction import Correction
from .moves import Move
from .trial import tried


def key(
    rig: Object,
    correction: Correction,
    followers: dict[str, str],
    animated: slice,
    handmade: list[Lock],
    journal: Journal,
) -> list[str]:
    """Returns notes for the user. Outside `animated` the rig only holds its first or last pose.

    `followers` has the hand or foot that each goes with.
    """
    notes: list[str] = []
    moves = [move for move in correction.moves if move.changed.any()]
    if not any(move.ramps for move in moves):
        return notes
    if not any(move.handle.target for move in moves):
        own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
        try:
            with silenced(handmade):
                return [*notes, *_key_bones(rig, correction, followers, moves, animated, journal)]
        except InexactBakeError:
            pass  # A mechanism in the rig answers the keys in its own way; live locks show how.
    locks = create_locks(rig, correction.requests(), journal)
    return [*notes, *bake_within(rig, locks, journal)]


def _key_bones(
    rig: Object,
    correction: Correction,
    followers: dict[str, str],
    moves: list[Move],
    animated: slice,
    journal: Journal,
) -> list[str]:
    samples = correction.motion.samples
    changed = np.any([move.changed for move in moves], axis=0)
    whole = _replaces_action(rig, samples.frames[animated], changed[animated])
    rows = animated if whole else np.flatnonzero(running_max(changed, 1))
    if all(map(_is_plain, moves)) and _are_keyed(rig, correction.skeleton, followers):
        bones = [name for move in moves for name in move.handle.keyed_bones]
        turned = {
            name
            for move in moves
            if move.handle.turns or move.rides_on
            for name in move.handle.keyed_bones
        }
        wanted = replace(samples, pose=correction.pose(moves))
        wanted, bones = _with_followers(rig, samples, wanted, followers), [*bones, *followers]
        parents = [above.name for name in bones if (above := pose_bones(rig)[name].parent)]
        wanted = replace(wanted, pose={x: wanted.pose[x] for x in (*bones, *parents)}).at(rows)
    else:
        trial = tried(rig, correction.requests(), samples.frames[rows])
        wanted, bones, turned = trial.pose, trial.bones, trial.turned
    return key_pose(rig, wanted, bones, journal, whole=whole, rotation_only=turned)


def _is_plain(move: Move) -> bool:
    """Whether its pose is known without making its locks, which is slow on a long take."""
    handle, limb = move.handle, move.handle.turns
    is_switched = handle.is_on is not None and not handle.is_on.all()
    return not (is_switched or move.left_out or (limb and (limb.is_free or limb.tip)))


def _are_keyed(rig: Object, skeleton: Skeleton, followers: dict[str, str]) -> bool:
    """Whether only keys move the followers and what they follow."""
    if any(limb.is_free and limb.end in followers.values() for limb in skeleton.limbs):
        return False
    bones = [*followers, *followers.values()]
    return not bones or plain_motion(rig, bones, np.zeros(1)) is not None


def _with_followers(
    rig: Object, before: PoseSamples, after: PoseSamples, followers: dict[str, str]
) -> PoseSamples:
    if not followers:
        return after

    def move_of(bone: str) -> Array:
        known = [name for name in with_ancestors(rig, [bone]) if name in after.pose]
        return after.pose[known[-1]] @ fk.inverted(before.pose[known[-1]]) if known else np.eye(4)

    own = sample_pose(rig, followers, before.frames)
    pose = {bone: move_of(followers.get(bone, bone)) @ x for bone, x in own.pose.items()}
    return replace(after, pose=after.pose | pose, channels=after.channels | own.channels)


def _replaces_action(rig: Object, frames: Array, changed: Array) -> bool:
    """Whether to rewrite whole curves, so that the action keeps its length and still loops."""
    stack = layers.playing(rig)
    if not stack or stack[-1].placed or any(layer.clip != stack[-1].clip for layer in stack):
        return False
    clip = stack[-1].clip
    is_whole_action = np.abs(frames[[0, -1]] - clip.span).max() < 1
    reaches_an_end = changed[[0, -1]].any() or any(curve.modifiers for curve in clip.curves)
    return bool(is_whole_action and reaches_an_end)
