"""Make a written file fit a game engine, or tell why its root motion would not."""

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from bpy.types import Object

from ... import names
from ...blender import tags
from ...blender.bones import rest_bones
from ...errors import IKLockError
from ...formats import fbx_tree, files, gltf_data
from ...formats.engines import Engine
from ...formats.fbx_nodes import FbxNodes
from ...formats.fbx_rebuilder import FbxRebuilder
from ...formats.gltf_nodes import GltfNodes
from ...formats.gltf_rebuilder import GltfRebuilder
from ...formats.rebuilding import GameSkeleton, Nodes, Rebuilder, rebuild
from ...motion import rotations
from .game_bones import game_parents, game_root

#: By bone, and by an empty name for the armature object: its node in a file.
RigNodes = Mapping[str, int]
NEW_ROOT = "Root"
#: Unreal leaves out the topmost node of a file from Blender if it has this name.
DROPPED_BY_UNREAL = "armature"


def read_nodes(path: Path) -> Nodes:
    if files.ending(path) == ".fbx":
        return FbxNodes(fbx_tree.parse(path.read_bytes()))
    return GltfNodes(gltf_data.read(path))


def exported_rigs(nodes: Nodes, objects: Iterable[Object]) -> dict[Object, RigNodes]:
    """In a file that Blender has just written, where nodes have the names of objects and bones."""
    children: dict[tuple[int | None, str], int] = {}
    for node in nodes.models:
        children.setdefault((nodes.parent_of(node), nodes.name_of(node)), node)
    found: dict[Object, RigNodes] = {}
    for rig in (each for each in objects if each.pose):
        for holder in (x for x in nodes.models if nodes.name_of(x) == rig.name):
            own = {"": holder}
            for bone in rest_bones(rig):
                parent = own.get(bone.parent.name if bone.parent else "", -1)
                if (parent, bone.name) in children:
                    own[bone.name] = children[parent, bone.name]
            if len(own) > len(found.get(rig, [""])):
                found[rig] = own
    return found


def fit_to_engine(
    nodes: Nodes,
    rigs: Mapping[Object, RigNodes],
    engine: Engine,
    metres: float = 1.0,
    *,
    keeps_times: bool = False,
) -> None:
    """Each rig's root becomes a topmost joint that is neither turned nor scaled.

    `metres` are in one of Blender's units. `keeps_times` is for a file that Blender has written.
    """
    try:
        rigs = {rig: _with_root(nodes, rig, own) for rig, own in rigs.items()}
        file: Rebuilder = (
            FbxRebuilder(nodes, engine.up, engine.centimetres)
            if isinstance(nodes, FbxNodes)
            else GltfRebuilder(nodes)
        )
        skeletons = [_skeleton(file, rig, own) for rig, own in rigs.items()]
        rebuild(file, skeletons, metres, keeps_times=keeps_times)
    except (ValueError, LookupError, zlib.error) as error:
        raise IKLockError(
            f"A mesh or a skin is incomplete, so the file cannot be fitted to {engine.label}. "
            "Export it again, or leave out the preset"
        ) from error


def _with_root(nodes: Nodes, rig: Object, own: RigNodes) -> RigNodes:
    if game_root(rig) in own:
        return own
    tops = [own[x.name] for x in rest_bones(rig) if not x.parent and x.name in own]
    return {**own, "": nodes.add_root(names.numbered(NEW_ROOT, own), tops)}


def _skeleton(file: Rebuilder, rig: Object, own: RigNodes) -> GameSkeleton:
    root = game_root(rig) if game_root(rig) in own else ""
    bones = {node: bone for bone, node in own.items() if bone}
    carriers = {file.old.parent_of(x) for x in file.old.models if x not in bones}
    weighted, laden = (
        {bones[x] for x in bones.keys() & each} for each in (file.weighted, carriers)
    )
    parents = game_parents(rig, root, weighted, laden)
    joints = {own[x]: own[parent] for x, parent in parents.items() if x in own and parent in own}
    name = file.old.name_of(own[root])
    is_control = root and tags.role_of(rest_bones(rig)[root])
    if is_control or name.lower() == DROPPED_BY_UNREAL or name in parents:
        name = names.numbered(NEW_ROOT, parents)
    file.make_root(own[root], name, joints)
    return GameSkeleton(own[root], joints, frozenset(bones.keys() - {own[root], *joints}))


def misread(nodes: Nodes, rig: Object, own: RigNodes) -> str:
    """Why an engine would get the root motion wrong; empty if none would."""
    root = own.get(game_root(rig))
    if root is None or not _travels(nodes, root, own):
        return ""
    name, above, line = nodes.name_of(root), nodes.parent_of(root), [root]
    while (parent := nodes.parent_of(line[0])) is not None:
        line.insert(0, parent)
    for node in line:
        if not np.allclose(nodes.in_scene(node)[:3, :3], np.eye(3), atol=1e-3):
            where = "" if node == root else f" above the root '{name}'"
            return f"'{nodes.name_of(node)}'{where} is turned or scaled"
    is_dropped = len(line) == 2 and nodes.name_of(line[0]).lower() == DROPPED_BY_UNREAL
    if isinstance(nodes, FbxNodes) and above is not None and not is_dropped:
        return f"Unreal takes it from '{nodes.name_of(line[0])}', and not from '{name}'"
    return ""


def _travels(nodes: Nodes, root: int, own: RigNodes) -> bool:
    joints = np.array([nodes.in_scene(node)[:3, 3] for node in own.values()])
    above = nodes.in_scene(nodes.parent_of(root))
    for take, keys in enumerate(each.keys for each in nodes.timings()):
        world = above @ nodes.local(take, root, np.linspace(keys[0], keys[-1], 9))
        way, turn = (
            np.ptp(world[:, :3, 3], axis=0),
            np.ptp(rotations.unit(world[:, :3, :3]), axis=0),
        )
        if way.max() > 0.01 * np.ptp(joints, axis=0).max() or turn.max() > 0.01:
            return True
    return False
