"""The bones to add: where each rests, and the box that a control is drawn as."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Object

from ..blender.bones import parent_of, rest_bones, rest_head, rest_matrix, with_ancestors
from ..motion import rotations
from ..motion.arrays import Axes, Directions, Matrices, Points, PoseMatrices, Vectors
from ..skeleton import Skeleton
from ..skeleton.pivots import PIVOTS, pivots_of
from ..skeleton.swings import Swing
from . import hinge, layout
from .bends import CHEST, HEAD, PlannedBend
from .fingers import Finger
from .layout import Layout, LimbLayout

Triple = tuple[float, float, float]
INHERITANCE = ("use_inherit_rotation", "inherit_scale", "use_local_location")
# Blender rounds the rest pose of a bone that points straight back along its parent, by up to
# 0.015°. A straight limb magnifies that, so the mechanism keeps this far from it.
CLEARANCE = np.radians(2)
# For the left side, as left, back and up: the middle of a limb's range.
LEG_HOME, ARM_HOME = np.array([0, -0.5, -0.87]), np.array([0.8, -0.58, -0.15])
# An arm that swings this way turns its elbow down, by this share of the angle.
DROPPING, DROP = np.array([-0.6, -0.8, 0.1]), 0.65
# In leg lengths: how far the head's target rests ahead of it.
SIGHT = 0.7
CENTRED = 0, 0, 0


@dataclass(frozen=True)
class Part:
    name: str
    parent: str
    rest: PoseMatrices
    length: float
    # Size and centre of the box, in lengths. Mechanism bones have none.
    box: tuple[Triple, Triple] | None = None
    # Custom properties of the pose bone, and options of the bone.
    settings: dict[str, float] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    # A bone whose head, tail and roll it takes, which gives the same rest pose to the last digit.
    copy_of: str | None = None
    # The skeleton's bone that the box is drawn on, where the control cannot hang from that.
    shown_on: str | None = None
    only_turns: bool = False


def placed(axes: Axes, head: Points) -> Matrices:
    matrix = np.zeros((*axes.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = axes, head, 1
    return matrix


def pivot_sign(rig: Object) -> float:
    """1 if the spine's pivot points at its base, -1 if away from it."""
    added = layout.added_bones(rig)
    pivot, base = (rest_matrix(rig, added[x]) for x in (layout.SPINE_PIVOT, layout.SPINE_BASE))
    return float(np.sign(pivot[:3, 1] @ (base - pivot)[:3, 3]))


def upright_axes(skeleton: Skeleton) -> Axes:
    """Left, back and up. For a character that stands as usual in Blender, the world's axes."""
    return hinge.axes(-np.array(skeleton.forward), np.array(skeleton.up))


def drop_of(rig: Object, skeleton: Skeleton, limb: LimbLayout) -> float:
    return -DROP * _side(rig, skeleton, limb) * limb.is_arm


def _side(rig: Object, skeleton: Skeleton, limb: LimbLayout) -> float:
    """1 on the left and -1 on the right, whatever the bones are called."""
    pair = skeleton.arms if limb.is_arm else skeleton.legs
    way = rest_head(rig, limb.upper) - np.mean([rest_head(rig, x.upper) for x in pair], axis=0)
    return float(np.copysign(1, way @ upright_axes(skeleton)[:, 0]))


def all_parts(
    rig: Object, skeleton: Skeleton, plan: Layout, fingers: list[Finger], bends: list[PlannedBend]
) -> list[Part]:
    """Parents before their children."""
    upright, size = upright_axes(skeleton), layout.leg_length(rig, skeleton)
    parts = list(_trunk(rig, skeleton, plan, upright, size))
    for bend in bends:
        parts += _bend(bend, upright, size)
    for limb in plan.limbs:
        parts += _limb(rig, skeleton, limb, size)
    for driven in plan.driven:
        bone = rest_bones(rig)[driven.bone]
        parent, rest = parent_of(rig, bone.name), rest_matrix(rig, bone.name)
        inheritance = {name: getattr(bone, name) for name in INHERITANCE}
        parts.append(
            Part(driven.twin, parent, rest, size / 10, options=inheritance, copy_of=bone.name)
        )
    for finger in fingers:
        rest = placed(hinge.axes(finger.tip - finger.knuckle, finger.inward), finger.tip)
        parts.append(Part(finger.control, finger.hand, rest, size / 50, ((1, 1, 1), CENTRED)))
        parts.append(Part(finger.curl, finger.hand, rest, size / 50))
    return parts


def _trunk(
    rig: Object, skeleton: Skeleton, plan: Layout, upright: Axes, size: float
) -> Iterator[Part]:
    hips = rest_head(rig, skeleton.hips or plan.body)
    thighs = np.mean([rest_head(rig, leg.upper) for leg in skeleton.legs], axis=0)
    if rotations.length(hips - thighs) > 0.4 * size:
        hips = thighs  # The bone that carries the body may start on the floor.
    unit = size / 5
    ground, at_hips = _ground(rig, skeleton, thighs, size), placed(upright, hips)
    yield Part(layout.ROOT, "", ground, unit, ((5, 5, 0.1), CENTRED))
    yield Part(layout.ORIGIN, layout.ROOT, np.eye(4), unit)
    yield Part(layout.HIPS, layout.ROOT, at_hips, unit, ((3.4, 2.6, 0.2), CENTRED))
    yield Part(layout.PELVIS, layout.HIPS, at_hips, unit, ((2.4, 1.8, 0.5), (0, 0, -0.5)))
    yield Part(layout.HIPS_SOCKET, layout.PELVIS, rest_matrix(rig, plan.body), unit)
    if plan.lowest_spine is None:
        return
    spine, base = rest_matrix(rig, plan.lowest_spine), rest_head(rig, plan.lowest_spine)
    at_base = placed(upright, base)
    yield Part(layout.SPINE, layout.HIPS, at_base, unit, ((2.1, 1.7, 0.4), (0, 0, 0.6)))
    yield Part(layout.SPINE_HOME, layout.SPINE, spine, unit)
    if plan.chest:
        chest = rest_head(rig, plan.chest)
        # It points the way of the spine bone: see CLEARANCE.
        line = np.copysign(1, spine[:3, 1] @ (base - chest)) * (base - chest)
        aim = hinge.axes(line, upright[:, 0])
        yield Part(layout.SPINE_BASE, layout.PELVIS, at_base, unit)
        yield Part(layout.SPINE_PIVOT, layout.SPINE, placed(aim, chest), unit)
        yield Part(layout.SPINE_SOCKET, layout.SPINE_PIVOT, spine, unit)
        yield Part(layout.SPINE_NOW, layout.SPINE_SOCKET, spine, unit)


def _bend(bend: PlannedBend, upright: Axes, size: float) -> Iterator[Part]:
    rest, unit = placed(upright, bend.joint), size / 10
    boxes = {CHEST: ((4.4, 3.6, 0.8), (0, 0, 0.6)), HEAD: ((2.4, 2.8, 2.6), (0, -0.1, 1.1))}
    box = boxes.get(bend.label, ((0.9, 1.2, 0.4), (0, 0, 0.9)))
    settings = {layout.LOOK_AT: 0.0} if bend.label == HEAD else {}
    yield Part(bend.control, bend.parent, rest, unit, box, settings, shown_on=bend.bones[-1])
    yield Part(bend.share, bend.parent, rest, unit)
    if bend.label == HEAD:
        ahead = placed(upright, bend.joint - upright[:, 1] * SIGHT * size)
        yield Part(layout.LOOK, layout.ROOT, ahead, unit, ((1.2, 0.2, 0.5), CENTRED))


def _ground(rig: Object, skeleton: Skeleton, thighs: Points, size: float) -> PoseMatrices:
    """Level even where the rest pose leans, and at the origin if the character stands near it."""
    up = _nearest_axis(np.array(skeleton.up))
    back = _nearest_axis(hinge.across(-np.array(skeleton.forward), up))
    soles = [
        rest_head(rig, leg.toe) if leg.toe else layout.joints_at_rest(rig, leg)[-1]
        for leg in skeleton.legs
    ]
    below = thighs - up * (max((thighs - sole) @ up for sole in soles) + 0.02 * size)
    is_near = rotations.length(below) < 0.5 * size
    return placed(hinge.axes(back, up), np.zeros(3) if is_near else below)


def _nearest_axis(direction: Vectors) -> Directions:
    return np.asarray(np.eye(3)[np.abs(direction).argmax()] * np.sign(direction))


def _end_control(
    rig: Object, skeleton: Skeleton, limb: LimbLayout, rest: PoseMatrices, unit: float
) -> Iterator[Part]:
    if limb.is_arm:
        space, box = limb.part("Space"), ((1.1, 1.1, 1.3), (0, 0.45, 0.0))
        yield Part(space, layout.ROOT, rest_matrix(rig, body_of_hands(rig, skeleton)), unit)
        yield Part(limb.control, space, rest, unit, box, {layout.IK: 1.0, layout.FOLLOW: 0.0})
        return
    box = (1.5, 3.2, 1.2), (0, -0.8, -0.45)
    yield Part(limb.control, layout.ROOT, rest, unit, box, {layout.IK: 1.0})
    if not limb.rolls:
        return
    found = pivots_of(rig, skeleton, layout.limb_of(rig, skeleton, limb.label))
    points = {name.title(): point for name, (_, point) in zip(PIVOTS, found, strict=True)}
    up, back = rest[:3, 2], rest[:3, 1]
    along = hinge.across(points["Heel"] - points["Tip"], up) + 1e-3 * unit * back
    parent, bar = limb.control, ((1.9, 0.25, 0.25), CENTRED)
    for roll, name in zip(limb.rolls, layout.ROLLS, strict=True):
        at_pivot = placed(hinge.axes(along, up), points[name])
        yield Part(roll, parent, at_pivot, unit, bar, only_turns=True)
        parent = roll
    yield Part(limb.part("Flat"), parent, at_pivot, unit)
    yield Part(limb.goal, parent, rest, unit)


def body_of_hands(rig: Object, skeleton: Skeleton) -> str:
    """The bone that carries both arms."""
    one, other = (with_ancestors(rig, [arm.upper]) for arm in skeleton.arms)
    return [bone for bone in one if bone in other][-1]


def _pole(
    rig: Object, skeleton: Skeleton, limb: LimbLayout, place: Points, unit: float
) -> Iterator[Part]:
    """It rests where it must for the swing onto the limb at rest to bring it to that place."""
    upright, mirror = upright_axes(skeleton), (_side(rig, skeleton, limb), 1, 1)
    home = upright @ ((ARM_HOME if limb.is_arm else LEG_HOME) * mirror)
    hip, _, ankle = layout.joints_at_rest(rig, layout.limb_of(rig, skeleton, limb.label))
    rest, parent = placed(hinge.axes(home, upright @ (DROPPING * mirror)), hip), limb.part("Swing")
    above = parent_of(rig, limb.upper)
    yield Part(parent, above, rest, unit, options={"inherit_scale": "AVERAGE"})
    if limb.is_arm:
        yield Part(limb.part("Drop"), parent, rest, unit)
        parent = limb.part("Drop")
    at_rest = rest_matrix(rig, above)
    swing = Swing(above, np.linalg.inv(at_rest) @ rest, drop_of(rig, skeleton, limb))
    unswung = rest @ np.linalg.inv(swing.carrier(at_rest, ankle)) @ placed(upright, place)
    yield Part(limb.pole, parent, unswung, unit, ((0.6,) * 3, CENTRED))


def _limb(rig: Object, skeleton: Skeleton, limb: LimbLayout, size: float) -> Iterator[Part]:
    found = layout.limb_of(rig, skeleton, limb.label)
    hip, knee, ankle = layout.joints_at_rest(rig, found)
    natural = hinge.natural_at_rest(hip, knee, ankle, np.array(found.bend))
    solved = hinge.solve(hip[None], knee[None], ankle[None], natural[None], np.ones(1), np.eye(3))
    aim, unit = rotations.to_matrix(solved.aim[0]), size / 10
    axes = rotations.to_matrix(solved.lower[0]) if limb.is_arm else upright_axes(skeleton)
    yield from _end_control(rig, skeleton, limb, placed(axes, ankle), unit)
    yield from _pole(rig, skeleton, limb, solved.pole[0], unit)
    if limb.end:
        yield Part(limb.part("EndSocket"), limb.goal, rest_matrix(rig, limb.end), unit)
    if last := limb.last:
        yield Part(limb.part("Ankle"), last, placed(rest_matrix(rig, last)[:3, :3], ankle), unit)
    for follower in limb.driven_followers:
        yield Part(follower.socket, limb.part("EndSocket"), rest_matrix(rig, follower.bone), unit)

    parent = parent_of(rig, limb.upper)
    if rotations.angle_between(aim[:, 1], -rest_matrix(rig, parent)[:3, 1]) < CLEARANCE:
        aside = rotations.from_rotation_vector(np.array([2 * CLEARANCE, 0, 0]))
        aim = aim @ rotations.to_matrix(aside)
    straight = placed(aim, hip)
    settings = {name: float(values[0]) for name, values in solved.settings.items()}
    workings = dict.fromkeys(hinge.WORKINGS.values(), 0.0)
    aim_bone, upper_bone = limb.part("Aim"), limb.part("Upper")
    yield Part(aim_bone, parent, straight, unit, None, settings, {"inherit_scale": "AVERAGE"})
    yield Part(limb.part("Goal"), aim_bone, straight, unit)
    yield Part(upper_bone, aim_bone, straight, unit, settings=workings)
    yield Part(limb.part("Lower"), upper_bone, straight, unit)
    # The mechanism rests straight, so a socket rests where its bone would on a straightened limb.
    for name, bone, turn in (
        ("Upper", limb.upper, solved.upper),
        ("Lower", limb.lower, solved.lower),
    ):
        axes = aim @ rotations.to_matrix(turn[0]).T @ rest_matrix(rig, bone)[:3, :3]
        yield Part(limb.part(f"{name}Socket"), limb.part(name), placed(axes, hip), unit)
