"""A whole object, carried by a bone or another object. Its `rig` is that object."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ...motion import ranges
from ...skeleton import Skeleton
from ..capture import SIZE_PER_BONE_LENGTH, Capture, Poses
from ..live.props import holder_of
from ..live.put_down import stays
from ..model import Lock
from ..request import LockRequest
from ..store import Store
from .base import Kind, Plan
from .misses import Trouble


class PropLock(Kind):
    NAME, AFTER = "prop", "HOLD_FORWARD"
    IS_IN_CLIP = CAN_PULL = False

    @classmethod
    def plan(cls, store: Store, request: LockRequest) -> Plan | None:
        return Plan(cls, request) if request.is_carry else None

    @classmethod
    def capture(cls, plan: Plan, poses: Poses) -> Capture:
        """Where its empty goes is worked out with the grip."""
        size = float(max(poses.rig.dimensions[:])) or poses.rig.empty_display_size
        return Capture(np.eye(4)[None], size * SIZE_PER_BONE_LENGTH, np.eye(4))

    def side_effects(self, stack: Iterable[Lock], skeleton: Skeleton) -> Iterator[Trouble]:
        carries = sorted((x for x in stack if x.is_carry and x.spans), key=lambda lock: lock.start)
        for lock, later in pairwise(carries):
            if later.end < lock.end and stays(later):
                text = (
                    f"'{later.name}' puts the prop down on frame {later.end:g}, so '{lock.name}' "
                    "does not carry it on. Pick it up again there"
                )
                yield Trouble(lock, "OFF", ranges.whole_frames([(later.end, lock.end)]), text)
        if self.spans and not holder_of(self):
            text = f"What carried '{self.rig.name}' was deleted, so it lies still"
            yield Trouble(self, "OFF", np.r_[self.start, self.end], f"{text}. Remove '{self.name}'")
