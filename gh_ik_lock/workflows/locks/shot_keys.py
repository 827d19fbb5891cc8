"""Retime what an object or its shape keys play: an action's keys, and its NLA strips."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np
from bpy.types import FCurve, Key, NlaStrip, Object

from ...bake import length, repeats
from ...bake.destination import require_local
from ...blender import layers, nla, warping
from ...blender.curves import Clip, clips_in, key_points, moves, period_of
from ...blender.journal import Journal
from ...blender.layers import Layer
from ...blender.typed import present
from ...errors import IKLockError
from ...locks.sharing import own_clip
from ...motion.arrays import Frames
from ...motion.warp import NEAR, Warp

#: Modifiers that do the same whenever the keys are.
TIMELESS = ("CYCLES", "LIMITS")


@dataclass
class Retimed:
    """What became of one object's animation."""

    #: The clips whose keys were moved, with the change in their own time.
    clips: dict[Clip, Warp] = field(default_factory=dict)
    #: The strips that were moved whole: the clip, the frame on which its frame 0 was, the change.
    strips: list[tuple[Clip, float, Warp]] = field(default_factory=list)


def key_frames(owner: Object) -> Frames:
    """Those of its action's keys, and the ends of its strips."""
    found: list[float] = []
    for layer in layers.playing(owner):
        if layer.placed:
            found += nla.timing(layer.placed.strip)[:2]
        else:
            found += [x for curve in layer.clip.curves for x in key_points(curve)[:, 0].tolist()]
    return np.unique(found)


def retime_keys(
    owner: Object | Key, warp: Warp, journal: Journal, notes: list[str], moved: Container[Clip] = ()
) -> Retimed:
    """A strip is moved and scaled whole, unless only a part of it changes speed.

    The keys of the `moved` clips are on their new frames already.
    """
    for layer in layers.playing(owner):
        if _needs_new_keys(layer, warp):
            _require_plain(owner, layer)
            require_local(layer.clip)
            if isinstance(owner, Object):
                own_clip(owner, layer.clip, journal, notes)
    done, wanted = Retimed(), {}
    for layer in layers.playing(owner):
        if layer.placed:
            wanted[layer.placed.strip] = _retime_strip(layer, warp, done)
        elif _needs_new_keys(layer, warp):
            done.clips[layer.clip] = warp
    for track in {x.placed.track for x in layers.playing(owner) if x.placed}:
        if warp.leaves(track.strips[0].frame_start, track.strips[-1].frame_end):
            continue
        if nla.is_from_library(owner, track) or any(x.type == "META" for x in track.strips):
            raise IKLockError(
                f"The NLA track '{track.name}' is linked, or has a meta strip. Retime it in its "
                "own file, or take the meta strip apart"
            )
        # Muted strips and transitions keep their places among the others.
        own = {x: wanted.get(x) or _whole(x, warp) for x in track.strips}
        for curve in (curve for strip in own for curve in strip.fcurves):
            warping.warp_curve(curve, warp, journal)
        warping.lay_strips(own, journal)
    for clip, own_warp in done.clips.items():
        if clip not in moved:
            _retime_clip(clip, own_warp, journal, notes)
    return done


def _needs_new_keys(layer: Layer, warp: Warp) -> bool:
    if layer.placed:
        return bool(len(warp.bends(*nla.timing(layer.placed.strip)[:2])))
    return layer.clip.cycle is not None or not warp.leaves(*_reach(layer.clip))


def _reach(clip: Clip) -> tuple[float, float]:
    ends = [*clip.span, *clip.action.curve_frame_range[:]]
    return min(ends), max(ends)


def _require_plain(owner: Object | Key, layer: Layer) -> None:
    strip = layer.placed.strip if layer.placed else None
    is_replayed = sum(each.clip == layer.clip for each in layers.playing(owner)) > 1
    if is_replayed or (
        strip and (strip.repeat != 1 or strip.use_reverse or strip.use_animated_time)
    ):
        raise IKLockError(
            f"'{layer.clip.action.name}' plays more than once, backward or in keyed time, so a "
            "part of it cannot be retimed alone. Take whole strips into the range, or bake them "
            "into one action"
        )


def _whole(strip: NlaStrip, warp: Warp) -> dict[str, float]:
    settings = warping.outline_of(strip, warp)
    longer = settings["frame_end_raw"] - settings["frame_start_raw"]
    return settings | {"scale": strip.scale * longer / (strip.frame_end - strip.frame_start)}


def _retime_strip(layer: Layer, warp: Warp, done: Retimed) -> dict[str, float]:
    strip = present(layer.placed).strip
    offset = strip.frame_start - strip.scale * strip.action_frame_start
    if _needs_new_keys(layer, warp):
        own = done.clips[layer.clip] = warp.within(strip.scale, offset)
        played = {x: own(getattr(strip, x)) for x in ("action_frame_start", "action_frame_end")}
        return warping.outline_of(strip, warp) | played
    settings = _whole(strip, warp)
    scale = settings["scale"] / strip.scale
    even = Warp.even(scale, settings["frame_start_raw"] - scale * strip.frame_start)
    done.strips.append((layer.clip, offset, even))
    return settings


def _retime_clip(clip: Clip, warp: Warp, journal: Journal, notes: list[str]) -> None:
    action = clip.action
    for curve in clip.curves:
        _require_keys(clip, curve, warp)
    if any(x.type not in TIMELESS for curve in clip.curves for x in curve.modifiers):
        notes.append(f"The F-curve modifiers in '{action.name}' keep their own timing")
    warping.warp_clip(clip, warp, journal)
    # The range and the markers are those of all its slots.
    if clip == clips_in(action)[0]:
        length.retime(action, warp, journal)
        for marker in action.pose_markers:
            journal.set(marker, "frame", round(warp(marker.frame)))


def _require_keys(clip: Clip, curve: FCurve, warp: Warp) -> None:
    if curve.sampled_points:
        raise IKLockError(
            f"'{clip.action.name}' has samples in place of keys. In the Graph Editor, use Samples "
            "to Keys"
        )
    (start, end), first, last = curve.range()[:], warp.old[0], warp.old[-1]
    is_around = first <= start + NEAR and end - NEAR <= last
    is_inside = start - NEAR <= first and last <= end + NEAR
    if period_of(curve) and moves(curve) and not (is_around or is_inside or repeats.lap_of(curve)):
        raise IKLockError(
            f"'{clip.action.name}' repeats its frames {start:g}–{end:g} by a Cycles modifier, so "
            "every lap has the same timing. Choose a range around those frames, or within them"
        )
