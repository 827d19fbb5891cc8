"""The pose that locks give: their goals on each frame, then the solve that the live rig makes.

On a plain skeleton this is worked out in NumPy and checked against Blender. Any other is played.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ..blender import keyed
from ..blender.bones import bones_between, rest_bones, with_ancestors
from ..blender.curves import evaluate, is_playing
from ..blender.keyed import KeyedBones
from ..blender.sampling import PoseSamples, play_pose, samples_of
from ..motion import fk, rotations, shear, two_bone
from ..motion.rotations import Array
from . import edit
from .live.solver import is_aimed
from .model import Lock
from .record import LiveLimb
from .store import Store

SPOT_CHECKS = 5
#: The last digit of Blender's single-precision positions, as a share of their size.
ROUNDING = 1.2e-7
#: Radians. A frame that rounding could change by this much is played, as is any that differs so.
SAME_TURN = 1.5e-4
#: The settings with which a lock's constraints do what is worked out here.
AS_MADE = {"enabled": True, "subtarget": "", "owner_space": "WORLD", "target_space": "WORLD"}
AS_MADE |= {f"invert_{axis}": False for axis in "xyz"}


@dataclass(frozen=True)
class _Goal:
    """What one lock asks for, on the rows of the frames where it is on."""

    lock: Lock
    rows: Array
    ramp: Array
    #: The influences of its position and of its rotation.
    pull: Array
    turn: Array
    #: Its empty, in armature space.
    matrices: Array


def locked_pose(store: Store, bones: list[str], frames: Array) -> PoseSamples:
    """These bones as they look with the rig's locks."""
    worked_out = _worked_out(store, bones, frames) if len(frames) > SPOT_CHECKS else None
    if worked_out is None:
        return play_pose(store.rig, bones, frames)
    samples, unsure, telling = worked_out
    rows = np.union1d(np.flatnonzero(unsure), telling)
    played = play_pose(store.rig, bones, frames[rows], with_channels=False)
    sure = ~unsure[rows]
    if not _agree(played.at(sure), samples.at(rows[sure])):
        return play_pose(store.rig, bones, frames)
    for bone, matrices in samples.pose.items():
        matrices[rows[~sure]] = played.pose[bone][~sure]
    return samples


def _agree(played: PoseSamples, worked_out: PoseSamples) -> bool:
    for bone in played.pose:
        seen, own = played.world(bone), worked_out.world(bone)
        sizes = np.abs(seen[:, :3]).max(axis=(0, 1), initial=0)
        allowed = np.r_[[SAME_TURN * sizes[:3].max()] * 3, 30 * ROUNDING * max(sizes[3], 1)]
        if not (np.abs(seen - own)[:, :3] <= allowed).all():
            return False
    return True


def _worked_out(
    store: Store, bones: list[str], frames: Array
) -> tuple[PoseSamples, Array, Array] | None:
    """The pose; which rows rounding decides; and the rows on which a mistake would show most."""
    rig, above = store.rig, set(with_ancestors(store.rig, bones))
    locks = [lock for lock in store.locks if lock.spans and not above.isdisjoint(lock.moved_bones)]
    needed = [*bones, *(bone for lock in locks for bone in lock.moved_bones)]
    plain = keyed.plain_motion(rig, needed, frames, store.constraints)
    if plain is None or not shear.is_rigid(plain[0]):
        return None
    world, from_keys = plain
    to_rig, goals = np.linalg.inv(world), []
    for lock in locks:
        ramp = edit.strength(lock, frames)
        if len(rows := np.flatnonzero(ramp)):
            goal = _goal(lock, rows, ramp[rows], frames[rows], to_rig[rows])
            if goal is None:
                return None
            goals.append(goal)
    solve = _Solve(rig, from_keys, goals, len(frames))
    if not all(shear.is_rigid(solve.pose[bone]) for bone in dict.fromkeys(needed)):
        return None
    spread = np.linspace(0, len(frames) - 1, SPOT_CHECKS).astype(int)
    telling = np.r_[spread[1:-1], solve.moved.argmax(), [g.rows[0] for g in goals[:1]]].astype(int)
    return samples_of(from_keys, bones, frames, world, solve.pose), solve.unsure, telling


def _goal(lock: Lock, rows: Array, ramp: Array, frames: Array, to_rig: Array) -> _Goal | None:
    if lock.empty is None or not _is_as_made(lock):
        return None
    world = keyed.world_matrices(lock.empty, frames)
    if world is None or not shear.is_rigid(world):
        return None
    curves: list[Any] = [lock.strips[0].clip.find(path) for path in lock.weighted]
    weights = [evaluate(curve, np.array(curve.range())) for curve in curves]
    is_steady = all(len(c.keyframe_points) <= 2 and not c.modifiers for c in curves)
    if not (curves and is_steady and all(map(is_playing, curves))) or np.ptp(weights, axis=1).any():
        return None
    pull, turn = (np.clip(ramp * weights[at][0], 0, 1) for at in (0, -1))
    record = lock.record
    return _Goal(
        lock, rows, ramp, pull * bool(record.location), turn * bool(record.rotation), to_rig @ world
    )


def _is_as_made(lock: Lock) -> bool:
    record = lock.record
    if record.extras or lock.has_lost_its_limb or is_aimed(lock):
        return False
    for placed in lock.strips:
        strip = placed.strip
        is_plain = strip.blend_type == "REPLACE" and strip.extrapolation == "NOTHING"
        if placed.metas or strip.use_animated_influence or not is_plain:
            return False
        if placed.clip != lock.strips[0].clip:
            return False
    for kind, name, settings in (
        ("COPY_LOCATION", record.location, {"use_offset": False}),
        ("COPY_ROTATION", record.rotation, {"mix_mode": "REPLACE"}),
    ):
        has_axes = kind == "COPY_ROTATION" or lock.limb is None
        wanted = AS_MADE | settings | {f"use_{axis}": has_axes for axis in "xyz"}
        constraint = lock.constraint(kind) if name else None
        if name and not (constraint and constraint.target == lock.empty):
            return False
        if name and any(getattr(constraint, each) != value for each, value in wanted.items()):
            return False
    return True


class _Solve:
    """Goes down the skeleton as Blender does, with each bone's locks on top of its keys."""

    def __init__(self, rig: Object, from_keys: KeyedBones, goals: list[_Goal], count: int) -> None:
        self.rig, self.from_keys = rig, from_keys
        self.pose: dict[str, Array] = {}
        self.unsure, self.moved = np.zeros(count, bool), np.zeros(count)
        #: The turn that a limb's solve gives a bone, on top of what it inherits.
        self._turns: dict[str, Array] = {}
        for bone in from_keys.names:
            self.pose[bone] = from_keys.under(self.pose, bone).copy()
            limbs = {goal.lock.limb for goal in goals if goal.lock.limb}
            for limb in (each for each in limbs if each.upper == bone):
                self._solve_limb(limb, [goal for goal in goals if goal.lock.limb == limb])
            if bone in self._turns:
                self.pose[bone] = fk.turned(self.pose[bone], self._turns[bone])
            for goal in (each for each in goals if each.lock.bone == bone):
                self._pin(goal, self.pose[bone])

    def _pin(self, goal: _Goal, pose: Array) -> None:
        matrices, lock = pose[goal.rows], goal.lock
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

    def _solve_limb(self, limb: LiveLimb, goals: list[_Goal]) -> None:
        unlocked = dict(self.pose)
        for lowest in {limb.end, *(goal.lock.bone for goal in goals)}:
            for bone in bones_between(self.rig, limb.upper, lowest)[1:]:
                unlocked[bone] = self.from_keys.under(unlocked, bone)
        hip, knee, ankle = (unlocked[bone][:, :3, 3] for bone in limb.bones)
        place, on, softness = ankle.copy(), np.zeros(len(hip)), np.zeros(len(hip))
        for goal in goals:
            rows = goal.rows
            wanted = ankle[rows] + (goal.matrices - unlocked[goal.lock.bone][rows])[:, :3, 3]
            place[rows] += (wanted - place[rows]) * goal.pull[:, None]
        # These two are blended by the strips, in the order of their tracks.
        for goal in sorted(goals, key=self._track_number) if len(goals) > 1 else goals:
            on[goal.rows] += (1 - on[goal.rows]) * goal.ramp
            softness[goal.rows] += (goal.lock.record.softness - softness[goal.rows]) * goal.ramp
        self.moved += rotations.length(place - ankle)

        natural = rotations.unit(unlocked[limb.upper][:, :3, :3] @ goals[0].lock.record.hinge)
        thigh, shin, reach = knee - hip, ankle - knee, place - hip
        turns = two_bone.solve(thigh, shin, reach, natural, on, softness)
        last_digit = ROUNDING * np.abs([hip, ankle]).max(axis=(0, 2))[:, None]
        rounded = thigh + last_digit * natural, shin, reach + last_digit * rotations.unit(reach)
        for turn, other in zip(turns, two_bone.solve(*rounded, natural, on, softness), strict=True):
            self.unsure |= (2 * rotations.length(turn - other) > SAME_TURN) & (on > 0)
        upper, lower = (np.where(on[:, None] > 0, turn, rotations.IDENTITY) for turn in turns)
        self._turns[limb.upper] = upper
        self._turns[limb.lower] = rotations.multiply(lower, rotations.inverse(upper))
        self._turns[limb.end] = rotations.inverse(lower)

    def _track_number(self, goal: _Goal) -> int:
        data: Any = self.rig.animation_data
        return int(data.nla_tracks.find(goal.lock.strips[0].track.name))


def _rotation(matrices: Array) -> Array:
    linear = matrices[:, :3, :3]
    size = rotations.length(linear[:, :, 1]).clip(rotations.TINY)
    return rotations.from_matrix(linear / size[:, None, None])
