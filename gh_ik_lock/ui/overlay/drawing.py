"""Locks drawn over the 3D view and the timeline."""

from collections import defaultdict
from typing import Any

import bpy
import gpu
import numpy as np
from bpy.types import Object
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ...blender import nla, scenes, versions
from ...motion import rotations
from ..base import active_rig
from ..locks import snapshot
from ..locks.snapshot import Row
from ..preferences import preferences
from . import footprints

Colour = tuple[float, float, float]

HELD, BLENDING, WAITING = (0.25, 0.9, 0.35), (1.0, 0.8, 0.2), (0.35, 0.62, 1.0)
MUTED, TROUBLED = (0.5, 0.5, 0.5), (1.0, 0.22, 0.18)
SHADERS = {
    "POINTS": versions.POINT_SHADER,
    "LINES": "POLYLINE_UNIFORM_COLOR",
    "TRIS": "UNIFORM_COLOR",
}
TALLEST_LANE, LEAST_ROOM, SCROLL_BAR, RULER = 10, 5, 14, 24  # pixels


def colour_of(row: Row, frame: float, *, short: bool = False) -> Colour:
    if row.muted:
        return MUTED
    if short or row.problem:
        return TROUBLED
    return HELD if row.strength(frame) == 1 else BLENDING if row.is_active(frame) else WAITING


def viewport_shapes(rigs: list[Object], frame: float) -> dict[tuple[str, Colour], list[Any]]:
    """Vertices by kind of primitive and colour."""
    shapes: dict[tuple[str, Colour], list[Any]] = defaultdict(list)
    for rig in rigs:
        for row in snapshot.rows_of(rig).values():
            if (empty := bpy.data.objects.get(row.empty)) is None:
                continue
            short = snapshot.shortfall(rig, row, frame)
            colour = colour_of(row, frame, short=bool(short))
            if short:
                shapes["LINES", TROUBLED] += [tuple(point) for point in short]
            place = _resting_place(empty, rig)
            shapes["POINTS", colour].append(tuple(place.translation))
            if row.holds_position and (sole := footprints.outlines(rig).get(row.bone)) is not None:
                ring = rotations.transform(np.array(place), sole)
                edges = np.stack([ring, np.roll(ring, -1, axis=0)], axis=1)
                centres = np.broadcast_to(ring.mean(axis=0), (len(ring), 1, 3))
                shapes["LINES", colour] += edges.reshape(-1, 3).tolist()
                shapes["TRIS", colour] += np.hstack([edges, centres]).reshape(-1, 3).tolist()
    return shapes


def _resting_place(empty: Any, rig: Object) -> Matrix:
    """An automatic lock's empty rolls with the foot by its deltas; its footprint should not."""
    world = empty.matrix_world
    if (any(empty.delta_location) or any(empty.delta_rotation_euler)) and not empty.parent:
        world = Matrix.LocRotScale(empty.location, empty.rotation_euler, None)
    scale = [abs(rig.matrix_world.median_scale)] * 3
    return Matrix.LocRotScale(world.translation, world.to_quaternion(), scale)


def timeline_shapes(rig: Object, frame: float) -> dict[Colour, list[tuple[float, float]]]:
    """Triangles in (frame, lane): a ramped bar per strip, and a lane per bone."""
    rows = snapshot.rows_of(rig).values()
    lanes = sorted({row.bone for row in rows})
    shapes: dict[Colour, list[tuple[float, float]]] = defaultdict(list)
    for row in rows:
        low = lanes.index(row.bone)
        whole = row.start, row.end, row.blend_in, row.blend_out
        for start, end, blend_in, blend_out in row.strips or [whole]:
            bar = [
                (start, low),
                (end, low),
                (end - blend_out, low + 0.85),
                (start + blend_in, low + 0.85),
            ]
            shapes[colour_of(row, frame)] += [bar[corner] for corner in (0, 1, 2, 0, 2, 3)]
    return shapes


def _draw(kind: Any, vertices: list[Any], colour: Colour, opacity: float) -> None:
    scale = scenes.context().preferences.system.ui_scale
    shader: Any = gpu.shader.from_builtin(SHADERS[kind])
    shader.uniform_float("color", (*colour, opacity))
    if kind == "LINES":
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
        shader.uniform_float("lineWidth", 2 * scale)
    gpu.state.point_size_set(9 * scale)
    gpu.state.blend_set("ALPHA")
    batch_for_shader(shader, kind, {"pos": vertices}).draw(shader)
    gpu.state.blend_set("NONE")
    gpu.state.point_size_set(1)


def _is_on() -> bool:
    chosen = preferences()
    return bool(chosen and chosen.show_overlay)


def _draw_viewport() -> None:
    context = scenes.context()
    if _is_on() and context.space_data.overlay.show_overlays:
        rigs = [rig for rig in snapshot.armatures() if nla.tracks(rig) and rig.visible_get()]
        for (kind, colour), vertices in viewport_shapes(
            rigs, context.scene.frame_current_final
        ).items():
            _draw(kind, vertices, colour, 0.3 if kind == "TRIS" else 1.0)


def _draw_timeline() -> None:
    context = scenes.context()
    if _is_on() and (rig := active_rig(context)):
        view, scale = context.region.view2d, context.preferences.system.ui_scale
        left, right = (view.region_to_view(x, 0)[0] for x in (0, 1000))
        shapes = timeline_shapes(rig, context.scene.frame_current_final)
        lanes = 1 + int(max((lane for bars in shapes.values() for _, lane in bars), default=0))
        room = context.region.height / scale - SCROLL_BAR - RULER
        height = min(TALLEST_LANE, max(room, LEAST_ROOM) / lanes)
        for colour, corners in shapes.items():
            pixels = [
                ((frame - left) * 1000 / (right - left), (SCROLL_BAR + lane * height) * scale)
                for frame, lane in corners
            ]
            _draw("TRIS", pixels, colour, 0.75)


CLASSES = ()
_handles: list[tuple[Any, Any]] = []


def register() -> None:
    for space, draw, stage in (
        (bpy.types.SpaceView3D, _draw_viewport, "POST_VIEW"),
        (bpy.types.SpaceDopeSheetEditor, _draw_timeline, "POST_PIXEL"),
    ):
        _handles.append((space, space.draw_handler_add(draw, (), "WINDOW", stage)))


def unregister() -> None:
    while _handles:
        space, handle = _handles.pop()
        space.draw_handler_remove(handle, "WINDOW")
