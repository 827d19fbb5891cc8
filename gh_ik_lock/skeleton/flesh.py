"""The skin with which a hand, a foot or another part rests on things, read into a `Hand`."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from bpy.types import Constraint, Object

from ..blender import scenes, tags
from ..blender.bones import pose_bones, rest_bones, rest_head, rest_matrix
from ..blender.typed import as_copy
from ..motion.arrays import Directions, Numbers, Points
from ..motion.rotations import cross, length, unit
from ..touch.hand import CUFF, FIRST_JOINT, FOREARM, PALM, Digit, Hand, thinned
from .model import Limb, Skeleton
from .palms import hand_frame, thumb_of
from .soles import rest_ankle
from .surface import Surface

# Lengths are in limb lengths.
CELL, FOREARM_CELL = 0.007, 0.025
#: Without skin: half the thickness of a finger, a palm and a forearm, and a hand's size.
FINGER, THICK, WRIST, LONG, WIDE = 0.015, 0.025, 0.035, 0.3, 0.07
#: The skin of a seat is within this share of the figure's size of the hip joints.
SEAT = 0.13
#: A hand without fingers lies on its widest side, if it is so much wider than thick.
FLATTER = 1.25


class Flesh(NamedTuple):
    hand: Hand
    #: For each digit: its joints, and the bones that pose them.
    joints: list[tuple[str, ...]]
    handles: list[tuple[str, ...]]


def of_limb(rig: Object, skeleton: Skeleton, limb: Limb) -> Flesh:
    surface, is_foot = Surface(rig, skeleton), limb.kind == "LEG"
    size, wrist = surface.size(limb), rest_ankle(rig, limb)
    lines = [(limb.toe,)] if is_foot and limb.toe else list(limb.fingers)
    posable = {x: own for x in lines if all(own := tuple(_handle(surface, y, size) for y in x))}
    parts = _parts(surface, limb, list(posable), size)
    points, weights = surface.skin.surface(parts, CELL * size)
    forward, up = _frame(surface, limb)
    if has_skin := (weights.argmax(axis=1) == PALM).sum() > 3 or (limb.tip and len(points) > 3):
        weights[:, FOREARM] += 1 - weights.sum(axis=1)
    digits, first, thumb = [], FIRST_JOINT, thumb_of(rig, limb)
    for line in posable:
        heads = np.array([rest_head(rig, bone) for bone in line])
        own = points[weights.argmax(axis=1) == first + len(line) - 1]
        tip = _tip(np.r_[[wrist], heads], own, forward if is_foot else None)
        digits.append(Digit(np.r_[heads, [tip]], first, line == thumb))
        first += len(line)
    if not has_skin:
        elbow = rest_head(rig, limb.lower)
        points, weights = _made_up(elbow, wrist, digits, forward, up, size)
        if is_foot and surface.floor is not None:
            own = weights[:, FOREARM] == 0
            points[own] -= up * ((points[own] @ up).min() - surface.floor)
    elif not (is_foot or limb.fingers or limb.tip):
        up = _widest_side(points[weights[:, PALM] > 0.5], forward, up)
    is_arm = (weights[:, FOREARM] > 0.9) & (length(points - wrist) > CUFF * size)
    if is_arm.any() and not limb.tip:
        rows = np.flatnonzero(is_arm)
        is_arm[rows[thinned(points[rows], FOREARM_CELL * size)]] = False
        points, weights = points[~is_arm], weights[~is_arm]
    hand = Hand(points, weights, tuple(digits), wrist, forward, up, size)
    return Flesh(hand, list(posable), list(posable.values()))


def carried_by(rig: Object, skeleton: Skeleton, bone: str) -> tuple[Points, Numbers, list[str]]:
    """The skin round any other bone, with its [point, bone] weights. The hips' is the seat."""
    surface, size = Surface(rig, skeleton), scenes.figure_size(rig) / rig.matrix_world.median_scale
    legs = [leg.upper for leg in skeleton.legs[:2]] if bone == skeleton.hips else []
    bones, cell = [bone, *legs], 2 * CELL * size
    thighs = [surface.twins(each, size) for each in legs]
    own = surface.twins(bone, size)
    # A control's skin hangs on other bones: those that carry the thighs.
    above = (rest_bones(rig)[each].parent for each in legs)
    own |= {name for each in above if each for name in surface.twins(each.name, size)}
    points, weights = surface.skin.surface([own.difference(*thighs), *thighs], cell)
    if legs and len(points):
        joints = np.array([rest_head(rig, each) for each in legs])
        is_near = length(points[:, None] - joints).min(axis=1) < SEAT * size
        points, weights = points[is_near], weights[is_near]
    if not len(points):
        middle = np.mean([rest_head(rig, each) for each in legs or bones], axis=0)
        ways = unit(np.array([x for x in product((-1.0, 0, 1), repeat=3) if any(x)]))
        points = middle + ways * size * (SEAT / 2 if legs else THICK)
        weights = np.zeros((len(points), len(bones)))
    weights[:, 0] += 1 - weights.sum(axis=1)
    return points, weights, bones


def _handle(surface: Surface, joint: str, size: float) -> str:
    """The bone itself, or on a control rig the one that lies as it does and that keys move."""
    rig, rest = surface.rig, rest_bones(surface.rig)
    for name in sorted(surface.twins(joint, size), key=lambda x: (x != joint, x)):
        own = (x for x in pose_bones(rig)[name].constraints if not tags.is_ours(x))
        is_free = all(x.type.startswith("LIMIT") or (name == joint and _adds(x)) for x in own)
        is_alike = np.allclose(rest_matrix(rig, name), rest_matrix(rig, joint), atol=0.01 * size)
        if is_free and is_alike and abs(rest[name].length / rest[joint].length - 1) < 0.1:
            return name
    return ""


def _adds(constraint: Constraint) -> bool:
    """As a control that curls a finger does, on top of the joint's own rotation."""
    return constraint.type == "COPY_ROTATION" and as_copy(constraint).mix_mode != "REPLACE"


def _parts(
    surface: Surface, limb: Limb, lines: list[tuple[str, ...]], size: float
) -> list[set[str]]:
    """The bones of each column."""
    joints: list[set[str]] = []
    for line in lines:
        below = [surface.below(bone, size) for bone in line]
        joints += [own.difference(*below[at + 1 :]) for at, own in enumerate(below)]
    ends = [] if limb.tip else [surface.below(bone, size) for bone in (limb.end, *limb.palms)]
    hand = set().union(*ends)
    return [surface.below(limb.lower, size) - hand, hand.difference(*joints), *joints]


def _frame(surface: Surface, limb: Limb) -> tuple[Directions, Directions]:
    """Forward, and out of its back."""
    if limb.kind != "LEG":
        axes = hand_frame(surface.rig, limb, surface.skeleton)
        return -axes[:, 1], axes[:, 2]
    up = -pad.down if (pad := surface.pad(limb)) else surface.up
    way = np.array(surface.skeleton.forward)
    if limb.toe:
        way = way * 1e-3 + unit(rest_head(surface.rig, limb.toe) - rest_ankle(surface.rig, limb))
    return unit(way - up * (way @ up)), up


def _tip(joints: Points, skin: Points, way: Directions | None) -> Points:
    """A bone's tail tells nothing in an imported file, so the skin gives the last joint's way."""
    last, reach = joints[-1], 0.8 * length(joints[-1] - joints[-2])
    if len(skin) > 3:
        reach = length(skin - last).max()
    if way is None:
        way = unit(skin.mean(axis=0) - last if len(skin) > 3 else last - joints[-2])
    return np.asarray(last + way * reach)


def _widest_side(points: Points, forward: Directions, up: Directions) -> Directions:
    across = np.array([up, cross(forward, up)])
    spreads, ways = np.linalg.eigh(np.cov((points @ across.T).T))
    thinnest = ways[:, 0] @ across
    is_flat = spreads[1] > FLATTER**2 * spreads[0] and abs(thinnest @ up) > 0.3
    return np.asarray(thinnest * np.sign(thinnest @ up)) if is_flat else up


def _made_up(
    elbow: Points, wrist: Points, digits: list[Digit], forward: Points, up: Points, size: float
) -> tuple[Points, Numbers]:
    """Rods round the bones."""
    side = cross(up, forward)
    rods = [(FOREARM, elbow, wrist, WRIST)]
    ends = [each.joints[0] for each in digits if not each.is_thumb]
    if len(ends) < 2:
        front = ends[0] if ends else wrist + forward * LONG * size
        ends = [front + side * WIDE * size * x for x in (-1, 0, 1)]
    rods += [(PALM, wrist, end, THICK) for end in ends]
    for each in digits:
        rods += [(n, *ends, FINGER) for n, ends in enumerate(pairwise(each.joints), each.first)]
    round_it = np.array([up, -up, side, -side])
    points = [
        np.linspace(start, end, 5)[1:, None] + round_it * radius * size
        for _, start, end, radius in rods
    ]
    columns = np.repeat([rod[0] for rod in rods], 16)
    return np.reshape(points, (-1, 3)), np.eye(FIRST_JOINT + sum(x.count for x in digits))[columns]
