"""The skin of an average person, for a source that has none. It tells what the hands touch."""

from collections.abc import Iterator

import numpy as np

from ..motion.arrays import Points
from ..motion.rotations import length
from .build import NONE, Build, Cloud
from .hulls import WAYS

#: A person's leg and trunk are so many legs long. Lengths below are in such a leg.
LEG_AND_TRUNK = 1.6
#: From the seat to the shoulders: a share of the way, and half the width, depth and height there.
TRUNK = (
    (0.0, (0.2, 0.135, 0.11)),
    (0.2, (0.19, 0.13, 0.11)),
    (0.4, (0.175, 0.125, 0.11)),
    (0.65, (0.185, 0.135, 0.11)),
    (0.9, (0.19, 0.12, 0.1)),
)
#: The middle, from between the shoulders or from the wrist, and half the size.
HEAD, HAND = ((0, -0.02, 0.27), (0.095, 0.12, 0.135)), ((0, 0, -0.1), (0.025, 0.055, 0.11))
#: The radius at the top, the middle and the end of a limb.
LEG, ARM = (0.1, 0.065, 0.045), (0.055, 0.045, 0.033)
_BALL = WAYS[np.abs(WAYS / np.abs(WAYS).max(axis=1, keepdims=True) % 1).max(axis=1) < 0.1]


def stand_in(build: Build) -> Cloud | None:
    """None for a figure that is not built as a person."""
    if not len(build.legs) == len(build.arms) == 2:
        return None
    joints, parts = zip(*_parts(build), strict=True)
    weights = np.eye(len(build.bones))[np.repeat(joints, len(_BALL))]
    return Cloud(np.vstack(parts), weights)


def _parts(build: Build) -> Iterator[tuple[int, Points]]:
    """Each is an egg that one joint carries."""
    rest, body = build.rest, build.axes[build.hips]
    seat, top = (rest[[x.upper for x in limbs]].mean(axis=0) for limbs in (build.legs, build.arms))
    size, line = (1 + float(length(top - seat))) / LEG_AND_TRUNK, [build.hips, *build.spine]
    for share, half in TRUNK:
        middle = seat + share * (top - seat)
        below = [joint for joint in line if (middle - rest[joint]) @ body[:, 2] > 0]
        yield (below or line[:1])[-1], middle + size * (_BALL * half) @ body.T
    if build.neck:
        yield build.neck[-1], top + size * (HEAD[0] + _BALL * HEAD[1]) @ body.T
    for limb in (each for each in build.limbs if each.end != NONE):
        joints, radii = (limb.upper, limb.lower, limb.end), LEG if limb.is_leg else ARM
        for number, joint in enumerate(joints[:2]):
            for end in (number, number + 1):
                yield joint, rest[joints[end]] + size * radii[end] * _BALL
        if not limb.is_leg:
            hand = (HAND[0] + _BALL * HAND[1]) @ build.axes[limb.end].T
            yield limb.end, rest[limb.end] + size * hand
