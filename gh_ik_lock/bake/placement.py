"""An object's own matrix and its keys. Its delta transforms stay as they are."""

from typing import Any

import numpy as np

from ..blender.curves import Clip, evaluate, is_playing
from ..blender.sampling import play_pose
from ..errors import IKLockError
from ..motion import channels, fk, rotations
from ..motion.rotations import Array
from . import convert
from .convert import Change


def _own_channels(owner: Any, frames: Array) -> tuple[Array, dict[str, Array]]:
    """Its world matrices, and the values of its location, rotation and scale."""
    names = "location", channels.rotation_property(owner.rotation_mode), "scale"
    paths = {x: [f"{x}[{i}]" for i in range(channels.WIDTHS[x])] for x in names}
    now = play_pose(owner, [], frames, paths=[path for own in paths.values() for path in own])
    values = {x: np.column_stack([now.values[path] for path in own]) for x, own in paths.items()}
    return now.rig_world, values


class Placement:
    """On some frames."""

    def __init__(self, owner: Any, times: Array) -> None:
        self._owner, self._times, self._mode = owner, times, owner.rotation_mode
        self.world, self.keyed = _own_channels(owner, times)
        rotation = channels.rotation_property(self._mode)
        self._shift, self._stretch = self._delta("location"), self._delta("scale")
        self._turn = np.tile(rotations.IDENTITY, (len(times), 1))
        if self._mode != "AXIS_ANGLE":
            self._turn = channels.to_quaternions(self._delta(rotation), self._mode)
        #: The object within its parent.
        self.own = rotations.compose(
            self.keyed["location"] + self._shift,
            rotations.multiply(
                self._turn, channels.to_quaternions(self.keyed[rotation], self._mode)
            ),
            self.keyed["scale"] * self._stretch,
        )

    def _delta(self, name: str) -> Array:
        clip, path = Clip.played_by(self._owner.animation_data), f"delta_{name}"
        values = np.tile(np.array(getattr(self._owner, path), float), (len(self._times), 1))
        for index in range(values.shape[1]) if clip else ():
            if clip and (curve := clip.find(path, index)) and is_playing(curve):
                values[:, index] = evaluate(curve, self._times)
        return values

    @property
    def values(self) -> dict[str, Array]:
        """The location, rotation and scale that would give its matrices without any delta."""
        place, turn, scale = self._parts(self.own)
        rotation = channels.rotation_property(self._mode)
        turn = channels.follow(turn, self._mode, self.keyed[rotation])
        return {"location": place, rotation: turn, "scale": scale}

    @property
    def outside(self) -> Array:
        """What its parent and its constraints do."""
        return np.asarray(self.world @ fk.inverted(self.own))

    def _parts(self, own: Array) -> tuple[Array, Array, Array]:
        return rotations.decompose(own, np.where(self.keyed["scale"] * self._stretch < 0, -1, 1))

    def changes(self, own: Array) -> list[Change]:
        """What must be keyed to give it these matrices within its parent."""
        place, turn, _ = self._parts(own)
        turn = rotations.multiply(rotations.inverse(self._turn), turn)
        basis = rotations.compose(place - self._shift, turn, self.keyed["scale"])
        return convert.object_changes(self._mode, basis, self.keyed, self._times)


def require_own_travel(rig: Any, times: Array) -> None:
    now = Placement(rig, times)
    limit = 1e-4 * max(np.abs(now.world).max(), 1)
    if not np.allclose(now.outside, now.outside[0], rtol=0, atol=limit):
        raise IKLockError(
            f"A parent or a constraint moves '{rig.name}', so its travel is not in its action. "
            "Bake that first, with Object > Animation > Bake Action, Visual Keying, Clear Parents "
            "and Clear Constraints"
        )
