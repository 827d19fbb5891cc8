"""Binary FBX as a tree of elements.

Blender's own reader and writer unpack every mesh, and replace the file's id and date. Here a value
stays the bytes that it was until it is replaced, so an unchanged tree is written as it was read.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import IKLockError
from .files import MOST_BYTES, damaged

MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
NUMBERS = {"Z": "b", "Y": "h", "B": "?", "C": "B", "I": "i", "F": "f", "D": "d", "L": "q"}
ARRAYS = {"b": "u1", "c": "u1", "i": "<i4", "l": "<i8", "f": "<f4", "d": "<f8"}
_SIZES = {ord(code): 1 + struct.calcsize(kind) for code, kind in NUMBERS.items()}
FOOTER_ID, FOOTER_END = 16, 140
OLDEST_VERSION = 7100


class TooOldError(Exception):
    """Its objects and takes are laid out in another way."""


def pack(code: str, value: Any) -> bytes:
    if code in NUMBERS:
        return code.encode() + struct.pack(f"<{NUMBERS[code]}", value)
    if code in ARRAYS:
        data = np.asarray(value, ARRAYS[code]).tobytes()
        is_packed = len(data) > 128
        data = zlib.compress(data, 1) if is_packed else data
        return code.encode() + struct.pack("<III", np.size(value), is_packed, len(data)) + data
    data = bytes(value.encode(errors="surrogateescape") if code == "S" else value)
    return code.encode() + struct.pack("<I", len(data)) + data


def unpack(raw: bytes) -> Any:
    code = chr(raw[0])
    if code in NUMBERS:
        return struct.unpack_from(f"<{NUMBERS[code]}", raw, 1)[0]
    if code in ARRAYS:
        count, is_packed, _ = struct.unpack_from("<III", raw, 1)
        data = zlib.decompressobj().decompress(raw[13:], MOST_BYTES) if is_packed else raw[13:]
        return np.frombuffer(data, ARRAYS[code], count)
    return raw[5:].decode(errors="surrogateescape") if code == "S" else raw[5:]


def array_length(raw: bytes) -> int:
    return int(struct.unpack_from("<I", raw, 1)[0])


@dataclass(eq=False, slots=True)
class Element:
    name: str
    raw: list[bytes] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)
    #: Whether it ends in a closing record even without children.
    is_block: bool = False

    def __getitem__(self, index: int) -> Any:
        return unpack(self.raw[index])

    def __setitem__(self, index: int, value: Any) -> None:
        self.raw[index] = pack(chr(self.raw[index][0]), value)

    def all(self, name: str) -> Iterator["Element"]:
        return (child for child in self.children if child.name == name)

    def first(self, name: str) -> "Element":
        """An empty one where there is none."""
        return next(self.all(name), None) or Element(name)

    def add(self, name: str, codes: str = "", *values: Any) -> "Element":
        """A new last child. `codes` has a letter for the type of each value."""
        self.children.append(Element(name, list(map(pack, codes, values))))
        return self.children[-1]

    def settings(self) -> dict[str, tuple[Any, ...]]:
        rows = self.first("Properties70").children
        return {row[0]: tuple(map(unpack, row.raw[4:])) for row in rows if row.raw}

    def set(self, name: str, kind: tuple[str, str, str], codes: str, *values: Any) -> None:
        """Add or replace one of the settings. `kind` is its type, label and flags."""
        table = next(self.all("Properties70"), None) or self.add("Properties70")
        table.children = [row for row in table.children if row[0] != name]
        table.add("P", f"SSSS{codes}", name, *kind, *values)


@dataclass
class Tree:
    version: int
    root: Element
    footer: bytes
    size: int

    @property
    def _record(self) -> struct.Struct:
        return struct.Struct("<QQQB" if self.version >= 7500 else "<IIIB")

    def encode(self) -> bytes:
        data = bytearray(MAGIC + struct.pack("<I", self.version))
        _write_children(self.root, data, self._record)
        # Writers differ in how they align the footer, so it stays as this one had it.
        padding = (self.size - len(data) - FOOTER_ID - FOOTER_END - 5) % 16 + 5
        return b"".join((data, self.footer[:FOOTER_ID], bytes(padding), self.footer[-FOOTER_END:]))


def parse(data: bytes) -> Tree:
    if not data.startswith(MAGIC[:18]):
        raise IKLockError("This is not an FBX file. Check its type")
    try:
        tree = Tree(struct.unpack_from("<I", data, len(MAGIC))[0], Element(""), b"", len(data))
        # Some old files have their bytes in the other order, and say so.
        if tree.version < OLDEST_VERSION or data[len(MAGIC) - 1]:
            raise TooOldError
        tree.footer = data[
            _read_children(tree.root, data, len(MAGIC) + 4, len(data), tree._record) :
        ]
    except (struct.error, IndexError, ValueError, RecursionError) as error:
        raise damaged("FBX", "its contents are incomplete") from error
    return tree


def _read_children(parent: Element, data: bytes, at: int, stop: int, record: struct.Struct) -> int:
    """Returns where they end."""
    while at < stop:
        end, count, _, name_size = record.unpack_from(data, at)
        at += record.size
        if not end:
            break
        if not at < end <= stop or count > end - at:
            raise ValueError("an element is longer than its parent")
        element = Element(data[at : at + name_size].decode("latin-1"))
        at += name_size
        for _ in range(count):
            size = _SIZES.get(data[at]) or _size_at(data, at)
            element.raw.append(data[at : at + size])
            at += size
        element.is_block = at < end
        _read_children(element, data, at, end, record)
        parent.children.append(element)
        at = end
    return at


def _size_at(data: bytes, at: int) -> int:
    start = 13 if chr(data[at]) in ARRAYS else 5
    return start + int(struct.unpack_from("<I", data, at + start - 4)[0])


def _write_children(parent: Element, data: bytearray, record: struct.Struct) -> None:
    closing = bytes(record.size)
    for element in parent.children:
        start, values = len(data), b"".join(element.raw)
        data += closing + element.name.encode("latin-1") + values
        if element.children or element.is_block:
            _write_children(element, data, record)
        record.pack_into(data, start, len(data), len(element.raw), len(values), len(element.name))
    data += closing
