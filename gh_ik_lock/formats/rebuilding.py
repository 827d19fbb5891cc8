"""Give a file the skeleton that a game needs. No joint and no vertex moves in the world.

Each node gets a constant change of its own space, which takes out its scale, and a root's turn.
Skins are bound anew to make up for it, and every take is worked out again under the new parents.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..motion import fk, rotations
from ..motion.arrays import Matrices
from .fbx_nodes import FbxNodes
from .gltf_nodes import GltfNodes
from .nodes import differing, off_axis

Nodes = FbxNodes | GltfNodes
Parents = dict[int, int | None]


@dataclass(frozen=True)
class GameSkeleton:
    """The nodes of one character."""

    root: int
    #: The joints that stay, each with its new parent.
    parents: dict[int, int]
    controls: frozenset[int]


class Rebuilder(Protocol):
    """What differs between the formats."""

    #: The file that is changed, in its new axes and unit, and a copy of it as it was.
    @property
    def new(self) -> Nodes: ...
    @property
    def old(self) -> Nodes: ...

    #: The joints that a vertex is weighted to, and the meshes that joints deform.
    weighted: set[int]
    skinned: set[int]
    #: Nodes with a mesh, a camera or the like; and of those, the ones that must keep their scale.
    filled: set[int]
    rigid: set[int]
    can_remove: bool

    def make_root(self, node: int, name: str, joints: Collection[int]) -> None: ...

    def rebind(self, change: Matrices, spaces: Mapping[int, Matrices]) -> None:
        """A node that was at `world` is now at `change @ world @ spaces[node]`."""

    def remove(self, nodes: Collection[int]) -> None:
        """Nothing that stays hangs from them. This is the last step."""


def rebuild(
    file: Rebuilder, skeletons: list[GameSkeleton], scale: float, *, keeps_times: bool
) -> None:
    """`scale` makes it so many times as large. Takes start at zero, or keep their times."""
    old, new = file.old, file.new
    parents = _new_parents(file, skeletons)
    change = fk.inverted(new.to_blender) @ np.diag([scale] * 3 + [1]) @ old.to_blender
    rests = {node: change @ old.in_scene(node) for node in parents}
    roots = {each.root for each in skeletons}
    spaces = {
        node: _space(rest, is_squared=node in roots | file.skinned)
        if node not in file.rigid
        else np.eye(4)
        for node, rest in rests.items()
    }
    for root in roots if isinstance(new, FbxNodes) else ():
        inside = fk.inverted(rests[root] @ spaces[root])
        spaces[root] @= off_axis([inside @ rests[x] for x in parents if parents[x] == root])
    placed: dict[int | None, Matrices] = {None: np.eye(4)}
    for node, parent in parents.items():
        local = _within(placed, node, parent, rests[node] @ spaces[node])
        new.set_parent(node, parent)
        new.set_rest(node, local)
    file.rebind(change, spaces)
    for take, timing in enumerate(old.timings()):
        seconds = timing.seconds
        if not keeps_times:
            new.trim(take, seconds)
        now = seconds if keeps_times else seconds - seconds[0]
        world = _Worlds(partial(old.local, take, seconds=seconds), old, change)
        placed = {None: np.eye(4)}
        # A skinned mesh goes where its joints go.
        for node in (x for x in parents if x not in file.skinned or x in parents.values()):
            local = _within(placed, node, parents[node], world[node] @ spaces[node])
            if parts := differing(new.local(take, node, now), local):
                new.put(take, node, now, local, parts)
    file.remove(set(file.old.models) - parents.keys())


class _Worlds(dict[int | None, Matrices]):
    """Each node's matrices in one take, worked out when they are first asked for."""

    def __init__(self, local: partial[Matrices], nodes: Nodes, top: Matrices) -> None:
        super().__init__({None: top})
        self._local, self._nodes = local, nodes

    def __missing__(self, node: int) -> Matrices:
        self[node] = self[self._nodes.parent_of(node)] @ self._local(node)
        return self[node]


def _within(
    placed: dict[int | None, Matrices], node: int, parent: int | None, world: Matrices
) -> Matrices:
    """A file holds no shear, so each node is placed from where its parent has really got to."""
    local = rotations.compose(*rotations.decompose(fk.inverted(placed[parent]) @ world))
    placed[node] = placed[parent] @ local
    return local


def _space(rest: Matrices, *, is_squared: bool) -> Matrices:
    """What takes out its scale, and if it is to be squared also its turn."""
    space, axes = np.eye(4), rest[:3, :3]
    sizes = rotations.length(axes.T)
    if sizes.min() > 1e-9:
        is_turned = is_squared and np.linalg.det(axes) > 0
        space[:3, :3] = rotations.undone(axes) if is_turned else np.diag(1 / sizes)
    return space


def _new_parents(file: Rebuilder, skeletons: list[GameSkeleton]) -> Parents:
    """Of the nodes that stay. Every parent comes before its children."""
    old = file.old
    parents: Parents = {node: old.parent_of(node) for node in file.old.models}
    joints = {x for each in skeletons for x in (each.root, *each.parents)}
    doomed = {x for each in skeletons for x in each.controls}
    for each in skeletons:
        above = old.parent_of(each.root)
        while above is not None:
            doomed |= {above} - joints - file.filled - file.weighted
            above = old.parent_of(above)
        parents |= {each.root: None, **each.parents}
    for node in file.old.models:
        while (parent := parents[node]) in doomed:
            parents[node] = old.parent_of(parent)
    parents |= dict.fromkeys(file.skinned - joints)
    order = [x for x in parents if parents[x] is None and not (x in doomed and file.can_remove)]
    children: dict[int | None, list[int]] = {}
    for node in (x for x in parents if not (x in doomed and file.can_remove)):
        children.setdefault(parents[node], []).append(node)
    for node in order:
        order += children.get(node, ())
    return {node: parents[node] for node in order}
