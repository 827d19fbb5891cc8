"""Put what a clean-up changed back into the original file, and leave the rest of it alone.

Each node is moved in the world as its bone was. That needs no knowledge of how an importer turned
nodes into bones, and the motion of an object that the file lacks ends up in the topmost joints.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from bpy.types import Object

from ..blender import scenes
from ..blender.bones import rest_bones
from ..blender.curves import Clip, key_points
from ..blender.journal import Journal
from ..blender.keyed import KeyedBones
from ..blender.paths import split_bone
from ..blender.sampling import sample_object
from ..motion import fk, rotations
from ..motion.arrays import Frames, WorldMatrices
from .document import Document, Take
from .nodes import PARTS, NodeFile, differing

#: As a share of the figure's size: how far Blender may show a joint from where the file has it.
SAME_PLACE = 2e-3


@contextmanager
def grafting(document: Document, rig: Object, take: Take) -> Iterator[None]:
    """What the block does to the rig's clip, which must be playing, goes into the original."""
    if document.original is None or take.timing is None:
        yield
        return
    frames, clip, unkeyed = take.timing.whole_frames, take.clips[rig], Journal()
    scenes.keep_pose(rig, unkeyed)
    copy, place = clip.copy(), sample_object(rig, frames)
    try:
        yield
        changed = _changed_parts(copy, clip)
        if "" in changed and (rig, "") not in document.nodes:
            tops = [bone.name for bone in rest_bones(rig) if not bone.parent]
            changed |= {top: changed.get(top, set()) | changed[""] | {"location"} for top in tops}
        moved_to = sample_object(rig, frames)
        unkeyed.roll_back()
        before, after = (
            _in_world(rig, list(filter(None, changed)), frames, *each)
            for each in ((copy, place), (clip, moved_to))
        )
        _put_back(document, document.original, rig, take, changed, before, after)
    finally:
        copy.delete()


def _changed_parts(before: Clip, after: Clip) -> dict[str, set[str]]:
    """By bone; the object's name is empty."""
    old = {(each.data_path, each.array_index): each for each in before.curves}
    changed: dict[str, set[str]] = {}
    for curve in after.curves:
        twin = old.get((curve.data_path, curve.array_index))
        bone, prop = split_bone(curve.data_path)
        is_same = twin and np.array_equal(key_points(twin), key_points(curve))
        if not is_same and (part := prop.partition("_")[0]) in PARTS:
            changed.setdefault(bone, set()).add(part)
    return changed


def _in_world(
    rig: Object, bones: list[str], frames: Frames, clip: Clip, place: WorldMatrices
) -> dict[str, WorldMatrices]:
    """The object, these bones and their ancestors; every parent before its children."""
    pose = KeyedBones(rig, bones, frames, clip).pose()
    return {"": place} | {bone: place @ matrices for bone, matrices in pose.items()}


def _put_back(
    document: Document,
    original: NodeFile,
    rig: Object,
    take: Take,
    changed: dict[str, set[str]],
    before: dict[str, WorldMatrices],
    after: dict[str, WorldMatrices],
) -> None:
    assert take.timing is not None
    seconds = take.timing.seconds
    for bone in (each for each in before if each and (rig, each) not in document.nodes):
        children = [document.nodes[rig, child.name] for child in rest_bones(rig)[bone].children]
        document.nodes[rig, bone] = original.add_root(bone, children)
    old: dict[int | None, WorldMatrices] = {None: original.to_blender}

    def as_it_was(node: int | None) -> WorldMatrices:
        if node is not None and node not in old:
            local = original.local(take.number, node, seconds)
            old[node] = as_it_was(original.parent_of(node)) @ local
        return old[node]

    nodes = {bone: document.nodes[rig, bone] for bone in before if (rig, bone) in document.nodes}
    new = {x: after[bone] @ fk.inverted(before[bone]) @ as_it_was(x) for bone, x in nodes.items()}
    for bone, node in nodes.items():
        if bone in changed:
            parent = original.parent_of(node)
            above = new[parent] if parent in new else old[parent]
            local = fk.inverted(above) @ new[node]
            if parts := changed[bone] & differing(fk.inverted(old[parent]) @ old[node], local):
                original.put(take.number, node, seconds, local, parts)
    gaps = {
        bone: rotations.length((old[x] - before[bone])[:, :3, 3]).max()
        for bone, x in nodes.items()
        if bone
    }
    worst, size = max(gaps, key=gaps.__getitem__, default=""), scenes.figure_size(rig)
    if worst and gaps[worst] > SAME_PLACE * size:
        take.notes.append(
            f"Blender shows '{worst}' {gaps[worst] / size:.1%} of the figure's size from where the "
            "file has it, so the result may be as far off. Check the skeleton's scale and bind pose"
        )
