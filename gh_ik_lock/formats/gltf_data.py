"""glTF as JSON and buffers: checked for Blender's importer, and given cleaned curves."""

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
from .files import MOST_BYTES, damaged

FLOAT = 5126
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
USUAL_RATES = (24, 25, 30, 48, 50, 60, 72, 90, 100, 120, 240)
#: Keys that are further apart are poses to blend between, not frames.
SLOWEST_RATE = 12


@dataclass
class Gltf:
    """Everything is held in memory, so it is written as one file that can go in any folder."""

    tree: dict[str, Any]
    buffers: list[bytearray]

    @property
    def animations(self) -> list[dict[str, Any]]:
        return list(self.tree.get("animations", []))

    def floats(self, index: int) -> Array:
        """An accessor's rows; none if they are stored in another way than as plain floats."""
        accessor = self.tree["accessors"][index]
        width = WIDTHS[accessor["type"]]
        view = self.tree["bufferViews"][accessor["bufferView"]] if "bufferView" in accessor else {}
        if not view or "extensions" in view or accessor["componentType"] != FLOAT:
            return np.empty((0, width))
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        data = np.frombuffer(self.buffers[view["buffer"]], "<f4", accessor["count"] * width, start)
        return data.reshape(-1, width).astype(float)

    def key_times(self, animation: dict[str, Any]) -> Array:
        inputs = {sampler["input"] for sampler in animation["samplers"]}
        return np.unique(np.concatenate([np.empty((0, 1)), *map(self.floats, inputs)]))

    def frame_rate(self) -> int:
        """glTF counts in seconds. This is the lowest rate that puts its keys on whole frames."""
        clips = [self.key_times(animation) for animation in self.animations]
        times = np.concatenate([[0.0], *clips])
        own = round(1 / np.median(np.concatenate([[1 / 30], *map(np.diff, clips)])))
        if SLOWEST_RATE <= own <= USUAL_RATES[-1] and _share_on_frames(times, own) == 1:
            return int(own)
        hits = [_share_on_frames(times, rate) for rate in USUAL_RATES]
        if max(hits) > 0.75:
            return next(
                r for r, hit in zip(USUAL_RATES, hits, strict=True) if hit > 0.85 * max(hits)
            )
        return int(np.clip(own, USUAL_RATES[0], USUAL_RATES[-1]))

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


def _share_on_frames(times: Array, rate: int) -> float:
    return float(np.mean(np.abs(times * rate - np.round(times * rate)) < 0.02))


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


def graft(original: Gltf, index: int, cleaned: Gltf, changed: set[tuple[int, str, str]]) -> bool:
    """Give one animation the cleaned curve of each (node, bone name, path), if all are there."""
    animation, source = original.animations[index], cleaned.animations[0]
    first, last = original.key_times(animation)[[0, -1]]
    joints = {node for skin in cleaned.tree["skins"] for node in skin["joints"]}
    samplers = {
        (cleaned.tree["nodes"][target["node"]]["name"], target["path"]): channel["sampler"]
        for channel in source["channels"]
        if (target := channel["target"])["node"] in joints
    }
    if not all((bone, path) in samplers for _, bone, path in changed):
        return False
    for node, bone, path in sorted(changed):
        sampler = source["samplers"][samplers[bone, path]]
        # The clip keeps its length, even where that is not a whole number of frames.
        times, rows = np.unique(cleaned.floats(sampler["input"]).clip(first, last), True)
        values = cleaned.floats(sampler["output"])[rows]
        new = {
            "input": original.add_floats(times[:, None], "SCALAR"),
            "output": original.add_floats(values, f"VEC{values.shape[1]}"),
            "interpolation": "LINEAR",
        }
        _set_sampler(animation, {"node": node, "path": path}, new)
    return True


def _set_sampler(animation: dict[str, Any], target: dict[str, Any], new: dict[str, Any]) -> None:
    channels, samplers = animation["channels"], animation["samplers"]
    channel = next((each for each in channels if target.items() <= each["target"].items()), None)
    if channel is None:
        channels.append(channel := {"sampler": -1, "target": target})
    elif sum(each["sampler"] == channel["sampler"] for each in channels) == 1:
        samplers[channel["sampler"]] = new
        return
    channel["sampler"] = len(samplers)
    samplers.append(new)
