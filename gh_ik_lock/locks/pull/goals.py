"""A limb as it is animated, and where its locks want it. All of it is in armature space."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_bones
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, Node, drivers_of
from ...blender.sampling import PoseSamples, play_pose, sample_object
from ...motion import fk, rotations
from ...motion.rotations import Array, length, transform
from ...motion.two_bone import natural_hinge
from .. import edit
from ..live.limbs import end_of
from ..model import Lock
from .layout import Layout, Member

WEIGHT = '["weight"]'
#: The share by which a rig's IK is taken to change a bone's length at most.
MOST_PLAY = 0.06


@dataclass(frozen=True)
class Wish:
    """What several locks ask of one point."""

    goal: Array
    strength: Array
    #: The share of that strength which pulls, and the share which belongs to locks with any pull.
    pull: Array
    is_pulling: Array


def strength_of(lock: Lock, frames: Array) -> Array:
    strength = edit.strength(lock, frames) * min(edit.weight_of(lock), 1.0)
    anchor = lock.anchor
    if anchor is None:
        return strength
    weight = anchor.get("weight", 1.0)
    if is_weight_animated(anchor):
        weight = play_pose(anchor, [], frames, paths=[WEIGHT]).values[WEIGHT]
    return np.asarray(strength * np.clip(weight, 0, 1))


def is_weight_animated(anchor: Object) -> bool:
    clip = Clip.played_by(anchor.animation_data)
    return any(x.data_path == WEIGHT for x in (*drivers_of(anchor), *(clip.curves if clip else ())))


def place_of(lock: Lock, animated: PoseSamples) -> Array:
    """The lock's empty, at its full weight."""
    assert lock.empty is not None
    world = (
        sample_object(lock.anchor, animated.frames)
        if lock.anchor
        else edit.goal_of(lock, animated.frames)
    )
    if lock.anchor:
        world = world @ np.array(lock.empty.matrix_parent_inverse @ lock.empty.matrix_basis)
    return np.asarray(fk.inverted(animated.rig_world) @ world)


def wish(own: Array, asked: Iterable[tuple[Lock, Array, Array]]) -> Wish:
    """`asked` has each lock with its place and its strength, lowest first."""
    total = np.zeros((len(own), 6))
    for lock, place, strength in asked:
        row = np.c_[place, np.broadcast_to([lock.pull, bool(lock.pull), 1.0], (len(own), 3))]
        total += (row - total) * strength[:, None]
    strength = total[:, 5]
    shares = total / strength.clip(rotations.TINY)[:, None]
    goal = np.where(strength[:, None] > 0, shares[:, :3], own)
    return Wish(goal, strength, shares[:, 3].clip(0, 1), shares[:, 4])


class Reach:
    """One limb over the frames of a pull."""

    def __init__(self, layout: Layout, member: Member, animated: PoseSamples) -> None:
        self.rig, self.member, self.animated = layout.rig, member, animated
        limb, pose, frames = member.limb, animated.pose, animated.frames
        self.lever = layout.lever_above(limb.upper)
        self.root, self.knee = (pose[bone][:, :3, 3] for bone in (limb.upper, limb.lower))
        self.end = pose[member.aim][:, :3, 3] if member.aim else end_of(limb, pose)
        self.sizes = length(self.knee - self.root), length(self.end - self.knee)
        self.share, self.scale = np.ones((2, len(frames)))
        if member.control:
            self.sizes = self._unstretched(layout)
        self._sizes = np.array(self.sizes)
        if member.switch:
            self.share = 1 - np.abs(animated.values[member.switch.path] - member.switch.value)

        #: How far locks that go along with the body have the limb, and those on its rotation.
        self.riding, self.turned = np.zeros((2, len(frames)))
        #: What the locks on its rotation do to the end, and from there to the pivot that is held.
        self.turn = np.tile(rotations.IDENTITY, (len(frames), 1))
        self.from_pivot = np.zeros((len(frames), 3))
        placed = []
        for lock in member.locks:
            strength = strength_of(lock, frames)
            if layout.rides_along(lock):
                self.riding += (1 - self.riding) * strength
            else:
                placed.append((lock, place_of(lock, animated), strength))
                self._turn(*placed[-1])
        asked = [(x[0], self._end_for(*x), x[2]) for x in placed if x[0].record.location]
        self.foot = wish(self.end, asked)
        if member.target:
            self._follow_target(layout)
        knees = (lock for lock in member.knees if not layout.rides_along(lock))
        self.on_knee = wish(
            self.knee, ((x, place_of(x, animated)[:, :3, 3], strength_of(x, frames)) for x in knees)
        )

    def _unstretched(self, layout: Layout) -> tuple[Array, Array]:
        limb, rest = self.member.limb, rest_bones(layout.rig)
        joints = np.array([rest[x].head_local for x in (limb.upper, limb.lower, self.member.aim)])
        parent = rest[limb.upper].parent
        above = self.animated.pose[parent.name] if parent else np.eye(4)[None]
        scale = np.abs(np.linalg.det(above[:, :3, :3])) ** (1 / 3) * np.ones(len(self.root))
        thigh, shin = length(np.diff(joints, axis=0))
        # A limb that is longer than that and still bent was scaled on purpose.
        now = self.sizes[0] / thigh
        is_scaled = (now > 1.01 * scale) & (
            length(self.end - self.root) < 0.99 * now * (thigh + shin)
        )
        scale = np.where(is_scaled | (now < 0.95 * scale), now, scale)
        return thigh * scale, shin * scale

    def resize(self, pose: Mapping[str, Array]) -> None:
        """IK that may stretch also shortens a bent limb. Take its lengths where the knee is held.

        Between a held knee and a held foot, `scale` undoes as much of that as the shin needs.
        """
        limb, share = self.member.limb, self.on_knee.strength
        rest = rest_bones(self.rig)
        ankle = (
            rest[limb.lower].matrix_local.inverted() @ rest[self.member.aim or limb.end].head_local
        )
        joints = [pose[bone][:, :3, 3] for bone in (limb.upper, limb.lower)]
        joints.append(transform(pose[limb.lower], np.array(limb.tip or ankle)))
        seen = length(np.diff(joints, axis=0)) / self.scale
        seen = seen.clip(self._sizes * (1 - MOST_PLAY), self._sizes * (1 + MOST_PLAY))
        if self.member.first:
            play = np.abs(self._sizes[1] - seen[1])
            asked = length(self.on_knee.goal - self.foot.goal)
            shin = asked.clip(seen[1] - play, seen[1] + play)
            self.scale = 1 + (shin / seen[1] - 1) * share * self.foot.strength
        thigh, shin = self._sizes + (seen * self.scale - self._sizes) * share
        self.sizes = thigh, shin

    def _turn(self, lock: Lock, place: Array, strength: Array) -> None:
        if lock.record.rotation and lock.bone in (self.member.control, self.member.limb.end):
            own, wanted = (
                rotations.decompose(x)[1] for x in (self.animated.pose[lock.bone], place)
            )
            step = rotations.blend(rotations.multiply(self.turn, own), wanted, strength)
            self.turn = rotations.multiply(step, self.turn)
            self.turned += (1 - self.turned) * strength

    def _end_for(self, lock: Lock, place: Array, strength: Array) -> Array:
        held = transform(self.animated.pose[lock.point_bone], np.array(lock.point))
        behind = self.end - held
        if lock.record.pivot or self.member.control:
            behind = rotations.rotate(self.turn, behind)
        if self.member.control:
            head = rotations.rotate(self.turn, self.animated.pose[lock.bone][:, :3, 3] - held)
            self.from_pivot += (head - self.from_pivot) * strength[:, None]
        return np.asarray(place[:, :3, 3] + behind)

    def _follow_target(self, layout: Layout) -> None:
        """An object that the IK aims at stays where it is, locked or not."""
        assert self.member.target is not None
        on, foot = np.ones(len(self.root)), self.foot
        world = sample_object(self.member.target, self.animated.frames)
        goal = (fk.inverted(self.animated.rig_world) @ world)[:, :3, 3]
        needed = Dependencies().upstream([Node(self.member.target)])
        if any(Node(layout.rig, bone) in needed for bone in layout.levers if bone):
            on = 0 * on
        self.foot = Wish(goal, on, foot.pull * foot.strength, foot.is_pulling)

    @cached_property
    def hinge(self) -> Array:
        """The axis that it bends about."""
        limb, upper = self.member.limb, self.animated.pose[self.member.limb.upper]
        for lock in (each for each in self.member.locks if each.limb):
            return rotations.unit(upper[:, :3, :3] @ lock.record.hinge)
        rest = np.array(rest_bones(self.rig)[limb.upper].matrix_local)[:3, :3]
        return natural_hinge(upper, self.knee, self.end, rest.T @ limb.bend)

    @property
    def knee_goal(self) -> Array:
        """A foot that is locked too keeps the knee a shin's length away."""
        knee, foot = self.on_knee.goal, self.foot.goal
        nearest = foot + rotations.unit(knee - foot) * self.sizes[1][:, None]
        return np.asarray(knee + (nearest - knee) * self.foot.strength[:, None])
