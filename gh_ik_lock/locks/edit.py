"""Read and change a live lock's settings, which live in its strip and its action."""

from collections.abc import Mapping
from functools import partial

from ..blender import nla
from ..blender.curves import Clip, read_keys, write_keys
from ..blender.journal import Journal
from .create import fitted_blends
from .model import SOFTNESS_SETTING, Lock


def _keyed(lock: Lock, path: str, frame: float) -> float:
    curve = lock.strips[0].clip.find(path) if lock.strips else None
    return curve.evaluate(frame) if curve else 0.0


def weight_of(lock: Lock) -> float:
    return max((_keyed(lock, path, lock.start) for path in lock.weighted), default=0.0)


def softness_of(lock: Lock) -> float:
    return _keyed(lock, lock.limb.path(SOFTNESS_SETTING), lock.start) if lock.limb else 0.0


def strength(lock: Lock, frame: float) -> float:
    """How far the lock's strips are blended in on a frame."""
    playing = (placed.strip for placed in lock.strips if not placed.muted)
    return max((nla.ramp_at(frame, *nla.timing(strip)) for strip in playing), default=0.0)


def set_weight(lock: Lock, weight: float, journal: Journal) -> None:
    set_keyed(lock, dict.fromkeys(lock.weighted, weight), journal)


def set_softness(lock: Lock, softness: float, journal: Journal) -> None:
    if lock.limb:
        set_keyed(lock, {lock.limb.path(SOFTNESS_SETTING): softness}, journal)


def set_keyed(lock: Lock, values: Mapping[str, float], journal: Journal) -> None:
    for clip in own_clips(lock, journal):
        for path, value in values.items():
            if curve := clip.find(path):
                journal.on_failure(partial(write_keys, curve, read_keys(curve)))
            clip.hold(path, value, clip.span)


def own_clips(lock: Lock, journal: Journal) -> list[Clip]:
    """The lock's clips, copied first where a duplicated rig plays them too."""
    clips = []
    for clip in dict.fromkeys(placed.clip for placed in lock.strips):
        strips = [placed.strip for placed in lock.strips if placed.clip == clip]
        if clip.action.users - clip.action.use_fake_user > len(strips):
            clip = clip.copy()
            journal.created(clip.action)
            for strip in strips:
                clip.assign_to(strip, journal)
        clips.append(clip)
    return clips


def set_timing(
    lock: Lock,
    *,
    start: float | None = None,
    end: float | None = None,
    blend_in: float | None = None,
    blend_out: float | None = None,
) -> None:
    """Move the ends of the lock; where its strip was split, the outer ends."""
    first, last = lock.strips[0].strip, lock.strips[-1].strip
    blend_in = first.blend_in if blend_in is None else blend_in
    blend_out = last.blend_out if blend_out is None else blend_out
    if start is not None and end is not None and first == last:
        nla.set_range(first, start, max(end, start + 1))
    else:
        if start is not None:
            nla.set_range(first, min(start, first.frame_end - 1), first.frame_end)
        if end is not None:
            nla.set_range(last, last.frame_start, max(end, last.frame_start + 1))
    for strip in {first, last}:
        ramps = (
            blend_in if strip == first else strip.blend_in,
            blend_out if strip == last else strip.blend_out,
        )
        nla.set_blends(strip, *fitted_blends(*ramps, strip.frame_end - strip.frame_start))


def is_muted(lock: Lock) -> bool:
    return bool(lock.strips) and all(placed.muted for placed in lock.strips)


def set_muted(lock: Lock, muted: bool) -> None:
    for placed in lock.strips:
        placed.strip.mute = muted
        placed.track.mute = placed.track.mute and muted
