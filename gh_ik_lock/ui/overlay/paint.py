"""The colours of a lock's states, and the few ways in which the overlay draws."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias

import blf
import gpu
from gpu_extras.batch import batch_for_shader

from ...blender import scenes, versions
from ..locks.snapshot import Row
from ..preferences import preferences

Colour: TypeAlias = tuple[float, float, float]
Primitive: TypeAlias = Literal["POINTS", "LINES", "TRIS"]
#: In the world, or in a region's pixels.
Vertices: TypeAlias = list[Sequence[float]]

HELD, BLENDING, WAITING = (0.25, 0.9, 0.35), (1.0, 0.8, 0.2), (0.35, 0.62, 1.0)
MUTED, TROUBLED = (0.5, 0.5, 0.5), (1.0, 0.22, 0.18)
WHITE, BLACK = (1.0, 1.0, 1.0), (0.05, 0.05, 0.05)
KEY = (1.0, 0.75, 0.2)
SHADERS = {
    "POINTS": versions.POINT_SHADER,
    "LINES": "POLYLINE_UNIFORM_COLOR",
    "TRIS": "UNIFORM_COLOR",
}
FONT, TEXT_SIZE = 0, 11


def colour_of(row: Row, frame: float, *, short: bool = False) -> Colour:
    if row.muted:
        return MUTED
    if short or row.problem:
        return TROUBLED
    return HELD if row.strength(frame) == 1 else BLENDING if row.is_active(frame) else WAITING


def is_on() -> bool:
    chosen = preferences()
    return bool(chosen and chosen.show_overlay)


def ui_scale() -> float:
    return float(scenes.preferences().system.ui_scale or 1.0)


def draw(
    kind: Primitive, vertices: Vertices, colour: Colour, opacity: float, width: float = 2
) -> None:
    if not vertices:
        return
    shader = gpu.shader.from_builtin(SHADERS[kind])
    shader.uniform_float("color", (*colour, opacity))
    if kind == "LINES":
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
        shader.uniform_float("lineWidth", width * ui_scale())
    gpu.state.point_size_set(9 * ui_scale())
    gpu.state.blend_set("ALPHA")
    batch_for_shader(shader, kind, {"pos": vertices}).draw(shader)
    gpu.state.blend_set("NONE")
    gpu.state.point_size_set(1)


@contextmanager
def between(left: float, right: float) -> Iterator[None]:
    """Nothing is drawn outside these pixels of the region."""
    x, y, width, height = gpu.state.scissor_get()
    gpu.state.scissor_test_set(True)
    gpu.state.scissor_set(x + round(left), y, max(0, round(right - left)), height)
    try:
        yield
    finally:
        gpu.state.scissor_set(x, y, width, height)


def box(left: float, bottom: float, right: float, top: float) -> Vertices:
    """As two triangles."""
    corners = (left, bottom), (right, bottom), (right, top), (left, top)
    return [corners[number] for number in (0, 1, 2, 0, 2, 3)]


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    blf.size(FONT, size * ui_scale())
    return float(blf.dimensions(FONT, text)[0])


def write(text: str, left: float, middle: float, colour: Colour, size: float = TEXT_SIZE) -> None:
    blf.size(FONT, size * ui_scale())
    blf.color(FONT, *colour, 1.0)
    blf.position(FONT, round(left), round(middle - 0.36 * size * ui_scale()), 0)
    blf.draw(FONT, text)
