"""glTF as JSON and buffers, checked for Blender's importer."""

import base64
import json
import mimetypes
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ..errors import IKLockError
from ..motion.rotations import Array
from .files import MOST_BYTES, damaged, require_frame_count

FLOAT = 5126
TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", FLOAT: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


@dataclass
class Gltf:
    """Everything is held in memory, so it is written as one file that can go in any folder."""

    tree: dict[str, Any]
    buffers: list[bytearray]

    @property
    def animations(self) -> list[dict[str, Any]]:
        return list(self.tree.get("animations", []))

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
        return (
            np.maximum(rows / np.iinfo(TYPES[kind]).max, -1) if accessor.get("normalized") else rows
        )

    def _is_packed(self, accessor: dict[str, Any]) -> bool:
        views = (
            [self.tree["bufferViews"][accessor["bufferView"]]] if "bufferView" in accessor else []
        )
        return any("extensions" in view and not self.buffers[view["buffer"]] for view in views)

    def _stored(self, entry: dict[str, Any], count: int, width: int, kind: int) -> Array:
        if "bufferView" not in entry:
            require_frame_count(count)
            return np.zeros((count, width))
        view, size = self.tree["bufferViews"][entry["bufferView"]], np.dtype(TYPES[kind]).itemsize
        start = view.get("byteOffset", 0) + entry.get("byteOffset", 0)
        strides = view.get("byteStride", size * width), size
        return np.ndarray(
            (count, width), TYPES[kind], self.buffers[view["buffer"]], start, strides
        ).copy()

    def key_times(self, animation: dict[str, Any]) -> Array:
        found = [np.empty(0)]
        for index in {sampler["input"] for sampler in animation["samplers"]}:
            accessor = self.tree["accessors"][index]
            if self._is_packed(accessor):
                require_frame_count(accessor["count"])
                found.append(np.linspace(accessor["min"][0], accessor["max"][0], accessor["count"]))
            else:
                found.append(self.floats(index)[:, 0])
        return np.unique(np.concatenate(found))

    def stretch_time(self, factor: float) -> None:
        samplers = [each for animation in self.animations for each in animation["samplers"]]
        inputs = {each["input"] for each in samplers} if factor != 1 else ()
        new = {index: self.add_floats(self.floats(index) * factor, "SCALAR") for index in inputs}
        for sampler in samplers:
            sampler["input"] = new.get(sampler["input"], sampler["input"])

    def add_floats(self, rows: Array, kind: str) -> int:
        """Store the rows and return their accessor."""
        rows, buffer = rows.astype("<f4"), self.buffers[0]
        buffer += bytes(-len(buffer) % 4)
        view = {"buffer": 0, "byteOffset": len(buffer), "byteLength": rows.nbytes}
        buffer += rows.tobytes()
        self.tree["bufferViews"].append(view)
        accessor = {"bufferView": len(self.tree["bufferViews"]) - 1, "componentType": FLOAT}
        limits = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.tree["accessors"].append({**accessor, "count": len(rows), "type": kind, **limits})
        return len(self.tree["accessors"]) - 1

    def encode(self, binary: bool) -> bytes:
        entries = [dict(entry) for entry in self.tree.get("buffers", [])]
        for index, (entry, data) in enumerate(zip(entries, self.buffers, strict=True)):
            entry.pop("uri", None)
            entry["byteLength"] = len(data) or entry["byteLength"]
            if data and (index or not binary):
                entry["uri"] = _data_uri(data, "application/octet-stream")
        tree = {**self.tree, "buffers": entries} if entries else self.tree
        text = json.dumps(tree, indent=None if binary else 1).encode()
        if not binary:
            return text
        body = _chunk(b"JSON", text, b" ") + b"".join(
            _chunk(b"BIN\0", bytes(data), b"\0") for data in self.buffers[:1]
        )
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def _chunk(kind: bytes, data: bytes, padding: bytes) -> bytes:
    data += padding * (-len(data) % 4)
    return struct.pack("<I4s", len(data), kind) + data


def _data_uri(data: bytes | bytearray, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def read(path: Path) -> Gltf:
    data = path.read_bytes()
    try:
        text, packed = _unpack(data) if data.startswith(b"glTF") else (data, b"")
        if b"{" not in text.lstrip()[:64]:
            raise IKLockError("This is not a glTF file. Check its type")
        tree = json.loads(text)
        if not str(tree["asset"]["version"]).startswith("2"):
            raise IKLockError("Only glTF 2 is supported. Export the file again as glTF 2.0")
        gltf = Gltf(tree, [_buffer(entry, packed, path) for entry in tree.get("buffers", [])])
        _embed_images(tree, path)
        if not all(np.isfinite(gltf.key_times(each)).all() for each in gltf.animations):
            raise ValueError("a key's time is not a number")
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise damaged("glTF", f"no {error}" if isinstance(error, KeyError) else error) from error
    return gltf


def _unpack(data: bytes) -> tuple[bytes, bytes]:
    """The JSON and the binary chunk of a .glb."""
    size, text_size = struct.unpack_from("<II", data, 8)
    if len(data) < size:
        raise ValueError(f"it has {len(data):,} of {size:,} bytes")
    return data[20 : 20 + text_size], data[28 + text_size : size]


def _buffer(entry: dict[str, Any], packed: bytes, path: Path) -> bytearray:
    uri = entry.get("uri")
    if uri is None:
        # A compressed file names an empty buffer for a reader to unpack into.
        data = b"" if "extensions" in entry else packed
    elif uri.startswith("data:"):
        data = base64.b64decode(uri.partition(",")[2])
    elif (beside := _beside(path, uri)) is not None:
        data = beside
    else:
        raise IKLockError(f"Its data file '{unquote(uri)}' is missing. Put it beside the .gltf")
    if len(data) < entry["byteLength"] and "extensions" not in entry:
        raise ValueError(f"a buffer has {len(data):,} of {entry['byteLength']:,} bytes")
    return bytearray(data[: entry["byteLength"]])


def _beside(path: Path, uri: str) -> bytes | None:
    other = path.parent / unquote(uri).replace("\\", "/")
    if not other.is_file():
        return None
    if other.stat().st_size > MOST_BYTES:
        raise IKLockError(f"'{other.name}' is past the limit of {MOST_BYTES >> 30} GiB. Split it")
    return other.read_bytes()


def _embed_images(tree: dict[str, Any], path: Path) -> None:
    for image in tree.get("images", []):
        uri = image.get("uri", "data:")
        if not uri.startswith("data:") and (data := _beside(path, uri)):
            image.setdefault("name", Path(unquote(uri)).stem)
            image["uri"] = _data_uri(data, mimetypes.guess_type(uri)[0] or "image/png")
