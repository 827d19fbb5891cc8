"""Markers: empties that stand where bones would be without their locks.

A constraint cannot read a bone's pose and also change it. Drivers can read the bone's channels,
so a chain of empties rebuilds the animated pose from those.
"""

from collections.abc import Sequence

import numpy as np
from bpy.types import Bone, Constraint, Object, PoseBone
from mathutils import Matrix

from ...blender import tags
from ...blender.bones import pose_bones, with_ancestors
from ...blender.dependencies import Dependencies, Node, constraint_inputs
from ...blender.drivers import Value, drive
from ...blender.journal import Journal
from ...blender.paths import bone_path
from ...blender.typed import as_copy, object_of, present
from ...motion.channels import WIDTHS, rotation_property
from ...names import PULL_CONSTRAINT
from ..store import Store
from .helpers import follow, new_helper, share_influence

INHERITS_SCALE = ("FULL", "FIX_SHEAR")
#: These give the same result in armature space as in the world.
SPACE_FREE = {"DAMPED_TRACK", "LOCKED_TRACK", "COPY_ROTATION", "COPY_LOCATION"}
LOCAL_SPACES = {"LOCAL", "LOCAL_OWNER_ORIENT"}


def blueprint(rig: Object, chain: Sequence[str]) -> list[object]:
    """What an unlocked chain was built from. When this changes, the chain is out of date."""
    return [
        (
            (bone.bone.inherit_scale, bone.bone.use_inherit_rotation, bone.bone.use_connect),
            (bone.name, bone.rotation_mode, np.array(bone.bone.matrix_local).round(4).tolist()),
            [c.name for c in bone.constraints if not tags.is_ours(c)]
            + [
                present(c.target).name + c.mix_mode
                for c in map(as_copy, bone.constraints)
                if _is_a_pull(c)
            ],
        )
        for bone in (pose_bones(rig)[name] for name in chain)
    ]


def _is_a_pull(constraint: Constraint) -> bool:
    return bool(constraint.name.startswith(PULL_CONSTRAINT) and as_copy(constraint).target)


def unlocked_chain(
    store: Store,
    chain: Sequence[str],
    journal: Journal,
    *,
    in_world: bool = False,
    bare: bool = False,
    to_a_point: bool = False,
    pulled: bool = True,
) -> dict[str, Object]:
    """A marker for each bone of a parent-to-child chain, in armature space or in the world.

    A bare chain leaves out the bones' own constraints. One that goes to a point has no
    rotation or scale on its last marker. A pulled one goes along when a pull moves the body.
    """
    rig = store.rig
    first = pose_bones(rig)[chain[0]]
    above = new_helper(f"above {first.name}", journal)
    if first.parent:
        space = "WORLD" if in_world else "POSE"
        follow(above, "COPY_TRANSFORMS", rig, subtarget=first.parent.name, target_space=space)
    elif in_world:
        follow(above, "COPY_TRANSFORMS", rig)
    markers = {}
    for name in chain:
        bone = pose_bones(rig)[name]
        marker = _head_marker(bone, above, journal)
        if not (to_a_point and name == chain[-1]):
            marker = _turned(bone, marker, rig if in_world else None, journal)
        if pulled and not (in_world or bare):
            _copy_pulls(bone, marker)
        if not bare:
            _copy_constraints(store, bone, marker, chain[0], in_world)
        markers[name] = above = marker
    return markers


def unlocked_pair(store: Store, first: str, second: str, journal: Journal) -> tuple[Object, Object]:
    """Markers for two bones of different branches, from where those part."""
    lines = [with_ancestors(store.rig, [name]) for name in (first, second)]
    own = (
        [bone for bone in line if bone not in other] or line[-1:]
        for line, other in (lines, lines[::-1])
    )
    one, another = (unlocked_chain(store, x, journal, pulled=False)[x[-1]] for x in own)
    return one, another


def _head_marker(bone: PoseBone, above: Object, journal: Journal) -> Object:
    rest = bone.bone
    offset = rest.matrix_local
    if rest.parent:
        offset = rest.parent.matrix_local.inverted() @ offset
    marker = new_helper(bone.name, journal, above)
    marker.matrix_parent_inverse = offset
    if not rest.use_connect:
        _mirror(marker, bone, "location", None if rest.use_local_location else offset.transposed())
    return marker


def _turned(bone: PoseBone, marker: Object, world: Object | None, journal: Journal) -> Object:
    rest, above = bone.bone, present(marker.parent)
    if rest.parent and not (rest.use_inherit_rotation and rest.inherit_scale in INHERITS_SCALE):
        # The head goes with the whole of the parent; the axes, with just what is inherited.
        frame = new_helper(bone.name, journal, _inherited(rest, above, world, journal))
        frame.matrix_parent_inverse = marker.matrix_parent_inverse
        follow(frame, "COPY_LOCATION", marker)
        marker = new_helper(bone.name, journal, frame)
        if rest.inherit_scale == "ALIGNED":
            follow(marker, "COPY_SCALE", above, world, use_offset=True)
    marker.rotation_mode = bone.rotation_mode
    _mirror(marker, bone, rotation_property(bone.rotation_mode))
    _mirror(marker, bone, "scale")
    return marker


def _inherited(rest: Bone, above: Object, world: Object | None, journal: Journal) -> Object:
    helper = new_helper(f"inherited by {rest.name}", journal)
    helper.rotation_euler = present(rest.parent).matrix_local.to_euler()
    if world:
        follow(helper, "COPY_TRANSFORMS", world, mix_mode="BEFORE_FULL")
    if rest.use_inherit_rotation:
        follow(helper, "COPY_ROTATION", above)
    if rest.inherit_scale in (*INHERITS_SCALE, "AVERAGE"):
        follow(helper, "COPY_SCALE", above, use_make_uniform=rest.inherit_scale == "AVERAGE")
    return helper


def _mirror(marker: Object, bone: PoseBone, name: str, mixing: Matrix | None = None) -> None:
    path = bone_path(bone.name, name)
    sources = {f"v{i}": Value(object_of(bone), f"{path}[{i}]") for i in range(WIDTHS[name])}
    for index in range(WIDTHS[name]):
        formula = f"v{index}"
        if mixing:
            formula = "+".join(f"({mixing[index][i]:.9f})*v{i}" for i in range(3))
        drive(marker, name, index, formula, sources)


def _copy_pulls(bone: PoseBone, marker: Object) -> None:
    for constraint in filter(_is_a_pull, bone.constraints):
        copy = marker.constraints.copy(constraint)
        copy.owner_space = "WORLD"
        share_influence(copy, object_of(bone), constraint.path_from_id("influence"))


def _copy_constraints(
    store: Store, bone: PoseBone, marker: Object, top: str, in_world: bool
) -> None:
    """The bone's own constraints, as far as they mean the same on the marker."""
    rig = store.rig
    for constraint in bone.constraints:
        spaces: set[str] = {constraint.owner_space}
        if hasattr(constraint, "target"):
            spaces.add(constraint.target_space)
        is_ours = (bone.name, constraint.name) in store.constraints
        if is_ours or constraint.type in ("IK", "SPLINE_IK"):
            continue
        # Further down, a constraint in the world would act on a bone that the solve has moved.
        converts = not in_world and bone.name == top and constraint.type in SPACE_FREE
        converts = converts and spaces == {"WORLD"}
        if not (in_world or converts or spaces <= LOCAL_SPACES):
            continue
        if Node(rig, top) in Dependencies().upstream(constraint_inputs([constraint])):
            continue
        copy = marker.constraints.copy(constraint)
        if converts:
            copy.target_space, copy.space_object = "CUSTOM", rig
        if constraint.owner_space in ("POSE", "LOCAL_WITH_PARENT"):
            copy.owner_space, copy.space_object = "CUSTOM", rig
        share_influence(copy, rig, constraint.path_from_id("influence"))
