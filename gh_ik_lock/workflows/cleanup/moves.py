"""What one bone does on top of its animation, and the locks that play it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...blender.bones import rest_matrix
from ...blender.sampling import PoseSamples
from ...blender.stepping import new_poses
from ...cleanup.ramps import Ramp, total_influence
from ...locks.live.blends import frames_around
from ...locks.request import LockRequest
from ...motion import fk, rotations
from ...motion.rotations import Array
from ...names import AUTO_ORIGIN
from .choice import Handle


class Ride(NamedTuple):
    """What takes a toe along."""

    #: The bone whose locks move its foot.
    foot: str
    parent: str
    #: The parent's matrices that go with the toe's `start`.
    matrices: Array


@dataclass(frozen=True)
class Move:
    """In armature space."""

    handle: Handle
    ramps: list[Ramp]
    changed: Array
    #: Its matrices once the bones above it have moved.
    start: Array
    shift: Array | None
    turn: Array | None  # about its own head
    #: Its locks add to the bone's keys, and hold nothing.
    is_offset: bool = False
    rides_on: Ride | None = None
    backward: str = ""
    bent_on: int | None = None
    #: By the first row of a ramp: the foot as it lies flat on its footprint.
    resting: dict[int, Array] = field(default_factory=dict)
    #: The ramps that get no lock, as one that the user has edited stands in for them.
    left_out: tuple[Ramp, ...] = ()

    def without(self, claimed: Array) -> "Move":
        """Less the ramps that are fully on in one of these rows."""
        taken = tuple(x for x in self.ramps if claimed[x.rows][x.influence() == 1].any())
        return replace(self, ramps=[x for x in self.ramps if x not in taken], left_out=taken)

    def matrices(self, share: Array) -> Array:
        """The bone with that share of the move on each frame."""
        result = self.start.copy()
        if self.turn is not None:
            result = fk.turned(result, rotations.power(self.turn, share))
        if self.shift is not None:
            result[:, :3, 3] += self.shift * share[:, None]
        return result

    def requests(self, rig: Object, samples: PoseSamples) -> list[LockRequest]:
        """A path goes past its goal by as much as its lock, while blending, falls short."""
        is_new = new_poses(rig, [self.handle.bone], frames_around(*samples.frames[[0, -1]]))
        influence = total_influence([*self.ramps, *self.left_out], len(samples.frames), is_new)
        share = np.divide(1, influence, out=0 * influence, where=influence > 0)
        if not self.is_offset:
            path = self.matrices(share)
            return [self._request(samples, ramp, path, None) for ramp in self.ramps]
        rest = rest_matrix(rig, self.handle.bone)
        path = self._at_rest(rest).matrices(share)
        return [self._request(samples, ramp, path, rest) for ramp in self.ramps]

    def _at_rest(self, rest: Array) -> "Move":
        """The same move from the rest pose, with the same turn about the bone's own axes."""
        axes = rotations.inverse(rotations.decompose(self.start)[1])
        axes, turn = rotations.multiply(rotations.decompose(rest)[1], axes), self.turn
        if turn is not None:
            turn = rotations.multiply(axes, rotations.multiply(turn, rotations.inverse(axes)))
        return replace(self, start=np.tile(rest, (len(self.start), 1, 1)), turn=turn)

    def _request(
        self, samples: PoseSamples, ramp: Ramp, path: Array, rest: Array | None
    ) -> LockRequest:
        # A strip is a frame long at least.
        rows = np.arange(ramp.first, max(ramp.last, ramp.first + 1) + 1).clip(max=ramp.last)
        world = samples.rig_world[ramp.first if self.is_offset else rows]
        return LockRequest(
            self.handle.bone,
            frame=int(samples.frames[ramp.first]),
            length=len(rows) - 1,
            blend_in=ramp.blend_in,
            blend_out=ramp.blend_out,
            mode="AUTO" if self.handle.turns or self.handle.target else "DIRECT",
            turns=self.handle.turns,
            target=self.handle.target,
            position=self.shift is not None,
            rotation=self.turn is not None,
            is_offset=self.is_offset,
            backward=self.backward,
            bent_on=self.bent_on,
            origin=AUTO_ORIGIN,
            path=world @ path[rows],
            resting=self.resting.get(ramp.first) if rest is None else world @ rest,
        )
