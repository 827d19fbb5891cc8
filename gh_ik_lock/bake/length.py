"""A clip's length, which loops and exports go by.

Keys beyond its ends, as of a blend, would make it longer, so it gets a manual frame range. That
range is tagged: it grows with the user's motion, while one that they set is never touched.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import bpy
from bpy.types import Action

from .. import names
from ..blender.curves import Clip, key_points
from ..blender.journal import Journal
from ..motion.warp import Warp
from .repeats import curves_in, lap_of
from .written import Written

Span: TypeAlias = tuple[float, float]
#: [start, end, digest of the keys beyond]
Stored: TypeAlias = list[float]


def kept_actions() -> list[Action]:
    return [each for each in bpy.data.actions if each.get(names.LENGTH_TAG) and not each.library]


def _stored(action: Action) -> Stored | None:
    """None unless its range is still the one that a bake set."""
    stored: Stored = json.loads(action.get(names.LENGTH_TAG, "[]"))
    return stored if action.use_frame_range and stored[:2] == list(action.frame_range[:]) else None


def is_set_by_hand(action: Action) -> bool:
    return action.use_frame_range and not _stored(action)


@contextmanager
def kept(clip: Clip, journal: Journal, written: Written) -> Iterator[None]:
    """The keys that the block writes leave the clip as long as it is."""
    span, has_keys = clip.extent, not all(curve.is_empty for curve in clip.curves)
    before = _stored(clip.action)
    yield
    if before or (has_keys and clip.extent != span):
        _set(clip.action, span, journal)
        written.ranged, written.length_before = clip, before
        written.notes += [] if before else note(clip)


def note(clip: Clip) -> list[str]:
    start, end = clip.span
    text = f"'{clip.action.name}' was given the manual frame range {start:g}–{end:g}, "
    return [f"{text}to keep its length"] if _stored(clip.action) else []


def cover(clip: Clip, first: float, last: float, journal: Journal) -> None:
    """Make it longer, as far as it has keys on these frames."""
    if _stored(clip.action):
        (start, end), keyed = clip.span, clip.action.curve_frame_range
        span = min(start, max(first, keyed[0])), max(end, min(last, keyed[1]))
        _set(clip.action, None if span == keyed[:] else span, journal)


def retime(action: Action, warp: Warp, journal: Journal) -> None:
    """A manual range goes with the keys, and stays the bake's or the user's."""
    start, end = map(warp, action.frame_range[:])
    if _stored(action):
        _set(action, (start, end), journal)
    elif action.use_frame_range:
        Clip(action).fix_span(start, end, journal)


def follow(action: Action) -> None:
    """Once the user changes a key beyond the range, the clip is as long as its keys again."""
    stored = _stored(action)
    if not stored:
        del action[names.LENGTH_TAG]
    elif stored[2] != _digest(action):
        curves = [curve for curve in curves_in(action) if not curve.is_empty]
        # The keys of a written-out cycle say nothing of its length.
        ends = [*stored[:2], *(end for x in curves if not lap_of(x) for end in x.range()[:])]
        journal = Journal()
        _set(action, (min(ends), max(ends)) if any(map(lap_of, curves)) else None, journal)
        journal.commit()


def put_back(clip: Clip, span: Span, before: Stored | None, journal: Journal) -> None:
    """Undo a bake that left this span. `before` is its `Written.length_before`."""
    # Older files have no tag.
    if is_set_by_hand(clip.action) and clip.span != tuple(span):
        return
    if not before:
        _set(clip.action, None, journal)
        return
    # With its old digest, so that `follow` notices the keys that were added since.
    clip.fix_span(before[0], before[1], journal)
    journal.tag(clip.action, names.LENGTH_TAG, json.dumps(before))


def _set(action: Action, span: Span | None, journal: Journal) -> None:
    if span is None:
        journal.set(action, "use_frame_range", False)
        journal.tag(action, names.LENGTH_TAG, None)
        return
    Clip(action).fix_span(*span, journal)
    journal.tag(action, names.LENGTH_TAG, json.dumps([*action.frame_range[:], None]))
    # Later steps still change the keys.
    journal.on_success(lambda: _stamp(action))


def _stamp(action: Action) -> None:
    if stored := _stored(action):
        action[names.LENGTH_TAG] = json.dumps([*stored[:2], _digest(action)])


def _digest(action: Action) -> int:
    """Of the keys beyond the range, whatever the curves' names and order."""
    (start, end), total = action.frame_range[:], 0
    for curve in curves_in(action):
        first, last = curve.range()[:]
        if (first < start or end < last) and not lap_of(curve):
            points = key_points(curve)
            total += zlib.crc32(points[(points[:, 0] < start) | (end < points[:, 0])].tobytes())
    return total
