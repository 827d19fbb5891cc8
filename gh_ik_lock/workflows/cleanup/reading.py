"""Sample a rig, and describe its limbs in the terms of the maths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...blender.dependencies import Dependencies, Node
from ...blender.sampling import PoseSamples, sample_pose
from ...cleanup.tracks import UP, LimbTrack
from ...errors import IKLockError
from ...locks.edit import silenced
from ...locks.model import Lock
from ...motion import ranges, rotations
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


def read_motion(
    rig: Object, skeleton: Skeleton, held_limbs: list[HeldLimb], frames: range, handmade: list[Lock]
) -> Motion:
    names = [name for held in held_limbs for name in held.sampled_bones]
    with silenced(handmade):
        padded = range(frames.start - 1, frames.stop + 1)
        wider = sample_pose(rig, [*names, *filter(None, [skeleton.hips])], padded)
    everything = np.array([wider.world(name) for name in names])
    if not np.isfinite(everything).all() or not np.linalg.det(wider.rig_world).all():
        raise IKLockError(
            f"'{rig.name}' is scaled to nothing or has broken keys on some frames. "
            "Repair them, or leave them out of the frame range"
        )
    start, end = (np.abs(everything[:, a] - everything[:, a + 1]).max() > 1e-6 for a in (0, -2))
    samples = wider.at(slice(1, -1))
    to_tracks = _uprighting(skeleton, samples) @ samples.rig_world
    under_hips = _under(rig, skeleton.hips, list(samples.pose))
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


def locks_on(held: HeldLimb, locks: list[Lock]) -> list[Lock]:
    return [lock for lock in locks if not set(lock.moved_bones).isdisjoint(held.keyed_bones)]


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


def _track(rig: Any, held: HeldLimb, samples: PoseSamples, to_tracks: Array) -> LimbTrack:
    def head(name: str) -> Array:
        return rotations.transform(to_tracks, samples.pose[name][:, :3, 3])

    limb = held.limb
    end = to_tracks @ samples.pose[limb.end if limb else held.bone]
    ankle, rotation = end[:, :3, 3], rotations.decompose(end)[1]
    if limb is None:
        points = [point for bone in rig.data.bones for point in (bone.head_local, bone.tail_local)]
        size = float(np.ptp(rotations.transform(to_tracks[0], np.array(points)), axis=0).max() / 2)
        return LimbTrack(ankle, ankle, ankle, ankle, rotation, size, is_leg=False, is_jointed=False)
    hip, knee = head(limb.upper), head(limb.lower)
    size = float(np.median(length(knee - hip) + length(ankle - knee)))
    if size < rotations.TINY:
        raise IKLockError(f"The limb of '{held.bone}' has no length. Choose another bone")
    ball = head(limb.toe) if limb.toe else _ball_without_toe(rig, limb, end, size)
    return LimbTrack(hip, knee, ankle, ball, rotation, size, is_leg=held.is_leg)


def _ball_without_toe(rig: Any, limb: Limb, end: Array, size: float) -> Array:
    """The foot's tail, if it reaches down to the ground; else the ankle. Tails may be arbitrary."""
    shin, foot = rig.data.bones[limb.lower], rig.data.bones[limb.end]
    ankle, tail = end[:, :3, 3], rotations.transform(end, np.array([0.0, foot.length, 0.0]))
    tails_meet = (shin.tail_local - foot.head_local).length < 0.02 * shin.length
    lowest = ankle[:, 2] <= np.quantile(ankle[:, 2], 0.25)
    reaches_down = np.median((ankle - tail)[lowest, 2]) > SOLE_DEPTH * size
    return tail if limb.kind == "LEG" and tails_meet and reaches_down else ankle
