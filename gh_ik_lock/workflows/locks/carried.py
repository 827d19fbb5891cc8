"""Bake a prop's locks into its own keys."""

from math import ceil

import numpy as np
from bpy.types import Object

from ...bake import offsets
from ...bake.objects import key_object, require_same
from ...blender import layers, scenes
from ...blender.curves import Clip
from ...blender.dependencies import Dependencies, Node
from ...blender.journal import Journal
from ...blender.sampling import sample_object
from ...locks import edit
from ...locks.live.put_down import offset_spans, stays
from ...locks.model import Lock
from ...locks.remove import switch_off
from ...locks.sharing import own_clip
from ...locks.store import Store
from ...motion import ranges
from ...motion.rotations import Array
from .frames import frames_of, with_moments
from .keying import Keying
from .obstacles import require_bakeable


def bake_carried(prop: Object, locks: list[Lock], keying: Keying, journal: Journal) -> list[str]:
    """Those that stay live all come later."""
    live, playing = Store(prop), [lock for lock in locks if lock.spans]
    require_bakeable(live, locks)
    notes: list[str] = []
    if not playing:
        return notes
    carries = [lock for lock in live.locks if lock.is_carry and lock.spans]
    ending = offset_spans(carries)
    holds_on = any(x.record.open_span or (stays(x) and x not in ending) for x in playing)
    few, let_go = keying.few_for(playing, notes), max(lock.end for lock in playing)
    with edit.disabled(each for each in carries if each not in locks):
        end = max([_at_rest_from(prop, playing), *(ending[x][1] for x in playing if x in ending)])
        frames = frames_of(playing, [(min(lock.start for lock in playing), end)])
        moments = frames if few is None else with_moments(frames, playing)
        seen = sample_object(prop, moments)
        look = seen[np.searchsorted(moments, frames)]
        held = np.isin(frames, frames_of(playing))
        switch_off(prop, locks, journal)
        own_clip(prop, Clip.played_by(prop.animation_data), journal, notes)
        gaps = _gaps(held, to_the_end=not holds_on)
        if not offsets.can_be_shifted(prop):
            until = end if holds_on else offsets.key_deltas(prop, frames, look, gaps[-1], journal)
            held = frames <= ceil(until)
        else:
            if gaps:
                offsets.shift_keys(prop, frames, look, gaps, few, journal)
            held |= holds_on & (frames >= let_go)
        keyed = np.isin(np.floor(moments), frames[held]) & np.isin(np.ceil(moments), frames[held])
        keyed |= np.isin(moments, frames[held])
        notes += key_object(prop, moments[keyed], seen[keyed], journal, few=few, stays=holds_on)
        if few is None:
            require_same(prop, frames, look)
    if holds_on and end > ceil(let_go) and not any(lock.record.open_span for lock in playing):
        notes.append(
            f"'{prop.name}' now stays put from frame {let_go:g} to {end:g}, in place of its own "
            "motion"
        )
    return notes


def _gaps(held: Array, *, to_the_end: bool) -> list[slice]:
    """The rows from each put-down to the next pick-up, and from the last to the end."""
    runs = ranges.true_runs(held)
    stops = [*(run.start for run in runs[1:]), *[len(held)] * to_the_end]
    return [slice(run.stop - 1, stop) for run, stop in zip(runs, stops, strict=False)]


def _at_rest_from(prop: Object, locks: list[Lock]) -> float:
    """The frame after the locks from which nothing moves the prop, as far as the keys go."""
    let_go = ceil(max(lock.end for lock in locks))
    with edit.disabled(lock for lock in locks if not lock.record.open_span):
        end = max(let_go, _last_keyed_frame(prop))
        if any(lock.record.open_span for lock in locks) or not offsets.can_be_shifted(prop):
            return end
        frames = frames_of(locks[:1], [(let_go, end)])
        frames = frames[frames >= let_go]
        moves = np.abs(np.diff(sample_object(prop, frames), axis=0)).max(axis=(1, 2)) > 0
    return float(frames[np.r_[True, moves]][-1])


def _last_keyed_frame(prop: Object) -> int:
    """Of the scene, the prop and all that moves it."""
    movers = {node.block for node in Dependencies().upstream([Node(prop)])}
    stack = [layer for x in movers if isinstance(x, Object) for layer in layers.playing(x)]
    ends = (
        x.placed.strip.frame_end if x.placed else x.clip.action.curve_frame_range[1] for x in stack
    )
    return ceil(max([scenes.frame_range(scenes.scene_of(prop))[1], *ends]))
