"""A strip holds its first and last pose. A bake keeps the look there too, however far on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil, floor, inf

import numpy as np
from bpy.types import Object

from ...bake.written import writes_in
from ...blender import layers, nla
from ...blender.journal import Journal
from ...blender.layers import Layer
from ...locks import edit
from ...locks.model import Lock
from ...motion.keys import JUMP
from ...motion.ranges import MOMENT
from ...motion.rotations import Array
from .frames import with_sides


class HeldEnds:
    def __init__(self, rig: Object, locks: Sequence[Lock], layer: Layer | None) -> None:
        """`layer` is the strip whose action takes the keys, if one does."""
        own = [x.strip for lock in locks for x in lock.strips if not x.muted]
        if layer and layer.placed:
            ends = np.array(nla.timing(layer.placed.strip)[:2])
            is_changed = np.any([edit.strength(lock, ends) > 0 for lock in locks], axis=0)
            self.held = np.where(is_changed, layer.span, ends).tolist()
            #: The moments whose pose it holds.
            self.moments = ends[ends != self.held]
        else:
            ends = np.array([min(x.frame_start for x in own), max(x.frame_end for x in own)])
            echoes = (x.strip for lock in locks if lock.record.echo_of for x in lock.strips)
            kinds = {strip.extrapolation for strip in echoes}
            is_endless = "HOLD" in kinds, "HOLD_FORWARD" in kinds
            self.held, self.moments = np.where(is_endless, (-inf, inf), ends).tolist(), ends[:0]
        self.start, self.end = ends.tolist()
        strips = [each.placed.strip for each in layers.playing(rig) if each.placed]
        moving = [(x.frame_start, x.frame_end) for x in strips] + [(x.start, x.end) for x in locks]
        first = max(self.held[0], floor(np.min(moving)) - 1)
        last = min(self.held[1], ceil(np.max(moving)) + 1)
        #: The frames to key: as far as it holds, or until nothing moves any more.
        self.spans = [span for span in ((first, self.start), (self.end, last)) if span[0] < span[1]]

    def with_ends(self, frames: Array) -> Array:
        """A strip may end between two frames."""
        is_near = (np.abs(frames[:, None] - self.moments) < JUMP).any(axis=1) & (frames % 1 != 0)
        return with_sides(frames[~is_near], self.moments)

    @contextmanager
    def going_on(self, journal: Journal) -> Iterator[None]:
        """The strips that the block makes hold for as long as this one does."""
        begun = len(journal.log)
        yield
        writes = writes_in(journal.log[begun:])
        for track in (track for each in writes for track in each.new_tracks[-1:]):
            first, last = track.strips[0], track.strips[-1]
            if self.held[1] == inf and last.frame_end > self.end:
                last.extrapolation = "HOLD_FORWARD"
            if self.held[0] == -inf and first.frame_start < self.start:
                if first.extrapolation == "NOTHING":
                    # Hold works both ways, but not after a blend out.
                    end = first.frame_end + 2 * MOMENT
                    nla.set_range(first, first.frame_start, end)
                    first.blend_out = MOMENT
                first.extrapolation = "HOLD"
