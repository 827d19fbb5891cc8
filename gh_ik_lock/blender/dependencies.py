"""What a bone or an object depends on. Blender does not show its own graph to Python."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache
from typing import NamedTuple, cast

from bpy.types import (
    ID,
    Bone,
    Constraint,
    DriverVariable,
    FCurve,
    KinematicConstraint,
    Object,
    PoseBone,
    Scene,
    SplineIKConstraint,
)

from .. import names
from . import tags
from .bones import armature_of, pose_bones, rest_bones
from .paths import split_bone
from .typed import Struct, driver_of

SOLVERS = KinematicConstraint, SplineIKConstraint
EVERY_BONE = "\0"  # no bone can have this name
RESULT_PROPERTIES = ("matrix", "head", "tail", "length", "dimensions")
SIMULATIONS = {"CLOTH", "SOFT_BODY", "NODES", "DYNAMIC_PAINT", "PARTICLE_SYSTEM"}
OBJECT_POINTERS = ("target", "pole_target", "space_object", "camera", "depth_object")
SUBTARGETS = {
    "target": "subtarget",
    "pole_target": "pole_subtarget",
    "space_object": "space_subtarget",
}
NEEDS_GEOMETRY = {"SHRINKWRAP", "FOLLOW_PATH", "CLAMP_TO", "SPLINE_IK", "GEOMETRY_ATTRIBUTE"}


class Node(NamedTuple):
    """The final matrix of a bone or object; with `raw`, just the values of its properties."""

    #: That of a raw node may be any data-block that a driver reads.
    block: Object
    bone: str = ""
    raw: bool = False


def object_pointers(constraint: Constraint) -> Iterator[tuple[Struct, str]]:
    """(holder, attribute) of every pointer from a constraint to an object."""
    for holder in (constraint, *getattr(constraint, "targets", ())):
        for attribute in OBJECT_POINTERS:
            if getattr(holder, attribute, None) is not None:
                yield holder, attribute


def is_idle(constraint: Constraint) -> bool:
    """A contact's link does nothing. Ours stay disabled, while others may be keyed back on."""
    is_link = constraint.name.startswith(names.CONTACT_CONSTRAINT)
    return is_link or (not constraint.enabled and tags.is_ours(constraint))


def drivers_of(block: ID | None) -> list[FCurve]:
    data = getattr(block, "animation_data", None)
    return list(data.drivers) if data else []


def variables_of(block: ID | None) -> list[DriverVariable]:
    return [each for curve in drivers_of(block) for each in driver_of(curve).variables]


def ik_chain(tip: PoseBone, constraint: KinematicConstraint | SplineIKConstraint) -> list[PoseBone]:
    """The pose bones that an IK or Spline IK constraint solves, from the tip up."""
    bones = [tip, *tip.parent_recursive]
    count = constraint.chain_count + (not getattr(constraint, "use_tail", True))
    return bones[:count] if constraint.chain_count else bones


class Dependencies:
    """A view of the file as it is now; make a new one after a change. It errs toward too many."""

    def __init__(self, ignored: Container[tuple[str, str]] = ()) -> None:
        """`ignored` has (bone, name) of constraints that do not count."""
        self._ignored = ignored
        self._drivers: dict[ID, dict[str, list[FCurve]]] = {}
        self._ik_tips: dict[Object, dict[str, list[str]]] = {}

    def upstream(self, starts: Iterable[Node], ends: Container[Object | None] = ()) -> set[Node]:
        """These nodes and everything that they need, other than through the objects `ends`."""
        found = set(starts)
        waiting = list(found)
        while waiting:
            fresh = {x for x in self._inputs(waiting.pop()) if x.block not in ends} - found
            found |= fresh
            waiting += fresh
        return found

    def upstream_of_each(self, starts: Iterable[Node]) -> list[set[Node]]:
        """The same for each alone. One that needs an earlier one takes over what that needs."""
        inputs, known = cache(lambda node: set(self._inputs(node))), dict[Node, set[Node]]()
        for start in starts:
            found, waiting = {start}, [start]
            while waiting:
                node = waiting.pop()
                fresh = (known.get(node) or inputs(node)) - found
                found |= fresh
                waiting += () if node in known else fresh
            known[start] = found
        return list(known.values())

    def needs_real_scene(self, nodes: Iterable[Node]) -> bool:
        """Whether a simulation or a driver would behave differently in a scratch scene."""
        for block in {node.block for node in nodes}:
            if isinstance(block, Scene) or getattr(block, "rigid_body", None):
                return True
            if any(each.type in SIMULATIONS for each in getattr(block, "modifiers", ())):
                return True
            for driver in map(driver_of, drivers_of(block)):
                reads_context = any(each.type == "CONTEXT_PROP" for each in driver.variables)
                if reads_context or "bpy" in driver.expression:
                    return True
        return False

    def drivers(self, block: ID, bone: str) -> list[FCurve]:
        if block not in self._drivers:
            self._drivers[block] = defaultdict(list)
            for curve in drivers_of(block):
                self._drivers[block][split_bone(curve.data_path)[0]].append(curve)
        return self._drivers[block].get(bone, [])

    def ik_tips(self, rig: Object, bone: str) -> list[str]:
        """The bones whose IK turns this one."""
        if rig not in self._ik_tips:
            self._ik_tips[rig] = defaultdict(list)
            for tip in pose_bones(rig):
                for constraint in tip.constraints.values():
                    if isinstance(constraint, SOLVERS):
                        for member in ik_chain(tip, constraint):
                            self._ik_tips[rig][member.name].append(tip.name)
        return self._ik_tips[rig].get(bone, [])

    def _inputs(self, node: Node) -> Iterator[Node]:
        block, bone, raw = node
        if raw:
            yield from driver_inputs(self.drivers(block, bone))
        elif bone == EVERY_BONE:
            yield from _geometry_inputs(block)
        elif bone:
            yield from self._bone_inputs(block, bone)
        else:
            placing = [c for c in self.drivers(block, "") if not c.data_path.startswith("[")]
            yield from driver_inputs(placing)
            yield from _parent_inputs(block)
            yield from constraint_inputs(block.constraints)

    def _bone_inputs(self, rig: Object, name: str) -> Iterator[Node]:
        bone = pose_bones(rig)[name]
        yield from (Node(rig), Node(rig, name, raw=True))
        yield from driver_inputs(self.drivers(armature_of(rig), name))
        if bone.parent:
            yield Node(rig, bone.parent.name)
        yield from (Node(rig, tip) for tip in self.ik_tips(rig, name))
        counted = (x for x in bone.constraints if (name, x.name) not in self._ignored)
        yield from constraint_inputs(counted)


def node_at(target: Object, part: str = "") -> Node:
    """The node for an object and, if named, one of its bones or vertex groups."""
    if part and target.type == "ARMATURE":
        return Node(target, part if part in pose_bones(target) else "")
    return Node(target, EVERY_BONE if part else "")


def constraint_inputs(constraints: Iterable[Constraint]) -> Iterator[Node]:
    for constraint in constraints:
        if is_idle(constraint):
            continue
        follows_curve = constraint.type == "ARMATURE" or getattr(
            constraint, "use_bbone_shape", False
        )
        for holder, attribute in object_pointers(constraint):
            target = getattr(holder, attribute)
            node = node_at(target, getattr(holder, SUBTARGETS.get(attribute, ""), ""))
            yield Node(target, EVERY_BONE) if constraint.type in NEEDS_GEOMETRY else node
            if follows_curve and target.type == "ARMATURE" and node.bone:
                yield from (Node(target, name) for name in _handles(rest_bones(target)[node.bone]))


def _handles(bone: Bone) -> list[str]:
    if bone.bbone_segments == 1:
        return []
    handles = (bone.bbone_custom_handle_start, bone.bbone_custom_handle_end, *bone.children)
    return [handle.name for handle in handles if handle]


def driver_inputs(curves: Iterable[FCurve]) -> Iterator[Node]:
    for curve in curves:
        if driver_of(curve).use_self and isinstance(curve.id_data, Object):
            yield Node(curve.id_data, EVERY_BONE)
        for variable in driver_of(curve).variables:
            for target in variable.targets:
                if (block := cast("Object | None", target.id)) is None:
                    continue
                if variable.type != "SINGLE_PROP":
                    yield node_at(block, target.bone_target)
                    continue
                bone, rest = split_bone(target.data_path)
                if isinstance(block, Object) and rest.startswith(RESULT_PROPERTIES):
                    yield node_at(block, bone)
                else:
                    yield Node(block, bone, raw=True)


def _parent_inputs(child: Object) -> Iterator[Node]:
    if child.parent is None:
        return
    if child.parent_type == "BONE":
        yield node_at(child.parent, child.parent_bone)
    elif child.parent_type.startswith("VERTEX") or child.parent.type == "CURVE":
        yield Node(child.parent, EVERY_BONE)
    else:
        yield Node(child.parent)


def _geometry_inputs(owner: Object) -> Iterator[Node]:
    yield from (Node(owner), Node(owner, raw=True))
    if owner.type == "ARMATURE":
        yield from (Node(owner, bone.name) for bone in pose_bones(owner))
    for modifier in owner.modifiers:
        for attribute in ("object", "target"):
            source = getattr(modifier, attribute, None)
            if isinstance(source, Object):
                bone = getattr(modifier, "subtarget", "")
                yield node_at(source, bone) if bone else Node(source, EVERY_BONE)


def bones_behind(rig: Object, bones: Iterable[str]) -> set[str]:
    """These bones and all that move them. The armature object is the empty name."""
    nodes = Dependencies().upstream(Node(rig, bone) for bone in bones)
    return {node.bone for node in nodes if node.block == rig}
