"""ASCII FBX, read into the tree of a binary file. Text does not say of what type a number is."""

import base64
import re
import struct

import numpy as np

from .fbx_tree import FOOTER_END, OLDEST_VERSION, Element, TooOldError, Tree, pack
from .files import damaged

_TOKEN = re.compile(
    r"""(?:[\s,]+|;[^\n]*)*(?:
        \*(?P<count>\d+)\s*\{\s*(?:a:)?(?P<array>[^}]*)\}
        | "(?P<text>[^"]*)"
        | (?P<name>[A-Za-z_][\w|.-]*)[ \t]*:
        | (?P<word>[{}]|[^\s,{}";]+)
        | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_VERSION = re.compile(r"FBXVersion:\s*(\d{4})")
_WHOLE = re.compile(r"[-+]?\d{1,19}")
#: By an array's name. Any other has doubles, or whole numbers if its name says that it indexes.
ARRAYS = {"KeyTime": "l", "KeyValueFloat": "f", "Visibility": "b"} | dict.fromkeys(
    ("Edges", "Materials", "Smoothing", "TextureId", "KeyAttrFlags", "KeyAttrRefCount"), "i"
)
#: By an element's name, or by the type of a setting: the code of its numbers.
NUMBERS = {
    **dict.fromkeys(("C", "Node", "RootNode", "Document", "LocalTime", "ReferenceTime"), "L"),
    **dict.fromkeys(("Default", "DeformPercent", "Link_DeformAcuracy"), "D"),
    **dict.fromkeys(("ModelUVTranslation", "ModelUVScaling"), "D"),
}
SETTINGS = dict.fromkeys(("KTime", "ULongLong", "LongLong"), "L") | dict.fromkeys(
    ("int", "Integer", "enum", "Enum", "bool", "Bool", "Short", "Visibility Inheritance"), "I"
)
#: A binary file's id, its date and its footer must go together. These do, in any file.
FILE_ID = bytes.fromhex("28b32aebb624ccc2bfc8b02aa92bfcf1")
CREATION_TIME = "1970-01-01 10:00:00:000"
FOOTER_START = bytes.fromhex("fabcab09d0c8d466b176fb831cf7267e")
FOOTER_MAGIC = bytes.fromhex("f85a8c6adef5d97eece90ce3758f290b")


def text_of(data: bytes) -> str:
    """Empty unless it is ASCII FBX. Names keep their bytes, as in a binary file."""
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = (
        data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    )
    return text if re.search(r"; FBX \d|FBXHeaderExtension\s*:", text[:65536]) else ""


def parse(text: str) -> Tree:
    stated = _VERSION.search(text[:65536]) or re.search(r"; FBX (\d\.\d)", text[:65536])
    version = int(stated[1].replace(".", "").ljust(4, "0")) if stated else 0
    if version < OLDEST_VERSION:
        raise TooOldError
    root, text = Element(""), text.replace("\r\n", "\n").replace("\r", "\n")
    _read(root, text)
    header = root.first("FBXHeaderExtension")
    own = {
        "FileId": pack("R", FILE_ID),
        "CreationTime": pack("S", CREATION_TIME),
        "Creator": next(iter(header.first("Creator").raw), pack("S", "")),
    }
    rest = (each for each in root.children if each is not header and each.name not in own)
    root.children = [header, *(Element(name, [raw]) for name, raw in own.items()), *rest]
    footer = FOOTER_START + struct.pack("<I", version) + bytes(120) + FOOTER_MAGIC
    return Tree(version, root, footer, FOOTER_END)


def _read(root: Element, text: str) -> None:
    parents, element, at = [root], root, 0
    while (token := _TOKEN.match(text, at)) and token.lastgroup != "end":
        at, word = token.end(), token["word"]
        if token["name"]:
            element = parents[-1].add(token["name"])
        elif word == "{":
            element.is_block = True
            parents.append(element)
        elif word == "}" and len(parents) > 1:
            parents.pop()
        else:
            try:
                _add_value(element, parents[-1], token)
            except (ValueError, OverflowError, struct.error) as error:
                line = text.count("\n", 0, at) + 1
                raise damaged("FBX", f"line {line:,} cannot be read") from error
    if not token or len(parents) > 1:
        raise damaged("FBX", f"its text breaks off in '{parents[-1].name or element.name}'")


def _add_value(element: Element, parent: Element, token: re.Match[str]) -> None:
    is_object, text, word = parent.name == "Objects", token["text"], token["word"]
    if token["count"]:
        element.raw.append(_array(element.name, int(token["count"]), token["array"]))
    elif text is not None and element.name == "Content":
        known = element[0] if element.raw else b""
        element.raw = [pack("R", known + base64.b64decode(text + "=="))]
    elif text is not None:
        kind, sign, name = text.replace("&quot;", '"').partition("::")
        is_named = sign and (is_object or element.name in ("SceneInfo", "TextureName", "Media"))
        element.raw.append(pack("S", f"{name}\0\1{kind}" if is_named else kind + sign + name))
    elif len(word) == 1 and word.isalpha():
        element.raw.append(pack("C", ord(word)))
    else:
        code = "L" if is_object else NUMBERS.get(element.name, "")
        if element.name == "P" and len(element.raw) > 1:
            code = SETTINGS.get(element[1], "D")
        number = int(word) if _WHOLE.fullmatch(word) else float(_without_windows_words(word))
        code = code or ("D" if isinstance(number, float) else "I" if abs(number) < 2**31 else "L")
        element.raw.append(pack(code, number if code == "D" else int(number)))


def _without_windows_words(numbers: str) -> str:
    return (
        re.sub(r"1\.#(?:IND|QNAN|INF)\d*|nan\(ind\)", "nan", numbers)
        if "#" in numbers or "(" in numbers
        else numbers
    )


def _array(name: str, count: int, text: str) -> bytes:
    words = _without_windows_words(text).replace(",", " ").split()
    if len(words) != count:
        raise ValueError("an array has another length than it states")
    code = ARRAYS.get(name, "i" if name.endswith(("Index", "Indexes")) else "d")
    if name == "KeyAttrDataFloat":
        # Newer files give each number's bits, because some of them are no floats.
        are_bits = all(map(_WHOLE.fullmatch, words))
        bits = np.array(words, np.int64).astype("<i4") if are_bits else np.array(words, "<f4")
        return pack("f", bits.view("<f4"))
    return pack(code, np.array(words, float if code in "fd" else np.int64))
