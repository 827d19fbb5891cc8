"""Keep the rest of a resting limb out of the surface, where its arcs cannot."""

from dataclasses import replace

import numpy as np

from ...blender import scenes
from ...blender.journal import Journal
from ...blender.sampling import play_pose
from ...blender.solid import Solid, rigid
from ...locks import edit
from ...locks.model import Lock
from ...locks.touch import reading
from ...motion import fk
from ...motion.arrays import Frames, Matrices, PerFrame, Rows
from ...motion.rotations import about, rotate, to_matrix, transform
from ...motion.signals import frames_in
from ...skeleton import Limb
from ...touch.arcs import CELL
from ...touch.hand import FOREARM, GAP, Arm, Hand, thinned
from .aiming import Aim, aimed_limb

#: So long before and after a blend, animation that goes through the surface is on its way there.
WAY_SECONDS, SPARE_SECONDS = 1.0, 0.15
SWIVELS, MOST_FRAMES = np.radians(sorted(range(-90, 91, 6), key=abs)), 8


class _Played:
    def __init__(self, lock: Lock, limb: Limb, hand: Hand, solid: Solid, frames: Frames) -> None:
        played = play_pose(lock.rig, limb.chain, frames, objects=[solid.owner], with_channels=False)
        self.hand, self.arm = hand, reading.arm_of(lock, limb, played)
        self.to_solid: Matrices = fk.inverted(rigid(played.objects[solid.owner]))
        self.solid = solid.seen_from(transform(self.to_solid[0], self.arm.shoulder[0]))
        self.size = hand.size * hand.scale_in(self.arm.hand[0])

    def depths(self, arm: Arm, rows: Rows) -> PerFrame:
        """In limb lengths, beyond what is only rounding."""
        points = self.hand.placed(self.hand.points[rows], arm.hand, arm.forearm, rows)
        own = transform(self.to_solid[:, None], points)
        gaps = np.array([self.solid.gaps(each, 0.0)[0].min() for each in own])
        return np.asarray((-gaps / self.size - 2 * GAP).clip(0))


def fit_blends(lock: Lock, limb: Limb, hand: Hand, solid: Solid, journal: Journal) -> None:
    """Lengthen a blend that the animation goes through the surface just beside."""
    if lock.anchor or any(x.metas for x in lock.strips):
        return
    fps, (first, last) = scenes.frames_per_second(scenes.scene_of(lock.rig)), lock.held
    spare = frames_in(SPARE_SECONDS, fps)
    outward = np.arange(0, WAY_SECONDS * fps, max(1, spare // 2))
    frames = np.r_[lock.start - outward, lock.end + outward]
    played = _Played(lock, limb, hand, solid, frames)
    is_in = played.depths(played.arm, thinned(hand.points, CELL * hand.size)).reshape(2, -1) > 0
    # A hand that stays in it was put there by the animator.
    early, late = (outward[own][-1] + spare if own.any() and not own[-1] else 0 for own in is_in)
    if early or (late := late * (not lock.record.open_span)):
        start, end = lock.start - early, lock.end + late * (not lock.record.open_span)
        edit.set_timing(
            lock, journal, start=start, end=end, blend_in=first - start, blend_out=end - last
        )


def turn_elbow(lock: Lock, limb: Limb, hand: Hand, solid: Solid, journal: Journal) -> None:
    """By the least angle that takes the forearm out of the surface while it is held."""
    rows = np.flatnonzero(hand.weights[:, FOREARM] > 0.7)
    if limb.tip or not len(rows) or aimed_limb(lock) is None:
        return
    played = _Played(
        lock, limb, hand, solid, np.unique(np.linspace(*lock.held, MOST_FRAMES).round())
    )
    arm, best, least = played.arm, 0.0, np.inf
    line = transform(arm.hand, hand.wrist) - arm.shoulder
    for angle in SWIVELS:
        turn, forearm = about(line, np.full(len(line), angle)), arm.forearm.copy()
        forearm[:, :3, :3] = to_matrix(turn) @ forearm[:, :3, :3]
        forearm[:, :3, 3] = arm.shoulder + rotate(turn, forearm[:, :3, 3] - arm.shoulder)
        if (depth := played.depths(replace(arm, forearm=forearm), rows).max()) < least:
            best, least = float(angle), depth - GAP
        if least <= 0:
            break
    if best:
        Aim(lock, journal).turn(best)
