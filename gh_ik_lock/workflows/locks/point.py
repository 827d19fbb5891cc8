"""Move and turn the point that a lock holds its bone to."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Quaternion, Vector

from ...blender import keyed, nla, scenes
from ...blender.curves import Clip
from ...blender.dependencies import drivers_of
from ...blender.journal import Journal, transaction
from ...blender.sampling import sample_object
from ...blender.typed import present
from ...errors import IKLockError
from ...locks import edit, store
from ...locks.live import build
from ...locks.model import Lock
from ...locks.remove import require_editable
from ...motion.channels import rotation_property
from .. import upkeep
from .path_keys import PathKeys, keyed_frame
from .pin import check_reach

#: How far an empty may end from where it was put: a share of its distance from the origin.
NOISE = 1e-4


class Point:
    """A lock's point as it was when it was picked up. An activation's point is its anchor."""

    def __init__(
        self, lock: Lock, journal: Journal, *, frame: float | None = None, sets_keys: bool = False
    ) -> None:
        """On this frame, or as it is on show. With `sets_keys`, a change is keyed on its path."""
        require_editable(lock.rig, [lock])
        if lock.empty is None:
            raise IKLockError(f"The empty of '{lock.name}' was deleted. Repair the lock first")
        shown = present(lock.anchor or lock.empty)
        self.pivot, self.world = lock.empty.matrix_world.copy(), shown.matrix_world.copy()
        basis = shown.matrix_basis
        if frame is not None:
            at = np.array([frame])
            self.pivot, self.world = (
                Matrix(sample_object(x, at)[0].tolist()) for x in (lock.empty, shown)
            )
            basis = Matrix(keyed.basis_matrices(shown, at)[0].tolist())
        own = present(lock.anchor or edit.own_empty(lock, journal))
        self.empty = own
        if self.empty != shown:
            build.update(store.Store(lock.rig), journal)
        if not scenes.is_editable(self.empty):
            raise IKLockError(f"'{self.empty.name}' is linked. Move it in the file it comes from")
        # Parents and a Child Of all multiply the empty's own matrix from the left.
        self.above = (self.world @ basis.inverted_safe()).to_3x3()
        self.turning = rotation_property(self.empty.rotation_mode)
        keyed_on = keyed_frame(lock) if sets_keys else None
        self.animated = _animated_paths(self.empty, with_action=keyed_on is None)
        channels = ("location", self.turning, "delta_location", f"delta_{self.turning}")
        self.before = {x: getattr(self.empty, x)[:] for x in channels if hasattr(self.empty, x)}
        self.wanted = self.world.translation.copy()
        for name, values in self.before.items():
            journal.on_failure(partial(self._set, name, values))
        self.keys = None if keyed_on is None else PathKeys(lock, self.empty, keyed_on, journal)

    def place(self, move: Vector, turn: Quaternion) -> None:
        """Turn it about itself and move it, both in the world and from where it was picked up."""
        arm = self.world.translation - self.pivot.translation
        shift = move + (turn @ arm - arm)
        self.wanted = self.world.translation + shift
        values = dict(self.before)
        if shift.length:
            name = self._free("location")
            values[name] = (Vector(values[name]) + self.above.inverted_safe() @ shift)[:]
        if turn.angle:
            name = self._free(self.turning)
            values[name] = self._turned(name, turn)
        for name, value in values.items():
            self._set(name, value)
            if self.keys and (value != self.before[name] or (name, 0) in self.keys.curves):
                for index, part in enumerate(zip(self.before[name], value, strict=True)):
                    self.keys.put(name, index, *part)

    def require_arrived(self) -> None:
        """Ask once the scene has been evaluated."""
        gap = (self.empty.matrix_world.translation - self.wanted).length
        if gap > NOISE * max(1.0, self.wanted.length):
            raise IKLockError(
                f"'{self.empty.name}' is held by a constraint of its own. Move that constraint's "
                "target, or disable it"
            )

    def _set(self, name: str, values: tuple[float, ...]) -> None:
        if getattr(self.empty, name)[:] != values:
            setattr(self.empty, name, values)

    def _free(self, channel: str) -> str:
        """On a keyed empty the delta takes the change, which shifts its whole path."""
        for name in (channel, f"delta_{channel}"):
            if name in self.before and name not in self.animated:
                return name
        raise IKLockError(
            f"'{self.empty.name}' is animated on every channel that could take this. Select it, "
            "and edit its keys or drivers"
        )

    def _turned(self, name: str, turn: Quaternion) -> tuple[float, ...]:
        mode, axes = self.empty.rotation_mode, self.above.normalized()
        local = (axes.inverted_safe() @ turn.to_matrix() @ axes).to_quaternion().normalized()
        if name == self.turning and f"delta_{name}" in self.before:
            # Blender applies the delta last.
            delta = as_quaternion(self.before[f"delta_{name}"], mode)
            local = delta.inverted() @ local @ delta
        turned = local @ as_quaternion(self.before[name], mode)
        if mode == "AXIS_ANGLE":
            return (turned.angle, *turned.axis[:])
        return (
            turned if mode == "QUATERNION" else turned.to_euler(mode, getattr(self.empty, name))
        )[:]


def as_quaternion(values: Sequence[float], mode: str) -> Quaternion:
    """Of a bone's or an object's rotation channel."""
    if mode == "QUATERNION":
        return Quaternion(values).normalized()
    if mode == "AXIS_ANGLE":
        return Quaternion(values[1:], values[0])
    turn = Matrix.Identity(3)
    for axis in mode:
        turn = Matrix.Rotation(values["XYZ".index(axis)], 3, axis) @ turn  # type: ignore[arg-type]
    return turn.to_quaternion()


def _animated_paths(empty: Object, *, with_action: bool) -> set[str]:
    own = Clip.played_by(empty.animation_data) if with_action else None
    clips = [own, *(x.clip for x in nla.placed_strips(empty))]
    curves = [*drivers_of(empty), *(curve for clip in clips if clip for curve in clip.curves)]
    return {curve.data_path for curve in curves}


def move_points(
    locks: Sequence[Lock], move: Vector, turn: Quaternion, *, sets_keys: bool = False
) -> list[str]:
    """Move and turn each lock's point, and return whatever now keeps the locks from holding."""
    by_rig = upkeep.current(locks)
    with scenes.unkeyed_posing_kept(dict.fromkeys(by_rig, ())), transaction() as journal:
        points = [Point(x, journal, sets_keys=sets_keys) for own in by_rig.values() for x in own]
        for point in points:
            point.place(move, turn)
        scenes.refresh()
        for point in points:
            point.require_arrived()
        moved = store.current(lock for own in by_rig.values() for lock in own if lock.spans)
        return [text for rig, own in moved.items() for text in check_reach(rig, own, journal)]
