"""Locks drawn over the 3D view and the timeline."""

from collections import defaultdict

import bpy
import numpy as np
from bpy.types import Object, SpaceDopeSheetEditor, SpaceView3D
from mathutils import Matrix

from ...blender import nla, scenes
from ...blender.typed import in_editor, named
from ...motion import rotations
from ..locks import snapshot
from . import footprints, notice, paint, timeline
from .paint import TROUBLED, Colour, Primitive, Vertices, colour_of


def viewport_shapes(rigs: list[Object], frame: float) -> dict[tuple[Primitive, Colour], Vertices]:
    """Vertices by kind of primitive and colour."""
    shapes: dict[tuple[Primitive, Colour], Vertices] = defaultdict(list)
    for rig in rigs:
        for row in snapshot.rows_near(rig, frame):
            if (empty := named(bpy.data.objects, row.empty)) is None:
                continue
            short = snapshot.shortfall(rig, row, frame)
            colour = colour_of(row, frame, short=bool(short))
            if short:
                shapes["LINES", TROUBLED] += [point[:] for point in short]
            place = _resting_place(empty, rig)
            shapes["POINTS", colour].append(place.translation[:])
            is_flat = row.holds_position and not row.has_pivot
            if is_flat and (sole := footprints.outlines(rig).get(row.bone)) is not None:
                ring = rotations.transform(np.array(place), sole)
                edges = np.stack([ring, np.roll(ring, -1, axis=0)], axis=1)
                centres = np.broadcast_to(ring.mean(axis=0), (len(ring), 1, 3))
                shapes["LINES", colour] += edges.reshape(-1, 3).tolist()
                shapes["TRIS", colour] += np.hstack([edges, centres]).reshape(-1, 3).tolist()
    return shapes


def _resting_place(empty: Object, rig: Object) -> Matrix:
    """An automatic lock's empty rolls with the foot by its deltas; its footprint should not."""
    world = empty.matrix_world
    if (any(empty.delta_location[:] + empty.delta_rotation_euler[:])) and not empty.parent:
        world = Matrix.LocRotScale(empty.location[:], empty.rotation_euler, None)
    scale = [abs(rig.matrix_world.median_scale)] * 3
    return Matrix.LocRotScale(world.translation[:], world.to_quaternion(), scale)


def _draw_viewport() -> None:
    space, frame = bpy.context.space_data, scenes.current_scene().frame_current_final
    if paint.is_on() and isinstance(space, SpaceView3D) and space.overlay.show_overlays:
        rigs = [rig for rig in snapshot.armatures() if nla.tracks(rig) and rig.visible_get()]
        for (kind, colour), vertices in viewport_shapes(rigs, frame).items():
            paint.draw(kind, vertices, colour, 0.3 if kind == "TRIS" else 1.0)


def _draw_over_viewport() -> None:
    context = in_editor(bpy.context)
    timeline.draw(context)
    notice.draw(context)


def _draw_timeline() -> None:
    timeline.draw(in_editor(bpy.context))


_handles: list[tuple[type[SpaceView3D | SpaceDopeSheetEditor], object]] = []


def register() -> None:
    for space, draw, stage in (
        (SpaceView3D, _draw_viewport, "POST_VIEW"),
        (SpaceView3D, _draw_over_viewport, "POST_PIXEL"),
        (SpaceDopeSheetEditor, _draw_timeline, "POST_PIXEL"),
    ):
        _handles.append((space, space.draw_handler_add(draw, (), "WINDOW", stage)))


def unregister() -> None:
    notice.clear()
    timeline.forget()
    while _handles:
        space, handle = _handles.pop()
        space.draw_handler_remove(handle, "WINDOW")
