"""The bones to add: where each rests, and the box that a control is drawn as."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Object

from ..blender.bones import parent_of, rest_bones, rest_head, rest_matrix
from ..motion import rotations
from ..motion.arrays import Axes, Directions, Matrices, Points, PoseMatrices, Vectors
from ..skeleton import Limb, Skeleton
from . import hinge, layout
from .fingers import Finger
from .layout import Layout, LimbLayout

Triple = tuple[float, float, float]
INHERITANCE = ("use_inherit_rotation", "inherit_scale", "use_local_location")
# Blender rounds the rest pose of a bone that points straight back along its parent, by up to
# 0.015°. A straight limb magnifies that, so the mechanism keeps this far from it.
CLEARANCE = np.radians(2)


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


def placed(axes: Axes, head: Points) -> Matrices:
    matrix = np.zeros((*axes.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = axes, head, 1
    return matrix


def pivot_sign(rig: Object) -> float:
    """1 if the spine's pivot points at its base, -1 if away from it."""
    added = layout.added_bones(rig)
    pivot, base = (rest_matrix(rig, added[x]) for x in (layout.SPINE_PIVOT, layout.SPINE_BASE))
    return float(np.sign(pivot[:3, 1] @ (base - pivot)[:3, 3]))


def all_parts(rig: Object, skeleton: Skeleton, plan: Layout, fingers: list[Finger]) -> list[Part]:
    """Parents before their children."""
    # For a character that stands as usual in Blender, these are the world's axes.
    upright = hinge.axes(-np.array(skeleton.forward), np.array(skeleton.up))
    leg = layout.joints_at_rest(rig, skeleton.legs[0])
    size = float(rotations.length(np.diff(leg, axis=0)).sum())
    parts = list(_trunk(rig, skeleton, plan, upright, size))
    for limb in plan.limbs:
        parts += _limb(rig, limb, layout.limb_of(rig, skeleton, limb.label), upright, size)
    for driven in plan.driven:
        bone = rest_bones(rig)[driven.bone]
        parent, rest = parent_of(rig, bone.name), rest_matrix(rig, bone.name)
        inheritance = {name: getattr(bone, name) for name in INHERITANCE}
        parts.append(
            Part(driven.twin, parent, rest, size / 10, options=inheritance, copy_of=bone.name)
        )
    for finger in fingers:
        rest = placed(hinge.axes(finger.tip - finger.knuckle, finger.inward), finger.tip)
        parts.append(Part(finger.control, finger.hand, rest, size / 50, ((1, 1, 1), (0, 0, 0))))
        parts.append(Part(finger.curl, finger.hand, rest, size / 50))
    return parts


def _trunk(
    rig: Object, skeleton: Skeleton, plan: Layout, upright: Axes, size: float
) -> Iterator[Part]:
    hips = rest_head(rig, skeleton.hips or plan.body)
    thighs = np.mean([rest_head(rig, leg.upper) for leg in skeleton.legs], axis=0)
    if rotations.length(hips - thighs) > 0.4 * size:
        hips = thighs  # The bone that carries the body may start on the floor.
    unit, centred = size / 5, (0, 0, 0)
    ground, at_hips = _ground(rig, skeleton, thighs, size), placed(upright, hips)
    yield Part(layout.ROOT, "", ground, unit, ((5, 5, 0.1), centred))
    yield Part(layout.ORIGIN, layout.ROOT, np.eye(4), unit)
    yield Part(layout.HIPS, layout.ROOT, at_hips, unit, ((3.4, 2.6, 0.2), centred))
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


def _limb(rig: Object, limb: LimbLayout, found: Limb, upright: Axes, size: float) -> Iterator[Part]:
    hip, knee, ankle = layout.joints_at_rest(rig, found)
    natural = hinge.natural_at_rest(hip, knee, ankle, np.array(found.bend))
    solved = hinge.solve(hip[None], knee[None], ankle[None], natural[None], np.ones(1), np.eye(3))
    aim, unit = rotations.to_matrix(solved.aim[0]), size / 10
    if found.kind == "LEG":
        axes, box = upright, ((1.5, 3.2, 1.2), (0, -0.8, -0.45))
    else:
        axes, box = rotations.to_matrix(solved.lower[0]), ((1.1, 1.1, 1.3), (0, 0.45, 0))
    yield Part(limb.control, layout.ROOT, placed(axes, ankle), unit, box)
    yield Part(
        limb.pole, layout.ROOT, placed(upright, solved.pole[0]), unit, ((0.6,) * 3, (0, 0, 0))
    )
    if limb.end:
        yield Part(limb.part("EndSocket"), limb.control, rest_matrix(rig, limb.end), unit)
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
