"""The centre of mass over the feet, as it is drawn during a drag."""

from typing import TypeAlias

import numpy as np
from mathutils import geometry

from ...motion.arrays import Points
from ..overlay import paint
from ..overlay.paint import Colour, Primitive, Vertices

Shapes: TypeAlias = list[tuple[Primitive, Vertices, Colour]]


def shapes_of(balance: Points) -> Shapes:
    """A plumb line, and the outline of the standing soles. They are red once it falls outside."""
    plumb, soles = balance[:2], balance[2:]
    ring = soles[geometry.convex_hull_2d(soles[:, :2].tolist())] if len(soles) else soles
    onward = np.roll(ring, -1, axis=0)
    sides = np.cross(onward - ring, plumb[1] - ring)[:, 2]
    is_over = len(ring) > 2 and bool((sides >= 0).all() or (sides <= 0).all())
    colour = paint.HELD if is_over else paint.TROUBLED
    edges = np.stack([ring, onward], axis=1).reshape(-1, 3)
    return [
        ("LINES", np.vstack([plumb, edges]).tolist(), colour),
        ("POINTS", plumb.tolist(), colour),
    ]


def draw(shapes: Shapes) -> None:
    for kind, vertices, colour in shapes:
        paint.draw(kind, vertices, colour, 1.0)
