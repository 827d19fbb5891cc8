"""The ways of missing that several kinds of lock share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...blender import scenes
from ...blender.bones import rest_matrix
from ...blender.dependencies import Dependencies, Node
from ...blender.sampling import PoseSamples
from ...blender.units import in_words
from ...motion import fk, ranges, rotations
from ...motion.arrays import Frames, Mask, PerFrame, WorldMatrices
from ...skeleton import Limb, recognise
from ...skeleton.pivots import limb_held_by, pivot_of
from .. import edit
from ..model import Lock

#: As shares of the limb's length.
HOLD_TOLERANCE = 5e-4
IK_TOLERANCE = 2e-3
STRAIGHT = 0.99
#: As a share of the figure's height.
SKIN_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Trouble:
    lock: Lock
    #: "REACH", "STRETCH", or "OFF" where no change of range would help.
    kind: str
    frames: Frames
    message: str


def of_pull(lock: Lock, played: PoseSamples) -> Iterator[Trouble]:
    """A knee, or an IK control that stops short so that its limb does not stretch."""
    if lock.guide and edit.weight_of(lock) == 1:
        held = rotations.transform(played.world(lock.bone), np.array(lock.point))
        gap = rotations.length(played.objects[lock.guide][:, :3, 3] - held)
        gap = np.minimum(
            gap, ball_gap(lock.rig, lock.bone, played.world(lock.bone), played.objects[lock.guide])
        )
        least = HOLD_TOLERANCE * scenes.figure_size(lock.rig)
        yield from shortfall(lock, played.frames, gap, gap > least)


def ball_gap(rig: Object, bone: str, posed: WorldMatrices, empty: WorldMatrices) -> PerFrame:
    """A foot whose heel a pull has lifted still holds, at its ball. Any other bone has none."""
    skeleton = recognise(rig)
    leg = limb_held_by(rig, skeleton, bone)
    if leg is None or leg.kind != "LEG" or leg.tip:
        return np.full(len(posed), np.inf)
    ball = rotations.transform(
        fk.inverted(rest_matrix(rig, bone)), pivot_of(rig, skeleton, leg, "BALL")[1]
    )
    wanted = rotations.transform(empty, ball * rotations.length(posed[:, :3, 1])[:, None])
    return rotations.length(rotations.transform(posed, ball) - wanted)


def shortfall(lock: Lock, frames: Frames, gap: PerFrame, short: Mask) -> Iterator[Trouble]:
    if not short.any():
        return
    where = f"on {ranges.describe(frames[short])}, by up to {in_words(gap[short].max(), lock.rig)}"
    text = (
        f"'{lock.name}' is out of reach {where}. Shorten the lock, move its empty or the body, or "
        "turn its Pull up"
    )
    goal = lock.anchor or lock.empty
    needed = Dependencies().upstream([Node(goal)]) if goal and lock.pull else ()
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


def slips(
    lock: Lock, limb: Limb, leader: WorldMatrices, played: PoseSamples, length: float
) -> Iterator[Trouble]:
    """The pivot is held on the control or the target, which the foot or hand may not turn with."""
    if lock.record.pivot is None or not len(leader):
        return
    held, end = rotations.transform(leader, np.array(lock.point)), played.world(limb.end)
    on_end = rotations.transform(fk.inverted(end[0]), held[0])
    gap = rotations.length(rotations.transform(end, on_end) - held)
    if len(frames := played.frames[gap > IK_TOLERANCE * length]):
        text = (
            f"'{limb.end}' slips off the pivot of '{lock.name}' by up to "
            f"{in_words(gap.max(), lock.rig)} on {ranges.describe(frames)}: it does not turn with "
            "its IK target. Have it copy that rotation, clear its roll, or leave the pivot out"
        )
        yield Trouble(lock, "OFF", frames, text)


def strays(lock: Lock, leader: str, shown: str, played: PoseSamples) -> Iterator[Trouble]:
    """The rig may have more between a control and its skin than any switch that is known."""
    apart = (played.world(shown) - played.world(leader))[:, :3, 3]
    gap = rotations.length(apart - apart[0])
    if len(frames := played.frames[gap > SKIN_TOLERANCE * scenes.figure_size(lock.rig)]):
        text = (
            f"'{lock.name}' holds its control, but '{shown}' moves by up to "
            f"{in_words(gap.max(), lock.rig)} on {ranges.describe(frames)}. Set the limb's IK/FK "
            f"switch for '{lock.bone}', and clear the tweaks and limits that move it"
        )
        yield Trouble(lock, "OFF", frames, text)
