"""A rig, read once into a `Character`, and its sampled bones as that character's `Motion`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from .. import character
from ..blender.bones import rest_bones
from ..blender.sampling import PoseSamples
from ..character import Ball, Character, Joint, Motion, Range, Role, anatomy
from ..character.model import LEFT, UP
from ..motion import fk, rotations
from ..motion.arrays import Array, Axes, Directions, Numbers, PerFrame, Points, Vectors
from ..motion.rotations import apply, cross, length, unit
from .drives import Drive
from .levers import can_be_turned, carriers, levers_of, neck_of
from .limits import rotation_limits
from .model import Limb, Skeleton
from .pivots import pivots_of, rests_on_its_sole
from .skin import Skin
from .soles import rest_ankle, stands_on_zero

#: In leg lengths: how thick a knee, an elbow, the hips, the chest and the head are without a skin.
KNEE, ELBOW, TRUNK, HEAD = 0.06, 0.04, 0.12, 0.12
SIDES = {"LEFT": 1, "RIGHT": -1, "": 0}


@dataclass(frozen=True)
class Space:
    """From the armature's space to a motion's, on each frame."""

    axes: Axes
    size: PerFrame

    def points(self, points: Points) -> Points:
        return np.asarray(
            np.einsum("nij,n...j->n...i", self.axes / self.size[:, None, None], points)
        )

    def points_back(self, points: Points) -> Points:
        return np.asarray(
            np.einsum("nji,n...j->n...i", self.axes * self.size[:, None, None], points)
        )

    def turns_back(self, turns: Array) -> Array:
        """For quaternions."""
        axes = np.einsum("nji,n...j->n...i", self.axes, turns[..., 1:])
        return np.concatenate([turns[..., :1], axes], axis=-1)


class Rigged:
    """`drives` are its limbs. `carried` are further bones of the trunk that are to be joints."""

    def __init__(
        self, rig: Object, skeleton: Skeleton, drives: Sequence[Drive], carried: Sequence[str]
    ) -> None:
        self.drives, rest = list(drives), rest_bones(rig)
        up, back = np.array(skeleton.up), -np.array(skeleton.forward)
        left = unit(cross(back, up))
        #: The body's left, back and top in the armature.
        self.axes = np.column_stack([left, cross(up, left), up])
        spans = {each: self._span(rig, each.limb) for each in drives}
        legs = [span for each, span in spans.items() if each.limb.kind == "LEG"]
        heads = np.array([bone.head_local for bone in rest])
        self.size = (
            max(legs or spans.values(), default=0.0)
            or float(np.ptp(heads, axis=0).max() / 2)
            or 1.0
        )

        roles = trunk_of(rig, skeleton, drives, carried)
        trunk = list(roles)
        joints = [
            Joint(name, _above(rig, name, trunk), role, self._rest(rig, name))
            for name, role in roles.items()
        ]
        for drive in drives:
            limb = drive.limb
            joints.append(
                Joint(
                    limb.upper,
                    max(_above(rig, limb.upper, trunk), 0),
                    Role.LIMB,
                    self._rest(rig, limb.upper),
                )
            )
            joints.append(
                Joint(limb.lower, len(joints) - 1, Role.LIMB, self._rest(rig, limb.lower))
            )
            joints.append(
                Joint(limb.end, len(joints) - 1, Role.LIMB, self._in_body(rest_ankle(rig, limb)))
            )
        skin, limbs = Skin(rig), []
        for number, drive in enumerate(drives):
            upper = len(trunk) + 3 * number
            if toe := drive.limb.toe:
                joints.append(Joint(toe, upper + 2, Role.TOE, self._rest(rig, toe)))
            toes = len(joints) - 1 if toe else upper + 2
            limbs.append(self._limb(rig, skeleton, skin, drive.limb, joints, (upper, toes)))

        chest = max((n for n, x in enumerate(joints) if x.role is Role.SPINE), default=0)
        head = max((n for n, x in enumerate(joints) if x.role is Role.NECK), default=chest)
        is_upright = len(skeleton.legs) <= 2
        flat = all(not x.tip and rests_on_its_sole(rig, skeleton, x) for x in skeleton.legs)
        ranges = anatomy.human_ranges(joints, limbs, chest, head, flat) if is_upright else []
        hips = trunk[0] if trunk[0] and can_be_turned(rig, trunk[0]) else ""
        self.character = Character(
            tuple(joints),
            tuple(limbs),
            (*ranges, *self._own_ranges(rig, joints, limbs)),
            tuple(self._balls(skin, joints, limbs, chest, head)),
            chest,
            head,
            hips_move=bool(hips) and not rest[hips].use_connect,
            hips_turn=bool(hips),
            is_upright=is_upright,
        )
        self.parents = [
            parent.name if x.name and (parent := rest[x.name].parent) else "" for x in joints
        ]
        self._undone = {
            name: np.array(rest[name].matrix_local)[:3, :3].T @ self.axes if name else self.axes
            for name in (*(joint.name for joint in joints), *self.parents)
        }
        self._aims = [self._lengths(rig, each) for each in drives]

    def _span(self, rig: Object, limb: Limb) -> float:
        hip, knee = (np.array(rest_bones(rig)[x].head_local) for x in (limb.upper, limb.lower))
        return float(length(knee - hip) + length(rest_ankle(rig, limb) - knee))

    def _in_body(self, points: Points) -> Points:
        return np.asarray(points @ self.axes / self.size)

    def _rest(self, rig: Object, bone: str) -> Points:
        return self._in_body(
            np.array(rest_bones(rig)[bone].head_local if bone else (0.0, 0.0, 0.0))
        )

    def _limb(
        self,
        rig: Object,
        skeleton: Skeleton,
        skin: Skin,
        limb: Limb,
        joints: list[Joint],
        numbers: tuple[int, int],
    ) -> character.Limb:
        upper, toe = numbers
        # The FK twin of a limb has its foot, and its skin.
        twins = (
            x
            for x in skeleton.limbs
            if (x.control or x == limb)
            and (x.kind, x.side, x.toe) == (limb.kind, limb.side, limb.toe)
        )
        is_leg, ankle, limb = (
            limb.kind == "LEG",
            joints[upper + 2].rest,
            limb if limb in skeleton.limbs else next(twins, limb),
        )
        heel, ball, tip = (
            [ankle] * 3
            if limb.tip
            else (self._in_body(x) for _, x in pivots_of(rig, skeleton, limb))
        )
        foot, toes = (
            self._skin_of(skin, [bone]) for bone in (limb.end * (not limb.tip), limb.toe or "")
        )
        if not (is_leg and len(foot)):
            foot, toes = np.array([heel, ball]), tip[None]
        hinge = unit(
            cross(np.array(limb.bend) @ self.axes, joints[upper + 1].rest - joints[upper].rest)
        )
        sole = foot - ankle, toes - joints[toe].rest
        upright = UP if stands_on_zero(rig, skeleton) else unit(joints[upper + 1].rest - ankle)
        return character.Limb(
            is_leg,
            SIDES[limb.side],
            upper,
            toe,
            hinge,
            upright,
            (ball if is_leg else tip) - ankle,
            sole,
        )

    def _skin_of(self, skin: Skin, bones: list[str]) -> Points:
        """A control rig's skin hangs on twins of the bones that are posed."""
        twins = [f"DEF-{name.removeprefix('ORG-')}" for name in bones]
        return self._in_body(skin.points_of([*bones, *twins]).reshape(-1, 3))

    def _balls(
        self, skin: Skin, joints: list[Joint], limbs: list[character.Limb], chest: int, head: int
    ) -> Iterator[Ball]:
        for limb in limbs:
            knee, end = joints[limb.lower], joints[limb.end]
            around = self._skin_of(skin, [knee.name]) - knee.rest
            near = around[length(around) < length(end.rest - knee.rest) / 2]
            thick = length(cross(near, unit(end.rest - knee.rest)))
            yield Ball(
                limb.lower,
                np.zeros(3),
                float(np.quantile(thick, 0.9)) if len(near) else KNEE if limb.is_leg else ELBOW,
            )
        for joint, radius in ({0: TRUNK, chest: TRUNK} | {head: HEAD}).items():
            if len(around := self._skin_of(skin, [joints[joint].name]) - joints[joint].rest):
                middle = (around.min(axis=0) + around.max(axis=0)) / 2
                yield Ball(joint, middle, float(np.ptp(around, axis=0).mean() / 2))
            else:
                yield Ball(joint, UP * radius * (joint == head != chest), radius)

    def _own_ranges(
        self, rig: Object, joints: list[Joint], limbs: list[character.Limb]
    ) -> Iterator[Range]:
        """Those of Limit Rotation constraints, on the bones that a solve turns."""
        turned = {
            n: None
            for n, x in enumerate(joints)
            if x.role in (Role.SPINE, Role.CLAVICLE, Role.NECK)
        }
        hinges: dict[int, Directions | None] = {**turned}
        for limb in (x for x, drive in zip(limbs, self.drives, strict=True) if not drive.is_ik):
            hinges |= {limb.upper: None, limb.lower: limb.hinge} | (
                {limb.end: None} if limb.is_leg else {}
            )
        for joint, hinge in hinges.items():
            bone = rest_bones(rig)[joints[joint].name]
            for order, low, high in rotation_limits(rig, bone.name):
                axes = self.axes.T @ np.array(bone.matrix_local)[:3, :3] @ order
                # A knee only turns about its hinge, so nothing could keep its other angles locked.
                free = (
                    (np.abs(hinge @ axes) < 0.3) & (high - low < 0.1)
                    if hinge is not None
                    else np.zeros(3, bool)
                )
                yield Range(
                    joints[joint].parent,
                    joint,
                    np.where(free, -4, low),
                    np.where(free, 4, high),
                    axes,
                    axes,
                )

    def _lengths(self, rig: Object, drive: Drive) -> Numbers:
        bones = drive.limb.upper, drive.limb.lower, drive.aim or drive.limb.end
        return length(np.diff([self._rest(rig, bone) for bone in bones], axis=0))

    def space(self, samples: PoseSamples) -> Space:
        up = unit(fk.inverted(samples.rig_world)[:, :3, 2]) @ self.axes
        # Exactly upside down, there is no smallest turn.
        axes = rotations.to_matrix(rotations.swing(up + 1e-9 * LEFT, UP)) @ self.axes.T
        hips = self.character.joints[0].name
        scale = (
            np.abs(np.linalg.det(samples.pose[hips][:, :3, :3])) ** (1 / 3)
            if hips
            else np.ones(len(up))
        )
        return Space(axes, self.size * np.where(scale > 1e-9, scale, 1.0))

    def motion(self, samples: PoseSamples, space: Space) -> Motion:
        joints, limbs, count = self.character.joints, self.character.limbs, len(samples.frames)
        pose = {"": np.tile(np.eye(4), (count, 1, 1))} | samples.pose
        bones = list(self._undone)
        matrices = np.stack([pose[bone] for bone in bones], axis=1)
        turns = (
            space.axes[:, None]
            @ rotations.to_matrix(rotations.decompose(matrices)[1])
            @ np.array(list(self._undone.values()))
        )
        own, above = (
            [bones.index(x) for x in names] for names in ([x.name for x in joints], self.parents)
        )
        places = matrices[..., :3, 3][:, own]
        for limb, drive in zip(limbs, self.drives, strict=True):
            places[:, limb.end] = ankle_of(drive, pose)
        places, uppers = space.points(places), self.character.uppers
        lengths = length(np.diff(places[:, uppers[:, None] + np.arange(3)], axis=2))
        for at in (n for n, drive in enumerate(self.drives) if drive.control):
            span = length(places[:, uppers[at] + 2] - places[:, uppers[at]])
            lengths[:, at] = _unstretched(self._aims[at], lengths[:, at], span)
        hinges = apply(turns[:, own][:, uppers], np.reshape([x.hinge for x in limbs], (-1, 3)))
        shares = np.reshape([share_of(drive, samples) for drive in self.drives], (-1, count)).T
        return Motion(places, turns[:, own], turns[:, above], lengths, hinges, shares)


def trunk_of(
    rig: Object, skeleton: Skeleton, drives: Sequence[Drive], carried: Sequence[str]
) -> dict[str, Role]:
    """Parents first. The first is the hips, or empty where there are none."""
    roles = dict.fromkeys(carried, Role.CARRIED)
    neck = neck_of(rig, skeleton)
    roles |= dict.fromkeys(neck, Role.NECK)
    for top in (*(each.limb.upper for each in drives), *carried, *neck[:1]):
        spine, clavicle = levers_of(rig, skeleton, top)
        roles |= dict.fromkeys(spine, Role.SPINE)
        if clavicle and top not in (*carried, *neck):
            roles.setdefault(clavicle, Role.CLAVICLE)
    roles.pop(skeleton.hips or "", None)
    ordered = sorted(roles, key=lambda name: (len(carriers(rig, name)), name))
    return {skeleton.hips or "": Role.HIPS} | {name: roles[name] for name in ordered}


def ankle_of(drive: Drive, pose: Mapping[str, Array]) -> Points:
    """Where a limb ends, or what its IK aims at."""
    point: Vectors = np.array(
        drive.limb.tip if drive.limb.tip and not drive.aim else (0.0, 0.0, 0.0)
    )
    return rotations.transform(pose[drive.aim or drive.limb.end], point)


def share_of(drive: Drive, samples: PoseSamples) -> PerFrame:
    """How much of its limb it has."""
    if drive.switch is None:
        return np.ones(len(samples.frames))
    return np.asarray(
        np.clip(1 - np.abs(samples.values[drive.switch.path] - drive.switch.value), 0, 1)
    )


def _unstretched(rest: Numbers, seen: Array, span: PerFrame) -> Array:
    """A limb that is longer than at rest and still bent was scaled on purpose."""
    now = seen[:, 0] / rest[0]
    is_scaled = (now < 0.95) | ((now > 1.01) & (span < 0.99 * now * rest.sum()))
    return np.asarray(np.where(is_scaled, now, 1.0)[:, None] * rest)


def _above(rig: Object, bone: str, trunk: list[str]) -> int:
    if bone == trunk[0]:
        return -1
    return next((trunk.index(name) for name in carriers(rig, bone) if name in trunk), 0)
