"""Blender's own files."""

from pathlib import Path

import bpy
from bpy.types import Object

from ..errors import IKLockError
from . import operators
from .document import Document

PLAIN = b"BLENDER"
COMPRESSED = (b"\x28\xb5\x2f\xfd", b"\x1f\x8b")
#: The last bytes of a file that Blender has compressed.
COMPRESSED_END = b"\xb1\xea\x92\x8f"


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(PLAIN))


def load(document: Document) -> None:
    if not _start_of(document.path).startswith((PLAIN, *COMPRESSED)):
        raise IKLockError("This is not a Blender file. Check its type")
    operators.run(
        bpy.ops.wm.open_mainfile,
        "The file is cut off, damaged, or from a newer Blender. Save it again",
        filepath=str(document.path.absolute()),
        use_scripts=False,
        load_ui=True,
    )


def save(document: Document, rig: Object, playing: str, path: Path) -> None:
    failure = "Blender could not save the file. Check the folder and the free space"
    is_compressed = _start_of(document.path).startswith(COMPRESSED)
    operators.run(
        bpy.ops.wm.save_as_mainfile,
        failure,
        filepath=str(path),
        copy=True,
        relative_remap=True,
        compress=is_compressed,
    )
    # Blender reports success for a compressed file that a full disk has cut short.
    if is_compressed and _end_of(path) != COMPRESSED_END:
        raise IKLockError(failure)


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(COMPRESSED_END)))
        return file.read()
