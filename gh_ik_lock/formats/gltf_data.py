"""glTF as JSON and buffers, checked for Blender's importer."""

import base64
import binascii
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..errors import IKLockError
from ..motion.arrays import Array, Seconds
from . import gltf_check
from .files import damaged, malformed
from .gltf_check import FLOAT, TYPES, WIDTHS, Json
from .linked import Linked
from .size import require_take

#: How many numbers a key has.
KEY_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3}
POINTER = "KHR_animation_pointer"


@dataclass
class Gltf:
    """Everything is held in memory, so it is written as one file that can go in any folder."""

    tree: Json
    buffers: list[bytearray]
    #: About the other files that it names.
    notes: list[str] = field(default_factory=list)

    @property
    def animations(self) -> list[Json]:
        return list(self.tree.get("animations", []))

    def copy(self) -> "Gltf":
        return Gltf(json.loads(json.dumps(self.tree)), [bytearray(x) for x in self.buffers])

    def floats(self, index: int) -> Array:
        """An accessor's rows; none if they are compressed."""
        accessor = self.tree["accessors"][index]
        count, width, kind = accessor["count"], WIDTHS[accessor["type"]], accessor["componentType"]
        if self._is_packed(accessor):
            return np.empty((0, width))
        rows = self._stored(accessor, count, width, kind).astype(float)
        if sparse := accessor.get("sparse"):
            places = self._stored(
                sparse["indices"], sparse["count"], 1, sparse["indices"]["componentType"]
            )
            rows[places[:, 0]] = self._stored(sparse["values"], sparse["count"], width, kind)
        is_scaled = accessor.get("normalized") and kind != FLOAT
        return np.maximum(rows / np.iinfo(TYPES[kind]).max, -1) if is_scaled else rows

    def _is_packed(self, accessor: Json) -> bool:
        view = self.tree["bufferViews"][accessor["bufferView"]] if "bufferView" in accessor else {}
        return "extensions" in view and not self.buffers[view["buffer"]]

    def _stored(self, entry: Json, count: int, width: int, kind: int) -> Array:
        if "bufferView" not in entry:
            require_take(count)
            return np.zeros((count, width))
        view, size = self.tree["bufferViews"][entry["bufferView"]], np.dtype(TYPES[kind]).itemsize
        start = view.get("byteOffset", 0) + entry.get("byteOffset", 0)
        strides = view.get("byteStride") or size * width, size
        return np.ndarray(
            (count, width), TYPES[kind], self.buffers[view["buffer"]], start, strides
        ).copy()

    def key_times(self, animation: Json) -> Seconds:
        found = [np.empty(0)]
        for index in {sampler["input"] for sampler in animation["samplers"]}:
            accessor = self.tree["accessors"][index]
            if self._is_packed(accessor):
                require_take(accessor["count"])
                found.append(np.linspace(accessor["min"][0], accessor["max"][0], accessor["count"]))
            else:
                found.append(self.floats(index)[:, 0])
        return np.unique(np.concatenate(found))

    def stretch_time(self, factor: float) -> None:
        """Only for curves without tangents."""
        for animation in self.animations if factor != 1 else ():
            self._retime(animation, lambda times: times * factor)

    def start_at_zero(self, animation: Json, start: float) -> None:
        if start:
            self._retime(animation, lambda times: (times - start).clip(0))

    def _retime(self, animation: Json, change: Callable[[Array], Array]) -> None:
        inputs = {sampler["input"] for sampler in animation["samplers"]}
        new = {index: self.add_floats(change(self.floats(index))) for index in inputs}
        for sampler in animation["samplers"]:
            sampler["input"] = new[sampler["input"]]

    def add_floats(self, rows: Array, component: int = FLOAT) -> int:
        """Store rows of numbers, vectors or 4×4 matrices, and return their accessor."""
        kind = next(name for name, width in WIDTHS.items() if width == rows.shape[1])
        rows, buffer = rows.astype(TYPES[component]), self.buffers[0]
        buffer += bytes(-len(buffer) % 4)
        view = {"buffer": 0, "byteOffset": len(buffer), "byteLength": rows.nbytes}
        buffer += rows.tobytes()
        self.tree["bufferViews"].append(view)
        accessor = {"bufferView": len(self.tree["bufferViews"]) - 1, "componentType": component}
        limits = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.tree["accessors"].append({**accessor, "count": len(rows), "type": kind, **limits})
        return len(self.tree["accessors"]) - 1

    def encode(self, binary: bool) -> bytes:
        entries = [dict(entry) for entry in self.tree.get("buffers", [])]
        for index, (entry, data) in enumerate(zip(entries, self.buffers, strict=True)):
            entry["byteLength"] = len(data) or entry["byteLength"]
            if data and (index or not binary):
                entry["uri"] = _data_uri(data, "application/octet-stream")
        tree = {**self.tree, "buffers": entries} if entries else self.tree
        text = json.dumps(tree, indent=None if binary else 1).encode()
        if not binary:
            return text
        parts = _chunk(b"JSON", text, b" ")
        parts += _chunk(b"BIN\0", self.buffers[0], b"\0") if self.buffers else []
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, parts))), *parts])


def _chunk(kind: bytes, data: bytes | bytearray, filler: bytes) -> list[bytes | bytearray]:
    padding = filler * (-len(data) % 4)
    return [struct.pack("<I4s", len(data) + len(padding), kind), data, padding]


def _data_uri(data: bytes | bytearray, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def read(path: Path) -> Gltf:
    text, packed = _unpack(path.read_bytes())
    tree = _parse(text)
    _aim_at_nodes(tree)
    linked = Linked(path, [])
    buffers = [_buffer(entry, packed, linked) for entry in tree.get("buffers", [])]
    _embed_images(tree, linked)
    gltf = Gltf(tree, buffers, linked.notes)
    _require_data(gltf)
    for number, animation in enumerate(gltf.animations):
        _require_keys(gltf, animation, f"animations[{number}]")
    return gltf


def _unpack(data: bytes) -> tuple[bytes, memoryview]:
    """The JSON, and the binary chunk of a .glb."""
    if not data.startswith(b"glTF"):
        return data, memoryview(b"")
    if len(data) < 20:
        raise damaged("glTF", "its header is incomplete")
    size, text_size = struct.unpack_from("<II", data, 8)
    if len(data) < size:
        raise damaged("glTF", f"it has {len(data):,} of {size:,} bytes")
    # Some writers pad the JSON with zeros.
    return data[20 : 20 + text_size].rstrip(b"\0"), memoryview(data)[28 + text_size : size]


def _parse(text: bytes) -> Json:
    if b"{" not in text[:4096].lstrip()[:64]:
        raise IKLockError("This is not a glTF file. Check its type")
    try:
        tree = gltf_check.tidied(json.loads(text))
    except json.JSONDecodeError as error:
        cause = f"its JSON breaks off at line {error.lineno}, column {error.colno}"
        raise damaged("glTF", cause) from error
    except UnicodeDecodeError as error:
        raise IKLockError("Its text is not in UTF-8, as glTF's must be. Save it as that") from error
    except (ValueError, RecursionError) as error:
        raise damaged("glTF", "its JSON cannot be read") from error
    if not isinstance(tree, dict) or not isinstance(tree.get("asset"), dict):
        raise IKLockError("This is not a glTF file: it has no 'asset'. Check its type")
    version = tree["asset"].get("version")
    if not str(version).startswith("2"):
        raise IKLockError("Only glTF 2 is supported. Export the file again as glTF 2.0")
    tree["asset"]["version"] = version if isinstance(version, str) else "2.0"
    gltf_check.require_valid(tree)
    return tree


def _aim_at_nodes(tree: Json) -> None:
    """A pointer to a node's transform says what a plain channel does, which every reader knows."""
    for target in (x["target"] for each in tree.get("animations", []) for x in each["channels"]):
        pointer = target.get("extensions", {}).get(POINTER, {}).get("pointer", "")
        if found := re.fullmatch(r"/nodes/(\d{1,9})/(translation|rotation|scale|weights)", pointer):
            if int(found[1]) >= len(tree.get("nodes", [])):
                raise malformed("glTF", f"an animation points at {pointer}, which is not there")
            target |= {"node": int(found[1]), "path": found[2]}
            del target["extensions"][POINTER]
            if not target["extensions"]:
                del target["extensions"]


def _buffer(entry: Json, packed: memoryview, linked: Linked) -> bytearray:
    uri = entry.pop("uri", None)
    data: bytes | memoryview
    if uri is None:
        # A compressed file names an empty buffer for a reader to unpack into.
        data = b"" if "extensions" in entry else packed
    elif uri.startswith("data:"):
        try:
            data = base64.b64decode(uri.partition(",")[2].encode() + b"==")
        except binascii.Error as error:
            raise damaged("glTF", "a buffer's text breaks off") from error
    else:
        data = linked.buffer(uri)
    if len(data) < entry["byteLength"] and "extensions" not in entry:
        raise damaged("glTF", f"a buffer has {len(data):,} of {entry['byteLength']:,} bytes")
    return bytearray(memoryview(data)[: entry["byteLength"]])


def _embed_images(tree: Json, linked: Linked) -> None:
    for image in tree.get("images", []):
        uri = image.get("uri", "data:")
        if not uri.startswith("data:") and (found := linked.image(uri)):
            image.setdefault("name", Path(unquote(uri)).stem)
            image["uri"] = _data_uri(*found)


def _require_data(gltf: Gltf) -> None:
    views = gltf.tree.get("bufferViews", [])
    for number, view in enumerate(views):
        size = gltf.tree["buffers"][view["buffer"]]["byteLength"]
        if view.get("byteOffset", 0) + view["byteLength"] > size:
            raise malformed("glTF", f"bufferViews[{number}] runs past the end of its buffer")
    for number, entry in enumerate(gltf.tree.get("accessors", [])):
        if "bufferView" in entry:
            view = views[entry["bufferView"]]
            row = WIDTHS[entry["type"]] * np.dtype(TYPES[entry["componentType"]]).itemsize
            stride = view.get("byteStride") or row
            last = entry.get("byteOffset", 0) + (entry["count"] - 1) * stride
            if last + row > view["byteLength"]:
                raise malformed("glTF", f"accessors[{number}] runs past the end of its data")


def _require_keys(gltf: Gltf, animation: Json, where: str) -> None:
    paths = {each["sampler"]: each["target"]["path"] for each in animation["channels"]}
    for number, sampler in enumerate(animation["samplers"]):
        if fault := _fault_in(gltf, sampler, paths.get(number, "")):
            raise malformed("glTF", f"{where}.samplers[{number}] {fault}")


def _fault_in(gltf: Gltf, sampler: Json, path: str) -> str:
    keys, values = (gltf.tree["accessors"][sampler[x]] for x in ("input", "output"))
    if not keys["count"] or keys["type"] != "SCALAR":
        return "has no times for its keys"
    if path in KEY_WIDTHS:
        needed = keys["count"] * (3 if sampler.get("interpolation") == "CUBICSPLINE" else 1)
        if values["count"] != needed:
            return f"has {values['count']:,} values, where its keys need {needed:,}"
        if WIDTHS[values["type"]] != KEY_WIDTHS[path]:
            return f"is a {path}, but has values of the type {values['type']}"
    try:
        times, rows = gltf.floats(sampler["input"]), gltf.floats(sampler["output"])
    except (ValueError, IndexError, TypeError):
        return "has keys that its data does not hold"
    if not (np.isfinite(times).all() and np.isfinite(rows).all()):
        return "has a key that is not a number"
    return "has keys whose times go backwards" * bool((np.diff(times[:, 0]) < 0).any())
