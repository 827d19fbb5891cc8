"""How far a played lock is from holding, for each way in which a bone can be held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blender import scenes
from ..blender.bones import rest_bones
from ..blender.dependencies import Dependencies, Node
from ..blender.sampling import PoseSamples
from ..blender.typed import present
from ..blender.units import in_words
from ..motion import fk, ranges, rotations
from ..motion.rotations import Array
from ..skeleton import Limb
from . import edit
from .live.limbs import end_of
from .live.targets import target_of
from .model import Lock

#: As shares of the limb's length.
HOLD_TOLERANCE = 5e-4
IK_TOLERANCE = 2e-3
STRETCH_TOLERANCE = 5e-3
ANCHOR_TOLERANCE = 0.02
STRAIGHT = 0.99
#: As a share of the thigh: a knee this far from its limb's line.
CLEARLY_BENT = 0.15


@dataclass(frozen=True)
class Trouble:
    lock: Lock
    #: "REACH", "STRETCH", or "OFF" where no change of range would help.
    kind: str
    frames: Array
    message: str


def of_pulled_bone(lock: Lock, samples: PoseSamples, rows: Array) -> Iterator[Trouble]:
    """A knee, or an IK control that stops short so that its limb does not stretch."""
    if lock.empty and edit.weight_of(lock) == 1:
        held = rotations.transform(samples.world(lock.bone)[rows], np.array(lock.point))
        gap = rotations.length(samples.objects[lock.empty][rows, :3, 3] - held)
        least = HOLD_TOLERANCE * scenes.figure_size(lock.rig)
        yield from _shortfall(lock, samples.frames[rows], gap, gap > least)


def _heads(samples: PoseSamples, bones: Sequence[str], rows: Array) -> Array:
    return np.array(
        [(samples.rig_world[rows] @ samples.pose[bone][rows])[:, :3, 3] for bone in bones]
    )


def of_solved_limb(lock: Lock, samples: PoseSamples, rows: Array) -> Iterator[Trouble]:
    if lock.limb and lock.empty and edit.weight_of(lock) == 1:
        joints = _heads(samples, lock.limb.bones, rows)
        held = rotations.transform(samples.world(lock.point_bone)[rows], np.array(lock.point))
        joints[2] = held if lock.limb.tip else joints[2]
        length = rotations.length(np.diff(joints, axis=0)).sum(axis=0)
        goal = samples.objects[lock.empty][rows, :3, 3]
        gap = rotations.length(held - goal)
        frames, misses = samples.frames[rows], gap > HOLD_TOLERANCE * length
        span = rotations.length(joints[2] + goal - held - joints[0])
        folded = np.ptp(rotations.length(np.diff(joints, axis=0)), axis=0)
        reachable = (span < (STRAIGHT - 4 * lock.record.softness) * length) & (span > folded * 1.05)
        yield from _shortfall(lock, frames, gap, misses & ~reachable)
        yield from _flips(lock, joints, frames)
        if (disturbed := misses & reachable).any():
            yield Trouble(
                lock,
                "OFF",
                frames[disturbed],
                f"'{lock.name}' misses by up to {in_words(gap[disturbed].max(), lock.rig)} on "
                f"{ranges.describe(frames[disturbed])}, though within reach. Disable the limb's "
                "own constraints, or even out the scale above it",
            )


def _flips(lock: Lock, joints: Array, frames: Array) -> Iterator[Trouble]:
    """A limb keeps the side that its animation bends to, so it flips where that changes."""
    hip, knee, end = joints
    line, size = rotations.unit(end - hip), rotations.length(knee - hip)
    side = rotations.cross(line, knee - hip) / size.clip(rotations.TINY)[:, None]
    flipped = (rotations.dot(side[1:], side[:-1]) < -(CLEARLY_BENT**2)) & (np.diff(frames) == 1)
    if flipped.any() and lock.limb:
        when = ranges.describe(frames[1:][flipped])
        yield Trouble(
            lock,
            "OFF",
            frames[1:][flipped],
            f"'{lock.limb.lower}' flips to the other side on {when}, "
            "where its animation passes through straight. Key it bent one way throughout the lock",
        )


def _shortfall(lock: Lock, frames: Array, gap: Array, short: Array) -> Iterator[Trouble]:
    if not short.any():
        return
    where = f"on {ranges.describe(frames[short])}, by up to {in_words(gap[short].max(), lock.rig)}"
    text = (
        f"'{lock.name}' is out of reach {where}. Shorten the lock, move its empty or the body, or "
        "turn its Pull up"
    )
    needed = (
        Dependencies().upstream([Node(lock.anchor or present(lock.empty))]) if lock.pull else ()
    )
    if any(node.block == lock.rig and node.bone for node in needed):
        text = (
            f"'{lock.name}' is out of reach {where}. It goes along with the body, so it cannot "
            "pull that. Move its empty, or what it is attached to"
        )
    elif lock.pull == 1:
        text = (
            f"'{lock.name}' gave way {where}: it is out of reach while the other locks, IK targets "
            "and joint limits hold. Move its empty, or free one of those"
        )
    yield Trouble(lock, "REACH", frames[short], text)


def of_ik_target(lock: Lock, limb: Limb, samples: PoseSamples, rows: Array) -> Iterator[Trouble]:
    """The IK target holds whatever happens; the limb falls short once it is straight."""
    hip, knee = _heads(samples, (limb.upper, limb.lower), rows)
    end = end_of(limb, {limb.end: samples.world(limb.end)[rows]})
    length = rotations.length(knee - hip) + rotations.length(end - knee)
    if (target := target_of(lock)) and edit.weight_of(lock) == 1:
        world = samples.objects[target]
        gap = rotations.length(world[rows, :3, 3] - end)
        short = (rotations.length(end - hip) > STRAIGHT * length) & (gap > IK_TOLERANCE * length)
        yield from _shortfall(lock, samples.frames[rows], gap, short)
        yield from _slips(lock, limb, world, samples, rows[~short], length.max())


def _slips(
    lock: Lock, limb: Limb, leader: Array, samples: PoseSamples, rows: Array, length: float
) -> Iterator[Trouble]:
    """The pivot is held on the control or the target, which the foot or hand may not turn with."""
    if lock.record.pivot is None or not len(rows):
        return
    held, end = rotations.transform(leader[rows], np.array(lock.point)), samples.world(limb.end)
    on_end = rotations.transform(fk.inverted(end[rows[0]]), held[0])
    gap = rotations.length(rotations.transform(end[rows], on_end) - held)
    if len(frames := samples.frames[rows][gap > IK_TOLERANCE * length]):
        yield Trouble(
            lock,
            "OFF",
            frames,
            f"'{limb.end}' slips off the pivot of '{lock.name}' by up to "
            f"{in_words(gap.max(), lock.rig)} on {ranges.describe(frames)}: it does not turn with "
            "its IK target. Have it copy that rotation, clear its roll, or leave the pivot out",
        )


def of_ik_control(lock: Lock, limb: Limb, samples: PoseSamples, rows: Array) -> Iterator[Trouble]:
    """The control holds whatever happens; it is the limb behind it that may not."""
    rest = rest_bones(lock.rig)
    # A leg may have no foot but its control, and then ends at the shin's tail.
    last = rest[limb.lower if limb.end == lock.bone else limb.end]
    at_rest = [rest[limb.upper].head_local, rest[limb.lower].head_local]
    at_rest.append(last.tail_local if limb.end == lock.bone else last.head_local)

    def carried_by(bone: Any) -> Array:
        point = np.array(bone.matrix_local.inverted() @ at_rest[2])
        return rotations.transform(samples.world(bone.name)[rows], point)

    joints = np.array([*_heads(samples, (limb.upper, limb.lower), rows), carried_by(last)])
    length = rotations.length(np.diff(joints, axis=0)).sum(axis=0)
    goal, frames = carried_by(rest[lock.bone]), samples.frames[rows]
    straight = rotations.length(joints[2] - joints[0]) > STRAIGHT * length
    beyond = rotations.length(goal - joints[0]) > (1 + IK_TOLERANCE) * length
    yield from _shortfall(lock, frames, rotations.length(goal - joints[2]), straight & beyond)
    control, reached = samples.world(lock.bone), rows[~(straight & beyond)]
    yield from _slips(lock, limb, control, samples, reached, length.max())
    gap = rotations.length(goal - joints[2])
    astray = (gap > ANCHOR_TOLERANCE * length) & ~(straight & beyond)
    if lock.anchor and astray.any():
        yield Trouble(
            lock,
            "OFF",
            frames[astray],
            f"The rig's own IK leaves '{limb.end}' up to {in_words(gap.max(), lock.rig)} from the "
            f"anchor on {ranges.describe(frames[astray])}. Clear the foot's roll, or move the "
            "anchor",
        )

    body = rest[limb.upper].parent
    above = samples.world(body.name) if body else samples.rig_world
    scale = np.abs(np.linalg.det(above[rows, :3, :3])) ** (1 / 3)
    stretch = length / (scale * rotations.length(np.diff(np.array(at_rest), axis=0)).sum()) - 1
    if (stretched := straight & (stretch > STRETCH_TOLERANCE)).any():
        yield Trouble(
            lock,
            "STRETCH",
            frames[stretched],
            f"The limb stretches by up to {stretch.max():.1%} to hold '{lock.name}' on "
            f"{ranges.describe(frames[stretched])}. Shorten the lock, or move the body closer",
        )
