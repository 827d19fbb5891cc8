"""Measure whether locks really hold: out of reach, switched off, or held by stretching."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object

from ..blender.dependencies import ik_chain
from ..blender.paths import custom_property_path
from ..blender.sampling import PoseSamples, sample_pose
from ..motion import ranges, rotations
from ..motion.rotations import Array
from ..skeleton import ik_switch
from . import edit
from .find import locks_of
from .model import Lock

#: As shares of the limb's length.
HOLD_TOLERANCE = 5e-4
IK_TOLERANCE = 2e-3
STRETCH_TOLERANCE = 5e-3
MOST_FRAMES_CHECKED = 2000


@dataclass(frozen=True)
class Trouble:
    lock: Lock
    #: "REACH", "STRETCH" or "OFF".
    kind: str
    frames: Array
    message: str


def troubles(rig: Object, locks: Sequence[Lock]) -> list[Trouble]:
    """What keeps each lock from holding, on the frames where it alone has the bone."""
    stack = locks_of(rig)
    held = {lock: _held_frames(lock, stack) for lock in locks if lock.empty}
    chains = {bone: ik_chains_led_by(rig, bone) for bone in {lock.bone for lock in held}}
    switches = {bone: ik_switch(rig, bone) for bone in chains}
    held = {
        lock: frames
        for lock, frames in held.items()
        if len(frames) and (lock.limb or chains[lock.bone] or switches[lock.bone])
    }
    if not held:
        return []
    paths = {b: custom_property_path(s.owner, s.prop) for b, s in switches.items() if s}
    bones = {bone for lock in held for bone in lock.moved_bones}
    bones |= {
        bone for led in chains.values() for chain in led for bone in (*chain.bones, chain.goal)
    }
    samples = sample_pose(
        rig,
        bones,
        np.unique(np.concatenate(list(held.values()))),
        objects=[lock.empty for lock in held if lock.empty and lock.limb],
        paths=list(paths.values()),
    )
    found = []
    for lock, frames in held.items():
        rows = np.searchsorted(samples.frames, frames)
        if switch := switches[lock.bone]:
            off = np.abs(samples.values[paths[lock.bone]][rows] - switch.active_value) > 0.01
            if off.any():
                advice = f"Set {switch.prop} on '{switch.owner}' to {switch.active_value:g}"
                when = ranges.describe(frames[off])
                text = f"'{lock.bone}' is switched off on {when}, so the lock is inactive. {advice}"
                found.append(Trouble(lock, "OFF", frames[off], text))
                continue
        found += _limb_troubles(lock, samples, rows)
        for chain in chains[lock.bone]:
            found += _chain_troubles(lock, chain, samples, rows)
    return found


def _held_frames(lock: Lock, stack: list[Lock]) -> Array:
    frames = ranges.whole_frames(lock.spans)
    frames = frames[:: len(frames) // MOST_FRAMES_CHECKED + 1]
    above = [each for each in stack[stack.index(lock) + 1 :] if each.bone == lock.bone]
    above = [each for each in above if each.start <= lock.end and each.end >= lock.start]
    return np.array(
        [
            frame
            for frame in frames.tolist()
            if edit.strength(lock, frame) == 1 and not any(edit.strength(x, frame) for x in above)
        ]
    )


def _heads(samples: PoseSamples, bones: Sequence[str], rows: Array) -> Array:
    return np.array([samples.world(bone)[rows, :3, 3] for bone in bones])


def _limb_troubles(lock: Lock, samples: PoseSamples, rows: Array) -> Iterator[Trouble]:
    if lock.limb and lock.empty and edit.weight_of(lock) == 1:
        joints = _heads(samples, lock.limb.bones, rows)
        length = rotations.length(np.diff(joints, axis=0)).sum(axis=0)
        goal = samples.objects[lock.empty][rows, :3, 3]
        gap = rotations.length(_heads(samples, [lock.bone], rows)[0] - goal)
        yield from _shortfall(lock, samples.frames[rows], gap, gap > HOLD_TOLERANCE * length)


def _shortfall(lock: Lock, frames: Array, gap: Array, short: Array) -> Iterator[Trouble]:
    if short.any():
        yield Trouble(
            lock,
            "REACH",
            frames[short],
            f"'{lock.name}' is out of reach on {ranges.describe(frames[short])}, by up to "
            f"{gap.max() * 100:.2f} cm. Shorten the lock, or move its empty or the body",
        )


@dataclass(frozen=True)
class IKChain:
    """A chain that the rig's own IK solves."""

    #: From the root to the tip.
    bones: tuple[str, ...]
    #: The bone that the tip is meant to reach.
    goal: str
    pole: str
    use_tail: bool


def ik_chains_led_by(rig: Object, control: str) -> list[IKChain]:
    """The chains whose goal this bone moves, but not their root."""
    chains: dict[str, IKChain] = {}
    for tip in rig.pose.bones:
        for constraint in tip.constraints:
            solver: Any = constraint
            if (
                solver.type != "IK"
                or solver.target != rig
                or solver.subtarget not in rig.pose.bones
            ):
                continue
            goal = rig.pose.bones[solver.subtarget]
            # Rigify keeps the IK target within reach; the point that it copies is the real goal.
            for copier in goal.constraints:
                if copier.type == "COPY_LOCATION" and copier.target == rig and copier.subtarget:
                    goal = rig.pose.bones.get(copier.subtarget, goal)
            bones = tuple(bone.name for bone in reversed(ik_chain(tip, solver)))
            leaders = {goal.name, *(bone.name for bone in goal.parent_recursive)}
            if control in leaders and control not in (bone.name for bone in tip.parent_recursive):
                pole = solver.pole_subtarget if solver.pole_target == rig else ""
                known = chains.get(tip.name)
                pole = pole or (known.pole if known else "")
                chains[tip.name] = IKChain(bones, goal.name, pole, solver.use_tail)
    return list(chains.values())


def _chain_troubles(
    lock: Lock, chain: IKChain, samples: PoseSamples, rows: Array
) -> Iterator[Trouble]:
    rest = lock.rig.data.bones
    tip, root = rest[chain.bones[-1]], rest[chain.bones[0]]
    reach = np.array([0.0, tip.length * chain.use_tail, 0.0])
    end = rotations.transform(samples.world(tip.name)[rows], reach)
    joints = np.concatenate([_heads(samples, chain.bones, rows), end[None]])
    length = rotations.length(np.diff(joints, axis=0)).sum(axis=0)
    at_rest = [
        *(rest[b].head_local for b in chain.bones),
        tip.tail_local if chain.use_tail else tip.head_local,
    ]
    carrier = samples.world(root.parent.name) if root.parent else samples.rig_world
    scale = np.abs(np.linalg.det(carrier[rows, :3, :3])) ** (1 / 3)
    stretch = length / (scale * rotations.length(np.diff(np.array(at_rest), axis=0)).sum()) - 1
    frames = samples.frames[rows]
    gap = rotations.length(end - _heads(samples, [chain.goal], rows)[0])
    straight = rotations.length(end - joints[0]) > 0.99 * length
    yield from _shortfall(lock, frames, gap, straight & (gap > IK_TOLERANCE * length))
    if (stretched := straight & (stretch > STRETCH_TOLERANCE)).any():
        yield Trouble(
            lock,
            "STRETCH",
            frames[stretched],
            f"The limb stretches by up to {stretch.max():.1%} to hold '{lock.name}' on "
            f"{ranges.describe(frames[stretched])}. Shorten the lock, or move the body closer",
        )
