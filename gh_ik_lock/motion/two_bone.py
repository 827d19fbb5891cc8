"""Two-bone IK over all frames at once. It is the solve that a live lock's drivers make."""

import numpy as np

from .arrays import Directions, Matrices, PerFrame, Points, Quaternions, Radians, Vectors
from .rotations import (
    TINY,
    angle_between,
    cross,
    dot,
    from_rotation_vector,
    length,
    multiply,
    rotate,
    swing,
    transform,
    unit,
)

#: A limb that is bent more than this shows which way it bends.
CLEAR_BEND = np.radians(5)
#: A limb bent by less than this leans on its natural hinge; the bias overrules 10° the wrong way.
NEARLY_STRAIGHT = np.cos(np.radians(20))
HINGE_BIAS = 0.25
#: Instead of that, a backward knee can be kept so, or be put right from as far as `FIRM_BACKWARD`.
KEPT, FORWARD = "KEPT", "FORWARD"
FIRM_BIAS, FIRM_BACKWARD = 8.0, np.radians(17)
#: The sine of the angle past which a knee that keeps its side counts as bent backward.
BARELY_BACKWARD = 0.005
#: A knee that is bent further backward than this would flip if it were put right.
FAR_BACKWARD = np.radians(8)
#: The share of the limb's length over which it eases into full extension. It falls short by at
#: most a quarter of this, which keeps the hold within 0.05%.
EASE = 0.0018
#: Rounding in the positions, which would otherwise bend a straight limb that need not move.
DEAD_ZONE = 2e-6


def natural_hinge(upper: Matrices, knee: Points, ankle: Points, knee_points: Vectors) -> Directions:
    """The axis that the limb bends about, on each frame, given the upper bone's matrices.

    A limb that is never bent takes it from where its knee points, in the upper bone's space.
    """
    clearest = angle_between(knee - upper[:, :3, 3], ankle - knee).argmax()
    thigh, leg = transform(np.linalg.pinv(upper[clearest]), np.array([knee, ankle])[:, clearest])
    is_bent = angle_between(thigh, leg - thigh) >= CLEAR_BEND
    return unit(upper[:, :3, :3] @ (cross(thigh, leg) if is_bent else cross(knee_points, thigh)))


def leaning(natural: Directions, thigh: Vectors, shin: Vectors, backward: str) -> Vectors:
    """The natural hinge for `solve`, given what is to become of a knee that is bent backward."""
    if backward == KEPT:
        is_backward = dot(cross(unit(thigh), unit(shin)), natural) < -BARELY_BACKWARD
        return np.where(is_backward[:, None], -natural, natural)
    return natural * (FIRM_BIAS if backward == FORWARD else 1.0)


def hinge_of(thigh: Vectors, shin: Vectors, natural: Vectors) -> Directions:
    """The axis that it bends about. Nearly straight, it leans on its natural one."""
    thigh, shin = unit(thigh), unit(shin)
    straightness = (dot(thigh, shin) - NEARLY_STRAIGHT) / (1 - NEARLY_STRAIGHT)
    return unit(cross(thigh, shin) + natural * HINGE_BIAS * straightness.clip(0, 1)[..., None])


def solve(
    thigh: Vectors,
    shin: Vectors,
    goal: Vectors,
    natural: Vectors,
    on: PerFrame | float = 1.0,
    softness: PerFrame | float = 0.0,
) -> tuple[Quaternions, Quaternions]:
    """The turns of thigh and shin that put the ankle at `goal`, which is measured from the hip.

    The knee turns about its hinge until the leg is long enough; then the leg takes the smallest
    swing onto the goal. `on` is how far a knee that is bent the wrong way is put right.
    """
    hinge = hinge_of(thigh, shin, natural)

    # Only the parts of thigh and shin that are square to the hinge turn.
    sine = dot(cross(thigh, shin), hinge)
    cosine: PerFrame = dot(thigh, shin) - dot(thigh, hinge) * dot(shin, hinge)
    angle, area = np.arctan2(sine, cosine), np.maximum(np.hypot(sine, cosine), TINY)
    closer = (dot(thigh + shin, thigh + shin) - dot(goal, goal)) / (2 * area)
    fold, per_length = 1 - np.cos(angle), (length(thigh) + length(shin)) ** 2 / area
    ease = np.maximum(softness * per_length, np.minimum(fold, EASE * per_length)) + 1e-14
    wanted = _eased_angle(fold + closer - closer.clip(-DEAD_ZONE, DEAD_ZONE), ease)
    start = np.abs(angle) + (angle - np.abs(angle)) * on

    bend = from_rotation_vector(hinge * (wanted - start)[..., None])
    turn = swing(thigh + rotate(bend, shin), goal)
    return turn, multiply(turn, bend)


def _eased_angle(fold: PerFrame, ease: PerFrame) -> Radians:
    """The angle whose 1 - cos is `fold`, kept from diving as the leg straightens."""
    share = fold / ease
    eased = np.sqrt(ease) / 2 * np.where(share > 0, 1 + share, np.exp(share.clip(-30, 0)))
    root = np.where(share > 1, np.sqrt(np.abs(fold)), eased)
    return np.asarray(2 * np.arcsin(np.minimum(root / np.sqrt(2), 1)))
