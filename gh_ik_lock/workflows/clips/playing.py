"""Get one clip playing by itself, and ready to be keyed anew."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import Object

from ...blender import layers, nla, scenes
from ...blender.curves import Clip, animation_data
from ...blender.journal import Journal
from ...cleanup.planting import FEWEST_FRAMES
from ...errors import IKLockError
from ...locks import store
from ...locks.model import Lock
from ...motion.rotations import Array
from .. import upkeep
from .unkeyed import rest_placement


def assigned_clip(rig: Object) -> Clip:
    scenes.require_posable(rig)
    clip = Clip.played_by(rig.animation_data)
    if clip is None or not clip.curves:
        raise IKLockError(f"'{rig.name}' has no action with keys. Assign it one first")
    return clip


@contextmanager
def alone(rig: Object, clip: Clip) -> Iterator[None]:
    """As if the user had assigned it and muted the NLA, so that its locks come on too."""
    nla.require_not_tweaking(rig)
    was_assigned, switched = clip == Clip.played_by(rig.animation_data), Journal()
    upkeep.settle()
    animation_data(rig, added := Journal())
    try:
        layers.play_alone(rig, clip, switched)
        rest_placement(rig, clip)
        upkeep.settle()
        yield
    finally:
        # The rig has been given a copy if another object plays the action too.
        last = Clip.played_by(rig.animation_data)
        switched.roll_back()
        # Locks that were made meanwhile have their strips there.
        if not (rig.animation_data and rig.animation_data.nla_tracks):
            added.roll_back()
        if was_assigned and last:
            last.assign_to(rig.animation_data)
        upkeep.settle()
        scenes.refresh()


def clip_times(clip: Clip, frames: tuple[int, int]) -> Array:
    """Each of the frames, but with the clip's own ends where those lie between two."""
    first, last = frames
    if last - first + 1 < FEWEST_FRAMES:
        raise IKLockError(
            f"'{clip.action.name}' is on the frames {first} to {last}. "
            f"Use a clip of {FEWEST_FRAMES} frames or more"
        )
    times = np.arange(first, last + 1, dtype=float)
    for row, end in zip((0, -1), clip.extent, strict=True):
        times[row] = end if 0.01 < (times[row] - end) * (1 if row else -1) < 1 else times[row]
    return times


def its_locks(rig: Object) -> list[Lock]:
    """Those of the clip that plays, muted ones too."""
    return [lock for lock in store.locks_of(rig) if lock.clip and not lock.is_leaving]


def refuse_scene_time(rig: Object) -> None:
    """Such a lock also holds in the rig's other clips, so it cannot follow a change of one."""
    if any(lock.spans and lock.clip is None for lock in store.locks_of(rig)):
        raise IKLockError(
            f"'{rig.name}' has locks in scene time, which would stay behind. "
            "Bake them, or hand them to this action"
        )


def is_whole(clip: Clip, times: Array) -> bool:
    """Whether these frames have all its keys. A manual frame range may leave some out."""
    if clip.cycle and np.ptp(clip.cycle) < np.ptp(times) + 1:
        return True
    spans = np.array([curve.range() for curve in clip.curves if not curve.is_empty])
    return bool(spans.min() > times[0] - 0.5 and spans.max() < times[-1] + 0.5)
