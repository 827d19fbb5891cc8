"""A large head that meets the floor bends the neck and the back, before it lifts the body."""

import numpy as np

from ..cleanup.tracks import UP
from ..motion.arrays import PerFrame
from ..motion.rotations import cross, dot, from_rotation_vector, to_matrix, unit
from ..motion.signals import frames_in, smooth_cover
from .build import Pose
from .hulls import Shape

MOST_BEND, SECONDS = np.radians(40), 0.15
#: In leg lengths: a shorter lever, as in a headstand, is hardly used.
SHORT_LEVER = 0.15


def raise_head(shape: Shape, pose: Pose, floor: PerFrame, fps: float) -> None:
    """The joints that help most bend most."""
    build, left = shape.build, np.full(len(pose), MOST_BEND)
    joints = [*build.spine, *build.neck]
    for _ in range(2 if len(shape.head) else 0):
        if (depths := floor - shape.lowest(pose, shape.head)).max() <= 0:
            return
        middle = pose.point(build, build.neck[-1], shape.skin.points[shape.head].mean(axis=0))
        axis = unit(cross(middle - pose.places[:, build.hips], UP))
        levers = dot(middle[:, None] - pose.places[:, joints], cross(UP, axis)[:, None]).clip(0)
        shares = levers**2 / (levers**2).sum(axis=1, keepdims=True).clip(1e-9)
        lever = (shares * levers).sum(axis=1)
        bend = (depths * lever / (lever**2 + SHORT_LEVER**2)).clip(0)
        bend = np.minimum(smooth_cover(bend.clip(max=MOST_BEND), frames_in(SECONDS, fps)), left)
        left -= bend
        for joint, share in zip(joints, shares.T, strict=True):
            pose.turn(build, joint, to_matrix(from_rotation_vector(axis * (bend * share)[:, None])))
