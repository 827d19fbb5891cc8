"""One limb's sampled bones, in the terms of the maths."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.bones import parent_of, rest_bones, rest_head, rest_matrix, rest_offset
from ...blender.sampling import PoseSamples
from ...blender.typed import present
from ...cleanup.ranges import Ranges
from ...cleanup.soles import POINT, Sole
from ...cleanup.tracks import UP, LimbTrack
from ...errors import IKLockError
from ...motion import fk, rotations, two_bone
from ...motion.rotations import Array, length
from ...skeleton import Limb, Skeleton
from ...skeleton.limits import bend_range, rotation_limits
from ...skeleton.soles import rest_ankle, stands_on_zero
from ...skeleton.surface import Surface
from .choice import HeldLimb

# Lengths are in leg lengths.
#: How far below the ankle a foot's tail must be to stand in for a toe.
SOLE_DEPTH = 0.03
SHORTEST_FOOT, LONGEST_FOOT = 0.08, 0.3
SHORTEST_TOE, LONGEST_TOE = 0.02, 0.4
#: A toe's tail that is further than this from pointing forward is an importer's guess.
FORWARD = np.radians(55)
TOE_PER_FOOT = 0.4
#: The radius of a knee without skin.
KNEE = 0.05
CLEARLY_BACKWARD = np.radians(3)


def track_of(
    surface: Surface, held: HeldLimb, samples: PoseSamples, to_tracks: Array, on_terrain: bool
) -> LimbTrack:
    rig, limb = surface.rig, held.limb
    track = joints_of(rig, held, samples, to_tracks)
    if limb is None:
        return track
    foot = to_tracks @ samples.pose[limb.end]
    scale = float(length(foot[len(foot) // 2, :3, 1]))
    thickness = surface.radius(limb.lower, track.size / scale) * scale
    if held.is_knee:
        sole = replace(track.sole, clearances=np.full(3, thickness), down=-UP * bool(thickness))
        return replace(track, sole=sole)
    track = replace(
        _with_sole(surface, held, limb, track, foot), thickness=thickness or KNEE * track.size
    )
    if held.is_turned:
        upper = to_tracks @ samples.pose[limb.upper]
        points = rest_matrix(rig, limb.upper)[:3, :3].T @ limb.bend
        hinge = two_bone.natural_hinge(upper, track.knee, track.ankle, points)
        track = _with_knee(track, upper, points, hinge, on_terrain)
        bends = bend_range(rig, limb, np.linalg.pinv(upper[0, :3, :3]) @ hinge[0])
        ranges = _ranges(rig, limb, track, hinge, samples, to_tracks)
        track = replace(track, bend_range=bends, ranges=ranges)
    return track


def joints_of(
    rig: Object,
    held: HeldLimb,
    samples: PoseSamples,
    to_tracks: Array,
    has_ball: bool | None = None,
) -> LimbTrack:
    def matrices_of(name: str) -> Array:
        return np.asarray(to_tracks @ samples.pose[name])

    limb = held.limb
    end = matrices_of(limb.end if limb else held.bone)
    rotation = rotations.decompose(end)[1]
    if limb is None:
        head, size = end[:, :3, 3], scenes.figure_size(rig) / 2
        return LimbTrack.of_point(head, head, rotation, size)
    hip, knee, ankle = limb.places(matrices_of)
    size = float(np.median(length(knee - hip) + length(ankle - knee)))
    if size < rotations.TINY:
        raise IKLockError(
            f"The limb of '{held.bone}' on '{rig.name}' has no length. Choose another bone"
        )
    if held.is_knee:
        return LimbTrack.of_point(hip, knee, rotation, size)
    if limb.toe:
        ball = matrices_of(limb.toe)[:, :3, 3]
    else:
        ball = _ball_without_toe(rig, limb, fk.shifted(end, limb.ankle), size, has_ball)
    shin, toes = (
        rotations.decompose(
            matrices_of(x) @ fk.inverted(rest_matrix(rig, x)) @ rest_matrix(rig, limb.end)
        )[1]
        for x in (limb.chain[-1 if limb.tip else -2], limb.toe or limb.end)
    )
    return LimbTrack(hip, knee, ankle, ball, rotation, size, shin, toes, POINT, is_leg=held.is_leg)


def _ball_without_toe(
    rig: Object, limb: Limb, end: Array, size: float, known: bool | None
) -> Array:
    """The foot's tail, if it reaches down to the ground; else the ankle. Tails may be arbitrary."""
    shin, foot = rest_bones(rig)[limb.lower], rest_bones(rig)[limb.end]
    ankle, tail = end[:, :3, 3], rotations.transform(end, np.array([0.0, foot.length, 0.0]))
    tails_meet = (shin.tail_local - foot.head_local).length < 0.02 * shin.length
    lowest = ankle[:, 2] <= np.quantile(ankle[:, 2], 0.25)
    depth, ahead = (
        np.median(x[lowest]) / size for x in ((ankle - tail)[:, 2], length(tail - ankle))
    )
    # Capture skeletons often have a foot that is level with its ankle. So do IK controls, whose
    # tails may go anywhere.
    is_level = depth > -SOLE_DEPTH / 3 and SHORTEST_FOOT < ahead < LONGEST_FOOT
    reaches_down = depth > SOLE_DEPTH or (is_level and foot.parent == shin)
    has_ball = limb.kind == "LEG" and tails_meet and reaches_down and not limb.tip
    return tail if (has_ball if known is None else known) else ankle


def _with_sole(
    surface: Surface, held: HeldLimb, limb: Limb, track: LimbTrack, foot: Array
) -> LimbTrack:
    """From the skin; else from the joints, and what the rest pose tells. `foot` are matrices."""
    rig, skeleton, row = surface.rig, surface.skeleton, len(foot) // 2
    ankle, up = rest_ankle(rig, limb), surface.up
    to_foot = rotations.to_matrix(track.rotation[row]).T
    from_rest = to_foot @ foot[row, :3, :3] @ rest_matrix(rig, limb.end)[:3, :3].T
    scale, down = float(length(from_rest @ up)), rotations.unit(from_rest @ -up)
    ball = to_foot @ (track.ball - track.ankle)[row]
    if limb.toe:
        ball = from_rest @ (rest_head(rig, limb.toe) - ankle)
    if pad := surface.pad(limb):
        points = (pad.points - ankle) @ from_rest.T
        sole = Sole(
            points, pad.parts, pad.weights, np.zeros(3), ball, rotations.unit(from_rest @ pad.down)
        )
        bent = points[pad.weights[:, 2] > 0.5]
        tip = bent[(bent @ (rotations.unit(ball) + sole.down)).argmax()] if len(bent) else None
    else:
        way = _toe_way(rig, skeleton, limb, track.size / scale) if limb.toe else None
        tip = None if way is None else ball + from_rest @ way
        sole = Sole.of_joints(0 * ball, ball, ball if tip is None else tip)
        if track.is_leg and stands_on_zero(rig, skeleton):
            heights = (ankle @ up * scale - sole.points @ down).clip(0)
            # With a ball, the heel is the ankle let down to the floor.
            let_down = heights * (track.has_ball, 0, 0)
            points = sole.points + np.outer(let_down, down)
            sole = replace(sole, points=points, clearances=heights - let_down, down=down)
    return replace(track, sole=sole, tip=tip if held.toe else None)


def _toe_way(rig: Object, skeleton: Skeleton, limb: Limb, size: float) -> Array | None:
    """To the toe's end: its child or its tail, or where those point elsewhere, a likely place."""
    bone, up = rest_bones(rig)[present(limb.toe)], np.array(skeleton.up)
    head = np.array(bone.head_local)
    foot = head - rest_ankle(rig, limb)
    ahead = foot - up * (foot @ up)
    ends = sorted((np.array(child.head_local) - head for child in bone.children), key=length)
    for way in (*ends[-1:], np.array(bone.tail_local) - head, TOE_PER_FOOT * ahead):
        if length(way) < SHORTEST_TOE * size:
            break
        is_forward = min(rotations.angle_between(way, x) for x in (ahead, foot)) < FORWARD
        if is_forward and length(way) < LONGEST_TOE * size:
            return np.asarray(way)
    return None


def _ranges(
    rig: Object, limb: Limb, track: LimbTrack, hinge: Array, samples: PoseSamples, to_tracks: Array
) -> Ranges | None:
    rows = []
    for at_ankle, bone in enumerate([limb.upper] if limb.tip else [limb.upper, limb.end]):
        parent, socket = parent_of(rig, bone), rest_offset(rest_bones(rig)[bone])
        for axes, low, high in () if at_ankle and limb.is_free else rotation_limits(rig, bone):
            pair = samples.pose[parent] @ socket if parent else socket, samples.pose[bone]
            turns = np.stack([rotations.decompose(to_tracks @ x)[1] for x in pair], axis=1)
            rows.append((rotations.to_matrix(turns) @ axes, at_ankle, low, high))
    if not rows:
        return None
    axes, of_ankle, low, high = map(np.array, zip(*rows, strict=True))
    thigh, shin = track.knee - track.hip, track.ankle - track.knee
    hinge = two_bone.leaning(hinge, thigh, shin, track.backward_knee)
    return Ranges(thigh, shin, hinge, track.rotation, axes.swapaxes(0, 1), of_ankle, low, high)


def _with_knee(
    track: LimbTrack, upper: Array, points: Array, hinge: Array, on_terrain: bool
) -> LimbTrack:
    """Backward is against its clearest bend, or against the way that the skeleton's knee points."""
    thigh = rotations.unit(track.knee - track.hip)
    normal = rotations.cross(thigh, rotations.unit(track.ankle - track.knee))
    at_rest = rotations.unit(rotations.cross(upper[:, :3, :3] @ points, thigh))
    sides = [
        rotations.dot(normal, axis) for axis in (hinge * np.sign(np.linalg.det(upper[0])), at_rest)
    ]
    furthest = -np.min(sides)
    if furthest < CLEARLY_BACKWARD:
        return track
    # To keep its side a knee must straighten when the animation's does. Stairs rule that out.
    if on_terrain and furthest < two_bone.FIRM_BACKWARD:
        return replace(track, backward_knee=two_bone.FORWARD)
    return replace(
        track, backward_knee=two_bone.KEPT, backward=sides[0] < -two_bone.BARELY_BACKWARD
    )
