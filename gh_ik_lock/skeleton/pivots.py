"""The heel, the ball and the tip of a foot or a hand, as the rest pose tells them."""

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_bones, rest_head
from ..motion.arrays import Points, Vectors
from ..motion.rotations import length, unit
from .model import Limb, Skeleton
from .naming import finger_name
from .skin import Skin
from .soles import stands_on_zero

PIVOTS = ("HEEL", "BALL", "TIP")
#: As shares of the limb's length, for a foot or a hand whose bones do not tell.
FOOT, PALM, LONGEST_END = 0.16, 0.17, 0.6
#: As shares of the way from the ankle to the ball.
HEEL_BEHIND, TOES_AHEAD = 0.35, 0.45
#: The cosine of the angle past which a bone's tail is an importer's guess.
POINTS_ONWARD = 0.5
IN_LINE = np.cos(np.radians(10))
#: How steeply a flat foot slopes from its ankle to its ball.
INSTEP = np.radians(30)


def limb_held_by(rig: Object, skeleton: Skeleton, bone: str) -> Limb | None:
    """The limb whose hand or foot this bone is, or controls."""
    bones = rest_bones(rig)
    named = (x for x in skeleton.limbs if bone in (x.end, x.control, x.toe))
    twins = (
        limb
        for limb in skeleton.limbs
        if (bones[limb.end].head_local - bones[bone].head_local).length < 0.02 * _size(rig, limb)
    )
    return next(named, None) or next(twins, None)


def pivot_of(rig: Object, skeleton: Skeleton, limb: Limb, pivot: str) -> tuple[str, Points]:
    """The bone that carries the point, and the point in armature space."""
    return pivots_of(rig, skeleton, limb)[PIVOTS.index(pivot)]


def pivots_of(rig: Object, skeleton: Skeleton, limb: Limb) -> list[tuple[str, Points]]:
    return _foot(rig, skeleton, limb) if limb.kind == "LEG" else _hand(rig, limb)


def rests_on_its_sole(rig: Object, skeleton: Skeleton, leg: Limb) -> bool:
    """Some capture has every bone along one axis at rest, and then shows no heel."""
    hip, ankle = (rest_head(rig, bone) for bone in (leg.upper, leg.end))
    is_in_line = leg.toe and unit(rest_head(rig, leg.toe) - ankle) @ unit(ankle - hip) > IN_LINE
    return bool(unit(hip - ankle) @ skeleton.up > POINTS_ONWARD and not is_in_line)


def heel_between(knee: Points, ankle: Points, ball: Points) -> Points:
    """For a foot of the usual shape, from a pose in which it is at an angle to the shin."""
    onward = unit(ball - ankle)
    above = unit(knee - ankle - onward * ((knee - ankle) @ onward))
    up = above * np.cos(INSTEP) - onward * np.sin(INSTEP)
    down = up * ((ball - ankle) @ up)
    return np.asarray(ankle + down - HEEL_BEHIND * (ball - ankle - down))


def _size(rig: Object, limb: Limb) -> float:
    joints = [rest_head(rig, bone) for bone in (limb.upper, limb.lower, limb.end)]
    return float(length(np.diff(joints, axis=0)).sum())


def _far_end(rig: Object, limb: Limb, name: str, onward: Vectors) -> Points | None:
    """A bone's only child, or else its tail, where that lies onward from it."""
    bone = rest_bones(rig)[name]
    ends = [bone.children[0].head_local] if len(bone.children) == 1 else []
    longest = LONGEST_END * _size(rig, limb)
    for end in map(np.array, (*ends, bone.tail_local)):
        way = end - rest_head(rig, name)
        if unit(way) @ unit(onward) > POINTS_ONWARD and length(way) < longest:
            return end
    return None


def _foot(rig: Object, skeleton: Skeleton, leg: Limb) -> list[tuple[str, Points]]:
    up, forward, ankle = np.array(skeleton.up), np.array(skeleton.forward), rest_head(rig, leg.end)
    ball = rest_head(rig, leg.toe) if leg.toe else _far_end(rig, leg, leg.end, forward - up / 2)
    if ball is None:
        ball = ankle + (forward - up / 2) * FOOT * _size(rig, leg)
    along = ball - ankle - up * ((ball - ankle) @ up)
    ground = 0.0 if stands_on_zero(rig, skeleton) else ball @ up
    heel = ankle + up * (ground - ankle @ up) - HEEL_BEHIND * along
    tip = _far_end(rig, leg, leg.toe, along) if leg.toe else None
    if len(skin := Skin(rig).points_of([leg.end, leg.toe or leg.end])) and along.any():
        heights, ahead = skin @ up, (skin - ankle) @ unit(along)
        sole = heights <= heights.min() + np.ptp(heights) / 3
        beneath = ankle + up * (heights.min() - ankle @ up)
        heel = beneath + unit(along) * min(ahead[sole].min(), 0)
        tip = beneath + unit(along) * ahead.max() if tip is None else tip
    if tip is None:
        tip = ball + along * TOES_AHEAD * bool(leg.toe)
    return [(leg.end, heel), (leg.end, ball), (leg.toe or leg.end, tip)]


def _hand(rig: Object, arm: Limb) -> list[tuple[str, Points]]:
    """The wrist, the knuckles and the end of the middle finger."""
    wrist = rest_head(rig, arm.end)
    onward = unit(wrist - rest_head(rig, arm.lower))
    if not arm.fingers:
        tip = _far_end(rig, arm, arm.end, onward)
        tip = wrist + onward * 2 * PALM * _size(rig, arm) if tip is None else tip
        return [(arm.end, wrist), (arm.end, (wrist + tip) / 2), (arm.end, tip)]
    longest = max(
        arm.fingers, key=lambda bones: float((rest_head(rig, bones[-1]) - wrist) @ onward)
    )
    finger = next((x for x in arm.fingers if finger_name(x[0]) == "middle"), longest)
    last, before = rest_head(rig, finger[-1]), rest_head(rig, (arm.end, *finger)[-2])
    tip = _far_end(rig, arm, finger[-1], last - before)
    tip = last + (last - before) * 0.8 if tip is None else tip
    return [(arm.end, wrist), (arm.end, rest_head(rig, finger[0])), (finger[-1], tip)]
