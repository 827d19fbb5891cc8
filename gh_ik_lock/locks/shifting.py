"""Move a lock in time, with all that is keyed or stored on its frames."""

from ..blender import warping
from ..blender.curves import Clip
from ..blender.journal import Journal
from ..blender.typed import present
from ..motion.warp import Warp
from . import as_made, edit
from .live import paths
from .model import Lock
from .saving import own_clips
from .sharing import own_clip


def shift(lock: Lock, warp: Warp, journal: Journal, users: edit.Users | None = None) -> None:
    """Its strips, its empty's keys, and a contact's path."""
    for clip in [] if lock.shares_its_action else own_clips(lock, journal):
        warping.warp_clip(clip, warp, journal)
    is_keyed = lock.empty and Clip.played_by(lock.empty.animation_data)
    empty = edit.own_empty(lock, journal, users) if is_keyed or lock.is_contact else None
    if empty and lock.is_contact:
        frames, path = paths.read(empty)
        paths.write(empty, warp.of(frames), path, journal)
    if empty and is_keyed:
        clip = present(own_clip(empty, Clip.played_by(empty.animation_data), journal, []))
        with as_made.no_edit(empty, journal):
            warping.warp_clip(clip, warp, journal)
    wanted = {}
    for strip in (placed.strip for placed in lock.strips):
        own_time = warping.outline_of(strip, warp)
        start, end = own_time["frame_start_raw"], own_time["frame_end_raw"]
        played = {"action_frame_start": start, "action_frame_end": end, "scale": 1, "repeat": 1}
        wanted[strip] = own_time | played
        for curve in strip.fcurves:
            warping.warp_curve(curve, warp, journal)
    warping.lay_strips(wanted, journal)
