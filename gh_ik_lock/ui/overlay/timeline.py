"""Draw the bars."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import bpy

from ...blender import scenes, versions
from ...blender.curves import Clip, key_points
from ...blender.typed import EditorContext, named
from ..base import redraw
from ..locks import choice, snapshot
from ..locks.snapshot import Row
from . import bars, paint, picking, placing
from .bars import Bar
from .paint import BLACK, WHITE, Colour, Vertices

#: In pixels.
PADDING, LOWEST_FOR_TEXT, KEY_SIZE = 5, 10, 3.5


@dataclass(frozen=True)
class Pointed:
    """The part of a bar that is under the mouse, or being dragged."""

    region: int
    key: str
    part: str


pointed: list[Pointed] = []
_last_drawn: dict[int, object] = {}


def colour_of(row: Row, frame: float) -> Colour:
    return paint.colour_of(row, frame, short=bool(snapshot.shortfall(row.rig, row, frame)))


def keyed_frames(row: Row) -> list[float]:
    """Of the keys on a lock's empty or its anchor, as far as they are on its bar."""

    def read() -> list[float]:
        empty = named(bpy.data.objects, row.anchor or row.empty)
        clip = Clip.played_by(empty.animation_data) if empty else None
        frames = {x for curve in clip.curves for x in key_points(curve)[:, 0]} if clip else ()
        return sorted(float(x) for x in frames if row.start <= x <= row.end)

    return snapshot.remembered(("keyed", row.owner, row.key), read)


def draw(context: EditorContext) -> None:
    if context.area.type == "DOPESHEET_EDITOR" and paint.is_on():
        _keep_views_in_step(context)
    for band in placing.bands(context):
        shown = [
            bar
            for bar in band.bars
            if bar.grips["blend_out"] > band.left and bar.grips["blend_in"] < band.right
        ]
        if shown:
            with paint.between(band.left, band.right):
                _draw_band(context, band, shown)


def _keep_views_in_step(context: EditorContext) -> None:
    """Blender does not redraw the 3D view when the timeline is scrolled."""
    area, rig = context.area, choice.listed_rig(context)
    is_above = rig and snapshot.listed(rig) and placing.views_in_place_of(context, area)
    state = placing.ruler_of(area, context.region) if is_above else None
    if _last_drawn.get(area.as_pointer()) != state:
        _last_drawn[area.as_pointer()] = state
        if not bpy.app.timers.is_registered(_redraw):
            bpy.app.timers.register(_redraw)


def _redraw() -> None:
    redraw(bpy.context)


def _draw_band(context: EditorContext, band: placing.Band, shown: list[Bar]) -> None:
    picked, chosen = picking.picked(context), choice.chosen(context)
    frame, scale = context.scene.frame_current_final, paint.ui_scale()
    here = {x.key: x.part for x in pointed if x.region == context.region.as_pointer()}
    low, high = min(bar.bottom for bar in band.bars), max(bar.top for bar in band.bars)
    is_above = context.area.type == "VIEW_3D"
    if is_above:
        back = paint.box(band.left, low - 3 * scale, band.right, high + 3 * scale)
        paint.draw("TRIS", back, BLACK, 0.45)
    fills: dict[Colour, Vertices] = defaultdict(list)
    edges: dict[Colour, Vertices] = defaultdict(list)
    for bar in shown:
        colour = colour_of(bar.row, frame)
        for outline in bar.outlines():
            for (x, y), (next_x, next_y) in pairwise(outline):
                feet = (x, bar.bottom), (next_x, bar.bottom)
                fills[colour] += [*feet, (x, y), feet[1], (next_x, next_y), (x, y)]
            ring = [point for pair in pairwise([*outline, outline[0]]) for point in pair]
            edges[WHITE if bar.row.key in picked else colour] += ring
    for colour, corners in fills.items():
        dimmed = (0.55 * colour[0], 0.55 * colour[1], 0.55 * colour[2])
        paint.draw("TRIS", corners, dimmed, 0.5 if colour == paint.MUTED else 1.0)
    for colour in sorted(edges):
        paint.draw("LINES", edges[colour], colour, 1.0, 1.5 if colour == WHITE else 1)
    if is_above and band.left <= (x := shown[0].ruler.x(frame)) <= band.right:
        playhead = versions.playhead_colour(scenes.preferences().themes[0])
        paint.draw("LINES", [(x, 0), (x, high + 3 * scale)], playhead, 0.9)
    for bar in shown:
        if bar.row == chosen or bar.row.key in here:
            _draw_grips(bar, here.get(bar.row.key, ""))
        if bar.top - bar.bottom >= LOWEST_FOR_TEXT * scale:
            _draw_name(bar, band, shown)
    _draw_keys(shown)
    for bar in (each for each in shown if each.row.key in here):
        _draw_hint(bar, here[bar.row.key], band, high + 5 * scale)


def _draw_grips(bar: Bar, lit: str) -> None:
    scale = paint.ui_scale()
    for part, x in bar.grips.items():
        is_blend, half = part.startswith("blend"), (2.5 if part == lit else 1.2) * scale
        half += is_blend * 1.2 * scale
        top = bar.bottom + 2 * half if is_blend else bar.top
        paint.draw("TRIS", paint.box(x - half, bar.bottom, x + half, top), WHITE, 1.0)


def _draw_keys(shown: list[Bar]) -> None:
    """Diamonds on each bar's foot, clear of its name."""
    for size, colour in ((KEY_SIZE + 1.2, BLACK), (KEY_SIZE, paint.KEY)):
        half, corners = size * paint.ui_scale(), list[Sequence[float]]()
        for bar in shown:
            y = bar.bottom + paint.ui_scale()
            for x in map(bar.ruler.x, keyed_frames(bar.row)):
                left, right = (x - half, y), (x + half, y)
                corners += [left, right, (x, y + half), left, right, (x, y - half)]
        paint.draw("TRIS", corners, colour, 1.0)


def _held_frames(bar: Bar) -> str:
    return f"{round(bar.row.timing.first, 1):g}–{round(bar.row.timing.last, 1):g}"


def _title(row: Row) -> str:
    return f"{row.prop} in {row.short_title}" if row.prop else row.short_title


def _draw_name(bar: Bar, band: placing.Band, shown: list[Bar]) -> None:
    """On the held part if it fits there, else beside the bar, else cut short."""
    padding, grips, name = PADDING * paint.ui_scale(), bar.grips, _title(bar.row)
    left = max(grips["first"], band.left) + padding
    room = min(grips["last"], band.right) - padding - left
    text = f"{name}   {_held_frames(bar)}"
    if paint.text_width(text) > room:
        text = name
    if paint.text_width(text) > room:
        beside = grips["blend_out"] + padding
        lane = (x.grips["blend_in"] for x in shown if x.top == bar.top and x.row.end > bar.row.end)
        if beside + paint.text_width(name) < min(lane, default=band.right) - padding:
            left = beside
        else:
            text = bars.shortened(name, lambda each: paint.text_width(each) <= room + padding)
    paint.write(text, left, bar.middle, (0.7, 0.7, 0.7) if bar.row.muted else WHITE)


def hint(bar: Bar, part: str) -> str:
    row = bar.row
    if part.startswith("blend"):
        return f"{_title(row)}: {part.replace('_', ' ')} {round(getattr(row.timing, part), 1):g}"
    state = ", muted" if row.muted else ", in trouble: see the sidebar" if row.problem else ""
    return f"{_title(row)}: hold {_held_frames(bar)}{state}"


def _draw_hint(bar: Bar, part: str, band: placing.Band, bottom: float) -> None:
    text, scale, grips = hint(bar, part), paint.ui_scale(), bar.grips
    half, height = paint.text_width(text) / 2 + PADDING * scale, 18 * scale
    x = grips.get(part, (max(grips["first"], band.left) + min(grips["last"], band.right)) / 2)
    x = min(max(x, band.left + half), band.right - half)
    paint.draw("TRIS", paint.box(x - half, bottom, x + half, bottom + height), BLACK, 0.85)
    paint.write(text, x - half + PADDING * scale, bottom + height / 2, WHITE)


def forget() -> None:
    pointed.clear()
    placing.forget()
    _last_drawn.clear()
    if bpy.app.timers.is_registered(_redraw):
        bpy.app.timers.unregister(_redraw)
