"""A strip holds its first and last pose. Where a bake changes those, other keys keep the look."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil, floor, inf

import numpy as np
from bpy.types import Object

from ...bake.written import Written
from ...blender import layers, nla
from ...blender.journal import Journal
from ...blender.layers import Layer
from ...locks import edit
from ...locks.model import Lock

#: In frames.
MOMENT = 0.002


class HeldEnds:
    def __init__(self, rig: Object, locks: Sequence[Lock], layer: Layer) -> None:
        assert layer.placed is not None
        self.start, self.end = layer.placed.strip.frame_start, layer.placed.strip.frame_end
        ends = np.array([self.start, self.end])
        is_changed = np.any([edit.strength(lock, ends) > 0 for lock in locks], axis=0)
        self.held = np.where(is_changed, layer.span, ends).tolist()
        strips = [each.placed.strip for each in layers.playing(rig) if each.placed]
        moving = [(x.frame_start, x.frame_end) for x in strips] + [(x.start, x.end) for x in locks]
        first = max(self.held[0], floor(np.min(moving)) - 1)
        last = min(self.held[1], ceil(np.max(moving)) + 1)
        #: The frames to key: as far as it holds, or until nothing moves any more.
        self.spans = [span for span in ((first, self.start), (self.end, last)) if span[0] < span[1]]

    @contextmanager
    def going_on(self, journal: Journal) -> Iterator[None]:
        """The strips that the block makes hold for as long as this one does."""
        begun = len(journal.log)
        yield
        writes = (each for each in journal.log[begun:] if isinstance(each, Written))
        for track in (track for each in writes for track in each.new_tracks[-1:]):
            first, last = track.strips[0], track.strips[-1]
            if self.held[1] == inf and last.frame_end > self.end:
                last.extrapolation = "HOLD_FORWARD"
            if self.held[0] == -inf and first.frame_start < self.start:
                # Hold works both ways, but not after a blend out.
                nla.set_range(first, first.frame_start, self.start)
                first.extrapolation, first.blend_out = "HOLD", MOMENT
