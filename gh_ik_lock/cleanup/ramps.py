"""The strips that play a correction live: where each starts and ends, and how it blends."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..motion.ranges import true_runs
from ..motion.rotations import Array
from ..motion.steps import held_influence

#: The share of a swing that each of its two strips covers. Less would send their empties far out.
CROSSING = 0.62


@dataclass(frozen=True)
class Ramp:
    """A strip from `first` to `last`, both included, with straight blends."""

    first: int
    last: int
    blend_in: int
    blend_out: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.last + 1)

    def influence(self) -> Array:
        steps = np.arange(self.last - self.first + 1)
        rising = steps / self.blend_in if self.blend_in else np.ones(len(steps))
        falling = steps[::-1] / self.blend_out if self.blend_out else np.ones(len(steps))
        return np.asarray(np.minimum(np.minimum(rising, falling), 1.0))


def ramps_for(spans: list[slice], changed: Array, parts: list[slice], fade: int) -> list[Ramp]:
    """One strip per span, fully on for just that span. Together they cover every changed frame."""
    ramps = []
    for part in parts:
        own = [span for span in spans if part.start <= span.start < part.stop]
        if not own:
            continue
        firsts = [own[0].start - _overhang(changed[part.start : own[0].start][::-1], fade)]
        lasts = []
        for span, following in pairwise(own):
            after, before = _shares_of_gap(changed[span.stop : following.start], fade)
            lasts.append(span.stop - 1 + after)
            firsts.append(following.start - before)
        lasts.append(own[-1].stop - 1 + _overhang(changed[own[-1].stop : part.stop], fade))
        for span, first, last in zip(own, firsts, lasts, strict=True):
            # A change that lasts up to a cut or to the end of the clip cannot blend there.
            blend_in = span.start - first if first >= part.start else 0
            blend_out = last - span.stop + 1 if last < part.stop else 0
            ramps.append(
                Ramp(max(first, part.start), min(last, part.stop - 1), blend_in, blend_out)
            )
    return ramps


def _overhang(changed: Array, fade: int) -> int:
    """How many frames away from its span a strip ends, given the frames that lead away."""
    needed = int(np.flatnonzero(changed)[-1]) + 2 if changed.any() else 0
    return max(needed, min(fade, len(changed)))


def _shares_of_gap(changed: Array, fade: int) -> tuple[int, int]:
    """The blends of the strips on either side. Where the change never rests, they cross midway."""
    whole, rests = len(changed) + 1, true_runs(~changed)
    crossing = min(int(CROSSING * whole) + 1, whole)
    if not rests:
        return crossing, crossing
    rest = max(rests, key=lambda run: run.stop - run.start)
    least = min(fade, crossing)
    return max(rest.start + 1, least), max(whole - rest.stop, least)


def total_influence(ramps: list[Ramp], count: int, is_new: Array | None = None) -> Array:
    """How far stacked locks with one goal pull toward it.

    On stepped motion, `is_new` has the frames of each new pose, with one to spare at each end.
    """
    left = np.ones(count)
    for ramp in ramps:
        influence = ramp.influence()
        around = None if is_new is None else is_new[ramp.first : ramp.last + 3]
        if around is not None and around.any() and not around.all():
            influence = held_influence(np.pad(influence, 1), around)[1:-1]
        left[ramp.rows] *= 1 - influence
    return 1 - left
