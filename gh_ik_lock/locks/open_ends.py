"""A hold that was never released, or a prop that was never put down, lasts to the scene's end."""

from ..blender import scenes
from ..blender.journal import Journal
from . import edit, saving
from .model import Lock
from .record import Placement
from .store import Store

SAME_FRAME = 0.01


def follow(store: Store, journal: Journal) -> bool:
    """Lengthen the open locks, and close those whose end the user has moved. True if any were."""
    own = (x for x in store.locks if x.record.open_span and x.strips and not x.is_from_library)
    changed = False
    for lock in own:
        assert lock.record.open_span is not None
        start, end = lock.record.open_span
        was_dragged = abs(lock.start - start) < SAME_FRAME < abs(lock.end - end)
        if was_dragged or lock.record.placement != Placement():
            span = None
        else:
            lacking = scenes.frame_range(scenes.scene_of(lock.rig))[1] - lock.held[1]
            if lacking > SAME_FRAME:
                edit.set_timing(lock, journal, end=lock.end + lacking)
            span = lock.start, lock.end
        if span != lock.record.open_span:
            saving.save(lock, journal, open_span=span)
            changed = True
    return changed


def end_on(lock: Lock, last: float, journal: Journal) -> None:
    """Make this the last frame on which the lock is fully on, whatever becomes of the scene."""
    edit.set_timing(lock, journal, end=last + lock.strips[-1].strip.blend_out)
    if lock.record.open_span:
        saving.save(lock, journal, open_span=None)
