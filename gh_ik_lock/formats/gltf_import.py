"""Opening a glTF file.

Blender's importer is given a copy in which each clip has its keys on whole frames, and names that
tell which node and which clip is which. The copy lacks whatever Blender cannot read.
"""

from collections.abc import Collection, Iterator

import bpy
import numpy as np
from mathutils import Vector

from .. import names
from ..blender import nla, scenes
from ..blender.bones import pose_bones
from ..blender.keyed import bone_under
from ..errors import IKLockError
from ..motion.arrays import Seconds
from . import gltf_data, operators, vrm
from .document import Document
from .files import GLTF_ENDINGS, VRM_ENDINGS, damaged, ending
from .gltf_check import WIDTHS, Json
from .gltf_data import Gltf
from .gltf_nodes import AT_REST, GltfNodes, sampled
from .nodes import NODE_TAG
from .size import glimpse, refusals
from .timing import Timing

ADD_ON = "io_scene_gltf2"
TRACK = "~{}~"
#: Extensions that pack the meshes, or any data.
PACKED_MESHES, PACKED_DATA = "KHR_draco_mesh_compression", "_meshopt_compression"
UNREAD_TEXTURES = ("KHR_texture_basisu", "EXT_texture_avif", "MSFT_texture_dds")


def load(document: Document) -> None:
    gltf = gltf_data.read(document.path)
    vrm.require_fit(gltf.tree, ending(document.target))
    document.notes += gltf.notes
    document.humanoid = vrm.humanoid(gltf.tree)
    required = gltf.tree.get("extensionsRequired", [])
    is_packed = any(name.endswith(PACKED_DATA) for name in required)
    if is_packed and ending(document.target) in VRM_ENDINGS:
        raise IKLockError(
            "A VRM with meshopt compression cannot be kept. Clean it before it is packed"
        )
    original = GltfNodes(gltf)
    document.original = original if document.keeps_format and not is_packed else None
    found = original.timings(one_rate=document.original is None)
    rate = round(found[0].rate) if found else 30
    refused = refusals(
        [_name(each, number) for number, each in enumerate(gltf.animations)],
        found,
        lambda take: _key_count(gltf, gltf.animations[take], found[take]),
        lambda take: () if is_packed else _key_times(original, gltf, gltf.animations[take]),
        triangles=_triangles(gltf),
        can_set_aside=document.original is not None and not document.engine,
    )
    found = [glimpse(x) if take in refused else x for take, x in enumerate(found)]
    tidy = gltf.copy()
    try:
        _add_missing_skin(tidy.tree, document.humanoid.values())
        _label(tidy)
        _unlink_images(tidy.tree)
        for take in refused:
            _cut_short(tidy, tidy.animations[take + 1], found[take])
        for animation, timing in () if is_packed else zip(tidy.animations[1:], found, strict=True):
            _put_on_frames(tidy, animation, timing, rate)
        document.notes += _leave_out_unreadable(tidy.tree, is_kept=bool(document.original))
    except (ValueError, LookupError, TypeError) as error:
        raise damaged("glTF", "its animations are incomplete") from error
    try:
        _import(document, tidy, rate)
    except IKLockError as error:
        if is_packed:
            raise IKLockError(
                "This Blender cannot unpack meshopt compression. Clean the file before it is packed"
            ) from error
        if _leave_out_pointers(tidy.tree):
            document.notes.append("Blender cannot read its animated materials, so they stand still")
        elif document.original and PACKED_MESHES in required:
            for node in tidy.tree["nodes"]:
                node.pop("mesh", None)
        else:
            raise
        _import(document, tidy, rate)
    document.find_nodes()
    document.spellings = {node: original.name_of(node) for node in document.nodes.values()}
    _find_takes(document, gltf, found, refused)
    if document.original is None:
        _place_on_bones(document, original)


def _import(document: Document, tidy: Gltf, rate: int) -> None:
    copy = document.scratch / "tidy.glb"
    copy.write_bytes(tidy.encode(binary=True))
    operators.start_empty(ADD_ON)
    scenes.set_frames_per_second(scenes.current_scene(), rate)
    operators.run(
        bpy.ops.import_scene.gltf,
        "Blender could not read this glTF file. Export it again",
        filepath=str(copy),
        bone_heuristic="BLENDER",
        disable_bone_shape=True,
        # The exporter writes the rest pose as the nodes' own.
        guess_original_bind_pose=ending(document.target) not in GLTF_ENDINGS,
    )


def _place_on_bones(document: Document, original: GltfNodes) -> None:
    """In a scaled armature, some versions of the importer slide an object along its bone."""
    scenes.refresh()
    for (owner, bone), node in document.nodes.items():
        under = None if bone else bone_under(owner)
        if under and (joint := document.nodes.get(under)) is not None:
            above = under[0].matrix_world @ pose_bones(under[0])[under[1]].matrix
            apart = original.in_scene(node) - original.in_scene(joint)
            way = (original.to_blender @ apart)[:3, 3]
            miss = above.translation + Vector(way.tolist()) - owner.matrix_world.translation
            owner.matrix_parent_inverse.translation += above.to_3x3().inverted_safe() @ miss


def _add_missing_skin(tree: Json, known: Collection[int]) -> None:
    """A file of clips alone may have none, and Blender would make its joints into objects."""
    skinned = {joint for skin in tree.get("skins", []) for joint in skin["joints"]}
    if skinned:
        # A humanoid's joint may carry no skin.
        if not skinned.issuperset(known):
            tree["skins"].append({"joints": sorted({*known})})
        return
    moved = (x["target"] for each in tree.get("animations", []) for x in each["channels"])
    joints = list({*known} or {x["node"] for x in moved if x["path"] == "rotation" and "node" in x})
    for joint in joints:
        joints += [x for x in tree["nodes"][joint].get("children", ()) if x not in joints]
    if joints:
        tree["skins"] = [{"joints": joints}]


def _label(tidy: Gltf) -> None:
    for number, node in enumerate(tidy.tree.get("nodes", [])):
        extras = node.get("extras")
        node["extras"] = {**(extras if isinstance(extras, dict) else {}), NODE_TAG: number}
    for number, animation in enumerate(tidy.animations):
        animation["name"] = TRACK.format(number)
    # The importer plays the first one. An empty one leaves every node where the file has it.
    tidy.tree["animations"] = [{"name": "~", "channels": [], "samplers": []}, *tidy.animations]


def _unlink_images(tree: Json) -> None:
    """What was not embedded is no image, and the importer would pack it all the same."""
    for image in tree.get("images", []):
        if not image.get("uri", "data:").startswith("data:"):
            image["uri"] = "missing.png"


def _to_sample(gltf: Gltf, animation: Json, timing: Timing) -> Iterator[bool]:
    """For each sampler. Blender blends rotations, and ignores tangents, in its own way."""
    paths = {each["sampler"]: each["target"]["path"] for each in animation["channels"]}
    for number, sampler in enumerate(animation["samplers"]):
        kind, path = sampler.get("interpolation", "LINEAR"), paths.get(number)
        is_curved = kind == "CUBICSPLINE" or (kind == "LINEAR" and path == "rotation")
        seconds = gltf.floats(sampler["input"])[:, 0] if is_curved and path in AT_REST else ()
        is_sparse = len(seconds) and not timing.is_every_frame(np.asarray(seconds))
        yield bool(is_sparse and np.ptp(gltf.floats(sampler["output"]), axis=0).any())


def _key_count(gltf: Gltf, animation: Json, timing: Timing) -> int:
    outputs = (gltf.tree["accessors"][each["output"]] for each in animation["samplers"])
    counts = [
        WIDTHS[output["type"]] * (len(timing.seconds) if is_sampled else output["count"])
        for output, is_sampled in zip(outputs, _to_sample(gltf, animation, timing), strict=True)
    ]
    return sum(counts[each["sampler"]] for each in animation["channels"])


def _triangles(gltf: Gltf) -> int:
    parts = (part for mesh in gltf.tree.get("meshes", []) for part in mesh["primitives"])
    corners = (part.get("indices", part["attributes"].get("POSITION")) for part in parts)
    return sum(int(gltf.tree["accessors"][x]["count"]) for x in corners if x is not None) // 3


def _name(animation: Json, number: int) -> str:
    return str(animation.get("name") or f"Anim_{number}")


def _key_times(nodes: GltfNodes, gltf: Gltf, animation: Json) -> Iterator[tuple[str, Seconds]]:
    for channel in animation["channels"]:
        node, sampler = channel["target"].get("node"), animation["samplers"][channel["sampler"]]
        name = channel["target"]["path"] if node is None else nodes.name_of(node)
        yield name, gltf.floats(sampler["input"])[:, 0]


def _cut_short(tidy: Gltf, animation: Json, timing: Timing) -> None:
    channels = [each for each in animation["channels"] if each["target"]["path"] in AT_REST]
    times, samplers = tidy.add_floats(timing.seconds[:, None]), list[dict[str, int]]()
    for channel in channels:
        values = sampled(tidy, animation["samplers"][channel["sampler"]], timing.seconds)
        channel["sampler"] = len(samplers)
        samplers.append({"input": times, "output": tidy.add_floats(values)})
    animation |= {"channels": channels, "samplers": samplers}


def _put_on_frames(tidy: Gltf, animation: Json, timing: Timing, rate: int) -> None:
    retimed: dict[bytes, int] = {}
    verdicts = list(_to_sample(tidy, animation, timing))
    for sampler, is_sampled in zip(animation["samplers"], verdicts, strict=True):
        seconds = tidy.floats(sampler["input"])[:, 0]
        if is_sampled:
            seconds, values = timing.seconds, sampled(tidy, sampler, timing.seconds)
            sampler |= {"output": tidy.add_floats(values), "interpolation": "LINEAR"}
        if (key := seconds.tobytes()) not in retimed:
            retimed[key] = tidy.add_floats(timing.frames(seconds)[:, None] / rate)
        sampler["input"] = retimed[key]


def _leave_out_unreadable(tree: Json, *, is_kept: bool) -> list[str]:
    """`is_kept` says that the original will be written, so the look does not matter here."""
    required = tree.get("extensionsRequired", [])
    unread = [name for name in required if name in UNREAD_TEXTURES]
    if is_kept or unread:
        tree["extensionsRequired"] = [] if is_kept else [x for x in required if x not in unread]
        for part in ("textures", "images"):
            tree.pop(part, None)
        _leave_out_pointers(tree)
        tree["materials"] = [_without_textures(each) for each in tree.get("materials", [])]
    return [
        f"Blender cannot read {name}, so the textures are lost" for name in unread if not is_kept
    ]


def _leave_out_pointers(tree: Json) -> bool:
    """They animate materials, lights and cameras. Returns whether there were any."""
    count = sum(len(each["channels"]) for each in tree["animations"])
    for animation in tree["animations"]:
        animation["channels"] = [x for x in animation["channels"] if "node" in x["target"]]
    return count > sum(len(each["channels"]) for each in tree["animations"])


def _without_textures(entry: Json) -> Json:
    return {
        key: _without_textures(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if not key.endswith("Texture")
    }


def _find_takes(
    document: Document, gltf: Gltf, found: list[Timing], refused: dict[int, str]
) -> None:
    """The importer gives each animation a muted track of its name."""
    labels = {
        TRACK.format(take): document.add_take(_name(each, take), found[take], refused.get(take, ""))
        for take, each in enumerate(gltf.animations)
    }
    objects = scenes.current_scene().objects
    keys = (getattr(each.data, "shape_keys", None) for each in objects)
    for owner in dict.fromkeys([*objects, *filter(None, keys)]):
        for placed in nla.placed_strips(owner):
            if (label := placed.track.name) in labels:
                name = labels[label]
                document.takes[name].actions.append(placed.action)
                if isinstance(owner, bpy.types.Object):
                    document.takes[name].clips[owner] = placed.clip
                else:
                    document.takes[name].shapes[owner] = placed.clip
                for part in (placed.track, placed.strip, placed.action):
                    if label in part.name:
                        part.name = names.fit(part.name.replace(label, name))
