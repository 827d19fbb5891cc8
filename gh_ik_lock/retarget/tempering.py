"""Wide hips and long feet tilt less than the source's.

Their ends would otherwise rise so far that short legs had to crouch, and their knees would snap.
"""

import numpy as np

from ..cleanup.tracks import UP
from ..motion import two_bone
from ..motion.arrays import Axes, Directions, PerFrame, Vectors
from ..motion.rotations import (
    angle_between,
    cross,
    dot,
    eased,
    from_rotation_vector,
    length,
    swing,
    to_matrix,
    to_rotation_vector,
    unit,
)
from ..motion.signals import frames_in, running_max, smooth, smooth_cover
from .build import NONE, Build, Member, Pose
from .hulls import Shape
from .performance import Performance

#: In leg lengths: a foot without skin, and the height from which one is free to tilt.
USUAL_FOOT, ALOFT = 0.3, 0.3
LEAST_KEPT, MOST_TWIST, MOST_STIFF = 0.25, np.radians(30), 0.8
LEANING, MOST_LEAN = 0.7, np.radians(10)
#: A foot that is steeper is levelled less, and one that is twice as steep is not.
STEEP = np.radians(70)
#: It comes no nearer to its shin than this from square, and a tilt that lasts loses no more.
ANKLE, MOST_LASTING, POSE_SECONDS = np.radians(35), np.radians(15), 1.0
#: The least bend of a knee above a foot that keeps nothing of its tilt.
UNLOCKED = np.radians(20)
SECONDS, SLIGHT_GAIN = 0.15, 0.02


def temper(
    source: Performance, build: Build, pose: Pose, shapes: tuple[Shape | None, Shape | None]
) -> None:
    if len(build.legs) == 2:
        _calm_hips(build, pose, _kept(_width(source.build), _width(build)), source)
    own = {leg.title: leg for leg in source.build.legs}
    for leg in (each for each in build.legs if each.end != NONE):
        kept = _kept(_foot_length(shapes[0], own[leg.title]), _foot_length(shapes[1], leg))
        _unlock_knee(build, pose, leg, UNLOCKED * (1 - kept))
        is_low = 1 - eased(source.ends[leg.title].heights.min(axis=1) / (ALOFT * source.scale))
        joints = [each for each in (leg.end, leg.toe) if each != NONE]
        shin = pose.axes(build, leg.lower)[..., 2]
        changes = [
            _toward_level(pose.axes(build, x)[..., 2], shin, kept, is_low, source.fps)
            for x in joints
        ]
        pose.turn(build, leg.end, changes[0])
        if leg.toe != NONE:
            pose.turn(build, leg.toe, changes[1] @ changes[0].swapaxes(1, 2))
        if shapes[1]:
            _spare_ankle(shapes[1], pose, leg, is_low, source.fps)


def _unlock_knee(build: Build, pose: Pose, leg: Member, least: float) -> None:
    """A straight leg has no length to spare, and its knee would snap."""
    thigh, shin = np.diff(pose.places[:, [leg.upper, leg.lower, leg.end]], axis=1).swapaxes(0, 1)
    hinge = two_bone.hinge_of(thigh, shin, pose.axes(build, leg.upper)[..., 0])
    bend = angle_between(thigh, shin)
    half = to_matrix(from_rotation_vector(hinge * (np.hypot(bend, least) - bend)[:, None] / 2))
    back = half.swapaxes(1, 2)
    for joint, change in ((leg.upper, back), (leg.lower, half @ half), (leg.end, back)):
        pose.turn(build, joint, change)


def _spare_ankle(shape: Shape, pose: Pose, leg: Member, share: PerFrame, fps: float) -> None:
    """A thick shin that leans reaches below the sole, unless the foot leans with it."""
    build, (_, ankle, foot) = shape.build, shape.leg(leg)

    def excess(own: Pose) -> PerFrame:
        return shape.lowest(own, foot) - shape.lowest(own, ankle)

    if not (len(ankle) and len(foot)) or (before := excess(pose)).max() <= 0:
        return
    shin, stiff = pose.axes(build, leg.lower)[..., 2], pose.copy()
    spin = to_rotation_vector(swing(pose.axes(build, leg.end)[..., 2], shin))
    stiff.turn(build, leg.end, to_matrix(from_rotation_vector(spin)))
    gain = (before - excess(stiff)).clip(0)
    needed = (before * gain / (gain**2 + SLIGHT_GAIN**2)).clip(0, MOST_STIFF)
    needed = smooth_cover(needed * share * stands_up(shin), frames_in(SECONDS, fps))
    pose.turn(build, leg.end, to_matrix(from_rotation_vector(spin * needed[:, None])))


def stands_up(shin: Directions) -> PerFrame:
    """From 0 for one that kneels or lies, to 1."""
    return eased(4 * shin[:, 2] - 2)


def lean(source: Performance, build: Build, pose: Pose) -> None:
    """Most of the way to the source's line from hips to shoulders.

    Spines are divided in unlike ways, so the same turns do not give the same lean. Of a large
    difference most is left, as a hunched back is part of the build.
    """
    if not (build.spine and len(build.arms) == len(source.build.arms) == 2):
        return
    own, its = (
        each.places[:, [arm.upper for arm in x.arms]].mean(axis=1) - each.seat(x)
        for x, each in ((source.build, source.pose), (build, pose))
    )
    spin = to_rotation_vector(swing(its, own)) * LEANING
    change = to_matrix(from_rotation_vector(spin / np.hypot(1, length(spin) / MOST_LEAN)[:, None]))
    pose.turn(build, build.spine[0], change)
    for joint in (*build.neck[:1], *(arm.upper for arm in build.arms)):
        pose.turn(build, joint, change.swapaxes(1, 2))


def _kept(own: float, its: float) -> float:
    """The share of a tilt that lifts the target's end as far as the source's."""
    return float(np.clip(own / max(its, 1e-9), LEAST_KEPT, 1))


def _width(build: Build) -> float:
    return float(length(np.subtract(*build.rest[[leg.upper for leg in build.legs]])))


def _foot_length(shape: Shape | None, leg: Member) -> float:
    if shape is None or not shape.on(leg.end).any():
        return USUAL_FOOT
    return float(np.ptp(shape.skin.points[shape.on(leg.end)] @ shape.build.axes[leg.end][:, 1]))


def _toward_level(
    up: Directions, shin: Directions, kept: float, share: PerFrame, fps: float
) -> Axes:
    """The end of a long foot dips no further than the source's, as far as the ankle allows."""
    tilt, axis = angle_between(up, UP), unit(cross(up, UP))
    wanted = (tilt - np.arcsin(kept * np.sin(tilt))) * share * (1 - eased((tilt - STEEP) / STEEP))
    room = (ANKLE + np.arcsin(dot(cross(up, shin), axis).clip(-1, 1))).clip(1e-9)
    angle = wanted * smooth(room / np.hypot(room, wanted), frames_in(SECONDS / 2, fps))
    # A tilt that lasts is a pose, as on tiptoe, and most of it stays.
    angle /= np.maximum(smooth(angle, frames_in(POSE_SECONDS, fps)) / MOST_LASTING, 1)
    return to_matrix(from_rotation_vector(axis * angle[:, None]))


def _calm_hips(build: Build, pose: Pose, kept: float, source: Performance) -> None:
    """Their roll, and their twist over feet that stand. In a step, the twist adds to the stride."""
    radius = frames_in(SECONDS, source.fps)
    steps = ~np.all([source.ends[leg.title].contacts.planted for leg in build.legs], axis=0)
    axes = pose.axes(build, build.hips)
    left, share = axes[..., 0], (1 - kept) * axes[:, 2, 2].clip(0)
    roll = left[:, 2] * (1 - left[:, 2] ** 2)
    feet = np.mean([pose.axes(build, max(x.end, x.lower))[..., 0] for x in build.legs], axis=0)
    twist = cross(left, smooth(feet, radius))[:, 2] * smooth(
        1.0 - running_max(steps, radius), radius
    )
    spin = unit(cross(UP, left)) * roll[:, None] + UP * twist[:, None].clip(-MOST_TWIST, MOST_TWIST)
    turn_hips(build, pose, spin * share[:, None])


def turn_hips(build: Build, pose: Pose, spin: Vectors) -> None:
    """About the seat. What they carry lies as it did."""
    seat, change = pose.seat(build), to_matrix(from_rotation_vector(spin))
    pose.turn(build, build.hips, change)
    for joint in (*build.spine[:1], *(leg.upper for leg in build.legs)):
        pose.turn(build, joint, change.swapaxes(1, 2))
    pose.shift(build, seat - pose.seat(build))
