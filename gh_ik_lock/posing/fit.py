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
from ..motion import channels, fk, rotations
from ..motion.arrays import ChannelValues, LocalMatrices, Points, PoseMatrices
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
    def path(self) -> str:
        is_custom = self.name not in channels.WIDTHS
        return (custom_path if is_custom else bone_path)(self.bone, self.name)


def bones_read(rig: Object, plan: Layout) -> list[str]:
    """The bones whose pose `fit` needs."""
    names = [plan.chest, *(driven.bone for driven in plan.driven)]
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
    """The root and the finger controls go back to rest."""
    fitter = _Fitter(rig, plan, pose)
    fitter.fit_trunk(plan)
    for limb in plan.limbs:
        fitter.fit_limb(limb)
    fitter.rest_other_controls()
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
        self.pose[self._name(layout.ROOT)] = np.tile(self._rest(layout.ROOT), (self.count, 1, 1))

    def fit_trunk(self, plan: Layout) -> None:
        for control in (layout.HIPS, layout.PELVIS):
            self._put(control, self._holding(control, layout.HIPS_SOCKET, plan.body))
        if not (lowest := plan.lowest_spine):
            return
        self._put(layout.SPINE, self._holding(layout.SPINE, layout.SPINE_HOME, lowest))
        if plan.chest:
            spine, chest = self.sockets[lowest], self.pose[plan.chest]
            turn = self._holding(layout.SPINE_PIVOT, layout.SPINE_HOME, lowest)[:, :3, :3]
            line = pivot_sign(self.rig) * (spine - chest)[:, :3, 3]
            swing = rotations.to_matrix(rotations.swing(turn[:, :, 1], line))
            self._put(layout.SPINE_BASE, spine, ("location",))
            self._put(layout.SPINE_PIVOT, placed(swing @ turn, chest[:, :3, 3]))
            self._put(layout.SPINE_SOCKET, spine)

    def fit_limb(self, limb: LimbLayout) -> None:
        solved, aim = self._solve(limb), limb.part("Aim")
        self._fit_end(limb)
        self._put(limb.pole, self._unturned(limb.pole, solved.pole))
        self._put(aim, self.sockets[limb.upper], ("location",))
        for name, values in solved.settings.items():
            self.settings.append(Setting(self._name(aim), name, values[:, None]))
        for name, bone, turn in (
            ("Upper", limb.upper, solved.upper),
            ("Lower", limb.lower, solved.lower),
        ):
            self.pose[self._name(limb.part(name))] = placed(rotations.to_matrix(turn), np.zeros(3))
            self._put(limb.part(f"{name}Socket"), self.sockets[bone], ("rotation",))

    def rest_other_controls(self) -> None:
        fitted = {setting.bone for setting in self.settings}
        for role, name in self.added.items():
            if name not in fitted and not layout.is_mechanism(role):
                parts = (*PLACE, "scale") if role == layout.ROOT else PLACE
                self._set(role, np.tile(np.eye(4), (self.count, 1, 1)), parts)

    def _fit_end(self, limb: LimbLayout) -> None:
        ankle = joints_of(self.rig, limb, self.pose)[-1]
        if limb.end is None:
            self._put(limb.control, self._unturned(limb.control, ankle))
            return
        socket = limb.part("EndSocket")
        self._put(limb.control, self._holding(limb.control, socket, limb.end))
        if limb.last:
            # Wherever a free foot is, the leg reaches to it. So any gap stays as it was.
            self._put(limb.part("Ankle"), self.sockets[limb.end], ("location",))
            self.pose[self._name(socket)] = self.sockets[limb.end]
        for follower in limb.driven_followers:
            self._put(follower.socket, self.sockets[follower.bone])

    def _unturned(self, role: str, points: Points) -> PoseMatrices:
        return placed(np.tile(self._rest(role)[:3, :3], (self.count, 1, 1)), points)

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

    def _name(self, role: str) -> str:
        if role not in self.added:
            raise layout.damaged(self.rig, f"the bone '{role}'")
        return self.added[role]

    def _rest(self, role: str) -> PoseMatrices:
        return rest_matrix(self.rig, self._name(role))

    def _change(self, bone: str) -> PoseMatrices:
        return np.asarray(self.pose[bone] @ np.linalg.inv(rest_matrix(self.rig, bone)))

    def _holding(self, role: str, socket: str, bone: str) -> PoseMatrices:
        """Where a control must be for its socket to hold that bone."""
        offset = np.linalg.inv(self._rest(socket)) @ self._rest(role)
        return np.asarray(self.sockets[bone] @ offset)

    def _put(self, role: str, matrices: PoseMatrices, parts: tuple[str, ...] = PLACE) -> None:
        bone = rest_bones(self.rig)[self._name(role)]
        if bone.parent is None or bone.parent.name not in self.pose:
            raise layout.damaged(self.rig, f"the parent of '{bone.name}'")
        self.pose[bone.name] = matrices
        self._set(role, fk.unposed(self.pose[bone.parent.name], rest_offset(bone), matrices), parts)

    def _set(self, role: str, basis: LocalMatrices, parts: tuple[str, ...]) -> None:
        bone = pose_bones(self.rig)[self._name(role)]
        location, quaternions, scale = rotations.decompose(basis)
        rotation = channels.rotation_property(bone.rotation_mode)
        rest = np.tile(channels.DEFAULTS[rotation], (self.count, 1))
        turns = channels.follow(quaternions, bone.rotation_mode, rest)
        for name, values in (("location", location), (rotation, turns), ("scale", scale)):
            if name.startswith(parts):
                self.settings.append(Setting(bone.name, name, values))
