"""Planted feet as moves of the rig's bones: the locks that play them, or their pose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ...blender.stepping import new_poses
from ...cleanup.planting import LimbFix, Planting
from ...cleanup.ramps import Ramp, ramps_for, total_influence
from ...cleanup.signals import running_max
from ...cleanup.tracks import UP, LimbTrack
from ...locks.live.stepping import frames_around
from ...locks.request import LockRequest
from ...motion import fk, rotations
from ...motion.ranges import true_runs
from ...motion.rotations import Array, length
from .choice import Handle, HeldLimb
from .limb_pose import reaching
from .reading import Motion

ORIGIN = "auto"
#: A change of less than this, in leg lengths or radians, is rounding.
UNCHANGED = 1e-6


@dataclass(frozen=True)
class Move:
    """What one bone does on top of its animation, in armature space."""

    handle: Handle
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
                self.moves += [self._limb(handle, track, fix) for handle in held.handles]

    def requests(self, rig: Object) -> list[LockRequest]:
        """An empty goes past its goal by as much as its lock, while blending, falls short."""
        samples, requests = self.motion.samples, []
        for move in self.moves:
            is_new = new_poses(rig, [move.handle.bone], frames_around(*samples.frames[[0, -1]]))
            influence = total_influence(move.ramps, len(samples.frames), is_new)
            share = np.divide(1, influence, out=np.zeros_like(influence), where=influence > 0)
            path = samples.rig_world @ move.matrices(share)
            for ramp in move.ramps:
                # A strip is a frame long at least.
                rows = np.arange(ramp.first, max(ramp.last, ramp.first + 1) + 1)
                request = LockRequest(
                    move.handle.bone,
                    frame=int(samples.frames[ramp.first]),
                    length=len(rows) - 1,
                    blend_in=ramp.blend_in,
                    blend_out=ramp.blend_out,
                    mode="AUTO" if move.handle.turns or move.handle.target else "DIRECT",
                    turns=move.handle.turns,
                    target=move.handle.target,
                    rotation=move.turn is not None,
                    origin=ORIGIN,
                    path=path[rows.clip(max=ramp.last)],
                )
                requests.append(request)
        return requests

    def leaves_behind(self, held_limbs: list[HeldLimb]) -> bool:
        """Whether the hips sink on a frame on which no lock carries a free foot along."""
        carried = {move.handle.bone: move.changed for move in self.moves}
        free = (held.bone for held in held_limbs if held.limb and held.limb.is_free)
        return any((self.drop.any(axis=1) & ~carried.get(bone, np.False_)).any() for bone in free)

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
        return Move(Handle(hips), ramps, lowered, start, self.drop, None)

    def _limb(self, handle: Handle, track: LimbTrack, fix: LimbFix) -> Move:
        # A control need not sit at the ankle, but it moves as one piece with the foot.
        samples, limb = self.motion.samples, handle.turns
        own, start = samples.pose[handle.bone], self._lowered(handle.bone)
        if handle.target:
            own = start = fk.inverted(samples.rig_world) @ samples.objects[handle.target]
        elif limb and limb.tip:
            own, start = fk.shifted(own, limb.tip), fk.shifted(start, limb.tip)
        head = rotations.transform(self.motion.to_tracks, own[:, :3, 3])
        shift = rotations.transform(self._from_tracks, fix.carried(track, head)) - start[:, :3, 3]
        spin = rotations.to_rotation_vector(fix.turn)
        handedness = np.sign(np.linalg.det(self._from_tracks))
        axis = rotations.unit(self._vectors(spin)) * handedness[:, None]
        turn = rotations.from_rotation_vector(axis * length(spin)[:, None])

        size = track.size * length(self._vectors(np.tile(UP, (len(head), 1))))
        changed = (length(shift) > UNCHANGED * size) | (length(spin) > UNCHANGED)
        if limb and limb.is_free:
            changed |= self.drop.any(axis=1)
        ramps = ramps_for([step.span for step in fix.steps], changed, self.parts, self.fade)
        ramps = [ramp for ramp in ramps if handle.is_on is None or handle.is_on[ramp.rows].any()]
        covered = total_influence(ramps, len(head)) > 0
        return Move(
            handle, ramps, changed & covered, start, shift, None if limb and limb.tip else turn
        )

    def pose(self, rig: Any, moves: list[Move], bones: list[str]) -> dict[str, Array]:
        """The corrected matrices of the keyed bones and their parents."""
        pose = {name: self._lowered(name) for name in self.motion.samples.pose}
        for move in moves:
            goal = move.matrices(move.changed.astype(float))
            if move.handle.turns:
                pose |= reaching(rig, move.handle.turns, pose, goal)
            else:
                pose[move.handle.bone] = goal
        parents = [bone.parent.name for name in bones if (bone := rig.pose.bones[name]).parent]
        return {name: pose[name] for name in (*bones, *parents)}
