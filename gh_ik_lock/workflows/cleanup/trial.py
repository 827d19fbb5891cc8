"""The pose that locks would give, read from locks that are made and taken back."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...bake.core import bones_to_watch
from ...blender.journal import temporarily
from ...blender.sampling import PoseSamples
from ...locks.create import create_locks
from ...locks.request import LockRequest
from ...locks.store import Store
from ...motion.rotations import Array
from ..locks.bake import moved_bones, only_turned
from ..locks.look import Look

#: Each lock makes the next one a little slower to add, so a long take's are made in batches.
LOCKS_AT_ONCE = 500


class Trial(NamedTuple):
    pose: PoseSamples
    #: The bones that the locks move, and those of them that are only turned.
    bones: list[str]
    turned: set[str]


def tried(
    rig: Object, requests: list[LockRequest], frames: Array, known: Sequence[str] = ()
) -> Trial:
    """`known` are bones that some of the locks move."""
    look, bones, shifted = Look(frames), list(known), set[str]()
    for rows, own in _stretches(requests, frames):
        with temporarily() as trial:
            locks = create_locks(rig, own, trial)
            before, bones = bones, list(dict.fromkeys([*bones, *moved_bones(locks)]))
            if rows.start and bones != before:
                break
            shifted |= set(moved_bones(locks)) - only_turned(locks)
            look.read(Store(rig), bones_to_watch(rig, bones), bones, rows)
    else:
        return Trial(look.samples, bones, set(bones) - shifted)
    # A late lock moves another bone, as to remove its shear, so the earlier frames lack that.
    return tried(rig, requests, frames, bones)


def _stretches(
    requests: list[LockRequest], frames: Array
) -> Iterator[tuple[slice, list[LockRequest]]]:
    """Rows of the frames, and the locks that they need."""
    starts, ends = np.array([(x.start, x.end) for x in requests]).T
    cuts = np.searchsorted(frames, np.sort(starts)[LOCKS_AT_ONCE::LOCKS_AT_ONCE])
    # A bone's first lock is always made, since a limb's hinge comes from it.
    is_first = np.zeros(len(requests), bool)
    is_first[np.unique([x.bone for x in requests], return_index=True)[1]] = True
    edges = np.unique([0, *cuts, len(frames)]).tolist()
    for start, stop in pairwise(edges):
        is_needed = is_first | ((starts <= frames[stop - 1]) & (frames[start] <= ends))
        yield slice(start, stop), list(compress(requests, is_needed))
