"""A few words at the top of the 3D view, for when no operator of ours is there to report."""

import textwrap

import bpy

from ...blender.typed import EditorContext
from ..base import redraw
from . import paint

SECONDS_ON_SHOW = 7
BELOW_TOP, LINE, MARGIN, SIZE = 72, 18, 10, 12  # pixels
LONGEST_LINE = 64

_shown: list[tuple[str, bool]] = []


def show(text: str, *, is_warning: bool = False) -> None:
    clear()
    _shown.append((text, is_warning))
    bpy.app.timers.register(_expire, first_interval=SECONDS_ON_SHOW)
    redraw(bpy.context)


def on_show() -> str:
    return _shown[0][0] if _shown else ""


def clear() -> None:
    _shown.clear()
    if bpy.app.timers.is_registered(_expire):
        bpy.app.timers.unregister(_expire)


def _expire() -> None:
    _shown.clear()
    redraw(bpy.context)


def draw(context: EditorContext) -> None:
    for text, is_warning in _shown:
        scale, lines = paint.ui_scale(), textwrap.wrap(text, LONGEST_LINE)
        sidebar = sum(each.width for each in context.area.regions if each.type == "UI")
        middle = (context.region.width - sidebar) / 2
        top = context.region.height - BELOW_TOP * scale
        half = max(paint.text_width(line, SIZE) for line in lines) / 2
        edge, bottom = half + MARGIN * scale, top - (len(lines) * LINE + MARGIN) * scale
        paint.draw("TRIS", paint.box(middle - edge, bottom, middle + edge, top), paint.BLACK, 0.8)
        for number, line in enumerate(lines):
            height = top - (MARGIN / 2 + (number + 0.5) * LINE) * scale
            paint.write(
                line, middle - half, height, paint.BLENDING if is_warning else paint.WHITE, SIZE
            )
