"""One of Blender's own transforms on a locked bone, handed on to the lock's point."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import PoseBone
from mathutils import Quaternion, Vector

from ...blender import scenes
from ...blender.bones import pose_bones
from ...blender.journal import Journal, transaction
from ...blender.typed import named, object_of, present
from ...errors import IKLockError
from ...locks import store
from ...motion.rotations import length
from ...workflows.locks.path_keys import set_again
from ...workflows.locks.point import Point
from ..locks.snapshot import Row
from . import bone_state
from .bone_state import Axes, Keys, Values

#: Too small to see, and large enough for a channel to keep.
NUDGE = 2e-7
#: A bone whose axes change by less than this has not turned.
UNSEEN = 2e-3


@dataclass
class Before:
    """A bone that locks may move, as it was after the last change."""

    channels: dict[str, Values]
    keys: Keys
    had_action: bool


@dataclass(frozen=True)
class Leftovers:
    """What was taken off a bone after Blender had stored it in the transform's undo step."""

    rig: str
    bone: str
    written: Before
    before: Before
    #: The empty, its channels as last shown and as they ended, and the frame of its keys.
    late_move: tuple[str, dict[str, Values], dict[str, Values], float | None] | None

    def _bone(self) -> PoseBone | None:
        rig = bpy.data.objects.get((self.rig, None))
        return named(pose_bones(rig), self.bone) if rig and rig.pose else None

    def _has_keys(self, known: dict[PoseBone, Keys]) -> bool:
        """`known` has the keys of the bones that have been read already."""
        if not (self.written.keys and (bone := self._bone())):
            return False
        now = known[bone] = known.get(bone) or bone_state.keys_of(bone)
        return all(
            x in now and bone_state.are_same(now[x], y) for x, y in self.written.keys.items()
        )

    def _posed_channels(self) -> list[str]:
        bone = self._bone()
        return [x for x, y in self.written.channels.items() if bone and getattr(bone, x)[:] == y]

    def is_there(self, known: dict[PoseBone, Keys]) -> bool:
        return self._has_keys(known) or bool(self._posed_channels())

    def clear_away(self, known: dict[PoseBone, Keys]) -> None:
        if self._has_keys(known):
            keys = {name: self.before.keys[name] for name in self.written.keys}
            bone_state.put_keys_back(present(self._bone()), keys, had_action=self.before.had_action)
            known.clear()
        for name in self._posed_channels():
            setattr(self._bone(), name, self.before.channels[name])
        if self.late_move and (empty := bpy.data.objects.get((self.late_move[0], None))):
            _, shown, ended, frame = self.late_move
            if all(getattr(empty, name)[:] == values for name, values in shown.items()):
                for name, values in ended.items():
                    setattr(empty, name, values)
                    if frame is not None and values != shown[name]:
                        set_again(empty, name, frame, values)


class Grab:
    """`rows` are the locks that hold its position and its rotation, or that turn its limb."""

    def __init__(
        self, bone: PoseBone, before: Before, rows: list[Row | None], *, moves_point: bool
    ) -> None:
        self.bone, self.before, self.moves_point = bone, before, moves_point
        self.row = next(row for row in rows if row)
        own = zip(before.channels, rows, strict=False)
        #: By channel, the lock that hides it.
        self.held = {name: row for name, row in own if row and row.bone == bone.name}
        self.axes, self.shown = Axes.of(bone, before.channels), bone.matrix.copy()
        self.latest, self.left_at = dict(before.channels), dict(before.channels)
        self.written: dict[str, Values] = {}
        self.points: dict[str, Point] = {}
        self.placed: dict[str, Values] = {}
        self.journal, self.refusal = Journal(), ""

    @property
    def change(self) -> tuple[Vector, Quaternion]:
        location, rotation, _ = ((self.before.channels[x], now) for x, now in self.latest.items())
        return self.axes.move(*location), self.axes.turn(*rotation)

    @property
    def has_moved_point(self) -> bool:
        return bool(self.points) and any(
            self.latest[x] != self.before.channels[x] for x in self.held
        )

    def read(self) -> None:
        self.written = {}
        for name, values in bone_state.channels_of(self.bone).items():
            if values != self.left_at[name] or name not in self.held:
                self.latest[name] = self.written[name] = values

    def steer(self) -> None:
        """Take what the transform has just written off the bone, and give it to the point."""
        self.read()
        taken = [name for name in self.held if name in self.written]
        for name in taken:
            # Not quite the old values, or a cancel, which writes just those, would go unnoticed.
            nudged = [x + NUDGE * max(1.0, abs(x)) for x in self.before.channels[name]]
            setattr(self.bone, name, nudged)
            self.left_at[name] = getattr(self.bone, name)[:]
        if taken and self.moves_point and not self.refusal:
            try:
                self._place()
            except IKLockError as error:
                self.refuse(error)

    def _place(self) -> None:
        (move, turn), (location, rotation, _) = self.change, self.latest
        for key in dict.fromkeys(row.key for row in self.held.values()):
            if key not in self.points:
                lock = next(x for x in store.locks_of(object_of(self.bone)) if x.key == key)
                with transaction() as journal:
                    self.points[key] = Point(lock, journal, sets_keys=scenes.is_auto_keying())
                    self.journal.adopt(journal)
            own = [name for name, row in self.held.items() if row.key == key]
            self.points[key].place(
                move if location in own else Vector(), turn if rotation in own else Quaternion()
            )

    def remember_place(self) -> None:
        """As the transform's undo step will have it, unless the mouse moves once more."""
        self.placed = self._point_channels()

    def _point_channels(self) -> dict[str, Values]:
        point = next(iter(self.points.values()), None)
        return {name: getattr(point.empty, name)[:] for name in point.before} if point else {}

    def refuse(self, error: IKLockError) -> None:
        self.refusal = f"'{self.bone.name}' is locked, and its point cannot move. {error}"
        self.let_go()

    def let_go(self) -> None:
        with transaction():
            self.journal.roll_back()
        self.points.clear()

    def finish(self) -> Leftovers:
        """Call once the result is on show. What cannot be seen of the transform is taken back."""
        try:
            for point in self.points.values():
                point.require_arrived()
        except IKLockError as error:
            self.refuse(error)
        if not self.has_moved_point:
            self.let_go()
        before, hidden = self.before, self._hidden_channels()
        now = bone_state.keys_of(self.bone)
        keyed = {x: now[x] for x in hidden if not bone_state.are_same(now[x], before.keys[x])}
        if keyed:
            keys = {name: before.keys[name] for name in keyed}
            bone_state.put_keys_back(self.bone, keys, had_action=before.had_action)
        for name in hidden:
            if getattr(self.bone, name)[:] != before.channels[name]:
                setattr(self.bone, name, before.channels[name])
        written = {x: y for x, y in self.written.items() if x in hidden and y != before.channels[x]}
        ended, late_move = self._point_channels(), None
        if self.placed and ended and self.placed != ended:
            point = next(iter(self.points.values()))
            frame = point.keys.frame if point.keys else None
            late_move = point.empty.name, self.placed, ended, frame
        rig = object_of(self.bone).name
        return Leftovers(rig, self.bone.name, Before(written, keyed, True), before, late_move)

    def _hidden_channels(self) -> list[str]:
        if self.held:
            same = (name for name, now in self.latest.items() if now == self.before.channels[name])
            return list({*self.held, *same})
        was, now = (np.array(each)[:3, :3].T for each in (self.shown, self.bone.matrix))
        has_turned = (length(was - now) > UNSEEN * length(was)).any()
        has_moved = self.latest["location"] != self.before.channels["location"]
        return [] if has_turned or has_moved else list(self.latest)
