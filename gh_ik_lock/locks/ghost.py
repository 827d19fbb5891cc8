"""Empties that stand where bones would be without their locks.

A constraint cannot read a bone's pose and also change it. Drivers can read the bone's channels,
so a chain of empties rebuilds the animated pose from those.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object, PoseBone

from ..blender.bones import pose_bones
from ..blender.dependencies import Dependencies, Node, constraint_inputs
from ..blender.drivers import Value, drive
from ..blender.journal import Journal
from ..blender.paths import bone_path
from ..motion.channels import WIDTHS, rotation_property
from ..names import CONSTRAINT_PREFIX
from .find import Survey
from .helpers import follow, new_helper

LOCAL_SPACES = {"LOCAL", "LOCAL_OWNER_ORIENT"}


def bones_between(rig: Object, first: str, last: str) -> list[str]:
    """From a bone down to one of its descendants, both included."""
    upward = [last, *(bone.name for bone in pose_bones(rig)[last].parent_recursive)]
    return upward[: upward.index(first) + 1][::-1]


def blueprint(rig: Object, chain: Sequence[str]) -> list[object]:
    """What a ghost chain was built from. When this changes, the chain is out of date."""
    return [
        (
            (bone.name, bone.rotation_mode, np.round(bone.bone.matrix_local, 4).tolist()),
            [c.name for c in bone.constraints if not c.name.startswith(CONSTRAINT_PREFIX)],
        )
        for bone in (pose_bones(rig)[name] for name in chain)
    ]


def ghost_chain(
    survey: Survey,
    chain: Sequence[str],
    journal: Journal,
    *,
    in_world: bool = False,
    bare: bool = False,
    to_a_point: bool = False,
) -> dict[str, Object]:
    """A ghost for each bone of a parent-to-child chain, in armature space or in the world.

    A bare chain leaves out the bones' own constraints. One that goes to a point has no
    rotation or scale on its last ghost.
    """
    rig = survey.rig
    first = pose_bones(rig)[chain[0]]
    above = new_helper(f"above {first.name}", journal)
    if first.parent:
        space = "WORLD" if in_world else "POSE"
        follow(above, "COPY_TRANSFORMS", rig, subtarget=first.parent.name, target_space=space)
    elif in_world:
        follow(above, "COPY_TRANSFORMS", rig)
    ghosts = {}
    for name in chain:
        bone = pose_bones(rig)[name]
        ghosts[name] = above = _ghost_of_head(bone, above, journal)
        if not (to_a_point and name == chain[-1]):
            ghosts[name] = above = _turned(bone, above, journal, in_world)
        if not bare:
            _copy_constraints(survey, bone, above, chain[0], in_world)
    return ghosts


def _ghost_of_head(bone: PoseBone, above: Object, journal: Journal) -> Object:
    rest: Any = bone.bone
    offset = rest.matrix_local
    if rest.parent:
        offset = rest.parent.matrix_local.inverted() @ offset
    ghost = new_helper(bone.name, journal, above)
    ghost.matrix_parent_inverse = offset
    if not rest.use_connect:
        _mirror(ghost, bone, "location", None if rest.use_local_location else offset.transposed())
    return ghost


def _turned(bone: PoseBone, ghost: Object, journal: Journal, in_world: bool) -> Object:
    rest: Any = bone.bone
    if rest.parent and (not rest.use_inherit_rotation or rest.inherit_scale.startswith("NONE")):
        _stop_inheriting(ghost, bone, in_world)
        ghost = new_helper(bone.name, journal, ghost)
    ghost.rotation_mode = bone.rotation_mode
    _mirror(ghost, bone, rotation_property(bone.rotation_mode))
    _mirror(ghost, bone, "scale")
    return ghost


def _mirror(ghost: Object, bone: Any, name: str, mixing: Any = None) -> None:
    path = bone_path(bone.name, name)
    sources = {f"v{i}": Value(bone.id_data, f"{path}[{i}]") for i in range(WIDTHS[name])}
    for index in range(WIDTHS[name]):
        formula = f"v{index}"
        if mixing:
            formula = "+".join(f"({mixing[index][i]:.9f})*v{i}" for i in range(3))
        drive(ghost, name, index, formula, sources)


def _stop_inheriting(frame: Object, bone: PoseBone, in_world: bool) -> None:
    fixed: list[tuple[Any, list[str], Any]] = []
    if not bone.bone.use_inherit_rotation:
        fixed.append(("LIMIT_ROTATION", ["use_limit_"], bone.bone.matrix_local.to_euler()))
    if bone.bone.inherit_scale.startswith("NONE"):
        fixed.append(("LIMIT_SCALE", ["use_min_", "use_max_"], (1.0, 1.0, 1.0)))
    for kind, switches, values in fixed:
        limit: Any = frame.constraints.new(kind)
        if in_world:
            limit.owner_space, limit.space_object = "CUSTOM", bone.id_data
        for axis, value in zip("xyz", values, strict=True):
            for setting in switches:
                setattr(limit, setting + axis, True)
            setattr(limit, f"min_{axis}", value)
            setattr(limit, f"max_{axis}", value)


def _copy_constraints(
    survey: Survey, bone: PoseBone, ghost: Object, top: str, in_world: bool
) -> None:
    """The bone's own constraints, as far as they mean the same on the ghost."""
    rig, ours = survey.rig, survey.constraints.get(bone.name, [])
    for constraint in bone.constraints:
        spaces: set[str] = {constraint.owner_space}
        if hasattr(constraint, "target"):
            spaces.add(constraint.target_space)
        if constraint in ours or constraint.type in ("IK", "SPLINE_IK"):
            continue
        if not (in_world or spaces <= LOCAL_SPACES):
            continue
        if Node(rig, top) in Dependencies().upstream(constraint_inputs([constraint])):
            continue
        copy = ghost.constraints.copy(constraint)
        if constraint.owner_space in ("POSE", "LOCAL_WITH_PARENT"):
            copy.owner_space, copy.space_object = "CUSTOM", rig
        source = Value(rig, constraint.path_from_id("influence"))
        drive(copy, "influence", -1, "share", {"share": source})
