"""A two-bone limb with a hinge, solved in closed form: here for fitting, and by drivers when live.

Blender's IK iterates, so it can neither hold a straight limb's pose exactly nor promise which way
it will bend. Instead an aim bone points from the hip at the goal and rolls toward the pole. The
upper bone swings out of that line by the law of cosines, and the lower bone points at the goal.

A nearly straight joint may sit a little sideways or backwards in the source pose. That is its
`stray`: it is kept in the fitted pose, and fades out as soon as the limb bends further.
"""

from dataclasses import dataclass

import numpy as np

from ..motion import rotations
from ..motion.arrays import Axes, Directions, PerFrame, Points, Quaternions, Vectors
from ..motion.rotations import eased

# Between these bends the joint's own direction takes over from the natural one.
NEARLY_STRAIGHT, CLEARLY_BENT = np.radians(10), np.radians(25)

# Driver variables, and the custom properties that hold them.
SETTINGS = {
    "a": "upper_length",
    "n": "lower_length",
    "k": "stretch",
    "f": "fitted_slack",
    "t": "stray",
}
WORKINGS = {"b": "stretched_lower_length", "s": "slack"}
# `d` is the distance to the goal. A stretched upper bone stretches the lower one too, and the more
# so the straighter the limb is; this is the root of the quadratic that gives the bend's cosine.
_EXCESS = "(d*d-a*a-n*n)"
_COSINE = f"{_EXCESS} / max(n*(a*k+sqrt(max(0, a*a*k*k+(k*k-1)*{_EXCESS}))), 1e-20)"
LOWER_LENGTH = f"n*sqrt(1+(k*k-1)*pow(clamp({_COSINE}, -1, 1), 2))"
STRETCH_RANGE = (0.7, 1.4)
# Rounding errors in the distance to the goal, as a share of the limb, near the origin.
ROUNDING = 6e-5
SWING = "2*asin(sqrt(clamp(s*(2*b-s) / max(4*a*(a+b-s), 1e-20), 0, 1)))"
_STRAY = "t*(1-smoothstep(f, 2*f+1e-6*a+1e-20, s))"
AXIS_X, AXIS_Z = f"cos({_STRAY})", f"-sin({_STRAY})"


def slack_formula(noise: float) -> str:
    """How far the limb is from straight. `noise` is the rounding error where the rig stands.

    A straight limb magnifies rounding errors, so a slack that is within them counts as the fitted
    one. At three times their size it is the true slack again.
    """
    rounding = f"max({ROUNDING}*(a+b), {max(noise, 1e-20):.2e})"
    # Folded flat, a limb may have no direction left. Only the fitted pose goes that far.
    most = "max(f, 1.998*min(a,b))"
    return f"clamp(lerp(a+b-d, f, clamp(1.5-abs(a+b-d-f)/(2*{rounding}))), 0, {most})"


@dataclass(frozen=True)
class Solution:
    """A row per frame. Rotations are quaternions whose Y runs along the bone, with X the hinge."""

    aim: Quaternions
    upper: Quaternions
    lower: Quaternions
    pole: Points
    settings: dict[str, PerFrame]


def solve(
    hip: Points, knee: Points, ankle: Points, natural: Vectors, scale: PerFrame, inherited: Axes
) -> Solution:
    """`natural` is where the knee would point by the thigh's own rotation.

    `scale` is that of the whole limb, and `inherited` the 3×3 that the shin gets from its parent.
    """
    axis, thigh, shin = ankle - hip, knee - hip, ankle - knee
    along = rotations.unit(axis)
    swing = rotations.swing(along, thigh)
    front = rotations.unit(across(rotations.rotate(rotations.inverse(swing), natural), along))
    offset = across(thigh, along)
    astray = np.arctan2(rotations.dot(np.cross(front, offset), along), rotations.dot(front, offset))
    bend = rotations.angle_between(thigh, shin)
    trust = eased((bend - NEARLY_STRAIGHT) / (CLEARLY_BENT - NEARLY_STRAIGHT))
    roll = rotations.from_rotation_vector(along * (trust * astray)[:, None])
    front = rotations.rotate(roll, front)
    aim = rotations.from_matrix(axes(along, front))
    upper = rotations.multiply(swing, aim)
    a, b = rotations.length(thigh), rotations.length(shin)
    slack = np.maximum(a + b - rotations.length(axis), 0)
    stretch = np.clip(_stretch(inherited, rotations.to_matrix(upper)), *_stretch_limits(a, b))
    onward = rotations.dot(shin, rotations.unit(thigh))
    unstretched = np.sqrt(b**2 + onward**2 * (stretch**-2 - 1))
    values = (a / scale, unstretched / scale, stretch, slack / scale, (1 - trust) * astray)
    return Solution(
        aim=aim,
        upper=upper,
        lower=rotations.multiply(rotations.swing(thigh, shin), upper),
        pole=knee - offset + front * (rotations.length(offset) + 0.55 * (a + b))[:, None],
        settings=dict(zip(SETTINGS.values(), values, strict=True)),
    )


def natural_at_rest(hip: Points, knee: Points, ankle: Points, bend: Vectors) -> Vectors:
    """A bend direction that is square to the whole limb, made square to the thigh."""
    return rotations.rotate(rotations.swing(ankle - hip, knee - hip), bend)


def axes(y: Vectors, near_z: Vectors) -> Axes:
    """3×3 rotations with that Y axis."""
    y = rotations.unit(y)
    z = rotations.unit(across(near_z, y))
    return np.stack([np.cross(y, z), y, z], axis=-1)


def _stretch(inherited: Axes, thigh_axes: Axes) -> PerFrame:
    """How much more the scale is along the thigh than toward the knee's front."""
    shrunk = np.linalg.norm(np.linalg.pinv(inherited) @ thigh_axes, axis=-2)
    return np.asarray(shrunk[:, 2] / np.maximum(shrunk[:, 1], rotations.TINY))


def _stretch_limits(a: PerFrame, b: PerFrame) -> tuple[PerFrame, PerFrame]:
    """The range in which the quadratic has one answer. It narrows where the thigh is short."""
    least, most = STRETCH_RANGE
    half = a / np.maximum(2 * b, rotations.TINY)
    return (
        np.maximum(least, np.hypot(least * half, 1) - least * half),
        np.minimum(most, np.hypot(half, 1) + half),
    )


def across(vectors: Vectors, direction: Directions) -> Vectors:
    return np.asarray(vectors - direction * rotations.dot(vectors, direction)[..., None])
