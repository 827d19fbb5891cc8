"""Get a cleaned file ready for whoever reads it next, and write it."""

from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Object

from ...blender import nla, scenes
from ...blender.journal import Journal
from ...blender.layers import Channel
from ...errors import IKLockError
from ...formats import blend, bvh, fbx_export, files, gltf_export, operators
from ...formats.document import Document, Take, needs_whole_scene
from ...formats.linked import Linked
from ...formats.rebuilding import Nodes
from ...motion.channels import DEFAULTS
from .. import upkeep
from ..export.engines import RigNodes, exported_rigs, fit_to_engine, misread, read_nodes
from ..export.size import require_room_for_clips, require_room_for_scene
from ..locks.bake import bake
from .table import CleanedActions
from .unkeyed import hold_unkeyed, keyed_in_any, own_clips, resting_values

EXPORTERS = {".blend": blend.save, ".bvh": bvh.save, ".fbx": fbx_export.save} | dict.fromkeys(
    files.GLTF_ENDINGS, gltf_export.save
)
EMBED_IMAGES = (".fbx", *files.GLTF_ENDINGS)
#: Their exporters hold all the motion at once.
HELD_WHOLE = FOR_GAMES = EMBED_IMAGES
BVH_UNITS = {
    "millimetres": 0.001,
    "centimetres": 0.01,
    "inches": 0.0254,
    "the unit of CMU's capture": 0.0254 / 0.45,
    "decimetres": 0.1,
    "feet": 0.3048,
}
HUMAN_SIZE, LARGEST_IN_METRES = 1.65, 4.0


def require_room(document: Document, rig: Object, takes: dict[str, Take]) -> None:
    """For the exporter of a file that is written anew."""
    if document.original or files.ending(document.target) not in HELD_WHOLE:
        return
    try:
        if not needs_whole_scene(rig):
            require_room_for_clips({rig: [take.clips[rig] for take in takes.values()]})
        if document.is_blend:
            require_room_for_scene(scenes.current_scene(), [rig])
    except IKLockError as error:
        if document.keeps_format:
            raise
        raise IKLockError(f"{error}. A file that keeps its format may be larger") from error


def write(document: Document, rig: Object, playing: str, overwrite: bool) -> None:
    """Whole or not at all. `playing` names the clip that a format for only one is to hold."""
    ending = files.ending(document.target)
    with files.replacing(document.target, overwrite=overwrite) as path:
        nodes = document.original if isinstance(document.original, Nodes) else None
        rigs = _nodes_by_rig(document)
        if not document.original:
            if ending in EMBED_IMAGES:
                _keep_real_images(document)
            EXPORTERS[ending](document, rig, playing, path)
            if ending in FOR_GAMES:
                nodes = read_nodes(path)
                rigs = exported_rigs(nodes, scenes.current_scene().objects)
        if nodes and document.engine:
            fit_to_engine(nodes, rigs, document.engine, _unit_of(document, rig))
        elif nodes and (reason := misread(nodes, rig, rigs.get(rig, {}))):
            document.notes.append(
                f"A game engine would misread the root motion, because {reason}. "
                "Add --engine with unity, unreal or godot"
            )
        if written := document.original or (nodes if document.engine else None):
            path.write_bytes(written.encode(ending))


def _nodes_by_rig(document: Document) -> dict[Object, RigNodes]:
    found: dict[Object, dict[str, int]] = {}
    for (owner, bone), node in document.nodes.items() if document.original else ():
        if owner.pose:
            found.setdefault(owner, {})[bone] = node
    return dict(found)


def _unit_of(document: Document, rig: Object) -> float:
    """In metres. A BVH does not say, so it is the one that gives the figure a human's size."""
    if files.ending(document.path) != ".bvh":
        return 1.0
    size = scenes.figure_size(rig)
    name = min(BVH_UNITS, key=lambda x: abs(np.log(BVH_UNITS[x] * size / HUMAN_SIZE)))
    if size < LARGEST_IN_METRES:
        return 1.0
    document.notes.append(
        f"A BVH file has no unit. It was taken to be in {name}, which makes the skeleton "
        f"{BVH_UNITS[name] * size:.2f} m tall. If that is wrong, scale it in the engine's importer"
    )
    return BVH_UNITS[name]


def _keep_real_images(document: Document) -> None:
    """An exporter embeds whichever file an image names."""
    linked = Linked(document.path, document.notes)
    image: Image
    for image in [each for each in bpy.data.images if each.users and not each.packed_file]:
        name = image.filepath
        path = Path(bpy.path.abspath(name, library=image.library))
        if not path.is_file():
            continue
        if np.array(image.size)[0]:
            linked.note_if_outside(name, path)
            image.buffers_free()
        else:
            linked.note_not_an_image(name)
            bpy.data.images.remove(image)


def hold_between_takes(document: Document, rig: Object, as_read: dict[Channel, float]) -> None:
    """Have every clip key what any does, so that none starts as the one before has ended."""
    if document.original or document.stays_blend:
        return
    if document.is_blend:
        # Strips that play together may each rely on the other's channels.
        clips = [] if needs_whole_scene(rig) else own_clips(rig)
        values = resting_values(rig, clips)
    else:
        clips = [take.clips[rig] for take in document.takes.values() if rig in take.clips]
        values = {x: as_read.get(x, DEFAULTS[x[1]][x[2]]) for x in keyed_in_any(clips)}
    hold_unkeyed(clips, values, Journal())


def show_result(
    document: Document, rig: Object, takes: dict[str, Take], clips: CleanedActions, are_all: bool
) -> None:
    """Have the first cleaned clip playing, for the exporter or for whoever opens the .blend."""
    if document.original:
        return
    name, report = next(iter(clips.items()))
    scene, is_blend = scenes.current_scene(), files.ending(document.target) == ".blend"
    if not (document.plays_as_saved(rig, takes.get(name)) or (are_all and document.stays_blend)):
        nla.require_not_tweaking(rig)
        document.play(takes[name], Journal())
        upkeep.settle()
    if not document.stays_blend:
        step = scenes.time_stretch(scene)
        scene.frame_start, scene.frame_end = (round(report.frames[end] / step) for end in (0, -1))
    if not is_blend:
        _bake_live_locks(rig)
        operators.reveal(rig)


def _bake_live_locks(rig: Object) -> None:
    """Their empties would be exported too. If keys cannot replace them, the exporter samples."""
    if locks := upkeep.locks_of(rig, all_actions=True):
        with suppress(IKLockError):
            bake(locks)
