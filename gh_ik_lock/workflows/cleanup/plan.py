"""Planted feet as moves of the rig's bones, and the locks that play them."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender.bones import pose_bones, rest_matrix
from ...blender.typed import present
from ...cleanup.planting import LimbFix, Planting, Step
from ...cleanup.ramps import Ramp, ramps_for, total_influence
from ...cleanup.tracks import UP, LimbTrack
from ...locks.request import LockRequest
from ...motion import fk, rotations
from ...motion.ranges import true_runs
from ...motion.rotations import Array, length
from ...motion.signals import frames_in, running_max, span_mask
from ...skeleton import Skeleton
from .choice import Handle, HeldLimb
from .moves import Move, Ride
from .reading import Reading

#: A change of less than this, in leg lengths or radians, is rounding.
UNCHANGED = 1e-6
#: A toe that bends again within this many seconds does so under the same lock.
TOE_PAUSE = 2.0
#: A toe that never bends by more needs no lock.
UNSEEN_BEND = np.radians(1)


class MovePlan:
    """A planting, as moves of the rig's own bones."""

    def __init__(
        self,
        rig: Object,
        skeleton: Skeleton,
        motion: Reading,
        held_limbs: list[HeldLimb],
        planting: Planting,
        fade: float,
        fps: float,
    ) -> None:
        self.rig, self.skeleton, self.motion = rig, skeleton, motion
        self.parts, self.fade, self.fps = planting.parts, frames_in(fade, fps), fps
        self._from_tracks = fk.inverted(motion.to_tracks)
        self._size = motion.size * length(self._vectors(UP))
        self._travel = self._vectors(planting.travel)
        self._hips_shift, self._hips_turn = (
            self._vectors(planting.hips_shift),
            self._turns(planting.hips_turn),
        )
        self.moves = self._body()
        for held, track, fix in zip(held_limbs, motion.tracks, planting.limbs, strict=True):
            if held.is_chosen and not held.is_knee:
                knees = (
                    x
                    for x, own in zip(planting.limbs, held_limbs, strict=True)
                    if own.is_knee and own.limb == held.limb
                )
                steps = [*fix.steps, *(step for knee in knees for step in knee.steps)]
                self.moves += [self._limb(handle, track, fix, steps) for handle in held.handles]
                self.moves += self._toe(held, fix)
        self.moves = [move for move in self.moves if move.ramps]

    def requests(self) -> list[LockRequest]:
        return [
            each for move in self.moves for each in move.requests(self.rig, self.motion.samples)
        ]

    def leave_out(self, claimed: dict[str, Array]) -> None:
        """Make no lock for a contact on these frames, which go by bone."""
        frames = self.motion.samples.frames
        self.moves = [
            x.without(np.isin(frames, claimed.get(x.handle.bone, ()))) for x in self.moves
        ]

    def leaves_behind(self, held_limbs: list[HeldLimb]) -> bool:
        """Whether the hips move on a frame on which no lock carries a free foot along."""
        carried = {move.handle.bone: move.changed for move in self.moves}
        free = (x.bone for x in held_limbs if x.limb and x.limb.is_free and not x.is_knee)
        return any((self._parted(bone) & ~carried.get(bone, np.False_)).any() for bone in free)

    def _parted(self, foot: str) -> Array:
        """The frames on which the hips move against a bone that does not hang from them."""
        carried = self._travel * (foot in self.motion.under_roots)
        return self._is_change(self._hips_shift - carried, self._hips_turn)

    def _vectors(self, vectors: Array) -> Array:
        return rotations.apply(self._from_tracks[:, :3, :3], vectors)

    def _turns(self, turns: Array) -> Array:
        spin = rotations.to_rotation_vector(turns)
        axis = self._vectors(spin) * np.sign(np.linalg.det(self._from_tracks))[:, None]
        return rotations.about(axis, length(spin))

    def _is_change(self, shift: Array | None, turn: Array | None) -> Array:
        moved = np.False_ if shift is None else length(shift) > UNCHANGED * self._size
        return np.asarray(moved | (turn is not None and 2 * length(turn[:, 1:]) > UNCHANGED))

    def _carried(self, bone: str) -> Array:
        """A bone's matrices once the whole figure has moved."""
        matrices = self.motion.samples.pose[bone].copy()
        matrices[:, :3, 3] += self._travel * (bone in self.motion.under_roots)
        return matrices

    def placed(self, bone: str) -> Array:
        """A bone's matrices once the whole figure and the hips have moved."""
        if bone not in self.motion.under_hips:
            return self._carried(bone)
        pose = self.motion.samples.pose
        pivot = pose[str(self.skeleton.hips)][:, :3, 3]
        matrices = fk.turned(pose[bone], self._hips_turn)
        arm = rotations.rotate(self._hips_turn, pose[bone][:, :3, 3] - pivot)
        matrices[:, :3, 3] = pivot + arm + self._hips_shift
        return matrices

    def _ramps(self, changed: Array, pause: int, steps: list[Step] | None = None) -> list[Ramp]:
        """One for each contact, or in a part without any, for each stretch that changes."""
        planted = span_mask([step.span for step in steps or ()], len(changed))
        own = sorted((step.span for step in steps or ()), key=lambda span: span.start)
        overlap = sum(span.stop - span.start for span in own) > planted.sum()
        spans, nearby = true_runs(planted) if overlap else own, running_max(changed, pause)
        for part in (each for each in self.parts if not planted[each].any()):
            for run in true_runs(nearby[part]):
                rows = part.start + run.start + np.flatnonzero(changed[part][run])
                spans += [slice(int(rows[0]), int(rows[-1]) + 1)] if len(rows) else []
        return ramps_for(spans, changed, self.parts, self.fade)

    def _body(self) -> list[Move]:
        hips, pose, moves = self.skeleton.hips, self.motion.samples.pose, []
        for root in (each for each in self.motion.roots if each != hips):
            changed = self._is_change(self._travel, None)
            ramps = self._ramps(changed, self.fade)
            moves.append(Move(Handle(root), ramps, changed, pose[root], self._travel, None, True))
        if hips:
            start = pose[hips] if hips in self.motion.roots else self._carried(hips)
            shift = (pose[hips] - start)[:, :3, 3] + self._hips_shift
            turn = self._hips_turn if self._is_change(None, self._hips_turn).any() else None
            changed = self._is_change(shift, turn)
            ramps = self._ramps(changed, self.fade)
            moves.append(Move(Handle(hips), ramps, changed, start, shift, turn, True))
        return moves

    def _limb(self, handle: Handle, track: LimbTrack, fix: LimbFix, steps: list[Step]) -> Move:
        # A control need not sit at the ankle, but it moves as one piece with the foot.
        samples, limb = self.motion.samples, handle.turns
        own, start = samples.pose[handle.bone], self.placed(handle.bone)
        turn, is_free = self._turns(fix.turn), bool(limb and limb.is_free)
        if handle.target:
            own = start = fk.inverted(samples.rig_world) @ samples.objects[handle.target]
        elif is_free:
            start[:, :3, :3] = own[:, :3, :3]
        elif handle.bone in self.motion.under_hips:
            turn = rotations.multiply(turn, rotations.inverse(self._hips_turn))
        if limb and limb.tip:
            own, start = fk.shifted(own, limb.tip), fk.shifted(start, limb.tip)
        head = rotations.transform(self.motion.to_tracks, own[:, :3, 3])
        shift = rotations.transform(self._from_tracks, fix.carried(track, head)) - start[:, :3, 3]
        changed = self._is_change(shift, turn) | (self._parted(handle.bone) & is_free)
        ramps = self._ramps(changed, self.fade, steps)
        ramps = [ramp for ramp in ramps if handle.is_on is None or handle.is_on[ramp.rows].any()]
        covered = total_influence(ramps, len(head)) > 0
        move = Move(
            handle, ramps, changed & covered, start, shift, None if limb and limb.tip else turn
        )
        bends = rotations.angle_between(track.knee - track.hip, track.ankle - track.knee)
        return replace(
            move,
            backward=track.backward_knee,
            bent_on=int(samples.frames[bends.argmax()]),
            resting=self._footprints(move, track, fix),
        )

    def _footprints(self, move: Move, track: LimbTrack, fix: LimbFix) -> dict[int, Array]:
        """In the world: the bone where its foot, turned about the ball, lies flat on the ground."""
        goal, found = self.motion.to_tracks @ move.matrices(np.ones(len(move.start))), {}
        rest = rest_matrix(self.rig, move.handle.bone)[:3, :3]
        ups = goal[:, :3, :3] @ (rest.T @ self.skeleton.up)
        ball, firsts = fix.carried(track, track.ball), [ramp.first for ramp in move.ramps]
        tilt = rotations.angle_between(ups, fix.normal)
        for step in fix.steps if firsts else ():
            rows = np.arange(step.span.start, step.span.stop)
            row = int(rows[np.argmin(tilt[rows] - 10 * fix.is_down[rows])])
            flat = goal[row].copy()
            if track.is_leg and not (move.handle.target or move.turn is None):
                level = rotations.to_matrix(rotations.swing(ups[row], fix.normal[row]))
                flat[:3, :3] = level @ flat[:3, :3]
                flat[:3, 3] = ball[row] + level @ (flat[:3, 3] - ball[row])
            first = firsts[max(int(np.searchsorted(firsts, step.span.start, "right")) - 1, 0)]
            found[first] = self.motion.samples.rig_world[row] @ self._from_tracks[row] @ flat
        return found

    def _toe(self, held: HeldLimb, fix: LimbFix) -> list[Move]:
        turn = self._turns(fix.toe)
        if held.toe is None or length(rotations.to_rotation_vector(turn)).max() < UNSEEN_BEND:
            return []
        changed = self._is_change(None, turn)
        pose, foot = self.motion.samples.pose, self._turns(fix.turn)
        parent = present(pose_bones(self.rig)[held.toe].parent).name
        start, above = fk.turned(pose[held.toe], foot), fk.turned(pose[parent], foot)
        arm = (pose[held.toe] - pose[parent])[:, :3, 3]
        start[:, :3, 3] = above[:, :3, 3] + rotations.rotate(foot, arm)
        turn = rotations.multiply(foot, rotations.multiply(turn, rotations.inverse(foot)))
        ramps = self._ramps(changed, frames_in(TOE_PAUSE / 2, self.fps))
        ride = Ride(held.bone, parent, above)
        return [Move(Handle(held.toe), ramps, changed, start, None, turn, True, ride)]
