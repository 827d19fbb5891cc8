"""An object's own matrix and its keys. Its delta transforms stay as they are."""

import numpy as np
from bpy.types import Object

from ..blender.sampling import PoseSamples, play_pose
from ..errors import IKLockError
from ..motion import channels, fk, rotations
from ..motion.arrays import (
    ChannelValues,
    Frames,
    LocalMatrices,
    Matrices,
    Points,
    Quaternions,
    Vectors,
    WorldMatrices,
)
from . import convert
from .convert import Change


def _own_channels(owner: Object, frames: Frames) -> tuple[WorldMatrices, dict[str, ChannelValues]]:
    """Its world matrices, and the values of its location, rotation and scale, and deltas."""
    names = ["location", channels.rotation_property(owner.rotation_mode), "scale"]
    names += [f"delta_{name}" for name in names if hasattr(owner, f"delta_{name}")]
    paths = {x: [f"{x}[{i}]" for i in range(len(getattr(owner, x)))] for x in names}
    now = play_pose(owner, [], frames, paths=[path for own in paths.values() for path in own])
    values = {x: np.column_stack([now.values[path] for path in own]) for x, own in paths.items()}
    return now.rig_world, values


class Placement:
    """On some frames."""

    def __init__(self, owner: Object, times: Frames) -> None:
        self._times, self._mode = times, owner.rotation_mode
        self.world, self._all = _own_channels(owner, times)
        self.keyed = {name: rows for name, rows in self._all.items() if name in channels.WIDTHS}
        rotation = channels.rotation_property(self._mode)
        self._shift, self._stretch = self._all["delta_location"], self._all["delta_scale"]
        self._turn = np.tile(rotations.IDENTITY, (len(times), 1))
        if self._mode != "AXIS_ANGLE":
            self._turn = channels.to_quaternions(self._all[f"delta_{rotation}"], self._mode)
        #: The object within its parent.
        self.own = rotations.compose(
            self.keyed["location"] + self._shift,
            rotations.multiply(
                self._turn, channels.to_quaternions(self.keyed[rotation], self._mode)
            ),
            self.keyed["scale"] * self._stretch,
        )

    @property
    def values(self) -> dict[str, ChannelValues]:
        """The location, rotation and scale that would give its matrices without any delta."""
        place, turn, scale = self._parts(self.own)
        rotation = channels.rotation_property(self._mode)
        turn = channels.follow(turn, self._mode, self.keyed[rotation])
        return {"location": place, rotation: turn, "scale": scale}

    @property
    def outside(self) -> Matrices:
        """What its parent and its constraints do."""
        return np.asarray(self.world @ fk.inverted(self.own))

    def as_samples(self, world: WorldMatrices) -> PoseSamples:
        """As a rig with one nameless bone, which has its channels."""
        pose = {"": np.tile(np.eye(4), (len(world), 1, 1))}
        return PoseSamples(self._times, world, pose, {"": self.keyed})

    def _parts(self, own: LocalMatrices) -> tuple[Points, Quaternions, Vectors]:
        return rotations.decompose(own, np.where(self.keyed["scale"] * self._stretch < 0, -1, 1))

    def changes(self, own: LocalMatrices) -> list[Change]:
        """What must be keyed to give it these matrices within its parent."""
        place, turn, _ = self._parts(own)
        turn = rotations.multiply(rotations.inverse(self._turn), turn)
        basis = rotations.compose(place - self._shift, turn, self.keyed["scale"])
        return convert.object_changes(self._mode, basis, self.keyed, self._times)

    def delta_changes(self, own: LocalMatrices, full_from: int) -> list[Change]:
        """The same for its delta transforms. Before that row, they go there evenly."""
        (place, turn, _), (was_at, had, _) = self._parts(own), self._parts(self.own)
        rows = np.maximum(np.arange(len(own)), full_from)
        share = np.minimum(np.arange(len(own)) / max(full_from, 1), 1.0)
        values = {"delta_location": self._shift + (place - was_at)[rows] * share[:, None]}
        name = f"delta_{channels.rotation_property(self._mode)}"
        if name in self._all:
            extra = rotations.multiply(turn, rotations.inverse(had))[rows]
            turns = rotations.multiply(rotations.power(extra, share), self._turn)
            values[name] = channels.follow(turns, self._mode, self._all[name])
        return [
            Change("", x, self._times, self._all[x], new, tuple(range(new.shape[1])), ())
            for x, new in values.items()
        ]


def require_own_travel(rig: Object, times: Frames) -> None:
    now = Placement(rig, times)
    limit = 1e-4 * max(np.abs(now.world).max(), 1)
    if not np.allclose(now.outside, now.outside[0], rtol=0, atol=limit):
        raise IKLockError(
            f"A parent or a constraint moves '{rig.name}', so its travel is not in its action. "
            "Bake that first, with Object > Animation > Bake Action, Visual Keying, Clear Parents "
            "and Clear Constraints"
        )
