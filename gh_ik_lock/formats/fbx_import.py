"""Opening an FBX file.

Blender's importer ignores a take's range, its layers, its tangents and a fractional frame rate. So
it is given a copy in which each take has its nodes keyed on whole frames, as a game plays them.
"""

import glob
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from .. import names
from ..blender import scenes, versions
from ..blender.bones import rest_bones
from ..blender.curves import Clip, clips_in, key_points
from ..blender.layers import transform_channels
from ..blender.modes import edit_bones
from ..blender.paths import split_bone
from ..blender.typed import present
from ..errors import IKLockError
from ..motion.arrays import Seconds
from . import fbx_old, fbx_text, fbx_top_joints, fbx_tree, operators
from .document import Document
from .fbx_curves import Keys
from .fbx_nodes import CUSTOM_RATE, FbxNodes
from .fbx_scene import name_of, rename
from .files import damaged, ending, malformed
from .nodes import NODE_TAG, PARTS
from .size import glimpse, refusals
from .timing import Timing

ADD_ON = "io_scene_fbx"
CHANNELS = 10  # of a bone in Blender
#: The importer calls an action 'object|take|layer', cut to fit. The copy numbers the last two.
ACTION_NAME = re.compile(r"(.*)\|take (\d+)\|(\d+)(?:\.\d+)?", re.DOTALL)
LONGEST_OBJECT_NAME = 40
#: Fewer keys outside a take are only its run-up.
NOTABLE_SECONDS = 1.0


def load(document: Document) -> None:
    # Time zero is frame 1 to an animator, and frame 0 to the exporters.
    offset = int(ending(document.target) == ".blend")
    try:
        _load(document, _as_binary(document), offset)
    except fbx_tree.TooOldError:
        fbx_old.load(document, ADD_ON, offset)
    for rig in [each for each in scenes.current_scene().objects if each.pose]:
        _free_moving_joints(
            rig, [take.clips[rig] for take in document.takes.values() if rig in take.clips]
        )


def _as_binary(document: Document) -> bytes:
    data = document.path.read_bytes()
    if data.startswith(fbx_tree.MAGIC[:18]) or not (text := fbx_text.text_of(data)):
        return data
    tree = fbx_text.parse(text)
    document.notes += ["The ASCII FBX file was written as binary FBX"] * document.keeps_format
    return tree.encode()


def _load(document: Document, data: bytes, offset: int) -> None:
    copy = document.scratch / "tidy.fbx"
    try:
        original = FbxNodes(fbx_tree.parse(data))
        _require_valid(original)
        scene = original.scene
        found = original.timings(one_rate=not document.keeps_format)
        refused = refusals(
            [name_of(scene.objects[take.stack]) for take in original.takes],
            found,
            lambda take: _key_count(original, take, found[take]),
            lambda take: _key_times(original, take, found[take]),
            triangles=_triangles(original),
            can_set_aside=document.keeps_format and not document.engine,
        )
        found = [glimpse(x) if take in refused else x for take, x in enumerate(found)]
        tidy = FbxNodes(fbx_tree.parse(data))
        _make_plain(tidy, original, found)
        _tidy(tidy, found)
        if not document.keeps_format:
            _point_at_images(tidy, document.path.parent)
    except (ValueError, LookupError, TypeError, struct.error, zlib.error) as error:
        raise damaged("FBX", "its contents are incomplete") from error
    copy.write_bytes(tidy.encode(".fbx"))
    del tidy
    operators.start_empty(ADD_ON)
    with versions.fbx_lights_readable():
        operators.run(
            bpy.ops.import_scene.fbx,
            "Blender could not read this FBX file. Export it again as binary FBX 2013 or later",
            filepath=str(copy),
            anim_offset=offset,
            use_image_search=False,
        )
    document.find_nodes()
    document.spellings = {node: original.name_of(node) for node in original.models}
    document.original = original if document.keeps_format else None
    found = [replace(x, origin=x.origin - offset / x.rate) for x in found]
    _find_takes(document, original, found, refused)


def _require_valid(nodes: FbxNodes) -> None:
    scene = nodes.scene
    if not all(scene.tree.root.first(name).children for name in ("Objects", "Connections")):
        raise IKLockError("The file has no objects. Export it with its skeleton")
    if not 0 < scene.setting("UnitScaleFactor", 1.0) < np.inf:
        raise malformed("FBX", "its unit has no size")
    for node in nodes.models:
        above, seen = nodes.parent_of(node), {node}
        while above and above not in seen:
            seen.add(above)
            above = nodes.parent_of(above)
        if above:
            raise malformed("FBX", f"the parents of '{nodes.name_of(node)}' go round in a circle")
        with np.errstate(invalid="ignore"):
            is_finite = np.isfinite(nodes.local(None, node, np.zeros(1))).all()
        if not is_finite:
            raise malformed("FBX", f"the transform of '{nodes.name_of(node)}' is not a number")


def _key_count(nodes: FbxNodes, take: int, timing: Timing) -> int:
    """The importer keys all of a node's channels wherever one has a key."""
    moving = set()
    for (node, _), holder in nodes.takes[take].holders.items():
        curves = map(nodes.keys, nodes.curves_of(holder).values())
        if node not in moving and any(x.moves or timing.is_every_frame(x.times) for x in curves):
            moving.add(node)
    return CHANNELS * len(moving) * len(timing.whole_frames)


def _triangles(nodes: FbxNodes) -> int:
    """As if all faces were quads, since only the count of corners is stated."""
    meshes = (nodes.scene.objects[each] for each in nodes.scene.all("Geometry"))
    corners = (raw for mesh in meshes for raw in mesh.first("PolygonVertexIndex").raw)
    return sum(map(fbx_tree.array_length, corners)) // 2


def _key_times(nodes: FbxNodes, take: int, timing: Timing) -> Iterator[tuple[str, Seconds]]:
    for (node, _), holder in nodes.takes[take].holders.items():
        for curve in nodes.curves_of(holder).values():
            yield nodes.name_of(node), nodes.keys(curve).times.clip(*timing.keys[[0, -1]])


def _make_plain(tidy: FbxNodes, original: FbxNodes, found: list[Timing]) -> None:
    """One layer to a take, and one way to inherit a scale."""
    for take, timing in enumerate(found):
        tidy.merge_layers(take, timing.seconds)
    takes = [(None, np.zeros(1)), *enumerate(each.seconds for each in found)]
    odd = [
        node
        for node in original.models
        if any(original.inherits_oddly(take, node, x) for take, x in takes)
    ]
    for node in odd:
        tidy.set_rest(node, original.local(None, node, np.zeros(1))[0])
    for node, (take, timing) in product(odd, enumerate(found)):
        tidy.put(take, node, timing.seconds, original.local(take, node, timing.seconds), PARTS)


def _tidy(tidy: FbxNodes, found: list[Timing]) -> None:
    scene, rate = tidy.scene, round(found[0].rate) if found else 30
    header = scene.tree.root.first("GlobalSettings")
    header.set("TimeMode", ("enum", "", ""), "I", CUSTOM_RATE)
    header.set("CustomFrameRate", ("double", "Number", ""), "D", rate)
    for node in tidy.models:
        scene.objects[node].set(NODE_TAG, ("KString", "", "U"), "S", str(node))
        if scene.objects[node][2] != "LimbNode" and _has_long_name(tidy, node):
            rename(scene.objects[node], tidy.name_of(node)[: LONGEST_OBJECT_NAME // 4])
    moved = {node for number in range(len(found)) for node in _moved_nodes(tidy, number)}
    fbx_top_joints.keep_as_bones(tidy, moved)
    done: set[int] = set()
    for number, (take, timing) in enumerate(zip(tidy.takes, found, strict=True)):
        rename(scene.objects[take.stack], f"take {number}")
        # Else a node would stay where the take before has left it.
        for node in moved - _moved_nodes(tidy, number) if take.layer else ():
            place = tidy.values(None, node, "Lcl Translation", timing.keys[:1])[:, 0]
            tidy.set_keys(number, node, "Lcl Translation", 0, Keys.new(timing.keys[:1], place))
        of_nodes = set(tidy.curves_in(number))
        for level, (layer, _) in enumerate(scene.inputs(take.stack, "AnimationLayer")):
            rename(scene.objects[layer], str(level))
            holders = scene.inputs(layer, "AnimationCurveNode")
            curves = {x for holder, _ in holders for x in tidy.curves_of(holder).values()}
            for curve in curves - done:
                done.add(curve)
                _put_on_frames(tidy, curve, timing, rate, resample=curve in of_nodes)


def _has_long_name(nodes: FbxNodes, node: int) -> bool:
    return len(nodes.name_of(node).encode()) > LONGEST_OBJECT_NAME


def _point_at_images(tidy: FbxNodes, folder: Path) -> None:
    """The copy is in another folder, from which the importer would not find them."""
    for entry in (x for x in tidy.scene.objects.values() if x.name in ("Texture", "Video")):
        rows = [x for x in entry.children if x.name.lower() in ("relativefilename", "filename")]
        paths = [folder / each[0].replace("\\", "/") for each in reversed(rows) if each[0]]
        nearby = (each for path in paths[:1] for each in folder.rglob(glob.escape(path.name)))
        if found := next(filter(Path.is_file, chain(paths, nearby)), None):
            for row in rows:
                row[0] = "" if row.name == "RelativeFilename" else str(found.absolute())


def _moved_nodes(nodes: FbxNodes, take: int) -> set[int]:
    own = nodes.takes[take]
    layers = (own.holders, *map(nodes.holders_in, own.upper_layers))
    return {node for layer in layers for (node, _), x in layer.items() if nodes.curves_of(x)}


def _put_on_frames(
    tidy: FbxNodes, curve: int, timing: Timing, rate: int, *, resample: bool
) -> None:
    keys = tidy.keys(curve)
    if not len(keys.times):
        return
    if resample and not timing.is_every_frame(keys.times):
        seconds = timing.seconds if keys.moves else np.unique(timing.keys[[0, -1]])
        keys = Keys.new(seconds, keys.at(seconds))
    elif np.allclose(timing.frames(keys.times), keys.times * rate, rtol=0, atol=1e-5):
        return
    tidy.write_keys(curve, replace(keys, times=timing.frames(keys.times) / rate))


def _find_takes(
    document: Document, original: FbxNodes, found: list[Timing], refused: dict[int, str]
) -> None:
    scene, objects = original.scene, scenes.current_scene().objects
    owners = {each.name: each for each in objects}
    for (owner, bone), node in document.nodes.items():
        if not bone and _has_long_name(original, node):
            owner.name = names.fit(original.name_of(node))
    for number, own in enumerate(original.takes):
        document.add_take(name_of(scene.objects[own.stack]), found[number], refused.get(number, ""))
    takes = list(document.takes.values())
    for action in list(bpy.data.actions):
        if match := ACTION_NAME.fullmatch(action.name):
            player, own = owners.get(match[1]), original.takes[int(match[2])]
            layer = scene.inputs(own.stack, "AnimationLayer")[int(match[3])][0]
            labels = dict.fromkeys(name_of(scene.objects[each]) for each in (own.stack, layer))
            action.name = "|".join([player.name if player else match[1], *labels])
            clip = clips_in(action)[0]
            # Cameras, materials and shape keys get actions too, often under an object's name.
            if player and layer == own.layer and transform_channels(clip):
                takes[int(match[2])].clips[player] = clip
            takes[int(match[2])].actions += [action] * (layer == own.layer)
    for name, take in document.takes.items():
        moved = _moved_nodes(original, take.number)
        owners_moved = {owner for (owner, _), node in document.nodes.items() if node in moved}
        take.idle = frozenset(take.clips) - owners_moved
        # Several takes are often ranges of one timeline, and each has the keys of all.
        if len(takes) == 1:
            take.notes += _keys_left_out(name, original.all_key_times(0), found[0])


def _keys_left_out(name: str, keys: Seconds, timing: Timing) -> list[str]:
    """An engine may cut its own clips from all the keys, whatever the take's range says."""
    keyed, played = (np.ptp(each) if len(each) else 0.0 for each in (keys, timing.keys))
    return [
        f"'{name}' is {played:.1f} s long but has keys over {keyed:.1f} s, and only its own range "
        "was cleaned. For the rest, export it again with the whole range"
    ] * bool(keyed - played > NOTABLE_SECONDS)


def _free_moving_joints(rig: Object, clips: list[Clip]) -> None:
    """The importer connects a bone that lies on its parent's tail, even if its keys move it."""
    rest = rest_bones(rig)
    connected = {bone.name for bone in rest if bone.use_connect}
    # Root motion moves the children of a topmost bone.
    moving = {name for name in connected if not present(rest[name].parent).parent}
    for curve in (each for clip in clips for each in clip.curves) if connected else ():
        bone, prop = split_bone(curve.data_path)
        if prop == "location" and bone in connected - moving:
            reach = np.abs(key_points(curve)[:, 1]).max()
            moving |= {bone} if reach > 1e-3 * present(rest[bone].parent).length else set()
    if moving:
        with edit_bones(rig) as bones:
            for name in moving:
                bones[name].use_connect = False
