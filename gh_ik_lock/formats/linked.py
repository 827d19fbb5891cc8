"""The other files that an asset names. It may name any, and what is embedded gets passed on."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from ..errors import IKLockError
from .files import ending, require_size

#: The endings that the glTF specification gives to a buffer, which has no signature.
BUFFER_ENDINGS = (".bin", ".glbin", ".glbuf")
#: How each kind of image starts. Blender cannot be asked: it does not read them all.
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "image/ktx2": rb"\xabKTX 20\xbb",
    "image/avif": rb"....ftypavi[fs]",
    "image/vnd-ms.dds": rb"DDS \x7c\0",
    "image/gif": rb"GIF8[79]a",
    "image/bmp": rb"BM....\0{4}",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/x-tga": rb".\0[\x02\x03\x0a\x0b]\0{4}",
}


@dataclass
class Linked:
    asset: Path
    notes: list[str]
    _sizes: list[int] = field(default_factory=list)

    def buffer(self, uri: str) -> bytes:
        name, path = self._find(uri)
        if path is None:
            raise IKLockError(f"Its data file '{name}' is missing. Put it beside the .gltf")
        if ending(path) not in BUFFER_ENDINGS:
            raise IKLockError(
                f"It names '{name}' as its data, and that is no .bin file. "
                "If it is the data, give it that ending, in the .gltf too"
            )
        return self._read(name, path)

    def image(self, uri: str) -> tuple[bytes, str] | None:
        """Its bytes and its media type."""
        name, path = self._find(uri)
        if path is None:
            self.notes.append(f"The image '{name}' is missing. Put it beside the file")
            return None
        with path.open("rb") as file:
            start = file.read(16)
        for kind, signature in SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                return self._read(name, path), kind
        self.note_not_an_image(name)
        return None

    def note_not_an_image(self, name: str) -> None:
        self.notes.append(f"'{name}' is named as an image but is none, so it was not embedded")

    def note_if_outside(self, name: str, path: Path) -> None:
        if not path.resolve().is_relative_to(self.asset.parent.resolve()):
            self.notes.append(
                f"'{name}' lies outside the file's folder, and is now part of the output. "
                "Check it before you pass that on"
            )

    def _find(self, uri: str) -> tuple[str, Path | None]:
        name = unquote(uri)
        path = self.asset.parent / name.replace("\\", "/")
        try:
            return name, path.resolve() if path.is_file() else None
        except OSError:  # a name that this system cannot have
            return name, None

    def _read(self, name: str, path: Path) -> bytes:
        self._sizes.append(path.stat().st_size)
        require_size(self.asset.stat().st_size + sum(self._sizes))
        self.note_if_outside(name, path)
        return path.read_bytes()
