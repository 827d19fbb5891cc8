"""The pose that locks give: their goals on each frame, then the solve that the live rig makes.

On a plain skeleton this is worked out in NumPy and checked against Blender. Any other is played.
"""

import numpy as np

from ..blender import keyed
from ..blender.bones import rest_bones, with_ancestors
from ..blender.curves import is_playing
from ..blender.sampling import PoseSamples, play_pose, samples_of
from ..blender.typed import present
from ..motion import fk, shear
from ..motion.rotations import Array
from .live import contacts
from .live.solver import is_aimed
from .model import Lock
from .solve import ROUNDING, SAME_TURN, Goal, Solve
from .store import Store

SPOT_CHECKS = 5
#: The settings with which a lock's constraints do what is worked out here.
AS_MADE = {"enabled": True, "subtarget": "", "owner_space": "WORLD", "target_space": "WORLD"}
AS_MADE |= {f"invert_{axis}": False for axis in "xyz"}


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
    playing = [lock for lock in store.locks if lock.spans]
    # A free foot and a follower also depend on bones that are not above them.
    for lock in (
        each for each in playing if each.record.followers or (each.limb and each.limb.last)
    ):
        if not above.isdisjoint(lock.moved_bones):
            leaders = [each[2] for each in lock.record.followers if each[2] in rest_bones(rig)]
            above.update(with_ancestors(rig, [*lock.moved_bones, *leaders]))
    playing = [x for x in playing if x.start <= frames[-1] and frames[0] <= x.end]
    locks = [lock for lock in playing if not above.isdisjoint(lock.moved_bones)]
    needed = [*bones, *(bone for lock in locks for bone in lock.moved_bones)]
    needed += [lock.limb.last for lock in locks if lock.limb and lock.limb.last]
    needed += [leader for lock in locks for _, _, leader in lock.record.followers]
    if any(x.record.recorded for x in locks) or not all(x in rest_bones(rig) for x in needed):
        return None
    # Each bone is solved after those that it goes by: the limbs first, and the followers last.
    carried = {lock.limb.end for lock in locks if lock.limb and lock.limb.last}
    following = {bone for lock in locks for bone, _, _ in lock.record.followers}
    lines = {bone: with_ancestors(rig, [bone]) for bone in dict.fromkeys(needed)}
    needed = sorted(
        lines, key=lambda x: (bool(following & {*lines[x]}), bool(carried & {*lines[x]}))
    )
    plain = keyed.plain_motion(rig, needed, frames, store.constraints)
    if plain is None or not shear.is_rigid(plain[0]):
        return None
    world, from_keys = plain
    to_rig, goals = fk.inverted(world), []
    for group in contacts.grouped(locks):
        ramp, weighted = np.zeros((2, len(frames)))
        on = list(contacts.blends(group, frames))
        weights = {clip: _weights(x) for clip, x in {x.strips[0].clip: x for x, _, _ in on}.items()}
        if not all(weights.values()) or not all(_strips_are_as_made(x, group[0]) for x, _, _ in on):
            return None
        for lock, rows, share in on:
            ramp[rows] += (1 - ramp[rows]) * share
            weighted[rows] += (weights[lock.strips[0].clip][0] - weighted[rows]) * share
        if len(own := np.flatnonzero(ramp)):
            goal = _goal(group[0], own, ramp[own], weighted[own], frames[own], to_rig[own])
            if goal is None:
                return None
            goals.append(goal)
    solve = Solve(rig, from_keys, goals, len(frames))
    if not all(shear.is_rigid(solve.pose[bone]) for bone in dict.fromkeys(needed)):
        return None
    spread = np.linspace(0, len(frames) - 1, SPOT_CHECKS).astype(int)
    telling = np.r_[spread[1:-1], solve.moved.argmax(), [g.rows[0] for g in goals[:1]]].astype(int)
    return samples_of(from_keys, bones, frames, world, solve.pose), solve.unsure, telling


def _weights(lock: Lock) -> list[float]:
    """The one value that its strips key its weight to; empty if it is not as simple."""
    curves = [present(lock.strips[0].clip.find(path)) for path in lock.weighted]
    if not all(len(c.keyframe_points) <= 2 and not c.modifiers and is_playing(c) for c in curves):
        return []
    values = {curve.evaluate(frame) for curve in curves for frame in curve.range()[:]}
    return list(values) if len(values) == 1 else []


def _goal(
    lock: Lock, rows: Array, ramp: Array, weighted: Array, frames: Array, to_rig: Array
) -> Goal | None:
    if lock.guide is None or not _is_as_made(lock):
        return None
    if lock.is_contact:
        goal = contacts.recorded(lock.guide, frames)
    elif (world := keyed.world_matrices(lock.guide, frames)) is not None:
        goal = to_rig @ world
    else:
        return None
    if not shear.is_rigid(goal):
        return None
    pull, turn = (
        weighted.clip(0, 1) * bool(x) for x in (lock.record.location, lock.record.rotation)
    )
    return Goal(lock, rows, ramp, pull, turn, goal)


def _strips_are_as_made(lock: Lock, first: Lock) -> bool:
    """`first` is the one that stands for all that share its constraints."""
    if lock.record.softness != first.record.softness:
        return False
    return all(
        (x.strip.blend_type, x.strip.extrapolation) == ("REPLACE", "NOTHING")
        and not x.metas
        and x.clip == lock.strips[0].clip
        for x in lock.strips
    )


def _is_as_made(lock: Lock) -> bool:
    record = lock.record
    if record.extras or not lock.TURNS or lock.has_lost_its_limb or is_aimed(lock):
        return False
    if record.pivot:
        return False
    moves = {"use_offset": True, "owner_space": "POSE"} if lock.is_offset else {"use_offset": False}
    turns = (
        {"mix_mode": "AFTER", "owner_space": "LOCAL"} if lock.is_offset else {"mix_mode": "REPLACE"}
    )
    for kind, name, settings in (
        ("COPY_LOCATION", record.location, moves),
        ("COPY_ROTATION", record.rotation, turns),
    ):
        has_axes = kind == "COPY_ROTATION" or lock.PLACES
        wanted = AS_MADE | settings | {f"use_{axis}": has_axes for axis in "xyz"}
        constraint = lock.constraint(kind) if name else None
        if name and not (constraint and constraint.target == lock.guide):
            return False
        if name and any(getattr(constraint, each) != value for each, value in wanted.items()):
            return False
    return True
