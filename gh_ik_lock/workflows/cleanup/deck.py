"""Ground that moves, such as a ship's deck or a lift."""

from collections.abc import Iterator

import numpy as np
from bpy.types import ChildOfConstraint, Object

from ...blender.sampling import PoseSamples, sample_object
from ...motion import fk
from ...motion.arrays import Matrices
from ...motion.rotations import length, transform
from ...skeleton import Skeleton


def moving_ground(
    rig: Object, skeleton: Skeleton, samples: PoseSamples, terrain: Object | None
) -> Matrices | None:
    """What stands the ground still where it is on the first frame. None if it does not move.

    A mesh that carries the character is its ground if the feet slip less on it than in the world.
    """
    carriers = list(_carriers(rig))
    feet = [samples.world(x.toe or x.end)[:, :3, 3] for x in skeleton.legs if x.end in samples.pose]
    best, least = None, _slip(feet)
    for each in [terrain] if terrain else filter(lambda x: _has_a_floor(x, rig), carriers):
        world = sample_object(each, samples.frames)
        if np.allclose(world, world[0]) or not np.linalg.det(world).all():
            continue
        still = world[0] @ fk.inverted(world)
        slip = _slip([transform(still, foot) for foot in feet])
        if slip < least or (each == terrain and each in carriers):
            best, least = still, slip
    return best


def _carriers(owner: Object) -> Iterator[Object]:
    """Constraints may form a circle, so only the object's own are followed."""
    yield from (
        x.target for x in owner.constraints if isinstance(x, ChildOfConstraint) and x.target
    )
    while owner.parent:
        yield (owner := owner.parent)


def _has_a_floor(carrier: Object, rig: Object) -> bool:
    """A bare empty is how a character is given its path."""
    meshes = (x for x in (carrier, *carrier.children) if x.type == "MESH")
    return any(mesh.find_armature() != rig for mesh in meshes)


def _slip(feet: list[Matrices]) -> float:
    """The usual step of the slowest foot."""
    return float(np.median(length(np.diff(feet, axis=1)).min(axis=0))) if feet else 0.0
