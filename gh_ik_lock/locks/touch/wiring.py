"""The constraints that play a touch. Its strip blends the digits, and switches the arc on."""

from typing import NamedTuple

import numpy as np

from ... import names
from ...blender import recordings
from ...blender.bones import constraints_of
from ...blender.journal import Journal
from ...blender.paths import constraint_path
from ...blender.tags import is_ours
from ...blender.typed import assign
from ...motion import keys as key_tables
from ...motion.arrays import Frames, Quaternions, Vectors
from ...motion.rotations import same_sign
from .. import edit, saving, store
from ..live import base_track, limbs
from ..live.helpers import own_target
from ..live.naming import Names
from ..model import GATE, Lock


class Worked(NamedTuple):
    #: By bone: its own rotation.
    digits: dict[str, Quaternions]
    #: Moments, with what is added to the bone's place and rotation.
    arc: tuple[Frames, Vectors, Quaternions] | None
    arc_bone: str = ""


def record(lock: Lock, worked: Worked, journal: Journal) -> None:
    lock = _connected(store.again(lock), worked, journal)
    between = key_tables.CONSTANT if lock.record.is_stepped else key_tables.LINEAR
    influences = {}
    for bone, name in lock.record.touching:
        constraint = constraints_of(lock.rig, bone)[name]
        helper = own_target(constraint, f"{bone} touch", journal, lock.rig.name, lock.key, bone)
        influence = 0.0
        if bone in worked.digits:
            values, influence = {"rotation_quaternion": worked.digits[bone][None]}, lock.weight
            recordings.record(helper, np.zeros(1), values, journal)
        elif worked.arc and bone == worked.arc_bone:
            (times, shift, turn), influence = worked.arc, GATE
            values = {"location": shift, "rotation_quaternion": same_sign(turn)}
            recordings.record(helper, times, values, journal, between)
        curve = lock.strips[0].clip.find(path := constraint_path(bone, name))
        if curve is None or abs(curve.evaluate(lock.start) - influence) > 1e-6:
            influences[path] = influence
    if influences:
        edit.set_keyed(lock, influences, journal)
        saving.save(store.again(lock), journal, touching=lock.record.touching)
        base_track.update(lock.rig, journal)


def _connected(lock: Lock, worked: Worked, journal: Journal) -> Lock:
    """With a constraint on each bone that it moves."""
    rig, there = lock.rig, [each for each in lock.record.touching if each in lock.constraints]
    wanted = dict.fromkeys(worked.digits, names.DIGIT_CONSTRAINT)
    wanted |= {worked.arc_bone: names.ARC_CONSTRAINT} if worked.arc else {}
    missing = {bone: stem for bone, stem in wanted.items() if bone not in dict(there)}
    if not missing and len(there) == len(lock.record.touching):
        return lock
    taken, frame = Names(rig), names.frame_in(lock.name, round(lock.start))
    own = {stem: taken.for_constraint(stem, frame) for stem in set(missing.values())}
    for bone, stem in missing.items():
        is_moved = stem == names.ARC_CONSTRAINT and not lock.limb
        kind = "COPY_TRANSFORMS" if is_moved else "COPY_ROTATION"
        constraint = limbs.add_constraint(rig, bone, kind, own[stem], journal)  # type: ignore[arg-type]
        if stem == names.ARC_CONSTRAINT:
            assign(constraint, owner_space="POSE", mix_mode="BEFORE_SPLIT" if is_moved else "AFTER")
        else:
            constraint.owner_space = "LOCAL"
        # The bone's own limits come last, so that the live pose is one that keys can give.
        stack = constraints_of(rig, bone)
        earlier = (n for n, x in enumerate(stack[:-1]) if is_ours(x) or "LIMIT" not in x.type)
        stack.move(len(stack) - 1, max(earlier, default=-1) + 1)
        there.append((bone, own[stem]))
    return saving.save(lock, journal, touching=tuple(there))
