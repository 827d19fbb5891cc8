"""The values that make the controls give a pose of the skeleton."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender.bones import (
    parent_of,
    pose_bones,
    rest_bones,
    rest_head,
    rest_matrix,
    rest_offset,
    with_ancestors,
)
from ..blender.paths import bone_path
from ..blender.typed import as_copy
from ..motion import channels, fk, rotations
from ..motion.arrays import ChannelValues, LocalMatrices, Points, PoseMatrices
from ..skeleton.swings import swing_of
from . import hinge, layout
from .layout import Layout, LimbLayout, custom_path
from .parts import pivot_sign, placed
from .sockets import inherited_axes, socket_pose

PLACE = ("location", "rotation")


@dataclass(frozen=True)
class Setting:
    """One property of an added bone, a row per frame."""

    bone: str
    name: str
    values: ChannelValues

    @property
    def is_switch(self) -> bool:
        return self.name in (layout.IK, layout.FOLLOW)

    @property
    def path(self) -> str:
        is_custom = self.name not in channels.WIDTHS
        return (custom_path if is_custom else bone_path)(self.bone, self.name)


def bones_read(rig: Object, plan: Layout) -> list[str]:
    """The bones whose pose `fit` needs."""
    names = [plan.chest, plan.head, *(driven.bone for driven in plan.driven)]
    names += [limb.last for limb in plan.limbs]
    return with_ancestors(rig, filter(None, names))


def joints_of(
    rig: Object, limb: LimbLayout, pose: Mapping[str, PoseMatrices]
) -> tuple[Points, Points, Points]:
    """Hip, knee and ankle."""
    hip, knee = (pose[bone][:, :3, 3] for bone in (limb.upper, limb.lower))
    if limb.end:
        return hip, knee, pose[limb.end][:, :3, 3]
    change = pose[limb.lower] @ np.linalg.inv(rest_matrix(rig, limb.lower))
    return hip, knee, rotations.transform(change, _ankle_at_rest(rig, limb))


def _ankle_at_rest(rig: Object, limb: LimbLayout) -> Points:
    """A leg without a foot ends where its control rests."""
    name = limb.end or layout.added_bones(rig).get(limb.control)
    if name is None:
        raise layout.damaged(rig, f"the bone '{limb.control}'")
    return rest_head(rig, name)


def fit(rig: Object, plan: Layout, pose: Mapping[str, PoseMatrices]) -> list[Setting]:
    """The root, and the controls that only add to a pose, go back to rest. Switches stay."""
    added = set(layout.added_bones(rig).values())
    fitter = _Fitter(rig, plan, {bone: x for bone, x in pose.items() if bone not in added})
    fitter.fit_trunk(plan)
    for limb in plan.limbs:
        fitter.fit_space(limb, fitter.keep(limb.control, layout.FOLLOW))
        fitter.keep(limb.control, layout.IK)
        fitter.fit_limb(limb)
    fitter.rest_other_controls()
    return fitter.settings


def fit_limb(
    rig: Object, plan: Layout, limb: LimbLayout, pose: Mapping[str, PoseMatrices]
) -> list[Setting]:
    """One limb, under the other controls as they are. `pose` has those too."""
    fitter = _Fitter(rig, plan, pose)
    fitter.fit_limb(limb)
    return fitter.settings


def fit_hand(
    rig: Object, plan: Layout, limb: LimbLayout, pose: Mapping[str, PoseMatrices], follows: bool
) -> list[Setting]:
    """What keeps a hand's control where `pose` has it, once it follows the body or does not."""
    fitter = _Fitter(rig, plan, pose)
    fitter.fit_space(limb, follows)
    fitter.put(limb.control, pose[fitter.name(limb.control)])
    return fitter.settings


def apply(rig: Object, settings: list[Setting]) -> None:
    """Pose the controls as in the first row, without keys."""
    for setting in settings:
        bone = pose_bones(rig)[setting.bone]
        if setting.name in channels.WIDTHS:
            setattr(bone, setting.name, setting.values[0])
        else:
            bone[setting.name] = float(setting.values[0, 0])
    rig.update_tag()


class _Fitter:
    def __init__(self, rig: Object, plan: Layout, pose: Mapping[str, PoseMatrices]) -> None:
        self.rig, self.pose, self.count = rig, dict(pose), len(pose[plan.body])
        self.added = layout.added_bones(rig)
        self.settings: list[Setting] = []
        self.sockets = {x.bone: socket_pose(rig, x.bone, pose) for x in plan.driven}
        at_rest = np.tile(self._rest(layout.ROOT), (self.count, 1, 1))
        self.pose.setdefault(self.name(layout.ROOT), at_rest)

    def keep(self, role: str, switch: str) -> bool:
        """Whether it is on."""
        bone = pose_bones(self.rig)[self.name(role)]
        if not layout.has_switch(self.rig, bone.name, switch):
            return False
        is_on = bool(bone[switch] >= 0.5)
        self.settings.append(Setting(bone.name, switch, np.full((self.count, 1), float(is_on))))
        return is_on

    def fit_space(self, limb: LimbLayout, follows: bool) -> None:
        if space := self.added.get(limb.part("Space")):
            ties = pose_bones(self.rig)[space].constraints
            body = as_copy(ties[0]).subtarget if follows and ties else ""
            self.pose[space] = self.pose[body] if body else self._carried(limb.part("Space"))

    def fit_trunk(self, plan: Layout) -> None:
        if plan.head:
            ahead = rotations.transform(self._change(plan.head), self._rest(layout.LOOK)[:3, 3])
            self.put(layout.LOOK, self._unturned(layout.LOOK, ahead))
            self.keep(layout.HEAD, layout.LOOK_AT)
        for control in (layout.HIPS, layout.PELVIS):
            self.put(control, self._holding(control, layout.HIPS_SOCKET, plan.body))
        if not (lowest := plan.lowest_spine):
            return
        self.put(layout.SPINE, self._holding(layout.SPINE, layout.SPINE_HOME, lowest))
        if plan.chest:
            spine, chest = self.sockets[lowest], self.pose[plan.chest]
            turn = self._holding(layout.SPINE_PIVOT, layout.SPINE_HOME, lowest)[:, :3, :3]
            line = pivot_sign(self.rig) * (spine - chest)[:, :3, 3]
            swing = rotations.to_matrix(rotations.swing(turn[:, :, 1], line))
            self.put(layout.SPINE_BASE, spine, ("location",))
            self.put(layout.SPINE_PIVOT, placed(swing @ turn, chest[:, :3, 3]))
            self.put(layout.SPINE_SOCKET, spine)

    def fit_limb(self, limb: LimbLayout) -> None:
        solved, aim = self._solve(limb), limb.part("Aim")
        ankle = joints_of(self.rig, limb, self.pose)[-1]
        self._fit_end(limb, ankle)
        if swing := swing_of(self.rig, self.name(limb.pole)):
            carrier = parent_of(self.rig, self.name(limb.pole))
            self.pose[carrier] = swing.carrier(self.pose[swing.above], ankle)
        self.put(limb.pole, self._unturned(limb.pole, solved.pole))
        self.put(aim, self.sockets[limb.upper], ("location",))
        for name, values in solved.settings.items():
            self.settings.append(Setting(self.name(aim), name, values[:, None]))
        for name, bone, turn in (
            ("Upper", limb.upper, solved.upper),
            ("Lower", limb.lower, solved.lower),
        ):
            self.pose[self.name(limb.part(name))] = placed(rotations.to_matrix(turn), np.zeros(3))
            self.put(limb.part(f"{name}Socket"), self.sockets[bone], ("rotation",))

    def rest_other_controls(self) -> None:
        fitted = {setting.bone for setting in self.settings if setting.name == "location"}
        for role, name in self.added.items():
            if name not in fitted and not layout.is_mechanism(role):
                parts = (*PLACE, "scale") if role == layout.ROOT else PLACE
                self._set(role, np.tile(np.eye(4), (self.count, 1, 1)), parts)

    def _fit_end(self, limb: LimbLayout, ankle: Points) -> None:
        if limb.end is None:
            self.put(limb.control, self._unturned(limb.control, ankle))
            return
        socket = limb.part("EndSocket")
        scale = np.cbrt(np.linalg.det(self._carried(limb.control)))[:, None, None]
        sized = np.where((True, True, True, False), scale, 1.0)
        wanted = self._holding(limb.control, socket, limb.end) * sized
        if (rolled := self.added.get(limb.goal)) in self.pose and limb.rolls:
            wanted = wanted @ fk.inverted(self.pose[rolled]) @ self.pose[self.name(limb.control)]
        self.put(limb.control, wanted)
        if limb.last:
            # Wherever a free foot is, the leg reaches to it. So any gap stays as it was.
            self.put(limb.part("Ankle"), self.sockets[limb.end], ("location",))
            self.pose[self.name(socket)] = self.sockets[limb.end] * sized
        for follower in limb.driven_followers:
            self.put(follower.socket, self.sockets[follower.bone])

    def _unturned(self, role: str, points: Points) -> PoseMatrices:
        return placed(self._carried(role)[:, :3, :3], points)

    def _carried(self, role: str) -> PoseMatrices:
        """Where its parent takes it."""
        bone = rest_bones(self.rig)[self.name(role)]
        if bone.parent is None or bone.parent.name not in self.pose:
            raise layout.damaged(self.rig, f"the parent of '{bone.name}'")
        return np.asarray(self.pose[bone.parent.name] @ rest_offset(bone))

    def _solve(self, limb: LimbLayout) -> hinge.Solution:
        hip, knee = (rest_head(self.rig, bone) for bone in (limb.upper, limb.lower))
        ankle = _ankle_at_rest(self.rig, limb)
        natural = hinge.natural_at_rest(hip, knee, ankle, self._rest(limb.part("Aim"))[:3, 2])
        # The hinge turns with the bone just above it, which may be a twist bone.
        natural = self._change(parent_of(self.rig, limb.lower))[:, :3, :3] @ natural
        above = self.pose[parent_of(self.rig, limb.upper)]
        scale = np.abs(np.linalg.det(above[:, :3, :3])) ** (1 / 3)
        hip, knee, ankle = joints_of(self.rig, limb, self.pose)
        inherited = inherited_axes(self.rig, limb.lower, self.pose)
        return hinge.solve(hip, knee, ankle, natural, np.maximum(scale, rotations.TINY), inherited)

    def name(self, role: str) -> str:
        if role not in self.added:
            raise layout.damaged(self.rig, f"the bone '{role}'")
        return self.added[role]

    def _rest(self, role: str) -> PoseMatrices:
        return rest_matrix(self.rig, self.name(role))

    def _change(self, bone: str) -> PoseMatrices:
        return np.asarray(self.pose[bone] @ np.linalg.inv(rest_matrix(self.rig, bone)))

    def _holding(self, role: str, socket: str, bone: str) -> PoseMatrices:
        """Where a control must be for its socket to hold that bone."""
        offset = np.linalg.inv(self._rest(socket)) @ self._rest(role)
        return np.asarray(self.sockets[bone] @ offset)

    def put(self, role: str, matrices: PoseMatrices, parts: tuple[str, ...] = PLACE) -> None:
        self._set(role, fk.inverted(self._carried(role)) @ matrices, parts)
        self.pose[self.name(role)] = matrices

    def _set(self, role: str, basis: LocalMatrices, parts: tuple[str, ...]) -> None:
        bone = pose_bones(self.rig)[self.name(role)]
        location, quaternions, scale = rotations.decompose(basis)
        rotation = channels.rotation_property(bone.rotation_mode)
        rest = np.tile(channels.DEFAULTS[rotation], (self.count, 1))
        turns = channels.follow(quaternions, bone.rotation_mode, rest)
        for name, values in (("location", location), (rotation, turns), ("scale", scale)):
            if name.startswith(parts):
                self.settings.append(Setting(bone.name, name, values))
