"""Read a rig's rest pose, its skin and its limits into a `Character`."""

from collections.abc import Iterator, Sequence

import numpy as np
from bpy.types import Object

from .. import character
from ..blender.bones import rest_bones, rest_head, rest_matrix
from ..character import Ball, Character, Joint, Range, Role, anatomy
from ..character.model import UP
from ..motion.arrays import Points
from ..motion.rotations import cross, length, unit
from .drives import Drive
from .levers import can_be_turned, levers_of, neck_of
from .limits import NO_LIMIT, rotation_limits
from .model import Limb, Skeleton
from .pivots import pivots_of, rests_on_its_sole
from .skin import Skin
from .soles import rest_ankle, stands_on_zero
from .ties import carriers

#: In leg lengths: the radius of a knee, an elbow, a hand and a part of the trunk without skin.
KNEE, ELBOW, PALM, TRUNK = 0.06, 0.04, 0.02, 0.12
SIDES = {"LEFT": 1, "RIGHT": -1, "": 0}
#: An angle with less room than this is locked. An axis with less than this along a hinge is off it.
LOCKED, OFF_THE_HINGE = 0.1, 0.3


def trunk_of(
    rig: Object, skeleton: Skeleton, drives: Sequence[Drive], carried: Sequence[str]
) -> dict[str, Role]:
    """Parents first. The first is the hips, or empty where there are none."""
    neck = neck_of(rig, skeleton)
    roles = dict.fromkeys(carried, Role.CARRIED) | dict.fromkeys(neck, Role.NECK)
    for top in (*(each.limb.upper for each in drives), *carried, *neck[:1]):
        spine, clavicle = levers_of(rig, skeleton, top)
        roles |= dict.fromkeys(spine, Role.SPINE)
        if clavicle and top not in (*carried, *neck):
            roles.setdefault(clavicle, Role.CLAVICLE)
    roles.pop(skeleton.hips or "", None)
    ordered = sorted(roles, key=lambda name: (len(carriers(rig, name)), name))
    return {skeleton.hips or "": Role.HIPS} | {name: roles[name] for name in ordered}


class Reader:
    def __init__(self, rig: Object, skeleton: Skeleton, drives: Sequence[Drive]) -> None:
        self.rig, self.skeleton, self.drives, self.skin = rig, skeleton, drives, Skin(rig)
        up = np.array(skeleton.up)
        left = unit(cross(up, np.array(skeleton.forward)))
        #: The body's left, back and top in the armature, and a leg's length there.
        self.axes, self.size = np.column_stack([left, cross(up, left), up]), self._size()
        self.joints: list[Joint] = []

    def _size(self) -> float:
        limbs = [each.limb for each in self.drives]
        spans = []
        for limb in [each for each in limbs if each.kind == "LEG"] or limbs:
            hip, knee = rest_head(self.rig, limb.upper), rest_head(self.rig, limb.lower)
            spans.append(length(knee - hip) + length(rest_ankle(self.rig, limb) - knee))
        heads = np.array([bone.head_local for bone in rest_bones(self.rig)])
        return float(max(spans, default=0) or np.ptp(heads, axis=0).max() / 2 or 1)

    def _in_body(self, points: Points) -> Points:
        return np.asarray(points @ self.axes / self.size)

    def _add(self, bone: str, parent: int, role: Role, place: Points | None = None) -> int:
        head = rest_head(self.rig, bone) if bone else np.zeros(3)
        self.joints.append(
            Joint(bone, parent, role, self._in_body(head if place is None else place))
        )
        return len(self.joints) - 1

    def read(self, roles: dict[str, Role]) -> Character:
        """`roles` are those of the trunk."""
        rig, legs, trunk, joints = self.rig, self.skeleton.legs, list(roles), self.joints

        def above(bone: str) -> int:
            return next((trunk.index(name) for name in carriers(rig, bone) if name in roles), 0)

        for name, role in roles.items():
            self._add(name, -1 if role is Role.HIPS else above(name), role)
        for limb in (drive.limb for drive in self.drives):
            upper = self._add(limb.upper, above(limb.upper), Role.LIMB)
            self._add(limb.lower, upper, Role.LIMB)
            self._add(limb.end, upper + 1, Role.LIMB, rest_ankle(rig, limb))
        limbs = [
            self._limb(x.shown or x.limb, len(trunk) + 3 * n, x.limb.toe)
            for n, x in enumerate(self.drives)
        ]

        chest = max((n for n, x in enumerate(joints) if x.role is Role.SPINE), default=0)
        head = max((n for n, x in enumerate(joints) if x.role is Role.NECK), default=chest)
        flat = all(not x.tip and rests_on_its_sole(rig, self.skeleton, x) for x in legs)
        human = anatomy.human_ranges(joints, limbs, chest, head, flat) if len(legs) <= 2 else []
        turns = bool(trunk[0]) and can_be_turned(rig, trunk[0])
        return Character(
            tuple(joints),
            tuple(limbs),
            (*human, *self._own_ranges(limbs)),
            (
                *map(self._knee, limbs),
                *(self._part(x, x == head != chest) for x in {0, chest, head}),
            ),
            chest,
            head,
            hips_move=turns and not rest_bones(rig)[trunk[0]].use_connect,
            hips_turn=turns,
            is_upright=len(legs) <= 2,
        )

    def _limb(self, limb: Limb, upper: int, toe_bone: str | None) -> character.Limb:
        rig, skeleton, is_leg = self.rig, self.skeleton, limb.kind == "LEG"
        toe = self._add(toe_bone, upper + 2, Role.TOE) if toe_bone else upper + 2
        hip, knee, ankle = (joint.rest for joint in self.joints[upper : upper + 3])
        pivots = () if limb.tip else pivots_of(rig, skeleton, limb)
        heel, ball, tip = [self._in_body(point) for _, point in pivots] or [ankle] * 3
        foot, toes = self._skin_of(limb.end), self._skin_of(limb.toe or "")
        if limb.tip or not (is_leg and len(foot)):
            foot, toes = np.array([heel, ball]), tip[None]
        hinge = unit(cross(np.array(limb.bend) @ self.axes, knee - hip))
        upright = UP if stands_on_zero(rig, skeleton) else unit(knee - ankle)
        tip, sole = (ball if is_leg else tip) - ankle, (foot - ankle, toes - self.joints[toe].rest)
        girth = PALM
        own = (limb.end, *limb.palms, *(bone for finger in limb.fingers for bone in finger))
        hand = np.vstack([self._skin_of(bone) for bone in own]) - ankle
        if len(hand) and not (is_leg or limb.tip):
            way = unit(hand.mean(axis=0))
            tip, girth = way * (hand @ way).max(), float(np.median(length(cross(hand, way))))
        side = SIDES[limb.side]
        return character.Limb(is_leg, side, upper, toe, hinge, upright, tip, sole, girth)

    def _skin_of(self, bone: str) -> Points:
        """Rigify's skin hangs on twins of the bones that are posed."""
        points = self.skin.points_of([bone, f"DEF-{bone.removeprefix('ORG-')}"])
        return self._in_body(points.reshape(-1, 3))

    def _knee(self, limb: character.Limb) -> Ball:
        knee, shin = (
            self.joints[limb.lower],
            self.joints[limb.end].rest - self.joints[limb.lower].rest,
        )
        around = self._skin_of(knee.name) - knee.rest
        radii = length(cross(around[length(around) < length(shin) / 2], unit(shin)))
        usual = KNEE if limb.is_leg else ELBOW
        return Ball(
            limb.lower, np.zeros(3), float(np.quantile(radii, 0.9)) if len(radii) else usual
        )

    def _part(self, joint: int, is_head: bool) -> Ball:
        around = self._skin_of(self.joints[joint].name) - self.joints[joint].rest
        if not len(around):
            return Ball(joint, UP * TRUNK * is_head, TRUNK)
        low, high = around.min(axis=0), around.max(axis=0)
        return Ball(joint, (low + high) / 2, float((high - low).mean() / 2))

    def _own_ranges(self, limbs: list[character.Limb]) -> Iterator[Range]:
        """Those of Limit Rotation constraints, on the bones that a solve turns."""
        posed = [limb for limb, drive in zip(limbs, self.drives, strict=True) if not drive.is_ik]
        hinges = {limb.lower: limb.hinge for limb in posed}
        turned = [
            n for n, x in enumerate(self.joints) if x.role in (Role.SPINE, Role.CLAVICLE, Role.NECK)
        ]
        turned += [n for limb in posed for n in range(limb.upper, limb.end + limb.is_leg)]
        for number, joint in ((n, self.joints[n]) for n in turned):
            for order, low, high in rotation_limits(self.rig, joint.name):
                axes = self.axes.T @ rest_matrix(self.rig, joint.name)[:3, :3] @ order
                if number in hinges:
                    # A knee only turns about its hinge, so nothing could mend its other angles.
                    is_lost = (np.abs(hinges[number] @ axes) < OFF_THE_HINGE) & (
                        high - low < LOCKED
                    )
                    low, high = np.where(is_lost, -NO_LIMIT, low), np.where(is_lost, NO_LIMIT, high)
                yield Range(joint.parent, number, low, high, axes, axes)
