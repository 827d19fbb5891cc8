"""Sample a rig, and describe its limbs in the terms of the maths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.dependencies import Dependencies, Node
from ...blender.sampling import PoseSamples, play_pose, sample_pose
from ...blender.stepping import new_poses
from ...cleanup.tracks import UP, LimbTrack
from ...errors import IKLockError
from ...locks.edit import silenced
from ...locks.model import Lock
from ...locks.pose import locked_pose
from ...locks.store import Store
from ...motion import fk, ranges, rotations
from ...motion.rotations import Array, length
from ...skeleton import Limb, Skeleton
from .choice import HeldLimb

#: How far below the ankle a foot's tail must be to stand in for a toe, in leg lengths.
SOLE_DEPTH = 0.03


@dataclass(frozen=True)
class Motion:
    """A rig's motion on the frames to clean."""

    samples: PoseSamples
    #: From armature space to the tracks' space: the world, turned so that the body's up is Z.
    to_tracks: Array
    tracks: list[LimbTrack]
    #: The sampled bones that go down with the hips.
    under_hips: frozenset[str]
    #: Whether the animation moves on before and after these frames.
    joined: tuple[bool, bool]


@dataclass(frozen=True)
class Poses:
    """The frames that show a pose of their own: all that are animated, or the steps of them."""

    rows: Array
    #: For every frame, the number of the pose that it shows.
    shown: Array
    fps: float

    @classmethod
    def of(
        cls, rig: Object, held_limbs: list[HeldLimb], motion: Motion, animated: slice, fps: float
    ) -> "Poses":
        frames = motion.samples.frames
        rows = np.arange(len(frames))[animated]
        bones = [bone for held in held_limbs for bone in held.keyed_bones]
        if (is_new := new_poses(rig, bones, frames[rows])) is not None:
            rows = rows[np.r_[True, is_new[1:]]]
        shown = np.searchsorted(rows, np.arange(len(frames)), "right") - 1
        return cls(rows, shown.clip(0), fps)

    @property
    def rate(self) -> float:
        """Poses a second."""
        return self.fps / float(np.median(np.diff(self.rows)) if len(self.rows) > 1 else 1)

    def of_tracks(self, tracks: list[LimbTrack]) -> list[LimbTrack]:
        return [track.at(self.rows) for track in tracks]


def read_motion(
    rig: Object, skeleton: Skeleton, held_limbs: list[HeldLimb], frames: range, handmade: list[Lock]
) -> Motion:
    names = [name for held in held_limbs for name in held.sampled_bones]
    with silenced(handmade):
        padded = range(frames.start - 1, frames.stop + 1)
        wider = sample_pose(rig, [*names, *filter(None, [skeleton.hips])], padded)
        handles = (handle for held in held_limbs for handle in held.handles)
        targets = {x.target: play_pose(x.target, [], frames).rig_world for x in handles if x.target}
    everything = np.array([wider.world(name) for name in names])
    if not np.isfinite(everything).all() or not np.linalg.det(wider.rig_world).all():
        raise IKLockError(
            f"'{rig.name}' is scaled to nothing or has broken keys on some frames. "
            "Repair them, or leave them out of the frame range"
        )
    start, end = (np.abs(everything[:, a] - everything[:, a + 1]).max() > 1e-6 for a in (0, -2))
    samples = replace(wider.at(slice(1, -1)), objects=targets)
    to_tracks = _uprighting(skeleton, samples) @ samples.rig_world
    under_hips = _under(rig, skeleton.hips, list(samples.pose))
    # While it is locked, a free foot goes with its leg.
    free = (held.limb for held in held_limbs if held.limb and held.limb.is_free)
    under_hips |= {limb.end for limb in free if limb.upper in under_hips}
    tracks = [
        replace(
            _track(rig, held, samples, to_tracks),
            hangs_from_hips=(held.limb.upper if held.limb else held.bone) in under_hips,
            is_chosen=held.is_chosen,
            reserved=np.isin(samples.frames, _frames_held(held, handmade)),
        )
        for held in held_limbs
    ]
    return Motion(samples, to_tracks, tracks, under_hips, (bool(start), bool(end)))


def read_again(
    rig: Object, held_limbs: list[HeldLimb], motion: Motion, handmade: list[Lock]
) -> list[LimbTrack]:
    """The same limbs as the rig moves them now."""
    names = list(dict.fromkeys(name for held in held_limbs for name in held.sampled_bones))
    with silenced(handmade):
        samples = locked_pose(Store(rig), names, motion.samples.frames)
    tracks = []
    for held, before in zip(held_limbs, motion.tracks, strict=True):
        now = _track(rig, held, samples, motion.to_tracks, before.has_ball)
        joints = {name: getattr(now, name) for name in ("hip", "knee", "ankle", "ball", "rotation")}
        tracks.append(replace(before, **joints))
    return tracks


def locks_on(held: HeldLimb, locks: list[Lock]) -> list[Lock]:
    return [lock for lock in locks if not _own_bones(lock).isdisjoint(held.keyed_bones)]


def _own_bones(lock: Lock) -> set[str]:
    return {lock.bone, *(lock.limb.bones if lock.limb else ())}


def _frames_held(held: HeldLimb, locks: list[Lock]) -> Array:
    return ranges.whole_frames(span for lock in locks_on(held, locks) for span in lock.spans)


def _under(rig: Object, hips: str | None, bones: list[str]) -> frozenset[str]:
    graph = Dependencies()
    return frozenset(
        name for name in bones if hips and Node(rig, hips) in graph.upstream([Node(rig, name)])
    )


def _uprighting(skeleton: Skeleton, samples: PoseSamples) -> Array:
    """A quarter turn for a character that was imported with another axis as its up."""
    matrix = np.eye(4)
    legs = [leg for leg in skeleton.legs if {leg.upper, leg.end} <= samples.pose.keys()]
    if not legs:
        return matrix
    hips = np.mean([samples.world(leg.upper)[:, :3, 3] for leg in legs], axis=0)
    height = (hips - np.mean([samples.world(leg.end)[:, :3, 3] for leg in legs], axis=0)).mean(0)
    axis = np.round(rotations.unit(height) / 1.7)  # all zero unless it is nearly along one axis
    # Legs that are level may also be lying down; then they neither rest so nor walk across.
    rests_so = rotations.unit(samples.rig_world[0, :3, :3] @ skeleton.up) @ axis > 0.7
    travel = np.ptp(hips, axis=0)
    walks_across = length(travel * (1 - np.abs(axis))) > length(height) + 2 * abs(travel @ axis)
    if axis[:2].any() and (rests_so or walks_across):
        matrix[:3, :3] = rotations.to_matrix(rotations.swing(axis, UP))
    return matrix


def _track(
    rig: Any, held: HeldLimb, samples: PoseSamples, to_tracks: Array, has_ball: bool | None = None
) -> LimbTrack:
    def head(name: str) -> Array:
        return rotations.transform(to_tracks, samples.pose[name][:, :3, 3])

    limb = held.limb
    end = to_tracks @ samples.pose[limb.end if limb else held.bone]
    end = fk.shifted(end, limb.tip) if limb and limb.tip else end
    ankle, rotation = end[:, :3, 3], rotations.decompose(end)[1]
    if limb is None:
        size = scenes.figure_size(rig) / 2
        return LimbTrack(ankle, ankle, ankle, ankle, rotation, size, is_leg=False, is_jointed=False)
    hip, knee = head(limb.upper), head(limb.lower)
    size = float(np.median(length(knee - hip) + length(ankle - knee)))
    if size < rotations.TINY:
        raise IKLockError(
            f"The limb of '{held.bone}' on '{rig.name}' has no length. Choose another bone"
        )
    ball = head(limb.toe) if limb.toe else _ball_without_toe(rig, limb, end, size, has_ball)
    return LimbTrack(hip, knee, ankle, ball, rotation, size, is_leg=held.is_leg)


def _ball_without_toe(rig: Any, limb: Limb, end: Array, size: float, known: bool | None) -> Array:
    """The foot's tail, if it reaches down to the ground; else the ankle. Tails may be arbitrary."""
    shin, foot = rig.data.bones[limb.lower], rig.data.bones[limb.end]
    ankle, tail = end[:, :3, 3], rotations.transform(end, np.array([0.0, foot.length, 0.0]))
    tails_meet = (shin.tail_local - foot.head_local).length < 0.02 * shin.length
    lowest = ankle[:, 2] <= np.quantile(ankle[:, 2], 0.25)
    reaches_down = np.median((ankle - tail)[lowest, 2]) > SOLE_DEPTH * size
    has_ball = limb.kind == "LEG" and tails_meet and reaches_down and not limb.tip
    return tail if (has_ball if known is None else known) else ankle
