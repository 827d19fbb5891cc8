"""The rest pose as a plain tree, which is much faster to walk than Blender's own bones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import cast

import numpy as np
from bpy.types import Object
from mathutils import Vector

from .. import names
from ..blender.bones import rest_bones
from ..blender.typed import read_all
from .naming import Hint, Role, hint


@dataclass(eq=False, repr=False)
class Joint:
    name: str
    hint: Hint
    head: Vector
    tail: Vector
    parent: "Joint | None" = None
    children: list["Joint"] = field(default_factory=list)
    # The length of the longest path from this joint down to a leaf.
    reach: float = 0.0

    @property
    def role(self) -> Role:
        return self.hint.role

    def distance(self, other: "Joint") -> float:
        return (self.head - other.head).length

    def reach_through(self, child: "Joint") -> float:
        return self.distance(child) + child.reach

    def ancestors(self) -> Iterator["Joint"]:
        """Nearest first."""
        joint = self.parent
        while joint:
            yield joint
            joint = joint.parent

    def descendants(self) -> list["Joint"]:
        """Nearest first."""
        found = list(self.children)
        for joint in found:
            found.extend(joint.children)
        return found

    def main_path(self) -> list["Joint"]:
        """This joint and the longest line of joints below it."""
        path = [self]
        while path[-1].children:
            path.append(max(path[-1].children, key=path[-1].reach_through))
        return path

    def path_from(self, ancestor: "Joint") -> list["Joint"]:
        """Parent to child, both included; empty if that is not an ancestor."""
        line = [self, *self.ancestors()]
        return line[line.index(ancestor) :: -1] if ancestor in line else []


@dataclass(eq=False)
class Tree:
    """Equal rest poses give the same object, so it can be the key of a cache."""

    joints: dict[str, Joint]


def read_tree(rig: Object) -> Tree:
    """The rig's own bones, without any posing controls."""
    if rig.type != "ARMATURE":
        return Tree({})
    bones = rest_bones(rig)
    points = np.array([read_all(bones, end, 3) for end in ("head_local", "tail_local")])
    family = tuple((bone.name, parent.name if (parent := bone.parent) else "") for bone in bones)
    added = frozenset(bone.name for bone in bones if bone.get(names.ROLE_TAG) is not None)
    return _build_tree(family, points.tobytes(), added)


@lru_cache(maxsize=16)
def _build_tree(
    family: tuple[tuple[str, str], ...], points: bytes, skipped: frozenset[str]
) -> Tree:
    heads, tails = np.frombuffer(points, dtype=np.float32).reshape(2, len(family), 3).tolist()
    own = zip(family, heads, tails, strict=True)
    joints = [Joint(x, hint(x), Vector(head), Vector(tail)) for (x, _), head, tail in own]
    return tree_of([joint for joint in joints if joint.name not in skipped], dict(family))


def tree_of(loose: Sequence[Joint], parents: Mapping[str, str]) -> Tree:
    joints = {joint.name: joint for joint in loose}
    for joint in loose:
        joint.parent = joints.get(parents[joint.name])
        if joint.parent:
            joint.parent.children.append(joint)
    for root in (joint for joint in loose if joint.parent is None):
        for joint in (*reversed(root.descendants()), root):
            joint.reach = max(map(joint.reach_through, joint.children), default=0.0)
    return Tree(joints)


def common_ancestor(joints: Sequence[Joint]) -> Joint | None:
    """The lowest joint that is above all of these."""
    if not joints:
        return None
    shared = set.intersection(*(set(joint.ancestors()) for joint in joints))
    return next((joint for joint in joints[0].ancestors() if joint in shared), None)


def cross(a: Vector, b: Vector) -> Vector:
    return cast("Vector", a.cross(b))


def nearest_axis(direction: Vector) -> Vector:
    index = max(range(3), key=lambda i: abs(direction[i]))
    return Vector([(i == index) * (1.0 if direction[index] > 0 else -1.0) for i in range(3)])


def mean(vectors: Iterable[Vector]) -> Vector:
    items = list(vectors)
    return sum(items, Vector((0.0, 0.0, 0.0))) / max(len(items), 1)


def across(vector: Vector, axis: Vector) -> Vector:
    """The part of the vector at right angles to the axis."""
    direction = axis.normalized()
    return vector - direction * vector.dot(direction)
