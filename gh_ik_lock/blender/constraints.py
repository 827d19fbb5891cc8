"""Add a constraint, and name it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import bpy
from bpy.types import Constraint, DriverTarget, Object, PoseBone
from bpy.utils import escape_identifier

from .. import names
from . import tags, versions
from .dependencies import variables_of
from .typed import assign

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import ConstraintTypeItems

ConstraintKind: TypeAlias = "ConstraintTypeItems"

#: The kinds of data that may have drivers.
DRIVEN = (
    *("objects", "armatures", "shape_keys", "meshes", "curves", "lattices", "cameras", "lights"),
    *("materials", "node_groups", "textures", "particles", "speakers", "worlds", "scenes"),
)


def add_constraint(
    owner: Object | PoseBone, kind: ConstraintKind, **settings: object
) -> Constraint:
    constraint = owner.constraints.new(kind)
    assign(constraint, **settings)
    return constraint


def give_name(constraint: Constraint, name: str) -> None:
    """Drivers that read another constraint of the name that it came with must keep to that."""
    old = f'constraints["{escape_identifier(constraint.name)}"]'
    is_risky = versions.RENAMES_NAMESAKES_IN_DRIVERS
    targets = _driver_targets(with_helpers=tags.is_ours(constraint)) if is_risky else ()
    reading = [(target, target.data_path) for target in targets if old in target.data_path]
    constraint.name = name
    for target, path in reading:
        if target.data_path != path:
            target.data_path = path


def _driver_targets(*, with_helpers: bool) -> Iterator[DriverTarget]:
    for block in (block for kind in DRIVEN for block in getattr(bpy.data, kind)):
        for holder in (block, getattr(block, "node_tree", None)):
            variables = variables_of(holder)
            if variables and (with_helpers or tags.role_of(holder) != names.HELPER_ROLE):
                yield from (x.targets[0] for x in variables if x.type == "SINGLE_PROP")
