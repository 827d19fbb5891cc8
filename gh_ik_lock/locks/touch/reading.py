"""A limb's pose under its lock, without what a touch adds, as the maths takes it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from math import ceil

import numpy as np

from ...blender.bones import rest_matrix
from ...blender.journal import temporarily
from ...blender.paths import constraint_path
from ...blender.sampling import PoseSamples
from ...blender.typed import present
from ...motion import fk, ranges
from ...motion.arrays import Frames, Matrices, Quaternions
from ...motion.rotations import decompose
from ...skeleton import Limb
from ...touch.hand import Arm
from .. import edit
from ..capture import unscaled
from ..model import Lock

#: An arc has at least so many moments, however short its blend.
MOMENTS = 12
#: From this strength on, a blend is over.
HELD = 1 - 1e-6


@contextmanager
def untouched(locks: Iterable[Lock]) -> Iterator[None]:
    """A limb's solver goes by the influence of its arc, and not by whether that is enabled."""
    with temporarily() as scratch:
        for lock in locks:
            paths = [constraint_path(*each) for each in lock.record.touching]
            for clip in {placed.clip for placed in lock.strips} if paths else ():
                for curve in filter(None, map(clip.find, paths)):
                    scratch.set(curve, "mute", True)
        yield


def bones_of(lock: Lock, limb: Limb) -> set[str]:
    digits = (bone for line in limb.fingers for bone in line)
    solved = lock.limb.bones if lock.limb else ()
    return {lock.bone, lock.point_bone, *solved, *limb.chain, *digits, *filter(None, [limb.toe])}


def first_held(lock: Lock) -> float:
    frames = ranges.whole_frames(lock.spans)
    return float(frames[edit.strength(lock, frames).argmax()]) if len(frames) else lock.start


def blends_of(lock: Lock) -> list[Frames]:
    """The moments of each stretch on which it takes hold or lets go."""
    found = []
    for span in lock.spans:
        frames = np.unique(np.r_[span, lock.held, ranges.whole_frames([span])].clip(*span))
        is_part = edit.strength(lock, frames) < HELD
        for run in ranges.true_runs(is_part[1:] | is_part[:-1]):
            own = frames[run.start : run.stop + 1]
            steps = ceil(MOMENTS / (len(own) - 1))
            found.append(np.unique([np.linspace(*each, steps + 1) for each in pairwise(own)]))
    return found


def move_of(lock: Lock, played: PoseSamples, bone: str) -> Matrices:
    """From rest to the world."""
    return np.asarray(played.world(bone) @ fk.inverted(rest_matrix(lock.rig, bone)))


def arm_of(lock: Lock, limb: Limb, played: PoseSamples) -> Arm:
    shoulder, elbow, _ = limb.places(played.world)
    return Arm(shoulder, elbow, *(move_of(lock, played, x) for x in (limb.lower, limb.end)))


def goal_of(lock: Lock, bone: str, played: PoseSamples) -> Matrices:
    """The move of that bone if the lock were met. A control stands for its hand or foot."""
    wanted = unscaled(played.objects[present(lock.empty)])
    held = unscaled(played.world(lock.bone)) if lock.record.rotation else wanted.copy()
    held[:, :3, 3] = fk.shifted(played.world(lock.point_bone), lock.point)[:, :3, 3]
    leader = bone if lock.limb else lock.bone
    return np.asarray(wanted @ fk.inverted(held) @ move_of(lock, played, leader))


def turns_of(lock: Lock, limb: Limb, line: tuple[str, ...], played: PoseSamples) -> Quaternions:
    """[moment, joint] a digit's turns, as `Digit` takes them."""
    moves = np.stack([move_of(lock, played, bone) for bone in (limb.end, *line)], axis=1)
    return decompose(fk.inverted(moves[:, :-1]) @ moves[:, 1:])[1]
