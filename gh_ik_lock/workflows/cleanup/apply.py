"""Put a correction into the file: as live locks, or straight into keys."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...bake.core import key_pose
from ...blender import nla, tags
from ...blender.curves import Clip
from ...blender.journal import Journal
from ...cleanup.planting import LimbFix, Planting
from ...cleanup.ramps import Ramp, ramps_for, total_influence
from ...cleanup.signals import running_max
from ...cleanup.tracks import UP, LimbTrack
from ...locks.request import LockRequest
from ...motion import fk, rotations
from ...motion.ranges import true_runs
from ...motion.rotations import Array, length
from .choice import HeldLimb
from .limb_pose import reaching
from .reading import Motion

ORIGIN = "auto"
#: A change of less than this, in leg lengths or radians, is rounding.
UNCHANGED = 1e-6


@dataclass(frozen=True)
class Move:
    """What one bone does on top of its animation, in armature space."""

    held: HeldLimb
    ramps: list[Ramp]
    changed: Array
    #: Its matrices with the hips already lowered.
    start: Array
    shift: Array
    turn: Array | None  # about its own head

    def matrices(self, share: Array) -> Array:
        """The bone with that share of the move on each frame."""
        result = self.start.copy()
        if self.turn is not None:
            result = fk.turned(result, rotations.power(self.turn, share))
        result[:, :3, 3] += self.shift * share[:, None]
        return result


class Correction:
    """A planting, as moves of the rig's own bones."""

    def __init__(
        self,
        motion: Motion,
        held_limbs: list[HeldLimb],
        hips: str | None,
        planting: Planting,
        fade: int,
    ) -> None:
        self.motion, self.parts, self.fade = motion, planting.parts, fade
        self._from_tracks = np.linalg.inv(motion.to_tracks)
        self.drop = self._vectors(-UP * planting.hip_drop[:, None])
        self.moves = (
            [self._hips(hips, planting.hip_drop)] if hips and planting.hip_drop.any() else []
        )
        for held, track, fix in zip(held_limbs, motion.tracks, planting.limbs, strict=True):
            if fix.steps:
                self.moves.append(self._limb(held, track, fix))

    def requests(self) -> list[LockRequest]:
        """An empty goes past its goal by as much as its lock, while blending, falls short."""
        samples, requests = self.motion.samples, []
        for move in self.moves:
            influence = total_influence(move.ramps, len(samples.frames))
            share = np.divide(1, influence, out=np.zeros_like(influence), where=influence > 0)
            path = samples.rig_world @ move.matrices(share)
            for ramp in move.ramps:
                # A strip is a frame long at least.
                rows = np.arange(ramp.first, max(ramp.last, ramp.first + 1) + 1)
                request = LockRequest(
                    move.held.bone,
                    frame=int(samples.frames[ramp.first]),
                    length=len(rows) - 1,
                    blend_in=ramp.blend_in,
                    blend_out=ramp.blend_out,
                    mode="AUTO" if move.held.is_fk else "DIRECT",
                    rotation=move.turn is not None,
                    origin=ORIGIN,
                    path=path[rows.clip(max=ramp.last)],
                )
                requests.append(request)
        return requests

    def key(self, rig: Object, animated: slice, journal: Journal) -> list[str]:
        """Write the keys. Outside `animated` the rig only holds its first or last pose."""
        moves = [move for move in self.moves if move.changed.any()]
        if not moves:
            return []
        bones = [name for move in moves for name in move.held.keyed_bones]
        changed = np.any([move.changed for move in moves], axis=0)
        whole = _replaces_action(rig, self.motion.samples.frames[animated], changed[animated])
        rows = animated if whole else np.flatnonzero(running_max(changed, 1))
        wanted = replace(self.motion.samples, pose=self._pose(rig, moves, bones)).at(rows)
        turned = {name for move in moves if move.held.is_fk for name in move.held.keyed_bones}
        return key_pose(rig, wanted, bones, journal, whole=whole, rotation_only=turned)

    def _vectors(self, vectors: Array) -> Array:
        return np.asarray((self._from_tracks[:, :3, :3] @ vectors[..., None])[..., 0])

    def _lowered(self, bone: str) -> Array:
        matrices = self.motion.samples.pose[bone].copy()
        matrices[:, :3, 3] += self.drop * (bone in self.motion.under_hips)
        return matrices

    def _hips(self, hips: str, drop: Array) -> Move:
        lowered = drop > 0
        nearby = running_max(lowered, self.fade)
        spans = []
        for part in self.parts:
            for run in true_runs(nearby[part]):
                rows = part.start + run.start + np.flatnonzero(lowered[part][run])
                spans += [slice(int(rows[0]), int(rows[-1]) + 1)] if len(rows) else []
        ramps = ramps_for(spans, lowered, self.parts, self.fade)
        start = self.motion.samples.pose[hips]
        return Move(HeldLimb(hips, None, is_fk=False), ramps, lowered, start, self.drop, None)

    def _limb(self, held: HeldLimb, track: LimbTrack, fix: LimbFix) -> Move:
        # A control need not sit at the ankle, but it moves as one piece with the foot.
        head = rotations.transform(
            self.motion.to_tracks, self.motion.samples.pose[held.bone][:, :3, 3]
        )
        start = self._lowered(held.bone)
        shift = rotations.transform(self._from_tracks, fix.carried(track, head)) - start[:, :3, 3]
        spin = rotations.to_rotation_vector(fix.turn)
        handedness = np.sign(np.linalg.det(self._from_tracks))
        axis = rotations.unit(self._vectors(spin)) * handedness[:, None]
        turn = rotations.from_rotation_vector(axis * length(spin)[:, None])

        size = track.size * length(self._vectors(np.tile(UP, (len(head), 1))))
        changed = (length(shift) > UNCHANGED * size) | (length(spin) > UNCHANGED)
        ramps = ramps_for([step.span for step in fix.steps], changed, self.parts, self.fade)
        covered = total_influence(ramps, len(head)) > 0
        return Move(held, ramps, changed & covered, start, shift, turn)

    def _pose(self, rig: Any, moves: list[Move], bones: list[str]) -> dict[str, Array]:
        """The corrected matrices of the keyed bones and their parents."""
        pose = {name: self._lowered(name) for name in self.motion.samples.pose}
        for move in moves:
            goal = move.matrices(move.changed.astype(float))
            if move.held.is_fk and move.held.limb:
                pose |= reaching(rig, move.held.limb, pose, goal)
            else:
                pose[move.held.bone] = goal
        parents = [bone.parent.name for name in bones if (bone := rig.pose.bones[name]).parent]
        return {name: pose[name] for name in (*bones, *parents)}


def _replaces_action(rig: Object, frames: Array, changed: Array) -> bool:
    """Whether to rewrite whole curves, so that the action keeps its length and still loops."""
    clip = Clip.played_by(rig.animation_data)
    strips = (placed for placed in nla.placed_strips(rig) if not placed.muted)
    if clip is None or not all(tags.role_of(placed.strip.action) for placed in strips):
        return False
    is_whole_action = np.abs(frames[[0, -1]] - clip.action.frame_range).max() < 1
    reaches_an_end = changed[[0, -1]].any() or any(curve.modifiers for curve in clip.curves)
    return bool(is_whole_action and reaches_an_end)
