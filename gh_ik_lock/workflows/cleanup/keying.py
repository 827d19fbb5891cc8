"""Put a correction straight into keys."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...bake.core import InexactBakeError, bones_to_watch, key_pose
from ...blender import layers
from ...blender.curves import Clip
from ...blender.journal import Journal, temporarily
from ...cleanup.signals import running_max
from ...locks.create import create_locks
from ...locks.edit import silenced
from ...locks.model import Lock
from ...locks.plan import followers_of
from ...locks.pose import locked_pose
from ...locks.sharing import own_clip
from ...locks.store import Store
from ...motion.rotations import Array
from ...skeleton import Skeleton
from ..locks.bake import bake_within, moved_bones, only_turned
from .correction import Correction
from .moves import Move


def key(
    rig: Object,
    skeleton: Skeleton,
    correction: Correction,
    animated: slice,
    handmade: list[Lock],
    journal: Journal,
) -> list[str]:
    """Returns notes for the user. Outside `animated` the rig only holds its first or last pose."""
    notes: list[str] = []
    moves = [move for move in correction.moves if move.changed.any()]
    if not moves:
        return notes
    if not any(move.handle.target for move in moves):
        own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
        try:
            with silenced(handmade):
                return [*notes, *_key_bones(rig, skeleton, correction, moves, animated, journal)]
        except InexactBakeError:
            pass  # A mechanism in the rig answers the keys in its own way; live locks show how.
    locks = create_locks(rig, correction.requests(), journal)
    return [*notes, *bake_within(rig, locks, journal)]


def _key_bones(
    rig: Object,
    skeleton: Skeleton,
    correction: Correction,
    moves: list[Move],
    animated: slice,
    journal: Journal,
) -> list[str]:
    samples = correction.motion.samples
    changed = np.any([move.changed for move in moves], axis=0)
    whole = _replaces_action(rig, samples.frames[animated], changed[animated])
    rows = animated if whole else np.flatnonzero(running_max(changed, 1))
    if all(_is_plain(rig, skeleton, move) for move in moves):
        bones = [name for move in moves for name in move.handle.keyed_bones]
        turned = {
            name
            for move in moves
            if move.handle.turns or move.rides_on
            for name in move.handle.keyed_bones
        }
        wanted = replace(samples, pose=correction.pose(moves, bones)).at(rows)
    else:
        with temporarily() as trial:
            locks = create_locks(rig, correction.requests(), trial)
            bones, turned = moved_bones(locks), only_turned(locks)
            wanted = locked_pose(Store(rig), bones_to_watch(rig, bones), samples.frames[rows])
    return key_pose(rig, wanted, bones, journal, whole=whole, rotation_only=turned)


def _is_plain(rig: Object, skeleton: Skeleton, move: Move) -> bool:
    """Whether its pose is known without making its locks, which is slow on a long take."""
    handle, limb = move.handle, move.handle.turns
    is_switched = handle.is_on is not None and not handle.is_on.all()
    if is_switched or (limb and (limb.is_free or limb.tip)):
        return False
    return bool(move.rides_on) or not followers_of(
        rig, skeleton, limb.upper if limb else handle.bone
    )


def _replaces_action(rig: Object, frames: Array, changed: Array) -> bool:
    """Whether to rewrite whole curves, so that the action keeps its length and still loops."""
    stack = layers.playing(rig)
    if not stack or stack[-1].placed or any(layer.clip != stack[-1].clip for layer in stack):
        return False
    clip = stack[-1].clip
    is_whole_action = np.abs(frames[[0, -1]] - clip.span).max() < 1
    reaches_an_end = changed[[0, -1]].any() or any(curve.modifiers for curve in clip.curves)
    return bool(is_whole_action and reaches_an_end)
