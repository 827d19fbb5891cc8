"""Where else a clip's lock must hold: on each repeat, in each strip, and in reverse."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, inf

import numpy as np

from .. import names
from ..blender import nla
from ..blender.dependencies import bones_behind
from ..blender.layers import Layer
from ..blender.nla import Extrapolation
from ..motion import ranges
from ..motion.rotations import Array
from . import standing
from .clips import SEAM, takes_over
from .model import Lock


@dataclass(frozen=True)
class Lap:
    #: Frames of the scene, and on each the frame on which the lock itself does the same.
    frames: Array
    own: Array
    strength: Array
    #: A pair of such frames on which the clip plays in both.
    inside: tuple[float, float]
    #: For the pose that a strip holds without end: its extrapolation.
    beyond: Extrapolation = "NOTHING"


def may_have_laps(lock: Lock, stack: list[Layer]) -> bool:
    players = [layer.placed for layer in stack if layer.clip == lock.clip]
    strips = [placed.strip for placed in players if placed]
    is_more = len(strips) > 1 or any(x.repeat > 1 or x.use_reverse for x in strips)
    is_more |= lock.origin == names.AUTO_ORIGIN and any(
        x.extrapolation != "NOTHING" for x in strips
    )
    return is_more and all(players) and not lock.is_from_library


def laps_of(lock: Lock, stack: list[Layer]) -> list[Lap]:
    found: list[Lap] = []
    for level, layer in enumerate(stack):
        if layer.clip == lock.clip and layer.replaces:
            above = [x for x in stack[level + 1 :] if x.replaces and takes_over(x, layer, lock)]
            hidden = [other.span for other in above]
            laps = list(_laps_in(lock, layer, hidden))
            found += laps
            is_mended = lock.origin == names.AUTO_ORIGIN
            held = list(_held_ends(lock, layer, laps, hidden)) if is_mended else []
            found += held if held and _stands_still(lock, layer, stack[level + 1 :]) else []
    return sorted(found, key=lambda lap: lap.frames[0])


def _laps_in(lock: Lock, layer: Layer, hidden: list[tuple[float, float]]) -> Iterator[Lap]:
    assert layer.placed is not None
    strip, placed = layer.placed.strip, lock.record.placement
    period = strip.scale * (strip.action_frame_end - strip.action_frame_start)
    scale = strip.scale / placed.scale * (-1 if strip.use_reverse else 1)
    origin = strip.action_frame_end if strip.use_reverse else strip.action_frame_start
    count = 0 if strip.use_animated_time else ceil(strip.repeat - 1e-4)
    own_span = lock.start, _uncut_end(lock)
    for number in range(count):
        begins = strip.frame_start + number * period
        offset = begins - scale * (placed.offset + placed.scale * origin)
        if not lock.is_parked and abs(offset) < SEAM and scale > 0:
            continue
        ends = min(begins + period, strip.frame_end)
        is_whole = (
            strip.action_frame_end >= layer.clip.span[1] - 0.5 and ends >= begins + period - SEAM
        )
        last = layer.span[1] if number == count - 1 and is_whole else ends
        # On the seam itself, what comes next is on show.
        last -= SEAM * (number < count - 1 or last > ends or _is_followed(layer))
        start, end = sorted(offset + scale * x for x in own_span)
        start, end = max(start, begins), min(end, last)
        end = min([end, *(first - SEAM for first, until in hidden if until > start)])
        if end - start > 10 * SEAM:
            frames = _moments(start, end, offset + scale * ranges.whole_frames([own_span]))
            own, inside = (frames - offset) / scale, min((start + end) / 2, ends - SEAM)
            yield Lap(frames, own, _strength(lock, own), (inside, (inside - offset) / scale))


def _stands_still(lock: Lock, layer: Layer, above: list[Layer]) -> bool:
    """Whether nothing is added to the poses that the strip holds."""
    adding = [each for each in above if not each.replaces]
    bones = bones_behind(lock.rig, lock.moved_bones) if adding else ()
    return not any(x.channels(bones) for x in adding) and standing.is_moved_only_by(lock.rig, layer)


def _held_ends(
    lock: Lock, layer: Layer, laps: list[Lap], hidden: list[tuple[float, float]]
) -> Iterator[Lap]:
    """Auto Lock mends a clip up to its ends, so the poses that its strip holds are mended too."""
    assert layer.placed is not None
    spans = [(lap.frames[[0, -1]], lap.own[[0, -1]]) for lap in laps]
    spans += [] if lock.is_parked else [(np.array([lock.start, lock.end]),) * 2]
    for side, end in enumerate(nla.timing(layer.placed.strip)[:2]):
        for frames, own in (x for x in spans if x[0][0] - SEAM <= end <= x[0][1] + SEAM):
            at, way, own = frames[side], 2 * side - 1, own[[side, side]]
            stops = [span[1 - side] for span in hidden if way * (span[side] - at) > 0]
            length = min(way * (stop - at) for stop in (layer.span[side], *stops)) - SEAM
            if length > 10 * SEAM and (strength := _strength(lock, own)).any():
                frames = np.sort(
                    at + way * np.array([ranges.MOMENT, 1 if length == inf else length])
                )
                held: Extrapolation = "HOLD_FORWARD" if side else "HOLD"
                beyond = held if length == inf else "NOTHING"
                yield Lap(frames, own, strength, (at, own[0]), beyond)


def _moments(start: float, end: float, keyed_on: Array) -> Array:
    """The scene's frames, and those of the lock's keys, which may fall between them."""
    frames = ranges.whole_frames([(start, end)])
    frames = np.r_[frames, keyed_on[np.abs(keyed_on - keyed_on.round()) > 2 * SEAM]]
    return np.asarray(np.unique(np.r_[start, frames[(start < frames) & (frames < end)], end]))


def _is_followed(layer: Layer) -> bool:
    assert layer.placed is not None
    end = layer.placed.strip.frame_end
    return any(abs(each.frame_start - end) < SEAM for each in layer.placed.track.strips)


def _uncut_end(lock: Lock) -> float:
    return lock.record.uncut[0] if lock.record.uncut else lock.end


def _strength(lock: Lock, frames: Array) -> Array:
    """As if it were neither parked nor cut short."""
    left, frames = np.ones(len(frames)), frames.round(4).clip(lock.start, _uncut_end(lock))
    muted = lock.record.parked or [placed.muted for placed in lock.strips]
    for placed, is_muted in zip(lock.strips, muted, strict=False):
        share = nla.influence(placed.strip, frames)
        if lock.record.uncut and placed == lock.strips[-1]:
            (start, _, blend_in, _), (end, blend_out) = nla.timing(placed.strip), lock.record.uncut
            share = nla.ramp(frames, start, end, blend_in, blend_out, is_eased=lock.record.is_eased)
        left *= 1 - share * (not is_muted)
    return 1 - left
