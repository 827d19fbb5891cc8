"""The solve that live locks make, in NumPy: goals per frame in, a pose out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Object

from ..blender.bones import rest_bones, with_ancestors
from ..blender.keyed import KeyedBones
from ..motion import fk, rotations, two_bone
from ..motion.rotations import Array
from .live.limbs import end_of
from .model import Lock
from .record import LiveLimb

#: The last digit of Blender's single-precision positions, as a share of their size.
ROUNDING = 1.2e-7
#: Radians. A frame that rounding could change by this much is played, as is any that differs so.
SAME_TURN = 1.5e-4


@dataclass(frozen=True)
class Goal:
    """What one lock or a bone's contacts ask for, on the rows of the frames where it is on."""

    lock: Lock
    rows: Array
    ramp: Array
    #: The influences of its position and of its rotation.
    pull: Array
    turn: Array
    #: Its goal in armature space, or its offset.
    matrices: Array


class Solve:
    """Goes down the skeleton as Blender does, with each bone's locks on top of its keys."""

    def __init__(self, rig: Object, from_keys: KeyedBones, goals: list[Goal], count: int) -> None:
        self.rig, self.from_keys = rig, from_keys
        self.pose: dict[str, Array] = {}
        self.unsure, self.moved = np.zeros(count, bool), np.zeros(count)
        #: The turn that a limb's solve gives a bone, on top of what it inherits.
        self._turns: dict[str, Array] = {}
        #: The rows on which a free foot is carried, and where to.
        self._places: dict[str, tuple[Array, Array]] = {}
        limbs = {goal.lock.limb for goal in goals if goal.lock.limb}
        for bone in from_keys.names:
            self.pose[bone] = from_keys.under(self.pose, bone).copy()
            for limb in (each for each in limbs if each.upper == bone):
                self._solve_limb(limb, [goal for goal in goals if goal.lock.limb == limb])
            if bone in self._turns:
                self.pose[bone] = fk.turned(self.pose[bone], self._turns[bone])
            if bone in self._places:
                rows, places = self._places[bone]
                self.pose[bone][rows, :3, 3] = places
            for goal in goals:
                if goal.lock.bone == bone:
                    self._pin(goal, self.pose[bone])
                for leader in (each[2] for each in goal.lock.record.followers if each[0] == bone):
                    self.pose[bone][goal.rows] = self._riding(bone, leader, self.pose, goal.rows)

    @cached_property
    def _keyed(self) -> dict[str, Array]:
        return self.from_keys.pose()

    def _riding(self, bone: str, leader: str, pose: dict[str, Array], rows: Array | slice) -> Array:
        """A bone where its keys have it on another, which is now posed so."""
        on_leader = fk.inverted(self._keyed[leader][rows]) @ self._keyed[bone][rows]
        return np.asarray(pose[leader][rows] @ on_leader)

    def _pin(self, goal: Goal, pose: Array) -> None:
        matrices, lock = pose[goal.rows], goal.lock
        if lock.is_offset:
            shift, turn = (
                goal.matrices[:, :3, 3],
                rotations.power(_rotation(goal.matrices), goal.turn),
            )
            matrices[:, :3, :3] = matrices[:, :3, :3] @ rotations.to_matrix(turn)
            matrices[:, :3, 3] += shift * goal.pull[:, None]
            pose[goal.rows] = matrices
            return
        if lock.limb is None and not rest_bones(self.rig)[lock.bone].use_connect:
            gap = (goal.matrices - matrices)[:, :3, 3] * goal.pull[:, None]
            matrices[:, :3, 3] += gap
            self.moved[goal.rows] += rotations.length(gap)
        if lock.record.rotation:
            own, wanted = (_rotation(each) for each in (matrices, goal.matrices))
            matrices = fk.turned(matrices, rotations.blend(own, wanted, goal.turn))
            # Half a turn apart, either way round is as short.
            halfway = (np.abs(rotations.dot(own, wanted)) < 0.01) & (goal.turn < 1)
            self.unsure[goal.rows] |= halfway
        pose[goal.rows] = matrices

    def _solve_limb(self, limb: LiveLimb, goals: list[Goal]) -> None:
        unlocked = dict(self.pose)
        for bone in with_ancestors(
            self.rig, [limb.last or limb.end, *(g.lock.bone for g in goals)]
        ):
            if bone not in unlocked:
                unlocked[bone] = self.from_keys.under(unlocked, bone)
        hip, knee = (unlocked[bone][:, :3, 3] for bone in (limb.upper, limb.lower))
        ankle = end_of(limb, unlocked)
        if limb.last:
            ankle = self._riding(limb.end, limb.last, unlocked, slice(None))[:, :3, 3]
        place, on, softness = ankle.copy(), np.zeros(len(hip)), np.zeros(len(hip))
        for goal in goals:
            rows = goal.rows
            behind = (unlocked[limb.end][rows] - unlocked[goal.lock.bone][rows])[:, :3, 3]
            wanted = goal.matrices[:, :3, 3] + behind
            place[rows] += (wanted - place[rows]) * goal.pull[:, None]
        # These two are blended by the strips, in the order of their tracks.
        for goal in sorted(goals, key=lambda x: x.lock.track_number) if len(goals) > 1 else goals:
            on[goal.rows] += (1 - on[goal.rows]) * goal.ramp
            softness[goal.rows] += (goal.lock.record.softness - softness[goal.rows]) * goal.ramp
        self.moved += rotations.length(place - ankle)

        natural = rotations.unit(unlocked[limb.upper][:, :3, :3] @ goals[0].lock.record.hinge)
        thigh, shin, reach = knee - hip, ankle - knee, place - hip
        hinge = two_bone.leaning(natural, thigh, shin, goals[0].lock.record.backward)
        turns = two_bone.solve(thigh, shin, reach, hinge, on, softness)
        last_digit = ROUNDING * np.abs([hip, ankle]).max(axis=(0, 2))[:, None]
        rounded = thigh + last_digit * natural, shin, reach + last_digit * rotations.unit(reach)
        for turn, other in zip(turns, two_bone.solve(*rounded, hinge, on, softness), strict=True):
            self.unsure |= (2 * rotations.length(turn - other) > SAME_TURN) & (on > 0)
        upper, lower = (np.where(on[:, None] > 0, turn, rotations.IDENTITY) for turn in turns)
        self._turns[limb.upper] = upper
        self._turns[limb.lower] = rotations.multiply(lower, rotations.inverse(upper))
        if limb.last:
            reached = hip + rotations.rotate(upper, thigh) + rotations.rotate(lower, shin)
            self._places[limb.end] = on > 0, reached[on > 0]
        elif not limb.tip:
            self._turns[limb.end] = rotations.inverse(lower)


def _rotation(matrices: Array) -> Array:
    linear = matrices[:, :3, :3]
    size = rotations.length(linear[:, :, 1]).clip(rotations.TINY)
    return rotations.from_matrix(linear / size[:, None, None])
