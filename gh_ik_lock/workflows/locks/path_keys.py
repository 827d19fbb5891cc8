"""Key a lock's empty on the current frame, as auto-key keys a bone."""

from collections.abc import Sequence

from bpy.types import FCurve, Object

from ... import names
from ...bake.destination import require_local
from ...blender import scenes
from ...blender.curves import Clip, animation_data, keep_keys
from ...blender.journal import Journal
from ...blender.paths import evaluate_again
from ...blender.typed import present
from ...locks.model import Lock
from ...locks.sharing import own_clip


def keyed_frame(lock: Lock) -> float | None:
    """The current frame, if the lock plays on it."""
    frame = scenes.scene_of(lock.rig).frame_current_final
    return frame if any(start <= frame <= end for start, end in lock.spans) else None


class PathKeys:
    """One frame's keys, which may be set again and again during a drag."""

    def __init__(self, lock: Lock, empty: Object, frame: float, journal: Journal) -> None:
        self.empty, self.frame, self.first = empty, frame, lock.held[0]
        self.is_stepped = lock.record.is_stepped
        self.curves: dict[tuple[str, int], FCurve] = {}
        # The drag goes on after the caller's transaction has ended.
        self.journal = Journal()
        journal.on_failure(self.journal.roll_back)

    def put(self, path: str, index: int, before: float, value: float) -> None:
        """A channel's first key comes with one that keeps the hold's first frame as it was."""
        if (path, index) not in self.curves:
            curve = self._clip().ensure(path, index, "Path", self.journal)
            if not len(keep_keys(curve, self.journal)):
                self._insert(curve, self.first, before)
            self.curves[path, index] = curve
        self._insert(self.curves[path, index], self.frame, value)

    def _insert(self, curve: FCurve, frame: float, value: float) -> None:
        count = len(curve.keyframe_points)
        key = present(curve.keyframe_points.insert(frame, value))
        if self.is_stepped and len(curve.keyframe_points) > count:
            key.interpolation = "CONSTANT"
        evaluate_again(present(curve.id_data))

    def _clip(self) -> Clip:
        data = animation_data(self.empty, self.journal)
        if clip := Clip.played_by(data):
            require_local(clip)
            return present(own_clip(self.empty, clip, self.journal, []))
        clip = Clip.new(names.fit(self.empty.name, "_Path"), self.empty.name)
        self.journal.created(clip.action)
        clip.assign_to(data, self.journal)
        return clip


def set_again(empty: Object, path: str, frame: float, values: Sequence[float]) -> None:
    """Give the keys that are on this frame these values."""
    clip = Clip.played_by(empty.animation_data)
    for index, value in enumerate(values):
        if clip and (curve := clip.find(path, index)):
            curve.keyframe_points.insert(frame, value, options={"REPLACE"})
