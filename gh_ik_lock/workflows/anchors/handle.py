"""An anchor as scripts see it."""

from collections.abc import Sequence
from numbers import Real
from typing import Any
from uuid import uuid4

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ... import names
from ...blender import scenes
from ...blender.journal import transaction
from ...blender.sampling import sample_pose
from ...errors import IKLockError
from ...locks import store
from ...locks.arguments import require_number, require_pullable, whole_number
from ...locks.model import Lock
from .. import upkeep
from ..locks.pin import check_reach
from . import activations, wiring
from .events import Event
from .orientation import socket_for
from .storage import TYPE_TAG, add_settings, anchor_empties, is_anchor

LONGEST_BLEND = 3600  # seconds


class Anchor:
    """It finds its empty again after a rename, an undo or a reload."""

    def __init__(self, empty: Object) -> None:
        if not isinstance(empty, Object) or not is_anchor(empty):
            raise IKLockError(f"{empty!r} is not an anchor. Make one with api.create_anchor")
        twins = (each for each in anchor_empties() if each.session_uid < empty.session_uid)
        if any(each[names.ID_TAG] == empty[names.ID_TAG] for each in twins):
            empty[names.ID_TAG] = uuid4().hex  # the user duplicated it
        self.key, self._name = str(empty[names.ID_TAG]), empty.name
        self.activated, self.deactivated = Event(self, "activated"), Event(self, "deactivated")
        #: What kept the last activation from holding when it was made.
        self.warnings: list[str] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Anchor) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Anchor({self._name!r})"

    def _find(self) -> Object | None:
        empty = bpy.data.objects.get(self._name)
        if empty is None or empty.get(names.ID_TAG) != self.key:
            empty = next((e for e in anchor_empties() if e[names.ID_TAG] == self.key), None)
        self._name = empty.name if empty else self._name
        return empty

    @property
    def exists(self) -> bool:
        return self._find() is not None

    @property
    def empty(self) -> Object:
        if empty := self._find():
            return empty
        raise IKLockError(f"The anchor '{self._name}' was deleted. Make one with api.create_anchor")

    @property
    def anchor_type(self) -> str:
        return str(self.empty[TYPE_TAG])

    @property
    def target(self) -> Object | None:
        """The rig that it is active on at the current frame."""
        upkeep.catch_up()
        frame = scenes.scene_of(self.empty).frame_current_final
        activation = activations.active_at(activations.of(self.empty), frame)
        return activation.lock.rig if activation else None

    @property
    def locks(self) -> list[Lock]:
        """Its live activations, earliest first."""
        upkeep.catch_up()
        return [each.lock for each in activations.of(self.empty)]

    @property
    def weight(self) -> float:
        return float(self.empty["weight"])

    @weight.setter
    def weight(self, value: float) -> None:
        require_number("weight", value, 0, 1)
        self._store(weight=float(value))

    @property
    def pull(self) -> float:
        """From 0 to 1: how far the body follows when the anchor is out of the limb's reach."""
        return float(self.empty.get("pull", 0.0))

    @pull.setter
    def pull(self, value: float) -> None:
        require_number("pull", value, 0, 1)
        for lock in self.locks:
            require_pullable(lock.bone, lock.end - lock.start, value)
        self._store(pull=float(value))

    @property
    def lean(self) -> bool:
        """Whether a pelvis anchor adds its rotation to the hips, and leaves them their motion."""
        return bool(self.empty.get("lean", False))

    @lean.setter
    def lean(self, value: bool) -> None:
        if value and self.anchor_type != "PELVIS":
            raise IKLockError(f"'{self.empty.name}' cannot lean the body. Use a PELVIS anchor")
        self._store(lean=bool(value))

    @property
    def blend_in_time(self) -> float:
        return float(self.empty["blend_in_time"])

    @blend_in_time.setter
    def blend_in_time(self, seconds: float) -> None:
        require_number("blend-in time", seconds, 0, LONGEST_BLEND)
        self._store(blend_in_time=float(seconds))

    @property
    def blend_out_time(self) -> float:
        return float(self.empty["blend_out_time"])

    @blend_out_time.setter
    def blend_out_time(self, seconds: float) -> None:
        require_number("blend-out time", seconds, 0, LONGEST_BLEND)
        self._store(blend_out_time=float(seconds))

    @property
    def aim_offset(self) -> Vector | float:
        """A vector in the anchor's axes that pulls the elbow or knee, or an angle that turns it."""
        offset, angle = Vector(self.empty["aim_offset"]), float(self.empty["aim_angle"])
        return angle if angle and not offset.length else offset.freeze()

    @aim_offset.setter
    def aim_offset(self, value: float | Sequence[float]) -> None:
        parts: Any = (0.0, 0.0, 0.0, value) if isinstance(value, Real) else value
        if not isinstance(value, Real):
            if not hasattr(parts, "__len__") or len(parts) != 3:
                raise IKLockError(f"The aim offset is {value!r}. Use (x, y, z), or an angle")
            parts = (*parts, 0.0)
        for part in parts:
            require_number("aim offset", part, -1_000_000, 1_000_000)
        self._store(aim_offset=[float(part) for part in parts[:3]], aim_angle=float(parts[3]))

    def _store(self, **values: object) -> None:
        empty = self.empty
        add_settings(empty)
        for name, value in values.items():
            empty[name] = value
        empty.update_tag()
        own = activations.of(empty)
        with transaction() as journal:
            activations.update(empty, journal)
            for rig in {each.lock.rig for each in own}:
                wiring.restack(rig, journal)

    def _frame(self, frame: int | None) -> int:
        return scenes.current_frame(self.empty) if frame is None else whole_number("frame", frame)

    def activate(self, rig: Object, frame: int | None = None) -> Lock:
        """Start taking over the rig's limb on this frame, by default the current one."""
        scenes.require_posable(rig)
        upkeep.settle()
        with scenes.unkeyed_posing_kept({rig: ()}), transaction() as journal:
            lost_travel = self._lost_travel(rig)
            made = activations.activate(self.empty, rig, self._frame(frame), journal)
            (lock,) = store.current(made)[rig]
            self.warnings = [*check_reach(rig, [lock], journal), *lost_travel]
        return store.current(lock)[rig][0]

    def _lost_travel(self, rig: Object) -> list[str]:
        if self.anchor_type != "PELVIS" or self.empty.parent != rig or self.lean:
            return []
        hips, scene = socket_for(rig, "PELVIS").bone, scenes.scene_of(rig)
        frames = np.linspace(scene.frame_start, scene.frame_end, 5)
        travel = np.ptp(sample_pose(rig, [hips], frames).pose[hips][:, :3, 3], axis=0).max()
        if travel < np.ptp(scenes.read_bones(rig, "head", 3), axis=0).max() / 2:
            return []
        return [
            f"'{hips}' travels within '{rig.name}', and the anchor will hold it still. "
            "Switch its Lean on, key its location, or move the travel to the armature object"
        ]

    def deactivate(self, frame: int | None = None) -> None:
        """Start letting go on this frame, by default the current one."""
        upkeep.settle()
        with transaction() as journal:
            activations.deactivate(self.empty, self._frame(frame), journal)
