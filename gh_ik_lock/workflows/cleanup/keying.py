"""Put the planned moves into keys, and leave no lock."""

from contextlib import suppress

import numpy as np
from bpy.types import Object

from ...bake.core import InexactBakeError, key_pose
from ...blender import layers
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...locks.create import create_locks
from ...locks.edit import silenced
from ...locks.model import Lock
from ...locks.sharing import own_clip
from ...motion.rotations import Array
from ...motion.signals import running_max
from ..locks.bake import bake_within
from .direct import worked_out
from .plan import MovePlan
from .trial import tried


def key(
    rig: Object, plan: MovePlan, animated: slice, handmade: list[Lock], journal: Journal
) -> list[str]:
    """Returns notes for the user. Outside `animated` the rig only holds its first or last pose."""
    notes: list[str] = []
    moves = [move for move in plan.moves if move.changed.any()]
    if not any(move.ramps for move in moves):
        return notes
    frames = plan.motion.samples.frames
    if not any(move.handle.target for move in moves):
        own_clip(rig, Clip.played_by(rig.animation_data), journal, notes)
        changed = np.any([move.changed for move in moves], axis=0)
        whole = _replaces_action(rig, frames[animated], changed[animated])
        rows = animated if whole else np.flatnonzero(running_max(changed, 1))
        # A mechanism in the rig may answer the keys in its own way; a bake of locks allows for it.
        with suppress(InexactBakeError), silenced(handmade):
            direct = worked_out(rig, plan, moves, rows)
            pose, bones, turned = direct or tried(rig, plan.requests(), frames[rows])
            return notes + key_pose(rig, pose, bones, journal, whole=whole, rotation_only=turned)
    locks = create_locks(rig, plan.requests(), journal)
    return [*notes, *bake_within(rig, locks, journal)]


def _replaces_action(rig: Object, frames: Array, changed: Array) -> bool:
    """Whether to rewrite whole curves, so that the action keeps its length and still loops."""
    stack = layers.playing(rig)
    if not stack or stack[-1].placed or any(layer.clip != stack[-1].clip for layer in stack):
        return False
    clip = stack[-1].clip
    is_whole_action = np.abs(frames[[0, -1]] - clip.extent).max() < 1
    reaches_an_end = changed[[0, -1]].any() or any(curve.modifiers for curve in clip.curves)
    return bool(is_whole_action and reaches_an_end)
